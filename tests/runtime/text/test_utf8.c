#include "runtime/text/utf8.h"
#include "tests/runtime/draw.h"

#include <utf8proc.h>

SUITE(utf8_text);

static bool library_accepts(const unsigned char *bytes, ssize_t size) {
    utf8proc_int32_t character = 0;
    for (ssize_t at = 0, step = 0; at < size; at += step)
        if ((step = utf8proc_iterate(bytes + at, size - at, &character)) < 0)
            return false;
    return true;
}

Test(utf8_text, validity_agrees_with_utf8proc_and_repair_restores_it) {
    static const unsigned char edges[] = {'a',  0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc1,
                                          0xc2, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5};
    uint64_t seed = 1;
    buffer_t out = {0};
    for (int round = 0; round < 100000; round++, out.size = 0) {
        unsigned char bytes[] = "plain ascii before ....";
        size_t start = draw(&seed) % 19, size = start + draw(&seed) % 5;
        for (size_t i = start; i < size; i++)
            bytes[i] = edges[draw(&seed) % sizeof edges];
        text_t text = {(const char *)bytes, size};
        utf8_write_repaired(text, &out);
        REQUIRE(utf8_is_valid(text) == library_accepts(bytes, (ssize_t)size), "round %d", round);
        REQUIRE(utf8_is_valid(buffer_text(&out)), "round %d", round);
        REQUIRE(utf8_is_valid(text) == text_equal(text, buffer_text(&out)), "round %d", round);
    }
    buffer_free(&out);
}

Test(utf8_text, a_cut_sequence_becomes_one_replacement) {
    buffer_t out = {0};
    utf8_write_repaired(TEXT("a\xf0\x9f\x94z\xff"), &out);
    utf8_write(0xd800, &out);
    expect_written(&out, "a\ufffdz\ufffd\ufffd");
}

Test(utf8_text, positions_count_characters_and_widths_count_columns) {
    text_t text = TEXT("aé警🔔e\u0301");
    cr_expect_eq(utf8_length(text), 6);
    cr_expect_eq(utf8_offset(text, 3), 6);
    cr_expect_eq(utf8_offset(text, 99), text.size);
    cr_expect_eq(utf8_prefix(text, 9).size, 6);
    cr_expect_eq(utf8_width(text), 7);
}

Test(utf8_text, nothing_printable_can_drive_a_terminal) {
    buffer_t out = {0};
    utf8_write_printable(TEXT("é\t\0\x7f\xc2\x9b\xe2\x80\xa8\xe2\x80\x8f\xff"), &out);
    expect_written(&out, "é\\t\\x00\\x7f\\u009b\\u2028\\u200f\\xff");
}
