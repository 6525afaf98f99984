// The inside of a tocsin_setup_t.
#pragma once

#include "include/tocsin.h"
#include "runtime/extensions.h"
#include "tools/lib/program.h"

#include <stdatomic.h>

struct tocsin_setup {
    extensions_t extensions; // Each job gets a list of its own, with these definitions.
    tocsin_log_fn *log;
    void *log_context;
    tocsin_log_level_t lowest_level;
    bool has_control;
    program_t *program; // NULL except in the `tocsin` program.
    atomic_bool is_sealed;
    atomic_int holders; // The caller, and each job.
};

// TOCSIN_OK, unless it is NULL or a job has been loaded from it. `function` is the caller's __func__.
tocsin_code_t setup_check_open(const tocsin_setup_t *self, const char *function);
// Seals it, and keeps it until one more call of tocsin_setup_destroy. For NULL it makes an empty one.
tocsin_setup_t *setup_hold(tocsin_setup_t *self);
