"""The Kafka sink: its messages, and what both deliveries do when Kafka refuses a row or is away."""
import json

import msgpack
import pytest

from campaign import FOLLOWED, append, await_rows, commits, counting, events, judge, rows_taken
from support import PATIENCE_S

DELIVERIES = ["at-least-once", "exactly-once"]
CHECKPOINT = '[checkpoint]\ndir = "state"\ninterval = "1h"'
NOWHERE = 'topic = "t"\nbrokers = "127.0.0.1:{port}"'


def copying(tocsin, rows, *sinks, top=CHECKPOINT):
    tocsin.write("in.jsonl", rows)
    text = f'{top}\n[sources.rows]\ntype = "file"\npath = "in.jsonl"\nschema = "n BIGINT, k STRING"\n'
    for number, sink in enumerate(sinks):
        text += f'[sinks.out{number}]\ntype = "kafka"\nfrom = "rows"\n{sink}\n'
    return tocsin.write("job.toml", text + '[sinks.dead]\ntype = "file"\npath = "dead.jsonl"\nfrom = "_dead_letters"\n')


def to(cluster, topic, more="", delivery="at-least-once"):
    return f'brokers = "{cluster.address}"\ntopic = "{topic}"\ndelivery = "{delivery}"\n{more}'


def test_keys_and_formats(any_kafka, tocsin):
    rows = [{"n": 1, "k": 'a,"b"\n'}, {"n": 2, "k": None}, {"n": 3, "k": ""}]
    keys = ['key = "k"', 'key = ["k", "n"]\nformat = "msgpack"', 'format = "csv"', 'key = "_file"']
    topics = [any_kafka.topic() for _ in keys]
    job = copying(tocsin, rows, *(to(any_kafka, topic, more) for topic, more in zip(topics, keys)), top="")
    tocsin.run("run", job)
    as_json, packed, as_csv, by_file = ({m.value(): m.key() for m in any_kafka.consume(topic)} for topic in topics)
    assert as_json == {b'{"n":1,"k":"a,\\"b\\"\\n"}': b'a,"b"\n', b'{"n":2,"k":null}': None, b'{"n":3,"k":""}': b""}
    assert packed == {msgpack.packb(row): json.dumps([row["k"], row["n"]], separators=",:").encode() for row in rows}
    assert as_csv == {b'1,"a,""b""\n"': None, b"2,": None, b'3,""': None}
    assert {key.rsplit(b"/")[-1] for key in by_file.values()} == {b"in.jsonl"}


def test_keys_are_partitioned_as_in_java_and_kcat_reads_them(kafka, tocsin):
    # The hashes that Kafka's own UtilsTest expects of its murmur2.
    hashes = {"21": -973932308, "foobar": -790332482, "a-little-bit-long-string": -985981536, "abc": 479470107,
              "a-little-bit-longer-string": -1486304829,
              "lkjh234lh9fiuh90y23oiuhsafujhadof229phr9h19h89h8": -58897971}
    topic = kafka.topic(partitions=7)
    tocsin.run("run", copying(tocsin, [{"n": 0, "k": key} for key in hashes], to(kafka, topic, 'key = "k"')))
    found = dict(line.split() for line in kafka.kcat("-C", "-e", "-t", topic, "-f", "%k %p\n").splitlines())
    assert found == {key: str((value & 0x7fffffff) % 7) for key, value in hashes.items()}


def test_an_alert_is_keyed_by_its_id_and_waits_for_no_checkpoint(any_kafka, tocsin):
    topic = any_kafka.topic()
    job = tocsin.start("run", tocsin.write("job.toml", f"""
        {CHECKPOINT}
        [sources.rows]
        type = "stdin"
        schema = "n INT"
        [alerts.high]
        from = "rows"
        when = "n > 1"
        [sinks.out]
        type = "kafka"
        from = "high"
        {to(any_kafka, topic)}
    """))
    job.send({"n": 2}, {"n": 0})
    job.wait_for(lambda: len(any_kafka.consume(topic)) == 2)
    job.stop()
    firing, resolved = any_kafka.consume(topic)
    assert [json.loads(message.value())["status"] for message in (firing, resolved)] == ["firing", "resolved"]
    assert firing.key() == resolved.key() == json.loads(firing.value())["id"].encode()


