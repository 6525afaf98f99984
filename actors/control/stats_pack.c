// A snapshot as MessagePack. Each struct is a map by field name, and a reader passes over names that it does not
// know, so releases that differ in their fields can still read each other.
#include "actors/control/stats.h"

typedef enum {
    FIELD_INTEGER,
    FIELD_BOOL,
    FIELD_STRING,
    FIELD_STRINGS,
    FIELD_COUNTS,
    FIELD_ROLE,
    FIELD_PARTITION_ROLE,
    FIELD_VITALS,
    FIELD_BUCKETS
} form_t;

// A table ends with a zeroed entry.
typedef struct {
    const char *name;
    size_t offset;
    form_t form;
} member_t;

#define FIELD(type, member, form) {#member, offsetof(type, member), FIELD_##form}

static const member_t job_fields[] = {
    FIELD(stats_t, job, STRING),
    FIELD(stats_t, pid, INTEGER),
    FIELD(stats_t, epoch, INTEGER),
    FIELD(stats_t, taken_at, INTEGER),
    FIELD(stats_t, uptime, INTEGER),
    FIELD(stats_t, memory, INTEGER),
    FIELD(stats_t, is_paused, BOOL),
    FIELD(stats_t, is_stopping, BOOL),
    FIELD(stats_t, reloads, INTEGER),
    FIELD(stats_t, is_outdated, BOOL),
    FIELD(stats_t, checkpoint.is_enabled, BOOL),
    FIELD(stats_t, checkpoint.interval, INTEGER),
    FIELD(stats_t, checkpoint.count, INTEGER),
    FIELD(stats_t, checkpoint.age, INTEGER),
    FIELD(stats_t, checkpoint.duration, INTEGER),
    FIELD(stats_t, checkpoint.bytes, INTEGER),
    FIELD(stats_t, checkpoint.pending, INTEGER),
    {0},
};

static const member_t actor_fields[] = {
    FIELD(stats_actor_t, name, STRING),
    FIELD(stats_actor_t, role, ROLE),
    FIELD(stats_actor_t, operators, STRINGS),
    FIELD(stats_actor_t, emitted, COUNTS),
    FIELD(stats_actor_t, nodes, STRINGS),
    FIELD(stats_actor_t, feeds, STRINGS),
    FIELD(stats_actor_t, busy, INTEGER),
    FIELD(stats_actor_t, blocked, INTEGER),
    FIELD(stats_actor_t, stalled, INTEGER),
    FIELD(stats_actor_t, turn, INTEGER),
    FIELD(stats_actor_t, is_stuck, BOOL),
    FIELD(stats_actor_t, pipe_bytes, INTEGER),
    FIELD(stats_actor_t, pipe_limit, INTEGER),
    FIELD(stats_actor_t, began, INTEGER),
    {0},
};

static const member_t node_fields[] = {
    FIELD(stats_node_t, name, STRING),
    FIELD(stats_node_t, kind, STRING),
    FIELD(stats_node_t, type, STRING),
    FIELD(stats_node_t, inputs, STRINGS),
    FIELD(stats_node_t, actors, STRINGS),
    FIELD(stats_node_t, vitals, VITALS),
    FIELD(stats_node_t, state_bytes, INTEGER),
    FIELD(stats_node_t, latency.counts, BUCKETS),
    FIELD(stats_node_t, latency.sum, INTEGER),
    FIELD(stats_node_t, latency.max, INTEGER),
    FIELD(stats_node_t, watermark_lag, INTEGER),
    FIELD(stats_node_t, held_by, STRING),
    FIELD(stats_node_t, held_by_source, STRING),
    FIELD(stats_node_t, is_idle, BOOL),
    FIELD(stats_node_t, is_congested, BOOL),
    FIELD(stats_node_t, congested, INTEGER),
    FIELD(stats_node_t, has_ended, BOOL),
    FIELD(stats_node_t, hop_lag, INTEGER),
    {0},
};

