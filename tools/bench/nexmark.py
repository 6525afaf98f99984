"""Five Nexmark queries beside Flink. nexmark/README.md describes them."""
import functools
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterable

from runs import HERE, HOME, TOCSIN, helper
from workload import Workload, jvm, process_seconds

QUERIES = {"q2": "selection", "q5": "hot-items", "q7": "highest-bid", "q8": "new-users", "q11": "sessions"}


def data_of(events: int) -> Path:
    folder = HOME / "nexmark" / str(events)
    if not folder.exists():
        partial = folder.with_suffix(".part")
        partial.mkdir(parents=True, exist_ok=True)
        subprocess.run([helper("nexmark_gen"), str(events), partial], check=True)
        partial.rename(folder)
    return folder


def check(engine: str, query: str, events: int, lines: Iterable[str]) -> None:
    expected = data_of(events) / f"{query}.csv"
    if sorted(lines) != sorted(expected.read_text().splitlines()):
        sys.exit(f"{engine}'s results differ from {expected}")


def tocsin_seconds(query: str, events: int) -> float:
    data = data_of(events)
    with tempfile.TemporaryDirectory(dir=HOME) as out:
        seconds = process_seconds(data / "events.jsonl", [TOCSIN, "run", HERE / "nexmark" / f"{query}.toml"],
                                  {"NEXMARK_DATA": str(data), "NEXMARK_OUT": out})
        rows = map(json.loads, Path(out, "results.jsonl").read_text().splitlines())
        check("Tocsin", query, events, (",".join(map(str, row.values())) for row in rows))
    return seconds


def flink_seconds(query: str, events: int) -> float:
    data = data_of(events)
    with tempfile.TemporaryDirectory(dir=HOME) as out:
        seconds = process_seconds(data / "events.jsonl", jvm("FlinkNexmark", query, data, out), {"PEERS_TMP": out})
        parts = Path(out).glob("part.*")
        check("Flink", query, events, (line for part in parts for line in part.read_text().splitlines()))
    return seconds


WORKLOADS = [Workload(f"nexmark-{name}", 2_000_000, 12_000_000, 4,
                      {"tocsin": functools.partial(tocsin_seconds, query),
                       "flink": functools.partial(flink_seconds, query)},
                      sizes={"flink": (2_000_000, 6_000_000)} if query == "q11" else None)
             for query, name in QUERIES.items()]
