"""Every block of TOML or SQL in the manual is checked with no warning, and then run on a record for each source."""
import json
import shutil

import pytest

from pages import PAGES, blocks
from receivers import Receiver
from shown_jobs import LAKE_FORMATS, ShownJob, nodes_of, stats, topologies
from support import ROOT


def streams(**schemas):
    return {"sources": {name: {"type": "file", "path": f"{name}.jsonl", "follow": True, "event_time": "ts",
                               "schema": f"ts TIMESTAMP, {schema}"} for name, schema in schemas.items()}}


FIRING = {**streams(events="ip STRING"), "alerts": {name: {"from": "events"} for name in ("brute_force", "disk_full")}}
# The nodes that a page takes for granted.
SETTINGS = {
    "alerts.md": streams(metrics="host STRING, cpu DOUBLE"),
    "backtest.md": streams(metric="timestamp TIMESTAMP, value DOUBLE"),
    "delivery.md": FIRING,
    "exactly-once.md": streams(totals="n INT"),
    "grouping.md": streams(requests="svc STRING, status INT, ms DOUBLE"),
    "joins.md": streams(conns="ip STRING", requests="id INT", replies="id INT"),
    "kafka-sink.md": streams(counts="user STRING, n INT"),
    "memory.md": streams(auth="ip STRING"),
    "over.md": streams(connections="ip STRING, port INT, country STRING", requests="service STRING, status INT"),
    "processors.md": streams(events="user STRING"),
    "receivers.md": FIRING,
    "sql.md": {**streams(requests="service STRING, status INT", failures="ip STRING"),
               "tables": {"owners": {"path": "owners.csv", "schema": "service STRING, team STRING"}}},
}
SETTINGS["backtest.md"]["sources"]["metric"]["event_time"] = "timestamp"
# By page and place among its topologies.
ONLY_CHECKED = {
    ("embedding.md", 0): "only a program can run it: see test_docs_commands.py",
    ("kafka.md", 1): "the tests' broker has no SCRAM users",
}
WARNED = {("over.md", 1): "set `ttl`"}
# The page's commands make what these read, so test_docs_commands.py runs them.
WITH_COMMANDS = {"processors.md"}
SHOWN = {(page, place): topology for page in PAGES if page not in WITH_COMMANDS
         for place, topology in enumerate(topologies(page, SETTINGS.get(page, {})))}


def check(tocsin, path, warning=None):
    problems = json.loads(tocsin.run("check", path, "--json").stdout)["problems"]
    assert [warning and warning in problem["message"] for problem in problems] == [True] * bool(warning), problems


def run(tocsin, shown, path, delivers=()):
    """Until each source has given a row, and the sinks in `delivers` have sent one."""
    job = tocsin.start("run", path, "--json")
    if any(keys["type"] != "file" or keys.get("follow") for keys in shown.sources.values()):
        stats(tocsin, job)
        for source in shown.sources:
            shown.feed(source)
        for node in [*shown.sources, *delivers]:
            job.wait_for(lambda: stats(tocsin, job)[node]["out"] > 0)
        assert not any(node["errors"] for node in stats(tocsin, job).values()), job.stderr
        job.stop()
    else:
        summary = json.loads(job.finish().stderr.splitlines()[-1])
        assert summary["records"] > 0 and summary["dead_letters"] == 0, job.stderr


@pytest.mark.parametrize("page, place", SHOWN)
def test_the_topology_works(tocsin, request, page, place):
    topology = SHOWN[page, place]
    nodes = nodes_of(topology)
    is_run = (page, place) not in ONLY_CHECKED
    needs_kafka = is_run and any(keys.get("type") == "kafka" for _, keys in nodes.values())
    if any(keys.get("format") in LAKE_FORMATS for _, keys in nodes.values()):
        request.getfixturevalue("companion")
    shutil.copy(ROOT / "examples/demo/auth.log", tocsin.folder)
    tocsin.write("blocklist.csv", "network,feed\n10.0.0.0/8,private\n")
    tocsin.write("block-ip", "#!/bin/sh\ncat > blocked\n").chmod(0o755)
    with Receiver() as receiver:
        shown = ShownJob(tocsin, topology, receiver.url, request.getfixturevalue("kafka") if needs_kafka else None)
        path = shown.write("job.toml")
        check(tocsin, path, WARNED.get((page, place)))
        if "tests" in topology:
            tocsin.run("test", path)
        granted = nodes_of(SETTINGS.get(page, {}))
        if is_run:
            run(tocsin, shown, path, [name for name, keys in topology["sinks"].items()
                                      if isinstance(keys["from"], list) or keys["from"] in granted])


def test_the_lists_name_what_the_manual_has():
    assert len(SHOWN) > 30 and {*ONLY_CHECKED, *WARNED} <= set(SHOWN)
    assert all(blocks(page, "toml") for page in [*SETTINGS, *WITH_COMMANDS])
