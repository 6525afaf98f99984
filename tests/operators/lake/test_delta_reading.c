#include "runtime/memory.h"
#include "runtime/state/tree.h"
#include "runtime/time/clock.h"
#include "tests/operators/lake/logs.h"
#include "tests/support/scratch.h"
#include "tests/support/suite.h"

SUITE(delta_reading);

static delta_table_t *loaded(delta_files_t *files) {
    delta_table_t *table = logs_open();
    tocsin_error_t err;
    cr_assert(delta_table_load(table, -1, logs_arena(), files, &err), "%s", err.message);
    return table;
}

// The added paths, after "-" if rows were removed; or "none", or the error.
static const char *step(delta_table_t *table) {
    delta_step_t next;
    tocsin_error_t err;
    if (!delta_table_step(table, logs_arena(), &next, &err))
        return arena_string(logs_arena(), text_of(err.message));
    return next.exists ? arena_printf(logs_arena(), "%s%s", next.removes_rows ? "-" : "", logs_names(next.added))
                       : "none";
}

Test(delta_reading, a_snapshot_is_what_was_added_and_not_removed) {
    logs_write(0, "{'commitInfo':{}}\n" PLAIN_TABLE ADD("c") ADD("a"));
    logs_write(1, ADD("b") REMOVE("%63") "\n{'txn':{'appId':'w','version':7}}\r\n{'later':1,'add':null}");
    logs_write(2, ADD("a") REMOVE("a") ADD("c"));
    cr_assert_str_eq(logs_load(0), "a c");
    cr_assert_str_eq(logs_load(1), "a b");
    cr_assert_str_eq(logs_load(-1), "a b c");
    logs_expect(logs_load(3), "has no version 3");
    cr_assert_eq(delta_table_transaction(loaded(NULL), "w"), 7);
    cr_assert_eq(delta_table_transaction(loaded(NULL), "other"), -1);
}

Test(delta_reading, steps_give_new_rows_only) {
    delta_table_t *table = loaded(NULL);
    cr_assert_not(delta_is_table(scratch_path("t")));
    cr_assert_str_eq(step(table), "none");
    logs_write(0, PLAIN_TABLE ADD("b") ADD("a") ADD("b"));
    logs_write(1, "{'remove':{'path':'a','dataChange':false}}\n{'add':{'path':'c','size':1,'dataChange':false}}");
    logs_write(2, ADD("b") ADD("d") METADATA(COLUMN_N "," FIELD("s", "`string`"), "", ""));
    logs_write(3, REMOVE("c") ADD("e"));
    cr_assert(delta_is_table(scratch_path("t")));
    static const char *const expected[] = {"a b", "", "d", "-e", "none"};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        cr_assert_str_eq(step(table), expected[i]);
    cr_assert_eq(delta_table_head(table)->version, 3);
    cr_assert_str_eq(schema_describe(logs_arena(), delta_table_head(table)->schema), "n BIGINT, s STRING");
}

Test(delta_reading, paths_are_local_uris) {
    logs_write(0, PLAIN_TABLE ADD("a%20b+%253A/\\u00e9") ADD("file:/x") ADD("file:///y") ADD("file://localhost/z")
                      ADD("t=1:2"));
    cr_assert_str_eq(logs_load(-1), "/x /y /z a b+%3A/\u00e9 t=1:2");
    static const char *const refused[][2] = {{ADD("s3://key:secret@b/x"), "at a s3: address"},
                                             {ADD("file://far/x"), "another host"},
                                             {ADD("a%2"), "bad % escape"},
                                             {ADD("a%00"), "bad % escape"},
                                             {ADD(""), "no path"}};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        logs_write(1, refused[i][0]);
        logs_expect(logs_load(-1), refused[i][1]);
        cr_assert_null(strstr(logs_load(-1), "secret"));
    }
}

#define ITEMS(type) "{`type`:`array`,`elementType`:" type ",`containsNull`:true}"
#define PAIRS(type) "{`type`:`map`,`keyType`:`string`,`valueType`:" type ",`valueContainsNull`:true}"

