#include "config/sql/sql.h"
#include "operators/expr/registered.h"
#include "tools/lib/call.h"
#include "tools/lib/setup.h"

tocsin_code_t tocsin_setup_function(tocsin_setup_t *setup, const char *name, const char *arguments, const char *result,
                                    unsigned flags, tocsin_function_fn *function, void *context) {
    tocsin_code_t code = setup_check_open(setup, __func__);
    if (code != TOCSIN_OK)
        return code;
    if (!name || !arguments || !result || !function)
        return call_fail_for_null(__func__);
    tocsin_error_t err;
    registration_t given = {name, arguments, result, flags, function, context};
    function_t *made = registered_new(&setup->extensions.arena, &given, &err);
    const char *fault = made ? NULL : err.message;
    if (!fault && sql_is_keyword(name))
        fault = "that is a keyword of SQL";
    if (!fault && !extensions_add(&setup->extensions, EXTENSION_FUNCTION, name, made))
        fault = "the set-up has one of that name already";
    return fault ? call_fail(TOCSIN_ERROR_USAGE, "cannot add the function '%s': %s", name, fault) : TOCSIN_OK;
}

void tocsin_call_return(tocsin_call_t *call, tocsin_value_t result) {
    if (call)
        registered_return(call, &result);
}

void tocsin_call_fail(tocsin_call_t *call, const char *message) {
    if (call)
        registered_fail(call, message ? message : "it failed");
}
