"""The Kafka source: where it starts, what it resumes from, its columns and its time."""
import json
import re
import subprocess
import urllib.request

import pytest

from brokers import broker
from support import PATIENCE_S

TEN_O_CLOCK_MS = 1772359200000
CHECKPOINT = 'checkpoint = {dir = "state", interval = "50ms"}'
PER_MINUTE = "SELECT window.start AS start, count(*) AS n FROM events GROUP BY window(ts, '1 minute')"


def write_job(tocsin, kafka, topics, keys="", sql="SELECT n FROM events", top="", reach=None):
    tocsin.write("job.toml", f"""{top}
        [sources.events]
        type = "kafka"
        {reach or f'brokers = "{kafka.address}"'}
        topics = {json.dumps(topics)}
        schema = "n INT, ts TIMESTAMP"
        {keys}
        [queries.result]
        sql = '''{sql}'''
        [sinks.out]
        type = "stdout"
        from = "result"
        [sinks.letters]
        type = "file"
        path = "letters.jsonl"
        from = "_dead_letters"
    """)


def numbered(first, end):
    return [{"n": n} for n in range(first, end)]


def timed(*seconds):
    return [{"ts": TEN_O_CLOCK_MS + second * 1000} for second in seconds]


def take_backlog(tocsin):
    return tocsin.run("run", "job.toml", "--available-now")


def numbers(rows):
    return sorted(row["n"] for row in rows)


def source_stats(tocsin, job):
    def ask():
        answer = tocsin.start("stats", job.process.pid, "--json")
        return answer.process.wait(PATIENCE_S) == 0 and json.loads(answer.stdout)["nodes"]["events"]
    return job.wait_for(ask)


def wait_for_stats(tocsin, job, **expected):
    job.wait_for(lambda: expected.items() <= source_stats(tocsin, job).items())


def test_it_reads_several_topics_live_and_a_restart_resumes_from_the_checkpoint(tocsin, any_kafka):
    first, second = any_kafka.topic(partitions=2), any_kafka.topic()
    any_kafka.produce(first, numbered(0, 3), partition=1)
    write_job(tocsin, any_kafka, [first, second], top=CHECKPOINT)
    job = tocsin.start("run", "job.toml")
    assert job.wait_for_rows(3) == numbered(0, 3)
    any_kafka.kcat("-P", "-t", second, stdin=b'{"n": 3}\n')
    job.wait_for_rows(4)
    assert job.stop().rows == numbered(0, 4)
    any_kafka.produce(first, numbered(4, 6), partition=0)
    assert take_backlog(tocsin).rows == numbered(4, 6)
    assert take_backlog(tocsin).rows == []


def test_a_poison_message_is_one_dead_letter_and_is_not_met_again(tocsin, any_kafka):
    topic = any_kafka.topic()
    any_kafka.produce(topic, [{"n": 0}, b"\xff\x00{", {"n": "seven"}, {"pad": "x" * 200}, b"", None, {"n": 1}])
    write_job(tocsin, any_kafka, topic, 'max_record = "100"', top=CHECKPOINT)
    assert take_backlog(tocsin).rows == numbered(0, 2)
    assert take_backlog(tocsin).rows == []
    assert [(letter["reason"], letter["position"]) for letter in tocsin.read_rows("letters.jsonl")] == [
        ("decode", f"{topic}[0], offset 1"), ("decode", f"{topic}[0], offset 2"),
        ("too_large", f"{topic}[0], offset 3")]


