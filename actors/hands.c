#include "actors/hands.h"

#include "runtime/memory.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    actor_t actor;
    hand_name_t name;
    crew_t *crew;
    size_t number;
} hand_t;

struct hands {
    crew_t *crew;
    size_t count;
    hand_t items[];
};

size_t hands_needed(const plan_t *plan) {
    for (size_t i = 0; i < plan->node_count; i++)
        if (plan->nodes[i]->traits & OPERATOR_USES_CREW)
            return plan->parallelism - 1;
    return 0;
}

hand_name_t hands_name(size_t index) {
    hand_name_t name;
    snprintf(name.text, sizeof(name.text), "decoder.%zu", index);
    return name;
}

static void run(void *owner) {
    const hand_t *self = owner;
    crew_serve(self->crew, self->number);
}

hands_t *hands_start(size_t count, tocsin_error_t *err) {
    hands_t *self = memory_zalloc(1, sizeof(*self) + count * sizeof(hand_t));
    self->crew = crew_new(count);
    self->count = count;
    for (size_t i = 0; i < count; i++) {
        hand_t *hand = &self->items[i];
        hand->crew = self->crew;
        hand->number = i + 1;
        hand->name = hands_name(i);
        if (!actor_open(&hand->actor, hand->name.text, NULL, err)) {
            hands_destroy(&self);
            return NULL;
        }
        actor_start(&hand->actor, run, hand);
    }
    return self;
}

crew_t *hands_crew(const hands_t *self) {
    return self->crew;
}

const actor_t *hands_actor(const hands_t *self, size_t index) {
    return &self->items[index].actor;
}

static void join_all(hands_t *self) {
    crew_dismiss(self->crew);
    for (size_t i = 0; i < self->count; i++) {
        actor_join(&self->items[i].actor);
        actor_close(&self->items[i].actor);
    }
}

void hands_destroy(hands_t **self_p) {
    hands_t *self = *self_p;
    if (!self)
        return;
    join_all(self);
    crew_destroy(&self->crew);
    free(self);
    *self_p = NULL;
}
