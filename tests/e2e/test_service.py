"""`tocsin run` speaks systemd's notify protocol, here to a socket of the test's own."""
import os
import signal
import socket
import subprocess
import threading
import time
import uuid

import pytest

from support import PROGRAM, Job, wait_until

WATCHDOG = {"WATCHDOG_USEC": "200000"}
GUARD = """
    sources.events = {type = "stdin", schema = "host STRING, n INT"}
    alerts.high = {from = "events", by = ["host"], when = "n > 5"}
    sinks.out = {type = "stdout", from = "high"}
    """


class Manager:
    """Keeps each datagram as a dictionary. It reads on a thread, since a socket queues only a few."""

    def __init__(self):
        self.env = {"NOTIFY_SOCKET": f"@tocsin-test-{uuid.uuid4()}"}
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(self.env["NOTIFY_SOCKET"].replace("@", "\0"))
        self.messages = []
        self.reader = threading.Thread(target=self.read)
        self.reader.start()

    def read(self):
        while datagram := self.socket.recv(4096):
            self.messages.append(dict(line.split("=", 1) for line in datagram.decode().splitlines()))

    def close(self):
        """Returns once all that has been sent is in `messages`."""
        if self.reader.is_alive():
            self.socket.sendto(b"", self.socket.getsockname())
            self.reader.join()
            self.socket.close()

    @property
    def changes(self):
        return [name for message in self.messages for name in ("READY", "RELOADING", "STOPPING") if name in message]

    def wait_for(self, job, condition):
        """For a message from now on."""
        seen = len(self.messages)
        return job.wait_for(lambda: next(filter(condition, self.messages[seen:]), None))


@pytest.fixture
def manager():
    manager = Manager()
    yield manager
    manager.close()


def start(tocsin, manager, topology=GUARD, env=WATCHDOG, **keywords):
    job = tocsin.start("run", tocsin.write("guard.toml", topology), env={**manager.env, **env}, **keywords)
    job.wait_for(lambda: manager.changes)
    return job


def is_ping(message):
    return message.get("WATCHDOG") == "1"


def test_ready_status_and_stopping(tocsin, manager):
    job = start(tocsin, manager)
    tocsin.run("stats", "guard")
    job.send({"host": "a", "n": 9}, {"host": "b", "n": 1})
    manager.wait_for(job, lambda message: message.get("STATUS", "").startswith("running: 2 read, 1 firing"))
    tocsin.run("pause", "guard")
    manager.wait_for(job, lambda message: is_ping(message) and message["STATUS"].startswith("paused"))
    job.stop()
    manager.close()
    assert manager.changes == ["READY", "STOPPING"] and manager.messages[-1] == {"STATUS": "stopped"}


