"""`tocsin tap` against running jobs."""
import json
import os
import pty
import re
import signal
import subprocess
import textwrap

import pytest

from support import json_lines, wait_until
from test_control import ask, start_flood, stats, stats_when

JOB = """
    name = "shop"
    {head}
    [sources.events]
    type = "stdin"
    schema = "host STRING, ms INT, note STRING"
    [tables.owners]
    path = "owners.csv"
    [queries.slow]
    sql = "SELECT host, 1000 div ms AS rate FROM events WHERE ms <> 1"
    [queries.totals]
    sql = "SELECT host, count(*) AS n FROM slow GROUP BY host"
    mode = "update"
    [alerts.busy]
    from = "totals"
    by = ["host"]
    when = "n >= 2"
    [sinks.out]
    type = "stdout"
    from = "totals"
    [sinks.pager]
    type = "file"
    path = "alerts.jsonl"
    from = "busy"
"""


def start_shop(tocsin, head=""):
    tocsin.write("owners.csv", "host,team\na,red\n")
    job = tocsin.start("run", tocsin.write("shop.toml", JOB.format(head=head)))
    job.wait_for(lambda: [entry["state"] for entry in ask(tocsin, "ls")] == ["running"])
    return job


def attach(tocsin, job, node, *flags, **options):
    tap = tocsin.start("tap", job, node, *flags, **options)
    tap.wait_for_log(f"tapping {node}")
    return tap


def event(host, ms=10, note="n"):
    return {"host": host, "ms": ms, "note": note}


def missed_by(tap):
    return max(map(int, re.findall(r"missed (\d+) rows", tap.stderr)), default=0)


@pytest.mark.parametrize("head", ["", "chain = false", "parallelism = 3"])
def test_every_kind_of_node_can_be_tapped(tocsin, head):
    job = start_shop(tocsin, head)
    taps = {node: attach(tocsin, "shop", node) for node in ("events", "SLOW", "totals", "busy", "out", "pager")}
    job.send(event("a"), event("b", 1), event("a", 20), event("c"))
    job.process.stdin.close()
    job.finish()
    rows = {node: tap.finish().rows for node, tap in taps.items()}
    assert [(row["host"], row["ms"]) for row in rows["events"]] == [("a", 10), ("b", 1), ("a", 20), ("c", 10)]
    assert rows["SLOW"] == [{"host": "a", "rate": 100}, {"host": "a", "rate": 50}, {"host": "c", "rate": 100}]
    for node in ("totals", "out"):
        assert sorted((row["host"], row["n"]) for row in rows[node]) == [("a", 1), ("a", 2), ("c", 1)]
    assert rows["busy"] == rows["pager"] == tocsin.read_rows("alerts.jsonl") != []
    assert all("has ended" in tap.stderr and not missed_by(tap) for tap in taps.values())


def test_where_and_limit_hold_across_lanes(tocsin):
    job = start_shop(tocsin, "parallelism = 4")
    tap = attach(tocsin, "shop", "totals", "--where", "n = 2 AND host LIKE 'h%'", "--limit", "7")
    job.send(*(event(f"{letter}{number}") for _ in range(3) for number in range(20) for letter in "hx"))
    rows = tap.finish().rows
    assert len({row["host"] for row in rows}) == len(rows) == 7
    assert all(row["n"] == 2 and row["host"][0] == "h" for row in rows)
    job.wait_for_rows(120)


def test_a_condition_that_fails_on_a_row_is_reported_and_is_no_dead_letter(tocsin):
    job = start_shop(tocsin)
    tap = attach(tocsin, "shop", "events", "--where", "10 / (ms - 5) > 0", "--limit", "1")
    job.send(event("a", 5), event("b", 5), event("c", 6))
    assert [row["host"] for row in tap.finish().rows] == ["c"]
    assert tap.stderr.count("rows are left out where --where fails") == 1
    job.wait_for_rows(3)
    assert all(node["errors"] == 0 for node in stats(tocsin, "shop")["nodes"].values())


def test_the_built_in_streams_need_no_reader(tocsin):
    job = start_shop(tocsin)
    letters = attach(tocsin, "shop", "_dead_letters", "--limit", "2")
    job.send("not json", event("a", 0))
    assert [(row["node"], row["reason"]) for row in letters.finish().rows] == [
        ("events", "decode"), ("slow", "evaluate")]
    assert [row["raw"] for row in letters.rows] == ["not json", '{"host":"a","ms":0}']
    health = tocsin.run("tap", "shop", "_health", "--where", "node = 'events'", "--limit", "2").rows
    assert [(row["kind"], row["in"], row["errors"]) for row in health] == [("source", 2, 1)] * 2
    assert health[0]["ts"] != health[1]["ts"]


