#include "operators/kafka/table/mirror.h"

#include "operators/kafka/source/subscription.h"
#include "operators/kafka/table/rows.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"
#include "runtime/text/utf8.h"
#include "runtime/thread.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

enum { FAULTS_KEPT = 64, MESSAGES_PER_TURN = 4096, SIGNAL_CHECK_MS = 100 };

// What exists while it has users.
typedef struct {
    pthread_t thread;
    atomic_bool must_stop;

    // The thread's own.
    subscription_t subscription;
    void *decoder;
    decoding_t decoding;
    arena_t scratch;
    buffer_t padded, key;
    unsigned swept; // The sum of the partitions' generations, at the last sweep.
    bool has_changed, has_news;

    // Under the mirror's lock. Only the thread writes them.
    rows_t rows;
    uint64_t version;
    mirror_fault_t faults[FAULTS_KEPT];
    uint64_t fault_count;
    bool is_loaded, is_connected;
    tocsin_error_t failure; // Of the load.
} session_t;

struct mirror {
    mirror_spec_t spec;
    const schema_t *schema; // With the key.
    bool *wanted;
    pthread_mutex_t door; // Held while a user comes or goes.
    pthread_mutex_t lock;
    pthread_cond_t loaded;
    mirror_user_t *users;
    session_t *session;
};

mirror_t *mirror_new(arena_t *arena, const mirror_spec_t *spec) {
    const schema_t *own = spec->reading->schema;
    field_t *fields = ARENA_NEW(arena, field_t, own->field_count + 1);
    memcpy(fields, own->fields, own->field_count * sizeof *fields);
    fields[own->field_count] = (field_t){"_key", &type_string, true};
    mirror_t *self = ARENA_NEW(arena, mirror_t, 1);
    *self = (mirror_t){.spec = *spec,
                       .schema = type_struct(arena, fields, own->field_count + 1),
                       .wanted = ARENA_NEW(arena, bool, own->field_count + 1),
                       .door = PTHREAD_MUTEX_INITIALIZER,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .loaded = PTHREAD_COND_INITIALIZER};
    memset(self->wanted, true, own->field_count + 1);
    return self;
}

static void note_fault(session_t *session, const fetched_t *fetched, bool is_too_large, const char *error) {
    const rd_kafka_message_t *message = fetched->message;
    mirror_fault_t *fault = &session->faults[session->fault_count++ % FAULTS_KEPT];
    fault->is_too_large = is_too_large;
    snprintf(fault->error, sizeof fault->error, "%s; the table is left as it was", error);
    snprintf(fault->position, sizeof fault->position, "%s, offset %" PRId64, fetched->partition->label,
             message->offset);
    text_t raw = message->payload && !fetched->error ? (text_t){message->payload, message->len} : TEXT("");
    snprintf(fault->raw, sizeof fault->raw, "%.*s", TEXT_ARGS(utf8_prefix(raw, sizeof fault->raw - 1)));
    session->has_news = true;
}

static void refuse_excess(const mirror_t *self, const fetched_t *fetched) {
    session_t *session = self->session;
    char error[128];
    snprintf(error, sizeof error, "the table is larger than max_size (%s)", size_label(self->spec.max_size).text);
    if (session->is_loaded)
        note_fault(session, fetched, true, error);
    else
        tocsin_error_set(&session->failure, TOCSIN_ERROR_RUN, "%s", error);
}

static void put(const mirror_t *self, const fetched_t *fetched, text_t key) {
    session_t *session = self->session;
    decoding_t *decoding = &session->decoding;
    session->padded.size = session->key.size = 0;
    buffer_append(&session->padded, fetched->message->payload, fetched->message->len);
    memset(buffer_reserve(&session->padded, FORMAT_PADDING), 0, FORMAT_PADDING);
    arena_reset(&session->scratch);
    decode_status_t status =
        self->spec.reading->format->decode(session->decoder, buffer_text(&session->padded), decoding);
    if (status != DECODE_ROW) {
        note_fault(session, fetched, false, status == DECODE_NOTHING ? "the message holds no record" : decoding->error);
        return;
    }
    utf8_write_repaired(key, &session->key);
    decoding->row[self->schema->field_count - 1] = value_text(buffer_text(&session->key));
    if (rows_put(&session->rows, key, self->schema, decoding->row, fetched->partition, (size_t)self->spec.max_size))
        session->has_changed = true;
    else
        refuse_excess(self, fetched);
}

