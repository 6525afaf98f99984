"""A job with every kind of state, killed again and again with rows in flight, and compared with an undisturbed run."""
import json
import random
import time
from collections import Counter

from campaign import append, commits
from support import PATIENCE_S

KEYS = 400
FIRST_MS = 1_700_000_000_000
DAY_MS = 86_400_000
SMALLEST_BURST, LARGEST_BURST = 500, 4000
SOURCES = ["asks", "replies"]
SOURCE = """
type = "file"
schema = "ts TIMESTAMP, n BIGINT, k STRING, v BIGINT"
event_time = "ts"
watermark = "1s"
idle = "never"
"""
RULES = """
[queries.tumbling]
sql = "SELECT window.end, k, count(*) AS seen, sum(v) AS total FROM asks GROUP BY window(ts, '20 seconds'), k"
[queries.sliding]
sql = '''SELECT window.end, v % 10 AS digit, count(DISTINCT k) AS keys
         FROM (SELECT * FROM asks UNION ALL SELECT * FROM replies) GROUP BY window(ts, '30 seconds', '5 seconds'), 2'''
[queries.sessions]
sql = "SELECT session_window.start, k, count(*) AS seen FROM asks GROUP BY session_window(ts, '8 seconds'), k"
[queries.joined]
sql = '''SELECT a.n, r.n AS reply FROM asks a LEFT JOIN replies r
         ON a.k = r.k AND r.ts BETWEEN a.ts AND a.ts + INTERVAL 3 SECONDS'''
[queries.recent]
sql = '''SELECT n, ts, k, sum(v) OVER (PARTITION BY k ORDER BY ts RANGE INTERVAL 15 SECONDS PRECEDING) AS total
         FROM asks'''
[alerts.heavy]
from = "recent"
by = ["k"]
when = "total > 300"
for = "2s"
clear_for = "1s"
expire = "10s"
[alerts.silent]
from = "replies"
by = ["k"]
absent = "20s"
"""
RESULTS = ["tumbling", "sliding", "sessions", "joined", "recent", "heavy", "silent"]


class Ordeal:
    """One history of input, state and output."""

    def __init__(self, tocsin, seed, delivery):
        self._tocsin, self._draw, self._delivery = tocsin, random.Random(seed), delivery
        self._burst = 2 * SMALLEST_BURST
        self._events = 0
        self.tally = Counter()
        self._feed(LARGEST_BURST)

    def _feed(self, count):
        draw, asks, replies = self._draw, [], []
        for n in range(self._events, self._events + count):
            ts, key = FIRST_MS + 10 * n - draw.randrange(900), draw.randrange(KEYS)
            line = f'{{"ts":{ts},"n":{n},"k":"k{key}","v":{draw.randrange(100)}}}\n'
            asks.append(line)
            if n % 2:
                replies.append(line)
        self._events += count
        for name, lines in ("replies", replies), ("asks", asks):
            with (self._tocsin.folder / f"{name}.jsonl").open("a") as file:
                file.write("".join(lines))

    def _topology(self, top, suffix, delivery):
        sources = (f'[sources.{name}]\npath = "{name}.jsonl"\nfollow = true{SOURCE}' for name in SOURCES)
        sinks = (f'[sinks.{name}_out]\ntype = "file"\nfrom = "{name}"\npath = "{name}{suffix}.jsonl"\n'
                 f'delivery = "{delivery}"\n' for name in RESULTS)
        return self._tocsin.write("ordeal.toml", "".join([top, *sources, RULES, *sinks]))

    def _reshaped(self, is_cramped=False):
        """Each life has its own parallelism and chaining."""
        draw = self._draw
        top = f'parallelism = {draw.randint(1, 3)}\nchain = {json.dumps(draw.random() < 0.8)}\n'
        top += f'[checkpoint]\ndir = "state"\ninterval = "{draw.choice([1, 5, 20])}ms"\n'
        if is_cramped:
            top += f'[state]\nmemory = "{draw.choice([16, 64, 256])}KiB"\n'
        return self._topology(top, "", self._delivery)

    def _has_answered_all(self):
        """`recent` gives a row for each event, at once."""
        path = self._tocsin.folder / "recent.jsonl"
        if not path.exists():
            return False
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 100 * LARGEST_BURST))
            return b'{"n":%d,' % (self._events - 1) in file.read()

    def kill_as_it_starts(self):
        job = self._tocsin.start("run", self._reshaped())
        time.sleep(self._draw.uniform(0, 0.05))
        self._kill(job)
        self.tally["kills during a start"] += 1

    def kill_cramped(self):
        """With too little memory for its state it is slow, so it is killed soon after its first few writes."""
        awaited = max(commits(self._tocsin), 1) + self._draw.randint(1, 20)
        self._feed(SMALLEST_BURST)
        job = self._tocsin.start("run", self._reshaped(is_cramped=True))
        job.wait_for(lambda: commits(self._tocsin) >= awaited or self._has_answered_all())
        self.tally["kills with little memory"] += 1
        return self._kill_in_flight(job)

    def kill_at_work(self):
        """Lets it catch up and checkpoint, and kills it during the next burst. False if the burst was over by then."""
        output = self._tocsin.folder / "recent.jsonl"
        # A start's own commit only lists the nodes.
        awaited = max(commits(self._tocsin), 1) + 1
        job = self._tocsin.start("run", self._reshaped())
        self._feed(10)
        job.wait_for(lambda: commits(self._tocsin) >= awaited and self._has_answered_all())
        size = output.stat().st_size
        self._feed(self._burst)
        deadline = time.monotonic() + PATIENCE_S
        while output.stat().st_size == size and job.process.poll() is None:
            assert time.monotonic() < deadline, job.stderr
            time.sleep(0.0001)
        time.sleep(self._draw.uniform(0, 0.002))
        was_at_work = self._kill_in_flight(job)
        self._burst = max(SMALLEST_BURST, self._burst * 3 // 4) if was_at_work else min(LARGEST_BURST, self._burst * 2)
        return was_at_work

    def _kill_in_flight(self, job):
        self._kill(job)
        was_at_work = not self._has_answered_all()
        self.tally["kills with rows in flight"] += was_at_work
        return was_at_work

    def _kill(self, job):
        job.kill()
        assert job.process.returncode == -9, job.stderr
        self.tally["kills"] += 1

    def judge(self):
        """A last event, a day later, brings out all that windows, joins and alerts still hold."""
        for name in SOURCES:
            append(self._tocsin.folder / f"{name}.jsonl", [{"ts": FIRST_MS + DAY_MS, "n": -1, "k": "last", "v": 0}])
        self._tocsin.run("run", self._reshaped(), "--available-now")
        self._tocsin.run("run", self._topology("", "-undisturbed", "at-least-once"), "--available-now")
        for name in RESULTS:
            got, expected = (Counter((self._tocsin.folder / f"{name}{suffix}.jsonl").read_text().splitlines())
                             for suffix in ("", "-undisturbed"))
            assert expected, f"{name} gave nothing to compare"
            assert not list(expected - got)[:5], f"{name} lost rows"
            assert not list(got.keys() - expected.keys())[:5], f"{name} has wrong rows"
            assert self._delivery == "at-least-once" or not list(got - expected)[:5], f"{name} repeated rows"
            self.tally["rows compared"] += expected.total()
        self.tally["events"] += self._events
