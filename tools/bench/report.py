"""Saved results as Markdown tables, with each target met or missed."""
import math
import statistics
from typing import Any, Iterator

from runs import lower_quartile

Row = list[str]

LABELS = {"floor": "Floor", "floor-again": "Floor again", "stateless": "Tocsin, stateless", "keyed": "Tocsin, keyed",
          "stateless-spin": 'Tocsin, stateless, `spin = "200us"`', "keyed-spin": 'Tocsin, keyed, `spin = "200us"`',
          "keyed-pinned": "Tocsin, keyed, `cpus`", "flink-stateless": "Flink, stateless", "flink-keyed": "Flink, keyed",
          "spark-realtime": "Spark real-time, stateless"}
# A row and an engine's targets: a percentile, and the most that it may be as a multiple of another engine's.
LATENCY_TARGETS = {("latency", "stateless"): [("p50", 1.15, "floor"), ("p99", 1.5, "floor")],
                   ("latency", "keyed"): [("p50", 1.5, "floor"), ("p99", 2.5, "floor")],
                   ("latency-busy", "keyed"): [("p99", 0.2, "flink-keyed")]}
MOST_RESIDENT_MIB, MOST_FIRST_RESULT_MS, MOST_IDLE_CORES = 30, 50, 0.005


def print_table(caption: str, heads: Row, rows: list[Row]) -> None:
    if rows:
        print(f"{caption}\n")
        for cells in heads, ["---"] * len(heads), *rows:
            print(f"| {' | '.join(cells)} |")
        print()


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def spread(figure: float, values: list[float], form: str) -> str:
    return f"{figure:{form}} ({min(values):{form}} to {max(values):{form}})" if len(values) > 1 else f"{figure:{form}}"


def percentile(runs: list[Any], rank: str) -> float:
    return lower_quartile([run["latency_us"][rank] for run in runs])


def millions_a_second(sizes: list[int], seconds: list[float]) -> float:
    """Not a number if noise made the larger run the faster."""
    return (sizes[1] - sizes[0]) / 1e6 / (seconds[1] - seconds[0]) if seconds[1] > seconds[0] else math.nan


def steady_rate(result: Any) -> float:
    return millions_a_second(result["sizes"], [statistics.median(sized) for sized in zip(*result["seconds"])])


def rate_cell(result: Any) -> str:
    if math.isnan(steady_rate(result)):
        return "lost in the noise"
    each = [millions_a_second(result["sizes"], seconds) for seconds in result["seconds"]]
    return spread(steady_rate(result), [rate for rate in each if rate > 0], ".3f" if steady_rate(result) < 1 else ".2f")


def throughput_rows(name: str, figures: Any) -> Iterator[Row]:
    (_, own), *others = figures["engines"].items()
    if not others:
        yield [name, rate_cell(own), "", "", "", ""]
    for other, result in others:
        ratio, target = steady_rate(own) / steady_rate(result), figures["target"]
        judged = f"{target:g}: {verdict(ratio >= target)}" if other == figures["against"] and ratio > 0 else ""
        yield [name, rate_cell(own), other, rate_cell(result), f"{ratio:.2f}" if ratio > 0 else "", judged]


def latency_rows(name: str, engines: dict[str, list[Any]]) -> Iterator[Row]:
    for engine, runs in engines.items():
        cells = [spread(percentile(runs, rank), [run["latency_us"][rank] for run in runs], ",.0f")
                 for rank in ("p50", "p99")]
        ratios = ", ".join(f"{percentile(runs, rank) / percentile(engines['floor'], rank):.2f}"
                           for rank in ("p50", "p99"))
        targets = []
        for rank, most, other in LATENCY_TARGETS.get((name, engine), []):
            if other in engines:
                ratio = percentile(runs, rank) / percentile(engines[other], rank)
                shown = "" if other == "floor" else f" of Flink's, at {ratio:.2f}"
                targets.append(f"{rank} {most:g}{shown}: {verdict(ratio <= most)}")
        cores = statistics.median(run["engine_cores"] for run in runs)
        yield [f"{runs[0]['rate']:,}", LABELS[engine], *cells, ratios, f"{cores:.2f}", "; ".join(targets)]


def by_rate(runs: list[Any]) -> dict[int, list[Any]]:
    return {rate: [run for run in runs if run["rate"] == rate] for rate in sorted({run["rate"] for run in runs})}


def load_rows(engines: dict[str, list[Any]]) -> Iterator[Row]:
    swept = [by_rate(runs) for runs in engines.values()]
    for rate in swept[0] if swept else []:
        yield [f"{rate:,}", *(f"{percentile(runs[rate], 'p50'):,.0f}, {percentile(runs[rate], 'p99'):,.0f}"
                              for runs in swept)]


def footprint_rows(results: dict[str, Any]) -> Iterator[Row]:
    for engine, runs in results.get("footprint", {}).items():
        resident, waits = max(run["peak_rss_mib"] for run in runs), [run["first_result_ms"] for run in runs]
        wait, is_own = statistics.median(waits), not engine.startswith("flink")
        yield [LABELS[engine], "Peak resident MiB", f"{resident:.0f}",
               f"{MOST_RESIDENT_MIB}: {verdict(resident <= MOST_RESIDENT_MIB)}" if is_own else ""]
        yield [LABELS[engine], "Launch to first result, ms", spread(wait, waits, ",.0f"),
               f"{MOST_FIRST_RESULT_MS}: {verdict(wait <= MOST_FIRST_RESULT_MS)}" if is_own else ""]
    if "idle" in results:
        yield [LABELS["keyed"], "Share of a core with no input", f"{results['idle']:.3%}",
               f"{MOST_IDLE_CORES:.1%}: {verdict(results['idle'] < MOST_IDLE_CORES)}"]


def thread_rows(jobs: list[Row]) -> Iterator[Row]:
    """Each form has a job of one rule, and then one of many."""
    for one, many in zip(jobs[::2], jobs[1::2]):
        yield [*one, ""]
        yield [*many, f"no more threads: {verdict(int(many[2]) <= int(one[2]))}"]


def write(results: dict[str, Any]) -> None:
    workloads = {name: saved for name, saved in results.items() if isinstance(saved, dict) and "target" in saved}
    print_table("Millions of records a second: the slope between median times at two sizes, and single runs' range.",
                ["Workload", "Tocsin", "Against", "Its rate", "Ratio", "Target"],
                [row for name, figures in workloads.items() for row in throughput_rows(name, figures)])
    heads = ["Events a second", "Engine", "p50", "p99", "Times the floor's", "Cores", "Target"]
    print_table("Latency in µs: the lower quartile of interleaved runs, and their range.", heads,
                [row for name in ("latency", "latency-busy", "latency-quiet")
                 for row in latency_rows(name, results.get(name, {}))])
    print_table("Spinning and pinning, likewise.", heads[:-1],
                [row[:-1] for row in latency_rows("tuning", results.get("tuning", {}))])
    print_table("From a program's push to its callback, likewise. The floor is two threads and a condition variable.",
                heads[:-1], [row[:-1] for row in latency_rows("push", results.get("push", {}))])
    load = results.get("load", {})
    print_table("p50 and p99 in µs, against load.", [heads[0], *(LABELS[name] for name in load)], list(load_rows(load)))
    print_table("Footprint on the latency job.", ["Engine", "Measure", "Figure", "Target"],
                list(footprint_rows(results)))
    print_table("Footprint against the number of rules.",
                ["Form", "Rules", "Threads", "Resident memory", "Launch to first result", "Target"],
                list(thread_rows(results.get("rules-threads", []))))
