"""The command line: help, mistakes, signals, progress and the closing summary."""
import json
import os
import pty
import re
import select
import signal
import subprocess

import pytest

from support import PATIENCE_S, PROGRAM, wait_until

ECHO = """
    [sources.events]
    type = "stdin"
    schema = "n INT"
    [sinks.out]
    type = "stdout"
    from = "events"
"""
COUNTER = """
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


def test_every_command_has_help(tocsin):
    commands = re.findall(r"^  (\w+) ", tocsin.run("--help").stdout, re.M)
    assert {"run", "check", "explain", "reference"} <= set(commands)
    for command in commands:
        assert tocsin.run(command, "--help").stdout.startswith(f"Usage: tocsin {command} ")
    assert tocsin.run("help", "run").stdout == tocsin.run("run", "x", "-h").stdout
    assert re.fullmatch(r"tocsin \d+\.\d+\.\d+\n", tocsin.run("--version").stdout)


@pytest.mark.parametrize("words, expected", [
    ("", "Usage: tocsin"),
    ("chek t.toml", "did you mean 'check'?"),
    ("t.toml", "did you mean 'tocsin run t.toml'?"),
    ("savepoint t", "savepoint needs JOB PATH"),
    ("run", "run needs FILE"),
    ("run t.toml t.toml", "unexpected argument"),
    ("run t.toml --rest-state x", "did you mean --reset-state?"),
    ("run t.toml --reset-state", "needs a value"),
    ("run t.toml --reset-state=evnts", "did you mean 'events'?"),
    ("check t.toml --json=1", "takes no value"),
    ("explain t.toml --format svg", "'mermaid' or 'json', not 'svg'"),
    ("check -- --json", "--json: error: cannot read"),
])
def test_bad_usage_exits_2_and_names_the_cause(tocsin, words, expected):
    tocsin.write("t.toml", ECHO)
    job = tocsin.run(*words.split(), status=2)
    assert expected in job.stderr and not job.stdout


def test_check_opens_nothing_and_gives_schemas(tocsin):
    tocsin.write("t.toml", COUNTER)
    assert tocsin.run("check", "t.toml").stdout.startswith("t: ok: 1 source, 1 query, 1 sink; checkpoints in /")
    report = json.loads(tocsin.run("check", "--json", "t.toml").stdout)
    assert report["ok"] and {"name": "total", "kind": "query", "schema": "n BIGINT"} in report["nodes"]
    assert not (tocsin.folder / "state").exists()


def test_explain_has_each_format(tocsin):
    tocsin.write("t.toml", ECHO)
    assert "events" in tocsin.run("explain", "t.toml").stdout
    assert tocsin.run("explain", "t.toml", "--format", "dot").stdout.startswith("digraph")
    assert tocsin.run("explain", "--format=mermaid", "t.toml").stdout.startswith("flowchart")
    assert json.loads(tocsin.run("explain", "t.toml", "--json").stdout)


def test_the_reference_lists_keys_and_functions(tocsin):
    assert "| `drain_timeout` | duration, at most 365d | `10s` |" in tocsin.run("reference").stdout
    keys = json.loads(tocsin.run("reference", "--json").stdout)
    assert {("queries", "resolution"), ("sources", "watermark")} <= {(key["section"], key["key"]) for key in keys}
    assert "| `regexp_extract(" in tocsin.run("reference", "--functions").stdout
    functions = json.loads(tocsin.run("reference", "--functions", "--json").stdout)
    assert "coalesce" in {entry["name"] for entry in functions}


def test_a_report_that_cannot_be_written_is_a_failure(tocsin):
    with open("/dev/full", "wb") as full:
        assert "cannot write" in tocsin.start("reference", stdout=full).finish(1).stderr


def test_a_run_closes_with_its_totals(tocsin):
    tocsin.write("echo.toml", ECHO)
    lines = '{"n": 1}\n' * 1999 + "broken\n"
    last = tocsin.run("run", "echo.toml", stdin=lines).stderr.splitlines()[-1]
    assert re.fullmatch(r"echo: 2,000 records in .+ \([\d,]+/s\), 0 alerts raised, 1 dead letter", last)
    totals = json.loads(tocsin.run("run", "--json", "echo.toml", stdin=lines).stderr.splitlines()[-1])
    assert (totals["records"], totals["dead_letters"]) == (2000, 1)


def test_a_failure_at_run_time_exits_1(tocsin):
    tocsin.write("t.toml", ECHO.replace('"stdin"', '"stdin"\n    on_error = "fail"'))
    assert "error: " in tocsin.run("run", "t.toml", stdin="broken\n", status=1).stderr


def count_one_more(tocsin, *flags, stop=signal.SIGTERM):
    job = tocsin.start("run", "t.toml", *flags)
    job.send({"n": 1})
    total = job.wait_for_rows(1)[0]["n"]
    job.process.send_signal(stop)
    assert "t: 1 record in" in job.finish().stderr
    return total


def test_each_signal_stops_with_a_checkpoint_and_state_can_be_reset(tocsin):
    tocsin.write("t.toml", COUNTER)
    assert [count_one_more(tocsin, stop=stop) for stop in (signal.SIGINT, signal.SIGTERM)] == [1, 2]
    assert count_one_more(tocsin, "--reset-state", "TOTAL") == 1


def test_a_second_signal_aborts_a_job_that_cannot_drain(tocsin):
    tocsin.write("rows.jsonl", [{"n": 1}] * 50000)
    tocsin.write("t.toml", 'drain_timeout = "1h"\n' + ECHO.replace('"stdin"', '"file"\npath = "rows.jsonl"'))
    reader, writer = os.pipe()
    with open(reader, "rb"), open(writer, "wb") as unread:
        job = tocsin.start("run", "t.toml", stdout=unread)
        job.wait_for(lambda: not select.select([], [unread], [], 0)[1])
        job.process.terminate()
        job.wait_for_log("stopping on SIGTERM")
        wait_until(lambda: job.process.terminate() or job.process.poll() is not None)
        assert "aborted by a second signal" in job.finish(1).stderr


def test_progress_is_drawn_on_a_terminal_and_erased_before_a_log_line(tocsin):
    tocsin.write("t.toml", ECHO)
    screen, terminal = pty.openpty()
    shown = bytearray()

    def read_until(text):
        while text not in shown:
            assert select.select([screen], [], [], PATIENCE_S)[0], shown
            shown.extend(os.read(screen, 4096))

    process = subprocess.Popen([PROGRAM, "run", "t.toml"], cwd=tocsin.folder, stdin=subprocess.PIPE, bufsize=0,
                               stdout=subprocess.DEVNULL, stderr=terminal, env={**os.environ, "TERM": "xterm"})
    try:
        read_until(b"t: 0 records")
        process.stdin.write(b"broken\n")
        process.stdin.close()
        read_until(b"1 dead letter\r\n")
        assert process.wait(PATIENCE_S) == 0
    finally:
        process.kill()
        process.wait()
        os.close(screen)
        os.close(terminal)
    visible = [line.rsplit("\r\x1b[K", 1)[-1] for line in shown.decode().split("\r\n")]
    assert any(line.startswith("warning: events") for line in visible), visible
    assert not any(line.startswith("[") for line in visible), visible
