"""The queue and HTTP, through the webhook sink."""
import itertools
import subprocess
import time

import pytest

from receivers import CHECKPOINT, HANG, HANG_UP, STDIN, Receiver, event, topology

DEAD_LETTERS = '\n[sinks.dead]\ntype = "file"\nfrom = "_dead_letters"\npath = "dead.jsonl"'
BESIDE = '\n[sinks.beside]\ntype = "file"\nfrom = "high"\npath = "beside.jsonl"'


def webhook(url, more=""):
    return f'type = "webhook"\nurl = "{url}"\n{more}'


def hosts(rows):
    return [row.get("labels", row)["host"] for row in rows]


def write_events(tocsin, names):
    tocsin.write("in.jsonl", [event(name) for name in names])


def test_a_webhook_gets_what_a_file_gets_over_one_connection(tocsin):
    tocsin.write("in.jsonl", [event('a\r\nX-Evil: "1"'), event("b"), event("b", 0)])
    with Receiver() as hook:
        tocsin.write("job.toml", topology(webhook(hook.url + "/in?k=v", 'headers = {X-Team = "db"}' + BESIDE)))
        tocsin.run("run", "job.toml")
    assert len(hook.accepted) == 3 and hook.accepted == tocsin.read_rows("beside.jsonl")
    assert len({request.peer for request in hook.requests}) == 1
    for request in hook.requests:
        assert (request.path, request.headers["X-Team"]) == ("/in?k=v", "db")
        assert request.headers["Content-Type"] == "application/json" and "X-Evil" not in request.headers


def test_ten_thousand_alerts_outlive_a_dead_webhook_and_a_kill(tocsin):
    names = [f"h{i}" for i in range(10_000)]
    write_events(tocsin, names)
    port = tocsin.reserve_port()
    tocsin.write("job.toml", topology(webhook(f"http://127.0.0.1:{port}", BESIDE), job=CHECKPOINT, patience="1h"))
    job = tocsin.start("run", "job.toml")
    # The file has every alert while the webhook has had none.
    job.wait_for(lambda: len(tocsin.read_rows("beside.jsonl")) >= len(names))
    job.wait_for_log("is down")
    job.kill()
    job = tocsin.start("run", "job.toml")
    job.wait_for_log("is down")
    with Receiver(port=port) as hook:
        job.finish()
    assert hosts(hook.accepted) == names
    assert job.stderr.count("is down") == job.stderr.count("is back") == 1


def test_a_hanging_receiver_holds_neither_a_stop_nor_its_checkpoint(tocsin):
    with Receiver(script=[HANG]) as hook:
        text = topology(webhook(hook.url, 'timeout = "1h"' + BESIDE), source=STDIN, job=CHECKPOINT)
        tocsin.write("job.toml", text)
        job = tocsin.start("run", "job.toml")
        job.send(event("a"), event("b"))
        job.wait_for(lambda: hook.requests and len(tocsin.read_rows("beside.jsonl")) == 2)
        assert "2 rows are undelivered, and left for the next run" in job.stop().stderr
        # The queue outlives an edit to the schema.
        tocsin.write("job.toml", text.replace("n INT", "extra DOUBLE, n INT"))
        tocsin.run("run", "job.toml")
    assert hook.accepted == tocsin.read_rows("beside.jsonl")


def test_passing_faults_are_retried_in_order(tocsin):
    write_events(tocsin, "abc")
    with Receiver(script=[500, 503, 200, HANG_UP, 408, 429, (200, {}, b"x" * 1_000_000)]) as hook:
        tocsin.write("job.toml", topology(webhook(hook.url), alerts=False))
        tocsin.run("run", "job.toml")
    assert hosts(request.body for request in hook.requests) == list("aaabbbbc")


def test_a_request_with_no_answer_times_out_and_is_retried(tocsin):
    write_events(tocsin, "a")
    with Receiver(judge=lambda request: HANG) as hook:
        tocsin.write("job.toml", topology(webhook(hook.url, 'timeout = "100ms"')))
        job = tocsin.start("run", "job.toml")
        job.wait_for(lambda: len(hook.requests) >= 2)
        job.wait_for_log("is down (Timeout")