def test_key_headers_timestamp_and_tombstones_are_columns(tocsin, any_kafka):
    topic = any_kafka.topic(partitions=2)
    headers = [("trace", b"old"), ("empty", None), ("trace", b"a\xffb")]
    any_kafka.produce_each(topic, [
        {"value": {"n": 7}, "partition": 1, "key": b"db\xfe", "timestamp": TEN_O_CLOCK_MS + 5, "headers": headers},
        {"value": None, "partition": 1, "key": "db1", "timestamp": TEN_O_CLOCK_MS + 1000},
        {"value": {"n": 8}, "partition": 1, "timestamp": TEN_O_CLOCK_MS + 2000}])
    columns = ["n", "_topic", "_partition", "_offset", "_key", "_timestamp", "_headers", "_tombstone"]
    write_job(tocsin, any_kafka, topic, 'tombstones = "keep"\nevent_time = "_timestamp"',
              f"SELECT {', '.join(f'{name} AS x{name}' for name in columns)} FROM events")
    assert [list(row.values()) for row in take_backlog(tocsin).rows] == [
        [7, topic, 1, 0, "db\ufffd", "2026-03-01T10:00:00.005Z", {"trace": "a\ufffdb", "empty": None}, False],
        [None, topic, 1, 1, "db1", "2026-03-01T10:00:01Z", {}, True],
        [8, topic, 1, 2, None, "2026-03-01T10:00:02Z", {}, False]]


def test_a_tap_can_test_a_key_that_no_node_reads(tocsin, any_kafka):
    topic = any_kafka.topic()
    write_job(tocsin, any_kafka, topic)
    job = tocsin.start("run", "job.toml")
    source_stats(tocsin, job)
    tap = tocsin.start("tap", "job", "events", "--where", "_key = 'db2'", "--limit", "1")
    tap.wait_for_log("tapping events")
    any_kafka.produce_each(topic, [{"value": {"n": n, "ts": TEN_O_CLOCK_MS}, "key": f"db{n}"} for n in (1, 2)])
    assert tap.finish().rows == [{"n": 2, "ts": "2026-03-01T10:00:00Z"}]


def test_latest_applies_to_a_first_run_and_to_an_added_topic_but_not_to_a_restart(tocsin, any_kafka):
    first, second = any_kafka.topic(), any_kafka.topic()
    any_kafka.produce(first, numbered(0, 2))
    any_kafka.produce(second, numbered(100, 102))
    write_job(tocsin, any_kafka, first, 'start = "latest"', top=CHECKPOINT)
    assert take_backlog(tocsin).rows == []
    any_kafka.produce(first, numbered(2, 4))
    write_job(tocsin, any_kafka, [first, second], 'start = "latest"', top=CHECKPOINT)
    assert take_backlog(tocsin).rows == numbered(2, 4)


def test_it_starts_at_a_time_and_merges_a_backlog_by_timestamp(tocsin, kafka):
    topic = kafka.topic(partitions=4)
    kafka.produce(topic, [{"n": -1}], partition=3, timestamp=TEN_O_CLOCK_MS)
    kafka.produce_each(topic, [{"value": {"n": n}, "partition": n % 3, "timestamp": TEN_O_CLOCK_MS + n * 10}
                               for n in range(3000)])
    write_job(tocsin, kafka, topic, 'start = "2026-03-01T10:00:01Z"')
    rows = take_backlog(tocsin).rows
    assert numbers(rows) == list(range(100, 3000))
    # It stops waiting for a partition after two seconds, which a stalled machine can take; then only that order holds.
    assert all([row for row in rows if row["n"] % 3 == index] == numbered(100, 3000)[(index - 1) % 3::3]
               for index in range(3))
    assert any(take_backlog(tocsin).rows == numbered(100, 3000) for _ in range(10))


def test_new_partitions_and_topics_are_read_from_their_beginning(tocsin, kafka):
    prefix = kafka.name()
    old = kafka.topic(name=f"{prefix}.1")
    kafka.produce(old, [{"n": -1}])
    write_job(tocsin, kafka, rf"^{prefix}\.\d+$", 'start = "latest"\ndiscover = "100ms"', top=CHECKPOINT)
    job = tocsin.start("run", "job.toml")
    wait_for_stats(tocsin, job, disconnected=0)
    kafka.produce(kafka.topic(name=f"{prefix}.other"), [{"n": -2}])
    kafka.grow(old, 2)
    kafka.produce(old, numbered(0, 2), partition=1)
    kafka.produce(kafka.topic(name=f"{prefix}.2"), numbered(2, 4))
    job.wait_for_rows(4)
    assert numbers(job.stop().rows) == [0, 1, 2, 3]
    kafka.grow(old, 3)
    kafka.produce(old, numbered(4, 6), partition=2)
    assert take_backlog(tocsin).rows == numbered(4, 6)


