// The functions that a processor's code calls. None trusts its arguments.
#include "operators/processors/instance.h"

#include "runtime/foreign.h"
#include "runtime/text/units.h"
#include "runtime/text/utf8.h"

#include <inttypes.h>

// What one callback may emit, read and replace: this, and some multiples of `max_state`.
enum { CALL_BYTES = 256 << 20, STATES_IN_A_CALL = 4 };
// A timer that goes on setting itself with no time to wait would hold up its actor for ever.
enum { LONGEST_STREAK = 10000 };
#define SHORTEST_WAIT MILLISECOND

int processor_refuse(processor_t *self, const char *format, ...) {
    if (!self->call.has_failed) {
        va_list arguments;
        va_start(arguments, format);
        tocsin_error_vset(&self->error, TOCSIN_ERROR_RUN, format, arguments);
        va_end(arguments);
    }
    self->call.has_failed = true;
    return -1;
}

static int fail(tocsin_context_t *context, const char *message) {
    return processor_refuse((processor_t *)context, "%s", message ? message : "it failed");
}

// Settings

static const char *option(tocsin_context_t *context, const char *name) {
    pairs_t options = ((processor_t *)context)->spec->options;
    for (size_t i = 0; name && i < options.count; i++)
        if (strcmp(options.names[i], name) == 0)
            return options.values[i];
    return NULL;
}

static int option_duration(tocsin_context_t *context, const char *name, int64_t *duration_p) {
    const char *text = option(context, name);
    int64_t duration = 0;
    if (text && !duration_parse(text_of(text), &duration))
        return processor_refuse((processor_t *)context, "the option '%s' must be a duration, such as \"30m\"", name);
    if (text && duration_p)
        *duration_p = duration;
    return 0;
}

static const tocsin_column_t *columns_of(tocsin_row_t row, size_t *count_p) {
    if (count_p)
        *count_p = row.count;
    return row.columns;
}

static const tocsin_column_t *from_columns(tocsin_context_t *context, size_t *count_p) {
    return columns_of(((processor_t *)context)->input, count_p);
}

static const tocsin_column_t *schema_columns(tocsin_context_t *context, size_t *count_p) {
    return columns_of(((processor_t *)context)->output, count_p);
}

static const tocsin_column_t *by_columns(tocsin_context_t *context, size_t *count_p) {
    return columns_of(((processor_t *)context)->key, count_p);
}

// The call

// NULL if the function must do nothing.
static processor_t *enter(tocsin_context_t *context, const char *function) {
    processor_t *self = (processor_t *)context;
    int64_t most = CALL_BYTES + STATES_IN_A_CALL * self->spec->max_state;
    if (!self->call.has_key)
        processor_refuse(self, "%s is only for `row`, `timer` and `expire`", function);
    else if (self->holdings.copied > (size_t)most)
        processor_refuse(self, "%s: one call has emitted, read or replaced over %s", function, size_label(most).text);
    arena_reset(&self->scratch);
    return self->call.has_failed ? NULL : self;
}

static int64_t call_time(tocsin_context_t *context) {
    return ((processor_t *)context)->call.time;
}

static int64_t read_clock(const processor_t *self, tocsin_clock_t clock) {
    return clock == TOCSIN_WALL_CLOCK ? context_now(self->ctx) : context_watermark(self->ctx);
}

static int64_t now(tocsin_context_t *context, tocsin_clock_t clock) {
    const processor_t *self = (processor_t *)context;
    return self->call.has_key || enter(context, "tocsin_now") ? read_clock(self, clock) : TIME_MIN;
}

const value_t *processor_key(processor_t *self) {
    if (!self->call.key) {
        unpacker_t in = {.rest = self->holdings.key};
        value_t *values = ARENA_NEW(&self->holdings.arena, value_t, self->key.count);
        for (size_t i = 0; i < self->key.count; i++)
            values[i] = unpack_value(&in, self->key_schema->fields[i].type, &self->holdings.arena);
        self->call.key = values;
        self->key.values = foreign_lend_row(self->key_schema, values, &self->holdings.arena);
    }
    return self->call.key;
}

