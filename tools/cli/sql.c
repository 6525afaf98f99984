// The query runs on this thread and writes with blocking calls, as a filter in a shell does. It has nothing to save,
// so signals keep their usual effect.
#include "operators/relational/order.h"
#include "runtime/solo.h"
#include "runtime/text/units.h"
#include "tools/cli/sql_output.h"
#include "tools/cli/sql_query.h"

#include <errno.h>
#include <unistd.h>

typedef struct {
    sql_query_t query;
    sql_output_t *output;
    int64_t bad_records;
    bool is_cut_short; // By a LIMIT.
} run_t;

static bool is_spent(const board_t *board, const plan_node_t *node) {
    int64_t limit = sort_bare_limit(node);
    return limit >= 0 && board_read_node(board, node, VITAL_OUT) >= limit;
}

// Whether every path from the node meets a LIMIT that has been reached.
static bool is_sated(const board_t *board, const plan_node_t *node) {
    if (is_spent(board, node))
        return true;
    for (size_t i = 0; i < node->consumer_count; i++)
        if (!is_sated(board, node->consumers[i]))
            return false;
    return node->consumer_count > 0;
}

// Whether the node will give no further row, because of such a LIMIT upstream.
static bool is_complete(const board_t *board, const plan_node_t *node) {
    return is_spent(board, node) ||
           (node->input_count == 1 && !(node->traits & OPERATOR_KEYED) && is_complete(board, node->inputs[0].from));
}

// Runs the plan until its input ends or its schema changes, or no more rows are wanted.
static bool run_plan(run_t *self, tocsin_error_t *err) {
    sql_query_t *query = &self->query;
    solo_t *solo = solo_new(query->plan);
    const board_t *board = solo->host.board;
    chain_outlet(solo->chain, query->result, false, sql_output_start(self->output, query->result->schema));
    bool ok = solo_open(solo, err);
    for (int64_t patience = 0; ok && !self->is_cut_short && !sql_output_failure(self->output);) {
        if (!solo_step(solo, patience))
            break;
        patience = sql_output_flush(self->output);
        self->is_cut_short = is_complete(board, query->result);
        query->piped.is_sated = query->piped_node && is_sated(board, query->piped_node);
    }
    if (ok && chain_failure(solo->chain)) {
        *err = *chain_failure(solo->chain);
        ok = false;
    }
    sql_output_finish(self->output, ok && !query->piped.has_drifted);
    self->bad_records += board_total(board, 0, VITAL_ERRORS) + board_total(board, 0, VITAL_LATE);
    solo_destroy(&solo);
    return ok;
}

static int run_to_end(run_t *self) {
    sql_stdin_t *piped = &self->query.piped;
    for (;;) {
        tocsin_error_t err = {0};
        const schema_t *schema = piped->input ? piped->input->schema : NULL;
        if (!run_plan(self, &err))
            return command_fail(STATUS_FAILED, "%s", err.message);
        if (!piped->has_drifted || sql_output_failure(self->output))
            return STATUS_OK;
        if (!sql_query_adapt(&self->query, schema))
            return STATUS_FAILED;
    }
}

// A value that does not fit is a bad record, but a column that the sample lacks would pass unseen.
static void warn_of_samples(const run_t *self) {
    for (size_t i = 0; i < self->query.input_count; i++) {
        const sql_input_t *input = self->query.inputs[i];
        bool is_followed = sql_input_is_stdin(input) && strcmp(input->format->name, "json") == 0;
        bool may_lack_columns = self->query.text.has_star && !self->is_cut_short;
        if (input->is_partial && !is_followed && (may_lack_columns || self->bad_records))
            log_write(LOG_LEVEL_WARNING, NULL,
                      "the schema of %s was inferred from its start, so a later column is left out and a value of "
                      "another type is a bad record; raise --sample or give --schema",
                      sql_input_label(input));
    }
}

static int conclude(const run_t *self, int status) {
    int failure = sql_output_failure(self->output);
    // A reader that has seen enough, as `head` has, is no failure.
    if (failure && failure != EPIPE)
        return command_fail(STATUS_FAILED, "cannot write to standard output: %s", strerror(failure));
    // With no input, the fault is the query's own.
    if (self->bad_records && !self->query.input_count)
        return command_fail(STATUS_FAILED, "the query could not be evaluated");
    if (!failure && status == STATUS_OK)
        warn_of_samples(self);
    if (self->bad_records)
        log_write(LOG_LEVEL_WARNING, NULL, "%s bad record%s left out", count_label(self->bad_records).text,
                  self->bad_records == 1 ? " was" : "s were");
    return status;
}

static int sql(const arguments_t *arguments) {
    run_t run = {.output = sql_output_new(isatty(STDOUT_FILENO) && !arguments_value(arguments, "json"))};
    int status = sql_query_prepare(&run.query, arguments) ? conclude(&run, run_to_end(&run)) : STATUS_USAGE;
    sql_output_destroy(&run.output);
    sql_query_free(&run.query);
    return status;
}

static const flag_t flags[] = {
    {.name = "json", .help = "Print JSON lines, even on a terminal."},
    {.name = "schema", .value = "[PATH=]DDL", .help = "The columns, such as \"ts TIMESTAMP, host STRING\"."},
    SQL_INPUT_FLAGS,
    {.name = "max-record", .value = "SIZE", .help = "A longer record is a bad one. The default is 16MiB."},
    {0},
};

const command_t sql_command = {
    .name = "sql",
    .operands = "QUERY",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Answer one SQL query over files or standard input",
    .details = "FROM takes a file, a folder or a glob in single quotes, or stdin. Schemas are inferred.\n"
               "A folder may hold Parquet files or a Delta table.\n\n"
               "  tocsin sql \"SELECT host, count(*) AS n FROM 'events.jsonl' GROUP BY host ORDER BY n DESC\"\n"
               "  tail -f app.jsonl | tocsin sql \"SELECT * FROM stdin WHERE status >= 500\"",
    .flags = flags,
    .run = sql,
};
