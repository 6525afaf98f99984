"""Following files that grow, appear and go. Rotation has a file of its own."""
import gzip
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from logs import CHECKPOINT, append, backlog, expect, letters, lines, numbers, stamped, start_blocked, topology

TIMED = {"schema": "n BIGINT, ts TIMESTAMP", "keys": 'event_time = "ts"\nidle = "never"'}
WAITING = '[sources.wait]\ntype = "stdin"\nformat = "text"\n[sinks.waited]\ntype = "stdout"\nfrom = "wait"\n'
WINDOWS = "SELECT count(*) AS n FROM log GROUP BY window(ts, '10 seconds')"


def test_rows_come_as_the_file_grows_and_a_half_written_line_is_held(tocsin):
    log = tocsin.write("logs/app.log", lines(1) + b'{"n": 2')
    job = tocsin.start("run", topology(tocsin))
    expect(job, 1)
    append(log, b'2}\n{"n"')
    expect(job, 1, 22)
    job.stop()
    append(log, b": 3}\nnonsense\n")
    assert backlog(tocsin) == [3]
    assert [letter["position"] for letter in letters(tocsin)] == ["app.log:4"]


@pytest.mark.parametrize("path", ["logs/a/b/app.log", "logs/a/b", "logs/*/b/*.log", "logs/a/[bc]/ap?.log"])
def test_the_file_and_its_folders_may_come_later_and_may_be_made_again(tocsin, path):
    job = tocsin.start("run", topology(tocsin, path))
    job.wait_for_log("there is no file at")
    tocsin.write("logs/a/b/app.log", lines(1))
    expect(job, 1)
    shutil.rmtree(tocsin.folder / "logs/a")
    tocsin.write("logs/a/b/app.log", lines(2))
    expect(job, 1, 2)


def test_new_files_are_read_whole_even_if_they_are_short_or_alike(tocsin):
    header = b"n," + b"x" * 2000 + b"\n"
    tocsin.write("logs/.hidden.csv", header + b"9,\n")
    tocsin.write("logs/other.txt", header + b"9,\n")
    tocsin.write("logs/day-1.csv", header + b"1,\n")
    job = tocsin.start("run", topology(tocsin, "logs/*.csv", sql="SELECT n, _file FROM log"))
    expect(job, 1)
    tocsin.write("logs/day-2.csv", header + b"1,\n")
    job.wait_for_rows(2)
    tocsin.write("logs/day-3.csv", b"n\n3\n")
    expect(job, 1, 1, 3)
    assert [Path(row["_file"]).name for row in job.rows] == ["day-1.csv", "day-2.csv", "day-3.csv"]


def test_links_are_followed_as_kubernetes_makes_and_rotates_them(tocsin):
    job = tocsin.start("run", topology(tocsin, "logs/*.log"))
    job.wait_for_log("there is no file at")
    (tocsin.folder / "logs/web.log").symlink_to("../pods/web/0.log")
    log = tocsin.write("pods/web/0.log", lines(1))
    expect(job, 1)
    log.rename(log.with_name("0.log.20260301-100000"))
    tocsin.write("pods/web/0.log", lines(2))
    expect(job, 1, 2)
    job.stop()
    append(log, lines(3))
    log.rename(log.with_name("0.log.20260301-110000"))
    tocsin.write("pods/web/0.log", lines(4))
    assert backlog(tocsin) == [3, 4]


