// Latency from tocsin_push to an app sink's callback, with checkpoints on.
//
//   push_driver floor|stateless|keyed RATE WARMUP_S MEASURE_S FOLDER [TOML]
//
// FOLDER takes the checkpoints, and TOML goes at the top of the topology. The floor hands each event to a second thread
// through a condition variable. An event is stamped just before it is pushed. Prints one JSON object, and exits 0 only
// if every event came back once, in order and with the right count.
#include "include/tocsin.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

#define SECOND INT64_C(1000000000)
enum { KEYS = 10000, MAX_EVENTS = 100000000 };

typedef struct {
    int64_t rate, skipped, total;
    bool is_keyed;
    int64_t *sent_at, *took; // For each event.
    int64_t received, wrong;

    tocsin_input_t *input; // NULL for the floor, which has these:
    pthread_mutex_t lock;
    pthread_cond_t has_more;
    int64_t offered;

    double cores, achieved;
} run_t;

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static void must(tocsin_code_t code) {
    if (code != TOCSIN_OK) {
        fprintf(stderr, "%s\n", tocsin_message());
        exit(1);
    }
}

static void receive(run_t *run, int64_t id, int64_t count) {
    int64_t now = read_clock(CLOCK_MONOTONIC);
    if (id != run->received || id >= run->total || count != (run->is_keyed ? id / KEYS + 1 : 1))
        run->wrong++;
    else
        run->took[run->received++] = now - run->sent_at[id];
}

static const char *receive_row(void *context, const tocsin_row_t *row, int64_t epoch) {
    (void)epoch;
    receive(context, row->values[0].as.integer, row->values[1].as.integer);
    return NULL;
}

static void *relay(void *context) {
    run_t *run = context;
    for (int64_t next = 0; next < run->total;) {
        pthread_mutex_lock(&run->lock);
        while (run->offered == next)
            pthread_cond_wait(&run->has_more, &run->lock);
        int64_t offered = run->offered;
        pthread_mutex_unlock(&run->lock);
        while (next < offered)
            receive(run, next++, 1);
    }
    return NULL;
}

static void send_event(run_t *run, int64_t id) {
    char key[16];
    snprintf(key, sizeof key, "k%d", (int)(id % KEYS));
    tocsin_value_t row[] = {tocsin_bigint(id), tocsin_string(key), tocsin_double(0.95)};
    run->sent_at[id] = read_clock(CLOCK_MONOTONIC);
    if (run->input) {
        must(tocsin_push(run->input, row, 3, TOCSIN_FOREVER, NULL));
        return;
    }
    pthread_mutex_lock(&run->lock);
    run->offered++;
    pthread_mutex_unlock(&run->lock);
    pthread_cond_signal(&run->has_more);
}

static int64_t others_time(void) {
    return read_clock(CLOCK_PROCESS_CPUTIME_ID) - read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static void send_events(run_t *run) {
    prctl(PR_SET_TIMERSLACK, 1UL);
    int64_t began = read_clock(CLOCK_MONOTONIC), used = others_time();
    for (int64_t id = 0; id < run->total; id++) {
        int64_t due = began + id * SECOND / run->rate;
        if (due > read_clock(CLOCK_MONOTONIC))
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){due / SECOND, due % SECOND}, NULL);
        send_event(run, id);
    }
    double span = (double)(read_clock(CLOCK_MONOTONIC) - began);
    run->cores = (double)(others_time() - used) / span;
    run->achieved = (double)run->total * SECOND / span;
}

static void run_floor(run_t *run) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, relay, run) != 0)
        return;
    send_events(run);
    pthread_join(thread, NULL);
}

static void run_job(run_t *run, const char *folder, const char *top) {
    char topology[2048];
    snprintf(topology, sizeof topology,
             "%.1000s\n"
             "checkpoint = {dir = 'state', interval = '1s'}\n"
             "sources.events = {type = 'app', schema = 'id BIGINT, key STRING, value DOUBLE'}\n"
             "queries.high.sql = 'SELECT id, n FROM (SELECT id, value, %s AS n FROM events) WHERE value > 0.9'\n"
             "sinks.results = {type = 'app', from = 'high'}\n",
             top, run->is_keyed ? "count(*) OVER (PARTITION BY key ORDER BY _arrival)" : "1");
    tocsin_setup_t *setup = tocsin_setup_new();
    tocsin_job_t *job = NULL;
    must(tocsin_setup_sink(setup, "results", receive_row, NULL, run));
    must(tocsin_load_string(setup, "push", topology, folder, &job));
    must(tocsin_start(job));
    must(tocsin_input(job, "events", &run->input));
    send_events(run);
    must(tocsin_stop(job));
    must(tocsin_wait(job, TOCSIN_FOREVER));
    run->wrong += tocsin_input_durable(run->input, 0, 0) != run->total;
    must(tocsin_destroy(job));
    tocsin_setup_destroy(setup);
}

static int compare(const void *left, const void *right) {
    int64_t first = *(const int64_t *)left, second = *(const int64_t *)right;
    return (first > second) - (first < second);
}

static bool report(run_t *run) {
    if (run->wrong || run->received != run->total) {
        fprintf(stderr, "%" PRId64 " of %" PRId64 " results came, and %" PRId64 " were wrong\n", run->received,
                run->total, run->wrong);
        return false;
    }
    int64_t *took = run->took + run->skipped, count = run->total - run->skipped;
    qsort(took, (size_t)count, sizeof *took, compare);
    int64_t median = took[count / 2], p99 = took[count * 99 / 100];
    printf("{\"rate\":%" PRId64
           ",\"achieved\":%.0f,\"engine_cores\":%.2f,\"latency_us\":{\"p50\":%.1f,\"p99\":%.1f}}\n",
           run->rate, run->achieved, run->cores, (double)median / 1000, (double)p99 / 1000);
    return true;
}

static int64_t read_number(const char *text) {
    char *end = NULL;
    int64_t number = strtoll(text, &end, 10);
    return *text && !*end && number <= MAX_EVENTS ? number : -1;
}

int main(int argc, char **argv) {
    bool has_all = argc == 6 || argc == 7;
    const char *engine = has_all ? argv[1] : "";
    bool is_floor = strcmp(engine, "floor") == 0, is_keyed = strcmp(engine, "keyed") == 0;
    int64_t numbers[3] = {0};
    for (int i = 0; has_all && i < 3; i++)
        numbers[i] = read_number(argv[2 + i]);
    int64_t rate = numbers[0], warm_up = numbers[1], measured = numbers[2];
    if (!(is_floor || is_keyed || strcmp(engine, "stateless") == 0) || rate < 1 || warm_up < 0 || measured < 1 ||
        rate * (warm_up + measured) > MAX_EVENTS) {
        fprintf(stderr, "usage: push_driver floor|stateless|keyed RATE WARMUP_S MEASURE_S FOLDER [TOML]\n");
        return 2;
    }
    run_t run = {.rate = rate,
                 .skipped = rate * warm_up,
                 .total = rate * (warm_up + measured),
                 .is_keyed = is_keyed,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .has_more = PTHREAD_COND_INITIALIZER};
    run.sent_at = calloc(2 * (size_t)run.total, sizeof *run.sent_at);
    if (!run.sent_at)
        return 1;
    run.took = run.sent_at + run.total;
    if (is_floor)
        run_floor(&run);
    else
        run_job(&run, argv[5], argc == 7 ? argv[6] : "");
    bool ok = report(&run);
    free(run.sent_at);
    return !ok;
}
