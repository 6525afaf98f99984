"""The table of docs/performance.md: Tocsin and its peers back to back, with checkpoints on and results checked.

Each row's figures are merged into a JSON file, from which the table is printed and the plots are drawn.
It exits 1 if a row could not be measured. A missed target is only reported.
"""
import argparse
import contextlib
import fnmatch
import functools
import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Callable

import latencies
import nexmark
import plots
import pushes
import report
import rules
import sshd
import yahoo
from latencies import Engines, Round
from runs import HERE, HOME
from workload import Workload

WORKLOADS = [*yahoo.WORKLOADS, *sshd.WORKLOADS, *rules.WORKLOADS, *nexmark.WORKLOADS]
SWEEP_RATES = [1_000, 10_000, 50_000, 100_000, 200_000]
QUICK_DIVISOR, QUICK_LEAST = 10, 100_000


class Bench:
    """A method for each kind of row, which returns what is saved of it."""

    def __init__(self, args: argparse.Namespace, engines: Engines) -> None:
        self.args, self.engines = args, engines

    def runs(self, usual: int) -> int:
        return int(self.args.runs or (1 if self.args.quick else usual))

    def size(self, usual: int) -> int:
        return max(usual // QUICK_DIVISOR, min(usual, QUICK_LEAST)) if self.args.quick else usual

    def wanted(self, names: list[str]) -> list[str]:
        chosen = [name for name in names if not latencies.is_jvm(name) or name.partition("-")[0] in self.args.peer]
        if any(map(latencies.is_jvm, chosen)):
            set_up_peers()
        return chosen

    def interleave(self, names: list[str], round_: Round, runs: int) -> Any:
        shortened = Round(round_.rate, 0, 1) if self.args.quick else round_
        return self.engines.interleave(self.wanted(names), shortened, self.runs(runs))

    def latency(self) -> Any:
        names = ["stateless", "keyed", "flink-stateless", "flink-keyed", "spark-realtime"]
        return self.interleave(names, Round(10_000, 1, 2), 7)

    def latency_busy(self) -> Any:
        return self.interleave(["keyed", "flink-keyed"], Round(200_000, 1, 2), 5)

    def latency_quiet(self) -> Any:
        return self.interleave(["keyed", "flink-keyed"], Round(10, 0, 5), 3)

    def tuning(self) -> Any:
        names = ["stateless", "stateless-spin", "keyed", "keyed-spin", "keyed-pinned"]
        return self.interleave(names, Round(10_000, 0, 2), 3)

    def push(self) -> Any:
        return pushes.interleave(Round(10_000, 0, 1) if self.args.quick else Round(10_000, 1, 2), self.runs(5))

    def load(self) -> Any:
        names = self.wanted(["floor", "keyed", "flink-keyed"])
        results: dict[str, list[Any]] = {name: [] for name in names}
        for _ in range(self.runs(3)):
            for rate in SWEEP_RATES:
                for name in names:
                    # A JVM that is continued first catches up with its timers.
                    round_ = Round(rate, int(latencies.is_jvm(name)), 1 if self.args.quick else 2)
                    results[name].append(self.engines.get(name).run(round_))
        return results

    def footprint(self) -> Any:
        """The keyed job's last run is long enough for LevelDB to compact, which is when memory peaks."""
        seconds = {"stateless": [1, 1, 3], "keyed": [1, 1, 75], "flink-keyed": [5]}
        return {name: [latencies.launch(name, each) for each in ([1] if self.args.quick else seconds[name])]
                for name in self.wanted(list(seconds))}

    def idle(self) -> Any:
        return latencies.idle_cores(2 if self.args.quick else 10)

    def rules_threads(self) -> Any:
        def run(form: str, count: int) -> list[str]:
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                rules.report_footprint(form, count)
            return printed.getvalue().strip("| \n").split(" | ")

        # A first result can come before the last thread has started.
        return [max((run(form, count) for _ in range(5)), key=lambda cells: int(cells[2]))
                for form in rules.FORMS for count in (1, rules.RULES)]

    def throughput(self, workload: Workload) -> Any:
        self.engines.close()
        results: dict[str, Any] = {
            name: {"sizes": list(map(self.size, workload.sizes_of(name))), "seconds": []}
            for name in self.wanted(list(workload.engines))}
        for _ in range(self.runs(3)):
            for name, result in results.items():
                result["seconds"].append([workload.engines[name](size) for size in result["sizes"]])
        return {"target": workload.target, "against": list(workload.engines)[1], "engines": results}


ROWS: dict[str, Callable[[Bench], Any]] = {
    "latency": Bench.latency, "tuning": Bench.tuning, "latency-quiet": Bench.latency_quiet,
    "latency-busy": Bench.latency_busy, "load": Bench.load, "footprint": Bench.footprint, "idle": Bench.idle,
    "push": Bench.push, "rules-threads": Bench.rules_threads,
    **{workload.name: functools.partial(Bench.throughput, workload=workload) for workload in WORKLOADS}}


@functools.cache
def set_up_peers() -> None:
    def is_compiled(source: Path) -> bool:
        compiled = HOME / "build" / source.parent.name / f"{source.stem}.class"
        return compiled.exists() and compiled.stat().st_mtime >= source.stat().st_mtime

    os.environ["PEERS_HOME"] = str(HOME.resolve())
    if not all(map(is_compiled, (HERE / "peers").glob("*/*.java"))):
        if subprocess.run([HERE / "peers" / "setup.sh"], stdout=sys.stderr).returncode:
            sys.exit("peers/setup.sh failed: peers/README.md says what it needs, and --alone does without it")


def read_results(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text())) if path.exists() else {}


