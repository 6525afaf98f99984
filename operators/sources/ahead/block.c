#include "operators/sources/ahead/block.h"

#include "runtime/memory.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    OVERHANG = 2 << 10, // Read past the block, for the rest of its last line.
    INPUT_SIZE = 1 + BLOCK_SIZE + OVERHANG,
    OUTPUT_LIMIT = 8 * BLOCK_SIZE, // Short lines of a wide schema take far more room decoded.
    // The reader tests kept rows again, so a sieve that has caught under an eighth of this many rests for the block.
    SIEVE_TRIAL = 64,
};

// A block while it is being filled.
typedef struct {
    block_t *block;
    const block_rules_t *rules;
    block_decoder_t *decoder;
    const format_t *format;
    const expr_t *sieve;
    size_t line_count, kept_count;
    size_t output_size;
} filling_t;

static const format_t *format_of(const block_rules_t *rules) {
    return rules->spec->config->reading->format;
}

static void forget(block_decoder_t *self, const block_rules_t *rules) {
    if (self->decoder)
        format_of(rules)->decoder_destroy(self->decoder);
    self->decoder = NULL;
}

static bool make_ready(block_decoder_t *self, const block_rules_t *rules) {
    if (!self->input) {
        self->input = memory_alloc(INPUT_SIZE + FORMAT_PADDING);
        self->decoding.row = memory_zalloc(rules->spec->schema->field_count, sizeof(value_t));
        self->decoding.scratch = &self->scratch;
        self->decoding.now = rules->now;
    }
    if (self->decoder)
        return true;
    const format_t *format = format_of(rules);
    self->decoder = format->decoder_new(rules->spec->config->reading, rules->wanted);
    if (format->decoder_load && !format->decoder_load(self->decoder, rules->learnt))
        forget(self, rules);
    return self->decoder;
}

static inline bool passes_sieve(filling_t *self, const value_t *row) {
    if (!self->sieve)
        return true;
    eval_t *eval = &self->decoder->eval;
    eval_begin(eval, row, self->rules->now);
    bool passes = value_is_true(expr_run(self->sieve, eval)) || eval->failed;
    if (self->line_count == SIEVE_TRIAL && self->kept_count > SIEVE_TRIAL - SIEVE_TRIAL / 8)
        self->sieve = NULL;
    return passes;
}

static inline value_t copy_value(filling_t *self, const type_t *type, value_t value) {
    if (value.null)
        return value;
    if (type_is_text(type)) {
        self->output_size += value.size;
        value.text = memcpy(arena_alloc(&self->block->borrowed, value.size), value.text, value.size);
    } else if (type_is_nested(type)) {
        self->output_size += value_borrowed_size(type, value);
        value = value_copy(type, value, &self->block->borrowed);
    }
    return value;
}

static inline void keep_row(filling_t *self, const value_t *row) {
    columns_t columns = self->rules->columns;
    const field_t *fields = self->rules->spec->schema->fields;
    size_t size = columns.count * sizeof(value_t);
    value_t *values = (value_t *)buffer_reserve(&self->block->values, size);
    self->block->values.size += size;
    self->output_size += size;
    self->kept_count++;
    for (size_t i = 0; i < columns.count; i++)
        values[i] = copy_value(self, fields[columns.indexes[i]].type, row[columns.indexes[i]]);
}

static inline void add_line(filling_t *self, size_t start, const decoding_t *decoding) {
    int column = self->rules->spec->event_time;
    if (column >= 0 && decoding->row[column].null)
        return;
    bool is_kept = passes_sieve(self, decoding->row);
    block_t *block = self->block;
    block_line_t *line = (block_line_t *)buffer_reserve(&block->lines, sizeof *line);
    *line = (block_line_t){column < 0 ? 0 : decoding->row[column].integer, (uint32_t)start, decoding->taken, is_kept};
    block->lines.size += sizeof *line;
    block->plain_bytes += decoding->taken;
    self->line_count++;
    if (is_kept)
        keep_row(self, decoding->row);
}

// The start of the first line at or after `at`, whose byte before is readable.
static const char *line_from(const char *at, const char *end) {
    const char *newline = memchr(at - 1, '\n', (size_t)(end - at) + 1);
    return newline ? newline + 1 : end;
}

// False if the decoder has learnt something, and so is no longer like the stream's.
static bool decode_lines(filling_t *self, text_t input) {
    const format_t *format = self->format;
    void *decoder = self->decoder->decoder;
    decoding_t *decoding = &self->decoder->decoding;
    const size_t max_record = (size_t)self->rules->spec->config->keys.max_record;
    const char *end = input.data + input.size, *limit = input.size < BLOCK_SIZE ? end : input.data + BLOCK_SIZE;
    for (const char *at = line_from(input.data, end); at < limit && self->output_size < OUTPUT_LIMIT;) {
        arena_reset(decoding->scratch);
        decode_status_t status = format->take(decoder, (text_t){at, (size_t)(end - at)}, false, decoding);
        if (format->lines_are_independent && !format->lines_are_independent(decoder))
            return false;
        if (status == DECODE_MORE || status == DECODE_UNUSABLE)
            break;
        const char *after = at + decoding->taken;
        if (after[-1] != '\n')
            after = line_from(after, end);
        else if (status == DECODE_ROW && decoding->record.data == at && decoding->record.size <= max_record)
            add_line(self, (size_t)(at - input.data), decoding);
        at = after;
    }
    return true;
}

void block_decode(block_t *self, int64_t offset, const block_rules_t *rules, block_decoder_t *decoder) {
    self->offset = offset;
    self->lines.size = self->values.size = self->plain_bytes = 0;
    arena_reset(&self->borrowed);
    // A failed read leaves the block empty, and the stream to meet the error and report it.
    ssize_t got = make_ready(decoder, rules) ? pread(rules->descriptor, decoder->input, INPUT_SIZE, offset - 1) : 0;
    if (got <= 0)
        return;
    memset(decoder->input + got, 0, FORMAT_PADDING);
    filling_t filling = {
        .block = self, .rules = rules, .decoder = decoder, .format = format_of(rules), .sieve = rules->sieve};
    if (!decode_lines(&filling, (text_t){decoder->input + 1, (size_t)got - 1}))
        forget(decoder, rules);
}

void block_free(block_t *self) {
    buffer_free(&self->lines);
    buffer_free(&self->values);
    arena_free(&self->borrowed);
}

void block_decoder_free(block_decoder_t *self, const block_rules_t *rules) {
    forget(self, rules);
    free(self->input);
    free(self->decoding.row);
    arena_free(&self->scratch);
    eval_free(&self->eval);
}
