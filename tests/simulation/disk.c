#include "tests/simulation/disk.h"

static bool fault(disk_t *self, const char *action, tocsin_error_t *err) {
    self->has_faulted = true;
    return tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot %s the simulated disk", action);
}

static bool get(store_t *store, text_t key, buffer_t *value, bool *found_p, tocsin_error_t *err) {
    disk_t *self = (disk_t *)store;
    if (dice_one_in(self->dice, self->read_fault_odds))
        return fault(self, "read", err);
    return self->contents->get(self->contents, key, value, found_p, err);
}

typedef struct {
    disk_t *disk;
    store_visitor_t *visit;
    void *visitor;
} scan_t;

// So a scan can fail half way.
static bool visit_or_fail(void *object, text_t key, text_t value, tocsin_error_t *err) {
    const scan_t *self = object;
    if (dice_one_in(self->disk->dice, self->disk->read_fault_odds))
        return fault(self->disk, "read", err);
    return self->visit(self->visitor, key, value, err);
}

static bool scan_from(store_t *store, text_t prefix, text_t from, store_visitor_t *visit, void *visitor,
                      tocsin_error_t *err) {
    disk_t *self = (disk_t *)store;
    return self->contents->scan_from(self->contents, prefix, from, visit_or_fail, &(scan_t){self, visit, visitor}, err);
}

static bool scan(store_t *store, text_t prefix, store_visitor_t *visit, void *visitor, tocsin_error_t *err) {
    return scan_from(store, prefix, prefix, visit, visitor, err);
}

// A batch whose sync failed may have reached the disk or not.
static bool write_batch(store_t *store, const batch_t *batch, tocsin_error_t *err) {
    disk_t *self = (disk_t *)store;
    self->writes++;
    if (self->refuses_writes)
        return fault(self, "write", err);
    self->refuses_writes = dice_one_in(self->dice, self->write_fault_odds);
    bool is_lost = self->refuses_writes && dice_one_in(self->dice, 2);
    return (is_lost || self->contents->write(self->contents, batch, err)) &&
           (!self->refuses_writes || fault(self, "sync", err));
}

void disk_init(disk_t *self, dice_t *dice) {
    *self = (disk_t){.store = {.get = get, .scan = scan, .scan_from = scan_from, .write = write_batch},
                     .contents = store_memory_new()};
    self->dice = dice;
}

void disk_free(disk_t *self) {
    store_destroy(&self->contents);
}

void disk_remount(disk_t *self) {
    self->has_faulted = self->refuses_writes = false;
}
