"""What a processor's code can do, on the virtual clock, and what is refused before it runs."""
import json
import re

import pytest

from probing import CHECKPOINT, FILE, LIVE, build_probe, event, said, stamp, write_job


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
    return "[" + ", ".join(map(toml, value)) + "]" if isinstance(value, list) else json.dumps(value)


def send(script, key="a", **more):
    return {"send": "events", "rows": [{"k": key, "script": script, **more}]}


def expect(*rows):
    """Each is what was said, or that and when."""
    return {"expect": "p",
            "rows": [{"what": row} if isinstance(row, str) else {"what": row[0], "ts": row[1]} for row in rows]}


def letters(*errors):
    return {"expect": "_dead_letters", "rows": [{"node": "p", "reason": "evaluate", "error": text} for text in errors]}


def wait(duration):
    return {"wait": duration}


def rehearse(tocsin, probe, steps, keys="", source=LIVE, rest="", status=0):
    test = f"[[tests]]\nname = 'it'\nsteps = {toml(steps)}"
    job = tocsin.start("test", write_job(tocsin, probe, keys, CHECKPOINT, source, rest + test))
    job.wait_for(lambda: job.process.poll() is not None)
    assert f"{1 - status} passed, {status} failed" in job.stdout, job.stdout + job.stderr
    job.finish(status)


STREAK = "timers have set each other in the past, or under 1ms ahead, 10,000 times in a row"
RESTART, END = {"restart": "0s"}, {"end": True}
STORIES = {
    "keys are apart": [send("add _ 2; put x 1"), send("add _ 5; say", "b"), send("add _ 1; say"), expect("5", "3 x=1")],
    "the map keeps the order of insertion": [
        send("put c 1; put a 2; put b 3; put c 4; remove a; remove z; put a 5; say; get b; get z"),
        expect("0 c=4 b=3 a=5", "1 3 of 3, 0 0", "0 0 of 3, 0 0")],
    "entries can be removed during a walk": [
        send("put a 1; put b 1; put c 2; put d 3; put e 4; put f 5; drop_odd; say"), expect("0 c=2 e=4")],
    "an idle source fires event timers": [
        send("event t 60; get t"), expect("0 0 of 0, 1 60"), wait("62s"), expect(), wait("2s"),
        expect(("t: 0", "+60s"))],
    "timers move and are cancelled": [
        send("event t 10; event u 10; wall w 10; wall t 10"), send("event t 30; cancel u 0; cancel t 1"), wait("20s"),
        expect("w: 0"), wait("20s"), expect(("t: 0", "+30s"))],
    "a row at a timer's time comes first": [
        send("event t 2"), send("add _ 1", ts="+2s"), expect(("t: 1", "+2s"))],
    "a timer in the past fires at once, and is not late": [
        send("say", ts="+1s"), send("event t -50; add _ 1"), expect("0", ("t: 1", "+1s"))],
    "wall timers ignore the watermark": [
        send("wall tick 10; event t 1"), {"disconnect": "events"}, wait("9999ms"), expect(), wait("1ms"),
        expect("tick: 0"), wait("20s"), expect("tick: 0", "tick: 0")],
    "a wall timer can set an event timer in the past": [
        send("wall relay 1"), {"disconnect": "events"}, wait("1s"), expect("relayed: 0")],
    "timers outlast a restart, and overdue ones fire at the start": [
        send("add _ 7; put x 1; event t 100; wall soon 5; wall later 50"), {"restart": "20s"}, expect("soon: 7 x=1"),
        wait("30s"), expect("later: 7 x=1"), RESTART, wait("2m"), expect(("t: 7 x=1", "+100s"))],
    "forgetting cancels timers": [
        send("add _ 1; put x 1; event t 1; wall w 1"), send("forget; put y 2; say"), wait("1m"), expect("0 y=2")],
    "a failed call is undone": [
        send("add _ 1; put x 1; put y 2; event t 10; wall w 5"),
        send("say; add _ 5; remove x; put y 9; put z 3; event t 99; cancel w 1; event u 1; wall v 1; fail"),
        send("say; forget; put x 8; return _ 3"), letters("told to fail", "its callback returned 3"), expect(),
        RESTART, wait("2m"), expect("w: 1 x=1 y=2", ("t: 1 x=1 y=2", "+10s"))],
    "a failed timer is undone, and does not fire again": [
        send("add _ 1; event bad 1; wall bad 1"), wait("1m"), letters(*["timer 'bad': told to fail"] * 2), send("say"),
        expect("1")],
    **{f"{script} is stopped": [send(f"add _ 1; {script} -3600"), letters(f"timer '{script.split()[1]}': {STREAK}"),
                                send("say"), expect("1")]
       for script in ("event again", "event creep", "wall again", "wall creep", "event swap")},
    "a timer that creeps ahead of the watermark is stopped": [
        send("event creep 1"), send("say", ts="+1h"), expect("0"), letters(f"timer 'creep': {STREAK}")],
    "periodic timers catch up": [
        send("event tick 10; wall tick 10"), {"restart": "30h"}, {"expect": "p", "count": 10800}, send("", "b"),
        {"expect": "p", "count": 10800}],
}


