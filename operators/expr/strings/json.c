#include "operators/formats/json.h"
#include "operators/expr/groups.h"

static value_t apply_array_length(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    json_t json;
    if (!json_parse(value_as_text(args[0]), &json) || json.kind != JSON_ARRAY)
        return VALUE_NULL;
    int64_t count = 0;
    for (json_cursor_t cursor = json_enter(json); json_next_element(&cursor, &json);)
        count++;
    return value_integer(count);
}

const function_t json_functions[] = {
    {"json_array_length", NULL, "(json STRING) INT", "The length of a JSON array, or NULL for any other text.",
     .apply = apply_array_length, .never_fails = true},
    {0},
};
