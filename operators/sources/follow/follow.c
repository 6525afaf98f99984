// Gives turns to the files that have news: within one log the oldest generation first, and among logs the one whose
// time is furthest behind.
#include "operators/sources/follow/follow.h"

#include "operators/sources/file.h"
#include "operators/sources/follow/roster.h"
#include "runtime/memory.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    TURNS_PER_POLL = 4,
    FAIR_TURN = 8,   // One turn in this many goes to the log that has waited longest, so that none starves.
    REVIEW_REST = 3, // Reviews take a quarter of the time at most, however fast names change.
};

typedef struct {
    roster_t roster;
    source_t *source;
    bool takes_backlog_only;
    bool is_first_backlog; // It has never caught up, in any run.
    tail_t *interrupted;
    uint64_t turns;
    int64_t rested_at;
    log_limit_t holdings;
} follower_t;

static bool define_follower(const void *config, arena_t *arena, connector_facts_t *facts, problems_t *problems) {
    const file_source_keys_t *keys = config;
    facts->is_live = facts->replays = true;
    facts->hidden[HIDDEN_FILE] = facts->hidden[HIDDEN_OFFSET] = true;
    facts->path = keys->path;
    facts->detail = arena_printf(arena, "followed file %s", keys->path);
    struct stat status;
    return stat(keys->path, &status) != 0 || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) ||
           problems_error(problems, "follow", PROBLEM_WHOLE,
                          "%s is a pipe or a device, which is read as it comes; leave out follow", keys->path);
}

static void close_follower(void *state) {
    follower_t *self = state;
    roster_free(&self->roster);
    free(self);
}

static void *open_follower(const void *config, source_t *source, unpacker_t *restored, tocsin_error_t *err) {
    const file_source_keys_t *keys = config;
    follower_t *self = memory_zalloc(1, sizeof *self);
    self->source = source;
    self->takes_backlog_only = context_host(source->ctx)->takes_backlog_only;
    self->is_first_backlog = !restored;
    if (!roster_init(&self->roster, source, keys->path, restored, err)) {
        close_follower(self);
        return NULL;
    }
    self->roster.starts_at_end = keys->start == FILE_START_LATEST;
    if (!self->takes_backlog_only)
        context_watch(source->ctx, self->roster.watcher.descriptor, POLLIN);
    return self;
}

static bool is_due(const follower_t *self, const tail_t *tail) {
    return tail->state != TAIL_GONE && (tail->has_news || tail->is_lost || self->source->now >= tail->finish_at);
}

static tail_t *choose(const follower_t *self) {
    const roster_t *roster = &self->roster;
    bool is_fair = self->turns % FAIR_TURN == FAIR_TURN - 1;
    tail_t *chosen = NULL;
    const tail_t *elder = NULL;
    for (size_t index = 0; index < roster->present; index++) {
        tail_t *tail = roster->tails[index];
        if (!is_due(self, tail) || (elder && elder->family == tail->family))
            continue;
        elder = tail;
        if (tail->is_lost)
            continue;
        if (tail->keeps_turn)
            return tail;
        if (!chosen || (is_fair || tail->track.watermark == chosen->track.watermark
                            ? tail->served < chosen->served
                            : tail->track.watermark < chosen->track.watermark))
            chosen = tail;
    }
    return chosen;
}

// It is tried again when it changes. Stopping for it would stop every restart too, except where the job is new.
static void refuse(follower_t *self, tail_t *tail) {
    const char *error = tail->stream->decoding.error;
    if (self->is_first_backlog)
        context_fail(self->source->ctx, "%s: %s", tail->label, error);
    else
        source_reject(self->source, REJECT_DECODE, error, tail->place, TEXT(""));
    roster_close(&self->roster, tail);
    tail_rewind(tail);
    roster_finish(&self->roster, tail);
    tail->is_settled = true;
}

static void run_dry(follower_t *self, tail_t *tail) {
    tail->has_news = false;
    if (self->source->now < tail->finish_at)
        return;
    if (content_is_cut_short(&tail->content) && tail->state == TAIL_FOLLOWED) {
        log_limited(&self->roster.troubles, LOG_LEVEL_WARNING, self->source->name,
                    "%s stops in the middle of its gzip data; waiting for the rest", tail->path);
        tail->finish_at = TIME_NEVER;
        return;
    }
    if (content_is_cut_short(&tail->content)) {
        stream_abandon(tail->stream, CONTENT_CUT_SHORT);
        tail->is_settled = true;
    }
    roster_finish(&self->roster, tail);
}

// If it were closed now to make room for another.
static bool would_lose_work(const tail_t *tail) {
    return tail->is_seeking || tail->stream->is_skipping || stream_offset(tail->stream) == tail->position.offset ||
           !content_is_plain(&tail->content);
}

