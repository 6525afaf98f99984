"""`tocsin silence`: what is muted, and that nothing is missed for it."""
import json
import subprocess
from datetime import datetime

import pytest

from on_call import CHECKPOINT, HOT, OUT, Fleet, stamp
from support import wait_until


def mute(fleet, *words, lasting="1h"):
    return fleet.ask("silence", *words, "--for", lasting)["id"]


def silences(fleet):
    return fleet.ask("silence")["silences"]


@pytest.mark.parametrize("head", ["", "parallelism = 3\nchain = false"])
def test_what_paged_resolves_and_what_was_muted_pages_at_removal(tocsin, head):
    fleet = Fleet(tocsin, head=head)
    fleet.feed((0, "db1", 95))
    added = fleet.ask("silence", "hot", "host=~db.*", "--for", "1h", "--comment", "new fans")
    assert (added["firing"], added["durable"], added["alerts"]) == (1, False, ["hot"])
    fleet.feed((1, "db2", 95), (2, "db3", 95), (3, "db1", 5), (4, "db3", 5), (5, "mydb", 95), (6, "db2", 97))
    assert sorted(fleet.pages(3)) == ["+db1", "+mydb", "-db1"]

    assert [(each["id"], each["muted"], each["comment"]) for each in silences(fleet)] == [(added["id"], 2, "new fans")]
    assert (fleet.stats()["muted"], fleet.ask("alerts")["muted"]) == (2, 1)
    assert f"firing, muted by {added['id']}" in fleet.say("alerts")
    seen = fleet.ask("why", "hot", "db2")
    assert (seen["muted"], seen["silence"]["id"], seen["sent_id"]) == (True, added["id"], None)
    assert fleet.ask("why", "hot", "db3")["sent_id"] is None

    fleet.say("silence", "--remove", added["id"])
    page = fleet.job.wait_for_rows(4)[3]
    assert (page["starts_at"], page["summary"]) == (stamp(1), "db2 is at 97.0")
    assert fleet.ask("why", "hot", "db2")["sent_id"] == page["id"]
    fleet.feed((7, "db2", 5))
    assert silences(fleet) == [] and fleet.stop()[3:] == ["+db2", "-db2"]
    assert fleet.job.rows[4]["id"] == page["id"]


def test_the_end_of_a_silence_pages_with_no_further_row(tocsin):
    fleet = Fleet(tocsin)
    # The long one makes sure that it is muted, however slow the machine.
    long = mute(fleet, "hot")
    fleet.feed((0, "a", 95))
    short = fleet.ask("silence", "hot", "a", "--for", "700ms")
    fleet.say("silence", "--remove", long)
    assert fleet.pages(1) == ["+a"]
    last = fleet.ask("why", "hot", "a")["transitions"][-1]
    assert last["change"] == "unmuted"
    assert datetime.fromisoformat(last["at"][:-1]) >= datetime.fromisoformat(short["ends_at"][:-1])


def test_a_key_stays_muted_while_any_silence_has_it(tocsin):
    fleet = Fleet(tocsin)
    every, one = mute(fleet, "alert=~.*"), mute(fleet, "host=a")
    fleet.feed((0, "a", 95), (0, "b", 95))
    fleet.say("silence", "--remove", every)
    assert fleet.pages(1) == ["+b"] and fleet.ask("why", "hot", "a")["silence"]["id"] == one
    assert fleet.stop() == ["+b"]


def test_silences_and_their_removal_survive_a_kill(tocsin):
    fleet = Fleet(tocsin, head="parallelism = 2\n" + CHECKPOINT)
    hosts = [f"db{i}" for i in range(8)]
    silence = mute(fleet, "host=~db.")
    fleet.job.kill()
    topology = tocsin.folder / "fleet.toml"
    topology.write_text(topology.read_text().replace("parallelism = 2", "parallelism = 3"))
    fleet.start()
    fleet.feed(*((0, host, 95) for host in hosts))
    fleet.say("checkpoint")
    assert fleet.pages() == []
    fleet.job.kill()

    fleet.start()
    assert [each["id"] for each in silences(fleet)] == [silence] and fleet.ask("alerts")["muted"] == 8
    fleet.say("silence", "--remove", silence)
    assert sorted(fleet.pages(8)) == ["+" + host for host in hosts]
    fleet.job.kill()
    fleet.start()
    assert silences(fleet) == []


