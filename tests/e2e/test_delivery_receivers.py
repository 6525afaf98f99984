"""Slack, PagerDuty and commands."""
import json
import sys
from datetime import timedelta
from pathlib import Path

from receivers import ALERT, CHECKPOINT, STDIN, Receiver, as_pagerduty, as_slack, event, topology
from support import wait_until

RATE_LIMITED = (429, {"Retry-After": "0"}, b"rate_limited")


def slack(hook):
    return f'type = "slack"\nurl = "{hook.url}"\npace = "1ms"'


def pagerduty(hook):
    return f'type = "pagerduty"\nurl = "{hook.url}/v2/enqueue"\nrouting_key = "key"'


def command(*words, more=""):
    return f'type = "exec"\ncommand = {json.dumps(words)}\n{more}'


def test_slack_gets_escaped_messages_through_429_and_500(tocsin):
    tocsin.write("in.jsonl", [event("gone"), event("<!channel>"), event("<!channel>", 0), event("&" * 5000)])
    with Receiver([404, RATE_LIMITED, 500], as_slack) as hook:
        tocsin.write("job.toml", topology(slack(hook)))
        assert "1 dead letter" in tocsin.run("run", "job.toml").stderr
    assert [body["text"] for body in hook.accepted[:2]] == [
        "[FIRING] high (warning): &lt;!channel&gt; has 1\nhost=&lt;!channel&gt;",
        "[RESOLVED] high (warning): &lt;!channel&gt; has 0\nhost=&lt;!channel&gt;"]
    assert len(hook.accepted) == 3


def test_slack_takes_plain_rows(tocsin):
    tocsin.write("in.jsonl", [{"ts": "2020-01-01T00:00:00Z", "host": "<a>", "n": None}])
    query = '[queries.said]\nsql = "SELECT host AS text FROM events"'
    with Receiver(judge=as_slack) as hook:
        for text in (topology(slack(hook), alerts=False),
                     topology(slack(hook), job=query, alerts=False).replace('from = "events"', 'from = "said"')):
            tocsin.write("job.toml", text)
            tocsin.run("run", "job.toml")
    assert [body["text"] for body in hook.accepted] == ["ts=2020-01-01T00:00:00Z host=&lt;a&gt; n=null", "&lt;a&gt;"]


def test_pagerduty_triggers_and_resolves_through_429_and_500(tocsin):
    tocsin.write("in.jsonl", [event("db1", 3), event("db1", 0), event("x" * 600_000)])
    with Receiver([RATE_LIMITED, 500], as_pagerduty) as hook:
        tocsin.write("job.toml", topology(pagerduty(hook)))
        tocsin.run("run", "job.toml")
    trigger, resolve, huge = hook.accepted
    assert [body["event_action"] for body in hook.accepted] == ["trigger", "resolve", "trigger"]
    assert trigger["dedup_key"] == resolve["dedup_key"] != huge["dedup_key"]
    payload = trigger["payload"]
    assert (payload["summary"], payload["source"], payload["custom_details"]["row"]["n"]) == ("db1 has 3", "db1", 3)


def test_a_backlog_pages_once_for_what_is_over_and_once_for_what_is_not(tocsin):
    old = [event(f"h{i}", n, timedelta(hours=3)) for i in range(200) for n in (1, 0)]
    tocsin.write("in.jsonl", old + [event("open", 1, timedelta(hours=2))])
    with Receiver(judge=as_pagerduty) as hook:
        tocsin.write("job.toml", topology(pagerduty(hook)))
        tocsin.run("run", "job.toml")
    pages = [body["payload"] for body in hook.accepted if body["event_action"] == "trigger"]
    digests = [page for page in pages if page["class"] == "stale_alerts"]
    alone = [page["source"] for page in pages if page["class"] == "high"]
    # A stall between a firing and its resolution looks like the backlog's end, and lets that one through.
    let_through = len(alone) - 1
    assert alone.count("open") == 1 and let_through < 20
    assert sum(digest["custom_details"]["row"]["count"] for digest in digests) + let_through == 200
    assert {digest["severity"] for digest in digests} == {"info"}


def test_a_command_gets_rows_and_nothing_else(tocsin):
    tocsin.write("sub/in.jsonl", [event("$(touch hacked)" + "x" * 200_000), event("b")])
    script = tocsin.write("sub/keep.sh", """
        #!/bin/sh
        printf '%s' "$1" > argument
        echo chatter
        exec cat >> out.jsonl
        """)
    script.chmod(0o755)
    tocsin.write("sub/job.toml", topology(command("./keep.sh", "a b; $HOME"), alerts=False))
    job = tocsin.run("run", "sub/job.toml")
    assert [len(row["host"]) for row in tocsin.read_rows("sub/out.jsonl")] == [200_015, 1]
    assert (tocsin.folder / "sub/argument").read_text() == "a b; $HOME"
    assert not job.stdout and "chatter" in job.stderr and not list(tocsin.folder.rglob("hacked"))


