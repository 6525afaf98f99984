"""Commands, probes and logs of a member of a [cluster]."""
import json
import re
import signal

from members import partitions_in
from support import json_lines
from test_metrics import fetch, promtool, scrape, value
from test_service import WATCHDOG, is_ping, manager  # noqa: F401
from test_top import runtime, top  # noqa: F401

PARTITIONS = 4
HOSTS = [f"h{number}" for number in range(24)]
# A stalled machine must fence nobody, which would have rows read again.
PATIENT = {"session_timeout": "60s", 'properties."heartbeat.interval.ms"': "200"}
GUARD = """
    [metrics]
    listen = "127.0.0.1:${{PORT}}"
    [sources.events]
    type = "kafka"
    brokers = "{brokers}"
    topics = ["{topic}"]
    start = "earliest"
    schema = "host STRING, n INT"
    [alerts.high]
    from = "events"
    by = ["host"]
    when = "n > 5"
    [sinks.out]
    type = "stdout"
    from = "high"
"""


class Guard:
    """A job whose alert lies behind a repartition topic."""

    def __init__(self, tocsin, kafka, cluster, **settings):
        self.tocsin, self.kafka = tocsin, kafka
        self.topic = kafka.topic(PARTITIONS)
        self.group = cluster(GUARD.format(brokers=kafka.address, topic=self.topic), **PATIENT, **settings)
        self.ports = {}

    def add(self, *flags, **env):
        port = self.tocsin.reserve_port()
        member = self.group.add(*flags, env={"PORT": str(port), **env})
        self.ports[member] = port
        return member

    def send(self, values):
        self.kafka.produce_each(self.topic, [{"value": each, "partition": index % PARTITIONS}
                                             for index, each in enumerate(values)])

    def send_all(self, n):
        self.send([{"host": host, "n": n} for host in HOSTS])

    def ask(self, command, member, *words):
        return json.loads(self.tocsin.run(command, member.pid, *words, "--json").stdout)

    def firing(self, member):
        return {alert["labels"]["host"] for alert in self.ask("alerts", member)["alerts"]}

    def await_firing(self, count):
        self.group.wait_for(lambda: sum(len(self.firing(member)) for member in self.group.awake) == count)


