"""`reload` and SIGHUP: what goes on through one, and what a refused one leaves alone."""
import json
import os
import re
import signal
import socket
import subprocess
import threading
import urllib.request
from datetime import datetime
from time import monotonic

import pytest
import zmq

from network import Poster, lines, numbers, start_udp, udp_sender
from receivers import Receiver
from support import PATIENCE_S, json_lines

CHECKPOINT = 'checkpoint = {dir = "state", interval = "50ms"}'
STDIN = 'type = "stdin"'
STDOUT = 'type = "stdout"'
COUNT = "SELECT k, count(*) AS n FROM events GROUP BY k"
either_way = pytest.mark.parametrize("top", ["", CHECKPOINT], ids=["in memory", "checkpointed"])


def write(tocsin, sql="SELECT n FROM events", source=STDIN, top="", sink=STDOUT, rest="", schema="k STRING, n INT"):
    mode = 'mode = "update"' if "GROUP BY" in sql else ""
    tocsin.write("job.toml", f"""{top}
[sources.events]\n{source}\n{f'schema = "{schema}"' if schema else ""}
[queries.result]\nsql = '''{sql}'''\n{mode}
[sinks.out]\nfrom = "result"\n{sink}
{rest}
""")
    return "job.toml"


def sending(kind, port):
    return f'type = "{kind}"\n' + (f'connect = "{port}"' if kind == "tcp" else f'url = "http://127.0.0.1:{port}"')


def write_rules(tocsin, top, heard=None, sink=STDOUT, **limits):
    """Each rule fires for a key whose n is over its limit."""
    rules = "".join(f'alerts.{name} = {{from = "events", by = ["k"], when = "n > {limit}"}}\n'
                    for name, limit in limits.items())
    tocsin.write("job.toml", f'{top}\nsources.events = {{type = "stdin", schema = "k STRING, n INT"}}\n{rules}'
                             f'[sinks.out]\nfrom = {json.dumps(heard or list(limits))}\n{sink}')


def start(tocsin, **options):
    """Returns once commands reach the job."""
    job = tocsin.start("run", "job.toml", **options)
    job.wait_for(lambda: '"uptime"' in tocsin.run("ls", "--json").stdout)
    return job


def reload(tocsin, *arguments, status=0):
    return tocsin.run("reload", "job", *arguments, status=status)


def stats(tocsin):
    return json.loads(tocsin.run("stats", "job", "--json").stdout)


def answer(job, *records):
    """The row that the last of them gives."""
    count = len(job.rows)
    job.send(*records)
    return job.wait_for_rows(count + 1)[-1]


@either_way
def test_no_record_is_lost_or_repeated_through_reloads_under_load(tocsin, top):
    port = tocsin.reserve_port()
    source = f'type = "tcp"\nlisten = "{port}"'
    write(tocsin, COUNT, source, top)
    job = start(tocsin)
    sender, done, sent = tocsin.connect(job, port), threading.Event(), []

    def send():
        while not done.wait(0.002):
            sender.sendall(lines(*({"k": f"k{key}", "n": 1} for key in range(20))))
            sent.append(1)
    thread = threading.Thread(target=send)
    thread.start()
    try:
        for turn, layout in enumerate(["", "", "parallelism = 3", "parallelism = 3", "chain = false", ""]):
            job.wait_for_rows(len(job.rows) + 1)
            write(tocsin, COUNT.replace("GROUP", f"WHERE n > -{turn // 2} GROUP"), source, f"{layout}\n{top}")
            reload(tocsin)
    finally:
        done.set()
        thread.join()
    job.wait_for_rows(20 * len(sent))
    assert stats(tocsin)["nodes"]["result"]["in"] == 20 * len(sent)
    rows = job.stop().rows
    for key in range(20):
        assert [row["n"] for row in rows if row["k"] == f"k{key}"] == list(range(1, len(sent) + 1))


