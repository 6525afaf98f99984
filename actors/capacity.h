// CZMQ aborts when it runs out of sockets or descriptors, and hangs when it cannot start a thread. So a job counts
// what it needs before it makes any.
#pragma once

#include "actors/layout.h"

// In the program it raises the limit on open files if need be. False, saying what is short, if the job cannot fit.
bool capacity_reserve(const layout_t *layout, tocsin_error_t *err);
// After a reservation that succeeded.
void capacity_release(const layout_t *layout);
// Raises the limit on open files towards `wanted`, if the process is ours. Returns the limit.
size_t capacity_raise_descriptors(size_t wanted);
