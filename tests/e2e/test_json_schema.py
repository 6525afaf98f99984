"""The JSON Schema for editors agrees with the loader."""
import json
import re
import subprocess
import tomllib

import jsonschema
import pytest

from support import PATIENCE_S, PROGRAM, ROOT

SOUND = """
[sources.s]
type = "rate"
[alerts.a]
from = "s"
[sinks.out]
type = "stdout"
from = "a"
"""
EXPECT = '{ expect = "a", count = 0 }'


@pytest.fixture(scope="module")
def schema():
    def refuse_repeats(pairs):
        assert len(dict(pairs)) == len(pairs), [name for name, _ in pairs]
        return dict(pairs)
    text = subprocess.check_output([PROGRAM, "reference", "--json-schema"], timeout=PATIENCE_S)
    return json.loads(text, object_pairs_hook=refuse_repeats)


def faults(schema, text):
    """Editors give the schema TOML's dates as strings."""
    topology = json.loads(json.dumps(tomllib.loads(text), default=str))
    found = jsonschema.Draft7Validator(schema).iter_errors(topology)
    return [f"{list(fault.path)}: {fault.message}" for fault in found]


def test_it_is_a_valid_schema(schema):
    assert jsonschema.validators.validator_for(schema, default=None) is jsonschema.Draft7Validator
    jsonschema.Draft7Validator.check_schema(schema)


def test_every_key_of_the_reference_is_offered_with_its_help_default_and_choices(tocsin, schema):
    keys = json.loads(tocsin.run("reference", "--json").stdout)
    assert len(keys) > 100
    for key in keys:
        table = schema["properties"][key["section"]] if key["section"] else schema
        listed = (table["additionalProperties"] or table)["properties"][key["key"]]
        variants = [listed] if "description" in listed else listed["anyOf"]
        assert any(variant["description"].endswith(key["help"])
                   and key["default"] in (variant.get("default"), json.dumps(variant.get("default")))
                   and (not key["choices"] or variant["anyOf"][0]["enum"] == key["choices"])
                   for variant in variants), key


def test_every_topology_of_the_examples_benchmarks_and_manual_passes(tocsin, schema):
    tocsin.run("init")
    files = [path for folder in (ROOT / "examples", ROOT / "tools", tocsin.folder) for path in folder.rglob("*.toml")]
    texts = {str(path): path.read_text() for path in files}
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for number, text in enumerate(re.findall(r"^```toml\n(.*?)^```", page.read_text(), re.M | re.S)):
            continues_a_node = re.match(r"\[\w+\.\w+\.\w+]", text)
            texts[f"{page.name} {number}"] = (texts[f"{page.name} {number - 1}"] if continues_a_node else "") + text
    assert len(files) > 25 and len(texts) > len(files) + 25
    assert {name: found for name, text in texts.items() if (found := faults(schema, text))} == {}


def source(keys):
    return f"sources.x = {{ {keys} }}"


def sink(keys):
    return f'sinks.x = {{ from = "a", {keys} }}'


def steps(*listed):
    return f'tests = [{{ name = "t", steps = [{", ".join(listed)}] }}]'


ACCEPTED = [
    'parallelism = "${N:-2}"', 'chain = "${B:-true}"', 'drain_timeout = "${N:-2}s"', 'state.memory = "${N:-2}MiB"',
    "state.memory = 4096", "[metrics]",
    *(f'state.memory = "{size}"' for size in ["4096", "1.5 gib", "10MB", "4096 Bytes"]),
    *(f'drain_timeout = "{time}"' for time in ["0", "1h30m", " 1.5 Seconds ", "2 wks", "250µs", "1 min 5 ms"]),
    source('type = "${T:-rate}", limit = 5'),
    source('type = "udp", listen = ":9", format = "${F:-text}", idle = "never", on_error = "${E:-fail}"'),
    sink('type = "webhook", url = "http://127.0.0.1:9", headers = { a = 1, b.c = true, d = "x" }'),
    'tables.t = { path = "t.csv" }', 'tables.t = { type = "file", path = "t.csv", reload = true }',
    steps('{ send = "s", rows = [{ value = 1 }], at = 2026-03-01T10:00:00Z, repeat = 2, every = "1s" }', EXPECT),
]
REFUSED = [
    "paralelism = 2", "parallelism = 0", "parallelism = 65", 'parallelism = "2"', 'parallelism = "$${N}"',
    'chain = "yes"', "name = 1", "[checkpoint]", 'checkpoint.dir = ""', 'checkpoint = "state"', "[source.x]",
    *(f"drain_timeout = {time}" for time in ["5", '"5"', '"1M"', '"5 minuts"', '"never"', '"-1s"']),
    *(f"state.memory = {size}" for size in ['"1G"', '"lots"', "-1"]),
    source('path = "t.csv"'), source('type = "files", path = "t.csv"'), source('type = "file"'),
    source('type = "file", path = "t.csv", folow = true'), source('type = "file", path = "t.csv", listen = ":9"'),
    source('type = "file", path = "t.csv", start = "oldest"'), source('type = "file", path = "t.csv", format = "xml"'),
    source('type = "${T:-rate}", limt = 5'), 'sources."a b" = { type = "rate" }', 'sources.type = "rate"',
    'sinks.x = { type = "stdout" }', 'sinks.x = { type = "stdout", from = [] }',
    sink('type = "file", path = "o", format = "syslog"'), sink('type = "stdout", url = "http://127.0.0.1:9"'),
    sink('type = "zmq", bind = "tcp://127.0.0.1:9", socket = "pull"'),
    sink('type = "webhook", url = "http://127.0.0.1:9", headers = { a = [] }'),
    sink('type = "webhook", url = "http://127.0.0.1:9", headers = { a = 0.5 }'),
    'tables.t = { path = "t.csv", brokers = "b" }', 'tables.t = { format = "csv" }', 'queries.q = { mode = "update" }',
    'alerts.b = { from = "s", by = [1] }', 'alerts.b = { from = "s", when = true }',
    'tests = { name = "t" }', 'tests = [{ name = "t" }]', f"tests = [{{ steps = [{EXPECT}] }}]", steps(),
    *(steps(step, EXPECT) for step in [
        "{}", '{ sleep = "1s" }', "{ wait = 1 }", '{ wait = "1s", end = true }', '{ wait = "1s", count = 1 }',
        '{ send = "s", rows = { value = 1 } }', '{ send = "s", rows = ["text"] }']),
]


@pytest.mark.parametrize("edits, status", [(ACCEPTED, 0), (REFUSED, 2)], ids=["accepted", "refused"])
def test_it_judges_as_the_loader_does(tocsin, schema, edits, status):
    tocsin.write("t.csv", "k\n1\n")
    for edit in edits:
        assert bool(faults(schema, edit + SOUND)) == bool(status), edit
        assert "bad TOML" not in tocsin.run("check", tocsin.write("job.toml", edit + SOUND), status=status).stderr


def test_a_processor_takes_options_of_any_name(schema):
    processor = '[processors.p]\nlibrary = "p.so"\nfrom = "s"\nby = ["k"]\nschema = "n INT"\n'
    assert faults(schema, processor + 'options = { ratio = 0.5, quiet.after = "30m" }') == []
    assert faults(schema, processor + "ratio = 0.5")
    assert faults(schema, processor + "options = { ratio = [] }")
