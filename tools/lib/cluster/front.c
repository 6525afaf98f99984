#include "tools/lib/cluster/front.h"

#include "operators/kafka/cluster/spec.h"
#include "runtime/memory.h"
#include "tools/lib/cluster/member.h"
#include "tools/lib/reloader.h"
#include "tools/lib/requests.h"

#include <stdlib.h>

typedef struct {
    member_watcher_t watcher; // First, so that its functions can find the rest.
    lineup_keeper_t keeper;
    tocsin_job_t *job;
    program_t *program;
    member_t *member;
    lineup_t *lineup;
    exporter_t *exporter;
    int stops_passed_on;
    log_t logs[CLUSTER_MOST_PARTITIONS]; // They outlast every thread that a partition's job starts.
} front_t;

// On a partition's thread

static void prepare_partition(member_watcher_t *watcher, size_t partition, job_options_t *options) {
    front_t *self = (front_t *)watcher;
    lineup_prepare(self->lineup, options);
    log_use(&self->logs[partition]);
}

static void add_partition(member_watcher_t *watcher, size_t partition, job_t *job) {
    (void)partition;
    front_t *self = (front_t *)watcher;
    log_use(self->job->log);
    lineup_add(self->lineup, job);
}

static void remove_partition(member_watcher_t *watcher, size_t partition, job_t *job) {
    (void)partition;
    lineup_remove(((front_t *)watcher)->lineup, job);
}

// On an observer's

static front_t *front_of(lineup_keeper_t *keeper) {
    return (front_t *)((char *)keeper - offsetof(front_t, keeper));
}

static stats_cluster_t *view_member(lineup_keeper_t *keeper, arena_t *arena) {
    return member_view(front_of(keeper)->member, arena);
}

static void stop_member(lineup_keeper_t *keeper) {
    tocsin_job_t *job = front_of(keeper)->job;
    if (atomic_load(&job->stop) == STOP_NOT)
        log_write(LOG_LEVEL_INFO, NULL, "stopping on request");
    embedded_stop(job);
}

// On the keeper

static bool start(front_t *self, tocsin_error_t *err) {
    topology_t *topology = self->job->topology;
    strings_t reset = embedded_take_reset(self->job, &topology->arena);
    if (!reloader_find_reset(topology, reset, &topology->arena, &reset, err) ||
        !reloader_open_exporter(&topology->plan->metrics, -1, &self->exporter, err) ||
        !(self->member = member_new(topology->plan, reset, &self->watcher, err)))
        return false;
    job_options_t options = {
        .has_control = self->job->setup->has_control, .requests = requests_of_program, .request_owner = topology};
    self->lineup = lineup_new(topology->plan, &options, &self->keeper);
    if (!member_start(self->member, err))
        return false;
    observed_t observed = {.lineup = self->lineup};
    lineup_start(self->lineup);
    if (self->exporter)
        exporter_start(self->exporter, observed);
    self->program->watch(self->program, observed, topology);
    self->program->note(self->program, PROGRAM_RUNNING);
    return true;
}

static void pass_on_wishes(front_t *self) {
    for (; self->stops_passed_on < atomic_load(&self->job->stop); self->stops_passed_on++) {
        lineup_note_stopping(self->lineup);
        member_stop(self->member);
    }
    if (atomic_exchange(&self->job->wants_reload, false))
        log_write(LOG_LEVEL_ERROR, NULL, "not reloaded: " RELOAD_REFUSED_IN_CLUSTER);
}

static void keep(front_t *self) {
    struct pollfd watches[2] = {{.fd = member_descriptor(self->member), .events = POLLIN}};
    while (!watches[0].revents) {
        pass_on_wishes(self);
        tocsin_error_t ignored; // There is nothing to do about it but look again.
        bell_wait(&self->job->bell, watches, 1, TIME_NEVER, &ignored);
    }
    member_wait(self->member, &self->job->failure);
    self->program->note(self->program, PROGRAM_STOPPING);
    self->program->watch(self->program, (observed_t){0}, NULL);
    lineup_finish(self->lineup);
}

void front_run(tocsin_job_t *job) {
    front_t *self = memory_zalloc(1, sizeof *self);
    self->watcher = (member_watcher_t){prepare_partition, add_partition, remove_partition};
    self->keeper = (lineup_keeper_t){view_member, stop_member};
    self->job = job;
    self->program = job->setup->program;
    job->log->has_partitions = true;
    for (size_t i = 0; i < COUNT_OF(self->logs); i++)
        self->logs[i] = (log_t){.parent = job->log, .partition = i};
    if (start(self, &job->failure)) {
        keeper_note_start(job);
        keep(self);
    }
    exporter_destroy(&self->exporter);
    member_destroy(&self->member);
    lineup_destroy(&self->lineup, &job->failure);
    free(self);
}