// It works after a failure too, since callers index the result without a check.
static tocsin_row_t key(tocsin_context_t *context) {
    processor_t *self = (processor_t *)context;
    if (!self->call.has_key && !enter(context, "tocsin_key"))
        return (tocsin_row_t){self->key.columns, ARENA_NEW(&self->arena, tocsin_value_t, self->key.count),
                              self->key.count};
    processor_key(self);
    return self->key;
}

static int emit(tocsin_context_t *context, const tocsin_value_t *values, size_t count) {
    processor_t *self = enter(context, "tocsin_emit");
    if (!self)
        return -1;
    const schema_t *schema = self->spec->output;
    value_t *row = arena_alloc(&self->scratch, schema->field_count * sizeof *row);
    tocsin_error_t err;
    if (!foreign_take_row(schema, values, count, &self->scratch, row, &err))
        return processor_refuse(self, "tocsin_emit: the row does not fit `schema`: %s", err.message);
    value_t *time = &row[self->spec->time_column];
    if (time->null)
        *time = value_integer(self->call.time);
    if (time->integer < self->call.time)
        return processor_refuse(self, "tocsin_emit: %s is the `event_time`, and is before tocsin_time()",
                                schema->fields[self->spec->time_column].name);

    value_t whole = value_items(row, schema->field_count);
    size_t size = sizeof(emission_t) + value_borrowed_size(schema, whole);
    emission_t *emission = arena_alloc(&self->holdings.arena, size);
    emission->next = NULL;
    value_copy_into(schema, whole, &(char *){(char *)emission->values});
    *(self->call.last ? &self->call.last->next : &self->call.first) = emission;
    self->call.last = emission;
    self->holdings.copied += size;
    return 0;
}

// Values

static void give(processor_t *self, const type_t *type, text_t packed, tocsin_value_t *value_p) {
    if (!value_p)
        return;
    holdings_t *holdings = &self->holdings;
    if (type_is_text(type) || type_is_nested(type))
        packed = holdings_copy(holdings, packed);
    value_t value = unpack_value(&(unpacker_t){.rest = packed}, type, &self->scratch);
    if (type_is_nested(type))
        holdings->copied += value_borrowed_size(type, value);
    *value_p = foreign_lend(type, value, &holdings->arena);
}

static void give_null(tocsin_value_t *value_p) {
    if (value_p)
        *value_p = tocsin_null();
}

static bool take(processor_t *self, const char *member, const type_t *type, tocsin_value_t given, value_t *value_p) {
    tocsin_error_t err;
    if (!foreign_take(type, &given, &self->scratch, value_p, &err))
        processor_refuse(self, "a value does not fit `%s`: %s", member, err.message);
    return !self->call.has_failed;
}

static bool take_payload(processor_t *self, const char *member, const type_t *type, tocsin_value_t given) {
    value_t value;
    if (!take(self, member, type, given, &value))
        return false;
    self->payload.size = 0;
    pack_value(&self->payload, type, value);
    return true;
}

// State that an edit has left over the limit may still shrink.
static int check_growth(processor_t *self, int64_t before) {
    int64_t size = holdings_size(&self->holdings);
    if (size > before && size > self->spec->max_state)
        return processor_refuse(self, "the key's state would be over `max_state`, which is %s",
                                size_label(self->spec->max_state).text);
    return 0;
}

static processor_t *enter_value(tocsin_context_t *context, const char *function) {
    processor_t *self = enter(context, function);
    return self && !self->spec->value && processor_refuse(self, "%s needs a `value_type`", function) ? NULL : self;
}

static tocsin_value_t value_get(tocsin_context_t *context) {
    processor_t *self = enter_value(context, "tocsin_value_get");
    tocsin_value_t value = tocsin_null();
    if (self)
        give(self, self->spec->value, self->holdings.head.value, &value);
    return value;
}

static int value_set(tocsin_context_t *context, tocsin_value_t value) {
    processor_t *self = enter_value(context, "tocsin_value_set");
    if (!self || !take_payload(self, "value_type", self->spec->value, value))
        return -1;
    int64_t before = holdings_size(&self->holdings);
    self->holdings.head.value = holdings_copy(&self->holdings, buffer_text(&self->payload));
    return check_growth(self, before);
}

// The map