@pytest.mark.parametrize("delivery", DELIVERIES)
def test_a_row_that_kafka_cannot_take_is_a_dead_letter_and_its_batch_survives(kafka, tocsin, delivery):
    topic = kafka.topic(config={"max.message.bytes": "4000", "cleanup.policy": "compact"})
    odd = {10: "x" * 30000, 20: "y" * 5000, 30: None}
    rows = [{"n": n, "k": odd.get(n, "k")} for n in range(40)]
    more = 'key = "k"\nproperties = { "message.max.bytes" = "40000" }'
    tocsin.run("run", copying(tocsin, rows, to(kafka, topic, more, delivery)))
    numbers = [row["n"] for row in await_rows(kafka, topic, 37)]
    if delivery == "at-least-once":
        numbers = list(dict.fromkeys(reversed(numbers)))[::-1]
    assert numbers == [n for n in range(40) if n not in odd]
    letters = {letter["raw"][5:7]: letter for letter in tocsin.read_rows("dead.jsonl")}
    assert len(tocsin.read_rows("dead.jsonl")) == 3
    for number, reason, words in [("10", "too_large", "message.max.bytes"), ("20", "too_large", "max.message.bytes"),
                                  ("30", "deliver", "key is NULL")]:
        assert letters[number]["reason"] == reason and words in letters[number]["error"]


@pytest.mark.parametrize("delivery", DELIVERIES)
def test_no_checkpoint_forgets_a_row_that_failed(kafka, tocsin, delivery):
    topic = kafka.topic(config={"cleanup.policy": "compact"})
    job = copying(tocsin, events(0, 5), to(kafka, topic, "", delivery), top=CHECKPOINT.replace("1h", "1ms"))
    assert "a compacted topic needs a 'key'" in tocsin.run("run", job, status=1).stderr
    topic = kafka.topic()
    more = 'on_lost_marker = "resend"'
    tocsin.run("run", copying(tocsin, events(0, 5), to(kafka, topic, more, delivery)))
    assert await_rows(kafka, topic, 5) == events(0, 5)


def test_a_row_that_times_out_fails_the_job(tocsin):
    sink = NOWHERE.format(port=tocsin.reserve_port()) + '\nproperties = { "message.timeout.ms" = "50" }'
    job = copying(tocsin, events(0, 5), sink, top=CHECKPOINT.replace("1h", "1ms"))
    for _ in range(2):
        log = tocsin.run("run", job, status=1).stderr
        assert "cannot write to topic t: Local: Message timed out" in log and "rows left unwritten: 5" in log


@pytest.mark.parametrize("delivery, status, farewell", [
    ("at-least-once", 1, "rows left unwritten"), ("exactly-once", 0, "rows left for the next run")])
def test_with_no_broker_it_pushes_back_and_a_stop_loses_nothing(kafka, tocsin, delivery, status, farewell):
    rows = [{"n": n, "k": "y" * 1000} for n in range(3000)]
    more = f'\ndelivery = "{delivery}"\nmax_pending = "100KiB"'
    top = 'chain = false\ndrain_timeout = "1ms"\n' + CHECKPOINT
    job = tocsin.start("run", copying(tocsin, rows, NOWHERE.format(port=tocsin.reserve_port()) + more, top=top))
    job.wait_for_log("waiting for Kafka at 127.0.0.1")
    assert job.wait_for(lambda: rows_taken(tocsin, "rows")) < len(rows)
    assert farewell in job.stop(status).stderr
    topic = kafka.topic()
    tocsin.run("run", copying(tocsin, rows, to(kafka, topic, 'max_pending = "500KiB"', delivery), top=top))
    assert await_rows(kafka, topic, len(rows)) == rows


