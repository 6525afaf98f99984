#include "tests/operators/formats/transcript.h"

#include "operators/formats/json/decoder.h"
#include "runtime/memory.h"

SUITE(format_json_kernels);

static const setup_t setup = {.format = &json_format, .schema = "a STRING, n BIGINT, k STRING, é STRING"};

static void write_string(buffer_t *out) {
    static const char *const pieces[] = {"é", "日本", "😀", "\\n", "\\\"", "\\\\", "\\u00e9", " ", "}", ":"};
    bool is_plain = transcript_random(3);
    buffer_append_char(out, '"');
    for (size_t size = transcript_random(2) ? 5 : transcript_random(140); size; size--)
        buffer_append_string(out, is_plain || transcript_random(8) ? "x" : pieces[transcript_random(COUNT_OF(pieces))]);
    buffer_append_char(out, '"');
}

// Lines of one style have one layout.
static void write_line(size_t style, buffer_t *out) {
    static const char *const keys[] = {"a", "n", "K", "é", "", "a_key_that_is_longer_than_one_vector_of_bytes", "k"};
    static const char *const others[] = {"0", "7", "1767225600000", "12345678901234567", "-3", "2.0", "null"};
    const char *space = style % 3 ? "" : style % 2 ? " " : " \t";
    for (size_t i = 0; i <= style % 7; i++) {
        size_t key = (style / 7 + i * 3) % COUNT_OF(keys);
        buffer_printf(out, "%c%s\"%s\":%s", i ? ',' : '{', space, keys[key], space);
        if (key == 1)
            buffer_append_string(out, others[transcript_random(COUNT_OF(others))]);
        else if (key == 4)
            buffer_append_string(out, "[1,{\"a\":\"b\"}]");
        else
            write_string(out);
    }
    buffer_append_char(out, '}');
}

static text_t make_lines(void) {
    buffer_t lines = {0}, line = {0};
    size_t style = transcript_random(1000);
    for (int i = 0; i < 60; i++) {
        line.size = 0;
        write_line(transcript_random(12) ? style : transcript_random(1000), &line);
        text_t text = buffer_text(&line);
        buffer_append_text(&lines, transcript_random(4) ? text : transcript_mutate(text, "\"\\{}[],: 019.e\t\x80\xc3"));
        buffer_append_char(&lines, '\n');
    }
    text_t kept = {arena_string(transcript_arena(), buffer_text(&lines)), lines.size};
    buffer_free(&lines);
    buffer_free(&line);
    return kept;
}

static const char *read_with(const json_kernel_t *kernel, text_t lines, size_t step) {
    void *decoder = json_decoder_new(transcript_reading(setup), (bool[]){true, true, true, true}, kernel);
    const char *transcript = transcript_feed(setup, decoder, lines, step);
    json_format.decoder_destroy(decoder);
    return transcript;
}

static const char *give_up(json_splitter_t *splitter, const char *at, const char *end) {
    (void)splitter;
    (void)at;
    (void)end;
    return NULL;
}

Test(format_json_kernels, every_kernel_agrees_with_the_scanner_on_sound_and_damaged_lines) {
    static const json_kernel_t scanner_only = {"scanner", give_up, give_up};
    for (int round = 0; round < 150; round++) {
        text_t lines = make_lines();
        size_t step = 1 + transcript_random(600);
        const char *expected = read_with(&scanner_only, lines, step);
        cr_assert(strstr(expected, "bad: ") && strstr(expected, "{\"a\":"));
        for (const json_kernel_t *const *kernel = json_kernels(); *kernel; kernel++)
            cr_assert_str_eq(read_with(*kernel, lines, step), expected, "%s, round %d", (*kernel)->name, round);
    }
}

