// life SCENE: a job from its loading to its end, used well and badly.
#include "host.h"

#include <stdatomic.h>
#include <sys/stat.h>

#define DURABLE SOURCE TOTALS SINK("out.jsonl") STORED("state")
#define A_IS(total) "{\"host\":\"a\",\"total\":" total "}\n"

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void state_outlives_the_job(void) {
    tocsin_job_t *job = start(NULL, DURABLE);
    push(job, "{\"host\": \"a\", \"load\": 1.5}");
    push(job, "{\"host\": \"b\", \"load\": 4}");
    AWAIT(state_is(job, "total > 2.5", "{\"host\":\"b\",\"total\":4.0}\n"));
    uint64_t first = 0, second = 0;
    MUST(tocsin_checkpoint(job, TOCSIN_FOREVER, &first));
    push(job, "{\"host\": \"a\", \"load\": 1}");
    AWAIT(state_is(job, "host = 'a'", A_IS("2.5")));
    MUST(tocsin_checkpoint(job, TOCSIN_FOREVER, &second));
    CHECK(first > 0 && second > first);

    struct pollfd end = {.fd = tocsin_descriptor(job), .events = POLLIN};
    FAILS(tocsin_wait(job, 1), TIMEOUT, "still running");
    CHECK(poll(&end, 1, 0) == 0);
    MUST(tocsin_stop(job));
    CHECK(poll(&end, 1, -1) == 1);
    MUST(tocsin_wait(job, 0));
    char *stats = NULL;
    MUST(tocsin_stats(job, &stats));
    puts(stats);
    tocsin_free(stats);

    // The first has yet to be destroyed, and has let go of the folder.
    tocsin_job_t *again = start(NULL, DURABLE);
    CHECK(state_is(again, "host = 'a'", A_IS("2.5")));
    push(again, "{\"host\": \"a\", \"load\": 1}");
    MUST(tocsin_destroy(again));
    again = start(NULL, DURABLE);
    CHECK(state_is(again, "host = 'a'", A_IS("3.5")));
    MUST(tocsin_destroy(again));

    again = load(NULL, DURABLE);
    MUST(tocsin_reset_state(again, "TOTALS"));
    MUST(tocsin_start(again));
    CHECK(state_is(again, NULL, ""));
    MUST(tocsin_destroy(again));
    MUST(tocsin_destroy(job));
}

static void every_error_has_its_place(void) {
    tocsin_job_t *job = NULL;
    FAILS(tocsin_load_string(NULL, "guard.toml", SOURCE "colour = 1\n[queries.q]\nsql = 'SELECT 1 FROM nothing'\n",
                             NULL, &job),
          USAGE, "guard.toml:4:1: error: ");
    CHECK(!job && strstr(tocsin_message(), "guard.toml:6:22: error: "));
    FAILS(tocsin_load_file(NULL, "absent.toml", &job), USAGE, "absent.toml: error: cannot read");
    FAILS(tocsin_load_string(NULL, "guard", DURABLE, "absent", &job), USAGE, "not a folder");

    job = load(NULL, SOURCE TOTALS SINK("/dev/null/out"));
    CHECK(tocsin_start(job) != TOCSIN_OK && strstr(tocsin_message(), "/dev/null"));
    CHECK(tocsin_wait(job, TOCSIN_FOREVER) != TOCSIN_OK && strstr(tocsin_message(), "/dev/null"));
    char *stats = NULL;
    FAILS(tocsin_stats(job, &stats), RUN, "has failed");
    MUST(tocsin_destroy(job));
}

#define PEAKS "[queries.totals]\nmode = 'update'\nsql = 'SELECT host, max(load) AS total FROM readings GROUP BY host'\n"

