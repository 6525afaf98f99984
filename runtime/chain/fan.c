#include "runtime/chain/fan.h"

#include "runtime/chain/guard_index.h"
#include "runtime/chain/seats.h"
#include "runtime/chain/standby.h"

// Deadlines are searched a block at a time.
enum { BLOCK = 16 };
// With no more rows than this between levellings, there is time to spare.
enum { FEW_ROWS = 2 };
// Levelling costs about a microsecond for each branch, so a wide fan rests after it.
enum { LEAST_TO_REST = 16 };
#define REST_PER_BRANCH (MILLISECOND / 50)
#define LONGEST_REST (50 * MILLISECOND)

typedef struct {
    port_t *port;
    void (*take_watermark)(void *port, int64_t watermark);
    int64_t watermark; // The last that it heard.
    int64_t rows;      // Those of the fan's that it has counted.
    port_t **waiters;  // Of the operators behind it that may have deadlines.
    size_t waiter_count;
    bool hears_all; // Its time meets another input's, so it must not lag.
} branch_t;

struct fan {
    const chain_t *chain;
    arena_t *arena;
    branch_t *branches;
    size_t count, word_count;
    guard_index_t *index;
    uint64_t *unguarded, *chosen;
    standby_t **standbys;
    size_t standby_count;

    int64_t rows, watermark;
    int64_t levelled_rows, levelled_watermark, tended_rows;
    // Each is no later than the first watermark that is waited for: by a branch, a block of them, and any.
    int64_t *dues, *block_dues, due;
    bool are_dues_stale;

    int64_t rest, rests_until;
    const vitals_t **awaiters; // The keyed instances downstream that are in other chains.
    size_t awaiter_count;
    int64_t awaited; // Their earliest deadline, when it began to rest.
};

bool fan_can_guard(const plan_node_t *node) {
    // `max_keys` counts every row as a use of its key.
    return node->input_count == 1 && node->inputs->guards.count && !node->max_keys;
}

// Building

fan_t *fan_new(chain_t *chain) {
    arena_t *arena = &chain->arena;
    fan_t *self = ARENA_NEW(arena, fan_t, 1);
    *self = (fan_t){.chain = chain,
                    .arena = arena,
                    .watermark = TIME_MIN,
                    .levelled_watermark = TIME_MIN,
                    .due = TIME_MIN,
                    .are_dues_stale = true};
    return self;
}

void fan_add(fan_t *self, port_t *port) {
    self->branches = arena_grow(self->arena, self->branches, self->count, sizeof *self->branches);
    self->branches[self->count++] = (branch_t){.port = port,
                                               .take_watermark = port_receiver(port).watermark,
                                               .watermark = TIME_MIN,
                                               .hears_all = port->context->node->leads_to_meeting};
}

// No two paths meet on the way to one, so none is listed twice.
static void list_waiters(arena_t *arena, branch_t *branch, port_t *port) {
    const context_t *context = port->context;
    if (!context->node->leads_to_time)
        return;
    if (context->fan || plan_node_keeps_time(context->node)) {
        branch->waiters = arena_grow(arena, branch->waiters, branch->waiter_count, sizeof port);
        branch->waiters[branch->waiter_count++] = port;
    }
    for (size_t i = 0; !context->fan && i < context->target_count; i++)
        list_waiters(arena, branch, context->targets[i]);
}

static void list_awaiters(fan_t *self, const plan_node_t *node) {
    const host_t *host = self->chain->host;
    bool is_elsewhere = !self->chain->by_node[node->index];
    for (size_t lane = 0; is_elsewhere && node->traits & OPERATOR_KEYED && lane < host->plan->parallelism; lane++) {
        self->awaiters = arena_grow(self->arena, self->awaiters, self->awaiter_count, sizeof(vitals_t *));
        self->awaiters[self->awaiter_count++] = board_vitals(host->board, node, lane);
    }
    for (size_t i = 0; i < node->consumer_count; i++)
        if (node->consumers[i]->leads_to_time)
            list_awaiters(self, node->consumers[i]);
}

static standby_t *standby_for(fan_t *self, const plan_input_t *input) {
    for (size_t i = 0; i < self->standby_count; i++)
        if (standby_suits(self->standbys[i], input))
            return self->standbys[i];
    self->standbys = arena_grow(self->arena, self->standbys, self->standby_count, sizeof(standby_t *));
    return self->standbys[self->standby_count++] = standby_new(self->arena, input, self->count);
}

void fan_finish(fan_t *self) {
    self->word_count = seats_word_count(self->count);
    self->unguarded = ARENA_NEW(self->arena, uint64_t, self->word_count);
    self->chosen = ARENA_NEW(self->arena, uint64_t, self->word_count);
    self->dues = ARENA_NEW(self->arena, int64_t, self->count);
    self->block_dues = ARENA_NEW(self->arena, int64_t, self->count / BLOCK + 1);
    guards_t *guards = ARENA_NEW(self->arena, guards_t, self->count);
    for (size_t seat = 0; seat < self->count; seat++) {
        const plan_node_t *node = self->branches[seat].port->context->node;
        if (fan_can_guard(node))
            guards[seat] = node->inputs->guards;
    }
    self->index = guard_index_new(self->arena, guards, self->count, self->unguarded);
    for (size_t seat = 0; seat < self->count; seat++) {
        branch_t *branch = &self->branches[seat];
        const plan_node_t *node = branch->port->context->node;
        if (!branch->hears_all) {
            list_waiters(self->arena, branch, branch->port);
            list_awaiters(self, node);
        }
        if (node->op->catch_up && !seats_have(self->unguarded, seat))
            standby_enrol(standby_for(self, node->inputs), branch->port, seat);
    }
    // A host with no other chains to nudge may never give it the turn that it asks for.
    if (self->count >= LEAST_TO_REST && self->chain->host->nudge)
        self->rest = time_min((int64_t)self->count * REST_PER_BRANCH, LONGEST_REST);
}