@pytest.mark.parametrize("story", STORIES)
def test_story(tocsin, probe, story):
    rehearse(tocsin, probe, STORIES[story])


def test_a_wrong_story_fails(tocsin, probe):
    rehearse(tocsin, probe, [send("wall w 5"), wait("4s"), expect("w: 0")], status=1)


def test_the_end_of_input_fires_only_what_is_due(tocsin, probe):
    rehearse(tocsin, probe, [send("event due 8; event beyond 11; wall later 60"), send("", ts="+10s"), expect(), END,
                             expect(("due: 0", "+8s"))], source=FILE + '\nwatermark = "1m"')


def test_ttl_counts_from_the_last_row_and_comes_after_timers(tocsin, probe):
    rehearse(tocsin, probe, [send("add _ 1; put x 1; event far 999; wall far 999"), send("event t 60", ts="+50s"),
                             RESTART, wait("70s"), expect(("t: 1 x=1", "+110s"), "expired: 1 x=1"), wait("1h"),
                             send("say"), expect("0")], keys='ttl = "1m"\nsymbol = "expiring"')


def test_timers_that_ttl_takes_unseen_are_reported(tocsin, probe):
    tocsin.write("events.jsonl", [event(0, "add _ 1; event t 500"), event(0, "add _ 1", "b"), event(600, "say")])
    job = tocsin.run("run", write_job(tocsin, probe, 'ttl = "1m"'))
    assert said(job) == ["0"] and job.stderr.count("`ttl` forgot a key whose timers had yet to fire") == 1


def test_ordered_rows(tocsin, probe):
    rehearse(tocsin, probe, [send("put b 2; say", ts="+5s"), send("put a 1", ts="+1s"), END, expect("0 a=1 b=2")],
             keys="ordered = true", source=FILE + '\nwatermark = "1m"')


@pytest.mark.parametrize("keys", ["", "ordered = true"])
def test_a_hidden_column_can_be_the_key(tocsin, probe, keys):
    path = tocsin.write("events.jsonl", [event(0, "say")])
    assert [row["k"] for row in tocsin.run("run", write_job(tocsin, probe, keys, by='"_file"')).rows] == [str(path)]


def test_a_keys_state_and_timers_are_bounded(tocsin, probe):
    rehearse(tocsin, probe, [
        send("fill _ 14; event a 1; wall b 1"), send("put more 1"), send("event c 1"), send("event a 2; put e1 7"),
        letters("the key's state would be over `max_state`, which is 1000 B",
                "the key would have more timers than `max_timers`, which is 2"),
        send("remove e0; put more 1; get e1"), expect("1 7 of 14, 0 0")], keys='max_state = "1000"\nmax_timers = 2')


