"""What the loader accepts, and how it reports the rest."""
import json
import re

import pytest

SOURCE = '[sources.events]\ntype = "stdin"\nschema = "host STRING, n INT"\n'
SINK = '[sinks.out]\ntype = "stdout"\nfrom = "events"\n'
JOB = SOURCE + SINK
ROW = '{"host": "a", "n": 1}\n'


def query(name, sql):
    return f'[queries.{name}]\nsql = "{sql}"\n'


def errors(tocsin, text):
    tocsin.write("t.toml", text)
    report = json.loads(tocsin.run("check", "--json", "t.toml", status=2).stdout)
    return [f"{problem['line']}:{problem['column']} {problem['message']}" for problem in report["problems"]]


@pytest.mark.parametrize("text, expected", [
    (JOB.replace("schema", "shema"), r"3:1 unknown key 'shema' .* did you mean 'schema'"),
    (JOB.replace('type = "stdin"', 'typ = "stdin"'), r"2:1 unknown key 'typ' .* did you mean 'type'"),
    (JOB.replace('type = "stdin"\n', ""), r"1:10 a source needs the key 'type'"),
    (JOB.replace('"stdin"', '"stdn"'), r"2:8 .* did you mean 'stdin'"),
    (JOB.replace("n INT", "n INTT"), r"3:26 "),
    (JOB.replace("[sources.", "[source."), r"1:2 unknown section 'source'; did you mean 'sources'"),
    (JOB.replace("[sources.events]", "[[sources]]"), r"1:3 each source is a table with a name"),
    (JOB.replace("[sources.events]", "[sources]"), r"2:1 each source is a table with a name"),
    (JOB.replace('from = "events"', 'from = "evnts"'), r"6:8 there is no node named 'evnts'; did you mean 'events'"),
    (JOB.replace('from = "events"', 'from = "out"'), r"6:8 'out' is a sink"),
    (JOB.replace('from = "events"', "from = []"), r"6:8 'from' is empty"),
    (JOB.replace('from = "events"', 'from = ["events", "EVENTS"]'), r"6:19 'EVENTS' is listed twice"),
    (JOB.replace('from = "events"', 'from = ["events", "q"]') + query("q", "SELECT host FROM events"),
     r"6:19 .* column 2 is n INT in 'events' and missing in 'q'"),
    (SOURCE + "rows_per_second = 1\n", r"4:1 'rows_per_second' is not a key of a stdin source; .* a rate source"),
    (JOB + "parallelism = 2\n", r"7:1 'parallelism' is not a key of a stdout sink; .* the top of the file"),
    (JOB + query("EVENTS", "SELECT 1 FROM _health"), r"7:10 the name 'EVENTS' is taken by \[sources.events\]"),
    (JOB + query('"a/b"', "SELECT n FROM events"), r"7:10 a node's name is"),
    (JOB + query("_mine", "SELECT n FROM events"), r"7:10 names that begin with '_'"),
    (JOB + query("a", "SELECT * FROM b") + query("b", "SELECT * FROM a"), r"10:22 .*cycle: a -> b -> a"),
    (JOB + query("a", "SELECT * FROM a"), r"8:22 .*cycle: a -> a"),
    (JOB + query("a", "SELECT nope FROM events") + query("b", "SELECT x FROM a"), r"8:15 .*nope"),
    (JOB + query("a", "SELECT * FROM events") + 'trigger = "soon"', r"9:11 'trigger' must be"),
    (JOB + query("a", "SELECT * FROM events") + 'dedup_within = "1m"', r"9:16 'dedup_within' needs 'dedup'"),
    (JOB + SOURCE.replace("events", "more"), r"8:8 'events' reads standard input already"),
    ('name = "../x"\n' + JOB, r"1:9 a job's name is"),
    ("parallelism = 0\n" + JOB, r"1:15 'parallelism' must be at least 1"),
    (JOB + "[checkpoint]\n", r"7:2 \[checkpoint\] needs the key 'dir'"),
    ("[sources.events]\ntype = 'kafka'\ntopics = ['t']\n" + SINK, r"1:10 a kafka source needs the key 'brokers'"),
    (SOURCE + "format = 'parquet'\n" + SINK, r"4:10 parquet is read only from files"),
    (JOB + "from = 'events'\n", r"7:\d+ bad TOML"),
    ("", r"None:None there is nothing to run"),
    (JOB.encode("utf-16"), r"1:1 .*save the file as UTF-8"),
], ids=lambda value: value[:40] if isinstance(value, str) and "\n" not in value else "")
def test_one_mistake_is_one_error_at_its_place(tocsin, text, expected):
    found = errors(tocsin, text)
    assert len(found) == 1 and re.match(expected, found[0]), found


