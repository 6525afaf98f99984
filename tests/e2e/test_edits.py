"""What a start keeps of the stored state after each kind of edit, and that `check` foretells it."""
import json
import random

import pytest

from campaign import append
from receivers import Receiver, as_pagerduty
from test_state import SINK, at, contents, event, in_order, query

HEAD = '[checkpoint]\ndir = "state"\n'
SOURCE = """[sources.{0}]\ntype = "file"\npath = "{0}.in"\nschema = "ts TIMESTAMP, k STRING, v INT, w INT"
event_time = "ts"\nwatermark = "{1}"\n"""
EVENTS = SOURCE.format("events", "0s")
LITTLE_MEMORY = 'state = {memory = "1KiB"}'
PER_KEY = "PARTITION BY k ORDER BY ts"


def run(tocsin, nodes, rows=(), *flags, top="", source=EVENTS, **options):
    """Takes the rows and stops, flushing nothing. The result's `preview` is what `check` said first."""
    tocsin.write("job.toml", f"{top}\n{HEAD}{source}{nodes}")
    append(tocsin.folder / "events.in", rows)
    preview = tocsin.run("check", "job.toml", status=2 if options.get("status") == 2 else 0).stdout if not flags else ""
    job = tocsin.run("run", "job.toml", "--available-now", *flags, **options)
    job.preview = preview
    return job


def rule(name, when="n >= 3", sink=SINK, more='summary = "{n}"'):
    return f'[alerts.{name}]\nfrom = "counts"\nby = ["k"]\nwhen = "{when}"\n{more}\n' + sink.format(name)


def counts(where="", more=""):
    return query("counts", f"SELECT ts, k, count(*) OVER ({PER_KEY} RANGE INTERVAL 1 HOUR PRECEDING) AS n{more} "
                           f"FROM events {where}")


def told(tocsin, name):
    return [(row["alert"], row["labels"].get("k"), row["status"]) for row in tocsin.read_rows(f"{name}.jsonl")]


