#include "operators/sources/intake.h"

#include "runtime/text/units.h"

#include <unistd.h>

void intake_define(connector_facts_t *facts) {
    facts->is_live = true;
    facts->hidden[HIDDEN_PEER] = true;
}

static bool open_journal(intake_t *self, const char *folder, tocsin_error_t *err) {
    buffer_t path = {0};
    buffer_printf(&path, "%s/%s.journal", folder, self->source->name);
    // What was acknowledged is replayed, even if `durable` has since been turned off.
    bool is_needed = self->keys.durable || access(buffer_string(&path), F_OK) == 0;
    if (is_needed)
        self->journal = wal_open(buffer_string(&path), self->checkpointed, err);
    buffer_free(&path);
    if (self->journal && wal_has_backlog(self->journal))
        replay_begin(&self->replay, self->journal, &self->reader);
    return self->journal || !is_needed;
}

bool intake_open(intake_t *self, source_t *source, const intake_keys_t *keys, unpacker_t *restored,
                 tocsin_error_t *err) {
    self->source = source;
    self->keys = *keys;
    self->listening_since = context_now(source->ctx);
    bundle_reader_init(&self->reader, source);
    senders_init(&self->senders, &source->timeline);
    self->checkpointed = restored && restored->rest.size ? unpack_integer(restored) : WAL_EARLIEST;
    if (restored && (restored->failed || self->checkpointed < WAL_EARLIEST)) {
        restored->failed = true;
        return false;
    }
    const char *folder = context_host(source->ctx)->plan->checkpoint_dir;
    if (folder)
        return open_journal(self, folder, err);
    return !keys->durable ||
           tocsin_error_set(err, TOCSIN_ERROR_USAGE, "durable = true needs a [checkpoint] `dir`, for its journal");
}

void intake_close(intake_t *self) {
    replay_free(&self->replay);
    wal_destroy(&self->journal);
    senders_free(&self->senders);
    bundle_reader_free(&self->reader);
}

bool intake_has_room(intake_t *self) {
    bool was_full = self->is_full;
    self->is_full = self->keys.durable && wal_size(self->journal) >= self->keys.max_journal;
    if (self->is_full && !was_full)
        log_limited(&self->log_limit, LOG_LEVEL_WARNING, self->source->name,
                    "the journal has reached max_journal (%s), so no input is taken until the next checkpoint",
                    size_label(self->keys.max_journal).text);
    return !self->is_full;
}

bool intake_begin(intake_t *self) {
    if (self->source->is_replaying) {
        replay_continue(&self->replay);
        self->listening_since = self->source->now;
    }
    return !self->source->is_replaying && intake_has_room(self);
}

void intake_note(intake_t *self, const bundle_t *bundle, int64_t watermark) {
    if (self->keys.durable)
        replay_append(self->journal, &(replay_entry_t){*bundle, watermark, self->listening_since});
}

const bundle_tally_t *intake_take(intake_t *self, const bundle_t *bundle, text_t host) {
    vitals_add(self->source->vitals, VITAL_BYTES_READ, (int64_t)bundle->bytes.size);
    intake_note(self, bundle, self->source->timeline.watermark);
    bundle_read(&self->reader, bundle, senders_track(&self->senders, host));
    return &self->reader.tally;
}

void intake_caught_up(intake_t *self, int64_t time) {
    if (timeline_wants_proof(&self->source->timeline, self->source->now))
        senders_caught_up(&self->senders, time);
}

bool intake_end(intake_t *self) {
    tocsin_error_t err;
    if (!self->keys.durable || wal_flush(self->journal, &err))
        return true;
    context_fail(self->source->ctx, "%s", err.message);
    return false;
}

void intake_abandon(intake_t *self, int64_t count, const char *what) {
    if (!count)
        return;
    vitals_add(self->source->vitals, VITAL_DROPPED, count);
    log_write(LOG_LEVEL_WARNING, self->source->name, "%s left unread at the stop, and lost: %s", what,
              count_label(count).text);
}

void intake_snapshot(void *state, buffer_t *out) {
    intake_t *self = state;
    if (self->journal) {
        intake_end(self);
        wal_seal(self->journal);
        self->checkpointed = wal_position(self->journal);
    }
    pack_integer(out, self->checkpointed);
}

void intake_committed(void *state) {
    intake_t *self = state;
    tocsin_error_t err;
    if (self->journal && !wal_trim(self->journal, self->checkpointed, &err))
        context_fail(self->source->ctx, "%s", err.message);
    if (self->is_full)
        context_wake_at(self->source->ctx, TIME_MIN);
}
