"""Sources, through the built program."""
import gzip
import json
import os
import socket
import subprocess
import time

import pytest

TIMED = 'schema = "ts TIMESTAMP, n INT"\nevent_time = "ts"'
COUNTS = "SELECT unix_millis(window.start) AS start, count(*) AS n FROM events GROUP BY window(ts, '1 second')"
EPOCH_S = 1_700_000_000


def topology(tocsin, source, sql=None, checkpoint=False):
    top = '[checkpoint]\ndir = "state"' if checkpoint else ""
    query = f"[queries.result]\nsql = '''{sql}'''" if sql else ""
    tocsin.write("job.toml", f"""
{top}
[sources.events]
{source}
{query}
[sinks.out]
type = "stdout"
from = "{'result' if sql else 'events'}"
[sinks.letters]
type = "file"
path = "letters.jsonl"
from = "_dead_letters"
""")
    return "job.toml"


def files(path, keys='schema = "n INT"'):
    return f'type = "file"\npath = "{path}"\n{keys}'


def numbers(job):
    return [row["n"] for row in job.rows]


def letters(tocsin):
    return [(row["reason"], row["position"]) for row in tocsin.read_rows("letters.jsonl")]


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_bad_records_are_dead_letters_with_their_lines_and_the_rest_pass(tocsin):
    good = '{"ts": "2024-01-01T00:00:00Z", "n": %d}\n'
    huge = '{"n": 0, "pad": "%s"}\n'
    tocsin.write("in.jsonl", (good % 1 + "{oops\n\n" + huge % ("x" * 500_000) + good % 2 + huge % ("x" * 200)
                              + '{"n": 9}\n' + good % 3).rstrip().encode())
    job = tocsin.run("run", topology(tocsin, files("in.jsonl", TIMED + '\nmax_record = "100"')))
    assert numbers(job) == [1, 2, 3]
    assert letters(tocsin) == [
        ("decode", "in.jsonl:2"), ("too_large", "in.jsonl:4"), ("too_large", "in.jsonl:6"), ("decode", "in.jsonl:7")]
    assert tocsin.read_rows("letters.jsonl")[0]["raw"] == "{oops"


def test_on_error_fail_stops_at_the_first_bad_record(tocsin):
    tocsin.write("in.jsonl", '{"n": 1}\nnonsense\n{"n": 2}\n')
    job = tocsin.run("run", topology(tocsin, files("in.jsonl", 'schema = "n INT"\non_error = "fail"')), status=1)
    assert "in.jsonl:2" in job.stderr and 2 not in numbers(job)


@pytest.mark.parametrize("path, message", [
    ("absent.jsonl", "absent.jsonl: No such file"), ("*.gone", "no file matches"), ("other.csv", "other.csv")])
def test_a_file_that_cannot_be_read_fails_the_job_by_name(tocsin, path, message):
    tocsin.write("other.csv", "a,b\n1,2\n")
    assert message in tocsin.run("run", topology(tocsin, files(path)), status=1).stderr


def test_a_folder_is_read_in_order_without_hidden_files_or_second_names(tocsin):
    for name, n in ("b.jsonl", 2), ("a.jsonl", 1), (".hidden", 9), ("below/c.jsonl", 9):
        tocsin.write(f"logs/{name}", [{"n": n}, {"n": n}])
    (tocsin.folder / "logs/current").symlink_to("b.jsonl")
    job = tocsin.run("run", topology(tocsin, files("logs"), "SELECT n, _file, _offset FROM events"))
    assert [(row["n"], os.path.basename(row["_file"]), row["_offset"]) for row in job.rows] == [
        (1, "a.jsonl", 0), (1, "a.jsonl", 9), (2, "b.jsonl", 0), (2, "b.jsonl", 9)]


def test_files_are_merged_by_event_time(tocsin):
    for name, times in ("a", [5, 6, 9]), ("b", [1, 4, 7]), ("c", []), ("d", [2, 3, 8]):
        tocsin.write(f"{name}.jsonl", [{"ts": EPOCH_S + n, "n": n} for n in times])
    assert numbers(tocsin.run("run", topology(tocsin, files("?.jsonl", TIMED)))) == list(range(1, 10))


def test_more_overlapping_files_than_can_be_open_make_no_row_late(tocsin):
    for index in range(300):
        tocsin.write(f"logs/{index}", [{"ts": EPOCH_S + second, "n": index} for second in range(5)])
    job = tocsin.run("run", topology(tocsin, files("logs", TIMED), COUNTS))
    assert numbers(job) == [300] * 5 and not letters(tocsin)


def test_a_rerun_reads_what_was_appended_renamed_or_replaced_just_once(tocsin):
    job = topology(tocsin, files("logs", 'format = "csv"\nschema = "n INT"'), checkpoint=True)
    log = tocsin.write("logs/a", "other,n\nx,1\nx,2")
    assert numbers(tocsin.run("run", job)) == [1, 2]
    assert numbers(tocsin.run("run", job)) == []
    append(log, "\nx,3\nx,bad\n")
    old = log.rename(log.with_name("a.1"))
    tocsin.write("logs/a", "n\n4\n")
    assert numbers(tocsin.run("run", job)) == [4, 3]
    assert letters(tocsin) == [("decode", "a.1:5")]
    old.write_text("other,n\nx,5\nx,6\nx,7\nx,8\nx,9\n")
    assert numbers(tocsin.run("run", job)) == [5, 6, 7, 8, 9]


