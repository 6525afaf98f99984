"""Runs each fuzz target on its seeds, and on mutations of them that are the same in every run."""
import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("TOCSIN", HERE.parents[1] / "build" / "tocsin")).resolve().parent
MUTATE = BUILD / "tests" / "fuzz" / "mutate"
SEEDED = sorted(folder.name for folder in (HERE / "seeds").iterdir())
RUNS = 3000


def test_every_target_has_seeds():
    assert sorted(subprocess.check_output([MUTATE], text=True).split()) == SEEDED


@pytest.mark.parametrize("target", SEEDED)
def test_properties_hold_for_seeds_and_their_mutations(target, tmp_path):
    saved = tmp_path / "input"
    seeds = sorted((HERE / "seeds" / target).iterdir())
    result = subprocess.run([MUTATE, target, str(RUNS), saved, *seeds], capture_output=True, timeout=600)
    assert result.returncode == 0, f"{result.stderr.decode(errors='replace')}\ninput: {saved.read_bytes()!r}"
