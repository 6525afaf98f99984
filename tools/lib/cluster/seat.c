#include "tools/lib/cluster/seat.h"

#include "actors/capacity.h"
#include "operators/kafka/cluster/changelog.h"
#include "operators/kafka/cluster/follower.h"
#include "runtime/memory.h"
#include "runtime/state/stored.h"
#include "runtime/text/units.h"
#include "runtime/thread.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { REPLAY_SLICE_MS = 5, STANDBY_SLICE_MS = 1000 };
// A job raises the limit for itself, but every seat opens its cache and its clients before the first job starts.
enum { DESCRIPTORS_PER_SEAT = 256 };
#define MEASURE_PAUSE (2 * SECOND)
#define TRIM_PAUSE (30 * SECOND)
// A replay that does not move for so long is begun again, with a warning.
#define LONGEST_STALL (60 * SECOND)

struct seat {
    const venue_t *venue;
    shard_t shard; // A standby's lease lasts until it is dropped.
    arena_t arena;
    pthread_t thread;
    int bell;
    _Atomic int64_t promoted_at, started_at; // By the monotonic clock, or 0.
    atomic_bool is_released, is_starting, has_ended;
    replay_progress_t progress;
    const char *remedy; // Set before promoted_at.

    // The thread's own.
    replica_t replica;
    scribe_t scribe;
    follower_t follower;
    seat_outcome_t outcome;
};

static bool is_dropped(const seat_t *self) {
    return shard_has_lapsed(&self->shard);
}

static void sleep_on(seat_t *self, int descriptor, int timeout_ms) {
    struct pollfd waits[] = {{.fd = self->bell, .events = POLLIN}, {.fd = descriptor, .events = POLLIN}};
    poll(waits, COUNT_OF(waits), timeout_ms);
    if (waits[0].revents)
        eventfd_read(self->bell, &(eventfd_t){0});
}

static bool open_parts(seat_t *self, tocsin_error_t *err) {
    const plan_t *plan = self->venue->plan;
    self->replica = (replica_t){.folder = self->shard.folder, .job = plan->name};
    self->follower = (follower_t){.spec = plan->cluster,
                                  .partition = (int32_t)self->shard.index,
                                  .tombstone_life = self->venue->shape.tombstone_life,
                                  .replica = &self->replica,
                                  .progress = &self->progress};
    return scribe_open(&self->scribe, plan->cluster, &self->shard, err) && follower_open(&self->follower, err) &&
           replica_open(&self->replica, err) && scribe_connect(&self->scribe, err);
}

// Measuring also keeps the scribe's connection open for the takeover.
static bool stand_by(seat_t *self, tocsin_error_t *err) {
    follower_t *follower = &self->follower;
    for (int64_t measure_at = 0; !self->promoted_at;) {
        int64_t low = 0, high = 0;
        if (is_dropped(self))
            return false;
        if (clock_read(CLOCK_MONOTONIC) >= measure_at) {
            if (scribe_measure(&self->scribe, &low, &high) && !follower_aim(follower, low, high, err))
                return false;
            measure_at = clock_read(CLOCK_MONOTONIC) + MEASURE_PAUSE;
        }
        kafka_client_quiet(&follower->client);
        if (!follower_step(follower, 0, err))
            return false;
        if (!rd_kafka_queue_length(follower->client.queue))
            sleep_on(self, follower->client.descriptor, STANDBY_SLICE_MS);
    }
    follower_restart_count(follower);
    return true;
}

static bool take_over(seat_t *self, tocsin_error_t *err) {
    follower_t *follower = &self->follower;
    int64_t low = 0, high = 0;
    if (!scribe_fence(&self->scribe, &low, &high, err) || !follower_aim(follower, low, high, err))
        return false;
    int64_t moved_at = clock_read(CLOCK_MONOTONIC);
    log_write(LOG_LEVEL_DEBUG, NULL, "fenced partition %zu after %s", self->shard.index,
              elapsed_label(moved_at - self->promoted_at).text);
    while (!follower_has_arrived(follower)) {
        int64_t position = follower->position;
        if (is_dropped(self) || !follower_step(follower, REPLAY_SLICE_MS, err))
            return false;
        int64_t now = clock_read(CLOCK_MONOTONIC);
        moved_at = follower->position == position ? moved_at : now;
        if (now - moved_at > LONGEST_STALL)
            return tocsin_error_set(err, TOCSIN_ERROR_TIMEOUT, "the topic %s has given nothing for %s",
                                    follower->spec->changelog, duration_label(LONGEST_STALL).text);
    }
    log_write(LOG_LEVEL_DEBUG, NULL, "replayed partition %zu after %s", self->shard.index,
              elapsed_label(clock_read(CLOCK_MONOTONIC) - self->promoted_at).text);
    return true;
}