static void apply(const mirror_t *self, const fetched_t *fetched) {
    const rd_kafka_message_t *message = fetched->message;
    text_t key = {message->key, message->key_len};
    if (fetched->error || !message->key)
        note_fault(self->session, fetched, false, fetched->error ? fetched->error : "the message has no key");
    else if (message->payload)
        put(self, fetched, key);
    else
        self->session->has_changed |= rows_remove(&self->session->rows, key);
}

// A partition that was read afresh may have had tombstones that were never seen.
static void sweep_if_due(session_t *session) {
    const subscription_t *subscription = &session->subscription;
    unsigned generations = 0;
    if (subscription->is_missing[0])
        return;
    for (size_t i = 0; i < subscription->partitions.count; i++) {
        const partition_t *partition = subscription->partitions.items[i];
        if (!subscription_has_read(subscription, partition))
            return;
        generations += partition->generation + partition->is_gone;
    }
    session->has_changed |= generations != session->swept && rows_sweep(&session->rows);
    session->swept = generations;
}

static void publish(mirror_t *self) {
    session_t *session = self->session;
    const subscription_t *subscription = &session->subscription;
    bool is_missing = subscription->is_missing[0];
    // An empty threat list would miss everything in silence.
    if (!session->is_loaded && is_missing)
        tocsin_error_set(&session->failure, TOCSIN_ERROR_RUN, "the topic %s does not exist",
                         self->spec.orders.topics->entries.items[0]);
    if (!session->is_loaded && (session->failure.code || subscription_has_met_goals(subscription))) {
        session->is_loaded = true;
        pthread_cond_broadcast(&self->loaded);
    }
    bool is_connected = subscription->is_connected && !is_missing;
    bool has_news = session->has_changed || session->has_news || is_connected != session->is_connected;
    session->is_connected = is_connected;
    session->version += session->has_changed;
    session->has_changed = session->has_news = false;
    for (const mirror_user_t *user = self->users; has_news && user; user = user->next)
        if (user->descriptor >= 0)
            eventfd_write(user->descriptor, 1);
}

// Returns whether it ran out of messages.
static bool take_turn(mirror_t *self) {
    session_t *session = self->session;
    subscription_review(&session->subscription);
    session->decoding.now = clock_read(CLOCK_REALTIME);
    fetched_t fetched;
    int count = 0;
    for (; count < MESSAGES_PER_TURN && subscription_next(&session->subscription, &fetched); count++) {
        pthread_mutex_lock(&self->lock);
        apply(self, &fetched);
        pthread_mutex_unlock(&self->lock);
        rd_kafka_message_destroy(fetched.message);
    }
    pthread_mutex_lock(&self->lock);
    sweep_if_due(session);
    publish(self);
    pthread_mutex_unlock(&self->lock);
    return count < MESSAGES_PER_TURN;
}

static void *run(void *object) {
    mirror_t *self = object;
    session_t *session = self->session;
    while (!session->must_stop)
        if (take_turn(self) && !session->must_stop)
            poll(&(struct pollfd){.fd = session->subscription.client.descriptor, .events = POLLIN}, 1, -1);
    return NULL;
}

static void end_session(mirror_t *self) {
    session_t *session = self->session;
    subscription_close(&session->subscription);
    self->spec.reading->format->decoder_destroy(session->decoder);
    rows_free(&session->rows);
    arena_free(&session->scratch);
    buffer_free(&session->padded);
    buffer_free(&session->key);
    free(session->decoding.row);
    free(session);
    self->session = NULL;
}

static bool begin_session(mirror_t *self, tocsin_error_t *err) {
    session_t *session = self->session = memory_zalloc(1, sizeof *session);
    session->decoder = self->spec.reading->format->decoder_new(self->spec.reading, self->wanted);
    session->decoding.row = memory_zalloc(self->schema->field_count, sizeof(value_t));
    session->decoding.scratch = &session->scratch;
    // A key moves when partitions are added, and then only time tells which of its messages is the newer.
    session->subscription.merges = true;
    bool ok = subscription_open(&session->subscription, &self->spec.orders, err);
    ok = ok && (thread_start(&session->thread, run, self) || tocsin_error_system(err, "cannot start a thread"));
    if (ok)
        pthread_setname_np(session->thread, "kafka-table");
    else
        end_session(self);
    return ok;
}

