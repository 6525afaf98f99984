// Work that an operator shares with spare threads. The crew starts none: its host lends them, by calling crew_serve.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct crew crew_t;

typedef struct chore {
    // Does one short piece, and returns false if there was none. Hands are numbered from 1, which leaves 0 for the
    // chore's owner. Several may be in it at once.
    bool (*work)(void *owner, size_t hand);
    void *owner;

    // The crew's own.
    struct chore *next;
    size_t busy_hands;
} chore_t;

crew_t *crew_new(size_t hand_count);
// Every hand has returned, and every chore is withdrawn. Does nothing if *self_p is NULL.
void crew_destroy(crew_t **self_p);
size_t crew_hand_count(const crew_t *self);

// Works, or sleeps while there is no work, until crew_dismiss.
void crew_serve(crew_t *self, size_t hand);
void crew_dismiss(crew_t *self);

// The chore must not move in memory until it is withdrawn.
void crew_post(crew_t *self, chore_t *chore);
// A chore that had run out of work has some again.
void crew_rouse(crew_t *self);
// Waits for the pieces that are under way.
void crew_withdraw(crew_t *self, chore_t *chore);
