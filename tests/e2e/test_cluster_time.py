"""Rows and event time across repartition topics, on the real broker."""
import json
import random
from collections import Counter

from support import json_lines

START = 1772359200  # 2026-03-01T10:00:00Z
NEVER_IDLE = 'event_time = "ts"\nidle = "never"'


def source(kafka, topic, name="events", more='event_time = "ts"'):
    return f"""
[sources.{name}]
type = "kafka"
brokers = "{kafka.address}"
topics = ["{topic}"]
schema = "ts TIMESTAMP, host STRING, user STRING, n INT"
{more}
"""


COUNTS = """
[queries.counts]
sql = "SELECT unix_timestamp(window.start) AS w, user, count(*) AS n FROM events GROUP BY window(ts, '1 second'), user"
[sinks.out]
type = "stdout"
from = "counts"
"""


def rows_of(group):
    return [row for member in group.everyone for row in member.job.rows]


def total(group, node, counter):
    return sum(member.job.wait_for(member.stats)["nodes"][node][counter] for member in group.awake)


def test_a_member_that_falls_silent_holds_time_though_it_was_idle(cluster, kafka):
    topic = kafka.topic(2)
    group = cluster(source(kafka, topic, more=NEVER_IDLE) + COUNTS, session_timeout="10m",
                    tick="20ms", **{"properties.heartbeat.interval.ms": "100"})
    group.start(2)
    fast, slow = group.owner(0), group.owner(1)
    users = [f"u{i}" for i in range(8)]

    def send(partition, seconds):
        kafka.produce(topic, [{"ts": START + second, "user": user} for second in seconds for user in users], partition)
    # A partition that has never had a row lets time pass.
    send(0, [0, 1])
    group.wait_for(lambda: len(rows_of(group)) == len(users))
    slow.freeze()
    send(0, range(2, 100))
    group.wait_for(lambda: fast.stats()["nodes"]["events"]["in"] == 100 * len(users))
    send(1, range(1, 100))
    slow.thaw()
    group.wait_for(lambda: len(rows_of(group)) >= 99 * len(users))
    assert Counter((row["w"] - START, row["user"], row["n"]) for row in rows_of(group)) == Counter(
        (second, user, 2 if second else 1) for second in range(99) for user in users)
    assert total(group, "counts", "late") == 0
    assert total(group, "counts", "in") == 199 * len(users)


def test_when_every_partition_is_quiet_windows_close_and_each_silence_is_reported_once(cluster, kafka, tocsin):
    topic, unstamped = kafka.topic(3), kafka.topic(2)
    kafka.produce(topic, [{"ts": START, "user": "ada", "host": "h0"}], 1)
    kafka.produce(unstamped, [{"user": "bob"}] * 3)
    tocsin.write("hosts.csv", "host\n" + "".join(f"h{i}\n" for i in range(9)))
    group = cluster(source(kafka, topic, more='event_time = "ts"\nidle = "500ms"')
                    + source(kafka, kafka.topic(2), "empty", 'event_time = "ts"\nidle = "500ms"')
                    + source(kafka, unstamped, "unstamped", "") + COUNTS + """
[tables.hosts]
path = "hosts.csv"
[alerts.host_down]
from = "events"
by = ["host"]
absent = "1s"
expect = "hosts"
[alerts.feed_down]
from = "events"
absent = "1s"
[alerts.never_fed]
from = "empty"
absent = "1s"
[alerts.arrived]
sql = "SELECT user, count(*) AS n FROM unstamped GROUP BY window(_arrival, '1 second'), user"
by = ["user"]
[sinks.pager]
type = "stdout"
from = ["host_down", "feed_down", "never_fed", "arrived"]
""", tick="50ms")
    group.start(2)
    wanted = Counter([("host_down", f"h{i}") for i in range(9)] + [("feed_down",), ("never_fed",), ("arrived", "bob")])

    def fired():
        alerts = {row["id"]: row for row in rows_of(group) if "alert" in row}
        return Counter((row["alert"], *row["labels"].values()) for row in alerts.values())
    group.settle()
    group.wait_for(lambda: fired() >= wanted and {"w": START, "user": "ada", "n": 1} in rows_of(group))
    assert total(group, "host_down", "state_keys") == 9 and total(group, "feed_down", "state_keys") == 1
    assert fired() == wanted


def test_a_rule_that_is_added_counts_from_the_newest_row_of_any_partition(cluster, kafka, tocsin):
    topic = kafka.topic(2)
    kafka.produce(topic, [{"ts": START, "host": "h0"}], 0)
    kafka.produce(topic, [{"ts": START + 7200, "host": "h0"}], 1)
    tocsin.write("hosts.csv", "host\nh1\nh2\nh3\n")
    before = source(kafka, topic, more=NEVER_IDLE) + '[sinks.out]\ntype = "stdout"\nfrom = "events"\n'
    group = cluster(before, tick="20ms")
    group.add().job.wait_for_rows(2)
    group.stop()
    group.define(before.replace('from = "events"', 'from = "down"') + """
[tables.hosts]
path = "hosts.csv"
[alerts.down]
from = "events"
by = ["host"]
absent = "1h"
expect = "hosts"
""")
    for partition in 0, 1:
        kafka.produce(topic, [{"ts": START + 10900, "host": "h0"}], partition)
    assert {row["starts_at"] for row in group.add().job.wait_for_rows(3)} == {"2026-03-01T13:00:00Z"}


