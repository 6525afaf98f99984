"""Random tables, in the form that conformance cases use."""
import re
from datetime import datetime, timedelta, timezone
from random import Random
from typing import Any, Callable

from literals import DATES, DOUBLES, INTS, LONGS, STRINGS, TIMES

Json = dict[str, Any]
START = datetime(2024, 2, 29, 23, 58, tzinfo=timezone.utc)
KEYS = ["a", "a", "a", "b", "b", "B", "", "é", None]


def edge_values(random: Random) -> Json:
    def some(values: list[Any]) -> Callable[[], Any]:
        return lambda: None if random.random() < 0.12 else random.choice(values)

    def several(values: list[Any]) -> list[Any]:
        return [[some(values)() for _ in range(random.randrange(5))] for _ in range(12)]

    def maps(values: list[Any]) -> list[Any]:
        return [{key: some(values)() for key in random.sample(["a", "b", "", "é", ","], random.randrange(4))}
                for _ in range(12)]

    pools: list[tuple[str, str, list[Any]]] = [
        ("b1 b2", "BOOLEAN", [True, False]), ("i1 i2", "INT", INTS), ("l1 l2", "BIGINT", LONGS),
        ("d1 d2", "DOUBLE", DOUBLES), ("s1 s2", "STRING", STRINGS), ("t1 t2", "TIMESTAMP", TIMES),
        ("day1", "DATE", DATES), ("ai1 ai2", "ARRAY<INT>", several(INTS[:5] + INTS[-2:])),
        ("ad1", "ARRAY<DOUBLE>", several(DOUBLES[:6] + DOUBLES[-3:])), ("as1", "ARRAY<STRING>", several(STRINGS[:14])),
        ("mi1", "MAP<STRING,INT>", maps(INTS)), ("ms1", "MAP<STRING,STRING>", maps(STRINGS)),
        ("r1", "STRUCT<a:INT,b:STRING>", [{"a": some(INTS[:3])(), "b": some(STRINGS[:4])()} for _ in range(12)])]
    columns = [(name, type_, some(values)) for names, type_, values in pools for name in names.split()]
    return {"kind": "stream", "schema": ", ".join(["id INT"] + [f"{name} {type_}" for name, type_, _ in columns]),
            "rows": [{"id": n} | {name: draw() for name, _, draw in columns} for n in range(12)]}


def events(random: Random, disorder_s: int) -> Json:
    """Rows at distinct times, many on a window's edge. None is late, so the batch answer is the stream's."""
    rows, time = [], START
    for n in range(random.randint(8, 24)):
        time += timedelta(seconds=random.choice([1, 4, 5, 5, 10, 10, 15, 30, 60, 0.5, 0.000001, 9.999999]))
        rows.append((time + timedelta(seconds=random.uniform(0, disorder_s)), {
            "id": n, "ts": time.isoformat().replace("+00:00", "Z"), "k": random.choice(KEYS),
            "n": random.choice([0, 1, 1, 2, 3, -4, 50, None]), "big": random.choice([1, 2, -2**40, 2**53 + 1, None]),
            # Sums of these are exact in any order.
            "v": random.choice([0.0, 0.25, 1.0, 1.5, -2.5, 100.0, 4096.125, None]),
            "odd": random.choice([0.0, -0.0, 1.0, 1.0, 2.0, -3.5, "NaN", "Infinity", "-Infinity", None]),
            "ok": random.choice([True, True, False, None]),
            "tags": random.choice([[], ["x"], ["x", "y"], ["y", None, "y"], None]),
            "attrs": random.choice([{}, {"p": 1}, {"p": 2, "q": None}, None])}))
    return {"kind": "stream", "event_time": "ts", "watermark": f"{disorder_s + 1}s",
            "schema": "id INT, ts TIMESTAMP, k STRING, n INT, big BIGINT, v DOUBLE, odd DOUBLE, ok BOOLEAN, "
                      "tags ARRAY<STRING>, attrs MAP<STRING,INT>",
            "rows": [row for _, row in sorted(rows, key=lambda pair: pair[0])]}


def reference(random: Random) -> Json:
    return {"kind": "static", "schema": "k STRING, n BIGINT, odd DOUBLE, team STRING",
            "rows": [{"k": random.choice(KEYS + ["z"]), "n": random.choice([0, 1, 2, 50, None]),
                      "odd": random.choice([0.0, -0.0, 1.0, "NaN", None]), "team": random.choice(["db", "web", None])}
                     for _ in range(random.randint(1, 7))]}


def make_tables(number: int) -> dict[str, Json]:
    random = Random(f"tables {number}")
    return {"edges": edge_values(random), "sorted": events(random, 0), "mixed": events(random, 30),
            "owners": reference(random)}


def tables_in(tables: dict[str, Json], sql: str) -> dict[str, Json]:
    return {name: table for name, table in tables.items() if re.search(rf"\b{name}\b", sql)}


def narrowed(table: Json, sql: str, ids: set[int]) -> Json:
    """The rows of `edges` with those ids, and only the columns that the query names."""
    columns = [column for column in table["schema"].split(", ") if re.search(rf"\b{column.split()[0]}\b", sql)]
    names = [column.split()[0] for column in columns]
    return table | {"schema": ", ".join(columns),
                    "rows": [{name: row[name] for name in names} for row in table["rows"] if row["id"] in ids]}
