"""Alerts through the built program: real restarts and edits, and `tocsin test` where the wall clock matters."""
import json
import random
import re
from datetime import datetime, timedelta

import pytest

from support import PATIENCE_S, ROOT

SCHEMA = 'schema = "ts TIMESTAMP, host STRING, cpu DOUBLE"\n'
BASE = '[checkpoint]\ndir = "state"\n[sources.m]\n'
FILE = BASE + 'type = "file"\npath = "in.jsonl"\nevent_time = "ts"\n' + SCHEMA
TCP = BASE + 'type = "tcp"\nconnect = "127.0.0.1:1"\nevent_time = "ts"\n' + SCHEMA
SINK = '[sinks.out]\ntype = "stdout"\nfrom = "rule"\n'
HOT = 'from = "m"\nby = ["host"]\nwhen = "cpu > 90"\n'
SILENT = 'from = "m"\nby = ["host"]\nabsent = "90s"\n'
HOSTS = '[tables.hosts]\npath = "hosts.csv"\nschema = "host STRING"\nreload = true\n'
EXPECT = SILENT + 'expect = "hosts"\n'
NOTHING = '{ expect = "rule", rows = [] }'
START = datetime(2026, 3, 1, 10)


def stamp(seconds):
    return (START + timedelta(seconds=seconds)).isoformat() + "Z"


def run(tocsin, rule, *rows, job=FILE, status=0):
    """Appends (seconds, host, cpu) rows to the input, and runs on from the last checkpoint."""
    tocsin.write("job.toml", job + SINK + "[alerts.rule]\n" + rule)
    with (tocsin.folder / "in.jsonl").open("a") as file:
        file.writelines(json.dumps({"ts": stamp(at), "host": host, "cpu": cpu}) + "\n" for at, host, cpu in rows)
    return tocsin.run("run", "job.toml", status=status)


def brief(job):
    """("+a", 5) fires at 5 s, and ("-a", 9) resolves at 9 s."""
    return [(("-" if row["ends_at"] else "+") + row["labels"].get("host", ""),
             (datetime.fromisoformat((row["ends_at"] or row["starts_at"])[:-1]) - START).total_seconds())
            for row in job.rows]


def rehearse(tocsin, rule, *steps, job=TCP):
    tocsin.write("job.toml", job + SINK + "[alerts.rule]\n" + rule + '[[tests]]\nname = "t"\nsteps = [\n'
                 + ",\n".join(steps) + "]\n")
    result = tocsin.start("test", "job.toml")
    result.process.wait(PATIENCE_S)
    assert result.stdout.endswith("1 passed, 0 failed\n"), result.stdout + result.stderr


def beat(*hosts):
    return '{ send = "m", rows = [' + ", ".join(f'{{ host = "{host}", cpu = 95 }}' for host in hosts) + "] }"


def wait(duration):
    return f'{{ wait = "{duration}" }}'


def firing(host, at):
    return f'{{ expect = "rule", rows = [{{ status = "firing", labels.host = "{host}", starts_at = "{at}" }}] }}'


def test_the_rows_of_a_firing_and_its_resolution(tocsin):
    rule = HOT + 'severity = "page"\nsummary = "{host} at {cpu}, {{{1 / (cpu - 95)}}}"\n'
    first, second = run(tocsin, rule + 'labels = { load = "{cpu}", a.b = 1, a.c = "x" }', (4, "a", 95), (9, "a", 94),
                        (10, "a", 85)).rows
    assert first == {
        "alert": "rule", "id": first["id"], "status": "firing", "severity": "page", "summary": "a at 95.0, {?}",
        "labels": {"host": "a", "load": "95.0", "a.b": "1", "a.c": "x"}, "starts_at": stamp(4), "ends_at": None,
        "row": {"ts": stamp(4), "host": "a", "cpu": 95}}
    assert re.fullmatch("[0-9a-f]{16}", first["id"])
    assert second == {**first, "status": "resolved", "summary": "a at 85.0, {-0.1}", "ends_at": stamp(10),
                      "row": {"ts": stamp(10), "host": "a", "cpu": 85}}


def test_by_default_any_row_fires_one_warning_that_expires_in_five_minutes(tocsin):
    job = run(tocsin, 'from = "m"', (0, "a", 1), (1, "b", 1), (400, "a", 1))
    assert brief(job) == [("+", 0), ("-", 301), ("+", 400)] and job.rows[0]["severity"] == "warning"


@pytest.mark.parametrize("rule, expected", [
    ("sql = \"SELECT host, count(*) FROM m GROUP BY host, window(ts, '10 minutes')\"",
     [("+a", 599.999999), ("-a", 1799.999999)]),
    ('sql = "SELECT host, count(*) FROM m GROUP BY host"\nmode = "update"', [("+a", 0)]),
    ('from = "m"\nexpire = "never"', [("+a", 0)]),
    ('from = "m"\nabsent = "1m"', [("+a", 60)]),
])
def test_the_default_expiry_suits_the_input(tocsin, rule, expected):
    job = run(tocsin, rule + '\nby = ["host"]', (0, "a", 1), (9000, "b", 1))
    assert [change for change in brief(job) if change[0][1] == "a"] == expected


