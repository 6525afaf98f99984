"""What `top` and a filtered `tap` cost the Yahoo benchmark's throughput and the latency benchmarks' p50."""
import argparse
import contextlib
import os
import pty
import select
import statistics
import subprocess
import sys
import tempfile
import termios
import threading
from pathlib import Path
from typing import Callable, Iterator, Optional

import yahoo
from runs import TOCSIN, latency_run, lower_quartile, private_runtime

# A node and a condition, or nobody.
Tap = Optional[tuple[str, str]]


class Watchers(threading.Thread):
    """Attaches `top`, on a terminal, and a tap as soon as the job is listed."""

    def __init__(self, runtime: Path, job: str, node: str, where: str) -> None:
        super().__init__()
        self.runtime, self.job, self.node, self.where = runtime, job, node, where
        self.is_over = threading.Event()
        self.have_seen = False

    def is_listed(self) -> bool:
        return any(self.runtime.iterdir()) and b"running" in subprocess.run([TOCSIN, "ls"], capture_output=True).stdout

    def run(self) -> None:
        while not self.is_listed():
            if self.is_over.wait(0.002):
                return
        screen, terminal = pty.openpty()
        termios.tcsetwinsize(terminal, (40, 120))
        drawn = b""
        with tempfile.TemporaryFile() as rows:
            tap = subprocess.Popen([TOCSIN, "tap", self.job, self.node, "--where", self.where], stdout=rows,
                                   stderr=subprocess.DEVNULL)
            top = subprocess.Popen([TOCSIN, "top", self.job], stdin=terminal, stdout=terminal, stderr=terminal,
                                   env={**os.environ, "TERM": "xterm"})
            while not self.is_over.is_set():
                if select.select([screen], [], [], 0.1)[0]:
                    drawn += os.read(screen, 1 << 16)
            for process in (tap, top):
                process.kill()
                process.wait()
            self.have_seen = b"OUT/S" in drawn and os.fstat(rows.fileno()).st_size > 0
        os.close(screen)
        os.close(terminal)


@contextlib.contextmanager
def watched(job: str, tap: Tap, must_see: bool = True) -> Iterator[None]:
    with private_runtime() as runtime:
        if not tap:
            yield
            return
        watchers = Watchers(runtime, job, *tap)
        watchers.start()
        try:
            yield
        finally:
            watchers.is_over.set()
            watchers.join()
    if must_see and not watchers.have_seen:
        sys.exit(f"top drew nothing of {job}, or the tap of {tap[0]} got no row: is the run too short?")


def interleave(runs: int, query: Tap, source: Tap, measure: Callable[[Tap], float]) -> dict[str, list[float]]:
    """The last case repeats the first, and so shows the noise."""
    cases = {"alone": None, "top, tap of the query": query, "top, tap of the source": source, "alone again": None}
    results: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(runs):
        for name, tap in cases.items():
            results[name].append(measure(tap))
    return results


def report(results: dict[str, list[float]], summarise: Callable[[list[float]], float], unit: str) -> None:
    alone = summarise(results["alone"])
    for name, values in results.items():
        each = " ".join(f"{value:.2f}" for value in values)
        print(f"  {name:23} {summarise(values):7.2f} {unit} ({summarise(values) / alone - 1:+.1%})   each run: {each}")


def throughput(args: argparse.Namespace) -> None:
    ad, campaign = (yahoo.data_of(args.large) / "campaigns.csv").read_text().splitlines()[-1].split(",")

    def measure(tap: Tap) -> float:
        # The smaller job may end before they have attached, which only counts against them.
        with watched("ysb", tap, must_see=False):
            small = yahoo.tocsin_seconds(args.small)
        with watched("ysb", tap):
            large = yahoo.tocsin_seconds(args.large)
        return float((args.large - args.small) / 1e6 / (large - small))
    results = interleave(args.runs, ("views", f"campaign_id = '{campaign}'"), ("events", f"ad_id = '{ad}'"), measure)
    print(f"Yahoo benchmark, tapping one campaign or one ad: the median of {args.runs} interleaved runs")
    report(results, statistics.median, "M events/s")


def p50(engine: str, args: argparse.Namespace) -> None:
    def measure(tap: Tap) -> float:
        with watched(f"latency-{engine}", tap):
            return float(latency_run(engine, args)["latency_us"]["p50"])
    results = interleave(args.runs, ("high", "id % 1000 = 9"), ("events", "id % 1000 = 9"), measure)
    print(f"The {engine} p50, tapping one event in 1,000: the lower quartile of {args.runs} interleaved runs")
    report(results, lower_quartile, "us")


def attached(args: argparse.Namespace) -> None:
    throughput(args)
    p50("stateless", args)
    p50("keyed", args)
