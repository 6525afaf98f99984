"""`tocsin savepoint`, `--from-savepoint` and `[checkpoint] keep`."""
import json
import shutil
import signal
import stat
from pathlib import Path

import pytest

from campaign import FOLLOWED, append, counting, events, flowing, results
from network import Poster
from receivers import CHECKPOINT, FILE, Receiver, event, topology
from support import wait_until
from test_control import ask, stats_when
from test_kafka_exactly_once import Counter
from test_state import contents

TO_FILE = 'type = "file"\npath = "out.jsonl"'
WIDE = """
    [checkpoint]
    dir = "state"
    [sources.ticks]
    type = "rate"
    rows_per_second = 1000000
    limit = 3000
    [queries.big]
    sql = "SELECT value, max(repeat(md5(CAST(value AS STRING)), 40)) AS pad FROM ticks GROUP BY value"
    mode = "update"
    [sinks.out]
    from = "big"
    type = "file"
    path = "/dev/null"
"""


def define(tocsin, name="job.toml", sink=TO_FILE, keep="", **options):
    return tocsin.write(name, counting(FOLLOWED, sink, **options).replace('dir = "state"', f'dir = "state"\n{keep}'))


def advance(tocsin, start, stop, *flags, job="job.toml", **options):
    append((tocsin.folder / job).parent / "in.jsonl", events(start, stop))
    return tocsin.run("run", job, "--available-now", *flags, **options)


def counted(tocsin, job="job.toml"):
    return sum(row["seen"] for row in tocsin.run("state", job, "counts").rows)


def saved_at_10_of_20(tocsin, **options):
    define(tocsin, **options)
    advance(tocsin, 0, 10)
    tocsin.run("savepoint", "job.toml", "ten")
    advance(tocsin, 10, 20)
    return tocsin.folder / "ten"


def stored(tocsin):
    return {path: data for path, data in contents(tocsin.folder / "state").items() if path.name != "tocsin.lock"}


def start(tocsin, *flags):
    job = tocsin.start("run", "job.toml", *flags)
    job.wait_for(lambda: [entry["state"] for entry in ask(tocsin, "ls")] == ["running"])
    return job


def test_savepoints_taken_as_rows_flow_each_move_the_job_to_another_parallelism(tocsin):
    define(tocsin, interval="5ms", top='state = {memory = "1KiB"}')
    source = tocsin.write("in.jsonl", "")
    job = start(tocsin)
    with flowing(lambda rows: append(source, rows)) as sent:
        for number, name in enumerate(("job", job.process.pid, "job.toml")):
            job.wait_for(lambda: len(tocsin.read_rows("out.jsonl")) > 30 * number)
            before = len(tocsin.read_rows("out.jsonl"))
            outcome = ask(tocsin, "savepoint", name, f"{number}.savepoint")
            file = (tocsin.folder / outcome["path"]).stat()
            assert (outcome["job"], outcome["bytes"], stat.S_IMODE(file.st_mode)) == ("job", file.st_size, 0o600)
    job.wait_for(lambda: len(tocsin.read_rows("out.jsonl")) == len(sent))
    job.stop()
    assert tocsin.read_rows("out.jsonl") == results(len(sent))
    append(source, events(len(sent), len(sent) + 1))
    for number in range(3):
        text = counting(FOLLOWED.replace("in.jsonl", "../in.jsonl"), TO_FILE, top="parallelism = 3")
        tocsin.run("run", tocsin.write(f"{number}/job.toml", text), "--available-now", "--from-savepoint",
                   f"{number}.savepoint")
        rest = sorted(tocsin.read_rows(f"{number}/out.jsonl"), key=lambda row: row["n"])
        assert rest[0]["n"] > 30 * number and rest == results(len(sent) + 1)[rest[0]["n"]:]
    assert rest[0]["n"] >= before


@pytest.mark.parametrize("delivery", ["at-least-once", "exactly-once"])
def test_a_rollback_reads_again_and_removes_no_row_from_a_file(tocsin, delivery):
    saved_at_10_of_20(tocsin, sink=f'{TO_FILE}\ndelivery = "{delivery}"')
    assert "Output since then may repeat" in advance(tocsin, 20, 25, "--from-savepoint", "ten").stderr
    advance(tocsin, 25, 30)
    assert tocsin.read_rows("out.jsonl") == results(20) + results(30)[10:]


