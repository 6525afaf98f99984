// The cap on firings. A period starts at a firing and lasts `per`. Firings over the cap are folded: neither they nor
// their resolutions are announced. One digest fires when the period ends, and resolves when the last of them has.
#include "operators/alerts/instance.h"

#include "runtime/text/render.h"
#include "runtime/text/units.h"
#include "runtime/text/utf8.h"

enum { SAMPLE_BYTES = 400, SAMPLE_KEY_BYTES = 100 };

typedef struct {
    int64_t period_end;
    int64_t announced; // In this period.
    int64_t folded;    // In this period.
    buffer_t sample;   // The first keys folded in this period.
    int64_t still_firing;
    int64_t digest_starts_at;
    int64_t digest_count;
    buffer_t digest_summary; // Empty unless the digest is firing.
} storm_t;

// No MessagePack starts with this byte, so the digest's ids are not those of any key.
#define STORM_KEY TEXT("\xc1")

static value_t digest_labels(value_t items[2]) {
    items[0] = value_text(TEXT("digest"));
    items[1] = value_text(TEXT("true"));
    return value_items(items, 2);
}

static void announce_digest(alert_t *self, const storm_t *storm, int64_t ends_at) {
    value_t labels[2];
    announce(self,
             &(announcement_t){.key = STORM_KEY,
                               .starts_at = storm->digest_starts_at,
                               .ends_at = ends_at,
                               .ordinal = storm->digest_count,
                               .summary = buffer_text(&storm->digest_summary),
                               .labels = digest_labels(labels),
                               .row = VALUE_NULL},
             context_now(self->ctx));
}

static void resolve_digest(alert_t *self, storm_t *storm, int64_t time) {
    if (storm->digest_summary.size)
        announce_digest(self, storm, time_max(time, storm->digest_starts_at));
    storm->digest_summary.size = 0;
}

static void end_period(void *owner, void *entry, int64_t time) {
    alert_t *self = owner;
    storm_t *storm = entry;
    if (storm->folded) {
        resolve_digest(self, storm, time);
        storm->digest_starts_at = time;
        storm->digest_count++;
        buffer_printf(&storm->digest_summary, "%s more %s over the cap of %s in %s", count_label(storm->folded).text,
                      storm->folded == 1 ? "firing" : "firings", count_label(self->spec->max_firings).text,
                      duration_label(self->spec->per).text);
        buffer_append_text(&storm->digest_summary, buffer_text(&storm->sample));
        announce_digest(self, storm, TIME_NEVER);
    }
    if (storm->still_firing == 0)
        resolve_digest(self, storm, time);
    storm->announced = storm->folded = 0;
    storm->sample.size = 0;
    state_schedule(self->storms, storm, TIME_NEVER);
}

static void add_to_sample(alert_t *self, storm_t *storm, const subject_t *subject) {
    if (storm->sample.size >= SAMPLE_BYTES || self->spec->by.count == 0)
        return;
    unpacker_t in = {.rest = state_key_of(self->subjects, subject).bytes};
    arena_t arena = {0};
    buffer_t key = {0};
    for (size_t i = 0; i < self->spec->by.count; i++) {
        const type_t *type = self->input->fields[self->spec->by.indexes[i]].type;
        buffer_append_string(&key, i ? "/" : "");
        render_plain(type, unpack_value(&in, type, &arena), &key);
    }
    buffer_append_string(&storm->sample, storm->sample.size ? ", " : ": ");
    buffer_append_text(&storm->sample, utf8_prefix(buffer_text(&key), SAMPLE_KEY_BYTES));
    if (storm->sample.size >= SAMPLE_BYTES)
        buffer_append_string(&storm->sample, ", ...");
    buffer_free(&key);
    arena_free(&arena);
}

bool storm_folds(alert_t *self, const subject_t *subject, int64_t time) {
    if (self->spec->max_firings == 0)
        return false;
    storm_t *storm = state_touch(self->storms, state_key(STORM_KEY), NULL);
    if (storm->announced && time >= storm->period_end)
        end_period(self, storm, storm->period_end);
    if (storm->announced == 0) {
        storm->period_end = time_add(time_max(time, context_watermark(self->ctx)), self->spec->per);
        state_schedule(self->storms, storm, storm->period_end);
    }
    if (storm->announced < self->spec->max_firings) {
        storm->announced++;
        return false;
    }
    storm->folded++;
    storm->still_firing++;
    add_to_sample(self, storm, subject);
    return true;
}

static storm_t *find_storm(alert_t *self) {
    const storm_t *storm = state_find(self->storms, state_key(STORM_KEY));
    return storm ? state_change(self->storms, storm) : NULL;
}

void storm_unfold(alert_t *self, int64_t time) {
    storm_t *storm = find_storm(self);
    if (storm && --storm->still_firing == 0)
        resolve_digest(self, storm, time);
}

void storm_flush(alert_t *self) {
    storm_t *storm = find_storm(self);
    if (storm && storm->folded)
        end_period(self, storm, time_min(storm->period_end, context_watermark(self->ctx)));
}

void storm_disband(alert_t *self) {
    storm_t *storm = find_storm(self);
    if (storm) {
        resolve_digest(self, storm, context_watermark(self->ctx));
        state_remove(self->storms, storm);
    }
}

static void save(void *owner, const void *entry, buffer_t *out) {
    (void)owner;
    const storm_t *storm = entry;
    pack_integer(out, storm->period_end);
    pack_integer(out, storm->announced);
    pack_integer(out, storm->folded);
    pack_string(out, buffer_text(&storm->sample));
    pack_integer(out, storm->still_firing);
    pack_integer(out, storm->digest_starts_at);
    pack_integer(out, storm->digest_count);
    pack_string(out, buffer_text(&storm->digest_summary));
}

static void load(void *owner, void *entry, unpacker_t *in) {
    (void)owner;
    storm_t *storm = entry;
    storm->period_end = unpack_integer(in);
    storm->announced = unpack_integer(in);
    storm->folded = unpack_integer(in);
    buffer_append_text(&storm->sample, unpack_string(in));
    storm->still_firing = unpack_integer(in);
    storm->digest_starts_at = unpack_integer(in);
    storm->digest_count = unpack_integer(in);
    buffer_append_text(&storm->digest_summary, unpack_string(in));
}

static void release(void *owner, void *entry) {
    (void)owner;
    storm_t *storm = entry;
    buffer_free(&storm->sample);
    buffer_free(&storm->digest_summary);
}

bool storm_read_announced(unpacker_t *in, announcement_t *firing, arena_t *arena) {
    storm_t storm = {0};
    load(NULL, &storm, in);
    bool is_firing = !in->failed && storm.digest_summary.size;
    firing->labels = digest_labels(ARENA_NEW(arena, value_t, 2));
    firing->starts_at = firing->ends_at = storm.digest_starts_at;
    firing->ordinal = storm.digest_count;
    release(NULL, &storm);
    return is_firing;
}

state_table_t *storm_table(alert_t *self) {
    static const state_class_t kind = {.save = save, .load = load, .release = release, .fire = end_period};
    return context_table(self->ctx, &kind, sizeof(storm_t), self);
}
