// A row as a sink keeps it. A plain row is JSON, and an alert is its fixed columns with `row` as JSON, so that neither
// depends on the schema of the input.
#pragma once

#include "operators/alerts/alert.h"
#include "runtime/pack.h"

typedef struct {
    char *bytes;
    size_t size;
    int64_t number; // Its place in the queue.
    int64_t queued_at;
    uint64_t print; // What the journal knows it by.
    uint32_t done;  // A bit for each address that has taken or refused it.
    bool is_alert;
    bool is_delivered; // To one address at least.
    bool was_tried;    // The receiver may have it already.
} parcel_t;

// A parcel, unpacked. It borrows from the parcel.
typedef struct {
    const value_t *alert; // By alert_column_t, or NULL for a plain row.
    text_t json;          // Of a plain row.
    int64_t queued_at;
    bool is_digest; // It stands for stale alerts.
} letter_t;

// Replaces the buffer's contents with a parcel's bytes.
void parcel_encode(const schema_t *schema, const value_t *row, bool is_alert, buffer_t *out);
// Takes a copy.
void parcel_set_bytes(parcel_t *self, text_t bytes);
letter_t parcel_read(const parcel_t *self, arena_t *scratch);

// For a state class whose entries are parcels.
void parcel_save(void *owner, const void *entry, buffer_t *out);
void parcel_load(void *owner, void *entry, unpacker_t *in);
void parcel_release(void *owner, void *entry);

static inline text_t letter_text(const letter_t *self, alert_column_t column) {
    return self->alert[column].null ? TEXT("") : value_as_text(self->alert[column]);
}

static inline bool letter_is_firing(const letter_t *self) {
    return text_is(letter_text(self, ALERT_STATUS), "firing");
}

// The row as any JSON sink would write it.
void letter_write_json(const letter_t *self, buffer_t *out);
void letter_write_column(const letter_t *self, alert_column_t column, buffer_t *out);
