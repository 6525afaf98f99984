#include "tools/cli/client.h"

#include "actors/control/protocol.h"
#include "runtime/memory.h"
#include "runtime/text/suggest.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <zmq.h>

// A job that has sent no heartbeat for this long is frozen.
#define SILENCE_LIMIT (4 * SECOND)
// Of a longer time between two looks only this much counts, as it may be this process that was frozen.
#define LONGEST_LOOK (2 * PROTOCOL_HEARTBEAT)
#define MONITOR_ENDPOINT "inproc://monitor"

enum { QUEUED_REPLIES = 4 };

struct client {
    registry_t registry;
    registry_entry_t entry;
    void *context;
    void *socket;
    void *monitor; // Readable once the connection has failed or ended.
    bool is_cut_off;

    int64_t id;
    zmq_msg_t frame;
    protocol_reply_t reply; // Its items are those that have yet to be lent.
    int64_t silence;
    int64_t looked_at;
};

static bool is_called(const registry_entry_t *entry, const char *job, bool by_pid) {
    char *end = NULL;
    return by_pid ? strtoll(job, &end, 10) == entry->pid && !*end : strcmp(entry->job, job) == 0;
}

static bool fail_as_unknown(client_t *self, const char *job, const registry_entry_t *entries, size_t count,
                            tocsin_error_t *err) {
    suggestion_t suggestion = {.typed = text_of(job)};
    for (size_t i = 0; i < count; i++)
        suggestion_offer(&suggestion, entries[i].job);
    arena_t *arena = &self->registry.arena;
    const char *hint = suggestion.nearest ? arena_printf(arena, "did you mean '%s'?", suggestion.nearest)
                       : count            ? "'tocsin ls' lists those that are"
                                          : arena_printf(arena, "no job has a socket in %s", self->registry.path);
    if (registry_hides_services(&self->registry))
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "job '%s' is not running as this user; %s", job,
                                suggestion.nearest ? hint : "if it is a service, use sudo");
    return tocsin_error_set(err, TOCSIN_ERROR_RUN, "job '%s' is not running; %s", job, hint);
}

// A pid is tried first, so that each job can be reached whatever the others are named.
static bool find_job(client_t *self, const char *job, tocsin_error_t *err) {
    registry_entry_t *entries = NULL;
    size_t count = registry_list(&self->registry, &entries);
    buffer_t pids = {0};
    size_t found = 0;
    for (int pass = 0; pass < 2 && !found; pass++)
        for (size_t i = 0; i < count; i++)
            if (is_called(&entries[i], job, pass == 0)) {
                self->entry = entries[i];
                buffer_printf(&pids, "%s%" PRId64, found++ ? ", " : "", entries[i].pid);
            }
    const char *listed = arena_take_string(&self->registry.arena, &pids);
    if (found > 1)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%zu running jobs are named '%s'; give one's pid: %s", found,
                                job, listed);
    return found || fail_as_unknown(self, job, entries, count, err);
}

static bool set_option(void *socket, int option, int value) {
    return zmq_setsockopt(socket, option, &value, sizeof(value)) == 0;
}

// On libzmq itself, since CZMQ would take over the signals. One monitor event is all that is ever read, so the client
// does not reconnect: libzmq stalls when a monitor is not read.
static bool connect_to_job(client_t *self, tocsin_error_t *err) {
    self->context = zmq_ctx_new();
    self->socket = self->context ? zmq_socket(self->context, ZMQ_DEALER) : NULL;
    self->monitor = self->socket ? zmq_socket(self->context, ZMQ_PAIR) : NULL;
    bool ok =
        self->monitor && set_option(self->socket, ZMQ_LINGER, 0) && set_option(self->monitor, ZMQ_LINGER, 0) &&
        set_option(self->socket, ZMQ_RCVHWM, QUEUED_REPLIES) &&
        set_option(self->socket, ZMQ_RECONNECT_IVL, INT32_MAX / 2) &&
        zmq_socket_monitor(self->socket, MONITOR_ENDPOINT, ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CONNECT_RETRIED) == 0 &&
        zmq_connect(self->monitor, MONITOR_ENDPOINT) == 0 &&
        zmq_connect(self->socket, registry_endpoint(&self->registry, self->entry.stem)) == 0;
    return ok || tocsin_error_system(err, "cannot connect to job '%s'", self->entry.job);
}

