#include "operators/joins/reference.h"

#include "operators/joins/file_watch.h"
#include "operators/joins/shelf.h"
#include "operators/lake/source/tree_watch.h"
#include "operators/net/watchset.h"
#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/solo.h"
#include "runtime/text/units.h"

#include <stdio.h>
#include <stdlib.h>

// A topic may change all the time, and its loads then take no more than a quarter of it.
enum { REST_PER_LOAD = 3 };
#define LONGEST_REST (5 * SECOND)
// How often to look at a load that is waiting for a side thread.
#define LOAD_TICK (2 * MILLISECOND)

struct reference_feed {
    const reference_t *reference;
    context_t *ctx;
    file_watch_t *watch;
    tree_watch_t *trees;
    arena_t paths;
    mirror_watch_t *mirrors;
    watchset_t watches;
    bool is_stale;      // A topic has changed since the last load began.
    bool has_new_tree;  // Likewise Parquet files, or a Delta table.
    bool is_for_a_file; // The load that is under way.
    int64_t load_began_at, rested_at;
    const reference_version_t *shared; // Stands for `current`, if it is borrowed.
    reference_version_t current;
    reference_version_t next;
    solo_t *loader; // While `next` is being read.
    bool next_is_bad;
    char first_fault[256];
};

static void add_row(void *object, const record_t *record) {
    reference_version_t *self = object;
    value_t row = value_copy(self->schema, value_items(record->values, self->schema->field_count), &self->arena);
    self->rows = arena_grow(&self->arena, self->rows, self->count, sizeof *self->rows);
    self->rows[self->count++] = row.items;
}

// A table that lacks a row is as bad as one that cannot be read.
static void note_fault(void *object, const record_t *letter) {
    reference_feed_t *self = object;
    if (!self->next_is_bad)
        snprintf(self->first_fault, sizeof self->first_fault, "%.*s", TEXT_ARGS(value_as_text(letter->values[3])));
    self->next_is_bad = true;
}

static void drop_next(reference_feed_t *self) {
    solo_destroy(&self->loader);
    arena_free(&self->next.arena);
    self->next = (reference_version_t){.schema = self->reference->result->schema};
    self->next_is_bad = false;
}

static bool begin_loading(reference_feed_t *self, tocsin_error_t *err) {
    drop_next(self);
    self->is_stale = self->has_new_tree = false;
    self->load_began_at = clock_read(CLOCK_MONOTONIC);
    const plan_t *plan = self->reference->plan;
    self->loader = solo_new(plan);
    self->loader->host.is_quiet = true;
    chain_outlet(self->loader->chain, self->reference->result, false, (receiver_t){&self->next, .record = add_row});
    for (size_t i = 0; i < plan->node_count; i++)
        chain_outlet(self->loader->chain, plan->nodes[i], true, (receiver_t){self, .record = note_fault});
    return solo_open(self->loader, err);
}

static void add_table(reference_version_t *self, const char *name, int64_t rows, int64_t now) {
    self->tables = arena_grow(&self->arena, self->tables, self->table_count, sizeof *self->tables);
    self->tables[self->table_count++] = (table_status_t){.name = name, .rows = rows, .loaded_at = now};
}

// The loader's own operators may have loaded further tables.
static void list_tables(reference_feed_t *self) {
    const board_t *board = self->loader->host.board;
    const plan_t *plan = self->reference->plan;
    int64_t now = context_now(self->ctx);
    for (size_t i = 0; i < plan->node_count; i++)
        if (plan->nodes[i]->traits & OPERATOR_SOURCE)
            add_table(&self->next, plan->nodes[i]->owner, board_read_node(board, plan->nodes[i], VITAL_IN), now);
    table_status_t inner;
    for (size_t i = 0; inventory_read(board_inventory(board), i, &inner); i++)
        add_table(&self->next, inner.name, inner.rows, now);
}

static void report_tables(const reference_feed_t *self, const reference_version_t *version) {
    inventory_t *inventory = board_inventory(context_host(self->ctx)->board);
    for (const table_status_t *table = version->tables; table < version->tables + version->table_count; table++)
        inventory_note_loaded(inventory, self, table->name, table->rows, table->loaded_at);
}

static bool finish_loading(reference_feed_t *self, tocsin_error_t *err) {
    if (chain_failure(self->loader->chain)) {
        *err = *chain_failure(self->loader->chain);
        return false;
    }
    if (self->next_is_bad)
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "%s: %s", self->reference->name, self->first_fault);
    // A failed download leaves an empty file, and an empty threat list would miss everything in silence.
    if (self->current.count && !self->mirrors &&
        board_total(self->loader->host.board, OPERATOR_SOURCE, VITAL_BYTES_READ) == 0)
        return tocsin_error_set(err, TOCSIN_ERROR_RUN,
                                "%s: the file is empty (to empty a table, leave its header or a blank line)",
                                self->reference->name);
    list_tables(self);
    report_tables(self, &self->next);
    reference_version_t old = self->current;
    self->current = self->next;
    self->next = old;
    drop_next(self);
    return true;
}

static strings_t choose_paths(reference_feed_t *self, bool wants_trees) {
    strings_t watched = self->reference->watched;
    const char **paths = ARENA_NEW(&self->paths, const char *, watched.count + 1);
    size_t count = 0, suffix = strlen(TREE_WATCH_SUFFIX);
    for (size_t i = 0; i < watched.count; i++) {
        text_t path = text_of(watched.items[i]);
        bool is_tree = path.size > suffix && strcmp(path.data + path.size - suffix, TREE_WATCH_SUFFIX) == 0;
        if (is_tree == wants_trees)
            paths[count++] = arena_string(&self->paths, (text_t){path.data, path.size - (is_tree ? suffix : 0)});
    }
    return (strings_t){paths, count};
}