def test_a_silence_that_ends_while_the_job_is_down_pages_at_its_start(tocsin):
    fleet = Fleet(tocsin, head=CHECKPOINT)
    long = mute(fleet, "hot")
    fleet.feed((0, "a", 95))
    mute(fleet, "hot", lasting="1s")
    fleet.say("silence", "--remove", long)
    earlier = fleet.stop()
    fleet.send((1, "b", 5))
    later = [] if earlier else wait_until(lambda: [
        "+" + row["labels"]["host"] for row in tocsin.run("run", "fleet.toml", "--available-now").rows])
    assert earlier + later == ["+a"]


def test_a_muted_firing_starts_no_cooldown(tocsin):
    fleet = Fleet(tocsin, HOT + 'cooldown = "1h"')
    silence = mute(fleet, "hot")
    fleet.feed((0, "a", 95), (1, "a", 5))
    fleet.say("silence", "--remove", silence)
    fleet.feed((2, "a", 95), (3, "a", 5), (4, "a", 95))
    assert fleet.stop() == ["+a", "-a"]


def test_a_muted_absence_does_not_expire_unheard(tocsin):
    fleet = Fleet(tocsin, '[alerts.hot]\nfrom = "m"\nby = ["host"]\nabsent = "10s"\nexpire = "1m"')
    silence = mute(fleet, "hot", "dead")
    fleet.feed((0, "dead", 1), (500, "a", 1))
    fleet.say("silence", "--remove", silence)
    assert fleet.pages(1) == ["+dead"] and fleet.ask("why", "hot", "dead")["deadline"] == stamp(560)


def test_what_a_silence_releases_is_capped_like_any_storm(tocsin):
    fleet = Fleet(tocsin, HOT + 'max_firings = 2\nper = "10s"')
    silence = mute(fleet, "host!=web")
    fleet.feed(*((0, f"db{i}", 95) for i in range(3000)), (1, "web", 95))
    fleet.say("silence", "--remove", silence)
    fleet.job.wait_for(lambda: fleet.ask("alerts", "--limit", "0")["folded"] == 2999)
    fleet.feed((20, "calm", 1))
    pages = fleet.stop()
    assert (len(pages), pages[0], pages[2]) == (3, "+web", "+digest") and "2,999" in fleet.job.rows[2]["summary"]


def test_matchers_choose_alerts_and_labels(tocsin):
    other = '[alerts.port]\nfrom = "m"\nby = ["port"]\nwhen = "cpu > 90"\nseverity = "page"\nlabels = { team = "net" }'
    fleet = Fleet(tocsin, HOT + other)
    for words, alerts in [(["severity=page"], ["port"]), (["team!=db"], ["port"]), (["HOST=a"], ["hot"]),
                          (["alert!=port"], ["hot"]), (["alert=~.*"], ["hot", "port"])]:
        added = fleet.ask("silence", *words, "--for", "1h")
        assert sorted(added["alerts"]) == alerts
        fleet.say("silence", "--remove", added["id"])
    silence = mute(fleet, "port=022")
    assert fleet.ask("why", "port", "22")["silence"]["id"] == silence
    assert fleet.ask("why", "port", "220")["silence"] is None
    for words, message in [(["hto"], "did you mean 'hot'?"), (["alert=hto"], "did you mean 'hot'?"),
                           (["hots=a"], "has no label 'hots'; did you mean 'host'?"),
                           (["hot", "team=net"], "alert 'hot' has no label 'team'"),
                           (["host=a", "team=net"], "no alert of job 'fleet' can match all"),
                           (["port=ssh"], "port is of type INT"), (["host=~a)|(b"], "cannot use 'host=~a)|(b'"),
                           (["hot", "a", "b"], "unexpected value 'b'"), ([], "say what to mute"),
                           (["hot", "--comment", "x" * 3000], "at most 2048 bytes"), (["hot", "--list"], "only one")]:
        assert message in fleet.refuse("silence", *words, "--for", "1h")
    assert "for how long" in fleet.refuse("silence", "hot")
    assert "duration above zero" in fleet.refuse("silence", "hot", "--for", "0s")
    assert "at most 366d" in fleet.refuse("silence", "hot", "--for", "400d")
    assert f"did you mean '{silence}'?" in fleet.refuse("silence", "--remove", silence[:-1])
    assert [each["id"] for each in silences(fleet)] == [silence]


