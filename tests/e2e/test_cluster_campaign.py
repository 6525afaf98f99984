"""Members come, go, die and freeze while input flows, and the output is still that of one process.

CLUSTER_ROUNDS sets how many faults there are, CLUSTER_SEED draws them and the input, and CLUSTER_STANDBY is `standby`.
"""
import json
import os
import random
import shutil
import threading
import time
from collections import Counter, defaultdict
from contextlib import closing, contextmanager
from datetime import datetime

import pytest
from confluent_kafka import Consumer, TopicPartition

from members import partitions_in
from support import PATIENCE_S

# A short campaign has one of each of the first five.
FAULTS = ["add", "stop", "wipe", "crash", "freeze", "restart", "hiccup", "wipe_during_a_move", "wipe_all"]
ROUNDS = int(os.environ.get("CLUSTER_ROUNDS", "5"))
SEED = int(os.environ.get("CLUSTER_SEED", "1"))
STANDBY = os.environ.get("CLUSTER_STANDBY")
COMMIT_STEPS = ["before-checkpoint", "changelog-sent", "changelog-committed", "after-checkpoint"]
SINK_STEPS = ["kafka-sent", "kafka-marked", "kafka-committed"]

MEMBERS, SESSION_S = 3, 3
# One partition of the job reads two of the requests' partitions, and one reads none of the replies'.
PARTITIONS, REQUEST_PARTITIONS, REPLY_PARTITIONS = 4, 5, 3
START_MS, TICK_MS = 1_600_000_000_000, 500
# Event time runs ten times as fast as the clock. Far ahead of the output it slows, so that a slow machine catches up.
BURST_TICKS, BURST_PAUSE_S, SLOW_PAUSE_S, MOST_AHEAD_MS = 2, 0.1, 1, 150_000
HOSTS_PER_PARTITION, SERVICES, GHOSTS = 4, 12, [f"ghost{n}" for n in range(9)]
HOLD_MS = 15_000

# No answer may depend on the order between partitions. So time moves by the data alone, the rows of an alert's key all
# come from one sender, a host that falls silent stays so, and no deadline falls on a row's time.
TOPOLOGY = """
    drain_timeout = "{patience}s"

    [sources.requests]
    type = "kafka"
    brokers = "{brokers}"
    topics = "{requests}"
    schema = "ts TIMESTAMP, id BIGINT, host STRING, service STRING, hot BOOLEAN"
    event_time = "ts"
    watermark = "1s"
    idle = "never"

    [sources.replies]
    type = "kafka"
    brokers = "{brokers}"
    topics = "{replies}"
    schema = "ts TIMESTAMP, id BIGINT"
    event_time = "ts"
    idle = "never"

    [tables.inventory]
    path = "{inventory}"
    schema = "host STRING"

    [queries.counts]
    sql = '''SELECT window, service, count(*) AS n, sum(id) AS ids
             FROM requests GROUP BY window(ts, '2 seconds'), service'''

    [queries.totals]
    sql = '''SELECT window, concat('parity', n % 2) AS service, sum(n) AS n, sum(ids) AS ids
             FROM counts GROUP BY window(window, '4 seconds'), n % 2'''

    [queries.answered]
    sql = '''SELECT q.id, q.host, a.ts AS replied FROM requests q LEFT JOIN replies a
             ON a.id = q.id AND a.ts BETWEEN q.ts AND q.ts + INTERVAL 10 SECONDS'''

    [alerts.busy]
    sql = "SELECT concat('team-', service) AS team, n FROM counts"
    by = ["team"]
    when = "n >= 3"
    for = "3s"

    [alerts.hot]
    from = "requests"
    by = ["host"]
    when = "hot"
    for = "{hold}ms500us"
    expire = "30s250us"

    [alerts.silent]
    from = "requests"
    by = ["host"]
    absent = "20s500us"
    expect = "inventory"
"""
SINKS = {"windows": ["counts", "totals"], "joined": ["answered"], "pages": ["busy", "hot", "silent"]}