def test_a_command_inherits_no_descriptor_and_no_signal_setting(tocsin):
    tocsin.write("in.jsonl", [event("a")])
    tocsin.write("job.toml", topology(command("cat", "/proc/self/status", "-")))
    status = dict(line.split(":\t", 1) for line in tocsin.run("run", "job.toml").stderr.splitlines() if ":\t" in line)
    # The C library keeps the signals from 32 up for itself.
    assert [int(status[name], 16) & 0x7fffffff for name in ("SigBlk", "SigIgn")] == [0, 0]
    look = "import os; input(); print('open', [n for n in range(256) if os.path.exists(f'/proc/self/fd/{n}')])"
    tocsin.write("job.toml", topology(command(sys.executable, "-c", look)))
    assert "open [0, 1, 2]" in tocsin.run("run", "job.toml").stderr


def test_only_rows_that_were_read_by_a_command_that_succeeded_are_delivered(tocsin):
    tocsin.write("in.jsonl", [event(name) for name in "abcd"])
    tocsin.write("moody.sh", """
        test -e 2 || { touch 2; cat > /dev/null; exit 3; }
        test -e 3 || { touch 3; cat > /dev/null; kill -9 $$; }
        read -r line && printf '%s\\n' "$line" >> out.jsonl
        """)
    tocsin.write("job.toml", topology(command("sh", "moody.sh"), alerts=False))
    log = tocsin.run("run", "job.toml").stderr
    assert [row["host"] for row in tocsin.read_rows("out.jsonl")] == list("abcd")
    assert "exited with 3" in log and "is back" in log


def test_a_command_that_ignores_its_input_is_not_run_without_end(tocsin):
    tocsin.write("in.jsonl", [event("a"), event("b")])
    tocsin.write("job.toml", topology(command("sh", "-c", "echo 1 >> runs", more="batch = 1")))
    log = tocsin.run("run", "job.toml").stderr
    assert tocsin.read_rows("runs") == [1, 1]
    assert "exited without reading a row" in log and "2 dead letters" in log


def test_alertmanager_is_not_reminded_of_an_alert_that_was_reset(tocsin):
    port = tocsin.reserve_port()
    other = ALERT.replace("high", "other")
    text = topology(f'type = "alertmanager"\nurl = "http://127.0.0.1:{port}"\nresend = "50ms"', source=STDIN,
                    job=CHECKPOINT + other).replace('from = "high"', 'from = ["high", "other"]')

    def names_sent(*flags, events=(), least=1, ends):
        with Receiver(port=port) as hook:
            job = tocsin.start("run", "job.toml", *flags)
            job.send(*events)

            def names():
                return [alert["labels"]["alertname"] for body in hook.accepted for alert in body]
            job.wait_for(lambda: len(set(names())) >= least and
                         min(map(names().count, set(names()))) >= 3)
            getattr(job, ends)()
        return set(names())
    tocsin.write("job.toml", text)
    assert names_sent(events=[event("a")], least=2, ends="stop") == {"high", "other"}
    # An edit of its query keeps an alert's state.
    text = text.replace('[alerts.high]\nfrom = "events"', '[alerts.high]\nsql = "SELECT * FROM events WHERE n < 9"')
    tocsin.write("job.toml", text.replace("20ms", "1h"))
    assert names_sent(least=2, ends="stop") == {"high", "other"}
    # The reset holds though no checkpoint follows it.
    assert names_sent("--reset-state", "high", ends="kill") == {"other"}
    assert names_sent(ends="stop") == {"other"}


def test_a_hanging_command_is_killed_reaped_and_retried(tocsin):
    sink = command("sh", "-c", "echo $$ >> pids; exec sleep 600", more='timeout = "100ms"')
    tocsin.write("job.toml", topology(sink, source=STDIN))
    job = tocsin.start("run", "job.toml")
    job.send(event("a"))
    job.wait_for(lambda: len(tocsin.read_rows("pids")) >= 2)
    wait_until(lambda: not Path(f"/proc/{tocsin.read_rows('pids')[0]}").exists())
    assert "killed after 100ms" in job.stop().stderr and "1 row is undelivered, and lost" in job.stderr
    assert not Path(f"/proc/{tocsin.read_rows('pids')[-1]}").exists()


def test_a_missing_command_is_retried_until_it_is_there(tocsin):
    tocsin.write("in.jsonl", [event("a")])
    tocsin.write("job.toml", topology(command("./later", "out.jsonl")))
    job = tocsin.start("run", "job.toml")
    job.wait_for_log("cannot run the command: No such file")
    script = tocsin.write("draft", '#!/bin/sh\ncat >> "$1"\n')
    script.chmod(0o755)
    script.rename(tocsin.folder / "later")
    job.finish()
    assert len(tocsin.read_rows("out.jsonl")) == 1
