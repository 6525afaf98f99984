#include "runtime/state/stored_terms.h"

#include "runtime/text/units.h"
#include "runtime/time/clock.h"

// In an entry's key, between its kind and its own bytes: the key group and the table.
enum { PLACE_SIZE = 3 };

static void pack_optional(buffer_t *out, const char *string) {
    if (string)
        pack_string(out, text_of(string));
    else
        pack_nil(out);
}

static const char *unpack_optional(unpacker_t *in, arena_t *arena) {
    return unpack_nil(in) ? NULL : arena_string(arena, unpack_string(in));
}

static void pack_terms(const stored_terms_t *terms, buffer_t *out) {
    pack_optional(out, terms->core);
    pack_array(out, terms->parts.count);
    for (size_t i = 0; i < terms->parts.count; i++)
        pack_string(out, text_of(terms->parts.items[i]));
    pack_optional(out, terms->cargo);
    pack_bytes(out, terms->will.size ? terms->will : TEXT(""));
}

static void unpack_terms(stored_terms_t *terms, unpacker_t *in, arena_t *arena) {
    terms->core = unpack_optional(in, arena);
    size_t count = unpack_array(in);
    const char **parts = ARENA_NEW(arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        parts[i] = arena_string(arena, unpack_string(in));
    terms->parts = (strings_t){parts, count};
    terms->cargo = unpack_optional(in, arena);
    text_t will = unpack_bytes(in);
    terms->will = (text_t){arena_string(arena, will), will.size};
}

bool stored_terms_read(store_t *store, const char *name, arena_t *arena, stored_terms_t *terms, tocsin_error_t *err) {
    *terms = (stored_terms_t){0};
    buffer_t key = {0}, value = {0};
    bool found = false;
    stored_key(&key, name, STORED_TERMS);
    bool ok = store->get(store, buffer_text(&key), &value, &found, err);
    unpacker_t in = {.rest = buffer_text(&value)};
    if (ok && found)
        unpack_terms(terms, &in, arena);
    buffer_free(&key);
    buffer_free(&value);
    return ok && (!in.failed || tocsin_error_set(err, TOCSIN_ERROR_STATE,
                                                 "the checkpoint is damaged: its terms of '%s' cannot be read", name));
}

void stored_terms_record(const plan_t *plan, const plan_node_t *node, const stored_terms_t *stored, batch_t *batch) {
    buffer_t will = {0}, before = {0}, after = {0}, key = {0};
    if (plan->executor)
        plan->executor->write_will(plan, node, &will);
    pack_terms(stored, &before);
    pack_terms(&(stored_terms_t){node->core, node->parts, node->cargo, buffer_text(&will)}, &after);
    stored_key(&key, node->name, STORED_TERMS);
    if (!text_equal(buffer_text(&before), buffer_text(&after)))
        batch_put(batch, buffer_text(&key), buffer_text(&after));
    buffer_free(&will);
    buffer_free(&before);
    buffer_free(&after);
    buffer_free(&key);
}

static bool lists(strings_t parts, const char *part) {
    for (size_t i = 0; i < parts.count; i++)
        if (strcmp(parts.items[i], part) == 0)
            return true;
    return false;
}

static bool lists_all(strings_t parts, strings_t some) {
    for (size_t i = 0; i < some.count; i++)
        if (!lists(parts, some.items[i]))
            return false;
    return true;
}

bool stored_terms_allow(const stored_terms_t *stored, const plan_node_t *node) {
    return stored->core && node->core && strcmp(stored->core, node->core) == 0 &&
           (lists_all(stored->parts, node->parts) || lists_all(node->parts, stored->parts));
}

// An estate

void stored_estate_note(const stored_estate_t *self, bool is_warning, const char *format, ...) {
    buffer_t text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    stored_notes_t *notes = self->notes;
    notes->items = arena_grow(self->arena, notes->items, notes->count, sizeof *notes->items);
    notes->items[notes->count++] = (stored_note_t){arena_take_string(self->arena, &text), is_warning};
}

static bool scan_kind(const stored_estate_t *self, stored_kind_t kind, store_visitor_t *visit, void *visitor,
                      tocsin_error_t *err) {
    buffer_t prefix = {0};
    stored_key(&prefix, self->name, kind);
    bool ok = self->store->scan(self->store, buffer_text(&prefix), visit, visitor, err);
    buffer_free(&prefix);
    return ok;
}

static bool count_first_table(void *count_p, text_t key, text_t value, tocsin_error_t *err) {
    (void)err;
    if (key.data[key.size - 1] == 0)
        *(int64_t *)count_p = time_add(*(int64_t *)count_p, unpack_integer(&(unpacker_t){.rest = value}));
    return true;
}

static bool note_cargo(const stored_estate_t *self, tocsin_error_t *err) {
    int64_t count = 0;
    if (!scan_kind(self, STORED_TALLY, count_first_table, &count, err))
        return false;
    if (count)
        stored_estate_note(self, true, "%s are lost: %s", self->terms.cargo, count_label(count).text);
    return true;
}

static void note_parts(const stored_estate_t *self) {
    strings_t before = self->terms.parts, after = self->heir->parts;
    for (size_t i = 0; i < after.count; i++)
        if (!lists(before, after.items[i]) && !lists((strings_t){after.items, i}, after.items[i]))
            stored_estate_note(self, false, "[%s] is new, and may lack the rows from before this edit", after.items[i]);
    for (size_t i = 0; i < before.count; i++)
        if (!lists(after, before.items[i]) && !lists((strings_t){before.items, i}, before.items[i]))
            stored_estate_note(self, false, "[%s] is gone, and what it held is discarded", before.items[i]);
}

bool stored_estate_settle(const stored_estate_t *self, tocsin_error_t *err) {
    if (self->heir && self->terms.core)
        note_parts(self);
    return (self->heir || !self->terms.cargo || note_cargo(self, err)) &&
           (!self->terms.will.size || !self->plan->executor || self->plan->executor->execute(self, err));
}

typedef struct {
    text_t prefix;
    void (*visit)(void *visitor, stored_entry_t *entry);
    void *visitor;
} roll_t;

static bool visit_entry(void *roll, text_t key, text_t value, tocsin_error_t *err) {
    (void)err;
    const roll_t *self = roll;
    size_t start = self->prefix.size + PLACE_SIZE;
    if (key.size < start || !store_key_has_prefix(key, self->prefix))
        return true;
    stored_entry_t entry = {(uint8_t)key.data[start - 1], text_after(key, start), {.rest = value}};
    unpack_skip(&entry.fields); // Its routing,
    unpack_skip(&entry.fields); // and its deadline.
    self->visit(self->visitor, &entry);
    return true;
}

static bool visit_undone(void *roll, text_t key, text_t value, tocsin_error_t *err) {
    for (unpacker_t in = {.rest = value}; in.rest.size && !in.failed;) {
        key = unpack_bytes(&in);
        if (!unpack_nil(&in))
            visit_entry(roll, key, unpack_bytes(&in), err);
    }
    return true;
}

bool stored_estate_each(const stored_estate_t *self, void (*visit)(void *visitor, stored_entry_t *entry), void *visitor,
                        tocsin_error_t *err) {
    buffer_t prefix = {0};
    stored_key(&prefix, self->name, STORED_ENTRY);
    roll_t roll = {buffer_text(&prefix), visit, visitor};
    bool ok = scan_kind(self, STORED_ENTRY, visit_entry, &roll, err) &&
              scan_kind(self, STORED_UNDO, visit_undone, &roll, err);
    buffer_free(&prefix);
    return ok;
}

static bool take_later(void *watermark_p, text_t key, text_t value, tocsin_error_t *err) {
    (void)key, (void)err;
    *(int64_t *)watermark_p = time_max(*(int64_t *)watermark_p, unpack_integer(&(unpacker_t){.rest = value}));
    return true;
}

bool stored_estate_watermark(const stored_estate_t *self, int64_t *watermark_p, tocsin_error_t *err) {
    *watermark_p = TIME_MIN;
    return scan_kind(self, STORED_WATERMARK, take_later, watermark_p, err);
}
