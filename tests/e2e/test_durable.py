"""durable = true: the journal, and what a crash does."""
import http.client
import itertools
import json
import threading
from datetime import datetime, timezone

import pytest
import zmq

from network import EPOCH_S, Poster, letters, lines, numbers, start_udp, topology, udp_sender

DURABLE = 'schema = "n INT"\ndurable = true'
# With this no checkpoint is taken until the job is stopped.
RARELY = '[checkpoint]\ndir = "state"\ninterval = "1h"'
OFTEN = '[checkpoint]\ndir = "state"\ninterval = "10ms"'
ORIGINS = "SELECT n, _peer, _arrival FROM events"


def start_http(tocsin, sql="SELECT * FROM events", rest=RARELY, keys=DURABLE):
    port = tocsin.reserve_port()
    job = tocsin.start("run", topology(tocsin, f'type = "http"\nlisten = "{port}"\n{keys}', sql, rest))
    return job, Poster(tocsin, job, port)


def segments(tocsin):
    return sorted((tocsin.folder / "state" / "events.journal").iterdir())


def crash_after(tocsin, *values):
    job, client = start_http(tocsin)
    for n in values:
        assert client.deliver(json.dumps({"n": n}))[0] == 200
    job.kill()


def recover(tocsin, **options):
    job, _ = start_http(tocsin, **options)
    job.wait_for_log("replayed from the journal")
    return job.stop()


@pytest.mark.parametrize("parallelism", [1, 2])
def test_every_acknowledged_record_is_counted_once_across_kills(tocsin, parallelism):
    keys = 'schema = "n INT, weight INT"\ndurable = true'
    sql = "SELECT n, weight, sum(weight) OVER (PARTITION BY n ORDER BY _arrival RANGE INTERVAL 1 DAY PRECEDING) AS seen"
    path = tocsin.folder / "job.toml"
    port, serial, sent, acknowledged = tocsin.reserve_port(), itertools.count(), [], []

    def start(checkpoint):
        topology(tocsin, f'type = "http"\nlisten = "{port}"\n{keys}', f"{sql} FROM events", checkpoint)
        path.write_text(f"parallelism = {parallelism}\n{path.read_text()}")
        return tocsin.start("run", path)

    def send(client):
        while True:
            batch = [next(serial) for _ in range(3)]
            sent.extend(batch)
            try:
                if client.post(lines(*({"n": n, "weight": 1} for n in batch)))[0] == 200:
                    acknowledged.extend(batch)
            except (OSError, http.client.HTTPException):
                return

    for checkpoint in OFTEN, RARELY, RARELY, OFTEN, OFTEN:
        job = start(checkpoint)
        goal = len(acknowledged) + 300
        senders = [threading.Thread(target=send, args=[Poster(tocsin, job, port)], daemon=True) for _ in range(4)]
        for sender in senders:
            sender.start()
        job.wait_for(lambda: len(acknowledged) >= goal)
        job.kill()
        for sender in senders:
            sender.join()

    job = start(OFTEN)
    assert Poster(tocsin, job, port).deliver(lines(*({"n": n, "weight": 0} for n in sent)))[0] == 200
    seen = {row["n"]: row["seen"] for row in job.stop().rows if row["weight"] == 0}
    assert {seen[n] for n in acknowledged} == {1}
    assert set(seen.values()) <= {0, 1}
    assert letters(tocsin) == []
    assert segments(tocsin) == []


def test_each_kind_of_source_replays_with_the_first_arrival_and_peer(tocsin, peer):
    ports = {kind: tocsin.reserve_port() for kind in ("tcp", "http", "zmq")}
    others = "".join(f'[sources.{kind}]\ntype = "{kind}"\n{key} = "{ports[kind]}"\n{DURABLE}\n'
                     for kind, key in [("tcp", "listen"), ("http", "listen"), ("zmq", "bind")])
    sql = " UNION ALL ".join(ORIGINS.replace("events", name) for name in ("events", *ports))

    def start():
        return start_udp(tocsin, lambda udp: topology(tocsin, f"{udp}\n{DURABLE}", sql, others + RARELY))
    job, udp_port = start()
    udp_sender(tocsin, udp_port).send(b'{"n": 1}')
    tocsin.connect(job, ports["tcp"]).sendall(b'{"n": 2}\n{"n": 9')
    Poster(tocsin, job, ports["http"]).deliver('{"n": 3}')
    pusher = peer(zmq.PUSH)
    pusher.connect(f"tcp://127.0.0.1:{ports['zmq']}")
    pusher.send(b'{"n": 4}')
    first = job.wait_for_rows(4)
    job.kill()
    job, _ = start()
    job.wait_for_rows(4)
    assert sorted(job.stop().rows, key=str) == sorted(first, key=str)
    assert letters(tocsin) == []


def test_tcp_replays_from_the_middle_of_a_connection(tocsin):
    port = tocsin.reserve_port()
    source = f'type = "tcp"\nlisten = "{port}"\nformat = "csv"\nmax_record = "50"\n{DURABLE}'
    path = topology(tocsin, source, rest=RARELY)
    job = tocsin.start("run", path)
    client = tocsin.connect(job, port)
    client.sendall(b"x,n\na,1\nb,")
    job.wait_for_rows(1)
    client.sendall(b"2\n" + b"y" * 200)
    job.wait_for_log("too_large")
    client.sendall(b"y,99\nc,3\n")
    job.wait_for_rows(3)
    job.kill()
    job = tocsin.start("run", path)
    job.wait_for_log("replayed from the journal")
    assert numbers(job.stop().rows) == [1, 2, 3]


