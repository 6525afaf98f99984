"""The Delta log, against tables that deltalake writes and reads."""
import datetime
import json
import time

import pytest

from support import json_lines

APPEND = "write_deltalake(path, pa.table({'n': numbers, 'p': [f'a {n % 2}%' for n in numbers]}), mode='append', **more)"
WRITER = """
    [sources.events]
    type = "stdin"
    schema = "{schema}"

    [sinks.archive]
    type = "file"
    from = "events"
    format = "delta"
    path = "t"
    {more}
"""


@pytest.fixture
def table(tocsin):
    return tocsin.folder / "t"


def append(readers, table, *numbers, **more):
    readers.run(APPEND, path=table, numbers=list(numbers), more=more)


def select(tocsin, columns="*", status=0):
    return tocsin.run("sql", f"SELECT {columns} FROM 't' ORDER BY n", status=status)


def numbers_in(tocsin):
    return [row["n"] for row in select(tocsin, "n").rows]


def their_rows(readers, table):
    return readers.run("result = DeltaTable(path).to_pyarrow_table().sort_by('n').to_pylist()", path=table)


def write(tocsin, rows, schema="n BIGINT, p STRING", more=""):
    tocsin.write("job.toml", WRITER.format(schema=schema, more=more))
    return tocsin.run("run", "job.toml", stdin="".join(json.dumps(row) + "\n" for row in rows))


def in_log(table, version, ending="json"):
    return table / "_delta_log" / f"{version:020}.{ending}"


def clean_up_to(table, version):
    for old in range(version + 1):
        in_log(table, old).unlink()


def test_a_table_is_read_after_compaction_deletion_and_overwriting(tocsin, readers, table):
    append(readers, table, 1, 2, partition_by=["p"])
    append(readers, table, 3, 4)
    readers.run("DeltaTable(path).optimize.compact(); DeltaTable(path).delete('n = 3')", path=table)
    assert select(tocsin).rows == [{"n": 1, "p": "a 1%"}, {"n": 2, "p": "a 0%"}, {"n": 4, "p": "a 0%"}]
    readers.run("write_deltalake(path, pa.table({'n': [9], 'p': ['x']}), mode='overwrite')", path=table)
    assert numbers_in(tocsin) == [9]


def test_partition_values_of_every_type_are_read(tocsin, readers, table):
    readers.run("""
        moment = datetime.datetime(2026, 3, 1, 10, 0, 4, 500)
        columns = {"s": pa.array(["é/=+:", None]), "i": pa.array([-3, None], pa.int16()), "b": [True, None],
                   "f": [1.5, None], "d": [moment.date(), None], "x": [b"\\x01A", None], "local": [moment, None],
                   "t": pa.array([moment, None], pa.timestamp("us", "UTC")), "c": [decimal.Decimal("1.25"), None]}
        write_deltalake(path, pa.table({"n": [1, 2], **columns}), partition_by=list(columns))
    """, path=table)
    moment = "2026-03-01T10:00:04.000500Z"
    full = {"s": "é/=+:", "i": -3, "b": True, "f": 1.5, "d": "2026-03-01", "x": "AUE=", "local": moment, "t": moment,
            "c": 1.25}
    assert select(tocsin).rows == [{"n": 1, **full}, {"n": 2, **dict.fromkeys(full)}]


@pytest.fixture
def checkpointed(readers, table):
    """Its rows are 2 and 3 at its checkpoint, which is of version 2, and a later commit adds 4."""
    append(readers, table, 1, 2, partition_by=["p"])
    readers.run("DeltaTable(path).delete('n = 1')", path=table)
    append(readers, table, 3)
    readers.run("DeltaTable(path).create_checkpoint()", path=table)
    append(readers, table, 4)
    return in_log(table, 2, "checkpoint.parquet")


def test_a_checkpoint_stands_for_cleaned_commits(tocsin, readers, table, checkpointed):
    clean_up_to(table, 2)
    assert select(tocsin).rows == their_rows(readers, table)
    (table / "_delta_log" / "_last_checkpoint").write_text('{"version": 77')
    assert numbers_in(tocsin) == [2, 3, 4]


def test_a_checkpoint_in_parts_counts_only_when_whole(tocsin, readers, table, checkpointed):
    parts = [in_log(table, 2, f"checkpoint.{part:010}.{2:010}.parquet") for part in (1, 2)]
    readers.run("rows = pq.read_table(whole); pq.write_table(rows[:3], one); pq.write_table(rows[3:], two)",
                whole=checkpointed, one=parts[0], two=parts[1])
    checkpointed.unlink()
    clean_up_to(table, 2)
    assert numbers_in(tocsin) == [2, 3, 4]
    parts[1].unlink()
    assert "00000000000000000000.json is missing" in select(tocsin, status=2).stderr


