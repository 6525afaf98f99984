"""What tests of Parquet and Delta need. Both fixtures skip without it, but fail in a CI that could have fetched it.

`companion` is the path of tocsin-parquet. `readers` runs snippets where pyarrow and deltalake are, and needs it too:

    rows = readers.run("result = pq.read_table(path).to_pylist()", path=tocsin.folder / "a.parquet")
"""
import os
import pickle
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

from support import PROGRAM

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tocsin"
READERS_PYTHON = Path(os.environ.get("TOCSIN_READERS_PYTHON") or CACHE / "readers" / "bin" / "python")
COMPANION = Path(os.environ.get("TOCSIN_PARQUET") or PROGRAM.parent / "tocsin-parquet")

SERVER = """
import datetime, decimal, json, os, pickle, sys, traceback
answers = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
import deltalake, pyarrow as pa, pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake
given = dict(globals())

class Pickler(pickle.Pickler):
    def reducer_override(self, value):
        # The tests' Python may lack whatever library the zone came from.
        if isinstance(value, datetime.tzinfo) and not isinstance(value, datetime.timezone) and str(value) == "UTC":
            return datetime.timezone, (datetime.timedelta(0),)
        return NotImplemented

while sys.stdin.buffer.peek(1):
    snippet, names = pickle.load(sys.stdin.buffer)
    scope = {**given, "result": None, **names}
    try:
        exec(snippet, scope)
        answer = True, scope["result"]
    except Exception:
        answer = False, traceback.format_exc()
    Pickler(answers, 4).dump(answer)
    answers.flush()
os._exit(0)
"""


def lacking(why):
    if os.environ.get("CI") and shutil.which("micromamba"):
        pytest.fail(why)
    pytest.skip(why)


def companions_of(pid):
    """The ids of the live tocsin-parquet processes that a process has started."""
    found = []
    for stat in Path("/proc").glob("[0-9]*"):
        try:
            name, _, rest = (stat / "stat").read_text(errors="replace").partition("(")[2].rpartition(") ")
        except OSError:
            continue
        if name == "tocsin-parquet" and rest.split()[0] != "Z" and int(rest.split()[1]) == pid:
            found.append(int(stat.name))
    return sorted(found)


class Readers:
    """One Python for all of a worker's tests, since importing pyarrow takes longer than most tests do."""

    def __init__(self):
        self._process = None

    def run(self, snippet, **names):
        """Runs the snippet with those names, and returns what it leaves in `result`, which is of Python's own types.

        It also has pa, pq, deltalake, DeltaTable, write_deltalake, datetime, decimal, json and os.
        A Path arrives as text.
        """
        if not self._process or self._process.poll() is not None:
            self._process = subprocess.Popen([READERS_PYTHON, "-I", "-c", SERVER], stdin=subprocess.PIPE,
                                             stdout=subprocess.PIPE, env={**os.environ, "TZ": "UTC"})
        names = {name: str(value) if isinstance(value, Path) else value for name, value in names.items()}
        pickle.dump((textwrap.dedent(snippet), names), self._process.stdin, 4)
        self._process.stdin.flush()
        ok, result = pickle.load(self._process.stdout)
        assert ok, result
        return result

    def close(self):
        if self._process:
            self._process.kill()
            self._process.communicate()


@pytest.fixture(scope="session")
def companion():
    if not COMPANION.is_file():
        lacking(f"{COMPANION} was not built: put micromamba on the PATH and run tools/dev build")
    return COMPANION


@pytest.fixture(scope="session")
def readers(companion):
    if not READERS_PYTHON.is_file():
        lacking("there is no Python with pyarrow and deltalake: run tools/dev readers, or set TOCSIN_READERS_PYTHON")
    python = Readers()
    yield python
    python.close()
