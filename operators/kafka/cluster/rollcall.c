#include "operators/kafka/cluster/rollcall.h"

#include "operators/kafka/cluster/heirs.h"
#include "runtime/memory.h"
#include "runtime/thread.h"
#include "runtime/time/clock.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>

enum { QUESTION_MS = 2000, FIRST_PAUSE_MS = 50, LONGEST_PAUSE_MS = 1000, SETTLED_PAUSE_MS = 60000 };

struct rollcall {
    const cluster_spec_t *spec;
    size_t partitions;
    int news;
    kafka_client_t client;
    pthread_t thread;
    atomic_bool must_stop, is_asked;

    pthread_mutex_t lock;
    buffer_t member_id;
    roll_t roll;
    bool has_roll;
};

// A big-endian number, or 0 past the end.
static uint32_t take_number(text_t *rest, size_t width) {
    uint32_t number = 0;
    for (size_t i = 0; i < width && width <= rest->size; i++)
        number = number << 8 | (unsigned char)rest->data[i];
    *rest = text_after(*rest, width < rest->size ? width : rest->size);
    return number;
}

// Kafka's consumer protocol: a version, and then for each topic its name and its partitions.
static void read_assignment(const rollcall_t *self, text_t rest, int member, int *owners) {
    take_number(&rest, 2);
    for (uint32_t topics = take_number(&rest, 4); topics && rest.size; topics--) {
        size_t size = take_number(&rest, 2);
        if (size > rest.size)
            return;
        bool is_ours = text_equal((text_t){rest.data, size}, text_of(self->spec->changelog));
        rest = text_after(rest, size);
        for (uint32_t count = take_number(&rest, 4); count && rest.size >= 4; count--) {
            uint32_t partition = take_number(&rest, 4);
            if (is_ours && partition < self->partitions)
                owners[partition] = member;
        }
    }
}

static int compare_ids(const void *left, const void *right) {
    return strcmp(((const struct rd_kafka_group_member_info *)left)->member_id,
                  ((const struct rd_kafka_group_member_info *)right)->member_id);
}

// Returns whether every partition has an owner.
static bool publish(rollcall_t *self, const struct rd_kafka_group_info *group, const char *id, int64_t asked_at) {
    int owners[CLUSTER_MOST_PARTITIONS];
    assignment_t assignment = {owners, self->partitions, (size_t)group->member_cnt};
    for (size_t i = 0; i < CLUSTER_MOST_PARTITIONS; i++)
        owners[i] = NO_MEMBER;
    qsort(group->members, assignment.members, sizeof *group->members, compare_ids);
    int me = NO_MEMBER;
    for (int i = 0; i < group->member_cnt; i++) {
        const struct rd_kafka_group_member_info *member = &group->members[i];
        me = strcmp(member->member_id, id) == 0 ? i : me;
        if (member->member_assignment_size > 0)
            read_assignment(self, (text_t){member->member_assignment, (size_t)member->member_assignment_size}, i,
                            owners);
    }
    if (me == NO_MEMBER)
        return false;
    bool is_settled = true;
    for (size_t i = 0; i < self->partitions; i++)
        is_settled &= owners[i] != NO_MEMBER;
    roll_t roll = {.asked_at = asked_at, .members = assignment.members};
    for (size_t i = 0; i < self->partitions; i++)
        roll.stakes[i] = owners[i] == me                                                  ? STAKE_OWNER
                         : !is_settled                                                    ? STAKE_UNDECIDED
                         : heirs_include(&assignment, i, (size_t)self->spec->standby, me) ? STAKE_HEIR
                                                                                          : STAKE_NONE;
    pthread_mutex_lock(&self->lock);
    self->roll = roll;
    self->has_roll = true;
    pthread_mutex_unlock(&self->lock);
    eventfd_write(self->news, 1);
    return is_settled;
}

// Not rd_kafka_DescribeConsumerGroups, which aborts the process if the coordinator goes away at the wrong moment.
static bool call_roll(rollcall_t *self, const char *id) {
    int64_t asked_at = clock_read(CLOCK_BOOTTIME);
    const struct rd_kafka_group_list *list = NULL;
    rd_kafka_list_groups(self->client.handle, self->spec->group, &list, QUESTION_MS);
    if (!list)
        return false;
    bool is_settled = false;
    for (const struct rd_kafka_group_info *group = list->groups; group < list->groups + list->group_cnt; group++)
        if (!group->err && group->member_cnt > 0 && strcmp(group->state, "Stable") == 0)
            is_settled = publish(self, group, id, asked_at);
    rd_kafka_group_list_destroy(list);
    return is_settled;
}

static void *run(void *owner) {
    rollcall_t *self = owner;
    buffer_t id = {0};
    int pause_ms = SETTLED_PAUSE_MS;
    for (int64_t ask_at = TIME_NEVER; !self->must_stop;) {
        kafka_client_quiet(&self->client);
        rd_kafka_poll(self->client.handle, 0);
        bool is_asked = atomic_exchange(&self->is_asked, false);
        if (is_asked || clock_read(CLOCK_MONOTONIC) >= ask_at) {
            pthread_mutex_lock(&self->lock);
            id.size = 0;
            buffer_append_text(&id, buffer_text(&self->member_id));
            pthread_mutex_unlock(&self->lock);
            pause_ms = call_roll(self, buffer_string(&id)) ? SETTLED_PAUSE_MS
                       : is_asked                          ? FIRST_PAUSE_MS
                                                           : (int)time_min(2L * pause_ms, LONGEST_PAUSE_MS);
            ask_at = clock_read(CLOCK_MONOTONIC) + pause_ms * MILLISECOND;
        }
        if (!self->must_stop)
            poll(&(struct pollfd){.fd = self->client.descriptor, .events = POLLIN}, 1, pause_ms);
    }
    buffer_free(&id);
    return NULL;
}

rollcall_t *rollcall_start(const cluster_spec_t *spec, size_t partitions, int news, tocsin_error_t *err) {
    rollcall_t *self = memory_zalloc(1, sizeof *self);
    *self = (rollcall_t){.spec = spec, .partitions = partitions, .news = news, .lock = PTHREAD_MUTEX_INITIALIZER};
    self->client.is_quiet = true;
    rd_kafka_conf_t *conf = cluster_configure(spec, RD_KAFKA_PRODUCER, (kafka_setting_t[]){{0}}, err);
    if (cluster_open_client(spec, &self->client, RD_KAFKA_PRODUCER, conf, err) &&
        (thread_start(&self->thread, run, self) || tocsin_error_system(err, "cannot start a thread")))
        return self;
    kafka_client_close(&self->client);
    free(self);
    return NULL;
}

void rollcall_ask(rollcall_t *self, const char *member_id) {
    pthread_mutex_lock(&self->lock);
    self->member_id.size = 0;
    buffer_append_string(&self->member_id, member_id);
    pthread_mutex_unlock(&self->lock);
    self->is_asked = true;
    kafka_client_wake(&self->client);
}

bool rollcall_take(rollcall_t *self, roll_t *roll) {
    pthread_mutex_lock(&self->lock);
    bool had_roll = self->has_roll;
    if (had_roll)
        *roll = self->roll;
    self->has_roll = false;
    pthread_mutex_unlock(&self->lock);
    return had_roll;
}

void rollcall_destroy(rollcall_t **self_p) {
    rollcall_t *self = *self_p;
    if (!self)
        return;
    self->must_stop = true;
    kafka_client_wake(&self->client);
    pthread_join(self->thread, NULL);
    kafka_client_close(&self->client);
    buffer_free(&self->member_id);
    free(self);
    *self_p = NULL;
}
