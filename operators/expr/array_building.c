// Functions that make an array or add to one.
#include "operators/expr/coerce.h"
#include "operators/expr/groups.h"
#include "operators/expr/items.h"
#include "operators/expr/sequences.h"
#include "runtime/time/calendar.h"

static bool bind_array(expr_t *call, arena_t *arena, expr_error_t *err) {
    const type_t *element = coerce_arguments(call, 0, 1, WIDEN_STRINGS, arena, err);
    call->type = type_array(arena, element);
    return element;
}

static value_t run_repeat(const expr_t *call, eval_t *eval) {
    value_t times = expr_run(call->args[1], eval);
    size_t count = times.integer > 0 ? (size_t)times.integer : 0;
    value_t *items = times.null ? NULL : items_new(eval, count);
    if (!items)
        return VALUE_NULL;
    value_t item = expr_run(call->args[0], eval);
    // The elements share what they borrow here, but not once the row is copied or written.
    if (count && value_borrowed_size(call->args[0]->type, item) > EVAL_MAX_RESULT / count)
        return eval_fail(eval, "the result of array_repeat is over the limit of %d MiB", EVAL_MAX_RESULT >> 20);
    for (size_t i = 0; i < count; i++)
        items[i] = item;
    return value_items(items, count);
}

static bool bind_repeat(expr_t *call, arena_t *arena, expr_error_t *err) {
    (void)err;
    call->type = type_array(arena, call->args[0]->type);
    return true;
}

// An index past either end pads the gap with NULLs.
static value_t insert(value_t array, int64_t index, value_t item, eval_t *eval) {
    int64_t size = array.size;
    int64_t first = index < 0 ? index : 0;
    int64_t last = index > size ? index : size;
    value_t *items = array.null ? NULL : items_new(eval, (size_t)(last - first + 1));
    if (!items)
        return VALUE_NULL;
    for (int64_t at = first; at <= last; at++) {
        int64_t source = at < index ? at : at - 1;
        items[at - first] = at == index ? item : source >= 0 && source < size ? array.items[source] : VALUE_NULL;
    }
    return value_items(items, (size_t)(last - first + 1));
}

static value_t run_append(const expr_t *call, eval_t *eval) {
    value_t array = expr_run(call->args[0], eval);
    return insert(array, array.size, expr_run(call->args[1], eval), eval);
}

static value_t run_prepend(const expr_t *call, eval_t *eval) {
    value_t array = expr_run(call->args[0], eval);
    return insert(array, 0, expr_run(call->args[1], eval), eval);
}

static value_t run_insert(const expr_t *call, eval_t *eval) {
    const value_t *args = items_of_arguments(call, eval).items;
    int64_t position = args[1].integer;
    if (args[0].null || args[1].null)
        return VALUE_NULL;
    if (position == 0)
        return eval_fail(eval, "array_insert counts from 1, or from -1 at the end, so 0 is no position");
    return insert(args[0], position > 0 ? position - 1 : args[0].size + position + 1, args[2], eval);
}

static bool bind_insert(expr_t *call, arena_t *arena, expr_error_t *err) {
    return coerce_member(call, call->arg_count - 1, arena, err) && coerce_like_first(call, arena, err);
}

static value_t apply_flatten(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    return array_flatten(args[0], eval);
}

static bool bind_flatten(expr_t *call, arena_t *arena, expr_error_t *err) {
    call->type = call->args[0]->type->element;
    return call->type->kind == TYPE_ARRAY ||
           expr_refuse(err, 0, "flatten takes an array of arrays, not %s", type_name(call->args[0]->type, arena));
}

static value_t apply_zip(const expr_t *call, const value_t *args, eval_t *eval) {
    size_t width = call->arg_count;
    size_t count = 0;
    for (size_t i = 0; i < width; i++)
        count = args[i].size > count ? args[i].size : count;
    value_t *items = items_new(eval, count * (1 + width));
    if (!items)
        return VALUE_NULL;
    for (size_t row = 0; row < count; row++) {
        value_t *fields = items + count + row * width;
        for (size_t i = 0; i < width; i++)
            fields[i] = row < args[i].size ? args[i].items[row] : VALUE_NULL;
        items[row] = value_items(fields, width);
    }
    return value_items(items, count);
}

static bool bind_zip(expr_t *call, arena_t *arena, expr_error_t *err) {
    (void)err;
    field_t *fields = ARENA_NEW(arena, field_t, call->arg_count);
    for (size_t i = 0; i < call->arg_count; i++) {
        const expr_t *arg = call->args[i];
        fields[i].type = arg->type->element;
        if (expr_is_call(arg, "."))
            fields[i].name = arena_string(arena, value_as_text(arg->args[1]->literal));
        else
            fields[i].name = arg->name ? arg->name : arena_printf(arena, "%zu", i);
    }
    call->type = type_array(arena, type_struct(arena, fields, call->arg_count));
    return true;
}

static value_t refuse_step(const expr_t *call, const value_t *args, eval_t *eval) {
    const char *start = eval_quote(eval, call->args[0]->type, args[0]);
    const char *stop = eval_quote(eval, call->args[1]->type, args[1]);
    return eval_fail(eval, "sequence cannot get from %s to %s by %s", start, stop,
                     eval_quote(eval, call->args[2]->type, args[2]));
}

