#include "operators/expr/registered.h"

#include "operators/expr/signature.h"
#include "runtime/foreign.h"
#include "runtime/text/ddl.h"
#include "runtime/text/utf8.h"

// What an evaluator's error has room for, beside the function's name.
enum { LONGEST_NAME = 64, LONGEST_MESSAGE = 180 };

typedef struct {
    function_t overloads[2]; // First, so that a call can find the rest. The zeroed second ends the list.
    signature_t signature;
    bool takes_nulls;
    tocsin_function_fn *function;
    void *context;
} registered_t;

struct tocsin_call {
    const expr_t *expr;
    eval_t *eval;
    value_t result;
};

void registered_fail(tocsin_call_t *call, const char *message) {
    text_t text = utf8_prefix(text_of(message), LONGEST_MESSAGE);
    if (!utf8_is_valid(text))
        text = TEXT("it failed, with a message that is not valid UTF-8");
    eval_fail(call->eval, "%s: %.*s", call->expr->function->name, TEXT_ARGS(text));
}

void registered_return(tocsin_call_t *call, const tocsin_value_t *result) {
    const type_t *type = call->expr->type;
    tocsin_error_t err;
    value_t value;
    if (!foreign_take(type, result, &call->eval->scratch, &value, &err)) {
        tocsin_error_wrap(&err, "its result");
        registered_fail(call, err.message);
        return;
    }
    char *space = eval_reserve(call->eval, value_borrowed_size(type, value));
    if (space)
        call->result = value_copy_into(type, value, &space);
}

static value_t run_registered(const expr_t *expr, eval_t *eval) {
    const registered_t *self = (const registered_t *)expr->function;
    tocsin_value_t args[SIGNATURE_MAX_PARAMETERS];
    for (size_t i = 0; i < expr->arg_count; i++) {
        value_t arg = expr_run(expr->args[i], eval);
        if (eval->failed || (arg.null && !self->takes_nulls))
            return VALUE_NULL;
        args[i] = foreign_lend(expr->args[i]->type, arg, &eval->scratch);
    }
    tocsin_call_t call = {expr, eval, VALUE_NULL};
    self->function(self->context, &call, args, expr->arg_count);
    return eval->failed ? VALUE_NULL : call.result;
}

static bool is_plain_name(const char *name) {
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
    return size && size <= LONGEST_NAME && !name[size] && !(*name >= '0' && *name <= '9');
}

static const schema_t *parse_arguments(arena_t *arena, const char *ddl, tocsin_error_t *err) {
    if (!text_trim(text_of(ddl)).size)
        return type_struct(arena, NULL, 0);
    const schema_t *schema = ddl_parse_schema(text_of(ddl), &(size_t){0}, arena, err);
    if (schema && schema->field_count > SIGNATURE_MAX_PARAMETERS)
        tocsin_error_set(err, TOCSIN_ERROR_USAGE, "there may be at most %d", SIGNATURE_MAX_PARAMETERS);
    else if (schema)
        return schema;
    tocsin_error_wrap(err, "its arguments");
    return NULL;
}

static const type_t *parse_result(arena_t *arena, const char *ddl, tocsin_error_t *err) {
    size_t at = 0;
    const type_t *type = ddl_parse_type(text_of(ddl), &at, arena, err);
    if (type && text_trim(text_of(ddl + at)).size)
        tocsin_error_set(err, TOCSIN_ERROR_USAGE, "expected one type, but more follows it");
    else if (type)
        return type;
    tocsin_error_wrap(err, "its result");
    return NULL;
}

function_t *registered_new(arena_t *arena, const registration_t *given, tocsin_error_t *err) {
    if (!is_plain_name(given->name)) {
        tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                         "a name is 1 to %d letters, digits and underscores, and does not start with a digit",
                         LONGEST_NAME);
        return NULL;
    }
    if (given->flags & ~(unsigned)(TOCSIN_FUNCTION_DETERMINISTIC | TOCSIN_FUNCTION_TAKES_NULLS)) {
        tocsin_error_set(err, TOCSIN_ERROR_USAGE, "it has a flag that this release does not know");
        return NULL;
    }
    const schema_t *arguments = parse_arguments(arena, given->arguments, err);
    const type_t *result = arguments ? parse_result(arena, given->result, err) : NULL;
    if (!result)
        return NULL;
    registered_t *self = ARENA_NEW(arena, registered_t, 1);
    size_t count = arguments->field_count;
    *self = (registered_t){.signature = {.count = count, .least = count, .most = count, .result = result},
                           .takes_nulls = given->flags & TOCSIN_FUNCTION_TAKES_NULLS,
                           .function = given->function,
                           .context = given->context};
    for (size_t i = 0; i < count; i++)
        self->signature.parameters[i] = (parameter_t){.accepts = PARAMETER_TYPE, .type = arguments->fields[i].type};
    self->overloads[0] = (function_t){
        .name = arena_string(arena, text_of(given->name)),
        .signature = arena_printf(arena, "(%s) %s", schema_describe(arena, arguments), type_name(result, arena)),
        .run = run_registered,
        .is_volatile = !(given->flags & TOCSIN_FUNCTION_DETERMINISTIC),
        .registered = &self->signature};
    return self->overloads;
}
