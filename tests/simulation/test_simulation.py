"""The first seeds of the simulation, on the engine as it is and on one whose alignment is broken."""
import os
import re
import subprocess
from pathlib import Path

BUILD = Path(os.environ.get("TOCSIN", Path(__file__).resolve().parents[2] / "build" / "tocsin")).resolve().parent
RUNS = 1000


def run(program, *arguments):
    command = [BUILD / "tests" / "simulation" / program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=900)


def test_faults_change_no_result():
    result = run("simulate", "--runs", RUNS)
    assert result.returncode == 0, result.stderr
    counts = {name: int(count) for count, name in re.findall(r"(\d+) ([a-z ]+)", result.stdout)}
    assert (counts.pop("runs"), counts.pop("failed")) == (RUNS, 0)
    assert len(counts) >= 7 and min(counts.values()) > RUNS // 20, result.stdout


def test_a_broken_alignment_is_caught_and_its_seed_repeats_the_failure():
    campaign = run("simulate_misaligned", "--runs", RUNS)
    assert campaign.returncode == 1, campaign.stdout + campaign.stderr
    failures = re.findall(r"^(seed (\d+) failed: sink .*)\n.*tools/dev simulate --seed \2$", campaign.stderr, re.M)
    assert failures, campaign.stderr
    message, seed = failures[-1]
    again = run("simulate_misaligned", "--seed", seed)
    assert again.stderr.splitlines()[0] == message
    assert again.stdout == run("simulate_misaligned", "--seed", seed).stdout
    assert run("simulate", "--seed", seed).returncode == 0


def test_expected_keys_count_from_the_earliest_of_two_sources():
    for seed in 49221, 86364:
        result = run("simulate", "--seed", seed)
        assert result.returncode == 0, result.stderr
