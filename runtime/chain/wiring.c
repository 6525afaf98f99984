// Building a chain, and taking it down.
#include "runtime/chain/fan.h"

#include "runtime/chain/stirring.h"
#include "runtime/chain/succession.h"
#include "runtime/memory.h"

#include <assert.h>
#include <stdlib.h>

static const int64_t no_deadline = TIME_NEVER;
static const bool never = false;

chain_t *chain_new(const host_t *host) {
    chain_t *self = memory_zalloc(1, sizeof *self);
    self->host = host;
    self->contexts = ARENA_NEW(&self->arena, context_t *, host->plan->node_count);
    self->stirred = ARENA_NEW(&self->arena, uint64_t, seats_word_count(host->plan->node_count));
    self->by_node = ARENA_NEW(&self->arena, context_t *, host->plan->node_count);
    return self;
}

void context_close(context_t *self) {
    context_close_state(self);
    if (self->instance)
        self->node->op->close(self->instance);
    self->instance = NULL;
    buffer_free(&self->saved);
}

void chain_destroy(chain_t **self_p) {
    chain_t *self = *self_p;
    if (!self)
        return;
    for (size_t i = 0; i < self->context_count; i++)
        context_close(self->contexts[i]);
    for (size_t i = 0; i < self->context_count; i++)
        free(self->contexts[i]);
    free(self->states);
    snapshot_free(&self->snapshot);
    buffer_free(&self->bequests);
    batch_free(&self->delivered_bequests);
    arena_free(&self->arena);
    free(self);
    *self_p = NULL;
}

void context_clear(context_t *self) {
    self->is_unsettled = &never;
    self->next_deadline = &no_deadline;
    self->watermark = self->saved_watermark = self->wake_at = self->polled_at = TIME_MIN;
    self->watch = (struct pollfd){.fd = -1};
    self->clock_offset = TIME_NEVER;
    self->stall = (source_stall_t){.since = TIME_NEVER};
    self->is_handed_on = false;
    context_stir(self);
}

// Rows that cross a repartition topic are counted behind it, in the partition that works on them.
static bool is_counted(const plan_node_t *node, size_t port) {
    const plan_node_t *from = node->inputs[port].from;
    from = from->sender ? from->sender->inputs->from : from;
    return !(node->traits & OPERATOR_RELAYS) && strcmp(from->owner, node->owner) != 0;
}

// A context is an allocation of its own, so that a reload can move it to another chain.
void chain_add(chain_t *self, const plan_node_t *node, lane_t lane) {
    assert(!self->by_node[node->index]);
    context_t *context = memory_alloc(sizeof *context);
    *context = (context_t){.record = node->op->record,
                           .vitals = board_vitals(self->host->board, node, lane.index),
                           .output_watermark = TIME_MIN,
                           .chain = self,
                           .node = node,
                           .lane = lane,
                           .place = self->context_count,
                           .ports = ARENA_NEW(&self->arena, port_t, node->input_count),
                           .last_time = TIME_NEVER,
                           .newest_ended_time = TIME_MIN,
                           .watch_slot = SIZE_MAX};
    context_clear(context);
    for (size_t i = 0; i < node->input_count; i++)
        context->ports[i] =
            (port_t){.context = context, .index = i, .watermark = TIME_MIN, .is_counted = is_counted(node, i)};
    self->by_node[node->index] = self->contexts[self->context_count++] = context;
}

static void add_receiver(chain_t *self, receivers_t *list, receiver_t receiver) {
    if (list->count == list->most) {
        list->conditions = arena_grow(&self->arena, list->conditions, list->most, sizeof *list->conditions);
        list->items = arena_grow(&self->arena, list->items, list->most++, sizeof receiver);
    }
    list->conditions[list->count] = NULL;
    list->items[list->count++] = receiver;
}

static void list_fan(chain_t *self, fan_t *fan) {
    self->fans = arena_grow(&self->arena, self->fans, self->fan_count, sizeof fan);
    self->fans[self->fan_count++] = fan;
}