def milliseconds(stamp):
    return round(datetime.fromisoformat(stamp).timestamp() * 1000)


class Traffic:
    """Requests from hosts that heat up, cool down and are replaced, and replies to most of them."""

    def __init__(self, kafka):
        self.requests, self.replies = kafka.topic(REQUEST_PARTITIONS), kafka.topic(REPLY_PARTITIONS)
        self._producer, self._draw = kafka.producer(self.requests), random.Random(SEED)
        self._producer.list_topics(self.replies, PATIENCE_S)
        self._due = defaultdict(list)
        self.ticks = self.sent = 0
        self.request_times = []
        self.hosts = [self._new_host(slot) for slot in range(REQUEST_PARTITIONS * HOSTS_PER_PARTITION)]
        self._tick()
        assert self._producer.flush(PATIENCE_S) == 0

    @property
    def now(self):
        return START_MS + self.ticks * TICK_MS

    def _new_host(self, slot):
        return {"name": f"h{slot}-{self.ticks}", "hot": False, "skew": self._draw.randrange(900)}

    def _send(self, topic, partition, **row):
        self._producer.produce(topic, json.dumps(row), partition=partition)
        self.sent += 1

    def _tick(self):
        draw = self._draw
        for partition in range(REQUEST_PARTITIONS):
            slot = partition * HOSTS_PER_PARTITION + self.ticks % HOSTS_PER_PARTITION
            host, number = self.hosts[slot], len(self.request_times)
            host["hot"] ^= draw.random() < 0.1
            # All partitions begin at one time, from which the hosts that are never seen count.
            self.request_times.append(self.now + (host["skew"] if self.ticks else 0))
            self._send(self.requests, partition, ts=self.request_times[-1], id=number, host=host["name"],
                       service=f"s{draw.randrange(SERVICES)}", hot=host["hot"])
            if draw.random() < 0.9:
                self._due[self.ticks + draw.randrange(2, 25)].append(number)
            if draw.random() < 0.04:
                self.hosts[slot] = self._new_host(slot)
        strays = [-self.sent - n for n in range(REPLY_PARTITIONS)]  # So that no partition is left without a row.
        for index, number in enumerate(self._due.pop(self.ticks, []) + strays):
            self._send(self.replies, index % REPLY_PARTITIONS, ts=self.now, id=number)
        self._producer.poll(0)
        self.ticks += 1

    @contextmanager
    def flowing(self, output):
        done = threading.Event()

        def feed():
            while not done.wait(BURST_PAUSE_S if self.now < output.time + MOST_AHEAD_MS else SLOW_PAUSE_S):
                for _ in range(BURST_TICKS):
                    self._tick()
        feeder = threading.Thread(target=feed)
        feeder.start()
        try:
            yield
        finally:
            done.set()
            feeder.join()
        assert self._producer.flush(PATIENCE_S) == 0


class Output:
    """Follows the committed rows of a new topic."""

    def __init__(self, kafka):
        self.topic, self.seen, self.time = kafka.topic(), set(), START_MS
        self._consumer = Consumer(kafka.settings(group_id=self.topic, enable_auto_commit=False, fetch_wait_max_ms=50))
        self._consumer.assign([TopicPartition(self.topic, 0, 0)])

    def read(self):
        """`time` becomes the end of the last total, for which every partition has had to count."""
        while messages := self._consumer.consume(10_000, 0):
            for value in (message.value() for message in messages if not message.error()):
                self.seen.add(value)
                if b"parity" in value:
                    self.time = max(self.time, milliseconds(json.loads(value)["window"]["end"]))
        return self

    def close(self):
        self._consumer.close()


