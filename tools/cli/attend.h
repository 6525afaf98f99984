// Runs a loaded topology in the foreground: signals, progress and the closing summary.
#pragma once

#include "actors/job.h"
#include "config/topology.h"

typedef enum { SUMMARY_TEXT, SUMMARY_JSON, SUMMARY_NONE } summary_style_t;

// Returns the exit status. The signals that stop a job stay blocked, so the process should exit soon after.
int attend_job(const topology_t *topology, const job_options_t *options, summary_style_t style);
