// Gathers the answer: from the instance that has the key, and then from the sinks that its last firing went to.
#include "tools/lib/served/why.h"

#include "operators/delivery/delivery.h"
#include "tools/lib/requests.h"
#include "tools/lib/served/coverage.h"
#include "tools/lib/served/phrases.h"
#include "tools/lib/served/selection.h"

typedef struct {
    dossier_t dossier;
    int merit; // 0 if the instance has neither spelling.
    size_t partition;
} finding_t;

// A key that is known beats one that is not, and then the spelling that was given wins.
static visit_status_t step_alert(visit_t *visit) {
    const why_t *self = visit->shared;
    finding_t *finding = visit->own;
    const shard_t *shard = context_host(visit->context)->shard;
    for (int i = 0; i < 2; i++) {
        dossier_t dossier;
        if (!self->spellings[i].data || !shard_owns(shard, self->node, self->spellings[i]) ||
            !alert_examine(visit->instance, self->spellings[i], &visit->arena, &dossier))
            continue;
        int merit = 2 * dossier.is_known + 2 - i;
        if (merit > finding->merit)
            *finding = (finding_t){dossier, merit, shard ? shard->index : 0};
    }
    return VISIT_DONE;
}

static void collect_alert(request_t *request, visit_t *visit) {
    (void)request;
    why_t *self = visit->shared;
    const finding_t *finding = visit->own;
    if (finding->merit > self->merit) {
        self->merit = finding->merit;
        self->dossier = finding->dossier;
        self->partition = finding->partition;
    }
}

static visit_status_t step_sink(visit_t *visit) {
    const route_t *route = visit->shared;
    return courier_trace(visit->instance, route->id, route->has_resolved, visit->own) ? VISIT_MORE : VISIT_DONE;
}

static void collect_sink(request_t *request, visit_t *visit) {
    (void)request;
    ((route_t *)visit->shared)->tracing = *(const tracing_t *)visit->own;
}

static bool reads(const stats_node_t *node, const char *name) {
    for (size_t i = 0; i < node->inputs.count; i++)
        if (strcmp(node->inputs.items[i], name) == 0)
            return true;
    return false;
}

// Marks the users' nodes that the alert feeds, or that feed it, and the alert itself.
static const bool *mark_relatives(const why_t *self, bool downstream) {
    const stats_t *stats = self->stats;
    bool *marks = ARENA_NEW(self->arena, bool, stats->node_count);
    for (size_t step = 0; step < stats->node_count; step++) {
        size_t at = downstream ? step : stats->node_count - 1 - step;
        const stats_node_t *node = &stats->nodes[at];
        marks[at] = strcmp(node->name, self->node->owner) == 0;
        for (size_t i = 0; i < stats->node_count && !marks[at]; i++)
            marks[at] =
                marks[i] && (downstream ? reads(node, stats->nodes[i].name) : reads(&stats->nodes[i], node->name));
    }
    return marks;
}

static void follow_route(request_t *request, why_t *self, const stats_node_t *sink) {
    static const visitor_t visitor = {.own_size = sizeof(tracing_t), .step = step_sink, .collect = collect_sink};
    const plan_node_t *node = plan_find_result(request_plan(request), sink->name);
    route_t *route = &self->routes[self->route_count++];
    *route = (route_t){.sink = sink,
                       .is_direct = reads(sink, self->node->owner),
                       .id = self->dossier.sent_id,
                       .has_resolved = self->dossier.sent_has_resolved};
    route->is_traced = node && node->op == &courier_operator && route->is_direct && route->id.size &&
                       ((const delivery_spec_t *)node->config)->takes_alerts;
    if (route->is_traced)
        request_visit(request, node, &visitor, route);
}

static void answer(request_t *request, void *shared) {
    const why_t *self = shared;
    buffer_t out = {0};
    (self->wants_json ? why_write_json : why_write_text)(self, &out);
    phrase_send(request, &out);
}

