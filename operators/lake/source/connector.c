// The actor's side of a Parquet or Delta source: it emits what the fetcher has made ready, and never waits for it.
#include "operators/lake/source/fetcher.h"
#include "operators/lake/source/lake.h"
#include "operators/net/ready.h"
#include "runtime/memory.h"
#include "runtime/text/render.h"
#include "runtime/thread.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    source_t *source;
    fetcher_t fetcher;
    pthread_t thread;
    bool has_thread;
    logbook_t logbook;
    track_t track;
    size_t taken; // Of the oldest crate.
    int64_t bytes_read;
} lake_source_t;

// Under the conveyor's lock, since the actor may be cancelling it.
static void dismiss_companion(fetcher_t *fetcher) {
    pthread_mutex_lock(&fetcher->conveyor.lock);
    companion_t *companion = fetcher->companion;
    fetcher->companion = NULL;
    pthread_mutex_unlock(&fetcher->conveyor.lock);
    companion_destroy(&companion);
}

static void *fetch(void *owner) {
    fetcher_t *fetcher = owner;
    bool is_delta = fetcher->spec->config->reading->format == &delta_format;
    bool ok = is_delta ? fetcher_read_delta(fetcher) : fetcher_read_parquet(fetcher);
    conveyor_flush(&fetcher->conveyor);
    dismiss_companion(fetcher);
    conveyor_set_state(&fetcher->conveyor, ok ? CONVEYOR_ENDED : CONVEYOR_FAILED);
    return NULL;
}

static void close_lake(void *state) {
    lake_source_t *self = state;
    fetcher_t *fetcher = &self->fetcher;
    if (self->has_thread) {
        conveyor_stop(&fetcher->conveyor);
        pthread_mutex_lock(&fetcher->conveyor.lock);
        if (fetcher->companion)
            companion_cancel(fetcher->companion);
        pthread_mutex_unlock(&fetcher->conveyor.lock);
        pthread_join(self->thread, NULL);
    }
    companion_destroy(&fetcher->companion);
    conveyor_close(&fetcher->conveyor);
    watcher_close(&fetcher->watcher);
    logbook_free(&fetcher->logbook);
    logbook_free(&self->logbook);
    free(self);
}

static void *open_lake(const void *config, source_t *source, unpacker_t *restored, tocsin_error_t *err) {
    lake_source_t *self = memory_zalloc(1, sizeof *self);
    self->source = source;
    fetcher_t *fetcher = &self->fetcher;
    bool is_live = source->spec->is_live, takes_backlog_only = context_host(source->ctx)->takes_backlog_only;
    *fetcher = (fetcher_t){.name = source->name,
                           .spec = source->spec,
                           .keys = config,
                           .wanted = source->wanted,
                           .takes_backlog_only = takes_backlog_only,
                           .keeps_watch = is_live && !takes_backlog_only,
                           .companion = companion_new(source->name, false),
                           .watcher.descriptor = -1};
    unpacker_t again = restored ? *restored : (unpacker_t){0};
    logbook_init(&self->logbook, restored);
    logbook_init(&fetcher->logbook, restored ? &again : NULL);
    bool ok = conveyor_open(&fetcher->conveyor, err) && !again.failed && companion_check(err) &&
              (!is_live || watcher_open(&fetcher->watcher, err));
    if (ok && !(self->has_thread = thread_start(&self->thread, fetch, fetcher)))
        ok = tocsin_error_system(err, "cannot start a thread");
    if (!ok) {
        close_lake(self);
        return NULL;
    }
    // What is written once the job has started must not be taken for old.
    if (fetcher->keys->start == FILE_START_LATEST && !self->logbook.has_begun)
        conveyor_await_news(&fetcher->conveyor);
    timeline_join(&source->timeline, &self->track, source->timeline.watermark);
    context_watch(source->ctx, fetcher->conveyor.bell, POLLIN);
    return self;
}

