#include "operators/kafka/cluster/membership.h"

#include "runtime/memory.h"
#include "runtime/thread.h"
#include "runtime/time/clock.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

enum { HEARTBEATS_PER_SESSION = 20, SLICE_MS = 10 };
#define LONGEST_HEARTBEAT (3 * SECOND)
#define REBALANCE_MARGIN (30 * SECOND)
#define LONGEST_FAREWELL (10 * SECOND)
#define LONGEST_DESTRUCTION (3 * SECOND)

struct membership {
    const cluster_spec_t *spec;
    kafka_client_t client;
    rd_kafka_queue_t *queue; // The consumer's, to which the client's is forwarded.
    group_listener_t *listener;
    void *owner;
    rd_kafka_topic_partition_list_t *asked_back;
    int held;
    bool was_assigned, is_leaving;
};

// One that librdkafka would not let go of. Its threads may run until the process ends.
static membership_t *volatile abandoned;

int64_t membership_heartbeat(const cluster_spec_t *spec) {
    const char *chosen = kafka_keys_property(&spec->kafka, "heartbeat.interval.ms");
    return chosen ? strtoll(chosen, NULL, 0) * MILLISECOND
                  : time_min(spec->session_timeout / HEARTBEATS_PER_SESSION, LONGEST_HEARTBEAT);
}

static void take_on(membership_t *self, rd_kafka_topic_partition_list_t *partitions) {
    for (int i = 0; i < partitions->cnt; i++)
        partitions->elems[i].offset = RD_KAFKA_OFFSET_END;
    rd_kafka_error_destroy(rd_kafka_incremental_assign(self->client.handle, partitions));
    rd_kafka_pause_partitions(self->client.handle, partitions);
    self->held += partitions->cnt;
    self->was_assigned = true;
}

void membership_hand_back(membership_t *self) {
    if (!self->asked_back)
        return;
    rd_kafka_error_destroy(rd_kafka_incremental_unassign(self->client.handle, self->asked_back));
    self->held -= self->asked_back->cnt;
    rd_kafka_topic_partition_list_destroy(self->asked_back);
    self->asked_back = NULL;
}

static void on_rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t code, rd_kafka_topic_partition_list_t *partitions,
                         void *opaque) {
    membership_t *self = ((kafka_client_t *)opaque)->owner;
    group_change_t change = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS ? GROUP_GIVES
                            : rd_kafka_assignment_lost(handle)           ? GROUP_HAS_TAKEN
                                                                         : GROUP_ASKS_BACK;
    rd_kafka_topic_partition_list_sort(partitions, NULL, NULL);
    if (!self->is_leaving)
        self->listener(self->owner, change, partitions);
    membership_hand_back(self);
    if (change == GROUP_GIVES)
        take_on(self, partitions);
    else
        self->asked_back = rd_kafka_topic_partition_list_copy(partitions);
    if (change == GROUP_HAS_TAKEN || self->is_leaving)
        membership_hand_back(self);
}

static rd_kafka_conf_t *configure(const cluster_spec_t *spec, int64_t longest_release, tocsin_error_t *err) {
    arena_t arena = {0};
    int64_t rebalance = time_max(spec->session_timeout, longest_release + REBALANCE_MARGIN);
    const kafka_setting_t settings[] = {
        {"group.id", spec->group, NULL},
        {"partition.assignment.strategy", "cooperative-sticky", NULL},
        {"session.timeout.ms", arena_printf(&arena, "%" PRId64, spec->session_timeout / MILLISECOND), NULL},
        {"heartbeat.interval.ms", arena_printf(&arena, "%" PRId64, membership_heartbeat(spec) / MILLISECOND), NULL},
        {"max.poll.interval.ms", arena_printf(&arena, "%" PRId64, rebalance / MILLISECOND), NULL},
        {"enable.auto.commit", "false", NULL},
        {"enable.auto.offset.store", "false", NULL},
        {0},
    };
    rd_kafka_conf_t *conf = cluster_configure(spec, RD_KAFKA_CONSUMER, settings, err);
    if (conf)
        rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
    arena_free(&arena);
    return conf;
}

membership_t *membership_join(const cluster_spec_t *spec, int64_t longest_release, group_listener_t *listener,
                              void *owner, tocsin_error_t *err) {
    membership_t *self = memory_zalloc(1, sizeof *self);
    *self = (membership_t){.spec = spec, .client.owner = self, .listener = listener, .owner = owner};
    if (!cluster_open_client(spec, &self->client, RD_KAFKA_CONSUMER, configure(spec, longest_release, err), err)) {
        free(self);
        return NULL;
    }
    rd_kafka_t *handle = self->client.handle;
    rd_kafka_poll_set_consumer(handle);
    self->queue = rd_kafka_queue_get_consumer(handle);
    rd_kafka_queue_io_event_enable(self->queue, self->client.descriptor, &(uint64_t){1}, sizeof(uint64_t));
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, spec->changelog, RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = rd_kafka_subscribe(handle, topics);
    rd_kafka_topic_partition_list_destroy(topics);
    if (code) {
        tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot join the group %s: %s", spec->group, rd_kafka_err2str(code));
        const atomic_int stops = 0;
        membership_leave(&self, &stops);
    }
    return self;
}