def test_an_expired_offset_is_reported_with_the_size_of_the_gap(tocsin, kafka):
    topic = kafka.topic()
    kafka.produce(topic, numbered(0, 3))
    write_job(tocsin, kafka, topic, top=CHECKPOINT)
    assert take_backlog(tocsin).rows == numbered(0, 3)
    kafka.produce(topic, numbered(3, 12))
    kafka.expire(topic, before=10)
    job = tocsin.start("run", "job.toml")
    assert job.wait_for_rows(2) == numbered(10, 12)
    assert f"gap: 7 offsets of {topic}[0] expired unread (3 to 9)" in job.stderr
    wait_for_stats(tocsin, job, dropped=7)
    job.stop()


def test_a_topic_that_is_missing_or_made_anew_is_reported_and_read_from_its_beginning(tocsin, kafka):
    topic = kafka.name()
    write_job(tocsin, kafka, topic, 'start = "latest"\ndiscover = "100ms"', top=CHECKPOINT)
    job = tocsin.start("run", "job.toml")
    job.wait_for_log(f"the topic {topic} does not exist")
    kafka.produce(kafka.topic(name=topic), numbered(0, 2))
    job.wait_for_rows(2)
    kafka.delete(topic)
    job.wait_for(lambda: job.stderr.count(f"the topic {topic} does not exist") >= 2)
    kafka.produce(kafka.topic(name=topic), numbered(2, 6))
    job.wait_for_rows(6)
    assert job.stop().rows == numbered(0, 6)

    kafka.delete(topic)
    kafka.produce(kafka.topic(name=topic), numbered(6, 7))
    job = take_backlog(tocsin)
    assert job.rows == numbered(6, 7) and f"{topic}[0] no longer has offset 4" in job.stderr


def test_aborted_and_open_transactions_are_not_read(tocsin, kafka):
    topic = kafka.topic()
    producer = kafka.producer(topic, transactional_id=kafka.name(), transaction_timeout_ms=900_000)
    producer.init_transactions(PATIENCE_S)
    for n, finish in enumerate([producer.commit_transaction, producer.abort_transaction, producer.flush]):
        producer.begin_transaction()
        producer.produce(topic, json.dumps({"n": n}))
        producer.flush(PATIENCE_S)
        finish(PATIENCE_S)
    write_job(tocsin, kafka, topic, top=CHECKPOINT)
    assert take_backlog(tocsin).rows == [{"n": 0}]
    job = tocsin.start("run", "job.toml")
    producer.commit_transaction(PATIENCE_S)
    assert job.wait_for_rows(1) == [{"n": 2}]
    wait_for_stats(tocsin, job, lag_max=0)
    job.stop()


def test_the_slowest_partition_holds_time_and_an_empty_one_does_not(tocsin, any_kafka):
    topic = any_kafka.topic(partitions=3)
    any_kafka.produce(topic, timed(0, 70, 200), partition=0)
    any_kafka.produce(topic, timed(1, 65), partition=1)
    write_job(tocsin, any_kafka, topic, 'event_time = "ts"\nidle = "never"', PER_MINUTE)
    job = tocsin.start("run", "job.toml")
    assert job.wait_for_rows(1) == [{"start": "2026-03-01T10:00:00Z", "n": 2}]
    any_kafka.produce(topic, timed(80, 130), partition=1)
    assert job.wait_for_rows(2)[1:] == [{"start": "2026-03-01T10:01:00Z", "n": 3}]
    job.stop()
    assert tocsin.read_rows("letters.jsonl") == []


