"""The udp source."""
import json
import os
import re
import signal
import time

import pytest

from network import EPOCH_S, letters, lines, numbers, start_udp, topology, udp_sender

COUNTS = "SELECT unix_millis(window.start) AS start, count(*) AS n FROM events GROUP BY window(ts, '1 second')"
TIMED = 'schema = "ts TIMESTAMP"\nevent_time = "ts"'
HEALTH = '[sinks.health]\ntype = "file"\npath = "health.jsonl"\nfrom = "_health"'


def start(tocsin, keys, *arguments, **options):
    return start_udp(tocsin, lambda udp: topology(tocsin, f"{udp}\n{keys}", *arguments, **options))


def dropped(job):
    totals = re.findall(r"and ([\d,]+) in all", job.stderr)
    return int(totals[-1].replace(",", "")) if totals else 0


def test_a_datagram_holds_records_and_bad_ones_are_dead_letters_with_their_peer(tocsin):
    job, port = start(tocsin, 'schema = "n INT"\nmax_record = "100"', "SELECT n, _peer FROM events")
    sender = udp_sender(tocsin, port)
    peer = "127.0.0.1:%d" % sender.getsockname()[1]
    for datagram in (b'{"n": 1}', b"", b'{"n": ', b'{"n": 0, "pad": "%s"}' % (b"x" * 60000),
                     lines({"n": 2}, {"n": "two"}, {"n": 3}), b'[{"n": 4}, {"n": 5}]'):
        sender.send(datagram)
    assert job.wait_for_rows(5) == [{"n": n, "_peer": peer} for n in range(1, 6)]
    job.stop()
    assert [(letter["reason"], letter["position"].split(",")[0]) for letter in letters(tocsin)] == [
        ("decode", peer), ("too_large", peer), ("decode", peer)]
    assert len(letters(tocsin)[1]["raw"]) == 1024


def test_the_kernels_drops_are_reported_with_no_later_datagram(tocsin):
    job, port = start(tocsin, 'schema = "n INT"\nreceive_buffer = "4KiB"')
    sender = udp_sender(tocsin, port)
    job.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, job.process.pid, os.WSTOPPED)
    for n in range(500):
        sender.send(b'{"n": %d}' % n)
    job.process.send_signal(signal.SIGCONT)
    job.wait_for(lambda: len(job.rows) + dropped(job) == 500)
    assert dropped(job) > 0
    assert numbers(job.rows) == sorted(set(numbers(job.rows)))
    job.stop()


def test_drops_are_reported_while_a_sink_pushes_back(tocsin):
    sink = f'type = "tcp"\nconnect = "{tocsin.reserve_port()}"'
    job, port = start(tocsin, 'format = "text"\nreceive_buffer = "64KiB"', "SELECT repeat(value, 1100000) FROM events",
                      HEALTH, sink)
    sender = udp_sender(tocsin, port)
    sender.send(b"x")
    job.wait_for(lambda: any(row["node"] == "out" and row["queued"] for row in tocsin.read_rows("health.jsonl")))
    for _ in range(2000):
        sender.send(b"x")
    job.wait_for(lambda: dropped(job))


def test_each_host_has_its_own_watermark(tocsin):
    job, port = start(tocsin, f'{TIMED}\nidle = "1h"', COUNTS)
    slow, fast = udp_sender(tocsin, port), udp_sender(tocsin, port, "127.0.0.2")
    for sender, second in (slow, 0), (fast, 100), (slow, 0), (slow, 1):
        sender.send(json.dumps({"ts": EPOCH_S + second}).encode())
    assert job.wait_for_rows(1) == [{"start": EPOCH_S * 1000, "n": 2}]
    job.stop()
    assert letters(tocsin) == []


def test_a_quiet_source_closes_its_last_window_and_the_future_is_refused(tocsin):
    job, port = start(tocsin, f'{TIMED}\nidle = "50ms"', COUNTS)
    udp_sender(tocsin, port).send(lines({"ts": int(time.time()) + 7200}, {"ts": EPOCH_S * 1000 + 990}))
    assert job.wait_for_rows(1) == [{"start": EPOCH_S * 1000, "n": 1}]
    job.stop()
    assert [letter["reason"] for letter in letters(tocsin)] == ["future"]


ACCESS = '10.0.0.1 - - [14/Mar/2025:09:05:00 +0000] "GET / HTTP/1.1" 200 %d'


@pytest.mark.parametrize("keys, line", [
    ('format = "logfmt"\nschema = "bytes INT"', "bytes=%d"),
    ('format = "access_log"', ACCESS),
    ('format = "regex"\nschema = "bytes INT"\npattern = ":(?<bytes>[0-9]+)"', "sent:%d|c"),
], ids=["logfmt", "access_log", "regex"])
def test_each_line_of_a_datagram_is_a_record(tocsin, keys, line):
    job, port = start(tocsin, keys, "SELECT bytes AS n FROM events")
    sender = udp_sender(tocsin, port)
    sender.send(f"{line}\n{line}\r\n\n{line}\n".encode() % (1, 2, 3))
    sender.send(line.encode() % 4)
    job.wait_for(lambda: 4 in numbers(job.rows))
    assert numbers(job.stop().rows) == [1, 2, 3, 4] and letters(tocsin) == []


def test_a_pattern_may_span_the_lines_of_a_datagram(tocsin):
    job, port = start(tocsin, 'format = "regex"\npattern = "^ERROR (?<message>.*)"')
    udp_sender(tocsin, port).send(b"ERROR boom\n  at main\n")
    assert job.wait_for_rows(1) == [{"message": "boom\n  at main"}]


def test_a_host_whose_clock_holds_time_back_is_named(tocsin):
    job, port = start(tocsin, TIMED)
    right, stuck = udp_sender(tocsin, port), udp_sender(tocsin, port, "127.0.0.2")

    def feed():
        stuck.send(lines({"ts": EPOCH_S}))
        right.send(lines({"ts": EPOCH_S + 7500}))
        return "holds back" in job.stderr
    job.wait_for(feed)
    assert "events: 127.0.0.2 is 2h5m behind the other inputs" in job.stderr
