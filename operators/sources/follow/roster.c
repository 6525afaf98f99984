#include "operators/sources/follow/roster.h"

#include "operators/sources/follow/names.h"
#include "runtime/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#define RETRY_PAUSE SECOND

void roster_add(roster_t *self, tail_t *tail) {
    if (self->count == self->capacity) {
        self->capacity = 2 * self->capacity + 4;
        self->tails = memory_resize(self->tails, self->capacity, sizeof *self->tails);
    }
    self->tails[self->count++] = tail;
}

bool roster_init(roster_t *self, source_t *source, const char *path, unpacker_t *restored, tocsin_error_t *err) {
    *self = (roster_t){.source = source, .path = path, .reviewed_at = TIME_MIN, .review_at = TIME_MIN};
    if (restored) {
        self->reviewed_at = unpack_integer(restored);
        for (size_t left = unpack_array(restored); left && !restored->failed; left--)
            roster_add(self, tail_load(restored));
    }
    return watcher_open(&self->watcher, err);
}

void roster_free(roster_t *self) {
    for (size_t index = 0; index < self->count; index++)
        tail_destroy(&self->tails[index]);
    free(self->tails);
    watcher_close(&self->watcher);
}

void roster_save(roster_t *self, buffer_t *out) {
    pack_integer(out, self->reviewed_at);
    pack_array(out, self->count);
    for (size_t index = 0; index < self->count; index++)
        tail_save(self->tails[index], out);
}

void roster_report_trouble(roster_t *self, const char *format, ...) {
    tocsin_error_t trouble;
    va_list arguments;
    va_start(arguments, format);
    tocsin_error_vset(&trouble, TOCSIN_ERROR_RUN, format, arguments);
    va_end(arguments);
    log_limited(&self->troubles, LOG_LEVEL_WARNING, self->source->name, "%s; trying again every second",
                trouble.message);
    vitals_set(self->source->vitals, VITAL_DISCONNECTED, 1);
    self->review_at = time_min(self->review_at, self->source->now + RETRY_PAUSE);
}

void roster_report_gap(roster_t *self, const tail_t *tail, const char *cause) {
    vitals_add(self->source->vitals, VITAL_DROPPED, 1);
    log_limited(&self->gaps, LOG_LEVEL_WARNING, self->source->name,
                "possible gap: %s %s, and no copy of it was found; anything after its first %" PRId64 " bytes is lost",
                tail->label, cause, tail->print.length);
}

void roster_close(roster_t *self, tail_t *tail) {
    self->open_count -= tail->stream != NULL;
    tail_close(tail);
}

// A deleted file lasts only while it is open, and an encoded one is dear to open again.
static int cost_of_closing(const tail_t *tail) {
    return tail->state == TAIL_LEAVING ? 2 : !content_is_plain(&tail->content) && tail->has_news;
}

static void make_room(roster_t *self) {
    tail_t *chosen = NULL;
    for (size_t index = 0; index < self->count; index++) {
        tail_t *tail = self->tails[index];
        int saving = chosen && tail->stream ? cost_of_closing(chosen) - cost_of_closing(tail) : 0;
        if (tail->stream && (!chosen || saving > 0 || (saving == 0 && tail->served < chosen->served)))
            chosen = tail;
    }
    if (chosen)
        roster_close(self, chosen);
}

bool roster_open(roster_t *self, tail_t *tail) {
    if (self->open_count >= ROSTER_OPEN_LIMIT)
        make_room(self);
    int descriptor = tail_open_file(tail->path, &tail->facts);
    if (descriptor < 0 && errno == ENOENT) {
        tail->is_lost = true;
        self->review_at = TIME_MIN;
    } else if (descriptor < 0) {
        roster_report_trouble(self, "cannot read %s: %s", tail->path, strerror(errno));
        tail->has_news = tail->is_settled = false;
    } else if (tail_open(tail, self->source, descriptor)) {
        self->open_count++;
    }
    return tail->stream;
}

void roster_join(roster_t *self, tail_t *tail) {
    if (!tail->is_joined)
        timeline_join(&self->source->timeline, &tail->track, tail->track.watermark);
    tail->is_joined = true;
    tail->track.name = tail->label;
}

void roster_finish(roster_t *self, tail_t *tail) {
    tail_flush(tail);
    tail->has_news = tail->is_lost = false;
    roster_close(self, tail);
    if (tail->is_joined)
        timeline_leave(&self->source->timeline, &tail->track);
    tail->is_joined = false;
    tail->is_finished = true;
    tail->finish_at = TIME_NEVER;
    if (tail->state == TAIL_LEAVING) {
        tail->state = TAIL_GONE;
        self->review_at = TIME_MIN;
    }
}