def test_a_link_that_is_pointed_elsewhere_leads_to_the_new_file(tocsin):
    tocsin.write("one/app.log", lines(1))
    tocsin.write("two/app.log", lines(2))
    (tocsin.folder / "current").symlink_to("one")
    job = tocsin.start("run", topology(tocsin, "current/app.log"))
    expect(job, 1)
    (tocsin.folder / "next").symlink_to("two")
    (tocsin.folder / "next").rename(tocsin.folder / "current")
    expect(job, 1, 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_latest_reads_the_header_and_applies_to_the_first_run_only(tocsin, encoding):
    def encode(text):
        return text.encode("utf-8" if encoding == "utf-8" else "utf-16-le")
    log = tocsin.write("logs/a.csv", encode("\ufeffother;n\n" + "x;0\n" * 9000 + "x;1"))
    tocsin.write("logs/old.csv.gz", gzip.compress(b"n\n0\n"))
    tocsin.write("logs/header.csv", b"n\n")
    topology(tocsin, "logs", 'start = "latest"\nformat = "csv"')
    assert backlog(tocsin) == []
    append(log, encode("1\nx;2\n"))
    assert backlog(tocsin) == [11, 2]
    append(tocsin.folder / "logs/header.csv", b"3\n")
    tocsin.write("logs/b.csv", b"n\n4\n")
    assert sorted(backlog(tocsin)) == [3, 4]


@pytest.mark.parametrize("replace", [Path.unlink, lambda path: None], ids=["deleted", "same inode"])
def test_a_new_file_is_not_read_from_an_old_ones_offset(tocsin, replace):
    start = lines(*[0] * 200)
    log = tocsin.write("logs/app.log", start + lines(1, 2))
    topology(tocsin, sql="SELECT n FROM log WHERE n > 0")
    assert backlog(tocsin) == [1, 2]
    replace(log)
    log.write_bytes(start + lines(3, 4, 5))
    job = tocsin.run("run", "job.toml", "--available-now")
    assert numbers(job) == [3, 4, 5]
    assert "possible gap: " in job.stderr and "while the job was stopped" in job.stderr


def test_a_gap_is_counted(tocsin):
    log = tocsin.write("logs/app.log", lines(1, 2))
    job = tocsin.start("run", topology(
        tocsin, sql="SELECT n FROM log UNION ALL SELECT -dropped FROM _health WHERE node = 'log' AND dropped > 0"))
    expect(job, 1, 2)
    log.write_bytes(lines(3))
    job.wait_for(lambda: {3, -1} <= set(numbers(job)))
    assert "was truncated or rewritten, and no copy of it was found" in job.stderr


def test_nothing_is_missed_when_the_kernel_drops_events(tocsin):
    limit = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if limit > 200_000:
        pytest.skip("the kernel's queue of events is too long to fill")
    quiet = tocsin.write("logs/quiet.log", lines(1))
    noise = tocsin.write("logs/a.tmp", b"")
    job = tocsin.start("run", topology(tocsin, "logs/*.log"))
    expect(job, 1)
    job.process.send_signal(signal.SIGSTOP)
    for turn in range(limit // 2 + 100):
        noise = noise.rename(noise.with_name("ba"[turn % 2] + ".tmp"))
    append(quiet, lines(2))
    tocsin.write("logs/new.log", lines(3))
    job.process.send_signal(signal.SIGCONT)
    job.wait_for_rows(3)
    assert sorted(numbers(job)) == [1, 2, 3]


def test_more_files_are_followed_than_are_open(tocsin):
    logs = [tocsin.write(f"logs/{n}.log", lines(n) + b'{"s": "' + b"x" * 9000 + b'", "n":') for n in range(400)]
    job = tocsin.start("run", topology(tocsin, "logs"))
    job.wait_for_rows(400)
    for n, log in enumerate(logs):
        append(log, b"%d}\n" % (400 + n))
    job.wait_for_rows(800)
    assert sorted(numbers(job)) == list(range(800))
    assert len(os.listdir(f"/proc/{job.process.pid}/fd")) < 400


def test_an_idle_job_does_not_wake(tocsin):
    tocsin.write("logs/app.log", lines(1))
    job = tocsin.start("run", topology(tocsin, top=""))
    expect(job, 1)

    def switches():
        statuses = Path(f"/proc/{job.process.pid}/task").glob("*/status")
        return [line for status in statuses for line in status.read_text().splitlines() if "ctxt_switches" in line]

    def slept():
        before = switches()
        time.sleep(1.1)
        return switches() == before
    if "libtsan" in Path(f"/proc/{job.process.pid}/maps").read_text():
        pytest.skip("ThreadSanitizer has a thread that wakes")
    job.wait_for(slept)


def test_each_file_has_its_own_watermark(tocsin):
    slow = tocsin.write("logs/slow.log", stamped(1, 1))
    tocsin.write("logs/fast.log", stamped(1, 2) + stamped(1, 100))
    topology(tocsin, "logs", sql=WINDOWS, **TIMED)
    assert backlog(tocsin) == []
    append(slow, stamped(1, 3) + stamped(1, 11))
    assert backlog(tocsin) == [3]
    assert letters(tocsin) == []


def test_a_quiet_or_empty_file_holds_no_window_open(tocsin):
    tocsin.write("logs/empty.log", b"")
    tocsin.write("logs/app.log", stamped(1, 8) + stamped(1, 9.9))
    job = tocsin.start("run", topology(
        tocsin, "logs", 'event_time = "ts"\nidle = "50ms"', TIMED["schema"], WINDOWS))
    expect(job, 2)


def test_a_backlog_behind_a_blocked_sink_is_not_taken_for_idleness(tocsin):
    count = 60_000
    tocsin.write("logs/app.log", b"".join(stamped(n, n / 10_000) for n in range(count + 1)))
    sql = "SELECT count(*) AS n, repeat('x', 400) FROM log GROUP BY window(ts, '1 millisecond')"
    job, output = start_blocked(tocsin, topology(
        tocsin, keys='event_time = "ts"\nidle = "1ms"', schema=TIMED["schema"], sql=sql))
    with output:
        time.sleep(0.3)
        for _ in range(count // 10):
            assert output.readline()
        job.stop()
    assert letters(tocsin) == []


def test_a_row_from_the_future_makes_no_other_late(tocsin):
    tocsin.write("logs/app.log", stamped(1, 1) + stamped(1, time.time() - 1_700_000_000 + 7200) + stamped(1, 2)
                 + stamped(1, 10))
    topology(tocsin, sql=WINDOWS, **TIMED)
    assert backlog(tocsin) == [2]
    assert [letter["reason"] for letter in letters(tocsin)] == ["future"]


def test_a_file_that_cannot_be_used_fails_a_new_job_but_not_one_that_has_run(tocsin):
    bad = tocsin.write("logs/bad.csv", b"other\n" + b"1\n" * 30)
    topology(tocsin, "logs/*.csv")
    assert "lacks the column 'n'" in tocsin.run("run", "job.toml", status=1).stderr
    bad.write_bytes(b"n\n1\n")
    assert backlog(tocsin) == [1]
    worse = tocsin.write("logs/worse.csv", b"other\n" + b"2\n" * 30)
    append(bad, b"3\n")
    assert backlog(tocsin) == [3]
    assert ["lacks the column 'n'" in letter["error"] for letter in letters(tocsin)] == [True]
    worse.write_bytes(b"n\n4\n")
    assert backlog(tocsin) == [4]


@pytest.mark.parametrize("follow", [True, False])
def test_a_huge_line_and_deep_nesting_are_dead_letters_and_their_neighbours_pass(tocsin, follow):
    log = tocsin.write("logs/app.log", lines(1) + b'{"n": "')
    os.truncate(log, 300_000_000)
    append(log, b'"}\n' + lines(2) + b'{"a": ' + b"[" * 200_000 + b"]" * 200_000 + b"}\n" + lines(3)
           + b'{"a": ' + b"[" * 200_000 + b"\n" + lines(4))
    # A source that never ends keeps the job up to be measured.
    job = tocsin.start("run", topology(tocsin, follow=follow, top=CHECKPOINT + WAITING))
    expect(job, 1, 2, 3, 4)
    status = Path(f"/proc/{job.process.pid}/status").read_text()
    kibibytes = {name: int(size) for name, size in re.findall(r"(\w+):\s+(\d+) kB", status)}
    has_sanitizer = kibibytes["VmSize"] > 1 << 30
    assert kibibytes["VmHWM"] < (250 if has_sanitizer else 100) * 1024
    job.stop()
    assert [(letter["reason"], letter["position"]) for letter in letters(tocsin)] == [
        ("too_large", "app.log:2"), ("decode", "app.log:4"), ("decode", "app.log:6")]
    append(log, lines(5))
    assert backlog(tocsin) == [5]


def test_a_pipe_cannot_be_followed(tocsin):
    os.mkfifo(tocsin.folder / "pipe")
    assert "leave out follow" in tocsin.run("check", topology(tocsin, "pipe"), status=2).stderr


@pytest.mark.parametrize("follow", [True, False])
@pytest.mark.parametrize("top", ["", "parallelism = 2\nchain = false\n"])
def test_available_now_leaves_windows_open_for_the_next_run(tocsin, follow, top):
    log = tocsin.write("logs/app.log", stamped(1, 1) + stamped(1, 11) + stamped(1, 12))
    topology(tocsin, sql=WINDOWS, top=top + CHECKPOINT, follow=follow, **TIMED)
    assert backlog(tocsin) == [1]
    assert backlog(tocsin) == []
    append(log, stamped(1, 13) + stamped(1, 20))
    assert backlog(tocsin) == [3]


def test_available_now_joins_tables_and_waits_for_delivery_but_not_for_the_network(tocsin):
    tocsin.write("logs/app.log", lines(1, 2))
    tocsin.write("names.csv", "n,name\n2,two\n")
    topology(tocsin, sql="SELECT log.n, name FROM log JOIN names ON log.n = names.n", top=CHECKPOINT + f"""
[tables.names]
path = "names.csv"
[sources.net]
type = "tcp"
connect = "{tocsin.reserve_port()}"
format = "text"
[sinks.net_out]
type = "stdout"
from = "net"
[sinks.slow]
type = "exec"
from = "q"
command = ["sh", "-c", "sleep 0.3; cat >> delivered.jsonl"]
""")
    assert [backlog(tocsin), backlog(tocsin)] == [[2], []]
    assert tocsin.read_rows("delivered.jsonl") == [{"n": 2, "name": "two"}]


def test_a_bounded_read_ends_at_the_size_that_it_found(tocsin):
    log = tocsin.write("logs/app.log", lines(*range(50_000)))
    job, output = start_blocked(tocsin, topology(tocsin, follow=False, sql="SELECT n, repeat(' ', 200) FROM log"))
    with output:
        append(log, lines(-1))
        assert 1 + output.read().count(b"\n") == 50_000
    job.finish()
    assert backlog(tocsin) == [-1]


@pytest.mark.parametrize("follow", [True, False])
def test_a_stored_watermark_with_none_of_its_files_draws_a_warning(tocsin, follow):
    log = tocsin.write("logs/app.log", stamped(1, 100))
    topology(tocsin, follow=follow, **TIMED)
    for _ in range(2):
        assert "--reset-state" not in tocsin.run("run", "job.toml", "--available-now").stderr
    log.write_bytes(stamped(2, 1))
    assert "--reset-state log" in tocsin.run("run", "job.toml", "--available-now").stderr


def test_a_last_record_with_no_newline_draws_a_warning_and_is_still_held(tocsin):
    log = tocsin.write("logs/app.log", b"n\n1\n2")
    job = tocsin.start("run", topology(tocsin, keys='format = "csv"'))
    job.wait_for_log("app.log stops in the middle of a record")
    append(log, b"3\n")
    expect(job, 1, 23)
