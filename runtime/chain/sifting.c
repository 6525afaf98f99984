#include "runtime/chain/sifting.h"

#include "runtime/chain/instance.h"

const plan_node_t *context_sole_reader(const context_t *self) {
    return self->target_count == 1 && self->outlets.count == 0 ? self->targets[0]->context->node : NULL;
}

void context_count_sifted(context_t *self, int64_t count) {
    vitals_add(self->vitals, VITAL_OUT, count);
    if (self->targets[0]->is_counted)
        vitals_add(self->targets[0]->context->vitals, VITAL_IN, count);
}
