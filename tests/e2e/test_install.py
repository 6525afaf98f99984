"""What `meson install` leaves works with no source tree."""
import os
import re
import shutil
import subprocess

import pytest

from installation import succeed
from support import PROGRAM, ROOT, json_lines
from test_docs import links


def test_the_installed_program_runs_the_installed_demo(installed, tmp_path):
    demo = installed.prefix / "share/doc/tocsin/examples/demo/ssh-guard.toml"
    env = {**os.environ, "TOCSIN_RUNTIME_DIR": str(tmp_path / "run")}
    alerts = json_lines(succeed([installed.program, "run", demo], cwd=tmp_path, env=env))
    assert alerts[0]["summary"] == "5 failed logins from 203.0.113.7 in a minute"


def test_the_manual_is_whole_and_has_no_litter(installed):
    manual = installed.prefix / "share/doc/tocsin"
    pages = [manual / "README.md", *(manual / "docs").glob("*.md")]
    assert len(pages) == 1 + len(list((ROOT / "docs").glob("*.md")))
    wanted = {(page.parent / path).resolve() for page in pages for path, _ in links(page)}
    assert [path for path in wanted if not path.exists() and path.is_relative_to(manual / "examples")] == []
    assert (manual / "packaging/kubernetes/statefulset.yaml").is_file()
    litter = [path for path in manual.rglob("*") if path.name.startswith(".") or path.name in ("state", "__pycache__")]
    assert litter == [], "exclude these in packaging/meson.build"


@pytest.fixture
def unit(installed, tmp_path):
    """An instance of the installed unit that names the staged program."""
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    text = (installed.prefix / "lib/systemd/system/tocsin@.service").read_text()
    path = tmp_path / "tocsin@guard.service"
    path.write_text(text.replace(str(installed.configured_prefix / "bin/tocsin"), str(installed.program)))
    return path


def complaints(unit):
    """It only warns about most mistakes, and warns about the machine's own units too."""
    done = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True, text=True)
    return [line for line in (done.stdout + done.stderr).splitlines() if done.returncode or unit.name in line]


def test_systemd_accepts_the_unit_and_would_refuse_a_slip(unit):
    assert complaints(unit) == []
    unit.write_text(unit.read_text().replace("WatchdogSec=", "WatchdogSecs="))
    assert "WatchdogSecs" in "".join(complaints(unit))


def test_the_unit_stays_hardened(unit):
    report = succeed(["systemd-analyze", "security", "--offline=true", unit])
    assert float(re.search(r"Overall exposure level for \S+: ([\d.]+)", report)[1]) < 2


def test_commands_find_services_unless_told_where_to_look(tocsin):
    """/run is a private one, in a mount namespace."""
    apart = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs none /run && exec "$@"', "sh"]
    if subprocess.run([*apart, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot make a mount namespace")
    tocsin.write("guard.toml", """
        sources.ticks = {type = "rate", rows_per_second = 1}
        sinks.out = {type = "file", from = "ticks", path = "out.jsonl"}
        """)
    script = tocsin.write("operate.sh", """
        set -e
        unset TOCSIN_RUNTIME_DIR
        export XDG_RUNTIME_DIR=$PWD
        TOCSIN_RUNTIME_DIR=/run/tocsin "$1" run guard.toml >log 2>&1 &
        trap 'kill $! 2>/dev/null || true; wait' EXIT
        until "$1" stats guard --json; do kill -0 $!; sleep 0.02; done
        "$1" ls --json
        TOCSIN_RUNTIME_DIR=$PWD/elsewhere "$1" ls --json
        """)
    stats, listed, elsewhere = json_lines(succeed([*apart, "sh", script, PROGRAM], cwd=tocsin.folder, timeout=120))
    assert stats["job"] == "guard" and [job["pid"] for job in listed] == [stats["pid"]] and elsewhere == []


def test_pkg_config_alone_finds_the_headers_and_the_library(installed, tocsin):
    source = tocsin.write("empty.c", "#include <tocsin.h>\nint main(void) { return 0; }\n")
    succeed([installed.compile(source, tocsin.folder / "empty")])
    names = [sorted(path.relative_to(top) for path in top.rglob("*"))
             for top in (installed.prefix / "include", ROOT / "include")]
    assert names[0] == names[1]


@pytest.mark.parametrize("pattern", [
    "share/man/man1/tocsin.1", "share/bash-completion/completions/tocsin", "share/zsh/*/_tocsin",
    "share/tocsin/topology.schema.json", "lib/sysusers.d/tocsin.conf"])
def test_what_goes_with_the_program_is_installed(installed, pattern):
    [path] = installed.prefix.glob(pattern)
    assert "tocsin" in path.read_text().lower()


def test_the_manuals_service_topology_is_valid(tocsin):
    [topology] = re.findall(r"^```toml\n(.*?)^```", (ROOT / "docs/install.md").read_text(), flags=re.M | re.S)
    tocsin.run("check", tocsin.write("guard.toml", topology))
