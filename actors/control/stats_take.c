// Reads a snapshot from what the actors publish.
#include "actors/control/stats.h"

#include "actors/job_parts.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    const job_t *job; // NULL for a blank one.
    const layout_t *layout;
    const plan_t *plan;
    const board_t *board;
    arena_t *arena;
    stats_t *stats;
    int64_t now; // By the monotonic clock.
} reader_t;

static const char *copy(const reader_t *self, const char *string) {
    return arena_string(self->arena, text_of(string));
}

static void add_once(const reader_t *self, strings_t *list, const char *name) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], name) == 0)
            return;
    const char **items = arena_grow(self->arena, (void *)list->items, list->count, sizeof(*items));
    items[list->count++] = copy(self, name);
    list->items = items;
}

// Actors

static stats_actor_t *add_actor(const reader_t *self, const actor_t *actor, stats_role_t role) {
    stats_t *stats = self->stats;
    stats->actors = arena_grow(self->arena, stats->actors, stats->actor_count, sizeof(*stats->actors));
    int64_t turn = bell_time_awake(&actor->bell);
    stats->actors[stats->actor_count] = (stats_actor_t){.name = copy(self, actor->name),
                                                        .role = role,
                                                        .busy = actor_processor_time(actor),
                                                        .turn = turn,
                                                        .is_stuck = turn >= STATS_STUCK_AFTER};
    return &stats->actors[stats->actor_count++];
}

static void add_worker(const reader_t *self, size_t index) {
    const layout_t *layout = self->layout;
    const layout_task_t *task = &layout->tasks[index];
    const worker_t *worker = &self->job->workers[index];
    stats_actor_t *actor = add_actor(self, &worker->actor, STATS_WORKER);
    actor->blocked = stopwatch_read(&worker->blocked, self->now);
    actor->stalled = stopwatch_read(&worker->congested, self->now);
    actor->emitted = (stats_counts_t){ARENA_NEW(self->arena, int64_t, task->member_count), task->member_count};
    for (size_t i = 0; i < task->member_count; i++) {
        const layout_member_t *member = &task->members[i];
        add_once(self, &actor->operators, member->node->name);
        add_once(self, &actor->nodes, member->node->owner);
        actor->emitted.items[i] = vitals_get(board_vitals(self->board, member->node, member->lane.index), VITAL_OUT);
    }
    for (size_t i = 0; i < task->outputs.count; i++)
        add_once(self, &actor->feeds, layout->tasks[layout->pipes[task->outputs.items[i]].to].name);
    for (size_t i = 0; i < task->inputs.count; i++) {
        size_t held = wire_held(&self->job->pipes[task->inputs.items[i]]);
        actor->pipe_bytes = time_max(actor->pipe_bytes, (int64_t)held);
        actor->pipe_limit = WIRE_FULL;
    }
}

static void read_actors(const reader_t *self) {
    const job_t *job = self->job;
    for (size_t depth = 0; self->stats->actor_count < job->layout->task_count; depth++)
        for (size_t i = 0; i < job->layout->task_count; i++)
            if (job->layout->tasks[i].depth == depth)
                add_worker(self, i);
    for (size_t i = 0; job->hands && i < hands_needed(self->plan); i++)
        add_actor(self, hands_actor(job->hands, i), STATS_HELPER);
    bool awaits_kafka = job->host.shard && stopwatch_is_running(&job->supervisor.writer.writing);
    size_t first_service = self->stats->actor_count;
    add_actor(self, &job->supervisor.actor, STATS_SUPERVISOR);
    const writer_t *writer = &job->supervisor.writer;
    add_actor(self, &writer->actor, STATS_WRITER)->stalled = stopwatch_read(&writer->writing, self->now);
    // A partition's writer waits for Kafka, and at the job's end the supervisor waits for it. A restart would not help.
    for (size_t i = first_service; awaits_kafka && i < self->stats->actor_count; i++) {
        self->stats->actors[i].turn = 0;
        self->stats->actors[i].is_stuck = false;
    }
    if (job->control)
        add_actor(self, control_actor(job->control), STATS_CONTROL);
}

// Nodes

static bool all_instances_are(const reader_t *self, const plan_node_t *node, vitals_flag_t flag) {
    for (size_t lane = 0; lane < self->layout->placements[node->index].count; lane++)
        if (!(atomic_load(&board_vitals(self->board, node, lane)->flags) & flag))
            return false;
    return true;
}

