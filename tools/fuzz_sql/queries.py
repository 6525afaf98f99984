"""Random relational queries. Their expressions cannot fail, since one failure would cost Spark's whole answer."""
from dataclasses import dataclass, field, replace
from random import Random
from typing import Callable, Iterator

from expressions import HOLE

# As in forms.py, {name} is one of that list. ~ is where a table's alias goes.
CHOICES = {name: text.replace("\n", "; ").split("; ") for name, text in {
    "stream": "sorted; mixed",
    "int": """~n; ~n; ~id; (~n + ~id); (~id % 3); length(~k); size(~tags); ~attrs['p']; coalesce(~n, 0)
if({test}, 1, 0)""",
    "real": "~v; ~v; (~v * 2); (~n / 4); (~v - {int})",
    "number": "{int}; {real}; ~big; ~odd",
    "text": "~k; ~k; upper(~k); concat(~k, ~n); get(~tags, 0); CASE WHEN {test} THEN 'yes' ELSE ~k END",
    "value": "{number}; {number}; {text}; ~ts; ~ok; ~tags; date(~ts); named_struct('k', ~k, 'n', ~n)",
    "test": """~ok; NOT ~ok; ~n > 0; ~v <= 1.5D; ~k = 'a'; ~k <> 'b'; ~k IS NOT NULL; ~n IN (1, 2, NULL); ~odd >= 1
~id % 2 = 0; array_contains(~tags, 'x'); ~k LIKE '_'; ~id > 99; ({test} OR {test}); ({test} AND {test})""",
    "key": """~k; ~k; ~n; ~ok; ~odd; ~tags; ~big; lower(~k); ~id % 3; ~v > 1; date_trunc('minute', ~ts); date(~ts)
named_struct('o', ~odd, 'b', ~ok); array(~odd)""",
    "plain": """count(*); count(1); count({value}); sum({number}); sum({number}); avg({real}); avg({int}); mean(~odd)
min({value}); max({value}); count_if({test}); bool_and({test}); bool_or({test}); every(~ok); any(~ok)
{spread}({real}); {spread}({int}); {spread}(~odd); max_by({value}, ~id); min_by({value}, ~ts); bit_or({int})
bit_and(~big); bit_xor({int}); try_sum({int}); try_avg({real}); covar_pop(~v, ~n); covar_samp(~v, ~id)
percentile({int}, 0.25D); std({real}); some({test}); sum(string(~n)); count(~k, ~n)""",
    "spread": "stddev; stddev_pop; stddev_samp; variance; var_pop; var_samp",
    "distinct": """count(DISTINCT {key}); count(DISTINCT ~k, ~n); sum(DISTINCT {number}); avg(DISTINCT {int})
max(DISTINCT {text})""",
    "filter": "FILTER (WHERE {test})",
    "aggregate": """{plain}; {plain}; {plain}; {plain}; {plain} {filter}; median({real})
{distinct}; {distinct} {filter}
sort_array(collect_list({int})); sort_array(collect_set({text})); sort_array(array_agg({text}) {filter})
max({int}) - min({int}); coalesce(sum({real}), 0) / count(*); if(count(*) > 2, max({text}), 'few')""",
    "having": "count(*) > 1; sum(~n) > 1; max(~v) IS NULL; avg(~v) < 2; count(DISTINCT ~n) = 1; NOT bool_or(~ok)",
    # A stream cannot take a row back, so in update mode a condition must stay true.
    "lasting": "count(*) > 1; max(~n) >= 2; count(DISTINCT ~n) >= 2; bool_or(~ok); min(~v) < 1",
    "window": """window(ts, '{length}'); window(ts, '{length}'); window(ts, '1 minute', '{slide}')
window(ts, '45 seconds', '{slide}'); window(ts, '1 minute', '{slide}', '{offset}')""",
    "length": "10 seconds; 30 seconds; 1 minute; 7 seconds; 1 hour; 1 day; 1500 milliseconds",
    "slide": "10 seconds; 15 seconds; 20 seconds; 45 seconds",
    "offset": "5 seconds; -3 seconds; 0 seconds",
    "gap": "'5 seconds'; '10 seconds'; '15 seconds'; '1 minute'",
    "partition": "PARTITION BY k; PARTITION BY k; ; PARTITION BY {key}; PARTITION BY ok, {key}",
    "frame": """; ROWS {count} PRECEDING; ROWS BETWEEN {count} PRECEDING AND CURRENT ROW; ROWS UNBOUNDED PRECEDING
ROWS BETWEEN 4 PRECEDING AND {count} PRECEDING; ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
RANGE {span} PRECEDING; RANGE BETWEEN {span} PRECEDING AND CURRENT ROW; ROWS CURRENT ROW
RANGE BETWEEN INTERVAL 120 SECONDS PRECEDING AND INTERVAL {count}0 SECONDS PRECEDING""",
    "count": "1; 2; 3",
    "span": "INTERVAL 5 SECONDS; INTERVAL 10 SECONDS; INTERVAL 30 SECONDS; INTERVAL 1 MINUTE",
    "framed": """{plain}; {plain}; {plain}; first({value}); last({value}); first_value({value}) IGNORE NULLS
last({value}, true); collect_list({int})""",
    "unframed": """row_number(); lag({value}); lag({value}, {count}); lag({int}, {count}, -1)
lag({value}) IGNORE NULLS; lag({real}, 1, ~v); lag({text}, 0)""",
    "over": """{framed} OVER ({partition} ORDER BY ts {frame}); {framed} OVER ({partition} ORDER BY ts {frame})
{unframed} OVER ({partition} ORDER BY ts); {framed} OVER w; {int} - lag({int}) OVER w""",
    "generator": """explode(tags); explode_outer(tags); explode(array(n, id)); explode(sequence(0, id % 3))
explode(split(k, '')); explode_outer(map_values(attrs)); inline(array(struct(k), struct('z' AS k)))""",
    "pairs": """posexplode(tags); posexplode_outer(tags); explode(attrs); explode_outer(attrs)
inline(map_entries(attrs))""",
    "equal": """a.k = b.k; a.k = b.k; b.n = a.n; a.k <=> b.k; a.odd = b.odd; lower(a.k) = lower(b.k); a.n = b.odd
a.k = b.k AND a.n = b.n; a.n + 1 = b.n; string(a.n) = b.n""",
    "also": "; ;  AND a.n <= b.n;  AND b.n > 0;  AND a.ok;  AND (a.ok OR b.odd > 0)",
    "unequal": "a.n < b.n; a.n BETWEEN b.n AND b.n + 1; a.k = b.k OR a.n = b.n; true",
    "near": """b.ts BETWEEN a.ts AND a.ts + {span}; b.ts > a.ts - {span} AND b.ts < a.ts + {span}
a.ts >= b.ts AND a.ts < b.ts + {span}; a.ts - {span} <= b.ts AND b.ts + INTERVAL 1 SECOND <= a.ts""",
    "after_join": "b.n IS NULL; b.n > 0; a.n > 0; a.k IS NULL; coalesce(b.n, 0) <= a.n; (a.ok OR b.n = 1)",
}.items()}


