#include "runtime/state/stored.h"

#include "runtime/log.h"
#include "runtime/pack.h"
#include "runtime/state/stored_terms.h"
#include "runtime/text/suggest.h"

#include <inttypes.h>

// The job's own keys begin with a NUL, which no node's name does.
#define FORMAT_KEY TEXT("\0format")
#define EPOCH_KEY TEXT("\0epoch")
// A node's name follows. These keys let the nodes be listed without a scan of their entries.
#define CATALOG_PREFIX TEXT("\0node:")

// So that two signatures and the remedy fit in one message.
enum { SHOWN_SIZE = 280, SHOWN_BEFORE_DIFFERENCE = 100 };

typedef struct {
    const char *name;
    const char *owner;
    const char *signature; // May be NULL.
    stored_terms_t terms;
    stored_notes_t notes;
} stored_node_t;

typedef struct {
    store_t *store;
    const plan_t *plan;
    strings_t reset;
    arena_t arena;
    stored_node_t *nodes;
    size_t node_count;
    buffer_t key;
    buffer_t value;
    batch_t batch;
} adoption_t;

static void put_number(batch_t *batch, text_t key, int64_t number) {
    buffer_t value = {0};
    pack_integer(&value, number);
    batch_put(batch, key, buffer_text(&value));
    buffer_free(&value);
}

void stored_seal(batch_t *batch, uint64_t epoch) {
    put_number(batch, EPOCH_KEY, (int64_t)epoch);
}

static bool damaged(tocsin_error_t *err, const char *what) {
    return tocsin_error_set(err, TOCSIN_ERROR_STATE, "the checkpoint is damaged: its %s cannot be read", what);
}

static bool read_number(adoption_t *self, text_t key, int64_t *number_p, tocsin_error_t *err) {
    bool found = false;
    if (!self->store->get(self->store, key, &self->value, &found, err))
        return false;
    unpacker_t in = {.rest = buffer_text(&self->value)};
    *number_p = unpack_integer(&in);
    return (found && !in.failed && *number_p >= 0) || damaged(err, key.data + 1);
}

static bool refuse_any_key(void *self, text_t key, text_t value, tocsin_error_t *err) {
    (void)self;
    (void)key;
    (void)value;
    return damaged(err, "format");
}

static bool read_header(adoption_t *self, int64_t *epoch_p, tocsin_error_t *err) {
    bool has_format = false;
    if (!self->store->get(self->store, FORMAT_KEY, &self->value, &has_format, err))
        return false;
    if (!has_format) {
        put_number(&self->batch, FORMAT_KEY, STORED_FORMAT);
        stored_seal(&self->batch, 0);
        // Only a store with no key at all is new.
        return self->store->scan(self->store, TEXT(""), refuse_any_key, NULL, err);
    }
    int64_t format = 0;
    if (!read_number(self, FORMAT_KEY, &format, err))
        return false;
    if (format > STORED_FORMAT)
        return tocsin_error_set(err, TOCSIN_ERROR_STATE,
                                "the checkpoint has format %" PRId64
                                ", from a newer release; this one reads format %d. Upgrade to resume from it",
                                format, STORED_FORMAT);
    return format == STORED_FORMAT ? read_number(self, EPOCH_KEY, epoch_p, err) : damaged(err, "format");
}

static bool read_node(void *context, text_t key, text_t value, tocsin_error_t *err) {
    (void)value;
    adoption_t *self = context;
    stored_node_t node = {.name = arena_string(&self->arena, text_after(key, CATALOG_PREFIX.size))};
    bool found = false;
    stored_key(&self->key, node.name, STORED_SIGNATURE);
    if (!self->store->get(self->store, buffer_text(&self->key), &self->value, &found, err))
        return false;
    unpacker_t in = {.rest = buffer_text(&self->value)};
    text_t owner = unpack_string(&in);
    bool is_signed = !unpack_nil(&in);
    text_t signature = is_signed ? unpack_string(&in) : TEXT("");
    if (!found || in.failed)
        return damaged(err, arena_printf(&self->arena, "signature of '%s'", node.name));
    node.owner = arena_string(&self->arena, owner);
    node.signature = is_signed ? arena_string(&self->arena, signature) : NULL;
    self->nodes = arena_grow(&self->arena, self->nodes, self->node_count, sizeof *self->nodes);
    self->nodes[self->node_count++] = node;
    return stored_terms_read(self->store, node.name, &self->arena, &self->nodes[self->node_count - 1].terms, err);
}