static bool take_same_rows(const context_t *left, const context_t *right) {
    if (left->node->input_count != 1 || right->node->input_count != 1 || left->lane.count != right->lane.count)
        return false;
    const plan_input_t *one = left->node->inputs, *other = right->node->inputs;
    return one->from == other->from && !one->rejects && !other->rejects &&
           (left->lane.count == 1 || plan_columns_equal(one->keys, other->keys));
}

static bool has_guarded_peers(const chain_t *self, const context_t *context) {
    const plan_node_t *from = context->node->inputs->from;
    size_t count = 0;
    for (size_t i = 0; i < from->consumer_count && count < FAN_LEAST_GUARDED; i++) {
        const context_t *peer = fan_can_guard(from->consumers[i]) ? self->by_node[from->consumers[i]->index] : NULL;
        count += peer && take_same_rows(context, peer);
    }
    return count == FAN_LEAST_GUARDED;
}

receiver_t chain_inlet(chain_t *self, const plan_node_t *node, size_t port) {
    const context_t *context = self->by_node[node->index];
    port_t *inlet = &context->ports[port];
    inlet->is_inlet = true;
    bool joins = self->last_in_fan && take_same_rows(self->last_in_fan, context);
    self->last_in_fan = joins || (fan_can_guard(node) && has_guarded_peers(self, context)) ? context : NULL;
    if (!self->last_in_fan)
        return port_receiver(inlet);
    if (!joins)
        list_fan(self, fan_new(self));
    fan_t *fan = self->fans[self->fan_count - 1];
    fan_add(fan, inlet);
    return joins ? (receiver_t){0} : fan_receiver(fan);
}

void chain_outlet(chain_t *self, const plan_node_t *node, bool rejects, receiver_t receiver) {
    context_t *context = self->by_node[node->index];
    add_receiver(self, rejects ? &context->reject_receivers : &context->outlets, receiver);
    context->outlet_changes += !rejects;
}

void chain_narrow_outlet(chain_t *self, const plan_node_t *node, outlet_condition_t *condition) {
    receivers_t *outlets = &self->by_node[node->index]->outlets;
    outlets->conditions[outlets->count - 1] = condition;
}

void chain_remove_outlet(chain_t *self, const plan_node_t *node, bool rejects, const void *receiver) {
    context_t *context = self->by_node[node->index];
    receivers_t *list = rejects ? &context->reject_receivers : &context->outlets;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].self != receiver) {
            list->conditions[kept] = list->conditions[i];
            list->items[kept++] = list->items[i];
        }
    list->count = kept;
    context->outlet_changes += !rejects;
}

static void join_inputs(chain_t *self, context_t *context) {
    for (size_t i = 0; i < context->node->input_count; i++) {
        const plan_input_t *input = &context->node->inputs[i];
        context_t *from = self->by_node[input->from->index];
        if (!from || context->ports[i].is_inlet)
            continue;
        if (input->rejects) {
            add_receiver(self, &from->reject_receivers, port_receiver(&context->ports[i]));
            continue;
        }
        from->targets = arena_grow(&self->arena, from->targets, from->target_count, sizeof *from->targets);
        from->targets[from->target_count++] = &context->ports[i];
    }
}

static fan_t *make_fan(chain_t *self, const context_t *context) {
    size_t guarded = 0;
    for (size_t i = 0; i < context->target_count; i++)
        guarded += fan_can_guard(context->targets[i]->context->node);
    if (guarded < FAN_LEAST_GUARDED)
        return NULL;
    fan_t *fan = fan_new(self);
    for (size_t i = 0; i < context->target_count; i++)
        fan_add(fan, context->targets[i]);
    fan_finish(fan);
    return fan;
}

// Its consumers' own lists are complete by now.
static void list_timekeepers(chain_t *self, context_t *context) {
    if (context->fan)
        add_receiver(self, &context->timekeepers, fan_receiver(context->fan));
    for (size_t i = 0; !context->fan && i < context->target_count; i++) {
        const context_t *target = context->targets[i]->context;
        if (plan_node_keeps_time(target->node))
            add_receiver(self, &context->timekeepers, port_receiver(context->targets[i]));
        else
            for (size_t j = 0; j < target->timekeepers.count; j++)
                add_receiver(self, &context->timekeepers, target->timekeepers.items[j]);
    }
    for (size_t i = 0; i < context->outlets.count; i++)
        if (context->outlets.items[i].watermark)
            add_receiver(self, &context->timekeepers, context->outlets.items[i]);
}

