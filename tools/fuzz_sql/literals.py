"""Edge values: what rows hold, and the constants that queries use."""
from typing import Any


def quote(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n").replace("\t", "\\t") + "'"


def quoted(*texts: str) -> list[str]:
    return [quote(text) for text in texts]


NUMERALS = ["0", "12", "-7", "+3", " 42 ", "1.5", "1.", ".5", "1e3", "-0", "2147483648", "9223372036854775808", "NaN",
            "-inf", "Infinity", "0x1F", "1d", "1_000", "007", "1e400", "ff", "\t5\n", "-", "٣"]
STAMPS = ["2024-02-29 13:45:10", "2024-02-29T13:45:10.123456Z", "2023-02-29", "2024-3-5", "2024-03", "2024",
          "2024-03-10 02:30:00 America/New_York", "2024-12-31 23:59:60", "1969-12-31 23:59:59.9999999", " 2024-01-01 ",
          "2024-01-01T10:00+05:30", "2024-01-01 1:2:3", "2024-01-01 24:00:00", "05/03/2024", "2024-03-05", "20240305",
          "5 Mar 2024 07:08 PM", "2024-01-01T", "2024-01-01 x", "0001-01-01", "2024-03-05T07:08:09+0100"]
DOCUMENTS = ['{"a": 1, "b": "x"}', '{"a": "1", "b": 2.50}', '{"a": null, "b": {"c": [1, {"d": true}]}}', "[1, 2, null]",
             '[{"a": 1}, {"a": 2, "b": "é\\n"}]', '{"a": 1, "a": 2}', '{"a": 1', "", "null", "[]", "{}", '"x"', "7",
             '{"a": 3000000000, "b": true}', '{"a": 1.0, "b": [[1], [2, 3]]}', '[1, "x"]', '{"A": 1} x', "{'a': 1}"]
WORDS = ["", " ", "a", "b", "abc", "ABC", "a,b,,c", "  padded  ", "hello wORLD", "a:1,b:2", "k=v;x=y", "héllo", "ß",
         "日本語", "a😀b", "İı", "ΟΔΟΣ", "50%_off", "a\\b", "it's", "two\nlines", "10.0.0.1", "a.b.c", "true", "N",
         "a%20b+c", "YWJj", "aaa", "GET /a?b=1 200"]

INTS = [0, 1, -1, 2, 3, 5, 7, -7, 10, 12, 31, 32, 64, 100, 255, 2024, -1000, 86400, 2**31 - 1, -2**31]
LONGS = [0, 1, -1, 3, 65, -10, 1000, 2**31, -2**31 - 1, 1709214310, 1709214310123, 2**53 + 1, 2**63 - 1, -2**63]
DOUBLES: list[Any] = [0.0, -0.0, 1.0, -1.0, 0.5, 1.5, 2.5, -2.5, 0.1, 3.14159, 1.005, 100.0, 1234567.891, 1e7, 1e-4,
                      -1e10, 2147483647.5, 1e19, 1.7976931348623157e308, 5e-324, "NaN", "Infinity", "-Infinity"]
TIMES = ["1970-01-01T00:00:00Z", "1969-12-31T23:59:59.999999Z", "2024-02-29T13:45:10.123456Z", "2024-01-31T00:00:00Z",
         "2023-12-31T23:59:59.5Z", "2024-03-10T02:30:00Z", "2024-11-03T01:30:00Z", "2021-01-03T12:00:00Z",
         "1900-03-01T06:00:00Z", "2038-01-19T03:14:08Z", "9999-12-31T23:59:59Z", "0001-01-01T00:00:00Z"]
DATES = [time[:10] for time in TIMES] + ["2024-03-31", "2020-12-31", "1582-10-10"]
STRINGS = WORDS * 2 + NUMERALS[:14] + STAMPS[:4] + DOCUMENTS[:4]

LITERALS = {
    "bool": ["true", "false"],
    "int": [str(n) for n in INTS],
    "small": ["0", "1", "1", "2", "2", "3", "5", "-1", "-2", "9"],
    "long": [f"{n}L" for n in LONGS],
    # 1.5 would be a DECIMAL in Spark.
    "double": [f"double('{x}')" if isinstance(x, str) else f"{x}D" for x in DOUBLES if x != 5e-324],
    "last": ["0.5D"],
    "str": quoted(*STRINGS),
    "bytes": ["X''", "X'616263'", "X'C3A9'"],
    "ts": [f"TIMESTAMP '{time}'" for time in TIMES],
    "date": [f"DATE '{date}'" for date in DATES],
    "interval": ["INTERVAL 1 SECOND", "INTERVAL 90 MINUTES", "INTERVAL '1' DAY", "INTERVAL -36 HOURS",
                 "INTERVAL '1 02:03:04.5' DAY TO SECOND", "INTERVAL '5 minutes'", "INTERVAL 0 SECONDS",
                 "INTERVAL 2 WEEKS", "INTERVAL 1 DAY 250 MILLISECONDS"],
    "months": ["INTERVAL 1 MONTH", "INTERVAL -13 MONTHS", "INTERVAL 1 YEAR", "INTERVAL '1-6' YEAR TO MONTH"],
    "[int]": ["array(1, 2, 3)", "array(2, NULL, 2)", "array(0)"],
    "[double]": ["array(1.5D, double('NaN'), 0.0D)", "array(2.5D, NULL)"],
    "[str]": ["array('a', 'b')", "array('', NULL, 'é')", "array('12', '3')"],
    "<str,int>": ["map('a', 1, 'b', NULL)", "map('z', 0)"],
    "<str,str>": ["map('a', 'x', ',', NULL)"],
    "rec": ["named_struct('a', 1, 'b', 'a')"],
}

CONSTANTS = {
    "compare": "= == <> != < <= > >= <=>".split(),
    "cast": ["CAST", "TRY_CAST"],
    "curve": ("cbrt exp expm1 ln log log10 log2 log1p sin cos tan cot sec csc asin acos atan sinh cosh tanh asinh "
              "acosh atanh").split(),
    "scale": "0 1 2 5 -1 -2 -9 -19 20".split(),
    "position": "1 2 4 50".split(),
    "numeral": quoted(*NUMERALS),
    "stamp": quoted(*STAMPS),
    "piece": quoted("", "a", "b", ",", ".", " ", "l", "é", "aa", "😀"),
    "like": quoted("%", "", "_", "a%", "%b%", "_b_", "%\\%%", "%!_%", "h_llo%", "%É%", "a_b", "%\\\\%", "%a%a%", "a\\"),
    "regex": quoted("", "a", ",", ".", "\\s+", "(\\d+)", "(\\w+)\\W(\\w+)", "^(.)", "(.)$", "(a)|(b)", "(a*)", "\\b",
                    "(?i)(é|b)", "([^,]*),", "(\\p{L}{2})", "(?<n>[a-c&&[^b]])", "(?<=a)(.)", "(.)\\1", "\\.", "(",
                    "(?m)^(\\w)", "(\\p{Alpha}+?)", "\\Q.\\E", "[;=]"),
    "replacement": quoted("", "-", "<$0>", "$1$1", "\\$", "$2", "${n}", "é", "$"),
    "text_format": quoted("%s", "[%5s]", "[%-5s]", "%.2s", "%S", "%1$s%1$s", "%s%%", "%s %s", "%d", "%b"),
    "integer_format": quoted("%d", "%5d", "%-5d|", "%05d", "%,d", "%+d", "%x", "%08X", "%o", "%s", "%(d", "%f"),
    "real_format": quoted("%f", "%.2f", "%.0f", "%10.3f", "%,.1f", "%e", "%.3E", "%g", "%s", "%+08.2f", "%d"),
    "digest": "0 224 256 384 512 1".split(),
    "binary_form": quoted("hex", "base64", "utf-8"),
    "base": "2 10 16 36 -10 1".split(),
    "charset": quoted("UTF-8", "utf-8", "US-ASCII", "ISO-8859-1", "UTF-16BE", "UTF-16"),
    "url": quoted("https://u:p@example.com:8443/a/b.html?a=1&b=x%20y#top", "http://example.com", "/a?b=2", "a b",
                  "http://[::1]:80/?a", "mailto:a@example.com", "//example.com/é?l=&a=2&a=3", "http://a_b/", ""),
    "url_part": quoted("HOST", "PATH", "QUERY", "REF", "PROTOCOL", "FILE", "AUTHORITY", "USERINFO", "host"),
    "json": quoted(*DOCUMENTS),
    "json_path": quoted("$", "$.a", "$.b", "$.b.c", "$.b.c[1].d", "$[0]", "$[*].a", "$['a']", "$.b[*]", "$[9]", "a",
                        "$.b[*][*]", "$[*]", "$[1].b"),
    "json_schema": quoted("a BIGINT, b DOUBLE", "a DOUBLE, b BOOLEAN", "a STRING, b STRUCT<c: ARRAY<STRING>>",
                          "ARRAY<STRUCT<a: INT>>", "b ARRAY<ARRAY<INT>>", "MAP<STRING, INT>", "ARRAY<STRING>"),
    "date_field": "year quarter month day dayofmonth dayofweek weekday dayofyear weekofyear".split(),
    "clock_field": "hour minute second".split(),
    "part": "YEAR YEAROFWEEK QUARTER MONTH WEEK DAY DOW DAYOFWEEK_ISO DOY HOUR MINUTE".split(),
    "span_part": "DAY HOUR MINUTE".split(),
    "unit": "YEAR QUARTER MONTH WEEK DAY HOUR MINUTE SECOND MILLISECOND MICROSECOND".split(),
    "truncation": quoted("year", "YYYY", "quarter", "MM", "month", "week", "day", "hour", "minute", "second",
                         "millisecond", "fortnight"),
    "weekday": quoted("Mon", "SU", "friday", "x"),
    "zone": quoted("UTC", "America/New_York", "Asia/Kolkata", "Europe/London", "+05:30", "GMT-3", "PST", "Mars/Base"),
    "pattern": quoted("yyyy-MM-dd", "yyyy-MM-dd HH:mm:ss", "dd/MM/yyyy", "yyyyMMdd", "d MMM yyyy hh:mm a", "yyyy-M-d",
                      "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX", "yyyy-MM-dd'T'HH:mm:ssZ", "yyyy", "yy D", "EEE, MMMM d",
                      "H:m:s.S", "yyyy-MM[-dd]", "QQQ G", "k K h"),
}