def test_an_earlier_success_does_not_vouch_for_a_receiver_that_has_gone(tocsin):
    port = tocsin.reserve_port()
    tocsin.write("job.toml", topology(webhook(f"http://127.0.0.1:{port}"), source=STDIN))
    job = tocsin.start("run", "job.toml")
    with Receiver(port=port) as hook:
        job.send(event("a"), event("b"))
        job.wait_for(lambda: len(hook.accepted) >= 2)
    job.send(event("c"))
    job.wait_for_log("is down")
    with Receiver(port=port) as hook:
        job.wait_for(lambda: "c" in hosts(hook.accepted))


def test_retry_after_is_honoured(tocsin):
    write_events(tocsin, "a")
    times = []

    def judge(request):
        times.append(time.time())
        return (429, {"Retry-After": "1"}, b"") if len(times) == 1 else 200
    with Receiver(judge=judge) as hook:
        tocsin.write("job.toml", topology(webhook(hook.url)))
        tocsin.run("run", "job.toml")
    assert times[1] - times[0] >= 0.99


def test_refusals_and_redirects_are_dead_letters(tocsin):
    write_events(tocsin, "abcd")
    with Receiver(script=[400, (302, {"Location": "/elsewhere"}, b""), 200, 410]) as hook:
        tocsin.write("job.toml", topology(webhook(hook.url, DEAD_LETTERS)))
        tocsin.run("run", "job.toml")
    assert hosts(hook.accepted) == ["c"] and len(hook.requests) == 4
    letters = tocsin.read_rows("dead.jsonl")
    assert [(letter["node"], letter["reason"]) for letter in letters] == [("out", "deliver")] * 3
    for letter, host, status in zip(letters, "abd", (400, 302, 410)):
        assert f"HTTP {status}" in letter["error"] and f'"host":"{host}"' in letter["raw"]


def test_a_crash_repeats_nothing_but_a_reset_repeats_all(tocsin):
    tocsin.write("in.jsonl", [event("a"), event("a", 0), event("b")])
    port = tocsin.reserve_port()
    sink = webhook(f"http://127.0.0.1:{port}", 'timeout = "1h"')
    tocsin.write("job.toml", topology(sink, job=CHECKPOINT.replace("20ms", "1h"), patience="1h"))
    # Each run has a receiver of its own, so that none sees a request from the run before it.
    for flags in ([], ["--reset-state", "out"]):
        with Receiver(port=port, judge=lambda request: HANG if hosts([request.body]) == ["b"] else 200) as hook:
            job = tocsin.start("run", "job.toml", *flags)
            job.wait_for(lambda: "b" in hosts(request.body for request in hook.requests))
            job.kill()
        assert hosts(hook.accepted) == ["a", "a"]
    with Receiver(port=port) as hook:
        tocsin.run("run", "job.toml")
    assert hosts(hook.accepted) == ["b"]


@pytest.mark.parametrize("job, status, words", [("", 1, "no checkpoint folder"), (CHECKPOINT, 0, "the next run")])
def test_rows_left_at_the_end_of_input_are_a_failure_unless_they_are_kept(tocsin, job, status, words):
    write_events(tocsin, "ab")
    sink = webhook(f"http://127.0.0.1:{tocsin.reserve_port()}")
    tocsin.write("job.toml", topology(sink, job=job, patience="50ms"))
    log = tocsin.run("run", "job.toml", status=status).stderr
    assert "2 rows are undelivered" in log and words in log


def test_a_full_queue_pushes_back_and_loses_nothing(tocsin):
    names = [f"h{i}" for i in range(300)]
    write_events(tocsin, names)
    port = tocsin.reserve_port()
    tocsin.write("job.toml", topology(webhook(f"http://127.0.0.1:{port}", 'max_queue = "4KiB"')))
    job = tocsin.start("run", "job.toml")
    job.wait_for_log("at max_queue")
    with Receiver(port=port) as hook:
        job.finish()
    assert hosts(hook.accepted) == names


def test_tls_is_verified(tocsin):
    subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -days 2"
                   " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem".split(),
                   cwd=tocsin.folder, check=True, capture_output=True)
    both = tocsin.write("both.pem", b"".join((tocsin.folder / name).read_bytes() for name in ("key.pem", "ca.pem")))
    write_events(tocsin, "a")
    with Receiver(certificate=both) as hook:
        tocsin.write("job.toml", topology(webhook(hook.url)))
        job = tocsin.start("run", "job.toml")
        job.wait_for_log("ca_file")
        job.kill()
        assert not hook.requests
        tocsin.write("job.toml", topology(webhook(hook.url, 'ca_file = "ca.pem"')))
        tocsin.run("run", "job.toml")
    assert hosts(hook.accepted) == ["a"]


