// How records, watermarks and notices pass from one operator to the next.
#include "runtime/chain/fan.h"
#include "runtime/chain/stirring.h"

enum { MANY_INPUTS = 8 };

static void forward_watermark(context_t *self) {
    const operator_t *op = self->node->op;
    int64_t held = op->hold ? op->hold(self->instance, self->watermark) : self->watermark;
    context_advance(self, time_min(held, self->last_time));
}

// The watermark steps up to each deadline, so that downstream cannot tell one jump from many small moves.
static void fire_until(context_t *self, int64_t limit) {
    for (int64_t due; (due = *self->next_deadline) <= limit;) {
        if (due > self->watermark) {
            self->watermark = due - 1;
            forward_watermark(self);
            self->watermark = due;
        }
        state_fire_next(self->state);
        if (*self->is_unsettled)
            context_settle_state(self);
    }
}

static void move_to(context_t *self, int64_t watermark) {
    context_stir(self);
    if (*self->next_deadline <= watermark)
        fire_until(self, watermark);
    self->watermark = time_max(self->watermark, watermark);
    forward_watermark(self);
}

static inline void deliver(const port_t *port, const record_t *record) {
    context_t *self = port->context;
    if (port->is_counted)
        vitals_add(self->vitals, VITAL_IN, 1);
    context_stir(self);
    self->last_arrival = record->arrival;
    self->record(self->recipient, port->index, record);
    if (*self->is_unsettled)
        context_settle_state(self);
    if (*self->next_deadline <= self->watermark)
        move_to(self, self->watermark);
}

void port_deliver(const port_t *self, const record_t *record) {
    deliver(self, record);
}

__attribute__((noinline)) static void emit_to_all(context_t *self, const record_t *record) {
    if (self->fan)
        fan_record(self->fan, record);
    else
        for (size_t i = 0; i < self->target_count; i++)
            deliver(self->targets[i], record);
    for (size_t i = 0; i < self->outlets.count; i++)
        if (self->outlets.items[i].record)
            self->outlets.items[i].record(self->outlets.items[i].self, record);
}

// Most operators have one reader, and are spared the loops.
void context_emit(context_t *self, const record_t *record) {
    vitals_add(self->vitals, VITAL_OUT, 1);
    self->last_arrival = record->arrival;
    if (self->target_count + self->outlets.count != 1)
        emit_to_all(self, record);
    else if (self->target_count)
        deliver(self->targets[0], record);
    else if (self->outlets.items->record)
        self->outlets.items->record(self->outlets.items->self, record);
}

// Its rows are ahead of the watermark, so no deadline comes due.
void context_absorb(context_t *self, const summary_t *summary) {
    if (self->ports[0].is_counted)
        vitals_add(self->vitals, VITAL_IN, summary->rows);
    context_stir(self);
    self->last_arrival = summary->arrival;
    self->node->inputs[0].combiner->absorb(self->instance, summary);
    if (*self->is_unsettled)
        context_settle_state(self);
}

__attribute__((noinline)) static void tell_time(const receivers_t *timekeepers, int64_t watermark) {
    for (size_t i = 0; i < timekeepers->count; i++)
        timekeepers->items[i].watermark(timekeepers->items[i].self, watermark);
}

void context_advance(context_t *self, int64_t watermark) {
    // TIME_NEVER means no deadline, so no watermark may reach it.
    watermark = time_min(watermark, TIME_NEVER - 1);
    if (watermark <= self->output_watermark)
        return;
    self->output_watermark = watermark;
    if (self->timekeepers.count == 1)
        self->timekeepers.items->watermark(self->timekeepers.items->self, watermark);
    else
        tell_time(&self->timekeepers, watermark);
}

int64_t context_watermark(const context_t *self) {
    return self->watermark;
}

bool context_inputs_are_idle(const context_t *self) {
    return self->inputs_are_idle;
}

// The slowest input that is not idle. When all are idle they all follow the clock, and then it is the slowest that has
// not been overtaken: its rows can still be on time, and waiting for it cannot last.
static int64_t combine_inputs(context_t *self) {
    int64_t slowest = TIME_NEVER;
    int64_t slowest_idle = TIME_NEVER;
    for (size_t i = 0; i < self->node->input_count; i++) {
        const port_t *port = &self->ports[i];
        if (port->has_ended)
            continue;
        if (!port->is_idle && port->watermark <= slowest) {
            slowest = port->watermark;
            self->laggard = i;
        } else if (port->is_idle && port->watermark >= self->watermark && port->watermark != TIME_MIN) {
            slowest_idle = time_min(slowest_idle, port->watermark);
        }
    }
    self->inputs_are_idle = slowest == TIME_NEVER;
    if (!self->inputs_are_idle)
        return slowest;
    return slowest_idle == TIME_NEVER ? self->watermark : slowest_idle;
}

