#include "operators/lake/sink/shelf_thread.h"
#include "operators/lake/sink/spools.h"
#include "runtime/context.h"
#include "runtime/crash_point.h"
#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/pack.h"
#include "runtime/state/tree.h"
#include "runtime/text/units.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#define WARNING_INTERVAL (30 * SECOND)

// Each segment holds a descriptor. Behind a backlog they are sealed only by size, and then not at all.
enum { STATE_FORMAT = 1, WRITE_SIZE = 64 << 10, BACKLOG = 8, MOST_SEGMENTS = 32 };
// Sorting rows into partitions takes memory for each, however small it is.
enum { MOST_SORTED_ROWS = 1000000 };

typedef struct {
    context_t *ctx;
    vitals_t *vitals;
    const lake_sink_spec_t *spec;
    const schema_t *input;
    arena_t arena;
    const char *name;
    lake_target_t target; // With its folder's full path.
    const char *spool;    // NULL where there are no checkpoints, and a segment is published as soon as it is sealed.
    int spool_descriptor;
    shelf_thread_t *shelf;

    segment_t open; // There is one if its size is not 0. It has a file once some of it has left the buffer.
    buffer_t buffer;
    extent_t open_stored, open_committed;
    int64_t roll_at;
    bool has_new_file;

    segments_t sealed;
    size_t given, stored; // How many of those are with the thread, and how many of them the last snapshot holds.
    extent_t waiting;     // All of them together.

    bool has_stored, has_ended, has_failed;
    int64_t failing_since, warned_at; // TIME_NEVER while all is well.
} lake_sink_t;

static bool succeeds(lake_sink_t *self, bool ok, const tocsin_error_t *err) {
    if (!ok) {
        self->has_failed = true;
        context_fail_with(self->ctx, err);
    }
    return ok;
}

static void account(void *state) {
    lake_sink_t *self = state;
    int64_t size = self->waiting.size + self->open.extent.size;
    vitals_set(self->vitals, VITAL_QUEUED, self->waiting.rows + self->open.extent.rows);
    vitals_set(self->vitals, VITAL_QUEUED_BYTES, size);
    bool is_full = self->sealed.count >= MOST_SEGMENTS || (self->sealed.count && size >= self->spec->max_pending);
    // Where only an epoch can make room, the rows ahead of its marker are taken in over the bound. So too at a stop.
    context_set_congested(self->ctx, is_full && !context_is_paused(self->ctx) &&
                                         (self->given || !context_expects_marker(self->ctx)));
    bool wants_epoch = self->stored < self->sealed.count && (!self->spec->replaces || is_full);
    context_set_staging(self->ctx, (wants_epoch ? STAGING_WANTS_EPOCH : 0) | (self->has_stored ? STAGING_STORED : 0) |
                                       (self->stored ? STAGING_PUBLISHING : 0));
}

// Segments

static void begin_segment(lake_sink_t *self) {
    // The time, so that files sort in the order of their rows from one run to the next.
    self->open.number = time_max(self->open.number + 1, clock_read(CLOCK_REALTIME));
    segment_write_head(&self->target, self->open.replaces, &self->buffer);
    self->open.extent.size = (int64_t)self->buffer.size;
    if (!self->spec->replaces) {
        self->roll_at = time_add(context_now(self->ctx), self->spec->roll_after);
        context_wake_at(self->ctx, self->roll_at);
    }
}

static bool write_buffer(lake_sink_t *self) {
    tocsin_error_t err;
    self->has_new_file |= self->open.descriptor < 0;
    bool ok =
        !self->has_failed && succeeds(self,
                                      (self->open.descriptor >= 0 || segment_create(&self->open, self->spool, &err)) &&
                                          segment_append(&self->open, buffer_text(&self->buffer), &err),
                                      &err);
    self->buffer.size = 0;
    crash_point("lake-spooled");
    return ok;
}

static void count_waiting(lake_sink_t *self, const segment_t *segment, int64_t sign) {
    self->waiting.size += sign * segment->extent.size;
    self->waiting.rows += sign * segment->extent.rows;
}