def test_a_condition_that_fails_is_a_dead_letter_and_changes_nothing(tocsin):
    job = run(tocsin, 'from = "m"\nwhen = "1 / cpu > 0"', (0, "a", 1), (1, "a", 0))
    assert brief(job) == [("+", 0)] and "1 dead letter" in job.stderr


def test_a_restart_neither_pages_again_nor_starts_a_hold_afresh(tocsin):
    rule = HOT + 'for = "1m"\n'
    first = run(tocsin, rule, (0, "a", 95), (30, "b", 95), (70, "a", 95))
    assert brief(first) == [("+a", 60)]
    assert brief(run(tocsin, rule)) == []
    second = run(tocsin, rule, (80, "a", 95), (100, "a", 5))
    assert brief(second) == [("+b", 90), ("-a", 100)] and second.rows[1]["id"] == first.rows[0]["id"]


def test_ids_are_equal_across_replays_and_parallelism(tocsin):
    dice = random.Random(4)
    rows = [(at - dice.randrange(20), f"h{dice.randrange(20)}", dice.choice([5, 95, None])) for at in range(1500)]
    rule = HOT + 'for = "10s"\nclear_for = "5s"\nexpire = "40s"\ncooldown = "3s"\n'
    job = FILE.split("\n", 2)[2] + 'watermark = "10s"\n'

    def alerts(top, *added):
        return sorted(run(tocsin, rule, *added, job=top + job).stdout.splitlines())
    alone = alerts("", *rows)
    assert len({(row["id"], row["status"]) for row in map(json.loads, alone)}) == len(alone) > 100
    assert alerts("") == alerts("parallelism = 3\n") == alerts("parallelism = 2\nchain = false\n") == alone
    assert not set(alerts('name = "other"\n')) & set(alone)


def test_an_edit_of_the_threshold_or_the_query_keeps_phases(tocsin):
    job = FILE + '[queries.q]\nsql = "SELECT ts, host, cpu FROM m"\n'
    rule = HOT.replace('"m"', '"q"') + 'for = "1m"\n'
    first = run(tocsin, rule, (0, "a", 95), (30, "b", 95), (70, "a", 95), job=job)
    edited = job.replace("ts, host, cpu FROM m", "upper(host) AS big, cpu, host, ts FROM m WHERE cpu > 0")
    second = run(tocsin, rule.replace("90", "80"), (80, "a", 85), (100, "a", 5), job=edited)
    assert brief(second) == [("+b", 90), ("-a", 100)] and second.rows[1]["id"] == first.rows[0]["id"]
    assert second.rows[0]["row"] == {"big": None, "cpu": 95, "host": "b", "ts": stamp(30)}


@pytest.mark.parametrize("hold, expected", [("10m", []), ("10s", [("+a", 10)])])
def test_an_edit_of_a_duration_applies_to_what_is_under_way(tocsin, hold, expected):
    run(tocsin, HOT + 'for = "1m"', (0, "a", 95))
    assert brief(run(tocsin, HOT + f'for = "{hold}"', (120 if hold == "10m" else 20, "b", 5))) == expected


def test_an_edit_of_the_key_is_refused_by_name(tocsin):
    run(tocsin, HOT, (0, "a", 95))
    assert "rule" in run(tocsin, HOT.replace('"host"', '"cpu"'), status=2).stderr


def test_dropping_expect_still_watches_the_hosts_that_were_seen(tocsin):
    tocsin.write("hosts.csv", "host\na\nb\n")
    run(tocsin, EXPECT, (0, "a", 1), job=FILE + HOSTS)
    assert brief(run(tocsin, SILENT, (10, "a", 1), (200, "c", 1))) == [("+a", 100)]


@pytest.mark.parametrize("parallelism", [1, 3])
def test_an_expected_key_counts_from_the_first_event(tocsin, parallelism):
    tocsin.write("hosts.csv", "host\na\nb\nc\nb\n")
    job = run(tocsin, EXPECT, (5, "a", 1), (80, "a", 1), (100, "c", 1),
              job=f"parallelism = {parallelism}\n{FILE}{HOSTS}")
    assert sorted(brief(job)) == [("+b", 95), ("+c", 95), ("-c", 100)]


def test_expect_counts_from_the_start_or_the_reload_and_retires_keys(tocsin):
    def hosts(*names):
        return f'{{ table = "hosts", lines = {json.dumps(["host", *names])} }}'
    rehearse(tocsin, EXPECT, hosts("a"), wait("93s"), firing("a", "+90s"), wait("1h"), hosts("a", "b", "c"), wait("1m"),
             hosts("b"), '{ expect = "rule", rows = [{ status = "resolved", labels.host = "a" }] }', wait("5s"),
             hosts("b", "c"), wait("24s"), NOTHING, wait("2s"), '{ expect = "rule", rows = [{ labels.host = "b" }] }',
             wait("63s"), NOTHING, wait("2s"), '{ expect = "rule", rows = [{ labels.host = "c" }] }', job=TCP + HOSTS)


