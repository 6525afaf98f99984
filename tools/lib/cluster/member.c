// One loop hears the group and gives each partition the seat that it should have. It never waits for Kafka or a job,
// since it renews the leases.
#include "tools/lib/cluster/member.h"

#include "operators/kafka/cluster/membership.h"
#include "operators/kafka/cluster/rollcall.h"
#include "runtime/memory.h"
#include "runtime/state/stored.h"
#include "runtime/thread.h"
#include "tools/lib/cluster/seat.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define FIRST_BACKOFF (100 * MILLISECOND)
#define LONGEST_BACKOFF (10 * SECOND)
// How long the cache of a partition is kept after its last use.
#define CACHE_LIFE HOUR
// A last checkpoint may take drain_timeout, up to the first of these, and then the second.
#define LONGEST_DRAIN (10 * MINUTE)
#define RELEASE_MARGIN (60 * SECOND)
// A job that fails so often, each time within that long, is not helped by the checkpoints in between.
enum { MOST_EARLY_FAILURES = 5 };
#define EARLY MINUTE

// Times are by CLOCK_BOOTTIME.
typedef struct {
    seat_t *seat;
    bool is_assigned, is_heir;
    // Since then the group may have given it away unheard. Until a later roll says not, to open it would fence the
    // true owner.
    int64_t doubted_at;
    int64_t reopen_at, backoff;
    bool has_failed; // With no commit since.
    int early_failures;
    const char *remedy; // A node to reset at its next start here, as its last failure advised.
    int64_t release_by, discard_at;
} slot_t;

struct member {
    venue_t venue;
    const cluster_spec_t *spec;
    pthread_t thread;
    bool has_thread;
    int ended;
    atomic_int stops;
    tocsin_error_t failure;

    // Held to change what member_view reads: these, and each slot's seat.
    pthread_mutex_t lock;
    stats_cluster_t figures;
    buffer_t id;
    slot_t *slots;
    size_t slot_count;

    membership_t *membership;
    rollcall_t *rollcall;
    int64_t now, lease, lease_until, longest_release;
    bool needs_roll;
    bool was_dealt; // Since it joined, the group has settled. A newcomer's first assignment is empty.
};

static void fail(member_t *self, const tocsin_error_t *err) {
    if (self->failure.code == TOCSIN_OK)
        self->failure = *err;
}

static bool is_ending(const member_t *self) {
    return self->stops || self->failure.code != TOCSIN_OK;
}

static void doubt(member_t *self, slot_t *slot) {
    slot->doubted_at = self->now;
    self->needs_roll = true;
}

static void renew_leases(member_t *self) {
    self->now = clock_read(CLOCK_BOOTTIME);
    bool has_lapsed = self->now >= self->lease_until;
    self->lease_until = self->now + self->lease;
    for (slot_t *slot = self->slots; slot < self->slots + self->slot_count; slot++) {
        // Also those that it does not have: an assignment may have waited in a queue meanwhile.
        if (has_lapsed)
            doubt(self, slot);
        if (slot->seat)
            seat_renew(slot->seat, self->now, self->lease_until);
    }
}

static void log_change(group_change_t change, const rd_kafka_topic_partition_list_t *partitions) {
    static const char *const verbs[] = {"gained", "releasing", "lost"};
    buffer_t list = {0};
    for (int i = 0; i < partitions->cnt; i++)
        buffer_printf(&list, "%s%d", i ? ", " : "", partitions->elems[i].partition);
    if (partitions->cnt)
        log_write(change == GROUP_HAS_TAKEN ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, NULL, "%s partition%s %s%s",
                  verbs[change], partitions->cnt == 1 ? "" : "s", buffer_string(&list),
                  change == GROUP_HAS_TAKEN ? ": this member and the group were out of touch for too long" : "");
    buffer_free(&list);
}

static void note_membership(member_t *self, bool is_joined) {
    buffer_t id = {0};
    if (is_joined)
        membership_read_id(self->membership, &id);
    if (id.size && !text_equal(buffer_text(&id), buffer_text(&self->id)))
        log_write(LOG_LEVEL_INFO, NULL, "joined the group %s as %s", self->spec->group, buffer_string(&id));
    pthread_mutex_lock(&self->lock);
    buffer_free(&self->id);
    self->id = id;
    buffer_string(&self->id);
    self->figures.is_joined = is_joined;
    self->figures.rebalances += is_joined;
    self->was_dealt &= is_joined;
    self->figures.awaits_share |= !self->was_dealt;
    pthread_mutex_unlock(&self->lock);
    self->needs_roll = true;
}

