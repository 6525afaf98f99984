"""`tocsin test`: what a test can say, and how it fails."""
import json
import re
import textwrap

import pytest

from support import ROOT

JOB = """\
[checkpoint]
dir = "${NO_SUCH_DIR}"
[sources.metrics]
type = "tcp"
connect = "${NO_SUCH_FEED}"
schema = "ts TIMESTAMP, host STRING, cpu DOUBLE, tags MAP<STRING, INT>, ports ARRAY<INT>"
event_time = "ts"
[queries.minutes]
sql = "SELECT window.start AS start, count(*) AS n FROM metrics GROUP BY window(ts, '1 minute')"
[alerts.hot]
from = "metrics"
by = ["host"]
when = "cpu > 90"
[sinks.pager]
type = "slack"
url = "${file:no-such-secret}"
from = "hot"
"""
HOT = '{ send = "metrics", rows = [{ host = "a", cpu = 95 }] }'
QUIET = '{ expect = "hot", rows = [] }'
TABLE = """\
[checkpoint]
dir = "state"
[sources.events]
type = "tcp"
listen = ":1"
schema = "ip STRING"
[tables.bad]
path = "bad.csv"
schema = "ip STRING, score INT"
reload = true
[queries.hits]
sql = "SELECT e.ip, score FROM events e JOIN bad b ON e.ip = b.ip"
"""


def case(*steps, name="it works", keys=""):
    return f'[[tests]]\nname = "{name}"\n{keys}\nsteps = [\n' + "".join(f"  {step},\n" for step in steps) + "]\n"


def run(tocsin, *steps, job=JOB, keys="", status=0):
    tocsin.write("job.toml", job + case(*steps, keys=keys))
    return tocsin.run("test", "job.toml", status=status)


def test_the_example_in_the_docs_passes(tocsin):
    tocsin.write("hot.toml", re.search(r"```toml\n(.*?)```", (ROOT / "docs" / "testing.md").read_text(), re.S)[1])
    assert tocsin.run("test", "hot.toml").stdout.endswith("\n1 passed, 0 failed\n")


def test_nothing_is_opened_or_left_behind(tocsin):
    (tocsin.folder / "tmp").mkdir()
    tocsin.write("job.toml", TABLE + '[sinks.out]\ntype = "file"\npath = "out"\nfrom = "hits"\n' + case(
        '{ table = "bad", rows = [{ ip = "x" }] }', '{ restart = "1s" }', '{ send = "events", rows = [{ ip = "x" }] }',
        '{ expect = "out", count = 1 }'))
    tocsin.run("test", "job.toml", env={"TMPDIR": str(tocsin.folder / "tmp")})
    assert sorted(path.name for path in tocsin.folder.rglob("*")) == ["job.toml", "tmp"]


def test_a_live_source_goes_idle_and_its_window_closes_on_time(tocsin):
    run(tocsin, '{ send = "metrics", rows = [{ ts = "+10s" }, { ts = "+50s" }] }', '{ wait = "12999ms" }',
        '{ expect = "minutes", rows = [] }', '{ wait = "1ms" }',
        '{ expect = "minutes", rows = [{ start = "+0s", n = 2 }] }')


def test_the_end_flushes_windows(tocsin):
    run(tocsin, '{ send = "metrics", lines = [\'{"ts": "{now}"}\'], repeat = 3, every = "40s" }', "{ end = true }",
        '{ expect = "minutes", rows = [{ n = 1, start = 2026-01-01T00:01:00Z }, { n = 2 }] }')


def test_rounds_are_numbered_and_nested_values_are_compared(tocsin):
    run(tocsin,
        '{ send = "metrics", rows = [{ host = "h{i}", cpu = "{i}.5", ports = ["8{i}"], tags.x = 1 }], repeat = 2 }',
        '{ expect = "metrics", rows = [{ tags = { x = 1, y = "<null>" } }, { host = "h1", cpu = 1.5, ports = [81] }] }')


