#include "operators/sinks/exactly_once.h"

#include "operators/sources/source.h"

static bool replays(const plan_node_t *origin) {
    if (strcmp(origin->op->name, "source") == 0)
        return ((const source_spec_t *)origin->config)->replays;
    return !(origin->traits & (OPERATOR_SOURCE | OPERATOR_OWN_TIME));
}

static const char *find_culprit(const plan_t *plan, const plan_node_t *input) {
    const plan_node_t **upstream = ARENA_NEW(plan->arena, const plan_node_t *, plan->node_count);
    size_t count = 0;
    upstream[count++] = input;
    for (size_t next = 0; next < count; next++) {
        const plan_node_t *node = upstream[next];
        if (node->input_count == 0 && !replays(node))
            return node->owner;
        for (size_t i = 0; i < node->input_count; i++) {
            size_t at = 0;
            while (at < count && upstream[at] != node->inputs[i].from)
                at++;
            if (at == count)
                upstream[count++] = node->inputs[i].from;
        }
    }
    return input->owner;
}

bool exactly_once_check(const plan_t *plan, const sink_request_t *request, problems_t *problems) {
    if (!request->replays)
        problems_error(problems, "delivery", PROBLEM_WHOLE,
                       "exactly-once needs sources that replay after a crash, and '%s' cannot; read from file, kafka "
                       "or rate sources, or use \"at-least-once\"",
                       find_culprit(plan, request->input));
    bool has_checkpoints = plan->checkpoint_dir || plan->cluster;
    if (!has_checkpoints)
        problems_error(problems, "delivery", PROBLEM_WHOLE,
                       "exactly-once needs checkpoints, to know what was delivered: set `dir` under [checkpoint]");
    return request->replays && has_checkpoints;
}
