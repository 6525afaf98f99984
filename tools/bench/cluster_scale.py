"""What a record costs with one member and with more, what a partition costs at rest, and a projection from both."""
import argparse
import os
import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from cluster_rig import Job, Rig, key_stem
from report import print_table, spread, verdict

PARTITIONS, MANY_PARTITIONS, KEYS = 6, 24, 10_000
# The driver stamps this many events with each second of event time.
WINDOW_EVENTS = 100_000
FIRST_WINDOW = 1_700_000_000
REST_S = 3
MOST_GROWTH = 1.25
MACHINES, CORES, BUSY = 20, 8, 0.5
PROJECTED_PARTITIONS = [20, 80, 160]

WINDOWED = ("SELECT key, unix_seconds(window.start) AS start, count(*) AS n FROM events "
            "GROUP BY key, window(ts, '1 second')")
RESULT = re.compile(rb'\d+ \{"key":"(\w{8})\w+","start":(\d+),"n":(\d+)\}')
Figures = dict[str, float]


class Setup(NamedTuple):
    kind: str
    members: int


ALONE, KEYED, HOP = "One process", "Declared key", "Through a hop"
SETUPS = [Setup(ALONE, 1), *(Setup(kind, members) for kind in (KEYED, HOP) for members in (1, 2, 3))]


def tick_s(partitions: int) -> float:
    """The default."""
    return max(0.2, 0.025 * partitions)


def start(job: Job, setup: Setup, idle: str) -> None:
    source = f'event_time = "ts"\nwatermark = "0s"\nidle = "{idle}"\n' + 'key = ["key"]' * (setup.kind == KEYED)
    job.write_topology({"counted": WINDOWED}, source, None if setup.kind == ALONE else "")
    job.start_evenly(setup.members, setup.kind != ALONE)
    job.expect_hops(setup.kind == HOP)


def await_windows(job: Job, windows: range, count: int) -> None:
    missing = {(key_stem(key), FIRST_WINDOW + window) for window in windows for key in range(KEYS)}

    def is_whole() -> bool:
        for line in job.new_results():
            found = RESULT.fullmatch(line)
            if not found or (found[1], int(found[2])) not in missing or int(found[3]) != count:
                job.fail(f"a result is wrong or came twice: {line!r}")
            else:
                missing.remove((found[1], int(found[2])))
        return not missing

    job.wait("a result for every key and window", is_whole)


def rows_read(job: Job) -> int:
    return sum(stats["nodes"]["events"]["out"] for stats in map(job.stats, job.members) if stats)


def hop_messages(job: Job) -> int:
    return sum(int(subprocess.check_output(job.driver(topic, "count"))) for topic in job.hops())


def totals(job: Job) -> Figures:
    return {"members": job.members_seconds() * 1e6, "broker": job.rig.broker_seconds() * 1e6,
            "input": job.rig.topic_bytes(f"{job.name}-events"), "hop": sum(map(job.rig.topic_bytes, job.hops())),
            "changelog": job.rig.topic_bytes(f"{job.name}.changelog")}


