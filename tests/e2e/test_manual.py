"""The installed man page, and completion in real shells on a terminal."""
import os
import pty
import re
import select
import subprocess

import pytest

from support import PATIENCE_S, PROGRAM, wait_until

TOPOLOGY = """
    [sources.lines]
    type = "stdin"
    format = "text"
    [alerts.loud]
    from = "lines"
    [sinks.console]
    type = "stdout"
    from = "loud"
"""
HOSTILE = "$(touch hit) `touch hit`;'\"*"
START = {
    "bash": (["bash", "--norc", "--noprofile"], ". /usr/share/bash-completion/bash_completion"),
    "zsh": (["zsh", "-f"], "bindkey -e; fpath+=($XDG_DATA_DIRS/zsh/*); autoload compinit; compinit -u -D"),
}


@pytest.fixture(scope="module")
def helps():
    """Each command's --help."""
    def help_of(*command):
        return subprocess.check_output([PROGRAM, *command, "--help"], text=True, timeout=PATIENCE_S)
    found = {command: help_of(command) for command in re.findall(r"^  (\w+)", help_of(), re.M)}
    assert {"init", "run", "tap"} < set(found)
    return found


def test_the_man_page_draws_no_warning_and_says_all_that_help_does(installed, helps):
    env = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "MANWIDTH": "80"}
    shown = subprocess.run(["man", "--warnings=w", "-M", installed.prefix / "share/man", "tocsin"], env=env,
                           capture_output=True, encoding="utf-8", timeout=PATIENCE_S)
    assert (shown.returncode, shown.stderr) == (0, "")
    sections = dict(re.findall(r"^   tocsin (\w+)(.*?)(?=^ {0,3}\S)", shown.stdout, re.M | re.S))
    assert list(sections) == list(helps)
    for command, text in helps.items():
        prose, flags = text.split("\n", 1)[1].split("Flags:\n")
        section = "".join(sections[command].split())
        assert "".join(prose.split()) in section
        for flag, meaning in re.findall(r"^  (--\S+) (?:\S+)? +(.*)", flags, re.M)[:-1]:
            assert flag in section and "".join(meaning.split()) in section


class Shell:
    def __init__(self, name, folder, env):
        command, setup = START[name]
        self._terminal, other = pty.openpty()
        self._process = subprocess.Popen(["setsid", "--ctty", *command], cwd=folder, env=env, stdin=other, stdout=other,
                                         stderr=other)
        os.close(other)
        self._enter("PS1=rea''dy; words() { printf '<%s>' \"$@\"; echo .; }; " + setup, rb"ready")

    def _enter(self, keys, ending):
        os.write(self._terminal, keys.encode() + b"\n")
        screen = b""
        while not (found := re.search(ending, screen, re.S)):
            assert select.select([self._terminal], [], [], PATIENCE_S)[0], screen
            screen += os.read(self._terminal, 65536)
        assert not re.search(rb"bash: |_tocsin|_arguments|Sanitizer", screen), screen
        return found

    def complete(self, keys):
        """Types the keys after `tocsin`, and returns the words that the shell makes of the line."""
        return self._enter(f"tocsin {keys}\x01words ", rb"<tocsin><(.*)>\.\r\n.*ready")[1].decode().split("><")

    def close(self):
        self._process.kill()
        self._process.wait()
        os.close(self._terminal)


@pytest.fixture
def runtime(tmp_path_factory):
    return {"TOCSIN_RUNTIME_DIR": str(tmp_path_factory.mktemp("run") / "run")}


@pytest.fixture(params=START)
def shell(request, tocsin, installed, runtime):
    started = Shell(request.param, tocsin.folder, {
        "PATH": f"{installed.program.parent}:{os.environ['PATH']}", "XDG_DATA_DIRS": str(installed.prefix / "share"),
        "HOME": str(tocsin.folder), "INPUTRC": os.devnull, "TERM": "vt100", "LC_ALL": "C.UTF-8", **runtime})
    yield started
    started.close()


