#include "tools/cli/sql_query.h"

#include "operators/relational/order.h"
#include "operators/sources/define.h"
#include "operators/sources/file.h"
#include "runtime/text/ddl.h"
#include "runtime/text/units.h"

enum { DEFAULT_MAX_RECORD = 16 << 20, LARGEST_MAX_RECORD = 1 << 30 };

static bool define_one_row(const void *config, arena_t *arena, connector_facts_t *facts, problems_t *problems) {
    (void)config, (void)problems;
    facts->schema = type_struct(arena, &(field_t){SQL_ONE_ROW, &type_int, true}, 1);
    facts->detail = "one row";
    return true;
}

static void *open_one_row(const void *config, source_t *source, unpacker_t *restored, tocsin_error_t *err) {
    (void)config, (void)restored, (void)err;
    return source;
}

static void close_one_row(void *state) {
    (void)state;
}

static bool poll_one_row(void *state) {
    source_t *source = state;
    value_t row[1 + HIDDEN_COUNT] = {0};
    context_emit(source->ctx, &(record_t){row, source->now, source->now});
    source_end(source);
    return false;
}

static const source_type_t one_row_source = {
    .name = "one row",
    .connector =
        &(connector_t){.define = define_one_row, .open = open_one_row, .close = close_one_row, .poll = poll_one_row},
};

// What the compiler reports, to be shown only if this planning is the last.
typedef struct {
    problems_t problems;
    arena_t *arena;
    finding_t *findings;
    size_t count;
} report_t;

static void keep_finding(problems_t *problems, bool is_error, const char *key, size_t offset, const char *message) {
    (void)key;
    report_t *self = (report_t *)problems;
    self->findings = arena_grow(self->arena, self->findings, self->count, sizeof *self->findings);
    self->findings[self->count++] =
        (finding_t){.is_error = is_error, .at = offset, .message = arena_string(self->arena, text_of(message))};
}

// An empty message is one that has been printed.
static bool declare_schema(sql_input_t *input, const char *ddl, tocsin_error_t *err) {
    size_t at = 0;
    if ((input->schema = ddl_parse_schema(text_of(ddl), &at, input->arena, err)))
        return true;
    sql_text_complain("--schema", ddl, at, true, err->message);
    err->message[0] = '\0';
    return false;
}

static sql_input_t *find_input(sql_query_t *self, const char *path, tocsin_error_t *err) {
    for (size_t i = 0; i < self->input_count; i++)
        if (strcmp(self->inputs[i]->path, path) == 0)
            return self->inputs[i];
    arena_t *arena = self->arguments->arena;
    sql_input_t *input = ARENA_NEW(arena, sql_input_t, 1);
    if (!sql_input_init(input, self->arguments, path, err))
        return NULL;
    bool is_stdin = sql_input_is_stdin(input);
    self->piped.input = is_stdin ? input : self->piped.input;
    const char *ddl = sql_input_flag(self->arguments, "schema", path);
    bool ok = ddl ? declare_schema(input, ddl, err)
                  : !(input->format->infer || input->format->is_columnar) ||
                        (is_stdin ? sql_stdin_sample_promptly(&self->piped, err) : sql_input_infer_files(input, err));
    if (!ok)
        return NULL;
    self->inputs = arena_grow(arena, self->inputs, self->input_count, sizeof(sql_input_t *));
    return self->inputs[self->input_count++] = input;
}

static const source_spec_t *define_input(sql_query_t *self, const sql_input_t *input, tocsin_error_t *err) {
    flag_problems_t problems = sql_input_problems(err);
    sql_stdin_t *piped = &self->piped;
    const file_source_keys_t file = {.path = input->path};
    bool is_stdin = sql_input_is_stdin(input);
    self->piped_uses += is_stdin;
    source_keys_t keys = {.format = input->format->name,
                          .schema = input->schema ? schema_describe(&self->arena, input->schema) : NULL,
                          .idle = TIME_NEVER,
                          .max_future = TIME_NEVER,
                          .max_record = self->max_record};
    const source_spec_t *spec =
        source_define(&self->arena, is_stdin ? &sql_stdin_source : &file_source,
                      is_stdin ? (const void *)&piped : &file, &keys, &input->keys, &problems.problems);
    if (!spec)
        return NULL;
    // With no event time no row is late, or refused for having none.
    source_spec_t *timeless = arena_copy(&self->arena, spec, sizeof *spec);
    timeless->event_time = -1;
    return timeless;
}

