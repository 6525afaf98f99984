"""ls, stats, pause, resume, checkpoint and stop against running jobs, and the runtime folder."""
import json
import os
import signal
import socket
import stat
import struct
import subprocess

import pytest

from support import wait_until

COUNTER = """
    name = "counter"
    {head}
    [sources.events]
    type = "stdin"
    schema = "host STRING"
    [queries.totals]
    sql = "SELECT host, count(*) AS n FROM events GROUP BY host"
    mode = "update"
    [alerts.busy]
    from = "totals"
    by = ["host"]
    when = "n >= 2"
    [sinks.out]
    type = "stdout"
    from = ["totals"]
    [sinks.pager]
    type = "file"
    path = "alerts.jsonl"
    from = "busy"
"""
CHECKPOINTS = '[checkpoint]\ndir = "state"\ninterval = "1h"'
FLOOD = """
    name = "flood"
    drain_timeout = "1s"
    [checkpoint]
    dir = "state"
    interval = "1h"
    [sources.ticks]
    type = "rate"
    rows_per_second = {rate}
    [queries.sums]
    sql = "SELECT value % 7 AS k, count(*) AS n FROM ticks GROUP BY value % 7"
    mode = "update"
    [sinks.out]
    type = "stdout"
    from = "sums"
"""


def start_counter(tocsin, head="", env=None):
    job = tocsin.start("run", tocsin.write("counter.toml", COUNTER.format(head=head)), env=env)
    job.send({"host": "a"})
    job.wait_for_rows(1)
    return job


def ask(tocsin, *arguments, env=None):
    return json.loads(tocsin.run(*arguments, "--json", env=env).stdout)


def stats(tocsin, job):
    return ask(tocsin, "stats", job, "--over", "0s")


def stats_when(tocsin, job, condition):
    return wait_until(lambda: (seen := stats(tocsin, job)) and condition(seen) and seen)


def start_flood(tocsin, rate=100_000_000, stdout=subprocess.PIPE):
    job = tocsin.start("run", tocsin.write("flood.toml", FLOOD.format(rate=rate)), stdout=stdout)
    job.wait_for(lambda: [entry["state"] for entry in ask(tocsin, "ls")] == ["running"])
    return job


def runtime(folder):
    return {"TOCSIN_RUNTIME_DIR": str(folder)}


def test_stats_reports_nodes_and_actors(tocsin):
    job = start_counter(tocsin, CHECKPOINTS)
    job.send({"host": "a"}, "not json", {"host": "b"})
    seen = stats_when(tocsin, "counter", lambda s: s["nodes"]["totals"]["state_keys"] == 2 and all(
        (s["nodes"][name]["latency"] or {}).get("count") == count for name, count in [("out", 3), ("pager", 1)]))
    nodes = seen["nodes"]
    assert (seen["job"], seen["pid"], seen["epoch"], seen["paused"]) == ("counter", job.process.pid, 0, False)
    assert [nodes["events"][key] for key in ("kind", "in", "out", "errors", "late")] == ["source", 4, 3, 1, 0]
    assert [nodes["totals"][key] for key in ("kind", "in", "out", "inputs")] == ["query", 3, 3, ["events"]]
    assert [nodes["busy"][key] for key in ("kind", "firing", "held_by", "held_by_source")] == [
        "alert", 1, "totals", "events"]
    assert nodes["totals"]["watermark"].endswith("Z") and nodes["totals"]["state_bytes"] > 0
    assert list(nodes).index("events") < list(nodes).index("totals") < list(nodes).index("out")
    actors = {actor["name"]: actor for actor in seen["actors"]}
    assert {"supervisor", "checkpoint-writer", "control"} < set(actors)
    assert all(0 <= actor["busy"] <= 1 for actor in actors.values())
    assert any(name.startswith("totals/") for name in actors[nodes["totals"]["actors"][-1]]["operators"])
    text = tocsin.run("stats", job.process.pid).stdout
    assert text.startswith(f"counter (pid {job.process.pid}): running") and "1 firing" in text


