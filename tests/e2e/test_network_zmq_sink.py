"""The zmq sink, read by pyzmq."""
import json

import msgpack
import pytest
import zmq

from network import make_keys, numbers, topology

INPUT = 'type = "stdin"\nschema = "n INT"'


def start(tocsin, keys, sql="SELECT * FROM events"):
    return tocsin.start("run", topology(tocsin, INPUT, sql, sink=f'type = "zmq"\n{keys}'))


def await_subscription(job, *subscribers):
    """Publishes rows with n = -1 until each subscriber has had one."""
    job.wait_for(lambda: job.send({"n": -1}) or all(subscriber.poll(10) for subscriber in subscribers))


def receive_number(subscriber):
    while (number := subscriber.recv_json()["n"]) < 0:
        continue
    return number


@pytest.mark.parametrize("form, load", [("json", json.loads), ("msgpack", msgpack.unpackb)])
def test_push_waits_for_a_peer_and_delivers_every_row_before_the_end(tocsin, peer, form, load):
    port = tocsin.reserve_port()
    tocsin.write("in.jsonl", [{"n": n} for n in range(3000)])
    job = tocsin.start("run", topology(tocsin, 'type = "file"\npath = "in.jsonl"\nschema = "n INT"',
                                       "SELECT n, repeat('x', 1000) AS pad FROM events",
                                       sink=f'type = "zmq"\nconnect = "tcp://127.0.0.1:{port}"\nformat = "{form}"'))
    job.wait_for_log("cannot connect")
    puller = peer(zmq.PULL)
    puller.bind(f"tcp://127.0.0.1:{port}")
    assert numbers(load(puller.recv()) for _ in range(3000)) == list(range(3000))
    assert "unwritten" not in job.finish().stderr


def test_pub_sends_its_topic_and_counts_rows_that_nobody_wants(tocsin, peer):
    port = tocsin.reserve_port()
    job = start(tocsin, f'bind = "{port}"\nsocket = "pub"\ntopic = "alerts"')
    other = peer(zmq.SUB, SUBSCRIBE=b"metrics")
    other.connect(f"tcp://127.0.0.1:{port}")
    job.send({"n": 0})
    job.wait_for_log("no subscriber")
    subscriber = peer(zmq.SUB, SUBSCRIBE=b"al")
    subscriber.connect(f"tcp://127.0.0.1:{port}")
    await_subscription(job, subscriber)
    assert subscriber.recv_multipart() == [b"alerts", b'{"n":-1}']
    job.stop()


def test_pub_leaves_a_stuck_subscriber_behind_and_says_so(tocsin, peer):
    endpoint = f"tcp://127.0.0.1:{tocsin.reserve_port()}"
    job = start(tocsin, f'bind = "{endpoint}"\nsocket = "pub"', "SELECT n, repeat('x', 8000) AS pad FROM events")
    stuck, lively = peer(zmq.SUB, SUBSCRIBE=b"", RCVHWM=1, RCVBUF=4096), peer(zmq.SUB, SUBSCRIBE=b"")
    stuck.connect(endpoint)
    lively.connect(endpoint)
    await_subscription(job, stuck, lively)
    batch = range(200)
    for _ in range(1000):
        was_reported = "not keeping up" in job.stderr
        job.send(*({"n": n} for n in batch))
        assert [receive_number(lively) for _ in batch] == list(batch)
        if was_reported:
            break
    assert was_reported


def test_curve_gives_rows_only_to_listed_keys(tocsin, peer):
    (server, secret), friend, stranger = make_keys(), make_keys(), make_keys()
    endpoint = f"tcp://127.0.0.1:{tocsin.reserve_port()}"
    job = start(tocsin, f"bind = '{endpoint}'\ncurve_secret_key = '{secret}'\ncurve_allowed_keys = ['{friend[0]}']")
    job.send(*({"n": n} for n in range(10)))
    peer(zmq.PULL, server, stranger).connect(endpoint)
    job.wait_for_log("not in curve_allowed_keys")
    puller = peer(zmq.PULL, server, friend)
    puller.connect(endpoint)
    assert [receive_number(puller) for _ in range(10)] == list(range(10))
    assert secret not in job.stop().stderr + tocsin.run("explain", "job.toml").stdout


def test_ipc_bind_takes_over_only_an_abandoned_socket(tocsin, peer, tmp_path_factory):
    path = tmp_path_factory.mktemp("ipc") / "s"
    keys = f'bind = "ipc://{path}"'
    path.write_text("precious")
    assert "not a socket" in start(tocsin, keys).finish(1).stderr
    assert path.read_text() == "precious"
    path.unlink()

    def deliver_one(job):
        puller = peer(zmq.PULL)
        puller.connect(f"ipc://{path}")
        job.send({"n": 1})
        assert receive_number(puller) == 1
        puller.close()
        return job
    first = deliver_one(start(tocsin, keys))
    assert "another program" in start(tocsin, keys).finish(1).stderr
    first.kill()
    deliver_one(start(tocsin, keys)).stop()
    assert not path.exists()


@pytest.mark.parametrize("keys, message", [
    ("", "either connect or bind"),
    ("bind = 'inproc://x'", "an endpoint is"),
    ("bind = 'ipc://relative'", "absolute"),
    ("connect = 'tcp://*:1'", "goes with bind"),
    ("bind = '1'\ntopic = 't'", "goes with socket"),
    ("bind = '1'\ncurve_secret_key = 's3cr3t'", "40 characters"),
    ("bind = '1'\ncurve_allowed_keys = ['KEY']", "needs bind and curve_secret_key"),
    ("bind = '1'\ncurve_secret_key = 'KEY'\ncurve_allowed_keys = []", "empty list"),
    ("bind = '1'\ncurve_server_key = 'KEY'", "is the server"),
    ("connect = '1'\ncurve_secret_key = 'KEY'", "curve_server_key"),
])
def test_keys_that_make_no_sense_are_refused(tocsin, keys, message):
    key = make_keys()[1]
    job = tocsin.run("check", topology(tocsin, INPUT, sink='type = "zmq"\n' + keys.replace("KEY", key)), status=2)
    assert message in job.stderr
    assert key not in job.stderr and "s3cr3t" not in job.stderr
