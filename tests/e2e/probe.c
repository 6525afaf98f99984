// A processor that does what each row's `script` says, such as "put a 1; event t 5; say". It emits (ts, k, what).
#include <tocsin/processor.h>

#include <stdio.h>
#include <stdlib.h>

#ifndef VERSION
#define VERSION "1"
#endif
#ifndef VALUE_TYPE
#define VALUE_TYPE "BIGINT"
#endif
#define SECOND INT64_C(1000000)
#define IS(word) (strcmp(verb, word) == 0)

static int say(tocsin_context_t *context, const char *what) {
    const tocsin_value_t row[] = {tocsin_null(), tocsin_key(context).values[0], tocsin_string(what)};
    return tocsin_emit(context, row, 3);
}

// As "PREFIX7 a=1 b=2".
static int say_state(tocsin_context_t *context, const char *prefix) {
    char text[4096];
    int size = snprintf(text, sizeof text, "%s%lld", prefix, (long long)tocsin_value_get(context).as.integer);
    tocsin_value_t key, value;
    for (int more = tocsin_map_first(context, &key, &value); more > 0 && size < 4000;
         more = tocsin_map_next(context, &key, &value))
        size += snprintf(text + size, 90, " %.*s=%lld", (int)key.size, key.as.text, (long long)value.as.integer);
    return say(context, text);
}

static void misuse(tocsin_context_t *context, const char *verb) {
    tocsin_value_t row[] = {tocsin_null(), tocsin_null(), tocsin_null(), tocsin_null()};
    char name[300] = {0};
    if (IS("type"))
        row[2] = tocsin_bigint(1);
    else if (IS("utf8"))
        row[2] = tocsin_string("\xff");
    else if (IS("pointer"))
        row[2] = tocsin_text(NULL, 3);
    else if (IS("early"))
        row[0] = tocsin_timestamp(tocsin_time(context) - 1);
    else if (IS("value"))
        tocsin_value_set(context, tocsin_string("seven"));
    else if (IS("key"))
        tocsin_map_put(context, tocsin_null(), tocsin_bigint(1));
    else if (IS("clock"))
        tocsin_timer_set(context, (tocsin_clock_t)7, "t", 0);
    else if (IS("name"))
        tocsin_timer_set(context, TOCSIN_EVENT_TIME, memset(name, 'x', 256), 0);
    else if (IS("never"))
        tocsin_timer_set(context, TOCSIN_EVENT_TIME, "t", INT64_MAX);
    tocsin_emit(context, row, IS("wide") ? 4 : 3);
}

static void fill(tocsin_context_t *context, long long count) {
    char name[32];
    for (long long i = 0; i < count; i++) {
        snprintf(name, sizeof name, "e%lld", i);
        tocsin_map_put(context, tocsin_string(name), tocsin_bigint(i));
    }
}

static void drop_odd(tocsin_context_t *context) {
    tocsin_value_t key, value;
    for (int more = tocsin_map_first(context, &key, &value); more > 0; more = tocsin_map_next(context, &key, &value))
        if (value.as.integer % 2)
            tocsin_map_remove(context, key);
}

static void flood(tocsin_context_t *context) {
    static char text[1 << 20];
    memset(text, 'x', sizeof text - 1);
    while (say(context, text) == 0)
        continue;
}

static void look_up(tocsin_context_t *context, const char *name) {
    char text[100];
    tocsin_value_t value;
    int64_t time = tocsin_time(context);
    int has_entry = tocsin_map_get(context, tocsin_string(name), &value);
    int has_timer = tocsin_timer_get(context, TOCSIN_EVENT_TIME, name, &time);
    snprintf(text, sizeof text, "%d %lld of %zu, %d %lld", has_entry, (long long)value.as.integer,
             tocsin_map_size(context), has_timer, (long long)((time - tocsin_time(context)) / SECOND));
    say(context, text);
}

// It ignores what the host returns, which must fail the call all the same.
static int perform(tocsin_context_t *context, const char *verb, const char *name, long long number) {
    if (IS("add"))
        tocsin_value_set(context, tocsin_bigint(tocsin_value_get(context).as.integer + number));
    else if (IS("put"))
        tocsin_map_put(context, tocsin_string(name), tocsin_bigint(number));
    else if (IS("remove"))
        tocsin_map_remove(context, tocsin_string(name));
    else if (IS("get"))
        look_up(context, name);
    else if (IS("fill"))
        fill(context, number);
    else if (IS("drop_odd"))
        drop_odd(context);
    else if (IS("forget"))
        tocsin_forget(context);
    else if (IS("event"))
        tocsin_timer_set(context, TOCSIN_EVENT_TIME, name, tocsin_time(context) + number * SECOND);
    else if (IS("wall"))
        tocsin_timer_set(context, TOCSIN_WALL_CLOCK, name, tocsin_now(context, TOCSIN_WALL_CLOCK) + number * SECOND);
    else if (IS("cancel"))
        tocsin_timer_cancel(context, number ? TOCSIN_WALL_CLOCK : TOCSIN_EVENT_TIME, name);
    else if (IS("say"))
        say_state(context, "");
    else if (IS("option"))
        say(context, tocsin_option(context, name));
    else if (IS("version"))
        say(context, VERSION);
    else if (IS("flood"))
        flood(context);
    else if (IS("misuse"))
        misuse(context, name);
    else if (IS("fail"))
        tocsin_fail(context, "told to fail");
    return IS("return") ? (int)number : 0;
}