def test_a_crash_after_a_reload_resumes_what_it_kept(tocsin):
    write(tocsin, COUNT, top=CHECKPOINT.replace("50ms", "1h"))
    job = start(tocsin)
    answer(job, {"k": "a"})
    write(tocsin, COUNT + " HAVING count(*) > 0", top=CHECKPOINT)
    reload(tocsin)
    job.kill()
    assert tocsin.run("run", "job.toml", stdin='{"k": "a"}\n').rows == [{"k": "a", "n": 2}]


def test_a_connection_keeps_its_header_and_half_a_line_and_gives_a_new_column(tocsin):
    port = tocsin.reserve_port()
    source = f'type = "tcp"\nlisten = "{port}"\nformat = "csv"'
    write(tocsin, source=source)
    job = start(tocsin)
    sender = tocsin.connect(job, port)
    sender.sendall(b"extra,n,k\nx,1,a\ny,2")
    job.wait_for_rows(1)
    write(tocsin, "SELECT *, _peer FROM events", source + "\nmax_connections = 1",
          schema="extra STRING, k STRING, n INT")
    reload(tocsin)
    sender.sendall(b"2,b\n")
    address = "127.0.0.1:%d" % sender.getsockname()[1]
    assert job.wait_for_rows(2)[1] == {"extra": "y", "k": "b", "n": 22, "_peer": address}


def test_a_renamed_source_takes_over_the_port_or_gives_it_back(tocsin):
    port, taken = tocsin.reserve_port(), tocsin.listen().getsockname()[1]

    def listen(**ports):
        tocsin.write("job.toml", f'sinks.out = {{type = "stdout", from = {json.dumps(list(ports))}}}\n' + "".join(
            f'sources.{name} = {{type = "tcp", listen = "{at}", schema = "n INT"}}\n' for name, at in ports.items()))
    listen(old=port)
    job = start(tocsin)
    for n, others in enumerate([{"twin": f"127.0.0.1:{port}"}, {"far": taken}, {}], 1):
        listen(new=port, **others)
        reload(tocsin, status=1 if others else 0)
        tocsin.connect(job, port).sendall(lines({"n": n}))
        assert job.wait_for_rows(n)[-1] == {"n": n}
    assert "3 records" in job.stop().stderr


def test_standard_input_keeps_half_a_line_and_still_ends_the_job(tocsin):
    write(tocsin)
    job = start(tocsin)
    job.process.stdin.write(b'{"n": 1}\n{"k": "a", "n"')
    job.process.stdin.flush()
    job.wait_for_rows(1)
    write(tocsin, "SELECT k FROM events")
    assert "reloaded" in reload(tocsin).stdout
    job.send(": 2}")
    job.process.stdin.close()
    assert job.finish().rows == [{"n": 1}, {"k": "a"}]
    assert "2 records" in job.stderr


def test_a_paused_job_stays_paused_and_its_datagrams_wait(tocsin):
    job, port = start_udp(tocsin, lambda source: write(tocsin, source=source))
    job.wait_for_log("in memory only")
    tocsin.run("pause", "job")
    udp_sender(tocsin, port).send(b'{"k": "a", "n": 1}')
    write(tocsin, "SELECT k FROM events", f'type = "udp"\nlisten = "{port}"')
    reload(tocsin)
    now = stats(tocsin)
    assert now["paused"] and now["nodes"]["events"]["in"] == 0
    tocsin.run("resume", "job")
    assert job.wait_for_rows(1) == [{"k": "a"}]


def test_an_http_connection_outlives_a_change_of_the_token_in_a_file(tocsin):
    port = tocsin.reserve_port()
    tocsin.write("token", "first")
    write(tocsin, source=f'type = "http"\nlisten = "{port}"\ntoken = "${{file:token}}"')
    poster = Poster(tocsin, start(tocsin), port)
    assert poster.post(b'{"n": 1}', {"Authorization": "Bearer first"})[0] == 200
    tocsin.write("token", "second")
    reload(tocsin)
    for token, status in ("first", 401), ("second", 200):
        assert poster.post(b'{"n": 2}', {"Authorization": f"Bearer {token}"})[0] == status