def measure_load(rig: Rig, setup: Setup, args: argparse.Namespace) -> Figures:
    """Microseconds of CPU and bytes, for each record."""
    windows = max(1, args.rate * args.seconds // WINDOW_EVENTS)
    with Job(rig, PARTITIONS, KEYS) as job:
        start(job, setup, "never")
        # A partition holds time back only once it has had a row.
        job.send(KEYS, 0)
        job.wait("the first rows", lambda: rows_read(job) == KEYS)
        # One window warms up. A window is closed by the first events of the next.
        job.send(WINDOW_EVENTS, 0)
        await_windows(job, range(1), WINDOW_EVENTS // KEYS)
        before = totals(job)
        job.send(windows * WINDOW_EVENTS, args.rate)
        await_windows(job, range(1, 1 + windows), WINDOW_EVENTS // KEYS)
        return {name: (total - before[name]) / (windows * WINDOW_EVENTS) for name, total in totals(job).items()}


def measure_rest(rig: Rig, kind: str, partitions: int) -> Figures:
    with Job(rig, partitions, KEYS) as job:
        start(job, Setup(kind, 1), "1s")
        job.send(KEYS, 0)
        await_windows(job, range(1), 1)  # Only idleness can close it, so time is moving.
        counted, messages = time.monotonic(), hop_messages(job)
        began, before = time.monotonic(), totals(job)
        time.sleep(REST_S)
        figures = {name: (total - before[name]) / (time.monotonic() - began) for name, total in totals(job).items()}
        elapsed = time.monotonic() - counted
        process = Path(f"/proc/{job.members[0].pid}")
        return {"cores": figures["members"] / 1e6, "broker cores": figures["broker"] / 1e6,
                "threads": len(os.listdir(process / "task")),
                "MiB": int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / (1 << 20),
                "messages": (hop_messages(job) - messages) / elapsed}


def report_load(rounds: dict[Setup, list[Figures]], load: dict[Setup, Figures], args: argparse.Namespace) -> bool:
    rows, is_met = [], True
    for setup, figures in load.items():
        growth = figures["members"] / load[Setup(setup.kind, 1)]["members"]
        is_met &= setup.members < 3 or growth <= MOST_GROWTH
        rows.append([*map(str, setup), *(spread(figures[name], [each[name] for each in rounds[setup]], ".2f")
                                         for name in ("members", "broker")),
                     *(f"{figures[name]:.1f}" for name in ("input", "hop", "changelog")), f"{growth:.2f}",
                     f"{MOST_GROWTH}: {verdict(growth <= MOST_GROWTH)}" if setup.members == 3 else ""])
    print_table(f"For each record of a windowed count, at {args.rate:,} a second over {PARTITIONS} partitions: the "
                f"median of {args.runs} alternating rounds, and their range.",
                ["Job", "Members", "Members' CPU µs", "Broker's CPU µs", "Input bytes", "Hop bytes", "Changelog bytes",
                 "CPU over one member's", "Target"], rows)
    return is_met


def report_rest(rest: dict[tuple[str, int], Figures]) -> None:
    forms = {"cores": ".2%", "broker cores": ".2%", "threads": ".1f", "MiB": ".1f", "messages": ",.0f"}
    rows = []
    for (kind, partitions), figures in rest.items():
        rows.append([kind, str(partitions), *(format(figures[name], form) for name, form in forms.items()),
                     f"{partitions ** 2 / tick_s(partitions):,.0f}" if kind == HOP else ""])
        if partitions == MANY_PARTITIONS:
            rows.append([kind, "each further one",
                         *(format((figures[name] - rest[kind, PARTITIONS][name]) / (partitions - PARTITIONS), form)
                           for name, form in forms.items()), ""])
    print_table("One member with no input, and time moving on.",
                ["Job", "Partitions", "Share of a core", "Broker's share", "Threads", "Resident MiB",
                 "Hop messages a second", "Partitions² / tick"], rows)


def project(load: dict[Setup, Figures], rest: dict[tuple[str, int], Figures]) -> None:
    def rest_cores(kind: str, name: str, partitions: int) -> float:
        """The tick grows with the partitions, so each one sends as much as it does in the larger job measured."""
        return rest[kind, MANY_PARTITIONS][name] / MANY_PARTITIONS * partitions

    rows = []
    for kind in KEYED, HOP:
        cost = load[Setup(kind, 3)]
        for partitions in PROJECTED_PARTITIONS:
            resting = rest_cores(kind, "cores", partitions)
            cores = max(0, min(MACHINES * CORES, partitions) * BUSY - resting)
            rate = cores / cost["members"] * 1e6
            broker = rate * cost["broker"] / 1e6 + rest_cores(kind, "broker cores", partitions)
            rows.append([kind, str(partitions), f"{tick_s(partitions):g}" if kind == HOP else "", f"{resting:.1f}",
                         f"{rate / 1e6:.1f}", f"{broker:.0f}",
                         f"{rate * (cost['input'] + cost['hop'] + cost['changelog']) / 1e6:,.0f}"])
    print_table(f"A PROJECTION, not a measurement: {MACHINES} machines of {CORES} cores like these. It assumes even "
                f"keys, {BUSY:.0%} of one core for each partition, three members' cost for a record, and brokers and "
                "a network that keep up. The cost at rest grows as P and comes off the top. Replication "
                "and standbys are left out.",
                ["Job", "Partitions, P", "Tick, seconds", "Cores spent at rest",
                 "Million records a second", "Brokers' cores", "MB a second into brokers"], rows)
    share = rest[HOP, MANY_PARTITIONS]["messages"] * tick_s(MANY_PARTITIONS) / MANY_PARTITIONS ** 2
    if share < 0.75:
        print(f"{MANY_PARTITIONS} partitions sent only {share:.0%} of P² / tick, so the cost at rest is too low.\n")


def run(rig: Rig, args: argparse.Namespace) -> bool:
    measure_load(rig, SETUPS[-1], args)  # For the broker's compiler.
    rounds: dict[Setup, list[Figures]] = defaultdict(list)
    for index in range(args.runs):
        for setup in SETUPS[::-1 if index % 2 else 1]:
            figures = measure_load(rig, setup, args)
            rounds[setup].append(figures)
            print("round", *setup, *(f"{name}={figures[name]:.2f}" for name in figures), file=sys.stderr)
    load = {setup: {name: statistics.median(each[name] for each in runs) for name in runs[0]}
            for setup, runs in rounds.items()}
    is_met = report_load(rounds, load, args)
    sizes = [(ALONE, PARTITIONS), *((kind, size) for kind in (KEYED, HOP) for size in (PARTITIONS, MANY_PARTITIONS))]
    rest = {size: measure_rest(rig, *size) for size in sizes}
    report_rest(rest)
    project(load, rest)
    return is_met