static void reloads_keep_state_and_folder(void) {
    CHECK(mkdir("conf", 0700) == 0 && mkdir("elsewhere", 0700) == 0);
    write_file("conf/guard.toml", DURABLE);
    tocsin_job_t *job = NULL;
    MUST(tocsin_load_file(NULL, "conf/guard.toml", &job));
    CHECK(chdir("elsewhere") == 0);
    MUST(tocsin_start(job));
    push(job, "{\"host\": \"a\", \"load\": 1.5}");

    FAILS(tocsin_reload(job, SOURCE "colour = 1\n"), USAGE, "conf/guard.toml:4:1: error: ");
    write_file("../conf/guard.toml", SOURCE TOTALS SINK("second.jsonl") STORED("state"));
    MUST(tocsin_reload(job, NULL));
    MUST(tocsin_reload(job, SOURCE TOTALS SINK("third.jsonl") STORED("state")));
    push(job, "{\"host\": \"a\", \"load\": 1}");
    AWAIT(state_is(job, NULL, A_IS("2.5")));
    CHECK(access("../conf/second.jsonl", F_OK) == 0 && access("../conf/third.jsonl", F_OK) == 0);

    FAILS(tocsin_reload(job, SOURCE PEAKS SINK("third.jsonl") STORED("state")), STATE, "totals");
    MUST(tocsin_reset_state(job, "totals"));
    MUST(tocsin_reload(job, SOURCE PEAKS SINK("third.jsonl") STORED("state")));
    CHECK(state_is(job, NULL, ""));
    MUST(tocsin_destroy(job));

    MUST(tocsin_load_string(NULL, "guard", SOURCE TOTALS SINK("fourth.jsonl"), "../conf", &job));
    MUST(tocsin_start(job));
    CHECK(access("../conf/fourth.jsonl", F_OK) == 0);
    FAILS(tocsin_reload(job, NULL), USAGE, "loaded from a string");
    MUST(tocsin_destroy(job));
}

static void misuse_is_an_error(void) {
    tocsin_job_t *job = NULL;
    char *text = NULL;
    FAILS(tocsin_setup_log(NULL, TOCSIN_LOG_INFO, NULL, NULL), USAGE, "NULL");
    FAILS(tocsin_setup_control(NULL, 1), USAGE, "NULL");
    FAILS(tocsin_load_file(NULL, NULL, &job), USAGE, "NULL");
    FAILS(tocsin_load_string(NULL, "guard", DURABLE, NULL, NULL), USAGE, "NULL");
    FAILS(tocsin_reset_state(NULL, "totals"), USAGE, "NULL");
    FAILS(tocsin_start(NULL), USAGE, "NULL");
    FAILS(tocsin_stop(NULL), USAGE, "NULL");
    FAILS(tocsin_abort(NULL), USAGE, "NULL");
    FAILS(tocsin_wait(NULL, TOCSIN_FOREVER), USAGE, "NULL");
    FAILS(tocsin_checkpoint(NULL, TOCSIN_FOREVER, NULL), USAGE, "NULL");
    FAILS(tocsin_reload(NULL, NULL), USAGE, "NULL");
    FAILS(tocsin_state(NULL, "totals", NULL, 0, &text), USAGE, "NULL");
    FAILS(tocsin_stats(NULL, &text), USAGE, "NULL");
    CHECK(tocsin_descriptor(NULL) == -1);
    MUST(tocsin_destroy(NULL));

    tocsin_setup_t *setup = tocsin_setup_new();
    job = load(setup, SOURCE TOTALS SINK("out.jsonl"));
    FAILS(tocsin_setup_control(setup, 1), USAGE, "has been loaded from");
    tocsin_setup_destroy(setup);
    FAILS(tocsin_wait(job, TOCSIN_FOREVER), USAGE, "not been started");
    FAILS(tocsin_stop(job), USAGE, "not been started");
    MUST(tocsin_start(job));
    FAILS(tocsin_start(job), USAGE, "started already");
    FAILS(tocsin_checkpoint(job, TOCSIN_FOREVER, NULL), RUN, "in memory only");
    FAILS(tocsin_state(job, "total", NULL, 0, &text), USAGE, "did you mean 'totals'");
    FAILS(tocsin_state(job, "totals", "host >", 0, &text), USAGE, "where");
    FAILS(tocsin_state(job, "totals", NULL, -1, &text), USAGE, "negative");
    MUST(tocsin_stop(job));
    MUST(tocsin_stop(job));
    MUST(tocsin_wait(job, TOCSIN_FOREVER));
    FAILS(tocsin_state(job, "totals", NULL, 0, &text), RUN, "has ended");
    FAILS(tocsin_checkpoint(job, TOCSIN_FOREVER, NULL), RUN, "has ended");
    FAILS(tocsin_reload(job, DURABLE), RUN, "has ended");
    MUST(tocsin_destroy(job));
}

