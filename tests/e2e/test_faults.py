"""Full disks, I/O errors, and checkpoint folders that are damaged or from a newer release."""
import ctypes
import ctypes.util
import os
import resource
import shutil
import subprocess

import pytest

from campaign import append, events, flowing, results
from support import PATIENCE_S, PROGRAM
from test_control import runtime
from test_savepoints import WIDE, advance, counted, define, saved_at_10_of_20, start, stored

NOWHERE = 'type = "file"\npath = "/dev/null"'


def run_limited(tocsin, size, *arguments):
    """No file that the command writes may grow beyond `size`."""
    return subprocess.run(
        [PROGRAM, *arguments], cwd=tocsin.folder, env={**os.environ, **runtime(tocsin.folder / "run")}, text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)), capture_output=True,
        timeout=PATIENCE_S)


def test_a_disk_that_fills_stops_the_job_and_the_last_epoch_opens(tocsin):
    define(tocsin, sink=NOWHERE, interval="1ms")
    source = tocsin.write("in.jsonl", events(0, 10))
    job = start(tocsin)
    tocsin.run("checkpoint", "job")
    log, = (tocsin.folder / "state" / "tocsin.db").glob("*.log")
    resource.prlimit(job.process.pid, resource.RLIMIT_FSIZE, (log.stat().st_size + 5000,) * 2)
    with flowing(lambda rows: append(source, rows)) as sent:
        job.finish(1)
    assert all(part in job.stderr for part in ("failed", str(tocsin.folder / "state"), "File too large"))
    assert "resuming" not in advance(tocsin, 0, 1).stderr
    assert counted(tocsin) == 10 + len(sent) + 1


def test_a_disk_that_is_full_at_the_start_costs_no_state(tocsin):
    define(tocsin)
    advance(tocsin, 0, 10)
    database = tocsin.folder / "state" / "tocsin.db"
    traps = [path for number in range(1, 30) if not (path := database / f"{number:06}.ldb").exists()]
    for path in traps:
        path.symlink_to("/dev/full")
    assert "No space left on device" in advance(tocsin, 10, 20, status=1).stderr
    for path in traps:
        path.unlink(missing_ok=True)
    advance(tocsin, 20, 30)
    assert tocsin.read_rows("out.jsonl") == results(30)


@pytest.mark.parametrize("pattern", ["tocsin.commits", "tocsin.db/CURRENT", "tocsin.db/MANIFEST-*", "tocsin.db/*.log"])
def test_a_read_error_is_reported_as_one_and_costs_no_state(tocsin, pattern):
    define(tocsin)
    advance(tocsin, 0, 10)
    path, = (tocsin.folder / "state").glob(pattern)
    kept = path.rename(tocsin.folder / "kept")
    path.symlink_to("/proc/self/mem")  # Nothing is mapped at address 0, so a read gives EIO.
    message = advance(tocsin, 10, 20, status=1).stderr
    assert path.name in message and "start with no state" not in message
    kept.replace(path)
    advance(tocsin, 20, 30)
    assert tocsin.read_rows("out.jsonl") == results(30)


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 3] ^= 0x10
    path.write_bytes(data)


HARMS = {"removed": os.unlink, "emptied": lambda path: os.truncate(path, 0), "flipped": flip,
         "halved": lambda path: os.truncate(path, path.stat().st_size // 2)}


@pytest.mark.parametrize("harm", HARMS)
def test_harm_to_any_file_of_the_database_is_reported_and_no_row_comes_of_it(tocsin, harm):
    define(tocsin)
    for count in 0, 10:
        advance(tocsin, count, count + 10)
    state, sound = tocsin.folder / "state", tocsin.folder / "sound"
    shutil.copytree(state, sound)
    names = [path.name for path in (state / "tocsin.db").iterdir() if not path.name.startswith(("LOG", "LOCK"))]
    assert len(names) >= 4
    for name in names:
        HARMS[harm](state / "tocsin.db" / name)
        assert "not ok" in tocsin.run("check", "job.toml", status=2).stdout, name
        assert str(state) in advance(tocsin, 0, 0, status=1).stderr, name
        shutil.rmtree(state)
        shutil.copytree(sound, state)
    advance(tocsin, 20, 30)
    assert tocsin.read_rows("out.jsonl") == results(30)


def test_damage_deep_in_a_large_state_never_reaches_a_savepoint(tocsin):
    tocsin.write("job.toml", WIDE)
    for _ in range(2):
        tocsin.run("run", "job.toml")
    flip(max((tocsin.folder / "state" / "tocsin.db").glob("*.ldb"), key=lambda path: path.stat().st_size))
    assert "damaged" in tocsin.run("savepoint", "job.toml", "copy", status=1).stderr
    assert not (tocsin.folder / "copy").exists()


def put_in_database(folder, key, value):
    library = ctypes.CDLL(ctypes.util.find_library("leveldb"))
    for name in "options_create", "writeoptions_create", "open":
        getattr(library, f"leveldb_{name}").restype = ctypes.c_void_p
    failure, handle, size = ctypes.c_char_p(), ctypes.c_void_p, ctypes.c_size_t
    database = library.leveldb_open(handle(library.leveldb_options_create()), bytes(folder), ctypes.byref(failure))
    assert database, failure.value
    library.leveldb_put(handle(database), handle(library.leveldb_writeoptions_create()), key, size(len(key)), value,
                        size(len(value)), ctypes.byref(failure))
    library.leveldb_close(handle(database))
    assert not failure.value


def test_a_checkpoint_of_a_newer_format_is_refused_and_kept(tocsin):
    define(tocsin)
    advance(tocsin, 0, 10)
    database = tocsin.folder / "state" / "tocsin.db"
    put_in_database(database, b"\0format", b"\2")
    for words in ("check",), ("run",), ("run", "--reset-state", "counts"):
        assert "format 2, from a newer release" in tocsin.run(*words, "job.toml", status=2).stderr
    put_in_database(database, b"\0format", b"\1")
    advance(tocsin, 10, 20)
    assert tocsin.read_rows("out.jsonl") == results(20)


def test_a_full_disk_under_a_savepoint_or_a_rollback_alters_nothing(tocsin):
    old = saved_at_10_of_20(tocsin)
    before, bytes_before = stored(tocsin), old.read_bytes()
    refused = run_limited(tocsin, 300, "run", "job.toml", "--from-savepoint", "ten")
    assert refused.returncode == 1 and "File too large" in refused.stderr and stored(tocsin) == before
    job = tocsin.start("run", "job.toml", env=runtime(tocsin.folder / "run"))
    job.wait_for(lambda: "running" in run_limited(tocsin, 300, "ls", "--json").stdout)
    refused = run_limited(tocsin, 300, "savepoint", "job", "ten")
    assert refused.returncode == 1 and "cannot write the savepoint ten: File too large" in refused.stderr
    job.stop()
    assert old.read_bytes() == bytes_before and not list(tocsin.folder.glob(".savepoint*"))
