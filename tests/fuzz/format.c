// Any format, through format_t. However an input is read (whole, in pieces, across checkpoints, with any JSON kernel),
// it must give the same rows and dead letters.
#include "tests/fuzz/target.h"

#include "operators/formats/json/decoder.h"
#include "operators/registry.h"
#include "runtime/memory.h"
#include "runtime/text/render.h"
#include "runtime/text/utf8.h"

#include <stdlib.h>

// UTF-16 with no mark is recognised only if this much of it arrives at once.
enum { FIRST_PIECE = 6 };

// What an unwanted column holds before and after a decoder runs.
#define UNTOUCHED ((value_t){.integer = 0x5a5a5a5a5a5a5a5a, .null = true})

typedef struct {
    const reading_t *reading;
    const bool *wanted;
    arena_t *arena;
    uint64_t dice;
} trial_t;

// A way to read an input.
typedef struct {
    const char *name;
    size_t largest_piece; // Or 0 for all of it at once.
    bool restores;        // After each record, a new decoder takes over from the saved state.
    const json_kernel_t *kernel;
} manner_t;

static void ignore(problems_t *self, bool is_error, const char *key, size_t offset, const char *message) {
    (void)self, (void)is_error, (void)key, (void)offset, (void)message;
}

// With exactly the padding that is promised, which would complete many a record if it were taken for input.
static char *padded_copy(text_t text, uint64_t *dice_p) {
    static const char fillers[][4] = {"\"}\n\n",          "1}\n1",    "\":1}", ",\",\"", "    ",
                                      "\x80\x80\x80\x80", "\n\n\n\n", ""};
    const char *filler = fillers[dice_roll(dice_p, COUNT_OF(fillers))];
    char *copy = memcpy(memory_alloc(text.size + FORMAT_PADDING), text.data, text.size);
    for (size_t i = 0; i < FORMAT_PADDING; i += sizeof *fillers)
        memcpy(copy + text.size + i, filler, sizeof *fillers);
    return copy;
}

static const schema_t *infer(const format_t *format, const format_keys_t *keys, text_t input, trial_t *trial) {
    tocsin_error_t err = {0};
    char *copy = padded_copy(input, &trial->dice);
    const schema_t *schema =
        format->infer((text_t){copy, input.size}, dice_roll(&trial->dice, 2), keys, trial->arena, &err);
    free(copy);
    TARGET_REQUIRE(schema || *err.message, "inference failed with no reason");
    for (size_t i = 0; schema && i < schema->field_count; i++)
        TARGET_REQUIRE(utf8_is_valid(text_of(schema->fields[i].name)), "an inferred name is not UTF-8");
    return schema;
}

static format_keys_t draw_keys(const format_t *format, uint64_t *dice_p) {
    format_keys_t keys = {.year = dice_roll(dice_p, 4) ? OPTION_UNSET : 2024};
    keys.timezone = dice_roll(dice_p, 4) ? NULL : "America/New_York";
    keys.time_format = dice_roll(dice_p, 8) ? NULL : "MMM d HH:mm:ss[.SSS]";
    if (strcmp(format->name, "regex") == 0)
        keys.pattern = "^(?<ts>\\S+) (?<s>.*?)(?: n=(?<n>\\S*))?$";
    return keys;
}