static const stored_node_t *find_stored(const adoption_t *self, const char *name) {
    for (size_t i = 0; i < self->node_count; i++) {
        if (strcmp(self->nodes[i].name, name) == 0)
            return &self->nodes[i];
    }
    return NULL;
}

static const plan_node_t *find_planned(const adoption_t *self, const char *name) {
    for (size_t i = 0; i < self->plan->node_count; i++) {
        if (strcmp(self->plan->nodes[i]->name, name) == 0)
            return self->plan->nodes[i];
    }
    return NULL;
}

static bool is_reset(const adoption_t *self, const char *owner) {
    for (size_t i = 0; i < self->reset.count; i++) {
        if (strcmp(self->reset.items[i], owner) == 0)
            return true;
    }
    return false;
}

static bool check_reset_name(const adoption_t *self, const char *name, tocsin_error_t *err) {
    suggestion_t suggestion = {.typed = text_of(name)};
    size_t planned = self->plan->node_count;
    for (size_t i = 0; i < planned + self->node_count; i++) {
        const char *owner = i < planned ? self->plan->nodes[i]->owner : self->nodes[i - planned].owner;
        if (strcmp(owner, name) == 0)
            return true;
        suggestion_offer(&suggestion, owner);
    }
    if (suggestion.nearest)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "--reset-state: there is no node '%s'; did you mean '%s'?",
                                name, suggestion.nearest);
    return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "--reset-state: there is no node '%s'", name);
}

// The signature that would take over from a stored node's and cannot, or NULL. An owner that trades one stateful
// operator for another has changed its state's shape too, though the two have different names.
static const char *conflict_of(const adoption_t *self, const stored_node_t *stored) {
    if (!stored->signature || is_reset(self, stored->owner))
        return NULL;
    const plan_node_t *node = find_planned(self, stored->name);
    if (node && !node->signature)
        return "no state";
    if (node && node->core && stored->terms.core)
        return stored_terms_allow(&stored->terms, node) ? NULL : node->signature;
    if (node)
        return strcmp(node->signature, stored->signature) != 0 ? node->signature : NULL;
    for (size_t i = 0; i < self->plan->node_count; i++) {
        node = self->plan->nodes[i];
        if (node->signature && strcmp(node->owner, stored->owner) == 0 && !find_stored(self, node->name))
            return node->signature;
    }
    return NULL;
}

static size_t character_start(const char *string, size_t at) {
    while (at > 0 && ((unsigned char)string[at] & 0xc0) == 0x80)
        at--;
    return at;
}

// The signature, or if it is long the part around its first difference from the other.
static const char *excerpt(adoption_t *self, const char *signature, const char *other) {
    size_t size = strlen(signature);
    if (size <= SHOWN_SIZE)
        return signature;
    size_t same = 0;
    while (same < size && signature[same] == other[same])
        same++;
    size_t start = character_start(signature, same > SHOWN_BEFORE_DIFFERENCE ? same - SHOWN_BEFORE_DIFFERENCE : 0);
    size_t end = size - start > SHOWN_SIZE ? character_start(signature, start + SHOWN_SIZE) : size;
    return arena_printf(&self->arena, "%s%.*s%s", start ? "..." : "", (int)(end - start), signature + start,
                        end < size ? "..." : "");
}

