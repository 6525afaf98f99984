#include "operators/kafka/cluster/names.h"

#include <ctype.h>
#include <xxhash.h>

enum { LONGEST_STEP = 100 };

static bool suits_topic(char byte) {
    return (unsigned char)byte < 0x80 && (isalnum((unsigned char)byte) || byte == '.' || byte == '_' || byte == '-');
}

static char *respell(arena_t *arena, const char *name) {
    char *spelt = arena_string(arena, (text_t){name, strnlen(name, LONGEST_STEP)});
    for (char *at = spelt; *at; at++)
        if (!suits_topic(*at))
            *at = *at == '/' ? '.' : '_';
    return spelt;
}

static const char *with_hash(arena_t *arena, const char *name, const char *of) {
    return arena_printf(arena, "%s-%08x", name, (unsigned)XXH3_64bits(of, strlen(of)));
}

bool cluster_group_is_valid(const char *group) {
    size_t size = 0;
    while (suits_topic(group[size]))
        size++;
    return !group[size] && size > 0 && size <= CLUSTER_LONGEST_GROUP;
}

const char *cluster_default_group(arena_t *arena, const char *job) {
    const char *spelt = respell(arena, job);
    return arena_printf(arena, "tocsin.%s", strcmp(spelt, job) == 0 ? job : with_hash(arena, spelt, job));
}

const char *cluster_hop_name(arena_t *arena, const char *step, const char *keys) {
    return with_hash(arena, respell(arena, step), arena_printf(arena, "%s\n%s", step, keys));
}
