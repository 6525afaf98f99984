"""More state than memory: `[state] memory` changes no result, and `max_keys` bounds a flood."""
import argparse
import json
import random

import pytest

import test_conformance as conformance
from campaign import commits
from on_call import CHECKPOINT, HOT, Fleet, stamp
from support import PROGRAM

TINY = '[state]\nmemory = "64KiB"\n'
SOURCE = """
[sources.m]
type = "file"
path = "in.jsonl"
schema = "ts TIMESTAMP, k STRING, v INT, s STRING"
event_time = "ts"
watermark = "20s"
"""
FRAME = "PARTITION BY k ORDER BY ts RANGE INTERVAL 10 MINUTES PRECEDING"
NODES = {
    "tumbling": 'sql = "SELECT k, window.start, sum(v) AS n FROM m GROUP BY k, window(ts, \'5 minutes\')"',
    "sliding": 'sql = "SELECT k, window.start, avg(v / 7) AS a, count(DISTINCT s) AS n FROM m '
               'GROUP BY k, window(ts, \'4 minutes\', \'2 minutes\')"',
    "sessions": 'sql = "SELECT k, collect_list(s) AS l FROM m GROUP BY k, session_window(ts, \'2 minutes\')"',
    "totals": 'sql = "SELECT k, max(s) AS s, percentile_approx(v, 0.5) AS p FROM m GROUP BY k"\n'
              'mode = "update"\ntrigger = "365d"',
    "updates": 'sql = "SELECT k, count(*) AS n FROM m GROUP BY k"\nmode = "update"\nttl = "3m"',
    "frames": f'sql = "SELECT k, sum(v / 7) OVER ({FRAME}) AS a, min(s) OVER ({FRAME}) AS b, '
              f'count(DISTINCT s) OVER ({FRAME}) AS c FROM m"',
    "firsts": 'sql = "SELECT k, v FROM m"\ndedup = ["k"]\ndedup_within = "3m"',
    "ordered": 'sql = "SELECT ts, k FROM m"\nordered = true',
    "pairs": 'sql = "SELECT a.k, a.v, b.s FROM m a LEFT JOIN m b ON a.k = b.k AND a.v = b.v + 1 '
             'AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 2 MINUTES"',
}
ALERTS = {"high": 'when = "v > 4"\nfor = "1m"\nexpire = "4m"', "silent": 'absent = "4m"'}


