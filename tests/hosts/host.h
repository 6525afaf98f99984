// What the programs that embed jobs share. They are built against the installed files, and exit with 1 at a failure.
#pragma once

#include <tocsin.h>

#include <dirent.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) check((condition), #condition, __LINE__)
#define MUST(call) CHECK((call) == TOCSIN_OK)
#define FAILS(call, code, words) CHECK((call) == TOCSIN_ERROR_##code && strstr(tocsin_message(), (words)))
// The test that runs the program has the timeout.
#define AWAIT(condition)                                                                                               \
    while (!(condition))                                                                                               \
    poll(NULL, 0, 1)

#define SOURCE "[sources.readings]\ntype = 'app'\nschema = 'host STRING, load DOUBLE'\n"
#define TOTALS                                                                                                         \
    "[queries.totals]\nmode = 'update'\nsql = 'SELECT host, sum(load) AS total FROM readings GROUP BY host'\n"
#define SINK(path) "[sinks.out]\ntype = 'file'\nfrom = 'totals'\npath = '" path "'\n"
#define STORED(folder) "[checkpoint]\ndir = '" folder "'\ninterval = '1h'\n"

static inline void check(bool holds, const char *condition, int line) {
    if (holds)
        return;
    fprintf(stderr, "line %d: not so: %s\nthe last message: %s\n", line, condition, tocsin_message());
    _exit(1);
}

static inline tocsin_job_t *load(tocsin_setup_t *setup, const char *text) {
    tocsin_job_t *job = NULL;
    MUST(tocsin_load_string(setup, "guard", text, NULL, &job));
    return job;
}

static inline tocsin_job_t *start(tocsin_setup_t *setup, const char *text) {
    tocsin_job_t *job = load(setup, text);
    MUST(tocsin_start(job));
    return job;
}

static inline void push(tocsin_job_t *job, const char *json) {
    tocsin_input_t *input = NULL;
    MUST(tocsin_input(job, "readings", &input));
    MUST(tocsin_push_text(input, json, strlen(json), TOCSIN_FOREVER, NULL));
}

static inline bool state_is(tocsin_job_t *job, const char *where, const char *expected) {
    char *rows = NULL;
    MUST(tocsin_state(job, "totals", where, 0, &rows));
    bool is_same = strcmp(rows, expected) == 0;
    tocsin_free(rows);
    return is_same;
}

static inline long count_entries(const char *path) {
    DIR *folder = opendir(path);
    CHECK(folder != NULL);
    long count = 0;
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

// What a log callback has been given.
typedef struct {
    pthread_mutex_t lock;
    char text[1 << 16];
} journal_t;

static inline void keep_message(void *journal_p, tocsin_log_level_t level, const char *node, const char *message) {
    journal_t *journal = journal_p;
    pthread_mutex_lock(&journal->lock);
    size_t used = strlen(journal->text);
    snprintf(journal->text + used, sizeof journal->text - used, "%d %s: %s\n", level, node ? node : "-", message);
    pthread_mutex_unlock(&journal->lock);
}

static inline bool journal_has(journal_t *journal, const char *words) {
    pthread_mutex_lock(&journal->lock);
    bool has_words = strstr(journal->text, words);
    pthread_mutex_unlock(&journal->lock);
    return has_words;
}

static inline tocsin_setup_t *logging_to(journal_t *journal) {
    tocsin_setup_t *setup = tocsin_setup_new();
    MUST(tocsin_setup_log(setup, TOCSIN_LOG_INFO, keep_message, journal));
    return setup;
}

typedef struct {
    const char *name;
    void (*play)(void);
} scene_t;

#define SCENE(function) {#function, function}

static inline int play(const scene_t *scenes, const char *name) {
    while (scenes->name && strcmp(scenes->name, name) != 0)
        scenes++;
    if (scenes->play)
        scenes->play();
    return !scenes->play;
}
