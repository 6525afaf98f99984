"""What archiving costs the alerts of examples/threat-hunt: socket to socket, with and without its Delta sinks.

Each run is a new job. Every tenth flow fires an alert, files roll every second, and the archive's rows are counted.
"""
import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Iterator

from report import Row, percentile, print_table, spread, verdict
from runs import HERE, HOME, TOCSIN, free_ports, helper, private_runtime

EXAMPLE = HERE.parents[1] / "examples" / "threat-hunt"
WARM_UP_S, FLOWS_PER_ALERT, MOST_P50_RATIO = 1, 10, 1.1
LABELS = {False: "Alerts only", True: "With the archive"}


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


def check_archive(folder: Path, flows: int, measured: tuple[float, float]) -> int:
    """Returns how many commits the two tables took while latency was being measured."""
    commits = 0
    for name, key, expected in ("flows", "sent", flows), ("alerts", "id", flows // FLOWS_PER_ALERT):
        query = f"SELECT count(*) AS n, count(DISTINCT {key}) AS different FROM 'archive/{name}'"
        counts = json.loads(subprocess.run([TOCSIN, "sql", query], cwd=folder, check=True,
                                           stdout=subprocess.PIPE).stdout)
        if counts != {"n": expected, "different": expected}:
            sys.exit(f"archive: {name} should hold {expected} rows, each once, but has {counts}")
        entries = (folder / "archive" / name / "_delta_log").glob("*.json")
        during = sum(measured[0] <= entry.stat().st_mtime <= measured[1] for entry in entries)
        if not during:
            sys.exit(f"archive: no {name} were published during the measurement, so it shows nothing")
        commits += during
    return commits


def run(driver: Path, rate: int, seconds: int, is_archiving: bool) -> Any:
    ports = free_ports(2)
    with private_runtime() as runtime:
        folder = runtime.parent
        shutil.copy(EXAMPLE / "threats.csv", folder)
        (folder / "live.toml").write_text(topology(ports, is_archiving))
        command = [str(part) for part in (driver, "--flows", *ports, rate, WARM_UP_S, seconds)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sender, (folder / "log").open("w") as log:
            job = subprocess.Popen([TOCSIN, "run", "live.toml"], cwd=folder, stderr=log,
                                   env={**os.environ, "ROLL": "1s"})
            try:
                while sender.poll() is None and job.poll() is None:
                    time.sleep(0.1)
                ended = time.time()
            finally:
                sender.kill()
                job.terminate()
                job.wait()
            figures = sender.communicate()[0]
        if sender.returncode or job.returncode:
            sys.exit(f"archive: not every alert came back exactly once from a job that ended well\n{figures}"
                     f"{(folder / 'log').read_text()[-3000:]}")
        result = json.loads(figures)
        flows, measured = rate * (WARM_UP_S + seconds), (ended - seconds, ended - 0.1)
        result["commits"] = check_archive(folder, flows, measured) if is_archiving else 0
        return result


def rows(rate: int, variants: dict[bool, list[Any]]) -> Iterator[Row]:
    for is_archiving, runs in variants.items():
        cells = [spread(percentile(runs, rank), [each["latency_us"][rank] for each in runs], ",.1f")
                 for rank in ("p50", "p99")]
        p50, p99 = (percentile(runs, rank) / percentile(variants[False], rank) for rank in ("p50", "p99"))
        judged = [f"{p50:.2f}, {p99:.2f}", f"{statistics.median(each['commits'] for each in runs):g}",
                  f"p50 {MOST_P50_RATIO:g}: {verdict(p50 <= MOST_P50_RATIO)}"]
        yield [f"{rate:,}", LABELS[is_archiving], *cells, *(judged if is_archiving else ["", "", ""])]


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bench archive", description=__doc__)
    parser.add_argument("--runs", type=int, default=6, help="of each job at each rate (default: 6)")
    parser.add_argument("--seconds", type=int, default=4, help="the measured part of a run (default: 4)")
    parser.add_argument("--rates", type=int, nargs="+", default=[1000, 10_000], metavar="RATE",
                        help="flows a second (default: 1000 10000)")
    args = parser.parse_args()
    if args.runs < 1 or args.seconds < 3 or any(rate < 1 or rate % FLOWS_PER_ALERT for rate in args.rates):
        parser.error(f"it takes at least 1 run of 3 seconds, and rates that are multiples of {FLOWS_PER_ALERT}")
    HOME.mkdir(parents=True, exist_ok=True)
    driver = helper("latency_driver")
    results: dict[int, dict[bool, list[Any]]] = {rate: {False: [], True: []} for rate in args.rates}
    for number in range(args.runs):
        for rate, variants in results.items():
            for is_archiving in sorted(variants, reverse=number % 2 == 1):
                variants[is_archiving].append(run(driver, rate, args.seconds, is_archiving))
    print_table(f"Alert latency in µs: the lower quartile of {args.runs} alternating runs of {args.seconds} s, and "
                "their range. Each archive held every flow and alert once.",
                ["Flows a second", "Job", "p50", "p99", "Times alerts only", "Commits in a run", "Target"],
                [row for rate, variants in results.items() for row in rows(rate, variants)])


if __name__ == "__main__":
    main()
