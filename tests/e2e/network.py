"""What the tests of network sources share."""
import http.client
import json
import socket
from pathlib import Path

import pytest
import zmq

from support import PATIENCE_S, wait_until

EPOCH_S = 1_700_000_000


def topology(tocsin, source, sql="SELECT * FROM events", rest="", sink='type = "stdout"'):
    tocsin.write("job.toml", f"""
[sources.events]
{source}
[queries.result]
sql = '''{sql}'''
[sinks.out]
from = "result"
{sink}
[sinks.letters]
type = "file"
path = "letters.jsonl"
from = "_dead_letters"
{rest}
""")
    return "job.toml"


def letters(tocsin):
    return tocsin.read_rows("letters.jsonl")


def numbers(rows):
    return [row["n"] for row in rows]


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def start_udp(tocsin, write_topology):
    """Returns the job once it listens, and its port. A UDP port cannot be reserved, so a taken one is retried."""
    def listens():
        sockets = {link.name for link in map(try_readlink, list_quietly(f"/proc/{job.process.pid}/fd"))}
        table = [line.split() for line in Path("/proc/net/udp").read_text().splitlines()[1:]]
        return any(row[1] == f"0100007F:{port:04X}" and f"socket:[{row[9]}]" in sockets for row in table)

    while True:
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        job = tocsin.start("run", write_topology(f'type = "udp"\nlisten = "{port}"'))
        wait_until(lambda: job.process.poll() is not None or listens())
        if job.process.poll() is None:
            return job, port
        assert "in use" in job.stderr, job.stderr


def list_quietly(folder):
    try:
        return list(Path(folder).iterdir())
    except OSError:
        return []


def try_readlink(path):
    try:
        return path.readlink()
    except OSError:
        return path


def udp_sender(tocsin, port, host="127.0.0.1"):
    sender = tocsin.keep(socket.socket(type=socket.SOCK_DGRAM))
    sender.bind((host, 0))
    sender.connect(("127.0.0.1", port))
    return sender


class Poster:
    """One kept-alive connection to an http source."""

    def __init__(self, tocsin, job, port):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)
        self.connection.sock = tocsin.connect(job, port)
        self.connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.peer = "127.0.0.1:%d" % self.connection.sock.getsockname()[1]
        self.headers = None

    def post(self, body, headers=None, method="POST"):
        self.connection.request(method, "/", body, headers or {})
        response = self.connection.getresponse()
        self.headers = response.headers
        return response.status, json.loads(response.read())

    def deliver(self, body):
        """Posts until it is not asked to try again."""
        return wait_until(lambda: (answer := self.post(body))[0] != 429 and answer)


def make_keys():
    """A public and a secret CURVE key with no '$', which a topology could take for the start of an expansion."""
    while b"$" in b"".join(pair := zmq.curve_keypair()):
        continue
    return tuple(key.decode() for key in pair)


@pytest.fixture
def peer():
    """Makes ZeroMQ sockets: CURVE clients, if given a server's key and their own pair."""
    context = zmq.Context()
    made = []

    def make(kind, server_key=None, pair=None, **options):
        made.append(context.socket(kind))
        if server_key:
            options.update(CURVE_SERVERKEY=server_key.encode(), CURVE_PUBLICKEY=pair[0].encode(),
                           CURVE_SECRETKEY=pair[1].encode())
        for name, value in {"RCVTIMEO": PATIENCE_S * 1000, "SNDTIMEO": PATIENCE_S * 1000, **options}.items():
            made[-1].setsockopt(getattr(zmq, name), value)
        return made[-1]
    yield make
    context.destroy(linger=0)