static bool leads_to(int64_t start, int64_t stop, int64_t step) {
    return start == stop || (start < stop ? step > 0 : step < 0);
}

// Months are added to the start each time, so that a short month does not pull in the days that follow it.
static value_t sequence_by_months(int64_t start, int64_t stop, int64_t step, int64_t unit, eval_t *eval) {
    civil_t from = calendar_split(start);
    civil_t to = calendar_split(stop);
    int64_t months = ((int64_t)to.year - from.year) * 12 + to.month - from.month;
    size_t most = step ? (size_t)(months / step) + 1 : 1;
    value_t *items = items_new(eval, most);
    if (!items)
        return VALUE_NULL;
    size_t count = 0;
    int64_t time = 0;
    while (count < most && calendar_add_months(start, (int64_t)count * step, &time) && leads_to(time, stop, step))
        items[count++] = value_integer(floor_divide(time, unit));
    return value_items(items, count);
}

static value_t sequence_by_steps(int64_t start, int64_t stop, int64_t step, int64_t unit, eval_t *eval) {
    uint64_t span = start < stop ? (uint64_t)stop - (uint64_t)start : (uint64_t)start - (uint64_t)stop;
    uint64_t steps = span ? span / (step < 0 ? -(uint64_t)step : (uint64_t)step) : 0;
    size_t count = steps + (steps < SIZE_MAX);
    value_t *items = items_new(eval, count);
    if (!items)
        return VALUE_NULL;
    for (size_t i = 0; i < count; i++)
        items[i] = value_integer(floor_divide((int64_t)((uint64_t)start + i * (uint64_t)step), unit));
    return value_items(items, count);
}

static value_t apply_sequence(const expr_t *call, const value_t *args, eval_t *eval) {
    const type_t *element = call->type->element;
    int64_t unit = element->kind == TYPE_DATE ? DAY : 1;
    int64_t start = 0;
    int64_t stop = 0;
    if (__builtin_mul_overflow(args[0].integer, unit, &start) || __builtin_mul_overflow(args[1].integer, unit, &stop))
        return eval_fail(eval, "sequence: a date is out of range");
    if (call->arg_count == 2)
        return sequence_by_steps(start, stop, (start <= stop ? 1 : -1) * (type_is_numeric(element) ? 1 : DAY), unit,
                                 eval);
    if (!leads_to(start, stop, args[2].integer))
        return refuse_step(call, args, eval);
    bool by_months = call->args[2]->type->kind == TYPE_MONTHS;
    return (by_months ? sequence_by_months : sequence_by_steps)(start, stop, args[2].integer, unit, eval);
}

static bool bind_sequence(expr_t *call, arena_t *arena, expr_error_t *err) {
    const type_t *step = call->arg_count > 2 ? call->args[2]->type : NULL;
    bool by_interval = step && (step->kind == TYPE_INTERVAL || step->kind == TYPE_MONTHS);
    expr_t alike = *call;
    alike.arg_count -= by_interval;
    const type_t *element = coerce_arguments(&alike, 0, 1, WIDEN_STRINGS, arena, err);
    if (!element)
        return false;
    call->type = type_array(arena, element);
    if (element->kind == TYPE_DATE || element->kind == TYPE_TIMESTAMP)
        return !step || by_interval || expr_refuse(err, 2, "the step of a sequence of times must be an interval");
    return (!by_interval && (element->kind == TYPE_INT || element->kind == TYPE_BIGINT)) ||
           expr_refuse(err, -1, "sequence takes integers, or two times and an interval");
}

const function_t array_building_functions[] = {
    {"array", NULL, "(element ANY...) ANY", "An array of the arguments.", .run = items_of_arguments, .bind = bind_array,
     .never_fails = true},
    {"array_repeat", NULL, "(x ANY, count INT) ANY", "An array of x that many times.", .run = run_repeat,
     .bind = bind_repeat, .uncast = PARAMETER(1)},
    {"array_append", NULL, "(array ARRAY, x ANY) ANY", "The array with x at the end.", .run = run_append,
     .bind = bind_insert, .typed = PARAMETER(0)},
    {"array_prepend", NULL, "(array ARRAY, x ANY) ANY", "The array with x at the start.", .run = run_prepend,
     .bind = bind_insert, .typed = PARAMETER(0)},
    {"array_insert", NULL, "(array ARRAY, position INT, x ANY) ANY",
     "The array with x at a position from 1, or from -1 at the end; a gap fills with NULLs.", .run = run_insert,
     .bind = bind_insert, .uncast = PARAMETER(1), .typed = PARAMETER(0) | PARAMETER(1)},
    {"flatten", NULL, "(arrays ARRAY) ANY", "The elements of an array of arrays, in turn.", .apply = apply_flatten,
     .bind = bind_flatten},
    {"arrays_zip", NULL, "(array ARRAY...) ANY", "Structs of the elements at each position, padded with NULLs.",
     .apply = apply_zip, .bind = bind_zip},
    {"sequence", NULL, "(start ANY, stop ANY, step ANY?) ANY",
     "The integers, dates or timestamps from start to stop, both included, by default in steps of one, or of a day.",
     .apply = apply_sequence, .bind = bind_sequence},
    {0},
};