static int on_row(void *self, tocsin_context_t *context, const tocsin_row_t *row) {
    (void)self;
    tocsin_value_t script = tocsin_row_get(row, "script");
    char text[1024], *rest = NULL;
    snprintf(text, sizeof text, "%.*s", (int)script.size, script.size ? script.as.text : "");
    int status = 0;
    for (char *step = strtok_r(text, ";", &rest); step && !status; step = strtok_r(NULL, ";", &rest)) {
        char verb[32] = "", name[32] = "", number[32] = "0";
        sscanf(step, "%31s %31s %31s", verb, name, number);
        status = perform(context, verb, name, strtoll(number, NULL, 10));
    }
    return status;
}

static int on_timer(void *self, tocsin_context_t *context, const tocsin_timer_t *timer) {
    (void)self;
    const char *verb = timer->name;
    char prefix[300];
    if (IS("again") || IS("creep"))
        return tocsin_timer_set(context, timer->clock, verb, timer->time + IS("creep"));
    if (IS("swap"))
        return tocsin_timer_set(context, timer->clock ? TOCSIN_EVENT_TIME : TOCSIN_WALL_CLOCK, verb, 0);
    if (IS("relay"))
        return tocsin_timer_set(context, TOCSIN_EVENT_TIME, "relayed", 0);
    if (IS("tick"))
        tocsin_timer_set(context, timer->clock, verb, timer->time + 10 * SECOND);
    snprintf(prefix, sizeof prefix, "%s: ", verb);
    say_state(context, prefix);
    if (IS("bad")) {
        tocsin_forget(context);
        return tocsin_fail(context, "told to fail");
    }
    return 0;
}

static int on_expire(void *self, tocsin_context_t *context) {
    (void)self;
    return say_state(context, "expired: ");
}

static int on_open(void **self_p, tocsin_context_t *context) {
    int64_t delay = 0;
    if (tocsin_option(context, "eager"))
        say(context, "too soon");
    *self_p = malloc(1);
    tocsin_option_duration(context, "delay", &delay);
    return 0;
}

static const char *const options[] = {"delay", "eager", "ratio", NULL};

#define PROBE                                                                                                          \
    .abi = TOCSIN_PROCESSOR_ABI, .value_type = VALUE_TYPE, .map_key_type = "STRING", .map_value_type = "BIGINT",       \
    .options = options, .open = on_open, .close = free, .row = on_row

const tocsin_processor_t tocsin_processor = {PROBE, .timer = on_timer};
const tocsin_processor_t expiring = {PROBE, .timer = on_timer, .expire = on_expire};
const tocsin_processor_t timeless = {PROBE};
const tocsin_processor_t stateless = {.abi = TOCSIN_PROCESSOR_ABI, .row = on_row};
const tocsin_processor_t newer = {.abi = TOCSIN_PROCESSOR_ABI + 1, .row = on_row};
const tocsin_processor_t older = {.row = on_row};
const tocsin_processor_t rowless = {.abi = TOCSIN_PROCESSOR_ABI};
const tocsin_processor_t half_map = {.abi = TOCSIN_PROCESSOR_ABI, .row = on_row, .map_key_type = "INT"};
const tocsin_processor_t mistyped = {.abi = TOCSIN_PROCESSOR_ABI, .row = on_row, .value_type = "BIGNIT"};
const uint32_t small = TOCSIN_PROCESSOR_ABI;

// Passes each row through a key's value and map, and emits what it reads back.
static int on_echo(void *self, tocsin_context_t *context, const tocsin_row_t *row) {
    (void)self;
    tocsin_value_t whole = tocsin_nested(TOCSIN_STRUCT, row->values, row->count);
    tocsin_value_set(context, whole);
    tocsin_map_put(context, tocsin_double(-0.0), tocsin_value_get(context));
    tocsin_map_get(context, tocsin_double(0.0), &whole);
    tocsin_forget(context);
    return tocsin_emit(context, whole.as.items, whole.size);
}

#define EVERY_TYPE                                                                                                     \
    "STRUCT<b: BOOLEAN, i: INT, x: DOUBLE, t: TIMESTAMP, d: DATE, a: ARRAY<STRING>, m: MAP<STRING, STRUCT<n: INT>>>"

const tocsin_processor_t echo = {.abi = TOCSIN_PROCESSOR_ABI,
                                 .value_type = EVERY_TYPE,
                                 .map_key_type = "DOUBLE",
                                 .map_value_type = EVERY_TYPE,
                                 .row = on_echo};
