"""The differences from Spark that docs/sql.md documents. Nothing else is excused.

The generator also writes none of these, which that page lists too: DECIMAL, FLOAT, SMALLINT and TINYINT values (so its
1.5 is 1.5D); columns with no alias; rand(), uuid() and the current time; equal times under OVER; sketches, whose
answers are approximate; anything built on the last digit of sin, exp and the like; SQL named there as unsupported; and
what only Tocsin runs, such as median, FILTER and DISTINCT under OVER, or >> after the word `array`.
"""
import json
import re
from typing import Any, Callable, Optional

from tables import Json
from trial import Difference

Row = Optional[Json]  # None if it failed.
FAR_YEAR = re.compile(r'[+-]\d{6,}-\d\d-\d\d')
# These must skip a failing argument exactly when Spark does.
LAZY = re.compile(r"(if|coalesce|nvl2?|ifnull|nanvl)\(|CASE ")


def each_row(found: Difference, test: Callable[[int, Row, Row], object]) -> bool:
    if not found.expression or "expect" not in found.case or "expect" not in found.ours:
        return False
    return bool(found.rows()) and all(test(*row) for row in found.rows())


def we_refuse(found: Difference, message: str) -> bool:
    return bool(re.search(message, found.ours.get("reject", "")))


def spark_refuses(found: Difference, error: str) -> bool:
    return bool(re.search(error, found.case.get("reject", "")))


def bad_constant(found: Difference) -> bool:
    # Spark looks at these only once a row matches, or not at all if an earlier pattern decides.
    if we_refuse(found, "there is no group|in the replacement|the escape character"):
        return True
    if we_refuse(found, "does not suit"):
        nulls = [row["id"] for argument in found.arguments for row in argument["expect"] if row["v"] is None]
        return all(row["id"] in nulls for row in found.case["expect"])
    return (we_refuse(found, "bad regular expression|bad datetime pattern|unknown time zone|format_string: ")
            and all(row["v"] is None for row in found.case["expect"]))


def null_beside_failure(found: Difference) -> bool:
    def applies(n: int, spark: Row, ours: Row) -> bool:
        values = [{row["id"]: row["v"] for row in argument.get("expect", [])} for argument in found.arguments]
        null_anyway = (any(each.get(n, 0) is None for each in values) or "'fortnight'" in found.expression
                       or re.match("try_(divide|mod)", found.expression) and values[-1].get(n) == 0)
        return ((spark is None or ours is None) and (spark or ours or {})["v"] is None
                and any(n not in each for each in values) and bool(null_anyway))

    return not LAZY.match(found.expression) and each_row(found, applies)


def time_out_of_range(found: Difference) -> bool:
    def applies(n: int, spark: Row, ours: Row) -> object:
        huge = found.expression.startswith("from_unixtime(") and any(
            row["id"] == n and isinstance(row["v"], (int, float)) and abs(row["v"]) > 2**63 / 1e6
            for argument in found.arguments for row in argument["expect"])
        return spark and (ours is None or ours["v"] is None) and (huge or FAR_YEAR.search(json.dumps(spark["v"])))

    return each_row(found, applies)


def interval_has_no_unit(found: Difference) -> bool:
    def applies(_: int, spark: Row, ours: Row) -> object:
        return spark and ours and ((spark["type"], ours["type"]) == ("timestamp", "date")
                                   and "INTERVAL" in found.expression
                                   or spark["type"].startswith("interval") and ours["type"].startswith("interval"))

    shows_unit = re.match(r"(CAST|string|to_json|get_json_object|typeof|concat|\(.* \|\|)", found.expression)
    return (spark_refuses(found, "INVALID_EXTRACT_FIELD") or each_row(found, applies) or bool(shows_unit) and any(
        re.match("interval (?!day to second)", argument.get("type", "")) for argument in found.arguments))


