"""Runs under Spark's own Python, and answers one request a line: {"tables": ..., "expressions" or "queries": [...]}.

An answer is {"reject": ERROR} if Spark refuses the query, {"error": ERROR} if it fails as a whole, and otherwise
{"expect": ROWS}. An expression's answer has its "type" too, and leaves out the rows for which it fails.
"""
import importlib
import json
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests" / "conformance"))
oracle = importlib.import_module("oracle")

Json = dict[str, Any]
BATCH = 20
SETTINGS = {
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.datetime.java8API.enabled": "true",
    # Spark would otherwise raise an error of its own wherever Spark 2 parsed a time differently.
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    # Either would move a part of an expression out from under the guard that catches its failure.
    "spark.sql.alwaysInlineCommonExpr": "true",
    "spark.sql.subexpressionElimination.enabled": "false",
}


def cause(error: Exception) -> str:
    condition = error.getCondition() if isinstance(error, oracle.PySparkException) else None
    if condition and not condition.startswith("_LEGACY"):
        return str(condition)
    return " ".join(str(error).strip().splitlines()[:2])[:200]


def guarded(expression: str) -> str:
    """The value as JSON, or NULL where it fails: try_to_binary catches whatever its argument throws."""
    options = ", ".join(f'"{text}"' for pair in oracle.TO_JSON.items() for text in pair)
    return f"string(try_to_binary(to_json(named_struct('v', {expression}), map({options})), 'utf-8'))"


class Worker:
    def __init__(self, scratch: Path) -> None:
        self.spark, self.scratch = oracle.start_spark(scratch), scratch
        self.loaded: Json = {}
        for key, value in SETTINGS.items():
            self.spark.conf.set(key, value)

    def load(self, tables: Json) -> None:
        """Holds each table in the driver, where Spark evaluates a plain SELECT without starting a job."""
        for name, table in tables.items():
            if self.loaded.get(name) != table:
                oracle.Oracle(self.spark, self.scratch, {name: table}).register(name, streaming=False)
                frame = self.spark.table(name)._jdf
                local = self.spark._jsparkSession.createDataFrame(frame.collectAsList(), frame.schema())
                local.createOrReplaceTempView(name)
                self.loaded[name] = table

    def query(self, sql: str) -> Json:
        try:
            frame = self.spark.sql(sql)
        except Exception as error:
            return {"reject": cause(error)}
        try:
            return {"expect": oracle.collect(frame)}
        except Exception as error:
            return {"error": cause(error)}

    def expressions(self, batch: list[str], source: str = "edges") -> list[Json]:
        columns = ", ".join(f"typeof({each}) AS t{n}, {guarded(each)} AS v{n}" for n, each in enumerate(batch))
        try:
            rows = self.spark.sql(f"SELECT id, {columns} FROM {source}").collect()
        except Exception as error:
            if len(batch) == 1:
                return [{"error": cause(error)}]
            return [answer for each in batch for answer in self.expressions([each], source)]
        return [{"type": rows[0][f"t{n}"],
                 "expect": [{"id": row.id} | json.loads(row[f"v{n}"]) for row in rows if row[f"v{n}"]]}
                for n in range(len(batch))]

    def row_by_row(self, batch: list[str]) -> list[Json]:
        """Spark's map builder keeps the entries of a row that failed, so each row needs a plan of its own."""
        sources = [f"(SELECT * FROM edges WHERE id = {row['id']})" for row in self.loaded["edges"]["rows"]]
        return [answers[0] | {"expect": [row for answer in answers for row in answer["expect"]]}
                if all("expect" in answer for answer in answers) else next(a for a in answers if "error" in a)
                for answers in zip(*(self.expressions(batch, source) for source in sources))]

    def refusal(self, expression: str) -> Json:
        try:
            self.spark.sql(f"SELECT {expression} AS v FROM edges")
        except Exception as error:
            return {"reject": cause(error)}
        return {}

    def answer(self, request: Json) -> list[Json]:
        self.load(request["tables"])
        if "queries" in request:
            return [self.query(sql) for sql in request["queries"]]
        answers = {each: self.refusal(each) for each in request["expressions"]}
        accepted = [each for each in answers if not answers[each]]
        for start in range(0, len(accepted), BATCH):
            batch = accepted[start:start + BATCH]
            answers.update(zip(batch, self.expressions(batch)))
        tainted = [each for each in accepted if re.search("map|transform_keys", each)
                   and len(answers[each].get("expect", [])) < len(self.loaded["edges"]["rows"])]
        if tainted:
            answers.update(zip(tainted, self.row_by_row(tainted)))
        return [answers[each] for each in request["expressions"]]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, open(int(sys.argv[1]), "w") as replies:
        worker = Worker(Path(scratch))
        for line in sys.stdin:
            answers = worker.answer(json.loads(line))
            worker.spark.sql("SELECT 1")  # Raises if the JVM has died, so that its death is not cached as refusals.
            print(json.dumps(answers), file=replies, flush=True)
        worker.spark.stop()


if __name__ == "__main__":
    main()
