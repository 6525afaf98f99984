"""libtocsin as a program that embeds it sees it. The programs are in tests/hosts, and check most things themselves."""
import functools
import json
import os
import re
import shutil
import subprocess

import pytest

from installation import succeed
from support import ROOT

HOSTS = ROOT / "tests" / "hosts"
JOBS = int(os.environ.get("TOCSIN_LEAK_JOBS", 100))
# Without its caches, the allocator's count of bytes in use is exact.
UNCACHED = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0:glibc.malloc.arena_max=1:"
                              "glibc.pthread.stack_cache_size=0"}


@pytest.fixture(scope="module")
def build(installed, tmp_path_factory):
    @functools.cache
    def build_once(name):
        more = succeed(["pkg-config", "--libs", "libczmq"]).split() if name == "manners" else []
        return installed.compile(HOSTS / f"{name}.c", tmp_path_factory.mktemp(name) / name, "-D_GNU_SOURCE",
                                 f"-I{HOSTS}", "-pthread", *more)
    return build_once


@pytest.fixture
def play(build, tocsin):
    def play_quietly(host, *arguments, env=None):
        done = tocsin.start(*arguments, program=build(host), env=env).finish()
        assert done.stderr == ""
        return done.stdout
    return play_quietly


def test_the_exports_are_exactly_what_the_headers_declare(installed):
    library = installed.libdir / "libtocsin.so"
    headers = "".join(path.read_text() for path in (installed.prefix / "include").rglob("*.h"))
    declared = set(re.findall(r"^TOCSIN_API [^(;]*\b(tocsin_\w+)\(", headers, re.M))
    exported = {line.split()[-1] for line in succeed(["nm", "-D", "--defined-only", library]).splitlines()}
    assert "tocsin_start" in declared
    assert exported - {"TOCSIN_1"} == {f"{name}@@TOCSIN_1" for name in declared}
    assert re.search(r"SONAME +libtocsin\.so\.1\n", succeed(["objdump", "-p", library]))


@pytest.mark.parametrize("compiler, language, standard", [("cc", "c", "c99"), ("c++", "c++", "c++11")])
def test_each_header_compiles_alone(installed, compiler, language, standard):
    succeed([compiler, "-x", language, f"-std={standard}", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Wconversion",
             "-Werror", "-fsyntax-only", *(installed.prefix / "include").rglob("*.h")])


@pytest.mark.parametrize("host, scene", [
    ("life", "every_error_has_its_place"),
    ("life", "reloads_keep_state_and_folder"),
    ("life", "misuse_is_an_error"),
    ("life", "a_callback_may_stop_but_not_wait"),
    ("life", "a_job_that_is_held_up_still_answers"),
    ("life", "questions_cross_reloads_and_the_end"),
    ("life", "two_jobs_with_one_name_keep_apart"),
    ("life", "jobs_come_and_go_on_several_threads"),
    ("manners", "nothing_is_printed_without_a_log"),
    ("manners", "a_closed_pipe_or_a_full_file_sends_no_signal"),
    ("manners", "what_does_not_fit_is_refused"),
    ("manners", "czmq_stays_the_programs"),
    ("manners", "the_program_may_exit_while_a_job_runs"),
])
def test_scene(play, host, scene):
    assert play(host, scene) == ""


def rows_in(stats, name):
    return json.loads(stats)["nodes"][name]["in"]


def test_state_outlives_the_job_and_its_last_stats_are_kept(play):
    stats = play("life", "state_outlives_the_job")
    assert rows_in(stats, "totals") == 3 and json.loads(stats)["ended"]


def test_signals_limits_and_the_rest_are_left_alone_by_every_library(play, tocsin):
    refusing = f"127.0.0.1:{tocsin.reserve_port()}"
    tocsin.write("everything.toml", f"""
        cpus = "{min(os.sched_getaffinity(0))}"
        checkpoint.dir = "state"
        metrics.listen = "127.0.0.1:{tocsin.reserve_port()}"
        sources.readings = {{ type = "app", schema = "host STRING, load DOUBLE" }}
        sources.typed = {{ type = "stdin", schema = "host STRING" }}
        [sinks]
        shown = {{ type = "stdout", from = "typed" }}
        hook = {{ type = "webhook", from = "readings", url = "http://{refusing}/" }}
        command = {{ type = "exec", from = "readings", command = "false" }}
        queue = {{ type = "zmq", from = "readings", connect = "tcp://{refusing}" }}
        [sinks.topic]
        type = "kafka"
        from = "readings"
        brokers = "{refusing}"
        topic = "readings"
        properties.debug = "broker"
        """)
    assert play("manners", "the_process_is_left_alone") == ""


def test_a_locale_with_a_decimal_comma_changes_nothing(play, tocsin):
    if not shutil.which("localedef") or not os.path.exists("/usr/share/i18n/locales/tr_TR"):
        pytest.skip("the locales package is not installed")
    subprocess.run(["localedef", "-i", "tr_TR", "-f", "ISO-8859-9", tocsin.folder / "comma"], check=True)
    stats = play("manners", "the_locale_changes_nothing")
    assert rows_in(stats, "totals") == 1
    assert tocsin.read_rows("out.jsonl") == [{"host": "a", "total": 2.0}]


def test_commands_reach_a_job_that_asks_for_a_control_socket(build, tocsin):
    host = tocsin.start("attached", program=build("life"))
    host.wait_for_log("ready")
    assert [(job["job"], job["pid"]) for job in tocsin.run("ls", "--json").rows[0]] == [("guard", host.process.pid)]
    topology = tocsin.folder / "guard.toml"
    topology.write_text(topology.read_text().replace("AS total", "AS burden"))
    tocsin.run("reload", "guard")
    assert tocsin.run("state", "guard", "totals").rows == [{"host": "a", "burden": 1.5}]
    tocsin.run("stop", "guard")
    assert host.finish().stderr == "ready\n"


def test_opening_and_closing_jobs_leaks_nothing(play):
    gained = json.loads(play("churn", JOBS, env=UNCACHED))
    print(JOBS, "jobs:", gained)
    # One block lost by each job of any one kind would be more than this.
    assert gained["bytes"] < 4 * JOBS and gained["threads"] <= 0 and gained["descriptors"] == 0


def test_a_job_that_is_not_closed_would_be_noticed(play):
    gained = json.loads(play("churn", 0, "leak", env=UNCACHED))
    assert gained["bytes"] > 10_000 and gained["threads"] > 0 and gained["descriptors"] > 0
