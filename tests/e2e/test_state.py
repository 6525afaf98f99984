"""`tocsin state` against running jobs, and against the checkpoints of stopped ones."""
import json
import random
import subprocess

import pytest

from test_control import Dealer, ask, runtime, start_counter, start_flood, stats_when

JOB = """
name = "job"
{head}
[checkpoint]
dir = "state"
interval = "1h"
[sources.events]
type = "stdin"
schema = "ts TIMESTAMP, k STRING, v INT"
event_time = "ts"
watermark = "{watermark}"
{nodes}
"""
SINK = '[sinks.{0}_out]\ntype = "file"\npath = "{0}.jsonl"\nfrom = "{0}"\n'
PER_KEY = "PARTITION BY k ORDER BY ts"


def at(second):
    return f"2024-01-01T00:{second // 60:02}:{second % 60:02}Z"


def span(start, end):
    return {"start": at(start), "end": at(end)}


def event(second, key, value=1):
    return {"ts": at(second), "k": key, "v": value}


def query(name, sql, keys=""):
    return f'[queries.{name}]\nsql = "{sql}"\n{keys}\n' + SINK.format(name)


def start(tocsin, nodes, head="", watermark="0s"):
    job = tocsin.start("run", tocsin.write("job.toml", JOB.format(nodes=nodes, head=head, watermark=watermark)))
    job.wait_for(lambda: [entry["state"] for entry in ask(tocsin, "ls")] == ["running"])
    job.sent = 0
    return job


def feed(tocsin, job, *events):
    """A checkpoint's marker follows the rows through every pipe."""
    job.send(*events)
    job.sent += len(events)
    stats_when(tocsin, "job", lambda seen: seen["nodes"]["events"]["in"] == job.sent)
    tocsin.run("checkpoint", "job")


def state(tocsin, job, node, *flags):
    return tocsin.run("state", job, node, *flags).rows


def in_order(rows):
    return sorted(rows, key=lambda row: json.dumps(row, sort_keys=True))