static const source_spec_t *find_table(sql_query_t *self, const char *name, bool is_path, tocsin_error_t *err) {
    if (!is_path && strcmp(name, SQL_ONE_ROW) == 0) {
        flag_problems_t problems = sql_input_problems(err);
        return source_define(&self->arena, &one_row_source, NULL, &(source_keys_t){.idle = TIME_NEVER},
                             &(format_keys_t){0}, &problems.problems);
    }
    if (!is_path && strcasecmp(name, "stdin") != 0) {
        tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                         "there is no table named '%s'; put a path in single quotes, or read FROM stdin", name);
        return NULL;
    }
    bool is_stdin = !is_path || strcmp(name, "/dev/stdin") == 0;
    const sql_input_t *input = find_input(self, is_stdin ? SQL_STDIN : name, err);
    return input ? define_input(self, input, err) : NULL;
}

static const relation_t *find_relation(catalog_t *catalog, const char *name, bool is_path, problems_t *problems,
                                       const char *key, size_t offset) {
    sql_query_t *self = (sql_query_t *)catalog;
    tocsin_error_t err = {0};
    const source_spec_t *spec = find_table(self, name, is_path, &err);
    if (!spec && err.message[0])
        problems_error(problems, key, offset, "%s", err.message);
    if (!spec)
        return NULL;
    relation_t relation = {.schema = spec->schema, .replays = true, .table = spec};
    return arena_copy(&self->arena, &relation, sizeof relation);
}

static bool compile(sql_query_t *self, report_t *report) {
    arena_free(&self->arena);
    self->arena = (arena_t){0};
    *report = (report_t){.problems = {keep_finding}, .arena = &self->arena};
    self->plan = plan_new(&self->arena, "sql");
    self->piped_uses = 0;
    self->piped_node = NULL;
    query_t query = {.sql = self->text.sql, .ttl = TIME_NEVER, .dedup_within = TIME_NEVER, .is_batch = true};
    const relation_t *relation = sql_plan_query(self->plan, "query", arena_copy(&self->arena, &query, sizeof query),
                                                &self->catalog, &report->problems);
    if (!relation)
        return false;
    plan_finish(self->plan);
    self->result = relation->node;
    for (size_t i = 0; i < self->plan->node_count && self->piped_uses == 1; i++) {
        const plan_node_t *node = self->plan->nodes[i];
        if (node->traits & OPERATOR_SOURCE && ((const source_spec_t *)node->config)->config->type == &sql_stdin_source)
            self->piped_node = node;
    }
    return true;
}

static void show(const sql_query_t *self, const report_t *report) {
    for (const finding_t *finding = report->findings; finding && finding < report->findings + report->count; finding++)
        sql_text_complain("query", self->text.typed,
                          finding->at == PROBLEM_WHOLE ? SIZE_MAX : sql_text_locate(&self->text, finding->at),
                          finding->is_error, finding->message);
}

// Whether some row of the node is answered without waiting for the end of input.
static bool answers_early(const plan_node_t *node) {
    if (sort_bare_limit(node) >= 0)
        return true;
    if (node->traits & OPERATOR_KEYED && strcmp(node->op->name, "dedup") != 0)
        return false;
    for (size_t i = 0; i < node->consumer_count; i++)
        if (answers_early(node->consumers[i]))
            return true;
    return !node->consumer_count;
}