def test_stats_names_the_input_that_holds_the_watermark_back(tocsin):
    ports = {name: tocsin.reserve_port() for name in ("east", "west")}
    sources = "".join(f"""
        [sources.{name}]
        type = "tcp"
        listen = "127.0.0.1:{port}"
        schema = "ts TIMESTAMP"
        event_time = "ts"
        idle = "never"
        """ for name, port in ports.items())
    job = tocsin.start("run", tocsin.write("two.toml", sources + """
        [queries.both]
        sql = "SELECT * FROM east UNION ALL SELECT * FROM west"
        [sinks.out]
        type = "stdout"
        from = "both"
        """))
    peers = {name: tocsin.connect(job, port) for name, port in ports.items()}
    for name, year, slowest, watermark in [("east", 2001, "west", None), ("west", 2002, "east", 2001),
                                           ("east", 2003, "west", 2002)]:
        peers[name].sendall(b'{"ts": "%d-01-01T00:00:00Z"}\n' % year)
        expected = (slowest, watermark and f"{watermark}-01-01T00:00:00Z")
        stats_when(tocsin, "two", lambda s: (s["nodes"]["out"]["held_by_source"],
                                             s["nodes"]["out"]["watermark"]) == expected)


def test_a_checkpoint_that_has_returned_survives_a_kill(tocsin):
    job = start_counter(tocsin, CHECKPOINTS)
    assert ask(tocsin, "checkpoint", "counter")["epoch"] == 1
    checkpoint = stats(tocsin, "counter")["checkpoint"]
    assert checkpoint["count"] == 1 and checkpoint["bytes"] > 0 and checkpoint["age"] >= 0
    job.kill()
    assert start_counter(tocsin, CHECKPOINTS).rows == [{"host": "a", "n": 2}]
    assert stats(tocsin, "counter")["epoch"] == 1


def test_a_job_with_no_checkpoint_folder_refuses_a_checkpoint(tocsin):
    start_counter(tocsin)
    assert "memory only" in tocsin.run("checkpoint", "counter", status=1).stderr


def test_after_stop_the_job_can_start_again_at_once(tocsin, tmp_path):
    env = runtime(tmp_path / "run")
    job = start_counter(tocsin, CHECKPOINTS, env)
    assert stat.S_IMODE((tmp_path / "run").stat().st_mode) == 0o700
    assert tocsin.run("stop", "counter", env=env).stdout == "counter: stopped\n"
    assert os.listdir(tmp_path / "run") == []
    assert start_counter(tocsin, CHECKPOINTS, env).rows == [{"host": "a", "n": 2}]
    job.finish()


def test_a_paused_job_reads_nothing_and_loses_nothing(tocsin):
    job = start_counter(tocsin, CHECKPOINTS)
    for _ in range(2):
        assert ask(tocsin, "pause", "counter")["state"] == "paused"
    job.send({"host": "a"})
    tocsin.run("checkpoint", "counter")
    assert [(entry["state"], entry["in"]) for entry in ask(tocsin, "ls")] == [("paused", 1)]
    assert tocsin.run("resume", "counter").stdout == "counter: running\n"
    assert job.wait_for_rows(2)[1] == {"host": "a", "n": 2}
    tocsin.run("pause", "counter")
    tocsin.run("stop", "counter")
    job.finish()


def test_commands_answer_under_full_backpressure_and_name_the_sink(tocsin):
    job = start_flood(tocsin)

    def is_backed_up():
        seen = ask(tocsin, "stats", "flood")
        source, stage = seen["actors"][:2]
        return (source["blocked"] > 0.9 and stage["pipe_bytes"] > stage["pipe_limit"] / 2
                and seen["nodes"]["out"]["congested"] and seen["diagnosis"]["bottleneck_node"] == "out")
    job.wait_for(is_backed_up)
    assert ask(tocsin, "pause", "flood")["state"] == "paused"
    assert ask(tocsin, "resume", "flood")["state"] == "running"
    assert "sink out is full" in tocsin.run("checkpoint", "flood", "--timeout", "100ms", status=1).stderr
    assert "waiting for out" in tocsin.run("stop", "flood", status=1).stderr
    job.finish(1)


