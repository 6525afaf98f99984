"""`spin`, `cpus` and time slices."""
import json
import os
import re
from pathlib import Path

import pytest

ALLOWED = os.sched_getaffinity(0)
FIRST, LAST = min(ALLOWED), max(ALLOWED)
ABSENT = 1023
SOURCE = 'type = "stdin"\nschema = "k STRING"'
COUNT = "SELECT k, count(*) AS n FROM events GROUP BY k"


def write(tocsin, top, source=SOURCE, sql=COUNT):
    return tocsin.write("job.toml", f'{top}\n[sources.events]\n{source}\n[queries.counts]\nsql = "{sql}"\n'
                                    'mode = "update"\n[sinks.out]\ntype = "stdout"\nfrom = "counts"\n')


def count_one(job):
    seen = len(job.rows)
    job.send({"k": "a"})
    assert job.wait_for_rows(seen + 1)[-1] == {"k": "a", "n": seen + 1}


def thread(job, name):
    for task in Path(f"/proc/{job.process.pid}/task").iterdir():
        try:
            if (task / "comm").read_text() == name + "\n":
                return task
        except OSError:
            continue
    return None


def cpus_of(job, name):
    task = thread(job, name)
    try:
        return task and os.sched_getaffinity(int(task.name))
    except ProcessLookupError:
        return None


def state_of(task):
    return (task / "stat").read_text().rpartition(")")[2].split()[0]


def seconds_on_cpu(task):
    fields = (task / "stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("top, expected", [
    ('spin = "1s"', r"1:8.*'spin' must be at most 100ms"),
    ('spin = 50', r"1:8.*'spin' "),
    ('cpus = [0, 1]', r"1:8.*'cpus' "),
    ('cpus = ""', r"1:9.*such as \"2,4-7\""),
    ('cpus = "0,"', r"1:11.*such as"),
    ('cpus = "0 1"', r"1:11.*such as"),
    ('cpus = "-1"', r"1:9.*such as"),
    ('cpus = "1-2-3"', r"1:12.*such as"),
    ('cpus = "0,3-1"', r"1:11.*goes upwards: 1-3"),
    ('cpus = "0-2,1"', r"1:13.*CPU 1 is listed twice"),
    ('cpus = "1024"', r"1:9.*at most 1023"),
    ('cpus = "0-99999999999999999999"', r"1:11.*at most 1023"),
])
def test_a_bad_value_is_refused_at_its_place(tocsin, top, expected):
    write(tocsin, top)
    assert re.search(expected, tocsin.run("check", "job.toml", status=2).stderr)


def test_explain_deals_out_the_cpus_in_the_order_written(tocsin):
    write(tocsin, 'spin = "50us"\ncpus = "900, 4-5"\nparallelism = 2')
    text = tocsin.run("explain", "job.toml").stdout
    assert "spins for 50us" in text and "stage-1.1, on CPU 5: counts" in text
    plan = json.loads(tocsin.run("explain", "job.toml", "--json").stdout)
    assert plan["spin"] == "50us"
    assert [actor.get("cpu") for actor in plan["actors"]] == [900, 4, 5, 900, None, None]


def test_a_job_does_not_start_on_a_cpu_that_is_absent(tocsin):
    write(tocsin, f'cpus = "{FIRST},{ABSENT}"')
    assert f"cannot run on CPU {ABSENT}" in tocsin.run("run", "job.toml", status=1).stderr


@pytest.mark.skipif(FIRST == LAST, reason="needs two CPUs")
def test_actors_are_pinned_and_a_reload_moves_and_frees_them(tocsin):
    def expect(*placement):
        count_one(job)
        # The kernel may list a thread from before a reload for a moment longer.
        job.wait_for(lambda: placement == tuple(cpus_of(job, name) for name in names))

    names = ["events/source", "stage-1", "supervisor"]
    write(tocsin, f'cpus = "{LAST},{FIRST}"')
    job = tocsin.start("run", "job.toml")
    expect({LAST}, {FIRST}, ALLOWED)
    write(tocsin, f'cpus = "{FIRST},{ABSENT}"')
    assert f"cannot run on CPU {ABSENT}" in tocsin.run("reload", "job", status=1).stderr
    expect({LAST}, {FIRST}, ALLOWED)
    write(tocsin, f'cpus = "{FIRST}"\nspin = "1ms"')
    tocsin.run("reload", "job")
    expect({FIRST}, {FIRST}, ALLOWED)
    write(tocsin, "")
    tocsin.run("reload", "job")
    expect(ALLOWED, ALLOWED, ALLOWED)
    job.stop()


def slice_ns(task):
    return int(re.search(r"se\.slice\s*:\s*(\d+)", (task / "sched").read_text())[1])


def can_shorten_slices():
    own = Path("/proc/self")
    return (tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 12)
            and (own / "sched").exists() and "se.slice" in (own / "sched").read_text()
            and "Seccomp:\t0" in (own / "status").read_text() and os.sched_getscheduler(0) == os.SCHED_OTHER)


@pytest.mark.skipif(not can_shorten_slices(), reason="needs Linux 6.12, the default policy and no seccomp filter")
def test_only_actors_with_operators_have_short_slices(tocsin):
    write(tocsin, "")
    job = tocsin.start("run", "job.toml")
    count_one(job)
    assert slice_ns(thread(job, "stage-1")) == slice_ns(thread(job, "events/source")) == 100_000
    assert slice_ns(thread(job, "supervisor")) == slice_ns(Path("/proc/self"))
    job.stop()


@pytest.mark.parametrize("top", ['spin = "1us"', 'spin = "50us"', f'spin = "2ms"\ncpus = "{FIRST}"'])
def test_spinning_changes_no_result(tocsin, top):
    write(tocsin, top + '\nparallelism = 2\ncheckpoint = {dir = "state", interval = "5ms"}')
    keys = [f"k{n % 7}" for n in range(20_000)]
    job = tocsin.run("run", "job.toml", stdin="".join(f'{{"k": "{key}"}}\n' for key in keys))
    for key in set(keys):
        assert [row["n"] for row in job.rows if row["k"] == key] == list(range(1, keys.count(key) + 1))


def test_a_spinning_actor_keeps_its_deadlines_and_is_not_called_busy(tocsin):
    write(tocsin, 'spin = "100ms"', 'type = "rate"\nrows_per_second = 20', COUNT.replace("k", "value"))
    job = tocsin.start("run", "job.toml")
    job.wait_for_rows(3)
    stage = thread(job, "stage-1")
    job.wait_for(lambda: state_of(stage) == "R")
    used = seconds_on_cpu(stage)
    # A machine with no core to spare gives a spinning actor next to nothing, and then there is nothing to compare.
    job.wait_for(lambda: seconds_on_cpu(stage) > used + 0.5 or len(job.rows) > 30)
    used = seconds_on_cpu(stage)
    actors = json.loads(tocsin.run("stats", "job", "--json").stdout)["actors"]
    [busy] = [actor["busy_time"] for actor in actors if actor["name"] == "stage-1"]
    assert busy > 0 and (used < 0.5 or busy < used / 2)
    tocsin.run("pause", "job")
    job.wait_for(lambda: state_of(stage) == "S")
    job.stop()
