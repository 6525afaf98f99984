"""Spark's answers, from a cache on disk or else from one worker process, which starts when first needed."""
import hashlib
import json
import os
import sqlite3
import subprocess
from pathlib import Path
from typing import Optional, TextIO

from tables import Json, tables_in

WORKER = Path(__file__).with_name("spark_worker.py")


class Spark:
    def __init__(self, python: Path, cache: Path) -> None:
        self.python = python
        self.worker: Optional[tuple["subprocess.Popen[str]", TextIO]] = None
        cache.parent.mkdir(parents=True, exist_ok=True)
        self.cache = sqlite3.connect(cache)
        self.cache.execute("PRAGMA synchronous = OFF")
        self.cache.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer TEXT)")

    def ask(self, request: Json) -> list[Json]:
        if not self.worker:
            # Replies have a pipe of their own, since the JVM shares the worker's standard output.
            reading, writing = os.pipe()
            command = ["nice", str(self.python), "-B", str(WORKER), str(writing)]
            self.worker = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[writing], text=True), open(reading)
            os.close(writing)
        process, replies = self.worker
        print(json.dumps(request), file=process.stdin, flush=True)
        reply = replies.readline()
        if not reply:
            raise SystemExit("fuzz-sql: Spark ended without an answer")
        return list(json.loads(reply))

    def answers(self, kind: str, texts: list[str], tables: dict[str, Json]) -> list[Json]:
        """`kind` is "queries", or "expressions" over the table `edges`. spark_worker.py describes an answer."""
        def used(text: str) -> dict[str, Json]:
            return tables_in(tables, text if kind == "queries" else "edges")

        def cached(text: str) -> Json:
            row = self.cache.execute("SELECT answer FROM answers WHERE key = ?", [keys[text]]).fetchone()
            return dict(json.loads(row[0])) if row else {}

        keys = {text: hashlib.sha256(json.dumps([text, used(text)]).encode()).hexdigest() for text in texts}
        missing = [text for text in keys if not cached(text)]
        if missing:
            fresh = self.ask({"tables": used(" ".join(missing)), kind: missing})
            with self.cache:
                self.cache.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)",
                                       [(keys[text], json.dumps(answer)) for text, answer in zip(missing, fresh)])
        return [cached(text) for text in texts]

    def close(self) -> None:
        if self.worker:
            self.worker[0].communicate()
            self.worker[1].close()
        self.cache.close()