def events(count, keys):
    draw = random.Random(5)
    return [{"ts": stamp(n // 3 - draw.randrange(15)), "k": f"k{draw.randrange(keys if n % 5 else 2)}",
             "v": draw.randrange(10), "s": f"text {draw.randrange(50)}"} for n in range(count)]


def everything(head, sink=""):
    nodes = [f"[queries.{name}]\n{keys}\n" for name, keys in NODES.items()]
    nodes += [f'[alerts.{name}]\nfrom = "m"\nby = ["k"]\n{keys}\n' for name, keys in ALERTS.items()]
    sinks = [f'[sinks.{name}_out]\ntype = "file"\nfrom = "{name}"\npath = "${{OUT}}/{name}.jsonl"\n{sink}\n'
             for name in [*NODES, *ALERTS]]
    return 'name = "all"\n' + head + SOURCE + "".join(nodes + sinks)


def outputs(tocsin, folder):
    return {name: (tocsin.folder / folder / f"{name}.jsonl").read_text().splitlines() for name in [*NODES, *ALERTS]}


def prepare(tocsin, folder, head, sink=""):
    (tocsin.folder / folder).mkdir()
    return tocsin.write(f"{folder}.toml", everything(head, sink)), {"OUT": folder, "TMPDIR": str(tocsin.folder)}


def run_everything(tocsin, folder, head):
    topology, env = prepare(tocsin, folder, head)
    tocsin.run("run", topology, env=env)
    return outputs(tocsin, folder)


def in_any_order(results):
    return {name: sorted(lines) for name, lines in results.items()}


def test_every_operator_gives_the_same_rows_in_the_same_order_at_any_budget(tocsin):
    tocsin.write("in.jsonl", events(3000, 600))
    expected = run_everything(tocsin, "whole", "")
    assert all(len(lines) > 300 for lines in expected.values())
    small = '[state]\nmemory = "384KiB"\n'
    assert run_everything(tocsin, "scratch", small) == expected
    assert not list(tocsin.folder.glob("tocsin-spill-*"))
    lanes = run_everything(tocsin, "lanes", "parallelism = 3\n" + small)
    assert in_any_order(lanes) == in_any_order(expected)


def test_kills_lose_and_repeat_nothing_of_state_that_is_on_disk(tocsin):
    tocsin.write("in.jsonl", events(3000, 600))
    expected = run_everything(tocsin, "whole", "")
    head = '[checkpoint]\ndir = "state"\ninterval = "20ms"\n[state]\nmemory = "1MiB"\n'
    topology, env = prepare(tocsin, "killed", head, 'delivery = "exactly-once"')
    # Most commits are changes written ahead of an epoch, which each start then has to undo.
    for more in 4, 10, 25:
        awaited = commits(tocsin) + more
        job = tocsin.start("run", topology, env=env)
        job.wait_for(lambda: commits(tocsin) >= awaited or job.process.poll() == 0)
        job.kill()
    tocsin.run("run", topology, env=env)
    assert outputs(tocsin, "killed") == expected


def test_sparks_answers_hold_when_no_entry_may_stay_in_memory(tmp_path, monkeypatch):
    monkeypatch.setenv("TOCSIN_STATE_MEMORY", "1B")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(conformance.runner, "run", conformance.run_patiently)
    shape = argparse.Namespace(tocsin=PROGRAM, parallelism=1, no_chain=False)
    stateful = [case.values for case in conformance.cases() if conformance.STATEFUL.search(case.values[1]["sql"])]
    for tables, case in stateful[::4]:
        assert conformance.runner.fault(tables, case, shape) is None, case["sql"]


def test_with_no_checkpoint_a_temporary_folder_is_used_and_a_crash_leaves_it_only_until_the_next_run(tocsin):
    topology = tocsin.write("job.toml", TINY + '[sources.m]\ntype = "stdin"\nschema = "k INT"\n[queries.q]\n'
                            'sql = "SELECT DISTINCT k FROM m"\n[sinks.out]\ntype = "stdout"\nfrom = "q"\n')
    lines = "".join(f'{{"k": {n % 2000}}}\n' for n in range(4000))
    env = {"TMPDIR": str(tocsin.folder)}
    job = tocsin.start("run", topology, env=env)
    job.send(lines.strip())
    job.wait_for(lambda: list(tocsin.folder.glob("tocsin-spill-*/CURRENT")))
    job.kill()
    assert len(tocsin.run("run", topology, stdin=lines, env=env).rows) == 2000
    assert not list(tocsin.folder.glob("tocsin-spill-*"))
    failed = tocsin.run("run", topology, stdin=lines, env={"TMPDIR": str(tocsin.folder / "none")}, status=1)
    assert "over [state] memory" in failed.stderr and "none" in failed.stderr


def test_commands_see_keys_that_are_on_disk_before_and_after_a_restart(tocsin):
    totals = '[queries.totals]\nsql = "SELECT host, count(*) AS n FROM m GROUP BY host"\nmode = "update"\n'
    sinks = '[sinks.out]\ntype = "stdout"\nfrom = "hot"\n[sinks.all]\ntype = "file"\nfrom = "totals"\npath = "t.jsonl"'
    fleet = Fleet(tocsin, HOT + totals, CHECKPOINT + '[state]\nmemory = "512KiB"\n', sinks)
    hosts = [f"h{n}" for n in range(3000)]
    fleet.feed(*((1, host, 95) for host in hosts))
    for is_restarted in False, True:
        fleet.job.wait_for(lambda: fleet.stats("totals")["state_keys"] == fleet.stats()["firing"] == 3000)
        fleet.job.wait_for(lambda: fleet.stats()["spilled"] > 1000)
        assert sorted(row["host"] for row in tocsin.run("state", "fleet", "totals").rows) == sorted(hosts)
        assert "3,000 firing" in fleet.say("alerts")
        assert "firing since" in fleet.say("why", "hot", "h7")
        if is_restarted:
            fleet.feed((2, "h7", 10))
            assert fleet.pages(1) == ["-h7"]
        fleet.stop()
        assert len(tocsin.run("state", "fleet.toml", "totals").rows) == 3000
        if not is_restarted:
            fleet.start()


def test_an_edit_reaches_deadlines_that_are_on_disk(tocsin):
    fleet = Fleet(tocsin, HOT + 'for = "1h"\n', CHECKPOINT + '[state]\nmemory = "512KiB"\n')
    fleet.feed(*((1, f"h{n}", 95) for n in range(3000)))
    assert fleet.stop() == []
    topology = tocsin.folder / "fleet.toml"
    topology.write_text(topology.read_text().replace('for = "1h"', 'for = "10s"'))
    fleet.start()
    fleet.send((11, "other", 5))
    assert {row["starts_at"] for row in fleet.job.wait_for_rows(3000)} == {stamp(11)}


def test_expired_keys_give_back_their_room_on_disk(tocsin):
    totals = '[queries.hot]\nsql = "SELECT host FROM m GROUP BY host HAVING count(*) > 1"\nmode = "update"\n'
    fleet = Fleet(tocsin, totals + 'ttl = "1m"', CHECKPOINT)

    def stored_bytes():
        fleet.stop()
        return sum(path.stat().st_size for path in (tocsin.folder / "state").glob("*/*"))

    fleet.feed(*((1, f"h{n}", 0) for n in range(26_000)))
    full = stored_bytes()
    fleet.start()
    fleet.feed((100, "last", 0))
    assert stored_bytes() < full / 10


FLOODED = """
{head}
[sources.m]
type = "stdin"
schema = "k STRING"
[queries.q]
{query}
max_keys = 500
[sinks.out]
type = "stdout"
from = "q"
"""
FLOOD = [json.dumps({"k": f"flood {n}" if n % 100 else "steady"}) + "\n" for n in range(2000)]


@pytest.mark.parametrize("query, steady", [
    ('sql = "SELECT k, count(*) AS n FROM m GROUP BY k"\nmode = "update"', list(range(1, 21))),
    ('sql = "SELECT k, count(*) OVER (PARTITION BY k ORDER BY _arrival) AS n FROM m"', list(range(1, 21))),
    ('sql = "SELECT k, 1 AS n FROM m"\ndedup = ["k"]', [1]),
], ids=["group", "over", "dedup"])
def test_a_flood_evicts_the_same_idle_keys_at_any_budget_and_across_a_restart(tocsin, query, steady):
    again = [json.dumps({"k": f"flood {n}"}) + "\n" for n in (1999, 1496, 1495, 1)]
    plain = tocsin.write("a.toml", FLOODED.format(head="", query=query))
    whole = tocsin.run("run", plain, stdin="".join(FLOOD + again))
    assert [row["n"] for row in whole.rows if row["k"] == "steady"] == steady
    assert "1,483 keys evicted" in whole.stderr and "q: over max_keys = 500" in whole.stderr
    assert [row["k"] for row in whole.rows[-4:] if row["n"] == 1][-2:] == ["flood 1495", "flood 1"]
    split = tocsin.write("b.toml", FLOODED.format(head="parallelism = 3\n" + CHECKPOINT + TINY, query=query))
    halves = [tocsin.run("run", split, stdin="".join(lines)).rows for lines in (FLOOD[:1750], FLOOD[1750:] + again)]
    assert halves[0] + halves[1] == whole.rows


def test_a_flood_spares_firing_alerts_and_can_itself_raise_one(tocsin):
    watch = '[alerts.flood]\nfrom = "_health"\nby = ["node"]\nwhen = "evicted > 0"\n'
    sinks = '[sinks.out]\ntype = "stdout"\nfrom = "hot"\n[sinks.w]\ntype = "file"\nfrom = "flood"\npath = "w.jsonl"'
    fleet = Fleet(tocsin, HOT + 'for = "10s"\nmax_keys = 10\n' + watch, sinks=sinks)
    fleet.feed((0, "real", 95), (10, "real", 95))
    fleet.feed(*((11, f"h{n}", 95) for n in range(100)))
    fleet.job.wait_for(lambda: (fleet.stats()["evicted"], fleet.stats()["state_keys"]) == (90, 11))
    fleet.feed((12, "real", 5))
    assert fleet.pages(2) == ["+real", "-real"]
    assert fleet.job.wait_for(lambda: tocsin.read_rows("w.jsonl"))[0]["labels"] == {"node": "hot"}


@pytest.mark.parametrize("head, status, message", [
    ('[state]\nmemory = "lots"', 2, "memory"),
    ('[state]\nmemroy = "1GiB"', 2, "did you mean 'memory'"),
    ('state = "1GiB"', 2, "'state' is a section"),
    ("", 0, "`max_keys` has no effect"),
])
def test_mistakes_are_named(tocsin, head, status, message):
    topology = tocsin.write("job.toml", FLOODED.format(head=head, query='sql = "SELECT k FROM m"'))
    assert message in tocsin.run("check", topology, status=status).stderr
