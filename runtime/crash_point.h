// Named steps of a commit, at which a test can have the process killed: TOCSIN_CRASH_AT="NAME:N" raises SIGKILL the
// Nth time that NAME is reached.
#pragma once

// Only the `tocsin` program calls this, before it has threads, so one that embeds a job is never killed.
void crash_point_arm(void);
void crash_point(const char *name);
