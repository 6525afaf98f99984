#include "actors/pinning.h"

#include <errno.h>
#include <sched.h>

int pinning_cpu(const plan_t *plan, size_t task) {
    return plan->cpu_count ? plan->cpus[task % plan->cpu_count] : NOT_PINNED;
}

bool pinning_apply(int cpu, tocsin_error_t *err) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET((size_t)cpu, &set);
    if (sched_setaffinity(0, sizeof(set), &set) == 0)
        return true;
    if (errno != EINVAL)
        return tocsin_error_system(err, "cannot run on CPU %d, which `cpus` lists", cpu);
    return tocsin_error_set(err, TOCSIN_ERROR_RUN,
                            "cannot run on CPU %d, which `cpus` lists: it is absent, offline or outside this "
                            "process's cpuset",
                            cpu);
}

// By trying each, since an isolated CPU can be had though it is in no inherited mask.
bool pinning_check(const plan_t *plan, tocsin_error_t *err) {
    if (plan->cpu_count == 0)
        return true;
    cpu_set_t before;
    if (sched_getaffinity(0, sizeof(before), &before) != 0)
        return tocsin_error_system(err, "cannot pin actors to `cpus`");
    bool ok = true;
    for (size_t i = 0; ok && i < plan->cpu_count; i++)
        ok = pinning_apply(plan->cpus[i], err);
    sched_setaffinity(0, sizeof(before), &before);
    return ok;
}