@pytest.mark.parametrize("sink, words", [
    (webhook("file:///s3cret"), "http:// or https://"),
    (webhook("127.0.0.1/s3cret"), "http:// or https://"),
    (webhook("http://127.0.0.1:s3cret/"), "not a valid URL"),
    (webhook("http://127.0.0.1/s3cret\\n"), "control character"),
    (webhook("http://127.0.0.1/", 'headers = {A = "s3cret\\r\\nB: c"}'), "control character"),
    (webhook("http://127.0.0.1/", 'headers = {"A: B" = "s3cret"}'), "name that HTTP does not allow"),
    (webhook("http://127.0.0.1/", 'delivery = "exactly-once"'), "at-least-once"),
    ('type = "alertmanager"\nurl = ["http://127.0.0.1/", "s3cret"]', "item 2"),
    ('type = "alertmanager"\nurl = "http://127.0.0.1/s3cret"', "only alerts"),
    ('type = "pagerduty"\nurl = "http://127.0.0.1/"\nrouting_key = "s3cret"', "only alerts"),
    ('type = "exec"\ncommand = []', "empty"),
])
def test_check_refuses_without_quoting_a_secret(tocsin, sink, words):
    tocsin.write("job.toml", topology(sink, source=STDIN, alerts=False))
    job = tocsin.run("check", "job.toml", status=2)
    assert words in job.stderr and "s3cret" not in job.stdout + job.stderr


def test_secrets_appear_nowhere(tocsin):
    statuses = itertools.cycle((400, 500, 429, 302))

    def echo(request):
        text = repr(request)
        return next(statuses), {"Location": request.path}, text.encode()
    write_events(tocsin, "abcdefgh")
    dead_port = tocsin.reserve_port()
    with Receiver(judge=echo) as hook:
        sinks = webhook(f"http://127.0.0.1:{dead_port}/s3cret", DEAD_LETTERS)
        for kind in ("webhook", "slack", "pagerduty", "alertmanager"):
            sinks += f"""\n[sinks.{kind}]\ntype = "{kind}"\nfrom = "high"\nbackoff = "1ms"\nmax_backoff = "1ms"
                url = "http://user:s3cret@127.0.0.1:{hook.server_port}/s3cret?s3cret"\nheaders.X-Key = "s3cret"
                {'routing_key = "s3cret"' if kind == "pagerduty" else 'pace = "0s"' if kind == "slack" else ""}"""
        tocsin.write("job.toml", topology(sinks, job=CHECKPOINT))
        job = tocsin.start("run", "job.toml")
        job.wait_for(lambda: len({letter["node"] for letter in tocsin.read_rows("dead.jsonl")}) == 4)
        job.wait_for_log("out: the receiver is down")
        job.stop()
    # Before the checkpoint is opened again, which would compress it.
    files = {path: path.read_bytes() for path in tocsin.folder.rglob("*") if path.is_file() and path.name != "job.toml"}
    assert any(b"a has 1" in contents for path, contents in files.items() if "state" in path.parts)
    jobs = [job, tocsin.run("check", "job.toml")]
    jobs += [tocsin.run("explain", "job.toml", "--format", style) for style in ("text", "dot", "mermaid")]
    everything = b"".join([(job.stdout + job.stderr).encode() for job in jobs] + list(files.values()))
    assert "s3cret" in repr(hook.requests[0])
    assert b"s3cret" not in everything and b"127.0.0.1" not in everything


def test_a_stop_checkpoints_a_full_queue(tocsin):
    names = [f"h{i}" for i in range(300)]
    write_events(tocsin, names)
    port = tocsin.reserve_port()
    tocsin.write("job.toml", topology(webhook(f"http://127.0.0.1:{port}", 'max_queue = "4KiB"'), job=CHECKPOINT))
    job = tocsin.start("run", "job.toml")
    job.wait_for_log("at max_queue")
    assert "left for the next run" in job.stop().stderr
    with Receiver(port=port) as hook:
        tocsin.run("run", "job.toml")
    assert hosts(hook.accepted) == names
