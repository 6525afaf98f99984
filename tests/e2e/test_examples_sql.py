"""The examples of streaming SQL give the rows that their data calls for."""
from support import ROOT

EXAMPLES = ROOT / "examples"


def test_words_are_counted_as_they_arrive_on_a_socket(tocsin):
    port = tocsin.reserve_port()
    job = tocsin.start("run", EXAMPLES / "word-count" / "word-count.toml", env={"PORT": str(port)})
    tocsin.connect(job, port).sendall((EXAMPLES / "word-count" / "lines.txt").read_bytes())
    latest = {row["word"]: row["n"] for row in job.wait_for_rows(15)}
    assert latest == {"the": 3, "disk": 3, "is": 3, "full": 1, "queue": 1, "long": 1, "and": 1, "pager": 1, "loud": 1}
    assert len(job.stop().rows) == 15


def test_a_folder_of_visits_is_counted_by_country(tocsin):
    rows = tocsin.run("run", EXAMPLES / "by-country" / "by-country.toml").rows
    # The trigger follows the wall clock, so an earlier table may come first.
    assert [(row["country"], row["visits"]) for row in rows[-4:]] == [("DE", 4), ("BR", 3), ("JP", 1), ("KE", 1)]


def test_clicks_make_sessions_with_a_gap_of_30_minutes(tocsin):
    job = tocsin.run("run", EXAMPLES / "sessions" / "sessions.toml")
    sessions = [(row["user"], row["started"][11:16], row["last_click"][11:16], row["clicks"]) for row in job.rows]
    assert sorted(sessions) == [
        ("ada", "09:00", "09:25", 3), ("ada", "10:15", "10:20", 2),
        ("ben", "09:05", "09:45", 3), ("ben", "11:30", "11:30", 1)]
    assert " 0 dead letters" in job.stderr