static client_t *open_client(const char *job, const registry_entry_t *entry, tocsin_error_t *err) {
    client_t *self = memory_zalloc(1, sizeof(*self));
    zmq_msg_init(&self->frame);
    bool ok = registry_open(&self->registry, false, err);
    if (entry)
        self->entry = *entry;
    if (!ok || (!entry && !find_job(self, job, err)) || !connect_to_job(self, err))
        client_destroy(&self);
    return self;
}

client_t *client_open(const char *job, tocsin_error_t *err) {
    return open_client(job, NULL, err);
}

client_t *client_open_entry(const registry_entry_t *entry, tocsin_error_t *err) {
    return open_client(NULL, entry, err);
}

void client_destroy(client_t **self_p) {
    client_t *self = *self_p;
    if (!self)
        return;
    zmq_msg_close(&self->frame);
    if (self->socket) {
        zmq_socket_monitor(self->socket, NULL, 0);
        zmq_close(self->socket);
    }
    if (self->monitor)
        zmq_close(self->monitor);
    while (self->context && zmq_ctx_term(self->context) != 0 && errno == EINTR)
        continue;
    registry_close(&self->registry);
    free(self);
    *self_p = NULL;
}

const char *client_job(const client_t *self) {
    return self->entry.job;
}

int64_t client_pid(const client_t *self) {
    return self->entry.pid;
}

int64_t client_missed(const client_t *self) {
    return self->reply.missed;
}

bool client_saw_job_end(const client_t *self) {
    return self->reply.status == REPLY_JOB_ENDED;
}

bool client_saw_reload(const client_t *self) {
    return self->reply.status == REPLY_RELOADED;
}

void client_send(client_t *self, const char *name, text_t arguments) {
    buffer_t frame = {0};
    protocol_pack_call(&(protocol_call_t){++self->id, text_of(name), arguments}, &frame);
    self->reply = (protocol_reply_t){.status = REPLY_MORE};
    // A call that cannot be queued gets no answer, which client_next reports.
    if (frame.size > PROTOCOL_CALL_LIMIT)
        self->reply = (protocol_reply_t){
            .status = REPLY_FAILED, .code = TOCSIN_ERROR_USAGE, .message = TEXT("the request is larger than 1 MiB")};
    else
        while (zmq_send(self->socket, frame.data, frame.size, ZMQ_DONTWAIT) < 0 && errno == EINTR)
            continue;
    buffer_free(&frame);
    self->silence = 0;
    self->looked_at = clock_read(CLOCK_MONOTONIC);
}

static client_status_t fail_as(const client_t *self, const char *what, tocsin_error_t *err) {
    tocsin_error_set(err, TOCSIN_ERROR_RUN, "job '%s' (pid %" PRId64 ") %s", self->entry.job, self->entry.pid, what);
    return CLIENT_FAILED;
}

// From the reply in hand. CLIENT_WAITING if that is used up, and more will come.
static client_status_t read_reply(client_t *self, text_t *item, tocsin_error_t *err) {
    protocol_reply_t *reply = &self->reply;
    if (reply->items.size) {
        unpacker_t in = {.rest = reply->items};
        *item = unpack_bytes(&in);
        reply->items = in.rest;
        return in.failed ? fail_as(self, "sent a malformed answer", err) : CLIENT_ITEM;
    }
    if (reply->status == REPLY_JOB_ENDED)
        return fail_as(self, "has ended", err);
    if (reply->status == REPLY_RELOADED)
        return fail_as(self, "was reloaded before it had answered; try again", err);
    if (reply->status != REPLY_FAILED)
        return reply->status == REPLY_DONE ? CLIENT_DONE : CLIENT_WAITING;
    tocsin_error_set(err, reply->code, "%.*s", TEXT_ARGS(reply->message));
    return CLIENT_FAILED;
}

