// Which CPU each task runs on, in a job that has `cpus`.
#pragma once

#include "runtime/plan.h"

enum { NOT_PINNED = -1 };

// A CPU, or NOT_PINNED.
int pinning_cpu(const plan_t *plan, size_t task);
// False if this process cannot run on one of the plan's CPUs.
bool pinning_check(const plan_t *plan, tocsin_error_t *err);
// Pins the calling thread.
bool pinning_apply(int cpu, tocsin_error_t *err);
