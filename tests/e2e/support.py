"""Drives the built program. Tests get a Workspace from the `tocsin` fixture."""
import json
import os
import re
import signal
import socket
import subprocess
import textwrap
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("TOCSIN", ROOT / "build" / "tocsin")).resolve()
SHARED = ROOT.parent / "shared"
# Only a test that is failing waits this long.
PATIENCE_S = 120
SANITIZER_REPORT = re.compile(r"(?:ERROR|WARNING|SUMMARY): \w+Sanitizer|:\d+:\d+: runtime error: ")


def wait_until(condition, describe=lambda: "the condition never held"):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE_S
    pause = 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(describe())
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


def shared_data(name):
    path = SHARED / "data" / name
    if not path.exists():
        pytest.skip(f"../shared/data/{name} is absent")
    return path


def json_lines(text):
    """The whole lines only: the last one may still be being written."""
    return [json.loads(line) for line in text.split("\n")[:-1] if line]


class Job:
    """A running command. Its output goes to files, so it never waits for the test to read."""

    def __init__(self, command, folder, logs, env, stdin, stdout):
        self._out, self._err = logs.with_suffix(".out"), logs.with_suffix(".err")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                command, cwd=folder, env=env, stdin=stdin, stdout=out if stdout is None else stdout, stderr=err)

    @property
    def stdout(self):
        return self._out.read_bytes().decode(errors="replace")

    @property
    def stderr(self):
        return self._err.read_bytes().decode(errors="replace")

    @property
    def rows(self):
        return json_lines(self.stdout)

    def send(self, *records):
        """Writes a line to its standard input for each string, or each object as JSON."""
        lines = (record if isinstance(record, str) else json.dumps(record) for record in records)
        self.process.stdin.write("".join(line + "\n" for line in lines).encode())
        self.process.stdin.flush()

    def wait_for(self, condition):
        """Waits for a true value, and fails at once if the job ends without one."""
        def check():
            has_ended = self.process.poll() is not None
            value = condition()
            assert value or not has_ended, f"the job ended with {self.process.returncode}:\n{self.stderr}"
            return value
        return wait_until(check, lambda: f"the condition never held:\n{self.stdout[-2000:]}\n{self.stderr}")

    def wait_for_rows(self, count):
        self.wait_for(lambda: len(self.rows) >= count)
        return self.rows

    def wait_for_log(self, text):
        self.wait_for(lambda: text in self.stderr)

    def finish(self, status=0):
        """Waits for the end, and checks the exit status."""
        try:
            self.process.wait(PATIENCE_S)
        except subprocess.TimeoutExpired:
            pytest.fail(f"the job did not end:\n{self.stderr}")
        assert self.process.returncode == status, f"exit {self.process.returncode}:\n{self.stderr}"
        return self

    def stop(self, status=0):
        """Sends SIGTERM. Wait first for a sign that the job is running, or the signal may beat its start."""
        self.process.send_signal(signal.SIGTERM)
        return self.finish(status)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Workspace:
    """A folder for one test, with the jobs and sockets that the test opened."""

    def __init__(self, folder, private):
        self.folder = folder
        self._private = private
        self.runtime = private / "run"
        self._jobs = []
        self._sockets = []

    def write(self, name, contents):
        """Writes bytes, text without its common indentation, or a list of objects as JSON lines."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(contents, list):
            contents = "".join(json.dumps(row) + "\n" for row in contents).encode()
        path.write_bytes(contents if isinstance(contents, bytes) else textwrap.dedent(contents).lstrip("\n").encode())
        return path

    def read_rows(self, name):
        path = self.folder / name
        return json_lines(path.read_bytes().decode(errors="replace")) if path.exists() else []

    def start(self, *arguments, stdin=subprocess.PIPE, stdout=None, env=None, program=PROGRAM):
        inherited = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        environment = {**inherited, "TZ": "UTC", "TOCSIN_RUNTIME_DIR": str(self.runtime), **(env or {})}
        logs = self._private / str(len(self._jobs))
        self._jobs.append(Job([program, *map(str, arguments)], self.folder, logs, environment, stdin, stdout))
        return self._jobs[-1]

    def run(self, *arguments, status=0, stdin=b"", env=None):
        """Runs to the end, with text or bytes as its standard input."""
        path = self._private / f"{len(self._jobs)}.in"
        path.write_bytes(stdin if isinstance(stdin, bytes) else stdin.encode())
        with path.open("rb") as source:
            return self.start(*arguments, stdin=source, env=env).finish(status)

    def reserve_port(self):
        """A loopback port that refuses connections, and that no other test is given while this one runs.

        The socket stays bound but never listens, so a server that sets SO_REUSEADDR can bind the port too.
        """
        holder = self.keep(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]

    def listen(self, port=0):
        return self.keep(socket.create_server(("127.0.0.1", port)))

    def accept(self, server):
        return self.keep(server.accept()[0])

    def connect(self, job, port):
        """Connects once the job listens."""
        def attempt():
            try:
                return socket.create_connection(("127.0.0.1", port))
            except ConnectionRefusedError:
                return None
        return self.keep(job.wait_for(attempt))

    def keep(self, opened):
        """Has a socket closed when the test ends."""
        opened.settimeout(PATIENCE_S)
        self._sockets.append(opened)
        return opened

    def close(self):
        for job in self._jobs:
            job.kill()
            for pipe in filter(None, (job.process.stdin, job.process.stdout)):
                pipe.raw.close()
        for opened in self._sockets:
            opened.close()
        for job in self._jobs:
            assert not SANITIZER_REPORT.search(job.stderr), job.stderr