def test_late_and_future_rows_are_dead_letters(tocsin):
    run(tocsin, '{ send = "metrics", rows = [{ ts = "+5m" }, { ts = "now-2m" }] }',
        '{ send = "metrics", at = "now", rows = [{ ts = "now+1h" }] }',
        '{ expect = "_dead_letters", rows = [{ reason = "future" }, { reason = "late", node = "minutes" }] }')


def test_lines_go_through_the_real_format_and_set_the_start(tocsin):
    job = '[sources.auth]\ntype = "tcp"\nlisten = ":1"\nformat = "syslog"\n'
    tocsin.write("job.toml", job + case(
        '{ send = "auth", lines = ["Mar  1 10:00:00 h sshd[1]: message repeated 5 times: [ no]"] }',
        '{ send = "auth", rows = [{ app = "x" }] }',
        '{ expect = "auth", rows = [{ ts = "2026-03-01T10:00:00Z", repeats = 5 }, { ts = "+0s", app = "x" }] }'))
    tocsin.run("test", "job.toml", env={"TZ": "JST-9"})


def test_a_header_is_needed_once_even_across_a_restart(tocsin):
    job = '[checkpoint]\ndir = "s"\n[sources.s]\ntype = "file"\npath = "${NO_SUCH}/x.csv"\nschema = "a INT, b INT"\n'
    tocsin.write("more", "4,3")
    run(tocsin, '{ send = "s", lines = ["b,a", "2,1"] }', '{ restart = "1h" }', '{ send = "s", file = "more" }',
        "{ end = true }", '{ expect = "s", rows = [{ a = 1, b = 2 }, { a = 3, b = 4 }] }', job=job)


def test_tables_are_swapped_and_each_test_starts_from_the_real_file(tocsin):
    send = '{ send = "events", rows = [{ ip = "x" }, { ip = "y" }] }'
    tocsin.write("bad.csv", "ip,score\nx,1\n")
    swap = case('{ table = "bad", rows = [{ ip = "x", score = 5 }] }', send,
                '{ table = "bad", lines = ["ip,score", "y,2"] }', send,
                '{ table = "bad", lines = ["ip,score", "x,lots"], bad = true }', send,
                '{ expect = "hits", rows = [{ score = 5 }, { ip = "y", score = 2 }, { ip = "y" }] }', name="swap")
    run(tocsin, send, '{ expect = "hits", rows = [{ ip = "x", score = 1 }] }', job=TABLE + swap)


@pytest.mark.parametrize("step, says", [
    ('{ table = "bad", lines = ["ip,score", "x,lots"] }', "was refused"),
    ('{ table = "bad", rows = [], bad = true }', "was not refused"),
])
def test_a_table_is_refused_only_when_the_test_says_so(tocsin, step, says):
    tocsin.write("bad.csv", "ip,score\n")
    assert says in run(tocsin, '{ expect = "hits", rows = [] }', step, job=TABLE, status=1).stdout


@pytest.mark.parametrize("steps, says", [
    ([HOT, QUIET], "step 2, at +0s: hot sent 1 row, not 0"),
    ([QUIET, HOT], "after the last step, at +0s: hot sent 1 row that no step expects"),
    ([HOT, '{ expect = "minutes", rows = [] }'], "hot sent 1 row that no step expects"),
    (['{ expect = "hot", rows = [{ status = "firing" }] }'], '- {"status":"firing"}'),
    ([HOT, '{ expect = "hot", rows = [{ labels.host = "b" }] }'], 'labels.host: expected "b", got "a"'),
    ([HOT, '{ expect = "hot", rows = [{ row.cpu = 95.001 }] }'], "row.cpu: expected 95.001, got 95.0"),
    ([HOT, '{ expect = "hot", rows = [{ starts_at = "+1s" }] }'], 'starts_at: expected "+1s", got "+0s"'),
    ([HOT, '{ expect = "hot", rows = [{ summary = "<null>" }] }'], "summary: expected null"),
    ([HOT, '{ expect = "hot", rows = [{}, {}] }'], "hot sent 1 row, not 2"),
    ([HOT, '{ expect = "pager", count = 2 }'], "pager sent 1 row, not 2"),
    ([HOT, '{ expect = "hot", count = 1, rows = [{ status = "resolved" }] }'], 'status: expected "resolved"'),
    (['{ send = "metrics", lines = ["\\u001b[2J"] }', QUIET], '"reason":"decode"'),
    (['{ wait = "1m" }', '{ send = "metrics", at = "+1s", rows = [{}] }', QUIET], "'at' has passed"),
])
def test_a_failure_says_where_and_what_differs(tocsin, steps, says):
    out = run(tocsin, *steps, status=1).stdout
    assert says in out and "\x1b" not in out
    assert re.match(r"FAIL  it works\n +job\.toml:\d+: ", out) and out.endswith("\n0 passed, 1 failed\n")


