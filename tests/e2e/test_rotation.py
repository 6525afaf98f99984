"""Log rotation, by hand and by logrotate, while a job runs and while it is stopped."""
import gzip
import itertools
import os
import re
import shutil
import signal
import subprocess
import threading
import time

import pytest

from logs import append, backlog, compress, expect, letters, lines, numbers, topology

PATHS = pytest.mark.parametrize("path", ["logs/app.log", "logs/app.log*"])
LOGROTATE = shutil.which("logrotate", path=os.environ.get("PATH", "") + ":/usr/sbin:/sbin")


def rotate(log, copies=False, compresses=False):
    for number in range(8, 0, -1):
        for old in log.parent.glob(f"{log.name}.{number}*"):
            old.rename(old.with_name(old.name.replace(f".{number}", f".{number + 1}")))
    first = log.with_name(log.name + ".1")
    (shutil.copyfile if copies else os.rename)(log, first)
    log.write_bytes(b"")
    if compresses:
        compress(first)


def test_a_renamed_file_comes_first_and_its_last_line_is_flushed_once_it_is_quiet(tocsin):
    log = tocsin.write("logs/app.log", b"n\n1\n")
    job = tocsin.start("run", topology(tocsin, keys='format = "csv"'))
    expect(job, 1)
    job.process.send_signal(signal.SIGSTOP)
    append(log, b"2\n4")
    rotate(log)
    append(log, b"n\n3\n")
    job.process.send_signal(signal.SIGCONT)
    job.wait_for_rows(4)
    job.stop()
    assert numbers(job)[:2] == [1, 2] and sorted(numbers(job)) == [1, 2, 3, 4]
    compress(log.with_name("app.log.1"))
    assert backlog(tocsin) == []


def test_a_writer_that_comes_back_to_a_rotated_file_after_a_long_quiet_is_heard(tocsin):
    log = tocsin.write("logs/app.log", b"n\n1\n2")
    job = tocsin.start("run", topology(tocsin, keys='format = "csv"'))
    expect(job, 1)
    rotate(log)
    expect(job, 1, 2)
    # The review that follows the flush would find the row with no watch.
    tocsin.run("checkpoint", job.process.pid)
    append(log.with_name("app.log.1"), b"\n3\n")
    expect(job, 1, 2, 3)


def test_a_writer_may_go_on_in_a_file_that_was_moved_away_or_deleted(tocsin):
    log = tocsin.write("logs/app.log", lines(1))
    job = tocsin.start("run", topology(tocsin))
    expect(job, 1)
    with log.open("ab", buffering=0) as writer:
        def write_promptly(n, since):
            writer.write(lines(n))
            if time.monotonic() - since > 4:
                pytest.skip("the machine stalled for about as long as a file that has gone is waited for")

        moved_at = time.monotonic()
        moved = log.rename(tocsin.folder / "elsewhere")
        write_promptly(2, moved_at)
        expect(job, 1, 2)
        moved.unlink()
        write_promptly(3, moved_at)
        expect(job, 1, 2, 3)


@PATHS
@pytest.mark.parametrize("copies", [False, True], ids=["rename", "copytruncate"])
@pytest.mark.parametrize("compresses", [False, True], ids=["plain", "gzip"])
def test_generations_that_came_and_went_during_a_stop_are_read_in_order(tocsin, path, copies, compresses):
    log = tocsin.write("logs/app.log", lines(0))
    rotate(log, copies, compresses)
    append(log, lines(1))
    topology(tocsin, path)
    assert backlog(tocsin) == ([0, 1] if "*" in path else [1])
    for n in (2, 3, 4):
        append(log, lines(n))
        rotate(log, copies, compresses)
    assert backlog(tocsin) == [2, 3, 4]
    # This time the stored position is that of an empty file.
    append(log, lines(5))
    rotate(log, copies, compresses)
    append(log, lines(6))
    assert backlog(tocsin) == [5, 6]
    assert backlog(tocsin) == []
    assert letters(tocsin) == []


@PATHS
@pytest.mark.parametrize("copies", [False, True], ids=["rename", "copytruncate"])
def test_a_running_job_reads_each_row_once_across_rotations(tocsin, path, copies):
    log = tocsin.write("logs/app.log", lines(0))
    job = tocsin.start("run", topology(tocsin, path))
    for n in range(0, 12, 3):
        job.wait_for(lambda: n in numbers(job))
        append(log, lines(n + 1))
        rotate(log, copies, compresses=n % 2 == 0)
        append(log, lines(n + 2, n + 3))
    job.wait_for_rows(13)
    job.stop()
    assert sorted(numbers(job) + backlog(tocsin)) == list(range(13))
    assert "gap" not in job.stderr


def test_copytruncate_is_noticed_when_the_file_has_outgrown_its_old_size(tocsin):
    log = tocsin.write("logs/app.log", lines(1))
    job = tocsin.start("run", topology(tocsin))
    expect(job, 1)
    job.process.send_signal(signal.SIGSTOP)
    append(log, lines(2))
    rotate(log, copies=True)
    append(log, lines(3, 4, 5))
    job.process.send_signal(signal.SIGCONT)
    expect(job, 1, 2, 3, 4, 5)


