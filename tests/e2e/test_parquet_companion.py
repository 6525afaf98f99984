"""tocsin-parquet and its client, through tests/e2e/parquet_probe.c."""
import base64
import datetime
import os
import shutil
import signal
from pathlib import Path

import pytest

from lake import companions_of
from support import PROGRAM, shared_data, wait_until

PROBE = PROGRAM.parent / "tests" / "parquet_probe"
AWKWARD = ["it's", 'a"b', "*?[x]", "back\\slash", "new\nline", "żółć 🔔", "'); SELECT 1; --", "a.b", "k=v", "#2", "$1"]
MANY = 60_000


@pytest.fixture
def probe_parquet(tocsin, companion):
    if not PROBE.is_file():
        pytest.skip(f"{PROBE} was not built")
    (tocsin.folder / "tmp").mkdir()

    def start(*arguments, **env):
        # Through /proc, since a socket's path must be short.
        settings = {"TOCSIN_PARQUET": str(companion), "TMPDIR": f"/proc/{os.getpid()}/fd/{temporary}", **env}
        return tocsin.start(*arguments, program=PROBE, env=settings)
    temporary = os.open(tocsin.folder / "tmp", os.O_RDONLY)
    yield start
    os.close(temporary)
    assert not list((tocsin.folder / "tmp").iterdir())


@pytest.fixture
def make(tocsin, readers):
    def write(table, name="in.parquet", options=""):
        readers.run(f"pq.write_table(pa.table({table}), path, {options})", path=tocsin.folder / name,
                    AWKWARD=AWKWARD, MANY=MANY)
        return tocsin.folder / name
    return write


@pytest.fixture
def many(make):
    return make("{'n': range(MANY), 's': [f'row {n:020}' for n in range(MANY)]}", options="row_group_size=7000")


