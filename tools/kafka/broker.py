"""A single-node Apache Kafka on loopback, for tests and benchmarks. See docs/kafka.md."""
import argparse
import base64
import fcntl
import hashlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator, Optional

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tocsin" / "kafka"
COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
LISTENERS = {"PLAIN": "PLAINTEXT", "SASL": "SASL_PLAINTEXT", "TLS": "SASL_SSL", "CONTROLLER": "PLAINTEXT"}
USER, PASSWORD = "tocsin", "only-for-tests"
START_PATIENCE_S = 300
JVM = ["-Djava.net.preferIPv4Stack=true", "-XX:-UsePerfData", f"-Dlog4j.configuration=file:{HERE}/log4j.properties"]
QUICK_JVM = ["-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
FAST_JVM = ["-Xms1g", "-Xmx1g", "-XX:MaxGCPauseMillis=20"]

SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAIN",
    "sasl.enabled.mechanisms": "PLAIN",
    "ssl.keystore.type": "PEM",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "offsets.commit.timeout.ms": 60000,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "num.network.threads": 2,
    "num.io.threads": 4,
    "background.threads": 2,
    # Tests stamp records with old times, which must not make them expire.
    "log.retention.ms": -1,
    "log.index.size.max.bytes": 1 << 20,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    "log.cleaner.backoff.ms": 500,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 120000,
    "initial.broker.registration.timeout.ms": START_PATIENCE_S * 1000,
}


class Unavailable(Exception):
    """No broker can be had on this machine. The message says why."""


@contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        yield


def jars(pom: Path = HERE / "pom.xml") -> Path:
    """The folder of a POM's dependencies, which Maven resolves on first use."""
    folder = CACHE / hashlib.sha256(pom.read_bytes()).hexdigest()[:16]
    if not shutil.which("java"):
        raise Unavailable("Java is not installed")
    if folder.is_dir():
        return folder
    if not shutil.which("mvn"):
        raise Unavailable("Maven is not installed")
    with locked(CACHE / "lock"):
        partial = folder.with_suffix(".partial")
        command = ["mvn", "-B", "-q", "-U", "-f", str(pom), COPY_DEPENDENCIES, f"-DoutputDirectory={partial}"]
        output = ""
        for _ in range(3):
            if folder.is_dir():
                break
            shutil.rmtree(partial, ignore_errors=True)
            result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
            output = result.stdout
            if result.returncode == 0:
                partial.rename(folder)
        if not folder.is_dir():
            raise Unavailable(f"Maven could not resolve Kafka:\n{output[-2000:]}")
    return folder


def java(main_class: str, *arguments: str, flags: Optional[list[str]] = None) -> list[str]:
    """The command that runs one of Kafka's classes."""
    return ["java", *JVM, *(flags or QUICK_JVM), "-cp", f"{jars()}/*", main_class, *arguments]


