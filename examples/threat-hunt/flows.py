#!/usr/bin/env python3
"""Prints one day of made-up network flows as JSON lines. A date always gives the same flows."""
import argparse
import json
import random
from datetime import date, datetime, time, timedelta
from typing import Iterator

HOUR = 3600
Call = tuple[float, str, str]  # Seconds into the day, source, destination.


def ordinary(chance: random.Random, count: int) -> Iterator[Call]:
    for _ in range(count):
        src, dst = f"192.0.2.{chance.randint(1, 50)}", f"198.51.100.{chance.randint(1, 20)}"
        yield chance.uniform(0, 24 * HOUR - 1), src, dst


def planted(chance: random.Random) -> Iterator[Call]:
    yield 9 * HOUR, "192.0.2.11", "203.0.113.7"  # On the list.
    yield 14 * HOUR, "192.0.2.23", "203.0.113.200"  # Not on the list yet.
    for second in range(10 * HOUR, 16 * HOUR, 300):  # On no list, but as regular as a clock.
        yield second + chance.uniform(-2, 2), "192.0.2.42", "198.51.100.99"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("day", type=date.fromisoformat, help="a day in the past, such as 2025-03-01")
    parser.add_argument("--count", type=int, default=5000, help="ordinary flows (default: 5000)")
    args = parser.parse_args()
    chance = random.Random(args.day.toordinal())
    for second, src, dst in sorted([*planted(chance), *ordinary(chance, args.count)]):
        stamp = datetime.combine(args.day, time()) + timedelta(seconds=second)
        print(json.dumps({"ts": stamp.isoformat(timespec="milliseconds") + "Z", "src": src, "dst": dst,
                          "port": chance.choice([80, 443, 443]), "bytes": int(chance.lognormvariate(8, 2))}))


if __name__ == "__main__":
    main()
