"""`tocsin top`, driven in tmux."""
import fcntl
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
import threading

import msgpack
import pytest
import zmq

from support import PATIENCE_S, PROGRAM, SANITIZER_REPORT, wait_until

COUNTER = """
    name = "counter"
    checkpoint = {dir = "state", interval = "50ms"}
    sources.events = {type = "stdin", schema = "host STRING"}
    queries.totals = {sql = "SELECT host, count(*) AS n FROM events GROUP BY host", mode = "update"}
    alerts.busy = {from = "totals", by = ["host"], when = "n >= 2"}
    sinks.out = {type = "stdout", from = "totals"}
    sinks.pager = {type = "file", path = "alerts.jsonl", from = "busy"}
"""
SLOW_READER = "import os, time\nwhile os.read(0, 4096): time.sleep(0.05)"
COLOR = re.compile(r"\x1b\[(?:\d+;)*3[0-8][;m]")
# Sets the window's title, clears the screen, and turns the text round.
HOSTILE = "a\x1b]2;taken\x07b\x1b[2Jc\u009b2Jd\u202ee"


class Top:
    """One run of the command, on a tmux server of its own."""

    def __init__(self, folder, arguments, size, env):
        self.folder = folder
        settings = [f"{name}={value}" for name, value in env.items()]
        command = shlex.join(["env", *settings, str(PROGRAM), "top", "--interval", "100ms", *map(str, arguments)])
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "/bin/sh", "-c",
                  f"trap : INT; stty -g >before; {command} 2>errors; s=$?; stty -g >after; echo $s >status; exec cat")

    def tmux(self, *arguments):
        env = {name: value for name, value in os.environ.items() if name not in ("TMUX", "NO_COLOR")}
        return subprocess.run(["tmux", "-u", "-S", self.folder / "socket", "-f", os.devnull, *map(str, arguments)],
                              cwd=self.folder, env={**env, "LC_ALL": "C.UTF-8"}, stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, encoding="utf-8", check=True, timeout=PATIENCE_S).stdout

    def read(self, name):
        path = self.folder / name
        return path.read_text() if path.exists() else ""

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def shows(self, *patterns, without=None):
        """Waits for one screen that has every pattern, and gives it."""
        def check():
            has_ended = self.read("status")
            screen = self.screen()
            if all(re.search(each, screen, re.M) for each in patterns) and not (without and re.search(without, screen)):
                return screen
            assert not has_ended, f"top ended:\n{screen}\n{self.read('errors')}"
        return wait_until(check, lambda: f"the screen never had {patterns} without {without}:\n{self.screen()}")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def finish(self, status=0):
        assert int(wait_until(lambda: self.read("status"))) == status, self.read("errors")
        assert self.read("after") == self.read("before"), "the terminal's modes were left changed"
        assert not SANITIZER_REPORT.search(self.read("errors"))

    def quit(self):
        self.press("q")
        self.finish()


@pytest.fixture
def runtime(tmp_path_factory):
    """The environment that jobs and `top` share."""
    return {"TOCSIN_RUNTIME_DIR": str(tmp_path_factory.mktemp("run"))}


@pytest.fixture
def top(tmp_path_factory, runtime):
    started = []

    def start(*arguments, size=(80, 24), **env):
        started.append(Top(tmp_path_factory.mktemp("tmux"), arguments, size, {**runtime, "TERM": "screen", **env}))
        return started[-1]
    yield start
    for each in started:
        each.tmux("kill-server")


@pytest.fixture
def start(tocsin, runtime):
    """Starts a job, and gives it once it answers commands."""
    def start_job(text=COUNTER, **options):
        job = tocsin.start("run", tocsin.write("job.toml", text), env=runtime, **options)
        job.wait_for(lambda: tocsin.start("stats", job.process.pid, env=runtime).process.wait(PATIENCE_S) == 0)
        return job
    return start_job


def test_a_slow_sink_is_named_as_the_bottleneck(start, top):
    job = start("""
        name = "flood"
        sources.ticks = {type = "rate", rows_per_second = 200000}
        queries.sums = {sql = "SELECT value % 7 AS k, count(*) AS n FROM ticks GROUP BY value % 7", mode = "update"}
        queries.rare = {sql = "SELECT * FROM ticks WHERE value = 1"}
        sinks.archive = {type = "file", path = "rare.jsonl", from = "rare"}
        sinks.slow = {type = "stdout", from = "sums"}
    """, stdout=subprocess.PIPE)
    reader = subprocess.Popen([sys.executable, "-c", SLOW_READER], stdin=job.process.stdout)
    try:
        view = top("flood")
        view.shows(r"^the bottleneck is sink slow: it is slow", r"^ !.* slow .* full, ",
                   r"^  ticks/source +\d+% \S+ +(100|[6-9]\d)% ", r"^ !stage-1( +\d+% \S+){2} +(100|[6-9]\d)% ",
                   without=r"!.*(archive|ticks)")
        # With the reader still, the finding cannot change under the keys.
        reader.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, reader.pid, os.WSTOPPED)
        view.shows("100% of the time", r"slow +0 +0 ")
        view.press("b")
        view.shows(r"^>!.* slow ", r"─ slow: sink from sums; on stage-1", r"queue +.*[\d,]+ waiting in .* pushed back")
        view.press("Tab")
        view.shows(r"^>!stage-1", r"pipe +\d+ KiB queued; 512 KiB is full", r"out/s +sums/group ")
        view.quit()
    finally:
        reader.kill()
        reader.wait()