static void forget_sealed(lake_sink_t *self, size_t index) {
    count_waiting(self, &self->sealed.items[index], -1);
    vitals_add(self->vitals, VITAL_OUT, self->sealed.items[index].extent.rows);
    segments_remove(&self->sealed, index);
}

static void give_stored(lake_sink_t *self) {
    tocsin_error_t err;
    for (; self->given < self->stored; self->given++) {
        const segment_t *segment = &self->sealed.items[self->given];
        if (!succeeds(self, segment_note_committed(segment, segment->extent, &err), &err))
            return;
        shelf_thread_give(self->shelf, *segment);
    }
}

static void seal(lake_sink_t *self) {
    if (!self->open.extent.size || !write_buffer(self))
        return;
    segments_add(&self->sealed, self->open);
    count_waiting(self, &self->open, 1);
    self->open.descriptor = -1;
    self->open.extent = self->open_stored = self->open_committed = (extent_t){0};
    self->roll_at = TIME_NEVER;
    if (!self->spool) {
        self->stored = self->sealed.count;
        give_stored(self);
    }
}

static void take_row(void *state, size_t port, const record_t *record) {
    (void)port;
    lake_sink_t *self = state;
    if (!self->open.extent.size)
        begin_segment(self);
    size_t before = self->buffer.size;
    pack_array(&self->buffer, self->target.schema->field_count);
    for (size_t i = 0; i < self->input->field_count; i++)
        if (!self->input->fields[i].hidden)
            pack_value(&self->buffer, self->input->fields[i].type, record->values[i]);
    self->open.extent.size += (int64_t)(self->buffer.size - before);
    self->open.extent.rows++;
    bool is_large = self->open.extent.size >= self->spec->roll_size ||
                    (self->open.extent.rows >= MOST_SORTED_ROWS && self->target.partition_by.count);
    if (is_large && !self->spec->replaces && self->sealed.count < MOST_SEGMENTS)
        seal(self);
    else if (self->buffer.size >= WRITE_SIZE)
        write_buffer(self);
    else
        return;
    account(self);
}

static void take_notice(void *state, const notice_t *notice) {
    lake_sink_t *self = state;
    if (notice->kind != NOTICE_TABLE || !self->spec->replaces)
        return;
    if (self->stored < self->sealed.count) {
        segment_remove(&self->sealed.items[self->stored], self->spool);
        forget_sealed(self, self->stored);
    }
    if (!self->open.extent.size)
        begin_segment(self);
    seal(self);
    account(self);
}

static void end_input(void *state) {
    lake_sink_t *self = state;
    self->has_ended = true;
    context_wake_at(self->ctx, TIME_MIN);
}

static void report_failure(lake_sink_t *self, const tocsin_error_t *failure, int64_t now) {
    vitals_set(self->vitals, VITAL_DISCONNECTED, failure->code != TOCSIN_OK);
    if (failure->code == TOCSIN_OK) {
        if (self->failing_since != TIME_NEVER)
            log_write(LOG_LEVEL_INFO, self->name, "writing to %s again", self->spec->target.folder);
        self->failing_since = self->warned_at = TIME_NEVER;
        return;
    }
    self->failing_since = time_min(self->failing_since, now);
    const host_t *host = context_host(self->ctx);
    bool is_finite = self->has_ended || host->takes_backlog_only;
    if (is_finite && self->given && now - self->failing_since >= host->plan->drain_timeout) {
        context_fail(self->ctx, "%s", failure->message);
    } else if (self->warned_at == TIME_NEVER || now - self->warned_at >= WARNING_INTERVAL) {
        self->warned_at = now;
        log_write(LOG_LEVEL_WARNING, self->name, "%s; up to %s of rows will wait while it tries again",
                  failure->message, size_label(self->spec->max_pending).text);
    }
}

static void hear_shelf(lake_sink_t *self, shelf_news_t *news) {
    shelf_thread_hear(self->shelf, news);
    for (size_t i = 0; i < news->finished; i++)
        forget_sealed(self, 0);
    self->given -= news->finished;
    self->stored -= news->finished;
}

