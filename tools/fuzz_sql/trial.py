"""Runs one query on both engines, and shrinks it if they differ."""
import argparse
import importlib
import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Optional

from expressions import Node
from queries import Query
from spark_client import Spark
from tables import Json, tables_in

CONFORMANCE = Path(__file__).resolve().parents[2] / "tests" / "conformance"
sys.path.append(str(CONFORMANCE))
runner = importlib.import_module("run")

PATIENCE_S = 60
FRACTION = re.compile(r'(T\d\d:\d\d:\d\d)(?:\.0+|(\.\d*[1-9])0*)Z"')


@dataclass
class Difference:
    case: Json  # As a conformance case, with Spark's answer.
    ours: Json  # "expect" and "log", or "reject", or "crash".
    why: str
    expression: str = ""
    # Spark's answers for the expression's arguments.
    arguments: list[Json] = field(default_factory=list)

    def rows(self) -> list[tuple[int, Optional[Json], Optional[Json]]]:
        """Of an expression, each (id, Spark's row, our row) that differs. A row that failed is None."""
        want, got = ({row["id"]: row for row in side.get("expect", [])} for side in (self.case, self.ours))
        return [(n, want.get(n), got.get(n)) for n in sorted(want.keys() | got.keys())
                if unequal([got.get(n)], [want.get(n)])]


def unequal(got: list[Any], want: list[Any]) -> Optional[str]:
    """As the conformance runner compares, but also for years that Python's datetime cannot hold."""
    got, want = (json.loads(FRACTION.sub(r'\1\2Z"', json.dumps(rows)).replace('Z"', 'z"')) for rows in (got, want))
    why: Optional[str] = runner.difference(got, want)
    return why


@dataclass
class Trial:
    spark: Spark
    tables: dict[str, Json]
    tocsin: Path
    layout: argparse.Namespace  # parallelism and no_chain

    def run(self, case: Json) -> Json:
        with tempfile.TemporaryDirectory() as scratch:
            topology = runner.write_topology(Path(scratch), tables_in(self.tables, case["sql"]), case, self.layout)
            try:
                done = subprocess.run([self.tocsin, "run", topology], capture_output=True, timeout=PATIENCE_S)
            except subprocess.TimeoutExpired:
                return {"crash": f"no answer in {PATIENCE_S} s"}
        log = done.stderr.decode(errors="replace").strip()
        if located := done.returncode == 2 and re.search(r"case\.toml:\d+:\d+: (.*)", log):
            return {"reject": located[1]}
        if done.returncode:
            return {"crash": f"exit {done.returncode}: {log[-600:]}"}
        try:
            rows = [json.loads(line.decode()) for line in done.stdout.splitlines()]
        except ValueError as error:
            return {"crash": f"the output is not JSON: {error}"}
        if case["mode"] == "update":
            rows = list({json.dumps([row.get(name) for name in case["key"]]): row for row in rows}.values())
        return {"expect": rows, "log": log}

    def compare(self, case: Json) -> Optional[Difference]:
        ours = self.run(case)
        why: Optional[str]
        if "crash" in ours:
            why = ours["crash"]
        elif "reject" in case:
            why = None if "reject" in ours else f"Spark refuses it: {case['reject']}"
        elif "reject" in ours:
            why = None if "error" in case else f"we refuse it: {ours['reject']}"
        elif "error" in case:
            why = f"Spark fails: {case['error']}" if ours["expect"] else None
        else:
            why = unequal(ours["expect"], case["expect"])
        return Difference(case, ours, why) if why else None

    def expression(self, node: Node) -> Optional[Difference]:
        text = node.shown()
        [answer] = self.spark.answers("expressions", [text], self.tables)
        if type_name := answer.pop("type", None):
            answer["expect"] = [row | {"type": type_name} for row in answer["expect"]]
        found = self.compare({"sql": f"SELECT id, {text} AS v, typeof({text}) AS type FROM edges", "mode": "append"}
                             | answer)
        if found:
            found.expression = text
        return found

    def smallest_expression(self, node: Node) -> Optional[Difference]:
        whole = self.expression(node)
        if not whole:
            return None
        parts = sorted((part for part in node.descendants() if not part.variables), key=lambda part: len(str(part)))
        self.spark.answers("expressions", [part.shown() for part in parts], self.tables)
        for part in parts:
            if found := self.expression(part):
                whole, node = found, part
                break
        arguments = [str(part) for part in node.children() if not part.variables]
        whole.arguments = self.spark.answers("expressions", arguments, self.tables)
        return whole

    def smallest_query(self, query: Query) -> Optional[Difference]:
        [answer] = self.spark.answers("queries", [str(query)], self.tables)
        key = {"key": query.key} if query.mode == "update" else {}
        whole = self.compare({"sql": str(query), "mode": query.mode} | key | answer)
        return whole and next(filter(None, map(self.smallest_query, query.smaller())), whole)
