"""Rows with every type that Parquet holds, at their edges, and with NULL at each depth."""
import base64
import random
from datetime import datetime, timedelta
from typing import Any

SCHEMA = ("n BIGINT, flag BOOLEAN, small INT, large BIGINT, ratio DOUBLE, text STRING, raw BINARY, ts TIMESTAMP, "
          "born DATE, ports ARRAY<INT>, tags MAP<STRING,STRING>, peer STRUCT<ip:STRING,seen:TIMESTAMP>, "
          "hops ARRAY<STRUCT<at:TIMESTAMP,costs:MAP<STRING,ARRAY<DOUBLE>>>>, grid ARRAY<ARRAY<BIGINT>>, "
          "day DATE, site STRING")
PARTITIONS = ["day", "site"]
SITES = ["oslo", "a/b=c", "50% ü", None]
TEXTS = ["", "plain", "it's \"quoted\"\\", "line\nbreak\0", "żółć 日本 🔔", "x" * 300]
RATIOS = [0.0, 0.1, -1.5e300, 5e-324, "NaN", "Infinity", "-Infinity"]
STAMPS = ["0001-01-01T00:00:00Z", "1582-10-10T12:00:00Z", "1969-12-31T23:59:59.999999Z", "9999-12-31T23:59:59.999999Z"]


def event(n: int) -> dict[str, Any]:
    chance = random.Random(n)

    def one_of(*values: Any) -> Any:
        return None if chance.random() < 0.1 else chance.choice(values)

    def stamp() -> Any:
        recent = datetime(2025, 3, 1) + timedelta(microseconds=chance.randrange(10**13))
        return one_of(chance.choice(STAMPS), recent.isoformat() + "Z")

    def some() -> range:
        return range(chance.randrange(4))

    def hop() -> Any:
        costs = {f"k{key}": one_of([one_of(*RATIOS) for _ in some()]) for key in some()}
        return one_of({"at": stamp(), "costs": one_of(costs)})

    return {
        "n": n, "flag": one_of(True, False), "small": one_of(-2**31, 2**31 - 1, n),
        "large": one_of(-2**63, 2**63 - 1, n * 10**9), "ratio": one_of(chance.choice(RATIOS), chance.random()),
        "text": one_of(*TEXTS), "raw": one_of(base64.b64encode(chance.randbytes(chance.randrange(20))).decode()),
        "ts": stamp(), "born": one_of("0001-01-01", "1969-12-31", "2024-02-29", "9999-12-31"),
        "ports": one_of([one_of(0, 443) for _ in some()]),
        "tags": one_of({f"k{key}": one_of(*TEXTS) for key in some()}),
        "peer": one_of({"ip": one_of("192.0.2.1"), "seen": stamp()}), "hops": one_of([hop() for _ in some()]),
        "grid": one_of([one_of([one_of(n) for _ in some()]) for _ in some()]),
        "day": chance.choice(["2025-03-01", "2025-03-02"]), "site": chance.choice(SITES)}
