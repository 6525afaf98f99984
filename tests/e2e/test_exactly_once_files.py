"""A file sink with delivery = "exactly-once", and the topologies that are refused it."""
import os
import shutil

import pytest

from campaign import FOLLOWED, SCHEMA, append, counting, events, flowing, judge, kill_repeatedly, results

ONCE = 'delivery = "exactly-once"'
BOUNDED = f'type = "file"\npath = "in.jsonl"\n{SCHEMA}'
FOREIGN = '{"k":"written by another program"}\n'


def topology(tocsin, name="out.jsonl", delivery=ONCE, source=FOLLOWED, interval="1h", top=""):
    (tocsin.folder / "in.jsonl").touch()
    return tocsin.write("job.toml", counting(source, f'type = "file"\npath = "{name}"\n{delivery}', interval, top))


def feed(tocsin, start, stop):
    append(tocsin.folder / "in.jsonl", events(start, stop))


def take_backlog(tocsin, **keys):
    return tocsin.run("run", "job.toml", "--available-now", **keys)


def run_to(tocsin, start, stop):
    """Returns a job that has written those rows, and taken no checkpoint."""
    feed(tocsin, start, stop)
    job = tocsin.start("run", "job.toml")
    job.wait_for(lambda: results(stop)[-1] in tocsin.read_rows("out.jsonl"))
    return job


def crash_with_five_committed_and_five_not(tocsin):
    topology(tocsin)
    run_to(tocsin, 0, 5).stop()
    run_to(tocsin, 5, 10).kill()
    return tocsin.folder / "out.jsonl"


def add(path, text):
    with path.open("a") as file:
        file.write(text)


def undo_log(tocsin):
    return next((tocsin.folder / "state").glob("*.undo"))


@pytest.mark.parametrize("delivery, top", [
    ("at-least-once", ""), ("exactly-once", ""), ("exactly-once", "parallelism = 3\nchain = false")])
def test_kill_campaign(tocsin, delivery, top):
    job = topology(tocsin, delivery=f'delivery = "{delivery}"', interval="40ms", top=top)
    out = tocsin.write("out.jsonl", "")
    with flowing(lambda batch: append(tocsin.folder / "in.jsonl", batch)) as sent:
        kill_repeatedly(tocsin, job, lambda: out.stat().st_size)
    take_backlog(tocsin)
    assert out.read_text().endswith("\n")
    judge(tocsin.read_rows("out.jsonl"), len(sent), delivery)


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.msgpack"])
def test_crashes_at_each_step_leave_what_an_undisturbed_run_writes(tocsin, name):
    topology(tocsin, name, source=BOUNDED)
    steps = ["file-written", "file-cut", "before-checkpoint", "file-written", "after-checkpoint"] * 2
    for number, step in enumerate(steps):
        feed(tocsin, 3 * number, 3 * number + 3)
        tocsin.run("run", "job.toml", env={"TOCSIN_CRASH_AT": f"{step}:1"}, status=-9)
    tocsin.run("run", "job.toml")
    assert not list((tocsin.folder / "state").glob("appending*"))
    survived = (tocsin.folder / name).read_bytes()
    shutil.rmtree(tocsin.folder / "state")
    (tocsin.folder / name).unlink()
    tocsin.run("run", "job.toml")
    assert survived == (tocsin.folder / name).read_bytes() and b"k6" in survived


def test_a_torn_row_goes_and_what_was_there_before_stays(tocsin):
    out = tocsin.write("out.jsonl", FOREIGN)
    topology(tocsin)
    run_to(tocsin, 0, 5).kill()
    os.truncate(out, out.stat().st_size - 4)
    assert "no checkpoint covers" in take_backlog(tocsin).stderr
    assert out.read_text().startswith(FOREIGN) and tocsin.read_rows("out.jsonl")[1:] == results(5)


@pytest.mark.parametrize("crashes_again", [False, True])
def test_another_writers_lines_are_kept(tocsin, crashes_again):
    out = tocsin.folder / "out.jsonl"
    topology(tocsin)
    run_to(tocsin, 0, 2).stop()
    add(out, FOREIGN)
    job = run_to(tocsin, 2, 4)
    add(out, FOREIGN)
    feed(tocsin, 4, 6)
    job.wait_for(lambda: len(tocsin.read_rows("out.jsonl")) == 8)
    job.kill()
    add(out, FOREIGN)
    if crashes_again:
        take_backlog(tocsin, env={"TOCSIN_CRASH_AT": "file-cut:2"}, status=-9)
    take_backlog(tocsin)
    rows = tocsin.read_rows("out.jsonl")
    assert rows[:2] + rows[5:] == results(6) and out.read_text().count(FOREIGN) == 3


