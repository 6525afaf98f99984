"""Against the real Alertmanager."""
import json
import shutil
import subprocess
import urllib.request
from datetime import timedelta

import pytest

from receivers import CHECKPOINT, STDIN, event, topology
from support import PATIENCE_S, wait_until


class Alertmanager:
    def __init__(self, url):
        self.url = url

    def alerts(self):
        """What is firing, by host. None while it does not answer."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(self.url + "/api/v2/alerts", timeout=PATIENCE_S) as response:
                return {alert["labels"]["host"]: alert for alert in json.load(response)}
        except OSError:
            return None

    def hosts(self):
        return sorted(self.alerts())


@pytest.fixture
def alertmanager(tocsin):
    program = shutil.which("prometheus-alertmanager")
    if not program:
        pytest.skip("prometheus-alertmanager is not installed")
    address = f"127.0.0.1:{tocsin.reserve_port()}"
    config = tocsin.write("alertmanager.yml", "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
    server = subprocess.Popen([program, f"--config.file={config}", f"--storage.path={tocsin.folder / 'data'}",
                               f"--web.listen-address={address}", "--cluster.listen-address=", "--log.level=error"])
    try:
        client = Alertmanager(f"http://{address}")
        wait_until(lambda: server.poll() is not None or client.alerts() is not None)
        assert server.poll() is None
        yield client
    finally:
        server.kill()
        server.wait()


def test_an_alert_fires_outlives_a_restart_and_resolves(tocsin, alertmanager):
    # With an hour between reminders, only a resolution can end it.
    sink = f'type = "alertmanager"\nurl = "{alertmanager.url}/"\nresend = "1h"'
    tocsin.write("job.toml", topology(sink, source=STDIN, job=CHECKPOINT))
    job = tocsin.start("run", "job.toml")
    job.send(event("db1", 7, timedelta(minutes=1)))
    first = job.wait_for(alertmanager.alerts)["db1"]
    assert first["labels"] == {"alertname": "high", "severity": "warning", "host": "db1"}
    assert first["annotations"]["summary"] == "db1 has 7"
    job.stop()

    job = tocsin.start("run", "job.toml")
    job.wait_for(lambda: alertmanager.alerts()["db1"]["endsAt"] > first["endsAt"])
    assert alertmanager.alerts()["db1"]["startsAt"] == first["startsAt"]
    job.send(event("db1", 0))
    job.wait_for(lambda: alertmanager.alerts() == {})
    assert "0 dead letters" in job.stop().stderr


def test_odd_labels_and_times_are_accepted_beside_a_dead_instance(tocsin, alertmanager):
    year = timedelta(days=365)
    tocsin.write("in.jsonl", [event("past", 1, 70 * year), event("over", 1, 9 * year), event("over", 0, 8 * year),
                              event("future", 1, -year), event("gone", 1, -year), event("gone", 0, -2 * year)])
    urls = json.dumps([f"http://127.0.0.1:{tocsin.reserve_port()}", alertmanager.url])
    text = topology(f'type = "alertmanager"\nurl = {urls}\nresend = "1h"')
    text = text.replace("when =", 'labels = {"a.b" = "1", a_b = "2", "9 é" = "3"}\nwhen =')
    tocsin.write("job.toml", text.replace("event_time =", 'max_future = "1000d"\nevent_time ='))
    log = tocsin.run("run", "job.toml").stderr
    assert "instance 1 of 2 is down" in log and "0 dead letters" in log
    wait_until(lambda: alertmanager.hosts() == ["future", "past"], lambda: str(alertmanager.alerts()))
    assert alertmanager.alerts()["past"]["labels"].items() >= {"a_b_2": "1", "a_b": "2", "_9__": "3"}.items()
