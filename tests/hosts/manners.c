// manners SCENE: what a job must leave alone in the process that it is a guest in.
#include "host.h"

#include <czmq.h>
#include <locale.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>

#define PLAIN SOURCE TOTALS SINK("out.jsonl") STORED("state")

static void describe_process(char *out, size_t size) {
    FILE *text = fmemopen(out, size, "w");
    if (!text)
        abort();
    sigset_t blocked, pending;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    sigpending(&pending);
    for (int number = 1; number < SIGSYS; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        fprintf(text, "%p %d %d\n", (void *)action.sa_handler, sigismember(&blocked, number),
                sigismember(&pending, number));
    }
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit;
        getrlimit(resource, &limit);
        fprintf(text, "%lu %lu\n", limit.rlim_cur, limit.rlim_max);
    }
    for (char **variable = environ; *variable; variable++)
        fprintf(text, "%p\n", (void *)*variable);
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    char folder[4096], name[16];
    pthread_getname_np(pthread_self(), name, sizeof name);
    fprintf(text, "%d %s %s %s %p %o", CPU_COUNT(&cpus), getcwd(folder, sizeof folder), name, setlocale(LC_ALL, NULL),
            (void *)uselocale((locale_t)0), umask(022));
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        fprintf(text, " %d", fcntl(descriptor, F_GETFL));
    fclose(text);
}

static void check_process(const char *before) {
    static char now[1 << 16];
    describe_process(now, sizeof now);
    CHECK(strcmp(before, now) == 0);
}

// everything.toml uses each library, and none of its peers is there.
static void the_process_is_left_alone(void) {
    struct rlimit files;
    CHECK(getrlimit(RLIMIT_NOFILE, &files) == 0);
    files.rlim_cur = 512;
    CHECK(setrlimit(RLIMIT_NOFILE, &files) == 0);
    umask(022);
    static char before[1 << 16];
    describe_process(before, sizeof before);

    static journal_t journal;
    tocsin_setup_t *setup = logging_to(&journal);
    MUST(tocsin_setup_control(setup, 1));
    tocsin_job_t *job = NULL;
    MUST(tocsin_load_file(setup, "everything.toml", &job));
    MUST(tocsin_start(job));
    push(job, "{\"host\": \"a\", \"load\": 1.5}");
    // librdkafka writes the last on a thread of its own.
    AWAIT(journal_has(&journal, " hook: ") && journal_has(&journal, " command: ") &&
          journal_has(&journal, " topic: Kafka: :0/internal: Enter main broker thread"));
    check_process(before);
    MUST(tocsin_abort(job));
    MUST(tocsin_destroy(job));
    tocsin_setup_destroy(setup);
    check_process(before);
}

static void nothing_is_printed_without_a_log(void) {
    tocsin_job_t *job = start(NULL, SOURCE TOTALS SINK("out.jsonl"));
    push(job, "not JSON");
    CHECK(tocsin_reload(job, "not TOML") != TOCSIN_OK);
    MUST(tocsin_destroy(job));
}

static void a_closed_pipe_or_a_full_file_sends_no_signal(void) {
    int ends[2];
    CHECK(pipe(ends) == 0 && dup2(ends[1], STDOUT_FILENO) >= 0);
    tocsin_job_t *job = start(NULL, SOURCE TOTALS "[sinks.out]\ntype = 'stdout'\nfrom = 'totals'\n");
    close(ends[0]);
    push(job, "{\"host\": \"a\", \"load\": 1.5}");
    CHECK(tocsin_wait(job, TOCSIN_FOREVER) != TOCSIN_ERROR_TIMEOUT);
    MUST(tocsin_destroy(job));

    struct rlimit size;
    CHECK(getrlimit(RLIMIT_FSIZE, &size) == 0 && setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, size.rlim_max}) == 0);
    job = load(NULL, PLAIN);
    tocsin_code_t code = tocsin_start(job);
    CHECK(setrlimit(RLIMIT_FSIZE, &size) == 0 && code != TOCSIN_OK);
    MUST(tocsin_destroy(job));
}

