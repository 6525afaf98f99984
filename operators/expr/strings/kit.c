#include "operators/expr/strings/kit.h"

#include "runtime/text/utf8.h"

value_t result_repaired(const buffer_t *out, eval_t *eval) {
    value_t raw = result_text(out, eval);
    if (raw.null || utf8_is_valid(value_as_text(raw)))
        return raw;
    buffer_t *repaired = eval_buffer(eval);
    utf8_write_repaired(value_as_text(raw), repaired);
    return result_text(repaired, eval);
}

value_t call_reject(const expr_t *call, value_t string, const char *expected, eval_t *eval) {
    if (call_is_lenient(call))
        return VALUE_NULL;
    return eval_fail(eval, "%s: %s is not %s", call->function->name, eval_quote(eval, &type_string, string), expected);
}
