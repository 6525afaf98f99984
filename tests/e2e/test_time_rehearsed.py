"""Faults of time that take hours, or a certain date, to show: on the virtual clock of `tocsin test`."""
import json
import re

import pytest

from support import PATIENCE_S, ROOT

CHECKPOINT = '[checkpoint]\ndir = "state"\n'
SCHEMA = 'schema = "ts TIMESTAMP, host STRING"\n'
LISTENING = '[sources.beats]\ntype = "tcp"\nlisten = "5140"\n' + SCHEMA
FOLLOWED = '[sources.beats]\ntype = "file"\npath = "beats.jsonl"\nfollow = true\n' + SCHEMA
TIMED = 'event_time = "ts"\n'
SILENT = '[alerts.host_down]\nfrom = "beats"\nby = ["host"]\nabsent = "90s"\n'
SYSLOG = '[sources.log]\ntype = "udp"\nlisten = "5140"\nformat = "syslog"\n'
RESTART = '{ restart = "10m" }'
RECONNECT = '{ disconnect = "beats" }, { wait = "10m" }, { connect = "beats" }'


def rehearse(tocsin, job, shown, *steps, start="2026-01-01T00:00:00Z"):
    tocsin.write("job.toml", f'{CHECKPOINT}{job}[sinks.out]\ntype = "stdout"\nfrom = "{shown}"\n'
                 f'[[tests]]\nname = "t"\nstart = "{start}"\nsteps = [\n' + ",\n".join(steps) + "]\n")
    result = tocsin.start("test", "job.toml")
    result.process.wait(PATIENCE_S)
    assert result.stdout.endswith("1 passed, 0 failed\n"), result.stdout + result.stderr


def beat(*hosts, extra=""):
    return '{ send = "beats", rows = [' + ", ".join(f'{{ host = "{host}" }}' for host in hosts) + f"]{extra} }}"


def wait(duration):
    return f'{{ wait = "{duration}" }}'


def expect(node, *rows):
    return f'{{ expect = "{node}", rows = [' + ", ".join(f"{{ {row} }}" for row in rows) + "] }"


def log(*lines):
    return f'{{ send = "log", lines = {json.dumps(lines)} }}'


def query(sql):
    return f'[queries.q]\nsql = "{sql}"\n'


@pytest.mark.parametrize("source", [LISTENING, FOLLOWED], ids=["tcp", "file"])
@pytest.mark.parametrize("away", [RESTART, RECONNECT], ids=["restart", "reconnect"])
@pytest.mark.parametrize("spell", [2, 30])
def test_absent_fires_after_so_much_listening_however_it_is_broken_up(tocsin, source, away, spell):
    rehearse(tocsin, source + TIMED + SILENT, "host_down", beat("a"), *[wait(f"{spell}s"), away] * (90 // spell),
             expect("host_down"), *[wait("2s"), away] * 4, expect("host_down", 'status = "firing"'))


@pytest.mark.parametrize("source", [LISTENING + TIMED, LISTENING, FOLLOWED + TIMED], ids=["tcp", "arrival", "file"])
@pytest.mark.parametrize("meanwhile", [wait("0s"), RESTART], ids=["running", "restarted"])
def test_a_feed_that_falls_silent_is_one_alert_and_a_dead_host_is_still_found(tocsin, source, meanwhile):
    recipe = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / "time.md").read_text(), re.S)[0]
    key, rules = re.search(r"^(outage_after.*?\n)(.*)", recipe, re.S | re.M).groups()
    rehearse(tocsin, source + key + rules, "feed_down", beat("a", "b", "c", extra=', repeat = 5, every = "10s"'),
             wait("10m"), expect("feed_down", 'status = "firing", labels.node = "beats"'), expect("host_down"),
             meanwhile, wait("10m"), beat("a"), wait("5s"), beat("a", "b", extra=', repeat = 8, every = "10s"'),
             expect("feed_down", 'status = "resolved"'), expect("host_down"),
             beat("a", "b", extra=', repeat = 4, every = "10s"'),
             expect("host_down", 'status = "firing", labels.host = "c"'))


