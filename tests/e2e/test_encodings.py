"""gzip and UTF-16 give the rows of a plain file."""
import gzip
import os
import threading

import pytest

from logs import append, backlog, expect, letters, lines, numbers, start_blocked, topology

ROWS = [{"n": n, "name": f"é😀{n}"} for n in range(6000)]
TEXT = "n,name\r\n" + "".join(f"{row['n']},{row['name']}\r\n" for row in ROWS)
LITTLE, BIG = ("\ufeff" + TEXT).encode("utf-16-le"), ("\ufeff" + TEXT).encode("utf-16-be")
STDIN_JOB = """
sources.s = {type = "stdin", format = "json", schema = "n BIGINT"}
sinks.o = {type = "stdout", from = "s"}
"""
FORMS = pytest.mark.parametrize("name, data", [
    ("a.csv.gz", gzip.compress(TEXT.encode())),
    ("a.csv.gz", b"".join(gzip.compress(part) for part in (b"n", b"", TEXT.encode()[1:999], TEXT.encode()[999:]))
     + b"\0" * 512),
    ("a.csv", LITTLE),
    ("a.csv", BIG),
    ("a.CSV.GZ", gzip.compress(LITTLE)),
], ids=["gzip", "members", "utf-16le", "utf-16be", "both"])


@FORMS
def test_sources_tables_and_commands_read_the_same_rows(tocsin, name, data):
    tocsin.write(name, data)
    tocsin.write("plain.csv", TEXT.encode())
    assert tocsin.run("sql", f"SELECT * FROM '{name}'").rows == ROWS
    assert tocsin.run("schema", name).stdout == tocsin.run("schema", "plain.csv").stdout
    for follow in (False, True):
        topology(tocsin, name, schema="n BIGINT, name STRING", follow=follow, top=f'[tables.t]\npath = "{name}"',
                 sql="SELECT log.n, t.name FROM log JOIN t ON log.name = t.name")
        assert tocsin.run("run", "job.toml", "--available-now").rows == ROWS


@FORMS
def test_standard_input_is_decoded_too(tocsin, name, data):
    tocsin.write("job.toml", STDIN_JOB.replace("n BIGINT", "n BIGINT, name STRING").replace("json", "csv"))
    assert tocsin.run("run", "job.toml", stdin=data).rows == ROWS
    for flags in ([], ["--sample", "1KiB"], ["--schema", "n BIGINT, name STRING"]):
        assert tocsin.run("sql", "--format", "csv", *flags, "SELECT * FROM stdin", stdin=data).rows == ROWS
    assert "name STRING" in tocsin.run("schema", "--format", "csv", "-", stdin=data).stdout


@pytest.mark.parametrize("command", [("run", "job.toml"), ("sql", "SELECT * FROM stdin")], ids=["run", "sql"])
def test_gzip_on_standard_input_is_read_as_it_comes_and_damage_is_reported(tocsin, command):
    tocsin.write("job.toml", STDIN_JOB)
    job = tocsin.start(*command)
    for count, member in enumerate([lines(1) + b"\n" * 500_000 + lines(2), lines(3)], start=2):
        job.process.stdin.write(gzip.compress(member))
        job.process.stdin.flush()
        expect(job, *range(1, count + 1))
    job.process.stdin.write(gzip.compress(lines(4))[:-4])
    job.process.stdin.close()
    job.wait_for_log("stops before its end")
    assert numbers(job) == [1, 2, 3, 4]


@FORMS
def test_a_fifo_is_decoded_too(tocsin, name, data):
    os.mkfifo(tocsin.folder / name)
    threading.Thread(target=(tocsin.folder / name).write_bytes, args=[data], daemon=True).start()
    assert tocsin.run("run", topology(tocsin, name, schema="n BIGINT, name STRING", follow=False)).rows == ROWS


@pytest.mark.parametrize("follow", [False, True])
@pytest.mark.parametrize("encode", [gzip.compress, lambda data: data.decode().encode("utf-16-le")],
                         ids=["gzip", "utf-16"])