static const plan_node_t *timekeeper_of(const plan_node_t *node) {
    while (node->input_count == 1 && !plan_node_keeps_time(node))
        node = node->inputs[0].from;
    return node;
}

// As the operator itself decides: an input that is idle counts only if all are. NULL if it takes time from none.
static const plan_node_t *slowest_input(const reader_t *self, const plan_node_t *node) {
    const plan_node_t *slowest = NULL;
    bool slowest_is_idle = true;
    int64_t least = TIME_NEVER;
    for (size_t i = 0; !(node->traits & OPERATOR_OWN_TIME) && i < node->input_count; i++) {
        const plan_node_t *input = node->inputs[i].from;
        if (all_instances_are(self, input, VITALS_ENDED))
            continue;
        bool is_idle = all_instances_are(self, input, VITALS_IDLE);
        int64_t watermark = board_read_node(self->board, timekeeper_of(input), VITAL_WATERMARK);
        if (is_idle == slowest_is_idle ? watermark < least : slowest_is_idle) {
            slowest = input;
            slowest_is_idle = is_idle;
            least = watermark;
        }
    }
    return slowest;
}

// A watermark that follows the clock is moved only when something waits for it, and is not behind for that.
static int64_t unspent_time(const reader_t *self, const plan_node_t *source) {
    const vitals_t *vitals = board_vitals(self->board, source, 0);
    int64_t offset = atomic_load(&vitals->clock_offset), watermark = vitals_get(vitals, VITAL_WATERMARK);
    if (!atomic_load(&vitals->follows_clock) || offset == TIME_NEVER || watermark == TIME_MIN)
        return 0;
    return time_max(0, time_add(time_add(self->stats->taken_at, offset), -watermark));
}

static void trace_watermark(const reader_t *self, const plan_node_t *result, stats_node_t *node) {
    node->held_by = node->held_by_source = "";
    const plan_node_t *head = result;
    for (const plan_node_t *at = result; (at = slowest_input(self, at));) {
        head = at;
        if (strcmp(at->owner, result->owner) == 0)
            continue;
        node->held_by_source = copy(self, at->owner);
        if (!*node->held_by)
            node->held_by = node->held_by_source;
    }
    int64_t watermark = node->vitals[VITAL_WATERMARK];
    int64_t target = time_add(self->stats->taken_at, -unspent_time(self, head));
    node->watermark_lag = watermark == TIME_MIN ? TIME_MIN : time_max(0, time_add(target, -watermark));
}

static void read_operator(const reader_t *self, const plan_node_t *part, stats_node_t *node) {
    if ((part->traits & (OPERATOR_SOURCE | OPERATOR_SINK) && !(part->traits & OPERATOR_RELAYS)) ||
        part == self->plan->dead_letters)
        node->kind = part->traits & OPERATOR_SINK ? "sink" : "source";
    else if (strcmp(part->op->name, "alert") == 0)
        node->kind = "alert";
    else if (strcmp(part->op->name, "processor") == 0)
        node->kind = "processor";
    for (size_t i = 0; i < part->input_count; i++)
        if (!part->inputs[i].rejects && strcmp(part->inputs[i].from->owner, part->owner) != 0)
            add_once(self, &node->inputs, part->inputs[i].from->owner);
    for (size_t i = 0; i < part->input_count; i++)
        if (!part->inputs[i].rejects && part->inputs[i].from->traits & OPERATOR_RELAYS)
            node->hop_lag = time_max(node->hop_lag, board_read_node(self->board, part->inputs[i].from, VITAL_LAG_MAX));
    if (board_carried(self->board, part))
        vitals_merge_latency(board_carried(self->board, part), &node->latency);
    placement_t placement = self->layout->placements[part->index];
    for (size_t lane = 0; lane < placement.count; lane++) {
        const vitals_t *vitals = board_vitals(self->board, part, lane);
        if (self->job)
            add_once(self, &node->actors, self->layout->tasks[placement.tasks[lane]].name);
        if (!(part->traits & OPERATOR_RELAYS))
            vitals_merge_latency(vitals, &node->latency);
        node->state_bytes += atomic_load(&vitals->state_bytes);
        node->congested = time_max(node->congested, stopwatch_read(&vitals->congested, self->now));
        node->is_congested |= stopwatch_is_running(&vitals->congested);
    }
}

