// What the keeper does for a [cluster] job: it runs a member, and shows it to commands and observers as one job.
#pragma once

#include "tools/lib/embedded.h"

// Until the member has ended, or failed to start. The job's `failure` then says how.
void front_run(tocsin_job_t *job);
