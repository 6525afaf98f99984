#include "runtime/memory.h"
#include "runtime/text/ddl.h"
#include "tests/operators/lake/logs.h"
#include "tests/support/suite.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

SUITE(delta_writing);

static delta_commit_t rows_of(const char *ddl, int64_t number, const char *path) {
    static const char *const values[] = {"a \"b\""};
    size_t at = 0;
    tocsin_error_t err;
    const schema_t *schema = ddl_parse_schema(text_of(ddl), &at, logs_arena(), &err);
    cr_assert_not_null(schema, "%s", err.message);
    const delta_file_t *file = arena_copy(logs_arena(), &(delta_file_t){path, 10, 3, values}, sizeof *file);
    return (delta_commit_t){.writer = "w", .number = number, .schema = schema, .files = {file, 1}};
}

static delta_commit_t by_p(delta_commit_t commit) {
    static const char *const names[] = {"p"};
    commit.partition_columns = (strings_t){names, 1};
    return commit;
}

static void must_commit(delta_table_t *table, delta_commit_t commit) {
    tocsin_error_t err;
    cr_assert(delta_table_commit(table, &commit, &err), "%s", err.message);
}

static void must_refuse(delta_commit_t commit, const char *why) {
    tocsin_error_t checked, committed;
    delta_table_t *table = logs_open();
    cr_assert_not(delta_table_check(table, &commit, &checked), "%s", why);
    cr_assert_eq(checked.code, TOCSIN_ERROR_USAGE);
    logs_expect(checked.message, why);
    cr_assert_not(delta_table_commit(table, &commit, &committed));
    cr_assert_str_eq(committed.message, checked.message);
    cr_assert_neq(access(logs_path((int)delta_table_head(table)->version + 1), F_OK), 0);
}

Test(delta_writing, the_first_commit_makes_the_table_and_a_repeat_does_nothing) {
    static const char ddl[] = "p STRING, t TIMESTAMP, m MAP<STRING, ARRAY<STRUCT<x: INT>>>";
    must_commit(logs_open(), by_p(rows_of(ddl, 4, "p=a %22b:/1")));
    must_commit(logs_open(), by_p(rows_of(ddl, 4, "again")));
    must_commit(logs_open(), by_p(rows_of(ddl, 3, "earlier")));
    logs_expect(logs_read(0), "\"path\":\"p=a%20%2522b%3A/1\"");
    delta_table_t *table = logs_open();
    delta_files_t files;
    cr_assert(delta_table_load(table, -1, logs_arena(), &files, &(tocsin_error_t){0}));
    cr_assert_eq(delta_table_head(table)->version, 0);
    cr_assert_str_eq(schema_describe(logs_arena(), delta_table_head(table)->schema), ddl);
    cr_assert_str_eq(logs_names(files), "p=a %22b:/1");
    cr_assert_str_eq(files.items[0].partition_values[0], "a \"b\"");
    cr_assert_eq(files.items[0].rows, 3);
    cr_assert_eq(delta_table_transaction(table, "w"), 4);
}

Test(delta_writing, replacing_removes_what_others_added_meanwhile) {
    delta_table_t *table = logs_open();
    must_commit(table, rows_of("n BIGINT", 1, "a"));
    logs_write(1, ADD("b%2b"));
    delta_commit_t commit = rows_of("n BIGINT", 2, "c");
    commit.replaces = true;
    must_commit(table, commit);
    cr_assert_str_eq(logs_load(-1), "c");
    logs_expect(logs_read(2), "{\"remove\":{\"path\":\"b%2b\"");
    cr_assert_null(strstr(logs_read(2), "metaData"));
    logs_write(3, METADATA(COLUMN_N, "", "'delta.appendOnly':'true'"));
    commit.number = 3;
    must_refuse(commit, "delta.appendOnly");
    must_commit(table, rows_of("n BIGINT", 3, "d"));
    cr_assert_str_eq(logs_load(-1), "c d");
}

#define RULED(nullable, metadata) "{`name`:`r`,`type`:`long`,`nullable`:" nullable ",`metadata`:{" metadata "}}"

Test(delta_writing, new_columns_are_added_and_the_rest_is_kept) {
    logs_write(0, PROTOCOL METADATA(FIELD("old", "`short`") "," FIELD("s", STRUCT(RULED("true", "`comment`:`why`"))),
                                    "", "'owner':'us'"));
    delta_table_t *table = logs_open();
    must_commit(table, rows_of("fresh DATE, s STRUCT<x: INT, r: BIGINT>", 1, "a"));
    cr_assert_str_eq(schema_describe(logs_arena(), delta_table_head(table)->schema),
                     "old INT, s STRUCT<r: BIGINT, x: INT>, fresh DATE");
    static const char *const kept[] = {"\"id\":\"one\"", "\"name\":\"kept\"", "\"owner\":\"us\"", "why", "short"};
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        logs_expect(logs_read(1), kept[i]);
}