@pytest.mark.parametrize("follow", ["true", "false"])
def test_input_files_that_move_with_a_job_are_not_read_again(tocsin, follow):
    text = counting(FOLLOWED.replace("true", follow).replace("in.jsonl", "logs/*.jsonl"), TO_FILE)
    tocsin.write("job.toml", text)
    for name, rows in ("grows", events(0, 100)), ("same", events(100, 110)), ("rewritten", events(110, 120)):
        tocsin.write(f"logs/{name}.jsonl", rows)
    tocsin.run("run", "job.toml", "--available-now")
    tocsin.run("savepoint", "job.toml", "moving")
    shutil.copytree(tocsin.folder / "logs", tocsin.folder / "there" / "logs", copy_function=shutil.copyfile)
    tocsin.write("there/logs/rewritten.jsonl", events(120, 135))
    there = tocsin.write("there/job.toml", text)
    for start, flags in (135, ("--from-savepoint", "moving")), (140, ()):
        append(there.parent / "logs" / "grows.jsonl", events(start, start + 5))
        tocsin.run("run", there, "--available-now", *flags)
    assert (len(tocsin.read_rows("there/out.jsonl")), counted(tocsin, there)) == (25, 145)


def test_a_savepoint_replaces_a_damaged_folder(tocsin):
    saved_at_10_of_20(tocsin)
    (tocsin.folder / "state" / "tocsin.db" / "CURRENT").unlink()
    assert "damaged or missing" in tocsin.run("savepoint", "job.toml", "never", status=1).stderr
    advance(tocsin, 20, 20, "--from-savepoint", "ten")
    assert counted(tocsin) == 20 and not (tocsin.folder / "never").exists()


def test_a_savepoint_that_is_damaged_newer_or_unfit_alters_nothing_and_check_foretells_it(tocsin):
    whole = saved_at_10_of_20(tocsin).read_bytes()
    before = stored(tocsin)
    job = (tocsin.folder / "job.toml").read_text()
    tocsin.write("rekeyed.toml", job.replace("SELECT k,", "SELECT k, n % 2 AS odd,").replace("BY k", "BY k, n % 2"))
    tocsin.write("stranger.toml", job.replace("counts", "sums").replace("events", "rows2").replace(".out", ".other"))
    cases = [("job.toml", whole[:-1], "cut short"), ("job.toml", whole + b"\0", "damaged"),
             ("job.toml", whole[:200] + bytes([whole[200] ^ 1]) + whole[201:], "damaged"),
             ("job.toml", whole[:12] + b"\2" + whole[13:], "format 2, from a newer release"),
             ("job.toml", b"", "not a savepoint"), ("rekeyed.toml", whole, "--reset-state counts"),
             ("stranger.toml", whole, "holds nothing that job 'stranger' would use")]
    for name, data, expected in cases:
        tocsin.write("given", data)
        for command in "check", "run":
            assert expected in tocsin.run(command, name, "--from-savepoint", "given", status=2).stderr
    assert "No such file" in tocsin.run("run", "job.toml", "--from-savepoint", "absent", status=2).stderr
    preview = tocsin.run("check", "job.toml", "--from-savepoint", "ten").stdout
    assert "of job 'job', saved at 20" in preview and "kept       counts/" in preview
    assert stored(tocsin) == before
    advance(tocsin, 20, 20, "--from-savepoint", "ten", "--reset-state", "counts", job="rekeyed.toml")
    assert counted(tocsin, "rekeyed.toml") == 10


@pytest.mark.parametrize("step, expected", [("restore-batch:1", 20), *((f"restore-step:{n}", 10) for n in range(1, 5))])
def test_a_crash_during_a_rollback_leaves_the_old_state_or_the_new(tocsin, step, expected):
    saved_at_10_of_20(tocsin)
    advance(tocsin, 20, 20, "--from-savepoint", "ten", env={"TOCSIN_CRASH_AT": step}, status=-9)
    advance(tocsin, 20, 25)
    assert tocsin.read_rows("out.jsonl") == results(20) + results(25)[expected:]
    assert not list((tocsin.folder / "state").glob("tocsin.restor*"))