def test_the_broker_is_absent_at_the_start_and_killed_in_the_middle(private_kafka, tocsin):
    kafka = private_kafka
    sinks = [f'type = "kafka"\nkey = "k"\n{to(kafka, delivery, delivery=delivery)}' for delivery in DELIVERIES]
    feed = tocsin.write("in.jsonl", events(0, 100))
    job = tocsin.start("run", tocsin.write("job.toml", counting(
        FOLLOWED, f'{sinks[0]}\n[sinks.once]\nfrom = "counts"\n{sinks[1]}', top=f'drain_timeout = "{PATIENCE_S}s"')))
    job.wait_for_log("out: waiting for Kafka")
    job.wait_for_log("once: waiting for Kafka")
    kafka.start()
    for topic in DELIVERIES:
        kafka.topic(partitions=3, name=topic)
    await_rows(kafka, "exactly-once", 100, job)
    awaited = commits(tocsin) + 1
    append(feed, events(100, 5000))
    job.wait_for(lambda: commits(tocsin) >= awaited)
    kafka.kill()
    append(feed, events(5000, 6000))
    job.wait_for(lambda: job.stderr.count("out: waiting for Kafka") >= 2)
    kafka.start()
    await_rows(kafka, "exactly-once", 6000, job)
    assert "Kafka takes rows again" in job.stop().stderr
    for delivery in DELIVERIES:
        judge(await_rows(kafka, delivery, 6000), 6000, delivery)


def test_a_missing_topic_is_waited_for(kafka, tocsin):
    topics = [kafka.name() for _ in DELIVERIES]
    sinks = (to(kafka, topic, "", delivery) for topic, delivery in zip(topics, DELIVERIES))
    job = tocsin.start("run", copying(tocsin, events(0, 3), *sinks, top='drain_timeout = "1ms"\n' + CHECKPOINT))
    for topic in topics:
        job.wait_for_log(f"topic {topic} is missing")
    for topic in topics:
        kafka.topic(name=topic)
    job.finish()
    assert [await_rows(kafka, topic, 3) for topic in topics] == [events(0, 3)] * 2


def test_both_deliveries_log_in_with_sasl(kafka, tocsin):
    topics = [kafka.topic() for _ in DELIVERIES]
    sinks = (f'{kafka.secured("SASL")}\ntopic = "{t}"\ndelivery = "{d}"' for t, d in zip(topics, DELIVERIES))
    assert "property" not in tocsin.run("run", copying(tocsin, events(0, 3), *sinks)).stderr
    assert [await_rows(kafka, topic, 3) for topic in topics] == [events(0, 3)] * 2


@pytest.mark.parametrize("keys, top, complaint", [
    ('topic = "a b"', "", "a topic's name is"),
    ('topic = "t"\nkey = "kk"', "", "no column 'kk'; did you mean 'k'?"),
    ('topic = "t"\nformat = "text"', "", "msgpack"),
    ('topic = "t"\ndelivery = "exactly-once"', "", "set `dir` under [checkpoint]"),
    ('topic = "t"\nproperties = { "acks" = "0" }', "", "'acks' cannot be set"),
    ('topic = "t"\nproperties = { "transactional.id" = "x" }', CHECKPOINT, 'need delivery = "exactly-once"'),
])
def test_check_refuses(tocsin, keys, top, complaint):
    job = copying(tocsin, [], f'brokers = "127.0.0.1:{tocsin.reserve_port()}"\n{keys}', top=top)
    assert complaint in tocsin.run("check", job, status=2).stderr


def test_check_refuses_exactly_once_from_a_source_that_cannot_replay(tocsin):
    sink = f'type = "kafka"\ndelivery = "exactly-once"\n{NOWHERE.format(port=tocsin.reserve_port())}'
    job = tocsin.write("job.toml", counting('type = "stdin"\nschema = "n BIGINT, k STRING"', sink))
    assert "'events' cannot" in tocsin.run("check", job, status=2).stderr