def test_zmq_sockets_at_both_ends_keep_their_peers(tocsin, peer):
    inlet, outlet = (f"tcp://127.0.0.1:{tocsin.reserve_port()}" for _ in range(2))
    ends = {"source": f'type = "zmq"\nbind = "{inlet}"', "sink": f'type = "zmq"\nbind = "{outlet}"'}
    write(tocsin, **ends)
    job = start(tocsin)
    job.wait_for_log("in memory only")
    pusher, puller = peer(zmq.PUSH, RECONNECT_IVL=-1), peer(zmq.PULL, RECONNECT_IVL=-1)
    pusher.connect(inlet)
    puller.connect(outlet)
    for factor in 1, 10:
        write(tocsin, f"SELECT n * {factor} AS n FROM events", **ends)
        reload(tocsin)
        pusher.send_json({"n": 1})
        assert puller.recv_json() == {"n": factor}


@either_way
def test_a_followed_file_and_a_sinks_connection_go_on(tocsin, top):
    server, log = tocsin.listen(), tocsin.write("in.jsonl", b'{"n": 1}\n{"n"')
    ends = {"source": 'type = "file"\npath = "in.jsonl"\nfollow = true', "top": top,
            "sink": f'type = "tcp"\nconnect = "127.0.0.1:{server.getsockname()[1]}"'}
    write(tocsin, **ends)
    start(tocsin)
    with tocsin.accept(server).makefile() as received:
        assert json.loads(received.readline()) == {"n": 1}
        write(tocsin, "SELECT n + 1 AS n FROM events", **ends)
        reload(tocsin)
        with log.open("ab") as appended:
            appended.write(b": 2}\n")
        assert json.loads(received.readline()) == {"n": 3}


def test_a_kafka_source_goes_on_from_where_it_was(tocsin, any_kafka):
    topic = any_kafka.topic()
    source = f'type = "kafka"\nbrokers = "{any_kafka.address}"\ntopics = ["{topic}"]'
    write(tocsin, source=source)
    job = start(tocsin)
    for n, keys in enumerate(["", "", 'discover = "1s"']):
        write(tocsin, f"SELECT n{', k' * (n > 0)} FROM events", f"{source}\n{keys}")
        reload(tocsin)
        any_kafka.produce(topic, [{"k": "a", "n": n}])
        job.wait_for_rows(n + 1)
    assert job.stop().rows == [{"n": 0}, {"n": 1, "k": "a"}, {"n": 2, "k": "a"}]


def test_an_exactly_once_kafka_sink_repeats_nothing(tocsin, kafka):
    topic, log = kafka.topic(), tocsin.write("in.jsonl", b"")
    source = 'type = "file"\npath = "in.jsonl"\nfollow = true'
    sink = f'type = "kafka"\nbrokers = "{kafka.address}"\ntopic = "{topic}"\ndelivery = "exactly-once"'
    write(tocsin, source=source, top=CHECKPOINT, sink=sink)
    job = start(tocsin)
    for n, keys in enumerate(["", "", 'properties = {"linger.ms" = "1"}', None]):
        with log.open("ab") as appended:
            appended.write(lines({"n": n}))
        if keys is not None:
            write(tocsin, source=source, top=CHECKPOINT, sink=f"{sink}\n{keys}")
            reload(tocsin)
    job.wait_for(lambda: 3 in numbers(kafka.rows(topic)))
    job.stop()
    assert numbers(kafka.rows(topic)) == [0, 1, 2, 3]