def test_a_whole_job_fits_80_by_24_with_its_figures(tocsin, runtime, start, top):
    job = start()
    job.send({"host": "a"}, {"host": "a"}, {"host": "b"}, "not json")
    view = top("counter")
    view.shows(rf"^counter  running  pid {job.process.pid}  up .* MiB +1 firing$", r"^nothing holds the job back",
               r"^checkpoint \d+: .* ago, took .*B\b",
               r"NODE +IN/S +OUT/S +TREND +P99 +LAG +KEYS +LATE +ERR +NOTES",
               r"^> events .* 0 +0 +1\b", r"^  └ totals .* 2 +0 +0\b", r"^   [├└] busy .* 1 firing", r"^   [│ ]└ pager",
               r"ACTOR +BUSY +BLOCKED +STALLED +PIPE +OPERATORS", r"^  checkpoint-writer", r"^  control",
               r"rows +4 in, 3 out, 0 late, 1 error, 0 dropped", r"latency +p50 .*, p99 .*, max ",
               r"input +.* read, .*last row .* ago", r"^q quit")
    view.press("Down")
    view.shows(r"^> └ totals", r"state +2 keys, \d+ B", r"time +.* behind.*, held by events")

    wait_until(lambda: job.send("not json") or "source events is losing rows to errors" in view.screen())
    wait_until(lambda: job.send({"host": "a"}) or re.search(r"events .*▇", view.screen()))
    tocsin.run("pause", "counter", env=runtime)
    view.shows(r"^counter  paused", "until 'tocsin resume'")
    view.press("?")
    view.shows("keys and columns", r"PIPE +How full")
    view.press("x")
    view.shows("ACTOR")
    view.quit()


def test_the_input_that_holds_time_back_and_a_growing_queue_are_named(tocsin, start, top):
    tocsin.write("old.jsonl", [{"ts": "2020-01-01T00:00:00Z"}] * 150)
    tocsin.write("new.jsonl", [{"ts": "2021-01-01T00:00:00Z"}])
    source = 'type = "file", follow = true, schema = "ts TIMESTAMP", event_time = "ts", idle = "never"'
    start(f"""
        sources.new = {{{source}, path = "new.jsonl"}}
        sources.old = {{{source}, path = "old.jsonl"}}
        queries.relay = {{sql = "SELECT ts FROM old"}}
        sinks.hook = {{type = "webhook", from = ["new", "relay"], url = "http://127.0.0.1:{tocsin.reserve_port()}/"}}
    """)
    view = top("job", size=(170, 24))
    view.shows(r"the bottleneck is sink hook: 151 rows are waiting", r"hook \+1 .* 151 queued")
    view.press("b")
    view.shows(r"time +\d+d\w* behind, held by relay from old; watermark 2020-01-01T00:00:00Z", r"151 waiting in",
               r"latency +p50 ")
    view.quit()


def test_many_nodes_scroll_and_sort_and_the_view_follows_a_resize(start, top):
    rules = "".join(f'alerts.rule{n:02} = {{from = "events", by = ["n"], when = "n = {n}"}}\n' for n in range(40))
    job = start('sources.events = {type = "stdin", schema = "n INT"}\n' + rules +
                f'sinks.out = {{type = "stdout", from = {[f"rule{n:02}" for n in range(40)]}}}\n')
    view = top("job", LINES=24, COLUMNS=80)
    view.shows(r" 1/42$", "rule00", "ACTOR", "events/source", without=r"rule39 |P50")
    view.press("End", "Up")
    view.shows(r" 41/42$", r"^> └ rule39", without=r"├ rule00")
    view.press("Home", "NPage", "PPage", "j")
    view.shows(r" 2/42$", r"^> ├ rule00")

    view.resize(160, 60)
    screen = view.shows(r"KIND .* P50 +P99 +MAX .* STATE", r"^> ├ rule00", "└ rule39", r"\Aj.{151}0 firing$",
                        r"^q quit.*\n\Z", without="/42")
    assert len(screen.splitlines()) == 60
    for size, sign in [((40, 10), r"^> ├ rule00"), ((3, 2), r"\A.{1,3}\nno…\n\Z"), ((80, 24), r" 2/42$")]:
        view.resize(*size)
        view.shows(sign)

    job.send({"n": 33})
    view.shows(r"1 firing$")
    view.press("s", "s", "s", "s", "s")
    view.shows(r"NODE by KEYS.*\n. rule33 ")
    view.quit()