// The format's own schema, an inferred one or a declared one: the first that it accepts, from a drawn start.
static const reading_t *draw_reading(const format_t *format, text_t input, trial_t *trial) {
    static const char *const schemas[] = {
        NULL,
        NULL,
        "s STRING, n BIGINT, ts TIMESTAMP",
        ("s STRING, n INT, ts TIMESTAMP, x DOUBLE, ok BOOLEAN, day DATE, gap INTERVAL, raw BINARY, list ARRAY<INT>, "
         "tags MAP<STRING, STRING>, part STRUCT<s: STRING, list: ARRAY<DOUBLE>>"),
        "s STRING, n STRING, ts STRING",
    };
    format_keys_t keys = draw_keys(format, &trial->dice);
    size_t first = dice_roll(&trial->dice, COUNT_OF(schemas));
    for (size_t i = first; i < first + COUNT_OF(schemas); i++) {
        const char *ddl = schemas[i % COUNT_OF(schemas)];
        const schema_t *schema = ddl ? target_schema(ddl, trial->arena) : NULL;
        if (i == 0 && format->infer)
            schema = infer(format, &keys, input, trial);
        const reading_t *reading = reading_new(trial->arena, format, &keys, schema, &(problems_t){ignore});
        if (reading)
            return reading;
    }
    target_fail("the format accepts none of the harness's schemas");
}

static const bool *draw_wanted(trial_t *trial) {
    size_t count = trial->reading->schema->field_count;
    bool *wanted = ARENA_NEW(trial->arena, bool, count);
    bool wants_all = dice_roll(&trial->dice, 4);
    for (size_t i = 0; i < count; i++)
        wanted[i] = wants_all || dice_roll(&trial->dice, 2);
    return wanted;
}

static void *open_decoder(const trial_t *trial, const json_kernel_t *kernel) {
    return kernel ? json_decoder_new(trial->reading, trial->wanted, kernel)
                  : trial->reading->format->decoder_new(trial->reading, trial->wanted);
}

static void *restore(const trial_t *trial, void *decoder) {
    const format_t *format = trial->reading->format;
    buffer_t saved = {0};
    if (format->decoder_save)
        format->decoder_save(decoder, &saved);
    format->decoder_destroy(decoder);
    decoder = open_decoder(trial, NULL);
    TARGET_REQUIRE(!saved.size || format->decoder_load(decoder, buffer_text(&saved)),
                   "a decoder refuses what it saved");
    buffer_free(&saved);
    return decoder;
}

static decoding_t begin_decoding(const trial_t *trial, arena_t *scratch) {
    size_t count = trial->reading->schema->field_count;
    decoding_t decoding = {.row = ARENA_NEW(trial->arena, value_t, count), .scratch = scratch, .now = TARGET_NOW};
    for (size_t i = 0; i < count; i++)
        decoding.row[i] = UNTOUCHED;
    return decoding;
}

static void write_row(const trial_t *trial, const value_t *row, buffer_t *out) {
    const schema_t *schema = trial->reading->schema;
    for (size_t i = 0; i < schema->field_count; i++) {
        TARGET_REQUIRE(trial->wanted[i] || (row[i].null && row[i].integer == UNTOUCHED.integer),
                       "the unwanted column %s was written", schema->fields[i].name);
        target_check_value(schema->fields[i].type, row[i]);
    }
    render_json_row(schema, row, out);
    buffer_append_char(out, '\n');
}

static void write_outcome(const trial_t *trial, decode_status_t status, decoding_t *decoding, buffer_t *out) {
    if (status == DECODE_ROW) {
        write_row(trial, decoding->row, out);
    } else if (status == DECODE_BAD || status == DECODE_UNUSABLE) {
        TARGET_REQUIRE(*decoding->error && memchr(decoding->error, '\0', sizeof decoding->error),
                       "a record was refused with no reason");
        buffer_append_string(out, status == DECODE_BAD ? "bad\n" : "unusable\n");
        *decoding->error = '\0';
    }
    arena_reset(decoding->scratch);
}

static void check_bounds(decode_status_t status, text_t given, bool at_end, const decoding_t *decoding) {
    TARGET_REQUIRE(status != DECODE_MORE || !at_end, "take asks for more at the end");
    if (status == DECODE_MORE || status == DECODE_UNUSABLE)
        return;
    text_t record = decoding->record;
    TARGET_REQUIRE(decoding->taken && decoding->taken <= given.size, "took %zu of %zu", decoding->taken, given.size);
    TARGET_REQUIRE(record.data >= given.data && record.data + record.size <= given.data + decoding->taken,
                   "the record lies outside what was taken");
}