def test_a_savepoint_appears_whole_or_not_at_all(tocsin):
    old = saved_at_10_of_20(tocsin)
    before = old.read_bytes()
    tocsin.run("run", tocsin.write("wide/wide.toml", WIDE))
    tocsin.run("savepoint", "wide/wide.toml", "ten", env={"TOCSIN_CRASH_AT": "savepoint-block:9", "TMPDIR": "wide"},
               status=-9)
    assert old.read_bytes() == before
    assert ask(tocsin, "savepoint", "wide/wide.toml", "ten")["bytes"] == old.stat().st_size > 3_000_000
    shutil.rmtree(tocsin.folder / "wide" / "state")
    tocsin.run("run", "wide/wide.toml", "--from-savepoint", "ten")
    assert len(tocsin.run("state", "wide/wide.toml", "big").rows) == 3000


def is_copying(job):
    try:
        return any(path.read_text() == "savepoint\n" for path in Path(f"/proc/{job.process.pid}/task").glob("*/comm"))
    except OSError:
        return False


def test_a_job_goes_on_and_stops_while_a_savepoints_client_is_frozen(tocsin):
    tocsin.write("job.toml", WIDE.replace("limit = 3000", "").replace("1000000", "20000").replace("BY value", "BY 1")
                 .replace("SELECT value,", "SELECT value % 8000,"))
    job = start(tocsin)
    stats_when(tocsin, "job", lambda seen: seen["nodes"]["big"]["in"] > 6000)
    client = tocsin.start("savepoint", "job", "slow")
    wait_until(lambda: client.process.poll() is not None or is_copying(job))
    client.process.send_signal(signal.SIGSTOP)
    tocsin.run("checkpoint", "job")
    assert ask(tocsin, "savepoint", "job", "quick", "--last")["keys"] > 6000
    job.stop()
    client.process.send_signal(signal.SIGCONT)
    wait_until(lambda: client.process.poll() is not None)
    assert (tocsin.folder / "slow").exists() == (client.process.returncode == 0)


def test_mistakes_get_a_plain_message(tocsin):
    text = define(tocsin).read_text()
    assert "no checkpoint in" in tocsin.run("savepoint", "job.toml", "x", status=1).stderr
    saved_at_10_of_20(tocsin)
    job = start(tocsin)
    for path, status, expected in [("job.toml", 2, "is not a savepoint, so it was left alone"),
                                   ("state", 2, "a folder"), ("no/where", 1, "No such file"), ("", 2, "empty")]:
        assert expected in tocsin.run("savepoint", "job", path, status=status).stderr
    assert "in use by job 'job'" in tocsin.run("run", "job.toml", "--from-savepoint", "ten", status=1).stderr
    job.stop()
    assert counted(tocsin) == 20
    tocsin.write("job.toml", text[text.index("[sources"):])
    for command in "run", "check":
        assert "set `dir`" in tocsin.run(command, "job.toml", "--from-savepoint", "ten", status=2).stderr
    start(tocsin)
    assert "in memory only" in tocsin.run("savepoint", "job", "x", status=1).stderr


def series(tocsin):
    return sorted((tocsin.folder / "state" / "savepoints").glob("0*.savepoint"))


def test_keep_retains_the_newest_and_leaves_the_users_own_files(tocsin):
    define(tocsin, keep='keep = 2\nkeep_every = "20ms"', interval="10ms")
    source, own = tocsin.write("in.jsonl", ""), tocsin.write("state/savepoints/before-upgrade.savepoint", "mine")
    job = start(tocsin)
    with flowing(lambda rows: append(source, rows)) as sent:
        job.wait_for(lambda: any(int(path.name[:9]) >= 5 for path in series(tocsin)))
    job.stop()
    older, newer = series(tocsin)
    assert int(older.name[:9]) + 1 == int(newer.name[:9]) and own.read_text() == "mine"
    advance(tocsin, 0, 0, "--from-savepoint", older)
    assert counted(tocsin) == len(sent)


