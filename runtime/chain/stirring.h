// Which of a chain's operators a turn has to look at, so that a row for one rule does not cost a visit to them all.
//
// An operator is stirred by any call to it, and stays so for as long as it waits for a time or a descriptor.
#pragma once

#include "runtime/chain/instance.h"
#include "runtime/chain/seats.h"

void context_start_stirring(context_t *self);

static inline void context_stir(context_t *self) {
    if (!self->is_stirred)
        context_start_stirring(self);
}

void chain_stir_all(chain_t *self);
// The turn has published all there is to know of it.
void context_let_lie(context_t *self);

// The first that is stirred from that place on, or NULL.
static inline context_t *chain_next_stirred(const chain_t *self, size_t place) {
    while (place < self->context_count) {
        uint64_t bits = self->stirred[place / SEATS_IN_WORD] >> place % SEATS_IN_WORD;
        if (bits)
            return self->contexts[place + (size_t)__builtin_ctzll(bits)];
        place += SEATS_IN_WORD - place % SEATS_IN_WORD;
    }
    return NULL;
}

// The last that is stirred before that place, or NULL.
static inline context_t *chain_last_stirred(const chain_t *self, size_t place) {
    while (place > 0) {
        size_t last = place - 1;
        uint64_t bits = self->stirred[last / SEATS_IN_WORD] << (SEATS_IN_WORD - 1 - last % SEATS_IN_WORD);
        if (bits)
            return self->contexts[last - (size_t)__builtin_clzll(bits)];
        place = last - last % SEATS_IN_WORD;
    }
    return NULL;
}

// In the plan's order. It finds those that are stirred further on meanwhile.
// NOLINTBEGIN(bugprone-macro-parentheses): `each` is declared.
#define FOR_STIRRED(each, chain)                                                                                       \
    for (context_t *each = chain_next_stirred(chain, 0); each; each = chain_next_stirred(chain, each->place + 1))
// NOLINTEND(bugprone-macro-parentheses)