def test_mistakes_get_a_plain_message(tocsin):
    job = start_shop(tocsin)
    for arguments, status, message in [
        (["shop", "total"], 2, "no node named 'total'; did you mean 'totals'?"),
        (["shop", "dead_letters"], 2, "did you mean '_dead_letters'?"),
        (["shop", "\x1b[2Jzzzzzz"], 2, "it has: "),
        (["shop", "owners"], 2, "is a table"),
        (["shop", "totals", "--where", "n > 1 AND hots = 'a'"], 2, "--where:11: "),
        (["shop", "totals", "--where", "n +"], 2, "--where:"),
        (["shop", "totals", "--where", "n"], 2, "BOOLEAN"),
        (["shop", "totals", "--where", "count(*) > 1"], 2, "--where:1: "),
        (["shop", "totals", "--where", "(" * 8000], 2, "--where:"),
        (["shop", "totals", "--where", "n > 1 OR " * 9000], 2, "16 KiB"),
        (["shop", "totals", "--limit", "0"], 2, "--limit takes"),
        (["shop", "totals", "--limit", "3x"], 2, "--limit takes"),
        (["shpo", "totals"], 1, "is not running"),
    ]:
        failed = tocsin.run("tap", *arguments, status=status)
        assert message in failed.stderr and "\x1b" not in failed.stderr and not failed.stdout
    job.send(event("a"))
    job.wait_for_rows(1)


def test_a_terminal_gets_readable_lines_and_no_escape_from_a_row(tocsin):
    job = start_shop(tocsin)
    screen, terminal = pty.openpty()
    tap = attach(tocsin, "shop", "slow", "--limit", "1", stdout=terminal, env={"NO_COLOR": "1"})
    job.send(event("a\x1b[2J\x9b\nb"))
    tap.finish()
    shown = b""
    while not shown.endswith(b"\n"):
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert re.fullmatch(rb"host=a[ -~]+b  rate=100\r\n", shown), shown


def test_a_stalled_tap_holds_nothing_back_and_counts_what_it_missed(tocsin):
    job = start_shop(tocsin)
    tap = attach(tocsin, "shop", "slow", stdout=subprocess.PIPE)
    count, wide = 3000, "x" * 10_000
    job.send(*(event(f"{wide}{number % 2}") for number in range(count)))
    stats_when(tocsin, "shop", lambda seen: seen["nodes"]["out"]["out"] == count)
    os.set_blocking(tap.process.stdout.fileno(), False)
    read = bytearray()

    def has_all():
        while chunk := tap.process.stdout.read():
            read.extend(chunk)
        return read.count(b"\n") + missed_by(tap) == count
    tap.wait_for(has_all)
    assert 0 < missed_by(tap) < count
    assert {row["host"] for row in json_lines(read.decode())} == {wide + "0", wide + "1"}
    tap.process.send_signal(signal.SIGINT)
    tap.finish()


def test_killed_and_closed_taps_leave_the_job_running(tocsin):
    job = start_shop(tocsin)
    killed = attach(tocsin, "shop", "slow")
    closed = attach(tocsin, "shop", "slow", stdout=subprocess.PIPE)
    killed.kill()
    closed.process.stdout.close()
    closed.finish()
    last = attach(tocsin, "shop", "slow")
    job.send(event("a"))
    assert last.wait_for_rows(1) == [{"host": "a", "rate": 100}]
    job.kill()
    assert "no longer running" in last.finish(1).stderr


def test_a_tap_attaches_under_full_backpressure(tocsin):
    job = start_flood(tocsin)
    stats_when(tocsin, "flood", lambda seen: seen["nodes"]["out"]["congested"])
    assert tocsin.run("tap", "flood", "_health", "--where", "kind = 'sink'", "--limit", "1").rows[0]["node"] == "out"
    tap = attach(tocsin, "flood", "ticks", "--where", "value % 1000 = 0", "--limit", "3")
    wait_until(lambda: job.process.stdout.read(1 << 18) and tap.process.poll() is not None)
    values = [json.loads(line)["value"] for line in tap.finish().stdout.splitlines()]
    assert values == [values[0] + step for step in (0, 1000, 2000)]


