#include "operators/app/app.h"

#include <stdatomic.h>

// One for each node that has ever been opened. The list only grows, at its head, so it is read with no lock.
typedef struct attachment {
    struct attachment *next;
    const char *name;
    inlet_t *inlet;
    atomic_bool is_offered; // The program may have the inlet.
    app_receiver_t receiver;
} attachment_t;

static attachment_t *find(const extensions_t *extensions, const char *name, bool is_source) {
    attachment_t *each = atomic_load(&extensions->attachments);
    while (each && ((each->inlet != NULL) != is_source || !text_is(text_of(name), each->name)))
        each = each->next;
    return each;
}

static attachment_t *add(extensions_t *extensions, const char *name, attachment_t attachment) {
    attachment.next = atomic_load(&extensions->attachments);
    attachment.name = arena_string(&extensions->arena, text_of(name));
    attachment_t *kept = arena_copy(&extensions->arena, &attachment, sizeof attachment);
    atomic_store(&extensions->attachments, kept);
    return kept;
}

static const app_callbacks_t *callbacks_of(const plan_t *plan, const plan_node_t *sink) {
    return extensions_find(plan->extensions, EXTENSION_SINK, text_of(sink->owner));
}

static bool check_node(const plan_t *plan, const plan_node_t *node, tocsin_error_t *err) {
    bool is_sink = node->traits & OPERATOR_SINK;
    if (!plan->extensions)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                                "an app %s works only in a program that embeds the job with libtocsin; the tocsin "
                                "command can check, explain and test this topology, but cannot run it",
                                is_sink ? "sink" : "source");
    return !is_sink || callbacks_of(plan, node) ||
           tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                            "this app sink has no callback, so its rows would be lost: give it one with "
                            "tocsin_setup_sink");
}

bool app_check(const plan_t *plan, tocsin_error_t *err) {
    for (size_t i = 0; i < plan->node_count; i++) {
        const plan_node_t *node = plan->nodes[i];
        if (node->traits & (OPERATOR_PUSHED | OPERATOR_CALLS_BACK) && !check_node(plan, node, err))
            return tocsin_error_wrap(err, "%s", node->owner);
    }
    return true;
}

inlet_t *app_find_inlet(const extensions_t *extensions, const char *name) {
    const attachment_t *found = find(extensions, name, true);
    return found && atomic_load(&found->is_offered) ? found->inlet : NULL;
}

app_mark_t *app_mark_inlets(const extensions_t *extensions, arena_t *arena, size_t *count_p) {
    app_mark_t *marks = NULL;
    *count_p = 0;
    for (const attachment_t *each = atomic_load(&extensions->attachments); each; each = each->next)
        if (atomic_load(&each->is_offered)) {
            marks = arena_grow(arena, marks, *count_p, sizeof *marks);
            marks[(*count_p)++] = (app_mark_t){each->inlet, inlet_accepted(each->inlet)};
        }
    return marks;
}

void app_offer_inlet(const plan_t *plan, const plan_node_t *node) {
    attachment_t *found = node->traits & OPERATOR_PUSHED ? find(plan->extensions, node->owner, true) : NULL;
    if (found)
        atomic_store(&found->is_offered, true);
}

static void release_inlet(void *object) {
    inlet_t *inlet = object;
    inlet_destroy(&inlet);
}

inlet_t *app_inlet(const plan_t *plan, const plan_node_t *source, tocsin_error_t *err) {
    if (!check_node(plan, source, err))
        return NULL;
    const attachment_t *found = find(plan->extensions, source->owner, true);
    inlet_t *inlet = found ? found->inlet : NULL;
    if (!inlet && (inlet = inlet_new(err))) {
        arena_defer(&plan->extensions->arena, release_inlet, inlet);
        add(plan->extensions, source->owner, (attachment_t){.inlet = inlet});
    }
    return inlet;
}

app_receiver_t *app_receiver(const plan_t *plan, const plan_node_t *sink, tocsin_error_t *err) {
    if (!check_node(plan, sink, err))
        return NULL;
    attachment_t *found = find(plan->extensions, sink->owner, false);
    if (!found)
        found = add(plan->extensions, sink->owner, (attachment_t){.receiver.callbacks = *callbacks_of(plan, sink)});
    return &found->receiver;
}
