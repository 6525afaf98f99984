#include "tools/lib/inspection.h"

static const exhibit_t *exhibit_of(const plan_node_t *node, arena_t *arena) {
    return node->op->exhibit ? node->op->exhibit(node, arena) : NULL;
}

static const char *list_add(arena_t *arena, const char *list, const char *name) {
    return list ? arena_printf(arena, "%s, %s", list, name) : name;
}

// The steps that keep state, of `owner` but for `except`; or with no owner, the nodes that have any. NULL if none do.
static const char *list_stateful(const plan_t *plan, const char *owner, const plan_node_t *except, arena_t *arena) {
    const char *list = NULL, *last = "";
    for (size_t i = 0; i < plan->node_count; i++) {
        const plan_node_t *node = plan->nodes[i];
        bool is_listed = owner ? strcmp(node->owner, owner) == 0 && node != except : strcmp(node->owner, last) != 0;
        if (is_listed && exhibit_of(node, arena)) {
            list = list_add(arena, list, owner ? node->name : node->owner);
            last = node->owner;
        }
    }
    return list;
}

// The one that is named; or else the last aggregate, OVER or alert; or else the last.
static void choose_step(inspection_t *self, const plan_t *plan, const char *owner, const char *name, arena_t *arena) {
    for (size_t i = 0; i < plan->node_count; i++) {
        const plan_node_t *node = plan->nodes[i];
        if (strcmp(node->owner, owner) != 0 || (name && strcasecmp(node->name, name) != 0))
            continue;
        const exhibit_t *exhibit = exhibit_of(node, arena);
        if (exhibit && (!self->exhibit || exhibit->is_main || !self->exhibit->is_main)) {
            self->step = node;
            self->exhibit = exhibit;
        }
    }
}

// Follows the step's rows to the node's result, unless something on the way does more than pick columns and rows.
static void find_selects(inspection_t *self, arena_t *arena) {
    const plan_node_t *node = self->step;
    size_t count = 0;
    while (!node->is_result) {
        const plan_node_t *next = node->consumer_count == 1 ? node->consumers[0] : NULL;
        const select_spec_t *select = next ? select_spec_of(next) : NULL;
        if (!select && (!next || next->input_count != 1 || next->schema != node->schema))
            return;
        if (select) {
            self->selects = arena_grow(arena, self->selects, count, sizeof(const select_spec_t *));
            self->selects[count++] = select;
        }
        node = next;
    }
    self->select_count = count;
    self->view.schema = node->schema;
}

static void refuse(const plan_t *plan, const char *name, const char *owner, arena_t *arena, tocsin_error_t *err) {
    const char *steps = owner ? list_stateful(plan, owner, NULL, arena) : NULL;
    const char *others = steps ? steps : list_stateful(plan, NULL, NULL, arena);
    tocsin_error_set(err, TOCSIN_ERROR_USAGE, "'%.200s' keeps no state that can be shown as rows; %s%s", name,
                     others ? "these do: " : "no node of this job does", others ? others : "");
}

static bool is_built_in(const char *name) {
    const char *const *known = builtin_stream_names;
    while (*known && strcasecmp(*known, name) != 0)
        known++;
    return *known != NULL;
}

inspection_t *inspection_new(const topology_t *topology, const view_request_t *request, arena_t *arena,
                             tocsin_error_t *err) {
    const plan_t *plan = topology->plan;
    const char *name = request->node;
    size_t owner_size = strcspn(name, "/");
    const char *owner = arena_string(arena, (text_t){name, owner_size});
    const node_t *node = view_find_node(topology, owner, err);
    if (!node && !is_built_in(owner))
        return NULL;
    inspection_t *self = ARENA_NEW(arena, inspection_t, 1);
    bool names_step = name[owner_size] != '\0';
    if (node)
        choose_step(self, plan, node->name, names_step ? name : NULL, arena);
    if (!self->step) {
        refuse(plan, name, node ? node->name : NULL, arena, err);
        return NULL;
    }
    self->view.request = request;
    self->view.schema = self->exhibit->schema;
    self->view.extensions = plan->extensions;
    if (!names_step && self->exhibit->is_output)
        find_selects(self, arena);
    if (!names_step)
        self->others = list_stateful(plan, self->step->owner, self->step, arena);
    return view_compile(&self->view, arena, err) ? self : NULL;
}

// A HAVING may be all that keeps a column from failing, and the group is still worth seeing.
static const value_t *project(inspector_t *self, const select_spec_t *select, const value_t *row) {
    const schema_t *schema = select->schema;
    value_t *made = ARENA_NEW(&self->showing.scratch, value_t, schema->field_count);
    for (size_t i = 0; i < schema->field_count; i++) {
        eval_begin(&self->eval, row, context_now(self->context));
        value_t value = expr_run(select->columns[i], &self->eval);
        if (self->eval.failed)
            viewer_complain(&self->viewer, &self->inspection->view, VIEW_COLUMN_FAILS, self->eval.error);
        made[i] = self->eval.failed ? VALUE_NULL : value_copy(schema->fields[i].type, value, &self->showing.scratch);
    }
    return made;
}

static void take(showing_t *showing, const schema_t *schema, const value_t *row) {
    inspector_t *self = (inspector_t *)showing;
    inspection_t *inspection = self->inspection;
    for (size_t i = 0; i < inspection->select_count; i++) {
        row = project(self, inspection->selects[i], row);
        schema = inspection->selects[i]->schema;
    }
    if (viewer_wants(&self->viewer, &inspection->view, row, context_now(self->context)))
        viewer_show(&self->viewer, &inspection->view, schema, row);
}

static void skip(showing_t *showing, const char *why) {
    inspector_t *self = (inspector_t *)showing;
    viewer_complain(&self->viewer, &self->inspection->view, VIEW_ROW_FAILS, why);
}

void inspector_init(inspector_t *self, inspection_t *inspection, context_t *context,
                    void (*send)(void *owner, text_t item), void *owner) {
    *self = (inspector_t){.inspection = inspection, .context = context, .viewer = {.send = send, .owner = owner}};
    showing_init(&self->showing, inspection->exhibit);
    self->showing.take = take;
    self->showing.skip = skip;
    if (inspection->others && !atomic_exchange(&inspection->has_named_others, true))
        viewer_note(&self->viewer, "showing %s; in place of the node, name any of: %s", inspection->step->name,
                    inspection->others);
}

void inspector_free(inspector_t *self) {
    showing_free(&self->showing);
    viewer_free(&self->viewer);
    eval_free(&self->eval);
}

bool inspector_step(inspector_t *self) {
    inspection_t *inspection = self->inspection;
    return !view_is_full(&inspection->view) && showing_step(&self->showing, inspection->exhibit, self->context);
}
