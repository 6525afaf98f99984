"""The file sink's Parquet folders and Delta tables, as pyarrow and deltalake read them."""
import json
import os
import random
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from lake import companions_of
from support import PATIENCE_S

pytestmark = pytest.mark.usefixtures("companion")
both_formats = pytest.mark.parametrize("form", ["parquet", "delta"])

CHECKPOINT = '[checkpoint]\ndir = "state"\ninterval = "20ms"\n'
ROUNDS = int(os.environ.get("TOCSIN_LAKE_ROUNDS", 3))
CRASH_POINTS = ["spooled:2", "committed:1", "drafted:2", "written:1", "moved:2", "published:1", "noted:1", "removed:1"]


@pytest.fixture
def read(tocsin, readers):
    return lambda form, folder="out": readers.run("""
        import pyarrow.dataset
        table = (DeltaTable(folder).to_pyarrow_table() if form == "delta" else
                 pyarrow.dataset.dataset(folder, partitioning="hive").to_table())
        result = json.loads(json.dumps(table.to_pylist(), default=str))
        """, folder=tocsin.folder / folder, form=form)


def numbers(rows):
    return sorted(row["n"] for row in rows)


def write_job(tocsin, form, keys="", sql="SELECT n, n % 3 AS k FROM events", top=CHECKPOINT, source="follow = true",
              schema="n BIGINT", query="", path="out", patience="2m"):
    tocsin.write("job.toml", f'name = "archiver"\ndrain_timeout = "{patience}"\n{top}\n'
                 f'[sources.events]\ntype = "file"\npath = "in.jsonl"\nschema = "{schema}"\n{source}\n'
                 f'[queries.shaped]\nsql = """{sql}"""\n{query}\n'
                 f'[sinks.archive]\ntype = "file"\nfrom = "shaped"\npath = "{path}"\nformat = "{form}"\n{keys}\n')


def append(tocsin, first, last):
    with (tocsin.folder / "in.jsonl").open("a") as out:
        out.write("".join(f'{{"n": {n}}}\n' for n in range(first, last)))


def sink_stats(tocsin, job):
    def ask():
        answer = tocsin.start("stats", job.process.pid, "--json")
        return answer.process.wait(PATIENCE_S) == 0 and json.loads(answer.stdout)["nodes"]["archive"]
    return job.wait_for(ask)


def wait_for_sink(tocsin, job, **expected):
    job.wait_for(lambda: expected.items() <= sink_stats(tocsin, job).items())


def spool_rows(tocsin, count):
    """Leaves them committed and unpublished."""
    append(tocsin, 0, count)
    job = tocsin.start("run", "job.toml")
    wait_for_sink(tocsin, job, queued=count)
    tocsin.run("savepoint", job.process.pid, "spooled.savepoint")
    job.kill()


def published(tocsin):
    return sorted(Path(folder, name) for folder, _, names in os.walk(tocsin.folder / "out")
                  for name in names if name.endswith(".parquet"))


def assert_tidy(tocsin):
    assert [*tocsin.folder.glob("out/.*"), *tocsin.folder.glob("state/spool-*/*")] == []


def kill_companions(job):
    found = companions_of(job.process.pid)
    for pid in found:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return found


@both_formats
def test_each_row_appears_once_after_crashes_at_every_step_and_at_random(tocsin, read, form):
    write_job(tocsin, form, 'partition_by = "k"\nroll_after = "30ms"')
    count = 0
    for point in CRASH_POINTS:
        job = tocsin.start("run", "job.toml", env={"TOCSIN_CRASH_AT": f"lake-{point}"})
        while job.process.poll() is None:
            before = published(tocsin)
            append(tocsin, count, count := count + 30)
            job.wait_for(lambda: job.process.poll() is not None or published(tocsin) != before)
        job.finish(-signal.SIGKILL)
    chance = random.Random()
    for _ in range(ROUNDS):
        job = tocsin.start("run", "job.toml")
        for has_companion in (False, True):
            before = published(tocsin)
            append(tocsin, count, count := count + chance.randrange(3, 5000))
            if has_companion:
                job.wait_for(lambda: kill_companions(job))
            job.wait_for(lambda: published(tocsin) != before)
        job.kill()
    write_job(tocsin, form, 'partition_by = "k"')
    tocsin.run("run", "job.toml", "--available-now")
    rows = read(form)
    assert sorted((row["n"], row["k"]) for row in rows) == [(n, n % 3) for n in range(count)]
    assert_tidy(tocsin)