def birth(pid: int) -> Optional[str]:
    """When a living process began, which tells it from a later one with the same id."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if fields[0] == "Z" else fields[19]


class Broker:
    """The broker that lives in a folder. Any process may attach to it, by the folder's name."""

    def __init__(self, folder: Path):
        self.folder = folder.resolve()
        self.certificate = self.folder / "certificate.pem"
        self._holders: list[socket.socket] = []
        self._keeper: Optional[subprocess.Popen[bytes]] = None

    def address(self, listener: str = "PLAIN") -> str:
        return f"127.0.0.1:{json.loads((self.folder / 'ports.json').read_text())[listener]}"

    def create(self, settings: Optional[dict[str, object]] = None) -> None:
        """Chooses ports and formats the storage. The ports stay reserved while this object lives."""
        data = self.folder / "data"
        data.mkdir(parents=True)
        for _ in LISTENERS:
            self._holders.append(socket.socket())
            self._holders[-1].setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self._holders[-1].bind(("127.0.0.1", 0))
        ports = {name: holder.getsockname()[1] for name, holder in zip(LISTENERS, self._holders)}
        (self.folder / "ports.json").write_text(json.dumps(ports))
        listeners = [f"{name}://{self.address(name)}" for name in LISTENERS]
        login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
        everything = {
            **SETTINGS,
            "listeners": ",".join(listeners),
            "advertised.listeners": ",".join(listeners[:-1]),
            "listener.security.protocol.map": ",".join(f"{name}:{protocol}" for name, protocol in LISTENERS.items()),
            "controller.quorum.voters": f"1@{self.address('CONTROLLER')}",
            "listener.name.sasl.plain.sasl.jaas.config": login,
            "listener.name.tls.plain.sasl.jaas.config": login,
            "ssl.keystore.location": self._make_keystore(),
            "log.dirs": data,
            **(settings or {}),
        }
        (self.folder / "server.properties").write_text("".join(f"{key}={everything[key]}\n" for key in everything))
        # All that kafka-storage's `format` is needed for, without the seconds that another JVM takes.
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        (data / "meta.properties").write_text(f"version=1\nnode.id=1\ncluster.id={cluster}\n")

    def _make_keystore(self) -> Path:
        key, keystore = self.folder / "key.pem", self.folder / "keystore.pem"
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
                        "-nodes", "-days", "365", "-subj", "/CN=127.0.0.1", "-keyout", key, "-out", self.certificate,
                        "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"], check=True, capture_output=True)
        keystore.write_text(key.read_text() + self.certificate.read_text())
        return keystore

    def pid(self) -> Optional[int]:
        """Of the JVM, while it runs."""
        with suppress(OSError, ValueError):
            pid, began = (self.folder / "pid").read_text().split()
            return int(pid) if birth(int(pid)) == began else None
        return None

    def start(self, owner: Optional[int] = None, fast: bool = False) -> None:
        """Returns once it serves. It is killed when the process `owner` ends. `fast` is for benchmarks."""
        command = java("kafka.Kafka", str(self.folder / "server.properties"), flags=FAST_JVM if fast else None)
        log = self.folder / "broker.log"
        with log.open("wb") as output:
            self._keeper = subprocess.Popen([sys.executable, HERE / "keeper.py", self.folder / "pid", str(owner or 0),
                                             *command], stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                            start_new_session=True)
        deadline = time.monotonic() + START_PATIENCE_S
        while b"Kafka Server started" not in log.read_bytes():
            if self._keeper.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise Unavailable(f"the broker did not start:\n{log.read_text(errors='replace')[-3000:]}")
            time.sleep(0.05)

    def kill(self) -> None:
        """As kill -9. Its data stays, so it can be started again."""
        pid = self.pid()
        if pid:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        if self._keeper:
            self._keeper.wait()
        while self.pid():
            time.sleep(0.01)

    def remove(self) -> None:
        self.kill()
        for holder in self._holders:
            holder.close()
        shutil.rmtree(self.folder, ignore_errors=True)


def start_by_hand(broker: Broker, fast: bool) -> None:
    if not broker.pid():
        broker.remove()
        broker.create({"auto.create.topics.enable": "true"})
        broker.start(fast=fast)
    print(broker.address())
    print(f"SASL PLAIN at {broker.address('SASL')}, and with TLS at {broker.address('TLS')}: user {USER}, "
          f"password {PASSWORD}, certificate {broker.certificate}", file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev kafka", description="A single-node Kafka on loopback.")
    commands = parser.add_subparsers(dest="command", required=True)
    start = commands.add_parser("start", help="start it with no topics, unless it is running, and print its address")
    start.add_argument("--fast", action="store_true", help="a slower start and a faster broker, for measurements")
    commands.add_parser("stop", help="stop it and delete its data")
    commands.add_parser("fetch", help="only resolve its jars, and print their folder")
    commands.add_parser("groups", help="Kafka's consumer-groups tool, as in: groups --describe --group NAME")
    options, rest = parser.parse_known_args()
    if rest and options.command != "groups":
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    broker = Broker(CACHE / "broker")
    try:
        if options.command == "start":
            start_by_hand(broker, options.fast)
        elif options.command == "stop":
            broker.remove()
        elif options.command == "fetch":
            print(jars())
        elif broker.pid():
            return subprocess.call(consumer_groups(broker.address(), *rest))
        else:
            raise Unavailable("the broker is not running: use tools/dev kafka start")
    except Unavailable as reason:
        print(f"tools/dev kafka: {reason}", file=sys.stderr)
        return 1
    return 0


def consumer_groups(address: str, *arguments: str) -> list[str]:
    return java("org.apache.kafka.tools.consumer.group.ConsumerGroupCommand", "--bootstrap-server", address, *arguments)


if __name__ == "__main__":
    sys.exit(main())