static const member_t cluster_fields[] = {
    FIELD(stats_cluster_t, group, STRING),       FIELD(stats_cluster_t, member, STRING),
    FIELD(stats_cluster_t, is_joined, BOOL),     FIELD(stats_cluster_t, members, INTEGER),
    FIELD(stats_cluster_t, partitions, INTEGER), FIELD(stats_cluster_t, rebalances, INTEGER),
    FIELD(stats_cluster_t, fencings, INTEGER),   {0},
};

static const member_t partition_fields[] = {
    FIELD(stats_partition_t, partition, INTEGER),
    FIELD(stats_partition_t, role, PARTITION_ROLE),
    FIELD(stats_partition_t, replayed, INTEGER),
    FIELD(stats_partition_t, lag, INTEGER),
    FIELD(stats_partition_t, restore_time, INTEGER),
    FIELD(stats_partition_t, was_rebuilt, BOOL),
    {0},
};

static void pack_field(form_t form, const void *at, buffer_t *out) {
    const int64_t *integers = at;
    const strings_t *strings = at;
    const stats_counts_t *counts = at;
    switch (form) {
    case FIELD_INTEGER:
        pack_integer(out, *integers);
        break;
    case FIELD_BOOL:
        pack_bool(out, *(const bool *)at);
        break;
    case FIELD_STRING:
        pack_string(out, text_of(*(const char *const *)at));
        break;
    case FIELD_STRINGS:
        pack_array(out, strings->count);
        for (size_t i = 0; i < strings->count; i++)
            pack_string(out, text_of(strings->items[i]));
        break;
    case FIELD_COUNTS:
        pack_array(out, counts->count);
        for (size_t i = 0; i < counts->count; i++)
            pack_integer(out, counts->items[i]);
        break;
    case FIELD_ROLE:
        pack_integer(out, *(const stats_role_t *)at);
        break;
    case FIELD_PARTITION_ROLE:
        pack_integer(out, *(const partition_role_t *)at);
        break;
    case FIELD_VITALS:
        pack_map(out, VITAL_COUNT);
        for (vital_t vital = 0; vital < VITAL_COUNT; vital++) {
            pack_string(out, text_of(stats_vital_name(vital)));
            pack_integer(out, integers[vital]);
        }
        break;
    case FIELD_BUCKETS:
        pack_array(out, LATENCY_BUCKETS);
        for (size_t i = 0; i < LATENCY_BUCKETS; i++)
            pack_integer(out, integers[i]);
        break;
    }
}

static void pack_struct(const member_t *fields, const void *object, buffer_t *out) {
    size_t count = 0;
    while (fields[count].name)
        count++;
    pack_map(out, count);
    for (; fields->name; fields++) {
        pack_string(out, text_of(fields->name));
        pack_field(fields->form, (const char *)object + fields->offset, out);
    }
}

void stats_pack(const stats_t *self, buffer_t *out) {
    pack_struct(job_fields, self, out);
    pack_array(out, self->actor_count);
    for (size_t i = 0; i < self->actor_count; i++)
        pack_struct(actor_fields, &self->actors[i], out);
    pack_array(out, self->node_count);
    for (size_t i = 0; i < self->node_count; i++)
        pack_struct(node_fields, &self->nodes[i], out);
    if (!self->cluster)
        return;
    pack_struct(cluster_fields, self->cluster, out);
    pack_array(out, self->cluster->held_count);
    for (size_t i = 0; i < self->cluster->held_count; i++)
        pack_struct(partition_fields, &self->cluster->held[i], out);
}