def test_files_that_were_moved_away_during_a_crash_are_not_written_again(tocsin, read):
    write_job(tocsin, "parquet", 'partition_by = "k"', source="", top='[checkpoint]\ndir = "state"')
    append(tocsin, 0, 30)
    tocsin.run("run", "job.toml", env={"TOCSIN_CRASH_AT": "lake-moved:1"}, status=-signal.SIGKILL)
    (tocsin.folder / "out/k=0").rename(tocsin.folder / "taken")
    tocsin.run("run", "job.toml")
    assert numbers(read("parquet")) == [n for n in range(30) if n % 3]


@pytest.mark.parametrize("top", [CHECKPOINT, ""], ids=["checkpoints", "none"])
def test_files_roll_by_size_and_keep_the_order_of_rows(tocsin, read, top):
    write_job(tocsin, "parquet", 'roll_size = "16KiB"\nmax_pending = "32KiB"', source="", top=top)
    append(tocsin, 0, 20000)
    tocsin.run("run", "job.toml")
    assert len(published(tocsin)) > 4
    assert [row["n"] for row in read("parquet")] == list(range(20000))
    assert_tidy(tocsin)


@both_formats
def test_no_partition_value_leaves_the_folder(tocsin, read, form):
    values = ["..", "../../x", "/etc", "a/b", "a=b", "100%", "%2F", "a b", "*", "it's", "new\nline", "é日本", ".", "_x",
              "c:\\x", "a+b", "#?", None]
    long = ["/" * 300, "/" * 301, "日" * 200]
    tocsin.write("in.jsonl", [{"n": n, "v": v} for n, v in enumerate([*values, "", *long, "a\0b"])])
    write_job(tocsin, form, 'partition_by = ["V"]', "SELECT * FROM events", source="", schema="n INT, v STRING")
    job = tocsin.run("run", "job.toml")
    assert {path.name for path in tocsin.folder.iterdir()} == {"in.jsonl", "job.toml", "state", "out"}
    assert all(path.parent.parent.name == "out" for path in published(tocsin))
    found = [row["v"] for row in sorted(read(form), key=lambda row: row["n"])]
    assert found[:-4] == [*values, None]
    if form == "delta":
        assert found[-4:] == [*long, "a\ufffdb"]
    else:
        assert len(set(found[-4:])) == 4 and found[-2].startswith("日" * 70) and "was shortened" in job.stderr


@both_formats
@pytest.mark.parametrize("keys", ["", 'partition_by = "c"'], ids=["whole", "partitioned"])
def test_a_complete_query_replaces_the_table(tocsin, read, form, keys):
    write_job(tocsin, form, keys, "SELECT n % 2 AS k, count(*) AS c FROM events GROUP BY 1",
              query='mode = "complete"\ntrigger = "10ms"')

    def counts():
        with suppress(AssertionError):  # There is no table yet, or a partition went as it was read.
            return sorted((row["k"], row["c"]) for row in read(form))

    append(tocsin, 0, 4)
    job = tocsin.start("run", "job.toml")
    job.wait_for(lambda: counts() == [(0, 2), (1, 2)])
    append(tocsin, 4, 9)
    job.wait_for(lambda: counts() == [(0, 5), (1, 4)])
    job.stop()
    assert counts() == [(0, 5), (1, 4)]
    assert_tidy(tocsin)