def test_commands_answer_while_the_job_is_saturated(tocsin):
    job = start_flood(tocsin, stdout=subprocess.DEVNULL)
    stats_when(tocsin, "flood", lambda s: s["nodes"]["out"]["in"] > 0)
    tocsin.run("pause", "flood")
    read = stats(tocsin, "flood")["nodes"]["ticks"]["out"]
    tocsin.run("checkpoint", "flood")
    nodes = stats(tocsin, "flood")["nodes"]
    assert nodes["ticks"]["out"] == nodes["out"]["in"] == read
    tocsin.run("resume", "flood")
    stats_when(tocsin, "flood", lambda s: s["nodes"]["ticks"]["out"] > read)
    tocsin.run("stop", "flood")
    job.finish()


def test_jobs_with_one_name_are_told_apart_by_pid(tocsin):
    pids = sorted(start_counter(tocsin).process.pid for _ in range(2))
    assert f"give one's pid: {pids[0]}, {pids[1]}" in tocsin.run("stop", "counter", status=2).stderr
    assert "did you mean 'counter'?" in tocsin.run("stats", "countre", status=1).stderr
    tocsin.run("stop", pids[1])
    assert [entry["pid"] for entry in ask(tocsin, "ls")] == pids[:1]


def test_a_killed_job_is_not_running_and_its_files_are_swept(tocsin, tmp_path):
    env = runtime(tmp_path / "run")
    start_counter(tocsin, env=env).kill()
    assert len(os.listdir(tmp_path / "run")) == 2
    assert "job 'counter' is not running" in tocsin.run("stats", "counter", status=1, env=env).stderr
    assert os.listdir(tmp_path / "run") == []


def test_a_lost_socket_is_reported(tocsin, tmp_path):
    env = runtime(tmp_path / "run")
    start_counter(tocsin, env=env)
    next((tmp_path / "run").glob("*.sock")).unlink()
    assert "control socket is gone" in tocsin.run("stats", "counter", status=1, env=env).stderr


def test_a_frozen_job_gets_a_message_and_recovers(tocsin):
    job = start_counter(tocsin)
    job.process.send_signal(signal.SIGSTOP)
    os.waitpid(job.process.pid, os.WUNTRACED)
    asking = tocsin.start("stats", "counter")
    assert [entry["state"] for entry in ask(tocsin, "ls")] == ["unreachable"]
    assert "does not answer" in asking.finish(1).stderr
    job.process.send_signal(signal.SIGCONT)
    assert stats(tocsin, "counter")["nodes"]["events"]["in"] == 1


def test_the_runtime_folder_may_have_a_long_path(tocsin, tmp_path):
    env = runtime(tmp_path / ("a" * 120) / ("b" * 120))
    start_counter(tocsin, env=env)
    assert ask(tocsin, "stats", "counter", env=env)["job"] == "counter"


@pytest.mark.parametrize("variable, name", [("XDG_RUNTIME_DIR", "tocsin"), ("TMPDIR", f"tocsin-{os.geteuid()}")])
def test_the_runtime_folder_has_fallbacks(tocsin, tmp_path, variable, name):
    env = {"TOCSIN_RUNTIME_DIR": "", "XDG_RUNTIME_DIR": "", variable: str(tmp_path)}
    start_counter(tocsin, env=env)
    assert len(os.listdir(tmp_path / name)) == 2 and len(ask(tocsin, "ls", env=env)) == 1


