// One snapshot of a running job. Durations are microseconds, times are by the wall clock, and either is TIME_MIN when
// there is none. Counters and the actors' times run from the job's start, so a rate takes two snapshots.
#pragma once

#include "actors/actor.h"
#include "actors/control/stats_cluster.h"
#include "actors/job.h"
#include "runtime/latency.h"
#include "runtime/pack.h"

// An actor that has been in one turn for this long is stuck.
#define STATS_STUCK_AFTER (5 * SECOND)

typedef enum { STATS_WORKER, STATS_HELPER, STATS_SUPERVISOR, STATS_WRITER, STATS_CONTROL, STATS_ROLES } stats_role_t;

typedef struct {
    int64_t *items;
    size_t count;
} stats_counts_t;

typedef struct {
    const char *name;
    stats_role_t role;
    strings_t operators;    // By their names in the plan: "failures/over".
    stats_counts_t emitted; // The rows that each of those has passed on, in this actor alone.
    strings_t nodes;        // The users' nodes that those are part of, each once.
    strings_t feeds;        // The actors that it has a pipe to.
    int64_t began;          // The member's uptime when its partition started. Else 0.
    int64_t busy;           // On a processor.
    int64_t blocked;        // Waiting for room in a pipe.
    int64_t stalled;        // Waiting for a sink of its own to take more; of the writer, for the disk.
    int64_t turn;           // How long its present turn has lasted. 0 while it sleeps.
    bool is_stuck;
    int64_t pipe_bytes; // In the fullest of the pipes that it reads.
    int64_t pipe_limit; // What makes a pipe full. 0 if it reads none.
} stats_actor_t;

typedef struct {
    const char *name;
    const char *kind; // "source", "query", "alert" or "sink".
    const char *type; // The name of its last operator: "file", "project".
    strings_t inputs; // Users' nodes.
    strings_t actors;
    int64_t vitals[VITAL_COUNT]; // A source's lag is VITAL_BYTES_LEFT, and its `watermark_lag`.
    int64_t state_bytes;         // An estimate of its keyed state in memory.
    latency_t latency;           // From a row's arrival until this node has passed it on. Sampled, and counted in rows.
    int64_t hop_lag;       // The most unread offsets in a partition of a repartition topic that it reads, or TIME_MIN.
    int64_t watermark_lag; // Behind the wall clock.
    const char *held_by;   // The input with the slowest watermark, or "".
    const char *held_by_source; // The source at the head of that path, or "".
    bool is_idle;
    bool is_congested; // A sink that is pushing back.
    int64_t congested; // How long it has done so.
    bool has_ended;
} stats_node_t;

typedef struct {
    bool is_enabled;
    int64_t interval;
    int64_t count;    // In this run.
    int64_t age;      // Since the last one was committed.
    int64_t duration; // Of the last, from its markers to its commit.
    int64_t bytes;    // What the last one that had changes wrote.
    int64_t pending;  // How long the one under way has taken so far.
} stats_checkpoint_t;

typedef struct {
    const char *job;
    int64_t pid;
    int64_t epoch; // The last that was committed. Of a member: how many it has committed, in all partitions.
    int64_t taken_at;
    int64_t uptime; // By the monotonic clock: the time between two snapshots is the difference of these.
    int64_t memory; // The process's resident bytes, or 0 if they are unknown.
    bool is_paused;
    bool is_stopping;
    bool has_ended; // Only for a program that embeds the job, so it is never packed.
    int64_t reloads;
    bool is_outdated; // The last reload was refused.
    stats_checkpoint_t checkpoint;
    stats_actor_t *actors; // Workers first, each before those that it feeds.
    size_t actor_count;
    stats_node_t *nodes; // Each after its inputs.
    size_t node_count;
    stats_cluster_t *cluster; // NULL unless it is of a member.
} stats_t;

// From any thread, between job_start and job_destroy. It wakes no actor. The result is all in the arena.
stats_t *stats_take(const job_t *job, arena_t *arena);
void stats_pack(const stats_t *self, buffer_t *out);
// NULL, with `in->failed` set, if it is damaged. The result is all in the arena.
stats_t *stats_unpack(unpacker_t *in, arena_t *arena);
// One object, with no newline. Shares of time and the diagnosis are since `before`, or since the start if it is NULL.
void stats_write_json(const stats_t *self, const stats_t *before, buffer_t *out);

struct layout;
// A member's snapshot begins blank, with the nodes of a plan and no actor but `control`, which may be NULL.
stats_t *stats_take_blank(const struct layout *layout, const board_t *board, const actor_t *control, arena_t *arena);

typedef struct {
    const stats_t *stats;
    size_t partition;
    int64_t began;
} stats_part_t;

// Adds only what never falls.
void stats_add_counters(stats_t *self, const stats_t *other);
// Adds all, once. The parts are in the same arena.
void stats_add_parts(stats_t *self, const stats_part_t *parts, size_t count, arena_t *arena);

// As in JSON: "state_keys", "worker".
const char *stats_vital_name(vital_t vital);
const char *stats_role_name(stats_role_t role);
// "running", "paused" or "stopping"; of a member also "joining" or "restoring".
const char *stats_state_name(const stats_t *self);
// NULL if there is none.
const stats_node_t *stats_find_node(const stats_t *self, const char *name);
const stats_actor_t *stats_find_actor(const stats_t *self, const char *name);

// Comparing two snapshots. A `before` that is NULL, or of another run, stands for the job's start.

typedef struct {
    double busy, blocked, stalled; // From 0 to 1.
} stats_shares_t;

bool stats_are_of_one_run(const stats_t *self, const stats_t *before);
stats_shares_t stats_shares(const stats_t *self, const stats_t *before, size_t actor);
// For each second.
double stats_rate(const stats_t *self, const stats_t *before, size_t node, vital_t vital);
// The rows that one of an actor's operators passes on each second.
double stats_operator_rate(const stats_t *self, const stats_t *before, size_t actor, size_t operator_index);

// Its pointers are into the later snapshot, and NULL when there is nothing to name.
typedef struct {
    const stats_actor_t *bottleneck;     // The actor that limits the job's speed.
    const stats_node_t *bottleneck_node; // The sink to blame, or the actor's only node.
    const stats_actor_t *stuck;
    bool checkpoints_have_stopped;
    char text[256]; // One line that says what is worst, or "" if all is well. It is not escaped.
} stats_diagnosis_t;

stats_diagnosis_t stats_diagnose(const stats_t *self, const stats_t *before);