def test_silences_are_bounded_in_number(tocsin):
    fleet = Fleet(tocsin)
    ids = [mute(fleet, f"host=h{i}") for i in range(100)]
    assert "has 100 silences" in fleet.refuse("silence", "host=more", "--for", "1h", status=1)
    fleet.say("silence", "--remove", ids[0], "--remove", ids[1])
    mute(fleet, "host=more")
    assert len(silences(fleet)) == 99


def test_the_end_of_input_reports_what_is_still_muted(tocsin):
    source = '[sources.m]\ntype = "stdin"\nschema = "host STRING, cpu DOUBLE"\n'
    job = tocsin.start("run", tocsin.write("fleet.toml", source + HOT + OUT))
    job.wait_for(lambda: '"running"' in tocsin.run("ls", "--json").stdout)
    assert "no [checkpoint]" in tocsin.run("silence", "fleet", "hot", "--for", "1h").stdout
    job.send({"host": "a", "cpu": 95})
    job.process.stdin.close()
    assert job.finish().rows == []
    assert "1 alert raised, 0 dead letters, 1 muted" in job.stderr
    assert "muted a firing: a is at 95.0" in job.stderr and "1 muted firing, which will never be sent" in job.stderr


def test_a_job_that_cannot_checkpoint_is_muted_and_says_that_it_is_not_durable(tocsin):
    flood = ('[sources.m]\ntype = "rate"\nrows_per_second = 100000000\n'
             '[alerts.hot]\nfrom = "m"\nwhen = "value % 2 = 0"\n')
    job = tocsin.start("run", tocsin.write("fleet.toml", CHECKPOINT + flood + OUT), stdout=subprocess.PIPE)
    job.wait_for(lambda: '"running"' in tocsin.run("ls", "--json").stdout)
    job.wait_for(lambda: json.loads(tocsin.run("stats", "fleet", "--json").stdout)["nodes"]["out"]["congested"])
    failed = tocsin.run("silence", "fleet", "hot", "--for", "1h", "--timeout", "100ms", status=1)
    assert "is in force" in failed.stderr and "a crash would undo it" in failed.stderr
    assert "mutes hot" in tocsin.run("why", "fleet", "hot").stdout


def test_a_silence_by_severity_lets_go_of_an_alert_that_is_made_critical(tocsin):
    fleet = Fleet(tocsin, head=CHECKPOINT)
    mute(fleet, "severity=warning")
    lasting = mute(fleet, "severity!=info", "host=b")
    fleet.feed((0, "a", 95), (1, "b", 95))
    assert fleet.stop() == []
    topology = tocsin.folder / "fleet.toml"
    topology.write_text(topology.read_text().replace(HOT, HOT + 'severity = "critical"\n'))
    fleet.start()
    assert fleet.pages(1) == ["+a"] and "no longer applies" in fleet.job.stderr
    assert [each["id"] for each in silences(fleet)] == [lasting] and fleet.stop() == ["+a"]
