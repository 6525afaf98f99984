// The searches that take many bytes in a step agree with those that take one.
#include "operators/formats/input.h"
#include "operators/formats/stops.h"
#include "tests/operators/formats/transcript.h"

SUITE(format_scanning);

enum { LONGEST = 100 };

Test(format_scanning, a_stop_is_the_first_and_never_past_the_end) {
    for (size_t round = 0; round < 20000; round++) {
        char text[LONGEST + FORMAT_PADDING];
        for (size_t i = 0; i < sizeof text; i++)
            text[i] = (char)transcript_random(256);
        const char *end = text + transcript_random(LONGEST), *expected = text;
        while (expected < end && *expected != ' ' && *expected != '[' && *expected != ':')
            expected++;
        cr_assert(stops_find(text, end, ' ', '[', ':') == expected &&
                  stops_find_unpadded(text, end, ' ', '[', ':') == expected &&
                  stops_find_by_words(text, end, ' ', '[', ':') == expected);
    }
}

Test(format_scanning, a_byte_beyond_ascii_is_seen_anywhere_in_the_text_and_nowhere_else) {
    for (size_t size = 0; size < LONGEST; size++) {
        for (size_t at = 0; at < size + 2; at++) {
            char text[LONGEST + 2];
            memset(text, 0x7f, sizeof text);
            text[at] = '\x80';
            cr_assert_eq(input_is_ascii((text_t){text + 1, size}), at == 0 || at > size);
        }
    }
}