class Campaign:
    """A method for each fault. After each, the group must settle with three members or four, and give output."""

    def __init__(self, group, traffic, output, delivery):
        self.group, self.traffic, self.output = group, traffic, output
        self.draw = random.Random(f"{SEED} {delivery}")
        self.steps = COMMIT_STEPS + (SINK_STEPS if delivery == "exactly-once" else [])
        self.history = []  # Each fault, with the input's time when it began.
        self.rebuilds = set()  # Of a partition, on a member, from a changelog that held something.

    def run(self):
        self.group.start(MEMBERS)
        self.recover()
        deck = (FAULTS * ROUNDS)[:ROUNDS]
        self.draw.shuffle(deck)
        for fault in deck:
            time.sleep(self.draw.uniform(0, 0.3))  # To fall anywhere in an epoch.
            self.history.append((fault, self.traffic.now))
            print(time.strftime("%T", time.gmtime()), fault, flush=True)
            getattr(self, fault)()
            self.group.start(MEMBERS - len(self.group.awake))
            self.recover()
        assert self.rebuilds

    def recover(self):
        now = max(self.traffic.now, START_MS + 2 * HOLD_MS)
        for member, view in self.group.settle(warm=False).items():
            self.note_rebuilds(member, view)
        self.group.wait_for(lambda: self.output.read().time >= now, lambda: f"no output passed the time {now}")
        for member in self.group.awake:
            nodes = member.job.wait_for(member.stats)["nodes"]
            for name, node in nodes.items():
                assert (node["late"], node["errors"]) == (0, 0), name

    def note_rebuilds(self, member, view):
        if member not in self.group.everyone[:MEMBERS]:
            self.rebuilds |= {(member, each["partition"]) for each in view["held"]
                              if each["rebuilt"] and each["replayed"]}

    def victim(self):
        return self.group.owner(self.draw.randrange(PARTITIONS))

    def make_room(self):
        """With no more members than partitions, a newcomer is sure to get one."""
        if len(self.group.awake) == PARTITIONS:
            self.stop()

    def rebuild(self, cache=None):
        """A member with nothing on its disk comes to run a partition."""
        assert not (cache and cache.exists())
        member = self.group.add(cache=cache)

        def is_active():
            self.note_rebuilds(member, view := member.cluster())
            return partitions_in(view, "active")
        self.group.wait_for(is_active, lambda: f"a newcomer got no partition: {member.cluster()}")

    def add(self):
        self.make_room()
        self.rebuild()

    def stop(self):
        self.victim().stop()

    def wipe(self):
        victim = self.victim()
        victim.kill(wipe=True)
        self.rebuild(victim.cache)

    def crash(self):
        self.make_room()
        step = f"{self.draw.choice(self.steps)}:{self.draw.randint(2, 4)}"
        print(step)
        doomed = self.group.add(env={"TOCSIN_CRASH_AT": step})
        doomed.has_left = True
        doomed.job.finish(-9)
        shutil.rmtree(doomed.cache)

    def freeze(self):
        """On a stalling machine the victim may have given up its partitions just before, and then has none to lose."""
        for _ in range(3):
            victim = self.victim()
            fencings = victim.cluster()["fencings"]
            victim.freeze()
            self.recover()
            victim.thaw()
            if self.group.settle(warm=False)[victim]["fencings"] > fencings:
                return
        pytest.fail("no sleeper was fenced")

    def restart(self):
        victim = self.victim()
        victim.kill()
        self.group.add(cache=victim.cache)

    def hiccup(self):
        """A freeze that ends about when the group gives up on it."""
        victim = self.victim()
        victim.freeze()
        time.sleep(SESSION_S * self.draw.uniform(0.3, 1.6))
        victim.thaw()

    def wipe_during_a_move(self):
        self.make_room()
        self.group.add()
        time.sleep(self.draw.uniform(0, 1.5))
        self.draw.choice(self.group.awake).kill(wipe=True)

    def wipe_all(self):
        for member in self.group.awake:
            member.kill(wipe=True)
        self.rebuild()