// Time

static inline void tell_time(const fan_t *self, branch_t *branch) {
    if (branch->watermark < self->watermark) {
        branch->watermark = self->watermark;
        branch->take_watermark(branch->port, self->watermark);
    }
}

static inline int64_t due_of(const branch_t *branch) {
    int64_t due = branch->hears_all ? TIME_MIN : TIME_NEVER;
    for (size_t i = 0; i < branch->waiter_count; i++) {
        const context_t *waiter = branch->waiters[i]->context;
        due = time_min(due, time_min(*waiter->next_deadline, waiter->fan ? waiter->fan->due : TIME_NEVER));
    }
    return due;
}

static int64_t wake_block(fan_t *self, size_t block) {
    int64_t earliest = TIME_NEVER;
    for (size_t seat = block * BLOCK; seat < (block + 1) * BLOCK && seat < self->count; seat++) {
        if (self->are_dues_stale)
            self->dues[seat] = due_of(&self->branches[seat]);
        if (self->dues[seat] <= self->watermark) {
            tell_time(self, &self->branches[seat]);
            self->dues[seat] = due_of(&self->branches[seat]);
        }
        earliest = time_min(earliest, self->dues[seat]);
    }
    return earliest;
}

static void on_watermark(void *object, int64_t watermark) {
    fan_t *self = object;
    self->watermark = watermark;
    if (watermark < self->due)
        return;
    int64_t earliest = TIME_NEVER;
    for (size_t block = 0; block * BLOCK < self->count; block++) {
        if (self->are_dues_stale || self->block_dues[block] <= watermark)
            self->block_dues[block] = wake_block(self, block);
        earliest = time_min(earliest, self->block_dues[block]);
    }
    self->due = earliest;
    self->are_dues_stale = false;
}

static bool is_level(const fan_t *self) {
    return self->rows == self->levelled_rows && self->watermark == self->levelled_watermark;
}

void fan_level(fan_t *self) {
    self->are_dues_stale = true;
    self->due = TIME_MIN;
    if (is_level(self))
        return;
    self->levelled_rows = self->rows;
    self->levelled_watermark = self->watermark;
    for (branch_t *branch = self->branches; branch < self->branches + self->count; branch++) {
        if (branch->port->is_counted)
            vitals_add(branch->port->context->vitals, VITAL_IN, self->rows - branch->rows);
        branch->rows = self->rows;
        tell_time(self, branch);
    }
}

void fan_end_turn(fan_t *self) {
    if (!self->rest || is_level(self)) {
        fan_level(self);
        return;
    }
    int64_t now = context_now(self->branches->port->context);
    // The clock may have been set back.
    if (now < self->rests_until && now >= self->rests_until - self->rest && self->watermark < self->awaited)
        return;
    fan_level(self);
    self->rests_until = now + self->rest;
    self->awaited = TIME_NEVER;
    for (size_t i = 0; i < self->awaiter_count; i++)
        self->awaited =
            time_min(self->awaited, atomic_load_explicit(&self->awaiters[i]->awaited, memory_order_relaxed));
}

int64_t fan_next_wake(const fan_t *self) {
    return self->rest && !is_level(self) ? self->rests_until : TIME_NEVER;
}

// Rows

static inline void pass_record(fan_t *self, size_t seat, const record_t *record) {
    branch_t *branch = &self->branches[seat];
    tell_time(self, branch);
    if (branch->port->standby)
        standby_prepare(branch->port->standby, seat);
    branch->rows++;
    port_deliver(branch->port, record);
    if (branch->waiter_count) {
        int64_t due = self->dues[seat] = due_of(branch);
        self->block_dues[seat / BLOCK] = time_min(self->block_dues[seat / BLOCK], due);
        self->due = time_min(self->due, due);
    }
}

void fan_record(fan_t *self, const record_t *record) {
    self->rows++;
    guard_index_match(self->index, record, self->chosen);
    for (size_t i = 0; i < self->standby_count; i++)
        standby_note(self->standbys[i], record, self->chosen);
    for (size_t word = 0; word < self->word_count; word++) {
        uint64_t bits = self->chosen[word] | self->unguarded[word];
        self->chosen[word] = 0;
        for (; bits; bits &= bits - 1)
            pass_record(self, seats_first(word, bits), record);
    }
}

void fan_catch_up(fan_t *self, catch_up_t how) {
    if (how == CATCH_UP_SLICE && !is_level(self))
        return;
    bool is_busy = self->rows - self->tended_rows > FEW_ROWS;
    self->tended_rows = self->rows;
    if (how == CATCH_UP_SLICE && is_busy)
        return;
    for (size_t i = 0; i < self->standby_count; i++) {
        if (how == CATCH_UP_FOR_GOOD)
            standby_release(self->standbys[i]);
        while (standby_catch_up(self->standbys[i]) && how != CATCH_UP_SLICE)
            continue;
    }
}

void fan_notice(fan_t *self, const notice_t *notice) {
    fan_level(self);
    // An outage postpones a key from its last row.
    if (notice->kind == NOTICE_OUTAGE)
        fan_catch_up(self, CATCH_UP_ALL);
    for (size_t seat = 0; seat < self->count; seat++)
        port_notify(self->branches[seat].port, notice);
}

static void on_record(void *self, const record_t *record) {
    fan_record(self, record);
}

static void on_notice(void *self, const notice_t *notice) {
    fan_notice(self, notice);
}

receiver_t fan_receiver(fan_t *self) {
    return (receiver_t){self, on_record, on_watermark, on_notice};
}
