"""A keyed count under rounds of kill -9, with input flowing. KILL_ROUNDS sets how many."""
import json
import os
import random
import threading
import time
from collections import Counter
from contextlib import contextmanager

from support import PATIENCE_S, wait_until

ROUNDS = int(os.environ.get("KILL_ROUNDS", "4"))
KEYS = 7
SCHEMA = 'schema = "n BIGINT, k STRING"'
FOLLOWED = f'type = "file"\npath = "in.jsonl"\nfollow = true\n{SCHEMA}'


def counting(source, sink, interval="40ms", top=""):
    """Each event gives one result, which a miscount or a repeat would show in."""
    return f"""
        {top}
        [checkpoint]
        dir = "state"
        interval = "{interval}"
        [sources.events]
        {source}
        [queries.counts]
        sql = "SELECT k, count(*) AS seen, max(n) AS n FROM events GROUP BY k"
        mode = "update"
        [sinks.out]
        from = "counts"
        {sink}
    """


def events(start, stop):
    return [{"n": n, "k": f"k{n % KEYS}"} for n in range(start, stop)]


def results(count):
    return [{"k": f"k{n % KEYS}", "seen": n // KEYS + 1, "n": n} for n in range(count)]


def append(path, rows):
    with path.open("a") as file:
        file.write("".join(json.dumps(row) + "\n" for row in rows))


def commits(tocsin):
    tally = tocsin.folder / "state" / "tocsin.commits"
    return int(tally.read_text() or 0) if tally.exists() else 0


def rows_taken(tocsin, node):
    """0 while the job does not answer."""
    stats = tocsin.start("stats", "job", "--json")
    return json.loads(stats.stdout)["nodes"][node]["in"] if stats.process.wait(PATIENCE_S) == 0 else 0


def await_rows(kafka, topic, count, job=None):
    """A commit returns a moment before readers see it."""
    (job.wait_for if job else wait_until)(lambda: len({json.dumps(row) for row in kafka.rows(topic)}) >= count)
    return kafka.rows(topic)


@contextmanager
def flowing(send):
    """Calls send(events) until the block ends. Yields a list that grows by each event sent."""
    sent, done = [], threading.Event()

    def feed():
        while not done.wait(0.005):
            batch = events(len(sent), len(sent) + 10)
            send(batch)
            sent.extend(batch)
    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        yield sent
    finally:
        done.set()
        feeder.join()


def kill_repeatedly(tocsin, topology, output_size):
    """Three rounds in four are killed after they have added output and a checkpoint; the others as they start."""
    draw = random.Random(7)
    for number in range(ROUNDS):
        size, awaited = output_size(), commits(tocsin) + 2
        job = tocsin.start("run", topology)
        if number % 4 != 2:
            job.wait_for(lambda: commits(tocsin) >= awaited and output_size() > size)
        time.sleep(draw.uniform(0, 0.12))
        job.kill()
        assert job.process.returncode == -9, job.stderr


def judge(rows, count, delivery):
    """Checks the output for `count` events, and prints the figures."""
    copies = Counter(row["n"] for row in rows)
    print(f"\n{delivery}: {count} events, {count - len(copies)} lost, {len(rows) - len(copies)} repeated")
    distinct = {json.dumps(row) for row in rows}
    assert sorted(map(json.loads, distinct), key=lambda row: row["n"]) == results(count)
    if delivery == "exactly-once":
        assert sorted(rows, key=lambda row: row["k"]) == sorted(results(count), key=lambda row: row["k"])
