#include "tests/operators/expr/examples.h"
#include "tests/support/suite.h"

SUITE(expr_encodings);

Test(expr_encodings, digests_match_published_values) {
    static const example_t examples[] = {
        {"md5('abc')", "STRING '900150983cd24fb0d6963f7d28e17f72'"},
        {"sha1('abc')", "STRING 'a9993e364706816aba3e25717850c26c9cd0d89d'"},
        {"left(sha2('abc', 0), 16)", "STRING 'ba7816bf8f01cfea'"},
        {"left(sha2('abc', 224), 16)", "STRING '23097d223405d822'"},
        {"left(sha2('abc', 384), 16)", "STRING 'cb00753f45a35e8b'"},
        {"left(sha2('abc', 512), 16)", "STRING 'ddaf35a193617aba'"},
        {"sha2('abc', 1)", "STRING NULL"},
        {"crc32('123456789')", "BIGINT 3421780262"},
        {0},
    };
    examples_check(examples);
}

Test(expr_encodings, hashes_match_sparks) {
    static const example_t examples[] = {
        {"hash('Spark', array(123), 2)", "INT -1321691492"},
        {"xxhash64('Spark', array(123), 2)", "BIGINT 5602566077635097486"},
        {"hash(null)", "INT 42"},
        {"=(hash(-0.0), hash(0L))", "BOOLEAN true"},
        {"hash(map(1, 2))", "refused: MAP"},
        {0},
    };
    examples_check(examples);
}

Test(expr_encodings, bytes_and_numbers_change_base) {
    static const example_t examples[] = {
        {"base64('é')", "STRING 'w6k='"},
        {"instr(base64(space(58)), '\r\n')", "INT 77"},
        {"length(base64(space(57)))", "INT 76"},
        {"string(unbase64('w6\nk='))", "STRING 'é'"},
        {"string(unbase64('YWJjZA'))", "STRING 'abcd'"},
        {"unbase64('YWJjZ')", "fails: not base64"},
        {"unbase64('YQ==YQ==')", "fails: not base64"},
        {"try_to_binary('Y!Q==', 'base64')", "BINARY NULL"},
        {"to_binary('xy')", "fails: not hexadecimal"},
        {"hex(unhex('abc'))", "STRING '0ABC'"},
        {"unhex('g')", "BINARY NULL"},
        {"hex(255)", "STRING 'FF'"},
        {"hex('255')", "STRING '323535'"},
        {"bin(13)", "STRING '1101'"},
        {"conv('100', 2, 10)", "STRING '4'"},
        {"conv('-10', 16, -10)", "STRING '-16'"},
        {"conv('-1', 10, 16)", "STRING 'FFFFFFFFFFFFFFFF'"},
        {"conv('12z', 10, 36)", "STRING 'C'"},
        {"conv('1', 1, 10)", "STRING NULL"},
        {"conv('10000000000000000', 16, 10)", "fails: 64 bits"},
        {0},
    };
    examples_check(examples);
}

Test(expr_encodings, character_sets_refuse_what_they_cannot_hold) {
    static const example_t examples[] = {
        {"hex(encode('a😀', 'utf-16'))", "STRING 'FEFF0061D83DDE00'"},
        {"hex(encode('é', 'ISO-8859-1'))", "STRING 'E9'"},
        {"encode('é', 'US-ASCII')", "fails: U+00E9"},
        {"decode(unhex('FFFE61003DD800DE'), 'UTF-16')", "STRING 'a😀'"},
        {"decode(unbase64('dwBoAG8A'), 'UTF-16LE')", "STRING 'who'"},
        {"decode(unhex('0001F600'), 'UTF-32')", "STRING '😀'"},
        {"decode(unhex('D83D'), 'UTF-16BE')", "fails: is not UTF-16BE"},
        {"decode(unhex('006100'), 'UTF-16BE')", "fails: is not UTF-16BE"},
        {"decode(unhex('FF'), 'UTF-8')", "fails: is not UTF-8"},
        {"encode('a', #'EBCDIC')", "refused: character set"},
        {"is_valid_utf8(unhex('C3'))", "BOOLEAN false"},
        {"make_valid_utf8(unhex('61C3'))", "STRING 'a�'"},
        {"try_validate_utf8(unhex('C3'))", "STRING NULL"},
        {0},
    };
    examples_check(examples);
}
