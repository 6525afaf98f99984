"""Topologies around probe.c, a processor that follows each row's script."""
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from installation import succeed
from support import ROOT

START = datetime(2024, 1, 1, tzinfo=timezone.utc)
FILE = 'type = "file"\npath = "events.jsonl"\nevent_time = "ts"'
LIVE = FILE + "\nfollow = true"
STDIN = 'type = "stdin"\nevent_time = "ts"'
CHECKPOINT = 'checkpoint = {dir = "state", interval = "50ms"}'


def build_probe(output, *flags):
    succeed(["cc", "-shared", "-fPIC", "-I", ROOT / "include", Path(__file__).with_name("probe.c"), "-o", output,
             *flags])
    return output


@pytest.fixture(scope="session")
def probe(tmp_path_factory):
    return build_probe(tmp_path_factory.mktemp("probe") / "probe.so")


def write_job(tocsin, library, keys="", top="", source=FILE, rest="", by='"k"', sink='from = "p"'):
    tocsin.write("job.toml", f"""{top}
[sources.events]\n{source}\nschema = "ts TIMESTAMP, k STRING, script STRING"
[processors.p]
{f'library = "{library}"' if library else ""}
from = "events"
by = [{by}]
schema = "ts TIMESTAMP, k STRING, what STRING"
event_time = "ts"
{keys}
[sinks.out]\ntype = "stdout"\n{sink}
{rest}
""")
    return "job.toml"


def stamp(second):
    return (START + timedelta(seconds=second)).strftime("%Y-%m-%dT%H:%M:%SZ")


def event(second, script, key="a"):
    return {"ts": stamp(second), "k": key, "script": script}


def said(job):
    return [row["what"] for row in job.rows]