// Rows that are still held would be late if other inputs ran ahead of them.
static bool holds_rows(const context_t *self) {
    if (self->alarms && *state_next_deadline(self->alarms) != TIME_NEVER)
        return true;
    return context_is(self, OPERATOR_FLUSHES | OPERATOR_HAS_TIMERS) && *self->next_deadline != TIME_NEVER;
}

void context_combine(context_t *self) {
    self->owes_combining = false;
    int64_t watermark = combine_inputs(self);
    if (plan_node_keeps_time(self->node))
        move_to(self, watermark);
    bool is_idle = self->inputs_are_idle && !holds_rows(self);
    if (is_idle != self->is_idle) {
        self->is_idle = is_idle;
        context_notify(self, &(notice_t){.kind = is_idle ? NOTICE_IDLE : NOTICE_ACTIVE});
    }
}

// Where many rules meet on their way to a sink, the time is only shown, and once a turn is enough.
static void settle(context_t *self) {
    context_stir(self);
    if (self->node->input_count >= MANY_INPUTS && !self->node->leads_to_time)
        self->owes_combining = true;
    else
        context_combine(self);
}

void context_finish(context_t *self) {
    self->owes_combining = false;
    if (!context_is(self, OPERATOR_OWN_TIME)) {
        self->last_time = self->newest_ended_time;
        move_to(self, time_min(self->last_time, TIME_NEVER - 1));
        if (context_is(self, OPERATOR_FLUSHES))
            fire_until(self, TIME_NEVER - 1);
    }
    if (self->node->op->end)
        self->node->op->end(self->instance);
    int64_t last = context_is(self, OPERATOR_OWN_TIME) ? self->output_watermark : self->last_time;
    context_notify(self, &(notice_t){.kind = NOTICE_END, .time = last});
}

static void end_input(port_t *port, int64_t last_time) {
    context_t *self = port->context;
    port->has_ended = true;
    self->newest_ended_time = time_max(self->newest_ended_time, last_time);
    if (++self->ended_inputs == self->node->input_count)
        context_finish(self);
    else if (!context_is(self, OPERATOR_OWN_TIME))
        settle(self);
}

static void on_record(void *port, const record_t *record) {
    deliver(port, record);
}

static bool is_held_back(const context_t *self) {
    const port_t *laggard = &self->ports[self->laggard];
    return !laggard->is_idle && !laggard->has_ended && laggard->watermark <= self->watermark;
}

static void on_watermark(void *object, int64_t watermark) {
    port_t *port = object;
    context_t *self = port->context;
    port->watermark = watermark;
    if (self->node->input_count == 1 && !port->is_idle)
        move_to(self, watermark);
    else if (self->node->input_count >= MANY_INPUTS && is_held_back(self))
        return;
    else if (!port->has_ended)
        settle(self);
}

static void pass_watermark(void *object, int64_t watermark) {
    context_advance(((port_t *)object)->context, watermark);
}

static void ignore_watermark(void *port, int64_t watermark) {
    (void)port, (void)watermark;
}

static void on_notice(void *object, const notice_t *notice) {
    port_t *port = object;
    context_t *self = port->context;
    if (port->has_ended)
        return;
    context_stir(self);
    if (notice->kind == NOTICE_END) {
        end_input(port, notice->time);
    } else if (context_is(self, OPERATOR_OWN_TIME)) {
        return;
    } else if (notice->kind == NOTICE_IDLE || notice->kind == NOTICE_ACTIVE) {
        port->is_idle = notice->kind == NOTICE_IDLE;
        settle(self);
    } else {
        if (self->node->op->notice)
            self->node->op->notice(self->instance, notice);
        context_notify(self, notice);
    }
}

void port_notify(port_t *self, const notice_t *notice) {
    on_notice(self, notice);
}

receiver_t port_receiver(port_t *self) {
    receiver_t receiver = {.self = self, .record = on_record, .watermark = on_watermark, .notice = on_notice};
    if (context_is(self->context, OPERATOR_OWN_TIME))
        receiver.watermark = ignore_watermark;
    else if (!plan_node_keeps_time(self->context->node))
        receiver.watermark = pass_watermark;
    return receiver;
}

static void tell(receivers_t receivers, const notice_t *notice) {
    for (size_t i = 0; i < receivers.count; i++)
        if (receivers.items[i].notice)
            receivers.items[i].notice(receivers.items[i].self, notice);
}

void context_notify(context_t *self, const notice_t *notice) {
    if (self->has_ended)
        return;
    self->has_ended = notice->kind == NOTICE_END;
    if (notice->kind == NOTICE_IDLE || notice->kind == NOTICE_ACTIVE)
        self->says_idle = notice->kind == NOTICE_IDLE;
    if (self->fan)
        fan_notice(self->fan, notice);
    else
        for (size_t i = 0; i < self->target_count; i++)
            on_notice(self->targets[i], notice);
    tell(self->outlets, notice);
    if (self->has_ended)
        tell(self->reject_receivers, notice);
}
