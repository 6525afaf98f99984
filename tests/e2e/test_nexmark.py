"""The Nexmark topologies give the answers that their generator works out."""
import re
import subprocess

import pytest

from support import PROGRAM, ROOT

TOPOLOGIES = ROOT / "tools" / "bench" / "nexmark"
# Slow enough that there are many windows, and that bidders pause for longer than a session's gap.
EVENTS, EVENTS_PER_SECOND = 40_000, 200
# Nexmark's own SQL for two of the queries joins each row to its window's maximum.
JOINED = {
    "q5": """
        WITH counts AS (SELECT window AS w, auction, count(*) AS bids FROM events WHERE type = 'bid'
                        GROUP BY window(date_time, '10 seconds', '2 seconds'), auction)
        SELECT unix_millis(c.w.start) AS window_start, c.auction, c.bids
        FROM counts c JOIN (SELECT w, max(bids) AS most FROM counts GROUP BY w) m ON c.w = m.w AND c.bids >= m.most""",
    "q7": """
        SELECT unix_millis(m.w.start) AS window_start, b.auction, b.bidder, b.price
        FROM events b JOIN (SELECT window AS w, max(price) AS price FROM events WHERE type = 'bid'
                            GROUP BY window(date_time, '10 seconds')) m
        ON b.price = m.price AND b.date_time >= m.w.start AND b.date_time < m.w.end
        WHERE b.type = 'bid'""",
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nexmark")
    generator = PROGRAM.parent / "tools" / "bench" / "nexmark_gen"
    subprocess.run([generator, str(EVENTS), folder, str(EVENTS_PER_SECOND)], check=True)
    yield folder
    (folder / "events.jsonl").unlink()


def results(tocsin, data, topology):
    path = tocsin.write("job.toml", topology)
    job = tocsin.run("run", path, env={"NEXMARK_DATA": str(data), "NEXMARK_OUT": str(tocsin.folder)})
    assert ", 0 dead letters" in job.stderr
    return [tuple(row.values()) for row in tocsin.read_rows("results.jsonl")]


def assert_answers(data, query, rows):
    expected = (data / f"{query}.csv").read_text().splitlines()
    assert len(expected) >= 20
    assert sorted(",".join(map(str, row)) for row in rows) == sorted(expected)


@pytest.mark.parametrize("query", ["q2", "q5", "q7", "q8", "q11"])
def test_a_query_gives_the_exact_answer(tocsin, data, query):
    assert_answers(data, query, results(tocsin, data, (TOPOLOGIES / f"{query}.toml").read_text()))


@pytest.mark.parametrize("query", JOINED)
def test_a_join_to_the_maximum_gives_the_same_answer(tocsin, data, query):
    topology = re.sub("'''.*'''", f"'''{JOINED[query]}\n'''", (TOPOLOGIES / f"{query}.toml").read_text(), flags=re.S)
    rows = results(tocsin, data, topology)
    assert len(rows) == len(set(rows))
    # The join gives every tie, where the answer has the one with the greatest id.
    assert_answers(data, query, {row[0]: row for row in sorted(rows)}.values())
