#include "operators/kafka/source/scout.h"

#include "runtime/memory.h"
#include "runtime/thread.h"
#include "runtime/time/clock.h"

#include <poll.h>
#include <stdlib.h>

#define SURVEY_PERIOD SECOND
#define RETRY_PERIOD (200 * MILLISECOND)
#define OUTAGE_AFTER (5 * SECOND)
#define LAST_COMMIT_PATIENCE (10 * SECOND)
// A call cannot be interrupted, so these also bound how long a stop takes.
enum { SHORT_TIMEOUT_MS = 1000, LONG_TIMEOUT_MS = 4000, REFRESH_TIMEOUT_MS = 250 };

#define OFFSETS_ARE_OURS "offsets are kept in the checkpoint, and committed to 'group' after it"

const kafka_setting_t consumer_settings[] = {
    {"group.id", NULL, "use the key 'group'"},
    {"auto.offset.reset", "error", "use the key 'start'"},
    {"enable.auto.commit", "false", OFFSETS_ARE_OURS},
    {"auto.commit.enable", NULL, OFFSETS_ARE_OURS},
    {"enable.auto.offset.store", "false", OFFSETS_ARE_OURS},
    {"offset.store.method", NULL, OFFSETS_ARE_OURS},
    {"enable.partition.eof", "true", "it tells when a partition has been read to its end"},
    {"isolation.level", "read_committed", NULL},
    {"check.crcs", "true", NULL},
    {"fetch.wait.max.ms", "100", NULL},
    {"fetch.error.backoff.ms", "100", NULL},
    // No group is ever joined. This bounds how long a commit waits for a coordinator, and so how long closing does.
    {"session.timeout.ms", "3000", NULL},
    {0},
};

struct scout {
    scout_orders_t orders;
    kafka_client_t client;
    kafka_client_t *reader;
    pthread_t thread;
    bool has_thread;
    atomic_bool must_stop, must_refresh, must_prod, needs_start, has_news;
    _Atomic uint64_t begun, wanted; // Tickets.

    pthread_mutex_t lock;
    survey_t published;
    rd_kafka_topic_partition_list_t *unsent;

    // The thread's own.
    rd_kafka_topic_t **handles; // For each entry of `topics` that is a name.
    survey_t survey;
    int64_t survey_at, list_at, failing_since; // By the monotonic clock.
    int64_t outages;                           // Of the client, at the last survey with no gap.
    rd_kafka_topic_partition_list_t *sent;     // While a commit is under way.
    int64_t commit_at;
    int commit_failures;
};

static bool lacks_a_name(const scout_t *self) {
    const topics_t *topics = self->orders.topics;
    for (size_t entry = 0; entry < topics->entries.count; entry++) {
        bool is_found = topics->patterns[entry];
        for (size_t i = 0; i < self->survey.listed && !is_found; i++)
            is_found = strcmp(self->survey.sightings[i].topic, topics->entries.items[entry]) == 0;
        if (!is_found)
            return true;
    }
    return false;
}

static void publish(scout_t *self) {
    survey_t copy = survey_copy(&self->survey);
    pthread_mutex_lock(&self->lock);
    survey_free(&self->published);
    self->published = copy;
    self->has_news = true;
    pthread_mutex_unlock(&self->lock);
    kafka_client_wake(self->reader);
}

static void take_survey(scout_t *self, int64_t now) {
    survey_t *survey = &self->survey;
    bool is_refused = self->client.outages != self->outages;
    int timeout_ms = survey->has_gaps && !is_refused ? LONG_TIMEOUT_MS : SHORT_TIMEOUT_MS;
    survey->ticket = ++self->begun;
    survey->began_at = clock_read(CLOCK_REALTIME);
    if (now >= self->list_at || survey->has_gaps || lacks_a_name(self)) {
        survey_list(survey, &self->client, self->orders.topics, self->orders.share, timeout_ms);
        self->list_at = time_add(now, self->orders.discover);
    }
    survey_measure(survey, &self->client, self->needs_start ? self->orders.start_time : TIME_NEVER, timeout_ms);
    rd_kafka_poll(self->client.handle, 0);

    int64_t ended = clock_read(CLOCK_MONOTONIC);
    self->failing_since = survey->has_gaps ? time_min(self->failing_since, now) : TIME_NEVER;
    self->outages = survey->is_listed ? self->client.outages : self->outages;
    survey->is_outage = survey->has_gaps && (self->client.outages != self->outages || survey->is_partial ||
                                             ended - self->failing_since >= OUTAGE_AFTER);
    if (survey->has_gaps)
        self->orders.start_time = time_min(self->orders.start_time, self->orders.fallback_time);
    self->survey_at = ended + (survey->has_gaps ? RETRY_PERIOD : time_min(SURVEY_PERIOD, self->orders.discover));
    publish(self);
}