static void on_change(void *owner, group_change_t change, const rd_kafka_topic_partition_list_t *partitions) {
    member_t *self = owner;
    if (change != GROUP_ASKS_BACK)
        note_membership(self, change == GROUP_GIVES);
    log_change(change, partitions);
    for (int i = 0; i < partitions->cnt; i++) {
        size_t partition = (size_t)partitions->elems[i].partition;
        if (partition >= self->slot_count) {
            tocsin_error_t err;
            tocsin_error_set(&err, TOCSIN_ERROR_STATE, "partitions were added to the topic %s, which must keep its %zu",
                             self->spec->changelog, self->slot_count);
            fail(self, &err);
            continue;
        }
        slot_t *slot = &self->slots[partition];
        slot->is_assigned = change == GROUP_GIVES;
        slot->is_heir = false;
        slot->remedy = NULL;
        slot->reopen_at = slot->backoff = 0;
        if (change == GROUP_HAS_TAKEN && slot->seat)
            seat_drop(slot->seat);
    }
}

static void take_roll(member_t *self) {
    roll_t roll;
    if (!rollcall_take(self->rollcall, &roll))
        return;
    pthread_mutex_lock(&self->lock);
    self->figures.members = (int64_t)roll.members;
    pthread_mutex_unlock(&self->lock);
    bool is_dealt = true;
    for (size_t i = 0; i < self->slot_count; i++) {
        slot_t *slot = &self->slots[i];
        stake_t stake = roll.stakes[i];
        is_dealt &= stake != STAKE_UNDECIDED && (stake != STAKE_OWNER || slot->is_assigned);
        if (roll.asked_at >= slot->doubted_at && (stake == STAKE_OWNER || !slot->is_assigned))
            slot->doubted_at = 0;
        if (stake == STAKE_HEIR || stake == STAKE_NONE)
            slot->is_heir = stake == STAKE_HEIR;
    }
    self->was_dealt |= is_dealt && self->id.size;
}

// True if the failure is one that a --reset-state given to this member is the answer to, and that has not been tried.
static bool prescribe(member_t *self, slot_t *slot, const seat_outcome_t *outcome) {
    const char *tried = slot->remedy;
    slot->remedy = outcome->remedy == tried || !slot->is_assigned || is_ending(self) ? NULL : outcome->remedy;
    return slot->remedy != NULL;
}

static void judge(member_t *self, slot_t *slot, bool was_promoted, seat_outcome_t *outcome) {
    size_t partition = (size_t)(slot - self->slots);
    tocsin_error_t *failure = &outcome->failure;
    if (outcome->has_committed) {
        slot->has_failed = false;
        slot->backoff = 0;
    }
    if (outcome->ran_for >= EARLY)
        slot->early_failures = 0;
    if (was_promoted && prescribe(self, slot, outcome)) {
        log_write(LOG_LEVEL_WARNING, NULL, "partition %zu: %s. Doing so, as asked", partition, failure->message);
        doubt(self, slot);
        return;
    }
    if (outcome->end == SEAT_RELEASED) {
        if (outcome->has_run)
            log_write(LOG_LEVEL_INFO, NULL, "released partition %zu", partition);
        return;
    }
    if (outcome->end == SEAT_OUSTED && self->stops > 1)
        tocsin_error_set(failure, TOCSIN_ERROR_RUN, "stopped again before its last checkpoint was taken");
    else if (outcome->end == SEAT_OUSTED)
        tocsin_error_set(failure, TOCSIN_ERROR_RUN, "fenced, so it sends nothing further");
    tocsin_error_wrap(failure, "%spartition %zu", was_promoted ? "" : "standby of ", partition);
    slot->early_failures += was_promoted && outcome->end == SEAT_FAILED;
    bool is_last_try =
        was_promoted && (slot->has_failed || slot->early_failures >= MOST_EARLY_FAILURES || is_ending(self));
    if (outcome->end == SEAT_REFUSED || (outcome->end == SEAT_FAILED && is_last_try) ||
        (self->stops > 1 && outcome->has_run))
        fail(self, failure);
    else
        log_write(LOG_LEVEL_WARNING, NULL, "%s%s", failure->message,
                  was_promoted ? ". It will resume from its last checkpoint" : "");
    slot->has_failed |= was_promoted && outcome->end == SEAT_FAILED;
    slot->reopen_at = self->now + slot->backoff;
    slot->backoff = time_min(time_max(2 * slot->backoff, FIRST_BACKOFF), LONGEST_BACKOFF);
    if (was_promoted)
        doubt(self, slot);
}

