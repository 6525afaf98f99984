"""Formats, on real logs, on files as people save them, and through the sinks."""
import base64
import csv
import json
import re
from datetime import datetime, timedelta, timezone

import pytest

from support import shared_data

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
ERROR_LOG = r"""format = "regex"
pattern = '^\[(?<ts>[^\]]+)\] \[(?<level>\w+)\] (?<message>.*)$'
time_format = "EEE MMM dd HH:mm:ss yyyy"
"""


def topology(tocsin, source, sink='type = "stdout"', before=""):
    return tocsin.write("job.toml", f'{before}\n[sources.rows]\n{source}\n[sinks.out]\nfrom = "rows"\n{sink}\n')


def read(tocsin, path, keys, status=0):
    return tocsin.run("run", topology(tocsin, f'type = "file"\npath = "{path}"\n{keys}'), status=status)


def published(name):
    with shared_data(f"loghub/{name}_2k.log_structured.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def rfc3339(text, layout):
    moment = datetime.strptime(text, layout)
    return (moment.astimezone(timezone.utc) if moment.tzinfo else moment).strftime("%Y-%m-%dT%H:%M:%SZ")


def packed(n, s=b"\n"):
    return b"\x82\xa1n" + bytes([n]) + b"\xa1s" + bytes([0xa0 + len(s)]) + s


def test_the_apache_error_log_agrees_with_its_published_fields(tocsin):
    job = read(tocsin, shared_data("loghub/Apache_2k.log"),
               ERROR_LOG + 'schema = "ts TIMESTAMP, level STRING, message STRING"')
    assert job.rows == [{"ts": rfc3339(row["Time"], "%a %b %d %H:%M:%S %Y"), "level": row["Level"],
                         "message": row["Content"]} for row in published("Apache")]


@pytest.mark.parametrize("name, date, host", [("Linux", "{Month} {Date}", "Level"),
                                              ("OpenSSH", "{Date} {Day}", "Component")])
def test_syslog_files_agree_with_their_published_fields(tocsin, name, date, host):
    rows = read(tocsin, shared_data(f"loghub/{name}_2k.log"), 'format = "syslog"\nyear = 2005').rows
    expected = published(name)
    assert len(rows) == len(expected) == 2000
    for row, fields in zip(rows, expected):
        stamp = rfc3339(f"2005 {date} {{Time}}".format(**fields), "%Y %b %d %H:%M:%S")
        message = row["message"]
        if row["repeats"] > 1:
            message = f"message repeated {row['repeats']} times: [ {message}]"
        assert (row["ts"], row["host"], message) == (stamp, fields[host], fields["Content"])
        assert str(row["pid"] or "") == fields.get("PID", fields.get("Pid"))
        assert row["app"] == (fields["Component"] if name == "Linux" else "sshd")


def test_every_line_of_a_real_access_log_reads_right(tocsin):
    def expected(line):
        fields = re.fullmatch(r'(\S+) - (\S+) \[(.*?)\] "(\S+) (\S+) (\S+)" (\d+) (\S+) "(.*)" "(.*)"', line).groups()
        names = "ip user ts method path protocol status bytes referer agent".split()
        row = {name: None if field == "-" else field for name, field in zip(names, fields)}
        row["referer"] = row["referer"] and row["referer"].encode().decode("unicode_escape")
        return {**row, "ts": rfc3339(row["ts"], "%d/%b/%Y:%H:%M:%S %z"), "status": int(row["status"]),
                "bytes": row["bytes"] and int(row["bytes"])}

    path = shared_data("access-log/apache_combined_5k.log")
    rows = read(tocsin, path, 'format = "access_log"').rows
    assert len(rows) == 5000
    assert rows == [expected(line) for line in path.read_text().splitlines()]


def expectation(case):
    """A column type for a case of the MessagePack test suite, and the case's value as JSON output has it."""
    if "timestamp" in case:
        seconds, nanoseconds = case["timestamp"]
        if seconds == -62167219200:  # The year 0 is beyond Python.
            return "TIMESTAMP", "0000-01-01T00:00:00Z"
        moment = EPOCH + timedelta(seconds=seconds, microseconds=nanoseconds // 1000)
        return "TIMESTAMP", re.sub(r"(\.000000|000)?\+00:00", "Z", moment.isoformat(timespec="microseconds"))
    if "binary" in case or "ext" in case:
        digits = case["binary"] if "binary" in case else case["ext"][1]
        return "BINARY", base64.b64encode(bytes.fromhex(digits.replace("-", ""))).decode()
    if "bignum" in case:
        return ("BIGINT", int(case["bignum"])) if int(case["bignum"]) < 2 ** 63 else ("STRING", case["bignum"])
    kind, value = next(item for item in case.items() if item[0] != "msgpack")
    if kind in ("array", "map"):
        return "STRING", json.dumps(value, separators=(",", ":"))
    return {bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE"}.get(type(value), "STRING"), value


def test_every_encoding_of_the_messagepack_suite_reads_right(tocsin):
    columns = dict(zip("BOOLEAN BIGINT DOUBLE STRING BINARY TIMESTAMP".split(), "abcdef"))
    stream, expected = b"", []
    for group in json.loads(shared_data("msgpack/msgpack-test-suite.json").read_text()).values():
        for case in group:
            kind, value = expectation(case)
            for encoding in case["msgpack"]:
                stream += b"\x81\xa1" + columns[kind].encode() + bytes.fromhex(encoding.replace("-", ""))
                expected.append({**dict.fromkeys(columns.values()), columns[kind]: value})
    schema = ", ".join(f"{name} {kind}" for kind, name in columns.items())
    assert len(expected) == 233
    assert read(tocsin, tocsin.write("suite.msgpack", stream), f'schema = "{schema}"').rows == expected


def test_the_values_of_the_json_suite_read_right(tocsin):
    documents = [path.read_bytes() for path in sorted(shared_data("json-accept").glob("y_*"))]
    path = tocsin.write("suite.json", b"".join(b'{\n"v":[' + document + b"]}\n" for document in documents))
    assert len(documents) == 95
    assert [json.loads(row["v"]) for row in read(tocsin, path, 'schema = "v STRING"').rows] == [
        [json.loads(document)] for document in documents]


SHEET_ROWS = [{"day": "2025-03-14", "host": "café", "load": 0.5, "bytes": 1200},
              {"day": "2025-03-15", "host": "a\nb", "load": -1234.5, "bytes": None}]


@pytest.mark.parametrize("sheet", [
    '\ufeffday,host,load,bytes\r\n\r\n3/14/2025, café ,0.5,"1,200"\r\n15 Mar 2025,"a\nb","(1,234.5)",n/a'.encode(),
    'Report;;;\nday;host;load;bytes\n;;%;B\n14.03.2025;café;0,5;1.200\n15.03.2025;"a\nb";-1.234,5;\nTotal;;;1.200\n'
    .encode("cp1252"),
    'day\thost\tNow\t\n\t\tload\tbytes\n2025-03-14\tcafé\t0.5\t1,200\n2025/03/15\t"a\nb"\t-1234.5\t\n'
    .encode("utf-16"),
], ids=["commas", "semicolons", "tabs"])
def test_a_sheet_gives_the_same_rows_to_a_source_a_table_and_a_query(tocsin, sheet):
    path = tocsin.write("a.csv", sheet)
    job = read(tocsin, path, 'schema = "day DATE, host STRING, load DOUBLE, bytes BIGINT"\non_error = "fail"')
    assert job.rows == tocsin.run("sql", "SELECT * FROM 'a.csv'").rows == SHEET_ROWS
    tocsin.write("job.toml", """
        sources.hosts = {type = "file", path = "a.csv", schema = "host STRING"}
        tables.sheet.path = "a.csv"
        queries.rows.sql = "SELECT sheet.* FROM hosts JOIN sheet ON hosts.host = sheet.host"
        sinks.out = {type = "stdout", from = "rows"}
    """)
    assert tocsin.run("run", "job.toml").rows == SHEET_ROWS


def test_what_is_in_doubt_names_the_key_that_settles_it(tocsin):
    path = tocsin.write("a.csv", "n;day\n1.200;14/03/2025\n7;03/04/2025\n")
    job = tocsin.run("sql", "SELECT * FROM 'a.csv'")
    assert job.rows == [] and "set decimal" in job.stderr and "set time_format" in job.stderr
    rows = [{"n": 1200, "day": "2025-03-14"}, {"n": 7, "day": "2025-04-03"}]
    assert tocsin.run("sql", "--decimal", "comma", "--time-format", "dd/MM/yyyy", "SELECT * FROM 'a.csv'").rows == rows
    assert read(tocsin, path, 'schema = "n INT, day DATE"\ndecimal = "comma"\ntime_format = "dd/MM/yyyy"').rows == rows


def test_inference_warns_of_a_stray_cell_and_a_repeated_name(tocsin):
    tocsin.write("a.csv", "n,s,s\n1,a,b\nabout 2,a,b\n3,a,b\n")
    warnings = tocsin.run("schema", "a.csv").stderr
    assert "'n' is taken for a STRING because of 'about 2'" in warnings and "repeats 's'" in warnings


def test_check_names_a_column_that_no_group_fills(tocsin):
    path = topology(tocsin, f'type = "stdin"\n{ERROR_LOG}schema = "ts TIMESTAMP, lvl STRING"')
    assert "no group for the column 'lvl'" in tocsin.run("check", path, status=2).stderr


def test_sql_infers_logfmt_and_msgpack_by_extension(tocsin):
    tocsin.write("a.logfmt", 'n=1 s="x y"\nn=2\n')
    tocsin.write("a.msgpack", packed(1, b"x y") + packed(2))
    for name in ("a.logfmt", "a.msgpack"):
        assert tocsin.run("sql", f"SELECT n + 1 AS m, s FROM '{name}' WHERE n < 2").rows == [{"m": 2, "s": "x y"}]


def test_an_oversized_record_is_passed_over_and_damage_fails_the_job(tocsin):
    large = b"\x81\xa1s\xdb\x00\x10\x00\x00" + b"x" * (1 << 20)
    keys = 'schema = "n INT"\nmax_record = "1KiB"'
    job = read(tocsin, tocsin.write("a.msgpack", packed(1) + large + packed(2)), keys)
    assert job.rows == [{"n": 1}, {"n": 2}] and "max_record" in job.stderr and "a.msgpack:byte 8:" in job.stderr
    job = read(tocsin, tocsin.write("a.msgpack", packed(1)[1:] + packed(2)), keys, status=1)
    assert job.rows == [] and "damaged" in job.stderr


def test_a_place_in_messagepack_is_a_byte(tocsin):
    path = tocsin.write("a.msgpack", packed(1) + b"\x81\xa1n\xa1x" + packed(2) + b"\xc1")
    job = read(tocsin, path, 'schema = "n INT"', status=1)
    assert "a.msgpack:byte 8: column 'n'" in job.stderr and "at byte 21" in job.stderr


STDIN = 'type = "stdin"\nschema = "n INT, s STRING"'
FILE = 'type = "file"\npath = "out.msgpack"'
ROW = '{"n": 3, "s": "\\n"}\n'


@pytest.mark.parametrize("kept", [0, 1, 3, 7])
def test_the_file_sink_appends_after_removing_a_torn_map(tocsin, kept):
    out = tocsin.write("out.msgpack", packed(1, b"x") + packed(2)[:kept])
    tocsin.run("run", topology(tocsin, STDIN, FILE), stdin=ROW)
    assert out.read_bytes() == packed(1, b"x") + packed(3)


def test_the_file_sink_repairs_its_tail_after_a_crash(tocsin):
    path = topology(tocsin, STDIN, FILE, '[checkpoint]\ndir = "state"')
    out = tocsin.write("out.msgpack", packed(1))
    job = tocsin.start("run", path)
    job.send({"n": 2, "s": "\n"})
    job.wait_for(lambda: out.read_bytes() == packed(1) + packed(2))
    job.kill()
    with out.open("ab") as file:
        file.write(packed(9)[:5])
    tocsin.run("run", path, stdin=ROW)
    assert out.read_bytes() == packed(1) + packed(2) + packed(3)


@pytest.mark.parametrize("contents", [b"notes\n", b"\x81\xa1x", b"\x82\xa1n\xda\xff\xff" + packed(1)])
def test_the_file_sink_leaves_alone_what_is_not_its_own_torn_row(tocsin, contents):
    out = tocsin.write("out.msgpack", contents)
    assert "from byte 0" in tocsin.run("run", topology(tocsin, STDIN, FILE), stdin=ROW, status=1).stderr
    assert out.read_bytes() == contents


def test_the_tcp_sink_starts_each_connection_at_a_whole_map(tocsin):
    size, count = 100_000, 120
    row = b"\x82\xa1n\x01\xa1s\xdb" + size.to_bytes(4, "big") + b"x" * (size - 2) + b"\nx"
    server = tocsin.listen()
    source = f'type = "file"\npath = "{tocsin.write("a.msgpack", row * count)}"\nschema = "n INT, s STRING"'
    # The live source keeps the job up, however much of the file the first connection swallows.
    path = tocsin.write("job.toml", f"""
[sources.old]\n{source}\n[sources.new]\n{STDIN}\nformat = "msgpack"
[queries.rows]\nsql = "SELECT n, s FROM old UNION ALL SELECT n, s FROM new"
[sinks.out]\nfrom = "rows"\ntype = "tcp"\nformat = "msgpack"\nconnect = "127.0.0.1:{server.getsockname()[1]}"
""")
    job = tocsin.start("run", path)
    with tocsin.accept(server) as peer, peer.makefile("rb") as received:
        assert received.read(len(row)) == row
    with tocsin.accept(server).makefile("rb") as received:
        job.process.stdin.write(packed(1))
        job.process.stdin.close()
        before, marker, after = received.read().partition(packed(1))
    assert marker and not (before + after).replace(row, b"")
    job.finish()


def test_rows_that_are_presumed_not_to_be_data_are_counted_and_shown(tocsin):
    path = tocsin.write("a.csv", "z,9\nhost,load\n,%\na,1\nb,2\nTotal,3\n")
    job = read(tocsin, path, 'schema = "host STRING, load INT"')
    assert [row["host"] for row in job.rows] == ["a", "b"]
    for said in ("a.csv:1: passed over as a title above the header: z,9", "a.csv:3: passed over as a row of units: ,%",
                 "a.csv:6: passed over as a row of totals: Total,3", "3 dropped"):
        assert said in job.stderr
    tocsin.write("a.csv", "Report\n\nhost,load\na,1\n")
    assert "passed over" not in read(tocsin, path, 'schema = "host STRING, load INT"').stderr
