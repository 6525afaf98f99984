"""Time on live sources: idleness, the job's own absences, and clocks that cannot be trusted."""
import contextlib
import os
import signal
import time
from datetime import datetime

import pytest

import logs
from network import EPOCH_S, letters, lines, topology
from support import wait_until

SCHEMA = 'schema = "ts TIMESTAMP, host STRING"\n'
TIMED = SCHEMA + 'event_time = "ts"\n'
WINDOWS = "SELECT count(*) AS n FROM events GROUP BY window(ts, '10 seconds')"
SILENT = """
[alerts.silent]
from = "events"
by = ["host"]
absent = "1500ms"
[sinks.pages]
type = "file"
path = "pages.jsonl"
from = "silent"
"""


def listen(tocsin, keys, stdout=None, **rest):
    port = tocsin.reserve_port()
    job = tocsin.start("run", topology(tocsin, f'type = "tcp"\nlisten = "{port}"\n{keys}', **rest), stdout=stdout)
    return job, tocsin.connect(job, port), port


def stamped(*seconds, since=EPOCH_S, host="a"):
    return lines(*({"ts": since + second, "host": host} for second in seconds))


def counts(job, windows):
    return [row["n"] for row in job.wait_for_rows(windows)]


def test_a_row_two_hours_ahead_makes_no_other_late(tocsin):
    job, sender, _ = listen(tocsin, TIMED + 'idle = "never"', sql=WINDOWS)
    sender.sendall(stamped(1) + stamped(7200, since=time.time()) + stamped(2, 3, 4, 5, 10))
    assert counts(job, 1) == [5]
    job.stop()
    assert [letter["reason"] for letter in letters(tocsin)] == ["future"]
    assert "timezone" not in job.stderr


def test_a_row_ahead_that_is_let_in_counts_as_its_arrival(tocsin):
    sql = "SELECT count(*) AS n FROM events GROUP BY window(ts, '1 minute')"
    job, sender, _ = listen(tocsin, TIMED + 'max_future = "never"\nwatermark = "30m"', sql=sql, rest=(
        '[sinks.seen]\ntype = "file"\npath = "seen.jsonl"\nfrom = "events"'))
    sender.sendall(stamped(7200, 0, -60, since=time.time()))
    job.wait_for(lambda: len(tocsin.read_rows("seen.jsonl")) == 3)
    assert job.stop().rows == []
    assert letters(tocsin) == []


def test_a_quiet_source_closes_its_last_window(tocsin):
    job, sender, _ = listen(tocsin, TIMED + 'idle = "50ms"', sql=WINDOWS)
    sender.sendall(stamped(1, 2, 9.9))
    assert counts(job, 1) == [3]


def test_a_sender_that_is_pushed_back_is_never_taken_for_idle(tocsin):
    """All of it is in the socket at once, and its first row blocks the job with most of it unread."""
    reader, writer = os.pipe()
    sql = "SELECT count(*) AS n FROM events GROUP BY window(ts, '10 milliseconds')"
    job, sender, _ = listen(tocsin, TIMED + 'idle = "1ms"', stdout=writer, sql=sql, rest="""
        [queries.bulk]
        sql = "SELECT repeat('x', 2000000) FROM events WHERE host = 'first'"
        [sinks.blocked]
        type = "stdout"
        from = "bulk"
        """, sink='type = "file"\npath = "windows.jsonl"')
    os.close(writer)
    with open(reader, "rb") as output:
        sender.sendall(stamped(0, host="first") + stamped(*[0.005] * 499, 0.015))
        assert output.read(1)
        time.sleep(0.3)
        output.readline()
        assert job.wait_for(lambda: tocsin.read_rows("windows.jsonl"))[0]["n"] == 500
        job.stop()
    assert letters(tocsin) == []


def test_each_connection_has_its_own_watermark(tocsin):
    job, slow, port = listen(tocsin, TIMED + 'idle = "never"', sql=WINDOWS, rest=(
        '[sinks.seen]\ntype = "file"\npath = "seen.jsonl"\nfrom = "events"'))
    slow.sendall(stamped(1))
    tocsin.connect(job, port).sendall(stamped(2, 100))
    job.wait_for(lambda: len(tocsin.read_rows("seen.jsonl")) == 3)
    slow.sendall(stamped(3, 11))
    assert counts(job, 1) == [3]
    job.stop()
    assert letters(tocsin) == []


def test_a_job_that_is_restarted_again_and_again_with_no_data_closes_its_window(tocsin):
    tocsin.write("logs/app.log", logs.stamped(1, 9.6))
    job_file = logs.topology(tocsin, keys='event_time = "ts"\nidle = "400ms"', schema="n BIGINT, ts TIMESTAMP",
                             sql=WINDOWS.replace("events", "log"))

    def run_briefly():
        job = tocsin.start("run", job_file)
        job.wait_for(lambda: str(job.process.pid) in tocsin.run("ls").stdout)
        time.sleep(0.2)
        return job.stop().rows
    assert wait_until(run_briefly) == [{"n": 1}]


@contextlib.contextmanager
def paused(tocsin, job, sender, output):
    tocsin.run("pause", job.process.pid)
    yield
    tocsin.run("resume", job.process.pid)


@contextlib.contextmanager
def frozen(tocsin, job, sender, output):
    job.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, job.process.pid, os.WSTOPPED)
    yield
    job.process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def pushed_back(tocsin, job, sender, output):
    sender.sendall(stamped(0, since=time.time(), host="flood"))
    assert output.read(1)
    yield
    output.readline()


