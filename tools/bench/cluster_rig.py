"""What the cluster benchmarks share: a broker, a job's topics and members, and the results that come out of it."""
import contextlib
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Callable, Iterator, Optional, TypeVar

from runs import HERE, TOCSIN, helper, private_runtime

sys.path.append(str(HERE.parent / "kafka"))
import broker  # noqa: E402

PATIENCE_S = 120
COMMIT_MS = 1000
Found = TypeVar("Found")
Process = subprocess.Popen[bytes]

COUNT = "SELECT id, key, sent, count(*) OVER (PARTITION BY key ORDER BY _arrival) AS n FROM events"
# What follows the time of arrival in a line of the driver's.
COUNTED = re.compile(rb'(\d+) \{"id":(\d+),"key":"(\w{8})\w+","sent":(\d+),"n":(\d+)(?:,"m":(\d+))?\}')

TOPOLOGY = """
[checkpoint]
dir = "${{BENCH_OUT}}/state"
interval = "{commit}ms"

[sources.events]
type = "kafka"
brokers = "{brokers}"
topics = "{name}-events"
schema = "id BIGINT, key STRING, sent BIGINT, ts TIMESTAMP"
{source}

[sinks.results]
type = "kafka"
from = "counted"
brokers = "{brokers}"
topic = "{name}-results"
key = "key"
delivery = "{delivery}"
"""


def key_stem(number: int) -> bytes:
    """As cluster_driver spells it."""
    return b"%08x" % (number * 2654435761 % (1 << 32))


def cpu_seconds(pid: int) -> float:
    """Of all its threads, ended ones too. The clock's number is that which clock_getcpuclockid gives."""
    return time.clock_gettime(~pid << 3 | 2)


class Rig:
    def __init__(self, folder: Path, server: broker.Broker):
        self.folder, self.server, self.address = folder, server, server.address()
        self.driver = helper("cluster_driver")
        self.jobs = 0

    def broker_seconds(self) -> float:
        """Without its compilers, which a broker that has run for long no longer needs."""
        pid = self.server.pid() or sys.exit("the broker has ended")
        compiling = 0
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(OSError):
                if "Compiler" in (thread / "comm").read_text():
                    compiling += int((thread / "schedstat").read_text().split()[0])
        return cpu_seconds(pid) - compiling / 1e9

    def topic_bytes(self, topic: str) -> int:
        return sum(segment.stat().st_size for segment in self.server.folder.glob(f"data/{topic}-[0-9]*/*.log"))


@contextlib.contextmanager
def rig() -> Iterator[Rig]:
    broker.JVM += [f"-Dlog4j.configuration=file:{HERE}/cluster/log4j.properties",
                   "-XX:-UseDynamicNumberOfCompilerThreads"]
    with private_runtime() as runtime:
        server = broker.Broker(runtime.parent / "broker")
        try:
            # By default a dead member's transaction would outlast its timeout by up to 10 s.
            server.create({"transaction.abort.timed.out.transaction.cleanup.interval.ms": 100})
            server.start(owner=os.getpid(), fast=True)
            yield Rig(runtime.parent, server)
        finally:
            server.remove()