@pytest.mark.parametrize("job", [TCP, TCP.replace('event_time = "ts"\n', "")], ids=["event time", "arrival"])
@pytest.mark.parametrize("away", ['{ restart = "1h" }', '{ disconnect = "m" }, { wait = "1h" }, { connect = "m" }'])
def test_our_own_absence_pages_nobody(tocsin, job, away):
    rehearse(tocsin, SILENT, beat("a", "b"), wait("1m"), away, wait("10s"), beat("a"), wait("19s"), NOTHING, wait("5s"),
             firing("b", "+1h90s"), job=job)


def test_downtime_does_not_count_towards_a_hold(tocsin):
    rehearse(tocsin, HOT + 'for = "2m"\n', beat("a"), wait("1m"), '{ restart = "1h" }', wait("55s"), NOTHING,
             wait("15s"), firing("a", "+1h2m"))


def test_a_feed_that_is_down_is_one_alert_on_health(tocsin):
    down = '[alerts.down]\nfrom = "_health"\nby = ["node"]\nwhen = "kind = \'source\' AND NOT connected"\nfor = "30s"\n'
    rehearse(tocsin, SILENT, beat("a", "b", "c"), wait("10s"), '{ disconnect = "m" }', wait("10m"), NOTHING,
             '{ expect = "down", rows = [{ status = "firing", labels.node = "m" }] }', '{ connect = "m" }',
             wait("5s"), beat("a", "b", "c"), wait("1m"), '{ expect = "down", rows = [{ status = "resolved" }] }',
             job=TCP + down)


def test_health_counts_what_fires_after_a_restart_once(tocsin):
    count = '[alerts.count]\nsql = "SELECT firing FROM _health WHERE node = \'rule\'"\nby = ["firing"]\n'
    rehearse(tocsin, HOT, beat("a"), '{ restart = "0s" }', beat("b"), wait("3s"), '{ expect = "rule", count = 2 }',
             '{ expect = "count", rows = [{ labels.firing = "2" }] }', job=TCP + count)


@pytest.mark.parametrize("parallelism", [1, 3])
def test_a_storm_is_capped_and_the_rest_is_one_digest(tocsin, parallelism):
    rows = [(at, f"h{host:02}", cpu) for at, cpu in [(0, 95), (100, 5)] for host in range(50)]
    job = run(tocsin, HOT + "max_firings = 2", *rows, job=f"parallelism = {parallelism}\n" + FILE)
    assert brief(job) == [("+h00", 0), ("+h01", 0), ("+", 60), ("-h00", 100), ("-h01", 100), ("-", 100)]
    assert job.rows[2]["labels"] == {"digest": "true"}
    assert job.rows[2]["summary"].startswith("48 more firings over the cap of 2 in 1m: h02, h03")


def test_one_sink_takes_alerts_with_different_rows(tocsin):
    tocsin.write("job.toml", FILE + SINK.replace('"rule"', '["rule", "other"]') + "[alerts.rule]\n" + HOT
                 + '[alerts.other]\nsql = "SELECT array(cpu) AS loads FROM m"\n')
    tocsin.write("in.jsonl", [{"ts": stamp(0), "host": "a", "cpu": 95}])
    assert {row["alert"]: row["row"] for row in tocsin.run("run", "job.toml").rows} == {
        "rule": {"ts": stamp(0), "host": "a", "cpu": 95}, "other": {"loads": [95]}}


@pytest.mark.parametrize("rule, says", [
    ('by = ["host"]', "needs 'from' or 'sql'"),
    ('from = "m"\nsql = "SELECT * FROM m"', "keep one"),
    ('from = "m"\nby = ["hots"]', "did you mean 'host'?"),
    ('from = "m"\nwhen = "cpu"', "BOOLEAN"),
    (SILENT + 'when = "true"', "does not go with 'absent'"),
    (HOT + 'expect = "hosts"', "needs 'absent'"),
    (SILENT + 'expect = "m"', "is not one of the [tables]"),
    ('from = "hosts"', "table"),
    (HOT + 'summary = "{cpuu}"', "did you mean `cpu`?"),
    (HOT + 'summary = "{cpu"', "never closed"),
    (HOT + 'labels = { a.b = "x", a.c = "{cpuu}" }', ":19:31: error"),
    (HOT + 'labels = { host = "x" }', "is a label already"),
    (HOT + 'per = "1m"', "needs 'max_firings'"),
])
def test_a_mistake_in_a_rule_is_named(tocsin, rule, says):
    assert says in run(tocsin, rule, job=FILE + HOSTS, status=2).stderr


def test_the_examples_in_the_docs_are_valid(tocsin):
    blocks = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / "alerts.md").read_text(), re.S)
    tocsin.write("job.toml", TCP.replace("sources.m", "sources.metrics") + "".join(blocks))
    assert "3 alerts" in tocsin.run("check", "job.toml").stdout
