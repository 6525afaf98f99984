"""Loopback servers that stand in for webhooks, Slack and PagerDuty, and topologies that send to them."""
import json
import socket
import ssl
import threading
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG = "hang"
HANG_UP = "hang up"

CHECKPOINT = '[checkpoint]\ndir = "state"\ninterval = "20ms"\n'
ALERT = '[alerts.high]\nfrom = "events"\nby = ["host"]\nwhen = "n > 0"\nexpire = "never"\nsummary = "{host} has {n}"'
STDIN = 'type = "stdin"'
FILE = 'type = "file"\npath = "in.jsonl"'


def topology(sink, source=FILE, job="", alerts=True, patience="2m"):
    """Rows of ts, host and n go to the sink `out`: as they are, or through an alert that fires while n > 0."""
    # No attempt may time out on a slow machine, unless that is the test.
    timeout = "" if "timeout" in sink else 'timeout = "2m"'
    return f"""drain_timeout = "{patience}"\n{job}
[sources.events]\n{source}\nschema = "ts TIMESTAMP, host STRING, n INT"\nevent_time = "ts"
{ALERT if alerts else ""}
[sinks.out]\nfrom = "{"high" if alerts else "events"}"\nbackoff = "2ms"\nmax_backoff = "20ms"\n{timeout}\n{sink}
"""


def event(host, n=1, age=timedelta()):
    return {"ts": (datetime.now(timezone.utc) - age).isoformat(), "host": host, "n": n}


@dataclass
class Request:
    path: str
    headers: dict
    body: object
    peer: tuple


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_POST(self):
        size = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(size)) == size:
            self.answer(self.server.take(Request(self.path, dict(self.headers), json.loads(body), self.client_address)))

    def answer(self, answer):
        if answer == HANG:
            self.server.closed.wait()
        if answer in (HANG, HANG_UP):
            self.close_connection = True
            return
        status, headers, body = (answer, {}, b"") if isinstance(answer, int) else answer
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """Gives the answers of `script` in turn, and then those of `judge`.

    An answer is a status, (status, headers, body), HANG or HANG_UP. `accepted` has the bodies that got a 2xx.
    """

    def __init__(self, script=(), judge=lambda request: 200, port=0, certificate=None):
        super().__init__(("127.0.0.1", port), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        self.script, self.judge = list(script), judge
        self.requests, self.accepted = [], []
        self.closed = threading.Event()
        self._lock = threading.Lock()
        self._connections = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_bind(self):
        """Without the base class's lookup of its own name."""
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def verify_request(self, request, client_address):
        self._connections.append(request)
        return True

    def handle_error(self, request, client_address):
        """A job that is killed, or distrusts the certificate, leaves in the middle of a request."""

    def take(self, request):
        with self._lock:
            answer = self.script.pop(0) if self.script else self.judge(request)
            if (answer[0] if isinstance(answer, tuple) else answer) in range(200, 300):
                self.accepted.append(request.body)
            self.requests.append(request)
            return answer

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()
        for connection in self._connections:
            try:
                connection.shutdown(socket.SHUT_RDWR)
            except OSError:
                pass


def as_slack(request):
    text = request.body.get("text")
    return (200, {}, b"ok") if text and len(text) <= 4000 else (400, {}, b"no_text")


def as_pagerduty(request):
    body, payload = request.body, request.body.get("payload", {})
    has_payload = (0 < len(payload.get("summary", "")) <= 1024 and payload.get("source")
                   and payload.get("severity") in ("critical", "error", "warning", "info"))
    is_valid = (request.path == "/v2/enqueue" and body.get("routing_key") and 0 < len(body["dedup_key"]) <= 255
                and int(request.headers["Content-Length"]) <= 512_000
                and (body["event_action"] == "resolve" or body["event_action"] == "trigger" and has_payload))
    return 202 if is_valid else 400
