"""Keeps a difference as a conformance case.

A case "with dead letters" expects nothing for the rows that Spark fails on. oracle.py cannot answer those again, since
there one failure ends the query.
"""
import json
import re
from pathlib import Path
from typing import Any

from tables import Json, narrowed, tables_in
from trial import Difference

MOST_ROWS = 3


def as_case(label: str, difference: Difference, tables: dict[str, Json]) -> tuple[Json, dict[str, Json]]:
    """The case and its tables, which are renamed since a file's cases share one set."""
    case: Json = {"name": label} | difference.case
    tables = tables_in(tables, case["sql"])
    if "error" in case:
        del case["error"]
        case["expect"] = []
    if difference.expression:
        ids = {n for n, _, _ in difference.rows()[:MOST_ROWS]} or {0}
        tables = {"edges": narrowed(tables["edges"], case["sql"], ids)}
        if "expect" in case:
            case["expect"] = [row for row in case["expect"] if row["id"] in ids]
            if len(case["expect"]) < len(ids):
                case["name"] += " with dead letters"
    suffix = label.replace(" ", "_")
    for name in tables:
        case["sql"] = re.sub(rf"\b{name}\b", f"{name}_{suffix}", case["sql"])
    return case, {f"{name}_{suffix}": table for name, table in tables.items()}


def record(path: Path, label: str, difference: Difference, tables: dict[str, Json]) -> None:
    def dump(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False)

    suite = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {"tables": {}, "cases": []}
    case, tables = as_case(label, difference, tables)
    if tables.keys() & suite["tables"].keys():
        return
    table_lines = ",\n".join(f"  {dump(name)}: {dump(table)}" for name, table in (suite["tables"] | tables).items())
    case_lines = ",\n".join(f"  {dump(each)}" for each in suite["cases"] + [case])
    path.write_text(f'{{"tables": {{\n{table_lines}\n }},\n "cases": [\n{case_lines}\n ]}}\n', encoding="utf-8")