def test_a_quiet_partition_lets_go_and_a_quiet_source_follows_the_clock(tocsin, any_kafka):
    topic = any_kafka.topic(partitions=2)
    any_kafka.produce(topic, timed(0, 119.9), partition=0)
    any_kafka.produce(topic, timed(1), partition=1)
    write_job(tocsin, any_kafka, topic, 'event_time = "ts"\nidle = "200ms"', PER_MINUTE)
    job = tocsin.start("run", "job.toml")
    assert [row["n"] for row in job.wait_for_rows(2)] == [2, 1]
    job.stop()


def test_lag_shows_while_paused_in_stats_metrics_and_kafkas_own_tool(tocsin, kafka):
    topic, group, port = kafka.topic(partitions=3), kafka.name("g"), tocsin.reserve_port()
    kafka.produce(topic, numbered(0, 2))
    write_job(tocsin, kafka, topic, f'group = "{group}"', top=f'{CHECKPOINT}\nmetrics.listen = "127.0.0.1:{port}"')
    job = tocsin.start("run", "job.toml")
    job.wait_for_rows(2)
    tocsin.run("pause", job.process.pid)
    kafka.produce_each(topic, [{"value": {"n": 0}, "partition": index} for index in [0] + [1] * 4 + [2] * 10])
    wait_for_stats(tocsin, job, lag_min=1, lag_mean=5, lag_max=10)
    assert "lag min 1, mean 5, max 10" in tocsin.run("stats", job.process.pid).stdout
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    page = direct.open(f"http://127.0.0.1:{port}/metrics", timeout=PATIENCE_S).read().decode()
    assert re.findall(r'^tocsin_source_lag_(\w+)_offsets\{.*node="events".*\} (\d+)$', page, re.M) == [
        ("min", "1"), ("mean", "5"), ("max", "10")]
    job.wait_for(lambda: kafka.committed(group, topic, 3) == [2, 0, 0])
    assert kafka.describe_group(group) == {(topic, 0): (2, 1), (topic, 1): (0, 4), (topic, 2): (0, 10)}
    tocsin.run("resume", job.process.pid)
    wait_for_stats(tocsin, job, lag_max=0, out=17)
    job.wait_for(lambda: kafka.committed(group, topic, 3) == [3, 4, 10])
    job.stop()


@pytest.mark.parametrize("listener", ["SASL", "TLS"])
def test_it_logs_in(tocsin, kafka, listener):
    topic = kafka.topic()
    kafka.produce(topic, numbered(0, 2))
    write_job(tocsin, kafka, topic, top=CHECKPOINT, reach=kafka.secured(listener))
    job = take_backlog(tocsin)
    assert job.rows == numbered(0, 2)
    stored = b"".join(path.read_bytes() for path in (tocsin.folder / "state").rglob("*") if path.is_file())
    assert broker.PASSWORD not in job.stderr + tocsin.run("explain", "job.toml").stdout + stored.decode("latin-1")


def test_a_wrong_password_is_reported_and_never_shown(tocsin, kafka):
    write_job(tocsin, kafka, "any", reach=kafka.secured("SASL", password="hunter2-wrong"))
    job = tocsin.start("run", "job.toml")
    job.wait_for_log("Authentication failed")
    wait_for_stats(tocsin, job, disconnected=1)
    assert "hunter2" not in job.stop().stderr


def test_a_broker_that_is_absent_and_then_killed_is_waited_for_and_nothing_is_lost(tocsin, private_kafka):
    kafka, topic = private_kafka, "events"
    write_job(tocsin, kafka, topic, 'event_time = "ts"\nidle = "never"\ngroup = "g"\nstart = "latest"', top=CHECKPOINT)
    job = tocsin.start("run", "job.toml")
    job.wait_for_log(f"cannot reach Kafka at {kafka.address}; waiting")
    job.stop()

    # Its first run began before any of these, so they are not history.
    kafka.start()
    kafka.topic(partitions=2, name=topic)
    rows = [{"value": {"n": n, **timed(n)[0]}, "partition": n % 2} for n in range(300)]
    kafka.produce_each(topic, rows[:100])
    job = tocsin.start("run", "job.toml")
    job.wait_for_rows(100)
    tocsin.run("pause", job.process.pid)
    kafka.produce_each(topic, rows[100:200])
    kafka.kill()
    tocsin.run("resume", job.process.pid)
    job.wait_for_log("; waiting")
    wait_for_stats(tocsin, job, disconnected=1)
    kafka.start()
    job.wait_for_log("connected to Kafka")
    kafka.produce_each(topic, rows[200:])
    job.wait_for_rows(300)
    wait_for_stats(tocsin, job, disconnected=0)
    job.wait_for(lambda: kafka.committed("g", topic, 2) == [150, 150])
    assert numbers(job.stop().rows) == list(range(300))


