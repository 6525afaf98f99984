"""Many rules on one source, which share an index. `(test) = true` means the same, but cannot be indexed."""
import json
import os
import random

import pytest

from on_call import CHECKPOINT, Fleet, stamp

SOURCE = """
[sources.events]
type = "file"
path = "in.jsonl"
schema = "ts TIMESTAMP, host STRING, kind STRING, code INT"
event_time = "ts"
watermark = "10s"
[sinks.rejects]
type = "file"
path = "{out}-rejects.jsonl"
from = "_dead_letters"
[sinks.out]
type = "file"
path = "{out}.jsonl"
from = {names}
"""


def random_rule(chance):
    kind, code = f"'k{chance.randrange(12)}'", chance.randrange(12)
    condition = chance.choice([f"kind = {kind}", f"code = {code}", f"code IN ({code}, 3)", f"code > {code}",
                               f"host <> 'h1' AND kind = {kind}", f"kind = {kind} AND 9 / (code - {code}) > 0"])
    form = chance.choice(['from = "events"\nwhen = "{}"', 'sql = "SELECT * FROM events WHERE {}"'])
    keys = [chance.choice(["", 'by = ["host"]', 'by = ["host"]', 'by = ["code", "host"]']),
            chance.choice(["", 'for = "5s"', 'cooldown = "1m"', 'expire = "20s"', 'clear_for = "4s"'])]
    return form, condition, "\n".join(keys)


def by_key(rows):
    """Only the rows of one key have a set order."""
    return sorted(rows, key=lambda row: (row["alert"], json.dumps(row["labels"])))


@pytest.mark.parametrize("parallelism", [1, 3])
def test_indexed_rules_give_what_plain_ones_do(tocsin, parallelism):
    chance = random.Random(parallelism)
    rules = [random_rule(chance) for _ in range(80)]
    tocsin.write("in.jsonl", [{"ts": stamp(at - chance.choice([0, 0, 3, 8])), "host": f"h{chance.randrange(6)}",
                               "kind": chance.choice([None, "other", *(f"k{i}" for i in range(12))]),
                               "code": chance.choice([None, *range(30)])} for at in range(1500)])
    seen = {}
    for out, spelling in ("indexed", "{}"), ("plain", "({}) = true"):
        job = f"parallelism = {parallelism}" + SOURCE.format(out=out, names=[f"r{i}" for i in range(len(rules))])
        for i, (form, condition, keys) in enumerate(rules):
            spelt = " AND ".join(map(spelling.format, condition.split(" AND ")))
            job += f"[alerts.r{i}]\n{form.format(spelt)}\n{keys}\n"
        tocsin.run("run", tocsin.write("job.toml", job))
        rejects = sorted((row["node"], row["error"], row["raw"]) for row in tocsin.read_rows(f"{out}-rejects.jsonl"))
        seen[out] = by_key(tocsin.read_rows(f"{out}.jsonl")), rejects
    assert len(seen["plain"][0]) > 1000 and seen["plain"][1]
    assert seen["indexed"] == seen["plain"]


def host_rules(count):
    """Each host has a `when` rule and a query of its own."""
    return "".join(f'[alerts.a{i}]\nfrom = "m"\nby = ["port"]\nwhen = "host = \'h{i}\'"\n'
                   f'[queries.q{i}]\nsql = "SELECT cpu FROM m WHERE host = \'h{i}\'"\n' for i in range(count))


def start_fleet(tocsin, count, head=""):
    return Fleet(tocsin, host_rules(count), head, '[sinks.out]\ntype = "stdout"\nfrom = ["a0", "a1"]\n')


def pages(fleet, count):
    return [(row["alert"], row["ends_at"] or row["starts_at"]) for row in fleet.job.wait_for_rows(count)]


def test_commands_show_the_rows_that_a_rule_was_spared(tocsin):
    fleet = start_fleet(tocsin, 40)
    fleet.feed((0, "h0", 1), *((at, "other", at) for at in range(1, 100)), alert="a0")
    fleet.job.wait_for(lambda: [fleet.stats(node)["in"] for node in ("a5", "q0", "q5")] == [100] * 3)
    assert [fleet.stats(node)["out"] for node in ("a0", "a5", "q0", "q5")] == [2, 0, 1, 0]
    for alert in "a0", "a5":
        seen = fleet.ask("why", alert, "22")
        assert (seen["reason"], seen["row"]["cpu"], seen["watermark"]) == (
            "`when` was false on its last row", 99, stamp(99))


@pytest.mark.parametrize("older", ["other", "h0"])
def test_state_shows_the_newest_row_that_a_rule_was_spared(tocsin, older):
    rules = "".join(f'[alerts.a{i}]\nfrom = "m"\nwhen = "host = \'h{i}\'"\ncooldown = "1m"\n' for i in range(5))
    fleet = Fleet(tocsin, rules, sinks='[sinks.out]\ntype = "stdout"\nfrom = "a0"\n')
    fleet.feed((0, "h0", 0), (1, "other", 1), (10, "other", 10), (5, older, 5), alert="a0")
    shown = json.loads(fleet.say("state", "a0"))
    assert (shown["_time"], shown["_row"]["cpu"]) == (stamp(10), 10)
    assert fleet.ask("why", "a0")["row"]["cpu"] == 5