@either_way
def test_an_edited_rule_keeps_its_firing_and_a_new_one_starts(tocsin, top):
    write_rules(tocsin, top, high=5)
    job = start(tocsin)
    fired = answer(job, {"k": "a", "n": 6})
    write_rules(tocsin, top, high=3, huge=100)
    reload(tocsin)
    assert stats(tocsin)["nodes"]["high"]["firing"] == 1
    resolved = answer(job, {"k": "a", "n": 4}, {"k": "a", "n": 3})
    assert (resolved["status"], resolved["id"], resolved["row"]["n"]) == ("resolved", fired["id"], 3)
    job.send({"k": "b", "n": 200})
    assert sorted(row["alert"] for row in job.wait_for_rows(4)[2:]) == ["high", "huge"]
    assert "3 alerts raised" in job.stop().stderr


@either_way
@pytest.mark.parametrize("remaining", [{"low": 9}, {"low": 9, "high": 5}], ids=["removed", "unheard"])
def test_a_rule_that_leaves_a_sink_is_resolved_there(tocsin, top, remaining):
    write_rules(tocsin, top, low=9, high=5)
    job = start(tocsin)
    fired = answer(job, {"k": "a", "n": 6})
    write_rules(tocsin, top, ["low"], **remaining)
    assert "high: its firing alerts are resolved at 'out': 1" in reload(tocsin).stderr
    reload(tocsin)
    assert [(row["id"], row["status"]) for row in job.stop().rows[1:]] == [(fired["id"], "resolved")]


def test_with_no_checkpoint_alertmanager_is_still_reminded_until_a_reset(tocsin):
    with Receiver() as receiver:
        write_rules(tocsin, "", sink=f'type = "alertmanager"\nurl = "{receiver.url}"\nresend = "1s"', high=5)
        job = start(tocsin)
        job.send({"k": "a", "n": 6})
        job.wait_for(lambda: receiver.accepted)
        reload(tocsin)
        count = len(receiver.accepted)
        job.wait_for(lambda: len(receiver.accepted) > count)
        assert "left to lapse" not in job.stderr
        reload(tocsin, "--reset-state", "high")
        job.wait_for_log("1 firing is left to lapse")


@either_way
def test_an_added_aggregate_keeps_the_others_within_a_small_budget(tocsin, top):
    keys, budget = 3000, '[state]\nmemory = "64KiB"'
    write(tocsin, COUNT, top=top, rest=budget)
    job = start(tocsin)
    for turn, more in enumerate(["", ", sum(n) AS total", ", sum(n) AS total, max(n) AS most"], 1):
        write(tocsin, COUNT.replace(" FROM", f"{more} FROM"), top=top, rest=budget)
        reload(tocsin)
        job.send(*({"k": str(key), "n": 5} for key in range(keys)))
        job.wait_for_rows(turn * keys)
    assert job.rows[-keys:] == [{"k": str(key), "n": 3, "total": 10, "most": 5} for key in range(keys)]


@pytest.mark.parametrize("time", ["", 'event_time = "ts"\nidle = "10ms"'], ids=["arrival", "event time"])
def test_a_newly_expected_key_counts_from_the_reload(tocsin, time):
    tocsin.write("hosts.csv", "k\nold\n")
    tocsin.write("job.toml", f"""
        tables.hosts = {{path = "hosts.csv"}}
        alerts.silent = {{from = "events", by = ["k"], absent = "400ms", expect = "hosts"}}
        sinks.out = {{type = "stdout", from = "silent"}}
        [sources.events]
        type = "tcp"
        listen = "{tocsin.reserve_port()}"
        schema = "k STRING, ts TIMESTAMP"\n{time}
    """)
    job = start(tocsin)
    first = datetime.fromisoformat(job.wait_for_rows(1)[0]["starts_at"])
    # Nothing has a deadline now, so the watermark stands still while the clock goes on.
    seen_at = monotonic()
    job.wait_for(lambda: monotonic() - seen_at > 1)
    tocsin.write("hosts.csv", "k\nold\nnew\n")
    reload(tocsin)
    second = job.wait_for_rows(2)[1]
    assert second["labels"] == {"k": "new"}
    assert (datetime.fromisoformat(second["starts_at"]) - first).total_seconds() > 1.2 or "deadlines move" in job.stderr
    assert len(job.stop().rows) == 2


