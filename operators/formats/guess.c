#include "operators/formats/guess.h"

#include "operators/formats/words.h"
#include "runtime/text/number.h"

typedef struct {
    problems_t problems;
    tocsin_error_t *err;
} error_problems_t;

static void report(problems_t *problems, bool is_error, const char *key, size_t offset, const char *message) {
    (void)offset;
    if (is_error)
        tocsin_error_set(((error_problems_t *)problems)->err, TOCSIN_ERROR_USAGE, "%s: %s", key, message);
}

bool guess_begin(converter_t *converter, const format_keys_t *keys, arena_t *arena, tocsin_error_t *err) {
    error_problems_t problems = {{report}, err};
    const stamp_rules_t *rules = stamp_rules_new(keys ? keys : &(format_keys_t){0}, NULL, arena, &problems.problems);
    *converter = (converter_t){.stamps.rules = rules, .scratch = arena};
    return rules;
}

static bool are(type_kind_t left, type_kind_t right, type_kind_t one, type_kind_t other) {
    return (left == one && right == other) || (left == other && right == one);
}

void guess_widen(guess_t *self, type_kind_t kind) {
    if (kind == TYPE_NULL)
        return;
    if (self->kind == TYPE_NULL || self->kind == kind)
        self->kind = kind;
    else if (are(self->kind, kind, TYPE_BIGINT, TYPE_DOUBLE))
        self->kind = TYPE_DOUBLE;
    else if (are(self->kind, kind, TYPE_DATE, TYPE_TIMESTAMP))
        self->kind = TYPE_TIMESTAMP;
    else if (self->kind != TYPE_MAP || kind != TYPE_STRUCT)
        self->kind = TYPE_STRING;
}

guess_t *guess_field(guess_t *self, text_t name, arena_t *arena) {
    for (size_t i = 0; i < self->child_count; i++)
        if (text_is(name, self->children[i].name))
            return &self->children[i];
    if (self->child_count == GUESS_MAX_FIELDS)
        return NULL;
    self->children = arena_grow(arena, self->children, self->child_count, sizeof *self->children);
    self->children[self->child_count] = (guess_t){.name = arena_string(arena, name)};
    return &self->children[self->child_count++];
}

static bool has_full_year(text_t text) {
    for (const char *at = text.data, *end = at + text.size; end - at >= 4; at++)
        if ((!memcmp(at, "19", 2) || !memcmp(at, "20", 2)) && digits_end(at, end) == at + 4)
            return true;
    return false;
}

// TIMESTAMP, DATE or STRING. Short of a pattern, a number or a stamp with no year is not taken for a time.
static type_kind_t kind_of_text(text_t text, const converter_t *converter) {
    stamp_rules_t rules = *converter->stamps.rules;
    rules.reads_epochs = false;
    stamp_reader_t reader = {.rules = &rules};
    int64_t time = 0;
    double real = 0;
    if (!rules.pattern && real_parse(text, &real))
        return TYPE_STRING;
    stamp_status_t status = stamp_read(&reader, text, 0, false, &time);
    // As text it would sort wrongly and say nothing. As a time it asks for time_format.
    if (status == STAMP_AMBIGUOUS && has_full_year(text))
        return memchr(text.data, ':', text.size) ? TYPE_TIMESTAMP : TYPE_DATE;
    if (status != STAMP_READ || (reader.has_previous && !rules.pattern))
        return TYPE_STRING;
    bool has_time = memchr(text.data, ':', text.size) || zone_to_local(rules.zone, time) % DAY != 0;
    return has_time ? TYPE_TIMESTAMP : TYPE_DATE;
}

static void guess_members(guess_t *self, json_t object, converter_t *converter) {
    json_t key, value;
    for (json_cursor_t cursor = json_enter(object); json_next_member(&cursor, &key, &value);) {
        text_t name = json_text(key, converter->scratch);
        if (!name.size || memchr(name.data, '\0', name.size))
            continue;
        guess_t *field = guess_field(self, name, converter->scratch);
        if (!field) {
            self->kind = TYPE_MAP;
            return;
        }
        guess_json(field, value, converter);
    }
}

