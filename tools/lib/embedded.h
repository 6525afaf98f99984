// The inside of a tocsin_job_t. Once it is started, a thread of its own, the keeper, does all that touches the running
// job, so the caller's threads keep their signals, locale and CPUs.
#pragma once

#include "config/topology.h"
#include "runtime/log.h"
#include "tools/lib/setup.h"

struct tocsin_job {
    tocsin_setup_t *setup;
    // The set-up's, and what is added for this job alone. Its arena is freed last, in tocsin_destroy.
    extensions_t extensions;
    topology_t *topology; // As it was first loaded.
    atomic_bool is_started;
    atomic_bool has_ended; // Its operators are closed, or never opened.
};