def test_a_feed_that_is_behind_shows_its_lag_while_it_is_idle(tocsin):
    sql = "SELECT DISTINCT node, round(lag) AS lag FROM _health WHERE node = 'beats' AND quiet_for > 5"
    rehearse(tocsin, LISTENING + TIMED + SILENT.replace("90s", "1h") + query(sql), "q",
             '{ send = "beats", rows = [{ ts = "now-2m", host = "a" }] }', wait("1m"),
             expect("q", 'node = "beats", lag = 120.0'))


def test_health_has_a_row_for_a_table_and_says_when_it_is_stale(tocsin):
    def hosts(*lines, extra=""):
        return f'{{ table = "hosts", lines = {json.dumps(["host,n", *lines])}{extra} }}, {wait("2s")}'
    table = '[tables.hosts]\npath = "hosts.csv"\nschema = "host STRING, n INT"\nreload = true\n'
    sql = "SELECT DISTINCT node, state_keys, errors, connected FROM _health WHERE kind = 'table'"
    rehearse(tocsin, LISTENING + SILENT + 'expect = "hosts"\n' + table + query(sql), "q",
             hosts("a,1", "b,2"), expect("q", 'node = "hosts", state_keys = 2, errors = 0, connected = true'),
             hosts("a,x", extra=", bad = true"), expect("q", "state_keys = 2, errors = 1, connected = false"),
             hosts("a,1"), expect("q", "state_keys = 1, errors = 1, connected = true"))


def test_yearless_stamps_cross_new_year_and_none_is_late_or_from_the_future(tocsin):
    sql = "SELECT window.start AS start, count(*) AS n FROM log GROUP BY window(ts, '1 minute')"
    rehearse(tocsin, SYSLOG + 'watermark = "10s"\n' + query(sql), "q",
             log("Dec 31 23:59:58 h a: x", "Jan  1 00:00:01 h a: x"), '{ restart = "1s" }',
             log("Dec 31 23:59:59 h a: x", "Jan  1 00:00:02 h a: x"), wait("2m"),
             expect("q", 'start = "2025-12-31T23:59:00Z", n = 2', 'start = "2026-01-01T00:00:00Z", n = 2'),
             start="2025-12-31T23:59:58Z")


@pytest.mark.parametrize("zone, start, stamps", [
    ("Pacific/Auckland", "2025-12-31T10:59:30Z", ["Dec 31 23:59:30", "Jan  1 00:00:10"]),
    ("America/Los_Angeles", "2026-01-01T07:59:30Z", ["Dec 31 23:59:30", "Jan  1 00:00:10"]),
    ("Europe/Paris", "2026-03-29T00:59:30Z", ["Mar 29 01:59:30", "Mar 29 03:00:10"]),
    ("Europe/Paris", "2026-10-25T00:59:30Z", ["Oct 25 02:59:30", "Oct 25 02:00:10"]),
    ("Europe/Paris", "2026-10-25T01:20:00Z", ["Oct 25 02:20:00", "Oct 25 02:20:40"]),
    ("Europe/Paris", "2026-10-25T00:20:00Z", ["Oct 25 02:20:00", "Oct 25 02:20:40"]),
], ids=["new year east", "new year west", "spring", "autumn", "started in the second 2 am", "in the first"])
def test_local_stamps_keep_pace_with_the_clock(tocsin, zone, start, stamps):
    rehearse(tocsin, SYSLOG + f'timezone = "{zone}"\n' + query("SELECT ts FROM log"), "q",
             log(f"{stamps[0]} h a: x"), wait("40s"), log(f"{stamps[1]} h a: x"),
             expect("q", 'ts = "+0s"', 'ts = "+40s"'), start=start)


def test_repeated_messages_count_towards_a_threshold(tocsin):
    sql = "SELECT ts, host, sum(repeats) OVER (PARTITION BY host ORDER BY ts RANGE INTERVAL 1 MINUTE PRECEDING) AS n"
    rule = f'[alerts.brute]\nsql = "{sql} FROM log WHERE message LIKE \'Failed%\'"\nby = ["host"]\nwhen = "n >= 5"\n'
    rehearse(tocsin, SYSLOG + rule, "brute", log("Jan  1 00:00:00 h sshd[7]: Failed password"), expect("brute"),
             log("Jan  1 00:00:09 h sshd[7]: message repeated 4 times: [ Failed password]"),
             expect("brute", 'row.n = 5, starts_at = "+9s"'))
