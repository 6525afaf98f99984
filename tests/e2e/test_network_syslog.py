"""Real syslog senders, on loopback."""
import shutil
import socket
import subprocess

import pytest

from network import letters, start_udp, topology
from support import PATIENCE_S

SQL = "SELECT app, severity, trim(message) AS message FROM events"
MESSAGES = ["Failed password for root", "12 starts with digits", "naïve <b>"]


def program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin") or pytest.skip(f"{name} is not installed")


def start(tocsin, transport):
    def write(source):
        return topology(tocsin, f'{source}\nformat = "syslog"', SQL)
    if transport == "udp":
        return start_udp(tocsin, write)
    port = tocsin.reserve_port()
    job = tocsin.start("run", write(f'type = "tcp"\nlisten = "{port}"'))
    tocsin.connect(job, port).close()
    return job, port


def log(port, *flags):
    subprocess.run([program("logger"), "--server", "127.0.0.1", "--port", str(port), "--tag", "sshd",
                    "--priority", "auth.warning", *flags],
                   input="\n".join(MESSAGES).encode(), env={"TZ": "UTC"}, check=True, timeout=PATIENCE_S)


def check(tocsin, job):
    rows = job.wait_for_rows(len(MESSAGES))
    assert [(row["app"], row["message"]) for row in rows] == [("sshd", message) for message in MESSAGES]
    assert {row["severity"] for row in rows} == {"warning"}
    job.stop()
    assert letters(tocsin) == []


@pytest.mark.parametrize("rfc", ["--rfc3164", "--rfc5424"])
@pytest.mark.parametrize("transport, flags", [("udp", []), ("tcp", []), ("tcp", ["--octet-count"])])
def test_logger_feeds_a_job(tocsin, rfc, transport, flags):
    job, port = start(tocsin, transport)
    log(port, f"--{transport}", rfc, *flags)
    check(tocsin, job)


@pytest.mark.parametrize("transport, options", [
    ("udp", ""),
    ("tcp", 'template="RSYSLOG_ForwardFormat"'),
    ("tcp", 'template="RSYSLOG_SyslogProtocol23Format" TCP_Framing="octet-counted"'),
])
def test_rsyslogd_relays_to_a_job(tocsin, transport, options):
    rsyslogd = program("rsyslogd")
    job, port = start(tocsin, transport)
    relay_port = tocsin.reserve_port()
    config = tocsin.write("rsyslog.conf", f"""
        global(workDirectory="{tocsin.folder}" net.enableDNS="off" processInternalMessages="on")
        module(load="imtcp")
        input(type="imtcp" address="127.0.0.1" port="{relay_port}" ruleset="relay")
        ruleset(name="relay") {{
            action(type="omfwd" target="127.0.0.1" port="{port}" protocol="{transport}" {options})
        }}
        action(type="omfile" file="{tocsin.folder}/rsyslog.log")
        """)
    relay = subprocess.Popen([rsyslogd, "-n", "-f", config, "-i", tocsin.folder / "rsyslog.pid"], env={"TZ": "UTC"})

    def listens():
        assert relay.poll() is None, "rsyslogd has ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", relay_port)) == 0
    try:
        job.wait_for(listens)
        log(relay_port, "--tcp", "--rfc5424" if "Protocol23" in options else "--rfc3164")
        check(tocsin, job)
    finally:
        relay.kill()
        relay.wait()
