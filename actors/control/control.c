#include "actors/control/control.h"

#include "actors/control/lineup_parts.h"
#include "actors/control/registry.h"
#include "actors/control/serving.h"
#include "actors/fabric.h"
#include "runtime/log.h"
#include "runtime/memory.h"

#include <errno.h>
#include <stdlib.h>

// A stream's items gather for this long, so that a busy tap does not wake this actor for each row.
#define GATHER_TIME (10 * MILLISECOND)
// How long a job that has ended waits for room for its last replies.
#define FAREWELL_TIME SECOND

enum {
    SESSION_LIMIT = 64,
    QUEUED_MESSAGES = 4, // For each client, each way.
    CALLS_PER_TURN = 16,
    LINGER_MS = 1000,
};

typedef struct {
    buffer_t peer;
    int64_t id;
    request_t *request;
    buffer_t unsent; // A reply that the client had no room for.
    bool is_over;    // The request is.
    bool is_cut;     // By a reload.
    bool is_closed;  // Nothing is to be sent after `unsent`.
    int64_t gather_until;
    int64_t heartbeat_at;
} session_t;

struct control {
    actor_t actor;
    job_t *job;
    lineup_t *lineup; // In place of a job.
    registry_t registry;
    void *socket;
    atomic_bool must_quit;
    session_t sessions[SESSION_LIMIT];
    size_t session_count;
    buffer_t items;
};

static int read_option(const control_t *self, int option) {
    int value = 0;
    zmq_getsockopt(self->socket, option, &value, &(size_t){sizeof value});
    return value;
}

// Sending

// 0, or EAGAIN if the client is behind, or another errno if it has gone.
static int send_to(control_t *self, text_t peer, text_t reply) {
    if (zmq_send(self->socket, peer.data, peer.size, ZMQ_DONTWAIT | ZMQ_SNDMORE) < 0)
        return errno;
    return zmq_send(self->socket, reply.data, reply.size, ZMQ_DONTWAIT) < 0 ? errno : 0;
}

static void abandon(session_t *session) {
    request_fail(session->request, TOCSIN_ERROR_RUN, "the client has gone");
    session->is_closed = true;
    session->unsent.size = 0;
}

// True if nothing is left unsent.
static bool flush(control_t *self, session_t *session) {
    int problem = session->unsent.size ? send_to(self, buffer_text(&session->peer), buffer_text(&session->unsent)) : 0;
    if (problem == EAGAIN || problem == EINTR)
        return false;
    if (problem) {
        abandon(session);
        bell_ring(&self->actor.bell);
    }
    session->unsent.size = 0;
    return true;
}

static void reply(control_t *self, session_t *session, reply_status_t status, const tocsin_error_t *failure) {
    request_take_items(session->request, &self->items);
    protocol_reply_t message = {.id = session->id,
                                .status = status,
                                .missed = atomic_load(&request_answer(session->request)->missed),
                                .code = failure ? failure->code : TOCSIN_OK,
                                .message = text_of(failure ? failure->message : ""),
                                .items = buffer_text(&self->items)};
    protocol_pack_reply(&message, &session->unsent);
    session->is_closed = status != REPLY_MORE;
    flush(self, session);
}

// Sends what is due, and says when more will be.
static int64_t send_answer(control_t *self, session_t *session, int64_t now) {
    answer_t *answer = request_answer(session->request);
    if (!flush(self, session) || session->is_closed)
        return now + PROTOCOL_HEARTBEAT;
    if (atomic_load(&answer->has_failed)) {
        reply(self, session, REPLY_FAILED, &answer->failure);
        return now;
    }
    if (session->is_over) {
        reply(self, session, session->is_cut ? REPLY_RELOADED : REPLY_DONE, NULL);
        return now;
    }
    bool is_gathering = now < session->gather_until;
    atomic_store(&answer->is_awaited, !is_gathering);
    size_t size = atomic_load(&answer->size);
    if (size < (is_gathering ? ANSWER_CHUNK : 1) && now < session->heartbeat_at)
        return is_gathering ? session->gather_until : session->heartbeat_at;
    atomic_store(&answer->is_awaited, false);
    reply(self, session, REPLY_MORE, NULL);
    session->gather_until = size ? now + GATHER_TIME : now;
    session->heartbeat_at = now + PROTOCOL_HEARTBEAT;
    return session->gather_until;
}

static void remove_session(control_t *self, session_t *session) {
    request_destroy(&session->request);
    buffer_free(&session->peer);
    buffer_free(&session->unsent);
    *session = self->sessions[--self->session_count];
}

