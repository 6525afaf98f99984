#include "operators/sources/senders.h"

#include "runtime/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

typedef struct sender {
    struct sender *next;
    uint64_t hash; // Of the host. Two with one hash would only share a watermark.
    track_t track;
    char name[];
} sender_t;

// A track that has never joined holds nothing until it has a row.
static const track_t unheard = {.watermark = TIME_MIN};

void senders_init(senders_t *self, timeline_t *timeline) {
    *self = (senders_t){.timeline = timeline, .shared = unheard};
}

static void forget(senders_t *self, sender_t **link) {
    sender_t *sender = *link;
    *link = sender->next;
    free(sender);
    self->count--;
}

void senders_free(senders_t *self) {
    for (size_t bucket = 0; bucket < SENDERS_BUCKETS; bucket++)
        while (self->buckets[bucket])
            forget(self, &self->buckets[bucket]);
}

track_t *senders_track(senders_t *self, text_t host) {
    // A host never says that it has left, so one that could not become idle would hold time back for ever.
    if (!self->timeline->rules.has_event_time || self->timeline->rules.idle == TIME_NEVER)
        return &self->shared;
    uint64_t hash = XXH3_64bits(host.data, host.size);
    sender_t **bucket = &self->buckets[hash % SENDERS_BUCKETS];
    for (sender_t *sender = *bucket; sender; sender = sender->next)
        if (sender->hash == hash)
            return &sender->track;
    if (self->count == SENDERS_LIMIT)
        return &self->shared;
    sender_t *sender = memory_zalloc(1, sizeof *sender + host.size + 1);
    *sender = (sender_t){*bucket, hash, unheard};
    snprintf(sender->name, host.size + 1, "%.*s", TEXT_ARGS(host));
    sender->track.name = sender->name;
    *bucket = sender;
    self->count++;
    return &sender->track;
}

void senders_caught_up(senders_t *self, int64_t time) {
    timeline_caught_up(self->timeline, &self->shared, time);
    for (size_t bucket = 0; bucket < SENDERS_BUCKETS; bucket++) {
        for (sender_t **link = &self->buckets[bucket]; *link;) {
            timeline_caught_up(self->timeline, &(*link)->track, time);
            if ((*link)->track.holds)
                link = &(*link)->next;
            else
                forget(self, link);
        }
    }
}
