// Muting. A silence decides only whether a firing is announced, and never a key's phase. A firing that was announced
// always has its resolution announced. One that was muted is announced as soon as no silence has it, if it still fires.
#include "operators/alerts/instance.h"

#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <stdlib.h>

// Of the state's slices, in one turn.
enum { SLICES_PER_TURN = 4 };

struct kept_silence {
    silence_t silence;
    arena_t arena;
    text_t stored;
    eval_t eval; // Its caches are keyed by this silence's patterns, so they go with it.
    kept_silence_t *next;
};

static void free_silence(kept_silence_t *kept) {
    eval_free(&kept->eval);
    arena_free(&kept->arena);
    free(kept);
}

static bool fits_severity(const alert_t *self, kept_silence_t *kept) {
    matchers_t matchers = kept->silence.severity;
    for (size_t i = 0; i < matchers.count; i++)
        if (!matcher_accepts(&matchers.items[i], text_of(self->spec->severity), &kept->eval)) {
            if (context_lane(self->ctx).index == 0)
                log_write(LOG_LEVEL_WARNING, self->name, "silence %.*s no longer applies, as the severity is now %s",
                          TEXT_ARGS(kept->silence.id), self->spec->severity);
            return false;
        }
    return true;
}

// False if it is damaged.
static bool keep(alert_t *self, text_t stored) {
    kept_silence_t *kept = memory_zalloc(1, sizeof *kept);
    kept->stored = (text_t){arena_string(&kept->arena, stored), stored.size};
    unpacker_t in = {.rest = kept->stored};
    silence_t *silence = &kept->silence;
    silence->id = unpack_string(&in);
    silence->selector = unpack_string(&in);
    silence->comment = unpack_string(&in);
    silence->starts_at = unpack_integer(&in);
    silence->ends_at = unpack_integer(&in);
    silence->matchers = matchers_unpack(&in, &kept->arena);
    silence->severity = matchers_unpack(&in, &kept->arena);
    if (in.failed || !fits_severity(self, kept)) {
        free_silence(kept);
        return !in.failed;
    }
    kept_silence_t **end = &self->silences;
    while (*end)
        end = &(*end)->next;
    *end = kept;
    self->silence_ends_at = time_min(self->silence_ends_at, silence->ends_at);
    return true;
}

bool silences_restore(alert_t *self, unpacker_t in, tocsin_error_t *err) {
    self->silence_ends_at = TIME_NEVER;
    while (in.rest.size)
        if (!keep(self, unpack_bytes(&in)))
            return tocsin_error_set(err, TOCSIN_ERROR_STATE,
                                    "its stored silences are damaged; to discard its state, run with --reset-state %s",
                                    self->name);
    return true;
}

void silences_save(const alert_t *self, buffer_t *out) {
    for (const kept_silence_t *kept = self->silences; kept; kept = kept->next)
        pack_bytes(out, kept->stored);
}

void silences_free(alert_t *self) {
    state_walker_free(&self->unmuting);
    for (kept_silence_t *kept; (kept = self->silences);) {
        self->silences = kept->next;
        free_silence(kept);
    }
}

// Drops those that have run out and the one with this id, and has the muted firings looked at again.
static void lift(alert_t *self, int64_t now, text_t id) {
    self->silence_ends_at = TIME_NEVER;
    for (kept_silence_t **link = &self->silences, *kept; (kept = *link);) {
        bool is_removed = text_equal(kept->silence.id, id);
        if (!is_removed && kept->silence.ends_at > now) {
            self->silence_ends_at = time_min(self->silence_ends_at, kept->silence.ends_at);
            link = &kept->next;
            continue;
        }
        if (context_lane(self->ctx).index == 0)
            log_write(LOG_LEVEL_INFO, self->name, "silence %.*s %s", TEXT_ARGS(kept->silence.id),
                      is_removed ? "was removed" : "has ended");
        *link = kept->next;
        free_silence(kept);
        self->is_unmuting = self->muted_count > 0;
        state_walker_free(&self->unmuting);
        context_wake_at(self->ctx, TIME_MIN);
    }
}

void silences_expire(alert_t *self) {
    int64_t now = self->silences ? context_now(self->ctx) : TIME_MIN;
    if (now >= self->silence_ends_at)
        lift(self, now, TEXT(""));
}

