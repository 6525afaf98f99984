"""`tocsin sql` and `tocsin schema`."""
import json
import os
import pty
import subprocess
import tty

import pytest

EVENTS = [{"ts": f"2026-03-01T{time}:00Z", "host": host, "ms": ms} for time, host, ms in [
    ("12:00", "a", 8), ("10:01", "b", 2), ("10:00", "a", 1), ("12:03", "c", 16), ("10:20", "a", 4)]]


def values(job):
    return [tuple(row.values()) for row in job.rows]


@pytest.fixture
def files(tocsin):
    tocsin.write("e.jsonl", EVENTS)
    tocsin.write("hosts.csv", "host;team\na;db\nb;web\nz;none\n")
    return tocsin


@pytest.mark.parametrize("query, expected", [
    ("SELECT count(*), sum(ms) FROM 'e.jsonl'", [(5, 31)]),
    ("SELECT count(*) FROM 'e.jsonl' WHERE ms > 99", [(0,)]),
    ("SELECT ms FROM 'e*.jsonl' ORDER BY ms DESC LIMIT 2;", [(16,), (8,)]),
    ("SELECT ms FROM stdin LIMIT 0", []),
    ("SELECT sum(ms) FROM '-' GROUP BY window(ts, '1 hour') ORDER BY 1", [(7,), (24,)]),
    ("SELECT sum(ms) FROM 'e.jsonl' GROUP BY host, session_window(ts, '30 minutes') ORDER BY 1",
     [(2,), (5,), (8,), (16,)]),
    ("SELECT ms, sum(ms) OVER (PARTITION BY host ORDER BY ts) FROM stdin WHERE host = 'a'", [(1, 1), (4, 5), (8, 13)]),
    ("SELECT team, sum(ms) FROM 'e.jsonl' FULL JOIN 'hosts.csv' USING (host) GROUP BY team ORDER BY team",
     [(None, 16), ("db", 13), ("none", None), ("web", 2)]),
    ("SELECT team FROM 'hosts.csv' ANTI JOIN stdin USING (host)", [("none",)]),
    ("SELECT host FROM stdin WHERE ms = (SELECT max(ms) FROM stdin)", [("c",)]),
    ("SELECT 1 + 1, '${HOME} \"\"\" \\\\' -- why not", [(2, '${HOME} """ \\')]),
    ("SELECT 2 AS n UNION ALL SELECT (SELECT 1) WHERE 1 IS DISTINCT FROM 2 ORDER BY n", [(1,), (2,)]),
])
def test_a_query_gives_the_batch_answer(files, query, expected):
    job = files.run("sql", query, stdin=(files.folder / "e.jsonl").read_bytes())
    assert (values(job), job.stderr) == (expected, "")


def test_every_file_of_a_folder_adds_to_the_schema(tocsin):
    tocsin.write("json/1.jsonl", [{"n": 1, "note": None}])
    tocsin.write("json/2.jsonl", [{"n": 1.5, "note": 7, "new": True}])
    assert values(tocsin.run("sql", "SELECT * FROM 'json'")) == [(1, None, None), (1.5, 7, True)]
    tocsin.write("csv/1.csv", "a,b\n1,x")
    tocsin.write("csv/2.csv", "a,b\n2.5,y\n")
    tocsin.write("csv/3.csv", "b,c,a\nz,0,3\n")
    job = tocsin.run("sql", "SELECT * FROM 'csv'")
    assert values(job) == [(1, "x"), (2.5, "y"), (3, "z")]
    assert "'c' of csv/3.csv is left out" in job.stderr


def test_flags_override_what_is_inferred(files):
    files.write("a.txt", "when|n\n02/01/2026 10:00|7\n")
    job = files.run("sql", "SELECT `when`, n, ms FROM 'a.txt', 'e.jsonl' LIMIT 1", "--format", "a.txt=csv",
                    "--delimiter", "|", "--schema", "a.txt=when TIMESTAMP, n STRING", "--schema", "ms DOUBLE",
                    "--time-format", "dd/MM/yyyy HH:mm", "--timezone", "+01:00")
    assert job.stdout == '{"when":"2026-01-02T09:00:00Z","n":"7","ms":8.0}\n'


