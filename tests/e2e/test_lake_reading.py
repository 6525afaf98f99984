"""Parquet and Delta as sources, tables and inputs of `tocsin sql`, against pyarrow and deltalake."""
import base64
import contextlib
import datetime
import os
import shutil
import signal

import pytest

from lake import companions_of
from support import shared_data

CHECKPOINT = '[checkpoint]\ndir = "state"\ninterval = "50ms"\n'
NO_COMPANION = {"TOCSIN_PARQUET": "/nonexistent"}


def job(tocsin, keys, sql="SELECT n FROM input", more=""):
    tocsin.write("job.toml", f'{more}[sources.input]\ntype = "file"\n{keys}\n[queries.q]\nsql = "{sql}"\n'
                             '[sinks.out]\ntype = "file"\nfrom = "q"\npath = "out.jsonl"\n' +
                             ('delivery = "exactly-once"\n' if more else ''))


def numbers(tocsin):
    return [row["n"] for row in tocsin.read_rows("out.jsonl")]


def put(readers, path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    readers.run("pq.write_table(pa.table(columns), path)", path=path, columns=columns)


def append(readers, path, n, **options):
    readers.run("write_deltalake(path, pa.table({'n': n, 'part': [f'a/{i % 2} %' for i in n]}), **options)",
                path=path, n=list(n), options={"mode": "append", "partition_by": ["part"], **options})


def select(tocsin, sql, *flags):
    return tocsin.run("sql", sql, *flags).rows


def as_written(value):
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, datetime.datetime):
        return value.isoformat() + "Z"
    if isinstance(value, dict):
        return {name: as_written(item) for name, item in value.items()}
    if isinstance(value, float):
        return pytest.approx(value, rel=1e-6)
    return [as_written(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("name", ["alltypes_dictionary", "alltypes_plain", "alltypes_plain.snappy", "list_columns",
                                  "nested_lists.snappy", "nulls.snappy"])
def test_the_sample_files_read_as_pyarrow_reads_them(tocsin, readers, name):
    path = shared_data(f"parquet/{name}.parquet")
    expected = readers.run("result = pq.read_table(path, coerce_int96_timestamp_unit='us').to_pylist()", path=path)
    assert expected and select(tocsin, f"SELECT * FROM '{path}'") == as_written(expected)


def test_folders_give_columns_and_hidden_names_are_passed_over(tocsin, readers):
    tree = tocsin.folder / "tree"
    put(readers, tree / "day=2026-03-01/h=7/who=a%2Fb%3D/x.parquet", n=[1, 2])
    put(readers, tree / "day=2026-03-02/h=__HIVE_DEFAULT_PARTITION__/who=9/x.parquet", n=[1, 2])
    for hidden in ["_temporary/x.parquet", "day=2026-03-01/.x.parquet", "_SUCCESS"]:
        tocsin.write(f"tree/{hidden}", "not data")
    (tree / "loop").symlink_to(".")
    assert tocsin.run("schema", "tree").stdout == "n BIGINT, day DATE, h INT, who STRING\n"
    assert select(tocsin, "SELECT *, _offset AS at FROM 'tree' WHERE n = 2") == [
        {"n": 2, "day": "2026-03-01", "h": 7, "who": "a/b=", "at": 1},
        {"n": 2, "day": "2026-03-02", "h": None, "who": "9", "at": 1}]
    assert select(tocsin, "SELECT DISTINCT who, _file AS f FROM 'tree/day=*-02/*/*/*.parquet'") == [
        {"who": 9, "f": "tree/day=2026-03-02/h=__HIVE_DEFAULT_PARTITION__/who=9/x.parquet"}]


def test_a_folders_value_is_a_number_only_if_nothing_is_lost(tocsin, readers):
    spelt = {"zip": "02134", "hash": "12e34", "version": "1.10", "id": "12345678901234567890123", "phone": "+4420",
             "hour": "07", "ratio": "-0.25", "big": "9007199254740993"}
    folders = "/".join(f"{name}={value}" for name, value in spelt.items())
    put(readers, tocsin.folder / "tree" / folders / "x.parquet", n=[1])
    assert select(tocsin, "SELECT * FROM 'tree'") == [{"n": 1, **spelt, "hour": 7, "ratio": -0.25, "big": 2**53 + 1}]


@pytest.mark.parametrize("write", ["pq.write_table(table, path)", "write_deltalake(path, table)"])
def test_a_whole_decimal_keeps_every_digit(tocsin, readers, write):
    readers.run(f"table = pa.table({{'n': pa.array([2**53 + 1], pa.decimal128(38, 0))}}); {write}",
                path=tocsin.folder / "ids.parquet")
    assert select(tocsin, "SELECT n FROM 'ids.parquet'") == [{"n": 2**53 + 1}]


def test_a_bad_row_is_a_dead_letter_and_a_damaged_file_fails_by_name(tocsin, readers):
    put(readers, tocsin.folder / "in/a.parquet", n=["1", "many", "3"], unread=["x", "y", "z"])
    job(tocsin, 'path = "in"\nschema = "n INT, unread INT"')
    assert "a.parquet, row 1" in tocsin.run("run", "job.toml").stderr
    assert numbers(tocsin) == [1, 3]
    tocsin.write("in/b.parquet", (tocsin.folder / "in/a.parquet").read_bytes()[:-20])
    assert "b.parquet" in tocsin.run("run", "job.toml", status=1).stderr.splitlines()[-1]


@pytest.mark.parametrize("overlap", [3, 70])
def test_files_are_merged_by_time(tocsin, readers, overlap):
    count = 700
    readers.run("""
        for file in range(70):
            n = [i for i in range(count) if (i // (10 * overlap) * overlap + i % overlap) % 70 == file]
            os.makedirs(f"{path}/k={file * 37 % 70}")
            pq.write_table(pa.table({"n": pa.array(n, pa.int64()), "ts": pa.array(n, pa.timestamp("ms", "UTC"))}),
                           f"{path}/k={file * 37 % 70}/x.parquet")
    """, path=tocsin.folder / "in", count=count, overlap=overlap)
    job(tocsin, 'path = "in"\nevent_time = "ts"')
    tocsin.run("run", "job.toml")
    assert numbers(tocsin) == list(range(count))


def test_a_later_run_reads_only_new_and_rewritten_files(tocsin, readers):
    folder = tocsin.folder / "in"
    put(readers, folder / "a.parquet", n=[1])
    put(readers, folder / "b.parquet", n=[2])
    job(tocsin, 'path = "in"\nschema = "n INT"', more=CHECKPOINT)
    tocsin.run("run", "job.toml")
    (folder / "a.parquet").rename(folder / "z.parquet")
    put(readers, folder / "b.parquet", n=[3])
    put(readers, folder / "twin.parquet", n=[3])
    tocsin.run("run", "job.toml", "--available-now")
    assert numbers(tocsin) == [1, 2, 3, 3]


def test_a_followed_tree_waits_for_footers_and_survives_damage(tocsin, readers):
    folder = tocsin.folder / "in"
    put(readers, folder / "old.parquet", n=[0])
    put(readers, tocsin.folder / "slow.parquet", n=[2])
    whole = (tocsin.folder / "slow.parquet").read_bytes()
    job(tocsin, 'path = "in"\nfollow = true\nstart = "latest"', more=CHECKPOINT)
    tocsin.run("run", "job.toml", "--available-now")
    running = tocsin.start("run", "job.toml")
    with (folder / "slow.parquet").open("wb", buffering=0) as slow:
        slow.write(whole[:-9])
        put(readers, folder / "x=1/y=2/new.parquet", n=[1])
        running.wait_for(lambda: numbers(tocsin) == [1])
        slow.write(whole[-9:])
    running.wait_for(lambda: numbers(tocsin) == [1, 2])
    tocsin.write("in/bad.parquet", b"PAR1" + b"\xff" * 40 + b"PAR1")
    running.wait_for_log("bad.parquet")
    put(readers, folder / "last.parquet", n=[3])
    running.wait_for(lambda: numbers(tocsin) == [1, 2, 3])
    assert "slow.parquet" not in running.stop().stderr.replace("slow.parquet has no Parquet footer", "")


def test_a_quiet_folder_goes_idle_so_its_last_window_closes(tocsin, readers):
    job(tocsin, 'path = "a/b"\nformat = "parquet"\nfollow = true\nschema = "ts TIMESTAMP"\nevent_time = "ts"\n'
        'idle = "50ms"', "SELECT count(*) AS n FROM input GROUP BY window(ts, '100 milliseconds')")
    running = tocsin.start("run", "job.toml")
    running.wait_for_log("there is no file")
    put(readers, tocsin.folder / "a/b/x.parquet", ts=[datetime.datetime(2026, 1, 1)] * 2)
    running.wait_for(lambda: numbers(tocsin) == [2])
    running.stop()


def test_each_row_of_a_growing_table_counts_once_through_kills(tocsin, readers):
    job(tocsin, 'path = "t"\nformat = "delta"\nfollow = true\nschema = "n BIGINT, part STRING"',
        "SELECT n, part FROM input", CHECKPOINT)
    running = tocsin.start("run", "job.toml")
    running.wait_for_log("waiting for one")
    size, out = 8000, tocsin.folder / "out.jsonl"
    for version in range(5):
        before = out.stat().st_size if out.exists() else 0
        append(readers, tocsin.folder / "t", range(version * size, (version + 1) * size))
        running.wait_for(lambda: out.exists() and out.stat().st_size > before)
        if version % 2:
            for pid in running.wait_for(lambda: companions_of(running.process.pid)):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        else:
            running.kill()
            running = tocsin.start("run", "job.toml")
    append(readers, tocsin.folder / "t", [5 * size])
    running.wait_for(lambda: b'"n":%d,' % (5 * size) in out.read_bytes())
    running.stop()
    rows = tocsin.read_rows("out.jsonl")
    assert sorted(row["n"] for row in rows) == list(range(5 * size + 1))
    assert all(row["part"] == f"a/{row['n'] % 2} %" for row in rows)


def test_later_runs_read_appends_and_stop_at_a_delete_unless_told(tocsin, readers):
    table = tocsin.folder / "t"
    append(readers, table, [0, 2])
    job(tocsin, 'path = "t"', more=CHECKPOINT)
    tocsin.run("run", "job.toml")
    append(readers, table, [4])
    readers.run("DeltaTable(path).optimize.compact()", path=table)
    tocsin.run("run", "job.toml")
    assert numbers(tocsin) == [0, 2, 4]
    readers.run("DeltaTable(path).delete('n = 2')", path=table)
    append(readers, table, [6])
    assert "version 3 of" in tocsin.run("run", "job.toml", status=1).stderr
    job(tocsin, 'path = "t"\nskip_change_commits = true', more=CHECKPOINT)
    assert "passed over version 3" in tocsin.run("run", "job.toml").stderr
    assert numbers(tocsin) == [0, 2, 4, 6]
    assert select(tocsin, "SELECT sum(n) AS n FROM 't'") == [{"n": 10}]


def test_a_table_that_is_made_anew_is_read_again(tocsin, readers):
    table = tocsin.folder / "t"
    append(readers, table, [0])
    job(tocsin, 'path = "t"\nfollow = true\nstart = "latest"', more=CHECKPOINT)
    tocsin.run("run", "job.toml", "--available-now")
    running = tocsin.start("run", "job.toml")
    append(readers, table, [1])
    running.wait_for(lambda: numbers(tocsin) == [1])
    (table / f"_delta_log/{1:020}.json").unlink()
    running.wait_for_log("trying again")
    shutil.rmtree(table)
    append(readers, table, [2])
    running.wait_for(lambda: numbers(tocsin) == [1, 2])
    assert "made anew" in running.stop().stderr


def test_a_tables_file_that_cannot_be_opened_is_not_passed_over(tocsin, readers):
    table, aside = tocsin.folder / "t", tocsin.folder / "aside"
    append(readers, table, [0])
    job(tocsin, 'path = "t"\nfollow = true', more=CHECKPOINT)
    tocsin.run("run", "job.toml", "--available-now")
    append(readers, table, [1, 2])
    [missing] = table.glob("part=*1%20*/*.parquet")
    missing.rename(aside)
    said = tocsin.run("run", "job.toml", "--available-now", status=1).stderr
    assert missing.name in said and "--reset-state input" in said
    running = tocsin.start("run", "job.toml")
    running.wait_for_log("trying again")
    aside.rename(missing)
    append(readers, table, [3])
    running.wait_for(lambda: 3 in numbers(tocsin))
    assert "0 dead letters" in running.stop().stderr
    assert sorted(numbers(tocsin)) == [0, 1, 2, 3]


def test_a_reader_feature_that_is_lacking_is_refused_by_name(tocsin, readers):
    append(readers, tocsin.folder / "t", [0])
    tocsin.write(f"t/_delta_log/{1:020}.json", [{"protocol": {
        "minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": ["timeWarp"], "writerFeatures": ["timeWarp"]}}])
    assert "timeWarp" in tocsin.run("sql", "SELECT * FROM 't'", status=2).stderr
    job(tocsin, 'path = "t"\nschema = "n INT"')
    assert "timeWarp" in tocsin.run("run", "job.toml", status=1).stderr


LOOKUP = """
    [sources.events]
    type = "stdin"
    schema = "n BIGINT"
    [tables.known]
    path = "t"
    reload = true
    {}
    [queries.q]
    sql = "SELECT e.n, k.part FROM events e JOIN known k ON e.n = k.n"
    [sinks.out]
    type = "stdout"
    from = "q"
"""


@pytest.mark.parametrize("kind", ["parquet", "delta"])
def test_a_table_reloads(tocsin, readers, kind):
    def add(n):
        if kind == "delta":
            append(readers, tocsin.folder / "t", [n])
        else:
            put(readers, tocsin.folder / f"t/part=a%2F{n} %25/x.parquet", n=[n])
    add(0)
    tocsin.write("job.toml", LOOKUP.format(""))
    running = tocsin.start("run", "job.toml")
    running.send({"n": 1}, {"n": 0})
    running.wait_for_rows(1)
    add(1)
    running.wait_for_log("reloaded, 2 rows")
    running.send({"n": 1})
    assert running.wait_for_rows(2) == [{"n": 0, "part": "a/0 %"}, {"n": 1, "part": "a/1 %"}]
    running.stop()


def test_a_table_lists_the_keys_that_are_expected(tocsin, readers):
    put(readers, tocsin.folder / "hosts.parquet", host=["a", "b"])
    tocsin.write("in.jsonl", [{"ts": 1800000000 + second, "host": "a"} for second in range(0, 100, 5)])
    tocsin.write("job.toml", """
        [sources.beats]
        type = "file"
        path = "in.jsonl"
        schema = "ts TIMESTAMP, host STRING"
        event_time = "ts"
        [tables.hosts]
        path = "hosts.parquet"
        [alerts.quiet]
        from = "beats"
        by = ["host"]
        absent = "30s"
        expect = "hosts"
        [sinks.out]
        type = "stdout"
        from = "quiet"
    """)
    assert [row["labels"]["host"] for row in tocsin.run("run", "job.toml").rows] == ["b"]


def test_a_live_source_is_replayed_from_an_archive(tocsin, readers):
    append(readers, tocsin.folder / "archive", [0, 1])
    put(readers, tocsin.folder / "t/x.parquet", n=[1], part=["known"])
    tocsin.write("job.toml", LOOKUP.format(""))
    assert tocsin.run("run", "job.toml", "--replay", "events=archive").rows == [{"n": 1, "part": "known"}]


def test_tests_need_neither_files_nor_the_companion_given_schemas(tocsin):
    text = LOOKUP.format('format = "delta"\n    schema = "n BIGINT, part STRING"')
    tocsin.write("job.toml", text.replace('"stdin"', '"file"\n    path = "absent.parquet"') + """
    [[tests]]
    name = "joins"
    steps = [{ table = "known", rows = [{ n = 1, part = "x" }] }, { send = "events", rows = [{ n = 1 }] },
             { table = "known", rows = [{ n = 1, part = "y" }] }, { send = "events", rows = [{ n = 1 }] },
             { expect = "q", rows = [{ part = "x" }, { part = "y" }] }]
    """)
    tocsin.run("test", "job.toml", env=NO_COMPANION)
    assert tocsin.run("check", "job.toml", env=NO_COMPANION, status=2).stderr.count("need the program") == 2


def test_only_files_can_be_parquet(tocsin):
    assert "only from files" in tocsin.run("sql", "SELECT * FROM stdin", "--format", "parquet", status=2).stderr
    kafka = 'type = "kafka"\n    brokers = "127.0.0.1:1"\n    topic = "t"\n    schema = "n INT"'
    tocsin.write("job.toml", LOOKUP.format('format = "delta"').replace('path = "t"\n    reload = true', kafka))
    assert "delta is read only from files" in tocsin.run("check", "job.toml", status=2).stderr


def test_a_job_may_not_write_into_the_tree_that_it_reads(tocsin, companion):
    job(tocsin, 'path = "in"\nformat = "parquet"\nschema = "n INT"')
    tocsin.write("job.toml", (tocsin.folder / "job.toml").read_text().replace("out.jsonl", "in/deep/er/out.jsonl"))
    assert "feed on its own output" in tocsin.run("check", "job.toml", status=2).stderr
