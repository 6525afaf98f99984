"""examples/embedded, built against the installed files, and what the tocsin command makes of app nodes."""
import itertools
import os
import random
import shutil
import signal
import subprocess

import pytest

from support import ROOT, SANITIZER_REPORT, Job

EXAMPLE = ROOT / "examples" / "embedded"
APP_NODES = """
    checkpoint.dir = "state"
    sources.events = {type = "app", schema = "n INT"}
    queries.big.sql = "SELECT n FROM events WHERE n > 1"
    sinks.results = {type = "app", from = "big"}
"""


@pytest.fixture(scope="module")
def program(installed, tmp_path_factory):
    return installed.compile(EXAMPLE / "payments.c", tmp_path_factory.mktemp("embedded") / "payments",
                             ROOT / "tests" / "hosts" / "killer.c", "-Wl,--wrap=tocsin_setup_sink")


class Service:
    """The example, with a model of what it must publish."""

    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        self.journal, self.outbox = folder / "journal.txt", folder / "outbox"
        self.journal.touch()
        shutil.copy(EXAMPLE / "payments.toml", folder)
        self.random, self.seconds = random.Random(1), itertools.count(1_700_000_000)
        self.history, self.expected, self.runs = {}, [], []
        self.size = 0

    def start(self, **environment):
        self.runs.append(Job([self.program, "payments.toml", self.journal, self.outbox], self.folder,
                             self.folder / f"run{len(self.runs)}", {**os.environ, "INTERVAL": "2ms", **environment},
                             subprocess.DEVNULL, None))
        return self.runs[-1]

    def append(self, line):
        with self.journal.open("a") as journal:
            self.size += journal.write(line + "\n")

    def pay(self, count):
        for now in itertools.islice(self.seconds, count):
            card, cents = self.random.randrange(20), self.random.randrange(10_000)
            self.append(f"{now} 411111000000{card:04} {cents}")
            recent = self.history[card] = [each for each in self.history.get(card, []) if each[0] >= now - 60]
            recent.append((now, cents))
            if len(recent) >= 3:
                self.expected.append(f"{self.size} 411111..{card:04} {len(recent)} {sum(each[1] for each in recent)}")

    def catch_up(self, run):
        run.wait_for(lambda: f"before byte {self.size}\n" in run.stdout)

    def published(self):
        return {path.name: path.read_text() for path in sorted(self.outbox.glob("*.txt"))}

    def check(self):
        files = self.published()
        assert self.expected and "".join(files.values()).splitlines() == self.expected
        assert sorted(os.listdir(self.outbox)) == [f"{epoch + 1:09}.txt" for epoch in range(len(files))]


@pytest.fixture
def service(program, tmp_path):
    made = Service(program, tmp_path)
    yield made
    for run in made.runs:
        run.kill()
        assert not SANITIZER_REPORT.search(run.stderr), run.stderr


def test_the_example_flags_bursts_and_reports_bad_lines(service):
    service.append("nonsense")
    service.append("1700000000 4111 5")
    service.pay(300)
    # The library never kills the program that it is in.
    run = service.start(TOCSIN_CRASH_AT="before-checkpoint:1")
    service.catch_up(run)
    run.stop()
    service.check()
    assert "ends at byte 9 is not a payment" in run.stderr and "card_token: a card has 16 digits" in run.stderr

    shutil.rmtree(service.folder / "state")
    assert "the outbox is ahead of the job's state" in service.start().finish(1).stderr
    service.check()


def test_the_example_publishes_each_row_once_however_it_is_killed(service):
    seen, left_staged = {}, 0
    for round_ in range(int(os.environ.get("KILL_ROUNDS", 12))):
        point = ["sealed", "durable", None][round_ % 3]
        run = service.start(**({"KILL_WHEN": point} if point else {}))
        if point:
            run.wait_for(lambda: run.process.poll() is not None or service.pay(40))
        else:
            # While it waits at the journal's end, epochs pass that write nothing.
            service.catch_up(run)
            service.pay(2000)
            run.kill()
        run.finish(-signal.SIGKILL)
        left_staged += any(service.outbox.glob("*.staged"))
        assert seen.items() <= (seen := service.published()).items(), "a published file has changed"
    run = service.start()
    service.catch_up(run)
    run.stop()
    service.check()
    assert left_staged


@pytest.mark.parametrize("topology, node", [
    (APP_NODES, "events: an app source"),
    (APP_NODES.replace('"app", schema', '"stdin", schema'), "results: an app sink")], ids=["source", "sink"])
def test_run_refuses_app_nodes_before_it_opens_anything(tocsin, topology, node):
    tocsin.write("job.toml", topology)
    assert f"{node} works only in a program that embeds the job" in tocsin.run("run", "job.toml", status=2).stderr
    assert not (tocsin.folder / "state").exists()


def test_check_explain_and_test_take_app_nodes(tocsin):
    tocsin.write("job.toml", APP_NODES + """
    [[tests]]
    name = "only big numbers"
    steps = [{send = "events", rows = [{n = 1}, {n = 2}]}, {expect = "results", rows = [{n = 2}]}]
    """)
    tocsin.run("check", "job.toml")
    explained = tocsin.run("explain", "job.toml").stdout
    assert "the program's pushes" in explained and "the program's callback" in explained
    assert "1 passed" in tocsin.run("test", "job.toml").stdout
