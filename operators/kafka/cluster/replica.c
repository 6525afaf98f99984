#include "operators/kafka/cluster/replica.h"

#include "runtime/log.h"
#include "runtime/time/clock.h"

// Only in the copy, and scans leave it out.
#define PLACE_KEY TEXT("\0replica")

typedef struct {
    store_visitor_t *visit;
    void *visitor;
    bool has_declined;
} scan_t;

static bool visit_state(void *context, text_t key, text_t value, tocsin_error_t *err) {
    scan_t *scan = context;
    scan->has_declined = !text_equal(key, PLACE_KEY) && !scan->visit(scan->visitor, key, value, err);
    return !scan->has_declined;
}

static bool note_health(replica_t *self, bool ok) {
    if (!ok)
        self->is_damaged = true;
    return ok;
}

bool replica_scan(replica_t *self, text_t prefix, text_t from, store_visitor_t *visit, void *visitor,
                  tocsin_error_t *err) {
    scan_t scan = {visit, visitor, false};
    bool ok = self->store->scan_from(self->store, prefix, from, visit_state, &scan, err);
    note_health(self, ok || scan.has_declined);
    return ok;
}

bool replica_get(replica_t *self, text_t key, buffer_t *value, bool *found_p, tocsin_error_t *err) {
    return note_health(self, self->store->get(self->store, key, value, found_p, err));
}

bool replica_write(replica_t *self, batch_t *batch, const seal_t *seal, tocsin_error_t *err) {
    buffer_t place = {0};
    seal_pack(&place, seal);
    pack_integer(&place, seal->offset);
    pack_integer(&place, self->current_at);
    batch_put(batch, PLACE_KEY, buffer_text(&place));
    buffer_free(&place);
    bool ok = self->store->write(self->store, batch, err);
    batch_free(batch);
    return note_health(self, ok);
}

static bool decline(void *context, text_t key, text_t value, tocsin_error_t *err) {
    (void)context;
    (void)key;
    (void)value;
    return tocsin_error_set(err, TOCSIN_ERROR_RUN, "it is unfinished");
}

static bool read_place(replica_t *self, tocsin_error_t *err) {
    buffer_t place = {0};
    bool found = false;
    bool ok = replica_get(self, PLACE_KEY, &place, &found, err);
    unpacker_t in = {.rest = buffer_text(&place)};
    bool is_readable = seal_unpack(&in, &self->seal) == CHANGELOG_FORMAT;
    self->seal.offset = unpack_integer(&in);
    self->current_at = unpack_integer(&in);
    buffer_free(&place);
    if (!ok || (is_readable && !in.failed && self->seal.lineage))
        return ok;
    self->seal = (seal_t){0};
    self->current_at = clock_read(CLOCK_REALTIME);
    return replica_scan(self, TEXT(""), TEXT(""), decline, NULL, err);
}

bool replica_open(replica_t *self, tocsin_error_t *err) {
    self->store = store_open(self->folder, self->job, err);
    if (self->store && read_place(self, err))
        return true;
    bool is_unfinished = self->store && !self->is_damaged;
    if (!replica_empty(self, err))
        return false;
    if (!is_unfinished)
        log_write(LOG_LEVEL_WARNING, NULL, "the cache in %s could not be read: rebuilding it from the changelog",
                  self->folder);
    return true;
}

bool replica_empty(replica_t *self, tocsin_error_t *err) {
    store_destroy(&self->store);
    self->seal = (seal_t){0};
    self->current_at = clock_read(CLOCK_REALTIME);
    self->is_damaged = false;
    return store_remove(self->folder, err) && (self->store = store_open(self->folder, self->job, err));
}

void replica_close(replica_t *self) {
    store_destroy(&self->store);
    if (self->is_damaged)
        store_remove(self->folder, &(tocsin_error_t){0});
}