def test_a_second_run_reads_only_what_was_added(tocsin, follow, encode):
    log = tocsin.write("logs/app.log", encode("\ufeff".encode() + lines(*range(9000))))
    topology(tocsin, follow=follow)
    assert [backlog(tocsin), backlog(tocsin)] == [list(range(9000)), []]
    append(log, encode(lines(1, 2)))
    assert [backlog(tocsin), backlog(tocsin)] == [[1, 2], []]


@pytest.mark.parametrize("follow", [False, True])
def test_a_stop_in_the_middle_of_a_gzip_file_resumes_there(tocsin, follow):
    count = 40_000
    tocsin.write("logs/app.log", gzip.compress(lines(*range(count))))
    job, output = start_blocked(tocsin, topology(tocsin, follow=follow, sql="SELECT n, repeat(' ', 200) FROM log"))
    with output:
        job.process.terminate()
        job.wait_for_log("stopping")
        first = 1 + output.read().count(b"\n")
    job.finish()
    assert backlog(tocsin) == list(range(first, count))


def test_a_followed_file_may_stop_in_the_middle_of_a_character_or_a_member(tocsin):
    wide = '\ufeff{"n": 1}\n{"s": "😀", "n": 2}\n'.encode("utf-16-le")
    packed = gzip.compress(lines(3)) + gzip.compress(lines(4))
    job = tocsin.start("run", topology(tocsin, "logs"))
    job.wait_for_log("there is no file at")
    for name, data, cut, first in [("wide", wide, 37, 1), ("packed", packed, len(packed) - 15, 3)]:
        append(tocsin.folder / "logs" / name, data[:1])
        append(tocsin.folder / "logs" / name, data[1:cut])
        expect(job, *range(1, first + 1))
        append(tocsin.folder / "logs" / name, data[cut:])
        expect(job, *range(1, first + 2))
    assert letters(tocsin) == []


WHOLE = gzip.compress(lines(1, 2), mtime=0)


@pytest.mark.parametrize("data, follow, error", [
    (WHOLE[:-4], False, "stops before its end"),
    (WHOLE[:-8] + b"\1" * 8, False, "damaged (incorrect data check)"),
    (WHOLE[:-8] + b"\1" * 8, True, "damaged (incorrect data check)"),
    (WHOLE + b"rubbish", False, "damaged (incorrect header check)"),
], ids=["cut", "checksum", "followed", "trailing"])
def test_damage_is_one_dead_letter_and_other_files_are_still_read(tocsin, data, follow, error):
    tocsin.write("logs/a.gz", data)
    tocsin.write("logs/b", lines(3))
    topology(tocsin, "logs", follow=follow)
    assert [sorted(backlog(tocsin)), backlog(tocsin)] == [[1, 2, 3], []]
    assert [(letter["position"], error in letter["error"]) for letter in letters(tocsin)] == [("a.gz:3", True)]


def test_a_damaged_table_fails_the_job(tocsin):
    tocsin.write("t.jsonl.gz", WHOLE[:-4])
    tocsin.write("logs/app.log", lines(1))
    topology(tocsin, follow=False, top='[tables.t]\npath = "t.jsonl.gz"', sql="SELECT t.n FROM log JOIN t USING (n)")
    assert "stops before its end" in tocsin.run("run", "job.toml", status=1).stderr


def test_half_a_surrogate_pair_is_replaced(tocsin):
    tocsin.write("a.txt", "\ufeffa\ud83db\n\ude00\n".encode("utf-16-le", "surrogatepass") + b"x")
    assert [row["value"] for row in tocsin.run("sql", "SELECT * FROM 'a.txt'").rows] == ["a\ufffdb", "\ufffd", "\ufffd"]


def test_more_compressed_files_overlap_in_time_than_can_be_open(tocsin):
    for file in range(70):
        rows = (b'{"n": %d, "ts": %d}\n' % (70 * n + file, 1_700_000_000 + n) for n in range(700))
        tocsin.write(f"logs/{file}.gz", gzip.compress(b"".join(rows)))
    topology(tocsin, "logs", 'event_time = "ts"', "n BIGINT, ts TIMESTAMP", "SELECT n FROM log", follow=False)
    assert sorted(numbers(tocsin.run("run", "job.toml"))) == list(range(70 * 700))