@either_way
def test_what_is_refused_changes_nothing(tocsin, top):
    port, taken = tocsin.reserve_port(), tocsin.listen().getsockname()[1]
    source, sink = f'type = "tcp"\nlisten = "{port}"', 'type = "file"\npath = "out.jsonl"'
    good = {"sql": COUNT, "source": source, "top": top, "sink": sink}
    write(tocsin, **good)
    job = start(tocsin)
    sender = tocsin.connect(job, port)
    regrouped = "SELECT n, count(*) AS c FROM events GROUP BY n"
    for count, (edit, flags, status, words) in enumerate([
        ({"sql": "SELECT kk FROM events"}, [], 2, ":17: error: no column named `kk`"),
        ({"sql": regrouped}, [], 2, "--reset-state result"),
        ({}, ["--reset-state", "reslt"], 2, "did you mean 'result'?"),
        ({"top": f'name = "other"\n{top}'}, [], 2, "`name` has changed"),
        ({"top": 'checkpoint.dir = "elsewhere"'}, [], 2, "`dir` under [checkpoint] has changed"),
        ({"source": f'type = "tcp"\nlisten = "{taken}"', "sql": regrouped}, ["--reset-state", "result"], 1, "in use"),
        ({"sink": 'type = "file"\npath = "job.toml/out"', "sql": "SELECT k FROM events"}, [], 1, "cannot write to"),
        ({"rest": f'[metrics]\nlisten = "{taken}"'}, [], 1, "[metrics]"),
    ], 1):
        write(tocsin, **{**good, **edit})
        assert words in reload(tocsin, *flags, status=status).stderr and words in job.stderr
        sender.sendall(lines({"k": "a"}))
        job.wait_for(lambda: numbers(tocsin.read_rows("out.jsonl")) == list(range(1, count + 1)))
    assert "discarded" not in job.stop().stderr and not (tocsin.folder / "elsewhere").exists()
    if top:
        write(tocsin, **good)
        job = start(tocsin)
        tocsin.connect(job, port).sendall(lines({"k": "a"}))
        job.wait_for(lambda: numbers(tocsin.read_rows("out.jsonl"))[count:] == [count + 1])


@either_way
def test_reset_state_discards_only_that_node(tocsin, top):
    other = f'[queries.other]\nsql = "{COUNT}"\nmode = "update"\n'
    other += '[sinks.log]\ntype = "file"\npath = "log"\nfrom = "other"'
    write(tocsin, COUNT, top=top, rest=other)
    job = start(tocsin)
    answer(job, {"k": "a"})
    reload(tocsin, "--reset-state", "RESULT")
    assert answer(job, {"k": "a"}) == {"k": "a", "n": 1}
    job.wait_for(lambda: numbers(tocsin.read_rows("log")) == [1, 2])


def test_sighup_reloads_and_logs_a_refusal(tocsin):
    previous = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    try:
        write(tocsin)
        job = start(tocsin)
    finally:
        signal.signal(signal.SIGHUP, previous)
    write(tocsin, "SELECT nn FROM events")
    job.process.send_signal(signal.SIGHUP)
    job.wait_for_log("error: not reloaded")
    assert "job.toml:5:17: error" in job.stderr and answer(job, {"n": 1}) == {"n": 1}
    assert stats(tocsin)["reload_refused"]
    write(tocsin, "SELECT -n AS n FROM events")
    job.process.send_signal(signal.SIGHUP)
    job.wait_for_log("info: reloaded job.toml")
    assert answer(job, {"n": 1}) == {"n": -1}
    assert [stats(tocsin)[key] for key in ("reloads", "reload_refused")] == [1, False]


