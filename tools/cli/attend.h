// Runs a job in the foreground, through the library's entry points: signals, progress and the closing summary.
#pragma once

#include "tools/cli/progress.h"
#include "tools/lib/embedded.h"

typedef enum { SUMMARY_TEXT, SUMMARY_JSON, SUMMARY_NONE } summary_style_t;

// Zero it, and set `hooks` or `takes_backlog_only` in its program. It must not move once it has loaded.
typedef struct {
    program_t program; // First, so that its functions can find the rest.
    tocsin_job_t *job;

    // The keeper's, until the job has ended.
    observed_t running;
    progress_t *progress;
    int64_t started_at, show_at;
    tally_t tally;
} attendance_t;

// Shows what is wrong with the topology, and returns the exit status. If that is STATUS_OK, destroy `job` afterwards.
int attend_load(attendance_t *self, const char *path);
// Returns the exit status. The signals that stop a job stay blocked, so the process should exit soon after.
int attend_job(attendance_t *self, summary_style_t style);
