"""The two plots of docs/performance.md. They have no background, and colours that show on light and dark pages."""
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from report import LABELS, by_rate, percentile

INK = "#7d8590"
COLOURS = {"floor": INK, "stateless": "#2ea043", "keyed": "#2f81f7", "flink-stateless": "#c69026",
           "flink-keyed": "#e5534b", "spark-realtime": "#a371f7"}
RANKS = [50, 75, 90, 95, 99, 99.9]
STYLE = f"""
set terminal svg size 720,340 font "sans-serif,13"
set border 3 linecolor "{INK}"
set tics nomirror textcolor "{INK}"
set grid ytics linetype 1 linewidth 0.3 linecolor "{INK}"
set key outside right top Left reverse textcolor "{INK}"
set logscale xy
unset mxtics
unset mytics
set ytics ("10 µs" 10, "30 µs" 30, "100 µs" 100, "300 µs" 300, "1 ms" 1e3, "3 ms" 3e3, "10 ms" 1e4, "30 ms" 3e4, \\
           "100 ms" 1e5, "1 s" 1e6, "10 s" 1e7)
"""


class Line(NamedTuple):
    title: str
    engine: str
    points: list[tuple[float, float]]
    is_dashed: bool = False


def plot(path: Path, axis: str, ticks: dict[str, float], lines: list[Line]) -> None:
    script = [STYLE, f'set xlabel "{axis}" textcolor "{INK}"',
              f"set xrange [{min(ticks.values())}:{max(ticks.values())}]",
              "set xtics (" + ", ".join(f'"{label}" {place}' for label, place in ticks.items()) + ")",
              "plot " + ", ".join(f'"-" title "{line.title}" with linespoints linewidth 2 pointtype 7 pointsize 0.5 '
                                  f'dashtype {1 + line.is_dashed} linecolor "{COLOURS[line.engine]}"'
                                  for line in lines)]
    for line in lines:
        script += [*(f"{x} {y}" for x, y in line.points), "e"]
    drawn = subprocess.run(["gnuplot"], input="\n".join(["set encoding utf8", *script, ""]), stdout=subprocess.PIPE,
                           encoding="utf-8", check=True).stdout
    # Gnuplot's title would be shown as a tooltip.
    drawn = re.sub(r"<(title|desc)>.*?</\1>|\t", "", drawn)
    path.write_text(re.sub(r"\s*\n", "\n", drawn), encoding="utf-8")
    print(f"drew {path}", file=sys.stderr)


def draw(results: dict[str, Any], folder: Path) -> None:
    if "latency" in results:
        places = {f"p{rank}": 100 / (100 - rank) for rank in RANKS}
        plot(folder / "latency-percentiles.svg", "Percentile, at 10,000 events a second", places,
             [Line(LABELS[engine], engine, [(place, percentile(runs, rank)) for rank, place in places.items()])
              for engine, runs in results["latency"].items() if engine in COLOURS])
    if "load" in results:
        swept = {engine: by_rate(runs) for engine, runs in results["load"].items()}
        plot(folder / "latency-load.svg", "Thousands of events a second",
             {f"{rate // 1000}": rate for rate in swept["floor"]},
             [Line(f"{LABELS[engine]}: {rank}", engine,
                   [(rate, percentile(runs, rank)) for rate, runs in rates.items()], rank == "p50")
              for engine, rates in swept.items() for rank in ("p99", "p50")])
