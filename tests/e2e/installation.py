"""The build under test as `meson install` leaves it. Tests get an Installation from the `installed` fixture."""
import fcntl
import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from support import PROGRAM

BUILD = PROGRAM.parent


def succeed(command, **keywords):
    """Returns the standard output of a command that must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **keywords)
    assert done.returncode == 0, f"{shlex.join(done.args)}:\n{done.stdout}\n{done.stderr}"
    return done.stdout


class Installation:
    """Files staged under a DESTDIR. Every test shares them, so none may change them."""

    def __init__(self, destdir):
        described = json.loads((BUILD / "meson-info" / "intro-buildoptions.json").read_text())
        options = {option["name"]: option["value"] for option in described}
        self.destdir = destdir
        self.configured_prefix = Path(options["prefix"])
        self.prefix = self.staged(self.configured_prefix)
        self.libdir = self.staged(self.configured_prefix / options["libdir"])
        self.program = self.prefix / "bin" / "tocsin"
        sanitizers = options["b_sanitize"]
        sanitizers = sanitizers if isinstance(sanitizers, str) else ",".join(sanitizers)
        self.sanitizer_flags = [] if sanitizers in ("", "none") else [f"-fsanitize={sanitizers}"]

    def staged(self, path):
        return self.destdir / Path(path).relative_to("/")

    def pkg_config(self, *arguments):
        found = {"PKG_CONFIG_PATH": str(self.libdir / "pkgconfig"), "PKG_CONFIG_SYSROOT_DIR": str(self.destdir)}
        return shlex.split(succeed(["pkg-config", *arguments, "tocsin"], env={**os.environ, **found}))

    def compile(self, source, output, *flags, shared=False, compiler="cc"):
        """Builds a program, or a processor's shared object, from a copy of `source` beside `output`. Returns `output`.

        Only pkg-config says where Tocsin is. A program finds the library with no help from its environment.
        """
        copy = output.parent / source.name
        if copy != source:
            shutil.copy(source, copy)
        linking = ["-shared", "-fPIC"] if shared else [*self.pkg_config("--libs"), f"-Wl,-rpath,{self.libdir}"]
        succeed([compiler, "-g", "-Wall", "-Wextra", "-Werror", *self.sanitizer_flags, *self.pkg_config("--cflags"),
                 copy, "-o", output, *linking, *flags], cwd=output.parent)
        return output


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """Installs once for all of xdist's workers. It builds nothing, since other tests are running the program."""
    if not (BUILD / "meson-info").is_dir():
        pytest.skip(f"{PROGRAM} is not in a Meson build folder")
    base = tmp_path_factory.getbasetemp()
    common = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    destdir, finished = common / "destdir", common / "destdir.finished"
    with (common / "destdir.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            succeed(["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", destdir])
            finished.touch()
    return Installation(destdir)
