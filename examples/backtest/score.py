#!/usr/bin/env python3
"""Replays labelled series through a topology, and prints a Markdown table of what its alerts hit and missed."""
import argparse
import csv
import json
import subprocess
import sys
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

HERE = Path(__file__).resolve().parent
COLUMNS = ["Series", "Windows", "Hit", "Missed", "Alerts", "False alarms", "Days", "Time firing"]


@dataclass(frozen=True)
class Span:
    start: datetime
    end: datetime

    def holds(self, moment: datetime) -> bool:
        return self.start <= moment <= self.end

    @property
    def days(self) -> float:
        return (self.end - self.start).total_seconds() / 86400


@dataclass(frozen=True)
class Result:
    name: str
    extent: Span
    windows: list[Span]
    alerts: list[Span]

    def first_alert(self, window: Span) -> datetime | None:
        """An alert that was already firing when the window began is no hit: it told nobody anything new."""
        return min((alert.start for alert in self.alerts if window.holds(alert.start)), default=None)

    @property
    def hits(self) -> int:
        return sum(self.first_alert(window) is not None for window in self.windows)

    @property
    def false_alarms(self) -> int:
        return sum(not any(window.holds(alert.start) for window in self.windows) for alert in self.alerts)


def read_time(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)


def read_extent(series: Path) -> Span:
    with series.open(newline="") as file:
        times = [read_time(row["timestamp"]) for row in csv.DictReader(file)]
    return Span(min(times), max(times))


def replay(tocsin: str, topology: Path, series: Path, end: datetime) -> list[Span]:
    """Each alert from its firing to its resolution, or to `end` if it never resolves."""
    done = subprocess.run([tocsin, "run", str(topology), "--json", "--replay", f"metric={series}"],
                          stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode != 0:
        raise ValueError(f"the replay of {series} failed:\n{done.stderr}")
    if json.loads(done.stderr.splitlines()[-1])["dead_letters"]:
        raise ValueError(f"the rule did not judge every row of {series}:\n{done.stderr}")
    latest = {row["id"]: row for row in map(json.loads, done.stdout.splitlines())}
    return [Span(read_time(row["starts_at"]), read_time(row["ends_at"]) if row["ends_at"] else end)
            for row in latest.values()]


def score(tocsin: str, topology: Path, folder: Path) -> list[Result]:
    results = []
    for name, labels in sorted(json.loads((folder / "combined_windows.json").read_text()).items()):
        series = folder / name
        extent = read_extent(series)
        windows = [Span(read_time(start), read_time(end)) for start, end in labels]
        results.append(Result(series.stem, extent, windows, replay(tocsin, topology, series, extent.end)))
    if not results:
        raise ValueError(f"{folder / 'combined_windows.json'} names no series")
    return results


def totals(name: str, results: list[Result]) -> list[str]:
    windows = sum(len(result.windows) for result in results)
    hits = sum(result.hits for result in results)
    alerts = [alert for result in results for alert in result.alerts]
    false_alarms = sum(result.false_alarms for result in results)
    days = sum(result.extent.days for result in results)
    firing = sum(alert.days for alert in alerts) / days if days else 0
    return [name, *map(str, (windows, hits, windows - hits, len(alerts), false_alarms)), f"{days:.0f}", f"{firing:.1%}"]


def outcome(result: Result, window: Span) -> list[str]:
    first = result.first_alert(window)
    return [result.name, f"{window.start:%F %R}", f"{window.end:%F %R}", f"{first:%F %R}" if first else "missed"]


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds combined_windows.json, and the series that it names")
    parser.add_argument("--topology", type=Path, default=HERE / "zscore.toml", help="its source must be named metric")
    parser.add_argument("--tocsin", default=str(HERE.parents[1] / "build" / "tocsin"), help="the program to run")
    arguments = parser.parse_args()
    try:
        results = score(arguments.tocsin, arguments.topology, arguments.folder)
    except (OSError, ValueError) as error:
        sys.exit(f"score.py: {error}")
    print(table(COLUMNS, [*(totals(result.name, [result]) for result in results), totals("All", results)]))
    print()
    print(table(["Series", "Window from", "To", "First alert"],
                [outcome(result, window) for result in results for window in result.windows]))


if __name__ == "__main__":
    main()