def test_max_keys_evicts_the_key_longest_without_a_row_and_its_timers(tocsin, probe):
    rehearse(tocsin, probe, [
        send("add _ 1; wall w 1; event t 30"), send("add _ 2; put x 1; wall w 20; event t 30", "b"), send("", "a"),
        send("say", "stateless"), expect("0"), wait("2s"), expect("w: 1"), RESTART, send("add _ 3; wall w 20", "c"),
        RESTART, wait("1m"), expect("w: 3", "t: 1"), send("say", "b"), expect("0")], keys="max_keys = 2")
    assert "at most 2 keys, by max_keys" in tocsin.run("explain", "job.toml").stdout


def test_misuse_is_a_dead_letter(tocsin, probe):
    shape = "tocsin_emit: the row does not fit `schema`: "
    errors = {
        "misuse wide": shape + "expected 3 values, but got 4",
        "misuse type": shape + "column what: expected STRING, but got BIGINT",
        "misuse utf8": shape + "column what: a STRING is not valid UTF-8",
        "misuse pointer": shape + "column what: its size is 3, but its pointer is NULL",
        "misuse early": "tocsin_emit: ts is the `event_time`, and is before tocsin_time()",
        "misuse value": "a value does not fit `value_type`: expected BIGINT, but got STRING",
        "misuse key": "tocsin_map_put: a map's key cannot be NULL",
        "misuse clock": "tocsin_timer_set: there is no clock 7",
        "misuse name": "tocsin_timer_set: a timer's name is UTF-8 of at most 255 bytes",
        "misuse never": "tocsin_timer_set: 9223372036854775807 is not a time",
        "flood": "tocsin_emit: one call has emitted, read or replaced over 256 MiB",
    }
    steps = [step for script, error in errors.items() for step in (send(f"add _ 1; {script}"), letters(error))]
    rehearse(tocsin, probe, [*steps, send("say"), expect("0")], keys='max_state = "1KiB"')
    rehearse(tocsin, probe, [send("add _ 1"), send("put x 1"), send("event t 1"), letters(
        "tocsin_value_get needs a `value_type`", "tocsin_map_put needs a `map_key_type`",
        "tocsin_timer_set needs a `timer` callback")], keys='symbol = "stateless"')


def test_options_come_as_text(tocsin, probe):
    rehearse(tocsin, probe, [send("option ratio; option delay; option eager"), expect("1000.5", "5s", "<null>")],
             keys='options = {ratio = 1_000.5, delay = "${UNSET_DELAY:-5s}"}')


@pytest.mark.parametrize("script", ["event t 59", "wall w 62"])
def test_windows_and_alerts_follow_its_time(tocsin, probe, script):
    """The second source runs ahead while the first is idle, and must not make a timer's row late."""
    rest = """
        [sources.others]
        type = "tcp"
        listen = "1"
        schema = "ts TIMESTAMP"
        event_time = "ts"
        [queries.counts]
        sql = '''SELECT window.end AS ends, count(*) AS n FROM (SELECT ts FROM p UNION ALL SELECT ts FROM others)
                 GROUP BY window(ts, '1 minute')'''
        [alerts.heard]
        from = "p"
        for = "10s"
        expire = "never"
        """
    rehearse(tocsin, probe, [
        send(script), {"send": "others", "rows": [{}], "repeat": 70, "every": "1s"}, wait("5s"),
        {"expect": "counts", "rows": [{"ends": "+1m", "n": 61}]},
        {"expect": "heard", "rows": [{"status": "firing"}]}], rest=rest)


def test_wall_timers_on_an_idle_source_keep_pace_with_the_clock(tocsin, probe):
    rehearse(tocsin, probe, [send("wall tick 10"), wait("25s"), expect(("tick: 0", "+7s"), ("tick: 0", "+17s"))])
    rehearse(tocsin, probe, [send("say; wall tick 10"), wait("5m"), {"expect": "silent", "rows": []}, send("forget"),
                             wait("1m"), {"expect": "silent", "rows": [{"status": "firing"}]}],
             rest='[alerts.silent]\nfrom = "p"\nabsent = "25s"\n')


