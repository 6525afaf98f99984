"""Instructions for each record, counted by callgrind, which a noisy machine hardly moves.

The count is the slope between two sizes, over all threads. It exits 1 if one is further from instructions.json than the
tolerance, in either direction: a gain that is not written down would hide the next loss.
"""
import argparse
import functools
import json
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import nexmark
import sshd
import yahoo
from runs import HERE, HOME, TOCSIN
from workload import Command, Engine, rewritten

BASELINE = HERE / "instructions.json"
TOLERANCE = 0.03
SMALL, LARGE = 100_000, 400_000
NAMES = ["ysb", "sshd", "nexmark-sessions"]
ENGINES = {workload.name: workload.engines["tocsin"]
           for workload in (*yahoo.WORKLOADS, *sshd.WORKLOADS, *nexmark.WORKLOADS) if workload.name in NAMES}


def under_callgrind(folder: Path, command: Command) -> Command:
    """Checkpoints come by the clock, so their number would depend on the machine. Only the last one is taken."""
    topology = Path(command[-1])
    text, edits = re.subn(r'^interval = "1s"$', 'interval = "1d"', topology.read_text(), flags=re.MULTILINE)
    if edits != 1:
        sys.exit(f"{topology} does not have one checkpoint interval of 1s")
    (folder / topology.name).write_text(text)
    return ["valgrind", "--tool=callgrind", f"--callgrind-out-file={folder / 'profile'}", *command[:-1],
            folder / topology.name]


def count(engine: Engine, records: int) -> int:
    with tempfile.TemporaryDirectory(dir=HOME) as folder:
        with rewritten(functools.partial(under_callgrind, Path(folder))):
            engine(records)
        return int(re.findall(rb"^summary: (\d+)", Path(folder, "profile").read_bytes(), re.MULTILINE)[0])


def describe_build() -> str:
    comments = subprocess.run(["readelf", "--string-dump=.comment", TOCSIN], capture_output=True, text=True).stdout
    return ", ".join([platform.machine(), *re.findall(r"\]\s+(.+)", comments)])


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev bench instructions", description=__doc__)
    parser.add_argument("--write", action="store_true", help="make these counts the baseline")
    args = parser.parse_args()
    HOME.mkdir(parents=True, exist_ok=True)
    baseline = json.loads(BASELINE.read_text())
    counts, strayed = {}, []
    for name in NAMES:
        counts[name] = round((count(ENGINES[name], LARGE) - count(ENGINES[name], SMALL)) / (LARGE - SMALL))
        expected = baseline["instructions"][name]
        change = counts[name] / expected - 1
        print(f"{name:18}{counts[name]:7,} instructions a record, {change:+.1%} from {expected:,}", flush=True)
        if abs(change) > TOLERANCE:
            strayed.append(name)
    if args.write:
        BASELINE.write_text(json.dumps({"build": describe_build(), "instructions": counts}, indent=2) + "\n")
        print(f"wrote {BASELINE}")
        return 0
    if describe_build() != baseline["build"]:
        print(f"The baseline is from another compiler or machine ({baseline['build']}). To judge a change here, use "
              "--write before making it.", file=sys.stderr)
    if strayed:
        print(f"beyond {TOLERANCE:.0%}: {', '.join(strayed)}. If that is meant, use --write.", file=sys.stderr)
    return 1 if strayed else 0


if __name__ == "__main__":
    sys.exit(main())
