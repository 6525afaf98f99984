#include "runtime/thread.h"

#include "runtime/memory.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>

typedef struct {
    void *(*run)(void *owner);
    void *owner;
    log_t *log;
} birth_t;

static _Thread_local bool is_ours;

sigset_t thread_block_signals(void) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    return before;
}

void thread_adopt(log_t *log) {
    is_ours = true;
    log_use(log);
    // The C library keeps one "C" locale for good, so there is nothing to free.
    uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

bool thread_is_ours(void) {
    return is_ours;
}

static void *begin(void *birth_p) {
    birth_t birth = *(birth_t *)birth_p;
    free(birth_p);
    thread_adopt(birth.log);
    return birth.run(birth.owner);
}

bool thread_start(pthread_t *thread, void *(*run)(void *owner), void *owner) {
    birth_t *birth = memory_alloc(sizeof *birth);
    *birth = (birth_t){run, owner, log_current()};
    sigset_t before = thread_block_signals();
    int error = pthread_create(thread, NULL, begin, birth);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        free(birth);
    errno = error;
    return !error;
}
