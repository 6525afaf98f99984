"""A real log in, an alert out."""
from support import ROOT, shared_data

DEMO = ROOT / "examples" / "demo" / "ssh-guard.toml"


def firings(job):
    return [row for row in job.rows if row["status"] == "firing"]


def test_the_demo_raises_its_alerts_and_sums_up(tocsin):
    job = tocsin.run("run", DEMO)
    assert [(row["labels"]["ip"], row["starts_at"], row["summary"]) for row in firings(job)] == [
        ("203.0.113.7", "2026-03-01T10:00:04Z", "5 failed logins from 203.0.113.7 in a minute"),
        ("198.51.100.23", "2026-03-01T10:02:22Z", "6 failed logins from 198.51.100.23 in a minute"),
        ("2001:db8::66", "2026-03-01T10:08:12Z", "5 failed logins from 2001:db8::66 in a minute"),
    ]
    assert "29 records" in job.stderr and "/s" in job.stderr and "3 alerts raised" in job.stderr


def test_a_real_sshd_log_fires_for_eleven_addresses_or_nine_without_repeats(tocsin):
    rule = DEMO.read_text().replace('"auth.log"', f'"{shared_data("loghub/OpenSSH_2k.log")}"')
    summed = firings(tocsin.run("run", tocsin.write("summed.toml", rule)))
    assert len({row["labels"]["ip"] for row in summed}) == 11
    assert (summed[0]["labels"]["ip"], summed[0]["starts_at"][4:]) == ("5.36.59.76", "-12-10T07:13:56Z")
    counted = firings(tocsin.run("run", tocsin.write("counted.toml", rule.replace("sum(repeats)", "count(*)"))))
    assert len({row["labels"]["ip"] for row in counted}) == 9


def test_ids_do_not_depend_on_the_shape_of_the_job(tocsin):
    rule = DEMO.read_text().replace('"auth.log"', f'"{DEMO.parent / "auth.log"}"')
    plain = tocsin.run("run", tocsin.write("ssh-guard.toml", rule)).rows
    spread = tocsin.run("run", tocsin.write("ssh-guard.toml", "parallelism = 3\nchain = false\n" + rule)).rows
    assert plain and sorted(plain, key=str) == sorted(spread, key=str)


def test_a_malformed_record_is_a_dead_letter_and_the_next_is_processed(tocsin):
    tocsin.write("in.jsonl", '{"n": 1}\n{"n": 2\n{"n": "three"}\n{"n": 0}\n{"n": 5}\n')
    job = tocsin.run("run", tocsin.write("job.toml", """
        [sources.numbers]
        type = "file"
        path = "in.jsonl"
        schema = "n INT"
        [queries.tenths]
        sql = "SELECT 10 div n AS part FROM numbers"
        [sinks.out]
        type = "stdout"
        from = "tenths"
        [sinks.faults]
        type = "file"
        from = "_dead_letters"
        path = "dead.jsonl"
    """))
    assert job.rows == [{"part": 10}, {"part": 2}]
    letters = tocsin.read_rows("dead.jsonl")
    assert sorted((row["node"], row["reason"], row["raw"]) for row in letters) == [
        ("numbers", "decode", '{"n": "three"}'), ("numbers", "decode", '{"n": 2'), ("tenths", "evaluate", '{"n":0}')]
    assert [row["position"].rsplit("/")[-1] for row in letters if row["position"]] == ["in.jsonl:2", "in.jsonl:3"]
    assert "3 dead letters" in job.stderr


def test_the_readme_shows_the_demo_as_it_is():
    assert DEMO.read_text() in (ROOT / "README.md").read_text()
