"""Stateful queries: joins against a nested loop, and durations edited between two runs."""
import random

import pytest

START_MS = 1_700_000_000_000
SHUFFLED_FILE = 'type = "file"\npath = "{}.jsonl"\nwatermark = "3s"'
RANGE = "b.ts BETWEEN a.ts - INTERVAL 300 MILLISECONDS AND a.ts + INTERVAL 1 SECOND"


def topology(sql, keys="", head="", source=SHUFFLED_FILE):
    sources = "".join(f"""
        [sources.{name}]
        schema = "ts TIMESTAMP, k INT, id INT"
        event_time = "ts"
        {source.format(name)}
    """ for name in "ab" if f" {name} " in f"{sql} ")
    return f"""
        {head}
        {sources}
        [queries.q]
        sql = "{sql}"
        {keys}
        [sinks.out]
        type = "stdout"
        from = "q"
    """


def row(seconds, k, number=0):
    return {"ts": START_MS + round(seconds * 1000), "k": k, "id": number}


def write_shuffled(tocsin):
    """Returns the pairs of ids that meet RANGE, by a nested loop."""
    chance = random.Random(1)
    a, b = ([row(i / 10, chance.randrange(12), i) for i in range(400)] for _ in "ab")
    for name, rows in ("a", a), ("b", b):
        tocsin.write(f"{name}.jsonl", sorted(rows, key=lambda r: r["ts"] + chance.randrange(3000)))
    return [(x["id"], y["id"]) for x in a for y in b if x["k"] == y["k"] and -300 <= y["ts"] - x["ts"] <= 1000]


@pytest.mark.parametrize("head", ["", "parallelism = 3\nchain = false"])
def test_a_full_join_of_shuffled_streams_gives_the_batch_answer(tocsin, head):
    pairs = write_shuffled(tocsin)
    lefts, rights = map(set, zip(*pairs))
    expected = pairs + [(i, -1) for i in range(400) if i not in lefts]
    expected += [(-1, i) for i in range(400) if i not in rights]
    sql = f"SELECT nvl(a.id, -1) AS x, nvl(b.id, -1) AS y FROM a FULL JOIN b ON a.k = b.k AND {RANGE}"
    tocsin.write("job.toml", topology(sql, head=head))
    assert sorted((r["x"], r["y"]) for r in tocsin.run("run", "job.toml").rows) == sorted(expected)


@pytest.mark.parametrize("side", "ab")
def test_ordered_follows_the_time_that_an_over_of_a_join_names(tocsin, side):
    pairs = write_shuffled(tocsin)
    sql = (f"SELECT {side}.id, row_number() OVER (ORDER BY {side}.ts) AS n FROM a JOIN b ON a.k = b.k AND {RANGE}")
    tocsin.write("job.toml", topology(sql, "ordered = true"))
    ids = sorted(pair["ab".index(side)] for pair in pairs)
    assert tocsin.run("run", "job.toml").rows == [{"id": i, "n": n} for n, i in enumerate(ids, 1)]


def test_a_pair_whose_condition_fails_hides_no_other(tocsin):
    tocsin.write("a.jsonl", [row(0, 1, number) for number in (0, 2, 10, 20, 4)])
    sql = "SELECT x.id / y.id AS q FROM a x JOIN a y ON x.k = y.k AND x.id > 9 AND y.id < 9 AND x.id / y.id > 1"
    tocsin.write("job.toml", topology(sql))
    job = tocsin.run("run", "job.toml")
    assert sorted(r["q"] for r in job.rows) == [2.5, 5, 5, 10]
    assert "dead letter (evaluate)" in job.stderr


def run_twice(tocsin, before, after, later):
    """Takes one row of key 1, edits the query's keys, and returns what the later rows give."""
    head = '[checkpoint]\ndir = "state"\n[sinks.seen]\ntype = "file"\npath = "seen.jsonl"\nfrom = "a"'
    for (sql, keys), rows, total in (before, [row(0, 1)], 1), (after, later, 1 + len(later)):
        tocsin.write("job.toml", topology(sql, keys, head, 'type = "stdin"'))
        job = tocsin.start("run", "job.toml")
        job.send(*rows)
        job.wait_for(lambda: len(tocsin.read_rows("seen.jsonl")) == total)
        job.stop()
    return job.rows


def test_a_new_ttl_forgets_the_groups_that_were_stored_without_one(tocsin):
    sql = "SELECT k, count(*) AS n FROM a GROUP BY k"
    rows = run_twice(tocsin, (sql, 'mode = "update"'), (sql, 'mode = "update"\nttl = "1m"'), [row(90, 2), row(91, 1)])
    assert rows == [{"k": 2, "n": 1}, {"k": 1, "n": 1}]


@pytest.mark.parametrize("sql", ["SELECT DISTINCT k FROM a",
                                 "SELECT k, row_number() OVER (PARTITION BY k ORDER BY ts) AS n FROM a"])
def test_a_new_ttl_frees_a_stored_key_that_has_gone_quiet(tocsin, sql):
    # A row of the old time would still find the key if it were there.
    rows = run_twice(tocsin, (sql, ""), (sql, 'ttl = "1m"'), [row(90, 2), row(1, 1)])
    assert [(r["k"], r.get("n", 1)) for r in rows] == [(2, 1), (1, 1)]


def test_a_shortened_range_applies_to_the_rows_that_are_waiting(tocsin):
    sql = ("SELECT x.k FROM a x ANTI JOIN a y ON x.k = y.k AND y.id = 1 "
           "AND y.ts BETWEEN x.ts AND x.ts + INTERVAL {} MINUTES")
    assert run_twice(tocsin, (sql.format(60), ""), (sql.format(1), ""), [row(90, 2)]) == [{"k": 1}]


@pytest.mark.parametrize("sql, bound", [("SELECT k, count(*) FROM a GROUP BY k", "none: every group ever seen"),
                                        ("SELECT count(DISTINCT k) FROM a", "none: all that count(DISTINCT k) keeps"),
                                        ("SELECT count(*) FROM a", "one group")])
def test_explain_says_when_an_aggregate_has_no_bound(tocsin, sql, bound):
    tocsin.write("job.toml", topology(sql, 'mode = "update"', source='type = "stdin"'))
    assert f"state: {bound}" in tocsin.run("explain", "job.toml").stdout
