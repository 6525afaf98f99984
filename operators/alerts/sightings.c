// The newest time of each key that is healthy, and so has no subject. An older row may yet start its alert, and then
// only a row from this time on can end it.
#include "operators/alerts/instance.h"

// Keys may be as many as rows. Counting by key group keeps what is left out the same at any parallelism.
enum { MAX_SIGHTINGS = 65536, MAX_IN_GROUP = MAX_SIGHTINGS / KEY_GROUPS };

typedef struct {
    int64_t newest;
} sighting_t;

static uint32_t *count_of(alert_t *self, text_t key) {
    return &self->sighting_counts[key_group(key)];
}

bool sightings_note(alert_t *self, text_t key, int64_t time) {
    const sighting_t *known = state_find(self->sightings, state_key(key));
    if (known) {
        if (time > known->newest)
            ((sighting_t *)state_change(self->sightings, known))->newest = time;
        return true;
    }
    uint32_t *count = count_of(self, key);
    if (*count >= MAX_IN_GROUP)
        return false;
    ++*count;
    sighting_t *sighting = state_touch(self->sightings, state_key(key), NULL);
    sighting->newest = time;
    state_schedule(self->sightings, sighting, time_add(time, LIFE_REMEMBERED));
    return true;
}

static void forget(alert_t *self, const sighting_t *sighting) {
    --*count_of(self, state_key_of(self->sightings, sighting).bytes);
    state_remove(self->sightings, sighting);
}

int64_t sightings_read(alert_t *self, text_t key) {
    const sighting_t *known = state_find(self->sightings, state_key(key));
    return known ? known->newest : TIME_MIN;
}

int64_t sightings_take(alert_t *self, text_t key) {
    const sighting_t *known = state_find(self->sightings, state_key(key));
    if (!known)
        return TIME_MIN;
    int64_t newest = known->newest;
    forget(self, known);
    return newest;
}

void sightings_resume(alert_t *self) {
    for (unsigned group = 0; group < KEY_GROUPS; group++)
        self->sighting_counts[group] = (uint32_t)state_restored_in_group(self->sightings, group);
}

// A row does not move the deadline, which is looked at again only when it comes.
static void review(void *owner, void *entry, int64_t deadline) {
    alert_t *self = owner;
    alert_start(self);
    context_rouse(self->ctx, state_key_of(self->sightings, entry).bytes);
    int64_t until = time_add(((sighting_t *)entry)->newest, LIFE_REMEMBERED);
    if (until > deadline)
        state_schedule(self->sightings, entry, until);
    else
        forget(self, entry);
}

static void save(void *owner, const void *entry, buffer_t *out) {
    (void)owner;
    pack_integer(out, ((const sighting_t *)entry)->newest);
}

static void load(void *owner, void *entry, unpacker_t *in) {
    (void)owner;
    ((sighting_t *)entry)->newest = unpack_integer(in);
}

state_table_t *sightings_table(alert_t *self) {
    static const state_class_t kind = {.save = save, .load = load, .fire = review, .spills = true};
    return context_table(self->ctx, &kind, sizeof(sighting_t), self);
}
