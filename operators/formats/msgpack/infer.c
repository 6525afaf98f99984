#include "operators/formats/msgpack/msgpack.h"

// guess_t widens on JSON, so each scalar is shown to it as a JSON value of the same type.
static void guess_like(guess_t *self, json_kind_t kind, text_t text, converter_t *converter) {
    guess_json(self, (json_t){text.data, (uint32_t)text.size, kind}, converter);
}

static void guess_value(guess_t *self, text_t value, converter_t *converter);

static void guess_entries(guess_t *self, text_t rest, uint64_t count, converter_t *converter) {
    for (uint64_t i = 0; i < count && self->kind == TYPE_STRUCT; i += 2) {
        text_t key = wire_take(&rest), value = wire_take(&rest);
        wire_item_t name = wire_next(&key);
        bool is_text = name.kind == WIRE_STRING;
        if (is_text && (!name.payload.size || memchr(name.payload.data, '\0', name.payload.size)))
            continue;
        guess_t *field = is_text ? guess_field(self, name.payload, converter->scratch) : NULL;
        if (field)
            guess_value(field, value, converter);
        else
            self->kind = TYPE_MAP;
    }
}

static void guess_elements(guess_t *self, text_t rest, uint64_t count, converter_t *converter) {
    for (uint64_t i = 0; i < count && self->kind == TYPE_ARRAY; i++)
        guess_value(self->children, wire_take(&rest), converter);
}

static void guess_value(guess_t *self, text_t value, converter_t *converter) {
    wire_item_t item = wire_next(&value);
    switch (item.kind) {
    case WIRE_NIL:
        break;
    case WIRE_BOOLEAN:
        guess_like(self, JSON_TRUE, TEXT("true"), converter);
        break;
    case WIRE_INTEGER:
        guess_like(self, JSON_INTEGER, TEXT("1"), converter);
        break;
    case WIRE_HUGE:
    case WIRE_REAL:
        guess_like(self, JSON_REAL, TEXT("0.5"), converter);
        break;
    case WIRE_STRING:
        guess_like(self, JSON_STRING, item.payload, converter);
        break;
    case WIRE_TIMESTAMP:
        guess_like(self, JSON_STRING, TEXT("2000-01-01T00:00:01Z"), converter);
        break;
    case WIRE_ARRAY:
        guess_like(self, JSON_ARRAY, TEXT("[]"), converter);
        guess_elements(self, value, item.items, converter);
        break;
    case WIRE_MAP:
        guess_like(self, JSON_OBJECT, TEXT("{}"), converter);
        guess_entries(self, value, item.items, converter);
        break;
    default:
        self->kind = self->kind == TYPE_NULL || self->kind == TYPE_BINARY ? TYPE_BINARY : TYPE_STRING;
    }
}

static bool is_record(text_t value) {
    if (wire_check(&(text_t){value.data, value.size}, 0))
        return false;
    wire_item_t map = wire_next(&value);
    for (uint64_t i = 0; i < map.items && map.kind == WIRE_MAP; i++) {
        text_t item = wire_take(&value);
        if (i % 2 == 0 && wire_next(&item).kind != WIRE_STRING)
            return false;
    }
    return map.kind == WIRE_MAP;
}

bool msgpack_guess(guess_t *row, text_t sample, bool is_whole, converter_t *converter, tocsin_error_t *err) {
    (void)is_whole;
    // As in decoding, nothing after two strays in a row can be trusted.
    for (size_t size = 0, strays = 0; sample.size && strays < 2; sample = text_after(sample, size)) {
        if ((size = msgpack_batch_size(sample)))
            continue;
        if (wire_walk(&(wire_walk_t){0}, sample, &size) != WIRE_WHOLE)
            break;
        text_t value = {sample.data, size};
        if (is_record(value))
            guess_value(row, value, converter);
        strays = wire_next(&value).kind == WIRE_MAP ? 0 : strays + 1;
    }
    if (row->kind == TYPE_MAP)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "the maps have more than %d keys; give a schema",
                                GUESS_MAX_FIELDS);
    return row->child_count || tocsin_error_set(err, TOCSIN_ERROR_USAGE, "found no MessagePack map with a key");
}