def contents(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


EVERY_KIND = "".join([
    query("totals", "SELECT upper(k) AS who, sum(v) * 2 AS twice FROM events GROUP BY k HAVING count(*) > 2",
          'mode = "update"'),
    query("ranked", "SELECT k FROM events GROUP BY k ORDER BY count(*) DESC LIMIT 1", 'mode = "complete"'),
    query("tumbling", "SELECT window.end AS until, k, count(*) AS n FROM events GROUP BY window(ts, '1 minute'), k"),
    query("sliding", "SELECT k, window, count(DISTINCT v) AS n FROM events "
                     "GROUP BY window(ts, '2 minutes', '1 minute'), k"),
    query("sessions", "SELECT k, session_window AS s, sum(v) AS n FROM events "
                      "GROUP BY session_window(ts, '8 seconds'), k"),
    query("frames", f"SELECT k, count(*) OVER ({PER_KEY} RANGE INTERVAL 15 SECONDS PRECEDING) AS n, "
                    f"sum(v) OVER ({PER_KEY}) AS total, lag(v) OVER ({PER_KEY}) AS last FROM events"),
    query("firsts", "SELECT k, v FROM events", 'dedup = ["k"]\ndedup_within = "5m"'),
    query("waiting", "SELECT ts, k FROM events", "ordered = true"),
    query("pairs", "SELECT a.k, a.v, b.v AS later FROM events a JOIN (SELECT * FROM events WHERE v = 4) b "
                   "ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 1 MINUTE WHERE a.v = 2 OR a.v = 8"),
    '[alerts.high]\nfrom = "events"\nby = ["k"]\nwhen = "v >= 2"\nfor = "10s"\n' + SINK.format("high"),
])
EVENTS = [event(10, "a", 1), event(65, "a", 2), event(80, "a", 4), event(85, "b", 8)]
HELD = {
    "totals": [{"who": "A", "twice": 14}, {"who": "B", "twice": 16}],
    "ranked": [{"k": "a"}, {"k": "b"}],
    "tumbling": [{"until": at(120), "k": "a", "n": 2}, {"until": at(120), "k": "b", "n": 1}],
    "sliding": [{"k": "a", "window": span(0, 120), "n": 3}, {"k": "a", "window": span(60, 180), "n": 2},
                {"k": "b", "window": span(0, 120), "n": 1}, {"k": "b", "window": span(60, 180), "n": 1}],
    "sessions": [{"k": "a", "s": span(65, 73), "n": 2}, {"k": "a", "s": span(80, 88), "n": 4},
                 {"k": "b", "s": span(85, 93), "n": 8}],
    "frames": [{"k": "a", "n": 2, "total": 7, "last": 4, "_time": at(80)},
               {"k": "b", "n": 1, "total": 8, "last": 8, "_time": at(85)}],
    "firsts": [{"k": "a", "_time": at(10), "_until": at(310)}, {"k": "b", "_time": at(85), "_until": at(385)}],
    "waiting": [{"ts": at(80), "k": "a"}, {"ts": at(85), "k": "b"}],
    "pairs": [{"_side": "left", "_time": at(65), "ts": at(65), "k": "a", "v": 2, "_matched": True},
              {"_side": "left", "_time": at(85), "ts": at(85), "k": "b", "v": 8, "_matched": False},
              {"_side": "right", "_time": at(80), "ts": at(80), "k": "a", "v": 4, "_matched": True}],
    "high": [{"k": "a", "_phase": "firing", "_since": at(75), "_deadline": at(380), "_time": at(80), "_row": EVENTS[2]},
             {"k": "b", "_phase": "pending", "_since": at(85), "_deadline": at(95), "_time": at(85),
              "_row": EVENTS[3]}],
}


@pytest.mark.parametrize("head", ["", "parallelism = 3\nchain = false"])
def test_every_kind_of_state_is_shown_live_and_from_the_checkpoint(tocsin, head):
    job = start(tocsin, EVERY_KIND, head, watermark="20s")
    assert state(tocsin, "job", "sliding") == []
    feed(tocsin, job, *EVENTS)
    assert {node: state(tocsin, "job", node) for node in HELD} == HELD
    assert state(tocsin, "job.toml", "TOTALS", "--where", "twice > 14") == HELD["totals"][1:]
    job.stop()
    for output in tocsin.folder.glob("*.jsonl"):
        output.unlink()
    scratch = tocsin.folder / "scratch"
    scratch.mkdir()
    before = contents(tocsin.folder / "state")
    assert {node: tocsin.run("state", "job.toml", node, env={"TMPDIR": str(scratch)}).rows for node in HELD} == HELD
    assert state(tocsin, "job.toml", "high", "--where", "_row.v = 8") == HELD["high"][1:]
    assert len(state(tocsin, "job.toml", "sliding", "--limit", "3")) == 3
    assert contents(tocsin.folder / "state") == before
    assert not list(tocsin.folder.glob("*.jsonl")) and not contents(scratch)


def test_a_step_can_be_named_and_a_failing_column_hides_no_group(tocsin):
    job = start(tocsin, query("q", "SELECT k, 6 div sum(v) AS share FROM events GROUP BY k HAVING sum(v) > 0",
                              'mode = "update"\ndedup = ["share"]'))
    feed(tocsin, job, event(1, "a", 0), event(2, "b", 2))
    shown = tocsin.run("state", "job", "q")
    assert shown.rows == [{"k": "a", "share": None}, {"k": "b", "share": 3}]
    assert "shown as NULL" in shown.stderr and "q/dedup" in shown.stderr
    assert state(tocsin, "job", "q/dedup") == [{"share": 3, "_time": at(2), "_until": None}]
    assert [list(row.values()) for row in state(tocsin, "job", "q/group")] == [["a", 0], ["b", 2]]


def test_frames_that_have_ended_buckets_and_expected_keys_are_shown(tocsin):
    tocsin.write("keys.csv", "k\na\nz\n")
    minute = f"OVER ({PER_KEY} RANGE INTERVAL 1 MINUTE PRECEDING)"
    job = start(tocsin, "".join([
        query("mixed", f"SELECT k, count(*) {minute} AS n, row_number() OVER ({PER_KEY}) AS i FROM events"),
        query("coarse", f"SELECT k, count(DISTINCT v) {minute} AS n FROM events", 'resolution = "10s"'),
        '[tables.keys]\npath = "keys.csv"\n',
        '[alerts.gone]\nfrom = "events"\nby = ["k"]\nabsent = "2m"\nexpect = "keys"\n',
        SINK.format("gone")]))
    feed(tocsin, job, *(event(second // 2, "a") for second in range(80)), event(110, "b", 1), event(115, "b", 2))
    job.stop()
    assert state(tocsin, "job.toml", "mixed") == [
        {"k": "a", "n": 0, "i": 80, "_time": at(39)}, {"k": "b", "n": 2, "i": 2, "_time": at(115)}]
    assert state(tocsin, "job.toml", "coarse") == [{"k": "b", "n": 2, "_time": at(115)}]
    assert state(tocsin, "job.toml", "gone", "--where", "_row IS NULL") == [
        {"k": "z", "_phase": "quiet", "_since": None, "_deadline": at(120), "_time": None, "_row": None}]


def test_looking_changes_no_result_and_foretells_what_is_flushed(tocsin):
    measures = ["sum(v / 7)", "count(DISTINCT v)", "max(v)", "approx_percentile(v, 0.5)"]
    frames = ["RANGE INTERVAL 100 SECONDS PRECEDING", "ROWS 70 PRECEDING", "ROWS UNBOUNDED PRECEDING",
              "ROWS BETWEEN 9 PRECEDING AND 2 PRECEDING", "ROWS BETWEEN UNBOUNDED PRECEDING AND 3 PRECEDING"]
    calls = ", ".join(f"{measure} OVER ({PER_KEY} {frame}) AS m{i}{j}"
                      for i, measure in enumerate(measures) for j, frame in enumerate(frames))
    columns = ", ".join(f"{measure} AS m{i}" for i, measure in enumerate(measures))
    nodes = query("frames", f"SELECT k, {calls} FROM events") + query(
        "windows", f"SELECT k, window, {columns} FROM events GROUP BY window(ts, '70 seconds', '20 seconds'), k")
    chance = random.Random(6)
    events = [event(second, chance.choice("ab"), chance.randrange(50)) for second in range(600) if second % 200 < 130]
    job = start(tocsin, nodes)
    for first in range(0, len(events), 65):
        feed(tocsin, job, *events[first:first + 65])
        latest = {row["k"]: row for row in tocsin.read_rows("frames.jsonl")}
        assert [{**row, "_time": 0} for row in state(tocsin, "job", "frames")] == [
            {**latest[key], "_time": 0} for key in "ab"]
        windows = state(tocsin, "job", "windows")
    closed = len(tocsin.read_rows("windows.jsonl"))
    job.process.stdin.close()
    job.finish()
    assert in_order(windows) == in_order(tocsin.read_rows("windows.jsonl")[closed:]) != []
    unwatched = JOB.format(nodes=nodes.replace(".jsonl", ".unwatched"), head="", watermark="0s")
    tocsin.run("run", tocsin.write("again.toml", unwatched.replace('"state"', '"other"')),
               stdin="".join(json.dumps(row) + "\n" for row in events))
    for node in ("frames", "windows"):
        assert tocsin.read_rows(f"{node}.jsonl") == tocsin.read_rows(f"{node}.unwatched")


def test_a_stalled_reader_holds_nothing_back_and_sees_each_key_once(tocsin):
    count, wide = 12_000, "x" * 2000
    job = start(tocsin, query("q", f"SELECT k, '{wide}' AS wide FROM events GROUP BY k, window(ts, '1 hour')"),
                "parallelism = 2")
    feed(tocsin, job, *(event(1, f"old{number}") for number in range(count)))
    reader = tocsin.start("state", "job", "q", stdout=subprocess.PIPE)
    lines = [reader.process.stdout.readline()]
    feed(tocsin, job, *(event(2, f"new{number}") for number in range(count)))
    keys = [json.loads(line)["k"] for line in lines + reader.process.stdout.readlines()]
    reader.finish()
    assert len(set(keys)) == len(keys) > count and sum(key.startswith("old") for key in keys) == count
    assert len(state(tocsin, "job", "q", "--limit", "5")) == 5


def test_mistakes_get_a_plain_message(tocsin):
    nodes = query("q", "SELECT k, count(*) AS n FROM events GROUP BY k", 'mode = "update"') + query(
        "other", "SELECT k, min(v) AS least FROM events GROUP BY k", 'mode = "update"')
    text = JOB.format(nodes=nodes, head="", watermark="0s")

    def refused(status, *arguments):
        failed = tocsin.run("state", *arguments, status=status)
        assert not failed.stdout
        return failed.stderr
    assert "no checkpoint" in refused(1, tocsin.write("job.toml", text), "q")
    assert not (tocsin.folder / "state").exists()
    job = start(tocsin, nodes)
    feed(tocsin, job, event(1, "a"))
    for name in ("job", "job.toml"):
        assert "did you mean 'other'?" in refused(2, name, "othre")
        assert "--where:1: " in refused(2, name, "q", "--where", "v = 1")
        assert "these do: q/group" in refused(2, name, "q/over")
        for node in ("events", "q_out", "_health"):
            assert "keeps no state" in refused(2, name, node)
    elsewhere = tocsin.run("state", "job.toml", "q", status=1, env=runtime(tocsin.folder / "elsewhere"))
    assert "is running and holds the folder" in elsewhere.stderr
    job.stop()
    assert "is not running" in refused(1, "job", "q")
    assert "absent.toml" in refused(2, "absent.toml", "q")
    added = query("new", "SELECT DISTINCT k FROM events")
    edited = tocsin.write("edited.toml", text.replace("min(v)", "max(v)") + added)
    assert "does not fit" in refused(2, edited, "other") and "has nothing of" in refused(1, edited, "new")
    assert state(tocsin, edited, "q") == [{"k": "a", "n": 1}]
    bare = tocsin.write("bare.toml", text.replace('[checkpoint]\ndir = "state"\ninterval = "1h"', ""))
    assert "no [checkpoint]" in refused(2, bare, "q")


def test_state_answers_under_full_backpressure(tocsin):
    start_flood(tocsin)
    stats_when(tocsin, "flood", lambda seen: seen["nodes"]["out"]["congested"])
    rows = state(tocsin, "flood", "sums")
    assert [row["k"] for row in rows] == list(range(7)) and all(row["n"] > 0 for row in rows)


@pytest.mark.parametrize("name", [b"\xa3tap", b"\xa5state"])
def test_malformed_arguments_harm_nothing(tocsin, tmp_path, name):
    env = runtime(tmp_path / "run")
    job = start_counter(tocsin, env=env)
    dealer = Dealer(tocsin, tmp_path / "run")

    def call(arguments):
        dealer.send(b"\x94\x01\x07" + name + b"\xc4" + bytes([len(arguments)]) + arguments)
        return dealer.receive()
    good = b"\xa6totals\xa5n > 0\x01\x00"
    for arguments in [good[:size] for size in range(len(good))] + [
            good[:-1] + b"\x09", good[:-2] + b"\xff\x00", good.replace(b">", b"\0"), b"\xdb\xff\xff\xff\xff"]:
        assert b"malformed" in call(arguments)
    assert b"no node named" in call(b"\xa0\xc0\x00\x00")
    assert b"--where" in call(b"\xa6totals\xa0\x00\x00")
    assert tocsin.run("state", "counter", "totals", env=env).rows == [{"host": "a", "n": 1}]
    job.stop()
