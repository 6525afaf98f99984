#include "operators/expr/strings/kit.h"
#include "runtime/memory.h"
#include "tests/operators/expr/examples.h"
#include "tests/support/suite.h"

#include <stdlib.h>

SUITE(expr_strings);

Test(expr_strings, case_follows_unicode_with_its_special_cases) {
    static const example_t examples[] = {
        {"upper('az@[`{ 09 long enough')", "STRING 'AZ@[`{ 09 LONG ENOUGH'"},
        {"lower('AZ@[`{')", "STRING 'az@[`{'"},
        {"upper('größe ﬁn ᾳ ᾀ')", "STRING 'GRÖSSE FIN ΑΙ ἈΙ'"},
        {"lower('ΟΔΟΣ Σ ΣΑΣ.')", "STRING 'οδος σ σας.'"},
        {"length(lower('İ'))", "INT 2"},
        {"initcap('ßa éCOLE  o-neil ǆ')", "STRING 'Ssa École  O-neil ǅ'"},
        {0},
    };
    examples_check(examples);
}

Test(expr_strings, positions_count_characters) {
    static const example_t examples[] = {
        {"length('日本語😀')", "INT 4"},
        {"length(binary('日本'))", "INT 6"},
        {"bit_length('é')", "INT 16"},
        {"ascii('😀x')", "INT 128512"},
        {"chr(489)", "STRING 'é'"},
        {"chr(-1)", "STRING ''"},
        {"substring('añbñc', 2, 3)", "STRING 'ñbñ'"},
        {"substring('añbñc', -2)", "STRING 'ñc'"},
        {"substring('abc', -5, 3)", "STRING 'a'"},
        {"substring('abc', 2, -1)", "STRING ''"},
        {"substring('abc', 2147483647, 2147483647)", "STRING ''"},
        {"substring('abc', -2147483648)", "STRING 'ab'"},
        {"hex(substring(binary('é'), 2, 1))", "STRING 'A9'"},
        {"left('日本語', 2)", "STRING '日本'"},
        {"right('日本語', 5)", "STRING '日本語'"},
        {"right('abc', -1)", "STRING ''"},
        {"locate('a', 'äaäa', 3)", "INT 4"},
        {"locate('a', 'a', 0)", "INT 0"},
        {"locate('a', 'a', null)", "INT 0"},
        {"instr('日本語', '語')", "INT 3"},
        {"overlay('Spark SQL', 'ANSI ', 7, 0)", "STRING 'Spark ANSI SQL'"},
        {"overlay('Spärk SQL', '_', 6)", "STRING 'Spärk_SQL'"},
        {"reverse('añ😀')", "STRING '😀ña'"},
        {0},
    };
    examples_check(examples);
}

Test(expr_strings, parts_are_found_by_delimiters) {
    static const example_t examples[] = {
        {"trim('éèaéè', 'èé')", "STRING 'a'"},
        {"rtrim('aé', 'è©')", "STRING 'aé'"},
        {"ltrim(' a ', '')", "STRING ' a '"},
        {"substring_index('a.b.c', '.', -2)", "STRING 'b.c'"},
        {"substring_index('a.b.c', '.', 2)", "STRING 'a.b'"},
        {"substring_index('a.b.c', '.', 3)", "STRING 'a.b.c'"},
        {"split_part('a::b::c', '::', -3)", "STRING 'a'"},
        {"split_part('a::b::c', '::', -4)", "STRING ''"},
        {"split_part('a,b', ',', 3)", "STRING ''"},
        {"split_part('ab', '', 1)", "STRING 'ab'"},
        {"split_part('a', ',', 0)", "fails: no part 0"},
        {"find_in_set('ab', 'abc,b,ab')", "INT 3"},
        {"find_in_set('a,b', 'a,b')", "INT 0"},
        {"startswith('a', 'ab')", "BOOLEAN false"},
        {"endswith('cab', 'ab')", "BOOLEAN true"},
        {"contains('', '')", "BOOLEAN true"},
        {0},
    };
    examples_check(examples);
}

