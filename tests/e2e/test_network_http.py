"""The http source."""
import contextlib
import json
import threading

import msgpack
import pytest

from network import EPOCH_S, Poster, letters, lines, numbers, topology

TOKEN = "s3cr3t-t0ken"


def start(tocsin, keys='schema = "n INT"', *arguments, **options):
    port = tocsin.reserve_port()
    job = tocsin.start("run", topology(tocsin, f'type = "http"\nlisten = "{port}"\n{keys}', *arguments, **options))
    return job, port


def accepted(count):
    return 200, {"accepted": count, "refused": 0}


def is_closed(connection):
    try:
        return connection.recv(1) == b""
    except ConnectionError:
        return True


def test_a_body_is_an_object_an_array_or_lines(tocsin):
    job, port = start(tocsin, 'schema = "n INT"', "SELECT n, _peer FROM events")
    client = Poster(tocsin, job, port)
    assert client.post(json.dumps({"n": 0}, indent=2)) == accepted(1)
    assert client.post('[{"n": 1},\n {"n": 2}]') == accepted(2)
    assert client.post("") == accepted(0)
    assert client.post(iter([b'{"n": 3}\n{"n"', b': 4}'])) == accepted(2)
    assert client.deliver(lines(*({"n": n} for n in range(5, 30000)))) == accepted(29995)
    assert job.wait_for_rows(30000) == [{"n": n, "_peer": client.peer} for n in range(30000)]
    job.stop()


@pytest.mark.parametrize("form, body", [
    ("csv", b"x,n\r\na,1\r\nb,2"),
    ("logfmt", b"n=1\nn=2\n"),
    ("msgpack", msgpack.packb({"n": 1}) + msgpack.packb({"n": 2})),
])
def test_each_body_is_read_afresh_in_the_sources_format(tocsin, form, body):
    job, port = start(tocsin, f'format = "{form}"\nschema = "n INT"')
    client = Poster(tocsin, job, port)
    assert [client.post(body), client.post(body)] == [accepted(2)] * 2
    assert numbers(job.wait_for_rows(4)) == [1, 2, 1, 2]
    job.stop()


def test_the_answer_counts_the_records_that_became_dead_letters(tocsin):
    job, port = start(tocsin, 'schema = "n INT"\nmax_record = "40"')
    client = Poster(tocsin, job, port)
    status, answer = client.post(lines({"n": 1}, {"n": "two"}, {"pad": "x" * 50}, {"n": 4}))
    assert (status, answer["accepted"], answer["refused"]) == (200, 2, 2)
    assert answer["error"].startswith("record 2: ")
    status, answer = client.post(b'{"n": \xff')
    assert (status, answer["accepted"], answer["refused"]) == (400, 0, 1)
    assert numbers(job.stop().rows) == [1, 4]
    assert [(letter["reason"], letter["position"]) for letter in letters(tocsin)] == [
        ("decode", f"{client.peer}, record 2"), ("too_large", f"{client.peer}, record 3"),
        ("decode", f"{client.peer}, record 1")]


def test_only_the_token_opens_it_and_is_never_shown(tocsin):
    job, port = start(tocsin, f'schema = "n INT"\ntoken = "{TOKEN}"')
    client = Poster(tocsin, job, port)
    for given in None, "Bearer ", f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", TOKEN:
        assert client.post('{"n": 0}', given and {"Authorization": given})[0] == 401
        assert client.headers["WWW-Authenticate"] == "Bearer"
    assert client.post('{"n": 1}', {"Authorization": f"bearer {TOKEN}"}) == accepted(1)
    assert numbers(job.stop().rows) == [1]
    assert "401" in job.stderr
    assert TOKEN[:-1] not in job.stderr + tocsin.run("explain", "job.toml").stdout


@pytest.mark.parametrize("token", ["", "two s3cr3ts"])
def test_a_token_that_no_header_could_carry_is_refused(tocsin, token):
    job = tocsin.run("check", topology(tocsin, f'type = "http"\nlisten = "1"\nformat = "text"\ntoken = "{token}"'),
                     status=2)
    assert "a token is" in job.stderr and "s3cr3t" not in job.stderr


