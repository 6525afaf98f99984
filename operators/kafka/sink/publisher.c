#include "operators/kafka/sink/publisher.h"

#include "operators/kafka/sink/session.h"
#include "runtime/memory.h"
#include "runtime/thread.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

// Kafka forgets a group's offsets, by default after a week without a commit.
#define RENEWAL_INTERVAL (10 * MINUTE)

// rd_kafka_send_offsets_to_transaction ignores its timeout while no broker is up, and nothing interrupts it. So a
// thread that has not ended after this long is abandoned. It borrows nothing, and frees itself if the call ever
// returns.
#define LONGEST_JOIN (5 * SECOND)
#define LONGEST_JOIN_IN_CLUSTER (500 * MILLISECOND)
enum { PAUSE_MS = 250 };

struct publisher {
    arena_t arena;
    log_t log;         // A copy of the partition's, in a cluster.
    session_t session; // The thread's own, with the batch.
    spool_t batch;
    pthread_t thread;
    int news_event, work_event;
    atomic_bool has_one_owner; // The thread or the sink has let go, and the other is to free it.

    pthread_mutex_t lock; // For what follows.
    bool must_quit;
    const shard_t *shard; // Lent until it must quit.
    spool_t given;
    publisher_news_t news;
    buffer_t refusals;
};

static void note_refusal(void *owner, reject_reason_t reason, const char *why, text_t excerpt) {
    publisher_t *self = owner;
    pthread_mutex_lock(&self->lock);
    pack_integer(&self->refusals, reason);
    pack_bytes(&self->refusals, (text_t){why, strlen(why) + 1});
    pack_bytes(&self->refusals, excerpt);
    pthread_mutex_unlock(&self->lock);
}

static bool must_quit(void *owner) {
    publisher_t *self = owner;
    pthread_mutex_lock(&self->lock);
    bool must = self->must_quit || shard_has_lapsed(self->shard);
    pthread_mutex_unlock(&self->lock);
    return must;
}

static void tell(publisher_t *self) {
    const session_t *session = &self->session;
    pthread_mutex_lock(&self->lock);
    self->news =
        (publisher_news_t){session->has_marked, session->ledger.published, session->delivered, session->failure};
    pthread_mutex_unlock(&self->lock);
    eventfd_write(self->news_event, 1);
}

static bool take_batch(publisher_t *self) {
    eventfd_t ignored;
    eventfd_read(self->work_event, &ignored);
    pthread_mutex_lock(&self->lock);
    if (self->batch.count == 0) {
        spool_t empty = self->batch;
        self->batch = self->given;
        self->given = empty;
    }
    pthread_mutex_unlock(&self->lock);
    return self->batch.count > 0;
}

// Until there is a batch or the marker is due for renewal. False if it must quit.
static bool await_work(publisher_t *self) {
    const kafka_client_t *client = &self->session.sender.client;
    int64_t renew_at = clock_read(CLOCK_BOOTTIME) + RENEWAL_INTERVAL;
    for (int64_t left; !take_batch(self) && !must_quit(self) && (left = renew_at - clock_read(CLOCK_BOOTTIME)) > 0;) {
        kafka_client_quiet(client);
        rd_kafka_poll(client->handle, 0);
        struct pollfd watches[] = {{self->work_event, POLLIN, 0}, {client->descriptor, POLLIN, 0}};
        poll(watches, COUNT_OF(watches), (int)(left / MILLISECOND) + 1);
    }
    return !must_quit(self);
}

static void release(publisher_t *self) {
    if (self->news_event >= 0)
        close(self->news_event);
    if (self->work_event >= 0)
        close(self->work_event);
    pthread_mutex_destroy(&self->lock);
    spool_free(&self->batch);
    spool_free(&self->given);
    buffer_free(&self->refusals);
    arena_free(&self->arena);
    free(self);
}

static void let_go(publisher_t *self) {
    if (atomic_exchange(&self->has_one_owner, true))
        release(self);
}

static void *run(void *state) {
    publisher_t *self = state;
    session_t *session = &self->session;
    pthread_setname_np(pthread_self(), "publisher");
    if (self->log.parent)
        log_use(&self->log);
    while (!must_quit(self) && session->failure.code == TOCSIN_OK) {
        for (bool ok = session_begin(session); ok; ok = await_work(self) && session_publish(session))
            tell(self);
        session_end(session);
        if (session->setbacks && !must_quit(self))
            poll(NULL, 0, PAUSE_MS);
    }
    tell(self);
    let_go(self);
    return NULL;
}