// Only where it is needed, since every later owner of the partition may have been given the same flag.
static strings_t choose_reset(const seat_t *self, store_t *store) {
    const venue_t *venue = self->venue;
    if (self->remedy)
        return (strings_t){&self->remedy, 1};
    bool is_needed = venue->reset.count && !stored_check(store, venue->plan, (strings_t){0}, &(tocsin_error_t){0});
    if (venue->reset.count && !is_needed)
        log_write(LOG_LEVEL_INFO, NULL, "partition %zu keeps its state: --reset-state discards only what does not fit",
                  self->shard.index);
    return is_needed ? venue->reset : (strings_t){0};
}

static void attend(seat_t *self, job_t *job) {
    int64_t trim_at = clock_read(CLOCK_MONOTONIC) + TRIM_PAUSE;
    for (int stops = 0; !job_has_ended(job);) {
        for (int wanted = is_dropped(self) ? 2 : self->is_released; stops < wanted; stops++)
            job_stop(job);
        int64_t now = clock_read(CLOCK_MONOTONIC);
        if (now >= trim_at) {
            if (!stops)
                scribe_trim(&self->scribe);
            trim_at = now + TRIM_PAUSE;
        }
        sleep_on(self, job_descriptor(job), (int)((trim_at - now) / MILLISECOND) + 1);
    }
}

static void announce(seat_t *self, job_t *job) {
    self->venue->watcher->started(self->venue->watcher, self->shard.index, job);
    // Only now, so that whoever sees it active can reach its job.
    self->started_at = clock_read(CLOCK_MONOTONIC);
    self->outcome.has_run = true;
    log_write(LOG_LEVEL_INFO, NULL, "restored partition %zu in %s: %s offsets (%s)", self->shard.index,
              elapsed_label(self->started_at - self->promoted_at).text, count_label(self->progress.replayed).text,
              self->progress.is_rebuild ? "rebuilt" : "from its cache");
}

static bool run_job(seat_t *self, store_t *store, tocsin_error_t *err) {
    const venue_t *venue = self->venue;
    member_watcher_t *watcher = venue->watcher;
    job_options_t options = {
        .shard = &self->shard, .store = store, .budget = venue->budget, .reset_state = choose_reset(self, store)};
    watcher->prepare(watcher, self->shard.index, &options);
    job_t *job = job_start(venue->plan, &options, err);
    if (!job)
        return false;
    int64_t commits = changelog_store_commits(store);
    announce(self, job);
    follower_close(&self->follower);
    attend(self, job);
    bool ok = job_wait(job, err) &&
              (self->is_released || tocsin_error_set(err, TOCSIN_ERROR_RUN, "its job ended without being asked to"));
    watcher->ended(watcher, self->shard.index, job);
    job_destroy(&job);
    self->outcome.has_committed = changelog_store_commits(store) > commits;
    self->outcome.ran_for = clock_read(CLOCK_MONOTONIC) - self->started_at;
    return ok;
}

static bool serve(seat_t *self, tocsin_error_t *err) {
    if (!open_parts(self, err) || !stand_by(self, err) || !take_over(self, err))
        return false;
    self->is_starting = true;
    if (self->is_released)
        return true;
    store_t *store = changelog_store_new(&self->replica, &self->scribe);
    bool ok = run_job(self, store, err);
    store_destroy(&store);
    return ok;
}

static seat_end_t judge_failure(const seat_t *self) {
    tocsin_code_t code = self->outcome.failure.code;
    scribe_health_t health = self->scribe.health;
    if (self->is_released && !self->is_starting)
        return SEAT_RELEASED;
    if (is_dropped(self) || health == SCRIBE_OUSTED)
        return SEAT_OUSTED;
    if (health == SCRIBE_TROUBLED || code == TOCSIN_ERROR_TIMEOUT)
        return SEAT_TROUBLED;
    if (self->replica.is_damaged)
        return SEAT_FAILED;
    return health == SCRIBE_REFUSED || code == TOCSIN_ERROR_USAGE || code == TOCSIN_ERROR_STATE ? SEAT_REFUSED
                                                                                                : SEAT_FAILED;
}

