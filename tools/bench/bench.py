"""Benchmarks, as peers/README.md defines them. Every run has checkpoints on, and its results are checked."""
import argparse
import statistics
from typing import Any, Callable

import yahoo
from answers import answers
from attached import attached
from runs import HOME, latency_run, lower_quartile


def ysb(args: argparse.Namespace) -> None:
    times: dict[str, list[list[float]]] = {engine: [] for engine in ["tocsin", *args.peer]}
    for _ in range(args.runs):
        for engine, runs in times.items():
            runs.append([yahoo.ENGINES[engine](events) for events in (args.small, args.large)])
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
        "ysb": [ysb], "latency": [latency], "all": [ysb, latency], "attached": [attached, answers],
        "answers": [answers]}
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__,
                                     epilog="table, instructions, archive and kafka each have a --help of their own")
    parser.add_argument("what", nargs="?", default="all", choices=actions,
                        help="all: ysb and latency. attached: what top and a tap cost those, and then answers. "
                             "answers: how soon commands answer a job under load")
    parser.add_argument("--peer", action="append", default=[], choices=["flink", "spark"],
                        help="also run this engine's Yahoo benchmark; needs PEERS_HOME and peers/setup.sh")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--small", type=int, default=2_000_000, help="events in the smaller Yahoo file")
    parser.add_argument("--large", type=int, default=10_000_000, help="events in the larger one")
    parser.add_argument("--rate", type=int, default=10_000, help="events a second in a latency run")
    parser.add_argument("--seconds", type=int, default=3, help="the measured part of a latency run")
    parser.add_argument("--keys", type=int, nargs="+", default=[10_000, 1_000_000],
                        help="groups, and firing keys, in the job that answers")
    args = parser.parse_args()
    if args.peer and not (HOME / "build").is_dir():
        parser.error("--peer needs PEERS_HOME to name a folder that tools/bench/peers/setup.sh has filled")
    HOME.mkdir(parents=True, exist_ok=True)
    for action in actions[args.what]:
        action(args)


if __name__ == "__main__":
    main()
