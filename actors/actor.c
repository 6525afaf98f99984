#include "actors/actor.h"

#include "actors/fabric.h"
#include "runtime/text/utf8.h"
#include "runtime/thread.h"

#include <czmq.h>
#include <sys/prctl.h>

enum { THREAD_NAME_MAX = 15, TIMER_SLACK_NS = 1000, RETRY_MS = 100 };

int64_t actor_processor_time(const actor_t *self) {
    clockid_t clock = atomic_load(&self->processor_clock);
    for (;;) {
        int64_t spun = atomic_load(&self->spun);
        if (spun < 0)
            return -spun - 1;
        struct timespec used;
        if (clock == 0 || clock_gettime(clock, &used) != 0)
            return atomic_load(&self->final_processor_time);
        if (atomic_load(&self->spun) == spun)
            return used.tv_sec * SECOND + used.tv_nsec / 1000 - spun;
    }
}

static int64_t time_worked(const actor_t *self) {
    return clock_read(CLOCK_THREAD_CPUTIME_ID) - atomic_load(&self->spun);
}

bool actor_spin(actor_t *self, struct pollfd *watches, size_t count, int64_t duration) {
    int64_t worked = time_worked(self);
    atomic_store(&self->spun, -worked - 1);
    bool has_news = bell_spin(&self->bell, watches, count, duration);
    atomic_store(&self->spun, clock_read(CLOCK_THREAD_CPUTIME_ID) - worked);
    return has_news;
}

bool actor_open(actor_t *self, const char *name, bell_t *parent, tocsin_error_t *err) {
    self->name = name;
    wire_init(&self->commands, parent, &self->bell);
    wire_init(&self->reports, &self->bell, parent);
    if (!bell_open(&self->bell, err))
        return false;
    if (fabric_owns_process())
        return true;
    bool ok = fabric_pair(&self->outer_end, &self->inner_end);
    self->commands.sender = self->reports.receiver = self->outer_end;
    self->commands.receiver = self->reports.sender = self->inner_end;
    return ok || tocsin_error_system(err, "cannot make an actor's pipe");
}

static void begin_life(actor_t *self) {
    char name[THREAD_NAME_MAX + 1];
    snprintf(name, sizeof(name), "%.*s", TEXT_ARGS(utf8_prefix(text_of(self->name), THREAD_NAME_MAX)));
    prctl(PR_SET_NAME, name);
    prctl(PR_SET_TIMERSLACK, (unsigned long)TIMER_SLACK_NS);
    clockid_t clock = 0;
    if (pthread_getcpuclockid(pthread_self(), &clock) == 0)
        atomic_store(&self->processor_clock, clock);
}

static void live(actor_t *self) {
    self->run(self->owner);
    bell_mark_turn(&self->bell, false);
    atomic_store(&self->final_processor_time, time_worked(self));
    atomic_store(&self->processor_clock, 0);
}

// Inside another program, on a plain thread: see fabric.h

static void *live_as_guest(void *actor) {
    begin_life(actor);
    live(actor);
    return NULL;
}

// The job has checked that its threads fit, so the program has only just taken the last.
static void start_as_guest(actor_t *self) {
    log_limit_t limit = {0};
    while (!thread_start(&self->guest, live_as_guest, self)) {
        log_limited(&limit, LOG_LEVEL_ERROR, NULL, "cannot start a thread for %s, and will try again: %s", self->name,
                    strerror(errno));
        poll(NULL, 0, RETRY_MS);
    }
    self->has_guest = true;
}

// In the program, as a zactor

// zactor_destroy hangs if the actor has gone before it is called.
static void await_termination(void *socket) {
    char word[8];
    int size = 0;
    do
        size = zmq_recv(socket, word, sizeof(word), 0);
    while (size < 0 ? errno == EINTR : size != 5 || memcmp(word, "$TERM", 5) != 0);
}

static void live_as_zactor(zsock_t *pipe, void *argument) {
    actor_t *self = argument;
    // Never unlocked. CZMQ detaches the thread, so the kernel's release of this lock is the only sign that it has run
    // its thread-local destructors and gone.
    pthread_mutex_lock(&self->life);
    thread_adopt(self->log);
    begin_life(self);
    void *socket = zsock_resolve(pipe);
    self->commands.receiver = self->reports.sender = socket;
    zsock_signal(pipe, 0);
    live(self);
    await_termination(socket);
}

static void start_zactor(actor_t *self) {
    self->log = log_current();
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&self->life, &robust);
    pthread_mutexattr_destroy(&robust);

    // The thread inherits the mask, and a signal would also cut short CZMQ's wait for it.
    sigset_t before = thread_block_signals();
    self->thread = zactor_new(live_as_zactor, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    self->commands.sender = self->reports.receiver = zsock_resolve(self->thread);
}

static void join_zactor(actor_t *self) {
    sigset_t before = thread_block_signals();
    zactor_destroy(&self->thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (pthread_mutex_lock(&self->life) == EOWNERDEAD)
        pthread_mutex_consistent(&self->life);
    pthread_mutex_unlock(&self->life);
    pthread_mutex_destroy(&self->life);
    // The actor's last write. ThreadSanitizer sees no order in a lock that the kernel released, but does in this load.
    (void)atomic_load(&self->processor_clock);
}

void actor_start(actor_t *self, void (*run)(void *owner), void *owner) {
    self->run = run;
    self->owner = owner;
    if (self->inner_end)
        start_as_guest(self);
    else
        start_zactor(self);
}

void actor_join(actor_t *self) {
    if (self->thread)
        join_zactor(self);
    if (self->has_guest)
        pthread_join(self->guest, NULL);
    self->has_guest = false;
}

void actor_close(actor_t *self) {
    if (!self->name)
        return;
    wire_close(&self->commands);
    wire_close(&self->reports);
    fabric_close(&self->outer_end);
    fabric_close(&self->inner_end);
    bell_close(&self->bell);
}

static void send_message(wire_t *wire, message_t message) {
    // Only a few are ever under way, so the wire is never full.
    if (!wire_send(wire, (text_t){(const char *)&message, sizeof(message)}))
        abort();
}

static bool receive_message(wire_t *wire, message_t *message) {
    text_t frame;
    if (!wire_receive(wire, &frame))
        return false;
    memcpy(message, frame.data, sizeof(*message));
    return true;
}

void actor_command(actor_t *self, message_t message) {
    send_message(&self->commands, message);
}

bool actor_next_report(actor_t *self, message_t *message) {
    return receive_message(&self->reports, message);
}

bool actor_next_command(actor_t *self, message_t *message) {
    return receive_message(&self->commands, message);
}

message_t actor_await_command(actor_t *self) {
    message_t message;
    while (!actor_next_command(self, &message)) {
        struct pollfd watch;
        tocsin_error_t ignored; // There is nothing to do about it but look again.
        bell_wait(&self->bell, &watch, 0, TIME_NEVER, &ignored);
    }
    return message;
}

void actor_report(actor_t *self, message_t message) {
    send_message(&self->reports, message);
}

void actor_fail(actor_t *self, const tocsin_error_t *failure) {
    self->failure = *failure;
    actor_report(self, (message_t){.kind = MESSAGE_FAILED});
    while (actor_await_command(self).kind != MESSAGE_QUIT)
        continue;
}