static void reject_row(source_t *source, const parcel_t *parcel, reject_reason_t reason, const char *error) {
    buffer_t position = {0}, raw = {0};
    buffer_printf(&position, "%s, row %" PRId64, parcel->path, parcel->number);
    if (parcel->row)
        render_json_row(source->spec->schema, parcel->row, &raw);
    source_reject(source, reason, error, buffer_string(&position), buffer_text(&raw));
    buffer_free(&position);
    buffer_free(&raw);
}

static void count_bytes(lake_source_t *self, int64_t size) {
    self->bytes_read += size;
    vitals_add(self->source->vitals, VITAL_BYTES_READ, size);
}

static void take(lake_source_t *self, const parcel_t *parcel) {
    source_t *source = self->source;
    refusal_t refusal;
    logbook_enter(&self->logbook, parcel);
    switch (parcel->kind) {
    case PARCEL_ROW:
        source_set_hidden(source, parcel->row, HIDDEN_FILE, value_text(text_of(parcel->path)));
        source_set_hidden(source, parcel->row, HIDDEN_OFFSET, value_integer(parcel->number));
        if (!source_admit(source, &self->track, parcel->row, source->now, &refusal))
            reject_row(source, parcel, refusal.reason, refusal.error);
        break;
    case PARCEL_BAD_ROW:
        reject_row(source, parcel, REJECT_DECODE, parcel->error);
        break;
    case PARCEL_BAD_FILE:
        source_reject(source, REJECT_DECODE, parcel->error, parcel->path, TEXT(""));
        count_bytes(self, parcel->number);
        break;
    case PARCEL_FILE_READ:
        count_bytes(self, parcel->number);
        break;
    case PARCEL_SNAPSHOT:
        // A table with no files is still not an empty download, which a reload refuses.
        vitals_add(source->vitals, VITAL_BYTES_READ, 1);
        break;
    case PARCEL_SKIPPED_VERSION:
        vitals_add(source->vitals, VITAL_DROPPED, 1);
        break;
    default:
        break;
    }
}

static bool poll_lake(void *state) {
    lake_source_t *self = state;
    source_t *source = self->source;
    fetcher_t *fetcher = &self->fetcher;
    conveyor_hush(&fetcher->conveyor);
    bool has_events = fetcher->keeps_watch && descriptor_is_ready(fetcher->watcher.descriptor, POLLIN);
    conveyor_state_t progress;
    const crate_t *crate = conveyor_peek(&fetcher->conveyor, &progress);
    if (source->spec->is_live)
        timeline_set_connected(&source->timeline, !fetcher->is_troubled);
    if (crate) {
        while (self->taken < crate->count && !context_must_yield(source->ctx))
            take(self, &crate->parcels[self->taken++]);
        if (self->taken == crate->count) {
            self->taken = 0;
            conveyor_release(&fetcher->conveyor);
        }
        source_wake_at(source, TIME_MIN);
    }
    vitals_set(source->vitals, VITAL_BYTES_LEFT, fetcher->bytes_found - self->bytes_read);
    if (progress == CONVEYOR_FAILED)
        context_fail(source->ctx, "%s", fetcher->err.message);
    if (progress == CONVEYOR_ENDED && !source->spec->is_live) {
        timeline_leave(&source->timeline, &self->track);
        source_end(source);
    }
    return progress == CONVEYOR_ENDED ? source->spec->is_live : progress == CONVEYOR_CAUGHT_UP && !has_events;
}

static void snapshot_lake(void *state, buffer_t *out) {
    lake_source_t *self = state;
    logbook_save(&self->logbook, out);
}

static const connector_t connector = {
    .open = open_lake,
    .close = close_lake,
    .poll = poll_lake,
    .snapshot = snapshot_lake,
};

// Their names are in the signature of stored state.
static const source_type_t parquet_source = {.name = "parquet file", .connector = &connector};
static const source_type_t delta_source = {.name = "delta table", .connector = &connector};

void lake_adopt(source_config_t *config) {
    const format_t *format = config->reading->format;
    if (format->is_columnar) {
        config->type = format == &delta_format ? &delta_source : &parquet_source;
        config->facts.decodes_ahead = false;
    }
}
