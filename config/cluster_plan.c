#include "config/cluster_plan.h"

#include "config/whereabouts.h"
#include "operators/kafka/cluster/names.h"
#include "operators/kafka/hop/hop.h"
#include "operators/kafka/source/source.h"
#include "operators/relational/order.h"

// A keyed node's two inputs may each gain a sender, a receiver and a reorder.
enum { MOST_NODES_FOR_ONE = 7 };

typedef struct {
    hop_t *hop;
    const plan_node_t *input, *receiver;
} cut_t;

typedef struct {
    topology_t *topology;
    plan_t *plan;
    cluster_spec_t *spec;
    whereabouts_t *all; // By the nodes' new indexes.
    cut_t *cuts;
    size_t cut_count;
} cutter_t;

static problems_t *problems_of(const cutter_t *self, const plan_node_t *node) {
    return &nodes_find(self->topology, node->owner)->section.problems;
}

static whereabouts_t take_source(cutter_t *self, const plan_node_t *source) {
    arena_t *arena = self->plan->arena;
    cluster_spec_t *spec = self->spec;
    kafka_source_facts_t facts = kafka_source_facts(source);
    spec->inputs = arena_grow(arena, spec->inputs, spec->input_count, sizeof *spec->inputs);
    spec->inputs[spec->input_count++] =
        (cluster_input_t){source->owner, facts.kafka, facts.topics, facts.key.count > 0};

    if (facts.has_outage_after)
        problems_error(problems_of(self, source), "outage_after", PROBLEM_WHOLE,
                       "'outage_after' does not go with [cluster]: no member sees the whole source, and one quiet "
                       "partition would stop time for all");

    int *columns = ARENA_NEW(arena, int, facts.key.count + 1);
    columns_t keys = {columns, facts.key.count};
    for (size_t i = 0; i < facts.key.count; i++) {
        columns[i] = node_find_column(nodes_find(self->topology, source->owner), "key", facts.key.items[i],
                                      source->schema, "the source");
        keys.count = columns[i] < 0 ? 0 : keys.count;
    }
    bool *may_differ = ARENA_NEW(arena, bool, source->schema->field_count + 1);
    int arrival = type_find_field(source->schema, TEXT("_arrival"));
    if (arrival >= 0)
        may_differ[arrival] = true;
    return (whereabouts_t){
        .scatter = keys.count ? SCATTERED_BY_SOURCE : SCATTERED,
        .keys = traces_of(arena, source->schema, keys),
        .label = arena_printf(arena, "the source's key (%s)", columns_describe(arena, source->schema, keys)),
        .feed = self->plan->chain ? source : NULL,
        .may_differ = may_differ,
        .idle_lag = facts.idle_lag,
    };
}

static const cut_t *add_cut(cutter_t *self, const char *owner, const char *topic, const plan_input_t *input) {
    arena_t *arena = self->plan->arena;
    const schema_t *schema = input->from->schema;
    const whereabouts_t *before = &self->all[input->from->index];
    hop_t *hop = ARENA_NEW(arena, hop_t, 1);
    *hop = (hop_t){.cluster = self->spec,
                   .topic = topic,
                   .schema = schema,
                   .keys = input->keys,
                   .carried = ARENA_NEW(arena, bool, schema->field_count + 1),
                   .feed = before->feed,
                   .idle_lag = before->idle_lag};
    // A replay must send a row to the same partition, or that would not know it.
    for (size_t i = 0; hop->feed && i < input->keys.count; i++)
        hop->feed = before->may_differ[input->keys.indexes[i]] ? NULL : hop->feed;

    const plan_node_t *receiver = hop_plan(self->plan, owner, input->from, hop);
    self->all[receiver->index] = (whereabouts_t){
        .scatter = input->keys.count ? SCATTERED_BY_HOP : GATHERED,
        .keys = traces_of(arena, schema, input->keys),
        .label = arena_printf(arena, "topic %s", hop->topic),
        .idle_lag = hop->idle_lag,
    };
    self->cuts = arena_grow(arena, self->cuts, self->cut_count, sizeof *self->cuts);
    self->cuts[self->cut_count] = (cut_t){hop, input->from, receiver};
    return &self->cuts[self->cut_count++];
}

// A topic is named after the step that reads it, so that it lasts as long as that step's state. Rules that read another
// node's rows as they are share one, named after that node.
static const cut_t *find_or_add_cut(cutter_t *self, const plan_node_t *node, size_t port) {
    arena_t *arena = self->plan->arena;
    const plan_input_t *input = &node->inputs[port];
    const node_t *owner = nodes_find(self->topology, node->owner);
    bool shares = owner->kind != &query_kind && section_find(&owner->section, "from") &&
                  strcmp(input->from->owner, node->owner) != 0;
    const char *step = shares ? input->from->owner : node->name;
    if (node->input_count > 1)
        step = arena_printf(arena, "%s/%s", step, port ? "right" : "left");
    const char *keys = columns_describe(arena, input->from->schema, input->keys);
    const char *topic = arena_printf(arena, "%s.%s", self->spec->group, cluster_hop_name(arena, step, keys));
    for (size_t i = 0; i < self->cut_count; i++)
        if (strcmp(self->cuts[i].hop->topic, topic) == 0)
            return &self->cuts[i];
    return add_cut(self, shares ? input->from->owner : node->owner, topic, input);
}