// Running it again from the middle of standard input would repeat or forget nothing.
static bool can_restart(const sql_query_t *self) {
    for (size_t i = 0; i < self->plan->node_count; i++) {
        const plan_node_t *node = self->plan->nodes[i];
        if (node != self->piped_node && node->traits & (OPERATOR_KEYED | OPERATOR_SOURCE))
            return false;
    }
    return self->piped_node != NULL;
}

// A query that has to wait for the end of standard input anyway gets a full sample of it.
static bool plan_with_full_sample(sql_query_t *self, report_t *report) {
    sql_stdin_t *piped = &self->piped;
    sql_input_t *input = piped->input;
    if (!input || piped->has_ended || (self->piped_node && (!input->is_partial || answers_early(self->piped_node))))
        return true;
    tocsin_error_t err;
    if (sql_stdin_hold(piped, self->piped_node ? input->sample_limit : SIZE_MAX, &err) &&
        (!input->is_partial || sql_input_infer(input, &piped->held, piped->has_ended, &err)))
        return compile(self, report);
    report->count = 0;
    return problems_error(&report->problems, NULL, PROBLEM_WHOLE, "%s", err.message);
}

static bool read_max_record(sql_query_t *self) {
    const char *size = arguments_value(self->arguments, "max-record");
    self->max_record = DEFAULT_MAX_RECORD;
    if (!size || (size_parse(text_of(size), &self->max_record) && self->max_record > 0 &&
                  self->max_record <= LARGEST_MAX_RECORD))
        return true;
    command_fail(STATUS_USAGE, "--max-record must be a size of at most " SOURCE_RECORD_LIMIT ", not '%s'", size);
    return false;
}

// A flag for a path that the query does not name is a mistake, which would otherwise pass unseen.
static bool check_flag_is_used(const sql_query_t *self, const char *flag) {
    strings_t values = arguments_values(self->arguments, flag);
    for (size_t i = 0; i < values.count; i++) {
        const char *value = values.items[i];
        bool is_used = value[strcspn(value, "=`")] != '=';
        for (size_t j = 0; j < self->input_count && !is_used; j++) {
            const char *chosen = sql_input_flag(self->arguments, flag, self->inputs[j]->path);
            is_used = chosen && (uintptr_t)chosen - (uintptr_t)value <= strlen(value);
        }
        if (!is_used) {
            command_fail(STATUS_USAGE, "--%s %s applies to no input of the query", flag, value);
            return false;
        }
    }
    return true;
}

bool sql_query_prepare(sql_query_t *self, const arguments_t *arguments) {
    *self = (sql_query_t){.catalog = {find_relation},
                          .arguments = arguments,
                          .text = sql_text_new(arguments->operands.items[0], arguments->arena)};
    if (!read_max_record(self))
        return false;
    report_t report;
    bool ok = compile(self, &report) && plan_with_full_sample(self, &report);
    show(self, &report);
    for (size_t i = 0; !ok && i < self->input_count; i++)
        if (self->inputs[i]->is_partial)
            log_write(LOG_LEVEL_INFO, NULL, "the columns of %s were inferred from its start; --schema can name others",
                      sql_input_label(self->inputs[i]));
    self->piped.may_replan = ok && can_restart(self);
    return ok && check_flag_is_used(self, "schema") && check_flag_is_used(self, "format");
}

bool sql_query_adapt(sql_query_t *self, const schema_t *former) {
    report_t report;
    self->piped.has_drifted = false;
    if (compile(self, &report))
        return true;
    log_limited(&self->piped.warnings, LOG_LEVEL_WARNING, NULL,
                "standard input now has the schema \"%s\", which does not suit the query, so it keeps the earlier one",
                schema_describe(&self->arena, self->piped.input->schema));
    self->piped.input->schema = former;
    bool ok = compile(self, &report);
    show(self, &report);
    return ok;
}

void sql_query_free(sql_query_t *self) {
    sql_stdin_free(&self->piped);
    arena_free(&self->arena);
}
