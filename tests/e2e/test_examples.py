"""The example jobs, and the figures that the docs give for the backtest."""
import json
import re
import shutil
import subprocess
import sys

import pytest

from support import PATIENCE_S, PROGRAM, ROOT, shared_data

JOBS = ROOT / "examples" / "jobs"
BACKTEST = ROOT / "examples" / "backtest"
TOPOLOGIES = [*sorted(JOBS.glob("*.toml")), BACKTEST / "zscore.toml"]

# For each test named "trap: ...", the edits that give the rule that one would write first.
NAIVE_RULES = {
    ("brute-force", "syslog folds repeats"): {"if(accepted, 0, repeats)": "if(accepted, 0, 1)"},
    ("brute-force", "a user name contains an address"): {"r'^.* from": "r' from"},
    ("card-velocity", "a burst crosses the boundary of a fixed window"): {
        "PARTITION BY card": "PARTITION BY card, unix_seconds(ts) div 600"},
    ("card-velocity", "retries repeat an id"): {'dedup = ["id"]\ndedup_within = "1h"': ""},
    ("error-ratio", "0/0 is unknown, not healthy"): {"sum(requests), NULL)": "sum(requests), 0)"},
    ("error-ratio", "silence is not recovery"): {'expire = "never"': ""},
    ("feed-health", "a feed that is behind is connected and never quiet"): {" OR coalesce(lag, 0) > 60": ""},
    ("heartbeat", "a host was never seen"): {'expect = "hosts"\n': ""},
    ("heartbeat", "a host is retired"): {'expect = "hosts"\n': ""},
    # No rule can get this wrong. The edit shows what the same silence does if the downtime counts.
    ("heartbeat", "the job itself was down"): {"restart =": "wait ="},
    ("impossible-travel", "no time passes between two logins"): {
        "km > 900 * seconds / 3600": "km / seconds * 3600 > 900"},
    ("impossible-travel", "a VPN is no trip, and hides none"): {" LEFT ANTI JOIN vpns ON cidr_match(ip, network)": ""},
    ("new-term", "at first everything is new"): {"AND ts >= learning_since + INTERVAL 7 DAYS": ""},
    # A test cannot restart a job that has no checkpoint, so that naive rule is run for real, further down.
    ("new-term", "a restart must forget nothing"): {'ttl = "90d"': 'ttl = "2d"'},
    ("port-scan", "forged sources multiply keys"): {" RANGE INTERVAL 60 SECONDS PRECEDING": ""},
    ("port-scan", "forged sources multiply alerts"): {"max_firings = 3": ""},
    ("price-move", "the high leaves the frame, and the next highest takes over"): {
        "max(price) OVER recent": "max(price) OVER (PARTITION BY symbol ORDER BY ts)"},
    ("slo-burn", "the frames must hold buckets, not rows"): {
        "window.end AS ts, service, count(*) AS total, count_if(status >= 500) AS bad":
            "ts, service, 1 AS total, int(status >= 500) AS bad",
        "GROUP BY service, window(ts, '1 minute')": ""},
    ("spike-or-drop", "a small baseline makes any change look large"): {"usual >= 20": "usual > 0"},
    ("spike-or-drop", "a fall to zero brings no row"): {"LEFT JOIN": "JOIN"},
    ("threat-list", "a new list must replace the old one whole"): {
        "ON cidr_match(remote, network)": "ON cidr_match(remote, '203.0.113.0/24')"},
    ("threat-list", "a bad list must leave the old one in force"): {
        'schema = "network STRING, feed STRING"': 'format = "text"',
        "JOIN threats": "JOIN (SELECT split_part(value, ',', 1) AS network, 'botnets' AS feed FROM threats)"},
    ("unanswered-request", "the reply is read first"): {
        "q.ts, q.id, q.service\nFROM requests q LEFT ANTI JOIN replies a\n  ON a.id":
            "ts, id, service FROM requests UNION ALL SELECT ts, id, NULL FROM replies --",
        'by = ["service"]': 'by = ["id"]\nwhen = "service IS NOT NULL"\nfor = "30s"'},
    ("unanswered-request", "the reply is stamped first"): {"q.ts - INTERVAL 2 SECONDS": "q.ts"},
}


def copy_job(tocsin, job, edits=None):
    """A copy of the job and its tables, so that its checkpoints stay out of the repository."""
    shutil.copytree(JOBS / "tables", tocsin.folder / "tables", dirs_exist_ok=True)
    text = (JOBS / f"{job}.toml").read_text()
    for old, new in (edits or {}).items():
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return tocsin.write(f"{job}.toml", text)


def feed(tocsin, topology, lines):
    """Starts the job on a free port, and sends it the lines."""
    port = tocsin.reserve_port()
    job = tocsin.start("run", topology, env={"PORT": str(port)})
    tocsin.connect(job, port).sendall("".join(line + "\n" for line in lines).encode())
    return job


