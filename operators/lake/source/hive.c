#include "operators/lake/source/hive.h"

#include "operators/lake/delta/table.h"
#include "runtime/text/number.h"
#include "runtime/text/utf8.h"

#include <ctype.h>
#include <float.h>
#include <fnmatch.h>
#include <stdlib.h>

#define DATE_PATTERN "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"

static const char *unescape(text_t text, arena_t *arena) {
    char *plain = arena_zalloc(arena, text.size + 1, 1), *end = plain;
    for (size_t i = 0; i < text.size; i++) {
        const char *at = text.data + i;
        bool is_hex =
            *at == '%' && i + 2 < text.size && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
        long byte = is_hex ? strtol((char[]){at[1], at[2], 0}, NULL, 16) : 0;
        *end++ = (char)(byte ? byte : *at);
        i += byte ? 2 : 0;
    }
    return plain;
}

pairs_t hive_columns(const tree_t *tree, const listed_t *file, arena_t *arena) {
    const char **names = NULL, **values = NULL;
    size_t count = 0;
    for (const char *at = file->path + tree->base, *end; (end = strchr(at, '/')); at = end + 1) {
        const char *equals = memchr(at, '=', (size_t)(end - at));
        if (!equals || equals == at)
            continue;
        names = arena_grow(arena, names, count, sizeof *names);
        values = arena_grow(arena, values, count, sizeof *values);
        text_t value = {equals + 1, (size_t)(end - equals - 1)};
        names[count] = unescape((text_t){at, (size_t)(equals - at)}, arena);
        values[count++] = text_equal(value, TEXT("__HIVE_DEFAULT_PARTITION__")) ? NULL : unescape(value, arena);
    }
    return (pairs_t){names, values, count};
}

// Whether it is a number, and not a name that looks like one: 007, 1e5, 1.10. Months and hours are padded to two
// digits.
static bool is_plain_number(const char *spelt) {
    static const char digits[] = "0123456789";
    spelt += *spelt == '-';
    size_t whole = strspn(spelt, digits);
    if (!spelt[whole])
        return whole <= 2 || *spelt != '0';
    size_t fraction = spelt[whole] == '.' ? strspn(spelt + whole + 1, digits) : 0;
    return whole && fraction && !spelt[whole + 1 + fraction] && whole + fraction <= DBL_DIG &&
           (whole == 1 || *spelt != '0') && (fraction == 1 || spelt[whole + fraction] != '0');
}

static const type_t *guess(const char *spelt, arena_t *arena) {
    value_t value;
    if (!spelt || !*spelt)
        return &type_null;
    bool is_number = is_plain_number(spelt);
    if (is_number && integer_parse(text_of(spelt), &value.integer))
        return value.integer == (int32_t)value.integer ? &type_int : &type_bigint;
    if (is_number && strchr(spelt, '.'))
        return &type_double;
    const type_t *type = fnmatch(DATE_PATTERN, spelt, 0) == 0                   ? &type_date
                         : fnmatch(DATE_PATTERN "[ T]??:??:??*", spelt, 0) == 0 ? &type_timestamp
                                                                                : NULL;
    return type && delta_read_partition(arena, type, spelt, &value) ? type : &type_string;
}

static const type_t *widen(const type_t *left, const type_t *right) {
    if (left->kind > right->kind)
        return widen(right, left);
    if (left == right || left == &type_null || (left == &type_int && type_is_numeric(right)))
        return right;
    return left == &type_timestamp && right == &type_date ? left : &type_string;
}

const schema_t *hive_extend_schema(const schema_t *schema, const tree_t *tree, arena_t *arena) {
    arena_t scratch = {0};
    field_t *fields = NULL;
    schema_t wider = {.kind = TYPE_STRUCT};
    for (; wider.field_count < schema->field_count; wider.field_count++) {
        wider.fields = fields = arena_grow(arena, fields, wider.field_count, sizeof *fields);
        fields[wider.field_count] = schema->fields[wider.field_count];
    }
    for (size_t file = 0; file < tree->listing.count; file++) {
        arena_reset(&scratch);
        pairs_t columns = hive_columns(tree, &tree->listing.files[file], &scratch);
        for (size_t i = 0; i < columns.count; i++) {
            text_t name = text_of(columns.names[i]);
            const type_t *type = guess(columns.values[i], &scratch);
            int column = type_find_field(&wider, name);
            if (column < 0 && utf8_is_valid(name)) {
                wider.fields = fields = arena_grow(arena, fields, wider.field_count, sizeof *fields);
                fields[wider.field_count++] = (field_t){.name = arena_string(arena, name), .type = type};
            } else if (fields && column >= (int)schema->field_count) {
                fields[column].type = widen(fields[column].type, type);
            }
        }
    }
    for (size_t i = schema->field_count; fields && i < wider.field_count; i++)
        fields[i].type = fields[i].type == &type_null ? &type_string : fields[i].type;
    arena_free(&scratch);
    return type_struct(arena, fields, wider.field_count);
}
