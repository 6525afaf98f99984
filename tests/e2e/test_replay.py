"""`run --replay`: a live topology on history."""
import pytest

JOB = """
[checkpoint]
dir = "state"
[sources.metrics]
type = "tcp"
connect = "${NO_SUCH_FEED}"
schema = "ts TIMESTAMP, host STRING, cpu DOUBLE"
event_time = "ts"
[sources.logs]
type = "tcp"
listen = "127.0.0.1:PORT"
format = "text"
[alerts.hot]
sql = "SELECT *, _peer AS peer FROM metrics"
by = ["host"]
when = "cpu > 90"
for = "1m"
[alerts.panic]
from = "logs"
when = "value LIKE '%panic%'"
[sinks.pager]
type = "slack"
url = "${file:no-such-secret}"
from = ["hot", "panic"]
[sinks.archive]
type = "file"
path = "archive.jsonl"
from = "hot"
"""
HISTORY = [{"ts": f"2020-01-01T00:0{minute}:00Z", "host": "a", "cpu": cpu}
           for minute, cpu in [(0, 95), (3, 5), (4, 99)]]
FIRED = [("hot", "firing", "2020-01-01T00:01:00Z"), ("hot", "resolved", "2020-01-01T00:01:00Z")]


@pytest.fixture
def replay(tocsin):
    # The port is taken, as it is while the real job runs.
    tocsin.write("rules/job.toml", JOB.replace("PORT", str(tocsin.listen().getsockname()[1])))
    tocsin.write("history", HISTORY)
    return lambda *arguments, status=0: tocsin.run("run", "rules/job.toml", *arguments, status=status)


def fired(job):
    return [(row["alert"], row["status"], row["starts_at"]) for row in job.rows]


def test_it_prints_each_alert_once_and_touches_nothing(tocsin, replay):
    job = replay("--replay", "metrics=history")
    assert fired(job) == FIRED
    assert "logs: it is not replayed, so it is empty" in job.stderr and "1 alert raised" in job.stderr
    assert [path.name for path in (tocsin.folder / "rules").iterdir()] == ["job.toml"]


def test_several_sources_are_replayed_and_one_with_no_event_time_is_pointed_out(tocsin, replay):
    tocsin.write("kern.log", "fine\npanic!\n")
    job = replay("--replay", "metrics=history", "--replay=logs=kern.log")
    assert sorted(row["alert"] for row in job.rows) == ["hot", "hot", "panic"]
    assert "logs: it has no event_time" in job.stderr and "not replayed" not in job.stderr


def test_history_may_be_csv_in_several_files(tocsin, replay):
    for index, row in enumerate(HISTORY):
        tocsin.write(f"old/{index}.csv", "cpu,ts,host\n{cpu},{ts},{host}\n".format(**row))
    assert fired(replay("--replay", "metrics=old/*.csv")) == FIRED


def test_with_no_alerts_it_prints_what_the_sinks_would_get(tocsin):
    tocsin.write("job.toml", '[sources.r]\ntype = "rate"\n[queries.q]\nsql = "SELECT value + 1 AS n FROM r"\n'
                             '[sinks.out]\ntype = "file"\npath = "out"\nfrom = "q"\n')
    tocsin.write("history", [{"timestamp": "2020-01-01", "value": 1}])
    assert tocsin.run("run", "job.toml", "--replay", "r=history").rows == [{"n": 2}]


@pytest.mark.parametrize("arguments, status, says", [
    ("metrics", 2, "takes SOURCE=FILE"),
    ("metric=history", 2, "did you mean 'metrics'?"),
    ("hot=history", 2, "is an alert, not a source"),
    ("metrics=history --replay METRICS=history", 2, "twice"),
    ("metrics=history --reset-state hot", 2, "does not go with --replay"),
    ("metrics=gone", 1, "gone"),
])
def test_a_mistake_is_named(replay, arguments, status, says):
    assert says in replay("--replay", *arguments.split(), status=status).stderr
