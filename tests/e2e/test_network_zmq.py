"""The zmq source, fed by pyzmq."""
import contextlib
import json

import msgpack
import pytest
import zmq

from network import EPOCH_S, letters, make_keys, numbers, topology


@pytest.fixture
def endpoint(tocsin):
    return f"tcp://127.0.0.1:{tocsin.reserve_port()}"


def start(tocsin, keys, *arguments, schema="n INT", **options):
    return tocsin.start("run", topology(tocsin, f'type = "zmq"\nschema = "{schema}"\n{keys}', *arguments, **options))


@pytest.mark.parametrize("form, dump", [("json", lambda row: json.dumps(row).encode()), ("msgpack", msgpack.packb)])
def test_pull_reads_every_frame_of_a_burst(tocsin, peer, endpoint, form, dump):
    job = start(tocsin, f'bind = "{endpoint}"\nformat = "{form}"\nmax_record = "100"', "SELECT n, _peer FROM events")
    pusher = peer(zmq.PUSH)
    pusher.connect(endpoint)
    pusher.send_multipart([dump({"n": 0}), b"\xc1", dump({"n": 1})])
    pusher.send(dump({"pad": "x" * 200}))
    pusher.send(dump({"n": 2}) + dump({"n": 3}))
    for n in range(4, 5000):
        pusher.send(dump({"n": n}))
    assert job.wait_for_rows(5000) == [{"n": n, "_peer": "127.0.0.1"} for n in range(5000)]
    job.stop()
    assert [(letter["reason"], letter["position"]) for letter in letters(tocsin)] == [
        ("decode", "127.0.0.1"), ("too_large", "127.0.0.1")]


def test_sub_takes_its_topics_and_follows_a_publisher_that_comes_back(tocsin, peer, endpoint):
    job = start(tocsin, f'connect = "{endpoint}"\nsocket = "sub"\ntopics = ["logs"]')
    job.wait_for_log("cannot connect")
    for n in 1, 2:
        with zmq.Context() as context, context.socket(zmq.XPUB) as publisher:
            publisher.linger = 0
            publisher.bind(endpoint)
            job.wait_for(lambda: publisher.poll(10))
            assert publisher.recv() == b"\1logs"
            publisher.send_multipart([b"other", b'{"n": 0}'])
            publisher.send_multipart([b"logs.auth", b'{"n": %d}' % n])
            job.wait_for_rows(n)
        job.wait_for_log("lost the connection")
    assert numbers(job.stop().rows) == [1, 2]
    assert letters(tocsin) == []


def test_it_connects_again_after_a_frame_that_libzmq_refuses(tocsin, peer, endpoint):
    pusher = peer(zmq.PUSH)
    pusher.bind(endpoint)
    job = start(tocsin, f'connect = "{endpoint}"')
    pusher.send(bytes(17 << 20))
    job.wait_for_log("lost the connection")
    job.wait_for(lambda: pusher.send(b'{"n": 1}') or job.rows)
    job.stop()


def test_curve_takes_records_only_from_listed_keys(tocsin, peer, endpoint):
    (server, secret), friend, stranger = make_keys(), make_keys(), make_keys()
    job = start(tocsin, f"bind = '{endpoint}'\ncurve_secret_key = '{secret}'\ncurve_allowed_keys = '{friend[0]}'")
    for keys in (server, stranger), ():
        refused = peer(zmq.PUSH, *keys)
        refused.connect(endpoint)
        with contextlib.suppress(zmq.Again):
            refused.send(b'{"n": 0}', zmq.DONTWAIT)
        job.wait_for_log("curve_allowed_keys" if keys else "handshake")
        refused.close(0)
    pusher = peer(zmq.PUSH, server, friend)
    pusher.connect(endpoint)
    pusher.send(b'{"n": 1}')
    job.wait_for_rows(1)
    assert numbers(job.stop().rows) == [1]
    assert secret not in job.stderr


def test_one_job_feeds_another_over_curve(tocsin, endpoint):
    (server, secret), (client, client_secret) = make_keys(), make_keys()
    tocsin.write("feeder.toml", f"""
        [sources.numbers]
        type = "stdin"
        schema = "n INT"
        [sinks.out]
        type = "zmq"
        from = "numbers"
        format = "msgpack"
        connect = "{endpoint}"
        curve_server_key = '{server}'
        curve_secret_key = '{client_secret}'
        """)
    job = start(tocsin, f"bind = '{endpoint}'\nformat = 'msgpack'\n"
                        f"curve_secret_key = '{secret}'\ncurve_allowed_keys = ['{client}']")
    tocsin.start("run", "feeder.toml").send(*({"n": n} for n in range(100)))
    assert numbers(job.wait_for_rows(100)) == list(range(100))
    job.stop()


def test_backpressure_reaches_the_sender_and_loses_nothing(tocsin, peer, endpoint):
    out = tocsin.reserve_port()
    job = start(tocsin, f'bind = "{endpoint}"', schema="n INT, pad STRING", sink=f'type = "tcp"\nconnect = "{out}"')
    pusher = peer(zmq.PUSH, SNDHWM=10, IMMEDIATE=1)
    pusher.connect(endpoint)
    sent = 0
    while not sent or pusher.poll(200, zmq.POLLOUT):
        pusher.send_json({"n": sent, "pad": "x" * 5000})
        sent += 1
    reader = tocsin.accept(tocsin.listen(out)).makefile("rb")
    assert numbers(json.loads(reader.readline()) for _ in range(sent)) == list(range(sent))
    job.stop()


def test_a_quiet_source_closes_its_last_window(tocsin, peer, endpoint):
    job = start(tocsin, f'bind = "{endpoint}"\nevent_time = "ts"\nidle = "50ms"',
                "SELECT count(*) AS n FROM events GROUP BY window(ts, '1 second')", schema="ts TIMESTAMP")
    pusher = peer(zmq.PUSH)
    pusher.connect(endpoint)
    pusher.send_json([{"ts": EPOCH_S * 1000 + 990}] * 2)
    assert numbers(job.wait_for_rows(1)) == [2]
    job.stop()
