"""The members of a [cluster] job. The fixture `cluster` makes a Group:

    group = cluster(topology, partitions=3, standby=1)
    first, second = group.start(2)
    group.settle()
"""
import json
import shutil
import signal
import subprocess
import textwrap
import time
from collections import Counter

import pytest

from support import PATIENCE_S, wait_until

LOG_TAIL = 6000
# Each look at the members starts a process for each of them.
POLL_S = 0.2


class Member:
    """One process. `job` is its support.Job."""

    def __init__(self, tocsin, job, cache):
        self._tocsin, self.job, self.cache = tocsin, job, cache
        self.pid = job.process.pid
        self.is_frozen = self.has_left = False

    def stats(self):
        """None while it does not answer."""
        command = self._tocsin.start("stats", self.pid, "--json", stdin=subprocess.DEVNULL)
        return json.loads(command.stdout) if command.process.wait(PATIENCE_S) == 0 else None

    def cluster(self):
        """That part of its stats, once it answers."""
        return self.job.wait_for(self.stats)["cluster"]

    def held(self, role="active"):
        """{partition: its entry in the stats}"""
        return {entry["partition"]: entry for entry in self.cluster()["held"] if entry["role"] == role}

    def stop(self, status=0):
        self.has_left = True
        self.job.stop(status)

    def kill(self, wipe=False):
        self.has_left = True
        self.job.kill()
        if wipe:
            shutil.rmtree(self.cache, ignore_errors=True)

    def freeze(self):
        self.is_frozen = True
        self.job.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.is_frozen = False
        self.job.process.send_signal(signal.SIGCONT)


class Group:
    """The members of one topology, to which this adds [checkpoint] and [cluster]. `settings` are keys of [cluster].

    Exactly-once sinks are known to the broker by the job's name, so the topology is given one of its own, `name`.
    """

    def __init__(self, tocsin, kafka, topology, interval="100ms", **settings):
        self._tocsin = tocsin
        self.name = kafka.name("job")
        self.interval = interval
        self.settings = {"brokers": kafka.address, "group": f"tocsin.{self.name}", "session_timeout": "6s", **settings}
        self.everyone = []  # In the order of their starts, with those that have left.
        self.define(topology)

    def define(self, topology):
        """Writes the file that members read from now on."""
        keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in self.settings.items())
        self.path = self._tocsin.write(f"{self.name}.toml", (
            f'{textwrap.dedent(topology)}\n'
            f'[checkpoint]\ndir = "${{MEMBER_CACHE:-cache}}"\ninterval = "{self.interval}"\n[cluster]\n{keys}'))

    @property
    def awake(self):
        return [member for member in self.everyone if not member.has_left and not member.is_frozen]

    def add(self, *flags, cache=None, env=None):
        """Starts a member, with an empty cache unless it is given another member's."""
        cache = cache or self._tocsin.folder / f"{self.name}-cache-{len(self.everyone)}"
        job = self._tocsin.start("run", self.path, *flags, env={"MEMBER_CACHE": str(cache), **(env or {})})
        self.everyone.append(Member(self._tocsin, job, cache))
        return self.everyone[-1]

    def start(self, count):
        return [self.add() for _ in range(count)]

    def stop(self):
        """Stops all that are awake, together."""
        leaving = self.awake
        for member in leaving:
            member.has_left = True
            member.job.process.send_signal(signal.SIGTERM)
        for member in leaving:
            member.job.finish()

    def wait_for(self, condition, describe=lambda: "the condition never held"):
        """Waits for a true value, and fails at once if a member ends unasked."""
        def check():
            for member in self.awake:
                status = member.job.process.poll()
                assert status is None, f"member {member.pid} ended with {status}:\n{member.job.stderr[-LOG_TAIL:]}"
            return condition() or time.sleep(POLL_S)
        return wait_until(check, describe)

    def settle(self, warm=True):
        """Waits until those awake share the partitions evenly, with standbys caught up. Returns {member: cluster}.

        While input flows, a slow machine may never have them all caught up at once: then pass warm=False.
        """
        views = {}

        def look():
            views.clear()
            views.update({member: (member.stats() or {}).get("cluster") for member in self.awake})
            return is_settled(list(views.values()), self.settings.get("standby", 0), warm)
        self.wait_for(look, lambda: f"the group never settled: { {each.pid: views[each] for each in views} }")
        return views

    def owner(self, partition):
        """The member that runs it, once the group has settled."""
        return next(member for member, view in self.settle(warm=False).items()
                    if partition in partitions_in(view, "active"))

    def logs(self):
        return "".join(f"--- member {member.pid}\n{member.job.stderr[-LOG_TAIL:]}" for member in self.everyone)


def partitions_in(view, role):
    return [entry["partition"] for entry in view["held"] if entry["role"] == role]


def is_settled(views, standby, warm):
    if not views or not all(view and view["joined"] for view in views):
        return False
    everything = list(range(views[0]["partitions"]))
    shares = [partitions_in(view, "active") for view in views]
    held = [entry for view in views for entry in view["held"]]
    copies = Counter(entry["partition"] for entry in held
                     if entry["role"] == "standby" and (entry["lag"] == 0 or not warm))
    return (sorted(sum(shares, [])) == everything
            and max(map(len, shares)) - min(map(len, shares)) <= 1
            and all(entry["role"] in ("active", "standby") for entry in held)
            and all(copies[partition] >= min(standby, len(views) - 1) for partition in everything))


@pytest.fixture
def cluster(tocsin, kafka):
    """Makes Groups. The workspace ends their members, frozen or not, and pytest shows their logs if the test fails."""
    groups = []

    def make(topology, **settings):
        groups.append(Group(tocsin, kafka, topology, **settings))
        return groups[-1]
    yield make
    for group in groups:
        print(group.logs())
