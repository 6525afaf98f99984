// The job's `cpus`: numbers and ranges with commas between them, as taskset takes them.
#pragma once

#include "runtime/option.h"
#include "runtime/plan.h"

// Sets the plan's CPUs, in the order written. Whether this machine has them is for the job to find out.
bool cpu_list_read(plan_t *plan, const char *list, problems_t *problems);