static bool is_original(const tail_t *tail) {
    return tail->state == TAIL_FOLLOWED && name_family(tail->path).size == strlen(tail->path) &&
           strcmp(tail->path, tail->name) == 0;
}

static int compare_times(int64_t left, int64_t right) {
    return (left > right) - (left < right);
}

static int compare_tails(const void *left_p, const void *right_p) {
    const tail_t *left = *(tail_t *const *)left_p, *right = *(tail_t *const *)right_p;
    if (left->state == TAIL_GONE || right->state == TAIL_GONE)
        return left->state != right->state ? (int)left->state - (int)right->state
                                           : compare_times(right->facts.changed_at, left->facts.changed_at);
    if (left->family != right->family)
        return left->family < right->family ? -1 : 1;
    int order = is_original(left) - is_original(right);
    if (!order)
        order = compare_times(left->facts.modified_at, right->facts.modified_at);
    return order ? order : name_compare_ages(left->path, right->path);
}

// What was rotated before the job started has been quiet since then.
static void mark_rotated(const roster_t *self, tail_t *tail, bool has_successor) {
    bool was_rotated = tail->is_rotated;
    tail->is_rotated = has_successor || tail->state == TAIL_LEAVING || strcmp(tail->path, tail->name) != 0;
    int64_t now = self->source->now;
    if (tail->is_rotated && tail->finish_at == TIME_NEVER && (!tail->is_finished || tail->state == TAIL_LEAVING))
        tail->finish_at = time_add(self->has_reviewed ? now : time_min(now, tail->facts.changed_at), TAIL_QUIET);
    else if (was_rotated && !tail->is_rotated)
        tail->finish_at = TIME_NEVER;
}

// It is looked at again once the watch is there, so that no write falls between the two.
static void watch(roster_t *self, tail_t *tail) {
    char open_path[64];
    snprintf(open_path, sizeof open_path, "/proc/self/fd/%d", tail->content.raw.descriptor);
    watcher_add(&self->watcher, tail->stream && !tail->is_placed ? open_path : tail->path, WATCH_WRITES,
                &tail->has_news);
    file_facts_t facts;
    tail->has_news |= tail->stream || !file_facts_read(&facts, AT_FDCWD, tail->path) ||
                      facts.size != tail->facts.size || facts.modified_at != tail->facts.modified_at;
}

// A writer that was never told to reopen its log goes on in the rotated file, however long it has been quiet.
static void watch_gone(roster_t *self, const tail_t *tail) {
    if (!tail->is_placed || name_is_gzip(tail->path))
        return;
    // It has been read to its end, so it is no trouble if it cannot be watched.
    int refusal = self->watcher.refusal;
    watcher_add(&self->watcher, tail->path, WATCH_WRITES, NULL);
    self->watcher.refusal = refusal;
    file_facts_t facts;
    if (file_facts_read(&facts, AT_FDCWD, tail->path) && facts.size != tail->facts.size)
        self->review_at = TIME_MIN;
}

void roster_arrange(roster_t *self) {
    self->present = 0;
    for (size_t index = 0; index < self->count; index++) {
        tail_t *tail = self->tails[index];
        text_t family = name_family(tail->name);
        tail->family = XXH3_64bits(family.data, family.size);
        tail->facts.changed_at = time_max(tail->facts.changed_at, tail->facts.modified_at);
        self->present += tail->state != TAIL_GONE;
    }
    if (self->count)
        qsort(self->tails, self->count, sizeof *self->tails, compare_tails);
    const tail_t *newest = NULL;
    for (size_t index = self->present; index-- > 0;) {
        tail_t *tail = self->tails[index];
        newest = newest && newest->family == tail->family ? newest : tail;
        mark_rotated(self, tail, newest != tail && is_original(newest));
        watch(self, tail);
        if (!tail->is_finished)
            roster_join(self, tail);
    }
    for (size_t index = self->present; index < self->count && index < self->present + ROSTER_GONE_LIMIT; index++)
        watch_gone(self, self->tails[index]);
    if (watcher_sweep(&self->watcher))
        self->review_at = TIME_MIN;
    size_t kept = self->present;
    for (size_t index = self->present; index < self->count; index++) {
        if (self->tails[index]->print.length && kept < self->present + ROSTER_GONE_LIMIT)
            self->tails[kept++] = self->tails[index];
        else
            tail_destroy(&self->tails[index]);
    }
    self->count = kept;
}
