"""Sinks, through the built program."""
import fcntl
import json
import os
import pty
import subprocess

import pytest

STDOUT = 'type = "stdout"'
FILE = 'type = "file"\npath = "out/rows.jsonl"'
# No checkpoint is taken before the job is killed.
CHECKPOINT = '[checkpoint]\ndir = "state"\ninterval = "1h"'


def topology(tocsin, *sinks, top="", upstream="events"):
    tocsin.write("job.toml", top + '\n[sources.events]\ntype = "stdin"\nschema = "n INT, s STRING"\n' + "".join(
        f'[sinks.out{index}]\nfrom = "{upstream}"\n{sink}\n' for index, sink in enumerate(sinks)))
    return "job.toml"


def lines(*numbers, text="x"):
    return "".join(json.dumps({"n": n, "s": text}, separators=(",", ":")) + "\n" for n in numbers)


def on_a_terminal(tocsin, job, row, env):
    ours, theirs = pty.openpty()
    with open(ours, "rb") as screen, open(theirs, "wb"):
        running = tocsin.start("run", job, stdout=theirs, env={"TERM": "xterm", **env})
        running.send(row)
        running.process.stdin.close()
        running.finish()
        return screen.readline().decode()


def test_a_terminal_gets_readable_lines_in_which_event_text_is_only_text(tocsin):
    shown = on_a_terminal(tocsin, topology(tocsin, STDOUT), {"n": 1, "s": "\x1b[2J\n"}, {"NO_COLOR": "1"})
    assert shown == "n=1  s=\\x1b[2J\\n\r\n"


def test_an_alert_on_a_terminal_is_one_coloured_line(tocsin):
    alert = '[alerts.big]\nfrom = "events"\nby = ["s"]\nsummary = "n is {n}"'
    job = topology(tocsin, STDOUT, top=alert, upstream="big")
    shown = on_a_terminal(tocsin, job, {"n": 7, "s": "db1"}, {"NO_COLOR": ""})
    assert "\x1b[1;33mFIRING" in shown and "n is 7" in shown and "db1" in shown


def test_sinks_that_share_a_narrow_pipe_never_mix_their_lines(tocsin):
    rows = lines(*range(40), text="y" * 100_000)
    with tocsin.write("in", rows.encode()).open() as source:
        job = tocsin.start("run", topology(tocsin, STDOUT, STDOUT, STDOUT, top="chain = false"), stdin=source,
                           stdout=subprocess.PIPE)
    assert sorted(job.process.stdout.read().decode().splitlines()) == sorted(rows.splitlines() * 3)
    job.finish()


def test_a_full_pipe_does_not_block_the_actor(tocsin):
    with tocsin.write("in", lines(*range(20), text="y" * 10_000).encode()).open() as source:
        job = tocsin.start("run", topology(tocsin, STDOUT, FILE), stdin=source, stdout=subprocess.PIPE)
    job.wait_for(lambda: len(tocsin.read_rows("out/rows.jsonl")) == 20)
    assert len(job.process.stdout.readlines()) == 20
    job.finish()


def test_a_closed_pipe_ends_the_job(tocsin):
    reading, writing = os.pipe()
    job = tocsin.start("run", topology(tocsin, STDOUT), stdout=writing)
    os.close(reading)
    os.close(writing)
    job.send({"n": 1})
    assert "standard output was closed" in job.finish(status=1).stderr


def test_csv_has_one_header_across_runs(tocsin):
    job = topology(tocsin, 'type = "file"\npath = "a/b/rows.csv"')
    tocsin.run("run", job, stdin=lines(1))
    tocsin.run("run", job, stdin=lines(2))
    assert (tocsin.folder / "a/b/rows.csv").read_text().splitlines() == ["n,s", "1,x", "2,x"]


@pytest.mark.parametrize("tail, kept", [
    ('{"n":9,"s', ""),
    ('theirs\n{"n":9,"s', "theirs\n"),
    ("theirs", "theirs\n"),
])
def test_recovery_removes_only_the_sinks_own_torn_row(tocsin, tail, kept):
    out = tocsin.write("out/rows.jsonl", b'{"n":0,"s":"earlier"}')
    job = tocsin.start("run", topology(tocsin, FILE, top=CHECKPOINT))
    job.send({"n": 1, "s": "x"})
    job.wait_for(lambda: out.read_text().endswith(lines(1)))
    job.kill()
    with out.open("a") as file:
        file.write(tail)
    tocsin.run("run", "job.toml", stdin=lines(2))
    assert out.read_text() == lines(0, text="earlier") + lines(1) + kept + lines(2)


def test_recovery_leaves_a_file_that_took_the_name_alone(tocsin):
    job = tocsin.start("run", topology(tocsin, FILE, top=CHECKPOINT))
    job.send({"n": 1, "s": "x"})
    job.wait_for(lambda: tocsin.read_rows("out/rows.jsonl"))
    job.kill()
    old = (tocsin.folder / "out/rows.jsonl").rename(tocsin.folder / "old")
    out = tocsin.write("out/rows.jsonl", b'{"n":5}')
    tocsin.run("run", "job.toml", stdin=lines(2))
    assert (old.read_text(), out.read_text()) == (lines(1), '{"n":5}\n' + lines(2))