static tocsin_job_t *called_back;
static atomic_int callbacks;
static atomic_bool is_held;

static void try_to_wait(void) {
    char *text = NULL;
    FAILS(tocsin_wait(called_back, TOCSIN_FOREVER), USAGE, "from a callback");
    FAILS(tocsin_checkpoint(called_back, TOCSIN_FOREVER, NULL), USAGE, "from a callback");
    FAILS(tocsin_reload(called_back, NULL), USAGE, "from a callback");
    FAILS(tocsin_state(called_back, "totals", NULL, 0, &text), USAGE, "from a callback");
    FAILS(tocsin_stats(called_back, &text), USAGE, "from a callback");
    FAILS(tocsin_destroy(called_back), USAGE, "from a callback");
    callbacks++;
}

static void wait_in_log(void *context, tocsin_log_level_t level, const char *node, const char *message) {
    (void)context, (void)level, (void)node;
    if (strstr(message, "in memory only"))
        try_to_wait();
}

static const char *wait_in_sink(void *context, const tocsin_row_t *row, int64_t epoch) {
    (void)context, (void)row, (void)epoch;
    try_to_wait();
    MUST(tocsin_stop(called_back));
    return NULL;
}

#define APP_SINK "[sinks.out]\ntype = 'app'\nfrom = 'totals'\n"

static void a_callback_may_stop_but_not_wait(void) {
    tocsin_setup_t *setup = tocsin_setup_new();
    MUST(tocsin_setup_log(setup, TOCSIN_LOG_WARNING, wait_in_log, NULL));
    MUST(tocsin_setup_sink(setup, "out", wait_in_sink, NULL, NULL));
    called_back = load(setup, SOURCE TOTALS APP_SINK);
    MUST(tocsin_start(called_back));
    push(called_back, "{\"host\": \"a\", \"load\": 1}");
    MUST(tocsin_wait(called_back, TOCSIN_FOREVER));
    CHECK(callbacks == 2);
    MUST(tocsin_destroy(called_back));
    tocsin_setup_destroy(setup);
}

static const char *hold_row(void *context, const tocsin_row_t *row, int64_t epoch) {
    (void)context, (void)row, (void)epoch;
    callbacks++;
    AWAIT(!is_held);
    return NULL;
}

static void a_job_that_is_held_up_still_answers(void) {
    tocsin_setup_t *setup = tocsin_setup_new();
    MUST(tocsin_setup_sink(setup, "out", hold_row, NULL, NULL));
    is_held = true;
    tocsin_job_t *job = start(setup, SOURCE TOTALS APP_SINK STORED("state"));
    push(job, "{\"host\": \"a\", \"load\": 1}");
    AWAIT(callbacks == 1);
    FAILS(tocsin_checkpoint(job, 10, NULL), TIMEOUT, "checkpoint");
    AWAIT(tocsin_checkpoint(job, 0, NULL) != TOCSIN_ERROR_TIMEOUT);
    CHECK(strstr(tocsin_message(), "calls already"));
    char *stats = NULL;
    MUST(tocsin_stats(job, &stats));
    tocsin_free(stats);
    MUST(tocsin_abort(job));
    is_held = false;
    CHECK(tocsin_wait(job, TOCSIN_FOREVER) != TOCSIN_ERROR_TIMEOUT);
    MUST(tocsin_destroy(job));
    tocsin_setup_destroy(setup);
}

// Until the job ends, which is the only failure allowed.
static void *question(void *job) {
    for (tocsin_code_t code = TOCSIN_OK; code == TOCSIN_OK; callbacks++) {
        char *stats = NULL, *rows = NULL;
        MUST(tocsin_stats(job, &stats));
        code = tocsin_state(job, "totals", NULL, 0, &rows);
        CHECK(code != TOCSIN_OK || strcmp(rows, A_IS("1.5")) == 0);
        code = code == TOCSIN_OK ? tocsin_checkpoint(job, TOCSIN_FOREVER, NULL) : code;
        tocsin_free(stats);
        tocsin_free(rows);
    }
    CHECK(strstr(tocsin_message(), "has ended"));
    return NULL;
}