@pytest.mark.parametrize("top, status", [("", 0), (CHECKPOINT, 1)], ids=["in memory", "checkpointed"])
def test_a_reload_behind_a_stuck_reader_returns_and_loses_no_row(tocsin, top, status):
    source = 'type = "rate"\nrows_per_second = 1000000\nlimit = 200000'
    write(tocsin, "SELECT value AS n FROM events", source, f'drain_timeout = "1s"\n{top}', schema="")
    job = start(tocsin, stdout=subprocess.PIPE)
    job.wait_for(lambda: stats(tocsin)["nodes"]["out"]["queued_bytes"] >= 1 << 20)
    assert ("to be written by out" in reload(tocsin, status=status).stderr) == bool(status)
    assert numbers(json_lines(job.process.stdout.read().decode())) == list(range(200000))
    job.finish()


@either_way
@pytest.mark.parametrize("kind", ["webhook", "tcp"])
def test_rows_that_wait_for_a_dead_receiver_go_to_its_new_address(tocsin, top, kind):
    write(tocsin, top=top, sink=sending(kind, tocsin.reserve_port()))
    job = start(tocsin)
    job.send({"n": 1}, {"n": 2})
    job.wait_for(lambda: stats(tocsin)["nodes"]["out"]["queued"] == 2)
    with Receiver() as receiver:
        server = tocsin.listen()
        write(tocsin, top=top, sink=sending(kind, server.getsockname()[1] if kind == "tcp" else receiver.server_port))
        reload(tocsin)
        job.send({"n": 3})
        job.process.stdin.close()
        log = job.finish().stderr
        received = receiver.accepted if kind == "webhook" else json_lines(tocsin.accept(server).makefile().read())
    assert numbers(received) == [1, 2, 3] and not re.search("dropped|undelivered|left", log)


@pytest.mark.parametrize("kind", ["webhook", "tcp"])
def test_removing_a_sink_that_has_rows_says_so(tocsin, kind):
    write(tocsin, rest=f'[sinks.far]\nfrom = "result"\n{sending(kind, tocsin.reserve_port())}')
    job = start(tocsin)
    answer(job, {"n": 1})
    write(tocsin)
    assert "far: its undelivered rows are lost: 1" in reload(tocsin).stderr


def test_counters_and_a_tap_go_on_and_a_removed_port_is_freed(tocsin):
    port, extra = tocsin.reserve_port(), tocsin.reserve_port()

    def counters():
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{port}/metrics", timeout=PATIENCE_S) as response:
            found = re.findall(r'^(\w+_(?:total|count)\{.*node="(?:events|result|out)".*\}) (\S+)$',
                               response.read().decode(), re.M)
        return {name: float(value) for name, value in found}
    write(tocsin, rest=f'[metrics]\nlisten = "{port}"\n'
                       f'[sources.more]\ntype = "tcp"\nlisten = "{extra}"\nformat = "text"')
    job = start(tocsin)
    tap = tocsin.start("tap", "job", "result")
    tap.wait_for(lambda: answer(job, {"n": 1}, "bad") and tap.rows)
    before = counters()
    write(tocsin, "SELECT k FROM events", rest=f'[metrics]\nlisten = "{port}"\ntimeout = "1m"')
    reload(tocsin)
    after = counters()
    assert any(before.values()) and all(after[name] >= value for name, value in before.items())
    tap.wait_for(lambda: answer(job, {"k": "a"}) and {"k": "a"} in tap.rows)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", extra))
    job.stop()
    assert "was reloaded" in tap.finish().stderr


def test_reloads_that_come_together_are_all_answered_and_leave_nothing_open(tocsin):
    write(tocsin, COUNT, top=CHECKPOINT)
    job = start(tocsin)
    answer(job, {"k": "a"})
    threads = len(os.listdir(f"/proc/{job.process.pid}/task"))
    for command in [tocsin.start(order, "job") for order in ["reload", "checkpoint", "reload", "resume"] * 3]:
        command.finish()
    assert answer(job, {"k": "a"})["n"] == 2
    # LevelDB may have started one.
    job.wait_for(lambda: len(os.listdir(f"/proc/{job.process.pid}/task")) <= threads + 1)
    job.stop()
