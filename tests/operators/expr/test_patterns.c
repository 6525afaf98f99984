#include "tests/operators/expr/examples.h"
#include "tests/support/suite.h"

SUITE(expr_patterns);

Test(expr_patterns, like_matches_the_whole_text) {
    static const example_t examples[] = {
        {"like('abc', 'abc')", "BOOLEAN true"},
        {"like('abc', 'ab')", "BOOLEAN false"},
        {"like('abc', 'ab%%')", "BOOLEAN true"},
        {"like('abc', '%ab')", "BOOLEAN false"},
        {"like('', '%')", "BOOLEAN true"},
        {"like('a\nc', 'a_c')", "BOOLEAN true"},
        {"like('日本', '__')", "BOOLEAN true"},
        {"like('日', '_%_')", "BOOLEAN false"},
        {"like('a%', 'a\\%')", "BOOLEAN true"},
        {"like('ab', 'aé_', #'é')", "BOOLEAN false"},
        {"like('a', #'\\a')", "refused: escape character"},
        {"like('a', $'a\\')", "fails: escape character"},
        {"like('a', 'a', #'ab')", "refused: one character"},
        {"ilike('ÜNÏx', 'ünï_')", "BOOLEAN true"},
        {"like(repeat('a', 100000), concat(repeat('%a', 100), '%b'))", "BOOLEAN false"},
        {"like(repeat('é', 100), repeat('_', 100))", "BOOLEAN true"},
        {"like(repeat('é', 99), repeat('_', 100))", "BOOLEAN false"},
        {"like('a', repeat(#'_', #5000))", "refused: limited to"},
        {0},
    };
    examples_check(examples);
}

Test(expr_patterns, regular_expressions_mean_what_they_do_in_java) {
    static const example_t examples[] = {
        {"rlike('é٣', '\\w|\\d')", "BOOLEAN false"},
        {"rlike('é日😀', '^\\S\\D\\W$')", "BOOLEAN true"},
        {"rlike('é', '(?U)^\\w$')", "BOOLEAN true"},
        {"rlike('É', '(?iu)é')", "BOOLEAN true"},
        {"rlike('a\r\n', 'a$')", "BOOLEAN true"},
        {"rlike('a\nb', 'a$')", "BOOLEAN false"},
        {"rlike('a\rb', 'a.b')", "BOOLEAN false"},
        {"rlike('\r\na', '\\sa')", "BOOLEAN true"},
        {"rlike('é😀A', '\\u00e9\\ud83d\\ude00\\0101')", "BOOLEAN true"},
        {"rlike('a1-', '^\\p{Alpha}[\\p{Digit}]\\P{Alnum}$')", "BOOLEAN true"},
        {"rlike('é', '\\p{Alpha}')", "BOOLEAN false"},
        {"rlike('é', '\\p{IsLatin}')", "BOOLEAN true"},
        {"rlike('a-.', '^[\\w-.]+$')", "BOOLEAN true"},
        {"rlike('.', '[.a.]')", "BOOLEAN true"},
        {"rlike('a[', '\\Qa[')", "BOOLEAN true"},
        {"rlike('ab', '(?x)a b # [ open')", "BOOLEAN true"},
        {"rlike('', '')", "BOOLEAN true"},
        {"rlike('a', #'(')", "refused: missing closing parenthesis"},
        {"rlike('a', #'a\\')", "refused: ends with a backslash"},
        {"rlike('a', #'[a-z&&[^b]]')", "refused: not supported"},
        {"rlike('a', $'[')", "fails: bad regular expression"},
        {0},
    };
    examples_check(examples);
}

Test(expr_patterns, a_search_that_gives_up_fails_the_row) {
    static const example_t examples[] = {
        {"rlike(concat(repeat($'a', 60), '!'), '^(a|aa)+$')", "fails: gave up"},
        // No one starting position passes PCRE2's own limit here.
        {"rlike(repeat($'ab', 50000), '(?:a|b)*[cd]')", "fails: gave up"},
        {0},
    };
    examples_check(examples);
}

Test(expr_patterns, a_long_subject_is_searched_to_its_end) {
    static const example_t examples[] = {
        {"regexp_extract(concat(repeat('word ', 20000), 'port 22'), 'port (\\d+)')", "STRING '22'"},
        {"regexp_count(repeat('word ', 20000), '\\w+')", "INT 20000"},
        {"rlike(concat(repeat('ab', 20000), 'c'), '^(a|b)*c')", "BOOLEAN true"},
        {0},
    };
    examples_check(examples);
}