// Explains the first conflict, and offers to reset every owner that has one.
static bool check_signatures(adoption_t *self, tocsin_error_t *err) {
    const stored_node_t *first = NULL;
    const char *last_owner = "";
    const char *flags = "";
    for (size_t i = 0; i < self->node_count; i++) {
        const stored_node_t *stored = &self->nodes[i];
        if (!conflict_of(self, stored) || strcmp(stored->owner, last_owner) == 0)
            continue;
        first = first ? first : stored;
        last_owner = stored->owner;
        flags = arena_printf(&self->arena, "%s --reset-state %s", flags, stored->owner);
    }
    if (!first)
        return true;
    const char *wanted = conflict_of(self, first);
    return tocsin_error_set(err, TOCSIN_ERROR_STATE,
                            "the stored state of '%s' does not fit this topology: it was [%s] and is now [%s]. "
                            "Nothing was altered. Undo the edit, or discard that state with%s",
                            first->owner, excerpt(self, first->signature, wanted),
                            excerpt(self, wanted, first->signature), flags);
}

static bool delete_key(void *batch, text_t key, text_t value, tocsin_error_t *err) {
    (void)value;
    (void)err;
    batch_delete(batch, key);
    return true;
}

static text_t catalog_key(adoption_t *self, const char *name) {
    self->key.size = 0;
    buffer_append_text(&self->key, CATALOG_PREFIX);
    buffer_append_string(&self->key, name);
    return buffer_text(&self->key);
}

// A position in a repartition topic outlives a reset: other nodes may read the topic, and would get rows again.
static bool is_discarded(const adoption_t *self, const stored_node_t *stored) {
    const plan_node_t *planned = find_planned(self, stored->name);
    return !planned || (is_reset(self, stored->owner) && !(planned->traits & OPERATOR_RELAYS));
}

static bool discard(adoption_t *self, const char *name, tocsin_error_t *err) {
    batch_delete(&self->batch, catalog_key(self, name));
    return self->store->scan(self->store, (text_t){name, strlen(name) + 1}, delete_key, &self->batch, err);
}

// A node with no signature is recorded too: it may store a watermark or a position, which must go when it does.
static void record(adoption_t *self, const plan_node_t *node) {
    const stored_node_t *stored = find_stored(self, node->name);
    bool is_kept = stored && !is_discarded(self, stored);
    stored_terms_record(self->plan, node, is_kept ? &stored->terms : &(stored_terms_t){0}, &self->batch);
    if (is_kept && (!node->signature || (stored->signature && strcmp(stored->signature, node->signature) == 0)))
        return;
    batch_put(&self->batch, catalog_key(self, node->name), TEXT(""));
    self->value.size = 0;
    pack_string(&self->value, text_of(node->owner));
    if (node->signature)
        pack_string(&self->value, text_of(node->signature));
    else
        pack_nil(&self->value);
    stored_key(&self->key, node->name, STORED_SIGNATURE);
    batch_put(&self->batch, buffer_text(&self->key), buffer_text(&self->value));
}

static bool read_catalog(adoption_t *self, int64_t *epoch_p, tocsin_error_t *err) {
    return read_header(self, epoch_p, err) && self->store->scan(self->store, CATALOG_PREFIX, read_node, self, err);
}

static bool check(adoption_t *self, int64_t *epoch_p, tocsin_error_t *err) {
    if (!read_catalog(self, epoch_p, err))
        return false;
    for (size_t i = 0; i < self->reset.count; i++) {
        if (!check_reset_name(self, self->reset.items[i], err))
            return false;
    }
    return check_signatures(self, err);
}

// After the discards in the batch, since a sink that is reset may be left rows too.
static bool settle_estates(adoption_t *self, arena_t *arena, tocsin_error_t *err) {
    for (stored_node_t *stored = self->nodes; stored && stored < self->nodes + self->node_count; stored++) {
        const stored_estate_t estate = {.store = self->store,
                                        .plan = self->plan,
                                        .name = stored->name,
                                        .owner = stored->owner,
                                        .terms = stored->terms,
                                        .heir = is_discarded(self, stored) ? NULL : find_planned(self, stored->name),
                                        .is_reset = is_reset(self, stored->owner),
                                        .batch = &self->batch,
                                        .arena = arena,
                                        .notes = &stored->notes};
        if (!conflict_of(self, stored) && !stored_estate_settle(&estate, err))
            return false;
    }
    return true;
}

