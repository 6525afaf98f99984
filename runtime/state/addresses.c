// A state's keys in the store, and reading them.
#include "runtime/state/parts.h"

#include <endian.h>

#define SIGN_BIT (UINT64_C(1) << 63)

text_t address_of_kind(state_t *self, stored_kind_t kind) {
    self->key.size = self->prefix_size;
    buffer_append_char(&self->key, (char)kind);
    return buffer_text(&self->key);
}

text_t address_of_group(state_t *self, stored_kind_t kind, unsigned group, uint8_t table) {
    unsigned char address[ADDRESS_SIZE] = {group >> 8, group & 0xff, table};
    address_of_kind(self, kind);
    buffer_append(&self->key, address, sizeof address);
    return buffer_text(&self->key);
}

text_t address_of_entry(state_t *self, uint8_t table, state_key_t key) {
    address_of_group(self, STORED_ENTRY, state_key_group(key), table);
    buffer_append_text(&self->key, key.bytes);
    return buffer_text(&self->key);
}

text_t address_of_deadline(state_t *self, int64_t time, uint8_t table, text_t key) {
    uint64_t code = htobe64((uint64_t)time ^ SIGN_BIT);
    address_of_kind(self, STORED_DEADLINE);
    buffer_append(&self->key, &code, sizeof code);
    buffer_append_char(&self->key, (char)table);
    buffer_append_text(&self->key, key);
    return buffer_text(&self->key);
}

text_t address_rest(const state_t *self, text_t address) {
    return text_after(address, self->prefix_size + 1);
}

unsigned address_group(text_t rest) {
    return (unsigned)(unsigned char)rest.data[0] << 8 | (unsigned char)rest.data[1];
}

int64_t address_time(text_t rest) {
    uint64_t code = 0;
    memcpy(&code, rest.data, sizeof code);
    return (int64_t)(be64toh(code) ^ SIGN_BIT);
}

bool state_fail(state_t *self, const tocsin_error_t *failure) {
    if (state_has_failed(self))
        return false;
    self->failure = *failure;
    self->warm_from.size = 0;
    deadline_heap_set_elsewhere(&self->deadlines, TIME_NEVER);
    if (self->fail)
        self->fail(self->listener, failure);
    return false;
}

bool state_fail_damaged(state_t *self) {
    tocsin_error_t err;
    const char *node = self->key.data;
    tocsin_error_set(&err, TOCSIN_ERROR_STATE,
                     "a stored entry of '%s' is damaged; to discard that state, run with --reset-state %.*s", node,
                     (int)strcspn(node, "/"), node);
    return state_fail(self, &err);
}

typedef struct {
    const state_t *state;
    state_reader_t *read;
    void *reader;
} scan_t;

static bool pass_on(void *object, text_t key, text_t value, tocsin_error_t *err) {
    (void)err;
    const scan_t *scan = object;
    return scan->read(scan->reader, address_rest(scan->state, key), value) && !state_has_failed(scan->state);
}

bool state_scan(state_t *self, text_t prefix, text_t from, state_reader_t *read, void *reader) {
    if (state_has_failed(self))
        return false;
    buffer_t bounds = {0};
    buffer_append_text(&bounds, prefix);
    buffer_append(&bounds, prefix.data, from.size ? self->prefix_size + 1 : prefix.size);
    buffer_append_text(&bounds, from);
    tocsin_error_t err;
    err.code = TOCSIN_OK;
    self->store->scan_from(self->store, (text_t){bounds.data, prefix.size},
                           text_after(buffer_text(&bounds), prefix.size), pass_on, &(scan_t){self, read, reader}, &err);
    buffer_free(&bounds);
    return err.code == TOCSIN_OK ? !state_has_failed(self) : state_fail(self, &err);
}

bool state_get(state_t *self, text_t address, bool *found_p) {
    tocsin_error_t err;
    return !state_has_failed(self) &&
           (self->store->get(self->store, address, &self->read, found_p, &err) || state_fail(self, &err));
}
