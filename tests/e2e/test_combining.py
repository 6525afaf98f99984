"""A backlog is combined before its exchange, and its rows pass watermarks. A step with max_keys does neither."""
import json
import random

import pytest

ROWS = 30_000
ORDERLESS = "count(*) n, count(v) vs, sum(v) total, min(v) low, max(s) top, count(*) FILTER (WHERE v > 0) positive"
ORDERED = "first(s) earliest, last(v) latest, max_by(id, v) best, min(d) zero, max(struct(v, s)) pair, avg(v) mean"
QUERIES = {
    "tumbling": f"SELECT k, window, {ORDERLESS}, {ORDERED} FROM @ GROUP BY k, window(ts, '1 second')",
    "no_key": f"SELECT window, {ORDERLESS}, {ORDERED} FROM @ GROUP BY window(ts, '300 milliseconds')",
    "two_keys": f"SELECT k, g, window, {ORDERLESS} FROM @ GROUP BY k, g, window(ts, '2 seconds')",
    "odd_keys": "SELECT d, array(g) a, window, last(id) latest FROM @ GROUP BY d, array(g), window(ts, '1 second')",
    "many_keys": "SELECT id DIV 2 half, window, count(*) n FROM @ GROUP BY id DIV 2, window(ts, '1 minute')",
    "sliding": f"SELECT k, window, {ORDERLESS} FROM @ GROUP BY k, window(ts, '1100 milliseconds', '300 milliseconds')",
    "sliding_in_order": f"SELECT g, window, {ORDERED} FROM @ GROUP BY g, window(ts, '1 second', '250 milliseconds')",
    "sessions": f"SELECT k, session_window, {ORDERLESS} FROM @ GROUP BY k, session_window(ts, '30 milliseconds')",
    "rounding": "SELECT g, window, sum(id / 7) total, stddev(v) spread FROM @ GROUP BY g, window(ts, '1 second')",
    "nested": """SELECT w, max(struct(n, k)) hottest FROM (SELECT window w, k, count(*) n FROM @
                 GROUP BY k, window(ts, '200 milliseconds', '50 milliseconds')) GROUP BY w""",
}


def events(seed, start=0):
    """Runs of rows in order, with a few that lag, a few that are late, and now and then a large value."""
    dice = random.Random(seed)
    keys = [None, "", "é", "k" * 31, "k" * 32, "x" * 70, *"abcdef"]
    now = 1_767_225_600_000 + start
    for number in range(ROWS):
        now += 700 if dice.random() < 0.0005 else dice.random() < 0.6
        lag = dice.randrange(3000) if dice.random() < 0.002 else dice.choice([0, 0, 0, dice.randrange(40)])
        yield {"id": number, "ts": now - lag, "k": "y" * 300 if dice.random() < 0.0005 else dice.choice(keys),
               "g": dice.choice([None, -1, 0, 1 << 40]), "v": dice.choice([None, *range(-3, 4)]),
               "d": dice.choice([0.0, -0.0, 1.5, None]),
               "s": "z" * 400 if dice.random() < 0.0005 else dice.choice([None, str(dice.randrange(1000))])}


def topology(delay, parallelism, is_plain):
    text = f"""
        parallelism = {parallelism}
        [checkpoint]
        dir = "state"
        interval = "10ms"
        [sources.events]
        type = "file"
        path = "../events.jsonl"
        schema = "id BIGINT, ts TIMESTAMP, k STRING, g BIGINT, v INT, d DOUBLE, s STRING"
        event_time = "ts"
        watermark = "{delay}"
        [sinks.dead]
        type = "file"
        from = "_dead_letters"
        path = "dead.jsonl"
    """
    for name, sql in QUERIES.items():
        # A filter of its own gives each query its own route.
        text += f"""
            [queries.{name}]
            sql = '''{sql.replace("@", f"(SELECT * FROM events WHERE id <> {len(text)} + 1000000)")}'''
            {"max_keys = 1000000" if is_plain else ""}
            [sinks.{name}_out]
            type = "file"
            from = "{name}"
            path = "{name}.jsonl"
        """
    return text


def run_both(tocsin, delay, parallelism, *options):
    for folder in ("plain", "quick"):
        tocsin.write(f"{folder}/job.toml", topology(delay, parallelism, folder == "plain"))
        tocsin.run("run", f"{folder}/job.toml", *options)


def assert_same(tocsin):
    for name in QUERIES:
        plain, quick = (sorted((tocsin.folder / folder / f"{name}.jsonl").read_text().splitlines())
                        for folder in ("plain", "quick"))
        assert len(plain) > 20, name
        assert quick == plain, name
    plain, quick = (sorted(json.dumps([row["node"], row["error"], row["raw"]])
                           for row in tocsin.read_rows(f"{folder}/dead.jsonl")) for folder in ("plain", "quick"))
    assert plain and quick == plain


@pytest.mark.parametrize("delay, parallelism", [("0s", 2), ("20ms", 1), ("50ms", 3)])
def test_a_backlog_gives_the_rows_and_dead_letters_that_single_rows_do(tocsin, delay, parallelism):
    tocsin.write("events.jsonl", list(events(parallelism)))
    run_both(tocsin, delay, parallelism)
    assert_same(tocsin)


def test_rows_behind_a_restored_watermark_are_late_though_their_source_starts_afresh(tocsin):
    tocsin.write("events.jsonl", list(events(4, start=12_000))[:3000])
    # A stop stores the windows' watermark, which the end of input does not.
    run_both(tocsin, "50ms", 2, "--available-now")
    tocsin.write("events.jsonl", list(events(5)))
    run_both(tocsin, "50ms", 2, "--reset-state", "events")
    assert_same(tocsin)
    assert len(tocsin.read_rows("quick/dead.jsonl")) > ROWS
