#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/state/store.h"
#include "tests/support/scratch.h"
#include "tests/support/suite.h"

#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

SUITE(state_store);

static tocsin_error_t error;

static store_t *open_store(const char *name) {
    store_t *store = store_open(scratch_path(name), "guard", &error);
    cr_assert_not_null(store, "%s", error.message);
    return store;
}

static bool put(store_t *store, const char *key, text_t value) {
    batch_t batch = {0};
    batch_put(&batch, text_of(key), value);
    bool ok = store->write(store, &batch, &error);
    batch_free(&batch);
    return ok;
}

static bool list_pair(void *listing, text_t key, text_t value, tocsin_error_t *err) {
    (void)err;
    buffer_printf(listing, "%.*s=%.*s;", TEXT_ARGS(key), TEXT_ARGS(value));
    return true;
}

static bool holds(store_t *store, const char *prefix, const char *expected) {
    buffer_t listing = {0};
    bool ok = store->scan(store, text_of(prefix), list_pair, &listing, &error) &&
              text_equal(buffer_text(&listing), text_of(expected));
    buffer_free(&listing);
    return ok;
}

static void expect_error(const char *part) {
    cr_assert_not_null(strstr(error.message, part), "no '%s' in: %s", part, error.message);
}

static void expect_ordered_batches(store_t *store) {
    cr_assert(put(store, "gone", TEXT("1")) && put(store, "b1", TEXT("old")));
    batch_t batch = {0};
    batch_t more = {0};
    batch_put(&batch, TEXT("b2"), TEXT("first"));
    batch_put(&batch, TEXT("brief"), TEXT("1"));
    batch_delete(&batch, TEXT("b1"));
    batch_delete(&more, TEXT("brief"));
    batch_delete(&more, TEXT("gone"));
    batch_put(&more, TEXT("b1"), TEXT("new"));
    batch_put(&more, TEXT("b2"), TEXT("last"));
    batch_put(&more, TEXT("a"), TEXT(""));
    batch_put(&more, TEXT("c"), TEXT("3"));
    batch_absorb(&batch, &more);
    cr_assert_eq(more.count, 0);
    cr_assert(store->write(store, &batch, &error));
    cr_assert(holds(store, "", "a=;b1=new;b2=last;c=3;"));
    cr_assert(holds(store, "b", "b1=new;b2=last;"));

    buffer_t value = {0};
    bool found = false;
    cr_assert(store->get(store, TEXT("c"), &value, &found, &error) && found);
    cr_assert_str_eq(buffer_string(&value), "3");
    cr_assert(store->get(store, TEXT("a"), &value, &found, &error) && found && value.size == 0);
    cr_assert(store->get(store, TEXT("b"), &value, &found, &error) && !found);
    buffer_free(&value);
    batch_free(&batch);
    store_destroy(&store);
}

Test(state_store, memory_applies_a_batch_in_order) {
    expect_ordered_batches(store_memory_new());
}

Test(state_store, a_folder_applies_a_batch_in_order_and_keeps_it) {
    expect_ordered_batches(open_store("new/nested/state/"));
    store_t *store = open_store("new/nested/state");
    cr_assert(holds(store, "b", "b1=new;b2=last;"));
    store_destroy(&store);
}

Test(state_store, a_second_user_is_told_the_job_and_pid_of_the_first) {
    store_t *store = open_store("state");
    char holder[64];
    snprintf(holder, sizeof holder, "job 'guard' (pid %ld)", (long)getpid());
    for (int attempt = 0; attempt < 2; attempt++) {
        cr_assert_null(store_open(scratch_path("state"), "intruder", &error));
        expect_error(scratch_path("state"));
        expect_error(holder);
    }
    cr_assert(put(store, "key", TEXT("1")));
    store_destroy(&store);
}

Test(state_store, other_files_in_the_folder_are_left_alone) {
    const char *names[] = {"000003.log", "000005.ldb", "LOG", "CURRENT", "LOCK", "notes.txt"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        scratch_write(names[i], TEXT("mine"));
    store_t *store = open_store(".");
    cr_assert(put(store, "key", TEXT("1")));
    store_destroy(&store);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        cr_assert_str_eq(scratch_read(names[i]), "mine");
}

Test(state_store, a_file_in_place_of_the_folder_is_reported) {
    cr_assert_null(store_open(scratch_write("state", TEXT("mine")), "guard", &error));
    expect_error("Not a directory");
}

// Leaves one commit in a table and two in the log.
static void make_checkpoint(const char *name) {
    store_t *store = open_store(name);
    cr_assert(put(store, "a", TEXT("1")));
    store_destroy(&store);
    store = open_store(name);
    cr_assert(put(store, "b", TEXT("2")) && put(store, "c", TEXT("3")));
    store_destroy(&store);
}

typedef enum { REMOVE, EMPTY, SHORTEN, CORRUPT, HARM_COUNT } harm_t;

static void harm(const char *folder, const char *pattern, harm_t how) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", scratch_path(folder), pattern);
    glob_t matches;
    cr_assert(glob(path, 0, NULL, &matches) == 0 && matches.gl_pathc == 1, "%s", path);
    const char *file = matches.gl_pathv[0];
    struct stat status;
    cr_assert_eq(stat(file, &status), 0);
    if (how == REMOVE) {
        cr_assert_eq(unlink(file), 0);
    } else if (how == CORRUPT) {
        FILE *stream = fopen(file, "r+");
        bool written = stream && fseek(stream, 10, SEEK_SET) == 0 && fputs("???", stream) >= 0;
        cr_assert(stream && fclose(stream) == 0 && written);
    } else {
        cr_assert_eq(truncate(file, how == EMPTY ? 0 : status.st_size - 3), 0);
    }
    globfree(&matches);
}

