"""Latency, footprint and idle cost. Each engine is started and warmed up once, and is stopped while the others run."""
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Iterator, NamedTuple

from runs import HERE, HOME, TOCSIN, free_ports, helper
from workload import Command, jvm


class Round(NamedTuple):
    rate: int
    warm_up_s: int
    measured_s: int


# Tocsin's engines are a topology, and what is put at the top of it.
TUNINGS = {"": "", "spin": 'spin = "200us"\n', "pinned": 'cpus = "{cpu}"\n'}
# The JIT sees twice the events of the peers' usual 30 s at 10,000 a second, and ends at that rate.
JVM_WARM_UP = [Round(50_000, 9, 1), Round(10_000, 9, 1)]
# A JVM that was stopped must not take that for the loss of its own parts.
JVM_PATIENCE = ("-Dflink.heartbeat.timeout=3600000 -Dflink.pekko.ask.timeout=3600s "
                "-Dflink.execution.checkpointing.timeout=3600s -Dspark.network.timeout=3600s")


def is_jvm(name: str) -> bool:
    return name.startswith(("flink", "spark"))


def command_of(name: str, ports: list[str], folder: Path) -> Command:
    kind, _, variant = name.partition("-")
    if kind == "floor":
        return [helper("latency_floor"), *ports]
    if is_jvm(name):
        return jvm(f"{kind.title()}Latency", variant, *ports)
    top = TUNINGS[variant].format(cpu=max(os.sched_getaffinity(0)))
    topology = folder / f"{name}.toml"
    topology.write_text(top + (HERE / f"latency-{kind}.toml").read_text())
    return [TOCSIN, "run", topology]


class Engine:
    def __init__(self, name: str, driver: "subprocess.Popen[str]", log: Path) -> None:
        self.name, self.driver, self.log = name, driver, log

    def run(self, round_: Round) -> Any:
        assert self.driver.stdin and self.driver.stdout
        print(*round_, file=self.driver.stdin, flush=True)
        line = self.driver.stdout.readline()
        result = json.loads(line or "{}")
        if not result or result["received"] != result["expected"] or result["duplicates"] or result["unexpected"]:
            sys.exit(f"{self.name}: not every result came back exactly once\n{line}{self.log.read_text()[-3000:]}")
        return result

    def pid(self) -> int:
        return int(Path(f"/proc/{self.driver.pid}/task/{self.driver.pid}/children").read_text())


@contextlib.contextmanager
def started(name: str) -> Iterator[Engine]:
    """Give it a round at once: until then the engine is not stopped, and its time to a first result is running."""
    ports = free_ports(2)
    with tempfile.TemporaryDirectory(dir=HOME) as scratch:
        log = Path(scratch, "log")
        environment = {**os.environ, "EVENT_PORT": ports[0], "RESULT_PORT": ports[1], "LATENCY_OUT": scratch,
                       "PEERS_TMP": scratch, "JDK_JAVA_OPTIONS": JVM_PATIENCE, "TOCSIN_RUNTIME_DIR": f"{scratch}/run"}
        command: Command = [helper("latency_driver"), *ports, "-", "-", "-", *command_of(name, ports, Path(scratch))]
        with log.open("wb") as errors, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                                        stderr=errors, env=environment, text=True) as driver:
            yield Engine(name, driver, log)


class Engines(contextlib.ExitStack):
    """Starts each engine when it is first needed."""

    def __init__(self, is_quick: bool) -> None:
        super().__init__()
        self.is_quick = is_quick
        self.running: dict[str, Engine] = {}

    def get(self, name: str) -> Engine:
        if name not in self.running:
            engine = self.running[name] = self.enter_context(started(name))
            self.callback(self.running.pop, name)
            for round_ in JVM_WARM_UP if is_jvm(name) and not self.is_quick else [Round(10_000, 0, 1)]:
                engine.run(round_)
        return self.running[name]

    def interleave(self, names: list[str], round_: Round, runs: int) -> dict[str, list[Any]]:
        """The floor is run first, and again last as a control."""
        engines = [self.get(name) for name in ["floor", *names, "floor-again"]]
        rounds = [[engine.run(round_) for engine in engines] for _ in range(runs)]
        return {engine.name: list(results) for engine, results in zip(engines, zip(*rounds))}


def launch(name: str, seconds: int) -> Any:
    with started(name) as engine:
        return engine.run(Round(10_000, 0, seconds))


def idle_cores(seconds: int) -> float:
    """The keyed job, holding its keys and connections and taking checkpoints, while nothing comes."""
    with started("keyed") as engine:
        engine.run(Round(10_000, 0, 2))
        pid = engine.pid()
        os.kill(pid, signal.SIGCONT)
        time.sleep(2)
        before = cpu_seconds(pid)
        time.sleep(seconds)
        used = cpu_seconds(pid) - before
        engine.run(Round(10_000, 0, 1))
    if not before:
        sys.exit("this kernel keeps no schedstat, so idle time cannot be measured")
    return used / seconds


def cpu_seconds(pid: int) -> float:
    return sum(int(stat.read_text().split()[0]) for stat in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
