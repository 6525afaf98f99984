"""Sinks and tables in a [cluster] job, whose partitions share outputs, move between members and are fenced."""
import csv
import io
import json
import os
import threading

import pytest

from members import Member
from receivers import HANG, Receiver, event
from support import PATIENCE_S, json_lines

ALERT = """
[alerts.high]
from = "events"
by = ["host"]
when = "n > 0"
expire = "never"
[sinks.hook]
type = "webhook"
from = "high"
url = "${HOOK}"
backoff = "10ms"
max_backoff = "50ms"
timeout = "5m"
"""


def source(address, topic, schema="ts TIMESTAMP, host STRING, n INT", more='event_time = "ts"\nkey = ["host"]'):
    return (f'[sources.events]\ntype = "kafka"\nbrokers = "{address}"\ntopics = ["{topic}"]\nstart = "earliest"\n'
            f'schema = "{schema}"\n{more}\n')


def pages(bodies):
    return [(body["labels"]["host"], body["status"]) for body in list(bodies)]


@pytest.mark.parametrize("sink, limit, complaint", [
    ('type = "file"\npath = "out"\ndelivery = "exactly-once"', "32MiB", "use a kafka sink"),
    ('type = "file"\npath = "out"\nformat = "msgpack"', "32MiB", "use json or csv"),
    ('type = "file"\npath = "/dev/stdout"\nformat = "csv"', "32MiB", "each partition would send a header"),
    ('type = "zmq"\nbind = "tcp://ADDRESS"', "32MiB", "have the peer bind"),
    ('type = "tcp"\nconnect = "ADDRESS"', "1MiB", "must be at least 4 MiB"),
    ('type = "kafka"\nbrokers = "ADDRESS"\ntopic = "t"\ndelivery = "exactly-once"', "31MiB", "at most half"),
    ('type = "kafka"\nbrokers = "ADDRESS"\ntopic = "t"\ndelivery = "exactly-once"', "32MiB", None),
    ('type = "kafka"\nbrokers = "ADDRESS"\ntopic = "t"', "1MiB", None),
    ('type = "zmq"\nconnect = "tcp://ADDRESS"', "32MiB", None),
])
def test_check_refuses_what_partitions_cannot_share(tocsin, sink, limit, complaint):
    text = (f'{source("ADDRESS", "in")}[sinks.out]\nfrom = "events"\n{sink}\n'
            f'[cluster]\nbrokers = "ADDRESS"\nmax_message = "{limit}"\n')
    path = tocsin.write("job.toml", text.replace("ADDRESS", f"127.0.0.1:{tocsin.reserve_port()}"))
    assert (complaint or "") in tocsin.run("check", path, status=2 if complaint else 0).stderr


def test_queued_alerts_move_with_their_partition_and_a_member_that_wakes_sends_none(cluster, kafka, fickle_kafka):
    topic, ledger, copies = kafka.topic(partitions=2), kafka.topic(), kafka.topic()
    fickle_kafka.topic(name=copies)
    group = cluster(source(kafka.address, topic) + ALERT + f"""
[sinks.manager]
type = "alertmanager"
from = "high"
url = "${{MANAGER}}"
resend = "200ms"
[sinks.ledger]
type = "kafka"
from = "high"
brokers = "{kafka.address}"
topic = "{ledger}"
delivery = "exactly-once"
[sinks.copies]
type = "kafka"
from = "high"
brokers = "${{COPIES}}"
topic = "{copies}"
properties = {{ "reconnect.backoff.ms" = "1", "reconnect.backoff.max.ms" = "10" }}
""", session_timeout="2s")

    def send(numbers, n):
        kafka.produce_each(topic, [{"value": event(f"h{each}", n), "partition": each % 2} for each in numbers])

    def add(hook, manager, brokers):
        return group.add(env={"HOOK": hook.url, "MANAGER": manager.url, "COPIES": brokers.address})

    def managed(receiver):
        return {alert["annotations"]["id"] for body in list(receiver.accepted) for alert in body}

    with (Receiver(judge=lambda _: 503) as down, Receiver(judge=lambda _: HANG) as hung, Receiver() as up,
          Receiver() as first_manager, Receiver() as manager):
        send(range(10), 1)
        first = add(down, first_manager, kafka)
        # They are published only after the epoch that stored the queues.
        group.wait_for(lambda: len(kafka.rows(ledger)) == 10 and len(managed(first_manager)) == 10)
        ids = {row["labels"]["host"]: row["id"] for row in kafka.rows(ledger)}
        first.kill(wipe=True)

        fickle_kafka.go_down()
        second = add(hung, manager, fickle_kafka)
        group.wait_for(lambda: len(set(pages(each.body for each in hung.requests))) == 2)
        group.wait_for(lambda: managed(manager) == set(ids.values()))
        send([10, 11], 1)
        group.wait_for(lambda: len(managed(manager)) == 12)
        second.freeze()

        third = add(up, manager, kafka)
        send(range(12), 0)
        group.wait_for(lambda: len(set(pages(up.accepted))) == 24)
        assert {body["id"] for body in up.accepted} == managed(manager) > set(ids.values())
        assert all(ids.get(body["labels"]["host"], body["id"]) == body["id"] for body in up.accepted)
        # Once these are published, an epoch knows that the earlier firings were delivered.
        send([30, 31], 1)
        group.wait_for(lambda: len(kafka.rows(ledger)) >= 26)
        third.stop()

        # All is ready to take what the frozen member still holds.
        hung.judge = lambda _: 200
        hung.closed.set()
        fickle_kafka.come_up()
        second.thaw()
        send([20, 21], 1)
        fresh = {("h20", "firing"), ("h21", "firing")}
        group.wait_for(lambda: fresh <= set(pages(hung.accepted)) and len(kafka.rows(ledger)) >= 28)
        group.wait_for(lambda: fresh <= set(pages(fickle_kafka.rows(copies, "read_uncommitted"))))
        second.stop()
        old = {(f"h{each}", "firing") for each in range(12)}
        assert not old & {*pages(hung.accepted), *pages(fickle_kafka.rows(copies, "read_uncommitted"))}
        assert sorted(pages(kafka.rows(ledger))) == sorted(
            [*old, *((host, "resolved") for host, _ in old), *fresh, ("h30", "firing"), ("h31", "firing")])
        assert "unwritten" not in second.job.stderr


