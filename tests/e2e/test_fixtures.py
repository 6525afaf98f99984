"""Checkpoints and savepoints that earlier releases wrote continue to the answers of a run that never stopped."""
import json
import runpy
import subprocess
from collections import Counter
from datetime import datetime, timedelta, timezone

import pytest

from probing import event
from receivers import Receiver
from support import ROOT

FIXTURES = ROOT / "tests" / "fixtures"
MAKE = runpy.run_path(str(FIXTURES / "make.py"))
CUT, END, lay_out = MAKE["CUT"], MAKE["END"], MAKE["lay_out"]


def run(tocsin, name, *flags):
    """Each output's rows, and the pages."""
    with Receiver() as pager:
        tocsin.run("run", f"{name}/job.toml", "--available-now", *flags, env={"PAGER": pager.url})
    outputs = {path.stem: Counter(path.read_text().splitlines()) for path in (tocsin.folder / name).glob("*.out")}
    return outputs, sorted((page["labels"]["k"], page["status"], page["id"]) for page in pager.accepted)


def is_silenced(fixture):
    """A silence lasts a year at most, so in time the right answer is that it has run out."""
    silence = json.loads((fixture / "silence.json").read_text())
    left = datetime.fromisoformat(silence["ends_at"]) - datetime.now(timezone.utc)
    if abs(left) < timedelta(hours=1):
        pytest.skip("the fixture's silence is running out just now")
    return left > timedelta()


def resume(tocsin, fixture, kind):
    """A checkpoint knows its files by inode, so it is given only the new input. A savepoint is given all of it."""
    lay_out(tocsin.folder / "resumed", CUT if kind == "checkpoint" else 0, END)
    if kind == "savepoint":
        return run(tocsin, "resumed", "--from-savepoint", fixture / "savepoint")
    subprocess.run(["tar", "-xzf", fixture / "checkpoint.tar.gz", "-C", tocsin.folder / "resumed"], check=True)
    return run(tocsin, "resumed")


@pytest.mark.parametrize("kind", ["checkpoint", "savepoint"])
@pytest.mark.parametrize("release", ["format-1"])
def test_stored_state_continues_to_the_right_answer(tocsin, release, kind):
    silenced = is_silenced(FIXTURES / release)
    lay_out(tocsin.folder / "before", 0, CUT)
    lay_out(tocsin.folder / "whole", 0, END)
    before, _ = run(tocsin, "before")
    whole, all_pages = run(tocsin, "whole")
    resumed, pages = resume(tocsin, FIXTURES / release, kind)

    assert [page[:2] for page in all_pages] == [(key, status) for key in ("hot", "muted", "warm")
                                                for status in ("firing", "resolved")]
    assert pages == [page for page in all_pages if not (silenced and page[0] == "muted")]
    for line in list(whole["pages"]):
        if silenced and (row := json.loads(line))["alert"] == "high" and row["labels"]["k"] == "muted":
            del whole["pages"][line]
    assert resumed.pop("batched") == Counter(f'{{"n":{n}}}' for n in range(10))
    assert '{"rows":20,"total":190}' in resumed["batch_total"] and len(resumed) == 12
    for name, rows in resumed.items():
        assert rows and before[name] + rows == whole[name], name


@pytest.mark.parametrize("release", ["format-1"])
def test_a_processors_state_continues(tocsin, probe, release):
    MAKE["lay_out_processor"](tocsin.folder)
    tocsin.write("probe.so", probe.read_bytes())
    tocsin.run("run", "processor.toml", "--from-savepoint", FIXTURES / release / "processor.savepoint")
    (timer,), = [row["_timers"] for row in tocsin.run("state", "processor.toml", "probe", "--where", "k = 'b'").rows]
    assert (timer["name"], timer["clock"]) == ("w", "wall") and timer["time"] > "2100"

    with (tocsin.folder / "events.jsonl").open("a") as file:
        file.write(json.dumps(event(25, "add _ 1; remove y; put w 4")) + "\n" + json.dumps(event(99, "", "c")) + "\n")
    assert sorted((row["ts"][11:], row["what"]) for row in tocsin.run("run", "processor.toml").rows) == [
        ("00:00:20Z", "t: 7 x=1 y=2 z=3"), ("00:00:30Z", "u: 8 x=1 z=3 w=4"), ("00:01:00.000001Z", "expired: 0 x=9"),
        ("00:01:25.000001Z", "expired: 8 x=1 z=3 w=4")]