static processor_t *enter_map(tocsin_context_t *context, const char *function) {
    processor_t *self = enter(context, function);
    return self && !self->spec->map_key && processor_refuse(self, "%s needs a `map_key_type`", function) ? NULL : self;
}

// Leaves the entry's name in `name`.
static processor_t *enter_entry(tocsin_context_t *context, const char *function, tocsin_value_t given) {
    processor_t *self = enter_map(context, function);
    value_t value;
    if (!self || !take(self, "map_key_type", self->spec->map_key, given, &value))
        return NULL;
    self->name.size = 0;
    key_append(&self->name, self->spec->map_key, value);
    return value.null && processor_refuse(self, "%s: a map's key cannot be NULL", function) ? NULL : self;
}

static int map_get(tocsin_context_t *context, tocsin_value_t given, tocsin_value_t *value_p) {
    processor_t *self = enter_entry(context, "tocsin_map_get", given);
    member_t member;
    give_null(value_p);
    if (!self)
        return -1;
    if (!holdings_find(&self->holdings, LIST_MAP, buffer_text(&self->name), &member))
        return 0;
    give(self, self->spec->map_value, member.payload, value_p);
    return 1;
}

static int map_put(tocsin_context_t *context, tocsin_value_t given, tocsin_value_t value) {
    processor_t *self = enter_entry(context, "tocsin_map_put", given);
    if (!self || !take_payload(self, "map_value_type", self->spec->map_value, value))
        return -1;
    int64_t before = holdings_size(&self->holdings);
    holdings_put(&self->holdings, LIST_MAP, buffer_text(&self->name), buffer_text(&self->payload));
    return check_growth(self, before);
}

static int map_remove(tocsin_context_t *context, tocsin_value_t given) {
    processor_t *self = enter_entry(context, "tocsin_map_remove", given);
    if (!self)
        return -1;
    text_t name = buffer_text(&self->name);
    member_t member;
    if (text_equal(name, self->call.cursor) && holdings_find(&self->holdings, LIST_MAP, name, &member))
        self->call.cursor = holdings_copy(&self->holdings, member.previous);
    return holdings_remove(&self->holdings, LIST_MAP, name);
}

static size_t map_size(tocsin_context_t *context) {
    processor_t *self = enter_map(context, "tocsin_map_size");
    return self ? self->holdings.head.lists[LIST_MAP].count : 0;
}

static int step(processor_t *self, tocsin_value_t *key_p, tocsin_value_t *value_p) {
    give_null(key_p);
    give_null(value_p);
    if (!self)
        return -1;
    holdings_t *holdings = &self->holdings;
    member_t member = {.next = holdings->head.lists[LIST_MAP].first};
    if (self->call.cursor.size && !holdings_follow(holdings, LIST_MAP, self->call.cursor, &member))
        return processor_refuse(self, "the map is damaged");
    if (!member.next.size)
        return 0;
    self->call.cursor = holdings_copy(holdings, member.next);
    if (!holdings_follow(holdings, LIST_MAP, self->call.cursor, &member))
        return processor_refuse(self, "the map is damaged");
    give(self, self->spec->map_key, self->call.cursor, key_p);
    give(self, self->spec->map_value, member.payload, value_p);
    return 1;
}

static int map_first(tocsin_context_t *context, tocsin_value_t *key_p, tocsin_value_t *value_p) {
    ((processor_t *)context)->call.cursor = TEXT("");
    return step(enter_map(context, "tocsin_map_first"), key_p, value_p);
}

static int map_next(tocsin_context_t *context, tocsin_value_t *key_p, tocsin_value_t *value_p) {
    return step(enter_map(context, "tocsin_map_next"), key_p, value_p);
}

// Timers

// Leaves the timer's name in `name`.
static processor_t *enter_timer(tocsin_context_t *context, const char *function, tocsin_clock_t clock,
                                const char *name) {
    processor_t *self = enter(context, function);
    if (!self)
        return NULL;
    text_t text = {name, name ? strnlen(name, TIMER_NAME_MAX + 1) : 0};
    if (clock != TOCSIN_EVENT_TIME && clock != TOCSIN_WALL_CLOCK)
        processor_refuse(self, "%s: there is no clock %d", function, (int)clock);
    else if (!name || text.size > TIMER_NAME_MAX || !utf8_is_valid(text))
        processor_refuse(self, "%s: a timer's name is UTF-8 of at most %d bytes", function, TIMER_NAME_MAX);
    if (self->call.has_failed)
        return NULL;
    self->name.size = 0;
    pack_string(&self->name, text);
    return self;
}