Test(delta_writing, rows_that_no_table_can_hold_are_refused) {
    must_refuse(rows_of("`count(1)` BIGINT", 1, "a"), "`count(1)` has a name that Delta forbids");
    must_refuse(rows_of("s ARRAY<STRUCT<`a b`: INT>>", 1, "a"), "`s.element.a b` has a name");
    must_refuse(by_p(rows_of("n INT", 1, "a")), "no column `p`");
    must_refuse(by_p(rows_of("p INT", 1, "a")), "a column that it is not partitioned by");
    must_refuse(by_p(rows_of("n INT, p ARRAY<INT>", 1, "a")), "cannot partition");
    delta_commit_t commit = rows_of("n INT", 1, "a");
    commit.schema = type_struct(logs_arena(), (field_t[]){{"n", &type_int, false}, {"N", &type_int, false}}, 2);
    must_refuse(commit, "`N` appears twice");
    commit.schema = type_struct(logs_arena(), &(field_t){"gap", &type_interval, false}, 1);
    must_refuse(commit, "which Delta cannot hold");
}

Test(delta_writing, a_table_with_rules_that_cannot_be_kept_is_refused) {
    static const char *const cases[][2] = {
        {PROTOCOL METADATA(FIELD("n", "`integer`"), "", ""), "`n` is integer in the table and long here"},
        {PROTOCOL METADATA(FIELD("N", "`long`"), "", ""), "spelt `N`"},
        {PROTOCOL METADATA(COLUMN_N "," FIELD("p", "`long`"), "'p'", ""), "partitioned by [\"p\"], not by []"},
        {PROTOCOL METADATA(RULED("false", ""), "", ""), "`r` is NOT NULL"},
        {PROTOCOL METADATA(FIELD("s", STRUCT(RULED("true", "`delta.invariants`:`x`"))), "", ""), "`s.r` has an invar"},
        {PROTOCOL METADATA(RULED("true", "`delta.generationExpression`:`n`"), "", ""), "generatedColumns"},
        {PROTOCOL METADATA(RULED("true", "`delta.identity.start`:1"), "", ""), "identityColumns"},
        {PROTOCOL METADATA(COLUMN_N, "", "'delta.constraints.small':'n < 9'"), "constraint small"},
        {FEATURES("", "'appendOnly','rowTracking'") METADATA(COLUMN_N, "", ""), "writer feature rowTracking,"},
        {"{'protocol':{'minReaderVersion':1,'minWriterVersion':8}}\n" METADATA(COLUMN_N, "", ""), "writer version 8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        logs_write(0, cases[i][0]);
        must_refuse(rows_of("n BIGINT", 1, "a"), cases[i][1]);
    }
    logs_write(0, FEATURES("", "'invariants','checkConstraints','changeDataFeed'") METADATA(COLUMN_N, "", ""));
    must_commit(logs_open(), rows_of("n BIGINT", 1, "a"));
}

Test(delta_writing, a_gap_is_not_written_into) {
    delta_table_t *table = logs_open();
    must_commit(table, rows_of("n BIGINT", 1, "a"));
    logs_write(2, ADD("b"));
    delta_commit_t commit = rows_of("n BIGINT", 2, "c");
    tocsin_error_t err;
    cr_assert_not(delta_table_commit(table, &commit, &err));
    logs_expect(err.message, "01.json is missing");
}

enum { RACERS = 3, LAPS = 15 };

typedef struct {
    delta_table_t *table;
    delta_commit_t commit;
    pthread_barrier_t *start;
    tocsin_error_t err;
} racer_t;

static void *race(void *racer) {
    racer_t *self = racer;
    for (int lap = 0; lap < LAPS; lap++) {
        char path[32];
        snprintf(path, sizeof path, "%s-%d", self->commit.writer, lap);
        delta_commit_t commit = self->commit;
        commit.number = lap;
        commit.files = (delta_files_t){&(delta_file_t){path, 1, 1, NULL}, 1};
        pthread_barrier_wait(self->start);
        if (!self->err.message[0] && delta_table_commit(self->table, &commit, &self->err))
            self->err.message[0] = '\0';
    }
    return NULL;
}

// Two of them are one writer, as when a job is started twice.
Test(delta_writing, racing_writers_commit_each_transaction_once) {
    racer_t racers[RACERS];
    pthread_t threads[RACERS];
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, RACERS);
    for (size_t i = 0; i < RACERS; i++) {
        racers[i] = (racer_t){.table = logs_open(), .commit = rows_of(i ? "a INT" : "b INT", 0, ""), .start = &start};
        racers[i].commit.writer = i ? "twin" : "single";
        cr_assert_eq(pthread_create(&threads[i], NULL, race, &racers[i]), 0);
    }
    for (size_t i = 0; i < RACERS; i++) {
        pthread_join(threads[i], NULL);
        cr_assert_str_empty(racers[i].err.message, "%s", racers[i].err.message);
    }
    pthread_barrier_destroy(&start);
    delta_table_t *table = logs_open();
    delta_files_t files;
    cr_assert(delta_table_load(table, -1, logs_arena(), &files, &(tocsin_error_t){0}));
    cr_assert_eq(files.count, 2 * LAPS);
    cr_assert_eq(delta_table_head(table)->version, 2 * LAPS - 1);
    cr_assert_eq(delta_table_head(table)->schema->field_count, 2);
}
