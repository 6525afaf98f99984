"""The forms that expressions take, by family.

A line is `RESULT: form; form; ...`. In a form, {int} is an expression of that type, {bool|x=int} is one that may use
the lambda variable x, and {@zone} is a constant from literals.py. [int] is an array, <str,int> a map and rec a struct.
$ stands for each type of the group named before the colon. `small` is an INT near zero, for sizes. Nothing is built on
a `last`: its last digit depends on the maths library, or Spark cannot parse it everywhere.
"""

GROUPS = {
    "integer": "int long",
    "number": "int long double",
    "span": "interval months",
    "scalar": "bool int long double str ts date",
    "numeric": "bool int long double str ts",
    "element": "int double str",
    "ordered": "bool int long double str ts date interval [int] [str] rec",
    "any": "bool int long double str ts date interval [int] [double] [str] <str,int> rec",
}

FORMS = {
    "logic": """
bool: ({bool} AND {bool}); ({bool} OR {bool}); (NOT {bool}); ({bool} IS TRUE); ({bool} IS NOT FALSE)
bool: ({bool} IS UNKNOWN); (! {bool})
bool any: ({$} IS NULL); ({$} IS NOT NULL); isnull({$}); isnotnull({$})
""",
    "comparison": """
bool ordered: ({$} {@compare} {$}); ({$} {@compare} {$}); ({$} IS DISTINCT FROM {$}); equal_null({$}, {$})
bool ordered: ({$} BETWEEN {$} AND {$}); ({$} IN ({$}, {$})); ({$} NOT IN ({$}, {$}, {$}))
bool: ({int} {@compare} {double}); ({long} {@compare} {double}); ({str} {@compare} {int}); ({ts} {@compare} {date})
bool: ({ts} {@compare} {@stamp}); ({double} {@compare} {@numeral}); ({int} IN ({long}, {double}))
$ ordered: greatest({$}, {$}); least({$}, {$}, {$})
""",
    "conditionals": """
$ any: if({bool}, {$}, {$}); coalesce({$}, {$}, {$}); nvl({$}, {$}); ifnull({$}, {$}); nvl2({str}, {$}, {$})
$ any: CASE WHEN {bool} THEN {$} END; CASE WHEN {bool} THEN {$} WHEN {bool} THEN {$} ELSE {$} END
$ any: CASE {int} WHEN {int} THEN {$} ELSE {$} END
$ ordered: nullif({$}, {$})
$ number: nullifzero({$}); zeroifnull({$}); if({bool}, {$}, raise_error({str}))
double: nanvl({double}, {double})
bool: (assert_true({bool}) IS NULL)
""",
    "casts": """
str any: CAST({$} AS STRING); string({$})
str scalar: typeof({$})
int numeric: {@cast}({$} AS INT); int({$})
long numeric: {@cast}({$} AS BIGINT); bigint({$})
double numeric: {@cast}({$} AS DOUBLE); double({$})
bool numeric: {@cast}({$} AS BOOLEAN); boolean({$})
ts numeric: {@cast}({$} AS TIMESTAMP); timestamp({$})
date: {@cast}({ts} AS DATE); {@cast}({str} AS DATE); {@cast}({@stamp} AS DATE); date({@stamp})
ts: {@cast}({date} AS TIMESTAMP); {@cast}({@stamp} AS TIMESTAMP); ({@stamp})::TIMESTAMP
int: {@cast}({@numeral} AS INT); ({str})::INT
long: {@cast}({@numeral} AS BIGINT)
double: {@cast}({@numeral} AS DOUBLE)
bytes: CAST({str} AS BINARY); binary({str})
[int] element: {@cast}({[$]} AS ARRAY<INT>)
[str] element: {@cast}({[$]} AS ARRAY<STRING>)
[double] element: {@cast}({[$]} AS ARRAY<DOUBLE>)
<str,str>: CAST({<str,int>} AS MAP<STRING, STRING>)
rec: {@cast}(named_struct('x', {str}, 'y', {double}) AS STRUCT<a: INT, b: STRING>)
""",
    "arithmetic": """
$ number: ({$} + {$}); ({$} - {$}); ({$} * {$}); ({$} % {$}); mod({$}, {$}); pmod({$}, {$}); (- {$}); (+ {$})
$ number: try_add({$}, {$}); try_subtract({$}, {$}); try_multiply({$}, {$}); try_mod({$}, {$}); ({$} + {int})
$ number: abs({$}); negative({$}); positive({$}); ({$} - {int} * {small})
double number: ({$} / {$}); try_divide({$}, {$})
long integer: ({$} DIV {$})
small: ({int} % 5)
""",
    "bits": """
$ integer: ({$} & {$}); ({$} | {$}); ({$} ^ {$}); (~ {$}); shiftleft({$}, {int}); shiftright({$}, {int})
$ integer: shiftrightunsigned({$}, {int}); ({$} << {small})
last: (i1 >> i2); (l1 >> i1); (i1 >>> i2); (l1 >>> i1)
int integer: bit_count({$}); int(bit_get({$}, {small}))
""",
    "maths": """
double: sign({double}); signum({long}); rint({double}); sqrt({double}); degrees({double}); radians({double}); pi(); e()
last: {@curve}({double}); {@curve}({double}); {@curve}({int}); pow({double}, {double}); power({int}, {small})
last: log({double}, {double}); atan2({double}, {double}); hypot({double}, {double})
bool: isnan({double})
long: factorial({int}); width_bucket({double}, {double}, {double}, {long})
$ number: round({$}); round({$}, {@scale}); bround({$}); bround({$}, {@scale})
long number: floor({$}); ceil({$}); ceiling({$})
""",
    "strings": """
str: upper({str}); lower({str}); initcap({str}); reverse({str}); trim({str}); ltrim({str}); rtrim({str}); btrim({str})
str: trim(BOTH {str} FROM {str}); trim(LEADING {str} FROM {str}); trim(TRAILING {str} FROM {str}); btrim({str}, {str})
str: ({str} || {str}); concat({str}, {int}, {str}); concat_ws({str}, {str}, {str}); concat_ws({str}, {[str]}, {str})
str: substr({str}, {int}); substring({str}, {small}, {int}); substring({str} FROM {small} FOR {small})
str: left({str}, {int}); right({str}, {int}); lpad({str}, {small}, {str}); rpad({str}, {small}, {str})
str: lpad({str}, 12); repeat({str}, {small}); space({small}); replace({str}, {str}, {str}); replace({str}, {@piece})
str: translate({str}, {str}, {str}); substring_index({str}, {@piece}, {small}); split_part({str}, {@piece}, {small})
str: chr({long}); char({int}); overlay({str} PLACING {str} FROM {small} FOR {small}); overlay({str}, {str}, {small})
str: elt({small}, {str}, {str}); format_number({double}, {small}); format_number({long}, {small})
str: format_string({@text_format}, {str}); format_string({@integer_format}, {long}); printf({@integer_format}, {int})
str: format_string({@real_format}, {double}); soundex({str}); mask({str}); quote({str})
int: length({str}); char_length({str}); octet_length({str}); bit_length({str}); ascii({str}); instr({str}, {@piece})
int: locate({@piece}, {str}); locate({str}, {str}, {small}); position({@piece} IN {str}); levenshtein({str}, {str})
int: levenshtein({str}, {str}, {@position}); find_in_set({@piece}, {str})
bool: contains({str}, {@piece}); startswith({str}, {str}); endswith({str}, {@piece}); luhn_check({str})
""",
    "patterns": """
bool: ({str} LIKE {@like}); ({str} NOT LIKE {str}); ({str} ILIKE {@like}); ({str} LIKE {@like} ESCAPE '!')
bool: ({str} LIKE ANY ({@like}, {@like})); ({str} NOT LIKE ALL ({@like}, {@like})); ({str} RLIKE {@regex})
bool: regexp_like({str}, {@regex}); regexp({str}, {str})
str: regexp_extract({str}, {@regex}); regexp_extract({str}, {@regex}, {small}); regexp_extract({str}, {@regex}, 0)
str: regexp_replace({str}, {@regex}, {@replacement}); regexp_replace({str}, {@regex}, {str}, {@position})
str: regexp_substr({str}, {@regex})
int: regexp_count({str}, {@regex}); regexp_instr({str}, {@regex})
[str]: split({str}, {@regex}); split({str}, {@regex}, {small}); regexp_extract_all({str}, {@regex}, 0)
[str]: regexp_extract_all({str}, {@regex})
<str,str>: str_to_map({str}); str_to_map({str}, {@regex}, '=')
""",
    "encodings": """
str: md5({bytes}); sha1({str}); sha2({str}, {@digest}); base64({bytes}); hex({bytes}); hex({long}); hex({str})
str: bin({long}); conv({str}, {@base}, {@base}); conv({@numeral}, {@base}, {@base}); url_encode({str})
str: url_decode({str}); try_url_decode({str}); decode({bytes}, {@charset}); parse_url({@url}, {@url_part})
str: parse_url({@url}, 'QUERY', {@piece}); try_parse_url({str}, {@url_part}); string(unbase64(base64({str})))
bytes: unhex({str}); unbase64({str}); encode({str}, {@charset})
bytes: to_binary({str}); to_binary({str}, {@binary_form}); try_to_binary({str}, {@binary_form})
str: make_valid_utf8(string({bytes})); validate_utf8({str}); try_validate_utf8({str})
bool: is_valid_utf8({str})
long: crc32({bytes})
int scalar: hash({$}); hash({$}, {[int]}, {rec})
long scalar: xxhash64({$}); xxhash64({[str]}, {$})
""",
    "json": """
str: get_json_object({@json}, {@json_path}); get_json_object({str}, {@json_path}); to_json({rec}); to_json({<str,int>})
str any: to_json(named_struct('v', {$})); get_json_object(to_json(array({$})), '$[0]')
rec: from_json({@json}, 'a INT, b STRING'); from_json({str}, 'a INT, b STRING')
[int]: from_json({@json}, 'ARRAY<INT>')
<str,str>: from_json({@json}, 'MAP<STRING, STRING>')
str: string(from_json({@json}, {@json_schema}))
int: json_array_length({@json}); json_array_length({str})
[str]: json_object_keys({@json})
""",
    "times": """
int: {@date_field}({date}); {@date_field}({ts}); {@clock_field}({ts}); datediff({date}, {date}); unix_date({date})
int: int(extract({@part} FROM {ts})); int(date_part('{@part}', {date})); int(extract({@span_part} FROM {interval}))
long: unix_seconds({ts}); unix_millis({ts}); unix_micros({ts}); unix_timestamp({ts}); to_unix_timestamp({@stamp})
long: unix_timestamp({@stamp}, {@pattern}); timestampdiff({@unit}, {ts}, {ts})
double: months_between({ts}, {ts}); months_between({date}, {date}, {bool}); double(extract(SECOND FROM {ts}))
str: date_format({ts}, {@pattern}); from_unixtime({long}); from_unixtime({int}, {@pattern}); dayname({date})
str: monthname({date})
date: date_add({date}, {int}); date_sub({date}, {small}); add_months({date}, {int}); last_day({date}); ({date} + {int})
date: next_day({date}, {@weekday}); trunc({date}, {@truncation}); to_date({ts}); to_date({@stamp}); ({date} - {small})
date: to_date({@stamp}, {@pattern}); make_date({int}, {small}, {int}); date_from_unix_date({int}); ({date} + {months})
ts: date_trunc({@truncation}, {ts}); to_timestamp({@stamp}); to_timestamp({@stamp}, {@pattern}); to_timestamp({long})
ts: try_to_timestamp({str}); try_to_timestamp({@stamp}, {@pattern}); timestamp_seconds({long}); timestamp_millis({long})
ts: timestamp_seconds({double}); timestamp_micros({long}); timestampadd({@unit}, {int}, {ts})
ts: from_utc_timestamp({ts}, {@zone}); to_utc_timestamp({ts}, {@zone})
ts: make_timestamp({int}, {small}, {small}, {small}, {int}, {small})
ts: try_make_timestamp({int}, {small}, {small}, {int}, {small}, {small}, {@zone})
date: try_to_date({str}); try_to_date({@stamp}, {@pattern})
str: string(convert_timezone({@zone}, {@zone}, {ts}))
ts: try_to_timestamp(date_format({ts}, 'yyyy-MM-dd HH:mm'), 'yyyy-MM-dd HH:mm')
""",
    "intervals": """
ts span: ({ts} + {$}); ({ts} - {$}); ({$} + {ts}); try_add({ts}, {$})
ts: ({date} + {interval}); ({ts} + make_interval(0, 0, {small}, {small}, {int}))
str: ({@stamp} + {interval})
interval: ({ts} - {ts}); ({date} - {date}); make_dt_interval({small}, {int}, {int}, {small})
months: make_ym_interval({small}, {int})
$ span: ({$} + {$}); ({$} - {$}); ({$} * {small}); ({double} * {$}); ({$} / {int}); ({$} / {double}); (- {$}); abs({$})
long span: ({$} DIV {$})
double span: sign({$})
""",
    "arrays": """
[$] element: array({$}, {$}, {$}); array_repeat({$}, {small}); array_append({[$]}, {$}); array_prepend({[$]}, {$})
[$] element: array_insert({[$]}, {small}, {$}); array_remove({[$]}, {$}); array_compact({[$]}); sort_array({[$]})
[$] element: sort_array({[$]}, false); slice({[$]}, {small}, {small}); reverse({[$]}); concat({[$]}, {[$]})
[$] element: flatten(array({[$]}, {[$]})); array_distinct({[$]}); array_union({[$]}, {[$]}); array_sort({[$]})
[$] element: array_intersect({[$]}, {[$]}); array_except({[$]}, {[$]}); sort_array(shuffle({[$]}))
$ element: ({[$]})[{small}]; get({[$]}, {int}); element_at({[$]}, {small}); try_element_at({[$]}, {int})
$ element: array_max({[$]}); array_min({[$]})
int element: size({[$]}); cardinality({[$]}); array_size({[$]})
bool element: array_contains({[$]}, {$}); arrays_overlap({[$]}, {[$]})
long element: array_position({[$]}, {$})
str: array_join({[str]}, {str}); array_join({[str]}, {str}, {str}); string(arrays_zip(array({int}), array({str}, 'z')))
str: string(sequence(DATE '2024-01-31', DATE '2024-01-31' + {small} * 20, {months}))
str: string(sequence(TIMESTAMP '2024-02-28 12:00:00', timestampadd(DAY, {small}, TIMESTAMP '2024-02-28 00:00:00')))
[int]: sequence({small}, {small}); sequence({small}, {small}, {small})
""",
    "maps and structs": """
<str,int>: map({str}, {int}, {str}, {int}); map_from_arrays({[str]}, {[int]}); map_concat({<str,int>}, {<str,int>})
<str,int>: map_from_entries(array(struct({str}, {int}), struct({str}, {int})))
<str,str>: map({str}, {str})
int: ({<str,int>})[{str}]; element_at({<str,int>}, {@piece}); try_element_at({<str,int>}, {str}); size({<str,int>})
int: ({rec}).a
str: ({<str,str>})[{@piece}]; ({rec}).b; ({rec})['b']; string(map_entries({<str,int>}))
str element: map({$}, 'one', {$}, 'two')[{$}]
bool: map_contains_key({<str,int>}, {@piece})
[str]: map_keys({<str,int>}); map_values({<str,str>}); array({rec}, {rec}).b
[int]: map_values({<str,int>})
rec: named_struct('a', {int}, 'b', {str}); struct({int} AS a, {str} AS b)
""",
    "lambdas": """
[$] element: transform({[int]}, x -> {$|x=int}); transform({[str]}, (x, y) -> {$|x=str,y=int})
[$] element: filter({[$]}, x -> {bool|x=$}); filter({[$]}, (x, y) -> {bool|x=$,y=int})
[$] element: zip_with({[$]}, {[int]}, (x, y) -> {$|x=$,y=int})
[$] element: array_sort({[$]}, (x, y) -> CASE WHEN x <=> y THEN 0 WHEN x IS NULL OR x > y THEN -1 ELSE 1 END)
bool element: exists({[$]}, x -> {bool|x=$}); forall({[$]}, x -> {bool|x=$})
$ element: aggregate({[$]}, {$}, (x, y) -> {$|x=$,y=$}); reduce({[int]}, {int}, (x, y) -> x + y, x -> {$|x=int})
<str,int>: map_filter({<str,int>}, (x, y) -> {bool|x=str,y=int})
<str,int>: transform_keys({<str,int>}, (x, y) -> {str|x=str,y=int})
<str,int>: transform_values({<str,str>}, (x, y) -> {int|x=str,y=str})
<str,int>: map_zip_with({<str,int>}, {<str,int>}, (x, y, z) -> {int|x=str,y=int,z=int})
""",
}