static void reap(member_t *self, slot_t *slot) {
    bool was_promoted = seat_is_promoted(slot->seat);
    pthread_mutex_lock(&self->lock);
    seat_outcome_t outcome = seat_destroy(&slot->seat);
    self->figures.fencings += outcome.end == SEAT_OUSTED && outcome.has_run;
    self->figures.awaits_share |= slot->is_assigned;
    pthread_mutex_unlock(&self->lock);
    slot->discard_at = self->now + CACHE_LIFE;
    judge(self, slot, was_promoted, &outcome);
}

static void open_seat(member_t *self, slot_t *slot) {
    tocsin_error_t err;
    seat_t *seat = seat_new(&self->venue, (size_t)(slot - self->slots), &err);
    if (!seat)
        fail(self, &err);
    pthread_mutex_lock(&self->lock);
    slot->seat = seat;
    pthread_mutex_unlock(&self->lock);
}

static void steer(member_t *self, slot_t *slot) {
    if (slot->seat && seat_has_ended(slot->seat))
        reap(self, slot);
    bool may_run = !is_ending(self) && slot->is_assigned;
    bool may_follow = may_run || (!is_ending(self) && slot->is_heir);
    if (!slot->seat && may_follow && self->now >= slot->reopen_at)
        open_seat(self, slot);
    seat_t *seat = slot->seat;
    if (!seat) {
        if (self->now >= slot->discard_at && premises_discard(&self->venue.premises, (size_t)(slot - self->slots)))
            slot->discard_at = TIME_NEVER;
    } else if (seat_is_leaving(seat)) {
        if (self->stops > 1 || self->now >= slot->release_by)
            seat_drop(seat);
    } else if (!(seat_is_promoted(seat) ? may_run : may_follow)) {
        slot->release_by = self->now + self->longest_release;
        seat_release(seat);
    } else if (may_run && !seat_is_promoted(seat) && !slot->doubted_at) {
        seat_promote(seat, self->lease_until, slot->remedy);
    }
}

// Returns whether any seat is left.
static bool take_turn(member_t *self) {
    tocsin_error_t err;
    renew_leases(self);
    if (!membership_serve(self->membership, &err))
        fail(self, &err);
    take_roll(self);
    bool has_seats = false, owes_group = false, awaits_share = !self->was_dealt || is_ending(self);
    for (slot_t *slot = self->slots; slot < self->slots + self->slot_count; slot++) {
        steer(self, slot);
        has_seats |= slot->seat != NULL;
        owes_group |= slot->seat && seat_is_promoted(slot->seat) && !slot->is_assigned;
        awaits_share |= slot->is_assigned && !(slot->seat && seat_is_promoted(slot->seat));
    }
    pthread_mutex_lock(&self->lock);
    self->figures.awaits_share = awaits_share;
    pthread_mutex_unlock(&self->lock);
    if (!owes_group)
        membership_hand_back(self->membership);
    if (self->needs_roll && self->id.size)
        rollcall_ask(self->rollcall, self->id.data);
    self->needs_roll = false;
    premises_tidy(&self->venue.premises);
    return has_seats;
}

static bool join(member_t *self, tocsin_error_t *err) {
    venue_t *venue = &self->venue;
    if (!internal_topics_prepare(self->spec, &self->stops, &venue->shape, err))
        return false;
    self->now = clock_read(CLOCK_BOOTTIME);
    pthread_mutex_lock(&self->lock);
    self->slot_count = venue->shape.partitions;
    self->slots = memory_zalloc(self->slot_count, sizeof *self->slots);
    for (size_t i = 0; i < self->slot_count; i++)
        self->slots[i].discard_at = self->now + CACHE_LIFE;
    pthread_mutex_unlock(&self->lock);
    self->lease_until = self->now + self->lease;
    return (self->rollcall = rollcall_start(self->spec, self->slot_count, venue->news, err)) &&
           (self->membership = membership_join(self->spec, self->longest_release, on_change, self, err));
}

