#include "runtime/plan.h"

#include "runtime/memory.h"

#include <stdlib.h>

static const field_t dead_letter_fields[] = {
    {.name = "ts", .type = &type_timestamp},    {.name = "node", .type = &type_string},
    {.name = "reason", .type = &type_string},   {.name = "error", .type = &type_string},
    {.name = "position", .type = &type_string}, {.name = "raw", .type = &type_string},
};

const schema_t dead_letter_schema = {
    .kind = TYPE_STRUCT, .fields = dead_letter_fields, .field_count = COUNT_OF(dead_letter_fields)};

plan_t *plan_new(arena_t *arena, const char *name) {
    plan_t *self = ARENA_NEW(arena, plan_t, 1);
    *self = (plan_t){.arena = arena,
                     .name = name,
                     .parallelism = 1,
                     .chain = true,
                     .checkpoint_interval = SECOND,
                     .drain_timeout = 10 * SECOND};
    return self;
}

static const char *unique_name(const plan_t *self, const char *owner, const operator_t *op) {
    size_t earlier = 0;
    for (size_t i = 0; i < self->node_count; i++)
        earlier += strcmp(self->nodes[i]->owner, owner) == 0 && strcmp(self->nodes[i]->op->name, op->name) == 0;
    return earlier ? arena_printf(self->arena, "%s/%s%zu", owner, op->name, earlier + 1)
                   : arena_printf(self->arena, "%s/%s", owner, op->name);
}

plan_node_t *plan_add(plan_t *self, const char *owner, const operator_t *op, const void *config,
                      const schema_t *schema) {
    plan_node_t *node = ARENA_NEW(self->arena, plan_node_t, 1);
    *node = (plan_node_t){.op = op,
                          .config = config,
                          .traits = op->traits,
                          .owner = owner,
                          .name = unique_name(self, owner, op),
                          .schema = schema};
    plan_append(self, node);
    return node;
}

void plan_append(plan_t *self, plan_node_t *node) {
    node->index = self->node_count;
    self->nodes = arena_grow(self->arena, self->nodes, self->node_count, sizeof *self->nodes);
    self->nodes[self->node_count++] = node;
}

plan_input_t *plan_connect(plan_t *self, plan_node_t *node, const plan_node_t *from) {
    node->inputs = arena_grow(self->arena, node->inputs, node->input_count, sizeof *node->inputs);
    node->inputs[node->input_count] = (plan_input_t){.from = from};
    return &node->inputs[node->input_count++];
}

void plan_add_topic(plan_t *self, plan_topic_t topic) {
    self->topics = arena_grow(self->arena, self->topics, self->topic_count, sizeof topic);
    self->topics[self->topic_count++] = topic;
}

const int *plan_copy_leading(plan_t *self, size_t count, const schema_t *schema) {
    int *copies = ARENA_NEW(self->arena, int, schema->field_count);
    for (size_t i = 0; i < schema->field_count; i++)
        copies[i] = i < count ? (int)i : -1;
    return copies;
}

void plan_mark_downstream(const plan_t *self, const plan_node_t *node, bool *reached) {
    for (size_t i = 0; i < node->consumer_count; i++) {
        const plan_node_t *consumer = node->consumers[i];
        if (!reached[consumer->index]) {
            reached[consumer->index] = true;
            plan_mark_downstream(self, consumer, reached);
        }
    }
}

// Nodes are added after their inputs, so only the dead letters and what reads them have to move, to the end.
static void connect_dead_letters(plan_t *self) {
    bool *is_late = memory_zalloc(self->node_count, sizeof *is_late);
    plan_mark_downstream(self, self->dead_letters, is_late);
    is_late[self->dead_letters->index] = true;

    plan_node_t **ordered = ARENA_NEW(self->arena, plan_node_t *, self->node_count);
    size_t count = 0;
    for (size_t i = 0; i < self->node_count; i++)
        if (!is_late[i]) {
            ordered[count++] = self->nodes[i];
            plan_connect(self, self->dead_letters, self->nodes[i])->rejects = true;
        }
    for (size_t i = 0; i < self->node_count; i++)
        if (is_late[i])
            ordered[count++] = self->nodes[i];
    for (size_t i = 0; i < count; i++) {
        self->nodes[i] = ordered[i];
        self->nodes[i]->index = i;
    }
    free(is_late);
}

