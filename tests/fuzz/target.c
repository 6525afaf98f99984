#include "tests/fuzz/target.h"

#include "operators/formats/json.h"
#include "operators/registry.h"
#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/text/ddl.h"
#include "runtime/text/utf8.h"

#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *name;
    void (*run)(text_t input, arena_t *arena);
} parsers[] = {
    {"json_value", fuzz_json_value},
    {"sql", fuzz_sql},
    {"timestamp", fuzz_timestamp},
    {"unpack", fuzz_unpack},
};

static size_t chosen;

// DuckDB decodes the columnar ones, in another process.
static const format_t *decoded_format(size_t index) {
    const format_t *const *format = formats;
    while (*format && ((*format)->is_columnar || index-- > 0))
        format++;
    return *format;
}

const char *target_name(size_t index) {
    if (index < COUNT_OF(parsers))
        return parsers[index].name;
    const format_t *format = decoded_format(index - COUNT_OF(parsers));
    return format ? format->name : NULL;
}

void target_choose(const char *name) {
    // Inference warns of what it finds odd.
    log_set_level(LOG_LEVEL_ERROR);
    // Syslog's default zone is the machine's.
    setenv("TZ", "UTC", true);
    for (chosen = 0; name && target_name(chosen); chosen++)
        if (strcmp(target_name(chosen), name) == 0)
            return;
    fprintf(stderr, "no fuzz target is named '%s'; the targets are:", name ? name : "");
    for (size_t i = 0; target_name(i); i++)
        fprintf(stderr, " %s", target_name(i));
    fputc('\n', stderr);
    exit(2);
}

void target_run(text_t input) {
    arena_t arena = {0};
    input = target_isolate(input, &arena);
    if (chosen < COUNT_OF(parsers))
        parsers[chosen].run(input, &arena);
    else
        fuzz_format(decoded_format(chosen - COUNT_OF(parsers)), input, &arena);
    arena_free(&arena);
}

void target_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: property broken: ", target_name(chosen));
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    abort();
}

static void check_items(const type_t *type, value_t value) {
    TARGET_REQUIRE(type->kind != TYPE_STRUCT || value.size == type->field_count, "a STRUCT has the wrong size");
    TARGET_REQUIRE(type->kind != TYPE_MAP || value.size % 2 == 0, "a MAP has a key with no value");
    for (size_t i = 0; i < value.size; i++)
        target_check_value(type_of_item(type, i), value.items[i]);
}

void target_check_value(const type_t *type, value_t value) {
    if (value.null)
        return;
    if (type_is_nested(type))
        check_items(type, value);
    else if (type->kind == TYPE_BOOLEAN)
        TARGET_REQUIRE(value.integer == 0 || value.integer == 1, "a BOOLEAN is neither true nor false");
    else if (type->kind == TYPE_INT)
        TARGET_REQUIRE(value.integer >= INT32_MIN && value.integer <= INT32_MAX, "an INT is out of range");
    else if (type->kind == TYPE_STRING)
        TARGET_REQUIRE(utf8_is_valid(value_as_text(value)), "a STRING is not UTF-8");
    if (type->is_json)
        TARGET_REQUIRE(json_parse(value_as_text(value), &(json_t){0}), "a JSON column is not JSON");
}

const schema_t *target_schema(const char *ddl, arena_t *arena) {
    tocsin_error_t err = {0};
    const schema_t *schema = ddl_parse_schema(text_of(ddl), &(size_t){0}, arena, &err);
    TARGET_REQUIRE(schema, "%s: %s", ddl, err.message);
    return schema;
}

text_t target_isolate(text_t text, arena_t *arena) {
    if (!text.size)
        return TEXT("");
    char *copy = memcpy(memory_alloc(text.size), text.data, text.size);
    arena_defer(arena, free, copy);
    return (text_t){copy, text.size};
}

text_t target_cut(text_t *rest_p, char separator) {
    const char *end = memchr(rest_p->data, separator, rest_p->size);
    text_t part = {rest_p->data, end ? (size_t)(end - rest_p->data) : rest_p->size};
    *rest_p = text_after(*rest_p, part.size + !!end);
    return part;
}
