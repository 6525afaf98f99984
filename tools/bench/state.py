"""Jobs with millions of keys, as docs/memory.md describes them. Results are checked, and a missed target exits 1."""
import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable

from runs import HOME, TOCSIN, free_ports, helper

MIB = 1 << 20
MOST_MEMORY_MIB = 200
MOST_COST_RATIO = 15
MOST_RECOVERY_S = 0.5
# Of the mean, from a soak's middle third to its last. Peaks depend on when a sample meets a compaction.
MOST_GROWTH = 1.2

KEYS_JOB = """
[checkpoint]
dir = "state"
[state]
memory = "{memory}"
[sources.events]
type = "file"
path = "events.jsonl"
schema = "ts TIMESTAMP, key STRING, value BIGINT"
event_time = "ts"
[queries.result]
{query}
[sinks.out]
type = "file"
from = "result"
path = "out.jsonl"
"""
# Every key has two rows, a whole pass apart, so the second finds it on disk. One key in 1,000 gives a result.
SHAPES = {
    "count": 'sql = "SELECT key FROM events GROUP BY key HAVING count(*) = 2 AND sum(value) = 0"\nmode = "update"',
    "window": 'sql = "SELECT key FROM events GROUP BY key, window(ts, \'1 day\') '
              'HAVING count(*) = 2 AND sum(value) = 0"',
    "over": 'sql = "SELECT key FROM (SELECT key, value, count(*) OVER (PARTITION BY key ORDER BY ts '
            'RANGE INTERVAL 1 DAY PRECEDING) AS n FROM events) WHERE n = 2 AND value = 0"',
}
# The first source makes the keys, of which the driver's events then use 10,000.
LIVE_JOB = """
{checkpoint}
[sources.fill]
type = "file"
path = "fill.jsonl"
follow = true
schema = "id BIGINT, key STRING, value DOUBLE, sent BIGINT"
[sources.events]
type = "tcp"
connect = "127.0.0.1:{ports[0]}"
schema = "id BIGINT, key STRING, value DOUBLE, sent BIGINT"
[queries.high]
sql = '''SELECT key, count(*) AS n, max(id) AS id, max(sent) AS sent, last(value) AS value
         FROM (SELECT * FROM fill UNION ALL SELECT * FROM events) GROUP BY key HAVING last(value) > 0.9'''
mode = "update"
[sinks.results]
type = "tcp"
from = "high"
connect = "127.0.0.1:{ports[1]}"
"""
SOAK_JOB = """
[checkpoint]
dir = "state"
[state]
memory = "{memory}"
[sources.events]
type = "rate"
rows_per_second = {rate}
[queries.keyed]
sql = "SELECT timestamp, md5(CAST(value % 2 * {rate} * 10 + value DIV 2 AS STRING)) AS key FROM events"
[queries.counts]
sql = "SELECT key, count(*) AS n FROM keyed GROUP BY key HAVING count(*) > 2"
mode = "update"
ttl = "30s"
[queries.windows]
sql = "SELECT key, count(*) AS n FROM keyed GROUP BY key, window(timestamp, '10 seconds') HAVING count(*) > 2"
[sinks.out]
type = "stdout"
from = ["counts", "windows"]
"""


def start(folder: Path, topology: str) -> "subprocess.Popen[bytes]":
    (folder / "job.toml").write_text(topology)
    with (folder / "log").open("wb") as log:
        return subprocess.Popen([TOCSIN, "run", "job.toml"], cwd=folder, stdout=log, stderr=log,
                                env={**os.environ, "TOCSIN_RUNTIME_DIR": str(folder / "run")})


def anonymous_mib(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("RssAnon:")) / 1024


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def disk_mib(folder: Path) -> float:
    size = 0
    for entry in (folder / "state").glob("*/*"):
        try:
            size += entry.stat().st_size
        except FileNotFoundError:
            pass
    return size / MIB


def verdict(is_met: bool, target: str) -> bool:
    print(f"{'met' if is_met else 'MISSED'}: {target}")
    return is_met


def run_keys(folder: Path, count: int, args: argparse.Namespace) -> tuple[float, float]:
    with (folder / "events.jsonl").open("w") as file:
        for stride in 1, 1_000_003:
            numbers = (n * stride % count for n in range(count))
            file.writelines(f'{{"ts":1700000000,"key":"{n * 2654435761 % 2**32:08x}","value":{n % 1000}}}\n'
                            for n in numbers)
    began, peak = time.monotonic(), 0.0
    job = start(folder, KEYS_JOB.format(memory=args.memory, query=SHAPES[args.shape]))
    while not os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        peak = max(peak, anonymous_mib(job.pid))
        time.sleep(0.01)
    cpu = cpu_seconds(job.pid)
    results = [] if job.wait() else (folder / "out.jsonl").read_text().splitlines()
    if not len(results) == len(set(results)) == (count + 999) // 1000:
        sys.exit(f"{len(results)} results for {count} keys\n{(folder / 'log').read_text()}")
    print(f"{count:>11,} keys: {cpu:6.1f} s of CPU, {time.monotonic() - began:6.1f} s in all, "
          f"at most {peak:.0f} MiB anonymous, {disk_mib(folder):.0f} MiB on disk", flush=True)
    return cpu, peak


def keys(folder: Path, args: argparse.Namespace) -> bool:
    figures = []
    for count in args.keys // 10, args.keys:
        (folder / str(count)).mkdir()
        figures.append(run_keys(folder / str(count), count, args))
    ratio = figures[1][0] / figures[0][0]
    return all([verdict(figures[1][1] <= MOST_MEMORY_MIB, f"at most {MOST_MEMORY_MIB} MiB of anonymous memory"),
                verdict(ratio <= MOST_COST_RATIO, f"about ten times the CPU for ten times the keys ({ratio:.1f})")])


