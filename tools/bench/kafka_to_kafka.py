"""A keyed count from Kafka to Kafka, in Tocsin and in Kafka Streams, as kafka/README.md defines it."""
import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any, Iterator

from runs import HERE, HOME, TOCSIN, helper, lower_quartile, private_runtime

sys.path.append(str(HERE.parent / "kafka"))
import broker  # noqa: E402

PEERS = ["streams", "streams-cached"]
PEER_JVM = ["-Xms1g", "-Xmx1g", "-Xmn600m", "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages"]
# Each figure's heading, and whether less is better.
FIGURES = {"p50_ms": ("p50 ms", True), "p99_ms": ("p99 ms", True), "paced_per_cpu_second": ("paced /CPU-s", False),
           "per_second": ("backlog /s", False), "per_cpu_second": ("backlog /CPU-s", False)}


class Engine:
    """One job, which runs through every round on topics of its own."""

    def __init__(self, name: str, driver: list[Any], process: "subprocess.Popen[bytes]", log: Path):
        self.name, self.driver, self.process, self.log = name, driver, process, log
        self.sent = 0
        self.rounds: list[dict[str, float]] = []

    def drive(self, count: int, rate: int) -> Any:
        done = subprocess.run([*self.driver, *map(str, [self.process.pid, self.sent, count, rate])],
                              capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{self.name}: {done.stderr}{self.log.read_text()[-3000:]}")
        self.sent += count
        return json.loads(done.stdout)

    def figure(self, name: str) -> float:
        values = [figures[name] for figures in self.rounds]
        return lower_quartile(values) if FIGURES[name][1] else statistics.median(values)


@contextlib.contextmanager
def running(name: str, command: list[Any], address: str, folder: Path) -> Iterator[Engine]:
    driver: list[Any] = [helper("kafka_driver"), address, name]
    subprocess.run(driver, check=True)
    log = folder / f"{name}.log"
    environment = {**os.environ, "BENCH_OUT": str(folder), "BENCH_BROKERS": address}
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output, env=environment) as process:
        try:
            yield Engine(name, driver, process, log)
        finally:
            process.kill()


def compile_streams(folder: Path, *more: Path) -> str:
    """Returns the class path."""
    classes = f"{broker.jars(HERE / 'kafka' / 'pom.xml')}/*:{folder}"
    subprocess.run(["javac", "-cp", classes, "-d", folder, HERE / "kafka" / "StreamsCount.java", *more], check=True)
    return classes


def start_engines(stack: contextlib.ExitStack) -> list[Engine]:
    folder = stack.enter_context(private_runtime()).parent
    classes = compile_streams(folder)
    server = broker.Broker(folder / "broker")
    stack.callback(server.remove)
    server.create({"auto.create.topics.enable": "true", "num.partitions": 2})
    server.start(owner=os.getpid(), fast=True)
    commands: dict[str, list[Any]] = {"tocsin": [TOCSIN, "run", HERE / "kafka" / "count.toml"]}
    streams = ["java", *broker.JVM, *PEER_JVM, "-cp", classes, "StreamsCount", server.address()]
    commands.update({peer: [*streams, peer, folder] for peer in PEERS})
    return [stack.enter_context(running(name, commands[name], server.address(), folder)) for name in commands]


def report(engines: list[Engine], args: argparse.Namespace) -> None:
    print(f"Kafka to Kafka, {args.runs} interleaved rounds: {args.seconds} s paced at {args.rate:,} records/s, and a "
          f"backlog of {args.backlog:,}\nLatency is the lower quartile of the rounds, and a rate is their median")
    print(" " * 16 + "".join(f"{heading:>16}" for heading, _ in FIGURES.values()))
    for engine in engines:
        print(f"{engine.name:16}" + "".join(f"{engine.figure(name):16,.{2 if is_time else 0}f}"
                                            for name, (_, is_time) in FIGURES.items()))
    leads = []
    for name, (_, is_time) in FIGURES.items():
        own, *others = (engine.figure(name) for engine in engines)
        leads.append(min(others) / own if is_time else own / max(others))
    print(f"{'lead over best':16}" + "".join(f"{lead:15.2f}x" for lead in leads))


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bench kafka", description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="measured rounds")
    parser.add_argument("--warmups", type=int, default=2, help="rounds before those")
    parser.add_argument("--rate", type=int, default=1000, help="records a second while latency is measured")
    parser.add_argument("--seconds", type=int, default=2, help="of that, in each round")
    parser.add_argument("--backlog", type=int, default=500_000, help="records over which throughput is measured")
    args = parser.parse_args()
    if min(args.runs, args.rate, args.seconds, args.backlog) < 1 or args.warmups < 0:
        parser.error("each number must be positive")
    HOME.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        engines = start_engines(stack)
        for engine in engines:
            engine.drive(1, 1)  # An engine is not stopped before it is up.
        for index in range(-args.warmups, args.runs):
            for engine in engines:
                # A warm-up is paced faster, so that the JIT compiles the paths that a single record takes.
                rate = args.rate if index >= 0 else max(args.rate, 10_000)
                figures = {**engine.drive(args.backlog, 0), **engine.drive(rate * args.seconds, rate)}
                print("round" if index >= 0 else "warm-up", engine.name,
                      *(f"{name}={figures[name]:.2f}" for name in FIGURES), file=sys.stderr)
                if index >= 0:
                    engine.rounds.append(figures)
    report(engines, args)


if __name__ == "__main__":
    try:
        main()
    except broker.Unavailable as reason:
        sys.exit(f"tools/dev bench kafka: {reason}")