def measure(names: list[str], args: argparse.Namespace) -> list[str]:
    """Returns the rows that failed. Their former figures are dropped, so that none passes for new."""
    failed = []
    with Engines(args.quick) as engines:
        for name in names:
            began, figures = time.monotonic(), None
            try:
                figures = ROWS[name](Bench(args, engines))
            except (SystemExit, OSError, subprocess.CalledProcessError) as failure:
                print(f"{name} failed: {failure}", file=sys.stderr)
                failed.append(name)
                engines.close()
            results = {**read_results(args.results), name: figures}
            args.results.write_text(json.dumps({row: results[row] for row in ROWS if results.get(row) is not None}))
            print(f"{name}: {time.monotonic() - began:.0f} s", file=sys.stderr)
    return failed


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev bench table", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"a name or a pattern; all of: {' '.join(ROWS)}")
    parser.add_argument("--peer", action="append", default=["flink"], choices=["spark"], help="run this one too")
    parser.add_argument("--alone", action="store_const", dest="peer", const=[], help="run no JVM")
    parser.add_argument("--runs", type=int, help="repetitions, in place of each row's own number")
    parser.add_argument("--quick", action="store_true", help="tiny runs, saved apart, that show only that it all works")
    parser.add_argument("--saved", action="store_true", help="measure nothing")
    parser.add_argument("--results", type=Path, metavar="FILE", help=f"default: {HOME / 'table.json'}")
    parser.add_argument("--plots", type=Path, metavar="FOLDER", default=HOME, help="default: %(default)s")
    args = parser.parse_args()
    args.results = args.results or HOME / ("table-quick.json" if args.quick else "table.json")
    for pattern in args.rows:
        if not fnmatch.filter(ROWS, pattern):
            parser.error(f"no row is named '{pattern}'; the rows are: {' '.join(ROWS)}")
    if args.runs is not None and args.runs < 1:
        parser.error("--runs must be positive")
    if args.saved and not args.results.exists():
        parser.error(f"nothing is saved in {args.results}")
    for folder in HOME, args.results.parent, args.plots:
        folder.mkdir(parents=True, exist_ok=True)
    names = [name for name in ROWS if any(fnmatch.fnmatch(name, pattern) for pattern in args.rows or ["*"])]
    failed = [] if args.saved else measure(names, args)
    results = read_results(args.results)
    if args.quick:
        print("These runs were too short to mean anything, and no JVM was warmed up.\n")
    report.write(results)
    plots.draw(results, args.plots)
    if failed:
        print(f"not measured: {' '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
