"""Where a [cluster] job's plan is cut, and what it refuses. No broker is needed."""
import json
import re

import pytest

JOB = """
name = "job"
[cluster]
brokers = "127.0.0.1:1"
[sinks.out]
type = "stdout"
from = "last"
"""


def source(name="events", more=""):
    return f"""
[sources.{name}]
type = "kafka"
brokers = "127.0.0.1:1"
topics = ["{name}"]
schema = "ts TIMESTAMP, host STRING, user STRING, n INT"
event_time = "ts"
{more}
"""


def query(sql, name="last", more=""):
    return f"[queries.{name}]\nsql = '''{sql}'''\n{more}\n"


def alert(input, by, name="last", more='when = "true"'):
    return f'[alerts.{name}]\nfrom = "{input}"\nby = {json.dumps(by)}\n{more}\n'


def counts(keys, name="last", input="events"):
    return query(f"SELECT {keys}, count(*) AS n FROM {input} GROUP BY window(ts, '1 minute'), {keys}", name)


BY_USER, BY_HOST = 'key = "user"', 'key = "host"'
JOIN = query("SELECT a.n, b.n AS m FROM events a JOIN others b ON a.user = b.user "
             "AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 1 MINUTE")
TABLE = '[tables.owners]\npath = "owners.csv"\n'
OWNED = query("SELECT ts, events.host, team FROM events JOIN owners ON events.host = owners.host", "owned")
USER, HOST = "by (user STRING), at once", "by (host STRING), at once"

CUTS = {
    "no state": (source() + query("SELECT user FROM events WHERE n > 1"), []),
    "undeclared key": (source() + counts("user"), [USER]),
    "declared key": (source(more=BY_USER) + counts("user"), []),
    "more keys than declared": (source(more=BY_USER) + counts("host, user"), []),
    "fewer keys than declared": (source(more='key = ["user", "host"]') + counts("user"), [USER]),
    "a key computed from it": (source(more=BY_USER) + query("SELECT ts, lower(user) AS user FROM events", "low")
                               + counts("user", input="low"), [USER]),
    "a renamed key": (source(more=BY_USER) + query("SELECT ts, user AS who FROM events", "named")
                      + counts("who", input="named"), []),
    "the same key again": (source() + counts("user", "first") + alert("first", ["user"]), [USER]),
    "another key after state": (source(more=BY_USER) + counts("host, user", "first") + alert("first", ["host"]),
                                ["by (host STRING), with each commit"]),
    "no key": (source(more=BY_USER) + query("SELECT count(*) AS n FROM events", "first", 'mode = "update"')
               + alert("first", ["n"]), ["all to partition 0, at once"]),
    "complete mode": (source(more=BY_USER) + query("SELECT user, count(*) AS n FROM events GROUP BY user ORDER BY n",
                                                   more='mode = "complete"'), ["all to partition 0, at once"]),
    "rules share a topic": (source() + alert("events", ["user"], "one") + alert("events", ["user"], "two")
                            + alert("events", ["host"]), [USER, HOST]),
    "co-partitioned join": (source(more=BY_USER) + source("others", BY_USER) + JOIN, []),
    "join with one side elsewhere": (source(more=BY_USER) + source("others", BY_HOST) + JOIN, [USER, USER]),
    "a union of sources": (source(more=BY_USER) + source("others", BY_HOST)
                           + query("SELECT * FROM events UNION ALL SELECT * FROM others", "both")
                           + alert("both", ["user"]), ["by (user STRING), with each commit"]),
    "expected keys": (source(more=BY_HOST) + TABLE + alert("events", ["host"], more='absent = "1m"\nexpect = "owners"'),
                      [HOST]),
    "a key that passes a table": (source() + TABLE + OWNED + alert("owned", ["host"]), [HOST]),
    "a key from a table": (source() + TABLE + OWNED + alert("owned", ["team"]), ["by (team STRING), with each commit"]),
    "a random key": (source() + query("SELECT ts, floor(rand() * 8) AS salt FROM events", "salted")
                     + counts("salt", input="salted"), ["by (salt BIGINT), with each commit"]),
    "a key from the arrival": (source() + query("SELECT minute(_arrival) AS m FROM events", "timed")
                               + alert("timed", ["m"]), ["by (m INT), with each commit"]),
    "a key beside such columns": (source() + query("SELECT lower(user) AS user, rand() AS r, _arrival AS at "
                                                   "FROM events", "low") + alert("low", ["user"]), [USER]),
    "an exploded key": (source() + query("SELECT explode(array(user, host)) AS user, _arrival AS at FROM events", "all")
                        + alert("all", ["user"]), [USER]),
    "health stays": (source() + alert("_health", ["node"]), []),
}