// How much of the input is held once another piece has arrived.
static size_t receive(trial_t *trial, manner_t manner, size_t held, size_t size) {
    size_t piece = manner.largest_piece ? 1 + dice_roll(&trial->dice, manner.largest_piece) : size;
    return held + piece < size ? held + piece : size;
}

// A line for each row and each dead letter.
static const char *transcribe(trial_t *trial, manner_t manner, text_t input) {
    const format_t *format = trial->reading->format;
    void *decoder = open_decoder(trial, manner.kernel);
    arena_t scratch = {0};
    buffer_t out = {0};
    decoding_t decoding = begin_decoding(trial, &scratch);
    decode_status_t status = DECODE_MORE;
    for (size_t held = FIRST_PIECE - 1; input.size && status != DECODE_UNUSABLE;) {
        if (status == DECODE_MORE || !held)
            held = receive(trial, manner, held, input.size);
        char *copy = padded_copy((text_t){input.data, held}, &trial->dice);
        status = format->take(decoder, (text_t){copy, held}, held == input.size, &decoding);
        check_bounds(status, (text_t){copy, held}, held == input.size, &decoding);
        write_outcome(trial, status, &decoding, &out);
        free(copy);
        if (status == DECODE_MORE || status == DECODE_UNUSABLE)
            continue;
        input = text_after(input, decoding.taken);
        held -= decoding.taken;
        if (manner.restores)
            decoder = restore(trial, decoder);
    }
    format->decoder_destroy(decoder);
    arena_free(&scratch);
    return arena_take_string(trial->arena, &out);
}

static void require_same(trial_t *trial, manner_t manner, text_t input, const char *expected) {
    const char *actual = transcribe(trial, manner, input);
    // A live CSV input is refused at a header that nearly fits, where a whole one is searched on for a better.
    if (manner.largest_piece && trial->reading->format == format_find("csv") && strcmp(actual, "unusable\n") == 0)
        return;
    TARGET_REQUIRE(strcmp(actual, expected) == 0, "read whole, as %s, it gives\n%sbut read %s\n%s",
                   schema_describe(trial->arena, trial->reading->schema), expected, manner.name, actual);
}

static const char *leave_to_scanner(json_splitter_t *splitter, const char *at, const char *end, json_t *slots) {
    (void)splitter, (void)at, (void)end, (void)slots;
    return NULL;
}

static void compare_kernels(trial_t *trial, text_t input, const char *expected) {
    static const json_kernel_t none = {.name = "with the scanner alone", .split = leave_to_scanner};
    require_same(trial, (manner_t){.name = none.name, .kernel = &none}, input, expected);
    // The first is the default, which gave `expected`.
    for (const json_kernel_t *const *kernel = json_kernels() + 1; *kernel; kernel++)
        require_same(trial, (manner_t){.name = (*kernel)->name, .kernel = *kernel}, input, expected);
}

static void decode_as_message(trial_t *trial, text_t input) {
    const format_t *format = trial->reading->format;
    void *decoder = open_decoder(trial, NULL);
    arena_t scratch = {0};
    buffer_t out = {0};
    decoding_t decoding = begin_decoding(trial, &scratch);
    char *copy = padded_copy(input, &trial->dice);
    decode_status_t status = format->decode(decoder, (text_t){copy, input.size}, &decoding);
    TARGET_REQUIRE(status != DECODE_MORE, "decode asks for more");
    write_outcome(trial, status, &decoding, &out);
    free(copy);
    buffer_free(&out);
    arena_free(&scratch);
    format->decoder_destroy(decoder);
}

