"""500 rules on one source, each of which tests a field for a constant, beside the first of them alone.

The events are JSON from 100 hosts, and their time moves on with every line. One in 50 meets one of the rules. As a
program, it reports the threads, memory and start-up time of jobs with more and more rules.
"""
import functools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Iterator, NamedTuple

from runs import HOME, TOCSIN, private_runtime
from workload import Command, Workload, process_seconds

RULES, HOSTS, PER_SECOND, MATCHES_PER_SECOND = 500, 100, 100_000, 2000
# The three ways to write a rule.
FORMS = {
    "sql": '[alerts.r{0}]\nsql = "SELECT * FROM events WHERE {1}"\nby = ["host"]\n',
    "when": '[alerts.r{0}]\nfrom = "events"\nwhen = "{1}"\nby = ["host"]\n',
    "query": '[queries.r{0}]\nsql = "SELECT \'r{0}\' AS alert, host, ts FROM events WHERE {1}"\n',
}
JOB = """name = "rules"
parallelism = 2
[checkpoint]
dir = "{out}/state"
interval = "1s"
[sources.events]
type = "file"
path = "{events}"
follow = {follow}
schema = "ts TIMESTAMP, host STRING, event STRING, code INT, path STRING"
event_time = "ts"
[sinks.out]
type = "file"
path = "{out}/out.jsonl"
from = {names}
"""


class Result(NamedTuple):
    rule: str
    host: str
    status: str
    time: str


def condition(rule: int) -> str:
    return [f"event = 'fault-{rule}'", f"code = {1000 + rule}", f"path IN ('/admin/{rule}', '/root/{rule}')",
            f"host <> 'spare' AND event = 'fault-{rule}'"][rule % 4]


def fields_meeting(rule: int) -> dict[str, object]:
    choices: list[dict[str, object]] = [{"event": f"fault-{rule}"}, {"code": 1000 + rule}, {"path": f"/root/{rule}"}]
    return choices[rule % 4 % 3]


@functools.cache
def routine_events() -> list[dict[str, object]]:
    """One second's worth. Its minute and second are left to fill in."""
    chance = random.Random(1)
    return [{"ts": f"2024-01-01T00:MM:SS.{place:05}0Z", "host": f"host-{chance.randrange(HOSTS)}",
             "event": f"event-{chance.randrange(300)}", "code": chance.randrange(200, 600),
             "path": f"/items/{chance.randrange(1000)}"} for place in range(PER_SECOND)]


def seconds_of(count: int) -> Iterator[tuple[str, dict[int, int]]]:
    """Each second's name, and the rule that is met at some of its places."""
    chance = random.Random(2)
    for second in range(count // PER_SECOND):
        places = chance.sample(range(PER_SECOND), MATCHES_PER_SECOND)
        yield f"{second // 60:02}:{second % 60:02}", {place: chance.randrange(RULES) for place in places}


def events_of(count: int) -> Path:
    file = HOME / "rules" / f"{count}.jsonl"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        encode = json.JSONEncoder(separators=(",", ":")).encode
        routine = list(map(encode, routine_events()))
        with file.with_suffix(".part").open("w") as out:
            for second, matches in seconds_of(count):
                lines = routine.copy()
                for place, rule in matches.items():
                    lines[place] = encode(routine_events()[place] | fields_meeting(rule))
                print("\n".join(lines).replace("MM:SS", second), file=out)
        file.with_suffix(".part").rename(file)
    return file


@functools.cache
def expected_results(form: str, rules: int, count: int) -> list[Result]:
    """The events span less than `expire`, so only `when` ever resolves: at its host's next event."""
    hosts = [str(event["host"]) for event in routine_events()]
    results = []
    firing: dict[str, set[int]] = {host: set() for host in hosts}
    for second, matches in seconds_of(count):
        for place in range(PER_SECOND) if form == "when" else sorted(matches):
            rule, host = matches.get(place, rules), hosts[place]
            if rule >= rules and not firing[host]:
                continue
            now = f"{second}.{place:05}0"
            if form == "when":
                results += [Result(f"r{other}", host, "resolved", now) for other in firing[host] - {rule}]
                firing[host] &= {rule}
            if rule < rules and (form == "query" or rule not in firing[host]):
                results.append(Result(f"r{rule}", host, "firing", now))
                firing[host].add(rule)
    return sorted(results)


def read_result(line: str) -> Result:
    row = json.loads(line)
    whole, _, fraction = (row.get("ts") or row["ends_at"] or row["starts_at"])[14:-1].partition(".")
    return Result(row["alert"], row.get("labels", row)["host"], row.get("status", "firing"), f"{whole}.{fraction:0<6}")


def write_job(form: str, rules: int, events: Path, out: str, follow: bool = False) -> Path:
    job = Path(out, "rules.toml")
    names = json.dumps([f"r{rule}" for rule in range(rules)])
    job.write_text(JOB.format(out=out, events=events, names=names, follow=json.dumps(follow)) +
                   "".join(FORMS[form].format(rule, condition(rule)) for rule in range(rules)))
    return job


def tocsin_seconds(form: str, rules: int, count: int) -> float:
    events = events_of(count)
    with tempfile.TemporaryDirectory(dir=HOME) as out:
        seconds = process_seconds(events, [TOCSIN, "run", write_job(form, rules, events, out)])
        results = sorted(map(read_result, Path(out, "out.jsonl").read_text().splitlines()))
    if results != expected_results(form, rules, count):
        sys.exit(f"the results of {rules} rules in the form '{form}' on {count} events are not those expected")
    return seconds


def report_footprint(form: str, rules: int) -> None:
    with private_runtime() as runtime:
        out, events = runtime.parent / "out.jsonl", runtime.parent / "events.jsonl"
        events.write_text(json.dumps(routine_events()[0] | fields_meeting(0)).replace("MM:SS", "00:00") + "\n")
        command: Command = [TOCSIN, "run", write_job(form, rules, events, str(runtime.parent), follow=True)]
        start = time.monotonic()
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as job:
            while not (out.exists() and out.stat().st_size):
                if job.poll() is not None:
                    sys.exit(f"the job of {rules} rules in the form '{form}' failed")
                time.sleep(0.001)
            elapsed = time.monotonic() - start
            threads = len(os.listdir(f"/proc/{job.pid}/task"))
            resident = int(Path(f"/proc/{job.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
            job.terminate()
    print(f"| `{form}` | {rules} | {threads} | {resident >> 20} MiB | {elapsed * 1000:.0f} ms |")


WORKLOADS = [Workload(f"rules-{form}", 500_000, 10_000_000, 0.1,
                      {"tocsin": functools.partial(tocsin_seconds, form, RULES),
                       "one-rule": functools.partial(tocsin_seconds, form, 1)}) for form in FORMS]

if __name__ == "__main__":
    HOME.mkdir(parents=True, exist_ok=True)
    print("| Form | Rules | Threads | Resident memory | Launch to first result |\n| --- | --- | --- | --- | --- |")
    for each_form in FORMS:
        for rule_count in 1, 50, 500, 5000:
            report_footprint(each_form, rule_count)