Test(state_store, each_harm_to_each_file_is_reported_every_time) {
    const char *files[] = {"tocsin.db/CURRENT", "tocsin.db/MANIFEST-*", "tocsin.db/*.log", "tocsin.db/*.ldb"};
    for (size_t i = 0; i < COUNT_OF(files) * HARM_COUNT; i++) {
        char folder[16];
        snprintf(folder, sizeof folder, "case%zu", i);
        make_checkpoint(folder);
        harm(folder, files[i / HARM_COUNT], i % HARM_COUNT);
        for (int attempt = 0; attempt < 2; attempt++) {
            error = (tocsin_error_t){0};
            store_t *store = store_open(scratch_path(folder), "guard", &error);
            cr_assert(!store || !holds(store, "", "a=1;b=2;c=3;"), "case %zu opened whole", i);
            cr_assert_eq(error.code, TOCSIN_ERROR_RUN, "case %zu lost state silently", i);
            expect_error(scratch_path(folder));
            store_destroy(&store);
        }
    }
}

Test(state_store, a_missing_database_is_not_a_new_one) {
    make_checkpoint("state");
    cr_assert_eq(rename(scratch_path("state/tocsin.db"), scratch_path("elsewhere")), 0);
    cr_assert_null(store_open(scratch_path("state"), "guard", &error));
    expect_error("tocsin.db is missing");
}

Test(state_store, losing_both_the_log_and_the_tally_does_not_give_an_empty_state) {
    store_t *store = open_store("state");
    cr_assert(put(store, "a", TEXT("1")));
    store_destroy(&store);
    harm("state", "tocsin.db/*.log", REMOVE);
    harm("state", "tocsin.commits", REMOVE);
    cr_assert_null(store_open(scratch_path("state"), "guard", &error));
    expect_error("no commit is left");
}

static void count_warning(void *warnings, log_level_t level, const char *node, const char *message) {
    (void)node;
    *(int *)warnings += level == LOG_LEVEL_WARNING && strstr(message, "tocsin.commits");
}

Test(state_store, removing_the_tally_accepts_an_older_checkpoint_with_a_warning) {
    make_checkpoint("state");
    harm("state", "tocsin.db/*.log", SHORTEN);
    cr_assert_null(store_open(scratch_path("state"), "guard", &error));
    expect_error("3 commits were made and only 2 are left");
    harm("state", "tocsin.commits", CORRUPT);
    cr_assert_null(store_open(scratch_path("state"), "guard", &error));
    expect_error("tocsin.commits is damaged");
    harm("state", "tocsin.commits", REMOVE);
    int warnings = 0;
    log_set_handler(count_warning, &warnings);
    store_t *store = open_store("state");
    log_set_handler(NULL, NULL);
    cr_assert_eq(warnings, 1);
    cr_assert(holds(store, "", "a=1;b=2;"));
    store_destroy(&store);
}

Test(state_store, after_a_full_disk_no_write_succeeds_and_the_last_commit_opens) {
    static char large[1 << 16];
    store_t *store = open_store("state");
    cr_assert(put(store, "a", TEXT("1")));
    struct rlimit usual;
    cr_assert_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof large / 2, usual.rlim_max});
    bool written = put(store, "b", (text_t){large, sizeof large});
    setrlimit(RLIMIT_FSIZE, &usual);
    cr_assert_not(written);
    cr_assert_not(put(store, "c", TEXT("3")));
    expect_error("File too large");
    store_destroy(&store);
    store = open_store("state");
    cr_assert(holds(store, "", "a=1;"));
    store_destroy(&store);
}

Test(state_store, what_an_interrupted_creation_left_is_replaced) {
    cr_assert(mkdir(scratch_path("state"), 0700) == 0 && mkdir(scratch_path("state/tocsin.db.new"), 0700) == 0);
    scratch_write("state/tocsin.lock", TEXT("1 an-earlier-job\n"));
    scratch_write("state/tocsin.commits", TEXT(""));
    scratch_write("state/tocsin.db.new/CURRENT", TEXT("MANIF"));
    store_t *store = open_store("state");
    cr_assert(holds(store, "", ""));
    store_destroy(&store);
}

// In a child, so that this process never starts LevelDB's thread, which a fork would not copy.
static pid_t start_writer(const char *folder, bool for_ever) {
    pid_t parent = getpid();
    pid_t child = fork();
    if (child != 0)
        return child;
    store_t *store = store_open(folder, "guard", &error);
    bool ok = store && (holds(store, "", "") || holds(store, "", "a=1;"));
    do
        ok = ok && put(store, "a", TEXT("1"));
    while (ok && for_ever && getppid() == parent);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    _exit(!ok);
}

// The pause only chooses the moment, and every moment must pass.
Test(state_store, a_kill_during_creation_or_a_write_leaves_a_folder_that_opens) {
    for (unsigned round = 0; round < 16; round++) {
        char name[16];
        snprintf(name, sizeof name, "state%u", round);
        const char *folder = scratch_path(name);
        pid_t victim = start_writer(folder, true);
        cr_assert_gt(victim, 0);
        usleep(round * round * 150);
        kill(victim, SIGKILL);
        int status = 0;
        cr_assert(waitpid(victim, &status, 0) == victim && WIFSIGNALED(status));
        pid_t heir = start_writer(folder, false);
        cr_assert(heir > 0 && waitpid(heir, &status, 0) == heir && status == 0, "round %u", round);
    }
}