static int64_t serve_sessions(control_t *self, int64_t now) {
    int64_t wake_at = TIME_NEVER;
    for (size_t i = self->session_count; i-- > 0;) {
        session_t *session = &self->sessions[i];
        session->is_over = session->is_over || request_advance(session->request);
        int64_t due = time_min(send_answer(self, session, now), request_due_at(session->request));
        if (session->is_over && session->is_closed && session->unsent.size == 0)
            remove_session(self, session);
        else
            wake_at = time_min(wake_at, due);
    }
    return wake_at;
}

// Receiving

static void refuse(control_t *self, text_t peer, int64_t id, const tocsin_error_t *err) {
    protocol_reply_t message = {id, REPLY_FAILED, 0, err->code, text_of(err->message), TEXT("")};
    buffer_t frame = {0};
    protocol_pack_reply(&message, &frame);
    // A refusal is not retried, and a send alone may not have learnt yet that the client has made room.
    read_option(self, ZMQ_EVENTS);
    send_to(self, peer, buffer_text(&frame));
    buffer_free(&frame);
}

static void accept_call(control_t *self, text_t peer, text_t frame) {
    for (size_t i = 0; i < self->session_count; i++)
        if (text_equal(peer, buffer_text(&self->sessions[i].peer)))
            abandon(&self->sessions[i]);
    protocol_call_t call;
    tocsin_error_t err;
    if (!protocol_unpack_call(frame, &call, &err)) {
        refuse(self, peer, call.id, &err);
    } else if (self->session_count == SESSION_LIMIT) {
        tocsin_error_set(&err, TOCSIN_ERROR_RUN, "the job is serving %d commands already", SESSION_LIMIT);
        refuse(self, peer, call.id, &err);
    } else {
        session_t *session = &self->sessions[self->session_count++];
        *session = (session_t){.id = call.id,
                               .request = self->job ? request_new(self->job, &self->actor.bell, &call)
                                                    : request_new_of_member(self->lineup, &self->actor.bell, &call),
                               .heartbeat_at = clock_read(CLOCK_MONOTONIC) + PROTOCOL_HEARTBEAT};
        buffer_append_text(&session->peer, peer);
    }
}

static text_t text_in(zmq_msg_t *frame) {
    return (text_t){zmq_msg_data(frame), zmq_msg_size(frame)};
}

// False if there was none. A message of several frames is taken for an empty one, which is malformed.
static bool receive_call(control_t *self) {
    zmq_msg_t peer;
    zmq_msg_t frame;
    zmq_msg_init(&peer);
    zmq_msg_init(&frame);
    bool has_call = zmq_msg_recv(&peer, self->socket, ZMQ_DONTWAIT) >= 0;
    size_t frames = 0;
    for (bool more = has_call; more; frames++)
        more = zmq_msg_recv(&frame, self->socket, ZMQ_DONTWAIT) >= 0 && zmq_msg_more(&frame);
    if (has_call)
        accept_call(self, text_in(&peer), frames == 1 ? text_in(&frame) : TEXT(""));
    zmq_msg_close(&peer);
    zmq_msg_close(&frame);
    return has_call;
}

static bool flush_any(control_t *self) {
    for (size_t i = 0; i < self->session_count; i++)
        if (self->sessions[i].unsent.size && flush(self, &self->sessions[i]))
            return true;
    return false;
}

static void hold_jobs(const control_t *self) {
    if (self->lineup)
        pthread_rwlock_rdlock(&self->lineup->lock);
}

static void release_jobs(const control_t *self) {
    if (self->lineup)
        pthread_rwlock_unlock(&self->lineup->lock);
}

static void run(void *owner) {
    control_t *self = owner;
    struct pollfd watches[2] = {{.fd = read_option(self, ZMQ_FD), .events = POLLIN}};
    while (!atomic_load(&self->must_quit)) {
        hold_jobs(self);
        for (int i = 0; i < CALLS_PER_TURN && receive_call(self); i++)
            continue;
        int64_t now = clock_read(CLOCK_MONOTONIC);
        int64_t wake_at = serve_sessions(self, now);
        // The socket's descriptor signals only a change, which any call on the socket may have consumed.
        bool is_ready = read_option(self, ZMQ_EVENTS) & ZMQ_POLLIN || flush_any(self);
        is_ready = is_ready || read_option(self, ZMQ_EVENTS) & ZMQ_POLLIN;
        release_jobs(self);
        tocsin_error_t ignored; // There is nothing to do about it but look again.
        bell_wait(&self->actor.bell, watches, 1, is_ready ? 0 : time_max(time_add(wake_at, -now), 0), &ignored);
    }
    // What the other actors finished just before they went.
    serve_sessions(self, clock_read(CLOCK_MONOTONIC));
}