// A job blocks these signals, and reads them only once its operators are open.
static bool is_told_to_stop(void) {
    sigset_t pending;
    return sigpending(&pending) == 0 && (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

static bool await_load(mirror_t *self, mirror_user_t *user, const shard_t *shard, tocsin_error_t *err) {
    const session_t *session = self->session;
    pthread_mutex_lock(&self->lock);
    while (!session->is_loaded && !is_told_to_stop() && !shard_has_lapsed(shard)) {
        int64_t until = clock_read(CLOCK_MONOTONIC) + SIGNAL_CHECK_MS * MILLISECOND;
        pthread_cond_clockwait(&self->loaded, &self->lock, CLOCK_MONOTONIC,
                               &(struct timespec){until / SECOND, until % SECOND * 1000});
    }
    user->version = session->version;
    bool ok = session->is_loaded && !session->failure.code;
    if (!ok)
        tocsin_error_set(err, TOCSIN_ERROR_RUN, "%s: %s", self->spec.orders.node,
                         session->is_loaded ? session->failure.message : "stopped before the table was loaded");
    pthread_mutex_unlock(&self->lock);
    return ok;
}

bool mirror_join(mirror_t *self, mirror_user_t *user, int descriptor, const shard_t *shard, tocsin_error_t *err) {
    pthread_mutex_lock(&self->door);
    // The session may outlive the partition that begins it, and so that one's log.
    log_t *log = log_current();
    log_use(log->parent ? log->parent : log);
    bool has_session = self->session || begin_session(self, err);
    log_use(log);
    *user = (mirror_user_t){.mirror = has_session ? self : NULL, .descriptor = descriptor};
    if (has_session) {
        pthread_mutex_lock(&self->lock);
        user->next = self->users;
        self->users = user;
        pthread_mutex_unlock(&self->lock);
    }
    pthread_mutex_unlock(&self->door);
    bool ok = has_session && await_load(self, user, shard, err);
    if (!ok)
        mirror_leave(user);
    return ok;
}

void mirror_leave(mirror_user_t *user) {
    mirror_t *self = user->mirror;
    if (!self)
        return;
    pthread_mutex_lock(&self->door);
    pthread_mutex_lock(&self->lock);
    mirror_user_t **link = &self->users;
    while (*link != user)
        link = &(*link)->next;
    *link = user->next;
    pthread_mutex_unlock(&self->lock);
    if (!self->users) {
        self->session->must_stop = true;
        kafka_client_wake(&self->session->subscription.client);
        pthread_join(self->session->thread, NULL);
        end_session(self);
    }
    pthread_mutex_unlock(&self->door);
    user->mirror = NULL;
}

mirror_news_t mirror_take_news(mirror_user_t *user) {
    mirror_t *self = user->mirror;
    pthread_mutex_lock(&self->lock);
    mirror_news_t news = {user->version != self->session->version, self->session->is_connected};
    user->version = self->session->version;
    pthread_mutex_unlock(&self->lock);
    return news;
}

bool mirror_take_fault(mirror_user_t *user, mirror_fault_t *fault, int64_t *missed_p) {
    mirror_t *self = user->mirror;
    pthread_mutex_lock(&self->lock);
    uint64_t waiting = self->session->fault_count - user->faults;
    *missed_p = waiting > FAULTS_KEPT ? (int64_t)(waiting - FAULTS_KEPT) : 0;
    user->faults += (uint64_t)*missed_p;
    if (waiting)
        *fault = self->session->faults[user->faults++ % FAULTS_KEPT];
    pthread_mutex_unlock(&self->lock);
    return waiting;
}

mirror_view_t mirror_view(const mirror_user_t *user) {
    pthread_mutex_lock(&user->mirror->lock);
    mirror_view_t view = rows_view(&user->mirror->session->rows);
    pthread_mutex_unlock(&user->mirror->lock);
    return view;
}
