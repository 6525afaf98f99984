"""Kills a job that writes Parquet, and its companions, with rows flowing. Spark must then read each row once, with its
types and values, and Tocsin must read what Spark writes."""
import argparse
import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from events import PARTITIONS, SCHEMA, event

HERE = Path(__file__).resolve().parent
PATIENCE_S = 120
SINKS = {"plain": [], "partitioned": PARTITIONS}
# Tocsin reads an empty JSON string as a NULL BINARY, so the query decodes that column.
INPUT_SCHEMA = SCHEMA.replace("raw BINARY", "raw STRING")
COLUMNS = ", ".join("unbase64(raw) AS raw" if name == "raw" else name for name in event(0))
TOPOLOGY = f"""
checkpoint = {{dir = "state", interval = "100ms"}}
sources.lines = {{type = "file", path = "in.jsonl", follow = true, schema = "{INPUT_SCHEMA}", on_error = "fail"}}
queries.events.sql = "SELECT {COLUMNS} FROM lines"
""" + "".join(f"""
[sinks.{name}]
type = "file"
from = "events"
format = "parquet"
path = "{name}"
roll_after = "300ms"
{f"partition_by = {json.dumps(columns)}" if columns else ""}
""" for name, columns in SINKS.items())


def companions(job: "subprocess.Popen[bytes]") -> list[int]:
    found: list[int] = []
    for children in Path(f"/proc/{job.pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):  # The thread has ended.
            found += map(int, children.read_text().split())
    return found


class Campaign:
    def __init__(self, tocsin: Path, folder: Path, seed: int) -> None:
        self.command, self.folder, self.chance = [str(tocsin), "run", "job.toml"], folder, random.Random(seed)
        self.rows = self.companions_killed = 0
        (folder / "job.toml").write_text(TOPOLOGY)
        self.feed(0.01)

    def feed(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            with (self.folder / "in.jsonl").open("a") as file:
                file.writelines(json.dumps(event(n)) + "\n" for n in range(self.rows, self.rows + 10))
            self.rows += 10
            time.sleep(0.01)

    def published(self) -> int:
        return sum(len(list((self.folder / name).rglob("[!._]*.parquet"))) for name in SINKS)

    def await_progress(self, job: "subprocess.Popen[bytes]") -> None:
        before, deadline = self.published(), time.monotonic() + PATIENCE_S
        while self.published() == before and job.poll() is None:
            if time.monotonic() > deadline:
                self.fail("the job published nothing more")
            self.feed(0.02)

    def kill_a_companion(self, job: "subprocess.Popen[bytes]") -> None:
        if running := companions(job):
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.chance.choice(running), signal.SIGKILL)
                self.companions_killed += 1

    def round(self) -> None:
        """One round in four is cut short while the job may still be recovering."""
        with (self.folder / "log").open("w") as log:
            job = subprocess.Popen(self.command, cwd=self.folder, stderr=log)
        try:
            if self.chance.random() < 0.75:
                self.await_progress(job)
                self.feed(self.chance.uniform(0, 0.4))
                self.kill_a_companion(job)
                self.await_progress(job)
            self.feed(self.chance.uniform(0, 0.4))
        finally:
            job.kill()
        if job.wait() != -signal.SIGKILL:
            self.fail(f"the job ended by itself, with {job.returncode}")

    def finish(self) -> None:
        with (self.folder / "log").open("w") as log:
            if subprocess.run([*self.command, "--available-now"], cwd=self.folder, stderr=log).returncode:
                self.fail("the last run failed")

    def fail(self, why: str) -> None:
        sys.exit(f"spark-parquet: {why}\n{(self.folder / 'log').read_text()[-3000:]}")


def main() -> int:
    home = os.environ.get("PEERS_HOME")
    parser = argparse.ArgumentParser(prog="tools/dev spark-parquet", description=__doc__)
    parser.add_argument("--rounds", type=int, default=30, help="how often to kill the job (default: 30)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--spark", type=Path, default=home and Path(home) / "spark" / "bin" / "python",
                        metavar="PYTHON", help="a Python with pyspark 4.1 (default: $PEERS_HOME/spark/bin/python)")
    parser.add_argument("--tocsin", type=Path, default=HERE.parents[1] / "build" / "tocsin", metavar="PROGRAM")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work in this new folder, and leave it")
    args = parser.parse_args()
    if not args.spark or not args.spark.is_file():
        parser.error("no Spark: give --spark, or set PEERS_HOME to a folder that tools/bench/peers/setup.sh has filled")
    if args.keep and args.keep.exists():
        parser.error(f"{args.keep} exists already")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TOCSIN_RUNTIME_DIR"] = f"{scratch}/run"
        folder, tocsin = (args.keep or Path(scratch, "job")).resolve(), args.tocsin.resolve()
        folder.mkdir(parents=True)
        campaign = Campaign(tocsin, folder, args.seed)
        for _ in range(args.rounds):
            campaign.round()
        campaign.finish()
        print(f"{campaign.rows:,} rows, through {args.rounds} kills of the job and {campaign.companions_killed} of a "
              "companion", flush=True)
        return subprocess.run([args.spark, "-B", HERE / "judge.py", tocsin, folder]).returncode


if __name__ == "__main__":
    sys.exit(main())
