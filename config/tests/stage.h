// A test's job: the whole plan on this thread, a store in memory, and a clock that jumps from one wake-up to the next.
#pragma once

#include "config/tests/catch.h"
#include "runtime/solo.h"

typedef struct {
    suite_t *suite;
    solo_t *solo; // NULL while the job is down.
    store_t *store;
    uint64_t epoch;
    moment_t moment; // Its `now` is the clock.
    int64_t turns;
    catch_t *catches;
    size_t catch_count;
    receiver_t letters;
    int64_t refusals; // Of versions of tables.
} stage_t;

void stage_init(stage_t *self, suite_t *suite, const test_case_t *test, int64_t start);
void stage_free(stage_t *self);

// Each of these fails if the job does.
bool stage_start(stage_t *self, tocsin_error_t *err);
// With a checkpoint.
bool stage_stop(stage_t *self, tocsin_error_t *err);
// Runs whatever is due now.
bool stage_settle(stage_t *self, tocsin_error_t *err);
bool stage_wait_until(stage_t *self, int64_t time, tocsin_error_t *err);
// Lets time pass until the source has taken what it was offered.
bool stage_drain(stage_t *self, const feed_t *feed, tocsin_error_t *err);
