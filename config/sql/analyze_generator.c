// explode() and its kin, in the select list or after LATERAL VIEW.
#include "config/sql/analyzer.h"

bool generator_is_call(const ast_t *value) {
    return syntax_is_call(value, "explode explode_outer posexplode posexplode_outer inline inline_outer") &&
           !value->over;
}

static bool has_position(const ast_t *call) {
    return syntax_is_call(call, "posexplode posexplode_outer");
}

static ids_t make_columns(compiler_t *c, const ast_t *call, const type_t *type) {
    ids_t made = {0};
    if (has_position(call))
        APPEND(c, made, column_new(c, "pos", &type_int, call->offset));
    if (type->kind == TYPE_MAP)
        APPEND(c, made, column_new(c, "key", type->key, call->offset));
    APPEND(c, made, column_new(c, type->kind == TYPE_MAP ? "value" : "col", type->element, call->offset));
    return made;
}

static ids_t define_fields(compiler_t *c, int element, definitions_t *definitions, size_t offset) {
    const expr_t *whole = column_expr(c, element);
    ids_t fields = {0};
    for (size_t i = 0; i < whole->type->field_count; i++) {
        field_t field = whole->type->fields[i];
        APPEND(c, fields, column_new(c, field.name, field.type, offset));
        APPEND(c, *definitions, (definition_t){fields.items[i], term_field(c, offset, whole, field.name)});
    }
    return fields;
}

generator_t generator_analyze(resolver_t *r, const ast_t *call, names_t names, scope_t *scope,
                              definitions_t *definitions) {
    compiler_t *c = r->c;
    if (!generator_is_call(call))
        compiler_unsupported(c, call->offset, arena_printf(c->arena, "%s() as a generator", call->name),
                             "use explode(), posexplode() or inline()");
    if (call->args.count != 1 || call->distinct || call->filter)
        compiler_fail(c, call->offset, "%s() takes one plain argument", call->name);
    generator_t generator = {.call = call, .outer = strstr(call->name, "_outer") != NULL};
    generator.collection = resolve_whole(r, call->args.items[0]);
    const type_t *type = generator.collection->type;
    bool is_inline = syntax_is_call(call, "inline inline_outer");
    if (type->kind == TYPE_ARRAY ? is_inline && type->element->kind != TYPE_STRUCT
                                 : is_inline || type->kind != TYPE_MAP)
        compiler_fail(c, syntax_start(call->args.items[0]), "%s() needs %s, not %s", call->name,
                      is_inline ? "an ARRAY of STRUCT" : "an ARRAY or a MAP", type_name(type, c->arena));
    generator.made = make_columns(c, call, type);
    ids_t shown = is_inline ? define_fields(c, generator.made.items[0], definitions, call->offset) : generator.made;
    if (names.count && names.count != shown.count)
        compiler_fail(c, call->offset, "this %s() makes %zu column%s, but is given %zu name%s", call->name, shown.count,
                      shown.count == 1 ? "" : "s", names.count, names.count == 1 ? "" : "s");
    for (size_t i = 0; i < shown.count; i++) {
        attribute_t *attribute = &c->attributes.items[shown.items[i]];
        attribute->name = names.count ? names.items[i] : attribute->name;
        APPEND(c, *scope, (binding_t){.name = attribute->name, .id = shown.items[i]});
    }
    return generator;
}

logical_t *generator_assemble(compiler_t *c, logical_t *input, const generator_t *generator) {
    definitions_t definitions = {0};
    size_t offset = generator->call->offset;
    int column = column_for(c, &definitions, generator->collection, offset);
    logical_t *explode = logical_new(c, LOGICAL_EXPLODE, logical_extend(c, input, definitions), offset);
    explode->column = column;
    explode->outer = generator->outer;
    explode->with_position = has_position(generator->call);
    explode->made = generator->made;
    idset_add_all(c, &explode->columns, explode->made);
    return explode;
}
