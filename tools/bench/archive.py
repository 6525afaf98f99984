"""What archiving costs the alerts of examples/threat-hunt: socket to socket, with and without its Delta sinks.

Every tenth flow fires an alert, and files roll every second. The two jobs take turns of a second, each frozen while
the other runs, and neighbouring turns are compared: a machine's own drift is larger than the target.
"""
import argparse
import contextlib
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any, Iterator

from latencies import Engine, Round
from report import Row, print_table, verdict
from runs import HERE, HOME, TOCSIN, free_ports, helper, private_runtime

EXAMPLE = HERE.parents[1] / "examples" / "threat-hunt"
FLOWS_PER_ALERT, MOST_P50_RATIO = 10, 1.1
TABLES = ["flows", "alerts"]


def topology(ports: list[str], is_archiving: bool) -> str:
    """The example between the driver's sockets, carrying the time at which each flow was due."""
    text = (EXAMPLE / "live.toml").read_text()
    for old, new in {'listen = "127.0.0.1:${PORT:-5530}"': f'connect = "127.0.0.1:{ports[0]}"',
                     'type = "stdout"': f'type = "tcp"\nconnect = "127.0.0.1:{ports[1]}"',
                     "bytes BIGINT": "bytes BIGINT, sent BIGINT"}.items():
        if text.count(old) != 1:
            sys.exit(f"archive: live.toml no longer has one {old}")
        text = text.replace(old, new)
    return text[:text.index("[[tests]]" if is_archiving else "# The archive.")]


class Job:
    """The example and its driver, in a new folder. The stack ends both."""

    def __init__(self, stack: contextlib.ExitStack, folder: Path, is_archiving: bool) -> None:
        self.folder, self.flows, ports = folder, 0, free_ports(2)
        folder.mkdir()
        shutil.copy(EXAMPLE / "threats.csv", folder)
        (folder / "live.toml").write_text(topology(ports, is_archiving))
        driver = stack.enter_context(subprocess.Popen([helper("latency_driver"), "--flows", *ports, "-", "-", "-"],
                                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        self.engine = Engine(folder.name, driver, folder / "log")
        with self.engine.log.open("w") as log:
            environment = {**os.environ, "ROLL": "1s", "TOCSIN_RUNTIME_DIR": str(folder / "run")}
            self.process = stack.enter_context(subprocess.Popen([TOCSIN, "run", "live.toml"], cwd=folder, stderr=log,
                                                                env=environment))
        stack.callback(self.process.kill)

    def turn(self, rate: int, seconds: int = 1) -> Any:
        self.process.send_signal(signal.SIGCONT)
        result = self.engine.run(Round(rate, 0, seconds))
        self.process.send_signal(signal.SIGSTOP)
        self.flows += rate * seconds
        return result["latency_us"]

    def commits(self) -> list[int]:
        return [len(list((self.folder / "archive" / table / "_delta_log").glob("*.json"))) for table in TABLES]

    def check_archive(self) -> None:
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        if self.process.wait():
            sys.exit(f"archive: the job failed\n{self.engine.log.read_text()[-3000:]}")
        for table, key, expected in zip(TABLES, ["sent", "id"], [self.flows, self.flows // FLOWS_PER_ALERT]):
            query = f"SELECT count(*) AS n, count(DISTINCT {key}) AS different FROM 'archive/{table}'"
            counts = json.loads(subprocess.run([TOCSIN, "sql", query], cwd=self.folder, check=True,
                                               stdout=subprocess.PIPE).stdout)
            if counts != {"n": expected, "different": expected}:
                sys.exit(f"archive: {table} should hold {expected} rows, each once, but has {counts}")


def measure(rate: int, rounds: int) -> Iterator[Row]:
    with private_runtime() as runtime, contextlib.ExitStack() as stack:
        bare, archiving = Job(stack, runtime.parent / "bare", False), Job(stack, runtime.parent / "archiving", True)
        turns: dict[Job, list[Any]] = {bare: [], archiving: []}
        bare.turn(rate)
        archiving.turn(rate, 3)  # Until its companions have started.
        before = archiving.commits()
        for _ in range(rounds):
            for job, results in turns.items():
                results.append(job.turn(rate))
        commits = [now - then for now, then in zip(archiving.commits(), before)]
        if min(commits) < rounds / 4:
            sys.exit(f"archive: the tables took only {commits} commits in {rounds} turns, so this shows nothing")
        archiving.check_archive()
    for rank in "p50", "p99":
        without, with_archive = ([turn[rank] for turn in results] for results in turns.values())
        low, ratio, high = statistics.quantiles([second / first for first, second in zip(without, with_archive)])
        yield [f"{rate:,}", rank, *(f"{statistics.median(each):,.1f}" for each in (without, with_archive)),
               f"{ratio:.2f} ({low:.2f} to {high:.2f})", str(sum(commits)),
               f"{MOST_P50_RATIO:g}: {verdict(ratio <= MOST_P50_RATIO)}" if rank == "p50" else ""]


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bench archive", description=__doc__)
    parser.add_argument("--rounds", type=int, default=30, help="turns of each job at each rate (default: 30)")
    parser.add_argument("--rates", type=int, nargs="+", default=[1000, 10_000], metavar="RATE",
                        help="flows a second (default: 1000 10000)")
    args = parser.parse_args()
    if args.rounds < 4 or any(rate < 1 or rate % FLOWS_PER_ALERT for rate in args.rates):
        parser.error(f"it takes at least 4 rounds, and rates that are multiples of {FLOWS_PER_ALERT}")
    HOME.mkdir(parents=True, exist_ok=True)
    print_table(f"Alert latency in µs: the median of {args.rounds} alternating turns of 1 s. The ratio is the median, "
                "and quartiles, of neighbouring turns'. The archive held every flow and alert once.",
                ["Flows a second", "Rank", "Alerts only", "With the archive", "Ratio", "Delta commits", "Target"],
                [row for rate in args.rates for row in measure(rate, args.rounds)])


if __name__ == "__main__":
    main()