def explain(tocsin, nodes):
    tocsin.write("owners.csv", "host,team\nh1,red\n")
    return json.loads(tocsin.run("explain", tocsin.write("job.toml", JOB + nodes), "--json").stdout)


@pytest.mark.parametrize("case", CUTS)
def test_rows_cross_a_topic_only_where_they_must(tocsin, case):
    nodes, hops = CUTS[case]
    changelog, *topics = explain(tocsin, nodes)["topics"]
    assert (changelog["name"], changelog["kind"]) == ("tocsin.job.changelog", "changelog")
    assert sorted(topic["detail"].split(", ", 1)[1] for topic in topics) == sorted(hops)
    assert len({topic["name"] for topic in topics}) == len(hops)


def test_a_topic_keeps_its_name_through_edits_that_keep_the_state(tocsin):
    def names(nodes):
        return [topic["name"] for topic in explain(tocsin, nodes)["topics"][1:]]
    # Stored positions are found by this name, so no release may change it.
    assert names(source() + counts("user")) == ["tocsin.job.last.group-251f11de"]
    edited = query("SELECT user, count(*) AS n, max(n) AS m FROM events WHERE host > '' "
                   "GROUP BY window(ts, '1 minute'), user")
    assert set(names(source() + counts("user"))) < set(names(source() + alert("events", ["user"], "new") + edited))
    assert names(source() + counts("host")) != names(source() + counts("user"))


def test_each_form_of_explain_shows_the_topics(tocsin):
    path = tocsin.write("job.toml", JOB.replace('"job"', '"tôt"') + source() + counts("user"))
    for form in "text", "dot", "mermaid":
        shown = tocsin.run("explain", path, "--format", form).stdout
        assert re.search(r"tocsin\.t__t-[0-9a-f]{8}\.last\.group-", shown)


REFUSALS = {
    "file": (JOB + '[sources.last]\ntype = "file"\npath = "a.log"\nformat = "text"\n',
             r'job.toml:\d+:8: error: with \[cluster\] every source must be of type "kafka"'),
    "unknown key column": (JOB + source("last", 'key = "usr"'), "did you mean 'user'"),
    "key with a pattern": (JOB + source("last", BY_USER).replace('["last"]', '["^l"]'), "'key' needs 'topics' to be"),
    "group": (JOB.replace("[cluster]", '[cluster]\ngroup = "a b"') + source("last"), "'group' begins topics' names"),
    "property": (JOB.replace("[cluster]", '[cluster]\nproperties = { "group.id" = "g" }') + source("last"),
                 "use the key 'group'"),
    "outage_after": (JOB + source("last", 'outage_after = "1m"'), "one quiet partition would stop time"),
    "keep": (JOB + source("last") + '[checkpoint]\ndir = "s"\nkeep = 2\n', "'keep' does not go with"),
    "health with a stream": (JOB + source()
                             + query("SELECT user FROM events UNION ALL SELECT node FROM _health", "both")
                             + alert("both", ["user"]), "each partition has a _health"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_check_refuses(tocsin, case):
    topology, message = REFUSALS[case]
    assert re.search(message, tocsin.run("check", tocsin.write("job.toml", topology), status=2).stderr)


def test_over_is_warned_of_unless_its_rows_are_in_order(tocsin):
    sql = "SELECT count(*) OVER (PARTITION BY user ORDER BY ts RANGE INTERVAL 1 MINUTE PRECEDING) AS n FROM events"

    def warns(nodes):
        return "may then count too few" in tocsin.run("check", tocsin.write("job.toml", JOB + nodes)).stderr
    assert warns(source() + query(sql))
    assert not warns(source(more=BY_USER) + query(sql))
    assert not warns(source() + query(sql, more="ordered = true"))


def test_a_backtest_runs_the_whole_job_in_one_process(tocsin):
    path = tocsin.write("job.toml", JOB + source() + alert("events", ["user"], more='when = "n > 1"'))
    rows = [{"ts": "2026-03-01T10:00:00Z", "user": user, "n": n} for user, n in (("ada", 2), ("bob", 1))]
    tocsin.write("history.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    fired = tocsin.run("run", path, "--replay", "events=history.jsonl").rows
    assert [row["labels"] for row in fired] == [{"user": "ada"}]