class Job:
    """Topics of its own, a reader of its results, and its members. All its processes end with it."""

    def __init__(self, rig: Rig, partitions: int, keys: int, places: Optional[list[int]] = None):
        rig.jobs += 1
        self.rig, self.name, self.partitions, self.keys = rig, f"job{rig.jobs}", partitions, keys
        self.places = places or list(range(partitions))
        self.folder = rig.folder / self.name
        self.topology = self.folder / f"{self.name}.toml"
        self.members: dict[int, Process] = {}
        self.sent = 0
        self._unread = b""
        self._stack = contextlib.ExitStack()

    def __enter__(self) -> "Job":
        self.folder.mkdir()
        for topic in "events", "results":
            subprocess.run(self.driver(f"{self.name}-{topic}", "create"), check=True)
        with (self.folder / "results").open("wb") as output:
            self._reader = self.spawn(self.driver(f"{self.name}-results", "read"), stdout=output)
        self._results = self._stack.enter_context((self.folder / "results").open("rb"))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def driver(self, topic: str, *words: object) -> list[str]:
        return [str(word) for word in (self.rig.driver, self.rig.address, topic, self.partitions, *words)]

    def spawn(self, command: list[Any], **options: Any) -> Process:
        process: Process = self._stack.enter_context(subprocess.Popen(command, **options))
        self._stack.callback(process.kill)
        return process

    def fail(self, fault: str) -> Any:
        logs = "".join(f"\n{log.name}:\n{log.read_text()[-2000:]}" for log in sorted(self.folder.glob("*.log")))
        sys.exit(f"tools/dev bench cluster: {fault}{logs}")

    def wait(self, what: str, find: Callable[[], Optional[Found]], step_s: float = 0.05) -> Found:
        deadline = time.monotonic() + PATIENCE_S
        while not (found := find()):
            if any(process.poll() is not None for process in (self._reader, *self.members.values())):
                self.fail(f"a process ended before {what}")
            if time.monotonic() > deadline:
                self.fail(f"{PATIENCE_S} s passed without {what}")
            time.sleep(step_s)
        return found

    def start_sending(self, count: int, rate: int) -> Process:
        words = self.sent, count, rate, self.keys, ",".join(map(str, self.places))
        return self.spawn(self.driver(f"{self.name}-events", "send", *words), stdout=subprocess.PIPE)

    def finish_sending(self, sender: Process) -> None:
        self.sent += int(sender.communicate()[0] or self.fail("the events were not sent"))

    def send(self, count: int, rate: int) -> None:
        self.finish_sending(self.start_sending(count, rate))

    def new_results(self) -> list[bytes]:
        *lines, self._unread = (self._unread + self._results.read()).split(b"\n")
        return lines

    def write_topology(self, queries: dict[str, str], source: str, cluster: Optional[str],
                       delivery: str = "at-least-once") -> None:
        """The last query is `counted`. `source` and `cluster` are further keys; a `cluster` of None is one process."""
        text = TOPOLOGY.format(commit=COMMIT_MS, brokers=self.rig.address, name=self.name, source=source,
                               delivery=delivery)
        text += "".join(f'[queries.{name}]\nsql = """{sql}"""\n' for name, sql in queries.items())
        if cluster is not None:
            text += f'[cluster]\nbrokers = "{self.rig.address}"\ngroup = "{self.name}"\n{cluster}\n'
        self.topology.write_text(text)

    def home(self, index: int) -> Path:
        home = self.folder / f"member-{index}"
        home.mkdir(0o700, exist_ok=True)
        return home

    def _environment(self, index: int) -> dict[str, str]:
        return {**os.environ, "BENCH_OUT": str(self.home(index)), "TOCSIN_RUNTIME_DIR": str(self.home(index))}

    def start(self, index: int, command: Optional[list[Any]] = None) -> None:
        """Tocsin's, unless there is a command."""
        with (self.folder / f"member-{index}.log").open("ab") as log:
            self.members[index] = self.spawn(command or [TOCSIN, "run", self.topology], env=self._environment(index),
                                             stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0)

    def stats(self, index: int) -> Any:
        """None while the member does not answer."""
        done = subprocess.run([TOCSIN, "stats", self.name, "--json"], env=self._environment(index), capture_output=True)
        return None if done.returncode else json.loads(done.stdout)

    def roles(self, index: int) -> Optional[dict[int, tuple[str, Optional[int]]]]:
        """A Tocsin member's partitions: "owner", "standby" or "busy", and how far each trails, if known."""
        stats = self.stats(index)
        names = {"active": "owner", "standby": "standby"}
        return stats and {held["partition"]: (names.get(held["role"], "busy"), held["lag"])
                          for held in stats["cluster"]["held"]}

    def start_evenly(self, members: int, is_cluster: bool) -> None:
        """Returns once each has its share of the partitions at work."""
        def has_share(index: int) -> bool:
            roles = [role for role, _ in (self.roles(index) or {}).values()]
            return roles == ["owner"] * (self.partitions // members)

        for index in range(members):
            self.start(index)
        self.wait("an even share for each member",
                  lambda: all(map(has_share if is_cluster else self.stats, self.members)), 0.2)

    def hops(self) -> list[str]:
        topics = (folder.name.removesuffix("-0") for folder in self.rig.server.folder.glob(f"data/{self.name}.*-0"))
        return [topic for topic in topics if topic != f"{self.name}.changelog"]

    def expect_hops(self, count: int) -> None:
        if len(self.hops()) != count:
            self.fail(f"the job should have {count} repartition topics, and has {self.hops()}")

    def members_seconds(self) -> float:
        return sum(cpu_seconds(member.pid) for member in self.members.values())


class Counts:
    """Checks a running count's results as they come."""

    def __init__(self, job: Job, may_repeat: bool = False, may_overcount: bool = False):
        self.job, self.may_repeat, self.may_overcount = job, may_repeat, may_overcount
        self.seen: set[int] = set()
        self.repeats = self.overcounts = 0

    def take(self) -> list[tuple[int, int, int]]:
        """New results whose count is right: the id, when it was due, and when it came."""
        taken = []
        for line in self.job.new_results():
            arrival, number, stem, due, count, second = (
                COUNTED.fullmatch(line) or self.job.fail(f"a result is malformed: {line!r}")).groups()
            event = int(number)
            turn, key = divmod(event, self.job.keys)
            excess = int(count) - turn - 1
            if stem != key_stem(key) or second not in (None, count) or excess < 0 or excess and not self.may_overcount:
                self.job.fail(f"a result is wrong, where the count should be {turn + 1}: {line!r}")
            if event in self.seen and not self.may_repeat:
                self.job.fail(f"a result came twice: {line!r}")
            self.overcounts += excess > 0
            self.repeats += event in self.seen
            if not excess and event not in self.seen:
                taken.append((event, int(due), int(arrival)))
            self.seen.add(event)
        return taken

    def take_all(self) -> list[tuple[int, int, int]]:
        """Waits for a result for each event that has been sent."""
        taken: list[tuple[int, int, int]] = []

        def is_whole() -> bool:
            taken.extend(self.take())
            return len(self.seen) >= self.job.sent

        self.job.wait("a result for every event", is_whole)
        if max(self.seen) >= self.job.sent:
            self.job.fail("a result has no event")
        return taken
