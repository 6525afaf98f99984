"""Latency from a program's push to its callback, beside two threads that share a condition variable."""
import json
import subprocess
import sys
import tempfile
from typing import Any

from latencies import TUNINGS, Round
from runs import HOME, helper

ENGINES = ["floor", "stateless", "keyed", "stateless-spin", "keyed-spin", "floor-again"]


def run(name: str, round_: Round) -> Any:
    kind, _, variant = name.partition("-")
    with tempfile.TemporaryDirectory(dir=HOME) as folder:
        done = subprocess.run([helper("push_driver"), kind, *map(str, round_), folder, TUNINGS.get(variant, "")],
                              capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{name}: {done.stderr}")
    return json.loads(done.stdout)


def interleave(round_: Round, runs: int) -> dict[str, list[Any]]:
    rounds = [[run(name, round_) for name in ENGINES] for _ in range(runs)]
    return {name: list(results) for name, results in zip(ENGINES, zip(*rounds))}