def test_the_hidden_time_and_every_type(tocsin, probe):
    schema = "b BOOLEAN, i INT, x DOUBLE, t TIMESTAMP, d DATE, a ARRAY<STRING>, m MAP<STRING, STRUCT<n: INT>>"
    rows = [{"b": True, "i": -5, "x": 0.25, "t": stamp(1), "d": "2024-02-29", "a": ["é", None, ""],
             "m": {"x": {"n": 1}, "y": None}}, {**dict.fromkeys("bixdam"), "t": stamp(61)}]
    tocsin.write("events.jsonl", rows)
    tocsin.write("job.toml", f"""
        sources.events = {{type = "file", path = "events.jsonl", schema = "{schema}", event_time = "t"}}
        processors.p = {{library = "{probe}", symbol = "echo", from = "events", schema = "{schema}"}}
        queries.q.sql = "SELECT window.start AS ts, count(*) AS n FROM p GROUP BY window(_time, '1 minute')"
        sinks.rows = {{type = "stdout", from = "p"}}
        sinks.counts = {{type = "file", path = "counts.jsonl", from = "q"}}
        """)
    assert tocsin.run("run", "job.toml").rows == rows
    assert tocsin.read_rows("counts.jsonl") == [{"ts": stamp(0), "n": 1}, {"ts": stamp(60), "n": 1}]


@pytest.mark.parametrize("keys, error", [
    ('symbol = "absent"', "exports no 'absent'"),
    ('symbol = "newer"', "built for ABI 2, and this release runs up to ABI 1"),
    ('symbol = "older"', "its `abi` is 0, and the oldest is 1"),
    ('symbol = "small"', "'small': it is not a tocsin_processor_t"),
    ('symbol = "malloc"', "'malloc': it is not a tocsin_processor_t"),
    ('symbol = "rowless"', "no `row` callback"),
    ('symbol = "half_map"', "both `map_key_type` and `map_value_type`"),
    ('symbol = "mistyped"', 'its `value_type` is "BIGNIT"'),
    ('registered = "x"', "'registered' and 'library' both name its code"),
    ('options = {dealy = "hunter2"}', "unknown option 'dealy'; did you mean 'delay'?"),
    ('options = {colour = "hunter2"}', "its code declares delay, eager, ratio"),
    ('options = {delay = "hunter2"}', "the option 'delay' must be a duration"),
    ('options = {eager = true}', "is only for `row`, `timer` and `expire`"),
])
def test_refused(tocsin, probe, keys, error):
    stderr = tocsin.run("check", write_job(tocsin, probe, keys), status=2).stderr
    assert re.match(r"job.toml:\d+:\d+: error: ", stderr) and error in stderr and "hunter2" not in stderr, stderr


def test_a_library_that_cannot_be_loaded(tocsin, probe):
    tocsin.write("text.so", "int main;" * 20)
    tocsin.write("cut.so", probe.read_bytes()[:5000])
    build_probe(tocsin.folder / "needy.so", "-Dstrtoll=nowhere_defined")
    errors = {"gone.so": "No such file", ".": "not a file", "text.so": "not a shared object", "cut.so": "cut short",
              "needy.so": "needy.so: undefined symbol", None: "a processor needs 'library'"}
    for library, error in errors.items():
        assert error in tocsin.run("run", write_job(tocsin, library), status=2).stderr
    stderr = tocsin.run("check", write_job(tocsin, None, 'registered = "mine"'), status=2).stderr
    assert "has registered no processor 'mine'" in stderr


def test_unbounded_state_draws_a_warning(tocsin, probe):
    for keys, is_warned in (("", True), ('ttl = "never"', False), ('ttl = "1h"', False),
                            ("max_keys = 5", False)):
        assert ("has no bound" in tocsin.run("check", write_job(tocsin, probe, keys, source=LIVE)).stderr) == is_warned
