#include "actors/timeslice.h"

#include <sched.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SHORTEST_SLICE_NS = 100 * 1000 };

// The kernel's struct sched_attr, which only the newest C libraries declare.
typedef struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
} scheduling_t;

// A thread that wakes on a busy processor takes it at once only if its slice is shorter than the running thread's.
// Otherwise it may wait for the next tick, which is milliseconds away.
void timeslice_shorten(void) {
    // A filter such as systemd's `~@resources` would kill the process for asking.
    if (prctl(PR_GET_SECCOMP) != 0)
        return;
    scheduling_t scheduling = {0};
    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof(scheduling), 0) != 0 || scheduling.policy != SCHED_OTHER)
        return;
    scheduling.runtime = SHORTEST_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &scheduling, 0);
}
