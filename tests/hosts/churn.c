// churn JOBS [leak]: runs that many jobs to their end, with as many that fail to load and to start, and prints what the
// process has gained. With `leak` it forgets one.
#include "host.h"

#include <malloc.h>

enum { KINDS = 5, SETTLING_MS = 30000 };

// NOLINTNEXTLINE(bugprone-reserved-identifier): a sanitizer's allocator is not the C library's.
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

typedef struct {
    long bytes, threads, descriptors;
} holdings_t;

static holdings_t measure(void) {
    holdings_t held = {.threads = count_entries("/proc/self/task"), .descriptors = count_entries("/proc/self/fd")};
    struct mallinfo2 heap = mallinfo2();
    held.bytes = (long)(__sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes()
                                                                : heap.uordblks + heap.hblkhd);
    return held;
}

static void fail_twice(tocsin_setup_t *setup, int kind) {
    tocsin_job_t *job = NULL;
    CHECK(tocsin_load_string(setup, "guard", kind % 2 ? "[" : SOURCE TOTALS "colour = 1", NULL, &job) != TOCSIN_OK);
    job = load(setup, kind ? SOURCE TOTALS SINK("/dev/null/out") : SOURCE TOTALS SINK("/dev/null/out") STORED("state"));
    CHECK(tocsin_start(job) != TOCSIN_OK);
    MUST(tocsin_destroy(job));
}

static void run_one(int kind) {
    tocsin_setup_t *setup = tocsin_setup_new();
    MUST(tocsin_setup_control(setup, kind % 2));
    tocsin_job_t *job =
        start(setup, kind ? SOURCE TOTALS SINK("out.jsonl") : SOURCE TOTALS SINK("out.jsonl") STORED("state"));
    push(job, "{\"host\": \"a\", \"load\": 1}");
    if (kind == 0)
        MUST(tocsin_checkpoint(job, TOCSIN_FOREVER, NULL));
    else if (kind == 1)
        MUST(tocsin_reload(job, "parallelism = 3\n" SOURCE TOTALS SINK("other.jsonl")));
    else if (kind == 2)
        AWAIT(!state_is(job, NULL, ""));
    else if (kind == 3)
        MUST(tocsin_abort(job));
    else
        CHECK(tocsin_reload(job, "[") != TOCSIN_OK);
    MUST(tocsin_destroy(job));
    fail_twice(setup, kind);
    tocsin_setup_destroy(setup);
}

int main(int argc, char **argv) {
    if (argc < 2)
        return 2;
    // Until LevelDB has compacted, and so has started the one thread that it keeps.
    for (int i = 0; i < 6 * KINDS; i++)
        run_one(i % KINDS);
    holdings_t before = measure();
    for (long i = 0, jobs = strtol(argv[1], NULL, 10); i < jobs; i++)
        run_one((int)(i % KINDS));
    static tocsin_job_t *forgotten;
    if (argc > 2)
        forgotten = start(NULL, SOURCE TOTALS SINK("out.jsonl"));
    // A thread is listed for a moment after it has been joined.
    for (int waited = 0; !forgotten && waited < SETTLING_MS && measure().threads > before.threads; waited++)
        poll(NULL, 0, 1);
    holdings_t after = measure();
    printf("{\"bytes\": %ld, \"threads\": %ld, \"descriptors\": %ld}\n", after.bytes - before.bytes,
           after.threads - before.threads, after.descriptors - before.descriptors);
    MUST(tocsin_destroy(forgotten));
    return 0;
}
