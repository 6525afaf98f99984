// Between UTC and the clock of a time zone.
#include "operators/expr/dates/dates.h"
#include "operators/expr/strings/prepared.h"
#include "runtime/time/zone.h"

static const void *prepare_zone(text_t name, int option, arena_t *arena, tocsin_error_t *err) {
    (void)option;
    const zone_t *zone = zone_find(name, arena);
    return zone ? zone : prepared_refuse(err, "unknown time zone; expected one such as 'Europe/Paris' or '+05:30'");
}

// The zones are the STRING arguments. A call keeps one only if it takes no other.
bool dates_bind_zone(expr_t *call, arena_t *arena, expr_error_t *err) {
    size_t zones = 0;
    for (size_t i = 0; i < call->arg_count; i++) {
        if (call->args[i]->type->kind != TYPE_STRING)
            continue;
        if (!prepared_bind(call, i, prepare_zone, arena, err))
            return false;
        zones++;
    }
    if (zones > 1)
        call->data = NULL;
    return true;
}

static value_t shift(const expr_t *call, int64_t time, value_t name, int64_t (*convert)(const zone_t *, int64_t),
                     eval_t *eval) {
    const zone_t *zone = prepared_get(call, name, prepare_zone, eval);
    if (!zone)
        return VALUE_NULL;
    return time < TIME_MIN + DAY || time > TIME_NEVER - DAY ? dates_overflow(call, eval)
                                                            : value_integer(convert(zone, time));
}

value_t dates_local_to_utc(const expr_t *call, int64_t local, value_t zone, eval_t *eval) {
    return shift(call, local, zone, zone_to_utc, eval);
}

value_t dates_from_utc(const expr_t *call, const value_t *args, eval_t *eval) {
    return shift(call, args[0].integer, args[1], zone_to_local, eval);
}

value_t dates_to_utc(const expr_t *call, const value_t *args, eval_t *eval) {
    return dates_local_to_utc(call, args[0].integer, args[1], eval);
}

value_t dates_convert_zone(const expr_t *call, const value_t *args, eval_t *eval) {
    value_t utc = call->arg_count > 2 ? dates_local_to_utc(call, args[2].integer, args[0], eval) : args[1];
    return utc.null ? utc : shift(call, utc.integer, args[call->arg_count - 2], zone_to_local, eval);
}
