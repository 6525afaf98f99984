"""Jobs under SIGKILL: no row is lost, and no count is inflated. CRASH_ROUNDS lengthens the campaign."""
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from ordeal import Ordeal
from support import PATIENCE_S, PROGRAM, ROOT

ROUNDS = int(os.environ.get("CRASH_ROUNDS", "4"))
ROUNDS_PER_ORDEAL = 20
EVENTS = 400_000
BENCHMARK = (ROOT / "tools" / "bench" / "ysb.toml").read_text()
# Each event takes one of two branches, and one branch is slow, so that markers reach the union far apart.
DIAMOND = BENCHMARK.replace("FROM events e", "FROM rejoined e") + """
[queries.quick]
sql = "SELECT ad_id, event_type, event_time FROM events WHERE ad_id >= '4'"
[queries.slow]
sql = '''SELECT ad_id, event_type, event_time FROM events
         WHERE ad_id < '4' AND levenshtein(user_id, page_id) >= 0'''
[queries.rejoined]
sql = "SELECT * FROM quick UNION ALL SELECT * FROM slow"
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ysb")
    subprocess.run([PROGRAM.parent / "tools" / "bench" / "ysb_gen", str(EVENTS), folder], check=True)
    yield folder
    (folder / "events.jsonl").unlink()


def records_read(job):
    return int(job.stderr.splitlines()[-1].split(": ")[1].split()[0].replace(",", ""))


def commits(out):
    tally = out / "state" / "tocsin.commits"
    return int(tally.read_text() or 0) if tally.exists() else 0


def kill_after_a_checkpoint(tocsin, topology, env, out):
    """Waits however slow the disk is, and returns how long that took."""
    # The first commit of all only lists the nodes.
    awaited = max(commits(out), 1) + 1
    started = time.monotonic()
    job = tocsin.start("run", topology, env=env)
    while commits(out) < awaited and job.process.poll() is None:
        assert time.monotonic() - started < PATIENCE_S, job.stderr
        time.sleep(0.001)
    job.kill()
    assert job.process.returncode in (0, -9), job.stderr
    return time.monotonic() - started


def kill_at_random(tocsin, topology, env, longest_life, runs):
    """Returns the run that finished before it could be killed, if one did."""
    for _ in range(runs):
        job = tocsin.start("run", topology, env=env)
        time.sleep(random.uniform(0, longest_life))
        job.kill()
        if job.process.returncode != -9:
            return job.finish()
    return None


@pytest.mark.parametrize("text, parallelism, chain", [
    (BENCHMARK, 1, "true"), (BENCHMARK, 3, "true"), (BENCHMARK, 1, "false"), (BENCHMARK, 3, "false"),
    (DIAMOND, 1, "false"), (DIAMOND, 3, "false"),
], ids=["1-chained", "3-chained", "1-apart", "3-apart", "diamond-1", "diamond-3"])
def test_the_distinct_rows_are_the_expected_ones(tocsin, data, text, parallelism, chain):
    text = text.replace("parallelism = 2", f"parallelism = {parallelism}\nchain = {chain}").replace('"1s"', '"2ms"')
    topology = tocsin.write("ysb.toml", text)

    def campaign(kills):
        out = Path(tempfile.mkdtemp(dir=tocsin.folder))
        env = {"YSB_DATA": str(data), "YSB_OUT": str(out)}
        kill_at_random(tocsin, topology, env, 0.02, kills // 2)
        life = kill_after_a_checkpoint(tocsin, topology, env, out)
        last_run = kill_at_random(tocsin, topology, env, 1.5 * life, kills) or tocsin.run("run", topology, env=env)
        rows = {f"{r['campaign_id']},{r['window_start']},{r['views']}" for r in tocsin.read_rows(out / "counts.jsonl")}
        assert sorted(rows) == (data / "expected.csv").read_text().splitlines()
        assert records_read(tocsin.run("run", topology, env=env)) == 0
        return 0 < records_read(last_run) < EVENTS

    # A campaign proves something only if its last run went on from part-way. With fewer kills that is likelier.
    assert any(campaign(8 >> attempt) for attempt in range(30)), "no run ever resumed from part-way"


@pytest.mark.parametrize("first", range(0, ROUNDS, ROUNDS_PER_ORDEAL))
def test_windows_joins_over_and_alerts_outlive_kills(tocsin, request, first):
    """A round counts only if its kill left rows unanswered."""
    delivery = "at-least-once" if first // ROUNDS_PER_ORDEAL % 4 == 3 else "exactly-once"
    ordeal = Ordeal(tocsin, first, delivery)
    for number in range(first, min(first + ROUNDS_PER_ORDEAL, ROUNDS)):
        # A machine that stalls this test for a whole burst, time after time, only makes the round count for less.
        kill = ordeal.kill_cramped if number % 4 == 2 else ordeal.kill_at_work
        any(kill() for _ in range(6))
        if number % 8 == 1:
            ordeal.kill_as_it_starts()
    ordeal.judge()
    request.node.user_properties.extend(ordeal.tally.items())
