#include "operators/kafka/source/pace.h"

#define TRIAL (250 * MILLISECOND)
// Surveys come every second. An older one proves nothing, as when this process was not running for a while.
#define PROOF_LIFETIME (2500 * MILLISECOND)

static bool keeps_tracks(const pace_t *self) {
    return self->source->spec->event_time >= 0;
}

void pace_init(pace_t *self, source_t *source, subscription_t *subscription) {
    *self = (pace_t){.source = source, .subscription = subscription, .proof_at = TIME_NEVER};
    timeline_set_connected(&source->timeline, false);
}

static void hold(pace_t *self, partition_t *partition, int64_t trial_ends) {
    timeline_t *timeline = &self->source->timeline;
    // Nothing can join an idle timeline, and a break in the connection is what ends idleness without a row.
    if (timeline->is_idle) {
        timeline_set_connected(timeline, false);
        timeline_set_connected(timeline, true);
    }
    if (!partition->track.holds) {
        timeline_join(timeline, &partition->track, partition->track.watermark);
        partition->track.name = partition->label;
        partition->trial_ends = trial_ends;
    }
    partition->is_joined = true;
    self->proof_at = time_min(self->proof_at, trial_ends);
}

void pace_stir(pace_t *self) {
    const partitions_t *partitions = &self->subscription->partitions;
    for (size_t i = 0; i < partitions->count && keeps_tracks(self); i++)
        hold(self, partitions->items[i], self->source->now + TRIAL);
}

// Senders were cut off too, so each partition that ever had a row gets the whole of `idle` to show another.
// Further interruptions do not start that wait again, or frequent ones would hold time for ever.
static void hold_all(pace_t *self) {
    const timeline_t *timeline = &self->source->timeline;
    const partitions_t *partitions = &self->subscription->partitions;
    for (size_t i = 0; i < partitions->count && keeps_tracks(self); i++) {
        partition_t *partition = partitions->items[i];
        bool is_waiting = partition->is_reprieved && partition->track.holds && !timeline->is_silent;
        hold(self, partition, partition->track.watermark == TIME_MIN ? TIME_MIN : TIME_NEVER);
        if (!is_waiting)
            partition->track.heard_at = time_add(self->source->now, -timeline->lull.served);
        partition->is_reprieved = true;
    }
}

static void follow_connection(pace_t *self) {
    if (self->is_connected == self->subscription->is_connected)
        return;
    self->is_connected = self->subscription->is_connected;
    timeline_set_connected(&self->source->timeline, self->is_connected);
    hold_all(self);
}

// From when a survey that finds nothing unread releases the partition.
static int64_t release_time(const pace_t *self, const partition_t *partition) {
    int64_t idle = self->source->config->keys.idle;
    if (partition->is_gone)
        return TIME_MIN;
    // Such a run is over before `idle` is, so a partition that had nothing for it would hold time for ever.
    if (context_host(self->source->ctx)->takes_backlog_only && idle != TIME_NEVER && !partition->has_spoken)
        return TIME_MIN;
    return time_min(partition->trial_ends, time_add(partition->track.heard_at, idle));
}

// Returns whether every partition has been read to its end.
static bool release_the_quiet(pace_t *self) {
    const subscription_t *subscription = self->subscription;
    bool has_read_all = true;
    self->proof_at = TIME_NEVER;
    for (size_t i = 0; i < subscription->partitions.count; i++) {
        partition_t *partition = subscription->partitions.items[i];
        bool has_read = subscription_has_read(subscription, partition);
        has_read_all &= has_read;
        if (!partition->track.holds)
            continue;
        int64_t time = release_time(self, partition);
        if (time > subscription->survey.began_at)
            self->proof_at = time_min(self->proof_at, time);
        else if (has_read)
            timeline_leave(&self->source->timeline, &partition->track);
    }
    return has_read_all;
}

void pace_take_survey(pace_t *self) {
    const subscription_t *subscription = self->subscription;
    follow_connection(self);
    for (size_t i = 0; i < subscription->partitions.count && keeps_tracks(self); i++) {
        partition_t *partition = subscription->partitions.items[i];
        if (!partition->is_joined)
            hold(self, partition, partition->track.watermark == TIME_MIN ? TIME_MIN : TIME_NEVER);
        else if (partition_lag(partition))
            hold(self, partition, TIME_MIN);
    }
    if (self->is_connected && keeps_tracks(self))
        release_the_quiet(self);
}

// The timeline takes one proof for all partitions, so it gets none while that would release some ahead of their own.
static bool may_claim(const pace_t *self) {
    const timeline_t *timeline = &self->source->timeline;
    if (keeps_tracks(self) && timeline->count == 0)
        return true;
    int64_t idle_at = time_add(time_add(timeline->heard_at, timeline->rules.idle), -timeline->lull.served);
    return self->subscription->survey.began_at >= timeline->heard_at &&
           (!keeps_tracks(self) || self->source->now < idle_at);
}

bool pace_settle(pace_t *self, bool is_dry) {
    source_t *source = self->source;
    const subscription_t *subscription = self->subscription;
    follow_connection(self);
    if (!self->is_connected)
        return false;
    if (source->now >= self->proof_at) {
        self->proof_at = TIME_NEVER;
        scout_rush(subscription->scout);
    }
    bool is_fresh = !subscription->survey.has_gaps && source->now - subscription->survey.began_at < PROOF_LIFETIME;
    bool is_caught_up = is_dry && is_fresh && may_claim(self) && release_the_quiet(self);
    source_wake_at(source, self->proof_at);
    return is_caught_up;
}