// Damaged state shows only once an operator reads it, and each such failure ends by naming the flag.
static const char *find_remedy(seat_t *self) {
    const char *message = self->outcome.failure.message;
    strings_t reset = self->venue->reset;
    for (size_t i = 0; i < reset.count; i++) {
        const char *advice = arena_printf(&self->arena, "with --reset-state %s", reset.items[i]);
        if (strlen(message) >= strlen(advice) && strcmp(message + strlen(message) - strlen(advice), advice) == 0)
            return reset.items[i];
    }
    return NULL;
}

static void *run(void *owner) {
    seat_t *self = owner;
    self->outcome.end = serve(self, &self->outcome.failure) ? SEAT_RELEASED : judge_failure(self);
    if (self->outcome.end == SEAT_FAILED || self->outcome.end == SEAT_REFUSED)
        self->outcome.remedy = find_remedy(self);
    follower_close(&self->follower);
    scribe_close(&self->scribe);
    replica_close(&self->replica);
    self->has_ended = true;
    eventfd_write(self->venue->news, 1);
    return NULL;
}

static void free_seat(seat_t *self) {
    if (self->bell >= 0)
        close(self->bell);
    arena_free(&self->arena);
    free(self);
}

seat_t *seat_new(const venue_t *venue, size_t partition, tocsin_error_t *err) {
    capacity_raise_descriptors(venue->shape.partitions * DESCRIPTORS_PER_SEAT);
    seat_t *self = memory_zalloc(1, sizeof *self);
    self->venue = venue;
    self->shard.index = partition;
    self->shard.count = venue->shape.partitions;
    self->shard.folder = premises_folder(&venue->premises, partition, &self->arena);
    self->shard.feeds = ARENA_NEW(&self->arena, shard_feed_t, venue->plan->node_count);
    self->shard.lease_until = TIME_NEVER;
    self->progress.lag = -1;
    self->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (self->bell >= 0 && thread_start(&self->thread, run, self))
        return self;
    tocsin_error_system(err, "cannot start a thread for partition %zu", partition);
    free_seat(self);
    return NULL;
}

void seat_promote(seat_t *self, int64_t lease_until, const char *remedy) {
    self->remedy = remedy;
    self->shard.lease_until = lease_until;
    self->promoted_at = clock_read(CLOCK_MONOTONIC);
    eventfd_write(self->bell, 1);
}

bool seat_is_promoted(const seat_t *self) {
    return self->promoted_at != 0;
}

void seat_renew(seat_t *self, int64_t now, int64_t lease_until) {
    if (!self->promoted_at || !self->shard.lease_until)
        return;
    if (now < self->shard.lease_until)
        self->shard.lease_until = lease_until;
    else
        seat_drop(self);
}

void seat_release(seat_t *self) {
    self->is_released = true;
    if (!self->is_starting)
        self->shard.lease_until = 0;
    eventfd_write(self->bell, 1);
}

void seat_drop(seat_t *self) {
    self->shard.lease_until = 0;
    eventfd_write(self->bell, 1);
}

bool seat_is_leaving(const seat_t *self) {
    return self->is_released || !self->shard.lease_until;
}

bool seat_has_ended(const seat_t *self) {
    return self->has_ended;
}

stats_partition_t seat_view(const seat_t *self) {
    int64_t promoted_at = self->promoted_at, started_at = self->started_at;
    return (stats_partition_t){
        .partition = (int64_t)self->shard.index,
        .role = !promoted_at            ? PARTITION_STANDBY
                : seat_is_leaving(self) ? PARTITION_RELEASING
                : started_at            ? PARTITION_ACTIVE
                                        : PARTITION_RESTORING,
        .replayed = self->progress.replayed,
        .lag = self->progress.lag,
        .restore_time = promoted_at ? (started_at ? started_at : clock_read(CLOCK_MONOTONIC)) - promoted_at : 0,
        .was_rebuilt = self->progress.is_rebuild,
    };
}

seat_outcome_t seat_destroy(seat_t **self_p) {
    seat_t *self = *self_p;
    pthread_join(self->thread, NULL);
    seat_outcome_t outcome = self->outcome;
    free_seat(self);
    *self_p = NULL;
    return outcome;
}
