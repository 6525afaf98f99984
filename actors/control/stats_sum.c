// A member's snapshot, from those of its partitions' jobs. All have the same nodes, in the same order.
#include "actors/control/stats.h"

#include "runtime/memory.h"

static const vital_t counters[] = {VITAL_IN,     VITAL_OUT,   VITAL_LATE,       VITAL_ERRORS, VITAL_DROPPED,
                                   VITAL_RAISED, VITAL_MUTED, VITAL_BYTES_READ, VITAL_EVICTED};
static const vital_t amounts[] = {VITAL_STATE_KEYS, VITAL_SPILLED,      VITAL_FIRING,
                                  VITAL_QUEUED,     VITAL_QUEUED_BYTES, VITAL_BYTES_LEFT};
static const vital_t peaks[] = {VITAL_DISCONNECTED, VITAL_LAG_MAX, VITAL_LAST_ROW_AT};

void stats_add_counters(stats_t *self, const stats_t *other) {
    self->epoch = self->checkpoint.count += other->checkpoint.count;
    for (size_t i = 0; i < self->node_count; i++) {
        stats_node_t *node = &self->nodes[i];
        for (size_t j = 0; j < COUNT_OF(counters); j++)
            node->vitals[counters[j]] += other->nodes[i].vitals[counters[j]];
        latency_merge(&node->latency, &other->nodes[i].latency);
        node->congested += other->nodes[i].congested;
    }
}

static const char *name_in(const stats_part_t *part, const char *name, arena_t *arena) {
    return arena_printf(arena, "p%zu/%s", part->partition, name);
}

static void add_names(strings_t *list, strings_t names, const stats_part_t *part, arena_t *arena) {
    for (size_t i = 0; i < names.count; i++) {
        const char **items = arena_grow(arena, (void *)list->items, list->count, sizeof *items);
        items[list->count++] = name_in(part, names.items[i], arena);
        list->items = items;
    }
}

// The partition that is furthest behind speaks for the node.
static void add_time(stats_node_t *self, const stats_node_t *other) {
    int64_t own = self->vitals[VITAL_WATERMARK], theirs = other->vitals[VITAL_WATERMARK];
    self->watermark_lag = time_max(self->watermark_lag, other->watermark_lag);
    if (own != TIME_MIN && (theirs == TIME_MIN || theirs >= own))
        return;
    self->vitals[VITAL_WATERMARK] = theirs;
    self->held_by = other->held_by;
    self->held_by_source = other->held_by_source;
}

static void add_gauges(stats_node_t *self, const stats_node_t *other, bool is_first) {
    int64_t *vitals = self->vitals;
    for (size_t i = 0; i < COUNT_OF(amounts); i++)
        vitals[amounts[i]] += other->vitals[amounts[i]];
    for (size_t i = 0; i < COUNT_OF(peaks); i++)
        vitals[peaks[i]] = time_max(vitals[peaks[i]], other->vitals[peaks[i]]);
    vitals[VITAL_LAG_MIN] = time_min(is_first ? TIME_NEVER : vitals[VITAL_LAG_MIN], other->vitals[VITAL_LAG_MIN]);
    vitals[VITAL_LAG_MEAN] += other->vitals[VITAL_LAG_MEAN];
    self->state_bytes += other->state_bytes;
    self->hop_lag = time_max(self->hop_lag, other->hop_lag);
    self->is_idle = other->is_idle && (is_first || self->is_idle);
    self->has_ended = other->has_ended && (is_first || self->has_ended);
    self->is_congested |= other->is_congested;
    add_time(self, other);
}

static void add_checkpoint(stats_checkpoint_t *self, const stats_t *part) {
    const stats_checkpoint_t *other = &part->checkpoint;
    self->age = time_max(self->age, other->count ? other->age : part->uptime);
    self->duration = time_max(self->duration, other->duration);
    self->pending = time_max(self->pending, other->pending);
    self->bytes += other->bytes;
}

static void add_actor(stats_t *self, stats_actor_t actor, arena_t *arena) {
    self->actors = arena_grow(arena, self->actors, self->actor_count, sizeof *self->actors);
    self->actors[self->actor_count++] = actor;
}

static void add_actors(stats_t *self, const stats_part_t *part, arena_t *arena) {
    for (size_t i = 0; i < part->stats->actor_count; i++) {
        stats_actor_t actor = part->stats->actors[i];
        actor.name = name_in(part, actor.name, arena);
        actor.began = part->began;
        actor.feeds = (strings_t){0};
        add_names(&actor.feeds, part->stats->actors[i].feeds, part, arena);
        add_actor(self, actor, arena);
    }
}

void stats_add_parts(stats_t *self, const stats_part_t *parts, size_t count, arena_t *arena) {
    stats_t own = *self;
    self->actors = NULL;
    self->actor_count = 0;
    for (const stats_part_t *part = parts; part < parts + count; part++) {
        stats_add_counters(self, part->stats);
        add_checkpoint(&self->checkpoint, part->stats);
        add_actors(self, part, arena);
        self->is_paused &= part->stats->is_paused || part->stats->is_stopping;
        for (size_t i = 0; i < self->node_count; i++) {
            add_gauges(&self->nodes[i], &part->stats->nodes[i], part == parts);
            add_names(&self->nodes[i].actors, part->stats->nodes[i].actors, part, arena);
        }
    }
    for (size_t i = 0; count && i < self->node_count; i++)
        self->nodes[i].vitals[VITAL_LAG_MEAN] /= (int64_t)count;
    for (size_t i = 0; i < own.actor_count; i++)
        add_actor(self, own.actors[i], arena);
}