def test_an_alert_can_be_ignored(tocsin):
    run(tocsin, HOT, '{ expect = "minutes", rows = [] }', keys='ignore = ["hot"]')


def test_a_job_that_fails_fails_the_test(tocsin):
    job = JOB.replace('event_time = "ts"', 'event_time = "ts"\non_error = "fail"')
    assert "the job failed" in run(tocsin, '{ send = "metrics", lines = ["?"] }', QUIET, job=job, status=1).stdout


@pytest.mark.parametrize("step, place, says", [
    ('{ sned = "metrics" }', "sned", "did you mean 'send'?"),
    ('{ input = "metrics", rows = [] }', "input", "did you mean 'send'?"),
    ('{ advance = "1m" }', "advance", "did you mean 'wait'?"),
    ('{ expect = [{ status = "firing" }] }', "[", "'expect' names a node, and 'rows' has the rows"),
    ('{ send = "metric", rows = [] }', '"metric"', "did you mean 'metrics'?"),
    ('{ send = "hot", rows = [] }', '"hot"', "'hot' is an alert, and 'send' takes a source"),
    ('{ send = "metrics", row = [] }', "row", "did you mean 'rows'?"),
    ('{ send = "metrics" }', "{", "needs one of 'rows', 'lines' and 'file'"),
    ('{ send = "metrics", rows = [{ cpuu = 1 }] }', "cpuu", "did you mean 'cpu'?"),
    ('{ send = "metrics", rows = [{ cpu = "high" }] }', '"high"', "'cpu' is DOUBLE"),
    ('{ send = "metrics", rows = [{ ts = "5s" }] }', '"5s"', "expected a time"),
    ('{ send = "metrics", rows = ["x"] }', '"x"', "raw text goes in 'lines'"),
    ('{ send = "metrics", lines = [1] }', "1", "a line is text"),
    ('{ send = "metrics", file = "gone" }', '"gone"', "cannot read"),
    ('{ wait = 5 }', "5", "must be a duration"),
    ('{ wait = "1s", end = true }', "end", "each need a step of their own"),
    ('{ expect = "hot" }', "{", "needs 'rows' or 'count'"),
    ('{ expect = "hot", rows = [{ row.hots = "a" }] }', "hots", "did you mean 'host'?"),
    ('{ expect = "_dead_letter", rows = [] }', '"_dead', "did you mean '_dead_letters'?"),
    ('"wait"', '"wait"', "a step is a table"),
])
def test_a_mistake_has_a_place_a_caret_and_a_hint(tocsin, step, place, says):
    job = run(tocsin, step, QUIET, status=2)
    first, shown, caret = job.stderr.splitlines()
    assert first.startswith(f"job.toml:{JOB.count(chr(10)) + 5}:{step.index(place) + 3}: error: ") and says in first
    assert shown[caret.index("^"):].startswith(place) and job.stdout == ""


