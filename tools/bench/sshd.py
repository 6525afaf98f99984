"""The threshold rule "5 failed passwords from one address in a minute" over an sshd log, beside `sec`.

sec's windows run on the wall clock, so it reads only the log's first minute, in less than a minute. There its alerts
are the rule's. Tocsin reads on, and also resolves alerts and fires them again. Each writes a row for about 90 lines.
"""
import collections
import functools
import json
import mmap
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from runs import HERE, HOME, TOCSIN
from workload import Workload, process_seconds

THRESHOLD, WINDOW_S = 5, 60
FAILURE = re.compile(rb"\nJan  1 (\d\d):(\d\d):(\d\d) host sshd\[\d+\]: Failed password for \S+ from (\S+)")


class Change(NamedTuple):
    address: str
    status: str
    time_of_day: str
    failures: int


def log_of(lines: int) -> Path:
    log = HOME / "sshd" / f"{lines}.log"
    if not log.exists():
        log.parent.mkdir(parents=True, exist_ok=True)
        partial = log.with_suffix(".part")
        with partial.open("wb") as out:
            subprocess.run(["awk", "-v", f"n={lines}", "-f", HERE / "peers" / "sshd_log.awk"], stdout=out, check=True)
        partial.rename(log)
    return log


@functools.cache
def expected_changes(lines: int) -> list[Change]:
    recent: dict[bytes, collections.deque[int]] = collections.defaultdict(collections.deque)
    changes = []
    with log_of(lines).open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as log:
        failures = FAILURE.findall(log)
    for hour, minute, second, address in failures:
        times, now = recent[address], 3600 * int(hour) + 60 * int(minute) + int(second)
        was_firing = len(times) >= THRESHOLD
        times.append(now)
        while times[0] < now - WINDOW_S:
            times.popleft()
        if was_firing != (len(times) >= THRESHOLD):
            changes.append(Change(address.decode(), "resolved" if was_firing else "firing",
                                  b":".join([hour, minute, second]).decode(), len(times)))
    return changes


def read_change(line: str) -> Change:
    alert = json.loads(line)
    time = alert["ends_at"] or alert["starts_at"]
    return Change(alert["labels"]["ip"], alert["status"], time[11:19], alert["row"]["n"])


def by_address(changes: list[Change]) -> list[Change]:
    """Each address's changes stay in their order."""
    return sorted(changes, key=lambda change: change.address)


def tocsin_seconds(lines: int) -> float:
    log = log_of(lines)
    with tempfile.TemporaryDirectory(dir=HOME) as out:
        seconds = process_seconds(log, [TOCSIN, "run", HERE / "sshd.toml"],
                                  {"SSHD_LOG": str(log), "SSHD_OUT": out, "TZ": "UTC"})
        changes = list(map(read_change, Path(out, "alerts.jsonl").read_text().splitlines()))
    if by_address(changes) != by_address(expected_changes(lines)):
        sys.exit(f"Tocsin's alerts for {lines} lines are not those expected")
    return seconds


def sec_seconds(lines: int) -> float:
    log = log_of(lines)
    with tempfile.TemporaryDirectory(dir=HOME) as out:
        alerts = Path(out, "alerts")
        seconds = process_seconds(log, ["sec", f"--conf={HERE / 'peers' / 'sshd.sec'}", f"--input={log}", "--notail",
                                        "--fromstart", "--debug=3"], stdout=alerts)
        addresses = alerts.read_text().splitlines()
    if addresses != [change.address for change in expected_changes(lines)]:
        sys.exit(f"sec's alerts for {lines} lines, read in {seconds:.0f} s, are not those expected")
    return seconds


WORKLOADS = [Workload("sshd", 600_000, 12_000_000, 30, {"tocsin": tocsin_seconds, "sec": sec_seconds},
                      sizes={"sec": (10_000, 600_000)})]
