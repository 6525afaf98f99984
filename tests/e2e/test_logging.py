"""--log-level and --log-format."""
import json
import os
import re
import sys

import pytest

from support import json_lines

JSON = ("--log-format", "json")
SOURCE = '[sources.events]\ntype = "stdin"\nschema = "n INT"\n'
JOB = SOURCE + '[sinks.out]\ntype = "stdout"\nfrom = "events"\n'
INPUT = '{"n": 1}\nnot "json" \x1b[31m\n'


def entries(job):
    assert job.stderr.endswith("\n") and "\n\n" not in job.stderr
    found = json_lines(job.stderr)
    for entry in found:
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", entry["time"])
        assert entry["level"] in ("debug", "info", "warning", "error")
        assert not re.search(r"[\x00-\x1f]", entry["message"])
    return found


def exec_sink(script):
    return SOURCE + f'[sinks.out]\ntype = "exec"\nfrom = "events"\ncommand = {json.dumps(script)}\ntimeout = "10m"\n'


@pytest.mark.parametrize("level, shown", [
    ("debug", {"debug", "info", "warning"}), ("info", {"info", "warning"}), ("warning", {"warning"}), ("error", set())])
def test_a_level_hides_what_is_below_it_in_either_format(tocsin, level, shown):
    arguments = ("run", tocsin.write("t.toml", JOB), "--log-level", level)
    text = tocsin.run(*arguments, stdin=INPUT)
    assert text.rows == [{"n": 1}]
    assert {"info" if line.startswith("t: 2 records") else line.split(":")[0]
            for line in text.stderr.splitlines()} == shown
    assert {entry["level"] for entry in json_lines(tocsin.run(*arguments, *JSON, stdin=INPUT).stderr)} == shown


def test_a_summary_that_is_asked_for_is_given_at_any_level(tocsin):
    job = tocsin.run("run", tocsin.write("t.toml", JOB), "--log-level=error", "--json", stdin=INPUT)
    assert json.loads(job.stderr)["records"] == 2


def test_a_warning_names_its_node_and_the_summary_has_its_figures(tocsin):
    job = tocsin.run("run", tocsin.write("t.toml", JOB), *JSON, stdin=INPUT)
    warning, *_, summary = entries(job)
    assert (warning["level"], warning["node"]) == ("warning", "events")
    assert summary["message"].startswith("t: 2 records")
    assert (summary["job"], summary["records"], summary["dead_letters"]) == ("t", 2, 1)
    assert job.rows == [{"n": 1}]


def test_each_error_in_a_topology_is_a_line_with_its_place(tocsin):
    tocsin.write("t.toml", JOB.replace("schema", "shema").replace('"events"', '"evnts"'))
    first, second = entries(tocsin.run("run", "t.toml", *JSON, "--log-level=error", status=2))
    assert (first["level"], first["file"], first["line"], first["column"]) == ("error", "t.toml", 3, 1)
    assert second["line"] == 6 and "did you mean 'events'?" in second["message"]


def test_a_warning_in_a_topology_obeys_the_level(tocsin):
    tocsin.write("t.toml", exec_sink(["no such program"]))
    assert [(entry["level"], entry["line"]) for entry in entries(tocsin.run("run", "t.toml", *JSON))
            if "file" in entry] == [("warning", 7)]
    assert tocsin.run("run", "t.toml", "--log-level=error").stderr == ""


@pytest.mark.parametrize("words, status, expected", [
    (["t.toml", "--bogus"], 2, "no flag --bogus"),
    (["t.toml", "--log-level", "loud"], 2, "not 'loud'"),
    ([], 2, "run needs FILE"),
    ([os.fsdecode(b"\xff\n.toml")], 2, "cannot read"),
    (["t.toml", "--reset-state", "nobody"], 2, "no node named 'nobody'"),
    (["fails.toml"], 1, "events"),
])
def test_whatever_ends_a_run_is_told_in_json(tocsin, words, status, expected):
    tocsin.write("t.toml", JOB)
    tocsin.write("fails.toml", JOB.replace("[sinks", 'on_error = "fail"\n[sinks'))
    last = entries(tocsin.run("run", *words, "--log-format=json", stdin=INPUT, status=status))[-1]
    assert last["level"] == "error" and expected in last["message"]


def test_a_stop_and_a_backtest_log_json(tocsin):
    job = tocsin.start("run", tocsin.write("t.toml", JOB), *JSON)
    job.send({"n": 1})
    job.wait_for_rows(1)
    assert any("stopping on SIGTERM" in entry["message"] for entry in entries(job.stop()))
    tocsin.write("t.toml", JOB + '[alerts.any]\nfrom = "events"\n')
    tocsin.write("old.jsonl", [{"n": 1}])
    assert entries(tocsin.run("run", "t.toml", "--replay", "events=old.jsonl", *JSON))[-1]["alerts"] == 1


def test_what_a_command_prints_becomes_json_and_none_is_lost(tocsin):
    script = ("import os, sys; sys.stdin.read(); os.write(1, b'out \"quoted\"\\n'); os.write(2, b'err \\x1b\\xff\\n');"
              "sys.stdout.buffer.write(b'\\xc3\\xa9x' * 50000 + b'\\nunfinished')")
    tocsin.write("t.toml", 'drain_timeout = "10m"\n' + exec_sink([sys.executable, "-c", script]))
    job = tocsin.run("run", "t.toml", *JSON, stdin='{"n": 1}\n')
    out, err, *long, last = [entry["message"] for entry in entries(job) if entry.get("origin") == "command"]
    assert (out, err, last) == ('out "quoted"', r"err \x1b\xff", "unfinished")
    assert "".join(long) == "éx" * 50000 and max(len(piece.encode()) for piece in long) <= 4096
    assert job.stdout == ""
