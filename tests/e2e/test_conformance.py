"""Spark's answers, from tests/conformance/, on one chain of actors and on many."""
import argparse
import importlib.util
import json
import subprocess

import pytest

from support import PATIENCE_S, PROGRAM, ROOT

FOLDER = ROOT / "tests" / "conformance"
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