static void guess_elements(guess_t *self, json_t array, converter_t *converter) {
    guess_t *child = guess_field(self, TEXT("element"), converter->scratch);
    json_t element;
    for (json_cursor_t cursor = json_enter(array); json_next_element(&cursor, &element);)
        guess_json(child, element, converter);
}

void guess_json(guess_t *self, json_t json, converter_t *converter) {
    int64_t integer = 0;
    if (self->kind == TYPE_STRING || json.kind == JSON_NULL)
        return;
    if (json_is_string(json)) {
        // An empty string reads as NULL in any type, so it says nothing.
        text_t text = text_trim(json_text(json, converter->scratch));
        if (text.size)
            guess_widen(self, kind_of_text(text, converter));
    } else if (json.kind == JSON_INTEGER || json.kind == JSON_REAL) {
        guess_widen(self, integer_parse(json_source(json), &integer) ? TYPE_BIGINT : TYPE_DOUBLE);
    } else {
        guess_widen(self, json.kind == JSON_OBJECT ? TYPE_STRUCT : json.kind == JSON_ARRAY ? TYPE_ARRAY : TYPE_BOOLEAN);
    }
    if (self->kind == TYPE_STRUCT && json.kind == JSON_OBJECT)
        guess_members(self, json, converter);
    else if (self->kind == TYPE_ARRAY && json.kind == JSON_ARRAY)
        guess_elements(self, json, converter);
}

type_kind_t guess_kind_of_cell(text_t cell, converter_t *converter) {
    if (!cell.size || text_is(cell, "null"))
        return TYPE_NULL;
    if (text_is(cell, "true") || text_is(cell, "false"))
        return TYPE_BOOLEAN;
    type_kind_t kind = kind_of_text(cell, converter);
    value_t value;
    if (kind != TYPE_STRING || !convert_text(converter, &type_double, cell, &value))
        return kind;
    // As numbers, 007, +4412345 and identifiers of twenty digits would lose something.
    const char *digits = cell.data + (cell.data[0] == '-'), *end = cell.data + cell.size;
    if (cell.data[0] == '+' || (end - digits > 1 && digits[0] == '0' && scan_is_digit(digits[1])))
        return TYPE_STRING;
    if (digits_end(digits, end) != end)
        return TYPE_DOUBLE;
    return integer_parse(cell, &value.integer) ? TYPE_BIGINT : TYPE_STRING;
}

void guess_cell(guess_t *self, text_t cell, converter_t *converter) {
    if (self->kind != TYPE_STRING)
        guess_widen(self, guess_kind_of_cell(text_trim(cell), converter));
}

const type_t *guess_type(const guess_t *self, arena_t *arena) {
    static const type_t *const scalars[TYPE_STRUCT + 1] = {
        [TYPE_BOOLEAN] = &type_boolean,     [TYPE_BIGINT] = &type_bigint, [TYPE_DOUBLE] = &type_double,
        [TYPE_TIMESTAMP] = &type_timestamp, [TYPE_DATE] = &type_date,     [TYPE_BINARY] = &type_binary};
    if (self->kind == TYPE_ARRAY)
        return type_array(arena, guess_type(self->children, arena));
    if (self->kind == TYPE_MAP || (self->kind == TYPE_STRUCT && !self->child_count))
        return type_map(arena, &type_string, &type_string);
    if (self->kind != TYPE_STRUCT)
        return scalars[self->kind] ? scalars[self->kind] : &type_string;
    field_t *fields = ARENA_NEW(arena, field_t, self->child_count);
    for (size_t i = 0; i < self->child_count; i++)
        fields[i] = (field_t){.name = arena_string(arena, text_of(self->children[i].name)),
                              .type = guess_type(&self->children[i], arena)};
    return type_struct(arena, fields, self->child_count);
}
