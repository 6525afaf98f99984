// The inside of a tocsin_job_t. Once it is started, a thread of its own, the keeper, does all that touches the running
// job, so the caller's threads keep their signals, locale and CPUs.
#pragma once

#include "actors/bell.h"
#include "runtime/log.h"
#include "tools/lib/errand.h"
#include "tools/lib/reload_desk.h"
#include "tools/lib/setup.h"

enum { STOP_NOT, STOP_IN_ORDER, STOP_AT_ONCE }; // As many calls of job_stop.

struct tocsin_job {
    tocsin_setup_t *setup;
    // The set-up's, and what is added for this job alone. Its arena is freed last, in tocsin_destroy.
    extensions_t extensions;
    topology_t *topology; // As it was first loaded.
    const char *path;     // NULL if that was from a string.
    log_t own_log;
    log_t *log;

    pthread_t keeper;
    bool has_keeper;
    bell_t bell; // The keeper's.
    int ended;   // An eventfd.
    reload_desk_t *desk;
    atomic_bool is_started;
    atomic_bool wants_reload;
    atomic_int stop;

    pthread_mutex_t lock; // For the rest.
    pthread_cond_t changed;
    arena_t reset_arena;
    strings_t reset;
    errand_t *arrivals;
    size_t errand_count;
    bool has_run;
    atomic_bool has_ended; // Its operators are closed, or never opened. The next two are then final.
    tocsin_error_t failure;
    buffer_t last_stats;
};

// TOCSIN_OK if it has been started, and this thread may wait for it. `function` is the caller's __func__.
tocsin_code_t embedded_check_waitable(const tocsin_job_t *self, const char *function);
// With the lock held: waits for a change. False once the deadline, by the monotonic clock, has passed.
bool embedded_await(tocsin_job_t *self, int64_t deadline);
int64_t embedded_deadline(int timeout_ms);
void embedded_announce(tocsin_job_t *self);
// One that writes to the job's log.
bool embedded_start_thread(tocsin_job_t *self, pthread_t *thread, void *(*run)(void *owner), void *owner,
                           tocsin_error_t *err);
// It may be repeated.
void embedded_stop(tocsin_job_t *self);
// The nodes given to tocsin_reset_state since the last call, copied to `arena`.
strings_t embedded_take_reset(tocsin_job_t *self, arena_t *arena);
// For SIGHUP: it does not wait. Those that come while a reload is under way make one more.
void embedded_ask_reload(tocsin_job_t *self);

// The keeper's whole life.
void *keeper_run(void *job);
// Lets tocsin_start return.
void keeper_note_start(tocsin_job_t *job);
// Its last step, for a job whose `failure` is final.
void keeper_finish(tocsin_job_t *job);