// The partitions that could have the key, and were not asked.
static coverage_t find_unasked(request_t *request, const why_t *self) {
    coverage_t asked = coverage_of(request), unasked = {0};
    for (shard_t shard = {.count = request_partitions_in_all(request)}; shard.index < shard.count; shard.index++)
        for (int i = 0; i < 2; i++)
            if (self->spellings[i].data && shard_owns(&shard, self->node, self->spellings[i]) &&
                !coverage_has(asked, shard.index))
                coverage_add(&unasked, shard.index, self->arena);
    return unasked;
}

// That this member knows nothing of a key must not pass for the job's never having seen it.
static bool narrow_to_partition(request_t *request, const why_t *self) {
    coverage_t unasked = self->dossier.is_known ? (coverage_t){0} : find_unasked(request, self);
    if (unasked.count || !self->merit)
        return request_fail(request, TOCSIN_ERROR_RUN, "that key %s, and this member runs %s; ask %s",
                            unasked.count == 1 ? arena_printf(self->arena, "belongs to partition %zu", unasked.items[0])
                                               : "may be in any partition",
                            coverage_phrase(request),
                            unasked.count == 1 ? "the member that has it" : "the other members");
    for (size_t i = 0; i < request_job_count(request); i++)
        if (job_host(request_job(request, i))->shard->index == self->partition) {
            request_narrow(request, i);
            return true;
        }
    return request_fail(request, TOCSIN_ERROR_RUN, "partition %zu has just left this member", self->partition);
}

static void look_around(request_t *request, void *shared) {
    why_t *self = shared;
    if (request_plan(request)->cluster && !narrow_to_partition(request, self))
        return;
    const stats_t *stats = self->stats = request_take_stats(request);
    why_weigh_conditions(self);
    const bool *feeds = mark_relatives(self, false);
    const bool *is_fed = mark_relatives(self, true);
    self->inputs = ARENA_NEW(self->arena, const stats_node_t *, stats->node_count);
    self->routes = ARENA_NEW(self->arena, route_t, stats->node_count);
    for (size_t i = 0; i < stats->node_count; i++) {
        if (feeds[i])
            self->inputs[self->input_count++] = &stats->nodes[i];
        if (is_fed[i] && strcmp(stats->nodes[i].kind, "sink") == 0)
            follow_route(request, self, &stats->nodes[i]);
    }
    request_then(request, answer, self);
}

// A label shows NULL as the text "null", so that word may mean either.
static text_t spell_key(const why_t *self, bool takes_null) {
    buffer_t key = {0};
    for (size_t i = 0; i < self->spec->by.count; i++) {
        const type_t *type = selection_by_field(self->node, i)->type;
        bool is_null = takes_null && type->kind == TYPE_STRING && text_is(value_as_text(self->key[i]), "null");
        key_append(&key, type, is_null ? VALUE_NULL : self->key[i]);
    }
    size_t size = key.size;
    return (text_t){arena_take_string(self->arena, &key), size};
}

void why_serve(request_t *request, unpacker_t *arguments) {
    static const visitor_t visitor = {.own_size = sizeof(finding_t), .step = step_alert, .collect = collect_alert};
    why_t *self = ARENA_NEW(request_arena(request), why_t, 1);
    self->arena = request_arena(request);
    self->wants_json = unpack_bool(arguments);
    words_t words = words_unpack(arguments, self->arena);
    arguments->failed |= words.count == 0;
    if (arguments->failed || !(self->node = selection_find_alert(request, words.items[0])) ||
        !(self->key = selection_read_key(request, self->node, (words_t){words.items + 1, words.count - 1})))
        return;
    self->spec = self->node->config;
    self->spellings[0] = spell_key(self, false);
    text_t other = spell_key(self, true);
    if (!text_equal(other, self->spellings[0]))
        self->spellings[1] = other;
    request_visit(request, self->node, &visitor, self);
    request_then(request, look_around, self);
}