// Replaces the reply in hand, unless the one that came is to an earlier call.
static bool take_reply(client_t *self, tocsin_error_t *err) {
    protocol_reply_t reply;
    if (!protocol_unpack_reply((text_t){zmq_msg_data(&self->frame), zmq_msg_size(&self->frame)}, &reply, err))
        return false;
    if (reply.id == self->id || reply.id == 0)
        self->reply = reply;
    self->silence = 0;
    self->looked_at = clock_read(CLOCK_MONOTONIC);
    return true;
}

// CLIENT_ITEM if a frame has come.
static client_status_t await_frame(client_t *self, int64_t deadline, tocsin_error_t *err) {
    for (;;) {
        int64_t wait = time_min(time_add(deadline, -clock_read(CLOCK_MONOTONIC)), PROTOCOL_HEARTBEAT);
        long wait_ms = self->is_cut_off ? 0 : (long)((time_max(wait, 0) + MILLISECOND - 1) / MILLISECOND);
        zmq_pollitem_t items[] = {{.socket = self->socket, .events = ZMQ_POLLIN},
                                  {.socket = self->monitor, .events = ZMQ_POLLIN}};
        if (zmq_poll(items, COUNT_OF(items), wait_ms) < 0)
            return errno == EINTR ? CLIENT_WAITING : fail_as(self, "cannot be heard", err);
        if (items[0].revents && zmq_msg_recv(&self->frame, self->socket, ZMQ_DONTWAIT) >= 0)
            return CLIENT_ITEM;
        // Only after one more look, as the last reply may have come just before the news.
        if (self->is_cut_off)
            return fail_as(self, "is no longer running, or its control socket is gone", err);
        self->is_cut_off = items[1].revents != 0;
        int64_t now = clock_read(CLOCK_MONOTONIC);
        self->silence += time_min(now - self->looked_at, LONGEST_LOOK);
        self->looked_at = now;
        if (self->silence >= SILENCE_LIMIT)
            return fail_as(self, "does not answer: it may be stopped, frozen or still restoring its state", err);
        if (now >= deadline && !self->is_cut_off)
            return CLIENT_WAITING;
    }
}

client_status_t client_next(client_t *self, int64_t timeout, text_t *item, tocsin_error_t *err) {
    client_status_t status = read_reply(self, item, err);
    int64_t deadline = status == CLIENT_WAITING ? time_add(clock_read(CLOCK_MONOTONIC), timeout) : TIME_MIN;
    while (status == CLIENT_WAITING) {
        status = await_frame(self, deadline, err);
        if (status != CLIENT_ITEM)
            return status;
        status = take_reply(self, err) ? read_reply(self, item, err) : CLIENT_FAILED;
    }
    return status;
}

client_status_t client_gather(client_t *self, int64_t timeout, buffer_t *answer, tocsin_error_t *err) {
    int64_t deadline = time_add(clock_read(CLOCK_MONOTONIC), timeout);
    for (;;) {
        text_t item;
        int64_t left = time_max(time_add(deadline, -clock_read(CLOCK_MONOTONIC)), 0);
        client_status_t status = client_next(self, left, &item, err);
        if (status == CLIENT_ITEM && answer)
            buffer_append_text(answer, item);
        if (status != CLIENT_ITEM && (status != CLIENT_WAITING || left == 0))
            return status;
    }
}

bool client_call(client_t *self, const char *name, text_t arguments, buffer_t *answer, tocsin_error_t *err) {
    client_send(self, name, arguments);
    return client_gather(self, TIME_NEVER, answer, err) == CLIENT_DONE;
}

stats_t *client_read_stats(const client_t *self, text_t answer, arena_t *arena, tocsin_error_t *err) {
    stats_t *stats = stats_unpack(&(unpacker_t){.rest = answer}, arena);
    if (!stats)
        fail_as(self, "sent a malformed answer", err);
    return stats;
}

stats_t *client_stats(client_t *self, arena_t *arena, tocsin_error_t *err) {
    buffer_t answer = {0};
    bool ok = client_call(self, "stats", TEXT(""), &answer, err);
    stats_t *stats = ok ? client_read_stats(self, buffer_text(&answer), arena, err) : NULL;
    buffer_free(&answer);
    return stats;
}
