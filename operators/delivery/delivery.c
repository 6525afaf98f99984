#include "operators/delivery/delivery.h"

#include "runtime/text/units.h"

const char *const delivery_overflow_choices[] = {
    [OVERFLOW_BLOCK] = "block", [OVERFLOW_DROP_OLDEST] = "drop_oldest", NULL};

static bool check(const sink_request_t *request, const recipient_t *recipient, const delivery_keys_t *keys,
                  problems_t *problems) {
    bool ok = true;
    if (recipient->needs_alerts && !request->takes_alerts)
        ok = problems_error(problems, "from", PROBLEM_WHOLE,
                            "%s takes only alerts, and these are plain rows; put an [alerts.NAME] node before it, or "
                            "use a webhook sink",
                            recipient->name);
    if (keys->delivery == DELIVERY_EXACTLY_ONCE)
        ok =
            problems_error(problems, "delivery", PROBLEM_WHOLE,
                           "%s delivery is at-least-once: the receiver takes no part in a checkpoint", recipient->name);
    return ok;
}

plan_node_t *delivery_plan(plan_t *plan, const sink_request_t *request, const recipient_t *recipient,
                           const delivery_keys_t *keys, problems_t *problems) {
    if (!check(request, recipient, keys, problems))
        return NULL;
    delivery_spec_t *spec = ARENA_NEW(plan->arena, delivery_spec_t, 1);
    *spec = (delivery_spec_t){.recipient = recipient,
                              .keys = *keys,
                              .address_count = keys->urls.count ? keys->urls.count : 1,
                              .job = plan->name,
                              .takes_alerts = request->takes_alerts,
                              .replays = request->replays};
    spec->keys.batch = keys->batch ? keys->batch : 1;
    spec->keys.stale_after = keys->stale_after ? keys->stale_after : TIME_NEVER;

    plan_node_t *node = outbox_plan(plan, request, &courier_operator, spec, keys->delivery, problems);
    // A queue suits any schema and any address. Another type of receiver might refuse its rows.
    node->signature = arena_printf(plan->arena, "queue for %s", recipient->name);
    node->cargo = "its undelivered rows";
    node->detail = recipient->name;
    node->needs_reopening = keys->resend != 0; // For its lineage.
    if (spec->address_count > 1)
        node->detail = arena_printf(plan->arena, "%s, %zu instances", recipient->name, spec->address_count);
    node->bound = arena_printf(plan->arena, "%s of undelivered rows, then it %s%s", size_label(keys->max_queue).text,
                               keys->overflow == OVERFLOW_BLOCK ? "pushes back" : "drops the oldest",
                               keys->resend ? "; a row for each firing alert" : "");
    return node;
}
