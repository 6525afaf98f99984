"""What `meson install` leaves works with no source tree."""
from installation import succeed


def test_the_installed_program_is_this_build(installed, tocsin):
    assert succeed([installed.program, "--version"]) == tocsin.run("--version").stdout
