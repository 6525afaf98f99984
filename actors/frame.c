#include "actors/frame.h"

#include "runtime/bytes.h"

// In place of the size of a text or a nested value.
#define NULL_SIZE UINT32_MAX

enum { FIXED_BYTES = 1 + sizeof(int64_t), RECORD_BYTES = sizeof(uint32_t) + 2 * sizeof(int64_t) };

frame_shape_t frame_shape(arena_t *arena, const schema_t *schema, const bool *sent) {
    frame_shape_t shape = {.schema = schema};
    for (size_t i = 0; i < schema->field_count; i++) {
        if (!sent[i])
            continue;
        const type_t *type = schema->fields[i].type;
        frame_columns_t *list = type_is_nested(type) ? &shape.nested : type_is_text(type) ? &shape.texts : &shape.fixed;
        list->columns = arena_grow(arena, list->columns, list->count, sizeof(*list->columns));
        list->columns[list->count++] = i;
    }
    return shape;
}

static inline char *put(char *at, const void *data, size_t size) {
    memcpy(at, data, size);
    return at + size;
}

static inline char *put_fixed(char *at, value_t value) {
    *at = (char)(value.null != 0);
    return put(at + 1, &value.integer, sizeof(value.integer));
}

static inline size_t text_bytes(value_t value) {
    return sizeof(uint32_t) + (value.null ? 0 : value.size);
}

static inline char *put_text(char *at, value_t value) {
    uint32_t size = value.null ? NULL_SIZE : value.size;
    at = put(at, &size, sizeof(size));
    return value.null ? at : bytes_copy(at, value_as_text(value));
}

static void put_value(buffer_t *frame, const type_t *type, value_t value) {
    if (type_is_nested(type)) {
        uint32_t size = value.null ? NULL_SIZE : value.size;
        buffer_append(frame, &size, sizeof(size));
        for (size_t i = 0; !value.null && i < size; i++)
            put_value(frame, type_of_item(type, i), value.items[i]);
    } else if (type_is_text(type)) {
        put_text(buffer_reserve(frame, text_bytes(value)), value);
        frame->size += text_bytes(value);
    } else {
        put_fixed(buffer_reserve(frame, FIXED_BYTES), value);
        frame->size += FIXED_BYTES;
    }
}

void frame_put_record(buffer_t *frame, size_t channel, const frame_shape_t *shape, const record_t *record) {
    const value_t *row = record->values;
    const frame_columns_t fixed = shape->fixed;
    const frame_columns_t texts = shape->texts;
    size_t size = RECORD_BYTES + fixed.count * FIXED_BYTES;
    for (size_t i = 0; i < texts.count; i++)
        size += text_bytes(row[texts.columns[i]]);

    uint32_t head = (uint32_t)(channel << FRAME_KIND_BITS | FRAME_RECORD);
    char *at = put(buffer_reserve(frame, size), &head, sizeof(head));
    at = put(at, &record->time, sizeof(record->time));
    at = put(at, &record->arrival, sizeof(record->arrival));
    for (size_t i = 0; i < fixed.count; i++)
        at = put_fixed(at, row[fixed.columns[i]]);
    for (size_t i = 0; i < texts.count; i++)
        at = put_text(at, row[texts.columns[i]]);
    frame->size += size;

    for (size_t i = 0; i < shape->nested.count; i++) {
        size_t column = shape->nested.columns[i];
        put_value(frame, shape->schema->fields[column].type, row[column]);
    }
}

static inline value_t take_fixed(const char **at_p) {
    value_t value = {.null = (unsigned char)*(*at_p)++};
    frame_take(at_p, &value.integer, sizeof(value.integer));
    return value;
}

static inline value_t take_text(const char **at_p) {
    uint32_t size = 0;
    frame_take(at_p, &size, sizeof(size));
    if (size == NULL_SIZE)
        return VALUE_NULL;
    value_t value = {.text = *at_p, .size = size};
    *at_p += size;
    return value;
}

static value_t take_value(const char **at_p, const type_t *type, arena_t *scratch) {
    if (!type_is_nested(type))
        return type_is_text(type) ? take_text(at_p) : take_fixed(at_p);
    uint32_t size = 0;
    frame_take(at_p, &size, sizeof(size));
    if (size == NULL_SIZE)
        return VALUE_NULL;
    value_t *items = arena_alloc(scratch, size * sizeof(*items));
    for (size_t i = 0; i < size; i++)
        items[i] = take_value(at_p, type_of_item(type, i), scratch);
    return value_items(items, size);
}

record_t frame_take_record(const char **at_p, const frame_shape_t *shape, value_t *row, arena_t *scratch) {
    const char *at = *at_p;
    const frame_columns_t fixed = shape->fixed;
    const frame_columns_t texts = shape->texts;
    record_t record = {.values = row};
    frame_take(&at, &record.time, sizeof(record.time));
    frame_take(&at, &record.arrival, sizeof(record.arrival));
    for (size_t i = 0; i < fixed.count; i++)
        row[fixed.columns[i]] = take_fixed(&at);
    for (size_t i = 0; i < texts.count; i++)
        row[texts.columns[i]] = take_text(&at);
    *at_p = at;

    for (size_t i = 0; i < shape->nested.count; i++) {
        size_t column = shape->nested.columns[i];
        row[column] = take_value(at_p, shape->schema->fields[column].type, scratch);
    }
    return record;
}

void frame_put_summary(buffer_t *frame, size_t channel, const summary_t *summary) {
    const int64_t numbers[] = {summary->rows, summary->arrival};
    frame_put(frame, channel, FRAME_SUMMARY, numbers, sizeof(numbers));
    value_t key = value_text(summary->key);
    value_t body = value_text(summary->body);
    size_t size = text_bytes(key) + text_bytes(body);
    put_text(put_text(buffer_reserve(frame, size), key), body);
    frame->size += size;
}

summary_t frame_take_summary(const char **at_p) {
    summary_t summary;
    frame_take(at_p, &summary.rows, sizeof(summary.rows));
    frame_take(at_p, &summary.arrival, sizeof(summary.arrival));
    summary.key = value_as_text(take_text(at_p));
    summary.body = value_as_text(take_text(at_p));
    return summary;
}