static void serve(follower_t *self, tail_t *tail) {
    roster_t *roster = &self->roster;
    tail->served = ++self->turns;
    self->interrupted = NULL;
    if (!tail->stream && !roster_open(roster, tail)) {
        tail->finish_at = TIME_NEVER;
        return;
    }
    roster_join(roster, tail);
    if (self->takes_backlog_only)
        tail->content.raw.limit = tail->is_rotated ? RAW_UNLIMITED : tail->facts.size;
    tail->has_news = true;
    turn_t turn = tail_take_turn(tail);
    tail->keeps_turn = turn == TURN_BUSY && roster->present > ROSTER_OPEN_LIMIT && would_lose_work(tail);
    switch (turn) {
    case TURN_YIELDED:
        self->interrupted = tail;
        break;
    case TURN_DRY:
        run_dry(self, tail);
        break;
    case TURN_CHANGED:
        tail->is_lost = true;
        roster->review_at = TIME_MIN;
        break;
    case TURN_DIFFERS:
        roster_report_gap(roster, tail, "was replaced");
        roster_close(roster, tail);
        tail_rewind(tail);
        break;
    case TURN_UNUSABLE:
        refuse(self, tail);
        break;
    case TURN_DAMAGED:
        roster_finish(roster, tail);
        tail->is_settled = true;
        break;
    case TURN_FAILED:
        context_fail(self->source->ctx, "cannot read %s: %s", tail->path, strerror(errno));
        break;
    default:
        break;
    }
}

static void review_if_due(follower_t *self) {
    int64_t now = self->source->now;
    // A clock that was set back must not prolong the rest.
    self->rested_at = time_min(self->rested_at, now + SECOND);
    if (self->interrupted || now < self->roster.review_at || now < self->rested_at)
        return;
    int64_t began_at = clock_read(CLOCK_THREAD_CPUTIME_ID);
    roster_review(&self->roster);
    self->rested_at = now + (1 + REVIEW_REST) * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began_at);
}

// A file that was saved with no last newline would otherwise keep its last record back unnoticed.
static void tell_of_holding(follower_t *self, tail_t *tail) {
    if (tail->has_told_of_holding || tail->finish_at != TIME_NEVER || !tail_holds_bytes(tail))
        return;
    int64_t due_at = time_add(tail->stream->arrival, TAIL_QUIET);
    if (self->source->now < due_at) {
        source_wake_at(self->source, due_at);
        return;
    }
    tail->has_told_of_holding = true;
    log_limited(&self->holdings, LOG_LEVEL_WARNING, self->source->name,
                "%s stops in the middle of a record, which is held until the rest comes; does it lack its last "
                "newline%s?",
                tail->label, tail->stream->format->encode_header ? ", or its header" : "");
}

// Tells the timeline which files have nothing waiting, and says whether that is all of them.
static bool take_stock(follower_t *self) {
    const roster_t *roster = &self->roster;
    source_t *source = self->source;
    bool is_current = roster->review_at != TIME_MIN;
    bool is_caught_up = is_current, wants_proof = is_current && timeline_wants_proof(&source->timeline, source->now);
    int64_t bytes_left = 0;
    for (size_t index = 0; index < roster->present; index++) {
        tail_t *tail = roster->tails[index];
        source_wake_at(source, tail->is_lost || tail->has_news ? TIME_NEVER : tail->finish_at);
        if (!is_due(self, tail))
            tell_of_holding(self, tail);
        if (is_due(self, tail)) {
            is_caught_up = false;
            bytes_left +=
                time_max(0, tail->facts.size - (tail->stream ? tail->content.raw.trail.length : tail->print.length));
        } else if (self->takes_backlog_only && tail->finish_at != TIME_NEVER && tail_holds_bytes(tail)) {
            is_caught_up = false;
        } else if (wants_proof && tail->is_joined) {
            timeline_caught_up(&source->timeline, &tail->track, source->now);
        }
    }
    vitals_set(source->vitals, VITAL_BYTES_LEFT, bytes_left);
    return is_caught_up;
}

static bool poll_follower(void *state) {
    follower_t *self = state;
    roster_t *roster = &self->roster;
    source_t *source = self->source;
    if (!self->takes_backlog_only && watcher_read(&roster->watcher))
        roster->review_at = TIME_MIN;
    review_if_due(self);
    tail_t *tail = NULL;
    for (int turns = 0; (tail = self->interrupted ? self->interrupted : choose(self)); turns++) {
        if (turns == TURNS_PER_POLL || context_must_yield(source->ctx))
            break;
        serve(self, tail);
    }
    source_wake_at(source, tail ? TIME_MIN : time_max(roster->review_at, self->rested_at));
    bool is_caught_up = take_stock(self);
    self->is_first_backlog &= !is_caught_up;
    return is_caught_up;
}

static void snapshot_follower(void *state, buffer_t *out) {
    follower_t *self = state;
    roster_save(&self->roster, out);
}

static const connector_t connector = {
    .define = define_follower,
    .open = open_follower,
    .close = close_follower,
    .poll = poll_follower,
    .snapshot = snapshot_follower,
};

// Its name is in the signature of stored state, as its positions are not those of a bounded source.
const source_type_t followed_file_source = {
    .name = "followed file",
    .config_size = sizeof(file_source_keys_t),
    .connector = &connector,
};