static void list_consumers(plan_t *self) {
    for (size_t i = 0; i < self->node_count; i++)
        self->nodes[i]->consumer_count = 0;
    for (size_t i = 0; i < self->node_count; i++) {
        const plan_node_t *node = self->nodes[i];
        for (size_t port = 0; port < node->input_count; port++) {
            if (node->inputs[port].rejects)
                continue;
            plan_node_t *from = self->nodes[node->inputs[port].from->index];
            from->consumers = arena_grow(self->arena, from->consumers, from->consumer_count, sizeof *from->consumers);
            from->consumers[from->consumer_count++] = node;
        }
    }
}

static void trace_time(plan_t *self) {
    for (size_t i = self->node_count; i-- > 0;) {
        plan_node_t *node = self->nodes[i];
        node->leads_to_time = node->traits & OPERATOR_KEYED || node->op->hold;
        for (size_t c = 0; c < node->consumer_count; c++) {
            node->leads_to_time |= node->consumers[c]->leads_to_time;
            node->leads_to_meeting |= node->consumers[c]->leads_to_meeting;
        }
        node->leads_to_meeting |= node->leads_to_time && node->input_count > 1;
    }
}

static int compare_owners(const void *left, const void *right) {
    const plan_node_t *one = *(const plan_node_t *const *)left, *other = *(const plan_node_t *const *)right;
    int order = strcasecmp(one->owner, other->owner);
    return order ? order : (one->index > other->index) - (one->index < other->index);
}

static void sort_by_owner(plan_t *self) {
    self->by_owner = ARENA_NEW(self->arena, const plan_node_t *, self->node_count + 1);
    for (size_t i = 0; i < self->node_count; i++)
        self->by_owner[i] = self->nodes[i];
    qsort(self->by_owner, self->node_count, sizeof(plan_node_t *), compare_owners);
}

void plan_finish(plan_t *self) {
    list_consumers(self);
    if (self->dead_letters) {
        connect_dead_letters(self);
        list_consumers(self);
    }
    trace_time(self);
    sort_by_owner(self);
}

bool plan_column_is_read(const plan_node_t *node, size_t column) {
    bool is_visible = !node->schema->fields[column].hidden;
    // With no consumer its rows go to an outlet, as a reference table's do.
    if (node->consumer_count == 0)
        return is_visible;
    for (size_t i = 0; i < node->consumer_count; i++)
        for (size_t port = 0; port < node->consumers[i]->input_count; port++) {
            const plan_input_t *input = &node->consumers[i]->inputs[port];
            if (input->from == node && !input->rejects && (input->reads ? input->reads[column] : is_visible))
                return true;
        }
    return false;
}

plan_parts_t plan_parts_of(const plan_t *self, const char *owner) {
    size_t first = 0, end = self->node_count;
    while (first < end) {
        size_t middle = first + (end - first) / 2;
        if (strcasecmp(self->by_owner[middle]->owner, owner) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    while (end < self->node_count && strcasecmp(self->by_owner[end]->owner, owner) == 0)
        end++;
    return (plan_parts_t){self->by_owner + first, end - first};
}

const plan_node_t *plan_find_result(const plan_t *self, const char *owner) {
    plan_parts_t parts = plan_parts_of(self, owner);
    for (size_t i = parts.count; i-- > 0;) {
        const plan_node_t *node = parts.items[i];
        if (node->is_result || (node->traits & (OPERATOR_SINK | OPERATOR_RELAYS)) == OPERATOR_SINK)
            return node;
    }
    return NULL;
}

const plan_node_t *plan_find_node(const plan_t *self, const char *name) {
    for (size_t i = 0; i < self->node_count; i++)
        if (strcmp(self->nodes[i]->name, name) == 0)
            return self->nodes[i];
    return NULL;
}
