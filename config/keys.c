#include "config/keys.h"

#include "config/job_keys.h"
#include "config/node.h"

void keys_add(keys_t *self, key_group_t group) {
    self->groups = arena_grow(self->arena, self->groups, self->count, sizeof group);
    self->groups[self->count++] = group;
}

keys_t keys_list(arena_t *arena) {
    keys_t keys = {.arena = arena};
    job_keys_describe(&keys);
    for (const node_kind_t *const *kind = node_kinds; *kind; kind++)
        (*kind)->describe(&keys);
    return keys;
}

const option_t *keys_find_option(const option_t *options, const char *name) {
    for (; options && options->name; options++)
        if (strcmp(options->name, name) == 0)
            return options;
    return NULL;
}

bool keys_is_public(arena_t *arena, const char *key) {
    keys_t keys = keys_list(arena);
    bool is_known = false;
    for (size_t i = 0; i < keys.count; i++) {
        const option_t *option = keys_find_option(keys.groups[i].options, key);
        if (option && option->secret)
            return false;
        is_known |= option != NULL;
    }
    return is_known;
}

const char *keys_describe_homes(arena_t *arena, const char *section, const char *key) {
    keys_t keys = keys_list(arena);
    const char *homes = NULL;
    for (const key_group_t *group = keys.groups; group < keys.groups + keys.count; group++)
        if ((!section || strcmp(section, group->section) == 0) && keys_find_option(group->options, key))
            homes = homes ? arena_printf(arena, "%s or %s", homes, group->title) : group->title;
    return homes;
}

const char *keys_title(arena_t *arena, const char *type, const char *kind) {
    // As "http" and "udp" are spoken.
    return arena_printf(arena, "%s %s %s", strchr("aeioh", type[0]) ? "an" : "a", type, kind);
}