@PATHS
def test_a_copy_that_lacks_the_last_rows_is_not_read_again(tocsin, path):
    log = tocsin.write("logs/app.log", lines(1))
    job = tocsin.start("run", topology(tocsin, path))
    expect(job, 1)
    shutil.copyfile(log, log.with_name("app.log.1"))
    append(log, lines(2))
    expect(job, 1, 2)
    log.write_bytes(lines(3))
    expect(job, 1, 2, 3)
    job.stop()
    assert backlog(tocsin) == []


def test_the_hole_left_by_a_writer_that_does_not_append_is_passed_over(tocsin):
    log = tocsin.write("logs/app.log", b"")
    job = tocsin.start("run", topology(tocsin, sql="SELECT n FROM log WHERE n > 0"))
    with log.open("wb", buffering=0) as writer:
        for n in (1, 2, 3):
            rotate(log, copies=True)
            writer.write(lines(n, *[0] * 1000))
            expect(job, *range(1, n + 1))
    job.stop()
    assert letters(tocsin) == []


def test_each_generation_of_a_csv_has_its_own_header(tocsin):
    log = tocsin.write("logs/app.csv", b"x" * 2000 + b",n\n,1\n")
    topology(tocsin, "logs/app.csv")
    assert backlog(tocsin) == [1]
    append(log, b",2\n")
    rotate(log, compresses=True)
    append(log, b"x" * 2000 + b",n\n,3\n,4\n")
    rotate(log, compresses=True)
    append(log, b"n,x\n5,\n")
    assert backlog(tocsin) == [2, 3, 4, 5]


def test_a_date_before_the_extension_counts_only_once_the_log_is_seen_to_rotate_so(tocsin):
    log = tocsin.write("logs/app.log", lines(1))
    topology(tocsin)
    assert backlog(tocsin) == [1]
    tocsin.write("logs/app-2.log", lines(99))
    assert backlog(tocsin) == []
    for day in (2, 3):
        append(log, lines(day))
        log.rename(log.with_name(f"app-2026-03-0{day}.log"))
    append(log, lines(4))
    assert backlog(tocsin) == [2, 3, 4]


class Writer(threading.Thread):
    """Appends numbered lines, and opens the log again when it has been renamed."""

    def __init__(self, log):
        super().__init__(daemon=True)
        self.log, self.count, self.must_stop = log, 0, False
        self.inode = None

    def run(self):
        file = self.log.open("ab", buffering=0)
        while not self.must_stop:
            self.inode = os.fstat(file.fileno()).st_ino
            for _ in range(20):
                file.write(lines(self.count))
                self.count += 1
            time.sleep(0.001)
            if self.log.exists() and not self.has_current_file():
                file.close()
                file = self.log.open("ab", buffering=0)
        file.close()

    def has_current_file(self):
        try:
            return self.log.stat().st_ino == self.inode
        except FileNotFoundError:
            return True


@pytest.mark.skipif(not LOGROTATE, reason="logrotate is not installed")
@PATHS
@pytest.mark.parametrize("mode", ["create\ndelaycompress", "copytruncate"], ids=["rename", "copytruncate"])
def test_logrotate_against_a_busy_writer_with_stops_and_kills(tocsin, path, mode):
    log = tocsin.write("logs/app.log", b"")
    log.parent.chmod(0o755)
    tocsin.write("rotate.conf", f'"{log}" {{\nrotate 30\ncompress\n{mode}\n}}\n').chmod(0o644)
    # The count is state, so a row that is read twice shows even though output may repeat after a kill.
    topology(tocsin, path, sql="SELECT n, count(*) OVER (PARTITION BY n ORDER BY _arrival) AS times FROM log")
    assert backlog(tocsin) == []
    writer = Writer(log)
    writer.start()

    def write_more():
        target = writer.count + 300
        while writer.count < target or not writer.has_current_file():
            assert writer.is_alive()
            time.sleep(0.002)

    def logrotate():
        write_more()
        subprocess.run([LOGROTATE, "--force", "--state", "rotate.state", "rotate.conf"], cwd=tocsin.folder, check=True)
        write_more()

    jobs = []
    try:
        for end, while_down in [("kill", 1), ("stop", 2), ("kill", 0), ("stop", 1)]:
            jobs.append(tocsin.start("run", "job.toml"))
            jobs[-1].wait_for(lambda: jobs[-1].stdout)
            logrotate()
            logrotate()
            getattr(jobs[-1], end)()
            for _ in range(while_down):
                logrotate()
    finally:
        writer.must_stop = True
        writer.join()
    jobs.append(tocsin.run("run", "job.toml", "--available-now"))

    rows = list(itertools.chain.from_iterable(job.rows for job in jobs))
    texts = [gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
             for file in log.parent.iterdir()]
    kept = {int(n) for text in texts for n in re.findall(rb'^\{"n": (\d+)\}$', text, re.MULTILINE)}
    assert mode == "copytruncate" or kept == set(range(writer.count))
    assert kept - {row["n"] for row in rows} == set(), [job.stderr for job in jobs]
    assert [row for row in rows if row["times"] != 1] == [], [job.stderr for job in jobs]
