// A node's `from`: one stream, or the union of several with one schema. And the columns that its keys name.
#include "config/node.h"
#include "operators/alerts/alert.h"
#include "operators/relational/select.h"
#include "runtime/text/suggest.h"
#include "runtime/time/clock.h"

// Puts a problem at one name of the list.
typedef struct {
    problems_t problems;
    section_t *section;
    toml_t *value;
} entry_t;

static void report_at_entry(problems_t *problems, bool is_error, const char *key, size_t offset, const char *message) {
    entry_t *self = (entry_t *)problems;
    (void)is_error, (void)key, (void)offset;
    section_refuse(self->section, self->value, PROBLEM_WHOLE, "%s", message);
}

static const char *describe_column(arena_t *arena, const schema_t *schema, size_t index) {
    if (index >= schema->field_count)
        return "missing";
    return arena_printf(arena, "%s %s", schema->fields[index].name, type_name(schema->fields[index].type, arena));
}

static bool check_schema(entry_t *entry, const char *name, const relation_t *input, const char *first_name,
                         const relation_t *first) {
    arena_t *arena = entry->section->document->arena;
    const schema_t *own = schema_without_hidden(arena, input->schema),
                   *expected = schema_without_hidden(arena, first->schema);
    if (type_equal(own, expected))
        return true;
    size_t at = 0;
    while (at < own->field_count && at < expected->field_count &&
           strcasecmp(own->fields[at].name, expected->fields[at].name) == 0 &&
           type_equal(own->fields[at].type, expected->fields[at].type))
        at++;
    return problems_error(&entry->problems, NULL, PROBLEM_WHOLE,
                          "the nodes in 'from' need one schema, but column %zu is %s in '%s' and %s in '%s'", at + 1,
                          describe_column(arena, expected, at), first_name, describe_column(arena, own, at), name);
}

static const relation_t *read_entry(node_t *self, strings_t names, const relation_t *const *earlier, size_t index) {
    toml_t *from = section_find(&self->section, "from");
    entry_t entry = {{report_at_entry}, &self->section, from->kind == TOML_ARRAY ? &from->items[index] : from};
    const char *name = names.items[index];
    const relation_t *input = node_find_input(self, name, &entry.problems, "from", PROBLEM_WHOLE);
    if (!input)
        return NULL;
    bool ok = input->node || problems_error(&entry.problems, NULL, PROBLEM_WHOLE,
                                            "'%s' is a table, not a stream; join it to one in a query", name);
    for (size_t i = 0; i < index && ok; i++)
        if (earlier[i] == input)
            ok = problems_error(&entry.problems, NULL, PROBLEM_WHOLE, "'%s' is listed twice", name);
    // One that is not an alert has the schema of all the others, and stands for them.
    for (size_t i = 0; i < index && ok; i++) {
        if (earlier[i] && !(input->is_alerts && earlier[i]->is_alerts))
            ok = check_schema(&entry, name, input, names.items[i], earlier[i]);
        if (earlier[i] && !earlier[i]->is_alerts)
            break;
    }
    return ok ? input : NULL;
}

// Hidden columns differ from one type of source to another, so they are left out of a union. Clears the items of
// `is_event_time` for the columns that are not this input's time.
static const plan_node_t *drop_hidden(node_t *self, const relation_t *input, const schema_t *schema,
                                      bool *is_event_time) {
    arena_t *arena = self->plan->arena;
    const expr_t **columns = ARENA_NEW(arena, const expr_t *, schema->field_count + 1);
    for (size_t i = 0, kept = 0; i < input->schema->field_count; i++) {
        const field_t *field = &input->schema->fields[i];
        if (field->hidden)
            continue;
        is_event_time[kept] &= input->is_event_time && input->is_event_time[i];
        columns[kept++] = expr_column(arena, (int)i, field->type, field->name);
    }
    if (input->schema->field_count == schema->field_count)
        return input->node;
    select_spec_t *spec = ARENA_NEW(arena, select_spec_t, 1);
    *spec = (select_spec_t){.columns = columns, .schema = schema};
    return select_plan(self->plan, self->name, input->node, spec);
}

