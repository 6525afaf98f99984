"""Benchmarks, as peers/README.md defines them. Every run has checkpoints on, and its results are checked."""
import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
TOCSIN = Path(os.environ.get("TOCSIN", BUILD / "tocsin"))
HOME = Path(os.environ.get("PEERS_HOME", BUILD / "bench-data"))


def helper(name: str) -> Path:
    target = f"tools/bench/{name}"
    subprocess.run(["ninja", "--quiet", "-C", BUILD, target], check=True, stdout=subprocess.DEVNULL)
    return BUILD / target


def ysb_data(events: int) -> Path:
    folder = HOME / "ysb" / str(events)
    if not (folder / "expected.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run([helper("ysb_gen"), str(events), folder], check=True)
    return folder


def ysb_tocsin_seconds(events: int) -> float:
    data = ysb_data(events)
    with tempfile.TemporaryDirectory(dir=HOME) as out:
        # The clock starts inside `cached`, once the file is in memory.
        timed = [sys.executable, __file__, "time-ysb"]
        done = subprocess.run([helper("cached"), data / "events.jsonl", *timed], check=True, stdout=subprocess.PIPE,
                              env={**os.environ, "YSB_DATA": str(data), "YSB_OUT": out})
        rows = map(json.loads, Path(out, "counts.jsonl").read_text().splitlines())
        got = sorted(f"{row['campaign_id']},{row['window_start']},{row['views']}" for row in rows)
    if got != (data / "expected.csv").read_text().splitlines():
        sys.exit(f"the counts of {events} events differ from expected.csv")
    return float(done.stdout)


def time_ysb(_: argparse.Namespace) -> None:
    start = time.monotonic()
    done = subprocess.run([TOCSIN, "run", HERE / "ysb.toml"], stderr=subprocess.PIPE, text=True)
    print(time.monotonic() - start)
    if done.returncode:
        sys.exit(done.stderr)


def ysb_peer_seconds(peer: str, small: int, large: int) -> list[float]:
    done = subprocess.run([HERE / "peers" / "run_ysb.sh", peer, "1", str(small), str(large)], check=True,
                          stdout=subprocess.PIPE)
    summary = json.loads(done.stdout.splitlines()[-1])
    return [summary["small_s"], summary["large_s"]]


def ysb(args: argparse.Namespace) -> None:
    times: dict[str, list[list[float]]] = {engine: [] for engine in ["tocsin", *args.peer]}
    for _ in range(args.runs):
        times["tocsin"].append([ysb_tocsin_seconds(args.small), ysb_tocsin_seconds(args.large)])
        for peer in args.peer:
            times[peer].append(ysb_peer_seconds(peer, args.small, args.large))
    print(f"Yahoo benchmark: the slope from {args.small:,} to {args.large:,} events, median of {args.runs}")
    rates = {}
    millions = (args.large - args.small) / 1e6
    for engine, runs in times.items():
        small, large = (statistics.median(sized) for sized in zip(*runs))
        rates[engine] = millions / (large - small)
        each = " ".join(f"{millions / (run[1] - run[0]):.2f}" for run in runs)
        print(f"  {engine:8} {rates[engine]:6.2f} M events/s   {large:.2f} s for the larger   each run: {each}")
    for peer in args.peer:
        print(f"  tocsin / {peer} = {rates['tocsin'] / rates[peer]:.2f}")


def free_ports(count: int) -> list[str]:
    holders = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [str(holder.getsockname()[1]) for holder in holders]
    for holder in holders:
        holder.close()
    return ports


def latency_run(engine: str, args: argparse.Namespace) -> Any:
    ports = free_ports(2)
    command: list[Any] = [TOCSIN, "run", HERE / f"latency-{engine}.toml"]
    if engine.startswith("floor"):
        command = [helper("latency_floor"), *ports]
    with tempfile.TemporaryDirectory(dir=HOME) as out:
        done = subprocess.run([helper("latency_driver"), *ports, str(args.rate), "1", str(args.seconds), *command],
                              capture_output=True, text=True,
                              env={**os.environ, "EVENT_PORT": ports[0], "RESULT_PORT": ports[1], "LATENCY_OUT": out})
    if done.returncode:
        sys.exit(f"{engine}: not every result came back exactly once\n{done.stdout}{done.stderr}")
    return json.loads(done.stdout)


def lower_quartile(values: list[float]) -> float:
    return sorted(values)[(len(values) - 1) // 4]


def latency(args: argparse.Namespace) -> None:
    runs: dict[str, list[Any]] = {engine: [] for engine in ["floor", "stateless", "keyed", "floor again"]}
    for _ in range(args.runs):
        for engine, results in runs.items():
            results.append(latency_run(engine, args))
    print(f"Latency at {args.rate:,} events/s: the lower quartile of {args.runs} interleaved runs of {args.seconds} s")
    floor: list[float] = []
    for engine, results in runs.items():
        p50, p99 = (lower_quartile([run["latency_us"][rank] for run in results]) for rank in ("p50", "p99"))
        floor = floor or [p50, p99]
        first = lower_quartile([run["first_result_ms"] for run in results])
        memory = max(run["peak_rss_mib"] for run in results)
        print(f"  {engine:12} p50 {p50:6.1f} us ({p50 / floor[0]:.2f}x)   p99 {p99:7.1f} us ({p99 / floor[1]:.2f}x)"
              f"   first result {first:.0f} ms   at most {memory:.0f} MiB")


def main() -> None:
    actions: dict[str, list[Callable[[argparse.Namespace], None]]] = {
        "ysb": [ysb], "latency": [latency], "all": [ysb, latency], "time-ysb": [time_ysb]}
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    parser.add_argument("what", nargs="?", default="all", choices=actions, metavar="ysb|latency|all")
    parser.add_argument("--peer", action="append", default=[], choices=["flink", "spark"],
                        help="also run this engine's Yahoo benchmark; needs PEERS_HOME and peers/setup.sh")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--small", type=int, default=2_000_000, help="events in the smaller Yahoo file")
    parser.add_argument("--large", type=int, default=10_000_000, help="events in the larger one")
    parser.add_argument("--rate", type=int, default=10_000, help="events a second in a latency run")
    parser.add_argument("--seconds", type=int, default=3, help="the measured part of a latency run")
    args = parser.parse_args()
    if args.peer and not (HOME / "build").is_dir():
        parser.error("--peer needs PEERS_HOME to name a folder that tools/bench/peers/setup.sh has filled")
    HOME.mkdir(parents=True, exist_ok=True)
    for action in actions[args.what]:
        action(args)


if __name__ == "__main__":
    main()