def test_an_empty_runtime_folder_is_made_private(tocsin, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run").chmod(0o755)
    assert ask(tocsin, "ls", env=runtime(tmp_path / "run")) == []
    start_counter(tocsin, env=runtime(tmp_path / "run"))
    assert stat.S_IMODE((tmp_path / "run").stat().st_mode) == 0o700


@pytest.mark.parametrize("path, cause", [
    ("link", "symbolic link"), ("link/", "symbolic link"), ("open", "must be 0700"), ("open/file", "Not a directory"),
    pytest.param("theirs", "another user", marks=pytest.mark.skipif(os.geteuid() != 0, reason="chown needs root"))])
def test_an_unsafe_runtime_folder_costs_the_job_only_a_warning(tocsin, tmp_path, path, cause):
    tocsin.write("open/file", "").parent.chmod(0o777)
    (tmp_path / "theirs").mkdir(0o700)
    (tmp_path / "link").symlink_to("theirs")
    if path == "theirs":
        os.chown(tmp_path / "theirs", 1, 1)
    env = runtime(f"{tmp_path}/{path}")
    assert cause in start_counter(tocsin, env=env).stderr
    assert cause in tocsin.run("ls", status=1, env=env).stderr
    assert os.listdir(tmp_path / "theirs") == [] and os.listdir(tmp_path / "open") == ["file"]


def test_a_query_and_a_backtest_keep_no_socket(tocsin, tmp_path):
    env = runtime(tmp_path / "run")
    tocsin.write("old.jsonl", [{"host": "a"}])
    tocsin.run("sql", "SELECT * FROM 'old.jsonl'", env=env)
    tocsin.run("run", tocsin.write("counter.toml", COUNTER.format(head="")), "--replay", "events=old.jsonl", env=env)
    assert not (tmp_path / "run").exists()


class Dealer:
    """The least of ZeroMQ's wire protocol that sends any bytes as a request."""

    def __init__(self, tocsin, folder):
        self.socket = tocsin.keep(socket.socket(socket.AF_UNIX))
        # By a descriptor, since the path may be too long for a socket's address.
        descriptor = os.open(next(folder.glob("*.sock")), os.O_PATH)
        self.socket.connect(f"/proc/self/fd/{descriptor}")
        os.close(descriptor)
        self.socket.sendall(b"\xff" + bytes(8) + b"\x7f\x03\x00NULL".ljust(55, b"\0"))
        self.read(64)
        self.send(b"\x05READY\x0bSocket-Type\0\0\0\x06DEALER", flags=4)
        self.receive()

    def read(self, size):
        data = b""
        while len(data) < size:
            data += self.socket.recv(size - len(data)) or pytest.fail("the job hung up")
        return data

    def send(self, frame, flags=0):
        self.socket.sendall(struct.pack(">BQ", flags | 2, len(frame)) + frame)

    def receive(self):
        return self.read(int.from_bytes(self.read(8 if self.read(1)[0] & 2 else 1), "big"))


def test_malformed_requests_harm_nothing(tocsin, tmp_path):
    env = runtime(tmp_path / "run")
    job = start_counter(tocsin, env=env)
    dealer = Dealer(tocsin, tmp_path / "run")
    stop = b"\x94\x01\x07\xa4stop\xc4\x00"
    for frame in [stop[:size] for size in range(len(stop))] + [stop + b"x", b"\xdd\xff\xff\xff\xff", b"\x91" * 9999]:
        dealer.send(frame)
        assert b"malformed" in dealer.receive()
    for _ in range(5000):
        dealer.send(b"x")
        assert b"malformed" in dealer.receive()
    dealer.send(stop, flags=1)
    dealer.send(stop)
    assert b"malformed" in dealer.receive()
    dealer.send(b"\x94\x02" + stop[2:])
    assert b"version 2 of the control protocol" in dealer.receive()
    dealer.send(stop.replace(b"stop", b"stoq"))
    assert b"no request named 'stoq'" in dealer.receive()
    dealer.socket.sendall(b"\x02" + b"\x7f" * 8)
    assert ask(tocsin, "stats", "counter", env=env)["stopping"] is False
    job.stop()