def as_json(value):
    if isinstance(value, dict):
        return {name: as_json(item) for name, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    if isinstance(value, datetime.datetime):
        return value.isoformat() + "Z"
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except OSError:
        return True


def paused(probe_parquet, *arguments, **env):
    job = probe_parquet(*arguments, PROBE_PAUSE="1", **env)
    job.wait_for_log("paused")
    return job, companions_of(job.process.pid)


def test_the_shared_files_read_as_pyarrow_reads_them(probe_parquet, readers):
    paths = sorted(shared_data("parquet").glob("*.parquet"))
    assert paths
    for path in paths:
        expected = readers.run("result = pq.read_table(path, coerce_int96_timestamp_unit='us').to_pylist()", path=path)
        assert probe_parquet("read", path).finish().rows == as_json(expected), path


def test_every_type_has_a_sensible_reading(probe_parquet, make):
    moment = "2023-11-14T22:13:20.123456Z"
    cases = {
        "-128, pa.int8()": ("INT", -128),
        "65535, pa.uint16()": ("INT", 65535),
        "2**32 - 1, pa.uint32()": ("BIGINT", 2**32 - 1),
        "2**63 - 1, pa.uint64()": ("BIGINT", 2**63 - 1),
        "0.5, pa.float32()": ("DOUBLE", 0.5),
        "float('nan'), pa.float64()": ("DOUBLE", "NaN"),
        "decimal.Decimal('-0.07'), pa.decimal128(4, 2)": ("DOUBLE", -0.07),
        "decimal.Decimal('-123456789012345678901.5'), pa.decimal128(38, 10)": ("DOUBLE", -123456789012345678901.5),
        "1700000000, pa.timestamp('s')": ("TIMESTAMP", "2023-11-14T22:13:20Z"),
        "1700000000123, pa.timestamp('ms', 'Asia/Tokyo')": ("TIMESTAMP", "2023-11-14T22:13:20.123Z"),
        "1700000000123456, pa.timestamp('us')": ("TIMESTAMP", moment),
        "1700000000123456089, pa.timestamp('ns')": ("TIMESTAMP", moment),
        "1700000000123456089, pa.timestamp('ns', 'UTC')": ("TIMESTAMP", moment),
        "-1, pa.date32()": ("DATE", "1969-12-31"),
        "3723000, pa.time32('ms')": ("STRING", "01:02:03"),
        "3723000004000, pa.time64('ns')": ("STRING", "01:02:03.000004"),
        "bytes(range(240, 256)), pa.uuid()": ("STRING", "f0f1f2f3-f4f5-f6f7-f8f9-fafbfcfdfeff"),
        "'red', pa.dictionary(pa.int8(), pa.string())": ("STRING", "red"),
        "'a\\0b', pa.large_string()": ("STRING", "a\0b"),
        "b'\\xff\\0', pa.binary(2)": ("BINARY", "/wA="),
        "[('a', None), ('b', [1, None])], pa.map_(pa.string(), pa.list_(pa.int32()))":
            ("MAP<STRING, ARRAY<INT>>", {"a": None, "b": [1, None]}),
    }
    path = make("{" + ", ".join(f"'c{i}': pa.array([None, {case.replace(', pa.', '], pa.', 1)})"
                                for i, case in enumerate(cases)) + "}")
    schema = ", ".join(f"c{i} {kind}" for i, (kind, _) in enumerate(cases.values()))
    assert probe_parquet("describe", path, "C10").finish().rows == [[schema, 2, 1700000000123456]]
    nulls, values = probe_parquet("read", path).finish().rows
    assert set(nulls.values()) == {None}
    assert list(values.values()) == [value for _, value in cases.values()]


def test_columns_are_matched_by_name_and_converted(probe_parquet, make):
    path = make("""{'Big': pa.array([2**64 - 1], pa.uint64()), 'ms': [1700000000123], 'text': ['2024-01-02 03:04:05'],
        'raw': [b'a\\xffb'], 'money': [decimal.Decimal('12345678901234567890.10')], 'unwanted': [1], 'nothing': [None],
        'point': [{'Y': 2, 'x': 1, 'z': 3}], 'whole': [{'a': [1]}], 'json': ['{"a": 1}']}""")
    schema = ("absent INT, big STRING, ms TIMESTAMP, text DATE, raw STRING, money STRING, unwanted INT, nothing DATE, "
              "point STRUCT<y: DOUBLE, w: INT, X: STRING>, whole STRING, json MAP<STRING, INT>")
    assert probe_parquet("read", path, schema).finish().rows == [{
        "absent": None, "big": "18446744073709551615", "ms": "2023-11-14T22:13:20.123Z", "text": "2024-01-02",
        "raw": "a\ufffdb", "money": "12345678901234567890.10", "unwanted": None, "nothing": None,
        "point": {"y": 2.0, "w": None, "X": "1"}, "whole": '{"a":[1]}', "json": {"a": 1}}]
    assert probe_parquet("read", path, "absent INT").finish().rows == [{"absent": None}]


def test_a_value_that_does_not_fit_costs_only_its_row(probe_parquet, make):
    path = make("""{'n': [2**31, 1, 2, 3], 'u': pa.array([0, 2**63, 0, 0], pa.uint64()),
        't': pa.array([0, 0, 2**63 - 1, 0], pa.timestamp('us'))}""")
    assert probe_parquet("read", path, "n INT, u BIGINT, t TIMESTAMP").finish().rows == [
        "column 'n': cannot read '2147483648' as INT: it is out of range",
        "column 'u': cannot read '9223372036854775808' as BIGINT: it is out of range",
        "column 't': cannot read '9223372036854775807' as TIMESTAMP: it is out of range",
        {"n": 3, "u": 0, "t": "1970-01-01T00:00:00Z"}]


def test_a_decimal_that_duckdb_would_misread_is_refused(probe_parquet, make):
    path = make("""{'m': pa.array([[('k', 0.5)]] * 2, pa.map_(pa.string(), pa.float64())),
        'wide': pa.array([[decimal.Decimal('1.5')], [None]], pa.list_(pa.decimal256(60, 2))), 'x': [1.5, 2.5]}""")
    refusal, row = probe_parquet("read", path).finish().rows
    assert refusal.startswith("column 'wide': ") and "over 38 digits" in refusal
    assert row == {"m": {"k": 0.5}, "wide": [None], "x": 2.5}


def test_a_file_that_cannot_be_read_is_named(tocsin, probe_parquet, make, many):
    whole = many.read_bytes()
    tocsin.write("cut.parquet", whole[:-100])
    tocsin.write("holed.parquet", whole[:len(whole) // 3] + b"\xff" * (len(whole) // 3) + whole[len(whole) // 3 * 2:])
    os.mkfifo(tocsin.folder / "fifo.parquet")
    make("{'s': pa.array([b'\\xff']).view(pa.string())}", "latin.parquet")
    for name in ("cut.parquet", "holed.parquet", "fifo.parquet", "latin.parquet", "*.parquet"):
        said = probe_parquet("count", name).finish(2).stderr
        assert said.startswith(f"error: {name}: ") and "/proc/" not in said


def test_nested_values_and_nulls_at_every_level_are_written(tocsin, probe_parquet, readers):
    readers.run("""
        import random
        random.seed(1)
        def maybe(make):
            return None if random.random() < 0.2 else make()
        def several(make):
            return maybe(lambda: [maybe(make) for _ in range(random.randrange(9))])
        def item():
            return {'b': maybe(lambda: random.random() < 0.5), 'l': several(lambda: random.randrange(9))}
        item_type = pa.struct({'b': pa.bool_(), 'l': pa.list_(pa.int32())})
        columns = {
            'at': (lambda: random.randrange(-10**15, 10**15), pa.timestamp('us', 'UTC')),
            'day': (lambda: random.randrange(-9999, 9999), pa.date32()),
            'real': (random.random, pa.float64()),
            'raw': (lambda: random.randbytes(random.randrange(20)), pa.binary()),
            'items': (lambda: several(item), pa.list_(item_type)),
            'one': (item, item_type),
            'labels': (lambda: [(f'k{i}', maybe(lambda: 'é' * i)) for i in range(random.randrange(9))],
                       pa.map_(pa.string(), pa.string())),
        }
        pq.write_table(pa.table({name: pa.array([maybe(make) for _ in range(6000)], kind)
                                 for name, (make, kind) in columns.items()}), path)
        """, path=tocsin.folder / "in.parquet")
    written = tocsin.write("out.parquet", "an older file")
    assert probe_parquet("copy", "in.parquet", "out.parquet").finish().rows == [written.stat().st_size]
    is_same, stamp = readers.run("""
        file = pq.ParquetFile(folder + '/out.parquet')
        result = (file.read().to_pylist() == pq.read_table(folder + '/in.parquet').to_pylist(),
                  json.loads(file.schema.column(0).logical_type.to_json()))
        """, folder=tocsin.folder)
    assert (is_same, stamp["isAdjustedToUTC"], stamp["timeUnit"]) == (True, True, "microseconds")


def test_paths_and_names_are_taken_literally(tocsin, probe_parquet, make, readers):
    folder = tocsin.folder / "k=hive" / " ".join(AWKWARD)
    folder.mkdir(parents=True)
    shutil.move(make("{name: [{inner: i for inner in AWKWARD}] for i, name in enumerate(AWKWARD)}"), folder / "[a]*")
    shutil.move(make("{'decoy': [1]}"), folder / "a")
    expected = [{name: dict.fromkeys(AWKWARD, i) for i, name in enumerate(AWKWARD)}]
    assert probe_parquet("read", folder / "[a]*").finish().rows == expected
    probe_parquet("copy", folder / "[a]*", folder / "'?.gz").finish()
    assert readers.run("result = pq.read_table(open(path, 'rb')).to_pylist()", path=folder / "'?.gz") == expected


def test_a_file_of_no_rows_is_written_and_read(probe_parquet, make):
    probe_parquet("copy", make("{'t': pa.array([], pa.timestamp('us'))}"), "out.parquet").finish()
    assert probe_parquet("describe", "out.parquet", "t").finish().rows == [["t TIMESTAMP", 0, 2**63 - 1]]


def test_a_failed_write_says_why_and_leaves_no_file(tocsin, probe_parquet, make):
    path = make("{'u': pa.array([2**63], pa.uint64())}")
    assert "no/out: cannot create it: No such file" in probe_parquet("copy", path, "no/out").finish(1).stderr
    assert "a row was refused" in probe_parquet("copy", path, "out.parquet").finish(2).stderr
    assert not (tocsin.folder / "out.parquet").exists()


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_reading_goes_on_where_it_was_after_a_death_or_a_hang(probe_parquet, many, blow):
    patience = {"TOCSIN_PARQUET_TIMEOUT": "2"} if blow == signal.SIGSTOP else {}
    job, (pid,) = paused(probe_parquet, "read", many, "n INT, s STRING", 9000, **patience)
    os.kill(pid, blow)
    job.send("go")
    assert [row["n"] for row in job.finish().rows] == list(range(9000, MANY))
    assert "starting it again" in job.stderr and is_gone(pid)


def test_writing_starts_again_after_a_death(tocsin, probe_parquet, many, readers):
    job, pids = paused(probe_parquet, "copy", many, "out.parquet")
    assert len(pids) == 2
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    job.send("go")
    job.finish()
    assert readers.run("result = pq.read_table(path)['n'].to_pylist()",
                       path=tocsin.folder / "out.parquet") == list(range(MANY))


def test_rows_of_two_files_are_never_mixed(probe_parquet, many, make):
    job, (pid,) = paused(probe_parquet, "count", many)
    make("{'n': range(MANY)}", "other.parquet").rename(many)
    os.kill(pid, signal.SIGKILL)
    job.send("go")
    assert "replaced while it was being read" in job.finish(2).stderr


def test_a_cancel_ends_a_call_that_has_no_answer(probe_parquet, many):
    job, (pid,) = paused(probe_parquet, "count", many, TOCSIN_PARQUET_TIMEOUT="9999")
    os.kill(pid, signal.SIGSTOP)
    job.send("go")
    job.process.send_signal(signal.SIGUSR1)
    assert "cancelled" in job.finish(1).stderr and is_gone(pid)


def test_only_its_parents_end_ends_it(probe_parquet, many):
    job, (pid,) = paused(probe_parquet, "count", many)
    for ignored in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        os.kill(pid, ignored)
    job.send("go")
    assert (job.finish().rows, job.stderr) == ([MANY], "paused\n")
    job, (pid,) = paused(probe_parquet, "count", many)
    job.kill()
    wait_until(lambda: is_gone(pid))


@pytest.mark.parametrize("script, status, said", [
    ("echo 'tocsin-parquet 0.0.1 (protocol 0)'; read -r _", 1, "0.0.1 (protocol 0), but this Tocsin needs"),
    ("echo 'libduckdb.so: cannot open' >&2", 1, "5 attempts failed: tocsin-parquet"),
    (None, 2, "tools/dev build"),
])
def test_a_wrong_program_is_explained(tocsin, probe_parquet, script, status, said):
    program = tocsin.write("impostor", f"#!/bin/sh\n{script}\n")
    program.chmod(0o755 if script else 0o644)
    assert said in probe_parquet("read", "in.parquet", TOCSIN_PARQUET=str(program)).finish(status).stderr


def test_the_installed_program_finds_duckdb(tocsin, companion, installed):
    assert "DuckDB v" in tocsin.start("--version", program=installed.prefix / "bin" / "tocsin-parquet").finish().stdout