def negative_zero(found: Difference) -> bool:
    def applies(n: int, *_: Row) -> bool:
        return any(row["id"] == n and re.search(r"-0\.0\b", json.dumps(row["v"]))
                   for argument in found.arguments for row in argument["expect"])

    return bool(re.match(r"array_(distinct|union|intersect|except)\(|arrays_overlap\(|sort_array\(", found.expression)
                ) and each_row(found, applies)


def map_keys_in_json(found: Difference) -> bool:
    return each_row(found, lambda _, spark, ours: spark and ours and spark["type"] == ours["type"]
                    and re.search("map<(timestamp|date|array|struct)", spark["type"]))


def argument(call: str, position: int, test: Callable[[Any], object]) -> Callable[[Difference], bool]:
    """Excuses the calls that match a pattern, on the rows where one of their arguments passes the test."""
    return lambda found: bool(re.match(call, found.expression) and found.arguments) and each_row(
        found, lambda n, *_: any(row["id"] == n and test(row["v"]) for row in found.arguments[position]["expect"]))


def unsupported_regex(found: Difference) -> bool:
    return we_refuse(found, "a class within a class")


def number_as_written(found: Difference) -> bool:
    return "from_json(" in found.expression and each_row(
        found, lambda _, spark, ours: json.loads(json.dumps(ours).replace("2.50", "2.5")) == spark)


def formatted_as_shown(found: Difference) -> bool:
    return bool(re.match(r"(format_string|printf)\(", found.expression)) and "reject" not in found.case and (
        any(re.match("timestamp|date|array", argument.get("type", "")) for argument in found.arguments)
        or each_row(found, lambda _, spark, ours: spark and ours and max(ours["v"]) > "\uffff"))


KNOWN: dict[str, Callable[[Difference], bool]] = {
    "a bad constant pattern, format or zone is refused before any row": bad_constant,
    "one argument makes the result NULL and another fails": null_beside_failure,
    "a time out of range fails, where Spark wraps or clamps it": time_out_of_range,
    "an interval has no unit": interval_has_no_unit,
    "-0.0 equals 0.0 in array functions too": negative_zero,
    "map keys are written to JSON as values are": map_keys_in_json,
    "try_element_at gives NULL for the least INT": argument("try_element_at", -1, lambda v: v == -2**31),
    "pmod does not overflow": argument("pmod", -1, lambda v: v in (-2**31, -2**63)),
    "asinh and acosh stay accurate": argument("asinh|acosh", 0, lambda v: v and abs(float(v)) >= 1000),
    "url_encode and url_decode of NULL are always NULL": argument("url_encode|url_decode", 0, lambda v: v is None),
    "parse_url's key is no pattern": lambda found: bool(re.match(r"parse_url\(.*'QUERY', '\.'\)$", found.expression)),
    "TRY_CAST has one set of rules at any depth": lambda found: found.expression.startswith("TRY_CAST(named_struct")
    and we_refuse(found, "cannot cast STRUCT<x: DATE"),
    "a regular expression has no class within a class": unsupported_regex,
    "in a regular expression, a { that starts no count is itself": argument(r"regexp\(", -1, lambda v: "{" in str(v)),
    "\\b knows only ASCII words": argument(r"(regexp|split|str_to_map|\().*'\\\\b'", 0, lambda v: not str(v).isascii()),
    "no match starts inside a character": argument(r"(regexp|split|str_to_map).*, '(|\(a\*\))'", 0,
                                                   lambda v: max(f"{v} ") > "\uffff"),
    "NaN and Infinity are JSON": argument("get_json_object", 0, lambda v: v in ("NaN", "Infinity", "-Infinity")),
    "DISTINCT with FILTER counts a session's value once": lambda found: "expect" in found.ours and bool(
        re.search(r"\(DISTINCT .*\) FILTER .* AS c0 FROM .*session_window\(", found.case["sql"])),
    "from_json keeps the spelling of a number that it reads as a STRING": number_as_written,
    "format_string sees times and arrays as CAST shows them, and counts characters": formatted_as_shown,
}


def excuse(found: Difference) -> Optional[str]:
    if "crash" in found.ours:
        return None
    return next((name for name, applies in KNOWN.items() if applies(found)), None)