@pytest.mark.parametrize("job, steps, says", [
    (JOB, [HOT], "this test expects nothing"),
    (JOB, [], "this test expects nothing"),
    (JOB, ["{ end = true }", HOT, QUIET], "the input has ended"),
    (JOB, ['{ disconnect = "metrics" }', HOT, QUIET], "is disconnected"),
    (JOB.split("\n", 2)[2], ['{ restart = "1s" }', QUIET], "has no [checkpoint]"),
    (JOB + case(QUIET), [QUIET], "another test has this name"),
    (TABLE.replace("true", "false"), ['{ expect = "hits", rows = [] }', '{ table = "bad", rows = [] }'], "reload"),
])
def test_a_test_that_cannot_mean_anything_is_an_error(tocsin, job, steps, says):
    assert says in run(tocsin, *steps, job=job, status=2).stderr


def test_tests_beside_the_topology_json_and_the_filter(tocsin):
    tocsin.write("job.toml", JOB + case(QUIET, name="calm"))
    assert "no test has 'storm'" in tocsin.run("test", "job.toml", "--filter", "storm", status=2).stderr
    tocsin.write("job.test.toml", case(HOT, QUIET, name="storm"))
    result = json.loads(tocsin.run("test", "job.test.toml", "job.toml", "--json", status=1).stdout)
    assert [(test["name"], test["passed"]) for test in result["tests"]] == [("calm", True), ("storm", False)]
    assert (result["passed"], result["failed"]) == (1, 1)
    assert result["tests"][1]["failure"].startswith("job.test.toml:6: step 2")
    assert tocsin.run("test", "job.toml", "--filter", "CALM").stdout == "ok    calm\n1 passed, 0 failed\n"


def test_having_no_tests_is_not_a_pass(tocsin):
    tocsin.write("job.toml", JOB)
    assert "has no [[tests]]" in tocsin.run("test", "job.toml", status=2).stderr


def test_a_file_with_no_tests_is_named_and_the_others_run(tocsin):
    tocsin.write("bare.toml", JOB)
    tocsin.write("job.toml", JOB + case(QUIET))
    job = tocsin.run("test", "bare.toml", "job.toml")
    assert "bare.toml has no [[tests]]" in job.stderr and job.stdout.endswith("1 passed, 0 failed\n")


@pytest.mark.parametrize("guess", ['input = [{ cpu = 95 }]\nexpect = [{ status = "firing" }]',
                                   '[[tests.inputs]]\nsource = "metrics"\n[[tests.outputs]]\nalert = "hot"'])
def test_a_test_in_another_shape_gets_one_error_whose_example_works(tocsin, guess):
    tocsin.write("job.toml", JOB + '[[tests]]\nname = "a guess"\n' + guess)
    log = tocsin.run("test", "job.toml", status=2).stderr
    assert log.count("error:") == 1
    example = re.search(r"steps = \[.*", log)[0].replace("column = 1", "cpu = 95")
    tocsin.write("job.toml", JOB + '[[tests]]\nname = "mended"\n' + example)
    tocsin.run("test", "job.toml")


def test_check_validates_tests_and_run_ignores_them(tocsin):
    job = textwrap.dedent("""\
        [sources.s]
        type = "stdin"
        format = "text"
        [sinks.out]
        type = "stdout"
        from = "s"
        """)
    tocsin.write("job.toml", job + case('{ expect = "s", count = 1 }'))
    assert "ok" in tocsin.run("check", "job.toml").stdout
    tocsin.write("job.toml", job + case('{ expect = "ss", count = 1 }'))
    tocsin.write("job.test.toml", case('{ wait = "1s" }', name="other"))
    assert "job.toml:11:14: error: there is no node" in tocsin.run("check", "job.toml", status=2).stderr
    report = json.loads(tocsin.run("check", "job.toml", "--json", status=2).stdout)
    assert not report["ok"] and [problem["file"] for problem in report["problems"]] == ["job.toml", "job.test.toml"]
    assert tocsin.run("run", "job.toml", stdin="x\n").rows == [{"value": "x"}]
