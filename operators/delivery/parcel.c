#include "operators/delivery/parcel.h"

#include "runtime/memory.h"
#include "runtime/text/render.h"

#include <stdlib.h>

static const type_t labels_type = {.kind = TYPE_MAP, .key = &type_string, .element = &type_string};

// This is a stored format.
static const field_t alert_fields[] = {
    [ALERT_NAME] = {.name = "alert", .type = &type_string},
    [ALERT_ID] = {.name = "id", .type = &type_string},
    [ALERT_STATUS] = {.name = "status", .type = &type_string},
    [ALERT_SEVERITY] = {.name = "severity", .type = &type_string},
    [ALERT_SUMMARY] = {.name = "summary", .type = &type_string},
    [ALERT_LABELS] = {.name = "labels", .type = &labels_type},
    [ALERT_STARTS_AT] = {.name = "starts_at", .type = &type_timestamp},
    [ALERT_ENDS_AT] = {.name = "ends_at", .type = &type_timestamp},
    [ALERT_ROW] = {.name = "row", .type = &type_json},
};
_Static_assert(COUNT_OF(alert_fields) == ALERT_COLUMNS, "a new column of alerts needs a new stored format");

static const schema_t stored_alert = {.kind = TYPE_STRUCT, .fields = alert_fields, .field_count = ALERT_COLUMNS};

void parcel_encode(const schema_t *schema, const value_t *row, bool is_alert, buffer_t *out) {
    out->size = 0;
    if (!is_alert) {
        render_json_row(schema, row, out);
        return;
    }
    value_t values[ALERT_COLUMNS];
    memcpy(values, row, sizeof values);
    buffer_t json = {0};
    if (!row[ALERT_ROW].null) {
        render_json(schema->fields[ALERT_ROW].type, row[ALERT_ROW], &json);
        values[ALERT_ROW] = value_text(buffer_text(&json));
    }
    pack_row(out, &stored_alert, values);
    buffer_free(&json);
}

void parcel_set_bytes(parcel_t *self, text_t bytes) {
    self->bytes = memory_resize(self->bytes, bytes.size + 1, 1);
    self->size = bytes.size;
    if (bytes.size)
        memcpy(self->bytes, bytes.data, bytes.size);
}

letter_t parcel_read(const parcel_t *self, arena_t *scratch) {
    unpacker_t in = {.rest = {self->bytes, self->size}};
    if (!self->is_alert)
        return (letter_t){.json = in.rest, .queued_at = self->queued_at};
    return (letter_t){.alert = unpack_row(&in, &stored_alert, scratch), .queued_at = self->queued_at};
}

void parcel_save(void *owner, const void *entry, buffer_t *out) {
    (void)owner;
    const parcel_t *self = entry;
    pack_integer(out, self->number);
    pack_integer(out, self->queued_at);
    pack_integer(out, (int64_t)self->print);
    pack_integer(out, self->done);
    pack_bool(out, self->is_alert);
    pack_bool(out, self->is_delivered);
    pack_bool(out, self->was_tried);
    pack_bytes(out, (text_t){self->bytes, self->size});
}

void parcel_load(void *owner, void *entry, unpacker_t *in) {
    (void)owner;
    parcel_t *self = entry;
    self->number = unpack_integer(in);
    self->queued_at = unpack_integer(in);
    self->print = (uint64_t)unpack_integer(in);
    self->done = (uint32_t)unpack_integer(in);
    self->is_alert = unpack_bool(in);
    self->is_delivered = unpack_bool(in);
    self->was_tried = unpack_bool(in);
    parcel_set_bytes(self, unpack_bytes(in));
    if (!self->is_alert)
        return;
    arena_t scratch = {0};
    unpacker_t alert = {.rest = {self->bytes, self->size}};
    unpack_row(&alert, &stored_alert, &scratch);
    in->failed |= alert.failed;
    arena_free(&scratch);
}

void parcel_release(void *owner, void *entry) {
    (void)owner;
    free(((parcel_t *)entry)->bytes);
}

void letter_write_json(const letter_t *self, buffer_t *out) {
    if (self->alert)
        render_json_row(&stored_alert, self->alert, out);
    else
        buffer_append_text(out, self->json);
}

void letter_write_column(const letter_t *self, alert_column_t column, buffer_t *out) {
    render_json(alert_fields[column].type, self->alert[column], out);
}