def test_a_pipe_is_answered_row_by_row_as_its_schema_grows(tocsin):
    job = tocsin.start("sql", "SELECT * FROM stdin WHERE n > 0")
    rows = [{"n": 1}, {"n": 2}, {"n": 2.5}, {"n": 3, "why": "new"}]
    for count, row in enumerate(rows, 1):
        job.send({"n": 0}, row)
        assert job.wait_for_rows(count)[-1] == row
    job.send("broken")
    job.process.stdin.close()
    assert job.finish().rows == rows
    assert "stdin:9" in job.stderr and "1 bad record was left out" in job.stderr


def test_a_query_with_state_says_when_a_pipe_outgrows_its_schema(tocsin):
    job = tocsin.start("sql", "SELECT DISTINCT * FROM stdin")
    job.send({"n": 1})
    job.wait_for_rows(1)
    job.send({"n": 2, "why": "new"})
    job.wait_for_log('--schema "n BIGINT, why STRING"')


def test_no_row_is_lost_beyond_the_sample_of_a_pipe(tocsin):
    rows = [{"n": n} for n in range(9000)] + [{"n": 0.5}] + [{"n": n, "more": n} for n in range(9000)]
    job = tocsin.run("sql", "SELECT n FROM stdin", "--sample", "1KiB", stdin=tocsin.write("in", rows).read_bytes())
    assert values(job) == [(row["n"],) for row in rows]


def test_what_is_beyond_the_sample_of_a_file_is_not_lost_silently(tocsin):
    tocsin.write("big.jsonl", [{"n": 1}] * 500 + [{"n": 1.5}, {"n": 2, "more": 1}])
    job = tocsin.run("sql", "SELECT * FROM 'big.jsonl'", "--sample", "1KiB")
    assert len(job.rows) == 501
    assert all(text in job.stderr for text in ("big.jsonl:501", "1 bad record", "raise --sample"))


@pytest.mark.parametrize("query, expected", [
    ("SELECT n FROM stdin LIMIT 2", [(1,), (2,)]),
    ("SELECT sum(n) FROM (SELECT n FROM stdin LIMIT 2)", [(3,)]),
])
def test_a_limit_that_is_reached_ends_the_command(tocsin, query, expected):
    job = tocsin.start("sql", query)
    job.send({"n": 1}, {"n": 2})
    assert values(job.finish()) == expected


def test_a_reader_that_leaves_ends_it_quietly(tocsin):
    tocsin.write("big.jsonl", [{"text": "x" * 1000}] * 2000)
    job = tocsin.start("sql", "SELECT * FROM 'big.jsonl'", stdout=subprocess.PIPE)
    job.process.stdout.readline()
    job.process.stdout.close()
    assert job.finish().stderr == ""


def test_output_that_cannot_be_written_is_a_failure(tocsin):
    with open("/dev/full", "wb") as full:
        assert "cannot write" in tocsin.start("sql", "SELECT 1", stdout=full).finish(1).stderr


def test_a_row_whose_expression_fails_is_counted(files):
    job = files.run("sql", "SELECT 8 div (ms - 4) FROM 'e.jsonl'")
    assert len(job.rows) == 4 and "1 bad record was left out" in job.stderr


def test_a_failing_expression_with_no_input_fails_the_command(tocsin):
    assert "division by zero" in tocsin.run("sql", "SELECT 1 / 0", status=1).stderr


def on_terminal(tocsin, *arguments):
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as reader, open(terminal, "wb", buffering=0) as writer:
        tty.setraw(terminal)
        tocsin.start(*arguments, stdout=writer).finish()
        os.write(terminal, b"\0")
        shown = b""
        while not shown.endswith(b"\0"):
            shown += reader.read(4096)
    return shown[:-1].decode()


