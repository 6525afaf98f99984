#include "config/tests/stage.h"

#include "runtime/memory.h"
#include "runtime/state/stored.h"

#include <stdlib.h>

// `_health` wakes once a second, so a mistyped year would otherwise run for hours.
enum { MAX_TURNS = 20000000 };

void stage_init(stage_t *self, suite_t *suite, const test_case_t *test, int64_t start) {
    *self = (stage_t){.suite = suite, .store = store_memory_new(), .moment = {.start = start, .now = start}};
    self->catch_count = test->watched_count;
    self->catches = memory_zalloc(self->catch_count, sizeof *self->catches);
    for (size_t i = 0; i < self->catch_count; i++)
        self->catches[i].outlet = test->watched[i];
}

void stage_free(stage_t *self) {
    solo_destroy(&self->solo);
    store_destroy(&self->store);
    for (size_t i = 0; i < self->catch_count; i++)
        catch_clear(&self->catches[i]);
    free(self->catches);
    for (size_t i = 0; i < self->suite->feed_count; i++)
        feed_reset(self->suite->feeds[i]);
}

// A refused version of a table is the one `decode` letter with no position. Its step judges it, not an expectation.
static void hear_letter(void *object, const record_t *letter) {
    enum { REASON = 2, POSITION = 4 };
    stage_t *self = object;
    if (text_is(value_as_text(letter->values[REASON]), "decode") && letter->values[POSITION].null)
        self->refusals++;
    else if (self->letters.record)
        self->letters.record(self->letters.self, letter);
}

bool stage_start(stage_t *self, tocsin_error_t *err) {
    const plan_t *plan = self->suite->topology->plan;
    if (!stored_adopt(self->store, plan, (strings_t){0}, &self->epoch, err))
        return false;
    self->solo = solo_new(plan);
    self->solo->host.store = self->store;
    self->solo->host.virtual_time = &self->moment.now;
    self->solo->host.is_quiet = true;
    for (size_t i = 0; i < plan->node_count; i++)
        chain_outlet(self->solo->chain, plan->nodes[i], true, (receiver_t){.self = self, .record = hear_letter});
    for (catch_t *caught = self->catches; caught < self->catches + self->catch_count; caught++) {
        if (caught->outlet.node)
            chain_outlet(self->solo->chain, caught->outlet.node, false, catch_receiver(caught));
        else
            self->letters = catch_receiver(caught);
    }
    return solo_open(self->solo, err) && stage_settle(self, err);
}

bool stage_stop(stage_t *self, tocsin_error_t *err) {
    bool ok = solo_checkpoint(self->solo, self->epoch + 1, err);
    solo_destroy(&self->solo);
    return ok;
}

bool stage_settle(stage_t *self, tocsin_error_t *err) {
    chain_t *chain = self->solo->chain;
    do {
        if (++self->turns > MAX_TURNS)
            return tocsin_error_set(err, TOCSIN_ERROR_RUN,
                                    "the job woke %d times, which is all that a test may; let less time pass",
                                    MAX_TURNS);
        solo_step(self->solo, 0);
        if (chain_failure(chain)) {
            *err = *chain_failure(chain);
            return tocsin_error_wrap(err, "the job failed");
        }
    } while (chain_next_wake(chain) <= self->moment.now);
    return true;
}

static bool jump(stage_t *self, int64_t limit, tocsin_error_t *err) {
    self->moment.now = time_max(self->moment.now, time_min(chain_next_wake(self->solo->chain), limit));
    return stage_settle(self, err);
}

bool stage_wait_until(stage_t *self, int64_t time, tocsin_error_t *err) {
    while (self->moment.now < time)
        if (!jump(self, time, err))
            return false;
    // A source that follows the clock sleeps a little past a deadline that is close behind another.
    for (size_t i = 0; i < self->suite->feed_count; i++)
        feed_wake(self->suite->feeds[i]);
    return stage_settle(self, err);
}

bool stage_drain(stage_t *self, const feed_t *feed, tocsin_error_t *err) {
    bool ok = stage_settle(self, err);
    while (ok && feed_is_busy(feed))
        ok = jump(self, TIME_NEVER, err);
    return ok;
}