def test_commands_follow_partitions_as_they_leave_and_return(tocsin, kafka, cluster, top):  # noqa: F811
    guard = Guard(tocsin, kafka, cluster, standby=1)
    group, first = guard.group, guard.add("--json")
    group.settle()
    tap = tocsin.start("tap", first.pid, "high")
    tap.wait_for_log("tapping high")
    guard.send_all(9)
    guard.await_firing(len(HOSTS))
    tap.wait_for_rows(len(HOSTS))
    stats = first.stats()
    assert {name: (node["kind"], node["in"]) for name, node in stats["nodes"].items() if name != "out"} == {
        "events": ("source", len(HOSTS)), "high": ("alert", len(HOSTS))}
    assert "hop_lag" in stats["nodes"]["high"] and "hop_lag" not in stats["nodes"]["events"]
    assert {"p0/supervisor", "p3/checkpoint-writer", "control"} <= {actor["name"] for actor in stats["actors"]}
    assert [(job["job"], job["pid"]) for job in json.loads(tocsin.run("ls", "--json").stdout)] == [
        (group.name, first.pid)]
    silence = guard.ask("silence", first, "host=nobody", "--for", "1h")
    assert (silence["partitions"], silence["partitions_in_all"], silence["durable"]) == ([0, 1, 2, 3], 4, True)

    # All through a rebalance each command answers, or says what happened, and no counter falls.
    second = guard.add()
    counts = []

    def pester():
        commands = [tocsin.start(name, first.pid, *words) for name, *words in (
            ["state", "high"], ["alerts"], ["why", "high", "h0"], ["checkpoint"], ["silence", "--list"])]
        stats = first.stats()
        counts.append((stats["nodes"]["events"]["in"], stats["nodes"]["high"]["raised"], stats["epoch"]))
        for command in commands:
            command.wait_for(lambda: command.process.poll() is not None)
            assert command.process.returncode == 0 or re.search("left this member|belongs to", command.stderr)
        return len(partitions_in(stats["cluster"], "standby")) == 2
    group.wait_for(pester)
    views = group.settle()
    assert counts == sorted(counts) and {count[:2] for count in counts} == {(len(HOSTS), len(HOSTS))}
    kept, moved = (partitions_in(views[member], "active") for member in (first, second))

    here, there = guard.firing(first), guard.firing(second)
    assert here and there and sorted([*here, *there]) == sorted(HOSTS)
    caveat = f"this member runs partitions {kept[0]}, {kept[1]} (2 of 4)"
    state = tocsin.run("state", first.pid, "high")
    assert {row["host"] for row in state.rows} == here and caveat in state.stderr
    assert caveat in tocsin.run("alerts", first.pid).stdout
    why = guard.ask("why", second, "high", min(there))
    assert why["phase"] == "firing" and why["partition"] in moved
    refusal = tocsin.run("why", first.pid, "high", min(there), status=1).stderr
    assert f"belongs to partition {why['partition']}, and {caveat}" in refusal

    # The silence has moved with its partitions, and each member removes its own part.
    assert guard.ask("silence", first, "--remove", silence["id"])["partitions"] == kept
    assert guard.ask("silence", first, "--list")["silences"] == []
    assert [(each["id"], each["partitions"]) for each in guard.ask("silence", second, "--list")["silences"]] == [
        (silence["id"], moved)]
    assert "the others are NOT muted" in tocsin.run("silence", second.pid, "host=none", "--for", "1h").stdout

    port = guard.ports[first]
    assert [fetch(port, path).status for path in ("/healthz", "/readyz")] == [200, 200]
    assert value(port, "tocsin_cluster_held_partitions", role="standby") == 2
    assert value(port, "tocsin_partition_lag_offsets", partition=moved[0], role="standby") is not None
    assert value(port, "tocsin_node_rows_in_total", node="events") == len(HOSTS)
    assert re.search(rf"^{moved[0]} +standby .* lag \d", tocsin.run("stats", first.pid).stdout, re.M)
    screen = top(first.pid, size=(100, 40), TOCSIN_RUNTIME_DIR=str(tocsin.runtime))
    screen.shows("2 of 4 partitions, 2 standby", rf"active +p{kept[0]} +p{kept[1]}", rf"standby +p{moved[0]} \(lag 0\)")

    # A pause holds for the partitions that come back, and the tap takes them up.
    assert "paused (this member only: 2 of 4" in tocsin.run("pause", first.pid).stdout
    first.job.wait_for_log("no deadline fires behind a repartition, on any member")
    tocsin.run("stop", second.pid)
    second.has_left = True
    second.job.finish()
    group.settle()
    tap.wait_for_log("now runs partitions 0, 1, 2, 3 (4 of 4)")
    screen.shows("paused", "active +p0 +p1 +p2 +p3", without="restart")
    screen.quit()
    assert f"only some of this member's partitions: {moved[0]}, {moved[1]}" in tocsin.run(
        "silence", first.pid, "--list").stdout
    guard.send_all(0)
    tocsin.run("checkpoint", first.pid)
    stats = first.stats()
    assert stats["paused"] and stats["nodes"]["events"]["in"] == len(HOSTS)
    tocsin.run("resume", first.pid)
    resolved = tap.wait_for_rows(2 * len(HOSTS))[len(HOSTS):]
    assert sorted(row["labels"]["host"] for row in resolved) == sorted(HOSTS)
    page = scrape(port)

    first.stop()
    tap.finish()
    summary = json.loads(first.job.stderr.splitlines()[-1])
    assert (summary["records"], summary["alerts"]) == (2 * len(HOSTS), len(HOSTS))
    assert promtool("check", "metrics", stdin=page) == ""


