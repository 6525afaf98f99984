"""How soon a partition with much state has output again, after its owner is killed."""
import argparse
import json
import re
import shutil
import statistics
import sys
import time
from datetime import datetime
from typing import Any, NamedTuple, Optional

from cluster_rig import COMMIT_MS, COUNT, Counts, Job, Rig
from kafka_to_kafka import PEER_JVM, compile_streams
from report import print_table, verdict
from runs import HERE

MOST_SECONDS = 2
MEMBERS = PARTITIONS = 3
RATE = 1000
# Ten keys in twelve lie in partition 0.
PLACES = [0] * 10 + [1, 2]
# A standby reads only what is committed, so it may trail by an interval's rows, and by those of the next.
MOST_LAG = 2 * RATE * COMMIT_MS // 1000
STEADY_S = 2


class Setup(NamedTuple):
    engine: str
    delivery: str
    standby: int


SETUPS = {"tocsin": Setup("Tocsin", "at-least-once", 1), "streams": Setup("Kafka Streams", "at-least-once", 1),
          "tocsin-once": Setup("Tocsin", "exactly-once", 1), "streams-once": Setup("Kafka Streams", "exactly-once", 1),
          "tocsin-rebuild": Setup("Tocsin", "at-least-once", 0)}


class Trial:
    """One job, through all its rounds."""

    def __init__(self, job: Job, setup: Setup, args: argparse.Namespace, classes: str):
        self.job, self.setup, self.args, self.classes = job, setup, args, classes
        may_repeat = setup.delivery == "at-least-once"
        self.counts = Counts(job, may_repeat, may_overcount=may_repeat and setup.engine != "Tocsin")
        job.write_topology({"counted": COUNT}, 'key = ["key"]',
                           f'standby = {setup.standby}\nsession_timeout = "{args.session_ms}ms"\n'
                           f"properties.heartbeat.interval.ms = {args.heartbeat_ms}", setup.delivery)

    def start(self, index: int) -> None:
        if self.setup.engine == "Tocsin":
            return self.job.start(index)
        settings = {"num.standby.replicas": self.setup.standby, "commit.interval.ms": COMMIT_MS,
                    "session.timeout.ms": self.args.session_ms, "heartbeat.interval.ms": self.args.heartbeat_ms}
        if self.setup.delivery == "exactly-once":
            # Until the dead owner's transaction times out, nobody can read past it.
            settings |= {"processing.guarantee": "exactly_once_v2", "transaction.timeout.ms": self.args.session_ms}
        home = self.job.home(index)
        self.job.start(index, ["java", *PEER_JVM, f"-Djava.io.tmpdir={home}", "-Djava.net.preferIPv4Stack=true",
                               f"-Dlog4j.configuration=file:{HERE}/cluster/log4j.properties", "-cp", self.classes,
                               "StreamsMember", self.job.rig.address, self.job.name, home,
                               *(f"{name}={value}" for name, value in settings.items())])

    def role(self, index: int) -> str:
        """To partition 0: "owner", "standby" if it has caught up, "none", or "busy" while anything is unsettled."""
        if self.setup.engine == "Tocsin":
            roles = self.job.roles(index)
            if not roles or any(role == "busy" for role, _ in roles.values()):
                return "busy"
            role, lag = roles.get(0, ("none", 0))
        else:
            member: Any = self.job.members[index]
            member.stdin.write(b"?")
            role, lag = json.loads(member.stdout.readline() or self.job.fail("a member has ended")).values()
        return "busy" if role == "standby" and (lag is None or lag > MOST_LAG) else role

    def settle(self) -> int:
        """Returns the owner, once the roles are whole and have stayed the same for a while."""
        last: list[str] = []
        since = 0.0

        def is_steady() -> bool:
            nonlocal last, since
            self.counts.take()
            roles = [self.role(index) for index in range(MEMBERS)]
            if roles != last:
                last, since = roles, time.monotonic()
            return (roles.count("owner") == 1 and roles.count("standby") >= self.setup.standby and "busy" not in roles
                    and time.monotonic() - since >= STEADY_S)

        self.job.wait("an owner, and a standby that has caught up", is_steady, 0.25)
        return last.index("owner")

    def expulsions(self) -> list[float]:
        """When the coordinator gave up on a member of this group, by the monotonic clock."""
        log = (self.job.rig.server.folder / "broker.log").read_text()
        stamps = re.findall(rf"^(\S+) .* in group {self.job.name} has failed, removing it", log, re.MULTILINE)
        return [datetime.strptime(stamp, "%Y-%m-%dT%H:%M:%S.%f%z").timestamp() - time.time() + time.monotonic()
                for stamp in stamps]

    def kill(self, owner: int) -> tuple[float, float]:
        """Seconds to the partition's next result, from the group's noticing and from the kill."""
        if not self.setup.standby:
            for cache in self.job.folder.glob(f"member-[!{owner}]/state/*/partition-0"):
                shutil.rmtree(cache)
        earlier, killed = len(self.expulsions()), time.monotonic()
        member = self.job.members.pop(owner)
        member.kill()
        member.wait()
        dead = time.monotonic_ns()

        def first_result() -> Optional[int]:
            # The dead owner never saw this event, and its key has been counted before.
            return next((arrival for event, due, arrival in self.counts.take()
                         if due > dead and PLACES[event % self.job.keys % len(PLACES)] == 0), None)

        resumed = self.job.wait("output from the partition", first_result, 0.1) / 1e9
        noticed = self.expulsions()[earlier:]
        if len(noticed) != 1 or not killed < noticed[0] < resumed:
            self.job.fail(f"the group should lose one member between the kill and the output, and lost {len(noticed)}")
        return resumed - noticed[0], resumed - killed

    def restore(self) -> str:
        """As the new owner tells it."""
        if self.setup.engine != "Tocsin":
            return ""
        [held] = [held for index in self.job.members for held in self.job.stats(index)["cluster"]["held"]
                  if held["partition"] == 0 and held["role"] == "active"]
        if not self.setup.standby and not held["rebuilt"]:
            self.job.fail("the partition was not rebuilt")
        return f"({held['replayed']:,} offsets restored in {held['restore_time']:.2f} s)"

    def run(self) -> list[tuple[float, float]]:
        for index in range(MEMBERS):
            self.start(index)
        self.settle()
        self.job.send(self.job.keys, 0)
        self.counts.take_all()
        sender = self.job.start_sending(1 << 40, RATE)
        rounds = []
        for index in range(self.args.runs):
            owner = self.settle()
            # Otherwise each kill would fall at much the same point between two heartbeats, and two commits.
            time.sleep(index / self.args.runs * COMMIT_MS / 1000)
            rounds.append(self.kill(owner))
            print("round", *self.setup, "from noticing {:.2f} s, from the kill {:.2f} s".format(*rounds[-1]),
                  self.restore(), file=sys.stderr)
            if len(rounds) < self.args.runs:
                self.start(owner)
        sender.terminate()
        self.job.finish_sending(sender)
        self.counts.take_all()
        return rounds


