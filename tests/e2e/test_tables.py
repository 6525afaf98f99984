"""Reference tables: lookups by network, and reloads."""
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
