"""Runs under Spark's own Python: judge.py TOCSIN FOLDER. The right rows are what Spark reads from the job's input."""
import importlib
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from events import PARTITIONS, SCHEMA

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests" / "conformance"))
oracle = importlib.import_module("oracle")


class Judge:
    def __init__(self, tocsin: str, folder: Path) -> None:
        self.tocsin, self.folder = tocsin, folder
        self.spark = oracle.start_spark(folder)
        self.input = self.read_json(folder / "in.jsonl").cache()
        self.expected = self.rows(self.input)

    def read_json(self, path: Path, schema: str = SCHEMA) -> Any:
        return self.spark.read.schema(schema).json(str(path), mode="FAILFAST")

    def rows(self, frame: Any) -> Counter[str]:
        as_text = oracle.F.to_json(oracle.F.struct(*self.input.columns), oracle.TO_JSON)
        return Counter(row[0] for row in frame.select(as_text).collect())

    def agrees(self, title: str, frame: Any) -> bool:
        if wrong_types := set(frame.dtypes) ^ set(self.input.dtypes):
            print(f"{title}: the types differ: {sorted(wrong_types)}")
            return False
        found = self.rows(frame)
        missing, extra = self.expected - found, found - self.expected
        print(f"{title}: {found.total():,} rows of {len(frame.columns)} columns, {missing.total():,} missing, "
              f"{extra.total():,} repeated or wrong", flush=True)
        for sign, rows in ("-", missing), ("+", extra):
            for row in sorted(rows)[:2]:
                print(f"  {sign} {row}")
        return not missing and not extra

    def spark_reads(self, name: str) -> bool:
        files = len(list((self.folder / name).rglob("*.parquet")))
        return self.agrees(f"Spark reads Tocsin's {files:,} {name} files",
                           self.spark.read.parquet(str(self.folder / name)))

    def tocsin_reads(self, stamps: str, partitions: list[str]) -> bool:
        """With no schema given: Tocsin must find the types too."""
        name = f"spark-{stamps}"
        self.spark.conf.set("spark.sql.parquet.outputTimestampType", stamps)
        self.input.repartition(3).write.parquet(str(self.folder / name), partitionBy=partitions)
        schema = subprocess.run([self.tocsin, "schema", name], cwd=self.folder, check=True, stdout=subprocess.PIPE,
                                text=True).stdout
        output = self.folder / f"{name}.jsonl"
        with output.open("wb") as rows:
            subprocess.run([self.tocsin, "sql", f"SELECT * FROM '{name}'"], cwd=self.folder, check=True, stdout=rows)
        return self.agrees(f"Tocsin reads Spark's {'partitioned' if partitions else 'plain'} folder, with {stamps}",
                           self.read_json(output, schema))


def main() -> int:
    judge = Judge(sys.argv[1], Path(sys.argv[2]))
    verdicts = [judge.spark_reads("plain"), judge.spark_reads("partitioned"),
                judge.tocsin_reads("INT96", []), judge.tocsin_reads("TIMESTAMP_MICROS", PARTITIONS)]
    judge.spark.stop()
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
