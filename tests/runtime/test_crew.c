#include "runtime/crew/crew.h"
#include "tests/support/suite.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>

SUITE(crew);

typedef struct {
    chore_t chore;
    atomic_int allowed, begun, finished;
} errand_t;

static crew_t *crew;
static pthread_t thread;

static bool work(void *owner, size_t hand) {
    (void)hand;
    errand_t *self = owner;
    if (self->begun >= self->allowed)
        return false;
    self->begun++;
    sched_yield();
    self->finished++;
    return true;
}

static void *serve(void *unused) {
    crew_serve(crew, 1);
    return unused;
}

static void start(void) {
    crew = crew_new(1);
    cr_assert_eq(pthread_create(&thread, NULL, serve, NULL), 0);
}

static void finish(void) {
    crew_dismiss(crew);
    pthread_join(thread, NULL);
    crew_destroy(&crew);
}

static void post(errand_t *errand, int allowed) {
    *errand = (errand_t){.chore = {.work = work, .owner = errand}, .allowed = allowed};
    crew_post(crew, &errand->chore);
}

static void await(const errand_t *errand, int count) {
    while (errand->finished < count)
        sched_yield();
}

Test(crew, no_rousing_is_lost, .init = start, .fini = finish) {
    errand_t errand;
    post(&errand, 0);
    for (int round = 1; round <= 100; round++) {
        errand.allowed = round;
        crew_rouse(crew);
        await(&errand, round);
    }
    crew_withdraw(crew, &errand.chore);
    cr_assert_eq(errand.finished, 100);
}

Test(crew, an_endless_chore_starves_no_other_and_is_withdrawn_between_pieces, .init = start, .fini = finish) {
    errand_t endless, brief;
    post(&brief, 0);
    post(&endless, INT32_MAX);
    await(&endless, 1);
    brief.allowed = 3;
    await(&brief, 3);
    crew_withdraw(crew, &endless.chore);
    int pieces = endless.begun;
    cr_assert_eq(endless.finished, pieces);
    brief.allowed = 6;
    crew_rouse(crew);
    await(&brief, 6);
    crew_withdraw(crew, &brief.chore);
    cr_assert_eq(endless.begun, pieces);
}
