#include "operators/sources/whole.h"

#include "operators/sources/connector.h"
#include "runtime/memory.h"

#include <stdlib.h>
#include <unistd.h>

struct whole {
    source_t *source;
    const reading_t *reading;
    size_t count;    // Of the format's columns.
    void **decoders; // Made when first needed: one for each column alone, and then one for all that are missing.
    bool *masks;     // What each of those wants.
    buffer_t learnt, latest; // What the source's decoder knew when they were made, and knows now.
    buffer_t bytes;
    value_t *row;
    decoding_t decoding;
    arena_t scratch;
    char fault[sizeof((decoding_t *)NULL)->error];
};

const bool *whole_missing_columns(const plan_node_t *node, arena_t *arena) {
    const source_spec_t *spec = node->config;
    if ((node->traits & (OPERATOR_SOURCE | OPERATOR_RELAYS)) != OPERATOR_SOURCE || !spec->config->reading)
        return NULL;
    size_t count = spec->config->reading->schema->field_count;
    bool *missing = ARENA_NEW(arena, bool, node->schema->field_count);
    for (size_t column = 0; column < count; column++)
        missing[column] = !source_wants_column(node, column);
    return missing;
}

bool whole_is_beyond_reach(const plan_node_t *node) {
    return ((const source_spec_t *)node->config)->config->reading->format->is_columnar;
}

whole_t *whole_new(void *source) {
    whole_t *self = memory_zalloc(1, sizeof *self);
    self->source = source;
    self->source->tap_count++;
    self->reading = self->source->config->reading;
    size_t count = self->count = self->reading->schema->field_count;
    self->decoders = memory_zalloc(count + 1, sizeof *self->decoders);
    self->masks = memory_zalloc(count + 1, count);
    for (size_t column = 0; column < count; column++)
        self->masks[column * count + column] = self->masks[count * count + column] = !self->source->wanted[column];
    self->row = source_new_row(source);
    self->decoding = (decoding_t){.row = source_new_row(source), .scratch = &self->scratch};
    return self;
}

static void forget_decoders(whole_t *self) {
    for (size_t i = 0; i <= self->count; i++) {
        if (self->decoders[i])
            self->reading->format->decoder_destroy(self->decoders[i]);
        self->decoders[i] = NULL;
    }
}

void whole_destroy(whole_t **self_p) {
    whole_t *self = *self_p;
    if (!self)
        return;
    self->source->tap_count--;
    forget_decoders(self);
    buffer_free(&self->learnt);
    buffer_free(&self->latest);
    buffer_free(&self->bytes);
    arena_free(&self->scratch);
    free(self->decoders);
    free(self->masks);
    free(self->row);
    free(self->decoding.row);
    free(self);
    *self_p = NULL;
}

// Each input has its own decoder, and perhaps its own header.
static void follow_decoder(whole_t *self, const void *decoder) {
    self->latest.size = 0;
    if (self->reading->format->decoder_save)
        self->reading->format->decoder_save(decoder, &self->latest);
    if (text_equal(buffer_text(&self->latest), buffer_text(&self->learnt)))
        return;
    forget_decoders(self);
    self->learnt.size = 0;
    buffer_append_text(&self->learnt, buffer_text(&self->latest));
}

static bool fetch(whole_t *self, const origin_t *origin, text_t *record) {
    *record = origin->record;
    if (record->data)
        return true;
    char *bytes = buffer_reserve(&self->bytes, record->size + FORMAT_PADDING);
    memset(bytes + record->size, 0, FORMAT_PADDING);
    if (pread(origin->descriptor, bytes, record->size, origin->offset) != (ssize_t)record->size)
        return false;
    *record = (text_t){bytes, record->size - 1};
    record->size -= record->size && bytes[record->size - 1] == '\r';
    return true;
}

static bool decode_with(whole_t *self, size_t index, text_t record) {
    const format_t *format = self->reading->format;
    const bool *mask = self->masks + index * self->count;
    if (!self->decoders[index]) {
        self->decoders[index] = format->decoder_new(self->reading, mask);
        if (self->learnt.size)
            format->decoder_load(self->decoders[index], buffer_text(&self->learnt));
    }
    if (format->decode(self->decoders[index], record, &self->decoding) != DECODE_ROW) {
        memcpy(self->fault, self->decoding.error, sizeof self->fault);
        return false;
    }
    for (size_t column = 0; column < self->count; column++)
        if (mask[column])
            self->row[column] = self->decoding.row[column];
    return true;
}

const value_t *whole_complete(whole_t *self, const value_t *row, const char **fault_p) {
    const source_t *source = self->source;
    const bool *missing = self->masks + self->count * self->count;
    *fault_p = NULL;
    if (!source->origin.decoder || !memchr(missing, true, self->count))
        return row;
    for (size_t column = 0; column < source->spec->schema->field_count; column++)
        self->row[column] = column < self->count && missing[column] ? VALUE_NULL : row[column];
    text_t record;
    if (!fetch(self, &source->origin, &record)) {
        *fault_p = "the record cannot be read again";
        return self->row;
    }
    follow_decoder(self, source->origin.decoder);
    arena_reset(&self->scratch);
    self->decoding.now = source->now;
    if (decode_with(self, self->count, record))
        return self->row;
    for (size_t column = 0; column < self->count; column++)
        if (missing[column] && !decode_with(self, column, record))
            *fault_p = self->fault;
    return self->row;
}