def start_narrow(tocsin, source):
    """A job that reads only the column `n`."""
    job = tocsin.start("run", tocsin.write("narrow.toml", f'[sources.rows]\n{source}\n' + textwrap.dedent("""
        [queries.few]
        sql = "SELECT n FROM rows"
        [sinks.out]
        type = "stdout"
        from = "few"
    """)))
    job.wait_for(lambda: [entry["state"] for entry in ask(tocsin, "ls")] == ["running"])
    return job


@pytest.mark.parametrize("keys, lines", [
    ('format = "json"', ['{"n":1,"port":22,"note":"a b"}', '{"note":"c","port":"ssh","n":2}']),
    ('format = "csv"', ["note;n;port", '"a b";1;22', "c;2;ssh"]),
    ('format = "logfmt"', ['n=1 port=22 note="a b"', "n=2 port=ssh note=c"]),
    ('format = "regex"\npattern = "(?<n>.) (?<port>[^ ]+) (?<note>.*)"', ["1 22 a b", "2 ssh c"]),
])
def test_a_source_shows_the_columns_that_no_node_reads(tocsin, keys, lines):
    job = start_narrow(tocsin, f'type = "stdin"\nschema = "n INT, port INT, note STRING"\n{keys}')
    every = attach(tocsin, "narrow", "rows", "--where", "_arrival IS NOT NULL", "--limit", "2")
    tested = attach(tocsin, "narrow", "rows", "--where", "note = 'c'", "--limit", "1")
    job.send(*lines)
    assert every.finish().rows == [{"n": 1, "port": 22, "note": "a b"}, {"n": 2, "port": None, "note": "c"}]
    assert tested.finish().rows == every.rows[1:]
    assert "shown as NULL" in every.stderr and "twice" not in every.stderr and "twice" in tested.stderr
    assert job.wait_for_rows(2) == [{"n": 1}, {"n": 2}]


def test_each_sender_has_its_own_header_in_a_tap(tocsin):
    port = tocsin.reserve_port()
    job = start_narrow(tocsin, f'type = "tcp"\nlisten = ":{port}"\nformat = "csv"\nschema = "n INT, note STRING"')
    tap = attach(tocsin, "narrow", "rows")
    one, other = tocsin.connect(job, port), tocsin.connect(job, port)
    for count, (sender, text) in enumerate([(one, b"n,note\n1,a\n"), (other, b"note,n\nb,2\n"), (one, b"3,c\n")], 1):
        sender.sendall(text)
        tap.wait_for_rows(count)
    assert tap.rows == [{"n": 1, "note": "a"}, {"n": 2, "note": "b"}, {"n": 3, "note": "c"}]


def test_a_tap_of_a_backlog_sees_the_rows_that_the_query_discards(tocsin):
    count = 200_000
    tocsin.write("rows.jsonl", "".join(f'{{"n":{n},"kind":"k{n % 3}","unread":{-n}}}\n' for n in range(count)))
    job = tocsin.start("run", tocsin.write("backlog.toml", """
        parallelism = 2
        [sources.rows]
        type = "file"
        path = "rows.jsonl"
        schema = "n INT, kind STRING, unread INT"
        [queries.some]
        sql = "SELECT n, repeat(kind, 50) AS wide FROM rows WHERE kind = 'k0'"
        [sinks.out]
        type = "stdout"
        from = "some"
    """), stdout=subprocess.PIPE)
    job.wait_for(lambda: [entry["state"] for entry in ask(tocsin, "ls")] == ["running"])
    stats_when(tocsin, "backlog", lambda seen: seen["nodes"]["out"]["congested"])
    tocsin.run("pause", "backlog")
    passed = stats(tocsin, "backlog")["nodes"]["rows"]["out"]
    brief = attach(tocsin, "backlog", "rows", "--limit", "30")
    brief_filtered = attach(tocsin, "backlog", "rows", "--where", "kind RLIKE 'k[12]'", "--limit", "100")
    filtered = attach(tocsin, "backlog", "rows", "--where", "n % 100 = 1")
    unread = attach(tocsin, "backlog", "rows", "--where", "unread % 100 = -2", "--limit", "200")
    tocsin.run("resume", "backlog")
    assert [json.loads(line)["n"] for line in job.process.stdout] == list(range(0, count, 3))
    job.finish()
    rest = range(passed, count)
    assert [row["n"] for row in brief.finish().rows] == list(rest[:30])
    assert [row["n"] for row in brief_filtered.finish().rows] == [n for n in rest if n % 3][:100]
    assert [row["n"] for row in unread.finish().rows] == [n for n in rest if n % 100 == 2][:200]
    assert [row["unread"] for row in filtered.finish().rows] == [-n for n in rest if n % 100 == 1] != []