def run(rig: Rig, args: argparse.Namespace) -> bool:
    classes = compile_streams(rig.folder, HERE / "cluster" / "StreamsMember.java")
    keys = -(-args.keys // PLACES.count(0)) * len(PLACES)
    rows, is_met = [], True
    for setup in (SETUPS[name] for name in args.only or SETUPS):
        with Job(rig, PARTITIONS, keys, PLACES) as job:
            trial = Trial(job, setup, args, classes)
            from_noticing, from_kill = zip(*trial.run())
        target = ""
        if setup.engine == "Tocsin" and setup.standby:
            is_met &= max(from_noticing) <= MOST_SECONDS
            target = f"worst {MOST_SECONDS} s: {verdict(max(from_noticing) <= MOST_SECONDS)}"
        rows.append([*map(str, setup), *(f"{figure:.2f}" for times in (from_noticing, from_kill)
                                         for figure in (statistics.median(times), max(times))),
                     f"{trial.counts.repeats:,}", f"{trial.counts.overcounts:,}", target])
    print_table(f"Failover: seconds until a partition of {args.keys:,} keys has output again, over {args.runs} kills. "
                f"{MEMBERS} members, session {args.session_ms} ms, heartbeat {args.heartbeat_ms} ms, commit "
                f"{COMMIT_MS} ms. Kafka Streams is on RocksDB.",
                ["Engine", "Delivery", "Standby", "From noticing, median", "Worst", "From the kill, median", "Worst",
                 "Results repeated", "Counts too high", "Target"], rows)
    return is_met