def test_a_replay_makes_no_row_late_that_was_on_time(tocsin):
    def start():
        keys = 'schema = "ts TIMESTAMP"\nevent_time = "ts"\nidle = "1h"\ndurable = true'
        sql = "SELECT count(*) AS n FROM events GROUP BY window(ts, '1 second')"
        return start_udp(tocsin, lambda udp: topology(tocsin, f"{udp}\n{keys}", sql, RARELY))
    job, port = start()
    slow, fast = udp_sender(tocsin, port), udp_sender(tocsin, port, "127.0.0.2")
    for sender, second in (slow, 0), (fast, 100), (slow, 0), (slow, 1):
        sender.send(json.dumps({"ts": EPOCH_S + second}).encode())
    assert numbers(job.wait_for_rows(1)) == [2]
    job.kill()
    job, _ = start()
    assert numbers(job.wait_for_rows(1))[0] == 2
    job.stop()
    assert letters(tocsin) == []


def test_the_time_between_runs_is_not_taken_for_silence(tocsin):
    crash_after(tocsin, 1)
    alert = """
        [alerts.quiet]
        from = "events"
        by = ["n"]
        absent = "1ms"
        [sinks.pager]
        type = "file"
        path = "pages"
        from = "quiet"
        """
    restarted_at = datetime.now(timezone.utc)
    job, _ = start_http(tocsin, rest=alert + RARELY)
    page = job.wait_for(lambda: tocsin.read_rows("pages"))[0]
    assert datetime.fromisoformat(page["starts_at"]) > restarted_at
    job.stop()


def test_a_full_journal_pushes_back_until_a_checkpoint_trims_it(tocsin):
    keys = f'{DURABLE}\nmax_journal = "1KiB"'
    job, client = start_http(tocsin, keys=keys)
    body = '{"n": 1}'.ljust(600)
    assert [client.post(body)[0] for _ in range(3)] == [200, 200, 429]
    job.wait_for_log("max_journal")
    job.kill()
    job, client = start_http(tocsin, rest=OFTEN, keys=keys)
    assert [client.deliver(body)[0] for _ in range(5)] == [200] * 5
    job.wait_for(lambda: not segments(tocsin))
    assert numbers(job.stop().rows) == [1] * 7


def test_tcp_reads_on_once_a_full_journal_is_trimmed(tocsin):
    port = tocsin.reserve_port()
    job = tocsin.start("run", topology(tocsin, f'type = "tcp"\nlisten = "{port}"\n{DURABLE}\nmax_journal = "1KiB"',
                                       rest=OFTEN))
    tocsin.connect(job, port).sendall(lines(*({"n": n} for n in range(3000))))
    assert numbers(job.wait_for_rows(3000)) == list(range(3000))
    job.stop()


@pytest.mark.parametrize("tear, survivors", [
    (lambda data: data[:-3], [1]),
    (lambda data: data[:len(data) // 2 + 5], [1]),
    (lambda data: data + bytes(100000), [1, 2]),
    (lambda data: b"", []),
], ids=["in_a_payload", "in_a_header", "zeros", "empty"])
def test_a_torn_tail_is_passed_over_in_every_later_run(tocsin, tear, survivors):
    crash_after(tocsin, 1, 2)
    segment, = segments(tocsin)
    segment.write_bytes(tear(segment.read_bytes()))
    crash_after(tocsin, 3)
    assert numbers(recover(tocsin).rows) == survivors + [3]
    assert letters(tocsin) == []


@pytest.mark.parametrize("entry, byte", [(1, 0), (1, 6), (1, -2), (2, -2)])
def test_damage_is_a_dead_letter_and_its_neighbours_replay(tocsin, entry, byte):
    crash_after(tocsin, 0, 1, 2)
    segment, = segments(tocsin)
    data = bytearray(segment.read_bytes())
    starts = [at for at in range(len(data)) if data.startswith(b"\xf7TJ1", at)] + [len(data)]
    data[starts[entry + (byte < 0)] + byte] ^= 0x40
    segment.write_bytes(data)
    assert numbers(recover(tocsin).rows) == [n for n in range(3) if n != entry]
    letter, = letters(tocsin)
    assert f"{segment.name} is damaged" in letter["error"]


def test_a_missing_file_is_reported(tocsin):
    for n in 1, 2, 3:
        crash_after(tocsin, n)
    segments(tocsin)[1].unlink()
    assert numbers(recover(tocsin).rows) == [1, 3]
    assert "missing" in letters(tocsin)[0]["error"]


def test_a_journal_is_replayed_once_even_after_durable_is_turned_off(tocsin):
    crash_after(tocsin, 1)
    assert numbers(recover(tocsin, keys='schema = "n INT"').rows) == [1]
    crash_after(tocsin, 2)
    assert numbers(recover(tocsin).rows) == [2]


def test_nothing_is_acknowledged_that_could_not_be_journalled(tocsin):
    job, client = start_http(tocsin)
    assert client.post(None, method="GET")[0] == 405
    (tocsin.folder / "state" / "events.journal").rmdir()
    assert client.post('{"n": 1}')[0] == 500
    assert "cannot write to the journal" in job.finish(1).stderr


def test_it_needs_a_checkpoint_folder(tocsin):
    path = topology(tocsin, f'type = "http"\nlisten = "{tocsin.reserve_port()}"\n{DURABLE}')
    assert "needs a [checkpoint]" in tocsin.run("run", path, status=2).stderr
