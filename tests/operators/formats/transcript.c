#include "tests/operators/formats/transcript.h"

#include "runtime/memory.h"
#include "runtime/text/ddl.h"
#include "runtime/text/render.h"
#include "runtime/text/utf8.h"
#include "runtime/time/timestamp.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

arena_t *transcript_arena(void) {
    static arena_t arena;
    return &arena;
}

static const char *keep(buffer_t *buffer) {
    const char *text = arena_string(transcript_arena(), buffer_text(buffer));
    buffer_free(buffer);
    return text;
}

typedef struct {
    problems_t problems;
    const char *last;
} noted_t;

static void note(problems_t *problems, bool is_error, const char *key, size_t offset, const char *message) {
    (void)is_error;
    (void)offset;
    ((noted_t *)problems)->last = arena_printf(transcript_arena(), "%s: %s", key ? key : "node", message);
}

const reading_t *transcript_try(setup_t setup, const char **problem_p) {
    size_t at = 0;
    tocsin_error_t err = {0};
    const schema_t *schema =
        setup.schema ? ddl_parse_schema(text_of(setup.schema), &at, transcript_arena(), &err) : NULL;
    cr_assert(schema || !setup.schema, "%s", err.message);
    noted_t noted = {{note}, ""};
    const reading_t *reading = reading_new(transcript_arena(), setup.format, &setup.keys, schema, &noted.problems);
    *problem_p = noted.last;
    return reading;
}

const reading_t *transcript_reading(setup_t setup) {
    const char *problem = NULL;
    const reading_t *reading = transcript_try(setup, &problem);
    cr_assert(reading, "%s", problem);
    return reading;
}

void *transcript_decoder(const reading_t *reading) {
    bool *wanted = ARENA_NEW(transcript_arena(), bool, reading->schema->field_count);
    memset(wanted, true, reading->schema->field_count);
    void *decoder = reading->format->decoder_new(reading, wanted);
    arena_defer(transcript_arena(), reading->format->decoder_destroy, decoder);
    return decoder;
}

// With exactly the padding that is promised, which would complete many a record if it were taken for input.
static char *pad(text_t text) {
    static const char *const fillers[] = {"\"}\n", "1}\n", "}\n", "\":1}", ",\"", " "};
    const char *filler = fillers[text.size % COUNT_OF(fillers)];
    char *copy = memory_alloc(text.size + FORMAT_PADDING);
    memcpy(copy, text.data, text.size);
    for (size_t i = 0; i < FORMAT_PADDING; i++)
        copy[text.size + i] = filler[i % strlen(filler)];
    return copy;
}

static decoding_t begin(setup_t setup, const schema_t *schema, arena_t *scratch) {
    decoding_t decoding = {.row = ARENA_NEW(transcript_arena(), value_t, schema->field_count), .scratch = scratch};
    cr_assert(timestamp_parse(text_of(setup.now ? setup.now : "2025-06-01"), NULL, &decoding.now));
    return decoding;
}

static void write_result(decode_status_t status, const schema_t *schema, const decoding_t *decoding, buffer_t *out) {
    if (status == DECODE_ROW) {
        for (size_t i = 0; i < schema->field_count; i++)
            if (schema->fields[i].type->kind == TYPE_STRING && !utf8_is_valid(value_as_text(decoding->row[i])))
                cr_assert_fail("column %s is not UTF-8", schema->fields[i].name);
        render_json_row(schema, decoding->row, out);
        buffer_append_char(out, '\n');
    } else if (status == DECODE_BAD || status == DECODE_UNUSABLE) {
        buffer_printf(out, "%s: ", status == DECODE_BAD ? "bad" : "unusable");
        utf8_write_printable(text_of(decoding->error), out);
        buffer_append_char(out, '\n');
    }
}

const char *transcript_feed(setup_t setup, void *decoder, text_t input, size_t step) {
    const schema_t *schema = transcript_reading(setup)->schema;
    arena_t scratch = {0};
    buffer_t out = {0};
    decoding_t decoding = begin(setup, schema, &scratch);
    decode_status_t status = DECODE_MORE;
    for (size_t held = 0; input.size && status != DECODE_UNUSABLE;) {
        if (status == DECODE_MORE || !held)
            held = input.size - held < step ? input.size : held + step;
        char *copy = pad((text_t){input.data, held});
        status = setup.format->take(decoder, (text_t){copy, held}, held == input.size, &decoding);
        write_result(status, schema, &decoding, &out);
        free(copy);
        arena_reset(&scratch);
        if (status == DECODE_MORE ? held == input.size : !decoding.taken || decoding.taken > held)
            cr_assert_fail("no progress at: %.*s", TEXT_ARGS(input));
        if (status != DECODE_MORE) {
            input = text_after(input, decoding.taken);
            held -= decoding.taken;
        }
    }
    arena_free(&scratch);
    return keep(&out);
}

