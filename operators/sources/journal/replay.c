#include "operators/sources/journal/replay.h"

#include "runtime/text/units.h"

enum { BYTES_PER_POLL = 256 << 10 };

void replay_append(wal_t *journal, const replay_entry_t *entry) {
    buffer_t *out = wal_begin_entry(journal);
    pack_integer(out, entry->bundle.kind);
    pack_integer(out, entry->bundle.arrival);
    pack_integer(out, entry->watermark);
    pack_integer(out, entry->listening_since);
    pack_string(out, entry->bundle.peer);
    pack_bytes(out, entry->bundle.context);
    pack_bytes(out, entry->bundle.bytes);
    wal_end_entry(journal);
}

static bool unpack_entry(buffer_t *payload, replay_entry_t *entry) {
    memset(buffer_reserve(payload, FORMAT_PADDING), 0, FORMAT_PADDING);
    unpacker_t in = {.rest = buffer_text(payload)};
    int64_t kind = unpack_integer(&in);
    entry->bundle.kind = (bundle_kind_t)kind;
    entry->bundle.arrival = unpack_integer(&in);
    entry->watermark = unpack_integer(&in);
    entry->listening_since = unpack_integer(&in);
    entry->bundle.peer = unpack_string(&in);
    entry->bundle.context = unpack_bytes(&in);
    entry->bundle.bytes = unpack_bytes(&in);
    return !in.failed && kind >= 0 && kind < BUNDLE_KIND_COUNT;
}

void replay_begin(replay_t *self, wal_t *journal, bundle_reader_t *reader) {
    timeline_t *timeline = &reader->source->timeline;
    *self = (replay_t){.journal = journal, .reader = reader, .alive_until = timeline->alive_at};
    timeline_join(timeline, &self->limit, TIME_MIN);
    timeline_join(timeline, &self->rows, TIME_MIN);
    // The timeline would otherwise start by announcing one outage until now, and by moving on to now.
    timeline->deaf_since = TIME_NEVER;
    timeline->started_at = TIME_MIN;
    reader->source->is_replaying = true;
}

void replay_free(replay_t *self) {
    buffer_free(&self->payload);
}

// A run has been listening since that time.
static void resume_at(replay_t *self, int64_t time) {
    source_t *source = self->reader->source;
    timeline_t *timeline = &source->timeline;
    if (timeline->origin == TIME_MIN && !timeline->rules.has_event_time) {
        timeline->origin = time;
        context_notify(source->ctx, &(notice_t){.kind = NOTICE_ORIGIN, .time = time});
    } else if (timeline->origin != TIME_MIN && self->alive_until < time) {
        timeline_excuse(timeline, self->alive_until, time);
    }
}

static void replay_entry(replay_t *self, const replay_entry_t *entry) {
    timeline_t *timeline = &self->reader->source->timeline;
    resume_at(self, entry->listening_since);
    timeline_expect(timeline, &self->limit, time_add(entry->watermark, timeline->rules.delay));
    bundle_read(self->reader, &entry->bundle, &self->rows);
    self->count += self->reader->tally.accepted + self->reader->tally.refused;
    if (self->alive_until == TIME_NEVER || self->alive_until < entry->bundle.arrival)
        self->alive_until = entry->bundle.arrival;
}

static void finish(replay_t *self) {
    source_t *source = self->reader->source;
    timeline_t *timeline = &source->timeline;
    int64_t now = context_now(source->ctx);
    timeline_leave(timeline, &self->rows);
    timeline_leave(timeline, &self->limit);
    resume_at(self, now);
    timeline->started_at = timeline->heard_at = now;
    timeline->deaf_since = timeline->is_disconnected ? now : TIME_NEVER;
    source->is_replaying = false;
    source->now = timeline_now(timeline);
    log_write(LOG_LEVEL_INFO, source->name, "records replayed from the journal: %s", count_label(self->count).text);
    replay_free(self);
}

// Damage is a dead letter and not a failure, which would stop every restart.
static void report_loss(const replay_t *self, const char *what) {
    source_reject(self->reader->source, REJECT_DECODE, what, "journal", TEXT(""));
}

// False once there is no more to do.
static bool step(replay_t *self) {
    source_t *source = self->reader->source;
    tocsin_error_t err;
    replay_entry_t entry;
    switch (wal_read(self->journal, &self->payload, &err)) {
    case WAL_ENTRY:
        if (unpack_entry(&self->payload, &entry))
            replay_entry(self, &entry);
        else
            report_loss(self, "an entry of the journal is in a form that this release does not know");
        return true;
    case WAL_TORN:
        log_limited(&self->log_limit, LOG_LEVEL_WARNING, source->name, "%s", err.message);
        return true;
    case WAL_LOST:
        report_loss(self, err.message);
        return true;
    case WAL_END:
        finish(self);
        return false;
    default:
        context_fail(source->ctx, "%s", err.message);
        return false;
    }
}

void replay_continue(replay_t *self) {
    source_t *source = self->reader->source;
    int64_t until = wal_position(self->journal) + BYTES_PER_POLL;
    while (wal_position(self->journal) < until && !context_must_yield(source->ctx))
        if (!step(self))
            return;
    // For a checkpoint that is taken meanwhile.
    source->timeline.deaf_since = self->alive_until;
    source_wake_at(source, TIME_MIN);
}