static void what_does_not_fit_is_refused(void) {
    signal(SIGCHLD, SIG_IGN);
    tocsin_job_t *job = load(NULL, SOURCE "[sinks.out]\ntype = 'exec'\nfrom = 'readings'\ncommand = 'true'\n");
    FAILS(tocsin_start(job), RUN, "ignores SIGCHLD");
    MUST(tocsin_destroy(job));
    CHECK(signal(SIGCHLD, SIG_DFL) == SIG_IGN);

    // Descriptors run out at each step in turn.
    struct rlimit files;
    CHECK(getrlimit(RLIMIT_NOFILE, &files) == 0);
    int first_free = dup(STDERR_FILENO), refusals = 0;
    close(first_free);
    for (files.rlim_cur = (rlim_t)first_free + 2;; files.rlim_cur++, refusals++) {
        CHECK(setrlimit(RLIMIT_NOFILE, &files) == 0);
        bool ok = tocsin_load_string(NULL, "guard", PLAIN, NULL, &job) == TOCSIN_OK && tocsin_start(job) == TOCSIN_OK;
        CHECK(ok || strstr(tocsin_message(), "open files"));
        MUST(tocsin_destroy(job));
        if (ok)
            break;
    }
    CHECK(refusals > 10);
}

static void halve(void *context, tocsin_call_t *call, const tocsin_value_t *args, size_t count) {
    (void)context, (void)count;
    tocsin_call_return(call, tocsin_double((double)args[0].as.integer / 2));
}

// Turkish has a decimal comma, and its I is not the capital of i.
static void the_locale_changes_nothing(void) {
    // Not from the start: with it set, newlocale leaks in the constructors of other libraries.
    setenv("LOCPATH", ".", 1);
    CHECK(setlocale(LC_ALL, "comma") && strcmp(localeconv()->decimal_point, ",") == 0);
    tocsin_setup_t *setup = tocsin_setup_new();
    MUST(tocsin_setup_function(setup, "divide", "n int", "double", 0, halve, NULL));
    tocsin_job_t *job =
        start(setup, SOURCE SINK("out.jsonl") "[queries.totals]\nmode = 'update'\nsql = '''select host, "
                                              "min(load * 0.25 + cast('1.125' as double) + DIVIDE(1)) "
                                              "as total from READINGS group by host'''\n");
    tocsin_input_t *input = NULL;
    MUST(tocsin_input(job, "READINGS", &input));
    push(job, "{\"host\": \"a\", \"load\": 1.50000000000000000000000001}");
    AWAIT(!state_is(job, NULL, ""));
    CHECK(state_is(job, "total < 2.5", "{\"host\":\"a\",\"total\":2.0}\n"));
    char *stats = NULL;
    MUST(tocsin_stats(job, &stats));
    puts(stats);
    tocsin_free(stats);
    MUST(tocsin_destroy(job));
    tocsin_setup_destroy(setup);
    CHECK(strcmp(localeconv()->decimal_point, ",") == 0);
}

static void czmq_stays_the_programs(void) {
    tocsin_job_t *job = start(NULL, PLAIN);
    // These assert if CZMQ has a socket already.
    zsys_set_io_threads(2);
    zsys_set_max_sockets(8);
    zsock_t *socket = zsock_new_pair("@inproc://tocsin-pipe-0");
    CHECK(socket != NULL);
    raise(SIGINT);
    CHECK(zsys_interrupted);
    tocsin_job_t *second = start(NULL, "parallelism = 8\n" SOURCE TOTALS SINK("second.jsonl"));
    zsock_destroy(&socket);
    zsys_shutdown();
    push(job, "{\"host\": \"a\", \"load\": 1.5}");
    AWAIT(!state_is(job, NULL, ""));
    MUST(tocsin_destroy(second));
    MUST(tocsin_destroy(job));
}

static void the_program_may_exit_while_a_job_runs(void) {
    static tocsin_job_t *job;
    job = start(NULL, PLAIN);
    for (int i = 0; i < 1000; i++)
        push(job, "{\"host\": \"a\", \"load\": 1.5}");
}

int main(int argc, char **argv) {
    static const scene_t scenes[] = {
        SCENE(the_process_is_left_alone),
        SCENE(nothing_is_printed_without_a_log),
        SCENE(a_closed_pipe_or_a_full_file_sends_no_signal),
        SCENE(what_does_not_fit_is_refused),
        SCENE(the_locale_changes_nothing),
        SCENE(czmq_stays_the_programs),
        SCENE(the_program_may_exit_while_a_job_runs),
        {0},
    };
    return argc != 2 || play(scenes, argv[1]);
}