def write_fill(folder: Path, count: int) -> None:
    with (folder / "fill.jsonl").open("w") as file:
        file.writelines(f'{{"id":0,"key":"k{n}","value":0,"sent":0}}\n' for n in range(count))


def latency(folder: Path, args: argparse.Namespace) -> bool:
    write_fill(folder, args.keys)
    runs: dict[bool, list[float]] = {False: [], True: []}
    for run in range(args.runs):
        for checkpoints, p99s in runs.items():
            ports = free_ports(2)
            checkpoint = f'[checkpoint]\ndir = "state{run}"\ninterval = "1s"' if checkpoints else ""
            (folder / "job.toml").write_text(LIVE_JOB.format(checkpoint=checkpoint, ports=ports))
            command: list[Any] = [helper("latency_driver"), *ports, args.rate, args.warm_up, args.seconds, TOCSIN,
                                  "run", folder / "job.toml"]
            done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
            if done.returncode:
                sys.exit(f"not every result came back exactly once\n{done.stdout}{done.stderr}")
            p99s.append(json.loads(done.stdout)["latency_us"]["p99"])
            print(f"{'with' if checkpoints else 'without':>7} checkpoints: p99 {p99s[-1]:.0f} us", flush=True)
    ratio = statistics.median(runs[True]) / statistics.median(runs[False])
    return verdict(ratio <= 2, f"a median p99 within twice that without checkpoints ({ratio:.2f})")


def recovery(folder: Path, args: argparse.Namespace) -> bool:
    write_fill(folder, args.keys)
    with socket.create_server(("127.0.0.1", 0)) as events, socket.create_server(("127.0.0.1", 0)) as results:
        ports = [server.getsockname()[1] for server in (events, results)]
        topology = LIVE_JOB.format(checkpoint='[checkpoint]\ndir = "state"', ports=ports)
        events.settimeout(120)
        results.settimeout(120)
        waits = []
        with (folder / "fill.jsonl").open("a") as file:
            file.write('{"id":0,"key":"k7","value":1,"sent":0}\n')
        for run in range(args.runs + 1):
            began = time.monotonic()
            job = start(folder, topology)
            try:
                with events.accept()[0] as sender, results.accept()[0] as receiver:
                    sender.sendall(b'{"id":0,"key":"k7","value":1,"sent":0}\n' if run else b"")
                    result = json.loads(receiver.makefile().readline())
                    waits.append(time.monotonic() - began)
                    cpu = cpu_seconds(job.pid)
                    subprocess.run([TOCSIN, "checkpoint", str(job.pid)], check=True, stdout=subprocess.DEVNULL,
                                   env={**os.environ, "TOCSIN_RUNTIME_DIR": str(folder / "run")})
                    time.sleep(args.live_for)
            finally:
                job.kill()
                job.wait()
            if result["n"] != run + 2:
                sys.exit(f"the count after {run} crashes is {result['n']}")
            if run:
                print(f"first result {waits[-1] * 1000:.0f} ms after the start, and {cpu * 1000:.0f} ms of CPU")
    return verdict(max(waits[1:]) <= MOST_RECOVERY_S, "the first result within 500 ms of a start after a crash")


def soak(folder: Path, args: argparse.Namespace) -> bool:
    job = start(folder, SOAK_JOB.format(memory=args.memory, rate=args.rate))
    samples: list[tuple[float, float]] = []
    seconds = max(round(args.minutes * 60), 3)
    try:
        for second in range(1, seconds + 1):
            time.sleep(1)
            if job.poll() is not None:
                sys.exit((folder / "log").read_text())
            samples.append((anonymous_mib(job.pid), disk_mib(folder)))
            if second % max(seconds // 20, 1) == 0:
                print(f"{second:6} s  {samples[-1][0]:6.1f} MiB anonymous  {samples[-1][1]:6.1f} MiB on disk  "
                      f"{cpu_seconds(job.pid) / second:5.1%} of a core", flush=True)
    finally:
        job.terminate()
        job.wait()
    met = [verdict(job.returncode == 0, "a clean stop")]
    for column, name in enumerate(["memory", "disk"]):
        middle, last = (statistics.mean(row[column] for row in samples[seconds * n // 3:seconds * (n + 1) // 3])
                        for n in (1, 2))
        met.append(verdict(last <= middle * MOST_GROWTH, f"flat {name} (means of {middle:.1f} and {last:.1f} MiB)"))
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev bench-state", description=__doc__)
    commands = parser.add_subparsers(required=True)

    def command(run: Callable[[Path, argparse.Namespace], bool], text: str, **defaults: Any) -> Any:
        added = commands.add_parser(run.__name__, help=text)
        added.set_defaults(run=run)
        for name, value in defaults.items():
            added.add_argument("--" + name.replace("_", "-"), type=type(value), default=value, help=f"default: {value}")
        return added

    command(keys, "memory and CPU time for N keys, and for a tenth of that", keys=5_000_000,
            memory="64MiB").add_argument("--shape", choices=SHAPES, default="count")
    command(latency, "p99 with and without checkpoints", keys=1_000_000, rate=10_000, warm_up=10, seconds=10, runs=3)
    command(recovery, "time to the first result after kill -9", keys=1_000_000, runs=3, live_for=1.0)
    command(soak, "memory and disk over time, as keys come and go", minutes=20.0, rate=1000, memory="2MiB")
    args = parser.parse_args()
    HOME.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=HOME) as folder:
        return 0 if args.run(Path(folder), args) else 1


if __name__ == "__main__":
    sys.exit(main())
