"""What `check` says of state that `max_keys` bounds."""
import pytest

TOPOLOGY = """
[sources.m]
type = "tcp"
listen = "9"
schema = "k STRING, v INT"
[sinks.out]
type = "stdout"
from = "q"
[queries.q]
"""
EACH_KEY = "OVER (PARTITION BY k ORDER BY _arrival) AS n FROM m"


@pytest.mark.parametrize("query, one_key_can_grow", [
    ('sql = "SELECT k, count(*) AS n FROM m GROUP BY k"\nmode = "update"', False),
    ('sql = "SELECT k, count(DISTINCT v) AS n FROM m GROUP BY k"\nmode = "update"', True),
    (f'sql = "SELECT sum(v) {EACH_KEY}"', False),
    (f'sql = "SELECT collect_list(v) {EACH_KEY}"', True),
    ('sql = "SELECT DISTINCT k FROM m"', False),
    ('sql = "SELECT k FROM m"\ndedup = ["k"]', False),
    ('sql = "SELECT a.v FROM m a JOIN m b ON a.k = b.k"', True),
])
def test_max_keys_settles_the_warning_of_no_bound_unless_one_key_can_grow(tocsin, query, one_key_can_grow):
    for limit, warns in ("", True), ("max_keys = 10", one_key_can_grow):
        tocsin.write("job.toml", f"{TOPOLOGY}{query}\n{limit}\n")
        assert ("no bound" in tocsin.run("check", "job.toml").stderr) == warns
