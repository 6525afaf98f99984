#include "operators/expr/signature.h"

#include "runtime/text/ddl.h"

#include <assert.h>

static parameter_t parse_type(text_t text, arena_t *arena) {
    if (text_is(text, "ANY"))
        return (parameter_t){.accepts = PARAMETER_ANY};
    if (text_is(text, "LAMBDA"))
        return (parameter_t){.accepts = PARAMETER_LAMBDA};
    if (text_is(text, "ARRAY"))
        return (parameter_t){.accepts = PARAMETER_KIND, .kind = TYPE_ARRAY};
    if (text_is(text, "MAP"))
        return (parameter_t){.accepts = PARAMETER_KIND, .kind = TYPE_MAP};
    if (text_is(text, "STRUCT"))
        return (parameter_t){.accepts = PARAMETER_KIND, .kind = TYPE_STRUCT};
    size_t at = 0;
    tocsin_error_t err;
    const type_t *type = ddl_parse_type(text, &at, arena, &err);
    assert(type);
    return (parameter_t){.accepts = PARAMETER_TYPE, .type = type};
}

static const char *end_of_type(const char *at) {
    for (int depth = 0; *at && (depth || !strchr(",)?.", *at)); at++)
        depth += (*at == '<') - (*at == '>');
    return at;
}

signature_t signature_parse(const function_t *function, arena_t *arena) {
    if (function->registered)
        return *function->registered;
    signature_t self = {0};
    const char *at = function->signature + 1;
    while (*at != ')') {
        assert(*at && self.count < SIGNATURE_MAX_PARAMETERS);
        const char *type = at + strcspn(at, " ");
        at = end_of_type(type);
        parameter_t parameter = parse_type(text_trim((text_t){type, (size_t)(at - type)}), arena);
        parameter.is_uncast = function->uncast & PARAMETER(self.count);
        parameter.is_typed = function->typed & PARAMETER(self.count);
        self.parameters[self.count++] = parameter;
        self.least += *at != '?' && *at != '.';
        self.most = *at == '.' ? SIZE_MAX : self.count;
        at += strspn(at, "?., ");
    }
    self.result = parse_type(text_trim(text_of(at + 1)), arena).type;
    return self;
}
