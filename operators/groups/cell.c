#include "operators/groups/cell.h"

#include <assert.h>

cell_layout_t cell_layout(const aggregate_call_t *calls, size_t count, arena_t *arena) {
    size_t *offsets = ARENA_NEW(arena, size_t, count);
    size_t size = sizeof(cell_t);
    bool is_flat = true;
    for (size_t i = 0; i < count; i++) {
        is_flat &= !calls[i].aggregate->accumulator.release;
        offsets[i] = size;
        size += calls[i].aggregate->accumulator.size;
    }
    return (cell_layout_t){calls, count, offsets, size, is_flat, NULL};
}

static void *state_of(const cell_layout_t *layout, const cell_t *self, size_t call) {
    return (char *)self + layout->offsets[call];
}

void cell_add_ranked(const cell_layout_t *layout, cell_t *self, const record_t *record, int64_t sequence,
                     int64_t rank) {
    cell_note(self, sequence, record->time);
    for (size_t i = 0; i < layout->call_count; i++) {
        const aggregate_call_t *call = &layout->calls[i];
        const accumulator_t *accumulator = aggregate_accumulator(call->aggregate);
        if (!accumulator->add_ranked) {
            accumulator_apply(call, accumulator->add, state_of(layout, self, i), record->values);
        } else if (call->filter < 0 || value_is_true(record->values[call->filter])) {
            value_t inputs[AGGREGATE_MAX_INPUTS];
            for (size_t input = 0; input < call->aggregate->input_count; input++)
                inputs[input] = record->values[call->inputs[input]];
            accumulator->add_ranked(call->aggregate, state_of(layout, self, i), inputs, rank);
        }
    }
}

void cell_merge(const cell_layout_t *layout, cell_t *self, const cell_t *later, cell_part_t part) {
    if (later->sequence == 0)
        return;
    self->newest = self->sequence ? time_max(self->newest, later->newest) : later->newest;
    if (later->sequence > self->sequence) {
        self->sequence = later->sequence;
        self->time = later->time;
    }
    for (size_t i = 0; i < layout->call_count; i++) {
        const aggregate_t *aggregate = layout->calls[i].aggregate;
        if (part & (aggregate->accumulator.is_small ? CELL_SMALL : CELL_LARGE))
            aggregate->accumulator.merge(aggregate, state_of(layout, self, i), state_of(layout, later, i));
    }
}

bool cell_has_large_part(const cell_layout_t *layout) {
    for (size_t i = 0; i < layout->call_count; i++)
        if (!layout->calls[i].aggregate->accumulator.is_small)
            return true;
    return false;
}

const aggregate_call_t *cell_results(const cell_layout_t *layout, const cell_t *self, value_t *results, eval_t *eval) {
    const aggregate_call_t *failed = NULL;
    for (size_t i = 0; i < layout->call_count; i++) {
        const aggregate_t *aggregate = layout->calls[i].aggregate;
        results[i] = aggregate->accumulator.result(aggregate, state_of(layout, self, i), eval);
        if (eval->failed && !failed)
            failed = &layout->calls[i];
    }
    return failed;
}

void cell_save(const cell_layout_t *layout, const cell_t *self, buffer_t *out) {
    editions_stamp(layout->editions, out);
    pack_integer(out, self->sequence);
    pack_integer(out, self->time);
    if (self->newest == self->time)
        pack_nil(out);
    else
        pack_integer(out, self->newest);
    for (size_t i = 0; i < layout->call_count; i++) {
        const aggregate_t *aggregate = layout->calls[i].aggregate;
        aggregate->accumulator.save(aggregate, state_of(layout, self, i), out);
    }
}

static void load_current(const cell_layout_t *layout, cell_t *self, unpacker_t *in) {
    self->sequence = unpack_integer(in);
    self->time = unpack_integer(in);
    self->newest = unpack_nil(in) ? self->time : unpack_integer(in);
    for (size_t i = 0; i < layout->call_count; i++) {
        const aggregate_t *aggregate = layout->calls[i].aggregate;
        aggregate->accumulator.load(aggregate, state_of(layout, self, i), in);
    }
}

void cell_load(const cell_layout_t *layout, cell_t *self, unpacker_t *in) {
    enum { LEADING_ITEMS = 3 };
    const edition_t *earlier = editions_read_stamp(layout->editions, in);
    if (!earlier) {
        load_current(layout, self, in);
        return;
    }
    editions_copy(layout->editions, in, LEADING_ITEMS);
    editions_recast(layout->editions, *earlier, editions_current(layout->editions), in);
    unpacker_t recast = {buffer_text(&layout->editions->recast), in->failed};
    load_current(layout, self, &recast);
    in->failed |= recast.failed || recast.rest.size;
}

// Its own bytes, and then the stored form of each state that points elsewhere.
void cell_send(const cell_layout_t *layout, const cell_t *self, buffer_t *out) {
    buffer_append(out, self, layout->size);
    for (size_t i = 0; i < layout->call_count; i++) {
        const aggregate_t *aggregate = layout->calls[i].aggregate;
        if (aggregate->accumulator.release)
            aggregate->accumulator.save(aggregate, state_of(layout, self, i), out);
    }
}

void cell_receive(const cell_layout_t *layout, cell_t *self, text_t bytes) {
    memcpy(self, bytes.data, layout->size);
    unpacker_t in = {.rest = text_after(bytes, layout->size)};
    for (size_t i = 0; i < layout->call_count; i++) {
        const aggregate_t *aggregate = layout->calls[i].aggregate;
        if (aggregate->accumulator.release) {
            memset(state_of(layout, self, i), 0, aggregate->accumulator.size);
            aggregate->accumulator.load(aggregate, state_of(layout, self, i), &in);
        }
    }
    assert(!in.failed && !in.rest.size);
}

size_t cell_weigh(const cell_layout_t *layout, const cell_t *self) {
    size_t bytes = 0;
    for (size_t i = 0; i < layout->call_count; i++)
        bytes += accumulator_weigh(layout->calls[i].aggregate, state_of(layout, self, i));
    return bytes;
}

void cell_clear(const cell_layout_t *layout, cell_t *self) {
    for (size_t i = 0; !layout->is_flat && i < layout->call_count; i++)
        accumulator_clear(layout->calls[i].aggregate, state_of(layout, self, i));
    memset(self, 0, layout->size);
}