Test(expr_patterns, matches_are_extracted_and_replaced) {
    static const example_t examples[] = {
        {"regexp_extract('a1', '(b)?(\\d)', 1)", "STRING ''"},
        {"regexp_extract('a', '(b)', 1)", "STRING ''"},
        {"regexp_extract('a', #'a')", "refused: no group 1"},
        {"regexp_extract('a', '(a)', $2)", "fails: no group 2"},
        {"array_join(regexp_extract_all('a=1,b=2', '(\\w)=(\\d)', 2), '|')", "STRING '1|2'"},
        {"regexp_count('éé', '')", "INT 3"},
        {"regexp_instr('ééb', 'b')", "INT 3"},
        {"regexp_substr('ab', 'x')", "STRING NULL"},
        {"regexp_replace('éb', 'x*', '-')", "STRING '-é-b-'"},
        {"regexp_replace('ab', '(?<n>a)', '${n}$10\\$')", "STRING 'aa0$b'"},
        {"regexp_replace('aaa', '^a', 'b', 2)", "STRING 'aba'"},
        {"regexp_replace('a', #'a', #'$1')", "refused: names no group"},
        {"regexp_replace('a', 'a', $'$')", "fails: names no group"},
        {"regexp_replace(space(2000), ' ', space(100000))", "fails: over the limit"},
        {0},
    };
    examples_check(examples);
}

Test(expr_patterns, split_keeps_empty_parts) {
    static const example_t examples[] = {
        {"array_join(split(',a,,', ','), '|')", "STRING '|a||'"},
        {"array_join(split('a,b,c', ',', 2), '|')", "STRING 'a|b,c'"},
        {"array_join(split('aéb', ''), '|')", "STRING 'a|é|b'"},
        {"array_join(split('AbCd', '(?=[A-Z])'), '|')", "STRING 'Ab|Cd'"},
        {"size(split('', ','))", "INT 1"},
        {"to_json(str_to_map('a:1:2,b,c:'))", "STRING '{\"a\":\"1:2\",\"b\":null,\"c\":\"\"}'"},
        {"to_json(str_to_map('a=1; b=2', '; *', '='))", "STRING '{\"a\":\"1\",\"b\":\"2\"}'"},
        {"str_to_map('a:1,a:2')", "fails: 'a'"},
        {0},
    };
    examples_check(examples);
}

static bool holds(const expr_t *test, eval_t *eval, const char *text, const char *pattern) {
    const value_t row[] = {value_text(text_of(text)), value_text(text_of(pattern))};
    eval_begin(eval, row, 0);
    bool result = value_is_true(expr_run(test, eval));
    if (eval->failed)
        cr_assert_fail("%s", eval->error);
    return result;
}

// The digits of `number`, in a base of the count of the pieces, choose them.
static const char *spell(size_t number, const char *const *pieces, size_t count, buffer_t *out) {
    for (out->size = 0; number; number = (number - 1) / count)
        buffer_append_string(out, pieces[(number - 1) % count]);
    return buffer_string(out);
}

Test(expr_patterns, every_short_like_pattern_agrees_with_its_regular_expression) {
    static const char *const like_pieces[] = {"a", "é", "_", "%"}, *const regex_pieces[] = {"a", "é", ".", ".*"};
    arena_t arena = {0};
    expr_error_t err;
    const expr_t *like = example_read("like($'', $'')", &arena, &err);
    const expr_t *regex = example_read("rlike($'', concat('^', $'', '$'))", &arena, &err);
    eval_t eval = {0};
    buffer_t text = {0}, as_like = {0}, as_regex = {0};
    // There are more patterns than an evaluator's cache holds.
    for (size_t pattern = 0; pattern < 1365; pattern++) {
        spell(pattern, like_pieces, 4, &as_like);
        spell(pattern, regex_pieces, 4, &as_regex);
        for (size_t subject = 0; subject < 31; subject++) {
            spell(subject, like_pieces, 2, &text);
            if (holds(like, &eval, text.data, as_like.data) != holds(regex, &eval, text.data, as_regex.data))
                cr_assert_fail("'%s' LIKE '%s'", text.data, as_like.data);
        }
    }
    buffer_free(&text);
    buffer_free(&as_like);
    buffer_free(&as_regex);
    eval_free(&eval);
    arena_free(&arena);
}