static void poll_sink(void *state) {
    lake_sink_t *self = state;
    shelf_news_t news;
    hear_shelf(self, &news);
    int64_t now = context_now(self->ctx);
    report_failure(self, &news.failure, now);
    if (now >= self->roll_at && self->sealed.count < BACKLOG)
        seal(self);
    context_wake_at(self->ctx, now < self->roll_at ? self->roll_at : TIME_NEVER);
    account(self);
}

// Epochs

static void save_segment(const segment_t *segment, buffer_t *out) {
    pack_integer(out, (int64_t)segment->writer);
    pack_integer(out, segment->number);
    pack_integer(out, segment->extent.size);
    pack_integer(out, segment->extent.rows);
}

static bool is_closing(const lake_sink_t *self) {
    // A job that takes only its backlog tells its sinks nothing, but goes on with epochs while they store rows.
    return self->has_ended || context_is_stopping(self->ctx) ||
           (context_host(self->ctx)->takes_backlog_only && self->open.extent.size == self->open_stored.size);
}

static void snapshot_sink(void *state, buffer_t *out) {
    lake_sink_t *self = state;
    bool appends = !self->spec->replaces;
    if (appends && is_closing(self))
        seal(self);
    if (appends && self->open.extent.size > self->open_stored.size && write_buffer(self)) {
        self->open_stored = self->open.extent;
        context_sync(self->ctx, self->open.descriptor);
    }
    for (; self->stored < self->sealed.count; self->stored++)
        context_sync(self->ctx, self->sealed.items[self->stored].descriptor);
    self->has_stored = self->stored || self->open_stored.size;
    account(self);
    if (!self->spool)
        return;
    if (self->has_new_file)
        context_sync(self->ctx, self->spool_descriptor);
    self->has_new_file = false;
    pack_integer(out, STATE_FORMAT);
    for (size_t i = 0; i < self->stored; i++)
        save_segment(&self->sealed.items[i], out);
    if (self->open_stored.size)
        save_segment(&self->open, out);
}

static void commit_sink(void *state) {
    lake_sink_t *self = state;
    if (self->has_stored)
        crash_point("lake-committed");
    tocsin_error_t err;
    if (self->open_stored.size > self->open_committed.size &&
        succeeds(self, segment_note_committed(&self->open, self->open_stored, &err), &err))
        self->open_committed = self->open_stored;
    give_stored(self);
    account(self);
}

// Opening and closing

static bool recover(lake_sink_t *self, tocsin_error_t *err) {
    unpacker_t in = {.rest = context_restored(self->ctx)};
    in.failed = in.rest.size && unpack_integer(&in) != STATE_FORMAT;
    segments_t stored = {0};
    int64_t rows = 0;
    while (in.rest.size && !in.failed) {
        segment_t segment = {.writer = (uint64_t)unpack_integer(&in)};
        segment.number = unpack_integer(&in);
        segment.extent.size = unpack_integer(&in);
        rows += segment.extent.rows = unpack_integer(&in);
        segments_add(&stored, segment);
    }
    if (rows && access(self->spool, F_OK) != 0)
        log_write(LOG_LEVEL_WARNING, self->name,
                  "%s rows were waiting in a spool that a savepoint does not hold; unless the job that saved it went "
                  "on to publish them, copy that job's %s here",
                  count_label(rows).text, strrchr(self->spool, '/') + 1);
    bool ok = (!in.failed ||
               tocsin_error_set(err, TOCSIN_ERROR_STATE, "its stored position is damaged, or from a newer release")) &&
              tree_make(self->spool, err) && segments_recover(&self->sealed, self->spool, stored, err);
    free(stored.items);
    self->stored = self->sealed.count;
    for (size_t i = 0; i < self->sealed.count; i++) {
        count_waiting(self, &self->sealed.items[i], 1);
        self->open.number = self->sealed.items[i].number;
    }
    self->spool_descriptor = ok ? spools_hold(self->spool) : -1;
    spools_report_strays(context_host(self->ctx), self->name);
    return ok && (self->spool_descriptor >= 0 || tocsin_error_system(err, "cannot open %s", self->spool));
}

