"""The pause of a reload while a query holds many keys, as a sender sees it: the longest round trip of a probe."""
import argparse
import json
import os
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import IO, Iterator

from runs import TOCSIN, free_ports

TOPOLOGY = """{checkpoint}
sources.events = {{type = "tcp", listen = "{port}", schema = "k STRING, n INT"}}
alerts.high = {{from = "totals", by = ["k"], when = "seen > {threshold}"}}
sinks.out = {{type = "stdout", from = "totals"}}
sinks.pages = {{type = "file", path = "pages.jsonl", from = "high"}}
[queries.totals]
sql = "SELECT k, count(*) AS seen, max(n) AS n FROM events WHERE n > {floor} GROUP BY k HAVING max(n) > 0"
mode = "update"
ttl = "1d"
"""
# What each round changes: a rule after the query, or the query that holds the keys.
EDITS = {"another node": "threshold", "the query itself": "floor"}


class Prober:
    """Sends one row at a time through the query, and checks that each is counted once."""

    def __init__(self, sender: socket.socket, rows: IO[bytes]) -> None:
        self.sender, self.rows, self.count = sender, rows, 0

    def round_trip(self) -> float:
        began = time.perf_counter()
        self.sender.sendall(b'{"k": "probe", "n": 1}\n')
        self.count += 1
        if json.loads(self.rows.readline())["seen"] != self.count:
            raise SystemExit("a record was lost or repeated")
        return time.perf_counter() - began

    def longest_while(self, thread: threading.Thread) -> float:
        """It goes on for a moment afterwards, while the old plan is freed and state is read back."""
        thread.start()
        longest, until = 0.0, float("inf")
        while time.monotonic() < until:
            longest = max(longest, self.round_trip())
            time.sleep(0.001)
            until = until if thread.is_alive() else min(until, time.monotonic() + 0.5)
        return longest


def connect(port: int, job: subprocess.Popen[bytes]) -> socket.socket:
    while job.poll() is None:
        try:
            sender = socket.create_connection(("127.0.0.1", port))
        except ConnectionRefusedError:
            time.sleep(0.01)
            continue
        sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return sender
    raise SystemExit("the job did not start")


def measure(folder: Path, checkpoint: str, keys: int, rounds: int) -> Iterator[dict[str, object]]:
    port = int(free_ports(1)[0])
    numbers = {"threshold": 10**9, "floor": -10**6}
    env = {**os.environ, "TOCSIN_RUNTIME_DIR": str(folder / "run")}
    pauses: list[float] = []

    def write() -> None:
        (folder / "job.toml").write_text(TOPOLOGY.format(checkpoint=checkpoint, port=port, **numbers))

    def reload() -> None:
        done = subprocess.run([TOCSIN, "reload", "job", "--json"], env=env, check=True, stdout=subprocess.PIPE)
        pauses.append(json.loads(done.stdout)["pause_seconds"])

    write()
    job = subprocess.Popen([TOCSIN, "run", "job.toml", "--log-level", "error"], cwd=folder, env=env,
                           stdout=subprocess.PIPE)
    try:
        assert job.stdout
        prober = Prober(connect(port, job), job.stdout)
        prober.sender.sendall(b"".join(b'{"k": "key-%d", "n": 0}\n' % key for key in range(keys)))
        prober.round_trip()
        for edit, number in EDITS.items():
            pauses.clear()
            trips = []
            for _ in range(rounds):
                numbers[number] += 1
                write()
                trips.append(prober.longest_while(threading.Thread(target=reload)))
            if len(pauses) < rounds:
                raise SystemExit("a reload failed")
            yield {"edit": edit, "pause_ms": round(statistics.median(pauses) * 1000, 1),
                   "round_trip_ms": round(statistics.median(trips) * 1000, 1),
                   "worst_round_trip_ms": round(max(trips) * 1000, 1)}
    finally:
        job.terminate()
        job.communicate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keys", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    for mode, checkpoint in {"checkpointed": 'checkpoint.dir = "state"', "in memory": ""}.items():
        with tempfile.TemporaryDirectory() as folder:
            for figures in measure(Path(folder), checkpoint, arguments.keys, arguments.rounds):
                print(json.dumps({"state": mode, "keys": arguments.keys, **figures}), flush=True)


if __name__ == "__main__":
    main()
