// A topology with its sources, tables and sinks in a test's hands, and its tests.
#pragma once

#include "config/tests/feed.h"

// In the order of `step_actions`.
typedef enum {
    STEP_SEND,
    STEP_WAIT,
    STEP_EXPECT,
    STEP_TABLE,
    STEP_RESTART,
    STEP_DISCONNECT,
    STEP_CONNECT,
    STEP_END
} step_kind_t;

// A stream whose rows a test can state.
typedef struct {
    const char *name;
    const schema_t *schema;
    const plan_node_t *node; // NULL for the dead letters of every node.
} outlet_t;

typedef struct {
    step_kind_t kind;
    size_t at; // In the document.
    feed_t *feed;
    outlet_t outlet;
    const toml_t *rows; // A list of tables, or NULL.
    const toml_t *time; // Of `at`, or NULL.
    text_t bytes;       // Of `lines` or `file`.
    bool is_file;
    int64_t duration; // Of a wait, of the downtime, or between rounds.
    int64_t repeat;
    int64_t count; // Or OPTION_UNSET.
    bool is_bad;
} step_t;

typedef struct {
    document_t *document;
    size_t at;
    const char *name;
    int64_t start; // TIME_MIN unless it is given.
    step_t *steps;
    size_t step_count;
    outlet_t *watched; // Each row of these must be expected.
    size_t watched_count;
} test_case_t;

typedef struct {
    topology_hooks_t hooks; // First, so that the hooks lead here.
    topology_t *topology;
    document_t beside; // NAME.test.toml. Its name is NULL if there is none.
    char *folder;      // For versions of tables.
    feed_t **feeds;
    size_t feed_count;
    test_case_t *tests;
    size_t test_count;
} suite_t;

// The suite of a sound topology if its tests have errors, or else NULL.
suite_t *suite_find_faults(const topology_t *topology);
// The topology of a NAME.test.toml; any other path as it is.
const char *suite_topology_path(arena_t *arena, const char *path);
// Never NULL. Tests can be run only with a `folder`, which is empty and stays the caller's.
suite_t *suite_load(const char *path, const char *folder);
void suite_destroy(suite_t **self_p);
bool suite_is_sound(const suite_t *self);
// Its errors, as findings_write gives them.
void suite_write_errors(const suite_t *self, buffer_t *out);

// Add the option tables of a test, as the section "tests", and of each kind of step, as a type in "steps".
void suite_describe_test(keys_t *keys);
void suite_describe_steps(keys_t *keys);
// Adds the tests of one document's `tests`, or reports what is wrong with them.
void suite_read_tests(suite_t *self, document_t *document, toml_t *tests);
// Reads one step. False after errors.
bool step_read(step_t *self, suite_t *suite, document_t *document, toml_t *table);
// The stream that a name stands for. False after an error at that place.
bool outlet_find(outlet_t *self, const suite_t *suite, document_t *document, const char *name, size_t at);
// The value of a key that is read by hand, and is in the option table only to be known. NULL if it is absent.
toml_t *suite_claim(section_t *section, const char *key);

// True if it passes. Otherwise `report` has lines that say why. It takes over the log while it runs.
bool suite_run(suite_t *self, const test_case_t *test, buffer_t *report);
