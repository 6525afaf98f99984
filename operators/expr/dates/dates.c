#include "operators/expr/groups.h"
#include "runtime/time/clock.h"

static value_t apply_unix_millis(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return value_integer(floor_divide(args[0].integer, MILLISECOND));
}

const function_t date_functions[] = {
    {"unix_millis", NULL, "(ts TIMESTAMP) BIGINT", "Milliseconds since 1970.", .apply = apply_unix_millis,
     .never_fails = true},
    {0},
};
