// Every choice that the simulation makes comes from one of these, so a seed repeats a run.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} dice_t;

// SplitMix64.
static inline uint64_t dice_roll(dice_t *self) {
    uint64_t mixed = self->state += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
    return mixed ^ mixed >> 31;
}

// Both ends are included.
static inline int dice_between(dice_t *self, int least, int most) {
    return least + (int)(dice_roll(self) % (uint64_t)(most - least + 1));
}

// Never, if `odds` is 0.
static inline bool dice_one_in(dice_t *self, int odds) {
    return odds > 0 && dice_between(self, 1, odds) == 1;
}

#define DICE_PICK(dice, items) ((items)[dice_roll(dice) % (sizeof(items) / sizeof *(items))])