def test_a_source_that_cannot_reach_kafka_is_not_idle(tocsin, any_kafka):
    topic = any_kafka.topic()
    any_kafka.produce(topic, timed(59.9))
    write_job(tocsin, any_kafka, topic, 'event_time = "ts"\nidle = "never"', PER_MINUTE, CHECKPOINT)
    assert take_backlog(tocsin).rows == []
    keys = 'event_time = "ts"\nidle = "1ms"'
    write_job(tocsin, any_kafka, topic, keys, PER_MINUTE, CHECKPOINT, f'brokers = "127.0.0.1:{tocsin.reserve_port()}"')
    job = tocsin.start("run", "job.toml")
    job.wait_for_log("; waiting")
    assert job.stop().rows == []
    write_job(tocsin, any_kafka, topic, keys, PER_MINUTE, CHECKPOINT)
    job = tocsin.start("run", "job.toml")
    assert job.wait_for_rows(1) == [{"start": "2026-03-01T10:00:00Z", "n": 1}]
    job.stop()


def test_state_counts_each_message_once_across_kill_9(tocsin, kafka):
    topic = kafka.topic(partitions=3)
    write_job(tocsin, kafka, topic, sql="SELECT count(*) AS n, sum(n) AS total FROM events", top=CHECKPOINT)
    path = tocsin.folder / "job.toml"
    path.write_text(path.read_text().replace("[sinks.out]", 'mode = "update"\n[sinks.out]'))
    for first in range(0, 8000, 2000):
        job = tocsin.start("run", "job.toml")
        kafka.produce_each(topic, [{"value": {"n": n}, "partition": n % 3} for n in range(first, first + 1000)])
        job.wait_for_rows(1)
        tocsin.run("checkpoint", job.process.pid)
        kafka.produce_each(topic, [{"value": {"n": n}, "partition": n % 3} for n in range(first + 1000, first + 2000)])
        job.kill()
    kafka.produce(topic, [{"n": 8000}])
    assert take_backlog(tocsin).rows[-1] == {"n": 8001, "total": sum(range(8001))}


@pytest.mark.parametrize("line, message", [
    ("brokers = 'h:99999'", "3:11: error: address 1 of 'brokers' is not valid: its port must be"),
    ("brokers = []", "'brokers'"),
    ("topics = 'logs-*'", "3:10: error: 'logs-*' is not a topic's name"),
    ("topics = '^logs-('", "3:10: error: the pattern '^logs-(' is not valid: missing closing parenthesis"),
    ("start = 'newest'", "3:9: error: 'start' must be"),
    ("start = '2026'", "3:9: error: 'start' must be"),
    ("properties = {sasl.pasword = 'hunter2'}", "3:30: error: librdkafka has no property 'sasl.pasword'; did you mean"),
    ("properties = {'sasl.password' = 'hunter2', 'fetch.min.bytes' = 0}", "3:64: error: librdkafka refuses"),
    ("properties = {'group.id' = 'g'}", "3:28: error: the property 'group.id' cannot be set: use the key 'group'"),
])
def test_check_places_a_mistake_and_shows_no_secret(tocsin, line, message):
    keys = {"brokers": "brokers = 'h'", "topics": "topics = 't'"}
    keys.pop(line.split()[0], None)
    tocsin.write("job.toml", "\n".join(["[sources.events]", "type = 'kafka'", line, *keys.values(), "format = 'text'",
                                        "[sinks.out]", "type = 'stdout'", "from = 'events'"]))
    errors = tocsin.run("check", "job.toml", status=2).stderr
    assert message in errors and "hunter2" not in errors