@pytest.mark.parametrize("env, has_color, is_ascii", [
    ({}, True, False),
    ({"NO_COLOR": "1"}, False, False),
    ({"NO_COLOR": "", "LC_ALL": "C"}, True, True),
    ({"TERM": "vt100", "LC_ALL": "no_SUCH.UTF-8"}, False, True),
])
def test_colour_and_glyphs_suit_the_terminal(start, top, env, has_color, is_ascii):
    start()
    view = top("counter", **env)
    screen = view.shows(r"^  ` totals .* __" if is_ascii else r"^  └ totals .* ▁▁", "nothing holds", "q quit")
    assert screen.isascii() == is_ascii
    assert bool(COLOR.search(view.screen("-e"))) == has_color
    view.quit()


def test_it_follows_its_job_through_restarts_and_takes_no_namesake_for_it(start, top):
    start(COUNTER.replace('"state"', '"other"'))
    job = start()
    view = top(job.process.pid)
    view.shows(f"pid {job.process.pid} ")
    view.press("Down")
    for restart, end in enumerate([lambda: job.stop(), lambda: job.kill()], 1):
        end()
        view.shows("last seen .* ago", "not running; waiting for it to start again", "totals")
        job = start(COUNTER + f'queries.added{restart} = {{sql = "SELECT * FROM events"}}\n'
                    f'sinks.more = {{type = "stdout", from = "added{restart}"}}')
        view.shows(f"running  pid {job.process.pid} .* restart {restart}", f"added{restart}", r"^> . totals")
    view.quit()


def test_a_reload_is_no_restart_and_its_tap_goes_on(tocsin, runtime, start, top):
    job = start()
    view = top("counter")
    view.shows("busy")
    view.press("Down", "Enter")
    view.shows("─ tap totals ─")
    tocsin.write("job.toml", COUNTER.replace("busy", "loaded"))
    tocsin.run("reload", "counter", env=runtime)
    view.shows("running .* reload 1", "loaded", without="restart|busy")
    wait_until(lambda: job.send({"host": "a"}) or re.search(r'"host": ?"a"', view.screen()), view.screen)
    tocsin.write("job.toml", "not TOML")
    tocsin.run("reload", "counter", env=runtime, status=2)
    view.shows("reload refused")
    view.quit()


def test_it_ends_with_its_terminal_even_if_it_is_not_sent_a_hangup(runtime, start):
    start()
    ours, theirs = pty.openpty()
    with subprocess.Popen([PROGRAM, "top", "counter"], stdin=theirs, stdout=theirs, start_new_session=True,
                          env={**os.environ, **runtime, "TERM": "screen"}) as process:
        try:
            os.close(theirs)
            with open(ours, "rb", buffering=0) as screen:
                shown = bytearray()
                wait_until(lambda: shown.extend(screen.read(4096)) or b"quit" in shown)
            assert process.wait(PATIENCE_S) == 0
        finally:
            process.kill()


def test_keys_work_while_the_job_is_frozen(start, top):
    job = start()
    view = top("counter")
    view.shows("running")
    job.process.send_signal(signal.SIGSTOP)
    view.press("Down")
    view.shows("does not answer", "last seen", r"^> └ totals")
    job.process.send_signal(signal.SIGCONT)
    view.shows("running", without="restart|does not answer")
    view.press("Space")
    view.shows("frozen")
    view.press("C-c")
    view.finish()


def test_enter_taps_the_selected_node(start, top):
    job = start()
    view = top("counter")
    view.shows("totals")

    def send_until(host, pattern):
        wait_until(lambda: job.send({"host": "x"}, {"host": host}) or re.search(pattern, view.screen()), view.screen)

    view.press("Down", "Enter")
    view.shows("─ tap totals ─", "waiting for a row")
    send_until("a", r'\{"host": ?"a", ?"n": ?\d+\}')
    view.press("/", "hots = 1", "Enter")
    view.shows("tap totals where hots = 1", "did you mean")
    view.press("/", "C-u", "host IN ('b', 'dd", "BSpace", "')", "Enter")
    view.shows(r"tap totals where host IN \('b', 'd'\)", "waiting for a row")
    send_until("b", r'"b".*\n.*"b"')
    assert '"x"' not in view.screen()

    job.stop()
    job = start()
    send_until("d", r'"host": ?"d"')
    view.press("Up")
    view.shows("─ tap events ─")
    send_until("c", r'\{"host": ?"c"\}')
    view.press("Escape")
    view.shows("ACTOR", without="tap events")
    view.quit()