static strings_t unpack_strings(unpacker_t *in, arena_t *arena) {
    size_t count = unpack_array(in);
    const char **items = ARENA_NEW(arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        items[i] = arena_string(arena, unpack_string(in));
    return (strings_t){items, count};
}

static stats_counts_t unpack_counts(unpacker_t *in, arena_t *arena) {
    stats_counts_t counts = {.count = unpack_array(in)};
    counts.items = ARENA_NEW(arena, int64_t, counts.count);
    for (size_t i = 0; i < counts.count; i++)
        counts.items[i] = unpack_integer(in);
    return counts;
}

static void unpack_vitals(unpacker_t *in, int64_t *vitals) {
    for (size_t count = unpack_map(in); count > 0; count--) {
        text_t name = unpack_string(in);
        int64_t value = unpack_integer(in);
        for (vital_t vital = 0; vital < VITAL_COUNT; vital++)
            if (text_equal(name, text_of(stats_vital_name(vital))))
                vitals[vital] = value;
    }
}

static void unpack_field(form_t form, void *at, unpacker_t *in, arena_t *arena) {
    int64_t *integers = at;
    switch (form) {
    case FIELD_INTEGER:
        *integers = unpack_integer(in);
        break;
    case FIELD_BOOL:
        *(bool *)at = unpack_bool(in);
        break;
    case FIELD_STRING:
        *(const char **)at = arena_string(arena, unpack_string(in));
        break;
    case FIELD_STRINGS:
        *(strings_t *)at = unpack_strings(in, arena);
        break;
    case FIELD_COUNTS:
        *(stats_counts_t *)at = unpack_counts(in, arena);
        break;
    case FIELD_ROLE: {
        uint64_t role = (uint64_t)unpack_integer(in);
        *(stats_role_t *)at = role < STATS_ROLES ? (stats_role_t)role : STATS_HELPER;
        break;
    }
    case FIELD_PARTITION_ROLE: {
        uint64_t role = (uint64_t)unpack_integer(in);
        *(partition_role_t *)at = role < PARTITION_ROLES ? (partition_role_t)role : PARTITION_RESTORING;
        break;
    }
    case FIELD_VITALS:
        unpack_vitals(in, integers);
        break;
    case FIELD_BUCKETS:
        in->failed |= unpack_array(in) != LATENCY_BUCKETS;
        for (size_t i = 0; i < LATENCY_BUCKETS; i++)
            integers[i] = unpack_integer(in);
        break;
    }
}

static void unpack_struct(const member_t *fields, void *object, unpacker_t *in, arena_t *arena) {
    for (const member_t *field = fields; field->name; field++)
        if (field->form == FIELD_STRING)
            *(const char **)((char *)object + field->offset) = "";
    for (size_t count = unpack_map(in); count > 0 && !in->failed; count--) {
        text_t name = unpack_string(in);
        const member_t *field = fields;
        while (field->name && !text_equal(name, text_of(field->name)))
            field++;
        if (field->name)
            unpack_field(field->form, (char *)object + field->offset, in, arena);
        else
            unpack_skip(in);
    }
}

static stats_cluster_t *unpack_cluster(unpacker_t *in, arena_t *arena) {
    stats_cluster_t *self = ARENA_NEW(arena, stats_cluster_t, 1);
    unpack_struct(cluster_fields, self, in, arena);
    self->held_count = unpack_array(in);
    self->held = ARENA_NEW(arena, stats_partition_t, self->held_count);
    for (size_t i = 0; i < self->held_count; i++)
        unpack_struct(partition_fields, &self->held[i], in, arena);
    return self;
}

stats_t *stats_unpack(unpacker_t *in, arena_t *arena) {
    stats_t *self = ARENA_NEW(arena, stats_t, 1);
    unpack_struct(job_fields, self, in, arena);
    self->actor_count = unpack_array(in);
    self->actors = ARENA_NEW(arena, stats_actor_t, self->actor_count);
    for (size_t i = 0; i < self->actor_count; i++)
        unpack_struct(actor_fields, &self->actors[i], in, arena);
    self->node_count = unpack_array(in);
    self->nodes = ARENA_NEW(arena, stats_node_t, self->node_count);
    for (size_t i = 0; i < self->node_count; i++) {
        self->nodes[i].hop_lag = TIME_MIN;
        unpack_struct(node_fields, &self->nodes[i], in, arena);
    }
    if (in->rest.size && !in->failed)
        self->cluster = unpack_cluster(in, arena);
    return in->failed ? NULL : self;
}
