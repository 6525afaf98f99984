"""What a repartition topic and a commit add to the time from an event to its result."""
import argparse
import statistics
import sys
from collections import defaultdict
from typing import NamedTuple

from cluster_rig import COMMIT_MS, COUNT, Counts, Job, Rig
from report import print_table, spread

RATE, KEYS = 1000, 1000
MEMBERS = PARTITIONS = 3
# A bucket is one key under another name, so both counts agree.
TWO_COUNTS = {"first": COUNT.replace(" FROM", f", id % {KEYS} AS bucket, _arrival FROM"),
              "counted": "SELECT id, key, sent, n, count(*) OVER (PARTITION BY bucket ORDER BY _arrival) AS m "
                         "FROM first"}


class Path(NamedTuple):
    label: str
    is_cluster: bool
    hops: int


PATHS = [Path("One process", False, 0), Path("Cluster, no hop", True, 0), Path("A direct hop", True, 1),
         Path("A direct and a committed hop", True, 2)]
DELIVERIES = ["at-least-once", "exactly-once"]


def measure(rig: Rig, path: Path, delivery: str, seconds: int) -> dict[str, float]:
    with Job(rig, PARTITIONS, KEYS) as job:
        job.write_topology(TWO_COUNTS if path.hops == 2 else {"counted": COUNT},
                           'key = ["key"]' if path.is_cluster and not path.hops else "",
                           "" if path.is_cluster else None, delivery)
        job.start_evenly(MEMBERS if path.is_cluster else 1, path.is_cluster)
        job.expect_hops(path.hops)
        # The first second is left out, since clients are still connecting.
        job.send(RATE * (1 + seconds), RATE)
        commits = [job.stats(index)["checkpoint"]["duration"] * 1000 for index in job.members]
        results = Counts(job).take_all()
    times = sorted((arrival - due) / 1e6 for event, due, arrival in results if event >= RATE)
    return {"p50": times[len(times) // 2], "p99": times[len(times) * 99 // 100], "commit": statistics.median(commits)}


def run(rig: Rig, args: argparse.Namespace) -> bool:
    with Job(rig, PARTITIONS, KEYS) as job:
        job.send(50_000, 10_000)  # For the broker's compiler.
    rounds: dict[tuple[Path, str], list[dict[str, float]]] = defaultdict(list)
    for _ in range(args.runs):
        for delivery in DELIVERIES:
            for path in PATHS:
                figures = measure(rig, path, delivery, args.seconds)
                rounds[path, delivery].append(figures)
                print("round", path.label, delivery, *(f"{name}={figures[name]:.2f}" for name in figures),
                      file=sys.stderr)
    rows, before = [], 0.0
    for (path, delivery), runs in rounds.items():
        values = {name: [figures[name] for figures in runs] for name in runs[0]}
        p50 = statistics.median(values["p50"])
        rows.append([path.label, delivery, *(spread(statistics.median(each), each, ",.1f") for each in values.values()),
                     f"{p50 - before:+,.1f}" if path.is_cluster else ""])
        before = p50
    print_table(f"Latency in ms at {RATE:,} events a second: the median of {args.runs} alternating rounds, and their "
                f"range. {MEMBERS} members, {PARTITIONS} partitions, a commit every {COMMIT_MS} ms. No target is set.",
                ["Path", "Sink", "p50", "p99", "A commit takes", "p50 over the row above"], rows)
    return True
