"""Compares Tocsin with Spark on generated queries. A seed fixes a query, its rows, parallelism and chaining.

A row that Spark fails on must be a dead letter here, and a query that either refuses must be refused by both. Each
difference is shrunk and printed, and the exit status is 1 unless known.py lists them all. No row is late, since the
answers are those of Spark's batch engine.
"""
import argparse
import itertools
import json
import os
import sys
from collections import Counter
from pathlib import Path
from random import Random
from typing import Union

from cases import record
from expressions import Node, expression
from known import excuse
from queries import Query, query
from spark_client import Spark
from tables import Json, make_tables, narrowed
from trial import CONFORMANCE, Difference, Trial

BUILD = Path(__file__).resolve().parents[2] / "build"
SEEDS_PER_TABLES = 100  # Seeds that share their rows go to Spark together.
EXPRESSION_SHARE = 0.7


def generate(seed: int) -> tuple[str, Union[Node, Query], argparse.Namespace]:
    random = Random(seed)
    layout = argparse.Namespace(parallelism=random.randint(1, 4), no_chain=random.random() < 0.5)
    if random.random() < EXPRESSION_SHARE:
        return *expression(random), layout
    return *query(random), layout


def show(seed: int, family: str, found: Difference, trial: Trial) -> None:
    def dump(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    print(f"seed {seed} ({family}, {found.case['mode']}): {found.expression or found.case['sql']}")
    if found.expression and "expect" in found.case and "expect" in found.ours:
        for n, want, got in found.rows()[:2]:
            [row] = narrowed(trial.tables["edges"], f"id {found.expression}", {n})["rows"]
            print(f"    on {dump(row)}: Spark {dump(want or 'fails')}, we {dump(got or 'fail')}")
    else:
        print(f"    {found.why}")


class Campaign:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.spark = args, Spark(args.spark, args.cache)
        self.families: Counter[str] = Counter()
        self.outcomes: Counter[str] = Counter()

    def try_seeds(self, seeds: list[int], tables: dict[str, Json]) -> None:
        drawn = {seed: each for seed in seeds if self.args.family in (each := generate(seed))[0]}
        subjects = [subject for _, subject, _ in drawn.values()]
        answers = self.spark.answers("expressions", [s.shown() for s in subjects if isinstance(s, Node)], tables)
        answers += self.spark.answers("queries", [str(s) for s in subjects if isinstance(s, Query)], tables)
        self.outcomes["Spark refused"] += sum("reject" in answer for answer in answers)
        self.outcomes["Spark gave no row"] += sum(not each.get("expect") and "reject" not in each for each in answers)
        for seed, (family, subject, layout) in drawn.items():
            trial = Trial(self.spark, tables, self.args.tocsin, layout)
            found = trial.smallest_expression(subject) if isinstance(subject, Node) else trial.smallest_query(subject)
            self.families[family] += 1
            if not found:
                self.outcomes["agreed"] += 1
            elif known := excuse(found):
                self.outcomes[f"documented: {known}"] += 1
            else:
                self.outcomes["differed"] += 1
                show(seed, family, found, trial)
                if self.args.record:
                    record(self.args.record, f"seed {seed}", found, tables)

    def run(self) -> int:
        seeds = range(self.args.seed, self.args.seed + self.args.count)
        try:
            for number, group in itertools.groupby(seeds, lambda seed: seed // SEEDS_PER_TABLES):
                self.try_seeds(list(group), make_tables(number))
                sys.stdout.flush()
        finally:
            self.spark.close()
        print(f"seeds {seeds.start} to {seeds.stop - 1}: " + ", ".join(f"{n} {family}" for family, n in
                                                                       self.families.most_common()))
        for outcome, count in sorted(self.outcomes.items()):
            print(f"{count:7} {outcome}")
        return 1 if self.outcomes["differed"] or not self.families else 0


def main() -> int:
    home = os.environ.get("PEERS_HOME")
    parser = argparse.ArgumentParser(prog="tools/dev fuzz-sql", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed (default: 0)")
    parser.add_argument("--count", type=int, default=2000, help="how many seeds (default: 2000)")
    parser.add_argument("--family", default="", metavar="TEXT", help="only the families whose name contains this")
    parser.add_argument("--spark", type=Path, default=home and Path(home) / "spark" / "bin" / "python",
                        metavar="PYTHON", help="a Python with pyspark 4.1 (default: $PEERS_HOME/spark/bin/python)")
    parser.add_argument("--tocsin", type=Path, default=BUILD / "tocsin", metavar="PROGRAM")
    parser.add_argument("--cache", type=Path, default=BUILD / "spark-answers.db", metavar="FILE")
    parser.add_argument("--record", type=Path, nargs="?", const=CONFORMANCE / "generated.json", metavar="FILE",
                        help="add each difference to this file of cases (default: tests/conformance/generated.json)")
    args = parser.parse_args()
    if not args.spark or not args.spark.is_file():
        parser.error("no Spark: give --spark, or set PEERS_HOME to a folder that tools/bench/peers/setup.sh has filled")
    if not args.tocsin.is_file():
        parser.error(f"{args.tocsin} is missing: run tools/dev build")
    return Campaign(args).run()


if __name__ == "__main__":
    sys.exit(main())
