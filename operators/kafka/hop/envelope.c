#include "operators/kafka/hop/envelope.h"

#include "runtime/state/editions.h"

#include <xxhash.h>

static const provenance_t nowhere = {.offset = -1};

manifest_t manifest_make(const hop_t *hop, arena_t *arena) {
    size_t width = hop->schema->field_count;
    manifest_t self = {hop->schema, ARENA_NEW(arena, int64_t, width + 1), ARENA_NEW(arena, int, width + 1), 0};
    for (size_t i = 0; i < width; i++) {
        const char *name = editions_name_column(arena, hop->schema, (int)i);
        self.tags[i] = (uint32_t)XXH3_64bits(name, strlen(name));
        if (hop->carried[i])
            self.columns[self.count++] = (int)i;
    }
    return self;
}

// Differences wrap, so that any two numbers have one.
static void pack_step(buffer_t *out, int64_t *last, int64_t next) {
    pack_integer(out, (int64_t)((uint64_t)next - (uint64_t)*last));
    *last = next;
}

static void unpack_step(unpacker_t *in, int64_t *last) {
    *last = (int64_t)((uint64_t)*last + (uint64_t)unpack_integer(in));
}

void envelope_begin(envelope_t *self, const manifest_t *manifest, size_t sender) {
    *self = (envelope_t){.bytes = {self->bytes.data, 0, self->bytes.capacity}, .from = nowhere};
    pack_integer(&self->bytes, ENVELOPE_FORMAT);
    pack_integer(&self->bytes, (int64_t)sender);
    pack_array(&self->bytes, manifest->count);
    for (size_t i = 0; i < manifest->count; i++)
        pack_integer(&self->bytes, manifest->tags[manifest->columns[i]]);
}

void envelope_add_row(envelope_t *self, const manifest_t *manifest, const record_t *record, const provenance_t *from) {
    buffer_t *out = &self->bytes;
    from = from ? from : &nowhere;
    if (from->input != self->from.input || from->era != self->from.era) {
        pack_integer(out, ITEM_INPUT);
        pack_integer(out, self->from.input = from->input);
        pack_integer(out, self->from.era = from->era);
    }
    pack_integer(out, ITEM_ROW);
    pack_step(out, &self->time, record->time);
    pack_step(out, &self->arrival, record->arrival);
    pack_step(out, &self->from.offset, from->offset);
    pack_integer(out, from->ordinal);
    for (size_t i = 0; i < manifest->count; i++) {
        int column = manifest->columns[i];
        pack_value(out, manifest->schema->fields[column].type, record->values[column]);
    }
    self->rows++;
}

void envelope_add_time(envelope_t *self, item_kind_t kind, int64_t time, int64_t until) {
    pack_integer(&self->bytes, kind);
    pack_step(&self->bytes, &self->time, time);
    if (kind == ITEM_OUTAGE)
        pack_integer(&self->bytes, until);
}

static void match_columns(opener_t *self) {
    const manifest_t *manifest = self->manifest;
    self->width = unpack_array(&self->in);
    self->targets = ARENA_NEW(&self->arena, int, self->width + 1);
    bool *is_matched = ARENA_NEW(&self->arena, bool, manifest->count + 1);
    for (size_t i = 0; i < self->width; i++) {
        int64_t tag = unpack_integer(&self->in);
        self->targets[i] = -1;
        // From the same place, where it nearly always is.
        for (size_t tried = 0; tried < manifest->count && self->targets[i] < 0; tried++) {
            size_t place = (i + tried) % manifest->count;
            if (manifest->tags[manifest->columns[place]] == tag && !is_matched[place]) {
                self->targets[i] = manifest->columns[place];
                is_matched[place] = true;
            }
        }
    }
    self->lacking = -1;
    for (size_t place = 0; place < manifest->count; place++)
        self->lacking = is_matched[place] ? self->lacking : manifest->columns[place];
}

bool opener_begin(opener_t *self, text_t message) {
    size_t width = self->manifest->schema->field_count;
    arena_reset(&self->arena);
    self->in = (unpacker_t){.rest = message};
    self->format = unpack_integer(&self->in);
    if (self->format != ENVELOPE_FORMAT)
        return false;
    self->sender = unpack_integer(&self->in);
    match_columns(self);
    self->item = (item_t){.from = nowhere, .row = ARENA_NEW(&self->arena, value_t, width + 1)};
    for (size_t i = 0; i < width; i++)
        self->item.row[i] = VALUE_NULL;
    return !self->in.failed;
}

static void read_row(opener_t *self) {
    unpacker_t *in = &self->in;
    item_t *item = &self->item;
    unpack_step(in, &item->arrival);
    unpack_step(in, &item->from.offset);
    item->from.ordinal = unpack_integer(in);
    arena_reset(&self->scratch);
    for (size_t i = 0; i < self->width; i++) {
        int column = self->targets[i];
        if (column < 0)
            unpack_skip(in);
        else
            item->row[column] = unpack_value(in, self->manifest->schema->fields[column].type, &self->scratch);
    }
}

const item_t *opener_next(opener_t *self) {
    unpacker_t *in = &self->in;
    item_t *item = &self->item;
    if (!in->rest.size || in->failed)
        return NULL;
    int64_t kind = unpack_integer(in);
    if (kind == ITEM_INPUT) {
        item->from.input = unpack_integer(in);
        item->from.era = unpack_integer(in);
        kind = unpack_integer(in);
    }
    in->failed |= kind < 0 || kind >= ITEM_KINDS || kind == ITEM_INPUT;
    unpack_step(in, &item->time);
    if (kind == ITEM_ROW)
        read_row(self);
    else if (kind == ITEM_OUTAGE)
        item->until = unpack_integer(in);
    if (in->failed)
        return NULL;
    item->kind = (item_kind_t)kind;
    return item;
}

void opener_free(opener_t *self) {
    arena_free(&self->arena);
    arena_free(&self->scratch);
}
