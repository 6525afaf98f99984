"""`tocsin alerts` and `tocsin why` against running jobs."""
from datetime import datetime, timedelta

import pytest

from on_call import CHECKPOINT, HOT, OUT, Fleet, stamp
from receivers import Receiver

ABSENT = '[alerts.hot]\nfrom = "m"\nby = ["host"]\nabsent = "90s"\nexpect = "hosts"\n'
HOSTS = '[tables.hosts]\npath = "hosts.csv"\nschema = "host STRING"\nreload = true\n'


def why(fleet, *key):
    return fleet.ask("why", "hot", *key)


def changes(answer):
    return [(each["change"], each["time"]) for each in answer["transitions"]]


@pytest.mark.parametrize("head", ["", "parallelism = 3\nchain = false"])
def test_why_follows_a_key_through_its_life(tocsin, head):
    fleet = Fleet(tocsin, HOT + 'for = "10s"\nclear = "cpu < 70"\nclear_for = "5s"\ncooldown = "1m"', head)
    fleet.feed((0, "a", 95), (3, "a", 96))
    seen = why(fleet, "a")
    assert [seen[name] for name in ("phase", "since", "deadline", "at_deadline", "watermark", "held_by_source")] == [
        "pending", stamp(0), stamp(10), "fires", stamp(3), "m"]
    assert seen["row"] == {"ts": stamp(3), "host": "a", "cpu": 96, "port": 22}
    assert [seen["conditions"][name]["value"] for name in ("when", "clear")] == [True, False]
    assert f"it fires when the watermark reaches {stamp(10)}, 7.0 s further on" in fleet.say("why", "hot", "a")

    fleet.feed((11, "a", 80))
    seen = why(fleet, "host=a")
    assert (seen["phase"], seen["since"], seen["deadline"], seen["at_deadline"]) == (
        "firing", stamp(10), stamp(311), "expires")
    assert seen["sent_id"] == fleet.job.wait_for_rows(1)[0]["id"]
    fleet.feed((12, "a", 60))
    seen = why(fleet, "a")
    assert (seen["deadline"], seen["at_deadline"]) == (stamp(17), "resolves")

    fleet.feed((30, "a", 99))
    seen = why(fleet, "a")
    assert (seen["phase"], seen["cooldown_until"], seen["deadline"]) == ("quiet", stamp(77), None)
    assert "within the cooldown" in seen["reason"]
    assert changes(seen) == [("pending", stamp(0)), ("fired", stamp(10)), ("resolved", stamp(17))]


@pytest.mark.parametrize("source", ['event_time = "ts"\nidle = "never"', ""])
def test_why_a_key_did_not_fire(tocsin, source):
    rule = HOT.replace("cpu > 90", "cpu > 90 AND 100 / (cpu - 99) < 0 AND port = 22") + 'for = "1h"'
    fleet = Fleet(tocsin, rule, source=source)
    fleet.feed((0, "calm", 10), (1, "calm", 20), (2, "blank", None), (3, "broken", 99), (4, "brief", 95),
               (5, "brief", 30), (6, "held", 95), (7, "held", None))
    seen = why(fleet, "calm")
    assert (seen["phase"], seen["reason"], seen["row"]["cpu"]) == ("quiet", "`when` was false on its last row", 20)
    assert [(term["expression"], term["value"]) for term in seen["conditions"]["when"]["terms"]][:2] == [
        ("cpu > 90.0", False), ("cpu", 20)]
    assert why(fleet, "blank")["reason"] == "`when` was NULL on its last row"
    seen = why(fleet, "broken")
    assert "zero" in seen["conditions"]["when"]["error"] and seen["inputs"]["hot"]["errors"] == 1
    seen = why(fleet, "brief")
    assert (seen["row"]["cpu"], [change for change, _ in changes(seen)]) == (30, ["pending", "cancelled"])
    seen = why(fleet, "held")
    assert (seen["phase"], seen["row"]["cpu"]) == ("pending", None)
    seen = why(fleet, "stranger")
    assert seen["reason"] == "no row with this key has reached the alert since the job started"
    assert (seen["row"], seen["may_lack_rows"], seen["inputs"]["m"]["out"]) == (None, False, 8)


