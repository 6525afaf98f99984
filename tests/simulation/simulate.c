// Runs each seed's scenario undisturbed, and then through faults, and compares the results.
#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/solo.h"
#include "tests/simulation/life.h"
#include "tests/simulation/verdict.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_DISTURBED_LIVES = 8, MOST_FAILURES = 10 };
#define START_OF_RUN (1800000000 * SECOND)

// Hash tables are salted afresh in each process, which would keep a seed from repeating. The linker routes the
// runtime's call here.
ssize_t fill_predictably(void *bytes, size_t size, unsigned flags) __asm__("__wrap_getrandom");

ssize_t fill_predictably(void *bytes, size_t size, unsigned flags) {
    (void)flags;
    dice_t dice = {0};
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)bytes)[i] = (unsigned char)dice_roll(&dice);
    return (ssize_t)size;
}

// The whole plan as one chain, with no pipe, epoch or store.
static bool run_undisturbed(world_t *world, tocsin_error_t *err) {
    solo_t *solo = solo_new(world->edges.topology->plan);
    solo->host.virtual_time = &world->now;
    solo->host.is_quiet = true;
    bool ok = solo_open(solo, err);
    while (ok && solo_step(solo, 0))
        world->now += MILLISECOND;
    if (ok && chain_failure(solo->chain)) {
        *err = *chain_failure(solo->chain);
        ok = false;
    }
    solo_destroy(&solo);
    return ok || tocsin_error_wrap(err, "the undisturbed run failed");
}

// A job that has finished is sometimes started again, and must then add nothing.
static bool run_disturbed(world_t *world, tocsin_error_t *err) {
    world->edges.dice = &world->dice;
    int disturbed = dice_between(&world->dice, 1, MOST_DISTURBED_LIVES);
    for (int life = 0;; life++) {
        life_end_t end = life_run(world, life >= disturbed, err);
        if (end == LIFE_WENT_WRONG)
            return false;
        if (end == LIFE_FINISHED && !dice_one_in(&world->dice, 6))
            return true;
    }
}

static void trace_ledger(const ledger_t *ledger, text_t expected) {
    printf("\n%s, undisturbed:\n%.*s", ledger->name, TEXT_ARGS(expected));
    printf("\n%s, disturbed:\n%.*s", ledger->name, TEXT_ARGS(buffer_text(&ledger->lines)));
}

static bool compare_runs(world_t *world, int64_t *rows_p, tocsin_error_t *err) {
    buffer_t expected[EDGES_MOST_SINKS] = {0};
    ledger_t *ledgers = world->edges.ledgers;
    size_t count = world->edges.ledger_count;
    bool ok = run_undisturbed(world, err);
    for (size_t i = 0; i < count; i++) {
        expected[i] = ledgers[i].lines;
        ledgers[i].lines = (buffer_t){0};
        for (size_t at = 0; at < expected[i].size; at++)
            *rows_p += expected[i].data[at] == '\n';
    }
    ok = ok && run_disturbed(world, err);
    for (size_t i = 0; i < count; i++) {
        if (world->is_traced)
            trace_ledger(&ledgers[i], buffer_text(&expected[i]));
        ok = ok && verdict_check(&ledgers[i], buffer_text(&expected[i]), err);
        buffer_free(&expected[i]);
    }
    return ok;
}

typedef struct {
    int64_t first, runs;
    bool is_traced;
    int64_t rows;
    tally_t tally;
} campaign_t;

static bool run_seed(campaign_t *self, int64_t seed, tocsin_error_t *err) {
    world_t world = {
        .dice = {(uint64_t)seed}, .now = START_OF_RUN, .tally = &self->tally, .is_traced = self->is_traced};
    scenario_t *scenario = scenario_new(&world.dice);
    if (self->is_traced)
        printf("%s\n", buffer_string(&scenario->topology));
    disk_init(&world.disk, &world.dice);
    bool ok = edges_open(&world.edges, scenario, err) && compare_runs(&world, &self->rows, err);
    edges_close(&world.edges);
    disk_free(&world.disk);
    scenario_destroy(&scenario);
    return ok;
}

// Made before each run, since a signal handler cannot format it.
static char advice[128];

static void advise(void) {
    if (write(STDERR_FILENO, advice, strlen(advice)) < 0)
        _exit(1);
}

static void advise_and_die(int number) {
    advise();
    raise(number);
}

static void catch_faults(void) {
    static const int faults[] = {SIGABRT, SIGSEGV, SIGBUS, SIGFPE};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct sigaction before;
        // A sanitizer's own handler says more, and then aborts.
        if (sigaction(faults[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(faults[i], &(struct sigaction){.sa_handler = advise_and_die, .sa_flags = SA_RESETHAND}, NULL);
    }
}

static bool read_number(const char *text, int64_t least, int64_t *number_p) {
    char *end = NULL;
    *number_p = text ? strtoll(text, &end, 10) : 0;
    return text && end != text && !*end && *number_p >= least && *number_p <= INT64_MAX / 2;
}

static bool read_arguments(campaign_t *self, char **words) {
    for (; *words; words += 2) {
        bool is_seed = strcmp(words[0], "--seed") == 0;
        bool is_runs = strcmp(words[0], "--runs") == 0;
        if (!is_seed && !is_runs && strcmp(words[0], "--from") != 0)
            return false;
        if (!read_number(words[1], is_runs, is_runs ? &self->runs : &self->first))
            return false;
        self->is_traced |= is_seed;
    }
    self->runs = self->is_traced ? 1 : self->runs;
    return true;
}

int main(int argc, char **argv) {
    campaign_t self = {.first = 1, .runs = 100000};
    if (argc < 1 || !read_arguments(&self, argv + 1)) {
        bool wants_help = argc == 2 && strcmp(argv[1], "--help") == 0;
        fputs("usage: simulate [--runs COUNT] [--from SEED]   by default 100000 runs, from seed 1\n"
              "       simulate --seed SEED                    one run, with its topology, events and rows\n",
              wants_help ? stdout : stderr);
        return wants_help ? 0 : 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    log_set_level(LOG_LEVEL_ERROR);
    catch_faults();
    int64_t runs = 0;
    int failures = 0;
    for (; runs < self.runs && failures < MOST_FAILURES; runs++) {
        int64_t seed = self.first + runs;
        snprintf(advice, sizeof advice, "To repeat seed %" PRId64 ": tools/dev simulate --seed %" PRId64 "\n", seed,
                 seed);
        tocsin_error_t err;
        if (!run_seed(&self, seed, &err)) {
            failures++;
            fprintf(stderr, "seed %" PRId64 " failed: %s\n", seed, err.message);
            advise();
        }
    }
    advice[0] = '\0';
    const int64_t *ends = self.tally.ends;
    printf("%" PRId64 " runs, %d failed: %" PRId64 " crashes, %" PRId64 " disk faults, %" PRId64 " stops, %" PRId64
           " epochs, %" PRId64 " spills, %" PRId64 " turns, %" PRId64 " rows\n",
           runs, failures, ends[LIFE_CRASHED], ends[LIFE_DISK_FAILED], ends[LIFE_STOPPED], self.tally.epochs,
           self.tally.spills, self.tally.turns, self.rows);
    return failures ? 1 : 0;
}