// A reload is closing it, and no instance will find its spool.
static void publish_last_rows(lake_sink_t *self) {
    if (!self->spec->replaces && (!self->spool || self->open.extent.size == self->open_committed.size)) {
        bool is_all_committed = self->given == self->sealed.count;
        seal(self);
        self->stored = is_all_committed ? self->sealed.count : self->given;
        give_stored(self);
    }
    shelf_thread_wait(self->shelf, context_host(self->ctx)->plan->drain_timeout);
    hear_shelf(self, &(shelf_news_t){0});
}

static void report_unpublished(lake_sink_t *self, int64_t given_rows) {
    int64_t rows = given_rows + (self->spool ? self->open_committed.rows : self->open.extent.rows);
    if (!rows)
        return;
    if (!self->spool) {
        vitals_add(self->vitals, VITAL_DROPPED, rows);
        log_write(LOG_LEVEL_WARNING, self->name, "%s %s not written, and with no [checkpoint] %s lost",
                  count_label(rows).text, rows == 1 ? "row was" : "rows were", rows == 1 ? "it is" : "they are");
    } else if (!context_is_handed_on(self->ctx)) {
        log_write(LOG_LEVEL_WARNING, self->name, "%s %s in %s for this sink's next run", count_label(rows).text,
                  rows == 1 ? "row waits" : "rows wait", self->spool);
    }
}

static void close_sink(void *state) {
    lake_sink_t *self = state;
    bool has_heir = self->spool && context_is_handed_on(self->ctx);
    if (self->shelf && context_is_frozen(self->ctx) && !has_heir)
        publish_last_rows(self);
    report_unpublished(self, shelf_thread_destroy(&self->shelf));
    for (size_t i = self->given; i < self->sealed.count; i++)
        close(self->sealed.items[i].descriptor);
    if (self->open.descriptor >= 0)
        close(self->open.descriptor);
    if (self->spool_descriptor >= 0)
        close(self->spool_descriptor);
    free(self->sealed.items);
    buffer_free(&self->buffer);
    arena_free(&self->arena);
    free(self);
}

static const char *full_path(arena_t *arena, const char *path) {
    char here[PATH_MAX];
    return *path != '/' && getcwd(here, sizeof here) ? arena_printf(arena, "%s/%s", here, path) : path;
}

static void *open_sink(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    const lake_sink_spec_t *spec = node->config;
    lake_sink_t *self = memory_zalloc(1, sizeof *self);
    *self = (lake_sink_t){.ctx = ctx,
                          .vitals = context_vitals(ctx),
                          .spec = spec,
                          .input = plan_input_schema(node->inputs),
                          .name = node->owner,
                          .target = spec->target,
                          .spool_descriptor = -1,
                          .open = {.descriptor = -1, .replaces = spec->replaces},
                          .roll_at = TIME_NEVER,
                          .failing_since = TIME_NEVER,
                          .warned_at = TIME_NEVER};
    self->target.folder = full_path(&self->arena, spec->target.folder);
    self->spool = spools_name(context_host(ctx), node->owner, &self->arena);
    bool ok = (getentropy(&self->open.writer, sizeof self->open.writer) == 0 ||
               tocsin_error_system(err, "cannot choose a name for its files")) &&
              (!self->spool || recover(self, err)) &&
              (self->shelf = shelf_thread_new(self->name, &self->target, spec->replaces, self->spool, err));
    if (!ok) {
        close_sink(self);
        return NULL;
    }
    give_stored(self);
    context_watch(ctx, shelf_thread_descriptor(self->shelf), POLLIN);
    return self;
}

const operator_t lake_sink_operator = {
    .name = "lake",
    .traits = OPERATOR_SINK | OPERATOR_UNHURRIED | OPERATOR_SPOOLS,
    .open = open_sink,
    .close = close_sink,
    .record = take_row,
    .notice = take_notice,
    .end = end_input,
    .poll = poll_sink,
    .flush = account,
    .snapshot = snapshot_sink,
    .committed = commit_sink,
};
