"""Every command in the manual's `sh` and `console` blocks is typed into a shell, or is in NOT_RUN with the reason.

A page with commands or code has a walk here, which prepares what they need and types each. Leaving one fails it.
"""
import contextlib
import functools
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys

import pytest

from on_call import Fleet
from pages import FENCE, PAGES, blocks, commands, prose
from shown_jobs import SECRET, ShownJob, archive, stats, topologies
from support import PATIENCE_S, PROGRAM, ROOT, shared_data
from test_docs_topologies import SETTINGS, check, run

# By how they begin.
NOT_RUN = {
    "tools/dev demo": "it installs packages and builds; the README's walk runs the same topology",
    "tools/dev build": "it installs packages, and made the program under test",
    "meson configure": "it would change the build under test",
    "sudo ": "it changes the system",
    "tools/dev test": "it is what runs this test",
    "KILL_ROUNDS=50 tools/dev test": "it takes minutes",
    "PEERS_HOME=/some/scratch/folder tools/dev bench table": "it downloads the peers, and takes 22 minutes",
    "FUZZ_TARGET=csv build-fuzz/": "it needs a libFuzzer build, and a fault",
    "brokers=$(tools/dev kafka start)": "it may install Java; the `kafka` fixture starts a broker with the same code",
    "tools/dev kafka": "it acts on the user's own broker",
    "prometheus ": "it listens on a fixed port of every address; test_metrics.py tries its files",
    "kubectl apply": "it needs a Kubernetes cluster; test_kubernetes.py reads the manifests",
    "docker run": "it needs a Docker engine",
    "scp ": "it needs another machine",
    "ssh newhost ": "it needs another machine",
}
# That test types every line of the page's `sh` blocks.
WALKED_ELSEWHERE = {"examples/threat-hunt/README.md": "test_lake_loop.py"}
# Where one is not installed, a pipeline is run up to it.
OPTIONAL_FILTERS = ("dot", "jq")
UNSTABLE = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z|\b[0-9a-f]{8}\b|\b[\d.]+ ?(?:us|µs|ms|s)\b")
WALKS = {}


def to_run(page):
    return [command for command in commands(page) if not command.text.startswith(tuple(NOT_RUN))]


def steady(text):
    return [" ".join(UNSTABLE.sub("_", line).split()) for line in text.strip().splitlines()]


