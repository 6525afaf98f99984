#include "actors/capacity.h"

#include "actors/actor.h"
#include "actors/fabric.h"
#include "actors/hands.h"
#include "runtime/memory.h"
#include "runtime/thread.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/resource.h>

enum {
    SERVICE_ACTORS = 2,
    DESCRIPTORS_PER_CONNECTOR = 4,
    DESCRIPTORS_FOR_LIBRARIES = 32,
    DESCRIPTORS_TO_SPARE = 1024, // Asked for and not insisted on: accepted connections, LevelDB's tables.
};

#define ADVICE "lower `parallelism`, or set `chain = true`"

static atomic_size_t sockets_reserved;

static size_t count_actors(const layout_t *layout) {
    return layout->task_count + hands_needed(layout->plan) + SERVICE_ACTORS;
}

static size_t count_sockets(const layout_t *layout) {
    return 2 * (count_actors(layout) + layout->pipe_count);
}

static size_t count_open_descriptors(void) {
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

size_t capacity_raise_descriptors(size_t wanted) {
    // A member's partitions start together, and one must not undo what another has raised.
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {wanted < limit.rlim_max ? wanted : limit.rlim_max, limit.rlim_max};
    if (fabric_owns_process() && raised.rlim_cur > limit.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0)
        limit = raised;
    pthread_mutex_unlock(&lock);
    return (size_t)limit.rlim_cur;
}

static bool reserve_descriptors(const layout_t *layout, tocsin_error_t *err) {
    size_t needed = count_open_descriptors() + count_sockets(layout) + count_actors(layout) + DESCRIPTORS_FOR_LIBRARIES;
    for (size_t i = 0; i < layout->plan->node_count; i++)
        if (layout->plan->nodes[i]->traits & (OPERATOR_SOURCE | OPERATOR_SINK))
            needed += DESCRIPTORS_PER_CONNECTOR;
    size_t limit = capacity_raise_descriptors(needed + DESCRIPTORS_TO_SPARE);
    return needed <= limit ||
           tocsin_error_set(err, TOCSIN_ERROR_RUN,
                            "this job's %zu actors and %zu pipes need %zu open files, and the limit is %zu: raise it "
                            "(ulimit -n), " ADVICE,
                            count_actors(layout), layout->pipe_count, needed, limit);
}

static void *pass_gate(void *gate) {
    pthread_mutex_lock(gate);
    pthread_mutex_unlock(gate);
    return NULL;
}

// Too many limits bear on threads (the user's, the cgroup's, address space) to work it out, so this tries.
static bool try_threads(const layout_t *layout, tocsin_error_t *err) {
    size_t needed = count_actors(layout) + 3; // With libzmq's own two, and the control actor.
    pthread_t *threads = memory_zalloc(needed, sizeof(*threads));
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    sigset_t before = thread_block_signals();
    pthread_mutex_lock(&gate);
    size_t started = 0;
    while (started < needed && pthread_create(&threads[started], NULL, pass_gate, &gate) == 0)
        started++;
    pthread_mutex_unlock(&gate);
    for (size_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    free(threads);
    return started == needed ||
           tocsin_error_set(err, TOCSIN_ERROR_RUN,
                            "this job needs %zu threads, and only %zu can start: raise the limit (ulimit -u), " ADVICE,
                            needed, started);
}

bool capacity_reserve(const layout_t *layout, tocsin_error_t *err) {
    size_t sockets = count_sockets(layout);
    bool ok = atomic_fetch_add(&sockets_reserved, sockets) + sockets <= FABRIC_SOCKET_LIMIT ||
              tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                               "this job's %zu actors and %zu pipes need %zu sockets, and a process has %d: " ADVICE,
                               count_actors(layout), layout->pipe_count, sockets, FABRIC_SOCKET_LIMIT);
    if (!ok || !reserve_descriptors(layout, err) || !try_threads(layout, err)) {
        capacity_release(layout);
        return false;
    }
    fabric_ready();
    return true;
}

void capacity_release(const layout_t *layout) {
    atomic_fetch_sub(&sockets_reserved, count_sockets(layout));
}