Test(delta_reading, every_type_has_a_counterpart) {
    static const char *const types[][2] = {
        {"`byte`", "INT"},
        {"`short`", "INT"},
        {"`integer`", "INT"},
        {"`float`", "DOUBLE"},
        {"`double`", "DOUBLE"},
        {"`decimal(10,2)`", "DOUBLE"},
        {"`decimal(20,10)`", "DOUBLE"},
        {"`decimal(38, 0)`", "BIGINT"},
        {"`boolean`", "BOOLEAN"},
        {"`binary`", "BINARY"},
        {"`date`", "DATE"},
        {"`timestamp_ntz`", "TIMESTAMP"},
        {"`timestamp`", "TIMESTAMP"},
        {ITEMS(PAIRS(STRUCT(COLUMN_N))), "ARRAY<MAP<STRING, STRUCT<n: BIGINT>>>"},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        logs_write(0, arena_printf(logs_arena(), PROTOCOL METADATA(FIELD("v", "`void`") "," FIELD("c", "%s"), "", ""),
                                   types[i][0]));
        const schema_t *schema = delta_table_head(loaded(NULL))->schema;
        cr_assert_eq(schema->field_count, 1);
        cr_assert_str_eq(type_name(schema->fields[0].type, logs_arena()), types[i][1]);
    }
}

Test(delta_reading, a_file_has_its_partition_values_in_the_tables_order) {
    logs_write(0, PROTOCOL METADATA(COLUMN_N "," FIELD("p", "`string`") "," FIELD("q", "`date`"), "'q','p'",
                                    "") "{'add':{'path':'a','size':9,'partitionValues':{'p':'x`y','q':null},"
                                        "'stats':'{`numRecords`:4}'}}\n"
                                        "{'add':{'path':'b','size':1,'partitionValues':{'p':'','q':'2026-01-02'}}}");
    delta_files_t files;
    loaded(&files);
    cr_assert(files.items[0].size == 9 && files.items[0].rows == 4 && files.items[1].rows == -1);
    cr_assert(!files.items[0].partition_values[0] && !files.items[1].partition_values[1]);
    cr_assert_str_eq(files.items[0].partition_values[1], "x\"y");
    cr_assert_str_eq(files.items[1].partition_values[0], "2026-01-02");
}

