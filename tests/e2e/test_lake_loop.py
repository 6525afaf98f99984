"""examples/threat-hunt, by the commands of its README: alert, archive, backtest."""
import json
import os
import re
import shutil
import subprocess

from support import PROGRAM, ROOT

EXAMPLE = ROOT / "examples" / "threat-hunt"
README = (EXAMPLE / "README.md").read_text()
FLOWS_A_DAY = 5074


class Reader:
    """Types the README's commands in order, in a copy of the example."""

    def __init__(self, tocsin):
        shutil.copytree(EXAMPLE, tocsin.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("state", "archive"))
        self.tocsin, self.port = tocsin, tocsin.reserve_port()
        self.commands = "".join(re.findall(r"^```sh\n(.*?)^```", README, re.M | re.S)).splitlines()

    def start(self, words):
        command = self.commands.pop(0).replace("5530", str(self.port))
        assert words in command
        env = {"PORT": str(self.port), "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}
        return self.tocsin.start("-ec", re.sub("^tocsin", "exec tocsin", command), program="bash", env=env,
                                 stdin=subprocess.DEVNULL)

    def run(self, words):
        return self.start(words).finish()

    def await_flows(self, job, count):
        job.wait_for(lambda: json.loads(self.tocsin.run("stats", "threat-hunt", "--json").stdout)
                     ["nodes"]["flow_archive"]["in"] == count)


def firings(rows):
    return [(row["starts_at"][:13], row["labels"]["src"], row["labels"]["dst"])
            for row in sorted(rows, key=lambda row: row["starts_at"]) if row["status"] == "firing"]


def test_the_rules_pass_their_own_tests(tocsin):
    assert "5 passed, 0 failed" in Reader(tocsin).run("tocsin test").stdout


def test_the_readme_alerts_archives_and_finds_in_the_archive_what_was_planted(tocsin, companion):
    reader = Reader(tocsin)
    reader.run("tocsin test")
    job = reader.start("run live.toml")
    tocsin.connect(job, reader.port).close()
    reader.run("flows.py 2025-03-01")
    job.wait_for_rows(2)
    reader.await_flows(job, FLOWS_A_DAY)
    reader.run("mv threats.new threats.csv")
    job.wait_for_log("reloaded")
    reader.run("flows.py 2025-03-02")
    job.wait_for_rows(6)
    reader.await_flows(job, 2 * FLOWS_A_DAY)
    reader.run("tocsin stop")
    live = job.finish().rows
    assert firings(live) == [("2025-03-01T09", "192.0.2.11", "203.0.113.7"),
                             ("2025-03-02T09", "192.0.2.11", "203.0.113.7"),
                             ("2025-03-02T14", "192.0.2.23", "203.0.113.200")]

    assert reader.run("'archive/flows'").rows == [{"day": f"2025-03-0{day}", "flows": FLOWS_A_DAY} for day in (1, 2)]
    assert reader.run("'archive/alerts'").rows == [
        {name: row[name] for name in ("id", "starts_at", "summary")} for row in live if row["status"] == "firing"]
    for table in "flows", "alerts":
        assert {path.name for path in (tocsin.folder / "archive" / table).iterdir()} >= {
            "_delta_log", "day=2025-03-01", "day=2025-03-02"}
    archived = sorted((tocsin.folder / "archive").rglob("*"))

    replayed = reader.run("live.toml --replay").rows
    assert [row for row in replayed if row in live] == live
    assert firings(row for row in replayed if row not in live) == [("2025-03-01T14", "192.0.2.23", "203.0.113.200")]

    beacons = reader.run("beacon.toml --replay").rows
    assert firings(beacons) == [(f"2025-03-0{day}T10", "192.0.2.42", "198.51.100.99") for day in (1, 2)]
    assert all(f"`{row['summary']}`" in README for row in beacons)
    assert sorted((tocsin.folder / "archive").rglob("*")) == archived
    assert reader.commands == []
