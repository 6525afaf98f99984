// From validated JSON to values of a type.
#include "operators/formats/convert.h"

#include "runtime/text/number.h"

static bool refuse(converter_t *self, const type_t *type, json_t json) {
    return convert_refuse(self, type, json_source(json), NULL);
}

static bool read_array(converter_t *self, const type_t *type, json_t array, value_t *value_p) {
    value_t *items = NULL;
    size_t count = 0;
    json_t element;
    for (json_cursor_t cursor = json_enter(array); json_next_element(&cursor, &element); count++) {
        items = arena_grow(self->scratch, items, count, sizeof *items);
        if (!convert_json(self, type->element, element, &items[count]))
            return false;
    }
    *value_p = value_items(items, count);
    return true;
}

static uint32_t hash_key(const type_t *type, value_t key) {
    if (!type_is_text(type))
        return type_is_integral(type) ? (uint32_t)((uint64_t)key.integer * UINT64_C(0x9e3779b97f4a7c15) >> 32) : 0;
    uint32_t hash = 2166136261;
    for (size_t i = 0; i < key.size; i++)
        hash = (hash ^ (unsigned char)key.text[i]) * 16777619;
    return hash;
}

value_t convert_distinct_map(const type_t *type, value_t *items, size_t count, arena_t *scratch) {
    size_t places = 4, kept = 0;
    while (places < count)
        places *= 2;
    uint32_t *value_places = ARENA_NEW(scratch, uint32_t, places);
    for (size_t i = 0; i < count; i += 2) {
        size_t place = hash_key(type->key, items[i]) & (places - 1);
        while (value_places[place] && value_compare(type->key, items[value_places[place] - 1], items[i]) != 0)
            place = (place + 1) & (places - 1);
        if (!value_places[place]) {
            items[kept] = items[i];
            value_places[place] = (uint32_t)kept + 1;
            kept += 2;
        }
        items[value_places[place]] = items[i + 1];
    }
    return value_items(items, kept);
}

static bool read_map(converter_t *self, const type_t *type, json_t object, value_t *value_p) {
    value_t *items = NULL;
    size_t count = 0;
    json_t key, value;
    for (json_cursor_t cursor = json_enter(object); json_next_member(&cursor, &key, &value); count += 2) {
        items = arena_grow(self->scratch, items, count / 2, 2 * sizeof *items);
        if (!convert_text(self, type->key, json_text(key, self->scratch), &items[count]) || items[count].null)
            return refuse(self, type->key, key);
        if (!convert_json(self, type->element, value, &items[count + 1]))
            return false;
    }
    *value_p = convert_distinct_map(type, items, count, self->scratch);
    return true;
}

static bool read_struct(converter_t *self, const type_t *type, json_t object, value_t *value_p) {
    struct found {
        json_t value;
        bool is_exact;
    } *found = ARENA_NEW(self->scratch, struct found, type->field_count);
    json_t key, value;
    for (json_cursor_t cursor = json_enter(object); json_next_member(&cursor, &key, &value);) {
        bool is_exact = false;
        int index = convert_find_field(type, json_text(key, self->scratch), &is_exact);
        if (index >= 0 && (is_exact || (!found[index].is_exact && !self->is_like_spark)))
            found[index] = (struct found){value, is_exact};
    }
    value_t *items = ARENA_NEW(self->scratch, value_t, type->field_count);
    for (size_t i = 0; i < type->field_count; i++) {
        if (convert_json(self, type->fields[i].type, found[i].value, &items[i]))
            continue;
        if (!self->is_like_spark)
            return false;
        items[i] = VALUE_NULL;
    }
    *value_p = value_items(items, type->field_count);
    return true;
}

static bool read_string(converter_t *self, const type_t *type, json_t string, value_t *value_p) {
    text_t text = json_text(string, self->scratch);
    double real = 0;
    // Spark reads only NaN and the infinities from quotes.
    bool is_number = type->kind == TYPE_DOUBLE ? real_parse(text_trim(text), &real) : type_is_numeric(type);
    if (self->is_like_spark && (is_number || type->kind == TYPE_BOOLEAN || type_is_nested(type)))
        return refuse(self, type, string);
    return convert_text(self, type, text, value_p);
}

static bool read_number(converter_t *self, const type_t *type, json_t number, value_t *value_p) {
    const stamp_rules_t *rules = self->stamps.rules;
    if (self->is_like_spark && type->kind != TYPE_DOUBLE && (number.kind == JSON_REAL || type->kind == TYPE_DATE))
        return refuse(self, type, number);
    if (type->kind == TYPE_TIMESTAMP && rules->reads_epochs) {
        *value_p = value_integer(0);
        return stamp_read_epoch(rules, json_source(number), &value_p->integer) ||
               convert_refuse(self, type, json_source(number), "it is out of range; check time_unit");
    }
    if (type_is_numeric(type) || type->kind == TYPE_TIMESTAMP || type->kind == TYPE_DATE)
        return convert_text(self, type, json_source(number), value_p);
    return refuse(self, type, number);
}

bool convert_json(converter_t *self, const type_t *type, json_t json, value_t *value_p) {
    if (json.kind == JSON_ABSENT || json.kind == JSON_NULL || type->kind == TYPE_NULL) {
        *value_p = VALUE_NULL;
        return true;
    }
    if (type->kind == TYPE_STRING) {
        *value_p = value_text(json_text(json, self->scratch));
        return true;
    }
    switch (json.kind) {
    case JSON_STRING:
    case JSON_ESCAPED:
        return read_string(self, type, json, value_p);
    case JSON_INTEGER:
    case JSON_REAL:
        return read_number(self, type, json, value_p);
    case JSON_ARRAY:
        return type->kind == TYPE_ARRAY ? read_array(self, type, json, value_p) : refuse(self, type, json);
    case JSON_OBJECT:
        if (type->kind == TYPE_MAP)
            return read_map(self, type, json, value_p);
        return type->kind == TYPE_STRUCT ? read_struct(self, type, json, value_p) : refuse(self, type, json);
    default:
        *value_p = value_integer(json.kind == JSON_TRUE);
        return type->kind == TYPE_BOOLEAN || refuse(self, type, json);
    }
}

value_t json_to_value(json_t self, const type_t *type, arena_t *scratch) {
    static const stamp_rules_t rules = {.reads_epochs = true, .unit_ns = 1000000000, .year = 1970};
    converter_t converter = {.stamps.rules = &rules, .is_like_spark = true, .scratch = scratch};
    value_t value;
    return convert_json(&converter, type, self, &value) ? value : VALUE_NULL;
}