def test_a_request_that_cannot_be_used_is_refused_whole(tocsin):
    job, port = start(tocsin, 'schema = "n INT"\nmax_body = "100"')
    client = Poster(tocsin, job, port)
    row = b'{"n": 0}\n'
    assert client.post(None, method="GET")[0] == 405
    assert client.post(row, {"Content-Encoding": "gzip"})[0] == 415
    assert client.post(row, {"Origin": "http://page.test"})[0] == 403
    assert client.post(row * 100000)[0] == 413
    assert client.post(iter([row] * 12))[0] == 413
    asking = tocsin.connect(job, port)
    asking.sendall(b"POST / HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\nContent-Length: 101\r\n\r\n")
    assert asking.makefile("rb").readline().startswith(b"HTTP/1.1 413")
    assert client.post('{"n": 1}'.ljust(100)) == accepted(1)
    assert numbers(job.stop().rows) == [1]


def test_surplus_connections_are_turned_away_until_one_leaves(tocsin):
    job, port = start(tocsin, 'schema = "n INT"\nmax_connections = 1\ntimeout = "1h"')
    first = Poster(tocsin, job, port)
    assert first.post("{}") == accepted(1)
    assert is_closed(tocsin.connect(job, port))
    job.wait_for_log("max_connections")
    first.connection.close()

    def attempt():
        try:
            return Poster(tocsin, job, port).post("{}")
        except ConnectionError:
            return None
    assert job.wait_for(attempt) == accepted(1)
    job.stop()


def test_a_trickle_does_not_outlast_the_timeout(tocsin):
    job, port = start(tocsin, 'schema = "n INT"\ntimeout = "200ms"')
    silent, slow = tocsin.connect(job, port), tocsin.connect(job, port)

    def is_cut_off(piece=b" "):
        try:
            slow.sendall(piece)
        except ConnectionError:
            return True
        return False
    is_cut_off(b'POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 1000000\r\n\r\n{"n": 1}\n')
    job.wait_for(is_cut_off)
    assert is_closed(silent)
    assert job.stop().rows == []


def test_a_body_that_is_cut_off_gives_no_rows(tocsin):
    job, port = start(tocsin, 'schema = "n INT"\ntimeout = "200ms"')

    def send_half():
        with tocsin.connect(job, port) as client, contextlib.suppress(ConnectionError):
            client.sendall(b'POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 100\r\n\r\n{"n": 1}\n')
    job.wait_for(lambda: send_half() or "none of it was taken" in job.stderr)
    assert job.stop().rows == []


def test_backpressure_is_429_and_loses_nothing_that_was_accepted(tocsin):
    out = tocsin.reserve_port()
    job, port = start(tocsin, 'schema = "n INT, pad STRING"', sink=f'type = "tcp"\nconnect = "{out}"')
    client = Poster(tocsin, job, port)
    taken = 0
    while (answer := client.post(json.dumps({"n": taken, "pad": "x" * 100000}))) == accepted(1):
        taken += 1
    assert (answer[0], answer[1]["accepted"], client.headers["Retry-After"]) == (429, 0, "1")
    received = []
    reader = tocsin.accept(tocsin.listen(out)).makefile("rb")
    thread = threading.Thread(target=lambda: received.extend(map(json.loads, reader)), daemon=True)
    thread.start()
    assert client.deliver(json.dumps({"n": taken})) == accepted(1)
    job.stop()
    thread.join()
    assert numbers(received) == list(range(taken + 1))


def test_a_quiet_source_closes_its_last_window(tocsin):
    job, port = start(tocsin, 'schema = "ts TIMESTAMP"\nevent_time = "ts"\nidle = "50ms"',
                      "SELECT count(*) AS n FROM events GROUP BY window(ts, '1 second')")
    assert Poster(tocsin, job, port).post(lines(*[{"ts": EPOCH_S * 1000 + 990}] * 2)) == accepted(2)
    assert numbers(job.wait_for_rows(1)) == [2]
    job.stop()