def start(tocsin, runtime, path):
    job = tocsin.start("run", tocsin.write(path, TOPOLOGY), env=runtime)
    job.wait_for(lambda: tocsin.start("stats", job.process.pid, env=runtime).process.wait(PATIENCE_S) == 0)
    return job


def check(shell, expected):
    """Tries again, because completion gives up on a job that is slow to answer."""
    for keys, line in expected.items():
        wait_until(lambda: " ".join(shell.complete(keys)) == line, lambda: f"{keys!r} gave {shell.complete(keys)}")


def is_told_apart(word, words):
    """Without its last letter."""
    return sum(other.startswith(word[:-1]) for other in words) == 1


def test_every_command_and_flag_completes(shell, helps):
    for command, text in helps.items():
        if is_told_apart(command, helps):
            assert shell.complete(f"{command[:-1]}\t") == [command]
        flags = re.findall(r"^  (--\S+)", text, re.M)
        for flag in flags:
            if is_told_apart(flag, flags):
                assert shell.complete(f"{command} {flag[:-1]}\t")[1].rstrip("=") == flag


def test_values_and_files_complete(tocsin, shell):
    tocsin.write("jobs/my job.toml", TOPOLOGY)
    tocsin.write("jobs/my.log", "")
    tocsin.write("past.log", "")
    check(shell, {
        "sile\tx": "silence x",
        "--v\t": "--version",
        "help exp\t": "help explain",
        "_g\t": "_g",
        "run --log-level w\t--log-format=j\t": "run --log-level warning --log-format=json",
        "explain --format m\tjo\tm\t": "explain --format mermaid jobs/my job.toml",
        "sql --format sy\t": "sql --format syslog",
        "test a.toml 'jobs/m\t": "test a.toml jobs/my job.toml",
        "check ~/jo\tm\t": f"check {tocsin.folder}/jobs/my job.toml",
        "check --from-savepoint=pa\t": "check --from-savepoint=past.log",
        "schema pa\t": "schema past.log",
        "stop pa\t": "stop pa",
        "run jobs/my\\ job.toml --reset-state c\t": "run jobs/my job.toml --reset-state console",
        "run 'jobs/my job.toml' --replay l\tpa\t": "run jobs/my job.toml --replay lines=past.log",
        "state jo\tm\tlo\t": "state jobs/my job.toml loud",
    })


def test_running_jobs_and_their_nodes_complete(tocsin, shell, runtime):
    first = start(tocsin, runtime, "café.toml")
    check(shell, {
        "stop \t": "stop café",
        "tap --limit 5 c\tco\t": "tap --limit 5 café console",
        "tap café _d\t": "tap café _dead_letters",
        "why --json -- \t\t": "why --json -- café loud",
        "reload café --reset-state=li\t": "reload café --reset-state=lines",
        "tap nobody l\t": "tap nobody l",
    })
    pid = max(first.process.pid, start(tocsin, runtime, "café.toml").process.pid)
    check(shell, {"stop c\t": "stop c", f"why {pid}\t\t": f"why {pid} loud"})


def test_a_hostile_name_stays_text(tocsin, shell, runtime):
    start(tocsin, runtime, f"d{HOSTILE}/j{HOSTILE}.toml")
    tocsin.write("names.toml", '[sources."n$(touch hit)"]\n[sources."n\\u001b]2;x"]\n[sources."n\\nn"]\n[sources.nice]')
    assert shell.complete("state d\tj\tlo\t") == ["state", f"d{HOSTILE}/j{HOSTILE}.toml", "loud"]
    check(shell, {
        "stop \t": "stop j" + re.sub(r"\W", "_", HOSTILE),
        "state names.toml \t": "state names.toml nice",
        "tap '$(touch hit)' x\t": "tap $(touch hit) x",
        "'a[$(touch hit)]' --x\t": "a[$(touch hit)] --x",
    })
    assert not list(tocsin.folder.rglob("hit"))