// Partitions race into the topic, so the order that one process would have had is made again behind it.
static void restore_order(cutter_t *self, plan_node_t *node, size_t port, const cut_t *cut) {
    arena_t *arena = self->plan->arena;
    plan_input_t *input = &node->inputs[port];
    traces_t ties = self->all[cut->input->index].ties;
    columns_t tie_columns = traces_columns(arena, cut->hop->schema, ties);
    for (size_t i = 0; i < tie_columns.count; i++)
        cut->hop->carried[tie_columns.indexes[i]] = true;
    plan_node_t *reorder = reorder_plan_with_ties(self->plan, node->owner, input->from, tie_columns);
    reorder->name = arena_printf(arena, "%s.order%s", node->name, port ? "2" : "");
    reorder->inputs->reads = cut->hop->carried;
    self->all[reorder->index] = whereabouts_after(arena, reorder, self->all);
    self->all[reorder->index].ties = ties;
    input->from = reorder;
}

static void cut_input(cutter_t *self, plan_node_t *node, size_t port) {
    plan_input_t *input = &node->inputs[port];
    const schema_t *schema = input->from->schema;
    const cut_t *cut = find_or_add_cut(self, node, port);
    for (size_t column = 0; column < schema->field_count; column++)
        cut->hop->carried[column] |= input->reads ? input->reads[column] : !schema->fields[column].hidden;
    for (size_t i = 0; i < input->keys.count; i++)
        cut->hop->carried[input->keys.indexes[i]] = true;
    input->from = cut->receiver;
    if (self->all[cut->input->index].is_in_order && node->traits & OPERATOR_MINDS_ORDER)
        restore_order(self, node, port, cut);
    else if (strcmp(node->op->name, "over") == 0)
        problems_warning(problems_of(self, node), "sql", PROBLEM_WHOLE,
                         "in a cluster OVER gets a key's rows from several partitions, far out of order after a "
                         "failover or in a backlog, and may then count too few; declare the source's `key`, or set "
                         "`ordered = true`");
}

// State lies where its rows are sent, so an edit that sends them elsewhere must not keep it.
static void sign(cutter_t *self, plan_node_t *node) {
    arena_t *arena = self->plan->arena;
    const whereabouts_t *first = &self->all[node->inputs->from->index];
    if (first->scatter == OWN)
        return;
    node->placing = first->scatter == GATHERED                        ? PLACING_FIRST
                    : whereabouts_are_hashed(node->inputs, self->all) ? PLACING_BY_KEY
                                                                      : PLACING_ANYWHERE;
    for (size_t port = 0; port < node->input_count; port++) {
        const char *label = self->all[node->inputs[port].from->index].label;
        if (node->signature)
            node->signature = arena_printf(arena, "%s; placed by %s", node->signature, label);
        if (node->core)
            node->core = arena_printf(arena, "%s; placed by %s", node->core, label);
    }
}

static void place_keyed(cutter_t *self, plan_node_t *node) {
    bool suits = whereabouts_suit(node, self->all);
    for (size_t port = 0; !suits && port < node->input_count; port++) {
        if (self->all[node->inputs[port].from->index].scatter >= OWN) {
            problems_error(problems_of(self, node), NULL, PROBLEM_WHOLE,
                           "in a cluster each partition has a _health and a _dead_letters of its own, so a step "
                           "that keeps state cannot read them together with other streams");
            return;
        }
    }
    for (size_t port = 0; !suits && port < node->input_count; port++)
        if (!whereabouts_are_hashed(&node->inputs[port], self->all))
            cut_input(self, node, port);
    sign(self, node);
}

static void take_node(cutter_t *self, plan_node_t *node) {
    plan_t *plan = self->plan;
    if ((node->traits & (OPERATOR_KEYED | OPERATOR_RUNS_ANYWHERE)) == OPERATOR_KEYED)
        place_keyed(self, node);
    plan_append(plan, node);
    if (node->traits & (OPERATOR_ATTENDANT | OPERATOR_OWN_TIME))
        self->all[node->index] = (whereabouts_t){.scatter = OWN};
    else if (node->traits & OPERATOR_SOURCE)
        self->all[node->index] = take_source(self, node);
    else if (node->input_count == 0)
        self->all[node->index] = (whereabouts_t){.scatter = SCATTERED};
    else if (node->schema)
        self->all[node->index] = whereabouts_after(plan->arena, node, self->all);
}

// Rows that no source brings, such as those of VALUES, would be made once in each partition.
static void refuse_constant_rows(const cutter_t *self, const plan_node_t *node) {
    if (node->input_count == 0 && !(node->traits & (OPERATOR_SOURCE | OPERATOR_OWN_TIME)))
        problems_error(problems_of(self, node), NULL, PROBLEM_WHOLE,
                       "in a cluster every stream comes from Kafka, and this one reads no source");
}

void cluster_plan_cut(topology_t *topology) {
    plan_t *plan = topology->plan;
    plan_node_t **nodes = plan->nodes;
    size_t count = plan->node_count;
    cutter_t self = {.topology = topology,
                     .plan = plan,
                     .spec = plan->cluster,
                     .all = ARENA_NEW(plan->arena, whereabouts_t, count * MOST_NODES_FOR_ONE + 1)};
    plan_add_topic(plan, (plan_topic_t){self.spec->changelog, "changelog", "state and positions, compacted"});
    plan->nodes = NULL;
    plan->node_count = 0;
    for (size_t i = 0; i < count; i++) {
        refuse_constant_rows(&self, nodes[i]);
        take_node(&self, nodes[i]);
    }
    const char **topics = ARENA_NEW(plan->arena, const char *, self.cut_count + 1);
    for (size_t i = 0; i < self.cut_count; i++)
        topics[i] = self.cuts[i].hop->topic;
    self.spec->hops = (strings_t){topics, self.cut_count};
}
