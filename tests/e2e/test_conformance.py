"""Spark's answers, from tests/conformance/, on one chain of actors and on many."""
import argparse
import importlib.util
import json
import re
import subprocess

import pytest

from support import PATIENCE_S, PROGRAM, ROOT

FOLDER = ROOT / "tests" / "conformance"
STATEFUL = re.compile(r"\b(GROUP BY|OVER|JOIN|DISTINCT|UNION|count|sum|min|max|avg)\b", re.IGNORECASE)
spec = importlib.util.spec_from_file_location("conformance_run", FOLDER / "run.py")
runner = importlib.util.module_from_spec(spec)
spec.loader.exec_module(runner)


def cases():
    for path in sorted(FOLDER.glob("*.json")):
        suite = json.loads(path.read_text(encoding="utf-8"))
        for case in suite["cases"]:
            yield pytest.param(suite["tables"], case, id=f"{path.stem}/{case['name']}")


def run_patiently(program, topology):
    return subprocess.run([program, "run", topology], capture_output=True, encoding="utf-8", timeout=PATIENCE_S)


@pytest.mark.parametrize("tables, case", cases())
def test_the_answer_is_sparks(tables, case, monkeypatch):
    monkeypatch.setattr(runner, "run", run_patiently)
    for parallelism, no_chain in (1, False), (3, True):
        shape = argparse.Namespace(tocsin=PROGRAM, parallelism=parallelism, no_chain=no_chain)
        assert runner.fault(tables, case, shape) is None, f"{shape}: {case['sql']}"


@pytest.mark.parametrize("tables, case", [case for case in cases() if STATEFUL.search(case.values[1]["sql"])
                                          and "expect" in case.values[1]])
def test_a_restore_after_each_record_changes_nothing(tables, case, monkeypatch):
    streams = [table for name, table in tables.items()
               if table["kind"] == "stream" and re.search(rf"\b{name}\b", case["sql"], re.IGNORECASE)]

    def run_and_count(program, topology):
        done = run_patiently(program, topology)
        assert int(done.stderr.split()[-2]) >= sum(len(table["rows"]) for table in streams), done.stderr
        return done

    monkeypatch.setattr(runner, "run", run_and_count)
    shape = argparse.Namespace(tocsin=PROGRAM.parent / "tests" / "stutter", parallelism=1, no_chain=False)
    assert runner.fault(tables, case, shape) is None, case["sql"]