@both_formats
def test_alerts_and_nested_values_are_archived(tocsin, read, form):
    row = {"ts": "2026-03-01T10:00:00Z", "host": "db1", "tags": {"a": [1, None]}, "peer": {"ip": "::1", "load": 0.5}}
    tocsin.write("in.jsonl", [row])
    tocsin.write("job.toml", f"""
        [sources.events]
        type = "file"
        path = "in.jsonl"
        schema = "ts TIMESTAMP, host STRING, tags MAP<STRING, ARRAY<INT>>, peer STRUCT<ip: STRING, load: DOUBLE>"
        event_time = "ts"
        [alerts.busy]
        from = "events"
        by = ["host"]
        when = "peer.load > 0"
        [sinks.rows]
        type = "file"
        from = "events"
        path = "rows"
        format = "{form}"
        [sinks.pages]
        type = "file"
        from = "busy"
        path = "pages"
        format = "{form}"
        """)
    tocsin.run("run", "job.toml")
    assert read(form, "rows") == [{**row, "ts": "2026-03-01 10:00:00+00:00", "tags": [["a", [1, None]]]}]
    [page] = read(form, "pages")
    assert page["status"] == "firing" and ["host", "db1"] in page["labels"]


def test_it_shares_a_table_with_another_writer(tocsin, readers, read):
    write_job(tocsin, "delta", 'roll_after = "1ms"', "SELECT n FROM events")
    append(tocsin, 0, 1)
    job = tocsin.start("run", "job.toml")
    wait_for_sink(tocsin, job, out=1)
    for n in range(1, 20, 2):
        append(tocsin, n, n + 1)
        readers.run('write_deltalake(folder, pa.table({"n": [n]}), mode="append")',
                    folder=tocsin.folder / "out", n=n + 1)
    wait_for_sink(tocsin, job, out=11)
    job.stop()
    assert numbers(read("delta")) == list(range(21))


def test_a_folder_that_cannot_be_written_holds_up_nothing_else(tocsin, read):
    write_job(tocsin, "parquet", 'roll_after = "1ms"\n[sinks.screen]\ntype = "stdout"\nfrom = "events"', path="out/in")
    obstacle = tocsin.write("out", "")
    append(tocsin, 0, 5)
    job = tocsin.start("run", "job.toml")
    job.wait_for_log("rows will wait while it tries again")
    append(tocsin, 5, 10)
    job.wait_for_rows(10)
    wait_for_sink(tocsin, job, disconnected=1, queued=10)
    obstacle.unlink()
    wait_for_sink(tocsin, job, disconnected=0, queued=0, out=10)
    job.stop()
    assert numbers(read("parquet", "out/in")) == list(range(10))


def test_a_full_spool_holds_the_source_back_and_loses_nothing(tocsin, read):
    write_job(tocsin, "parquet", 'max_pending = "64KiB"', source="", path="out/in")
    obstacle = tocsin.write("out", "")
    append(tocsin, 0, 40000)
    job = tocsin.start("run", "job.toml")
    job.wait_for(lambda: sink_stats(tocsin, job)["queued"] > 10000)
    assert sink_stats(tocsin, job)["queued"] < 40000
    obstacle.unlink()
    job.finish()
    assert numbers(read("parquet", "out/in")) == list(range(40000))


def test_a_job_that_ends_unpublished_fails_and_its_rows_follow_the_mended_path(tocsin, read):
    write_job(tocsin, "parquet", source="", path="file/in", patience="100ms")
    tocsin.write("file", "")
    append(tocsin, 0, 5)
    assert "5 rows wait in" in tocsin.run("run", "job.toml", status=1).stderr
    assert "Not a directory" in tocsin.run("run", "job.toml", "--available-now", status=1).stderr
    write_job(tocsin, "delta", 'partition_by = "k"', source="")
    assert "rows from before an edit" in tocsin.run("run", "job.toml").stderr
    assert numbers(read("delta")) == list(range(5))


def test_spooled_rows_outlive_an_edit_a_reset_and_a_rollback(tocsin, read):
    write_job(tocsin, "delta", 'roll_after = "1h"', "SELECT n FROM events")
    spool_rows(tocsin, 5)
    tocsin.write("renamed.toml", (tocsin.folder / "job.toml").read_text().replace("sinks.archive", "sinks.other"))
    assert "a sink that was renamed" in tocsin.run("run", "renamed.toml", "--available-now").stderr
    assert published(tocsin) == []
    append(tocsin, 5, 10)
    write_job(tocsin, "delta")
    tocsin.run("run", "job.toml", "--available-now")
    tocsin.run("run", "job.toml", "--available-now", "--from-savepoint", "spooled.savepoint",
               "--reset-state", "archive")
    assert sorted((row["n"], row["k"]) for row in read("delta")) == (
        [(n, None) for n in range(5)] + sorted([(n, n % 3) for n in range(5, 10)] * 2))
    shutil.rmtree(tocsin.folder / "state")
    moved = tocsin.run("run", "job.toml", "--available-now", "--from-savepoint", "spooled.savepoint")
    assert "5 rows were waiting in a spool that a savepoint does not hold" in moved.stderr