int membership_descriptor(const membership_t *self) {
    return self->client.descriptor;
}

static bool take_error(membership_t *self, const rd_kafka_message_t *message, tocsin_error_t *err) {
    const char *group = self->spec->group;
    rd_kafka_resp_err_t code = message->err;
    if (code == RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                                "the brokers refuse session_timeout under [cluster]: it must lie between their "
                                "group.min.session.timeout.ms (6s unless changed) and group.max.session.timeout.ms");
    if (code == RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                                "the group %s has members that are not this job's: set `group` under [cluster]", group);
    if (cluster_is_denial(code) || code == RD_KAFKA_RESP_ERR_GROUP_MAX_SIZE_REACHED)
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot join the group %s for the topic %s: %s", group,
                                self->spec->changelog, rd_kafka_err2str(code));
    if (!self->is_leaving)
        kafka_client_log(&self->client, LOG_LEVEL_WARNING, "group %s: %s", group, rd_kafka_message_errstr(message));
    return kafka_client_check(&self->client, err);
}

bool membership_serve(membership_t *self, tocsin_error_t *err) {
    kafka_client_quiet(&self->client);
    bool ok = true;
    // A poll may return nothing after a callback, with more in the queue.
    do {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(self->client.handle, 0);
        if (!message)
            continue;
        ok = !message->err || take_error(self, message, err);
        rd_kafka_message_destroy(message);
    } while (ok && rd_kafka_queue_length(self->queue));
    return ok;
}

void membership_read_id(membership_t *self, buffer_t *id) {
    char *text = rd_kafka_memberid(self->client.handle);
    id->size = 0;
    buffer_append_string(id, text ? text : "");
    rd_kafka_mem_free(self->client.handle, text);
}

static bool is_member(membership_t *self) {
    buffer_t id = {0};
    membership_read_id(self, &id);
    rd_kafka_topic_partition_list_t *topics = NULL;
    rd_kafka_subscription(self->client.handle, &topics);
    bool is_in = self->held > 0 || id.size || (topics && topics->cnt);
    if (topics)
        rd_kafka_topic_partition_list_destroy(topics);
    buffer_free(&id);
    return is_in;
}

static bool linger(membership_t *self, int64_t until, const atomic_int *stops) {
    poll(&(struct pollfd){.fd = self->client.descriptor, .events = POLLIN}, 1, SLICE_MS);
    membership_serve(self, &(tocsin_error_t){0});
    return clock_read(CLOCK_MONOTONIC) < until && *stops < 2;
}

static void *close_client(void *owner) {
    membership_t *self = owner;
    rd_kafka_queue_io_event_enable(self->queue, -1, NULL, 0);
    rd_kafka_queue_destroy(self->queue);
    kafka_client_close(&self->client);
    return NULL;
}

// librdkafka before 2.4 may never return from destroying a consumer that was closed during a rebalance.
static bool close_in_time(membership_t *self) {
    pthread_t thread;
    if (!thread_start(&thread, close_client, self))
        return false;
    struct timespec until = {.tv_sec = (clock_read(CLOCK_REALTIME) + LONGEST_DESTRUCTION) / SECOND + 1};
    if (pthread_timedjoin_np(thread, NULL, &until) == 0)
        return true;
    pthread_detach(thread);
    return false;
}

void membership_leave(membership_t **self_p, const atomic_int *stops) {
    membership_t *self = *self_p;
    if (!self)
        return;
    *self_p = NULL;
    rd_kafka_t *handle = self->client.handle;
    int64_t until = clock_read(CLOCK_MONOTONIC) + time_min(self->spec->session_timeout, LONGEST_FAREWELL);
    self->is_leaving = true;
    membership_hand_back(self);
    rd_kafka_unsubscribe(handle);
    // Closed during a rebalance, even the one that this begins, librdkafka would not tell the group that it has left.
    while (is_member(self) && linger(self, until, stops)) {
    }
    rd_kafka_error_t *error = is_member(self) ? NULL : rd_kafka_consumer_close_queue(handle, self->queue);
    while (!error && !rd_kafka_consumer_closed(handle) && linger(self, until, stops)) {
    }
    rd_kafka_set_log_level(handle, -1);
    bool has_left = rd_kafka_consumer_closed(handle);
    if (!has_left && !error && *stops < 2)
        log_write(LOG_LEVEL_INFO, NULL, "the group did not answer in time: it will notice that this member has left");
    rd_kafka_error_destroy(error);
    // librdkafka 2.0 fails an assertion as it destroys a consumer that joined and never had an assignment.
    if (has_left && self->was_assigned && close_in_time(self))
        free(self);
    else
        abandoned = self;
}
