"""Reloads, and crashes just after them, while most keys are on disk."""
import pytest

from on_call import CHECKPOINT, HOT, OUT, Fleet, stamp

SMALL = '[state]\nmemory = "128KiB"\n'
HOSTS = [f"h{n}" for n in range(800)]
either_way = pytest.mark.parametrize("head", [SMALL, CHECKPOINT + SMALL], ids=["in memory", "checkpointed"])


def spill(fleet):
    fleet.feed(*((1, host, 95) for host in HOSTS))
    fleet.job.wait_for(lambda: fleet.stats()["spilled"] > 0)


def reload(fleet, *changes):
    topology = fleet.tocsin.folder / "fleet.toml"
    for old, new in changes:
        assert old in topology.read_text()
        topology.write_text(topology.read_text().replace(old, new))
    fleet.say("reload")


def crash_if_checkpointed(fleet, head):
    if CHECKPOINT in head:
        fleet.job.kill()
        fleet.start()


def each(sign):
    return sorted(sign + host for host in HOSTS)


@either_way
def test_a_removed_rule_resolves_every_firing(tocsin, head):
    other = '[alerts.other]\nfrom = "m"\nwhen = "cpu > 1000"\n'
    fleet = Fleet(tocsin, HOT + other, head, OUT.replace('"hot"', '["hot", "other"]'))
    spill(fleet)
    reload(fleet, (HOT, ""), ('"hot", ', ""))
    fleet.pages(2 * len(HOSTS))
    assert sorted(fleet.stop()) == each("+") + each("-")
    assert len({row["id"] for row in fleet.job.rows}) == len(HOSTS)


@either_way
def test_muted_firings_page_when_their_silence_ends_at_another_parallelism(tocsin, head):
    fleet = Fleet(tocsin, HOT, "parallelism = 1\n" + head)
    silence = fleet.ask("silence", "hot", "--for", "1d")
    spill(fleet)
    reload(fleet, ("parallelism = 1", "parallelism = 3"))
    assert fleet.pages() == []
    crash_if_checkpointed(fleet, head)
    fleet.say("silence", "--remove", silence["id"])
    fleet.pages(len(HOSTS))
    assert sorted(fleet.stop()) == each("+")


@either_way
def test_a_shorter_absent_reaches_every_key(tocsin, head):
    fleet = Fleet(tocsin, '[alerts.hot]\nfrom = "m"\nby = ["host"]\nabsent = "1h"\n', head)
    spill(fleet)
    reload(fleet, ('absent = "1h"', 'absent = "2m"'))
    crash_if_checkpointed(fleet, head)
    fleet.send((200, "alive", 1))
    fleet.pages(len(HOSTS))
    assert sorted(fleet.stop()) == each("+")
    assert {row["starts_at"] for row in fleet.job.rows} == {stamp(121)}


@either_way
def test_a_new_max_keys_counts_the_keys_that_are_held_and_spares_the_firing(tocsin, head):
    fleet = Fleet(tocsin, HOT + 'for = "10s"\n', head)
    fleet.feed((-20, "real", 95), (-10, "real", 95))
    spill(fleet)
    reload(fleet, ('for = "10s"', 'for = "10s"\nmax_keys = 50'))
    assert fleet.pages(1) == ["+real"]
    crash_if_checkpointed(fleet, head)
    fleet.feed((2, "new", 95))
    fleet.job.wait_for(lambda: (fleet.stats()["evicted"], fleet.stats()["state_keys"]) == (len(HOSTS) + 1 - 50, 51))
    assert "firing since" in fleet.say("why", "hot", "real")