def test_a_journal_is_believed_until_another_member_has_had_the_partition(cluster, kafka):
    topic = kafka.topic()
    group = cluster(source(kafka.address, topic) + ALERT, interval="1h", session_timeout="2s")
    whole = [("a", "firing"), ("a", "resolved")]
    with Receiver() as hook, Receiver(judge=lambda each: 200 if each.body["status"] == "firing" else 503) as other:
        cache = None
        for host, events in ("b", [event("a"), event("a", 0), event("b")]), ("c", [event("c")]):
            hook.accepted.clear()
            kafka.produce(topic, events)
            member = group.add(cache=cache, env={"HOOK": hook.url})
            group.wait_for(lambda host=host: (host, "firing") in pages(hook.accepted))
            member.kill()
            cache = member.cache
        assert not set(whole) & set(pages(hook.accepted))

        member = group.add(env={"HOOK": other.url})
        group.wait_for(lambda: whole[1] in pages(each.body for each in other.requests))
        member.stop()
        assert whole[0] in pages(other.accepted)

        hook.accepted.clear()
        group.add(cache=cache, env={"HOOK": hook.url})
        kafka.produce(topic, [event("d")])
        group.wait_for(lambda: ("d", "firing") in pages(hook.accepted))
        assert whole[1] in pages(hook.accepted), "the page that the other member opened again is never closed"
        group.stop()


def test_partitions_and_members_share_files_a_pipe_and_tables(cluster, kafka, tocsin):
    topic, owners = kafka.topic(partitions=4), kafka.topic()
    kafka.produce_each(owners, [{"key": "db", "value": {"team": "s"}}, {"key": "web", "value": "{"}])
    tocsin.write("teams.csv", "code,team\ns,storage\n")
    sinks = {"out": 'type = "stdout"', "lines": 'type = "file"\npath = "out.jsonl"',
             "sheet": 'type = "file"\npath = "out.csv"'}
    group = cluster(source(kafka.address, topic, "n INT, host STRING, pad STRING", "") + f"""
[tables.owners]
type = "kafka"
brokers = "{kafka.address}"
topic = "{owners}"
schema = "team STRING"
[tables.teams]
path = "teams.csv"
schema = "code STRING, team STRING"
[queries.owned]
sql = "SELECT e.n, t.team, e.pad FROM events e JOIN owners o ON e.host = o._key JOIN teams t ON o.team = t.code"
""" + "".join(f'[sinks.{name}]\nfrom = "owned"\n{keys}\n' for name, keys in sinks.items()), session_timeout="30s")
    torn = '{"n":-1,"team":"sto'
    tocsin.write("out.jsonl", torn.encode())
    rows = [{"n": n, "team": "storage", "pad": "x" * (n * 37 % 3000)} for n in range(2000)]

    reader, writer = os.pipe()
    piped = bytearray()

    def read_pipe():
        while block := os.read(reader, 1000):
            piped.extend(block)
        os.close(reader)
    reading = threading.Thread(target=read_pipe, daemon=True)
    reading.start()
    for _ in range(2):
        group.everyone.append(Member(tocsin, tocsin.start("run", group.path, stdout=writer), None))
    os.close(writer)
    group.settle()
    # Each member has its copy, which serves the partitions that it takes over too.
    (tocsin.folder / "teams.csv").unlink()
    kafka.produce_each(topic, [{"value": {**row, "host": "db"}, "partition": row["n"] % 4} for row in rows])
    group.wait_for(lambda: piped.count(b"\n") >= len(rows))
    group.awake[0].stop()
    group.settle()
    group.stop()
    reading.join(PATIENCE_S)

    def ordered(found):
        return sorted(found, key=lambda row: row["n"])
    assert ordered(json_lines(piped.decode())) == rows
    first_line, rest = (tocsin.folder / "out.jsonl").read_text().split("\n", 1)
    assert first_line == torn and ordered(json_lines(rest)) == rows
    sheet = csv.DictReader(io.StringIO((tocsin.folder / "out.csv").read_text()))
    assert ordered({**row, "n": json.loads(row["n"])} for row in sheet) == rows