def test_logs_name_the_partition_and_do_not_repeat_for_each(tocsin, kafka, cluster):
    guard = Guard(tocsin, kafka, cluster)
    member = guard.add("--log-format", "json")
    guard.group.settle()
    kafka.produce(guard.topic, ["not JSON"], partition=2)
    member.job.wait_for(lambda: any(line.get("node") == "events" for line in json_lines(member.job.stderr)))
    tocsin.run("pause", member.pid)
    member.stop()
    lines = json_lines(member.job.stderr)
    assert {line["partition"] for line in lines if line.get("node") == "events"} == {2}
    paused = [line for line in lines if line["message"].startswith("paused on request")]
    assert 2 <= len(paused) == len({line["partition"] for line in paused})
    assert any("withheld" in line["message"] for line in paused)
    assert lines[-1]["dead_letters"] == 1


def write_stranded(tocsin):
    """A topology whose broker refuses connections, and its metrics' port."""
    brokers, port = f"127.0.0.1:{tocsin.reserve_port()}", tocsin.reserve_port()
    text = GUARD.format(brokers=brokers, topic="t").replace("${PORT}", str(port))
    return tocsin.write("guard.toml", f'{text}    [checkpoint]\n    dir = "cache"\n    [cluster]\n'
                                      f'    brokers = "{brokers}"\n'), port


def test_a_member_that_waits_for_kafka_is_alive_and_not_ready(tocsin, manager):  # noqa: F811
    path, port = write_stranded(tocsin)
    job = tocsin.start("run", path, env={**manager.env, **WATCHDOG})
    job.wait_for(lambda: manager.changes)
    manager.wait_for(job, lambda message: is_ping(message) and "no partition yet" in message.get("STATUS", ""))
    assert [(each.status, each.text) for each in (fetch(port, "/healthz"), fetch(port, "/readyz"))] == [
        (200, "ok\n"), (503, "not in the group\n")]
    assert json.loads(tocsin.run("ls", "--json").stdout)[0]["state"] == "joining"
    stats = json.loads(tocsin.run("stats", "guard", "--json").stdout)
    assert stats["cluster"] == {"group": "tocsin.guard", "member": None, "joined": False, "members": 0,
                                "partitions": 0, "rebalances": 0, "fencings": 0, "held": []}
    assert stats["nodes"]["high"]["in"] == 0
    assert "says nothing of the job" in tocsin.run("alerts", "guard").stdout
    assert "says nothing of the job" in tocsin.run("state", "guard", "high").stderr
    assert "runs no partition" in tocsin.run("why", "guard", "high", "h1", status=1).stderr
    assert "runs no partition" in tocsin.run("silence", "guard", "high", "--for", "1h", status=1).stderr
    assert "one at a time" in tocsin.run("reload", "guard", status=2).stderr
    assert "no savepoints" in tocsin.run("savepoint", "guard", "saved", status=2).stderr
    job.process.send_signal(signal.SIGHUP)
    job.wait_for_log("not reloaded: a member of a [cluster] cannot reload")
    tap = tocsin.start("tap", "guard", "events")
    tap.wait_for_log("runs no partition")
    tocsin.run("stop", "guard")
    assert "guard: 0 records" in job.finish().stderr
    tap.finish()
    manager.close()
    assert manager.changes == ["READY", "STOPPING"]


def test_what_needs_a_checkpoint_folder_is_refused(tocsin):
    path, _ = write_stranded(tocsin)
    for words, cause in ((["run", path, "--available-now"], "does not go with [cluster]"),
                         (["run", path, "--from-savepoint", "saved"], "no savepoints"),
                         (["check", path, "--from-savepoint", "saved"], "no savepoints"),
                         (["savepoint", path, "saved"], "no savepoints"),
                         (["state", path, "high"], "state is in its changelog topic")):
        assert cause in tocsin.run(*words, status=2).stderr
    assert [each.name for each in tocsin.folder.iterdir()] == ["guard.toml"]
    tocsin.write("cache/not-a-checkpoint", "text")
    verdict = tocsin.run("check", path).stdout
    assert "state in topic tocsin.guard.changelog, cached in" in verdict and "stored state" not in verdict