static void link_awaiter(chain_t *self, const plan_node_t *clock, const plan_node_t *keyed) {
    context_t *source = self->by_node[clock->index];
    context_t *waiter = self->by_node[keyed->index];
    for (size_t lane = 0; source && lane < self->host->plan->parallelism; lane++) {
        source->awaiters = arena_grow(&self->arena, source->awaiters, source->awaiter_count, sizeof(vitals_t *));
        source->awaiters[source->awaiter_count++] = board_vitals(self->host->board, keyed, lane);
    }
    if (waiter && !source) {
        waiter->clocks = arena_grow(&self->arena, waiter->clocks, waiter->clock_count, sizeof clock);
        waiter->clocks[waiter->clock_count++] = clock;
    }
}

static void link_clocks(chain_t *self) {
    const plan_t *plan = self->host->plan;
    for (size_t i = 0; i < plan->node_count; i++) {
        if (!(plan->nodes[i]->traits & (OPERATOR_SOURCE | OPERATOR_OWN_TIME)))
            continue;
        bool *reached = memory_zalloc(plan->node_count, sizeof *reached);
        plan_mark_downstream(plan, plan->nodes[i], reached);
        for (size_t j = 0; j < plan->node_count; j++)
            if (reached[j] && plan->nodes[j]->traits & OPERATOR_KEYED)
                link_awaiter(self, plan->nodes[i], plan->nodes[j]);
        free(reached);
    }
}

static bool open_operator(context_t *context, tocsin_error_t *err) {
    const host_t *host = context->chain->host;
    store_t *store = host->store ? host->store : host->stash;
    if (store && !context_restore_own(context, store, err))
        return false;
    context->instance = context->node->op->open(context->node, context, err);
    context->record = context->cap ? key_cap_record : context->node->op->record;
    context->recipient = context->cap ? (void *)context->cap : context->instance;
    return context->instance && (!context->state || context_restore_state(context, err));
}

bool context_open(context_t *self, tocsin_error_t *err) {
    return open_operator(self, err) || tocsin_error_wrap(err, "%s", self->node->owner);
}

void chain_wire(chain_t *self) {
    for (size_t i = 0; i < self->context_count; i++)
        join_inputs(self, self->contexts[i]);
    for (size_t i = self->context_count; i-- > 0;) {
        self->contexts[i]->fan = make_fan(self, self->contexts[i]);
        list_timekeepers(self, self->contexts[i]);
    }
    self->inlet_fan_count = self->fan_count;
    for (size_t i = 0; i < self->inlet_fan_count; i++)
        fan_finish(self->fans[i]);
    for (size_t i = 0; i < self->context_count; i++)
        if (self->contexts[i]->fan)
            list_fan(self, self->contexts[i]->fan);
    link_clocks(self);
}

bool chain_open(chain_t *self, tocsin_error_t *err) {
    chain_wire(self);
    for (size_t i = 0; i < self->context_count; i++)
        if (!context_open(self->contexts[i], err))
            return false;
    return chain_read_bequests(self, self->host->store, err);
}

const host_t *context_host(const context_t *self) {
    return self->chain->host;
}

const plan_node_t *context_node(const context_t *self) {
    return self->node;
}

lane_t context_lane(const context_t *self) {
    return self->lane;
}

vitals_t *context_vitals(const context_t *self) {
    return self->vitals;
}

context_t *chain_context(const chain_t *self, const plan_node_t *node) {
    return self->by_node[node->index];
}

void *chain_instance(chain_t *self, const plan_node_t *node) {
    context_t *context = self->by_node[node->index];
    if (context->state)
        chain_level_fans(self);
    context_stir(context);
    return context->instance;
}