def test_each_message_of_a_damaged_batch_is_a_dead_letter_and_no_other_is(tocsin, kafka):
    topic = kafka.topic(partitions=2)
    kafka.produce(topic, numbered(10, 2000), partition=1)
    for batch in [[{"n": 0}], [{"n": 1, "pad": "damage me"}, {"n": 2}, {"n": 3}], [{"n": 4}]]:
        kafka.kcat("-P", "-t", topic, "-p", "0", "-X", "linger.ms=60000", "-X", f"batch.num.messages={len(batch)}",
                   stdin="".join(json.dumps(row) + "\n" for row in batch).encode())
    [segment] = (kafka.server.folder / "data" / f"{topic}-0").glob("*.log")
    with segment.open("r+b") as log:
        log.seek(log.read().index(b"damage"))
        log.write(b"D")
    write_job(tocsin, kafka, topic, top=CHECKPOINT)
    job = take_backlog(tocsin)
    assert numbers(job.rows) == [0, 4, *range(10, 2000)]
    assert [letter["position"] for letter in tocsin.read_rows("letters.jsonl")] == [
        f"{topic}[0], offset {offset}" for offset in (1, 2, 3)]


def test_partitions_that_fill_while_the_job_is_paused_are_not_taken_for_idle(tocsin, any_kafka):
    topic = any_kafka.topic(partitions=2)
    any_kafka.produce(topic, timed(0))
    write_job(tocsin, any_kafka, topic, 'event_time = "ts"\nidle = "100ms"', PER_MINUTE)
    job = tocsin.start("run", "job.toml")
    wait_for_stats(tocsin, job, out=1, idle=True)
    tocsin.run("pause", job.process.pid)
    # Far enough ahead that idle time cannot overtake them. Partition 0 comes first, by offset and by timestamp.
    any_kafka.produce(topic, timed(3600, 7200), partition=0)
    any_kafka.produce(topic, timed(3601, 7201), partition=1)
    wait_for_stats(tocsin, job, lag_max=2, lag_mean=2 if any_kafka.server else 1)
    tocsin.run("resume", job.process.pid)
    assert job.wait_for_rows(2)[1] == {"start": "2026-03-01T11:00:00Z", "n": 2}
    job.stop()


@pytest.mark.parametrize("keys", ["", 'event_time = "ts"\nidle = "never"'])
def test_a_topic_that_falls_silent_is_an_outage_if_it_is_told_so(tocsin, any_kafka, keys):
    topic = any_kafka.topic()
    any_kafka.produce(topic, timed(0))
    write_job(tocsin, any_kafka, topic, f'outage_after = "100ms"\n{keys}')
    job = tocsin.start("run", "job.toml")
    wait_for_stats(tocsin, job, out=1, disconnected=1)
    job.stop()


def test_health_has_the_lag_of_a_source_that_is_pushed_back(tocsin, any_kafka):
    topic = any_kafka.topic(partitions=2)
    any_kafka.produce(topic, numbered(0, 20000))
    tocsin.write("job.toml", f"""
        sources.events = {{type = "kafka", brokers = "{any_kafka.address}", topics = "{topic}", schema = "n INT"}}
        queries.padded.sql = "SELECT n, repeat('x', 20000) AS pad FROM events"
        sinks.unread = {{type = "stdout", from = "padded"}}
        queries.behind.sql = "SELECT lag_min, lag_mean, lag_max FROM _health WHERE node = 'events' AND lag_max > 0"
        sinks.report = {{type = "file", path = "lag.jsonl", from = "behind"}}
    """)
    job = tocsin.start("run", "job.toml", stdout=subprocess.PIPE)
    lag = job.wait_for(lambda: tocsin.read_rows("lag.jsonl"))[0]
    assert 0 == lag["lag_min"] < lag["lag_mean"] < lag["lag_max"] <= 20000
