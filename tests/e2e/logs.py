"""Numbered log lines, and a job that reads them, for the tests of files."""
import gzip
import json
import os

CHECKPOINT = '[checkpoint]\ndir = "state"\ninterval = "20ms"\n'
LETTERS = '[sinks.letters]\ntype = "file"\nfrom = "_dead_letters"\npath = "out/letters.jsonl"\n'


def topology(tocsin, path="logs/app.log", keys="", schema="n BIGINT", sql="SELECT * FROM log", top=CHECKPOINT,
             follow=True):
    (tocsin.folder / "logs").mkdir(exist_ok=True)
    return tocsin.write("job.toml", f"""{top}
[sources.log]
type = "file"
path = "{path}"
follow = {str(follow).lower()}
schema = "{schema}"
{keys}
[queries.q]
sql = "{sql}"
[sinks.out]
type = "stdout"
from = "q"
{LETTERS}""")


def lines(*numbers):
    return b"".join(b'{"n": %d}\n' % n for n in numbers)


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def compress(path):
    """As logrotate does it: the new file keeps the time of the old one."""
    packed, status = path.with_name(path.name + ".gz"), path.stat()
    packed.write_bytes(gzip.compress(path.read_bytes()))
    os.utime(packed, ns=(status.st_atime_ns, status.st_mtime_ns))
    path.unlink()


def numbers(job):
    return [row["n"] for row in job.rows]


def expect(job, *expected):
    """Waits for the last of these, by when all the others have come, and nothing else."""
    job.wait_for(lambda: expected[-1] in numbers(job) and len(job.rows) >= len(expected))
    assert numbers(job) == list(expected), job.stderr


def backlog(tocsin):
    """The numbers that one more run finds, which must report no gap."""
    job = tocsin.run("run", "job.toml", "--available-now")
    assert "gap" not in job.stderr
    return numbers(job)


def start_blocked(tocsin, job_file):
    """A job that has written one row, and the pipe that holds it back until the test reads on."""
    reader, writer = os.pipe()
    job = tocsin.start("run", job_file, stdout=writer)
    os.close(writer)
    output = open(reader, "rb")
    assert output.readline(), job.stderr
    return job, output


def letters(tocsin):
    return tocsin.read_rows("out/letters.jsonl")


def stamped(n, second):
    return json.dumps({"n": n, "ts": 1_700_000_000 + second}).encode() + b"\n"
