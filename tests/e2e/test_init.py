"""`tocsin init`."""
import json
import os
import re
import subprocess

import pytest

from support import PATIENCE_S, PROGRAM


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def schema_named_by(topology):
    return topology.parent / re.match(r"#:schema (\S+)\n", topology.read_text())[1]


@pytest.mark.parametrize("path, topology, job", [
    ("web.toml", "web.toml", "web"),
    ("new/deep/web", "new/deep/web/tocsin.toml", "web"),
    ("v1.2//", "v1.2//tocsin.toml", "v1.2"),
    ("-x.toml", "./-x.toml", "_x"),
    ("Café.TOML", "Café.TOML", "Café"),
    ("n" * 200 + ".toml", "n" * 200 + ".toml", "n" * 64),
    ("a [b]*/it's \"${X}\" %s\\.toml", "a [b]*/it's \"${X}\" %s\\.toml", "it_s____X____s_"),
], ids=range(7))
def test_the_starter_checks_tests_and_runs_at_once(tocsin, path, topology, job):
    report = json.loads(tocsin.run("init", "--json", "--", path).stdout)
    assert (report["topology"], report["job"]) == (topology, job)
    assert {tocsin.folder / name for name in report["files"]} == set(filter(os.path.isfile, tocsin.folder.rglob("*")))
    checked = json.loads(tocsin.run("check", "--json", topology).stdout)
    assert (checked["job"], checked["problems"]) == (job, [])
    assert json.loads(tocsin.run("test", "--json", topology).stdout)["passed"] == 1
    assert [(row["status"], row["labels"]["host"]) for row in tocsin.run("run", topology).rows] == [
        ("firing", "web1"), ("resolved", "web1")]
    assert schema_named_by(tocsin.folder / topology).read_text() == tocsin.run("reference", "--json-schema").stdout


def test_by_default_it_writes_here_and_the_test_guards_the_rule(tocsin):
    assert json.loads(tocsin.run("init", "--json").stdout)["job"] == tocsin.folder.name
    text = (tocsin.folder / "tocsin.toml").read_text()
    for threshold in "24":
        tocsin.run("test", tocsin.write("tocsin.toml", text.replace(">= 3", f">= {threshold}")), status=1)
    with_state = tocsin.write("tocsin.toml", re.sub(r"# (\[checkpoint]|dir =)", r"\1", text))
    assert json.loads(tocsin.run("check", "--json", with_state).stdout)["state"]["status"] == "empty"
    own, given = tocsin.folder / f"{tocsin.folder.name}.state", tocsin.folder / "of the service"
    tocsin.run("run", with_state, env={"STATE_DIRECTORY": str(given)})
    assert any(given.iterdir()) and not own.exists()
    tocsin.run("run", with_state, env={"STATE_DIRECTORY": ""})
    assert any(own.iterdir())


@pytest.mark.parametrize("path", ["it's $(touch no) here", "a\n\x1b]2;b\x07'.toml", os.fsdecode(b"\xff.toml")],
                         ids=range(3))
def test_its_advice_can_be_pasted_whatever_the_name(tocsin, tmp_path_factory, path):
    advice = tocsin.run("init", path).stdout
    assert all(line.isprintable() for line in advice.split("\n"))
    steps = re.findall(r"^  (tocsin .*)", advice, re.M)
    assert [step.split()[1] for step in steps] == ["check", "test", "run"]
    before = contents(tocsin.folder)
    env = {**os.environ, "PROGRAM": str(PROGRAM), "TOCSIN_RUNTIME_DIR": str(tmp_path_factory.mktemp("run") / "run")}
    script = "\n".join(['tocsin() { "$PROGRAM" "$@"; }', *steps])
    shown = subprocess.check_output(["bash", "-ec", script], cwd=tocsin.folder, env=env, timeout=PATIENCE_S)
    assert b'"firing"' in shown
    assert contents(tocsin.folder) == before


@pytest.mark.parametrize("obstacle", ["web.toml", "web.sample.jsonl"])
@pytest.mark.parametrize("is_link", [False, True])
def test_a_file_in_the_way_is_kept_and_nothing_is_written(tocsin, obstacle, is_link):
    if is_link:
        (tocsin.folder / obstacle).symlink_to("nowhere")
    else:
        tocsin.write(obstacle, "mine")
    before = contents(tocsin.folder)
    assert f"'{obstacle}' exists already" in tocsin.run("init", "web.toml", status=2).stderr
    assert contents(tocsin.folder) == before


@pytest.mark.parametrize("path, status, message", [
    ("", 2, "PATH is empty"),
    ("notes/web.toml", 2, "'notes' exists and is not a folder"),
    ("web.test.toml", 2, "holds only the tests"),
    ("new/" + "n" * 300 + ".toml", 1, "cannot write"),
], ids=range(4))
def test_a_bad_path_leaves_nothing_behind(tocsin, path, status, message):
    tocsin.write("notes", "mine")
    assert message in tocsin.run("init", path, status=status).stderr
    assert contents(tocsin.folder) == {"notes": b"mine"}


def test_a_second_starter_shares_the_folder_and_keeps_its_schema(tocsin):
    tocsin.run("init", "one.toml")
    schema = tocsin.write("topology.schema.json", "{}")
    assert json.loads(tocsin.run("init", "--json", "two.toml").stdout)["files"] == ["two.toml", "two.sample.jsonl"]
    assert schema.read_text() == "{}"


def test_an_installed_program_points_at_the_installed_schema(tocsin, installed):
    subprocess.run([installed.program, "init", "web.toml"], cwd=tocsin.folder, check=True, timeout=PATIENCE_S)
    schema = schema_named_by(tocsin.folder / "web.toml")
    assert schema.samefile(installed.prefix / "share/tocsin/topology.schema.json")
    assert schema.read_text() == tocsin.run("reference", "--json-schema").stdout
    assert set(contents(tocsin.folder)) == {"web.toml", "web.sample.jsonl"}