Test(delta_reading, partition_values_read_and_spell_back) {
    static const struct {
        const type_t *type;
        const char *spelt, *again;
    } cases[] = {
        {&type_string, " null ", " null "},
        {&type_boolean, "false", "false"},
        {&type_int, "-7", "-7"},
        {&type_int, "", "NULL"},
        {&type_int, "2147483648", "bad"},
        {&type_bigint, "2147483648", "2147483648"},
        {&type_double, "12.50", "12.5"},
        {&type_double, "-inf", "-Infinity"},
        {&type_double, "NaN", "NaN"},
        {&type_double, "x", "bad"},
        {&type_date, "1969-12-31", "1969-12-31"},
        {&type_timestamp, "2026-03-01 10:00:04.000001", "2026-03-01T10:00:04.000001Z"},
        {&type_timestamp, "2026-03-01T10:00:04Z", "2026-03-01T10:00:04Z"},
        {&type_binary, "\\u0000\\u00FF", "\\u0000\\u00FF"},
        {&type_binary, "A\x01", "\\u0041\\u0001"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        value_t value;
        bool ok = delta_read_partition(logs_arena(), cases[i].type, cases[i].spelt, &value);
        const char *again = ok ? delta_spell_partition(logs_arena(), cases[i].type, value) : "bad";
        cr_assert_str_eq(again ? again : "NULL", cases[i].again);
    }
}

Test(delta_reading, a_feature_that_is_lacking_is_named_in_a_snapshot_and_mid_stream) {
    static const char *const cases[][2] = {
        {FEATURES("'deletionVectors'", ""), "reader feature deletionVectors,"},
        {FEATURES("'v2Checkpoint','timestampNtz','typeWidening'", ""), "features v2Checkpoint, typeWidening,"},
        {FEATURES("'columnMapping','variantType','novel'", ""), "columnMapping, variantType, novel"},
        {"{'protocol':{'minReaderVersion':4,'minWriterVersion':7}}", "reader version 4"},
        {METADATA(COLUMN_N, "", "'delta.columnMapping.mode':'name'"), "columnMapping"},
        {METADATA(FIELD("v", ITEMS("`variant`")), "", ""), "variantType"},
        {"{'add':{'path':'a','size':1,'deletionVector':{'storageType':'u'}}}", "deletionVectors"},
    };
    logs_write(0, "{'protocol':{'minReaderVersion':2,'minWriterVersion':5}}\n" METADATA(COLUMN_N, "", "") ADD("a"));
    delta_table_t *table = loaded(NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        logs_write(1, cases[i][0]);
        logs_expect(logs_load(-1), cases[i][1]);
        logs_expect(step(table), cases[i][1]);
        cr_assert_eq(delta_table_head(table)->version, 0);
    }
    logs_write(1, FEATURES("'timestampNtz','vacuumProtocolCheck'", "'rowTracking'") ADD("b"));
    cr_assert_str_eq(step(table), "b");
}

Test(delta_reading, a_log_with_only_the_second_kind_of_checkpoint_names_the_feature) {
    logs_write(5, ADD("a"));
    scratch_write("t/_delta_log/00000000000000000005.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json", TEXT(""));
    logs_expect(logs_load(-1), "v2Checkpoint");
}

Test(delta_reading, damage_is_placed_and_moves_nothing) {
    static const char *const cases[][2] = {
        {ADD("b") "{'add':{'path':'c", "01.json:2: the log is damaged"},
        {"", "01.json:1: the log is damaged"},
        {"\n[]", "01.json:2: the log is damaged"},
        {"{'add':{'path':'b'}}", "01.json:1: the add action has no valid size"},
        {"{'add':7}", "01.json:1: a file has no path"},
        {"{'txn':{'appId':'w'}}", "01.json:1: the txn action has no valid version"},
        {"{'metaData':{'id':'one','schemaString':'{'}}", "version 1: the table's schema is damaged"},
        {METADATA(COLUMN_N, "'p'", ""), "partitioned by `p`"},
    };
    logs_write(0, PLAIN_TABLE ADD("a"));
    delta_table_t *table = loaded(NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        logs_write(1, cases[i][0]);
        logs_expect(logs_load(-1), cases[i][1]);
        logs_expect(step(table), cases[i][1]);
    }
    logs_write(1, ADD("b"));
    cr_assert_str_eq(step(table), "b");
    logs_write(0, ADD("a"));
    logs_expect(logs_load(-1), "no protocol action");
}

Test(delta_reading, a_gap_is_not_waited_at) {
    logs_write(0, PLAIN_TABLE);
    delta_table_t *table = loaded(NULL);
    cr_assert_str_eq(step(table), "none");
    logs_write(3, ADD("a"));
    logs_expect(step(table), "01.json is missing");
    logs_expect(logs_load(-1), "01.json is missing");
}

Test(delta_reading, a_table_that_is_removed_or_made_anew_is_noticed) {
    logs_write(0, PLAIN_TABLE);
    delta_table_t *table = loaded(NULL);
    cr_assert(tree_remove(scratch_path("t"), TIME_NEVER));
    logs_expect(step(table), "is gone");
    logs_write(0, PROTOCOL "{'metaData':{'id':'two','schemaString':'" STRUCT(COLUMN_N) "'}}");
    logs_write(1, ADD("a"));
    logs_expect(step(table), "made anew");
    logs_write(0, PLAIN_TABLE "\n");
    cr_assert_str_eq(step(table), "a", "a copy of the same table is that table");
}