def test_why_never_claims_that_a_forgotten_key_sent_nothing(tocsin):
    fleet = Fleet(tocsin, source="")
    fleet.feed((0, "first", 1), *((0, f"{i:01000}", 1) for i in range(6000)), (0, "last", 2), (0, "x" * 40000, 3))
    assert why(fleet, "last")["row"]["cpu"] == 2
    for key in ("first", "x" * 40000):
        seen = why(fleet, key)
        assert (seen["row"], seen["may_lack_rows"]) == (None, True) and "is remembered" in seen["reason"]


def test_why_keeps_the_last_eight_transitions(tocsin):
    fleet = Fleet(tocsin)
    fleet.feed(*((at, "a", 10 if at % 2 else 95) for at in range(21)), (400, "b", 1))
    seen = why(fleet, "a")
    assert changes(seen)[0] == ("fired", stamp(14)) and len(changes(seen)) == 8
    assert changes(seen)[-1] == ("expired", stamp(320)) and "expired after 5m" in seen["reason"]


def test_why_explains_absence(tocsin):
    tocsin.write("hosts.csv", "host\na\nmute\n")
    fleet = Fleet(tocsin, ABSENT + HOSTS)
    fleet.feed((0, "a", 1), (50, "a", 1))
    assert [why(fleet, key)["deadline"] for key in ("a", "mute", "unlisted")] == [stamp(140), stamp(90), None]
    assert "hosts does not list it" in why(fleet, "unlisted")["reason"]
    fleet.feed((100, "a", 1))
    seen = why(fleet, "mute")
    assert (seen["phase"], seen["reason"], seen["row"]) == ("firing", "it sent nothing for 1m30s", None)


@pytest.mark.parametrize("source, ends_at", [("", "+1h"), ('event_time = "ts"', "+59m57s")])
def test_a_key_that_leaves_the_table_resolves_at_the_present_time(tocsin, source, ends_at):
    tocsin.write("job.toml", f"""[sources.m]\ntype = "tcp"\nconnect = "127.0.0.1:1"\n{source}
schema = "ts TIMESTAMP, host STRING"\n{HOSTS}{ABSENT}{OUT}
[[tests]]\nname = "t"\nsteps = [{{ table = "hosts", lines = ["host", "a"] }}, {{ wait = "1h" }},
  {{ expect = "hot", count = 1 }}, {{ table = "hosts", lines = ["host"] }},
  {{ expect = "hot", rows = [{{ ends_at = "{ends_at}" }}] }}]""")
    tocsin.run("test", "job.toml")


def test_a_live_key_that_leaves_the_table_does_not_resolve_in_the_past(tocsin):
    tocsin.write("hosts.csv", "host\na\n")
    fleet = Fleet(tocsin, ABSENT.replace("90s", "10ms") + HOSTS, source="")
    fleet.pages(1)
    before = datetime.fromisoformat(why(fleet, "a")["watermark"][:-1])
    tocsin.write("new.csv", "host\n").replace(tocsin.folder / "hosts.csv")
    starts, ends = (datetime.fromisoformat(fleet.job.wait_for_rows(2)[1][name][:-1])
                    for name in ("starts_at", "ends_at"))
    assert starts + timedelta(milliseconds=1) < before <= ends


def test_why_traces_delivery_to_each_sink(tocsin):
    def sink(name, url):
        return f'[sinks.{name}]\ntype = "webhook"\nfrom = "hot"\nurl = "{url}/s3cret"\ntimeout = "2m"\n'

    def receipts():
        return {name: [sink[part]["status"] for part in ("firing", "resolution")]
                for name, sink in why(fleet, "a")["sinks"].items() if "resolution" in sink}

    with Receiver() as good, Receiver(judge=lambda request: 403) as picky:
        sinks = sink("good", good.url) + sink("picky", picky.url) + sink(
            "dead", f"http://127.0.0.1:{tocsin.reserve_port()}")
        fleet = Fleet(tocsin, head=CHECKPOINT, sinks=sinks + OUT)
        fleet.feed((0, "a", 95), (1, "a", 5))
        fleet.job.wait_for(lambda: receipts() == {
            "good": ["delivered"] * 2, "picky": ["refused"] * 2, "dead": ["queued"] * 2})
        fleet.job.wait_for(lambda: why(fleet, "a")["sinks"]["dead"]["failures"])
        text = fleet.say("why", "hot", "a")
        assert "the firing is NOT delivered" in text and "403" in text and "out: 2 in" in text
        assert "s3cret" not in text + fleet.say("why", "hot", "a", "--json")
        fleet.stop()
        fleet.start()
        assert receipts() == {"good": ["unknown"] * 2, "picky": ["unknown"] * 2, "dead": ["queued"] * 2}


