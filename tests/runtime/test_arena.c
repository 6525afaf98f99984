#include "runtime/arena.h"
#include "tests/support/suite.h"

SUITE(arena);

Test(arena, a_steady_load_reuses_one_block) {
    arena_t arena = {0};
    void *first = arena_alloc(&arena, 100);
    arena_reset(&arena);
    cr_assert_eq(arena_alloc(&arena, 100), first);
    arena_free(&arena);
}

Test(arena, a_grown_array_keeps_its_items) {
    arena_t arena = {0};
    int *items = NULL;
    for (int i = 0; i < 1000; i++) {
        items = arena_grow(&arena, items, (size_t)i, sizeof *items);
        items[i] = i;
    }
    for (int i = 0; i < 1000; i++)
        cr_assert_eq(items[i], i);
    arena_free(&arena);
}

static void count_call(void *calls) {
    ++*(int *)calls;
}

Test(arena, a_deferred_call_runs_once) {
    arena_t arena = {0};
    int calls = 0;
    arena_defer(&arena, count_call, &calls);
    arena_reset(&arena);
    arena_free(&arena);
    cr_assert_eq(calls, 1);
}
