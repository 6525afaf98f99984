// An actor with typed messages, a bell, and a join that waits for its thread's death.
#pragma once

#include "actors/wire.h"
#include "runtime/log.h"

#include <pthread.h>
#include <signal.h>

typedef enum {
    // To an actor. The supervisor has only a few of these under way, so they always fit the pipe.
    MESSAGE_BEGIN_EPOCH,
    MESSAGE_WRITE_EPOCH,
    MESSAGE_PAUSE,
    MESSAGE_BRAKE,  // Pause, or resume if `status` is 0, and answer with the same.
    MESSAGE_FREEZE, // For a standstill: poll only sinks. It answers with MESSAGE_STILL, as it does the next.
    MESSAGE_PARK,   // Leave the chain alone. If MESSAGE_QUIT follows, do not destroy it.
    MESSAGE_THAW,   // Ends both.
    MESSAGE_END_ATTENDANTS,
    MESSAGE_ROLL_CALL,
    MESSAGE_QUIT,
    // From the writer, and then to the workers.
    MESSAGE_COMMITTED,
    // From an actor.
    MESSAGE_STATUS,   // `status` has changed.
    MESSAGE_SNAPSHOT, // Its snapshot is the supervisor's until the epoch is committed.
    MESSAGE_PRESENT,  // It has polled its operators and taken a whole turn since the roll call.
    MESSAGE_STILL,
    MESSAGE_FAILED, // Its `failure` is set, and it will do no more.
} message_kind_t;

typedef struct {
    message_kind_t kind;
    unsigned status;
    uint64_t epoch;
} message_t;

// A zeroed actor can be joined and closed.
typedef struct {
    const char *name;
    void (*run)(void *owner);
    void *owner;
    bell_t bell;
    wire_t commands;
    wire_t reports;
    tocsin_error_t failure;   // The parent reads it after MESSAGE_FAILED or the join.
    struct _zactor_t *thread; // NOLINT(bugprone-reserved-identifier): CZMQ's name, without its header.
    pthread_mutex_t life;
    log_t *log;
    // In place of those three, inside another program.
    pthread_t guest;
    bool has_guest;
    void *outer_end, *inner_end;
    _Atomic clockid_t processor_clock; // Its thread's, or 0 if that is not running.
    _Atomic int64_t final_processor_time;
    // Processor time spent spinning. During a spin it is negative: minus the time spent otherwise, less one.
    _Atomic int64_t spun;
} actor_t;

// From any thread. It costs the actor nothing, since the kernel keeps the count. Spinning is left out.
int64_t actor_processor_time(const actor_t *self);

// The parent's side

// From here on its bell can be rung. `parent` may be NULL for an actor that gets and sends no messages.
bool actor_open(actor_t *self, const char *name, bell_t *parent, tocsin_error_t *err);
void actor_start(actor_t *self, void (*run)(void *owner), void *owner);
void actor_command(actor_t *self, message_t message);
bool actor_next_report(actor_t *self, message_t *message);
// Waits until `run` has returned and the thread is gone. Does nothing if it was not started.
void actor_join(actor_t *self);
void actor_close(actor_t *self);

// The actor's side

bool actor_next_command(actor_t *self, message_t *message);
// As bell_spin.
bool actor_spin(actor_t *self, struct pollfd *watches, size_t count, int64_t duration);
// Sleeps until there is one.
message_t actor_await_command(actor_t *self);
void actor_report(actor_t *self, message_t message);
// Reports the failure, and waits for MESSAGE_QUIT.
void actor_fail(actor_t *self, const tocsin_error_t *failure);
