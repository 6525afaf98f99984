"""keeper.py PID_FILE OWNER COMMAND...: runs a command, and kills it when the process OWNER ends, unless that is 0."""
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from broker import birth


def main(pid_file: Path, owner: int, command: list[str]) -> int:
    owner_began = birth(owner)
    with subprocess.Popen(command) as child:
        pid_file.write_text(f"{child.pid} {birth(child.pid)}")
        while owner and owner_began and birth(owner) == owner_began:
            with suppress(subprocess.TimeoutExpired):
                return child.wait(1)
        if owner:
            child.kill()
        return child.wait()


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]))