def test_a_terminal_gets_an_aligned_table_of_printable_text(tocsin):
    tocsin.write("t.jsonl", [{"city": "東京", "n": 5}, {"city": "\x1b[2J", "n": 1200}, {"city": None, "n": 30}])
    query = "SELECT * FROM 't.jsonl' ORDER BY n"
    assert on_terminal(tocsin, "sql", query).splitlines() == [
        "city        n", "-------  ----", "東京        5", "NULL       30", "\\x1b[2J  1200"]
    assert on_terminal(tocsin, "sql", "SELECT 1 AS n WHERE false") == "n\n-\n"
    assert on_terminal(tocsin, "sql", "--json", "SELECT 1 AS n") == '{"n":1}\n'


@pytest.mark.parametrize("query, culprit, message", [
    ("SELECT host,\n  hots FROM 'e.jsonl'", "hots", "did you mean `host`"),
    ("SELECT * FROM 'missing.csv'", "'missing", "missing.csv"),
    ("SELECT * FROM events", "events", "single quotes"),
    ("SELECT 1 UNION ALL SELECT nosuch(2)", "nosuch", "nosuch"),
])
def test_an_error_points_into_the_query(files, query, culprit, message):
    first, line, caret = files.run("sql", query, status=2).stderr.splitlines()
    assert first.startswith("query:") and message in first
    assert line.endswith(query.splitlines()[-1]) and caret.index("^") == line.index(culprit)


@pytest.mark.parametrize("flag, value, message", [
    ("--schema", "ms NUMBR", "--schema:1:4"),
    ("--schema", "e.json=ms INT", "applies to no input"),
    ("--format", "jsn", "did you mean 'json'"),
    ("--timezone", "Mars/Base", "Mars/Base"),
    ("--year", "0", "--year"),
    ("--sample", "lots", "--sample"),
    ("--max-record", "0", "--max-record"),
])
def test_a_bad_flag_is_named(files, flag, value, message):
    assert message in files.run("sql", "SELECT * FROM 'e.jsonl'", flag, value, status=2).stderr


def test_a_printed_schema_can_be_given_back(tocsin):
    row = {"ts": "2026-03-01T10:00:00Z", "user id": 7, "a=b": [1.5], "geo": {"city": "Oslo"}}
    tocsin.write("e.jsonl", [row])
    ddl = tocsin.run("schema", "e.jsonl").stdout
    assert ddl == "ts TIMESTAMP, `user id` BIGINT, `a=b` ARRAY<DOUBLE>, geo STRUCT<city: STRING>\n"
    assert tocsin.run("sql", "SELECT * FROM 'e.jsonl'", "--schema", ddl).rows == [row]


def test_a_schema_comes_from_a_pipe_or_from_the_format(tocsin):
    assert json.loads(tocsin.run("schema", "-", "--format", "csv", "--json", stdin="n\n1\n").stdout) == {
        "format": "csv", "partial": False, "schema": "n BIGINT", "columns": [{"name": "n", "type": "BIGINT"}]}
    assert tocsin.run("schema", "-", "--format", "text").stdout == "value STRING\n"
    assert "is empty" in tocsin.run("schema", "-", status=2).stderr


def test_a_folder_of_folders_is_not_called_empty(tocsin):
    (tocsin.folder / "logs/march").mkdir(parents=True)
    tocsin.write("logs/march/e.jsonl", [{"n": 1}])
    for command in (["schema", "logs"], ["sql", "SELECT * FROM 'logs'"]):
        assert "found no file in logs" in tocsin.run(*command, status=2).stderr
    assert tocsin.run("sql", "SELECT * FROM 'logs/*/*'").rows == [{"n": 1}]


def test_the_reference_lists_aggregates(tocsin):
    assert "\n## Aggregates\n" in tocsin.run("reference", "--functions").stdout
    listed = json.loads(tocsin.run("reference", "--functions", "--json").stdout)
    assert {"count", "sum", "max"} <= {entry["name"] for entry in listed if entry["group"] == "Aggregates"}


def test_a_query_may_start_with_a_comment(tocsin):
    assert tocsin.run("sql", "-- the answer\nSELECT 42 AS n").rows == [{"n": 42}]