static const char *transcript_in_steps(setup_t setup, text_t input, size_t step) {
    return transcript_feed(setup, transcript_decoder(transcript_reading(setup)), input, step);
}

const char *transcript_of(setup_t setup, text_t input) {
    return transcript_in_steps(setup, input, 4096);
}

const char *transcript_of_message(setup_t setup, text_t message) {
    const reading_t *reading = transcript_reading(setup);
    decoding_t decoding = begin(setup, reading->schema, transcript_arena());
    buffer_t out = {0};
    char *copy = pad(message);
    decode_status_t status = setup.format->decode(transcript_decoder(reading), (text_t){copy, message.size}, &decoding);
    write_result(status, reading->schema, &decoding, &out);
    free(copy);
    return keep(&out);
}

const char *transcript_infer(const format_t *format, text_t sample, bool is_whole) {
    tocsin_error_t err = {0};
    buffer_t out = {0};
    char *copy = pad(sample);
    const schema_t *schema =
        format->infer((text_t){copy, sample.size}, is_whole, &(format_keys_t){0}, transcript_arena(), &err);
    free(copy);
    if (schema)
        schema_write(schema, &out);
    else
        buffer_append_string(&out, err.message);
    return keep(&out);
}

size_t transcript_skipped(const format_t *format, void *decoder, text_t input, size_t step) {
    size_t skipped = 0;
    for (bool is_done = false; !is_done && skipped < input.size;) {
        size_t taken = 0, size = input.size - skipped < step ? input.size - skipped : step;
        char *copy = pad((text_t){input.data + skipped, size});
        is_done = format->skip(decoder, (text_t){copy, size}, &taken);
        free(copy);
        skipped += taken;
    }
    return skipped;
}

static size_t count_lines(const char *text) {
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

void transcript_check(setup_t setup, text_t input, const char *expected) {
    buffer_t glob = {0};
    for (const char *at = expected; *at; at++)
        buffer_printf(&glob, strchr("[?\\", *at) ? "\\%c" : "%c", *at);
    const char *pattern = keep(&glob);
    for (size_t step = 1; step <= 4096; step *= 4096) {
        const char *actual = transcript_in_steps(setup, input, step);
        cr_expect(fnmatch(pattern, actual, 0) == 0 && count_lines(actual) == count_lines(expected),
                  "in steps of %zu, expected\n%sbut got\n%s", step, expected, actual);
    }
}

const char *transcript_data_path(const char *name) {
    // Tests run in the repository, or in a build folder one or two below it.
    static const char *const roots[] = {"..", "../..", "../../.."};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        const char *path = arena_printf(transcript_arena(), "%s/shared/data/%s", roots[i], name);
        if (access(path, R_OK) == 0)
            return path;
    }
    cr_skip_test("the sample data %s is not beside the repository", name);
    return name;
}

text_t transcript_read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    cr_assert(file, "%s", path);
    buffer_t contents = {0};
    for (int byte; (byte = getc(file)) != EOF;)
        buffer_append_char(&contents, (char)byte);
    fclose(file);
    size_t size = contents.size;
    return (text_t){keep(&contents), size};
}

size_t transcript_random(size_t bound) {
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)(state >> 33) % bound;
}

text_t transcript_mutate(text_t text, const char *alphabet) {
    size_t edits = 1 + transcript_random(3), size = text.size;
    char *copy = memcpy(arena_alloc(transcript_arena(), size + edits), text.data, size);
    for (; edits && size; edits--) {
        size_t at = transcript_random(size), kind = transcript_random(3);
        if (kind == 0) {
            size--;
            memmove(copy + at, copy + at + 1, size - at);
            continue;
        }
        if (kind == 1)
            memmove(copy + at + 1, copy + at, size++ - at);
        copy[at] = alphabet[transcript_random(strlen(alphabet))];
    }
    return (text_t){copy, size};
}
