// Tells a service manager how the job is, in systemd's notify protocol. Without $NOTIFY_SOCKET these do nothing.
#pragma once

#include "actors/control/lineup.h"

// Before any thread starts: it takes the manager's variables out of the environment, which commands would inherit.
void service_begin(void);
// `status` is the process's exit status.
void service_end(int status);

// The rest may be called from any thread.

// Lends the job or member whose actors the watchdog vouches for, until the next call. It may lend neither.
void service_watch(observed_t observed);
// The job has started, or a reload has taken effect or been refused.
void service_note_running(void);
void service_note_reloading(void);
void service_note_stopping(void);