static void on_commit(rd_kafka_t *handle, rd_kafka_resp_err_t code, rd_kafka_topic_partition_list_t *offsets,
                      void *owner) {
    (void)handle;
    scout_t *self = owner;
    for (int i = 0; offsets && i < offsets->cnt && !code; i++)
        code = offsets->elems[i].err;
    self->commit_failures = code ? self->commit_failures + 1 : 0;
    // A new cluster refuses the first few, while it makes the topic that holds them.
    bool is_taken = code == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID;
    if (code && (self->commit_failures >= 3 || is_taken))
        kafka_client_log(&self->client, LOG_LEVEL_WARNING,
                         "cannot commit offsets to the group %s: %s; only the lag that other tools show is affected",
                         self->orders.group, is_taken ? "other consumers are using it" : rd_kafka_err2str(code));
    self->commit_at = code ? clock_read(CLOCK_MONOTONIC) + SURVEY_PERIOD : TIME_MIN;
    pthread_mutex_lock(&self->lock);
    if (code && !self->unsent)
        self->unsent = self->sent;
    else
        rd_kafka_topic_partition_list_destroy(self->sent);
    pthread_mutex_unlock(&self->lock);
    self->sent = NULL;
}

// Returns whether any commit is still to be answered or sent.
static bool send_commit(scout_t *self, int64_t now) {
    pthread_mutex_lock(&self->lock);
    bool is_due = self->unsent && !self->sent && now >= self->commit_at && self->survey.is_listed;
    if (is_due) {
        self->sent = self->unsent;
        self->unsent = NULL;
    }
    bool is_busy = self->sent || self->unsent;
    pthread_mutex_unlock(&self->lock);
    rd_kafka_resp_err_t code =
        is_due ? rd_kafka_commit_queue(self->client.handle, self->sent, self->client.queue, on_commit, self) : 0;
    if (code)
        on_commit(self->client.handle, code, NULL, self);
    return is_busy;
}

static void rest_until(scout_t *self, int64_t time) {
    int64_t span = time - clock_read(CLOCK_MONOTONIC);
    if (span > 0)
        poll(&(struct pollfd){.fd = self->client.descriptor, .events = POLLIN}, 1, (int)(span / MILLISECOND) + 1);
    kafka_client_quiet(&self->client);
    rd_kafka_poll(self->client.handle, 0);
}

static void refresh_reader(const scout_t *self) {
    const rd_kafka_metadata_t *metadata = NULL;
    if (rd_kafka_metadata(self->reader->handle, false, NULL, &metadata, REFRESH_TIMEOUT_MS) == 0)
        rd_kafka_metadata_destroy(metadata);
}

static void finish_commits(scout_t *self) {
    int64_t now = clock_read(CLOCK_MONOTONIC), deadline = now + LAST_COMMIT_PATIENCE;
    int failures = self->commit_failures;
    self->commit_at = TIME_MIN;
    while (now < deadline && !self->survey.is_outage && self->commit_failures <= (failures ? failures : 2) &&
           send_commit(self, now)) {
        rest_until(self, now + RETRY_PERIOD);
        now = clock_read(CLOCK_MONOTONIC);
        if (now < self->survey_at)
            continue;
        take_survey(self, now);
        if (self->survey.has_gaps)
            return;
    }
}

static void *run(void *object) {
    scout_t *self = object;
    while (!self->must_stop) {
        int64_t now = clock_read(CLOCK_MONOTONIC);
        bool is_rushed = self->wanted > self->begun && !self->survey.has_gaps;
        if (is_rushed || now >= self->survey_at)
            take_survey(self, now);
        if (atomic_exchange(&self->must_refresh, false))
            refresh_reader(self);
        if (atomic_exchange(&self->must_prod, false))
            survey_prod(&self->survey, self->reader);
        send_commit(self, now);
        rest_until(self, self->survey_at);
    }
    finish_commits(self);
    return NULL;
}

