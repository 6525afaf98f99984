"""What an operator meets around a running job: holdups, SIGHUP, and `check` beside stored state."""
import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from support import PATIENCE_S, PROGRAM, json_lines, wait_until

TOTAL = """
    [checkpoint]
    dir = "state"
    interval = "1h"
    [sources.events]
    type = "stdin"
    schema = "n INT"
    [queries.total]
    sql = "SELECT sum(n) AS n FROM events"
    mode = "update"
    [sinks.out]
    type = "stdout"
    from = "total"
"""
# Runs the program in a session of its own, with SIGHUP not ignored, whatever the tests were started under.
LAUNCHER = """import fcntl, os, signal, sys, termios
signal.signal(signal.SIGHUP, signal.SIG_DFL)
os.setsid()
if sys.argv[1] == "controlling":
    fcntl.ioctl(2, termios.TIOCSCTTY, 0)
os.execv(sys.argv[2], sys.argv[2:])"""


def test_a_sink_that_holds_the_job_back_is_named_and_so_is_its_recovery(tocsin):
    tocsin.write("job.toml", """
        checkpoint = {dir = "state", interval = "20ms"}
        sources.ticks = {type = "rate", rows_per_second = 1000000, limit = 60000}
        sinks.screen = {type = "stdout", from = "ticks"}
    """)
    job = tocsin.start("run", "job.toml", stdout=subprocess.PIPE)
    job.wait_for_log("warning: screen: this sink has been full for")
    job.wait_for_log("it is waiting for screen")
    assert len(job.process.stdout.readlines()) == 60000
    log = job.finish().stderr
    assert "info: screen: this sink takes rows again" in log and "is complete, after" in log


@pytest.fixture
def on_terminal(tocsin):
    """Starts a job that has counted to 1, with its log on a terminal. Gives it and the terminal's other end."""
    started = []

    def start(role):
        tocsin.write("job.toml", TOTAL)
        ours, theirs = pty.openpty()
        with (tocsin.folder / "rows").open("wb") as rows:
            process = subprocess.Popen([sys.executable, "-c", LAUNCHER, role, PROGRAM, "run", "job.toml"], bufsize=0,
                                       cwd=tocsin.folder, stdin=subprocess.PIPE, stdout=rows, stderr=theirs)
        os.close(theirs)
        started.append((process, open(ours, "rb", buffering=0)))
        count(tocsin, process, 1)
        return started[-1]
    yield start
    for process, screen in started:
        process.kill()
        process.communicate()
        screen.close()


def count(tocsin, process, total):
    process.stdin.write(b'{"n": 1}\n')
    wait_until(lambda: {"n": total} in tocsin.read_rows("rows"))


def test_sighup_reloads_and_the_job_goes_on(tocsin, on_terminal):
    process, screen = on_terminal("controlling")
    process.send_signal(signal.SIGHUP)
    os.set_blocking(screen.fileno(), False)
    shown = bytearray()
    wait_until(lambda: shown.extend(screen.read(4096) or b"") or b"reloaded job.toml" in shown)
    count(tocsin, process, 2)
    process.terminate()
    assert process.wait(PATIENCE_S) == 0


@pytest.mark.parametrize("role", ["controlling", "under a shell"])
def test_a_job_whose_terminal_hangs_up_stops_with_a_checkpoint(tocsin, on_terminal, role):
    process, screen = on_terminal(role)
    if role == "under a shell":
        # It finds the two together, however long this test is kept waiting between them.
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        process.send_signal(signal.SIGHUP)
    screen.close()
    process.send_signal(signal.SIGCONT)
    assert process.wait(PATIENCE_S) == 0
    assert tocsin.run("run", "job.toml", stdin='{"n": 1}\n').rows == [{"n": 2}]


def test_a_disowned_job_outlives_its_terminal(tocsin, on_terminal):
    process, screen = on_terminal("under a shell")
    screen.close()
    count(tocsin, process, 2)
    count(tocsin, process, 3)


def stored_files(tocsin):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
            for path in (tocsin.folder / "state").rglob("*")}


def check_state(tocsin, text, status=0):
    """Gives the text run, and the JSON's `state`. Neither may alter the folder, or leave its copy behind."""
    tocsin.write("job.toml", text)
    scratch = tocsin.folder / "scratch"
    scratch.mkdir(exist_ok=True)
    before = stored_files(tocsin)
    plain, as_json = (tocsin.run("check", "job.toml", *flags, status=status, env={"TMPDIR": str(scratch)})
                      for flags in ([], ["--json"]))
    assert stored_files(tocsin) == before and not list(scratch.iterdir())
    [report] = json_lines(as_json.stdout)
    assert report["ok"] == (status == 0)
    return plain, report["state"]


def fates(state, *nodes):
    return [[step["fate"] for step in state["steps"] if step["node"] == node] for node in nodes]


def test_check_says_what_becomes_of_stored_state(tocsin):
    plain, state = check_state(tocsin, TOTAL)
    assert "stored state: none yet" in plain.stdout and state["status"] == "empty"
    tocsin.run("run", "job.toml", stdin='{"n": 1}\n')

    plain, state = check_state(tocsin, TOTAL.replace("FROM events", "FROM events WHERE n > 0"))
    assert "  kept       total/" in plain.stdout and (state["status"], fates(state, "total")) == ("usable", [["kept"]])
    _, state = check_state(tocsin, TOTAL.replace("total", "renamed"))
    assert fates(state, "total", "renamed") == [["discarded"], ["new"]]

    plain, state = check_state(tocsin, TOTAL.replace("sum(n)", "max(n)"), status=2)
    assert "  refused    total/" in plain.stdout and "--reset-state total" in plain.stderr
    [step] = (step for step in state["steps"] if step["fate"] == "refused")
    assert "sum" in step["stored"] and "max" in step["planned"]
    assert state["message"] in tocsin.run("run", "job.toml", status=2).stderr


def test_check_names_a_damaged_folder_and_not_its_copy(tocsin):
    tocsin.run("run", tocsin.write("job.toml", TOTAL), stdin='{"n": 1}\n')
    (tocsin.folder / "state/tocsin.db/CURRENT").unlink()
    plain, state = check_state(tocsin, TOTAL, status=2)
    assert "damaged or missing" in plain.stderr and state["status"] == "refused"
    assert "/state" in state["message"] and "tocsin-check" not in json.dumps(state)


def test_check_says_so_when_a_running_job_holds_the_folder(tocsin):
    job = tocsin.start("run", tocsin.write("job.toml", TOTAL))
    job.send({"n": 1})
    job.wait_for_rows(1)
    said = f"not checked, because job 'job' (pid {job.process.pid}) is running and holds the folder"
    assert said in tocsin.run("check", "job.toml").stdout
    assert tocsin.run("check", "job.toml", "--json").rows[0]["state"]["status"] == "in_use"
    job.stop()
