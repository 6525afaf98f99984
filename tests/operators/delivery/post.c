#include "tests/operators/delivery/post.h"

#include "operators/registry.h"
#include "runtime/log.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>

static post_t post;
static bool is_under_way[DELIVERY_MAX_ADDRESSES];
static bool is_poisoned[DELIVERY_MAX_ADDRESSES];

static void start(transport_t *self, size_t address, text_t body) {
    (void)self;
    cr_assert_not(is_under_way[address]);
    is_under_way[address] = true;
    is_poisoned[address] = post.poison && memmem(body.data, body.size, post.poison, strlen(post.poison));
    buffer_printf(&post.requests[address], "%.*s\n", TEXT_ARGS(body));
}

static int64_t work(transport_t *self) {
    (void)self;
    return post.is_silent ? SECOND : TIME_NEVER;
}

static bool collect(transport_t *self, size_t address, attempt_t *attempt) {
    (void)self;
    if (post.is_silent)
        return false;
    is_under_way[address] = false;
    *attempt = is_poisoned[address] ? (attempt_t){.verdict = ATTEMPT_REFUSED, .why = "poison"} : post.answers[address];
    return true;
}

static void abandon(transport_t *self) {
    (void)self;
    memset(is_under_way, 0, sizeof is_under_way);
}

static transport_t *open_transport(const delivery_spec_t *spec, context_t *ctx, tocsin_error_t *err) {
    (void)spec;
    (void)ctx;
    (void)err;
    static transport_t transport = {start, work, collect, abandon};
    return &transport;
}

static void keep_log(void *self, log_level_t level, const char *node, const char *message) {
    (void)self;
    (void)level;
    (void)node;
    buffer_printf(&post.log, "%s\n", message);
}

static void refuse_problem(problems_t *self, bool is_error, const char *key, size_t offset, const char *message) {
    (void)self;
    (void)is_error;
    (void)key;
    (void)offset;
    cr_assert_fail("%s", message);
}

post_t *post_new(bool takes_alerts) {
    static const char *const words[] = {"http://127.0.0.1/1", "http://127.0.0.1/2"};
    post = (post_t){.h = harness_new(),
                    .takes_alerts = takes_alerts,
                    .replays = true,
                    .keys = {.urls = {words, 1},
                             .command = {words, 1},
                             .routing_key = "key",
                             .backoff = SECOND,
                             .max_backoff = 8 * SECOND,
                             .max_queue = 1 << 30}};
    post.h->now = POST_START;
    post.h->plan->checkpoint_dir = arena_string(&post.h->arena, text_of(scratch_path("")));
    post.input = harness_input(post.h, takes_alerts ? "alert STRING, id STRING, status STRING, severity STRING, "
                                                      "summary STRING, labels MAP<STRING,STRING>, starts_at TIMESTAMP, "
                                                      "ends_at TIMESTAMP, row STRUCT<n: INT>"
                                                    : "n INT");
    log_set_handler(keep_log, NULL);
    return &post;
}

void post_start(const char *type) {
    static recipient_t recipient;
    sink_request_t request = {"out", post.input, &post.keys, post.takes_alerts, .replays = post.replays};
    post.sink = sink_type_find(type)->plan(post.h->plan, &request, &(problems_t){refuse_problem});
    delivery_spec_t *spec = (delivery_spec_t *)post.sink->config;
    recipient = *spec->recipient;
    recipient.open = open_transport;
    spec->recipient = &recipient;
    harness_start(post.h, NULL);
}

void post_destroy(void) {
    harness_destroy(&post.h);
    log_set_handler(NULL, NULL);
    for (size_t i = 0; i < DELIVERY_MAX_ADDRESSES; i++)
        buffer_free(&post.requests[i]);
    buffer_free(&post.log);
}

void post_crash(void) {
    harness_t *h = post.h;
    tocsin_error_t err;
    solo_destroy(&h->solo);
    h->solo = solo_new(h->plan);
    h->solo->host.store = h->store;
    h->solo->host.virtual_time = &h->now;
    cr_assert(solo_open(h->solo, &err), "%s", err.message);
    harness_wait(h, 0);
}

static void push(const char *id, const char *severity, const char *summary, const char *const *labels, int64_t started,
                 int64_t ended) {
    value_t items[16];
    size_t count = 0;
    for (; labels[count]; count++)
        items[count] = value_text(text_of(labels[count]));
    const value_t row = value_integer(7);
    const value_t values[ALERT_COLUMNS] = {
        [ALERT_NAME] = value_text(text_of(post.input->owner)),
        [ALERT_ID] = value_text(text_of(id)),
        [ALERT_STATUS] = value_text(text_of(ended == TIME_NEVER ? "firing" : "resolved")),
        [ALERT_SEVERITY] = value_text(text_of(severity)),
        [ALERT_SUMMARY] = value_text(text_of(summary)),
        [ALERT_LABELS] = value_items(items, count),
        [ALERT_STARTS_AT] = value_integer(post.h->now - started),
        [ALERT_ENDS_AT] = ended == TIME_NEVER ? VALUE_NULL : value_integer(post.h->now - ended),
        [ALERT_ROW] = value_items(&row, 1),
    };
    harness_push_values(post.h, post.input, values);
}

void post_fire(const char *id, int64_t started) {
    post_resolve(id, started, TIME_NEVER);
}

void post_resolve(const char *id, int64_t started, int64_t ended) {
    push(id, "warning", id, (const char *const[]){"host", id, NULL}, started, ended);
}

void post_alert(const char *severity, const char *summary, const char *const *labels) {
    push("a", severity, summary, labels, 0, TIME_NEVER);
}

const char *post_take(size_t address) {
    return arena_take_string(&post.h->arena, &post.requests[address]);
}

const char *post_take_values(size_t address, const char *name) {
    const char *key = arena_printf(&post.h->arena, "\"%s\":", name);
    buffer_t values = {0};
    for (const char *at = post_take(address); (at = strstr(at, key));) {
        at += strlen(key);
        bool is_string = *at == '"';
        at += is_string;
        buffer_printf(&values, "%s%.*s", values.size ? " " : "", (int)strcspn(at, is_string ? "\"" : ",}"), at);
    }
    return arena_take_string(&post.h->arena, &values);
}

size_t post_count(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

int64_t post_vital(vital_t vital) {
    return harness_vital(post.h, post.sink, vital);
}