@pytest.mark.parametrize("topology", TOPOLOGIES, ids=lambda path: path.stem)
def test_an_example_has_no_warning_and_passes_its_tests(tocsin, topology):
    assert json.loads(tocsin.run("check", "--json", topology).stdout)["problems"] == []
    assert json.loads(tocsin.run("test", "--json", topology).stdout)["passed"] > 0


def test_each_job_is_in_the_docs_and_each_trap_has_a_naive_rule():
    jobs = {path.stem: path.read_text() for path in JOBS.glob("*.toml")}
    assert set(re.findall(r"examples/jobs/([\w-]+)\.toml", (ROOT / "docs" / "examples.md").read_text())) == set(jobs)
    traps = {(job, trap) for job, text in jobs.items() for trap in re.findall(r'name = "trap: (.*)"', text)}
    assert traps == set(NAIVE_RULES)
    assert {job for job, _ in traps} == set(jobs)


@pytest.mark.parametrize("job, trap", NAIVE_RULES)
def test_the_naive_rule_falls_into_the_trap(tocsin, job, trap):
    topology = copy_job(tocsin, job, NAIVE_RULES[job, trap])
    report = json.loads(tocsin.run("test", "--json", "--filter", f"trap: {trap}", topology, status=1).stdout)
    assert (report["passed"], report["failed"]) == (0, 1)


def test_the_lines_in_the_docs_make_a_running_job_fire(tocsin):
    lines = re.findall(r"^<38>.*", (ROOT / "docs" / "examples.md").read_text(), re.MULTILINE)
    job = feed(tocsin, copy_job(tocsin, "brute-force"), lines)
    assert job.wait_for_rows(1)[0]["summary"] == "203.0.113.7 logged in to web1 after 5 failures"
    job.stop()


@pytest.mark.parametrize("checkpoint, new", [(True, ["FR", "JP"]), (False, ["JP"])])
def test_new_term_remembers_across_a_real_restart_and_an_edit_only_with_a_checkpoint(tocsin, checkpoint, new):
    def fired(edits, logins):
        edits = edits if checkpoint else {**edits, '[checkpoint]\ndir = "state/new-term"': ""}
        job = feed(tocsin, copy_job(tocsin, "new-term", edits), [
            json.dumps({"ts": f"2025-01-{day:02}T00:00:00Z", "user": "ada", "country": country})
            for day, country in logins])
        job.wait_for(lambda: any(row["labels"]["country"] == logins[-1][1] for row in job.rows))
        return [row["labels"]["country"] for row in job.stop().rows if row["status"] == "firing"]

    assert fired({}, [(1, "GB"), (9, "US")]) == ["US"]
    edits = {"INTERVAL 30 DAYS": "INTERVAL 45 DAYS", 'ttl = "90d"': 'ttl = "120d"'}
    assert fired(edits, [(10, "GB"), (10, "FR"), (20, "JP")]) == new


def score(folder):
    """The script's two tables."""
    done = subprocess.run([sys.executable, BACKTEST / "score.py", "--tocsin", PROGRAM, folder],
                          capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip().split("\n\n")


def test_the_score_tells_hits_from_misses_and_false_alarms(tocsin):
    spikes = {(2, 0): 20, (4, 0): 20}
    tocsin.write("series.csv", "timestamp,value\n" + "".join(
        f"2025-01-0{day} {hour:02}:{minute:02}:00,{spikes.get((day, hour + minute), 10 + minute / 30)}\n"
        for day in range(1, 6) for hour in range(24) for minute in (0, 30)))
    windows = [["2025-01-01 23:00:00", "2025-01-02 00:00:00"], ["2025-01-04 00:30:00", "2025-01-04 12:00:00"]]
    tocsin.write("combined_windows.json", json.dumps({"series.csv": windows}))
    totals, outcomes = score(tocsin.folder)
    assert totals.endswith("| All | 2 | 1 | 1 | 2 | 1 | 5 | 2.5% |")
    assert [line.split(" | ")[-1] for line in outcomes.split("\n")[2:]] == ["2025-01-02 00:00 |", "missed |"]


def test_the_backtest_in_the_docs_shows_the_rule_that_is_run():
    shown = re.search(r"```toml\n(.*?)```", (ROOT / "docs" / "backtest.md").read_text(), re.DOTALL)
    assert shown[1] in (BACKTEST / "zscore.toml").read_text()


def test_the_figures_of_the_backtest_are_those_in_the_docs():
    totals, outcomes = score(shared_data("nab"))
    page = (ROOT / "docs" / "backtest.md").read_text()
    assert f"\n\n{totals}\n\n{outcomes}\n\n" in page
    _, windows, hits, _, alerts, false_alarms, *_ = totals.split("\n")[-1].split(" | ")
    assert f"hits {hits} of their {windows} windows, and {false_alarms} of its {alerts} alerts are false" in page