class Reader:
    """Someone with a clone, who types a page's commands."""

    def __init__(self, tocsin, page):
        self.tocsin, self.page = tocsin, page
        self.left = to_run(page)
        self.env = {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", "NO_COLOR": "1", "SHELL": "/bin/sh"}
        self.swaps = {}
        self._shells = []
        shutil.copytree(ROOT / "examples", tocsin.folder / "examples", ignore=shutil.ignore_patterns("state"))
        (tocsin.folder / "build").symlink_to(PROGRAM.parent)

    def start(self, beginning, on_terminal=False):
        """Types the next command, which must begin so."""
        assert self.left and self.left[0].text.startswith(beginning), f"{beginning} is not next: {self.left}"
        text = rest = self.left.pop(0).text.removesuffix(" &")
        for shown, own in self.swaps.items():
            text, rest = text.replace(shown, str(own)), rest.replace(shown, "own")
        assert not re.search(r"[\s'\"=<>]~?/\w|://|[a-z\d]:\d{4}", rest), f"a system path or an address: {rest}"
        for name in OPTIONAL_FILTERS:
            text = text if shutil.which(name) else text.partition(f"| {name} ")[0]
        shell = ["script", "-qec", text, os.devnull] if on_terminal else ["bash", "-o", "pipefail", "-c", text]
        self._shells.append(self.tocsin.start(*shell, program="setsid", env=self.env))
        return self._shells[-1]

    def type(self, beginning="", lines=None, on_terminal=False):
        """Likewise, to its end. It must print what the page shows, or the first `lines` of that."""
        shown = self.left[0].shown
        printed = self.start(beginning, on_terminal).finish().stdout
        assert not shown or steady(printed)[:lines] == steady(shown)[:lines]
        return printed

    def type_the_rest(self):
        while self.left:
            self.type()

    def serve_demo(self, name):
        """The README's job as one that stays up, with checkpoints."""
        # A live source refuses rows from the future, whatever this machine takes the year to be.
        self.tocsin.write("auth.log", (ROOT / "examples/demo/auth.log").read_text().replace("2026-", "2024-"))
        text = (ROOT / "examples/demo/ssh-guard.toml").read_text().replace("format =", "follow = true\nformat =")
        job = self.tocsin.start("run", self.tocsin.write(name, f'name = "ssh-guard"\ncheckpoint.dir = "state"\n{text}'))
        job.wait_for_rows(1)
        stats(self.tocsin, job)
        return job

    def close(self):
        for shell in self._shells:
            if shell.process.poll() is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(shell.process.pid, signal.SIGKILL)


def walk(page):
    return lambda function: WALKS.setdefault(page, function)


@walk("README.md")
def readme(reader, tocsin, _):
    command = f"{shlex.quote(str(PROGRAM))} run examples/demo/ssh-guard.toml"
    screen = tocsin.start("-qec", command, os.devnull, program="script", env=reader.env).finish().stdout
    assert blocks("README.md", "")[0].strip() in screen
    reader.type_the_rest()


@walk("backtest.md")
def backtest(reader, tocsin, _):
    (tocsin.folder / "nab").symlink_to(shared_data("nab"))
    assert blocks("backtest.md", "")[0] in reader.type("tocsin run", on_terminal=True).replace("\r", "")
    assert reader.type("examples/backtest/score.py").strip() in prose("backtest.md")


@walk("commands.md")
def command_line(reader, tocsin, _):
    tocsin.run("init", "job.toml")
    assert reader.type("tocsin explain") or (tocsin.folder / "job.svg").stat().st_size
    assert '"country"' in reader.type("tocsin sql")
    tocsin.write("app.jsonl", [{"ts": 1, "path": "/up", "status": 200}, {"ts": 2, "path": "/down", "status": 503}])
    assert reader.start("tail -f").wait_for_rows(1) == [{"ts": 2, "path": "/down"}]
    assert "true" in reader.type("tocsin sql")
    reader.type_the_rest()


@walk("delta.md")
def delta(reader, tocsin, fixture):
    readers = fixture("readers")
    for _ in range(2):
        archive(tocsin, "archive", "delta", "n INT")
    upkeep, count = re.subn(r'DeltaTable\("\w+"\)', "DeltaTable(path)", blocks("delta.md", "python")[0])
    assert count == 1
    readers.run(upkeep, path=tocsin.folder / "archive")
    assert tocsin.run("sql", "SELECT count(*) AS n, count(DISTINCT _file) AS files FROM 'archive'").rows == [
        {"n": 2, "files": 1}]


@walk("embedding.md")
def embedding(reader, tocsin, fixture):
    tocsin.write("job.toml", blocks("embedding.md", "toml")[0])
    source = tocsin.write("job.c", blocks("embedding.md", "c")[0])
    program = fixture("installed").compile(source, tocsin.folder / "job", "-Wno-unused-parameter")
    assert tocsin.start(program=program).finish().stdout == "root\n"


@walk("examples.md")
def examples(reader, tocsin, _):
    assert " passed, 0 failed" in reader.type("tocsin test")
    port = tocsin.reserve_port()
    reader.env["PORT"], reader.swaps["/dev/tcp/127.0.0.1/5514"] = str(port), f"/dev/tcp/127.0.0.1/{port}"
    job = reader.start("tocsin run")
    stats(tocsin, job)
    reader.type("cat >")
    assert job.wait_for_rows(1)[0]["summary"] == "203.0.113.7 logged in to web1 after 5 failures"
    job.stop()


@walk("extending.md")
def extending(reader, tocsin, _):
    tocsin.write("docs/reference.md", "")
    reader.type_the_rest()
    assert all((tocsin.folder / "docs" / name).stat().st_size for name in ("reference.md", "functions.md"))
    operator = tocsin.write("thin.c", blocks("extending.md", "c")[0])
    tocsin.start("-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", f"-I{ROOT}", f"-I{ROOT}/include",
                 operator, program="cc").finish()


@walk("inspecting.md")
def inspecting(reader, tocsin, _):
    job = reader.serve_demo("ssh-guard.toml")
    failures, letters = reader.start("tocsin tap"), reader.start("tocsin tap")
    failures.wait_for_log("tapping")
    letters.wait_for_log("tapping")
    with (tocsin.folder / "auth.log").open("a") as log:
        log.write("<38>1 - web1 sshd 7 - - Failed password for root from 203.0.113.7 port 40 ssh2\n" * 3 + "?\n" * 10)
    assert failures.wait_for_rows(1)[0]["n"] >= 3 and len(letters.finish().rows) == 10
    # The frame of a minute may have passed on a machine that stalls, and then there is no key to show.
    reader.type("tocsin state")
    job.stop()
    reader.type("tocsin state")


@walk("install.md")
def install(reader, tocsin, fixture):
    reader.swaps["/usr/share/doc"] = fixture("installed").prefix / "share/doc"
    assert '"firing"' in reader.type("tocsin run")


@walk("kafka.md")
def kafka_source(reader, tocsin, fixture):
    kafka = fixture("kafka")
    topic = kafka.topic()
    reader.env["brokers"], reader.swaps["-t logins"] = kafka.address, f"-t {topic}"
    reader.type("echo")
    assert {"user": "ada", "ok": False} in kafka.rows(topic)


@walk("library.md")
def library(reader, tocsin, fixture):
    tocsin.run("init", "guard.toml")
    source = tocsin.write("guard.c", blocks("library.md", "c")[0])
    program = fixture("installed").compile(source, tocsin.folder / "guard")
    assert tocsin.start(program=program).finish().rows[0]["status"] == "firing"


@walk("metrics.md")
def metrics(reader, tocsin, _):
    port = tocsin.reserve_port()
    reader.env["TOCSIN_METRICS"] = f"127.0.0.1:{port}"
    job = reader.start("tocsin run")
    stats(tocsin, job)
    assert "tocsin_healthy" in tocsin.start("-sS", f"127.0.0.1:{port}/metrics", program="curl").finish().stdout
    job.stop()


@walk("network.md")
def network(reader, tocsin, _):
    def serve(place):
        shown = ShownJob(tocsin, topologies("network.md", {})[place])
        job = tocsin.start("run", shown.write(f"job{place}.toml"))
        stats(tocsin, job)
        return job, f"127.0.0.1:{shown.port('events')}"

    job, reader.swaps["localhost:8080"] = serve(1)
    reader.env["EVENTS_TOKEN"] = SECRET
    reader.type("curl")
    assert [row["user"] for row in job.wait_for_rows(2)] == ["ann", "bob"]
    job, address = serve(2)
    sender, count = re.subn(r"(?<=tcp://)[^\"]+", address, blocks("network.md", "python")[0])
    assert count == 1
    tocsin.start("-c", f"import zmq\n{sender}push.close()\npush.context.term()", program=sys.executable).finish()
    job.wait_for(lambda: stats(tocsin, job)["events"]["out"] == 1)


@walk("on-call.md")
def on_call(reader, tocsin, _):
    rule = blocks("alerts.md", "toml")[0].replace('from = "metrics"', 'sql = "SELECT ts, host, cpu FROM m"')
    fleet = Fleet(tocsin, rule.replace('clear = "cpu < 70"', ""))
    fleet.say("silence", "hot", "db2", "--for", "1d")
    fleet.feed((0, "db1", 95), (1, "db2", 93), (150, "web 2", 99))
    reader.type("tocsin alerts")
    reader.type("tocsin why", lines=6)
    reader.swaps["9fbc0c3d"] = re.search(r"\b[0-9a-f]{8}\b", reader.type("tocsin silence"))[0]
    reader.type_the_rest()


@walk("processors.md")
def processors(reader, tocsin, fixture):
    installed = fixture("installed")
    reader.env["PKG_CONFIG_PATH"] = str(installed.libdir / "pkgconfig")
    reader.env["PKG_CONFIG_SYSROOT_DIR"] = str(installed.destdir)
    tocsin.write("quiet.c", blocks("processors.md", "c")[0])
    reader.type("cc ")
    for topology in topologies("processors.md", SETTINGS["processors.md"]):
        shown = ShownJob(tocsin, topology)
        check(tocsin, shown.write("job.toml"))
        run(tocsin, shown, "job.toml")


@walk("reload.md")
def reload(reader, tocsin, _):
    job = reader.serve_demo("guard.toml")
    reader.type("tocsin reload")
    job.stop()


@walk("savepoints.md")
def savepoints(reader, tocsin, _):
    job = reader.serve_demo("guard.toml")
    for command in ("savepoint", "check", "stop"):
        reader.type(f"tocsin {command}")
    job.finish()
    job = reader.start("tocsin run")
    stats(tocsin, job)
    reader.type_the_rest()
    job.finish()
    tocsin.run("check", "guard.toml", "--from-savepoint", "guard.savepoint")


@walk("state.md")
def state(reader, tocsin, _):
    reader.serve_demo("guard.toml").stop()
    path = tocsin.folder / "guard.toml"
    path.write_text(path.read_text().replace("sum(repeats)", "max(repeats)"))
    tocsin.run("check", path, status=2)
    job = reader.start("tocsin run")
    stats(tocsin, job)
    job.stop()


@pytest.mark.parametrize("page", [page for page in PAGES if page not in WALKED_ELSEWHERE
                                  and (page in WALKS or to_run(page) or blocks(page, "c", "python"))])
def test_the_commands_work(tocsin, request, page):
    assert page in WALKS, f"write a walk for {page}, or add its commands to NOT_RUN"
    with contextlib.closing(Reader(tocsin, page)) as reader:
        WALKS[page](reader, tocsin, request.getfixturevalue)
    assert reader.left == [], "type these in the page's walk, or add them to NOT_RUN"


def test_no_command_escapes_and_no_excuse_is_stale():
    for page in PAGES:
        for language, text in FENCE.findall(PAGES[page].read_text()):
            assert language in ("", "sh", "console", "toml", "sql", "c", "json", "python"), page
            assert language or not re.search(r"^(\$ |tocsin [a-z]|tools/)", text, re.M), f"{page}: mark it as sh"
    shown = [command.text for page in PAGES for command in commands(page)]
    assert [start for start in NOT_RUN if not any(text.startswith(start) for text in shown)] == []
    assert set(WALKS) <= set(PAGES)
    for page, test in WALKED_ELSEWHERE.items():
        assert (ROOT / "tests/e2e" / test).exists() and not blocks(page, "console", "c", "python")


@functools.cache
def help_of(*command):
    return subprocess.check_output([*command, "--help"], text=True, timeout=PATIENCE_S)


def faults_of(text):
    """What the command names that does not exist. Nothing is run but for its help."""
    for name, rest in re.findall(r"(?:^|[\s/])tocsin ([a-z]+)\b(?! run)([^|#]*)", text):
        if not re.search(rf"^  {name} ", help_of(PROGRAM), re.M):
            yield name
        else:
            yield from set(re.findall(r"(?<!\S)--[\w-]+", rest)) - set(re.findall(r"--[\w-]+", help_of(PROGRAM, name)))
    for name, rest in re.findall(r"tools/dev ([a-z-]+)([^|#]*)", text):
        if not re.search(rf"^  {name} ", help_of(ROOT / "tools/dev"), re.M):
            yield name
        own = rest.partition(" groups ")[0]  # What follows goes to Kafka's tool.
        yield from (flag for flag in re.findall(r"(?<!\S)--[\w-]+", own) if flag not in flags_of_tools())
    options = re.findall(r"^option\('(\w+)", (ROOT / "meson_options.txt").read_text(), re.M)
    yield from (name for name in re.findall(r" -D(\w+)=", text) if text.startswith("meson") and name not in options)
    for path in re.findall(r"(?<![\w/.-])(?:tools|examples|packaging|tests)/[\w./*-]*", text):
        if not re.search("[A-Z]{3}|/state", path) and not list(ROOT.glob(path.rstrip("/."))):
            yield path


@functools.cache
def flags_of_tools():
    """Read from the scripts, since `tools/dev` installs and builds before it passes `--help` on."""
    scripts = [ROOT / "tools/dev", *(ROOT / "tools").rglob("*.py"), *(ROOT / "tests/simulation").glob("*.c")]
    return {flag for script in scripts for flag in re.findall(r"--[\w-]+", script.read_text())}


def test_commands_in_prose_and_those_not_run_name_what_exists():
    assert list(faults_of("tocsin run x --nope | tocsin nope | tools/dev nah --nah examples/no")) == [
        "--nope", "nope", "nah", "--nah", "examples/no"]
    texts = [(page, text) for page in PAGES for text in [
        *re.findall(r"`([^`]+)`", prose(page)), *(command.text for command in commands(page))]]
    assert [(page, text, fault) for page, text in texts for fault in faults_of(text)] == []