def test_all_errors_are_listed_in_the_order_of_the_file(tocsin):
    text = SINK.replace('"events"', '"q"') + "colour = 1\n" + query("q", "SELECT hots FROM events") + "ttl = 5\n"
    found = errors(tocsin, text + SOURCE + "watermrk = '1s'\n")
    assert [error.split()[0] for error in found] == ["4:1", "6:15", "7:7", "11:1"], found


@pytest.mark.parametrize("sql", [
    "\"SELECT '\\u00e9\\t日本', hots FROM events\"",
    "'SELECT n,\thots FROM events'",
    "'''\nSELECT '\\\\d',\n\t'日本', hots\nFROM events'''",
    '"""\nSELECT \\\n   n, \\u0020 hots FROM events"""',
])
def test_the_caret_is_under_the_fault_inside_sql(tocsin, sql):
    tocsin.write("t.toml", (JOB + f"[queries.q]\nsql = {sql}\n").encode())
    _, line, caret = tocsin.run("check", "t.toml", status=2).stderr.splitlines()
    assert line.replace("日本", "wide").index("hots") == caret.index("^")


def test_a_secret_beside_an_error_is_not_shown(tocsin):
    tocsin.write("t.toml", 'sinks.out = {type = "webhok", from = "x", url = "https://example.com/hunter2"}\n' + SOURCE)
    for command in "check", "run", "explain":
        job = tocsin.run(command, "t.toml", status=2)
        assert "t.toml:1:" in job.stderr and "hunter2" not in job.stderr + job.stdout


def test_a_file_saved_on_windows_runs_with_its_nodes_in_any_order(tocsin):
    text = SINK.replace('"events"', '"Doubled"') + "[queries.doubled]\nsql = '''\nSELECT n * 2 AS n\nFROM EVENTS'''\n"
    tocsin.write("t.toml", (text + SOURCE).replace("\n", "\r\n").encode("utf-8-sig"))
    assert tocsin.run("run", "t.toml", stdin=ROW).rows == [{"n": 2}]


def test_paths_start_at_the_topology_and_sources_of_one_schema_unite(tocsin):
    tocsin.write("jobs/b.jsonl", [{"host": "b", "n": 2}])
    more = '[sources.more]\ntype = "file"\npath = "${STEM}.jsonl"\nschema = "host STRING, n INT"\n'
    tocsin.write("jobs/t.toml", SOURCE + more + SINK.replace('"events"', '["events", "more"]'))
    rows = tocsin.run("run", "jobs/t.toml", stdin=ROW, env={"STEM": "b"}).rows
    assert sorted(rows, key=lambda row: row["n"]) == [{"host": "a", "n": 1}, {"host": "b", "n": 2}]


def test_a_table_is_joined_and_cannot_be_a_sinks_input(tocsin):
    tocsin.write("teams.csv", "host,team\na,red\n")
    text = SOURCE + '[tables.teams]\npath = "teams.csv"\n'
    text += query("q", "SELECT team FROM events JOIN teams USING (host)")
    tocsin.write("t.toml", text + SINK.replace('"events"', '"q"'))
    assert tocsin.run("run", "t.toml", stdin=ROW).rows == [{"team": "red"}]
    assert "'teams' is a table" in errors(tocsin, text + SINK.replace('"events"', '"teams"'))[0]


def test_a_node_that_leads_to_no_sink_draws_a_warning(tocsin):
    tocsin.write("t.toml", JOB + query("spare", "SELECT n FROM events"))
    assert "t.toml:7:10: warning: the query 'spare' leads to no sink" in tocsin.run("check", "t.toml").stderr


def test_a_job_is_named_in_any_script(tocsin):
    tocsin.write("café 日本.toml", JOB.encode())
    assert tocsin.run("check", "café 日本.toml").stdout.startswith("café_日本: ok")
    assert "a job's name is" in errors(tocsin, 'name = "a\\u202e"\n' + JOB)[0]


def test_alerts_on_different_inputs_share_a_sink(tocsin):
    alerts = '[alerts.a]\nfrom = "events"\n[alerts.b]\nsql = "SELECT n FROM events"\n'
    tocsin.write("t.toml", SOURCE + alerts + SINK.replace('"events"', '["a", "b"]'))
    rows = {row["alert"]: row["row"] for row in tocsin.run("run", "t.toml", stdin=ROW).rows}
    assert rows == {"a": {"host": "a", "n": 1}, "b": {"n": 1}}


def test_a_file_that_cannot_be_read_is_named(tocsin):
    assert "none.toml: error: cannot read" in tocsin.run("run", "none.toml", status=2).stderr
    assert "Is a directory" in tocsin.run("check", ".", status=2).stderr
