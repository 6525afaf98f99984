# Who watches the watcher: Prometheus rules for Tocsin itself. Their tests: promtool test rules rules_test.yml
groups:
  - name: tocsin
    rules:
      - alert: TocsinDown
        expr: up{job="tocsin"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Tocsin at {{ $labels.instance }} does not answer, so its alerts cannot fire"

      - alert: TocsinNotScraped
        expr: absent(up{job="tocsin"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus has no Tocsin target, so none of these rules can fire"

      - alert: TocsinActorStuck
        expr: tocsin_actor_stuck == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Actor {{ $labels.actor }} of {{ $labels.topology }} is stuck"

      - alert: TocsinCheckpointsStopped
        expr: tocsin_checkpoint_age_seconds > 2 * tocsin_checkpoint_interval_seconds + 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topology }} has stopped taking checkpoints"

      - alert: TocsinHeldBackBySink
        expr: rate(tocsin_sink_congested_seconds_total[5m]) > 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Sink {{ $labels.node }} holds {{ $labels.topology }} back, so its alerts are late"

      - alert: TocsinNotDelivering
        expr: min_over_time(tocsin_sink_queued_rows[5m]) > 0 and increase(tocsin_node_rows_out_total[5m]) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Sink {{ $labels.node }} of {{ $labels.topology }} has rows waiting, and has delivered none for 5 minutes"

      - alert: TocsinDisconnected
        expr: tocsin_node_disconnected == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} of {{ $labels.topology }} cannot reach its peer"

      - alert: TocsinRestarting
        expr: resets(tocsin_uptime_seconds[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topology }} has restarted three times in 15 minutes"

      - alert: TocsinPaused
        expr: tocsin_paused == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topology }} has been paused for 15 minutes"

      - alert: TocsinTimeStopped
        expr: changes(tocsin_node_watermark_timestamp_seconds{kind="alert"}[10m]) == 0 and tocsin_node_ended == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The watermark of alert {{ $labels.node }} in {{ $labels.topology }} has stopped, so its deadlines cannot pass"

      - alert: TocsinDeadLetters
        expr: rate(tocsin_node_errors_total[5m]) > 0.01 * rate(tocsin_node_rows_in_total[5m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the rows at {{ $labels.node }} of {{ $labels.topology }} are dead letters"

      - alert: TocsinLateRows
        expr: rate(tocsin_node_rows_late_total[5m]) > 0.01 * rate(tocsin_node_rows_in_total[5m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the rows at {{ $labels.node }} of {{ $labels.topology }} come too late for their window"

      - alert: TocsinDropping
        expr: increase(tocsin_node_dropped_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} of {{ $labels.topology }} has dropped rows at a limit"