@dataclass(frozen=True)
class Query:
    """`head SELECT keys, items source WHERE where tail`. Shrinking may drop items and the WHERE."""
    keys: list[str]
    items: list[str]
    source: str
    where: str = ""
    tail: str = ""
    head: str = ""
    mode: str = "append"
    key: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        columns = [f"{key} AS k{n}" for n, key in enumerate(self.keys)]
        columns += [f"{item} AS c{n}" for n, item in enumerate(self.items)]
        clauses = [self.head, "SELECT", ", ".join(columns), "FROM", self.source, self.where, self.tail]
        return " ".join(filter(None, clauses))

    def smaller(self) -> Iterator["Query"]:
        if len(self.items) > 1:
            yield from (replace(self, items=[item]) for item in self.items)
        if self.where:
            yield replace(self, where="")


class Writer:
    def __init__(self, random: Random) -> None:
        self.random = random

    def text(self, form: str, alias: str = "") -> str:
        return HOLE.sub(lambda hole: self.text(self.random.choice(CHOICES[hole[1]]), alias), form).replace("~", alias)

    def one_of(self, *forms: str, alias: str = "") -> str:
        return self.text(self.random.choice(forms), alias)

    def some(self, form: str, least: int, most: int, alias: str = "") -> list[str]:
        return list(dict.fromkeys(self.text(form, alias) for _ in range(self.random.randint(least, most))))

    def where(self, alias: str = "") -> str:
        return self.one_of("", "WHERE {test}", alias=alias)

    def grouped(self, source: str, shown: list[str], groups: list[str], mode: str) -> Query:
        names = [f"k{n}" for n in range(len(shown))]
        tail = f"GROUP BY {', '.join(groups)}" if groups else ""
        tail += self.one_of("", "", " HAVING {lasting}" if mode == "update" else " HAVING {having}")
        if mode == "complete" and names and self.random.random() < 0.4:
            order = [name + self.one_of("", " DESC", " NULLS LAST", " DESC NULLS FIRST") for name in names]
            tail += f" ORDER BY {', '.join(order)} LIMIT {self.random.randint(1, 4)}"
        return Query(shown, self.some("{aggregate}", 1, 4), source, self.where(), tail, mode=mode, key=names)

    def groups(self) -> Query:
        keys = self.some("{key}", 0, 2)
        ordinals, aliases = [str(n + 1) for n in range(len(keys))], [f"k{n}" for n in range(len(keys))]
        groups = self.random.choice([keys, keys, ordinals, aliases, ["ALL"]])
        return self.grouped(self.text("{stream}"), keys, groups, self.one_of("update", "complete"))

    def windows(self) -> Query:
        keys = self.some("{key}", 0, 1)
        return self.grouped(self.text("{stream}"), ["window.start", "window.end"] + keys,
                            [self.text("{window}")] + keys, self.one_of("append", "append", "update", "complete"))

    def windows_of_windows(self) -> Query:
        inner = self.text("(SELECT window AS w, k, count(*) AS seen, sum({int}) AS total FROM {stream} "
                          f"{self.where()} GROUP BY window(ts, '10 seconds'), k)")
        group = self.one_of("window(w, '1 minute')", "window(window_time(w), '30 seconds')")
        return Query(["window.start"], ["max(seen)", "sum(total)", "count(DISTINCT k)"], inner,
                     tail=f"GROUP BY {group}")

    def sessions(self) -> Query:
        keys = self.some("{key}", 1, 2)
        return self.grouped(self.text("{stream}"), ["session_window.start", "session_window.end"] + keys,
                            [self.text("session_window(ts, {gap})")] + keys, self.one_of("append", "complete"))

    def over(self) -> Query:
        return Query(["id"], self.some("{over}", 1, 3), "sorted", self.where(),
                     self.text("WINDOW w AS ({partition} ORDER BY ts)"))

    def explode(self) -> Query:
        view = self.one_of("LATERAL VIEW", "LATERAL VIEW OUTER")
        source = self.one_of(f"{{stream}} {view} {{generator}} g AS x", f"{{stream}} {view} {{pairs}} g AS y, x",
                             "(SELECT *, {generator} AS x FROM {stream})",
                             "(SELECT {pairs} AS (y, x), * FROM {stream})",
                             f"{{stream}} {view} {{generator}} g AS y {view} {{generator}} h AS x")
        if self.random.random() < 0.3:
            return self.grouped(source, ["x"], ["x"], self.one_of("update", "complete"))
        return Query(["id", "x"], self.some("{value}", 1, 2), source,
                     self.one_of("", "WHERE {test}", "WHERE x IS NULL", "WHERE x IS NOT NULL AND {test}"))

    def joined(self, kind: str, source: str, right_column: str) -> Query:
        if "SEMI" in kind or "ANTI" in kind:
            return Query(["a.id"], self.some("{value}", 1, 2, "a."), source, self.where("a."))
        return Query(["a.id", right_column], self.some("{value}", 1, 2, "a.") + ["b.n"], source,
                     self.one_of("", "WHERE {after_join}"))

    def static_joins(self) -> Query:
        kind = self.one_of("JOIN", "LEFT JOIN", "LEFT JOIN", "LEFT SEMI JOIN", "LEFT ANTI JOIN")
        table = self.one_of("owners", "owners", "(SELECT * FROM owners WHERE team IS NOT NULL)")
        on = self.one_of("ON {equal}{also}", "ON {equal}{also}", "ON {unequal}", "USING (k)", "USING (k, n)")
        sources = [f"{{stream}} a {kind} {table} b {on}"]
        if kind in ("JOIN", "LEFT JOIN"):
            sources.append(f"{table} b {kind.replace('LEFT', 'RIGHT')} {{stream}} a {on}")
        return self.joined(kind, self.one_of(*sources), "b.team")

    def stream_joins(self) -> Query:
        kind = self.one_of("JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "LEFT SEMI JOIN")
        near = self.one_of(" AND {near}", "" if kind == "JOIN" else " AND {near}")
        right = self.one_of("{stream}", "(SELECT * FROM {stream} WHERE {test})")
        return self.joined(kind, self.text(f"{{stream}} a {kind} {right} b ON {{equal}}{near}{{also}}"), "b.id")

    def unions(self) -> Query:
        column = self.random.choice(["{number}", "{text}", "{int}"])
        arms = [self.text(f"SELECT *, {column} AS x FROM {{stream}} {self.where()}")
                for _ in range(self.random.randint(2, 3))]
        source = f"({' UNION ALL '.join(arms)})"
        shape = self.random.randrange(3)
        if shape == 0:
            return self.grouped(source, ["x"], ["x"], self.one_of("update", "complete"))
        if shape == 1:
            return self.grouped(source, ["window.start"], [self.text("{window}")], "append")
        return Query(["id", "x"], self.some("{value}", 1, 2), source, self.where())

    def subqueries(self) -> Query:
        first = self.text(f"one AS (SELECT *, {{number}} AS x FROM sorted {self.where()})")
        second = self.one_of(
            "SELECT k, x, {int} AS y FROM one WHERE {test}", "SELECT DISTINCT k, x, {key} AS y FROM one",
            "SELECT k, x, {unframed} OVER (PARTITION BY k ORDER BY ts) AS y FROM one",
            "SELECT k, x, n AS y FROM one UNION ALL SELECT upper(k), id, big FROM one WHERE {test}",
            "SELECT k, max(x) AS x, {aggregate} AS y FROM one GROUP BY k, {window}",
            "SELECT a.k, a.x, b.team AS y FROM one a LEFT JOIN owners b ON {equal}")
        return Query(["k"], ["x", "y"], "two", self.one_of("", "WHERE x > 0", "WHERE y IS NOT NULL", "WHERE k = 'a'"),
                     head=f"WITH {first}, two AS ({second})")


SHAPES: dict[str, tuple[int, Callable[[Writer], Query]]] = {
    "GROUP BY": (5, Writer.groups), "windows": (4, Writer.windows), "sessions": (2, Writer.sessions),
    "windows of windows": (1, Writer.windows_of_windows), "OVER": (5, Writer.over), "explode": (2, Writer.explode),
    "static joins": (3, Writer.static_joins), "stream joins": (3, Writer.stream_joins),
    "UNION ALL": (2, Writer.unions), "CTEs": (2, Writer.subqueries),
}


def query(random: Random) -> tuple[str, Query]:
    """A query and its family."""
    family = random.choices(list(SHAPES), [weight for weight, _ in SHAPES.values()])[0]
    return family, SHAPES[family][1](Writer(random))
