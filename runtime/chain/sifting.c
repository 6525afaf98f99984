#include "runtime/chain/sifting.h"

#include "runtime/chain/instance.h"

size_t context_reader_count(const context_t *self) {
    return self->fan ? 0 : self->target_count;
}

const plan_node_t *context_reader(const context_t *self, size_t index) {
    return self->targets[index]->context->node;
}

size_t context_outlet_count(const context_t *self) {
    return self->outlets.count;
}

const struct expr *context_outlet_condition(const context_t *self, size_t index, arena_t *arena) {
    outlet_condition_t *condition = self->outlets.conditions[index];
    return condition ? condition(self->outlets.items[index].self, arena) : NULL;
}

uint64_t context_outlet_changes(const context_t *self) {
    return self->outlet_changes;
}

void context_count_sifted(context_t *self, int64_t count) {
    vitals_add(self->vitals, VITAL_OUT, count);
    for (size_t i = 0; i < self->target_count; i++)
        if (self->targets[i]->is_counted)
            vitals_add(self->targets[i]->context->vitals, VITAL_IN, count);
}