// A line that a batch takes for a row is that row alone too. The first lines, which are all unlike, change its method.
static void decode_in_batches(trial_t *trial, text_t input) {
    const format_t *format = trial->reading->format;
    buffer_t lines = {0}, together = {0}, alone = {0};
    for (size_t i = dice_roll(&trial->dice, 2) * (LINE_BATCH_SIZE + 1); i; i--)
        buffer_printf(&lines, "{\"key%zu\":%*d}\n", i, 50, 0);
    buffer_append_text(&lines, input);
    void *batcher = open_decoder(trial, NULL), *decoder = open_decoder(trial, NULL);
    arena_t scratch = {0};
    char *copy = padded_copy(buffer_text(&lines), &trial->dice);
    line_batch_t batch = {.input = {copy, lines.size}, .width = trial->reading->schema->field_count};
    decoding_t one = begin_decoding(trial, &scratch), all = one;
    static const char first[FORMAT_PADDING + 4] = "{ }\n";
    format->take(batcher, (text_t){first, 4}, false, &one);
    one = begin_decoding(trial, &scratch);
    all.row = ARENA_NEW(trial->arena, value_t, LINE_BATCH_SIZE * batch.width);
    for (size_t i = 0; i < LINE_BATCH_SIZE * batch.width; i++)
        all.row[i] = UNTOUCHED;
    while ((batch.limit = batch.input.size) && (format->take_lines(batcher, &batch, &all), batch.count)) {
        for (size_t i = 0, start = 0; i < batch.count; start = batch.ends[i++]) {
            if (!(batch.rows >> i & 1))
                continue;
            write_row(trial, all.row + i * batch.width, &together);
            if (format->decode(decoder, (text_t){batch.input.data + start, batch.ends[i] - start}, &one) == DECODE_ROW)
                write_row(trial, one.row, &alone);
        }
        batch.input = text_after(batch.input, batch.ends[batch.count - 1]);
    }
    TARGET_REQUIRE(!format->lines_are_independent(batcher) || text_equal(buffer_text(&together), buffer_text(&alone)),
                   "a batch gives\n%.*sbut its lines\n%.*s", TEXT_ARGS(buffer_text(&together)),
                   TEXT_ARGS(buffer_text(&alone)));
    free(copy);
    buffer_free(&lines);
    buffer_free(&together);
    buffer_free(&alone);
    arena_free(&scratch);
    format->decoder_destroy(batcher);
    format->decoder_destroy(decoder);
}

static void skip_first_record(trial_t *trial, text_t input) {
    const format_t *format = trial->reading->format;
    void *decoder = open_decoder(trial, NULL);
    for (bool is_done = false; input.size && !is_done;) {
        size_t size = receive(trial, (manner_t){.largest_piece = 64}, 0, input.size), taken = SIZE_MAX;
        char *copy = padded_copy((text_t){input.data, size}, &trial->dice);
        is_done = format->skip(decoder, (text_t){copy, size}, &taken);
        free(copy);
        TARGET_REQUIRE(is_done ? taken <= size : taken == size, "skip used %zu of %zu bytes", taken, size);
        input = text_after(input, taken);
    }
    format->decoder_destroy(decoder);
}

void fuzz_format(const format_t *format, text_t input, arena_t *arena) {
    trial_t trial = {.arena = arena, .dice = dice_of(input)};
    trial.reading = draw_reading(format, input, &trial);
    trial.wanted = draw_wanted(&trial);
    const char *expected = transcribe(&trial, (manner_t){0}, input);
    size_t largest_piece = (size_t)2 << dice_roll(&trial.dice, 8);
    require_same(&trial, (manner_t){.name = "in pieces", .largest_piece = largest_piece}, input, expected);
    require_same(&trial, (manner_t){.name = "across checkpoints", .restores = true}, input, expected);
    if (format == format_find("json"))
        compare_kernels(&trial, input, expected);
    decode_as_message(&trial, input);
    if (format->take_lines)
        decode_in_batches(&trial, input);
    skip_first_record(&trial, input);
}