static bool start(scout_t *self, tocsin_error_t *err) {
    const scout_orders_t *orders = &self->orders;
    rd_kafka_conf_t *conf = kafka_keys_configure(orders->keys, consumer_settings, err);
    if (!conf)
        return false;
    // Closing waits for a commit that is under way, and a broker that hangs would make that a minute.
    if (orders->group) {
        rd_kafka_conf_set(conf, "group.id", orders->group, NULL, 0);
        rd_kafka_conf_set(conf, "socket.timeout.ms", "5000", NULL, 0);
        rd_kafka_conf_set(conf, "fetch.wait.max.ms", "100", NULL, 0);
    }
    self->client.shares_properties = orders->shares_properties;
    if (!kafka_client_open(&self->client, RD_KAFKA_CONSUMER, conf, orders->keys, orders->node, err))
        return false;
    for (size_t i = 0; i < orders->topics->entries.count; i++)
        if (!orders->topics->patterns[i])
            self->handles[i] = rd_kafka_topic_new(self->client.handle, orders->topics->entries.items[i], NULL);
    if (!thread_start(&self->thread, run, self))
        return tocsin_error_system(err, "cannot start a thread");
    pthread_setname_np(self->thread, "kafka-scout");
    return self->has_thread = true;
}

scout_t *scout_new(const scout_orders_t *orders, kafka_client_t *reader, tocsin_error_t *err) {
    scout_t *self = memory_zalloc(1, sizeof *self);
    self->orders = *orders;
    self->reader = reader;
    self->needs_start = true;
    self->failing_since = TIME_NEVER;
    self->handles = memory_zalloc(orders->topics->entries.count, sizeof(rd_kafka_topic_t *));
    pthread_mutex_init(&self->lock, NULL);
    if (!start(self, err))
        scout_destroy(&self);
    return self;
}

static void raise_flag(scout_t *self, atomic_bool *flag) {
    if (!atomic_exchange(flag, true))
        kafka_client_wake(&self->client);
}

void scout_destroy(scout_t **self_p) {
    scout_t *self = *self_p;
    if (!self)
        return;
    if (self->has_thread) {
        raise_flag(self, &self->must_stop);
        pthread_join(self->thread, NULL);
    }
    for (size_t i = 0; i < self->orders.topics->entries.count; i++)
        if (self->handles[i])
            rd_kafka_topic_destroy(self->handles[i]);
    kafka_client_close(&self->client);
    if (self->sent)
        rd_kafka_topic_partition_list_destroy(self->sent);
    if (self->unsent)
        rd_kafka_topic_partition_list_destroy(self->unsent);
    survey_free(&self->survey);
    survey_free(&self->published);
    pthread_mutex_destroy(&self->lock);
    free(self->handles);
    free(self);
    *self_p = NULL;
}

bool scout_take(scout_t *self, survey_t *survey) {
    if (!self->has_news)
        return false;
    survey_free(survey);
    pthread_mutex_lock(&self->lock);
    *survey = self->published;
    self->published = (survey_t){0};
    self->has_news = false;
    pthread_mutex_unlock(&self->lock);
    return true;
}

uint64_t scout_rush(scout_t *self) {
    uint64_t ticket = self->begun + 1;
    if (atomic_exchange(&self->wanted, ticket) != ticket)
        kafka_client_wake(&self->client);
    return ticket;
}

void scout_forget_start(scout_t *self) {
    self->needs_start = false;
}

void scout_refresh_reader(scout_t *self) {
    raise_flag(self, &self->must_refresh);
}

void scout_prod_reader(scout_t *self) {
    raise_flag(self, &self->must_prod);
}

void scout_commit(scout_t *self, rd_kafka_topic_partition_list_t **offsets_p) {
    pthread_mutex_lock(&self->lock);
    if (self->unsent)
        rd_kafka_topic_partition_list_destroy(self->unsent);
    self->unsent = *offsets_p;
    pthread_mutex_unlock(&self->lock);
    *offsets_p = NULL;
    kafka_client_wake(&self->client);
}
