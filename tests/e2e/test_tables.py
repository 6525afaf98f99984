"""Reference tables: lookups by key and by network, and reloads."""
import ipaddress
import random

import pytest

TOPOLOGY = """
    [sources.conns]
    type = "stdin"
    schema = "ip STRING"
    [tables.listed]
    path = "lists/listed.csv"
    schema = "net STRING, rank INT"
    reload = true
    [queries.hits]
    sql = "SELECT ip, rank FROM conns LEFT JOIN listed ON cidr_match(ip, net)"
    [sinks.out]
    type = "stdout"
    from = "hits"
"""


def test_the_network_index_finds_every_network_that_holds_an_address(tocsin):
    chance = random.Random(1)
    addresses = [ipaddress.ip_address(base + chance.getrandbits(12) * 4099)
                 for base in (10 << 24, 0x2001 << 112) for _ in range(200)]
    networks = [ipaddress.ip_network((address, address.max_prefixlen - chance.randrange(19)), strict=False)
                for address in addresses[::3]]
    tocsin.write("lists/listed.csv", "net,rank\n" + "".join(f"{net},{i}\n" for i, net in enumerate(networks)))
    lines = "".join(f'{{"ip": "{address}"}}\n' for address in [*addresses, "nonsense"])
    job = tocsin.run("run", tocsin.write("job.toml", TOPOLOGY), stdin=lines)
    expected = [(str(address), rank) for address in addresses
                for rank in [i for i, net in enumerate(networks) if address in net] or [None]]
    assert sorted(((row["ip"], row["rank"]) for row in job.rows), key=str) == sorted(
        [*expected, ("nonsense", None)], key=str)


KEYS = {
    "STRING": ["", *("k" * size + end for size in (0, 2, 3, 7, 8, 15, 16, 35, 63, 64, 300) for end in "ab")],
    "BIGINT": [0, 1, -1, 256, 1 << 32, -1 << 32, (1 << 63) - 1, -1 << 63],
    "INT": [0, 1, -1, (1 << 31) - 1, -1 << 31],
    "BOOLEAN": [False, True],
    "DATE": ["1970-01-01", "1969-12-31", "2026-01-01"],
}


@pytest.mark.parametrize("kind", KEYS)
def test_a_lone_key_finds_the_rows_that_it_does_as_one_of_two(tocsin, kind):
    keys = [*KEYS[kind], None]
    listed = [{"k": key, "one": 1, "rank": rank} for rank, key in enumerate([*keys[1:], *keys[1::2]])]
    tocsin.write("listed.jsonl", listed)
    tocsin.write("rows.jsonl", [{"k": key, "one": 1} for key in keys])
    job = tocsin.run("run", tocsin.write("job.toml", f"""
        [sources.rows]
        type = "file"
        path = "rows.jsonl"
        schema = "one INT, k {kind}"
        [tables.listed]
        path = "listed.jsonl"
        schema = "k {kind}, one INT, rank INT"
        [queries.hits]
        sql = '''SELECT 1 AS keys, k, rank FROM rows LEFT JOIN listed USING (k) UNION ALL
                 SELECT 2, k, rank FROM rows LEFT JOIN listed USING (k, one)'''
        [sinks.out]
        type = "stdout"
        from = "hits"
    """))
    expected = [(key, rank) for key in keys
                for rank in [row["rank"] for row in listed if key is not None and row["k"] == key] or [None]]
    for count in (1, 2):
        assert [(row["k"], row["rank"]) for row in job.rows if row["keys"] == count] == expected


def in_place(tocsin, text):
    tocsin.write("lists/listed.csv", text)


def by_rename(tocsin, text):
    tocsin.write("lists/new", text).rename(tocsin.folder / "lists/listed.csv")


def as_kubernetes_does(tocsin, text):
    lists = tocsin.folder / "lists"
    version = tocsin.write(f"lists/..v{len(list(lists.glob('..v*')))}/listed.csv", text).parent
    (lists / "..next").symlink_to(version)
    (lists / "..next").rename(lists / "..data")
    if not (lists / "listed.csv").exists():
        (lists / "listed.csv").symlink_to("..data/listed.csv")


@pytest.mark.parametrize("replace", [in_place, by_rename, as_kubernetes_does])
def test_a_new_version_is_swapped_in_whole_and_a_bad_one_is_not(tocsin, replace):
    replace(tocsin, "net,rank\n10.0.0.0/8,1\n")
    job = tocsin.start("run", tocsin.write("job.toml", TOPOLOGY))

    def rank_now():
        count = len(job.rows) + 1
        job.send({"ip": "10.1.2.3"})
        return job.wait_for_rows(count)[-1]["rank"]

    assert rank_now() == 1
    replace(tocsin, "net,rank\n10.0.0.0/8,2\n11.0.0.0/8,high\n")
    job.wait_for_log("keeping the old version")
    assert "listed.csv:3" in job.stderr
    assert rank_now() == 1
    replace(tocsin, "")
    job.wait_for_log("the file is empty")
    assert rank_now() == 1
    replace(tocsin, "net,rank\n10.0.0.0/8,3\n")
    job.wait_for_log("reloaded, 1 row")
    assert rank_now() == 3
    replace(tocsin, "net,rank\n")
    job.wait_for_log("reloaded, 0 rows")
    assert rank_now() is None
