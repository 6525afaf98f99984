"""A processor's state in real jobs: stored, spilled, rescaled, reloaded and shown."""
import json
import random
import re
import shutil
import subprocess
from collections import Counter, defaultdict

import pytest

from probing import CHECKPOINT, LIVE, STDIN, build_probe, event, said, stamp, write_job
from support import PATIENCE_S, ROOT, json_lines

either_way = pytest.mark.parametrize("top", ["", CHECKPOINT], ids=["in memory", "checkpointed"])


def append(tocsin, rows):
    with (tocsin.folder / "events.jsonl").open("a") as file:
        file.write("".join(json.dumps(row) + "\n" for row in rows))


def by_key(rows):
    """Each key's rows, in their order."""
    keys = defaultdict(list)
    for row in rows:
        keys[row["k"]].append((row["ts"], row["what"]))
    return keys


def random_script(dice):
    def step():
        name, number = dice.choice("abcdef"), dice.randrange(1, 900)
        verbs = {"add": 3, "put": 8, "remove": 3, "event": 3, "cancel": 1, "say": 2, "drop_odd": 0.3, "forget": 0.2,
                 "fail": 0.5, "wall": 1}
        verb, = dice.choices(list(verbs), list(verbs.values()))
        return f"{verb} {name} {dict(cancel=0, wall=10 ** 6).get(verb, number)}"
    return "; ".join(step() for _ in range(dice.randrange(1, 6)))


def model(events):
    """What the probe says of rows that are a second apart."""
    states, rows = {}, []

    def say(key, second, state, prefix=""):
        entries = "".join(f" {name}={number}" for name, number in state["map"].items())
        return {"k": key, "ts": stamp(second), "what": f"{prefix}{state['value']}{entries}"}

    def fire(limit):
        for due, name, key in sorted((due, name, key) for key, state in states.items()
                                     for name, due in state["timers"].items() if due <= limit):
            del states[key]["timers"][name]
            rows.append(say(key, due, states[key], f"{name}: "))

    for second, row in enumerate(events):
        old = states.get(row["k"], {"value": 0, "map": {}, "timers": {}})
        state, spoken = {"value": old["value"], "map": dict(old["map"]), "timers": dict(old["timers"])}, []
        for verb, name, number in map(str.split, row["script"].split("; ")):
            if verb == "add":
                state["value"] += int(number)
            elif verb in ("put", "event"):
                state["map" if verb == "put" else "timers"][name] = int(number) + second * (verb == "event")
            elif verb in ("remove", "cancel"):
                state["map" if verb == "remove" else "timers"].pop(name, None)
            elif verb == "drop_odd":
                state["map"] = {name: number for name, number in state["map"].items() if number % 2 == 0}
            elif verb == "forget":
                state = {"value": 0, "map": {}, "timers": {}}
            elif verb == "say":
                spoken.append(say(row["k"], second, state))
        if "fail" not in row["script"]:
            states[row["k"]] = state
            rows += spoken
        fire(second)
    return rows


def test_results_survive_restarts_rescaling_spilling_and_a_savepoint(tocsin, probe):
    dice = random.Random(10)
    events = [event(second, random_script(dice), f"k{dice.randrange(150)}") for second in range(3000)]
    rows = []
    settings = [(1, "256MiB"), (4, "16KiB"), (2, "16KiB"), (3, "256MiB"), (1, "8KiB")]
    for part, (parallelism, memory) in enumerate(settings):
        append(tocsin, events[600 * part:600 * (part + 1)])
        job = write_job(tocsin, probe, top=f'{CHECKPOINT}\nparallelism = {parallelism}\nstate.memory = "{memory}"',
                        source=LIVE + '\nidle = "never"')
        flags = []
        if part == 3:
            tocsin.run("savepoint", job, "saved")
            shutil.rmtree(tocsin.folder / "state")
            flags = ["--from-savepoint", "saved"]
        rows += tocsin.run("run", job, "--available-now", *flags).rows
    assert len(rows) > 1000 and by_key(rows) == by_key(model(events))


def stats(tocsin):
    return json.loads(tocsin.run("stats", "job", "--json").stdout)


def start(tocsin, job):
    """Returns once commands can reach it."""
    running = tocsin.start("run", job)
    running.wait_for(lambda: '"running"' in tocsin.run("ls", "--json").stdout)
    return running


def test_a_large_map_spills_and_one_change_writes_little(tocsin, probe):
    top = 'checkpoint = {dir = "state", interval = "1h"}\nstate.memory = "64KiB"'
    job = start(tocsin, write_job(tocsin, probe, top=top, source=STDIN))
    job.send(event(0, "fill _ 20000"), *(event(0, "fill _ 100", key) for key in "bcd"), event(0, "get e7"))
    job.wait_for_rows(1)
    tocsin.run("checkpoint", "job")
    job.wait_for(lambda: stats(tocsin)["nodes"]["p"]["spilled"] > 15000)
    job.send(event(1, "put e9000 -1; remove e5; put new 1; get e9000"))
    job.wait_for_rows(2)
    tocsin.run("checkpoint", "job")
    assert said(job) == ["1 7 of 20000, 0 0", "1 -1 of 20000, 0 0"]
    assert 0 < stats(tocsin)["checkpoint"]["bytes"] < 2000
    row, = tocsin.run("state", "job", "p", "--where", "k = 'a'").rows
    assert len(row["_map"]) == 20000 and row["_map"]["e9000"] == -1