def test_a_fifo_is_waited_for_and_read_as_it_comes(tocsin):
    os.mkfifo(tocsin.folder / "pipe")
    job = tocsin.start("run", topology(tocsin, files("pipe")))
    with open(tocsin.folder / "pipe", "r+b", buffering=0) as pipe:
        pipe.write(b'{"n": 1}\n{"n"')
        job.wait_for_rows(1)
        pipe.write(b": 2}")
    assert numbers(job.finish()) == [1, 2]


def test_stdin_is_answered_at_once_and_left_blocking(tocsin):
    reading, writing = os.pipe()
    with open(reading), open(writing, "wb", buffering=0) as pipe:
        job = tocsin.start("run", topology(tocsin, 'type = "stdin"\nschema = "n INT"'), stdin=reading)
        pipe.write(b'{"n": 1}\n')
        job.wait_for_rows(1)
        assert os.get_blocking(reading)
    assert numbers(job.finish()) == [1]


def test_stdin_may_be_a_file_or_nothing(tocsin):
    job = topology(tocsin, 'type = "stdin"\nschema = "n INT"')
    assert numbers(tocsin.run("run", job, stdin='{"n": 1}\n{"n": 2}')) == [1, 2]
    assert tocsin.start("run", job, stdin=subprocess.DEVNULL).finish().rows == []


def test_rate_goes_on_from_where_it_stopped(tocsin):
    def run(limit):
        source = f'type = "rate"\nrows_per_second = 1000\nlimit = {limit}'
        sql = "SELECT value AS n, unix_millis(`timestamp`) AS ms FROM events"
        return tocsin.run("run", topology(tocsin, source, sql, checkpoint=True)).rows
    rows = run(3) + run(5)
    assert [(row["n"], row["ms"] - rows[0]["ms"]) for row in rows] == [(n, n) for n in range(5)]


def test_tcp_connects_once_the_peer_is_there_and_again_when_it_is_lost(tocsin):
    port = tocsin.reserve_port()
    job = tocsin.start("run", topology(tocsin, f'type = "tcp"\nconnect = "127.0.0.1:{port}"\nschema = "n INT"'))
    job.wait_for_log("cannot connect")
    server = tocsin.listen(port)
    for n in 1, 2:
        with tocsin.accept(server) as peer:
            peer.sendall(b'{"n": %d}\n' % n)
    job.wait_for_rows(2)
    assert numbers(job.stop()) == [1, 2]


def test_tcp_keeps_clients_apart_and_drops_only_an_unusable_or_surplus_one(tocsin):
    port = tocsin.reserve_port()
    source = f'type = "tcp"\nlisten = ":{port}"\nformat = "csv"\nschema = "n INT"\nmax_connections = 2'
    job = tocsin.start("run", topology(tocsin, source, "SELECT n, _peer FROM events"))
    first, second = tocsin.connect(job, port), tocsin.connect(job, port)
    first.sendall(b"n\n1")
    assert tocsin.connect(job, port).recv(1) == b""
    job.wait_for_log("max_connections")
    second.sendall(gzip.compress(b"n\n1\n"))
    assert second.recv(1) == b""
    first.sendall(b"2\n")
    assert job.wait_for_rows(1) == [{"n": 12, "_peer": "127.0.0.1:%d" % first.getsockname()[1]}]
    job.stop()
    assert [reason for reason, _ in letters(tocsin)] == ["decode"]


def test_a_quiet_source_closes_its_last_window_and_the_future_is_refused(tocsin):
    port = tocsin.reserve_port()
    job = tocsin.start("run", topology(tocsin, f'type = "tcp"\nlisten = "{port}"\n{TIMED}\nidle = "50ms"', COUNTS))
    rows = [{"ts": int(time.time()) + 7200}, {"ts": EPOCH_S * 1000 + 990}]
    client = tocsin.connect(job, port)
    client.sendall("".join(json.dumps(row) + "\n" for row in rows).encode())
    client.shutdown(socket.SHUT_WR)
    assert job.wait_for_rows(1) == [{"start": EPOCH_S * 1000, "n": 1}]
    job.stop()
    assert [reason for reason, _ in letters(tocsin)] == ["future"]


@pytest.mark.parametrize("source, message", [
    ('type = "tcp"\nschema = "n INT"', "either connect or listen"),
    ('type = "tcp"\nschema = "n INT"\nlisten = "localhost"', "port from 1 to 65535"),
    (files("x", 'format = "jsno"'), "did you mean 'json'"),
    (files("x", 'schema = "n INT"\nevent_time = "n"'), "declare it TIMESTAMP"),
    ('type = "rate"\nschema = "n INT"', "makes its own rows"),
])
def test_bad_keys_are_explained(tocsin, source, message):
    assert message in tocsin.run("check", topology(tocsin, source), status=2).stderr


def test_health_shows_a_feed_that_is_down(tocsin):
    source = f'type = "tcp"\nconnect = "127.0.0.1:{tocsin.reserve_port()}"\nschema = "n INT"'
    job = tocsin.start("run", topology(tocsin, source, "SELECT * FROM _health WHERE NOT connected"))
    row = job.wait_for_rows(1)[0]
    assert (row["node"], row["kind"], row["in"]) == ("events", "source", 0) and row["quiet_for"] >= 1
    job.stop()


def test_a_table_has_its_schema_inferred(tocsin):
    tocsin.write("names.csv", "n,name\n1,one\n2,two\n")
    source = 'type = "stdin"\nschema = "n INT"\n[tables.names]\npath = "names.csv"'
    job = topology(tocsin, source, "SELECT name FROM events JOIN names ON events.n = names.n")
    assert tocsin.run("run", job, stdin='{"n": 2}\n').rows == [{"name": "two"}]
