// One row that stands for many stale alerts.
#pragma once

#include "operators/delivery/queue.h"

// Of the resolutions among those parcels. False if none is left in the queue.
bool digest_make(const queue_t *queue, const numbers_t *members, arena_t *scratch, letter_t *digest);