// Starting and ending

static bool bind_router(control_t *self, tocsin_error_t *err) {
    if (!(self->socket = fabric_socket(ZMQ_ROUTER)))
        return tocsin_error_system(err, "cannot make the control socket");
    fabric_set(self->socket, ZMQ_ROUTER_MANDATORY, 1);
    fabric_set(self->socket, ZMQ_SNDHWM, QUEUED_MESSAGES);
    fabric_set(self->socket, ZMQ_RCVHWM, QUEUED_MESSAGES);
    fabric_set(self->socket, ZMQ_LINGER, LINGER_MS);
    zmq_setsockopt(self->socket, ZMQ_MAXMSGSIZE, &(int64_t){PROTOCOL_CALL_LIMIT}, sizeof(int64_t));
    return zmq_bind(self->socket, registry_endpoint(&self->registry, self->registry.stem)) == 0 ||
           tocsin_error_system(err, "cannot make a socket in the runtime folder %s", self->registry.path);
}

control_t *control_new(job_t *job, lineup_t *lineup, const char *name) {
    control_t *self = memory_zalloc(1, sizeof(*self));
    self->job = job;
    self->lineup = lineup;
    tocsin_error_t err;
    if (registry_open(&self->registry, true, &err) && registry_claim(&self->registry, &err) &&
        actor_open(&self->actor, CONTROL_NAME, NULL, &err) && bind_router(self, &err) &&
        registry_publish(&self->registry, name, &err))
        return self;
    control_destroy(&self, &err);
    log_write(LOG_LEVEL_WARNING, NULL,
              "%s. The job runs, but commands such as 'tocsin stats' cannot reach it: set TOCSIN_RUNTIME_DIR to a "
              "private folder",
              err.message);
    return NULL;
}

actor_t *control_actor(control_t *self) {
    return &self->actor;
}

void control_start(control_t *self) {
    actor_start(&self->actor, run, self);
}

void control_join(control_t *self) {
    atomic_store(&self->must_quit, true);
    bell_ring(&self->actor.bell);
    actor_join(&self->actor);
}

// A client that is only a little behind should not lose the end of its answer.
static bool flush_by(control_t *self, session_t *session, int64_t deadline) {
    while (!flush(self, session)) {
        if (clock_read(CLOCK_MONOTONIC) >= deadline)
            return false;
        poll(NULL, 0, 1);
    }
    return true;
}

void control_move(control_t *self, job_t *job) {
    self->job = job;
    atomic_store(&self->must_quit, false);
    for (session_t *session = self->sessions; session < self->sessions + self->session_count; session++)
        if (!request_move(session->request, job) && !session->is_over)
            session->is_over = session->is_cut = true;
}

void control_note_change(control_t *self, job_t *job, bool has_come) {
    for (session_t *session = self->sessions; session < self->sessions + self->session_count; session++)
        if (!session->is_over)
            (has_come ? request_gain_job : request_lose_job)(session->request, job);
    bell_ring(&self->actor.bell);
}

static void say_farewell(control_t *self, session_t *session, const tocsin_error_t *failure, int64_t deadline) {
    if (!flush_by(self, session, deadline) || session->is_closed)
        return;
    if (session->is_over || atomic_load(&request_answer(session->request)->has_failed)) {
        send_answer(self, session, 0);
    } else if (failure->code != TOCSIN_OK) {
        tocsin_error_t err;
        tocsin_error_set(&err, TOCSIN_ERROR_RUN, "the job has failed: %s", failure->message);
        reply(self, session, REPLY_FAILED, &err);
    } else {
        reply(self, session, request_awaits_stop(session->request) ? REPLY_DONE : REPLY_JOB_ENDED, NULL);
    }
    flush_by(self, session, deadline);
}

void control_destroy(control_t **self_p, const tocsin_error_t *failure) {
    control_t *self = *self_p;
    if (!self)
        return;
    registry_close(&self->registry);
    int64_t deadline = clock_read(CLOCK_MONOTONIC) + FAREWELL_TIME;
    while (self->session_count) {
        say_farewell(self, &self->sessions[0], failure, deadline);
        remove_session(self, &self->sessions[0]);
    }
    fabric_close(&self->socket);
    actor_close(&self->actor);
    buffer_free(&self->items);
    free(self);
    *self_p = NULL;
}