def test_a_fast_node_is_sampled_and_the_sample_moves_on(start, top):
    start('sources.ticks = {type = "rate", rows_per_second = 5000}\n'
          'sinks.out = {type = "stdout", from = "ticks"}', stdout=subprocess.DEVNULL)
    view = top("job")
    view.shows("ticks")
    view.press("Enter")

    def newest():
        return max(map(int, re.findall(r'"value": ?(\d+)\}', view.shows(r'"value": ?\d+\}'))))

    first = newest()
    wait_until(lambda: newest() > first + 1000)
    view.shows("tap ticks: a sample")
    view.quit()


@pytest.mark.parametrize("locale, shown", [("C.UTF-8", "é日本"), ("C", r"\u00e9\u65e5\u672c")])
def test_event_text_stays_text(start, top, locale, shown):
    job = start()
    view = top("counter", LC_ALL=locale)
    view.shows("events")
    view.press("Enter")
    view.shows("tap events")
    wait_until(lambda: job.send({"host": "é日本" + HOSTILE + "日" * 500}) or shown in view.screen(), view.screen)
    view.shows(r"a\\u001b\]2;taken", r"^counter  running", r"^q quit")
    assert "taken" not in view.tmux("display-message", "-p", "#{pane_title}")
    view.quit()


@pytest.fixture
def mock_job(runtime):
    """A job called 'mock' whose one actor is stuck, and whose every name is hostile."""
    stem = f"{runtime['TOCSIN_RUNTIME_DIR']}/job-{os.getpid()}-1"
    node = {"name": HOSTILE, "kind": HOSTILE, "inputs": [HOSTILE], "actors": [HOSTILE], "held_by": HOSTILE}
    actor = {"name": HOSTILE, "operators": [HOSTILE], "is_stuck": True, "turn": 7_000_000}
    snapshot = b"".join(map(msgpack.packb, [{"job": HOSTILE, "pid": os.getpid()}, [actor], [node]]))
    is_over = threading.Event()

    def serve():
        while not is_over.is_set():
            if router.poll(20):
                peer, call = router.recv_multipart()
                version, number = msgpack.unpackb(call)[:2]
                router.send_multipart([peer, msgpack.packb([version, number, 1, 0, 0, "", msgpack.packb(snapshot)])])

    with zmq.Context() as context, context.socket(zmq.ROUTER) as router, open(f"{stem}.lock", "w") as lock:
        router.linger = 0
        router.bind(f"ipc://{stem}.sock")
        fcntl.lockf(lock, fcntl.LOCK_EX)
        print("mock", file=lock, flush=True)
        server = threading.Thread(target=serve)
        server.start()
        yield
        is_over.set()
        server.join()


def test_a_stuck_actor_is_named_and_names_stay_text(mock_job, top):
    view = top("mock", size=(200, 24))
    name = re.escape(r"a\x1b]2;taken\x07b\x1b[2Jc\u009b2Jd\u202ee")
    view.shows(f"^{name}  running", f"^actor {name} is stuck: one turn has taken 7.0 s", f"^> {name} ",
               f"^ !{name} .* stuck for 7.0 s")
    view.press("b")
    view.shows(f"^>!{name}", f"out/s +{name} 0")
    assert "taken" not in view.tmux("display-message", "-p", "#{pane_title}")
    view.quit()


def test_without_a_usable_terminal_it_prints_one_snapshot(tocsin, runtime, start, top):
    start()
    piped = tocsin.run("top", "counter", env=runtime)
    assert "standard output is not a terminal" in piped.stderr
    assert re.search(r"^totals +query", piped.stdout, re.M) and "\x1b" not in piped.stdout
    [snapshot] = tocsin.run("top", "counter", "--json", env=runtime).rows
    assert snapshot["job"] == "counter" and snapshot["memory"] > 1 << 20
    for term in ("dumb", "no-such-terminal"):
        view = top("counter", TERM=term)
        view.finish()
        wait_until(lambda: re.search(r"^totals +query", view.screen(), re.M), view.screen)
        assert "TERM" in view.read("errors")


def test_bad_usage_is_refused_before_the_screen_is_taken(tocsin, start, top):
    start()
    view = top("countr")
    view.finish(1)
    assert "did you mean 'counter'?" in view.read("errors")
    assert "from 100ms to 1m" in tocsin.run("top", "counter", "--interval", "0s", status=2).stderr
