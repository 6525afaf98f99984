#include "operators/kafka/hop/hop.h"

plan_node_t *hop_plan(plan_t *plan, const char *owner, const plan_node_t *input, const hop_t *hop) {
    arena_t *arena = plan->arena;
    const char *keys = columns_describe(arena, hop->schema, hop->keys);
    // A position in one topic means nothing in another, so the names that they are stored under have the topic's hash.
    const char *hash = strrchr(hop->topic, '-');
    plan_node_t *sender = plan_add(plan, owner, &hop_sender_operator, hop, NULL);
    sender->name = arena_printf(arena, "%s/send%s", owner, hash);
    plan_connect(plan, sender, input)->reads = hop->carried;
    const char *how =
        arena_printf(arena, "%s, %s", hop->keys.count ? arena_printf(arena, "by (%s)", keys) : "all to partition 0",
                     hop->feed ? "at once" : "with each commit");
    sender->detail = arena_printf(arena, "to topic %s, %s", hop->topic, how);
    plan_add_topic(plan,
                   (plan_topic_t){hop->topic, "repartition", arena_printf(arena, "rows of %s, %s", input->name, how)});
    plan_node_t *receiver = plan_add(plan, owner, &hop_receiver_operator, hop, hop->schema);
    receiver->name = arena_printf(arena, "%s/receive%s", owner, hash);
    receiver->sender = sender;
    receiver->detail = arena_printf(arena, "from topic %s", hop->topic);
    return receiver;
}