QUERIES = {
    "top": ("SELECT window.end AS w, count(DISTINCT user) AS users, sum(n) AS s FROM events "
            "GROUP BY window(ts, '10 seconds')", ""),
    "sessions": ("SELECT user, count(*) AS n, min(ts) AS began FROM events "
                 "GROUP BY session_window(ts, '3 seconds'), user", ""),
    "pairs": ("SELECT window.end AS w, host, user, count(*) AS c FROM events "
              "GROUP BY window(ts, '10 seconds', '5 seconds'), host, user", ""),
    "running": ("SELECT ts, user, sum(n) OVER (PARTITION BY user ORDER BY ts RANGE INTERVAL 5 SECONDS PRECEDING) AS s "
                "FROM events", "ordered = true"),
    "parts": ("SELECT part, count(*) AS c FROM (SELECT ts, explode(array(user, host, user)) AS part FROM events) "
              "GROUP BY window(ts, '10 seconds'), part", ""),
    "joined": ("SELECT a.ts, a.user, b.n FROM events a JOIN others b ON a.user = b.user "
               "AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 1 SECOND", ""),
}


def test_each_kind_of_step_gives_what_one_process_gives(cluster, kafka, tocsin):
    chance = random.Random(11)
    topics = {"events": kafka.topic(3), "others": kafka.topic(5)}
    for topic, count in zip(topics.values(), (3, 5)):
        rows = [{"value": {"ts": START + i / 10, "host": f"h{chance.randrange(3)}", "user": f"u{chance.randrange(20)}",
                           "n": chance.randrange(9)}, "partition": chance.randrange(count)} for i in range(600)]
        kafka.produce_each(topic, rows + [{"value": {"ts": START + 3600}, "partition": i} for i in range(count)])
    topology = "".join(source(kafka, topic, name, NEVER_IDLE) for name, topic in topics.items())
    topology += "".join(f"[queries.{name}]\nsql = '''{sql}'''\n{more}\n" for name, (sql, more) in QUERIES.items())
    # Rows of one host and window come from several partitions, and their order decides what fires.
    topology += '[alerts.flapping]\nfrom = "pairs"\nby = ["host"]\nwhen = "c > 1"\n'
    names = [*QUERIES, "flapping"]
    topology += "".join(f'[sinks.to_{name}]\ntype = "file"\nfrom = "{name}"\npath = "${{OUT:-shared}}-{name}.jsonl"\n'
                        for name in names)
    group = cluster(topology, partitions=3, tick="50ms")
    group.add()
    tocsin.run("run", tocsin.write("alone.toml", f'name = "{group.name}"\n{topology}'), "--available-now",
               env={"OUT": "alone"})

    def written(prefix):
        paths = {name: tocsin.folder / f"{prefix}-{name}.jsonl" for name in names}
        return {name: sorted(json.dumps(row) for row in json_lines(path.read_text() if path.exists() else ""))
                for name, path in paths.items()}
    wanted = written("alone")
    assert all(len(rows) > 5 for rows in wanted.values())
    group.wait_for(lambda: all(len(rows) >= len(wanted[name]) for name, rows in written("shared").items()),
                   lambda: str({name: (len(rows), len(wanted[name])) for name, rows in written("shared").items()}))
    group.stop()
    assert written("shared") == wanted


def test_what_cannot_cross_is_a_dead_letter_and_a_keyed_topic_may_not_grow(cluster, kafka, tocsin):
    topic = kafka.topic(1)
    group = cluster(source(kafka, topic, more='event_time = "ts"\nkey = "host"') + COUNTS.replace(
        "FROM events", "FROM (SELECT ts, repeat(user, n) AS user FROM events)"), max_message="1MiB")
    member = group.add()
    group.settle()
    hop = json.loads(tocsin.run("explain", group.path, "--json").stdout)["topics"][1]["name"]
    kafka.produce(hop, ['{"not": "an envelope"}', None])
    kafka.produce(topic, [{"ts": START, "user": "x", "n": 600000}, {"ts": START, "user": "y", "n": 2},
                          {"ts": START + 5, "user": "z", "n": 1}])
    assert member.job.wait_for_rows(1)[0] == {"w": START, "user": "yy", "n": 1}
    assert total(group, "counts", "errors") == 3
    assert "half of [cluster] max_message" in member.job.stderr and f"{hop}[0], offset" in member.job.stderr
    kafka.grow(topic, 2)
    member.job.finish(1)
    assert f"the topic {topic} now has 2 partitions and the job has 1" in member.job.stderr
