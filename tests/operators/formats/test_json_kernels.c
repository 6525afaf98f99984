#include "tests/operators/formats/transcript.h"

#include "operators/formats/json/decoder.h"
#include "runtime/memory.h"
#include "runtime/text/render.h"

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

static text_t make_lines(size_t odd_one_in) {
    buffer_t lines = {0}, line = {0};
    size_t style = transcript_random(1000);
    for (int i = 0; i < 100; i++) {
        line.size = 0;
        write_line(transcript_random(odd_one_in) ? style : transcript_random(1000), &line);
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

static const char *give_up(json_splitter_t *splitter, const char *at, const char *end, json_t *slots) {
    (void)splitter, (void)at, (void)end, (void)slots;
    return NULL;
}

static const json_kernel_t scanner_only = {.name = "scanner", .split = give_up};

Test(format_json_kernels, every_kernel_agrees_with_the_scanner_on_sound_and_damaged_lines) {
    for (int round = 0; round < 100; round++) {
        text_t lines = make_lines(12);
        size_t step = 1 + transcript_random(600);
        const char *expected = read_with(&scanner_only, lines, step);
        cr_assert(strstr(expected, "bad: ") && strstr(expected, "{\"a\":"));
        for (const json_kernel_t *const *kernel = json_kernels(); *kernel; kernel++)
            cr_assert_str_eq(read_with(*kernel, lines, step), expected, "%s, round %d", (*kernel)->name, round);
    }
}

// Values whose size never changes become part of the layout, and must be checked as strictly as any.
Test(format_json_kernels, a_changed_byte_in_a_steady_record_is_read_as_the_scanner_reads_it) {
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

// The row of each line that is exactly one, or else a dash.
static const char *read_lines_with(const json_kernel_t *kernel, text_t lines) {
    const reading_t *reading = transcript_reading(setup);
    void *decoder = json_decoder_new(reading, (bool[]){true, true, true, true}, kernel);
    value_t rows[LINE_BATCH_SIZE * 4];
    decoding_t decoding = {.row = rows, .scratch = transcript_arena()};
    char *padded = memcpy(memory_alloc(lines.size + FORMAT_PADDING), lines.data, lines.size);
    memset(padded + lines.size, '\\', FORMAT_PADDING);
    buffer_t out = {0};
    for (line_batch_t batch = {.input = {padded, lines.size}, .width = 4}; batch.input.size;) {
        if (kernel->split_lines) {
            batch.limit = 1 + transcript_random(2 * batch.input.size);
            json_format.take_lines(decoder, &batch, &decoding);
            cr_assert(batch.count == 1 || (batch.count && batch.ends[batch.count - 2] < batch.limit));
        } else {
            text_t line = {batch.input.data, strcspn(batch.input.data, "\n")};
            batch.count = 1;
            batch.ends[0] = (uint32_t)line.size + 1;
            line.size -= line.size && line.data[line.size - 1] == '\r';
            batch.rows = line.size && line.data[0] == '{' && line.data[line.size - 1] == '}' &&
                         json_format.decode(decoder, line, &decoding) == DECODE_ROW;
        }
        for (size_t i = 0; i < batch.count; i++) {
            if (batch.rows >> i & 1)
                render_json_row(reading->schema, rows + 4 * i, &out);
            buffer_append_string(&out, batch.rows >> i & 1 ? "\n" : "-\n");
        }
        batch.input = text_after(batch.input, batch.ends[batch.count - 1]);
    }
    free(padded);
    json_format.decoder_destroy(decoder);
    return arena_take_string(transcript_arena(), &out);
}

Test(format_json_kernels, batches_of_lines_agree_with_the_scanner_whether_or_not_they_have_a_layout) {
    for (int round = 0; round < 150; round++) {
        text_t lines = make_lines((size_t[]){1, 2, 12}[round % 3]);
        const char *expected = read_lines_with(&scanner_only, lines);
        cr_assert(strstr(expected, "-\n") && strstr(expected, "{\"a\":"));
        for (const json_kernel_t *const *kernel = json_kernels(); *kernel; kernel++)
            cr_assert_str_eq(read_lines_with(*kernel, lines), expected, "%s, round %d", (*kernel)->name, round);
    }
}

// Lines with no layout are read from an index, whose words must join up.
Test(format_json_kernels, escapes_and_long_characters_are_checked_at_every_offset_of_a_batch) {
    static const char *const pieces[] = {
        "\\\\", "\\\\\\\"", "\\\\\"",       "\\u00e9",          "\\u00g9",      "\\x",          "\\", "é日😀",
        "\xc3", "é\x80",    "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe0\x80\x80", "\xf0\x9f\x98", "\t", "\\é"};
    buffer_t lines = {0};
    for (int i = 0; i < 3000; i++)
        buffer_printf(&lines, "{\"key%d\":0,\"a\":\"%*s%s%s\",\"n\":%d}%s\n", i, (int)transcript_random(70), "",
                      pieces[i % COUNT_OF(pieces)], transcript_random(2) ? "" : "x", i, i % 7 ? "" : "\r");
    buffer_append_char(&lines, '\0');
    text_t text = {lines.data, lines.size - 1};
    const char *expected = read_lines_with(&scanner_only, text);
    cr_assert(strstr(expected, "-\n") && strstr(expected, "é日😀"));
    for (const json_kernel_t *const *kernel = json_kernels(); *kernel; kernel++)
        cr_assert(strcmp(read_lines_with(*kernel, text), expected) == 0, "%s", (*kernel)->name);
    buffer_free(&lines);
}

// Whether it fitted a layout.
static bool split_line(json_splitter_t *splitter, buffer_t *line) {
    json_t slots[9] = {0};
    memset(buffer_reserve(line, FORMAT_PADDING), 0, FORMAT_PADDING);
    const char *end = line->data + line->size;
    cr_assert_eq(splitter->kernel->split(splitter, line->data, end, slots), end);
    line->size = 0;
    return !splitter->misses;
}

static void open_splitter(json_splitter_t *splitter, const json_kernel_t *kernel) {
    json_splitter_init(splitter, kernel, transcript_reading(setup)->schema, (bool[]){true, false, true, true});
}

Test(format_json_kernels, a_value_whose_size_changes_once_in_a_while_stops_missing_the_layout) {
    json_splitter_t splitter;
    open_splitter(&splitter, json_kernels()[0]);
    buffer_t line = {0};
    int missed = 0;
    for (int i = 1; i <= 100; i++) {
        buffer_printf(&line, "{\"a\":\"%s\",\"n\":%d}", i % 10 ? "GET" : "POST", i % 13 ? 200 : 5);
        missed += !split_line(&splitter, &line);
    }
    cr_assert_eq(missed, 4, "two to learn it, and one for each value");
    json_splitter_free(&splitter);
    buffer_free(&line);
}

Test(format_json_kernels, several_kinds_of_record_each_get_a_layout_even_after_a_long_run_with_none) {
    json_splitter_t splitter;
    open_splitter(&splitter, json_kernels()[0]);
    buffer_t line = {0};
    for (int i = 0; i < 1000; i++) {
        buffer_printf(&line, "{\"key%d\":1}", i);
        cr_assert(!split_line(&splitter, &line));
    }
    int last_miss = 0;
    for (int i = 0; i < 100000; i++) {
        buffer_printf(&line, "{\"kind%zu\":1}", transcript_random(3));
        last_miss = split_line(&splitter, &line) ? last_miss : i;
    }
    cr_assert_lt(last_miss, 50000);
    json_splitter_free(&splitter);
    buffer_free(&line);
}

Test(format_json_kernels, batches_go_back_to_layouts_when_lines_become_alike) {
    buffer_t lines = {0};
    for (int i = 0; i < 20000; i++)
        buffer_printf(&lines, "{\"key%d\":1}\n", i < 1000 ? i : 0);
    memset(buffer_reserve(&lines, FORMAT_PADDING), 0, FORMAT_PADDING);
    json_splitter_t splitter;
    open_splitter(&splitter, json_kernels()[0]);
    for (line_batch_t batch = {.input = buffer_text(&lines)}; (batch.limit = batch.input.size);) {
        json_t slots[LINE_BATCH_SIZE * 7] = {0};
        splitter.kernel->split_lines(&splitter, &batch, slots);
        batch.input = text_after(batch.input, batch.ends[batch.count - 1]);
    }
    cr_assert(splitter.index);
    cr_assert_gt(splitter.layouts[0].hits, 15000);
    json_splitter_free(&splitter);
    buffer_free(&lines);
}

// A kernel that refused everything would agree too.
Test(format_json_kernels, every_kernel_learns_a_layout_and_reads_sound_lines_itself) {
    for (const json_kernel_t *const *kernel = json_kernels(); *kernel; kernel++) {
        for (size_t style = 0; style < 49; style++) {
            json_splitter_t splitter;
            buffer_t line = {0};
            open_splitter(&splitter, *kernel);
            int fitted = 0;
            for (int i = 0; i < 20; i++) {
                write_line(style, &line);
                fitted += split_line(&splitter, &line);
            }
            cr_assert_geq(fitted, 11, "%s, style %zu", (*kernel)->name, style);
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

// A key is first looked up by its bytes before any that is special, and that hash may lead to its own entry.
Test(format_json_kernels, a_cached_key_is_not_cut_short_at_an_escape_or_a_long_character) {
    buffer_t lines = {0};
    for (int i = 0; i < 4000; i++) {
        const char *special = i % 2 ? "é" : "\\t";
        buffer_printf(&lines, "{\"k%d%s1}\":0,\"k%d%s1}\":0,\"n\":%d}\n", i, special, i, special, i);
    }
    const char *expected = read_with(&scanner_only, buffer_text(&lines), lines.size);
    cr_assert(!strstr(expected, "bad: ") && strstr(expected, "\"n\":3999"));
    for (const json_kernel_t *const *kernel = json_kernels(); *kernel; kernel++)
        cr_assert(strcmp(read_with(*kernel, buffer_text(&lines), lines.size), expected) == 0, "%s", (*kernel)->name);
    buffer_free(&lines);
}
