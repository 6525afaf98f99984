// The library's threads. Each runs in the "C" locale, whatever the program's is, and logs where its parent does.
#pragma once

#include "runtime/log.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

// It runs with signals blocked, so that it takes none of the program's. False with errno set.
bool thread_start(pthread_t *thread, void *(*run)(void *owner), void *owner);
// For one that was started in another way, as its first step.
void thread_adopt(log_t *log);
bool thread_is_ours(void);
// Blocks, in this thread and those that it starts, every signal that is not a fault. Returns the mask to put back.
sigset_t thread_block_signals(void);
