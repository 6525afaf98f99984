#include "runtime/state/deadline_heap.h"
#include "runtime/time/clock.h"
#include "tests/runtime/draw.h"

#include <stdio.h>

SUITE(deadline_order);

enum { ENTRIES = 200, STEPS = 20000, PERIOD = 10 };

static struct {
    entry_t entry;
    char key[16];
} keyed[ENTRIES];

// Keys are in the order of their numbers. Those of one ten differ only beyond what a rank holds.
static void make_entries(void) {
    for (int i = 0; i < ENTRIES; i++) {
        int size = snprintf(keyed[i].key, sizeof keyed[i].key, "%07d%d", i / 10, i % 10);
        keyed[i].entry = (entry_t){.deadline = TIME_NEVER, .key_offset = sizeof(entry_t), .key_size = (uint32_t)size};
    }
}

static entry_t *search_for_next(void) {
    entry_t *next = &keyed[0].entry;
    for (int i = 1; i < ENTRIES; i++)
        next = keyed[i].entry.deadline < next->deadline ? &keyed[i].entry : next;
    return next->deadline == TIME_NEVER ? NULL : next;
}

Test(deadline_order, deadlines_that_are_set_renewed_and_cleared_fire_as_a_search_says) {
    for (uint64_t round = 0; round < 4; round++) {
        uint64_t seed = round * STEPS * 10;
        make_entries();
        deadline_heap_t heap = {.earliest = TIME_NEVER, .elsewhere = TIME_NEVER};
        // Close to where the queue's positions wrap.
        heap.queue.first = heap.queue.end = (round % 2 ? UINT32_MAX : INT32_MAX) - 100;
        int64_t now = -500;
        size_t most_queued = 0;
        for (int step = 0; step < STEPS; step++) {
            entry_t *next = search_for_next();
            REQUIRE((heap.next ? heap.next->entry : NULL) == next, "round %d, step %d", (int)round, step);
            REQUIRE(heap.earliest == (next ? next->deadline : TIME_NEVER), "round %d, step %d", (int)round, step);
            if (next && draw(&seed) % (2 + 4 * round)) {
                now = next->deadline;
                deadline_heap_set(&heap, next, TIME_NEVER);
                int64_t wait = draw(&seed) % 20 ? PERIOD : (int64_t)(draw(&seed) % (PERIOD + 2));
                deadline_heap_renew(&heap, next, draw(&seed) % 50 ? now + wait : TIME_NEVER);
            } else {
                int64_t time = draw(&seed) % 4 ? now + (int64_t)(draw(&seed) % 30) : TIME_NEVER;
                deadline_heap_set(&heap, &keyed[draw(&seed) % ENTRIES].entry, time);
            }
            most_queued = heap.queue.count > most_queued ? heap.queue.count : most_queued;
        }
        cr_assert_gt(most_queued, 10);
        cr_assert_leq(heap.queue.capacity, 4 * ENTRIES);
        deadline_heap_free(&heap);
    }
}
