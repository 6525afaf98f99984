#include "operators/lake/companion.h"

static const char *find_fault(const type_t *type);

static const char *find_fault_in_field(const type_t *parent, size_t index) {
    const field_t *field = &parent->fields[index];
    if (!field->name[0])
        return "a name is empty; give it one with AS";
    for (size_t i = 0; i < index; i++)
        if (!parent->fields[i].hidden && text_is(text_of(field->name), parent->fields[i].name))
            return "a name is used twice, whatever its case; rename one with AS";
    return find_fault(field->type);
}

// Also gives the field that is at fault, if one is.
static const char *find_fault_in_struct(const type_t *type, const field_t **field_p) {
    const char *fault = "there are no fields; select at least one";
    for (size_t i = 0; i < type->field_count; i++) {
        if (type->fields[i].hidden)
            continue;
        if ((fault = find_fault_in_field(type, i))) {
            *field_p = &type->fields[i];
            break;
        }
    }
    return fault;
}

static const char *find_fault(const type_t *type) {
    const field_t *field = NULL;
    switch (type->kind) {
    case TYPE_NULL:
        return "a bare NULL has no type; cast it, as in CAST(NULL AS STRING)";
    case TYPE_INTERVAL:
    case TYPE_MONTHS:
        return "it has no INTERVAL that other programs read; cast it to BIGINT or STRING";
    case TYPE_ARRAY:
        return find_fault(type->element);
    case TYPE_MAP:
        return find_fault(type->key) ? find_fault(type->key) : find_fault(type->element);
    case TYPE_STRUCT:
        return find_fault_in_struct(type, &field);
    default:
        return NULL;
    }
}

bool parquet_check_schema(const schema_t *schema, tocsin_error_t *err) {
    const field_t *column = NULL;
    const char *fault = find_fault_in_struct(schema, &column);
    if (column)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "Parquet cannot hold the column '%s': %s", column->name,
                                fault);
    return !fault || tocsin_error_set(err, TOCSIN_ERROR_USAGE, "Parquet cannot hold these rows: %s", fault);
}