static bool watch_tables(reference_feed_t *self, tocsin_error_t *err) {
    const reference_t *reference = self->reference;
    strings_t files = choose_paths(self, false), trees = choose_paths(self, true);
    if ((files.count && !(self->watch = file_watch_new(files, err))) ||
        (trees.count && !(self->trees = tree_watch_new(trees, err))) ||
        (reference->mirrors.count && !(self->mirrors = mirror_watch_new(reference->mirrors, self->ctx, err))))
        return false;
    if (!self->mirrors && !self->trees) {
        context_watch(self->ctx, self->watch ? file_watch_descriptor(self->watch) : -1, POLLIN);
        return true;
    }
    bool ok = watchset_open(&self->watches, err) &&
              (!self->mirrors || watchset_add(&self->watches, mirror_watch_descriptor(self->mirrors), err)) &&
              (!self->trees || watchset_add(&self->watches, tree_watch_descriptor(self->trees), err)) &&
              (!self->watch || watchset_add(&self->watches, file_watch_descriptor(self->watch), err));
    if (ok)
        context_watch(self->ctx, self->watches.descriptor, POLLIN);
    return ok;
}

static bool load_at_once(reference_feed_t *self, tocsin_error_t *err) {
    bool ok = begin_loading(self, err);
    while (ok && solo_step(self->loader, SECOND))
        continue;
    return ok && finish_loading(self, err);
}

static bool load_for_shelf(void *object, reference_version_t *version, tocsin_error_t *err) {
    reference_feed_t *self = object;
    bool ok = load_at_once(self, err);
    *version = self->current;
    self->current = (reference_version_t){0};
    return ok;
}

static bool borrow(reference_feed_t *self, tocsin_error_t *err) {
    if ((self->shared = shelf_borrow(self->reference, load_for_shelf, self, err)))
        report_tables(self, self->shared);
    return self->shared != NULL;
}

reference_feed_t *reference_feed_new(const reference_t *reference, context_t *ctx, tocsin_error_t *err) {
    reference_feed_t *self = memory_alloc(sizeof *self);
    *self = (reference_feed_t){.reference = reference, .ctx = ctx};
    bool shares = context_host(ctx)->shard && !reference->watched.count && !reference->mirrors.count;
    // The watch comes first, so that no change falls between it and the load.
    if (!watch_tables(self, err) || !(shares ? borrow(self, err) : load_at_once(self, err)))
        reference_feed_destroy(&self);
    return self;
}

void reference_feed_destroy(reference_feed_t **self_p) {
    reference_feed_t *self = *self_p;
    if (!self)
        return;
    drop_next(self);
    arena_free(&self->current.arena);
    if (self->shared)
        shelf_give_back(self->reference);
    file_watch_destroy(&self->watch);
    tree_watch_destroy(&self->trees);
    arena_free(&self->paths);
    mirror_watch_destroy(&self->mirrors);
    watchset_close(&self->watches);
    free(self);
    *self_p = NULL;
}

reference_rows_t reference_feed_rows(const reference_feed_t *self) {
    const reference_version_t *version = self->shared ? self->shared : &self->current;
    return (reference_rows_t){version->rows, version->count};
}

static bool keep_old_version(reference_feed_t *self, const tocsin_error_t *err) {
    drop_next(self);
    inventory_note_refused(board_inventory(context_host(self->ctx)->board), self);
    if (context_lane(self->ctx).index == 0) {
        buffer_t message = {0};
        buffer_printf(&message, "%s; keeping the old version of the table", err->message);
        context_reject(self->ctx, REJECT_DECODE, buffer_string(&message), NULL, TEXT(""));
        buffer_free(&message);
    }
    return false;
}

// A changed file spoils the load that is under way. A changed topic or tree does not, and waits for its end.
static bool is_load_due(reference_feed_t *self) {
    bool has_new_file = self->watch && file_watch_take_change(self->watch);
    self->has_new_tree |= self->trees && tree_watch_take_change(self->trees);
    self->is_stale |= (self->mirrors && mirror_watch_take_change(self->mirrors)) || self->has_new_tree;
    bool is_due = has_new_file || (self->is_stale && !self->loader && clock_read(CLOCK_MONOTONIC) >= self->rested_at);
    self->is_for_a_file = is_due ? has_new_file || self->has_new_tree : self->is_for_a_file;
    return is_due;
}

static bool continue_loading(reference_feed_t *self) {
    tocsin_error_t err;
    if (is_load_due(self) && !begin_loading(self, &err))
        return keep_old_version(self, &err);
    if (!self->loader)
        return false;
    if (solo_step(self->loader, 0)) {
        bool is_waiting = !context_host(self->ctx)->virtual_time && chain_next_wake(self->loader->chain) == TIME_NEVER;
        context_wake_at(self->ctx, is_waiting ? context_now(self->ctx) + LOAD_TICK : TIME_MIN);
        return false;
    }
    int64_t now = clock_read(CLOCK_MONOTONIC);
    self->rested_at = now + time_min(REST_PER_LOAD * (now - self->load_began_at), LONGEST_REST);
    if (!finish_loading(self, &err))
        return keep_old_version(self, &err);
    if (self->is_for_a_file && context_lane(self->ctx).index == 0)
        log_write(LOG_LEVEL_INFO, self->reference->name, "reloaded, %s %s",
                  count_label((int64_t)self->current.count).text, self->current.count == 1 ? "row" : "rows");
    return true;
}

bool reference_feed_poll(reference_feed_t *self) {
    bool is_new = continue_loading(self);
    if (self->mirrors || self->trees)
        watchset_ring_at(&self->watches, self->is_stale && !self->loader ? self->rested_at : TIME_NEVER);
    return is_new;
}
