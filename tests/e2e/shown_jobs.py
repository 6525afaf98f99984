"""Makes a job of a topology that the manual shows: completes it, moves it into the test's own places, and feeds it."""
import copy
import json
import os
import re
import socket
import tomllib
import urllib.request
from datetime import datetime, timezone

import zmq

from pages import blocks
from support import PATIENCE_S

SECTIONS = ("sources", "tables", "queries", "alerts", "processors", "sinks")
SAMPLES = {"STRING": "10.1.2.3", "INT": 600, "BIGINT": 600, "DOUBLE": 95.5, "BOOLEAN": False}
TEXT_SAMPLES = {"regex": "[Sun Mar 01 10:00:00.123456 2020] [error] no such file",
                "syslog": "<38>1 - web1 sshd 7 - - Accepted password for root from 203.0.113.7 port 40 ssh2"}
LAKE_FORMATS = ("parquet", "delta")
SECRET = "not-a-secret"


def nodes_of(topology):
    return {name: (section, keys) for section in SECTIONS for name, keys in topology.get(section, {}).items()}


def names_read(keys):
    return set(re.findall(r"\w+", " ".join(str(keys.get(key, "")) for key in ("from", "expect")))
               + re.findall(r"\b(?:FROM|JOIN) (\w+)", keys.get("sql", "")))


def continues(section, keys):
    return section == "sources" and "type" not in keys


def complete(fragment, known):
    """Adds the known nodes that it reads or continues, a source if it has none, and a sink for each loose end."""
    topology = copy.deepcopy(fragment)
    for name, keys in topology.get("sources", {}).items():
        if continues("sources", keys):
            keys.update(copy.deepcopy(known[name][1]))
    while True:
        nodes = nodes_of(topology)
        read = set().union(*(names_read(keys) for _, keys in nodes.values()))
        missing = (read & set(known)) - set(nodes)
        for name in missing:
            topology.setdefault(known[name][0], {})[name] = copy.deepcopy(known[name][1])
        if not missing and "sources" in topology:
            break
        if not missing:
            topology["sources"] = {"ticks": {"type": "rate", "rows_per_second": 100}}
    for name, (section, _) in nodes.items():
        if section not in ("sinks", "tables") and name not in read:
            topology.setdefault("sinks", {})[f"{name}_shown"] = {"type": "stdout", "from": name}
    return topology


def topologies(page, setting):
    """One for each block of TOML or SQL. `setting` has the nodes that the page takes for granted."""
    known, found = nodes_of(setting), []
    fragments = [tomllib.loads(text) for text in blocks(page, "toml")]
    for fragment in fragments + [{"queries": {"shown": {"sql": text}}} for text in blocks(page, "sql")]:
        found.append(complete(fragment, known))
        known.update({name: node for name, node in nodes_of(fragment).items() if not continues(*node)})
    return found