def test_a_rotated_file_is_followed_by_a_new_one(tocsin):
    job = tocsin.start("run", topology(tocsin, FILE))
    job.send({"n": 1})
    job.wait_for(lambda: tocsin.read_rows("out/rows.jsonl"))
    (tocsin.folder / "out/rows.jsonl").rename(tocsin.folder / "old")
    assert job.wait_for(lambda: job.send({"n": 2}) or tocsin.read_rows("out/rows.jsonl"))[0]["n"] == 2
    job.stop()


def test_a_write_error_fails_the_job(tocsin):
    job = tocsin.run("run", topology(tocsin, 'type = "file"\npath = "/dev/full"'), stdin=lines(1), status=1)
    assert "cannot write to /dev/full: No space left" in job.stderr


def test_tcp_keeps_rows_until_the_peer_is_there_and_reconnects(tocsin):
    port = tocsin.reserve_port()
    job = tocsin.start("run", topology(tocsin, f'type = "tcp"\nconnect = "127.0.0.1:{port}"'))
    job.send({"n": 1, "s": "x"})
    job.wait_for_log("cannot connect")
    server = tocsin.listen(port)
    with tocsin.accept(server) as peer, peer.makefile() as received:
        assert received.readline() == lines(1)
    with tocsin.accept(server).makefile() as received:
        job.send({"n": 2, "s": "x"})
        job.process.stdin.close()
        assert received.read() == lines(2)
    job.finish()


def dead_tcp(tocsin):
    port = tocsin.reserve_port()
    return port, f'type = "tcp"\nconnect = "127.0.0.1:{port}"'


def received_in_the_next_run(tocsin, port):
    with tocsin.listen(port) as server:
        job = tocsin.start("run", "job.toml", stdin=subprocess.DEVNULL)
        received = tocsin.accept(server).makefile().read()
    assert "rows left" not in job.finish().stderr
    return received


def test_a_dead_tcp_peer_holds_up_no_checkpoint_and_gets_its_rows_after_a_crash(tocsin):
    port, sink = dead_tcp(tocsin)
    top = 'drain_timeout = "1h"\n' + CHECKPOINT.replace("1h", "5ms")
    job = tocsin.start("run", topology(tocsin, sink, top=top))
    state = tocsin.folder / "state"
    job.wait_for_log("cannot connect")
    job.send({"n": 1, "s": "unsent"})
    job.wait_for(lambda: any(b"unsent\"}" in log.read_bytes() for log in state.glob("tocsin.db/*.log")))
    job.kill()
    assert received_in_the_next_run(tocsin, port) == lines(1, text="unsent")
    # With a row still stored, this would wait for the peer.
    tocsin.run("run", "job.toml")


@pytest.mark.parametrize("chain", ["true", "false"])
def test_a_stop_checkpoints_a_tcp_sink_that_is_full(tocsin, chain):
    port, sink = dead_tcp(tocsin)
    rows = lines(*range(4000), text="y" * 1000)
    tocsin.write("in.jsonl", rows.encode())
    text = tocsin.folder / topology(tocsin, sink, FILE, top=f'chain = {chain}\ndrain_timeout = "1h"\n{CHECKPOINT}')
    text.write_text(text.read_text().replace('"stdin"', '"file"\npath = "in.jsonl"'))
    job = tocsin.start("run", "job.toml")
    # Some 1,030 rows fill it. Where it has an actor of its own, those beyond wait in its pipe.
    job.wait_for(lambda: len(tocsin.read_rows("out/rows.jsonl")) >= (1030 if chain == "true" else 1200))
    log = job.stop().stderr
    assert "rows left for the next run" in log and "dropped" not in log
    assert received_in_the_next_run(tocsin, port) == rows


def test_rows_that_tcp_cannot_keep_are_a_failure(tocsin):
    job = topology(tocsin, dead_tcp(tocsin)[1], top='drain_timeout = "1ms"')
    log = tocsin.run("run", job, stdin=lines(1), status=1).stderr
    assert "waiting for out0" in log and "rows left unwritten: 1" in log


def start_into_a_full_pipe(tocsin, name, sink, rows):
    """Returns once the sink has been given every row."""
    job = topology(tocsin, sink, f'type = "file"\npath = "{name}"', top='drain_timeout = "1ms"')
    running = tocsin.start("run", job, stdout=subprocess.PIPE)
    fcntl.fcntl(running.process.stdout, fcntl.F_SETPIPE_SZ, 4096)
    running.send(*rows.splitlines())
    running.process.stdin.close()
    running.wait_for(lambda: len(tocsin.read_rows(name)) == rows.count("\n"))
    return running


def test_standard_output_has_no_deadline_until_a_stop(tocsin):
    rows = lines(*range(300), text="y" * 1000)
    waiting = [start_into_a_full_pipe(tocsin, "a", STDOUT, rows),
               start_into_a_full_pipe(tocsin, "b", 'type = "file"\npath = "/dev/stdout"', rows)]
    assert "waiting for out0" in start_into_a_full_pipe(tocsin, "c", STDOUT, rows).stop(status=1).stderr
    # They have waited for longer than the one that gave up.
    for job in waiting:
        assert job.process.stdout.read().decode() == rows
        assert "undelivered" not in job.finish().stderr


def test_only_some_sinks_offer_exactly_once(tocsin):
    tocsin.run("check", topology(tocsin, STDOUT + '\ndelivery = "at-least-once"'))
    job = tocsin.run("check", topology(tocsin, STDOUT + '\ndelivery = "exactly-once"'), status=2)
    assert "only file and kafka sinks can be exactly-once" in job.stderr
