#include "operators/expr/strings/prepared.h"

#include <xxhash.h>

// The cache is emptied when it reaches either bound. They leave room for a reference table of patterns.
enum { MOST_ENTRIES = 2048, MOST_SOURCE_BYTES = 1 << 20, BUCKETS = 1024 };

typedef struct entry {
    struct entry *next;
    prepare_t *prepare;
    int option;
    text_t source;
    const void *result;
} entry_t;

typedef struct {
    arena_t arena;
    size_t count, source_bytes;
    entry_t *buckets[BUCKETS];
} cache_t;

static void empty_cache(void *block) {
    cache_t *cache = block;
    arena_free(&cache->arena);
    memset(cache, 0, sizeof *cache);
}

const void *prepared_refuse(tocsin_error_t *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tocsin_error_vset(err, TOCSIN_ERROR_USAGE, format, arguments);
    va_end(arguments);
    return NULL;
}

bool prepared_bind(expr_t *call, size_t position, prepare_t *prepare, arena_t *arena, expr_error_t *err) {
    if (position >= call->arg_count || call->args[position]->kind != EXPR_LITERAL || call->args[position]->literal.null)
        return true;
    tocsin_error_t reason;
    text_t source = value_as_text(call->args[position]->literal);
    call->data = prepare((text_t){arena_string(arena, source), source.size}, call->index, arena, &reason);
    return call->data || expr_refuse(err, (int)position, "%s: %s", call->function->name, reason.message);
}

const void *prepared_look_up(const expr_t *call, text_t source, prepare_t *prepare, eval_t *eval) {
    static const char key;
    cache_t *cache = eval_cache(eval, &key, sizeof *cache, empty_cache);
    entry_t **bucket = &cache->buckets[XXH3_64bits(source.data, source.size) % BUCKETS];
    for (const entry_t *entry = *bucket; entry; entry = entry->next)
        if (entry->prepare == prepare && entry->option == call->index && text_equal(entry->source, source))
            return entry->result;
    if (cache->count >= MOST_ENTRIES || cache->source_bytes >= MOST_SOURCE_BYTES)
        empty_cache(cache);
    cache->count++;
    cache->source_bytes += source.size;
    source.data = arena_string(&cache->arena, source);
    tocsin_error_t reason;
    const void *result = prepare(source, call->index, &cache->arena, &reason);
    if (!result) {
        eval_fail(eval, "%s: %s, in %s", call->function->name, reason.message,
                  eval_quote(eval, &type_string, value_text(source)));
        return NULL;
    }
    entry_t *entry = ARENA_NEW(&cache->arena, entry_t, 1);
    *entry = (entry_t){*bucket, prepare, call->index, source, result};
    *bucket = entry;
    return result;
}