def test_a_damaged_checkpoint_is_passed_over_if_the_commits_remain(tocsin, table, checkpointed):
    checkpointed.write_bytes(checkpointed.read_bytes()[:100])
    job = select(tocsin, "n")
    assert [row["n"] for row in job.rows] == [2, 3, 4]
    assert "a checkpoint was passed over" in job.stderr
    clean_up_to(table, 1)
    assert checkpointed.name in select(tocsin, status=2).stderr


@pytest.mark.parametrize("feature, name", [("DeletionVectors", "deletionVectors"), ("ColumnMapping", "columnMapping")])
def test_a_reader_feature_is_refused_by_name(tocsin, readers, table, feature, name):
    append(readers, table, 1)
    readers.run("DeltaTable(path).alter.add_feature(getattr(deltalake.TableFeatures, feature), True)\n"
                "DeltaTable(path).create_checkpoint()", path=table, feature=feature)
    assert name in select(tocsin, status=2).stderr
    clean_up_to(table, 1)
    assert name in select(tocsin, status=2).stderr


def test_deltalake_reads_our_checkpoint_with_the_commits_before_it_gone(tocsin, readers, table):
    properties = {"delta.checkpointInterval": "2", "delta.appendOnly": "false"}
    append(readers, table, 1, 2, partition_by=["p"], configuration=properties, name="kept")
    readers.run("""
        mark = deltalake.CommitProperties(app_transactions=[deltalake.Transaction("theirs", 7)])
        hooks = deltalake.PostCommitHookProperties(create_checkpoint=False)
        DeltaTable(path).delete("n = 1", commit_properties=mark, post_commithook_properties=hooks)
    """, path=table)
    rows = [{"n": 3, "p": "b/c", "more": [1]}, {"n": 4, "p": None, "more": None}]
    write(tocsin, rows, schema="n BIGINT, p STRING, more ARRAY<INT>", more='partition_by = ["p"]')
    [ours] = [line["txn"] for line in json_lines(in_log(table, 2).read_text()) if "txn" in line]
    clean_up_to(table, 1)

    rows.insert(0, {"n": 2, "p": "a 0%", "more": None})
    assert their_rows(readers, table) == rows
    assert select(tocsin).rows == rows
    assert json.loads((table / "_delta_log" / "_last_checkpoint").read_text())["version"] == 2
    assert readers.run("""
        table = DeltaTable(path)
        result = (table.metadata().name, table.metadata().configuration, table.transaction_version("theirs"),
                  table.transaction_version(writer), len(table.vacuum(0, enforce_retention_duration=False)))
    """, path=table, writer=ours["appId"]) == ("kept", properties, 7, ours["version"], 1)
    append(readers, table, 5, schema_mode="merge")
    assert numbers_in(tocsin) == [2, 3, 4, 5]


def test_our_checkpoint_carries_theirs_forward_but_for_expired_removals(tocsin, readers, table):
    append(readers, table, 1, configuration={"delta.checkpointInterval": "2",
                                             "delta.deletedFileRetentionDuration": "interval 30 days"})
    readers.run("DeltaTable(path).create_checkpoint()", path=table)
    in_log(table, 1).write_text("".join(
        json.dumps({"remove": {"path": f"{days}.parquet", "dataChange": True,
                               "deletionTimestamp": int(time.time() - days * 86400) * 1000}}) + "\n"
        for days in (20, 40)))
    clean_up_to(table, 0)
    write(tocsin, [{"n": 2, "p": "x"}])
    actions = readers.run("result = pq.read_table(path).to_pylist()", path=in_log(table, 2, "checkpoint.parquet"))
    assert [action["remove"]["path"] for action in actions if action["remove"]] == ["20.parquet"]
    stats = [json.loads(action["add"]["stats"]) for action in actions if action["add"]]
    assert [each["minValues"]["n"] for each in stats if "minValues" in each] == [1]
    assert [each["numRecords"] for each in stats] == [1, 1]


def test_deltalake_reads_our_partition_values(tocsin, readers, table):
    full = {"s": "é/=+: %20", "i": -3, "b": True, "d": "2026-03-01", "t": "2026-03-01T10:00:04.0005Z"}
    write(tocsin, [{"n": 1, **full}, {"n": 2, "s": ""}], more=f"partition_by = {json.dumps(list(full))}",
          schema="n INT, s STRING, i INT, b BOOLEAN, d DATE, t TIMESTAMP")
    moment = datetime.datetime(2026, 3, 1, 10, 0, 4, 500, datetime.timezone.utc)
    assert their_rows(readers, table) == [{"n": 1, **full, "d": moment.date(), "t": moment},
                                          {"n": 2, **dict.fromkeys(full)}]


def test_a_checkpoint_that_fails_is_only_a_warning(tocsin, readers, table):
    append(readers, table, 1, configuration={"delta.checkpointInterval": "1"})
    (table / "_delta_log" / "_last_checkpoint").mkdir()
    assert "cannot replace" in write(tocsin, [{"n": 2, "p": "x"}]).stderr
    assert numbers_in(tocsin) == [1, 2]
    assert not list((table / "_delta_log").glob(".*"))
