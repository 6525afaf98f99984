#include "operators/kafka/source/topics.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

static void release_pattern(void *pattern) {
    pcre2_code_free(pattern);
}

static void *compile(const char *entry, const char *key, arena_t *arena, problems_t *problems) {
    int code = 0;
    PCRE2_SIZE at = 0;
    pcre2_code *pattern = pcre2_compile((PCRE2_SPTR)entry, PCRE2_ZERO_TERMINATED, 0, &code, &at, NULL);
    if (pattern) {
        arena_defer(arena, release_pattern, pattern);
        return pattern;
    }
    PCRE2_UCHAR fault[128];
    pcre2_get_error_message(code, fault, sizeof fault);
    problems_error(problems, key, PROBLEM_WHOLE, "the pattern '%s' is not valid: %s", entry, (const char *)fault);
    return NULL;
}

static bool check_name(const char *name, const char *key, problems_t *problems) {
    size_t size = strlen(name);
    if (size && size <= TOPIC_NAME_LIMIT && strspn(name, NAME_CHARACTERS) == size)
        return true;
    const char *hint = strchr(name, ',')        ? "; write several as a list"
                       : strpbrk(name, "*+?[(") ? "; a pattern is a regular expression that begins with ^"
                                                : "";
    return problems_error(problems, key, PROBLEM_WHOLE,
                          "'%s' is not a topic's name, which has 1 to %d letters, digits, '.', '_' and '-'%s", name,
                          TOPIC_NAME_LIMIT, hint);
}

bool topics_define(topics_t *self, strings_t entries, const char *key, arena_t *arena, problems_t *problems) {
    *self = (topics_t){.entries = entries, .patterns = ARENA_NEW(arena, void *, entries.count + 1)};
    bool ok = entries.count || problems_error(problems, key, PROBLEM_WHOLE, "'%s' needs at least one topic", key);
    for (size_t i = 0; i < entries.count; i++) {
        if (entries.items[i][0] != '^') {
            ok &= check_name(entries.items[i], key, problems);
            continue;
        }
        self->has_patterns = true;
        ok &= (self->patterns[i] = compile(entries.items[i], key, arena, problems)) != NULL;
    }
    return ok;
}

// Kafka's own topics, such as __consumer_offsets, are read only by name.
static bool matches(const pcre2_code *pattern, const char *name) {
    if (strncmp(name, "__", 2) == 0)
        return false;
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    int result = pcre2_match(pattern, (PCRE2_SPTR)name, PCRE2_ZERO_TERMINATED, 0, 0, match, NULL);
    pcre2_match_data_free(match);
    return result >= 0;
}

int topics_find(const topics_t *self, const char *name) {
    for (size_t i = 0; i < self->entries.count; i++)
        if (self->patterns[i] ? matches(self->patterns[i], name) : strcmp(self->entries.items[i], name) == 0)
            return (int)i;
    return -1;
}
