// A helper thread of an operator or the store. Records never run on one.
#pragma once

#include <pthread.h>
#include <stdbool.h>

// It runs with every signal blocked, so that it takes none of the program's. False with errno set.
bool thread_start(pthread_t *thread, void *(*run)(void *owner), void *owner);