def topology(kafka, traffic, inventory, topic, delivery):
    sinks = "".join(f'[sinks.{name}]\ntype = "kafka"\nfrom = {json.dumps(nodes)}\nbrokers = "{kafka.address}"\n'
                    f'topic = "{topic}"\ndelivery = "{delivery}"\n' for name, nodes in SINKS.items())
    return TOPOLOGY.format(brokers=kafka.address, requests=traffic.requests, replies=traffic.replies,
                           inventory=inventory, hold=HOLD_MS, patience=PATIENCE_S) + sinks


def values(kafka, topic):
    return Counter(message.value() for message in kafka.consume(topic))


def check_coverage(rows, traffic, history):
    """That the single process's answer is right, and has all that the faults could have spoiled."""
    counts = [row for row in rows if row.get("service", "").startswith("s")]
    closed = max(milliseconds(row["window"]["end"]) for row in counts)
    assert closed > history[-1][1]
    assert sum(row["n"] for row in counts) == sum(stamp < closed for stamp in traffic.request_times)
    assert {row["replied"] is None for row in rows if "replied" in row} == {True, False}
    kinds = {(row["alert"], row["status"]) for row in rows if "alert" in row}
    assert kinds >= {("busy", "firing"), ("busy", "resolved"), ("hot", "firing"), ("hot", "resolved")}
    missing = Counter(row["labels"]["host"] for row in rows if row.get("alert") == "silent")
    assert set(missing.values()) == {1} and set(missing) > set(GHOSTS)
    fired = [milliseconds(row["starts_at"]) for row in rows if row.get("alert") == "hot"]
    spanned = [fault for fault, began in history if any(0 < stamp - began < HOLD_MS for stamp in fired)]
    assert len(spanned) > len(history) / 2


def differences(found, expected):
    missing, extra = sorted(expected - found), sorted(found - expected)
    return "\n".join([f"{len(missing)} missing:", *map(bytes.decode, missing[:20]),
                      f"{len(extra)} extra:", *map(bytes.decode, extra[:20])])


@pytest.mark.parametrize("delivery, standby", [("exactly-once", 1), ("at-least-once", 0)])
def test_cluster_campaign(tocsin, kafka, cluster, delivery, standby):
    traffic = Traffic(kafka)
    listed = GHOSTS + [host["name"] for host in traffic.hosts if host["name"].endswith("-0")]
    inventory = tocsin.write("inventory.jsonl", [{"host": name} for name in listed])
    with closing(Output(kafka)) as output:
        group = cluster(topology(kafka, traffic, inventory, output.topic, delivery), partitions=PARTITIONS,
                        standby=int(STANDBY or standby), session_timeout=f"{SESSION_S}s", interval="300ms",
                        tick="300ms")
        campaign = Campaign(group, traffic, output, delivery)
        with traffic.flowing(output):
            campaign.run()

        # The same name gives the same ids.
        topic = kafka.topic()
        single = tocsin.write(f"single/{group.name}.toml", topology(kafka, traffic, inventory, topic, "at-least-once"))
        tocsin.run("run", single, "--available-now")
        expected = values(kafka, topic)
        check_coverage([json.loads(value) for value in expected], traffic, campaign.history)

        group.wait_for(lambda: output.read().seen >= set(expected) or output.seen - set(expected),
                       lambda: differences(Counter(output.seen), expected))
    group.stop()
    found = values(kafka, output.topic)
    print(f"\n{delivery}, seed {SEED}: {dict(Counter(fault for fault, _ in campaign.history))}, {traffic.sent} rows "
          f"in, {expected.total()} out, {len(campaign.rebuilds)} rebuilds, "
          f"{(expected - found).total()} missing, {(found - expected).total()} extra")
    if delivery == "at-least-once":
        found = Counter(set(found))
    if found != expected:
        pytest.fail(differences(found, expected))
