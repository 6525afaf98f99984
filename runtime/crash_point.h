// Named steps of a commit, at which a test can have the process killed: TOCSIN_CRASH_AT="NAME:N" raises SIGKILL the
// Nth time that NAME is reached.
#pragma once

void crash_point(const char *name);