@pytest.mark.parametrize("away, keys", [(paused, TIMED), (frozen, TIMED), (frozen, SCHEMA), (pushed_back, SCHEMA)],
                         ids=["paused", "frozen", "frozen with no event time", "pushed back"])
def test_no_host_falls_due_while_the_job_is_not_listening(tocsin, away, keys):
    reader, writer = os.pipe()
    sql = "SELECT repeat('x', if(host = 'flood', 2000000, 1)) AS padding FROM events"
    job, sender, _ = listen(tocsin, keys + 'idle = "50ms"', stdout=writer, sql=sql, rest=SILENT)
    os.close(writer)
    with open(reader, "rb") as output:
        heard_at = time.time()
        sender.sendall(stamped(0, since=heard_at))
        assert output.readline()
        with away(tocsin, job, sender, output):
            if time.time() > heard_at + 0.9:
                pytest.skip("the machine stalled, so the host may have fallen due already")
            time.sleep(2.2)
            back_at = time.time()
        page = job.wait_for(lambda: [row for row in tocsin.read_rows("pages.jsonl") if row["labels"]["host"] == "a"])
        job.stop()
    assert datetime.fromisoformat(page[0]["starts_at"]).timestamp() > back_at


def feed_until_logged(job, sender, batch, text):
    def feed():
        sender.sendall(batch())
        return text in job.stderr
    job.wait_for(feed)
    return next(line for line in job.stderr.splitlines() if text in line)


@pytest.mark.parametrize("hours, says", [(-5, "5h behind"), (5.5, "5h30m ahead of")])
def test_stamps_in_another_zone_draw_a_warning(tocsin, hours, says):
    job, sender, _ = listen(tocsin, TIMED)
    warning = feed_until_logged(job, sender, lambda: stamped(hours * 3600, since=time.time()), "`timezone`")
    assert f"events: stamps are steadily {says} the clock" in warning


def test_mostly_late_rows_draw_a_warning(tocsin):
    job, sender, _ = listen(tocsin, TIMED + 'watermark = "2s"', sql=WINDOWS)
    warning = feed_until_logged(job, sender, lambda: stamped(100, 1, 2, 3), "most rows are late for result")
    assert "`watermark` (2s)" in warning and "`idle` (3s)" in warning


def test_mostly_undecodable_records_draw_one_warning(tocsin):
    job, sender, _ = listen(tocsin, TIMED)
    feed_until_logged(job, sender, lambda: b"x\ny\n" + stamped(1), "most records fail to decode")
    until = time.monotonic() + 1.2
    job.wait_for(lambda: sender.sendall(b"x\n") or time.monotonic() > until)
    assert job.stop().stderr.count("most records fail to decode") == 1


@pytest.mark.parametrize("bad, warns", [(4, False), (6, True)])
def test_a_file_is_judged_when_it_ends(tocsin, bad, warns):
    tocsin.write("in.jsonl", b"x\n" * bad + stamped(*range(10 - bad)))
    job = tocsin.run("run", topology(tocsin, 'type = "file"\npath = "in.jsonl"\n' + TIMED))
    assert ("most records fail to decode (6 of the last 10)" in job.stderr) == warns
    assert job.stderr.count("most re") == warns


def test_a_feed_that_is_merely_behind_with_a_few_bad_rows_draws_no_warning(tocsin):
    job, sender, _ = listen(tocsin, TIMED + 'idle = "never"', sql=WINDOWS)
    sender.sendall(stamped(*[-4500] * 20, -4600, since=time.time()))
    until = time.monotonic() + 1.3

    def feed():
        sender.sendall(stamped(*[-4500] * 20, since=time.time()) + b"x\n")
        return time.monotonic() > until and "dead letter (late)" in job.stderr
    job.wait_for(feed)
    job.stop()
    assert "steadily" not in job.stderr and "most r" not in job.stderr


def test_a_connection_whose_clock_holds_time_back_is_named(tocsin):
    job, right, port = listen(tocsin, TIMED + 'idle = "never"')
    stuck = tocsin.connect(job, port)
    warning = feed_until_logged(job, right, lambda: stuck.sendall(stamped(0)) or stamped(7500), "holds back")
    assert f"127.0.0.1:{stuck.getsockname()[1]} is 2h5m behind" in warning


def test_a_column_that_the_job_uses_and_no_row_has_draws_a_warning(tocsin):
    job, sender, _ = listen(tocsin, 'schema = "hots STRING, rare INT, unused INT"', sql="SELECT hots, rare FROM events")
    sender.sendall(stamped(*range(99)) + lines({"rare": 1}) + stamped(*range(200)))
    job.wait_for_rows(300)
    assert job.stop().stderr.count("none of the first 100 rows has a value for 'hots';") == 1


def test_a_watermark_that_follows_the_clock_shows_no_lag_while_nothing_moves_it(tocsin):
    job, sender, _ = listen(tocsin, SCHEMA)
    sender.sendall(stamped(0))
    job.wait_for_rows(1)

    def lags():
        nodes = tocsin.run("stats", job.process.pid, "--json").rows[0]["nodes"]
        return {nodes[name]["watermark_lag"] for name in ("events", "result", "_dead_letters")}
    job.wait_for(lambda: lags() == {0})
