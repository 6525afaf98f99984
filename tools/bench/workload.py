"""What a throughput workload is, and how one whole process of it is timed. As a program, it is the stopwatch."""
import contextlib
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Mapping, Optional, Sequence, Union

from runs import HERE, helper

Command = Sequence[Union[str, Path]]
# From a number of records to the seconds of one whole process. It exits if the results are wrong.
Engine = Callable[[int], float]

rewrites: list[Callable[[Command], Command]] = []


@dataclass(frozen=True)
class Workload:
    """An engine's rate is the slope between its times at the two sizes.

    `engines` holds what is measured, such as "tocsin", and after it what that is compared with, such as "flink".
    The first one's rate must be at least `target` times the second's. `sizes` gives an engine sizes of its own.
    """
    name: str
    small: int
    large: int
    target: float
    engines: Mapping[str, Engine]
    sizes: Optional[Mapping[str, tuple[int, int]]] = None

    def sizes_of(self, engine: str) -> tuple[int, int]:
        return (self.sizes or {}).get(engine, (self.small, self.large))


def jvm(job: str, *arguments: Union[str, Path]) -> Command:
    """The command for a class in peers/flink or peers/spark. Give it PEERS_TMP, a scratch folder."""
    return [HERE / "peers" / "jvm.sh", job, *arguments]


@contextlib.contextmanager
def rewritten(rewrite: Callable[[Command], Command]) -> Iterator[None]:
    """Until it ends, each timed process has its command rewritten."""
    rewrites.append(rewrite)
    try:
        yield
    finally:
        rewrites.pop()


def process_seconds(held: Union[Path, Sequence[Path]], command: Command, env: Optional[Mapping[str, str]] = None,
                    stdout: Optional[Path] = None) -> float:
    """Times `command` from launch to exit, with the files `held` in memory and `env` added. Exits if it fails."""
    for rewrite in rewrites:
        command = rewrite(command)
    cached = helper("cached")
    holders = [part for file in ([held] if isinstance(held, Path) else held) for part in (cached, file)]
    done = subprocess.run([*holders, sys.executable, __file__, stdout or os.devnull, *command],
                          capture_output=True, text=True, errors="replace", env={**os.environ, **(env or {})})
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-4000:]}")
    return float(done.stdout)


def stopwatch(output: str, *command: str) -> int:
    with open(output, "wb") as file:
        start = time.monotonic()
        status = subprocess.run(command, stdout=file).returncode
        print(time.monotonic() - start)
    return int(status != 0)


if __name__ == "__main__":
    sys.exit(stopwatch(*sys.argv[1:]))