static void questions_cross_reloads_and_the_end(void) {
    tocsin_job_t *job = start(NULL, DURABLE);
    push(job, "{\"host\": \"a\", \"load\": 1.5}");
    AWAIT(state_is(job, NULL, A_IS("1.5")));
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&threads[i], NULL, question, job) == 0);
    for (int i = 0; i < 10 || callbacks < 10; i++)
        MUST(tocsin_reload(job, i % 2 ? DURABLE : "parallelism = 3\n" DURABLE));
    MUST(tocsin_stop(job));
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    MUST(tocsin_wait(job, TOCSIN_FOREVER));
    MUST(tocsin_destroy(job));
}

static void two_jobs_with_one_name_keep_apart(void) {
    static journal_t journals[2];
    tocsin_setup_t *setups[] = {logging_to(&journals[0]), logging_to(&journals[1])};
    MUST(tocsin_setup_control(setups[0], 1));
    MUST(tocsin_setup_control(setups[1], 1));
    tocsin_job_t *one = start(setups[0], DURABLE);
    tocsin_job_t *two = load(setups[1], SOURCE TOTALS SINK("two.jsonl") STORED("state"));
    CHECK(tocsin_start(two) != TOCSIN_OK && strstr(tocsin_message(), "in use"));
    MUST(tocsin_destroy(two));
    two = start(setups[1], SOURCE TOTALS SINK("two.jsonl") STORED("two"));

    push(one, "{\"host\": \"a\", \"load\": \"first\"}");
    push(one, "{\"host\": \"a\", \"load\": 1.5}");
    push(two, "{\"host\": \"a\", \"load\": 2.5}");
    MUST(tocsin_reload(two, SOURCE TOTALS SINK("other.jsonl") STORED("two")));
    AWAIT(state_is(one, NULL, A_IS("1.5")) && journal_has(&journals[0], "first"));
    MUST(tocsin_destroy(one));
    push(two, "{\"host\": \"a\", \"load\": 1}");
    AWAIT(state_is(two, NULL, A_IS("3.5")));
    MUST(tocsin_destroy(two));
    CHECK(!journal_has(&journals[1], "first"));
    CHECK(journal_has(&journals[1], "reloaded") && !journal_has(&journals[0], "reloaded"));
    tocsin_setup_destroy(setups[0]);
    tocsin_setup_destroy(setups[1]);
}

static void *come_and_go(void *unused) {
    for (int i = 0; i < 40; i++) {
        MUST(tocsin_destroy(start(NULL, SOURCE TOTALS SINK("/dev/null"))));
        // So that one job often starts just as the only other one ends.
        poll(NULL, 0, i % 8);
    }
    return unused;
}

static void jobs_come_and_go_on_several_threads(void) {
    pthread_t other;
    CHECK(pthread_create(&other, NULL, come_and_go, NULL) == 0);
    come_and_go(NULL);
    pthread_join(other, NULL);
}

// The test gives it commands. Only the second job asks for a control socket.
static void attached(void) {
    tocsin_job_t *hidden = start(NULL, "name = 'hidden'\n" SOURCE TOTALS SINK("hidden.jsonl"));
    tocsin_setup_t *setup = tocsin_setup_new();
    MUST(tocsin_setup_control(setup, 1));
    write_file("guard.toml", DURABLE);
    tocsin_job_t *job = NULL;
    MUST(tocsin_load_file(setup, "guard.toml", &job));
    MUST(tocsin_start(job));
    push(job, "{\"host\": \"a\", \"load\": 1.5}");
    AWAIT(state_is(job, NULL, A_IS("1.5")));
    fputs("ready\n", stderr);
    MUST(tocsin_wait(job, TOCSIN_FOREVER));
    MUST(tocsin_destroy(job));
    MUST(tocsin_destroy(hidden));
    tocsin_setup_destroy(setup);
}

int main(int argc, char **argv) {
    static const scene_t scenes[] = {
        SCENE(state_outlives_the_job),
        SCENE(every_error_has_its_place),
        SCENE(reloads_keep_state_and_folder),
        SCENE(misuse_is_an_error),
        SCENE(a_callback_may_stop_but_not_wait),
        SCENE(a_job_that_is_held_up_still_answers),
        SCENE(questions_cross_reloads_and_the_end),
        SCENE(two_jobs_with_one_name_keep_apart),
        SCENE(jobs_come_and_go_on_several_threads),
        SCENE(attached),
        {0},
    };
    return argc != 2 || play(scenes, argv[1]);
}
