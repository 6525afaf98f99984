"""The Yahoo Streaming Benchmark, as peers/README.md defines it: beside Flink, and messy beside tidy."""
import functools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from runs import HERE, HOME, TOCSIN, helper
from workload import Engine, Workload, jvm, process_seconds

SMALL, MIDDLE, LARGE = 2_000_000, 10_000_000, 30_000_000


def data_of(events: int, is_messy: bool = False) -> Path:
    folder = HOME / ("ysb-messy" if is_messy else "ysb") / str(events)
    if not (folder / "expected.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run([helper("ysb_gen"), str(events), folder, *["messy"] * is_messy], check=True)
    return folder


def check(engine: str, counts: list[str], data: Path) -> None:
    if sorted(counts) != (data / "expected.csv").read_text().splitlines():
        sys.exit(f"{engine}'s counts differ from {data / 'expected.csv'}")


def tocsin_seconds(events: int, is_messy: bool = False) -> float:
    data = data_of(events, is_messy)
    with tempfile.TemporaryDirectory(dir=HOME) as out:
        seconds = process_seconds(data / "events.jsonl", [TOCSIN, "run", HERE / "ysb.toml"],
                                  {"YSB_DATA": str(data), "YSB_OUT": out})
        rows = map(json.loads, Path(out, "counts.jsonl").read_text().splitlines())
    check("Tocsin", [f"{row['campaign_id']},{row['window_start']},{row['views']}" for row in rows], data)
    return seconds


def peer_seconds(job: str, events: int) -> float:
    data = data_of(events)
    with tempfile.TemporaryDirectory(dir=HOME) as scratch, tempfile.TemporaryDirectory(dir=HOME) as out:
        seconds = process_seconds(data / "events.jsonl", jvm(job, data, out), {"PEERS_TMP": scratch})
        check(job, [line for part in Path(out).glob("part*") for line in part.read_text().splitlines()], data)
    return seconds


ENGINES: dict[str, Engine] = {"tocsin": tocsin_seconds, "flink": functools.partial(peer_seconds, "FlinkYsb"),
                              "spark": functools.partial(peer_seconds, "SparkYsb")}
WORKLOADS = [
    Workload("ysb", SMALL, LARGE, 8, ENGINES, sizes={"spark": (SMALL, MIDDLE)}),
    Workload("ysb-messy", SMALL, LARGE, 0.5,
             {"messy": functools.partial(tocsin_seconds, is_messy=True), "tidy": tocsin_seconds},
             sizes={"messy": (SMALL, MIDDLE)}),
]
