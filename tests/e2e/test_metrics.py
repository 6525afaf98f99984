"""/metrics and /healthz, and the rules and dashboard that read them."""
import contextlib
import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import urllib.parse
from pathlib import Path

import pytest

from support import PATIENCE_S, PROGRAM, ROOT, Job, wait_until

MONITORING = ROOT / "examples" / "monitoring"
GUARD = """
    [sources.events]
    type = "stdin"
    schema = "host STRING, n INT"
    [alerts.high]
    from = "events"
    by = ["host"]
    when = "n > 5"
    [sinks.out]
    type = "stdout"
    from = "high"
"""
CHECKPOINT = '[checkpoint]\ndir = "state"\ninterval = "50ms"\n'


def installed(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def promtool(*arguments, stdin=""):
    done = subprocess.run([installed("promtool"), *arguments], input=stdin, capture_output=True, text=True,
                          cwd=MONITORING, timeout=PATIENCE_S)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def fetch(port, path, method="GET", body=None):
    """The response, with its `text`. None if there was none."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)) as connection:
        try:
            connection.request(method, path, body)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        except (ConnectionError, http.client.HTTPException):
            return None


def value(port, name, **labels):
    """Of the one series with that name and those labels."""
    found = [float(number) for written, number in re.findall(rf"^{name}{{(.*)}} (\S+)$", scrape(port), re.M)
             if all(f'{key}="{text}"' in written.split(",") for key, text in labels.items())]
    assert len(found) <= 1
    return found[0] if found else None


def scrape(port):
    response = fetch(port, "/metrics")
    assert (response.status, response.getheader("Content-Type")) == (200, "text/plain; version=0.0.4; charset=utf-8")
    return response.text


def write_guard(tocsin, port, keys="", more=""):
    # The default timeout could pass while the machine stalls.
    keys = keys if "timeout" in keys else keys + '\ntimeout = "10m"'
    return tocsin.write("guard.toml", f'[metrics]\nlisten = ":{port}"\n{keys}\n{GUARD}\n{more}')


def start(tocsin, keys="", more=""):
    port = tocsin.reserve_port()
    job = tocsin.start("run", write_guard(tocsin, port, keys, more))
    job.wait_for(lambda: fetch(port, "/healthz"))
    return job, port


def start_with_every_metric(tocsin):
    job, port = start(tocsin, more=CHECKPOINT)
    job.send({"host": "a", "n": 9}, {"host": "b", "n": 9}, "not json", {"host": "b", "n": 1})
    job.wait_for(lambda: value(port, "tocsin_node_latency_seconds_count", node="out"))
    job.wait_for(lambda: value(port, "tocsin_checkpoints_total") > 1)
    return job, port


def is_closed(connection):
    try:
        return connection.recv(1, socket.MSG_DONTWAIT) == b""
    except BlockingIOError:
        return False
    except ConnectionResetError:
        return True


def connect(tocsin, job, port):
    connection = tocsin.connect(job, port)
    connection.setblocking(False)
    return connection


def test_metrics_count_what_the_job_did_and_promtool_finds_no_fault(tocsin):
    job, port = start_with_every_metric(tocsin)
    for name, node, expected in [
            ("node_rows_in_total", "events", 4), ("node_rows_out_total", "events", 3),
            ("node_errors_total", "events", 1), ("node_rows_out_total", "out", 3), ("sink_queued_rows", "out", 0),
            ("alerts_raised_total", "high", 2), ("alerts_firing", "high", 1), ("alerts_firing", "events", None)]:
        job.wait_for(lambda: value(port, "tocsin_" + name, topology="guard", node=node) == expected)
    tocsin.run("pause", "guard")
    assert value(port, "tocsin_paused") == 1
    assert promtool("check", "metrics", stdin=scrape(port)) == ""
    job.stop()


def test_the_rules_and_the_dashboard_use_metrics_that_exist_and_the_docs_list_them(tocsin):
    job, port = start_with_every_metric(tocsin)
    page = scrape(port)
    # The docs cover in one sentence those that are named after a field of `stats`.
    families = set(re.findall(r"^# HELP (\w+) (?!.*as in tocsin stats)", page, re.M))
    series = set(re.findall(r"^(\w+){", page, re.M))
    for name in ("rules.yml", "dashboard.json"):
        used = set(re.findall(r"\btocsin_\w+", (MONITORING / name).read_text()))
        assert len(used) > 10 and used <= series
    assert families and families <= set(re.findall(r"\btocsin_\w+", (ROOT / "docs" / "metrics.md").read_text()))
    job.stop()


def test_each_rule_is_valid_tested_and_in_the_docs():
    promtool("check", "config", "prometheus.yml")
    assert "SUCCESS" in promtool("check", "rules", "rules.yml")
    assert "SUCCESS" in promtool("test", "rules", "rules_test.yml")
    rules, tested, documented = (set(re.findall(r"\bTocsin[A-Z]\w+", path.read_text())) for path in (
        MONITORING / "rules.yml", MONITORING / "rules_test.yml", ROOT / "docs" / "metrics.md"))
    assert rules and rules == tested == documented


@contextlib.contextmanager
def prometheus(tocsin, target):
    """Yields a function that answers a query, or gives None until it can."""
    port = tocsin.reserve_port()
    config = (MONITORING / "prometheus.yml").read_text().replace("15s", "1s").replace(":9464", f":{target}")
    shutil.copy(MONITORING / "rules.yml", tocsin.folder)
    server = subprocess.Popen([installed("prometheus"), f"--config.file={tocsin.write('prometheus.yml', config)}",
                               f"--storage.tsdb.path={tocsin.folder / 'data'}", "--log.level=error",
                               f"--web.listen-address=127.0.0.1:{port}"])

    def query(expression):
        assert server.poll() is None
        response = fetch(port, "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
        if not response or response.status == 503:
            return None
        assert response.status == 200, f"{expression}: {response.text}"
        return [float(series["value"][1]) for series in json.loads(response.text)["data"]["result"]]
    try:
        yield query
    finally:
        server.kill()
        server.wait()


def test_prometheus_scrapes_a_job_and_answers_each_query_of_the_dashboard(tocsin):
    job, port = start_with_every_metric(tocsin)
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    with prometheus(tocsin, port) as query:
        job.wait_for(lambda: query('tocsin_alerts_raised_total{job="tocsin",topology="guard",node="high"}') == [2])
        median, = job.wait_for(lambda: query('histogram_quantile(0.5, tocsin_node_latency_seconds_bucket{node="out"})'))
        assert median > 0
        for target in (target for panel in panels for target in panel["targets"]):
            expression = target["expr"].replace("$topology", "guard").replace("$__rate_interval", "5m")
            job.wait_for(lambda: query(expression.removesuffix(" > 0")))
    job.stop()


def test_the_example_serves_metrics(tocsin):
    port = tocsin.reserve_port()
    job = tocsin.start("run", MONITORING / "watched.toml", env={"TOCSIN_METRICS": str(port)})
    job.wait_for(lambda: (page := fetch(port, "/metrics")) and 'firing{topology="watched",node="high"' in page.text)
    job.stop()


def test_health_and_commands_name_an_actor_that_is_stuck_writing_to_a_full_log(tocsin, tmp_path):
    port = tocsin.reserve_port()
    os.mkfifo(tmp_path / "log")
    with open(os.open(tmp_path / "log", os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as log:
        job = Job(["sh", "-c", 'exec "$@" 2>log', "sh", PROGRAM, "run", write_guard(tocsin, port)], tmp_path,
                  tmp_path / "job", {**os.environ, "TOCSIN_RUNTIME_DIR": str(tmp_path / "run")}, subprocess.PIPE, None)
        try:
            job.wait_for(lambda: (health := fetch(port, "/healthz")) and (health.status, health.text) == (200, "ok\n"))
            while log.write(b"\n" * 4096) or log.write(b"\n"):
                pass
            job.send("not json")
            job.wait_for(lambda: value(port, "tocsin_actor_stuck", actor="events/source") == 1)
            health = fetch(port, "/healthz")
            assert health.status == 503 and re.match(r"actor \S+ is stuck", health.text)
            assert value(port, "tocsin_healthy") == 0
            runtime = {"TOCSIN_RUNTIME_DIR": str(tmp_path / "run")}
            tap = ("tap", job.process.pid, "events", "--limit", "1")
            assert "actor events/source is stuck" in tocsin.run(*tap, status=1, env=runtime).stderr
            log.read()
            job.wait_for(lambda: fetch(port, "/healthz").status == 200)
            tocsin.start(*tap, env=runtime).wait_for_log("tapping events")
            job.stop()
        finally:
            job.kill()
            job.process.stdin.close()


def test_a_port_in_use_is_an_error_before_anything_is_read(tocsin):
    port = tocsin.listen().getsockname()[1]
    path = write_guard(tocsin, port, more=CHECKPOINT)
    job = tocsin.run("run", path, stdin='{"host": "a", "n": 9}\n', status=1)
    assert job.stderr == f"error: [metrics]: cannot listen on :{port}: Address already in use\n"
    assert job.stdout == "" and not (tocsin.folder / "state").exists()
    tocsin.run("check", path)
    tocsin.write("old.jsonl", [{"host": "a", "n": 9}])
    assert len(tocsin.run("run", path, "--replay", "events=old.jsonl").rows) == 1


def test_no_host_means_loopback_and_a_restart_gets_the_port_at_once(tocsin):
    job, port = start(tocsin)
    listening = job.wait_for(lambda: re.findall(rf": (\w+):{port:04X} \w+:0000 0A", Path("/proc/net/tcp").read_text()))
    assert set(listening) == {"0100007F"}
    connect(tocsin, job, port)
    job.stop()
    again = tocsin.start("run", "guard.toml")
    again.wait_for(lambda: fetch(port, "/healthz"))
    again.stop()


def test_a_job_that_cannot_start_says_why(tocsin):
    tocsin.write("state", "a file")
    assert "state" in tocsin.run("run", write_guard(tocsin, tocsin.reserve_port(), more=CHECKPOINT), status=1).stderr


@pytest.mark.parametrize("text, expected", [
    ('[metrics]\nlisten = "http://localhost:9464"', "2:10: error: 'http://localhost:9464' is not \"host:port\""),
    ('[metrics]\nlistn = ":9464"', "did you mean 'listen'?"),
    ('metrics = ":9464"', "'metrics' is a section"),
])
def test_a_mistake_in_the_section_is_placed(tocsin, text, expected):
    assert expected in tocsin.run("check", tocsin.write("t.toml", text + GUARD), status=2).stderr


def test_other_requests_are_refused_and_harm_nothing(tocsin):
    job, port = start(tocsin)
    assert fetch(port, "/").status == 404 and "script" not in fetch(port, "/<script>").text
    refused = fetch(port, "/metrics", "POST", b"x" * 1_000_000)
    assert (refused.status, refused.getheader("Allow")) == (405, "GET, HEAD")
    assert fetch(port, "/metrics?x=1", "HEAD").status == 200
    for junk in (b"\xff\x01 junk\r\n\r\n", b"GET /" + b"a" * 100_000):
        connection = tocsin.connect(job, port)
        with contextlib.suppress(ConnectionError):
            connection.sendall(junk)
            assert b" 200 " not in connection.recv(100)
    assert "tocsin_build_info" in scrape(port)
    job.stop()


def test_silent_connections_are_bounded_and_keep_no_scrape_out(tocsin):
    job, port = start(tocsin, "max_connections = 3")
    silent = [connect(tocsin, job, port) for _ in range(100)]
    job.wait_for(lambda: sum(map(is_closed, silent)) == 97)
    assert is_closed(silent[0]) and not is_closed(silent[-1])
    assert "tocsin_build_info" in scrape(port)
    job.stop()


def test_a_request_that_trickles_is_cut_off(tocsin):
    job, port = start(tocsin, 'timeout = "300ms"')
    trickling = connect(tocsin, job, port)

    def trickle():
        with contextlib.suppress(ConnectionError):
            trickling.send(b"G")
        return is_closed(trickling)
    job.wait_for(trickle)
    silent = connect(tocsin, job, port)
    job.wait_for(lambda: is_closed(silent))
    job.stop()


def test_an_idle_job_sleeps_and_a_scrape_wakes_only_the_exporter(tocsin):
    job, port = start(tocsin)

    def wakes():
        """For each actor: how often it has gone to sleep, or None while it runs."""
        statuses = [path.read_text() for path in Path(f"/proc/{job.process.pid}/task").glob("*/status")]
        return {re.search(r"Name:\s(.*)", text)[1]:
                re.search(r"\nvoluntary_ctxt_switches:\s(\d+)", text)[1] if "(sleeping)" in text else None
                for text in statuses}

    def changed_by(action):
        before = wakes()
        action()
        after = wakes()
        return {name for name in ("metrics", "supervisor", "events/source", "stage-1", "control")
                if before.get(name) is None or before[name] != after.get(name)}

    def half_a_second():
        with pytest.raises(subprocess.TimeoutExpired):
            job.process.wait(0.5)
    wait_until(lambda: changed_by(half_a_second) == set())
    wait_until(lambda: changed_by(lambda: [scrape(port) for _ in range(5)]) == {"metrics"})
    job.stop()


def test_no_secret_or_row_is_in_a_metric(tocsin):
    job, port = start(tocsin, more=f"""
        [sinks.hook]
        type = "webhook"
        from = "high"
        url = "http://127.0.0.1:{tocsin.reserve_port()}/hush-url"
        headers = {{ Authorization = "hush-header" }}
    """)
    job.send({"host": "hush-row", "n": 9})
    job.wait_for(lambda: value(port, "tocsin_node_disconnected", node="hook") == 1)
    assert value(port, "tocsin_sink_queued_rows", node="hook") == 1
    assert "hush" not in scrape(port) + fetch(port, "/healthz").text