static void read_node(const reader_t *self, const plan_node_t *result, stats_node_t *node) {
    *node = (stats_node_t){.name = copy(self, result->owner),
                           .kind = "query",
                           .hop_lag = TIME_MIN,
                           .type = copy(self, result->op->name),
                           .is_idle = all_instances_are(self, result, VITALS_IDLE),
                           .has_ended = all_instances_are(self, result, VITALS_ENDED)};
    for (vital_t vital = 0; vital < VITAL_COUNT; vital++)
        node->vitals[vital] = board_read_owner(self->board, result->owner, vital);
    plan_parts_t parts = plan_parts_of(self->plan, result->owner);
    for (size_t i = 0; i < parts.count; i++)
        read_operator(self, parts.items[i], node);
    trace_watermark(self, result, node);
}

static void read_nodes(const reader_t *self) {
    stats_t *stats = self->stats;
    for (size_t i = 0; i < self->plan->node_count; i++) {
        const plan_node_t *node = self->plan->nodes[i];
        if (plan_find_result(self->plan, node->owner) != node)
            continue;
        stats->nodes = arena_grow(self->arena, stats->nodes, stats->node_count, sizeof(*stats->nodes));
        read_node(self, node, &stats->nodes[stats->node_count++]);
    }
}

static int64_t time_since(const reader_t *self, const _Atomic int64_t *time_p) {
    int64_t time = atomic_load(time_p);
    return time ? time_max(self->now - time, 0) : TIME_MIN;
}

static stats_checkpoint_t read_checkpoint(const reader_t *self) {
    const supervisor_t *supervisor = &self->job->supervisor;
    int64_t count = atomic_load(&supervisor->epochs.count);
    return (stats_checkpoint_t){.is_enabled = self->plan->checkpoint_dir || self->plan->cluster,
                                .interval = self->plan->checkpoint_interval,
                                .count = count,
                                .age = time_since(self, &supervisor->epochs.committed_at),
                                .duration = count ? atomic_load(&supervisor->epochs.duration) : TIME_MIN,
                                .bytes = atomic_load(&supervisor->writer.bytes),
                                .pending = time_since(self, &supervisor->epochs.began_at)};
}

static int64_t read_resident_bytes(void) {
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file)
        return 0;
    const char *second_field = fgets(line, sizeof(line), file) ? strchr(line, ' ') : NULL;
    fclose(file);
    return second_field ? strtoll(second_field, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

stats_t *stats_take(const job_t *job, arena_t *arena) {
    stats_t *stats = ARENA_NEW(arena, stats_t, 1);
    reader_t self = {job, job->layout, job->host.plan, job->host.board, arena, stats, clock_read(CLOCK_MONOTONIC)};
    *stats = (stats_t){.job = copy(&self, self.plan->name),
                       .pid = getpid(),
                       .epoch = (int64_t)job->supervisor.restored_epoch,
                       .taken_at = clock_read(CLOCK_REALTIME),
                       .uptime = self.now - job->started_at,
                       .memory = job->host.shard ? 0 : read_resident_bytes(),
                       .is_paused = atomic_load(&job->supervisor.orders.is_paused),
                       .is_stopping = atomic_load(&job->supervisor.is_stopping),
                       .reloads = job->reloads,
                       .is_outdated = atomic_load(&job->is_outdated),
                       .checkpoint = read_checkpoint(&self)};
    stats->epoch += stats->checkpoint.count;
    read_actors(&self);
    read_nodes(&self);
    return stats;
}

stats_t *stats_take_blank(const layout_t *layout, const board_t *board, const actor_t *control, arena_t *arena) {
    stats_t *stats = ARENA_NEW(arena, stats_t, 1);
    reader_t self = {NULL, layout, layout->plan, board, arena, stats, clock_read(CLOCK_MONOTONIC)};
    *stats = (stats_t){.job = copy(&self, self.plan->name),
                       .pid = getpid(),
                       .taken_at = clock_read(CLOCK_REALTIME),
                       .memory = read_resident_bytes(),
                       .checkpoint = {.is_enabled = true,
                                      .interval = self.plan->checkpoint_interval,
                                      .age = TIME_MIN,
                                      .duration = TIME_MIN,
                                      .pending = TIME_MIN}};
    if (control)
        add_actor(&self, control, STATS_CONTROL);
    read_nodes(&self);
    return stats;
}
