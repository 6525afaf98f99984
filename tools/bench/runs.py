"""What the benchmarks share: places, helper programs, and one latency run with its results checked."""
import argparse
import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterator

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
TOCSIN = Path(os.environ.get("TOCSIN", BUILD / "tocsin"))
HOME = Path(os.environ.get("PEERS_HOME", BUILD / "bench-data"))


def helper(name: str) -> Path:
    target = f"tools/bench/{name}"
    subprocess.run(["ninja", "--quiet", "-C", BUILD, target], check=True, stdout=subprocess.DEVNULL)
    return BUILD / target


@contextlib.contextmanager
def private_runtime() -> Iterator[Path]:
    """Until it ends, jobs and commands use a runtime folder of their own, inside a scratch folder."""
    before = os.environ.copy()
    with tempfile.TemporaryDirectory(dir=HOME) as folder:
        runtime = Path(folder, "run")
        runtime.mkdir(0o700)
        os.environ["TOCSIN_RUNTIME_DIR"] = str(runtime)
        try:
            yield runtime
        finally:
            os.environ.clear()
            os.environ.update(before)


def free_ports(count: int) -> list[str]:
    holders = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [str(holder.getsockname()[1]) for holder in holders]
    for holder in holders:
        holder.close()
    return ports


def latency_run(engine: str, args: argparse.Namespace) -> Any:
    ports = free_ports(2)
    command: list[Any] = [TOCSIN, "run", HERE / f"latency-{engine}.toml"]
    if engine.startswith("floor"):
        command = [helper("latency_floor"), *ports]
    with tempfile.TemporaryDirectory(dir=HOME) as out:
        done = subprocess.run([helper("latency_driver"), *ports, str(args.rate), "1", str(args.seconds), *command],
                              capture_output=True, text=True,
                              env={**os.environ, "EVENT_PORT": ports[0], "RESULT_PORT": ports[1], "LATENCY_OUT": out})
    if done.returncode:
        sys.exit(f"{engine}: not every result came back exactly once\n{done.stdout}{done.stderr}")
    return json.loads(done.stdout)


def lower_quartile(values: list[float]) -> float:
    return sorted(values)[(len(values) - 1) // 4]