static const char *const *copy_strings(arena_t *arena, const char *const *strings, size_t count) {
    const char **copies = ARENA_NEW(arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        copies[i] = arena_string(arena, text_of(strings[i]));
    return copies;
}

// Without what only encoding needs.
static const kafka_sink_spec_t *copy_spec(arena_t *arena, const kafka_sink_spec_t *spec, const shard_t *shard) {
    strings_t brokers = spec->kafka.brokers;
    pairs_t properties = spec->kafka.properties;
    kafka_sink_spec_t *copy = ARENA_NEW(arena, kafka_sink_spec_t, 1);
    *copy = (kafka_sink_spec_t){
        .kafka = {{copy_strings(arena, brokers.items, brokers.count), brokers.count},
                  {copy_strings(arena, properties.names, properties.count),
                   copy_strings(arena, properties.values, properties.count), properties.count}},
        .topic = arena_string(arena, text_of(spec->topic)),
        .key_count = spec->key_count,
        .transactional_id = shard ? arena_printf(arena, "%s.%zu", spec->transactional_id, shard->index)
                                  : arena_string(arena, text_of(spec->transactional_id)),
        .resends_in_doubt = spec->resends_in_doubt,
    };
    return copy;
}

publisher_t *publisher_new(const kafka_sink_spec_t *spec, const char *node, const shard_t *shard, ledger_t ledger,
                           tocsin_error_t *err) {
    publisher_t *self = memory_zalloc(1, sizeof *self);
    self->session = (session_t){
        .sender = {.spec = copy_spec(&self->arena, spec, shard),
                   .node = arena_string(&self->arena, text_of(node)),
                   .spool = &self->batch,
                   .refuse = note_refusal,
                   .owner = self},
        .ledger = ledger,
        .must_quit = must_quit,
    };
    self->shard = shard;
    self->log = (log_t){.parent = log_current()->parent, .partition = log_current()->partition};
    pthread_mutex_init(&self->lock, NULL);
    self->news_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    self->work_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (ledger_draw(&self->session.run, err) &&
        ((self->news_event >= 0 && self->work_event >= 0 && thread_start(&self->thread, run, self)) ||
         tocsin_error_system(err, "cannot start the thread that publishes")))
        return self;
    release(self);
    return NULL;
}

void publisher_destroy(publisher_t **self_p) {
    publisher_t *self = *self_p;
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->must_quit = true;
    pthread_mutex_unlock(&self->lock);
    eventfd_write(self->work_event, 1);
    int64_t until = clock_read(CLOCK_REALTIME) + (self->shard ? LONGEST_JOIN_IN_CLUSTER : LONGEST_JOIN);
    if (pthread_timedjoin_np(self->thread, NULL, &(struct timespec){until / SECOND, until % SECOND * 1000}) != 0)
        pthread_detach(self->thread);
    let_go(self);
    *self_p = NULL;
}

int publisher_descriptor(const publisher_t *self) {
    return self->news_event;
}

void publisher_hear(publisher_t *self, publisher_news_t *news, sender_refusal_t *refuse, void *owner) {
    eventfd_t ignored;
    eventfd_read(self->news_event, &ignored);
    pthread_mutex_lock(&self->lock);
    *news = self->news;
    buffer_t refusals = self->refusals;
    self->refusals = (buffer_t){0};
    pthread_mutex_unlock(&self->lock);
    for (unpacker_t in = {.rest = buffer_text(&refusals)}; in.rest.size;) {
        reject_reason_t reason = (reject_reason_t)unpack_integer(&in);
        const char *why = unpack_bytes(&in).data;
        refuse(owner, reason, why, unpack_bytes(&in));
    }
    buffer_free(&refusals);
}

int64_t publisher_give(publisher_t *self, const spool_t *spool, int64_t position, int64_t count) {
    pthread_mutex_lock(&self->lock);
    for (; count > 0; count--) {
        const spooled_t *message = spool_at(spool, position);
        spool_add(&self->given, spooled_key(message), spooled_value(message));
        position += spooled_span(message);
    }
    pthread_mutex_unlock(&self->lock);
    eventfd_write(self->work_event, 1);
    return position;
}