def test_commands_know_it(tocsin, probe):
    job = start(tocsin, write_job(tocsin, probe, 'ttl = "1h"', CHECKPOINT + "\nparallelism = 2", STDIN))
    job.send(event(0, "add _ 3; put x 1; event t 60; wall w 9999"), event(1, "add _ 1; say", "b"), event(1, "", "c"))
    job.wait_for(lambda: stats(tocsin)["nodes"]["p"]["state_keys"] == 2)
    assert stats(tocsin)["nodes"]["p"]["kind"] == "processor" and "processor" in tocsin.run("top", "job").stdout
    tap = tocsin.start("tap", "job", "p", "--limit", 1)
    tap.wait_for(lambda: job.send(event(1, "version")) or tap.rows)
    assert tap.finish().rows == [{"ts": stamp(1), "k": "a", "what": "1"}]

    running = tocsin.run("state", "job", "p", "--where", "_value = 3").rows
    job.stop()
    assert tocsin.run("state", "job.toml", "p", "--where", "k = 'a'").rows == running
    assert running[0]["_timers"][1].pop("time") > stamp(10 ** 6)
    assert running == [{"k": "a", "_value": 3, "_map": {"x": 1}, "_until": stamp(3601), "_timers": [
        {"name": "t", "clock": "event", "time": stamp(60)}, {"name": "w", "clock": "wall"}]}]
    explained = tocsin.run("explain", "job.toml").stdout
    assert "probe.so; keys (k STRING); value BIGINT; MAP<STRING, BIGINT>" in explained
    assert "the keys of the last 1h" in explained


def test_changed_keys_or_types_are_refused_by_name(tocsin, probe):
    append(tocsin, [event(0, "add _ 1; wall w 9999")])
    tocsin.run("run", write_job(tocsin, probe, top=CHECKPOINT))
    other = build_probe(tocsin.folder / "other.so", '-DVALUE_TYPE="INT"')
    for library, by, word in ((other, '"k"', "value INT"), (probe, '"script"', "script STRING")):
        stderr = tocsin.run("run", write_job(tocsin, library, top=CHECKPOINT, by=by), status=2).stderr
        assert "'p'" in stderr and "value BIGINT" in stderr and word in stderr
    tocsin.run("run", "job.toml", "--reset-state", "p")
    assert tocsin.run("state", "job.toml", "p").rows == []


def test_an_edited_ttl_applies_to_stored_keys(tocsin, probe):
    def resume(ttl, *events):
        append(tocsin, events)
        return said(tocsin.run("run", write_job(tocsin, probe, f'ttl = "{ttl}"\nsymbol = "expiring"', CHECKPOINT)))
    assert resume("10s", event(0, "add _ 1")) == []
    assert resume("never", event(50, "", "b")) == []
    assert resume("1m", event(70, "", "b")) == ["expired: 1"]


def test_a_timer_with_no_callback_left_is_a_dead_letter(tocsin, probe):
    append(tocsin, [event(0, "event t 5")])
    tocsin.run("run", write_job(tocsin, probe, top=CHECKPOINT))
    append(tocsin, [event(9, "")])
    job = tocsin.run("run", write_job(tocsin, probe, 'symbol = "timeless"', CHECKPOINT))
    assert "timer 't': the code no longer has a `timer` callback" in job.stderr


def test_on_error_fail_stores_nothing_of_the_call(tocsin, probe):
    append(tocsin, [event(0, "add _ 1")])
    job = write_job(tocsin, probe, 'on_error = "fail"', CHECKPOINT)
    tocsin.run("run", job)
    append(tocsin, [event(1, "add _ 5; say; fail")])
    failed = tocsin.run("run", job, status=1)
    assert "p: told to fail" in failed.stderr and failed.rows == []
    assert [row["_value"] for row in tocsin.run("state", job, "p").rows] == [1]


def test_wall_timers_fire_once_through_stops_and_rescaling(tocsin, probe):
    append(tocsin, [event(0, f"wall w {index % 2}", f"k{index}") for index in range(2000)])
    fired = Counter()
    for parallelism, least in ((3, 1), (2, 2000)):
        top = f'{CHECKPOINT}\nparallelism = {parallelism}\nstate.memory = "32KiB"'
        job = start(tocsin, write_job(tocsin, probe, top=top, source=LIVE))
        job.wait_for_rows(least - len(fired))
        fired.update(row["k"] for row in job.stop().rows)
    assert fired == Counter(f"k{index}" for index in range(2000))
    assert tocsin.run("state", "job.toml", "p").rows == []