def test_a_rule_that_gets_no_rows_gives_up_memory_to_one_that_does(tocsin):
    other_input = tocsin.write("other.jsonl", "")
    rules = "".join(f'[alerts.a{i}]\nsql = "SELECT * FROM m WHERE try_cast(cpu AS INT) = {i}"\nby = ["host"]\n'
                    for i in range(20))
    rules += ('[sources.other]\ntype = "file"\npath = "other.jsonl"\nfollow = true\nschema = "host STRING"\n'
              '[alerts.busy]\nfrom = "other"\nby = ["host"]\n')
    fleet = Fleet(tocsin, rules, '[state]\nmemory = "4MiB"', '[sinks.out]\ntype = "stdout"\nfrom = "a1"\n')
    hosts = [f"{i:01000}" for i in range(1500)]
    fleet.send(*((0, host, 0) for host in hosts))
    fleet.job.wait_for(lambda: fleet.stats("a0")["out"] == len(hosts) and fleet.stats("a0")["state_bytes"] > 3 << 20)
    with other_input.open("a") as file:
        file.writelines(json.dumps({"host": host}) + "\n" for host in hosts)
    fleet.job.wait_for(lambda: fleet.stats("a0")["state_bytes"] < 3 << 20)


@pytest.mark.parametrize("change", ["reload", "restart"])
def test_a_spared_row_still_makes_an_older_one_too_old_to_resolve(tocsin, change):
    fleet = start_fleet(tocsin, 40, CHECKPOINT)
    fleet.feed(*((at, "other", at) for at in range(100)), alert="a0")
    if change == "reload":
        job = tocsin.folder / "fleet.toml"
        job.write_text(job.read_text().replace(host_rules(40), host_rules(42)))
        fleet.say("reload")
        assert fleet.ask("why", "a5", "22")["row"]["cpu"] == 99
    else:
        fleet.job.stop()
        fleet.start()
    fleet.send((50, "h1", 0), (98, "other", 0), (99, "other", 0))
    assert pages(fleet, 2) == [("a1", stamp(50)), ("a1", stamp(99))]


@pytest.mark.parametrize("source", ['event_time = "ts"\nidle = "never"', ""], ids=["event time", "arrival"])
@pytest.mark.parametrize("form", ['from = "m"\nwhen = "{}"', 'sql = "SELECT * FROM m WHERE {}"'], ids=["when", "sql"])
def test_a_deadline_fires_though_no_further_row_is_for_its_rule(tocsin, form, source):
    rules = "".join(f'[alerts.a{i}]\nby = ["host"]\nfor = "20ms"\n' + form.format(f"host = 'h{i}'") + "\n"
                    for i in range(200))
    names = [f"a{i}" for i in range(10)]
    fleet = Fleet(tocsin, rules, "parallelism = 2", f'[sinks.out]\ntype = "stdout"\nfrom = {names}\n', source)
    for i in range(10):
        fleet.send((2 * i, f"h{i}", 0))
        fleet.send((2 * i + 1, "other", 0))
        assert [alert for alert, _ in pages(fleet, i + 1)] == names[:i + 1]


@pytest.mark.parametrize("source", ['event_time = "ts"\nidle = "never"', ""], ids=["event time", "arrival"])
def test_more_keys_than_the_index_remembers(tocsin, source):
    rules = "".join(f'[alerts.a{i}]\nfrom = "m"\nby = ["host"]\nwhen = "try_cast(cpu AS INT) = {i}"\n'
                    for i in range(5))
    fleet = Fleet(tocsin, rules, sinks='[sinks.out]\ntype = "stdout"\nfrom = ["a0"]\n', source=source)
    fleet.feed((0, "early", 9), (1, "spared", 9), (2, "loud", 0), *((3, f"{i:04000}", 9) for i in range(3000)),
               (4, "loud", 9), (5, "late", 9), alert="a0")
    assert fleet.pages(2) == ["+loud", "-loud"]
    assert fleet.ask("why", "a4", "late")["row"]["cpu"] == 9
    assert fleet.ask("why", "a4", "spared")["may_lack_rows"]


def test_a_path_has_a_limit_of_its_own(tocsin):
    job = '[sources.q0]\ntype = "stdin"\nschema = "n INT"\n'
    job += "".join(f'[alerts.a{i}]\nfrom = "q0"\nwhen = "n = {i}"\n' for i in range(1100))
    tocsin.run("check", tocsin.write("wide.toml", job))
    job += "".join(f'[queries.q{i + 1}]\nsql = "SELECT n FROM q{i}"\n' for i in range(1000))
    assert "more than 1000 nodes in a row" in tocsin.run("check", tocsin.write("long.toml", job), status=2).stderr


def test_each_of_many_rules_has_its_own_counters(tocsin):
    """The names sort one way with their case and another without it, and some begin with others."""
    names = [f"{stem}{i}" for stem in ("a", "B", "cc", "D_") for i in range(12)]
    rules = "".join(f'[alerts.{name}]\nsql = "SELECT * FROM m WHERE port = 22 AND cpu < {i}"\nby = ["host"]\n'
                    for i, name in enumerate(names))
    fleet = Fleet(tocsin, rules, sinks='[sinks.out]\ntype = "stdout"\nfrom = "a0"\n')
    fleet.send(*((0, f"h{i}", i) for i in range(50)))

    def counters():
        nodes = fleet.ask("stats", "--over", "0s")["nodes"]
        return [(nodes[name]["in"], nodes[name]["out"], nodes[name]["state_keys"]) for name in names]

    fleet.job.wait_for(lambda: counters() == [(50, i, i) for i in range(len(names))])


def test_threads_do_not_grow_with_rules(tocsin):
    counts = []
    for rules in 2, 250:
        fleet = start_fleet(tocsin, rules, "parallelism = 2")
        fleet.send((0, "h1", 0))
        assert pages(fleet, 1) == [("a1", stamp(0))]
        counts.append(len(os.listdir(f"/proc/{fleet.job.process.pid}/task")))
        fleet.job.stop()
    assert counts[1] <= counts[0]