static bool apply(adoption_t *self, tocsin_error_t *err) {
    for (size_t i = 0; i < self->node_count; i++) {
        if (is_discarded(self, &self->nodes[i]) && !discard(self, self->nodes[i].name, err))
            return false;
    }
    for (size_t i = 0; i < self->plan->node_count; i++)
        record(self, self->plan->nodes[i]);
    if (!settle_estates(self, &self->arena, err))
        return false;
    if (self->batch.count && !self->store->write(self->store, &self->batch, err))
        return false;
    for (size_t i = 0; i < self->node_count; i++) {
        const stored_node_t *stored = &self->nodes[i];
        if (stored->signature && is_discarded(self, stored))
            log_write(LOG_LEVEL_INFO, stored->owner, "discarded its stored state (%s), %s", stored->name,
                      is_reset(self, stored->owner) ? "as asked" : "which the topology no longer uses");
        for (size_t j = 0; j < stored->notes.count; j++)
            log_write(stored->notes.items[j].is_warning ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, stored->owner, "%s",
                      stored->notes.items[j].text);
    }
    return true;
}

static void adoption_free(adoption_t *self) {
    batch_free(&self->batch);
    buffer_free(&self->key);
    buffer_free(&self->value);
    arena_free(&self->arena);
}

bool stored_adopt(store_t *store, const plan_t *plan, strings_t reset, uint64_t *epoch_p, tocsin_error_t *err) {
    adoption_t self = {.store = store, .plan = plan, .reset = reset};
    int64_t epoch = 0;
    bool ok = check(&self, &epoch, err) && apply(&self, err);
    *epoch_p = (uint64_t)epoch;
    adoption_free(&self);
    return ok;
}

bool stored_check(store_t *store, const plan_t *plan, strings_t reset, tocsin_error_t *err) {
    adoption_t self = {.store = store, .plan = plan, .reset = reset};
    bool ok = check(&self, &(int64_t){0}, err);
    adoption_free(&self);
    return ok;
}

static void add_verdict(stored_verdicts_t *verdicts, arena_t *arena, stored_verdict_t verdict) {
    verdicts->items = arena_grow(arena, verdicts->items, verdicts->count, sizeof verdict);
    verdicts->items[verdicts->count++] = verdict;
}

static stored_verdict_t judge_stored(const adoption_t *self, const stored_node_t *stored, arena_t *arena) {
    stored_verdict_t verdict = {.owner = arena_string(arena, text_of(stored->owner)),
                                .name = arena_string(arena, text_of(stored->name)),
                                .stored = arena_string(arena, text_of(stored->signature)),
                                .planned = conflict_of(self, stored),
                                .notes = stored->notes};
    verdict.fate = verdict.planned ? FATE_REFUSED : is_discarded(self, stored) ? FATE_DISCARDED : FATE_KEPT;
    if (verdict.fate == FATE_KEPT)
        verdict.planned = find_planned(self, stored->name)->signature;
    return verdict;
}

static void list_verdicts(const adoption_t *self, arena_t *arena, stored_verdicts_t *verdicts) {
    for (size_t i = 0; i < self->node_count; i++)
        if (self->nodes[i].signature)
            add_verdict(verdicts, arena, judge_stored(self, &self->nodes[i], arena));
    for (size_t i = 0; i < self->plan->node_count; i++) {
        const plan_node_t *node = self->plan->nodes[i];
        const stored_node_t *stored = find_stored(self, node->name);
        if (node->signature && !(stored && stored->signature))
            add_verdict(verdicts, arena,
                        (stored_verdict_t){node->owner, node->name, FATE_NEW, .planned = node->signature});
    }
}

bool stored_judge(store_t *store, const plan_t *plan, arena_t *arena, stored_verdicts_t *verdicts,
                  tocsin_error_t *err) {
    adoption_t self = {.store = store, .plan = plan};
    int64_t epoch = 0;
    *verdicts = (stored_verdicts_t){0};
    bool is_read = read_catalog(&self, &epoch, err) && settle_estates(&self, arena, err);
    if (is_read)
        list_verdicts(&self, arena, verdicts);
    bool ok = is_read && check_signatures(&self, err);
    adoption_free(&self);
    return ok;
}