// On the wall clock a timer may catch up on its periods after a stop: other work goes on between them.
static int64_t streak_of(const processor_t *self, tocsin_clock_t clock, int64_t time) {
    const tocsin_timer_t *fired = self->call.timer;
    if (!fired)
        return 0;
    int64_t since = fired->clock == clock ? fired->time : read_clock(self, clock);
    bool is_overdue = clock == TOCSIN_EVENT_TIME && time <= context_watermark(self->ctx);
    return is_overdue || time < time_add(since, SHORTEST_WAIT) ? self->call.streak + 1 : 0;
}

static size_t count_timers(const head_t *head) {
    return head->lists[LIST_EVENT_TIMERS].count + head->lists[LIST_WALL_TIMERS].count;
}

static int timer_set(tocsin_context_t *context, tocsin_clock_t clock, const char *name, int64_t time) {
    processor_t *self = enter_timer(context, "tocsin_timer_set", clock, name);
    if (!self)
        return -1;
    if (!self->spec->code->timer)
        return processor_refuse(self, "tocsin_timer_set needs a `timer` callback");
    if (time == TIME_MIN || time == TIME_NEVER)
        return processor_refuse(self, "tocsin_timer_set: %" PRId64 " is not a time", time);
    int64_t streak = streak_of(self, clock, time);
    if (streak > LONGEST_STREAK)
        return processor_refuse(self, "timers have set each other in the past, or under 1ms ahead, %s times in a row",
                                count_label(LONGEST_STREAK).text);
    size_t before = count_timers(&self->holdings.head);
    self->payload.size = 0;
    pack_integer(&self->payload, time);
    pack_integer(&self->payload, streak);
    holdings_put(&self->holdings, (list_kind_t)clock, buffer_text(&self->name), buffer_text(&self->payload));
    if (count_timers(&self->holdings.head) > before && before >= (size_t)self->spec->max_timers)
        return processor_refuse(self, "the key would have more timers than `max_timers`, which is %s",
                                count_label(self->spec->max_timers).text);
    return 0;
}

static int timer_get(tocsin_context_t *context, tocsin_clock_t clock, const char *name, int64_t *time_p) {
    processor_t *self = enter_timer(context, "tocsin_timer_get", clock, name);
    member_t member;
    if (!self)
        return -1;
    if (!holdings_find(&self->holdings, (list_kind_t)clock, buffer_text(&self->name), &member))
        return 0;
    if (time_p)
        *time_p = unpack_integer(&(unpacker_t){.rest = member.payload});
    return 1;
}

static int timer_cancel(tocsin_context_t *context, tocsin_clock_t clock, const char *name) {
    processor_t *self = enter_timer(context, "tocsin_timer_cancel", clock, name);
    return self ? holdings_remove(&self->holdings, (list_kind_t)clock, buffer_text(&self->name)) : -1;
}

static int forget(tocsin_context_t *context) {
    processor_t *self = enter(context, "tocsin_forget");
    if (!self)
        return -1;
    holdings_clear(&self->holdings);
    self->call.cursor = TEXT("");
    return 0;
}

const struct tocsin_host processor_host = {
    .abi = TOCSIN_PROCESSOR_ABI,
    .fail = fail,
    .option = option,
    .option_duration = option_duration,
    .from_columns = from_columns,
    .schema_columns = schema_columns,
    .by_columns = by_columns,
    .time = call_time,
    .now = now,
    .key = key,
    .emit = emit,
    .value_get = value_get,
    .value_set = value_set,
    .map_get = map_get,
    .map_put = map_put,
    .map_remove = map_remove,
    .map_size = map_size,
    .map_first = map_first,
    .map_next = map_next,
    .timer_set = timer_set,
    .timer_get = timer_get,
    .timer_cancel = timer_cancel,
    .forget = forget,
};
