// Checks the keys of a Parquet or Delta sink, and adds its node.
#include "operators/lake/companion.h"
#include "operators/lake/delta/columns.h"
#include "operators/lake/delta/table.h"
#include "operators/lake/sink/partition.h"
#include "operators/lake/sink/sink.h"
#include "operators/lake/source/lake.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <sys/stat.h>

enum { DEFAULT_ROLL_SIZE = 64 << 20, DEFAULT_MAX_PENDING = 1 << 30 };

bool lake_keys_refuse(const lake_keys_t *keys, problems_t *problems) {
    const char *set[] = {
        keys->partition_by.count ? "partition_by" : NULL,
        keys->roll_size != OPTION_UNSET ? "roll_size" : NULL,
        keys->roll_after != OPTION_UNSET ? "roll_after" : NULL,
        keys->max_pending != OPTION_UNSET ? "max_pending" : NULL,
    };
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(set); i++)
        if (set[i])
            ok =
                problems_error(problems, set[i], PROBLEM_WHOLE, "'%s' needs format = \"parquet\" or \"delta\"", set[i]);
    return ok;
}

static bool check_place(const plan_t *plan, const sink_request_t *request, const char *folder, problems_t *problems) {
    if (plan->cluster)
        return problems_error(problems, "format", PROBLEM_WHOLE,
                              "in a cluster a sink cannot write Parquet or Delta, as the rows that wait on one "
                              "member's disk could not follow their partition; write them to a kafka sink, and "
                              "archive that topic with a job of its own");
    if (request->takes_tables && request->input->input_count > 1)
        return problems_error(problems, "from", PROBLEM_WHOLE,
                              "a query in complete mode replaces the whole table, so it needs a sink to itself");
    if (strstr(folder, "://"))
        return problems_error(problems, "path", PROBLEM_WHOLE,
                              "Parquet and Delta are written to a local folder, and this is a URL");
    struct stat status;
    return stat(folder, &status) != 0 || S_ISDIR(status.st_mode) ||
           problems_error(problems, "path", PROBLEM_WHOLE,
                          "Parquet and Delta are written to a folder, and %s is a file", folder);
}

// Readers of a table see only the files that its log lists, and a vacuum deletes the rest.
static void warn_of_mixing(const char *folder, bool is_delta, problems_t *problems) {
    bool is_table = delta_is_table(folder);
    if (!is_delta && is_table)
        problems_warning(problems, "format", PROBLEM_WHOLE,
                         "%s is a Delta table, whose readers will not see plain Parquet files, and a vacuum would "
                         "delete them; set format = \"delta\", or another path",
                         folder);
    else if (is_delta && !is_table && lake_holds_parquet(folder))
        problems_warning(problems, "format", PROBLEM_WHOLE,
                         "%s holds Parquet files that a new Delta table there will not list, and a vacuum would "
                         "delete them; set another path, or convert them first",
                         folder);
}

// Rows that no table could take would stay in the spool for good.
static bool check_columns(const lake_target_t *target, tocsin_error_t *err) {
    buffer_t spelt = {0};
    bool ok = parquet_check_schema(target->schema, err) &&
              (!target->is_delta || delta_columns_merge((json_t){0}, target->schema, &spelt, &(bool){false}, err));
    buffer_free(&spelt);
    return ok;
}

static int64_t or_default(int64_t value, int64_t fallback) {
    return value == OPTION_UNSET ? fallback : value;
}

static const char *describe(arena_t *arena, const lake_sink_spec_t *spec) {
    const lake_target_t *target = &spec->target;
    buffer_t out = {0};
    buffer_printf(&out, "folder %s as %s", target->folder, target->is_delta ? "delta" : "parquet");
    for (size_t i = 0; i < target->partition_by.count; i++)
        buffer_printf(&out, "%s%s", i ? "/" : " by ", target->partition_by.items[i]);
    if (spec->replaces)
        buffer_append_string(&out, ", replaced by each table");
    else
        buffer_printf(&out, ", rolled at %s or %s", size_label(spec->roll_size).text,
                      duration_label(spec->roll_after).text);
    return arena_take_string(arena, &out);
}

plan_node_t *lake_sink_plan(plan_t *plan, const sink_request_t *request, const char *folder, bool is_delta,
                            const lake_keys_t *keys, problems_t *problems) {
    if (!check_place(plan, request, folder, problems))
        return NULL;
    lake_sink_spec_t *spec = ARENA_NEW(plan->arena, lake_sink_spec_t, 1);
    *spec = (lake_sink_spec_t){
        .target = {folder, is_delta, .schema = schema_without_hidden(plan->arena, request->input->schema)},
        .replaces = request->takes_tables,
        .roll_after = or_default(keys->roll_after, MINUTE),
        .max_pending = or_default(keys->max_pending, DEFAULT_MAX_PENDING),
    };
    // One segment fills while another is published.
    spec->roll_size = time_min(or_default(keys->roll_size, DEFAULT_ROLL_SIZE), spec->max_pending / 2);

    tocsin_error_t err;
    const char *culprit = NULL;
    if (!partition_choose(&spec->target, keys->partition_by, plan->arena, &err))
        culprit = "partition_by";
    else if (!check_columns(&spec->target, &err))
        culprit = "from";
    else if (!companion_check(&err))
        culprit = "format";
    if (culprit) {
        problems_error(problems, culprit, PROBLEM_WHOLE, "%s", err.message);
        return NULL;
    }
    warn_of_mixing(folder, is_delta, problems);
    plan_node_t *node = plan_add(plan, request->name, &lake_sink_operator, spec, NULL);
    plan_connect(plan, node, request->input);
    node->is_result = true;
    node->signature = "spooled rows";
    node->needs_reopening = spec->replaces; // Its input's mode is no part of its identity.
    node->detail = describe(plan->arena, spec);
    return node;
}
