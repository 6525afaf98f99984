"""The changelog and repartition topics that an earlier release wrote continue to the answers of one process.

To make those of a new format: CLUSTER_FIXTURE=tests/fixtures/format-N tools/dev test -n0 -k record THIS_FILE
"""
import gzip
import json
import os
from collections import Counter

import pytest

from support import ROOT

FIXTURES = ROOT / "tests" / "fixtures"
INPUT, PARTITIONS = "fixture-events", 2
# In seconds of event time. At the cut windows are open, and every host is pending.
CUT, END = 25, 100
# It stands where a transaction's marker took up an offset.
EMPTY_ENVELOPE = b"\x01\x00\x90"
TOPIC_SETTINGS = {"changelog": {"cleanup.policy": "compact"},
                  "repartition": {"message.timestamp.type": "LogAppendTime", "retention.ms": "-1"}}


def send(kafka, seconds):
    kafka.produce_each(INPUT, [{"value": {"ts": second, "host": f"h{i % 3}", "user": f"u{(i + second) % 5}"},
                                "partition": i % PARTITIONS} for second in seconds for i in range(12)])


def lay_out(cluster, kafka, tocsin):
    kafka.topic(PARTITIONS, INPUT)
    send(kafka, range(CUT))
    topology = (FIXTURES / "cluster.toml").read_text().replace("${BROKERS}", kafka.address)
    group = cluster(topology, group="tocsin.fixture")
    return group, tocsin.write("alone.toml", topology)


def answers(rows):
    return Counter(json.dumps(row) for row in rows)


def run_until(group, wanted):
    member = group.add()
    group.wait_for(lambda: sum(answers(member.job.rows).values()) >= sum(wanted.values()))
    return member


def record(cluster, kafka, tocsin):
    group, alone = lay_out(cluster, kafka, tocsin)
    member = run_until(group, answers(tocsin.run("run", alone, "--available-now").rows))
    group.wait_for(lambda: member.stats()["nodes"]["busy"]["state_keys"] == 3)
    member.stop()
    topics = json.loads(tocsin.run("explain", group.path, "--json").stdout)["topics"]
    for topic in topics:
        topic["messages"] = [[each.partition(), each.offset(), *(None if part is None else part.hex() for part in (
            each.key(), each.value()))] for each in kafka.consume(topic["name"])]
    (ROOT / os.environ["CLUSTER_FIXTURE"] / "cluster.json.gz").write_bytes(gzip.compress(json.dumps(topics).encode()))


if "CLUSTER_FIXTURE" in os.environ:
    test_record = record


def refill(kafka, topic):
    kafka.topic(PARTITIONS, topic["name"], {**TOPIC_SETTINGS[topic["kind"]], "max.message.bytes": str(32 << 20)})
    messages, ends = [], Counter()
    for partition, offset, *parts in topic["messages"]:
        key, value = (None if part is None else bytes.fromhex(part) for part in parts)
        if topic["kind"] == "repartition":
            messages += [{"value": EMPTY_ENVELOPE, "partition": partition}] * (offset - ends[partition])
        messages.append({"key": key, "value": value, "partition": partition})
        ends[partition] = offset + 1
    if topic["kind"] == "repartition":
        messages += [{"value": EMPTY_ENVELOPE, "partition": partition} for partition in range(PARTITIONS)]
    kafka.produce_each(topic["name"], messages)


@pytest.mark.parametrize("release", ["format-1"])
def test_a_clusters_topics_continue_to_the_right_answer(cluster, kafka, tocsin, release):
    group, alone = lay_out(cluster, kafka, tocsin)
    for topic in json.loads(gzip.decompress((FIXTURES / release / "cluster.json.gz").read_bytes())):
        refill(kafka, topic)
    before = answers(tocsin.run("run", alone, "--available-now").rows)
    send(kafka, range(CUT, END))
    wanted = answers(tocsin.run("run", alone, "--available-now").rows) - before
    assert before and Counter(json.loads(row).get("status") for row in wanted)["firing"] == 3
    member = run_until(group, wanted)
    member.stop()
    assert answers(member.job.rows) == wanted
