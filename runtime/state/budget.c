#include "runtime/state/budget.h"

#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { DEFAULT_LIMIT = 256 << 20 };

struct budget {
    size_t limit;
    bool is_default;
    atomic_uint pressure;
    pthread_mutex_t lock;
    share_t *shares;
    size_t total;
    store_t *scratch;
};

static int64_t limit_in_environment(void) {
    const char *text = getenv("TOCSIN_STATE_MEMORY");
    int64_t limit = 0;
    if (!text || !*text || (size_parse(text_of(text), &limit) && limit > 0))
        return limit;
    log_write(LOG_LEVEL_WARNING, NULL, "TOCSIN_STATE_MEMORY is ignored: '%s' is not a size such as 64MiB", text);
    return 0;
}

void budget_set_limit(budget_t *self, int64_t limit) {
    limit = limit > 0 ? limit : limit_in_environment();
    self->is_default = limit == 0;
    self->limit = self->is_default ? DEFAULT_LIMIT : (size_t)limit;
    atomic_fetch_add(&self->pressure, 1);
}

budget_t *budget_new(int64_t limit) {
    budget_t *self = memory_zalloc(1, sizeof *self);
    budget_set_limit(self, limit);
    pthread_mutex_init(&self->lock, NULL);
    return self;
}

void budget_destroy(budget_t **self_p) {
    budget_t *self = *self_p;
    if (!self)
        return;
    store_destroy(&self->scratch);
    pthread_mutex_destroy(&self->lock);
    free(self);
    *self_p = NULL;
}

bool budget_is_default(const budget_t *self) {
    return self->is_default;
}

void budget_join(budget_t *self, share_t *share) {
    pthread_mutex_lock(&self->lock);
    *share = (share_t){.next = self->shares, .link = &self->shares};
    if (share->next)
        share->next->link = &share->next;
    self->shares = share;
    pthread_mutex_unlock(&self->lock);
}

void budget_leave(budget_t *self, share_t *share) {
    pthread_mutex_lock(&self->lock);
    *share->link = share->next;
    if (share->next)
        share->next->link = share->link;
    self->total -= share->bytes;
    pthread_mutex_unlock(&self->lock);
}

// The level at which the claimant, and each other that wants as much, use up what the rest leave.
static size_t fair_share(const budget_t *self, const share_t *claimant) {
    for (size_t level = 0;;) {
        size_t left = self->limit;
        size_t sharers = 1;
        for (const share_t *share = self->shares; share; share = share->next) {
            if (share == claimant)
                continue;
            if (share->wants_more || share->bytes > level)
                sharers++;
            else
                left -= share->bytes;
        }
        if (left / sharers <= level)
            return level;
        level = left / sharers;
    }
}

size_t budget_claim(budget_t *self, share_t *share, size_t bytes, bool wants_more) {
    pthread_mutex_lock(&self->lock);
    size_t others = self->total - share->bytes;
    self->total = others + bytes;
    if (bytes > share->bytes && self->total > self->limit)
        atomic_fetch_add_explicit(&self->pressure, 1, memory_order_relaxed);
    share->bytes = bytes;
    share->wants_more = wants_more;
    // While the others hold no more than half, what they leave is at least a fair share.
    size_t fair = others <= self->limit / 2 ? 0 : fair_share(self, share);
    pthread_mutex_unlock(&self->lock);
    return others + fair < self->limit ? self->limit - others : fair;
}

unsigned budget_pressure(const budget_t *self) {
    return atomic_load_explicit(&self->pressure, memory_order_relaxed);
}

store_t *budget_scratch(budget_t *self, tocsin_error_t *err) {
    pthread_mutex_lock(&self->lock);
    if (!self->scratch)
        self->scratch = store_open_scratch(err);
    store_t *scratch = self->scratch;
    pthread_mutex_unlock(&self->lock);
    return scratch;
}