def test_short_runs_keep_one_savepoint_a_period(tocsin):
    define(tocsin, keep="keep = 3", interval="1h")
    for count in 0, 10:
        advance(tocsin, count, count + 10)
    only, = series(tocsin)
    advance(tocsin, 0, 0, "--from-savepoint", only)
    assert tocsin.read_rows("out.jsonl") == results(20) + results(20)[10:]


def test_a_periodic_savepoint_that_fails_is_a_warning(tocsin):
    define(tocsin, keep='keep = 1\nkeep_every = "10ms"')
    tocsin.write("in.jsonl", events(0, 10))
    blocker = tocsin.write("state/savepoints", "")
    job = start(tocsin)
    job.wait_for_log("a periodic savepoint failed")
    blocker.unlink()
    job.wait_for(lambda: series(tocsin))


def test_undelivered_pages_move_with_a_savepoint(tocsin):
    port = tocsin.reserve_port()
    text = topology(f'type = "webhook"\nurl = "http://127.0.0.1:{port}"', 'type = "stdin"', CHECKPOINT)
    tocsin.write("job.toml", text)
    job = start(tocsin)
    job.send(event("a"), event("b"))
    stats_when(tocsin, "job", lambda seen: seen["nodes"]["out"]["in"] == 2)
    tocsin.run("savepoint", "job", "moving")
    job.kill()
    with Receiver(port=port) as receiver:
        tocsin.run("run", tocsin.write("there/job.toml", text), "--from-savepoint", "moving",
                   stdin=json.dumps(event("a", 0)) + "\n")
    assert [(page["labels"]["host"], page["status"]) for page in receiver.accepted] == [
        ("a", "firing"), ("b", "firing"), ("a", "resolved")]
    assert receiver.accepted[0]["id"] == receiver.accepted[2]["id"]


def test_after_a_rollback_a_page_is_sent_again_with_its_id(tocsin):
    with Receiver() as receiver:
        tocsin.write("job.toml", topology(f'type = "webhook"\nurl = "{receiver.url}"', FILE, CHECKPOINT))
        source = tocsin.write("in.jsonl", [event("a", 0)])
        tocsin.run("run", "job.toml")
        tocsin.run("savepoint", "job.toml", "calm")
        append(source, [event("a")])
        tocsin.run("run", "job.toml")
        tocsin.run("run", "job.toml", "--from-savepoint", "calm")
    first, second = receiver.accepted
    assert first == second and first["status"] == "firing"


def test_a_rollback_replays_what_a_durable_source_had_acknowledged_and_not_checkpointed(tocsin):
    port = tocsin.reserve_port()
    source = f'type = "http"\nlisten = "{port}"\ndurable = true\nschema = "n BIGINT, k STRING"'
    tocsin.write("job.toml", counting(source, TO_FILE, "1h"))
    job = start(tocsin)
    client = Poster(tocsin, job, port)
    for row, then in zip(events(0, 3), (("savepoint", "job", "one"), ("checkpoint", "job"), ("ls",))):
        assert client.deliver(json.dumps(row))[0] == 200
        tocsin.run(*then)
    job.kill()
    assert "lacks input that was acknowledged" in tocsin.run("savepoint", "job.toml", "two").stderr
    job = start(tocsin, "--from-savepoint", "one")
    job.wait_for_log("replayed from the journal")
    job.stop()
    assert {row["n"] for row in tocsin.run("state", "job.toml", "counts").rows} >= {0, 2}
    assert "lacks" not in tocsin.run("savepoint", "job.toml", "three").stderr


def test_exactly_once_to_kafka_moves_freely_and_rolls_back_only_when_told(tocsin, kafka):
    counter = Counter(tocsin, kafka)
    counter.feed()
    counter.run()
    tocsin.run("savepoint", "job.toml", "ten")
    shutil.rmtree(tocsin.folder / "state")
    counter.feed()
    counter.run("--from-savepoint", "ten")
    assert "on_lost_marker" in counter.run("--from-savepoint", "ten", status=2)
    assert counter.await_rows(20) == results(20)
    counter.define('on_lost_marker = "resend"')
    counter.run("--from-savepoint", "ten")
    assert counter.await_rows(30) == sorted(results(20) + results(20)[10:], key=lambda row: row["n"])