// Values whose size never changes become part of the layout, and must be checked as strictly as any.
Test(format_json_kernels, a_changed_byte_in_a_steady_record_is_read_as_the_scanner_reads_it) {
    static const json_kernel_t scanner_only = {"scanner", give_up, give_up};
    static const char steady[] = "{\"a\":\"0123456789-0123456789-0123456789\",\"x\":\"abc\",\"n\":1767,\"z\":7}\n";
    static const char changes[] = "\"\\09/:-.e ,}\t\n\x01\x1f\x7f\x80\xc3";
    for (size_t at = 0; at < sizeof steady - 2; at++) {
        for (size_t change = 0; change < sizeof changes; change++) {
            buffer_t one = {0};
            for (int i = 0; i < 6; i++)
                buffer_append_string(&one, steady);
            one.data[5 * (sizeof steady - 1) + at] = changes[change];
            const char *expected = read_with(&scanner_only, buffer_text(&one), one.size);
            for (const json_kernel_t *const *kernel = json_kernels(); *kernel; kernel++)
                cr_assert(strcmp(read_with(*kernel, buffer_text(&one), one.size), expected) == 0, "%s, byte %zu as %d",
                          (*kernel)->name, at, changes[change]);
            buffer_free(&one);
        }
    }
}

Test(format_json_kernels, a_value_whose_size_changes_once_in_a_while_stops_missing_the_layout) {
    json_splitter_t splitter;
    json_splitter_init(&splitter, json_kernels()[0], transcript_reading(setup)->schema,
                       (bool[]){true, true, true, true});
    buffer_t line = {0};
    int missed = 0;
    for (int i = 1; i <= 100; i++) {
        line.size = 0;
        buffer_printf(&line, "{\"a\":\"%s\",\"n\":%d}", i % 10 ? "GET" : "POST", i % 13 ? 200 : 5);
        memset(buffer_reserve(&line, FORMAT_PADDING), 0, FORMAT_PADDING);
        const char *end = line.data + line.size;
        missed += !splitter.layout.steps.size || !splitter.kernel->follow_layout(&splitter, line.data, end);
        cr_assert_eq(json_split(&splitter, line.data, end), end);
    }
    cr_assert_eq(missed, JSON_MISSES_BEFORE_LEARNING + 2);
    json_splitter_free(&splitter);
    buffer_free(&line);
}

// A kernel that refused everything would agree too.
Test(format_json_kernels, every_kernel_learns_a_layout_and_reads_sound_lines_itself) {
    for (const json_kernel_t *const *kernel = json_kernels(); *kernel; kernel++) {
        for (size_t style = 0; style < 49; style++) {
            json_splitter_t splitter;
            buffer_t line = {0};
            json_splitter_init(&splitter, *kernel, transcript_reading(setup)->schema,
                               (bool[]){true, false, true, true});
            for (int i = 0; i < 10; i++) {
                line.size = 0;
                write_line(style, &line);
                memset(buffer_reserve(&line, FORMAT_PADDING), 0, FORMAT_PADDING);
                cr_assert_eq(json_split(&splitter, line.data, line.data + line.size), line.data + line.size);
            }
            cr_assert_eq((*kernel)->follow_layout(&splitter, line.data, line.data + line.size), line.data + line.size,
                         "%s, style %zu", (*kernel)->name, style);
            json_splitter_free(&splitter);
            buffer_free(&line);
        }
    }
}

Test(format_json_kernels, more_keys_than_the_cache_or_a_layout_holds_are_still_read) {
    buffer_t lines = {0};
    for (int line = 0; line < 6; line++) {
        for (int i = 0; i < 600; i++)
            buffer_printf(&lines, "%c\"key%d\":%d", i ? ',' : '{', i, i);
        buffer_printf(&lines, ",\"n\":%d}\n", line);
    }
    cr_expect_str_eq(transcript_of((setup_t){.format = &json_format, .schema = "n INT"}, buffer_text(&lines)),
                     "{\"n\":0}\n{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n{\"n\":4}\n{\"n\":5}\n");
    buffer_free(&lines);
}