@pytest.mark.parametrize("top", [CHECKPOINT, ""], ids=["checkpoints", "none"])
def test_a_reload_that_edits_or_removes_the_sink_loses_nothing(tocsin, read, top):
    write_job(tocsin, "parquet", 'roll_after = "1h"', top=top)
    append(tocsin, 0, 5)
    job = tocsin.start("run", "job.toml")
    wait_for_sink(tocsin, job, queued=5)
    write_job(tocsin, "parquet", 'roll_after = "2h"', top=top)
    tocsin.run("reload", "archiver")
    job.wait_for(lambda: published(tocsin))
    append(tocsin, 5, 8)
    wait_for_sink(tocsin, job, queued=3)
    write_job(tocsin, "parquet", 'roll_after = "2h"', "SELECT n, n % 4 AS k FROM events", top=top)
    tocsin.run("reload", "archiver")
    append(tocsin, 8, 12)
    wait_for_sink(tocsin, job, queued=7)
    topology = (tocsin.folder / "job.toml").read_text().split("[sinks.archive]")[0]
    tocsin.write("job.toml", topology + '[sinks.screen]\ntype = "stdout"\nfrom = "shaped"\n')
    tocsin.run("reload", "archiver")
    assert "lost" not in job.stop().stderr
    assert numbers(read("parquet")) == list(range(12))


@pytest.mark.parametrize("form, keys, message", [
    ("json", 'partition_by = "k"', "'partition_by' needs format"),
    ("delta", 'partition_by = "day"', "there is no column 'day'"),
    ("delta", 'partition_by = ["k", "K"]', "has 'k' twice"),
    ("parquet", 'partition_by = ["n", "k"]', "must leave a column"),
])
def test_check_refuses_what_cannot_be_written(tocsin, form, keys, message):
    append(tocsin, 0, 1)
    write_job(tocsin, form, keys)
    assert message in tocsin.run("check", "job.toml", status=2).stderr


def test_check_refuses_a_name_that_delta_forbids(tocsin):
    append(tocsin, 0, 1)
    write_job(tocsin, "delta", sql="SELECT n + 1 FROM events")
    assert "rename it with AS" in tocsin.run("check", "job.toml", status=2).stderr


def test_check_and_replay_write_nothing(tocsin):
    append(tocsin, 0, 3)
    write_job(tocsin, "delta")
    tocsin.run("check", "job.toml")
    tocsin.run("run", "job.toml", "--replay", "events=in.jsonl")
    assert {path.name for path in tocsin.folder.iterdir()} == {"in.jsonl", "job.toml"}


def test_a_cluster_is_told_to_archive_a_topic_instead(tocsin):
    port = tocsin.reserve_port()
    tocsin.write("job.toml", f"""
        [cluster]
        brokers = "127.0.0.1:{port}"
        group = "guard"
        [sources.events]
        type = "kafka"
        brokers = "127.0.0.1:{port}"
        topics = "events"
        schema = "n INT"
        [sinks.archive]
        type = "file"
        from = "events"
        path = "out.parquet"
        """)
    assert "archive that topic with a job of its own" in tocsin.run("check", "job.toml", status=2).stderr


@pytest.mark.parametrize("first, second", [("parquet", "delta"), ("delta", "parquet")])
def test_mixing_the_formats_in_one_folder_is_warned_of(tocsin, first, second):
    append(tocsin, 0, 3)
    write_job(tocsin, first, source="")
    tocsin.run("run", "job.toml")
    assert "vacuum" not in tocsin.run("check", "job.toml").stderr
    write_job(tocsin, second, source="")
    assert "a vacuum would delete them" in tocsin.run("check", "job.toml").stderr
