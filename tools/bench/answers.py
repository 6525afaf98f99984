"""How soon each command answers while a job is saturated, and while a sink holds it back altogether."""
import argparse
import http.client
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Callable

from runs import HERE, TOCSIN, free_ports, private_runtime

PATIENCE_S = 300
# A tap has answered when it says that it is attached, since a job that is held back has no row to show.
COMMANDS = ["ls", "stats answers", "top answers --json", "tap answers counts", "state answers counts", "alerts answers",
            "why answers seen 7", "silence answers --list", "pause answers", "resume answers"]
PAGES = ["/metrics", "/healthz"]


def time_first_line(command: str) -> float:
    is_tap, is_endless = command.startswith("tap"), command.startswith(("tap", "state"))
    start = time.monotonic()
    with subprocess.Popen([TOCSIN, *command.split()], stdout=subprocess.DEVNULL if is_tap else subprocess.PIPE,
                          stderr=subprocess.PIPE if is_tap else None) as process:
        answer = process.stdout or process.stderr
        line = answer.readline() if answer else b""
        seconds = time.monotonic() - start
        if is_endless:
            process.kill()
        process.communicate()
    if not (line.startswith((b"tapping", b"{")) if is_endless else line and process.returncode == 0):
        sys.exit(f"tocsin {command} failed: {line.decode()}")
    return seconds


def time_page(port: str, path: str) -> float:
    start = time.monotonic()
    connection = http.client.HTTPConnection("127.0.0.1", int(port), timeout=PATIENCE_S)
    connection.request("GET", path)
    if connection.getresponse().status not in (200, 503):
        sys.exit(f"{path} failed")
    connection.close()
    return time.monotonic() - start


def time_all(port: str, runs: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in COMMANDS + PAGES}
    for _ in range(runs):
        for name, seconds in times.items():
            seconds.append(time_page(port, name) if name in PAGES else time_first_line(name))
    return times


def wait_for(job: "subprocess.Popen[bytes]", log: Path, condition: Callable[[Any], object]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while job.poll() is None and time.monotonic() < deadline:
        done = subprocess.run([TOCSIN, "stats", "answers", "--json"], capture_output=True)
        if done.returncode == 0 and condition(json.loads(done.stdout)["nodes"]):
            return
        time.sleep(0.1)
    sys.exit(f"the job never came under load:\n{log.read_text()}")


def measure(keys: int, runs: int) -> list[dict[str, list[float]]]:
    [port] = free_ports(1)
    with private_runtime() as runtime:
        topology, log = runtime.with_name("answers.toml"), runtime.with_name("log")
        topology.write_text((HERE / "answers.toml").read_text().replace("KEYS", str(keys)))
        with log.open("wb") as errors:
            job = subprocess.Popen([TOCSIN, "run", topology], stdout=subprocess.PIPE, stderr=errors,
                                   env={**os.environ, "ANSWERS_OUT": str(runtime.parent), "METRICS_PORT": port})
        reader = subprocess.Popen(["cat"], stdin=job.stdout, stdout=subprocess.DEVNULL)
        try:
            wait_for(job, log, lambda nodes: nodes["seen"]["firing"] == keys)
            saturated = time_all(port, runs)
            reader.kill()
            wait_for(job, log, lambda nodes: nodes["out"]["congested"] and nodes["ticks"]["out_rate"] == 0)
            return [saturated, time_all(port, runs)]
        finally:
            for process in (reader, job):
                process.kill()
                process.wait()


def answers(args: argparse.Namespace) -> None:
    for keys in args.keys:
        loads = measure(keys, args.runs)
        print(f"Milliseconds from a command's start to its first line, with {keys:,} keys firing: "
              f"the median (and worst) of {args.runs}")
        print(f"  {'':24}{'saturated':>16}{'backpressured':>16}")
        for name in COMMANDS + PAGES:
            cells = (f"{statistics.median(times[name]) * 1e3:.0f} ({max(times[name]) * 1e3:.0f})" for times in loads)
            print(f"  {name.replace(' answers', ''):24}" + "".join(f"{cell:>16}" for cell in cells))
