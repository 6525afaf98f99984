// Times written and read by a pattern.
#include "operators/expr/dates/dates.h"
#include "operators/expr/strings/prepared.h"
#include "runtime/time/pattern.h"

// The year of a text that gives none.
enum { EPOCH_YEAR = 1970 };

#define DEFAULT_PATTERN TEXT("yyyy-MM-dd HH:mm:ss")

static const void *prepare_pattern(text_t source, int to_parse, arena_t *arena, tocsin_error_t *err) {
    return time_pattern_compile(source, to_parse, arena, err);
}

bool dates_bind_format(expr_t *call, arena_t *arena, expr_error_t *err) {
    tocsin_error_t unused;
    if (call->arg_count < 2)
        call->data = prepare_pattern(DEFAULT_PATTERN, call->index, arena, &unused);
    return prepared_bind(call, 1, prepare_pattern, arena, err);
}

bool dates_bind_parse(expr_t *call, arena_t *arena, expr_error_t *err) {
    call->index = true;
    return dates_bind_format(call, arena, err);
}

static value_t pattern_text(const expr_t *call, const value_t *args) {
    return value_text(call_text(call, args, 1, DEFAULT_PATTERN));
}

static value_t write_time(const expr_t *call, const value_t *args, int64_t time, eval_t *eval) {
    const time_pattern_t *pattern = prepared_get(call, pattern_text(call, args), prepare_pattern, eval);
    if (!pattern)
        return VALUE_NULL;
    buffer_t *out = eval_buffer(eval);
    time_pattern_write(pattern, time, out);
    return result_text(out, eval);
}

value_t dates_format(const expr_t *call, const value_t *args, eval_t *eval) {
    return write_time(call, args, args[0].integer, eval);
}

value_t dates_from_unixtime(const expr_t *call, const value_t *args, eval_t *eval) {
    int64_t time = 0;
    return __builtin_mul_overflow(args[0].integer, SECOND, &time) ? dates_overflow(call, eval)
                                                                  : write_time(call, args, time, eval);
}

value_t dates_parse_timestamp(const expr_t *call, const value_t *args, eval_t *eval) {
    value_t source = pattern_text(call, args);
    const time_pattern_t *pattern = prepared_get(call, source, prepare_pattern, eval);
    int64_t time = 0;
    if (pattern && time_pattern_parse(pattern, value_as_text(args[0]), NULL, EPOCH_YEAR, &time))
        return value_integer(time);
    if (!pattern || call_is_lenient(call))
        return VALUE_NULL;
    return eval_fail(eval, "%s: %s does not fit the pattern %s", call->function->name,
                     eval_quote(eval, &type_string, args[0]), eval_quote(eval, &type_string, source));
}

value_t dates_parse_date(const expr_t *call, const value_t *args, eval_t *eval) {
    value_t time = dates_parse_timestamp(call, args, eval);
    return time.null ? time : value_integer(floor_divide(time.integer, DAY));
}

value_t dates_parse_seconds(const expr_t *call, const value_t *args, eval_t *eval) {
    value_t time = dates_parse_timestamp(call, args, eval);
    return time.null ? time : value_integer(time.integer / SECOND);
}