def test_a_key_is_read_by_its_types_and_mistakes_are_named(tocsin):
    fleet = Fleet(tocsin, HOT.replace('["host"]', '["host", "port", "cpu"]'), "parallelism = 4")
    fleet.feed((0, "a=b", 95), (0, None, 96), (0, "", 97))
    for key in (["host=a=b", "22", "95"], ["CPU=95.0", "port=022", "host=a=b"], ["null", "22", "96"], ["", "22", "97"]):
        assert why(fleet, *key)["phase"] == "firing"
    assert "did you mean 'fleet'?" in tocsin.run("why", "flet", "hot", status=1).stderr
    for words, message in [(["hto"], "no alert named 'hto'; did you mean 'hot'?"),
                           (["m"], "it has hot"),
                           (["hot", "hots=a"], "did you mean 'host'?"),
                           (["hot", "a"], "is keyed by host, port, cpu: give a value for port"),
                           (["hot", "a", "ssh", "1"], "port is of type INT, and 'ssh' is not"),
                           (["hot", "a", "1", "1", "1"], "unexpected value '1'"),
                           (["hot", "host=a", "host=b"], "host is given twice")]:
        assert message in fleet.refuse("why", *words)


def test_event_text_reaches_no_terminal_or_shell(tocsin):
    host = "\x1b]0;$(x)'\x07\x9b\n\u202e"
    fleet = Fleet(tocsin)
    fleet.feed((0, host, 95), (0, "nul\0\x1b", 95))
    shown = [fleet.say("silence", "hot", host, "--for", "1h", "--comment", host), fleet.say("silence"),
             fleet.say("alerts"), fleet.say("why", "hot", host), fleet.refuse("why", host), fleet.job.stderr]
    for text in shown:
        assert r"\x1b" in text and not set(text) & set("\x1b\x07\x9b\u202e\0")
    assert r"host='\x1b]0;$(x)'\''" in shown[2]
    assert why(fleet, host)["key"] == {"host": host}


def test_alerts_lists_what_is_pending_and_firing(tocsin):
    warm = '[alerts.warm]\nfrom = "m"\nby = ["host"]\nwhen = "cpu > 50"\nfor = "1h"\nseverity = "info"\n'
    fleet = Fleet(tocsin, HOT + 'max_firings = 1\nper = "1h"\n' + warm)
    assert fleet.say("alerts") == "fleet: 0 firing, 0 pending\n"
    fleet.feed((0, "a", 95), (1, "b", 96), (2, "c", 60), (3, "d", 5))
    fleet.job.wait_for(lambda: fleet.stats("warm")["in"] == 4)
    seen = fleet.ask("alerts")
    assert [(each["alert"], each["labels"]["host"], each["status"], each["folded"]) for each in seen["alerts"]] == [
        ("hot", "a", "firing", False), ("hot", "b", "firing", True),
        *(("warm", host, "pending", False) for host in "cba")]
    page = fleet.job.wait_for_rows(1)[0]
    assert all(seen["alerts"][0][name] == page[name] for name in ("id", "summary", "labels", "severity"))
    assert seen["counts"]["hot"] == {"firing": 2, "pending": 0, "muted": 0, "folded": 1}
    assert fleet.say("alerts").splitlines()[1].split()[:4] == ["hot", "host=a", "firing", stamp(0)]
    assert [len(fleet.ask("alerts", *words)["alerts"])
            for words in (["warm"], ["host=a"], ["severity=info", "host!~a|b"])] == [3, 2, 1]
    assert "--limit takes a number" in fleet.refuse("alerts", "--limit", "many")


def test_alerts_counts_every_key_and_lists_the_newest(tocsin):
    fleet = Fleet(tocsin, HOT + 'expire = "never"', "parallelism = 2", sinks=OUT)
    fleet.feed(*((at, f"h{at}", 95) for at in range(20000)))
    seen = fleet.ask("alerts", "--limit", "300")
    assert (seen["firing"], seen["omitted"]) == (20000, 19700)
    assert [each["labels"]["host"] for each in seen["alerts"]] == [f"h{at}" for at in range(19999, 19699, -1)]
    assert fleet.say("alerts").splitlines()[-1].startswith("19,900 not listed")