OTHER = SOURCE.format("other", "0s") + SINK.format("other")
BASE = counts() + rule("high")
EDITS = {
    "threshold": (BASE, counts() + rule("high", "n > 2 AND n < 100"), ""),
    "filter": (BASE, counts("WHERE v > 0") + rule("high"), ""),
    "summary": (BASE, counts() + rule("high", more='summary = "{k} has {n}"\nseverity = "critical"'), ""),
    "rule added": (BASE, BASE + rule("higher", "n > 9"), ""),
    "rule removed": (BASE + rule("higher", "n > 1"), BASE, ""),
    "source added": (BASE, BASE + OTHER, ""),
    "source removed": (BASE + OTHER, BASE, ""),
    "sink added": (BASE, BASE + '[sinks.console]\ntype = "stdout"\nfrom = "high"\n', ""),
    "sink removed": (BASE + '[sinks.copy]\ntype = "file"\npath = "copy"\nfrom = "high"\n', BASE, ""),
    "aggregate added": (BASE, counts(more=f", max(w) OVER ({PER_KEY}) AS most") + rule("high"), ""),
    "parallelism": (BASE, BASE, "parallelism = 4"),
    "chain": (BASE, BASE, "chain = false"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_keeps_counts_phases_and_positions(tocsin, edit):
    before, after, top = EDITS[edit]
    tocsin.write("other.in", [event(1, "x")])
    run(tocsin, before, [event(second, key) for second, key in enumerate("aaabb")])
    preview = run(tocsin, after, [event(10, "a"), event(11, "b")], top=top).preview
    assert all(f"kept       {step}" in preview for step in ("events/", "counts/over", "high/alert"))
    assert [row["n"] for row in sorted(tocsin.read_rows("counts.jsonl"), key=lambda row: row["ts"])] == [
        1, 2, 3, 1, 2, 4, 3]
    assert told(tocsin, "high") == [("high", "a", "firing"), ("high", "b", "firing")]


@pytest.mark.parametrize("old, new", [("BY k", "BY k, v"), ("count(*)", "sum(v)")])
def test_an_edit_that_cannot_keep_state_is_refused_and_alters_nothing(tocsin, old, new):
    run(tocsin, BASE, [event(0, "a")])
    before = tocsin.run("state", "job.toml", "counts").rows
    refused = run(tocsin, BASE.replace(old, new), [event(1, "a")], status=2)
    assert "refused    counts/over" in refused.preview
    assert all(part in refused.stderr for part in ("'counts'", "count(*)", "--reset-state counts"))
    tocsin.write("old.toml", HEAD + EVENTS + BASE)
    assert tocsin.run("state", "old.toml", "counts").rows == before
    run(tocsin, BASE.replace(old, new), [], "--reset-state", "counts")
    assert [row["n"] for row in tocsin.read_rows("counts.jsonl")] == [1, 1]


def stream(start, stop):
    """Key `rare` is quiet through the middle runs, so its entries skip editions."""
    draw = random.Random(start)
    return [{**event(second, "rare" if second % 500 in (3, 4) else draw.choice("ab"), draw.randrange(50)),
             "w": draw.randrange(9)} for second in range(start, stop)]


KEPT = ["count(*)", "sum(v)", "last(v)", "count(DISTINCT v)"]
PASSING = ["avg(w)", "stddev(w)", "max_by(w, v)", "min(w) FILTER (WHERE w > 99)", "collect_list(w)", "bit_or(w)",
           "approx_count_distinct(w)", "percentile_approx(w, 0.5)", "median(w)", "sum(DISTINCT w)", "bool_or(w > 1)"]


def select(calls, suffix=""):
    return ", ".join(f"{call}{suffix} AS `{call}`" for call in calls)


@pytest.mark.parametrize("grouping, keys", [
    ("k", 'mode = "update"'), ("k", 'mode = "complete"'), ("window(ts, '1 hour'), k", ""),
    ("window(ts, '1 hour', '5 minutes'), k", "ordered = true"), ("session_window(ts, '20 minutes'), k", "")])
def test_aggregates_come_and_go_in_a_group_and_the_others_lose_nothing(tocsin, grouping, keys):
    def nodes(calls):
        return "".join(query(name, f"SELECT k, {select(some)} FROM events GROUP BY {grouping}", keys)
                       for name, some in (("edited", calls), ("steady", KEPT)))

    run(tocsin, nodes([*KEPT[:2], *PASSING, *KEPT[2:], "sum(w)"]), stream(0, 100))
    removal = run(tocsin, nodes(KEPT[::-1]), stream(100, 200), top=f"parallelism = 3\n{LITTLE_MEMORY}")
    addition = run(tocsin, nodes(["sum(w)", *KEPT]), stream(200, 300))
    for job, note in (removal, "[sum(w) of w INT] is gone"), (addition, "[sum(w) of w INT] is new"):
        assert note in job.preview and note in job.stderr
    run(tocsin, nodes(["sum(w)", *KEPT]))
    edited, steady = (tocsin.run("state", "job.toml", f"{name}/group").rows for name in ("edited", "steady"))
    assert len(steady) >= 3
    assert in_order({name: row[name] for name in steady[0]} for row in edited) == in_order(steady)
    for key in "a", "b", "rare":
        sums = [row["sum(w)"] for row in edited if row["k"] == key and row["sum(w)"] is not None]
        assert max(sums, default=0) == sum(row["w"] for row in stream(200, 300) if row["k"] == key)


@pytest.mark.parametrize("keys", ["", 'resolution = "2s"'])
def test_calls_come_and_go_in_an_over_and_the_others_lose_nothing(tocsin, keys):
    recent, always = f" OVER ({PER_KEY} RANGE INTERVAL 5 MINUTES PRECEDING)", f" OVER ({PER_KEY})"
    kept = [select(KEPT, recent), f"sum(v){always} AS total", f"lag(v, 70){always} AS back"]
    passing = [f"lag(w, 80) IGNORE NULLS{always} AS own_track", select(PASSING[:3], recent), f"max(w){always} AS top"]
    added = [f"sum(w){recent} AS fresh", f"sum(v) OVER ({PER_KEY} RANGE INTERVAL 1 MINUTE PRECEDING) AS shorter",
             f"lag(w, 80) IGNORE NULLS{always} AS own_track"]

    def nodes(calls):
        return "".join(query(name, f"SELECT ts, k, {', '.join(some)} FROM events", keys)
                       for name, some in (("edited", calls), ("steady", kept)))

    run(tocsin, nodes(passing + kept), stream(0, 300))
    run(tocsin, nodes(kept[::-1]), stream(300, 350), top=f"parallelism = 2\n{LITTLE_MEMORY}")
    run(tocsin, nodes(added + kept), stream(350, 450))
    run(tocsin, nodes(added + kept), stream(450, 600))
    edited, steady = (sorted(tocsin.read_rows(f"{name}.jsonl"), key=lambda row: row["ts"])
                      for name in ("edited", "steady"))
    assert len(steady) == 600 and [{name: row[name] for name in steady[0]} for row in edited] == steady
    since = {"a": [], "b": [], "rare": []}
    for row, given in zip(edited[350:], stream(350, 450) + stream(450, 600)):
        seen = since[given["k"]]
        seen.append(given["w"])
        assert (row["fresh"], row["own_track"]) == (sum(seen), seen[-81] if len(seen) > 80 else None)


def test_the_pages_of_a_removed_frame_leave_the_disk(tocsin):
    def stored_keys(calls, rows, top=""):
        run(tocsin, query("lags", f"SELECT count(*) OVER ({PER_KEY}) AS n{calls} FROM events"), rows, top=top)
        return json.loads(tocsin.run("savepoint", "job.toml", "copy", "--json").stdout)["keys"]

    before = stored_keys(f", lag(v, 2000) OVER ({PER_KEY}) AS back", [event(second, "a") for second in range(2000)])
    assert stored_keys("", [], LITTLE_MEMORY) < before - 60


def test_removing_ordered_says_how_many_rows_were_waiting(tocsin):
    source = SOURCE.format("events", "10s")
    run(tocsin, query("sorted", "SELECT ts FROM events", "ordered = true"), stream(0, 30), source=source)
    job = run(tocsin, query("sorted", "SELECT ts FROM events"), source=source)
    assert len(tocsin.read_rows("sorted.jsonl")) == 20
    assert "warning: the rows that wait to be put in order are lost: 10" in job.preview
    assert "warning: sorted: the rows that wait to be put in order are lost: 10" in job.stderr


def test_removing_a_trigger_says_how_many_rows_were_waiting(tocsin):
    run(tocsin, query("batched", "SELECT ts FROM events", 'trigger = "300d"'), stream(0, 7))
    job = run(tocsin, query("batched", "SELECT ts FROM events"))
    assert all("the rows that wait for its trigger are lost: 7" in text for text in (job.preview, job.stderr))


def test_removing_a_sink_says_how_many_pages_it_had_not_delivered(tocsin):
    hook = f'[sinks.hook]\ntype = "webhook"\nurl = "http://127.0.0.1:{tocsin.reserve_port()}"\nfrom = "high"\n'
    run(tocsin, BASE + hook, [event(second, "a") for second in range(3)], top='drain_timeout = "1ms"')
    job = run(tocsin, BASE)
    assert all("its undelivered rows are lost: 1" in text for text in (job.preview, job.stderr))


def shared_sink(names, keys='type = "file"\npath = "pages.jsonl"'):
    return f"[sinks.pages]\nfrom = {json.dumps(names)}\n{keys}\n"


@pytest.mark.parametrize("crash", [None, "before-checkpoint:1", "after-checkpoint:1"])
def test_removing_a_rule_resolves_what_each_sink_was_told(tocsin, crash):
    stays = counts() + rule("stays", "n > 99", "")
    late = '[sinks.late]\ntype = "file"\npath = "late.jsonl"\nfrom = "stays"\n'
    goes = rule("goes", "n = 1", "", 'severity = "critical"\nlabels = {team = "db"}')
    with Receiver(judge=as_pagerduty) as pager:
        def sinks(*names):
            return (shared_sink(names, 'type = "file"\npath = "pages.jsonl"\ndelivery = "exactly-once"')
                    + shared_sink(names, f'type = "pagerduty"\nurl = "{pager.url}/v2/enqueue"\nrouting_key = "key"\n'
                                  'stale_after = "never"').replace("pages", "pager"))

        top = 'drain_timeout = "2m"\nparallelism = 2'
        run(tocsin, stays + goes + sinks("goes", "stays"), [event(1, "a"), event(2, "b"), event(9, "b")], top=top)
        if crash:
            run(tocsin, stays + sinks("stays") + late, top=top, env={"TOCSIN_CRASH_AT": crash}, status=-9)
        job = run(tocsin, stays + sinks("stays") + late, top=top)
        run(tocsin, stays + sinks("stays") + late, top=top)
    assert crash or all("firing alerts are resolved at 'pager': 1" in text for text in (job.preview, job.stderr))
    firing, resolved = (row for row in tocsin.read_rows("pages.jsonl") if row["labels"]["k"] == "a")
    assert resolved == {**firing, "status": "resolved", "summary": "the rule was removed", "ends_at": at(9),
                        "row": None}
    actions = [page["event_action"] for page in pager.accepted if firing["id"] in page["dedup_key"]]
    assert actions[0] == "trigger" and set(actions[1:]) == {"resolve"}
    assert len(tocsin.read_rows("pages.jsonl")) == 4 and not tocsin.read_rows("late.jsonl")


def test_a_removed_rule_resolves_its_digest_and_not_what_that_folded(tocsin):
    stays = counts() + rule("stays", "n > 99", "")
    capped = rule("goes", "n >= 1", "", 'max_firings = 1\nper = "10s"')
    run(tocsin, stays + capped + shared_sink(["goes"]), [event(1, "a"), event(2, "b"), event(30, "a")])
    run(tocsin, stays + shared_sink(["stays"]))
    rows = tocsin.read_rows("pages.jsonl")
    firing, resolved = ({row["id"]: row["labels"] for row in rows if row["status"] == status}
                        for status in ("firing", "resolved"))
    assert len(rows) == 4 and firing == resolved and {"digest": "true"} in firing.values()


def test_a_sink_that_stops_hearing_a_rule_gets_its_resolutions_and_the_rule_goes_on(tocsin):
    rules = counts() + rule("high", "n >= 1") + rule("stays", "n > 99", "")
    run(tocsin, rules + shared_sink(["high", "stays"]), [event(1, "a")])
    run(tocsin, rules + shared_sink(["stays"]), [event(2, "a")])
    assert told(tocsin, "pages") == [("high", "a", "firing"), ("high", "a", "resolved")]
    assert told(tocsin, "high") == [("high", "a", "firing")]


def test_firings_that_cannot_be_resolved_draw_a_warning(tocsin):
    run(tocsin, counts() + rule("high", "n >= 1", "") + shared_sink(["high"]), [event(1, "a")])
    before = contents(tocsin.folder / "state")
    tocsin.write("new.toml", HEAD + EVENTS + counts() + shared_sink(["counts"]))
    steps = json.loads(tocsin.run("check", "new.toml", "--json").stdout)["state"]["steps"]
    warning = "its firing alerts get no resolution at 'pages', so close them there: 1"
    assert [step["notes"] for step in steps if step["node"] == "high"] == [[warning]]
    assert contents(tocsin.folder / "state") == before
    assert warning in run(tocsin, counts() + shared_sink(["counts"])).stderr
