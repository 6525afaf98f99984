// A record is a map, and a stream is records end to end. Nothing marks where one starts, so after damage a map inside
// a record would pass for a record. A reader that is out of step soon meets a key where a record should be, or
// several values that are not records: that stops the input. One stray value alone is a dead letter.
#include "operators/formats/msgpack/msgpack.h"

#include "operators/formats/input.h"
#include "operators/formats/members.h"
#include "runtime/memory.h"

#include <stdlib.h>

#define INVALID_BYTE_FAULT "it has the byte 0xc1, which no value starts with"

typedef struct {
    converter_t converter;
    members_t members;
    buffer_t work;
    wire_walk_t skipping;
    bool is_after_stray;
    bool is_damaged; // Found while skipping.
} msgpack_decoder_t;

static void *decoder_new(const reading_t *reading, const bool *wanted) {
    msgpack_decoder_t *self = memory_zalloc(1, sizeof *self);
    self->converter.stamps.rules = reading->config;
    members_init(&self->members, reading->schema, wanted);
    return self;
}

static void decoder_destroy(void *decoder) {
    msgpack_decoder_t *self = decoder;
    members_free(&self->members);
    buffer_free(&self->work);
    free(self);
}

// NULL, or why the value is unfit. `*is_stray_p` says whether it does not even have the shape of a record.
static const char *gather(members_t *members, text_t rest, bool *is_stray_p) {
    wire_item_t map = wire_next(&rest);
    if ((*is_stray_p = map.kind != WIRE_MAP))
        return "a record must be a map";
    members_clear(members);
    for (uint64_t i = 0; i < map.items; i += 2) {
        text_t start = rest;
        wire_item_t key = wire_next(&start);
        if ((*is_stray_p = key.kind != WIRE_STRING))
            return "a record's keys must be strings";
        const char *fault = wire_check(&rest, 1);
        if (fault || (fault = wire_check(&rest, 1)))
            return fault;
        members_offer(members, key.payload, (text_t){start.data, start.size - rest.size}, false);
    }
    return NULL;
}

static decode_status_t read_record(msgpack_decoder_t *self, text_t value, bool *is_stray_p, decoding_t *decoding) {
    const char *fault = gather(&self->members, value, is_stray_p);
    if (fault)
        return decoding_fail(decoding, DECODE_BAD, "bad MessagePack: %s", fault);
    self->converter.scratch = decoding->scratch;
    self->converter.now = decoding->now;
    const member_t *member = self->members.items;
    for (size_t i = 0; i < self->members.schema->field_count; i++, member++) {
        const field_t *field = &self->members.schema->fields[i];
        if (member->is_wanted && member->rank == MEMBER_ABSENT)
            decoding->row[i] = VALUE_NULL;
        else if (member->is_wanted &&
                 !msgpack_convert(&self->converter, field->type, member->value, &self->work, &decoding->row[i]))
            return convert_explain(&self->converter, field->name, decoding);
    }
    return DECODE_ROW;
}

static decode_status_t decode(void *decoder, text_t record, decoding_t *decoding) {
    if (!record.size)
        return DECODE_NOTHING;
    size_t size = 0;
    bool is_stray = false;
    wire_end_t end = wire_walk(&(wire_walk_t){0}, record, &size);
    if (end == WIRE_WHOLE && size == record.size)
        return read_record(decoder, record, &is_stray, decoding);
    return decoding_fail(decoding, DECODE_BAD, "bad MessagePack: %s",
                         end == WIRE_DAMAGED ? INVALID_BYTE_FAULT
                         : end == WIRE_WHOLE ? "the message has more than one value"
                                             : "the message ends in the middle of a value");
}

static decode_status_t give_up(const char *fault, decoding_t *decoding) {
    return decoding_fail(decoding, DECODE_UNUSABLE,
                         "the input is damaged or is not MessagePack, and no later record can be found: %s", fault);
}

static decode_status_t take(void *decoder, text_t input, bool at_end, decoding_t *decoding) {
    msgpack_decoder_t *self = decoder;
    size_t size = self->is_after_stray || self->is_damaged ? 0 : msgpack_batch_size(input);
    if (size)
        return decoding_pass(decoding, input, size);
    wire_end_t end = wire_walk(&(wire_walk_t){0}, input, &size);
    decoding_pass(decoding, input, size);
    if (end == WIRE_DAMAGED || self->is_damaged)
        return give_up(INVALID_BYTE_FAULT, decoding);
    wire_item_t first;
    if (wire_read_head(input, &first) && first.kind == WIRE_STRING)
        return give_up("a string stands where a record should start", decoding);
    if (end == WIRE_UNFINISHED)
        return at_end ? decoding_fail(decoding, DECODE_BAD, "the input ends in the middle of a record") : DECODE_MORE;
    bool was_after_stray = self->is_after_stray;
    decode_status_t status = read_record(self, decoding->record, &self->is_after_stray, decoding);
    if (was_after_stray && self->is_after_stray)
        return give_up("two values in a row are not maps with strings for keys", decoding);
    return status;
}

static bool skip(void *decoder, text_t piece, size_t *taken_p) {
    msgpack_decoder_t *self = decoder;
    wire_end_t end = wire_walk(&self->skipping, piece, taken_p);
    self->is_damaged |= end == WIRE_DAMAGED;
    return end != WIRE_UNFINISHED;
}

static void decoder_save(const void *decoder, buffer_t *out) {
    const msgpack_decoder_t *self = decoder;
    buffer_append(out, (char[]){self->is_after_stray, self->is_damaged}, 2);
    stamp_reader_save(&self->converter.stamps, out);
}

static bool decoder_load(void *decoder, text_t saved) {
    msgpack_decoder_t *self = decoder;
    if (saved.size < 2)
        return false;
    self->is_after_stray = saved.data[0];
    self->is_damaged = saved.data[1];
    saved = text_after(saved, 2);
    return stamp_reader_load(&self->converter.stamps, &saved) && !saved.size;
}

static const schema_t *infer(text_t sample, bool is_whole, const format_keys_t *keys, arena_t *arena,
                             tocsin_error_t *err) {
    return members_infer(msgpack_guess, sample, is_whole, keys, arena, err);
}

const format_t msgpack_format = {
    .name = "msgpack",
    .help = "MessagePack maps, end to end or one to a message.",
    .extensions = ".msgpack .mpk",
    .is_binary = true,
    .splits_messages = true,
    .prepare = members_prepare,
    .decoder_new = decoder_new,
    .decoder_destroy = decoder_destroy,
    .take = take,
    .decode = decode,
    .skip = skip,
    .decoder_save = decoder_save,
    .decoder_load = decoder_load,
    .infer = infer,
    .encode = msgpack_encode,
};
