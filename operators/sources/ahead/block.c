#include "operators/sources/ahead/block.h"

#include "runtime/bytes.h"
#include "runtime/memory.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    OVERHANG = 2 << 10, // Read past the block, for the rest of its last line.
    INPUT_SIZE = 1 + BLOCK_SIZE + OVERHANG,
    OUTPUT_LIMIT = 8 * BLOCK_SIZE, // Short lines of a wide schema take far more room decoded.
    // Lines are decoded, sifted and copied this many at a time. Whether a row is kept cannot be predicted, and each
    // wrong guess would otherwise discard the work that the processor had begun on the next line.
    BATCH_SIZE = LINE_BATCH_SIZE,
};

// A block while it is being filled.
typedef struct {
    block_t *block;
    const block_rules_t *rules;
    block_decoder_t *decoder;
    size_t sieve_count;
    size_t width; // Of a row.
    const char *start, *at, *end;
    const char *limit; // Lines that start before it are the block's.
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
        self->rows = memory_zalloc(BATCH_SIZE * rules->spec->schema->field_count, sizeof *self->rows);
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

static void copy_texts(filling_t *self, value_t *values, size_t count, size_t step) {
    const value_t *end = values + count * step;
    size_t size = 0;
    for (const value_t *value = values; value < end; value += step)
        size += value->null ? 0 : value->size;
    self->output_size += size;
    char *space = arena_alloc(&self->block->borrowed, size);
    for (value_t *value = values; value < end; value += step) {
        if (value->null)
            continue;
        text_t text = value_as_text(*value);
        value->text = space;
        space = bytes_copy(space, text);
    }
}

static void copy_nested(filling_t *self, const type_t *type, value_t *values, size_t count, size_t step) {
    for (value_t *value = values; value < values + count * step; value += step) {
        self->output_size += value_borrowed_size(type, *value);
        *value = value_copy(type, *value, &self->block->borrowed);
    }
}

// A column at a time, so that each loop is for one type.
static void keep_rows(filling_t *self, const value_t *const *rows, size_t count) {
    const columns_t columns = self->rules->columns;
    size_t size = count * columns.count * sizeof(value_t);
    value_t *values = (value_t *)buffer_reserve(&self->block->values, size);
    self->block->values.size += size;
    self->output_size += size;
    for (size_t i = 0; i < columns.count; i++) {
        const size_t column = (size_t)columns.indexes[i];
        const type_t *type = self->rules->spec->schema->fields[column].type;
        value_t *to = values + i;
        for (size_t row = 0; row < count; row++, to += columns.count)
            *to = rows[row][column];
        if (type_is_text(type))
            copy_texts(self, values + i, count, columns.count);
        else if (type_is_nested(type))
            copy_nested(self, type, values + i, count, columns.count);
    }
}

static size_t sift(filling_t *self, block_line_t *lines, size_t count, const value_t **kept) {
    const sieve_rows_t rows = {self->decoder->rows, self->width, count, self->rules->now};
    uint32_t passed = self->sieve_count ? 0 : (uint32_t)((UINT64_C(1) << count) - 1);
    for (size_t i = 0; i < self->sieve_count; i++)
        passed |= sieve_pass(self->rules->sieves[i], &rows, &self->decoder->eval);
    size_t kept_count = 0;
    for (; passed; passed &= passed - 1) {
        size_t i = (size_t)__builtin_ctz(passed);
        lines[i].is_kept = true;
        kept[kept_count++] = rows.rows + i * rows.width;
    }
    // Readers test kept rows again, so sieves that catch little rest until the next block.
    if (kept_count >= BATCH_SIZE * 7 / 8)
        self->sieve_count = 0;
    return kept_count;
}

// The start of the first line at or after `at`, whose byte before is readable.
static const char *line_from(const char *at, const char *end) {
    const char *newline = memchr(at - 1, '\n', (size_t)(end - at) + 1);
    return newline ? newline + 1 : end;
}

// Each of the next two decodes plain lines into the rows, and returns how many. It moves `at` to the limit if no more
// can be decoded.

static size_t decode_together(filling_t *self, block_line_t *lines) {
    line_batch_t batch;
    batch.input = (text_t){self->at, (size_t)(self->end - self->at)};
    batch.limit = (size_t)(self->limit - self->at);
    batch.width = self->width;
    format_of(self->rules)->take_lines(self->decoder->decoder, &batch, &self->decoder->decoding);
    const size_t max_record = (size_t)self->rules->spec->config->keys.max_record, width = self->width;
    const int time_column = self->rules->spec->event_time;
    const uint32_t offset = (uint32_t)(self->at - self->start);
    value_t *const rows = self->decoder->rows, *row = rows;
    size_t count = 0, passed_bytes = 0;
    uint32_t start = 0;
    for (size_t i = 0; i < batch.count; start = batch.ends[i++], row += width) {
        uint32_t size = batch.ends[i] - start;
        value_t time = time_column < 0 ? value_integer(0) : row[time_column];
        if (!(batch.rows >> i & 1) || size > max_record || time.null) {
            passed_bytes += size;
            continue;
        }
        if (count != i)
            memcpy(rows + count * width, row, width * sizeof *row);
        lines[count++] = (block_line_t){.time = time.integer, .start = offset + start, .size = size};
    }
    self->block->plain_bytes += start - passed_bytes;
    self->at = batch.count ? self->at + start : self->limit;
    return count;
}

static size_t decode_in_turn(filling_t *self, block_line_t *lines) {
    const format_t *format = format_of(self->rules);
    void *decoder = self->decoder->decoder;
    const size_t max_record = (size_t)self->rules->spec->config->keys.max_record;
    const int time_column = self->rules->spec->event_time;
    decoding_t *decoding = &self->decoder->decoding;
    const char *at = self->at, *const end = self->end;
    size_t count = 0;
    while (at < self->limit && count < BATCH_SIZE) {
        decode_status_t status = format->take(decoder, (text_t){at, (size_t)(end - at)}, false, decoding);
        if (status == DECODE_MORE || status == DECODE_UNUSABLE) {
            at = self->limit;
            break;
        }
        const char *start = at;
        at += decoding->taken;
        if (at[-1] != '\n') {
            at = line_from(at, end);
        } else if (status == DECODE_ROW && decoding->record.data == start && decoding->record.size <= max_record &&
                   (time_column < 0 || !decoding->row[time_column].null)) {
            lines[count++] = (block_line_t){.time = time_column < 0 ? 0 : decoding->row[time_column].integer,
                                            .start = (uint32_t)(start - self->start),
                                            .size = (uint32_t)decoding->taken};
            self->block->plain_bytes += decoding->taken;
            decoding->row += self->width;
        }
    }
    self->at = at;
    return count;
}

// False if the decoder has learnt something, and so is no longer like the stream's.
static bool fill(filling_t *self) {
    const format_t *format = format_of(self->rules);
    buffer_t *all_lines = &self->block->lines;
    while (self->at < self->limit && self->output_size < OUTPUT_LIMIT) {
        block_line_t *lines = (block_line_t *)buffer_reserve(all_lines, BATCH_SIZE * sizeof *lines);
        self->decoder->decoding.row = self->decoder->rows;
        arena_reset(&self->decoder->scratch);
        size_t count = (format->take_lines ? decode_together : decode_in_turn)(self, lines);
        if (format->lines_are_independent && !format->lines_are_independent(self->decoder->decoder))
            return false;
        all_lines->size += count * sizeof *lines;
        const value_t *kept[BATCH_SIZE];
        keep_rows(self, kept, sift(self, lines, count, kept));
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
    filling_t filling = {.block = self, .rules = rules, .decoder = decoder, .sieve_count = rules->sieve_count};
    filling.width = rules->spec->schema->field_count;
    filling.start = decoder->input + 1;
    filling.end = decoder->input + got;
    filling.limit = got > BLOCK_SIZE ? filling.start + BLOCK_SIZE : filling.end;
    filling.at = line_from(filling.start, filling.end);
    if (!fill(&filling))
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
    free(self->rows);
    arena_free(&self->scratch);
    eval_free(&self->eval);
}