def spell(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{json.dumps(key)} = {spell(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(spell, value)) + "]"
    return value.isoformat() if isinstance(value, datetime) else json.dumps(value, ensure_ascii=False)


def sample(keys):
    """One record, with a header if it is CSV."""
    if keys.get("format") in TEXT_SAMPLES:
        return TEXT_SAMPLES[keys["format"]] + "\n"
    values = {**SAMPLES, "TIMESTAMP": datetime.now(timezone.utc).isoformat()}
    row = {name: values[kind] for name, kind in map(str.split, keys["schema"].split(","))}
    if keys.get("format") == "csv" or keys.get("path", "").endswith(".csv"):
        return f"{','.join(row)}\n{','.join(map(str, row.values()))}\n"
    return json.dumps(row) + "\n"


def write_topology(tocsin, name, topology):
    return tocsin.write(name, "".join(f"{key} = {spell(value)}\n" for key, value in topology.items()))


def archive(tocsin, path, format, schema):
    """Adds a record to a Parquet folder or a Delta table."""
    topology = {"sources": {"row": {"type": "stdin", "schema": schema}}, "drain_timeout": "2m",
                "sinks": {"archive": {"type": "file", "from": "row", "path": path, "format": format}}}
    tocsin.run("run", write_topology(tocsin, "archive.toml", topology), stdin=sample({"schema": schema}))


class ShownJob:
    """`topology` has the page's text, but for its hosts, ports, topics, CPUs, system paths and variables."""

    def __init__(self, tocsin, topology, url=None, kafka=None):
        self.tocsin, self._url, self._kafka = tocsin, url, kafka
        self._topics = {}
        self.topology = {"drain_timeout": "2m", **self._move("", topology)}
        if "cluster" in topology and kafka:
            self.topology["cluster"].update(group=kafka.name(), session_timeout="2m")
        self.sources = self.topology["sources"]

    def _move(self, key, value):
        if isinstance(value, dict):
            return {name: item if name in ("tests", "sql") else self._move(name, item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._move(key, item) for item in value]
        if not isinstance(value, str):
            return value
        if key in ("listen", "bind", "connect"):
            parts = re.fullmatch(r"(tcp://)?([\w.*-]*:)?(\d+|\$\{.*})", value)
            assert parts, f"{value} is not an address that this test can move"
            return f"{parts[1] or ''}{'127.0.0.1:' if parts[2] else ''}{self.tocsin.reserve_port()}"
        if key == "brokers":
            assert re.fullmatch(r"([\w.-]+:\d+,?)+|\$\{.*}", value), value
            return self._kafka.address if self._kafka else f"127.0.0.1:{self.tocsin.reserve_port()}"
        if key == "cpus":
            return str(min(os.sched_getaffinity(0)))
        if key == "url":
            return self._url or f"http://127.0.0.1:{self.tocsin.reserve_port()}"
        if key in ("topic", "topics", "group") and self._kafka and not value.startswith("^"):
            if value not in self._topics:
                self._topics[value] = self._kafka.name() if key == "group" else self._kafka.topic()
            return self._topics[value]
        value = re.sub(r"\$\{file:[^}]*}", lambda _: f"${{file:{self.tocsin.write('secret', SECRET)}}}", value)
        value = re.sub(r"\$\{\w+(?::-([^}]*))?}", lambda variable: variable[1] or SECRET, value)
        return value.lstrip("/") if key in ("path", "dir", "library", "command", "ca_file", "location") else value

    def write(self, name):
        """With a record in each file that it reads, unless the file is there."""
        for section, keys in nodes_of(self.topology).values():
            # PagerDuty's has a default.
            assert keys.get("type") != "pagerduty" or "url" in keys
            if section in ("sources", "tables") and "path" in keys:
                path = keys["path"].replace("*", "sample")
                if (self.tocsin.folder / path).exists():
                    continue
                if keys.get("format") in LAKE_FORMATS:
                    archive(self.tocsin, path, keys["format"], keys.get("schema", "ts TIMESTAMP, ip STRING"))
                else:
                    self.tocsin.write(path, sample(keys))
        return write_topology(self.tocsin, name, self.topology)

    def port(self, source):
        return int(re.search(r"\d+$", self.sources[source].get("listen") or self.sources[source]["bind"])[0])

    def feed(self, source):
        keys = self.sources[source]
        if keys["type"] == "kafka":
            topic = keys["topics"] if isinstance(keys["topics"], str) else keys["topics"][0]
            self._kafka.produce(topic, [sample(keys)])
        elif keys["type"] in ("tcp", "udp"):
            with socket.socket(type=socket.SOCK_STREAM if keys["type"] == "tcp" else socket.SOCK_DGRAM) as sender:
                sender.connect(("127.0.0.1", self.port(source)))
                sender.sendall(sample(keys).encode())
        elif keys["type"] == "http":
            request = urllib.request.Request(f"http://127.0.0.1:{self.port(source)}", sample(keys).encode(),
                                             {"Authorization": f"Bearer {SECRET}"})
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=PATIENCE_S).close()
        elif keys["type"] == "zmq":
            with zmq.Context() as context, context.socket(zmq.PUSH) as push:
                push.linger = PATIENCE_S * 1000
                push.connect(f"tcp://127.0.0.1:{self.port(source)}")
                push.send_string(sample(keys))


def stats(tocsin, job):
    """Each node's, once the job answers."""
    def ask():
        asking = tocsin.start("stats", job.process.pid, "--json", "--over", "0s")
        return asking.process.wait(PATIENCE_S) == 0 and json.loads(asking.stdout)["nodes"]
    return job.wait_for(ask)