static void *run(void *owner) {
    member_t *self = owner;
    tocsin_error_t err;
    if (!join(self, &err))
        fail(self, &err);
    int pause_ms = (int)(time_min(self->lease / 16, SECOND / 4) / MILLISECOND);
    while (self->membership && (take_turn(self) || !is_ending(self))) {
        struct pollfd waits[] = {{.fd = self->venue.news, .events = POLLIN},
                                 {.fd = membership_descriptor(self->membership), .events = POLLIN}};
        poll(waits, COUNT_OF(waits), pause_ms);
        if (waits[0].revents)
            eventfd_read(self->venue.news, &(eventfd_t){0});
    }
    membership_leave(&self->membership, &self->stops);
    rollcall_destroy(&self->rollcall);
    eventfd_write(self->ended, 1);
    return NULL;
}

static bool check_reset_names(const plan_t *plan, strings_t reset, tocsin_error_t *err) {
    store_t *nothing = store_memory_new();
    bool ok = stored_check(nothing, plan, reset, err);
    store_destroy(&nothing);
    return ok;
}

member_t *member_new(const plan_t *plan, strings_t reset, member_watcher_t *watcher, tocsin_error_t *err) {
    member_t *self = memory_zalloc(1, sizeof *self);
    self->spec = plan->cluster;
    self->venue = (venue_t){.plan = plan, .reset = reset, .watcher = watcher, .budget = budget_new(plan->state_memory)};
    self->venue.news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    self->ended = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_mutex_init(&self->lock, NULL);
    int64_t heartbeat = membership_heartbeat(self->spec);
    self->lease = self->spec->session_timeout - 2 * heartbeat;
    self->longest_release = time_min(plan->drain_timeout, LONGEST_DRAIN) + RELEASE_MARGIN;
    bool ok = premises_open(&self->venue.premises, plan, err) && check_reset_names(plan, reset, err) &&
              ((self->venue.news >= 0 && self->ended >= 0) || tocsin_error_system(err, "cannot make an eventfd")) &&
              (self->lease >= heartbeat ||
               tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                                "under [cluster], heartbeat.interval.ms may be at most a third of session_timeout"));
    if (!ok)
        member_destroy(&self);
    return self;
}

bool member_start(member_t *self, tocsin_error_t *err) {
    self->has_thread = thread_start(&self->thread, run, self);
    return self->has_thread || tocsin_error_system(err, "cannot start a thread");
}

void member_stop(member_t *self) {
    self->stops++;
    eventfd_write(self->venue.news, 1);
}

int member_descriptor(const member_t *self) {
    return self->ended;
}

bool member_wait(member_t *self, tocsin_error_t *err) {
    if (self->has_thread)
        pthread_join(self->thread, NULL);
    self->has_thread = false;
    if (self->failure.code != TOCSIN_OK)
        *err = self->failure;
    return self->failure.code == TOCSIN_OK;
}

stats_cluster_t *member_view(member_t *self, arena_t *arena) {
    pthread_mutex_lock(&self->lock);
    stats_cluster_t *view = arena_copy(arena, &self->figures, sizeof self->figures);
    view->group = arena_string(arena, text_of(self->spec->group));
    view->member = arena_string(arena, buffer_text(&self->id));
    view->partitions = (int64_t)self->slot_count;
    view->held = ARENA_NEW(arena, stats_partition_t, self->slot_count + 1);
    for (size_t i = 0; i < self->slot_count; i++)
        if (self->slots[i].seat)
            view->held[view->held_count++] = seat_view(self->slots[i].seat);
    pthread_mutex_unlock(&self->lock);
    return view;
}

void member_destroy(member_t **self_p) {
    member_t *self = *self_p;
    if (!self)
        return;
    member_stop(self);
    member_stop(self);
    member_wait(self, &(tocsin_error_t){0});
    premises_close(&self->venue.premises);
    budget_destroy(&self->venue.budget);
    if (self->venue.news >= 0)
        close(self->venue.news);
    if (self->ended >= 0)
        close(self->ended);
    pthread_mutex_destroy(&self->lock);
    buffer_free(&self->id);
    free(self->slots);
    free(self);
    *self_p = NULL;
}