Test(expr_strings, strings_are_built_within_the_limit) {
    static const example_t examples[] = {
        {"concat()", "STRING ''"},
        {"concat('n=', 1, true)", "STRING 'n=1true'"},
        {"concat('a', null)", "STRING NULL"},
        {"size(concat(array(1), array(2L)))", "INT 2"},
        {"array_join(reverse(array(1, 2)), '-')", "STRING '2-1'"},
        {"concat('a', map(1, 2))", "refused: concat"},
        {"concat_ws('-', '', null, array('a', null), 1)", "STRING '-a-1'"},
        {"concat_ws(null, 'a')", "STRING NULL"},
        {"elt(2, 'a', 'b')", "STRING 'b'"},
        {"elt(3, 'a', 'b')", "fails: no string 3"},
        {"lpad('é', 4, 'äb')", "STRING 'äbäé'"},
        {"rpad('abc', 2)", "STRING 'ab'"},
        {"rpad('a', 3, '')", "STRING 'a'"},
        {"lpad('a', -1)", "STRING ''"},
        {"repeat('', 2147483647)", "STRING ''"},
        {"repeat('ab', 2147483647)", "fails: over the limit"},
        {"lpad('a', 2147483647)", "fails: over the limit"},
        {"replace(space(100000), ' ', space(100000))", "fails: over the limit"},
        {"replace('aaa', 'aa', 'b')", "STRING 'ba'"},
        {"translate('aëbc', 'ëaab', '日x')", "STRING 'x日c'"},
        {"mask('AbÇ-12')", "STRING 'XxX-nn'"},
        {"mask('Ab-1', null, 'q', 'd', '*')", "STRING 'Aq*d'"},
        {"mask('a', 'xx')", "fails: not one character"},
        {"length(quote(chr(39)))", "INT 4"},
        {0},
    };
    examples_check(examples);
}

Test(expr_strings, likeness_takes_bounded_work) {
    static const example_t examples[] = {
        {"levenshtein('kitten', 'sitting')", "INT 3"},
        {"levenshtein('kitten', 'sitting', 2)", "INT -1"},
        {"levenshtein('kitten', 'sitting', 3)", "INT 3"},
        {"levenshtein('abcdef', 'bcdefa', 2)", "INT 2"},
        {"levenshtein('exämple', 'example')", "INT 1"},
        {"levenshtein('', 'ab')", "INT 2"},
        {"levenshtein('a', 'a', -1)", "INT -1"},
        {"levenshtein(repeat('ab', 9000), repeat('ba', 9000))", "fails: too long"},
        {"levenshtein(repeat('ab', 9000), repeat('ba', 9000), 5)", "INT 2"},
        {"soundex('Ashcraft')", "STRING 'A261'"},
        {"soundex('miller')", "STRING 'M460'"},
        {"luhn_check('79927398713')", "BOOLEAN true"},
        {"luhn_check('79927398714')", "BOOLEAN false"},
        {0},
    };
    examples_check(examples);
}

Test(expr_strings, format_string_follows_java) {
    static const example_t examples[] = {
        {"format_string('%2$s %1$s %<S %s', 'ß', 'b')", "STRING 'b ß SS ß'"},
        {"format_string('[%,d] [%(d] [%+05d] [%-3d]', -1234567, -5, 7, 1)",
         "STRING '[-1,234,567] [(5)] [+0007] [1  ]'"},
        {"format_string('%x %#06X %o', -1, 255L, 8)", "STRING 'ffffffff 0X00FF 10'"},
        {"format_string('%.2f %.0f %f %.1f', 2.675, 0.5, -0.0, 9.96)", "STRING '2.68 1 -0.000000 10.0'"},
        {"format_string('%.2e %g %g', 99950.0, 0.00012345, 1.0e7)", "STRING '1.00e+05 0.000123450 1.00000e+07'"},
        {"format_string('%05f', sqrt(-1))", "STRING '  NaN'"},
        {"format_string('%4.2s|%b|%c|%d|%%', '日本語', null, 233, null)", "STRING '  日本|false|é|null|%'"},
        {"format_string(#'%d', 1.5)", "refused: %d does not suit"},
        {"format_string(#'%s %s', 1)", "refused: has no argument"},
        {"format_string($'%é', 1)", "fails: %é is not a known conversion"},
        {"format_string($'50%')", "fails: not a known conversion"},
        {0},
    };
    examples_check(examples);
}