silence_t *silences_match(alert_t *self, value_t labels) {
    silence_t *longest = NULL;
    for (kept_silence_t *kept = self->silences; kept; kept = kept->next)
        if ((!longest || kept->silence.ends_at > longest->ends_at) &&
            matchers_accept(kept->silence.matchers, labels, &kept->eval))
            longest = &kept->silence;
    return longest;
}

bool silences_mute(alert_t *self, subject_t *subject, int64_t arrival) {
    silences_expire(self);
    silence_t *silence = self->silences ? silences_match(self, subject_settle_labels(self, subject, arrival)) : NULL;
    if (!silence)
        return false;
    silence->muted++;
    self->muted_count++;
    vitals_add(context_vitals(self->ctx), VITAL_MUTED, 1);
    log_limited(&self->mute_limit, LOG_LEVEL_INFO, self->name, "silence %.*s muted a firing: %.*s",
                TEXT_ARGS(silence->id), TEXT_ARGS(subject_brief(self, subject, arrival)));
    return true;
}

static void unmute_if_free(void *object, const void *entry) {
    alert_t *self = object;
    const subject_t *found = entry;
    if (!life_is_muted(&found->life) || (found->labels && silences_match(self, *found->labels)))
        return;
    self->muted_count--;
    alert_unmute(self, state_change(self->subjects, found));
}

void silences_review(alert_t *self, const subject_t *subject) {
    silences_expire(self);
    if (self->is_unmuting)
        unmute_if_free(self, subject);
}

void silences_resume(alert_t *self) {
    self->muted_count = (int64_t)state_restored_marks(self->subjects, MARK_MUTED);
    self->is_unmuting = self->muted_count > 0;
    if (self->is_unmuting)
        context_wake_at(self->ctx, TIME_MIN);
}

int64_t silences_poll(alert_t *self) {
    silences_expire(self);
    // No row may follow the end.
    self->is_unmuting &= !self->has_ended;
    for (int i = 0; i < SLICES_PER_TURN && self->is_unmuting; i++)
        self->is_unmuting = state_walk(self->subjects, &self->unmuting, unmute_if_free, self);
    if (!self->is_unmuting)
        state_walker_free(&self->unmuting);
    return self->is_unmuting ? TIME_MIN : self->silence_ends_at;
}

void silences_end(alert_t *self) {
    while (silences_poll(self) == TIME_MIN)
        continue;
    if (self->muted_count)
        log_write(LOG_LEVEL_WARNING, self->name, "its input has ended with %s muted %s, which %s",
                  count_label(self->muted_count).text, self->muted_count == 1 ? "firing" : "firings",
                  context_host(self->ctx)->store ? "a later run will send once the silence is over"
                                                 : "will never be sent");
}

void alert_add_silence(alert_t *self, const silence_t *silence) {
    buffer_t stored = {0};
    pack_string(&stored, silence->id);
    pack_string(&stored, silence->selector);
    pack_string(&stored, silence->comment);
    pack_integer(&stored, silence->starts_at);
    pack_integer(&stored, silence->ends_at);
    matchers_pack(silence->matchers, &stored);
    matchers_pack(silence->severity, &stored);
    if (keep(self, buffer_text(&stored)) && context_lane(self->ctx).index == 0)
        log_write(LOG_LEVEL_INFO, self->name, "silence %.*s mutes %.*s for %s", TEXT_ARGS(silence->id),
                  TEXT_ARGS(silence->selector), duration_label(silence->ends_at - silence->starts_at).text);
    buffer_free(&stored);
    context_wake_at(self->ctx, TIME_MIN);
}

void alert_remove_silence(alert_t *self, text_t id) {
    lift(self, context_now(self->ctx), id);
}

silence_t silence_copy(const silence_t *self, arena_t *arena) {
    silence_t copy = *self;
    copy.id.data = arena_string(arena, self->id);
    copy.selector.data = arena_string(arena, self->selector);
    copy.comment.data = arena_string(arena, self->comment);
    copy.matchers = copy.severity = (matchers_t){0};
    return copy;
}

silence_t *alert_list_silences(alert_t *self, arena_t *arena, size_t *count_p) {
    silences_expire(self);
    silence_t *list = NULL;
    *count_p = 0;
    for (const kept_silence_t *kept = self->silences; kept; kept = kept->next) {
        list = arena_grow(arena, list, *count_p, sizeof *list);
        list[(*count_p)++] = silence_copy(&kept->silence, arena);
    }
    return list;
}