@either_way
def test_a_reload_takes_up_a_replaced_library(tocsin, probe, top):
    library = tocsin.write("mine.so", probe.read_bytes())
    job = start(tocsin, write_job(tocsin, library, top=top, source=STDIN))

    def ask(script):
        count = len(job.rows)
        job.send(event(0, script))
        return job.wait_for_rows(count + 1)[-1]["what"]

    assert ask("add _ 7; put x 1; event t 5; wall far 9999; version") == "1"
    # Each is written over the file in place, as cp does.
    library.write_bytes(probe.read_bytes()[:5000])
    assert "cut short" in tocsin.run("reload", "job", status=2).stderr
    library.write_bytes(build_probe(tocsin.folder / "new.so", '-DVALUE_TYPE="INT"').read_bytes())
    assert "value INT" in tocsin.run("reload", "job", status=2).stderr
    assert ask("version") == "1"
    for version, flags in (("2", ["-Wl,-z,nodelete"]), ("3", []), ("4", [])):
        library.write_bytes(build_probe(tocsin.folder / "new.so", f'-DVERSION="{version}"', *flags).read_bytes())
        write_job(tocsin, library, top=f"{top}\nparallelism = {version}", source=STDIN)
        tocsin.run("reload", "job")
        assert ask("version") == version
    assert [timer["name"] for timer in tocsin.run("state", "job", "p").rows[0]["_timers"]] == ["t", "far"]
    job.send(event(6, ""))
    assert job.wait_for_rows(6)[-1]["what"] == "t: 7 x=1"
    job.stop()


def test_the_example_builds_outside_the_tree_and_survives_kills(tocsin, installed):
    example = ROOT / "examples" / "quiet-users"
    installed.compile(example / "quiet_users.c", tocsin.folder / "quiet_users.so", "-std=c99", "-pedantic", shared=True)
    topology = (example / "quiet-users.toml").read_text()
    assert "4 passed, 0 failed" in tocsin.run("test", tocsin.write("job.toml", topology)).stdout

    dice, second, events, visits, expected = random.Random(3), 0, [], {}, []
    for _ in range(8000):
        second += dice.randrange(1, 10)
        user = f"u{dice.randrange(300)}"
        events.append({"ts": stamp(second), "user": user})
        if user not in visits or second > visits[user][-1] + 1800:
            visits[user] = []
            expected.append((user, visits[user]))
        visits[user].append(second)
    events.append({"ts": stamp(second + 1801), "user": "last"})
    expected = [{"ts": stamp(times[-1] + 1800), "user": user, "events": len(times), "first_seen": stamp(times[0]),
                 "last_seen": stamp(times[-1])} for user, times in expected]

    topology = topology.replace('type = "stdout"', 'type = "file"\npath = "out.jsonl"\ndelivery = "exactly-once"')
    topology = topology.replace("follow = true", 'follow = true\nidle = "never"')
    for part, parallelism in enumerate((1, 3, 2, 4)):
        append(tocsin, events[2000 * part:2000 * part + 1000])
        job = start(tocsin, tocsin.write("job.toml", f"parallelism = {parallelism}\n{topology}"))
        job.wait_for(lambda: stats(tocsin)["nodes"]["quiet"]["in"] >= 1000)
        tocsin.run("checkpoint", "job")
        reported = len(tocsin.read_rows("out.jsonl"))
        append(tocsin, events[2000 * part + 1000:2000 * part + 2000])
        job.wait_for(lambda: len(tocsin.read_rows("out.jsonl")) > reported)
        job.kill()
    append(tocsin, events[-1:])
    tocsin.run("run", "job.toml", "--available-now")
    assert len(expected) > 1000
    assert Counter(map(json.dumps, tocsin.read_rows("out.jsonl"))) == Counter(map(json.dumps, expected))


def test_an_embedding_program_registers_one(tocsin, installed):
    here = ROOT / "tests" / "e2e"
    host = installed.compile(here / "probe_host.c", tocsin.folder / "host", here / "probe.c")
    append(tocsin, [event(0, "add _ 2; put x 1; event t 5"), event(9, "say", "b")])
    job = write_job(tocsin, None, 'registered = "mine"', "parallelism = 2")
    done = subprocess.run([host, job], cwd=tocsin.folder, capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 0, done.stderr
    assert sorted(row["what"] for row in json_lines(done.stdout)) == ["0", "t: 2 x=1"]
    patterns = ["0 ", "2 .*registered already", "2 .*ABI 2.*", "2 .*BIGNIT.*", "2 .*NULL.*", "0 ",
                "2 .*cannot change a set-up.*", "3 instances\n"]
    assert re.fullmatch("\n".join(patterns), done.stderr), done.stderr