Test(expr_strings, format_number_rounds_the_exact_value) {
    static const example_t examples[] = {
        {"format_number(2.675, 2)", "STRING '2.67'"},
        {"format_number(0.125, 2)", "STRING '0.12'"},
        {"format_number(0.375, 2)", "STRING '0.38'"},
        {"format_number(0.5, 0)", "STRING '0'"},
        {"format_number(0.05, 1)", "STRING '0.1'"},
        {"format_number(-999999.96, 1)", "STRING '-1,000,000.0'"},
        {"format_number(9223372036854775807L, 1)", "STRING '9,223,372,036,854,775,807.0'"},
        {"format_number(1, -1)", "STRING NULL"},
        {"format_number(12332.123456, '##################.###')", "STRING '12332.123'"},
        {"format_number(1234.5, '$#,##0.00')", "STRING '$1,234.50'"},
        {"format_number(0.256, '0.#%')", "STRING '25.6%'"},
        {"format_number(1, #'0.0.0')", "refused: expected a pattern"},
        {0},
    };
    examples_check(examples);
}

Test(expr_strings, urls_are_read_as_java_reads_them) {
    static const example_t examples[] = {
        {"url_encode('a b/é*')", "STRING 'a+b%2F%C3%A9*'"},
        {"url_decode('a+b%2f%C3%A9%FF')", "STRING 'a b/é�'"},
        {"url_decode('100%')", "fails: not URL-encoded"},
        {"try_url_decode('%zz')", "STRING NULL"},
        {"parse_url('https://me:pw@a.example:8443/p/q?x=1&xy=2#top', 'HOST')", "STRING 'a.example'"},
        {"parse_url('https://me:pw@a.example:8443/p/q?x=1&xy=2#top', 'USERINFO')", "STRING 'me:pw'"},
        {"parse_url('https://a.example/p/q?x=1&xy=2#top', 'FILE')", "STRING '/p/q?x=1&xy=2'"},
        {"parse_url('/p?axy=1&xy=2#top', 'QUERY', 'xy')", "STRING '2'"},
        {"parse_url('/p', 'QUERY', 'x')", "STRING NULL"},
        {"parse_url('http://[::1]:80', 'HOST')", "STRING '[::1]'"},
        {"parse_url('http://a.example', 'PATH')", "STRING ''"},
        {"parse_url('http://a_b.example/', 'HOST')", "STRING NULL"},
        {"parse_url('mailto:a@b.example', 'PATH')", "STRING NULL"},
        {"parse_url('http://a b/', 'HOST')", "fails: not a URL"},
        {"try_parse_url('http://[/', 'HOST')", "STRING NULL"},
        {0},
    };
    examples_check(examples);
}

// Each text has a block of its own size, so that a sanitizer sees any read outside it.
Test(expr_strings, a_search_finds_what_memmem_does) {
    unsigned seed = 1;
    for (size_t round = 0; round < 50000; round++) {
        size_t size = 1 + (size_t)rand_r(&seed) % 120, from = (size_t)rand_r(&seed) % (size + 1);
        char *text = memory_alloc(size), part[70];
        for (size_t i = 0; i < size; i++)
            text[i] = "aab\xe9"[rand_r(&seed) % 4];
        size_t start = (size_t)rand_r(&seed) % (size + 1),
               length = 1 + (size_t)rand_r(&seed) % (round % 2 ? 8 : sizeof part);
        for (size_t i = 0; i < length; i++)
            part[i] = start + i < size ? text[start + i] : 'a';
        const char *expected = memmem(text + from, size - from, part, length);
        size_t found = text_find((text_t){text, size}, (text_t){part, length}, from);
        if (found != (expected ? (size_t)(expected - text) : TEXT_NOT_FOUND))
            cr_assert_fail("round %zu", round);
        free(text);
    }
}