def test_a_socket_with_a_path_hears_of_a_job_that_ends_by_itself(tocsin, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("n") / "s")
    listener = tocsin.keep(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    listener.bind(path)
    job = tocsin.start("run", tocsin.write("guard.toml", GUARD), stdin=subprocess.DEVNULL, env={"NOTIFY_SOCKET": path})
    heard = b""
    while b"STATUS=stopped" not in heard:
        heard += listener.recv(4096)
    job.finish()
    assert heard.index(b"READY=1\n") < heard.index(b"STOPPING=1\n") and b"WATCHDOG" not in heard


@pytest.mark.parametrize("fault, status", [("sinks.bad = 1", 2), ('metrics.listen = ":{port}"', 1)])
def test_a_job_that_cannot_start_is_never_ready(tocsin, manager, fault, status):
    path = tocsin.write("guard.toml", GUARD + fault.format(port=tocsin.listen().getsockname()[1]))
    tocsin.run("run", path, env={**manager.env, **WATCHDOG}, status=status)
    manager.close()
    assert manager.changes == [] and manager.messages[-1] == {"STATUS": "failed to start"}


def test_a_start_or_reload_that_is_working_asks_for_more_time(tocsin, manager):
    tocsin.write("hosts.csv", "host\n" + "".join(f"h{number}\n" for number in range(200_000)))
    path = tocsin.write("guard.toml", GUARD + """
        tables.hosts = {path = "hosts.csv", schema = "host STRING"}
        queries.known.sql = "SELECT n FROM events JOIN hosts ON events.host = hosts.host"
        sinks.known_out = {type = "stdout", from = "known"}
        """)

    env = {**manager.env, "WATCHDOG_USEC": "40000"}

    def is_extended(*command, env=None):
        """It is tried until it holds, since a machine that stalls may not run the thread that asks."""
        seen = len(manager.messages)
        tocsin.run(*command, env=env)
        return any(message.get("EXTEND_TIMEOUT_USEC") == "60000000" for message in manager.messages[seen:])
    wait_until(lambda: is_extended("run", path, env=env))
    job = tocsin.start("run", path, env=env)
    job.wait_for(lambda: f'"pid":{job.process.pid},' in tocsin.run("ls", "--json").stdout)
    wait_until(lambda: is_extended("reload", job.process.pid))


def test_every_reload_ends_in_ready_and_a_refusal_fails_the_command(tocsin, manager):
    job = start(tocsin, manager)
    before = time.monotonic()
    tocsin.run("reload", job.process.pid)
    job.wait_for(lambda: manager.changes == ["READY", "RELOADING", "READY"])
    reloading = next(message for message in manager.messages if "RELOADING" in message)
    assert before <= int(reloading["MONOTONIC_USEC"]) / 1e6 <= time.monotonic()

    tocsin.write("guard.toml", GUARD.replace("n > 5", "m > 5"))
    tocsin.run("reload", job.process.pid, status=2)
    manager.wait_for(job, lambda message: is_ping(message) and "reload was refused" in message.get("STATUS", ""))

    tocsin.write("guard.toml", GUARD)
    job.process.send_signal(signal.SIGHUP)
    job.wait_for(lambda: manager.changes == ["READY", *["RELOADING", "READY"] * 3])
    job.send({"host": "a", "n": 9})
    manager.wait_for(job, lambda message: is_ping(message) and "1 read, 1 firing" in message.get("STATUS", ""))
    tocsin.run("stop", "guard")
    job.finish()
    manager.close()
    assert manager.changes[7:] == ["STOPPING"]


def test_a_sink_that_takes_nothing_does_not_stop_the_pings(tocsin, manager):
    job = start(tocsin, manager, """
        sources.ticks = {type = "rate", rows_per_second = 200000}
        sinks.out = {type = "stdout", from = "ticks"}
        """, stdout=subprocess.PIPE)
    # The warning comes after many of the watchdog's periods.
    job.wait_for_log("has been full")
    for _ in range(3):
        manager.wait_for(job, is_ping)


def test_a_stuck_actor_stops_the_pings_until_it_moves(tocsin, manager, tmp_path):
    os.mkfifo(tmp_path / "log")
    with open(os.open(tmp_path / "log", os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as log:
        env = {**os.environ, **manager.env, **WATCHDOG, "TOCSIN_RUNTIME_DIR": str(tmp_path / "run")}
        job = Job(["sh", "-c", 'exec "$@" 2>log', "sh", PROGRAM, "run", tocsin.write("guard.toml", GUARD)], tmp_path,
                  tmp_path / "job", env, subprocess.PIPE, None)
        try:
            manager.wait_for(job, is_ping)
            while log.write(b"\n" * 4096) or log.write(b"\n"):
                pass
            # Its dead letter cannot be logged.
            job.send("not json")
            job.wait_for(lambda: len(manager.messages) > 10 and not any(map(is_ping, manager.messages[-10:])))
            log.read()
            manager.wait_for(job, is_ping)
            job.stop()
        finally:
            job.kill()
            job.process.stdin.close()


def test_the_watchdog_of_another_process_gets_no_ping(tocsin, manager):
    job = start(tocsin, manager, env={**WATCHDOG, "WATCHDOG_PID": str(os.getpid())})
    manager.wait_for(job, lambda message: "READY" not in message)
    assert not any(map(is_ping, manager.messages))


def test_a_command_inherits_nothing_of_the_manager(tocsin, manager):
    tocsin.write("look.sh", "env >seen; ls -l /proc/self/fd >>seen; mv seen inherited; cat >/dev/null")
    job = start(tocsin, manager, """
        sources.events = {type = "stdin", schema = "n INT"}
        sinks.out = {type = "exec", from = "events", command = ["sh", "look.sh"]}
        """, env={**WATCHDOG, "KEPT": "yes"})
    job.send({"n": 1})
    job.wait_for((tocsin.folder / "inherited").exists)
    inherited = (tocsin.folder / "inherited").read_text()
    assert "KEPT=yes" in inherited
    assert "NOTIFY_SOCKET=" not in inherited and "WATCHDOG_USEC=" not in inherited and "-> socket:" not in inherited
    job.stop()


@pytest.mark.parametrize("address", ["{folder}/absent", "relative", "/" + "x" * 200])
def test_a_manager_that_cannot_be_reached_costs_one_warning(tocsin, address):
    env = {"NOTIFY_SOCKET": address.format(folder=tocsin.folder), "WATCHDOG_USEC": "soon"}
    job = tocsin.run("run", tocsin.write("guard.toml", GUARD), stdin='{"host": "a", "n": 9}\n', env=env)
    assert len(job.rows) == 1 and job.stderr.count("cannot notify the service manager") == 1