def test_rows_behind_another_writers_are_taken_back_after_a_crash_just_as_they_were_written(tocsin):
    out = tocsin.folder / "out.jsonl"
    topology(tocsin)
    feed(tocsin, 0, 1)
    job = tocsin.start("run", "job.toml", env={"TOCSIN_CRASH_AT": "file-written:2"})
    job.wait_for(lambda: tocsin.read_rows("out.jsonl"))
    add(out, FOREIGN)
    feed(tocsin, 1, 2)
    job.finish(-9)
    take_backlog(tocsin)
    assert out.read_text().startswith(FOREIGN) and tocsin.read_rows("out.jsonl")[1:] == results(2)


def test_rows_are_taken_back_from_a_rotated_file(tocsin):
    crash_with_five_committed_and_five_not(tocsin).rename(tocsin.folder / "out.jsonl.1")
    take_backlog(tocsin)
    assert tocsin.read_rows("out.jsonl.1") == results(5) and tocsin.read_rows("out.jsonl") == results(10)[5:]


def test_a_rotation_between_two_checkpoints(tocsin):
    topology(tocsin)
    job = run_to(tocsin, 0, 1)
    (tocsin.folder / "out.jsonl").rename(tocsin.folder / "out.jsonl.1")
    with flowing(lambda batch: feed(tocsin, batch[0]["n"] + 1, batch[-1]["n"] + 2)) as sent:
        job.wait_for(lambda: tocsin.read_rows("out.jsonl"))
    job.kill()
    take_backlog(tocsin)
    assert tocsin.read_rows("out.jsonl.1") == [] and tocsin.read_rows("out.jsonl") == results(len(sent) + 1)


def test_a_copy_of_the_file_is_recognised(tocsin):
    out = crash_with_five_committed_and_five_not(tocsin)
    shutil.copy(out, tocsin.folder / "copy").replace(out)
    take_backlog(tocsin)
    assert tocsin.read_rows("out.jsonl") == results(10)


def test_a_file_with_other_contents_is_left_alone(tocsin):
    out = crash_with_five_committed_and_five_not(tocsin)
    out.write_text(FOREIGN * 20)
    assert "holds a second copy" in take_backlog(tocsin).stderr
    assert out.read_text().startswith(FOREIGN * 20) and tocsin.read_rows("out.jsonl")[20:] == results(10)[5:]


def test_after_a_power_cut_rows_that_the_log_lost_are_removed_too(tocsin):
    out = crash_with_five_committed_and_five_not(tocsin)
    log = bytearray(undo_log(tocsin).read_bytes())
    log[24:28] = b"boot"
    log[128 + 32:] = bytes(96)
    undo_log(tocsin).write_bytes(log)
    add(out, "\0" * 100)
    take_backlog(tocsin)
    assert tocsin.read_rows("out.jsonl") == results(10) and out.read_text().endswith("\n")


def test_a_damaged_log_is_refused(tocsin):
    out = crash_with_five_committed_and_five_not(tocsin)
    undo_log(tocsin).write_text("tocsin undo 2\n")
    assert "from a newer release" in take_backlog(tocsin, status=2).stderr
    assert tocsin.read_rows(out) == results(10) and undo_log(tocsin).exists()


def test_resetting_the_sink_removes_no_committed_row(tocsin):
    crash_with_five_committed_and_five_not(tocsin)
    tocsin.run("run", "job.toml", "--available-now", "--reset-state", "out")
    assert tocsin.read_rows("out.jsonl") == results(10)


def test_delivery_can_change_between_runs(tocsin):
    crash_with_five_committed_and_five_not(tocsin)
    topology(tocsin, delivery="")
    take_backlog(tocsin)
    topology(tocsin)
    run_to(tocsin, 10, 15).kill()
    take_backlog(tocsin)
    assert tocsin.read_rows("out.jsonl") == results(15)


@pytest.mark.parametrize("old, new, complaint", [
    ('type = "file"\npath = "in.jsonl"\nfollow = true', 'type = "stdin"', "'events' cannot"),
    ('type = "file"\npath = "in.jsonl"\nfollow = true', 'type = "tcp"\nlisten = ":5000"', "'events' cannot"),
    ("FROM events", "FROM (SELECT * FROM events UNION ALL SELECT 1, node FROM _dead_letters)",
     "'_dead_letters' cannot"),
    ('path = "out.jsonl"', 'path = "/dev/null"', "needs a regular file"),
    ('path = "out.jsonl"', 'path = "/dev/stdout"', "needs a regular file"),
])
def test_check_refuses(tocsin, old, new, complaint):
    job = topology(tocsin)
    tocsin.run("check", job)
    job.write_text(job.read_text().replace(old, new))
    assert complaint in tocsin.run("check", job, status=2).stderr


def test_it_needs_checkpoints_but_only_its_own_sources_to_replay(tocsin):
    job = topology(tocsin)
    text = job.read_text()
    job.write_text(text + '[sources.typed]\ntype = "stdin"\nformat = "text"\n[sinks.shown]\ntype = "stdout"\n'
                   'from = "typed"\n')
    tocsin.run("check", job)
    job.write_text(text[text.index("[sources"):])
    assert "set `dir` under [checkpoint]" in tocsin.run("check", job, status=2).stderr