static const relation_t *unite(node_t *self, const relation_t *const *inputs, size_t count) {
    arena_t *arena = self->plan->arena;
    const schema_t *schema = schema_without_hidden(arena, inputs[0]->schema);
    bool *is_event_time = ARENA_NEW(arena, bool, schema->field_count + 1);
    for (size_t i = 0; i < schema->field_count; i++)
        is_event_time[i] = true;
    relation_t *all = arena_copy(arena, inputs[0], sizeof *all);
    const plan_node_t **nodes = ARENA_NEW(arena, const plan_node_t *, count);
    for (size_t i = 0; i < count; i++) {
        const relation_t *input = inputs[i];
        nodes[i] = drop_hidden(self, input, schema, is_event_time);
        all->mode = all->mode == input->mode ? all->mode : OUTPUT_UPDATE;
        all->window_size = time_max(all->window_size, input->window_size);
        all->time_is_arrival |= input->time_is_arrival;
        all->is_live |= input->is_live;
        all->replays &= input->replays;
        all->is_alerts &= input->is_alerts;
    }
    all->schema = schema;
    all->time_roles = NULL;
    all->view = NULL;
    all->is_event_time = is_event_time;
    all->node = union_plan(self->plan, self->name, nodes, count, schema);
    return all;
}

// Alerts on different inputs differ only in the type of `row`, which then becomes JSON text.
static void flatten_alerts(node_t *self, const relation_t **inputs, size_t count) {
    bool differ = false;
    for (size_t i = 0; i < count; i++) {
        if (!inputs[i]->is_alerts)
            return;
        differ |= !type_equal(inputs[i]->schema, inputs[0]->schema);
    }
    for (size_t i = 0; i < count && differ; i++) {
        relation_t *flat = arena_copy(self->plan->arena, inputs[i], sizeof *flat);
        flat->node = alert_flatten_plan(self->plan, self->name, flat->node);
        flat->schema = flat->node->schema;
        inputs[i] = flat;
    }
}

const relation_t *node_read_from(node_t *self, strings_t names) {
    const relation_t **inputs = ARENA_NEW(self->plan->arena, const relation_t *, names.count + 1);
    bool ok = names.count > 0;
    for (size_t i = 0; i < names.count; i++)
        ok &= (inputs[i] = read_entry(self, names, inputs, i)) != NULL;
    if (!ok)
        return NULL;
    flatten_alerts(self, inputs, names.count);
    return names.count == 1 ? inputs[0] : unite(self, inputs, names.count);
}

int node_find_column(node_t *self, const char *key, const char *name, const schema_t *schema, const char *holder) {
    int column = type_find_field(schema, text_of(name));
    if (column >= 0)
        return column;
    suggestion_t suggestion = {.typed = text_of(name)};
    for (size_t i = 0; i < schema->field_count; i++)
        suggestion_offer(&suggestion, schema->fields[i].name);
    const char *hint =
        suggestion.nearest ? arena_printf(self->plan->arena, "; did you mean '%s'?", suggestion.nearest) : "";
    problems_error(&self->section.problems, key, PROBLEM_WHOLE, "%s has no column '%s'%s", holder, name, hint);
    return -1;
}

bool node_read_by(node_t *self, strings_t names, const schema_t *input, columns_t *by) {
    int *columns = ARENA_NEW(self->plan->arena, int, names.count);
    *by = (columns_t){columns, names.count};
    for (size_t i = 0; i < names.count; i++) {
        if ((columns[i] = node_find_column(self, "by", names.items[i], input, "the input")) < 0)
            return false;
        for (size_t j = 0; j < i; j++)
            if (columns[j] == columns[i])
                return problems_error(&self->section.problems, "by", PROBLEM_WHOLE, "'%s' is listed twice",
                                      names.items[i]);
    }
    return true;
}
