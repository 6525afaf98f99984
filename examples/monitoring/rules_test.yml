# In each test a:9464 has the fault. b:9464 comes close to it, and must not be named.
rule_files:
  - rules.yml

tests:
  - name: a job that stays down, and not one that restarts
    interval: 1m
    input_series:
      - series: up{instance="a:9464",job="tocsin"}
        values: 1x4 0x10
      - series: up{instance="b:9464",job="tocsin"}
        values: 1x4 0 1x9
    alert_rule_test:
      - {alertname: TocsinDown, eval_time: 5m, exp_alerts: []}
      - alertname: TocsinDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: "a:9464", job: tocsin, severity: critical}
            exp_annotations:
              summary: Tocsin at a:9464 does not answer, so its alerts cannot fire

  - name: the last target goes away
    interval: 1m
    input_series:
      - series: up{instance="a:9464",job="tocsin"}
        values: 1x4 stale
    alert_rule_test:
      - {alertname: TocsinNotScraped, eval_time: 9m, exp_alerts: []}
      - alertname: TocsinNotScraped
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: tocsin, severity: critical}
            exp_annotations:
              summary: Prometheus has no Tocsin target, so none of these rules can fire

  - name: an actor that stays stuck, and not one long turn
    interval: 1m
    input_series:
      - series: tocsin_actor_stuck{instance="a:9464",job="tocsin",topology="guard",actor="stage-1"}
        values: 0x4 1x10
      - series: tocsin_actor_stuck{instance="b:9464",job="tocsin",topology="guard",actor="stage-1"}
        values: 0x4 1 0x9
    alert_rule_test:
      - {alertname: TocsinActorStuck, eval_time: 5m, exp_alerts: []}
      - alertname: TocsinActorStuck
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: "a:9464", job: tocsin, topology: guard, actor: stage-1, severity: critical}
            exp_annotations:
              summary: Actor stage-1 of guard is stuck

  - name: checkpoints stop, and are not merely far apart
    interval: 1m
    input_series:
      - series: tocsin_checkpoint_age_seconds{instance="a:9464",job="tocsin",topology="guard"}
        values: 1x4 61+60x10
      - series: tocsin_checkpoint_age_seconds{instance="b:9464",job="tocsin",topology="guard"}
        values: 0+60x15
      - series: tocsin_checkpoint_interval_seconds{instance="a:9464",job="tocsin",topology="guard"}
        values: 1x15
      - series: tocsin_checkpoint_interval_seconds{instance="b:9464",job="tocsin",topology="guard"}
        values: 3600x15
    alert_rule_test:
      - {alertname: TocsinCheckpointsStopped, eval_time: 6m, exp_alerts: []}
      - alertname: TocsinCheckpointsStopped
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: "a:9464", job: tocsin, topology: guard, severity: critical}
            exp_annotations:
              summary: guard has stopped taking checkpoints

  - name: a sink that is always full, and not one that is full now and then
    interval: 1m
    input_series:
      - series: tocsin_sink_congested_seconds_total{instance="a:9464",job="tocsin",topology="guard",node="pager",kind="sink"}
        values: 0+60x20
      - series: tocsin_sink_congested_seconds_total{instance="b:9464",job="tocsin",topology="guard",node="pager",kind="sink"}
        values: 0+6x20
    alert_rule_test:
      - {alertname: TocsinHeldBackBySink, eval_time: 5m, exp_alerts: []}
      - alertname: TocsinHeldBackBySink
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: "a:9464", job: tocsin, topology: guard, node: pager, kind: sink, severity: critical}
            exp_annotations:
              summary: Sink pager holds guard back, so its alerts are late

  - name: a queue that does not move, and not one that is never empty
    interval: 1m
    input_series:
      - series: tocsin_sink_queued_rows{instance="a:9464",job="tocsin",topology="guard",node="pager",kind="sink"}
        values: 0x4 3x15
      - series: tocsin_sink_queued_rows{instance="b:9464",job="tocsin",topology="guard",node="pager",kind="sink"}
        values: 3x20
      - series: tocsin_node_rows_out_total{instance="a:9464",job="tocsin",topology="guard",node="pager",kind="sink"}
        values: 7x20
      - series: tocsin_node_rows_out_total{instance="b:9464",job="tocsin",topology="guard",node="pager",kind="sink"}
        values: 0+5x20
    alert_rule_test:
      - {alertname: TocsinNotDelivering, eval_time: 8m, exp_alerts: []}
      - alertname: TocsinNotDelivering
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: "a:9464", job: tocsin, topology: guard, node: pager, kind: sink, severity: critical}
            exp_annotations:
              summary: Sink pager of guard has rows waiting, and has delivered none for 5 minutes

  - name: a lost peer, and not a reconnection
    interval: 1m
    input_series:
      - series: tocsin_node_disconnected{instance="a:9464",job="tocsin",topology="guard",node="auth",kind="source"}
        values: 0x4 1x10
      - series: tocsin_node_disconnected{instance="b:9464",job="tocsin",topology="guard",node="auth",kind="source"}
        values: 0x4 1 0x9
    alert_rule_test:
      - {alertname: TocsinDisconnected, eval_time: 6m, exp_alerts: []}
      - alertname: TocsinDisconnected
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: "a:9464", job: tocsin, topology: guard, node: auth, kind: source, severity: critical}
            exp_annotations:
              summary: auth of guard cannot reach its peer

  - name: three restarts, and not one
    interval: 1m
    input_series:
      - series: tocsin_uptime_seconds{instance="a:9464",job="tocsin",topology="guard"}
        values: 50 110 5 65 5 65 5 65
      - series: tocsin_uptime_seconds{instance="b:9464",job="tocsin",topology="guard"}
        values: 50 110 5+60x5
    alert_rule_test:
      - {alertname: TocsinRestarting, eval_time: 5m, exp_alerts: []}
      - alertname: TocsinRestarting
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: "a:9464", job: tocsin, topology: guard, severity: warning}
            exp_annotations:
              summary: guard has restarted three times in 15 minutes

  - name: a forgotten pause
    interval: 1m
    input_series:
      - series: tocsin_paused{instance="a:9464",job="tocsin",topology="guard"}
        values: 1x20
      - series: tocsin_paused{instance="b:9464",job="tocsin",topology="guard"}
        values: 1x10 0x9
    alert_rule_test:
      - {alertname: TocsinPaused, eval_time: 14m, exp_alerts: []}
      - alertname: TocsinPaused
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: "a:9464", job: tocsin, topology: guard, severity: warning}
            exp_annotations:
              summary: guard has been paused for 15 minutes

  - name: a watermark that stands still, unless its input has ended
    interval: 1m
    input_series:
      - series: tocsin_node_watermark_timestamp_seconds{instance="a:9464",job="tocsin",topology="guard",node="high",kind="alert"}
        values: 0+60x10 600x20
      - series: tocsin_node_watermark_timestamp_seconds{instance="b:9464",job="tocsin",topology="guard",node="high",kind="alert"}
        values: 600x31
      - series: tocsin_node_ended{instance="a:9464",job="tocsin",topology="guard",node="high",kind="alert"}
        values: 0x31
      - series: tocsin_node_ended{instance="b:9464",job="tocsin",topology="guard",node="high",kind="alert"}
        values: 1x31
    alert_rule_test:
      - {alertname: TocsinTimeStopped, eval_time: 15m, exp_alerts: []}
      - alertname: TocsinTimeStopped
        eval_time: 27m
        exp_alerts:
          - exp_labels: {instance: "a:9464", job: tocsin, topology: guard, node: high, kind: alert, severity: warning}
            exp_annotations:
              summary: The watermark of alert high in guard has stopped, so its deadlines cannot pass

  - name: many bad records, and not a few
    interval: 1m
    input_series:
      - series: tocsin_node_errors_total{instance="a:9464",job="tocsin",topology="guard",node="auth",kind="source"}
        values: 0+50x20
      - series: tocsin_node_errors_total{instance="b:9464",job="tocsin",topology="guard",node="auth",kind="source"}
        values: 0+1x20
      - series: tocsin_node_rows_in_total{instance="a:9464",job="tocsin",topology="guard",node="auth",kind="source"}
        values: 0+1000x20
      - series: tocsin_node_rows_in_total{instance="b:9464",job="tocsin",topology="guard",node="auth",kind="source"}
        values: 0+1000x20
    alert_rule_test:
      - {alertname: TocsinDeadLetters, eval_time: 4m, exp_alerts: []}
      - alertname: TocsinDeadLetters
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: "a:9464", job: tocsin, topology: guard, node: auth, kind: source, severity: warning}
            exp_annotations:
              summary: Over 1% of the rows at auth of guard are dead letters

  - name: many late rows, and not a few
    interval: 1m
    input_series:
      - series: tocsin_node_rows_late_total{instance="a:9464",job="tocsin",topology="guard",node="counts",kind="query"}
        values: 0+50x20
      - series: tocsin_node_rows_late_total{instance="b:9464",job="tocsin",topology="guard",node="counts",kind="query"}
        values: 0+1x20
      - series: tocsin_node_rows_in_total{instance="a:9464",job="tocsin",topology="guard",node="counts",kind="query"}
        values: 0+1000x20
      - series: tocsin_node_rows_in_total{instance="b:9464",job="tocsin",topology="guard",node="counts",kind="query"}
        values: 0+1000x20
    alert_rule_test:
      - {alertname: TocsinLateRows, eval_time: 4m, exp_alerts: []}
      - alertname: TocsinLateRows
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: "a:9464", job: tocsin, topology: guard, node: counts, kind: query, severity: warning}
            exp_annotations:
              summary: Over 1% of the rows at counts of guard come too late for their window

  - name: one drop, and not an old one
    interval: 1m
    input_series:
      - series: tocsin_node_dropped_total{instance="a:9464",job="tocsin",topology="guard",node="pager",kind="sink"}
        values: 0x4 1x10
      - series: tocsin_node_dropped_total{instance="b:9464",job="tocsin",topology="guard",node="pager",kind="sink"}
        values: 9x15
    alert_rule_test:
      - {alertname: TocsinDropping, eval_time: 4m, exp_alerts: []}
      - alertname: TocsinDropping
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: "a:9464", job: tocsin, topology: guard, node: pager, kind: sink, severity: warning}
            exp_annotations:
              summary: pager of guard has dropped rows at a limit
