// Prometheus Alertmanager's API v2. An alert is its labels, and it resolves when its `endsAt` passes.
#include "operators/delivery/http.h"

#include "runtime/memory.h"
#include "runtime/text/render.h"
#include "runtime/text/utf8.h"
#include "runtime/time/timestamp.h"

#include <ctype.h>

// A firing alert outlives three lost reminders.
enum { REMINDERS_PER_LIFE = 4 };
// A resolution that is ahead of Alertmanager's clock would lose to the later `endsAt` of the firing.
#define CLOCK_SLACK SECOND

static const char *const own_labels[] = {"alertname", "severity"};

static const char *make_valid(text_t name, arena_t *scratch) {
    buffer_t valid = {0};
    if (name.size == 0 || isdigit((unsigned char)name.data[0]))
        buffer_append_char(&valid, '_');
    for (size_t at = 0; at < name.size;) {
        uint32_t character = utf8_next(name, &at);
        buffer_append_char(&valid, (char)(character < 0x80 && isalnum((int)character) ? character : '_'));
    }
    return arena_take_string(scratch, &valid);
}

static bool is_taken(const char *name, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (names[i] && strcmp(names[i], name) == 0)
            return true;
    return false;
}

static bool is_free(const char *name, const char *const *names, size_t count) {
    return !is_taken(name, own_labels, COUNT_OF(own_labels)) && !is_taken(name, names, count);
}

// Names that are valid and free stay as they are. The others are made so, with a number if need be.
static const char **name_labels(value_t labels, arena_t *scratch) {
    size_t count = labels.size / 2;
    const char **names = ARENA_NEW(scratch, const char *, count + 1);
    for (size_t i = 0; i < count; i++) {
        text_t given = value_as_text(labels.items[2 * i]);
        const char *valid = make_valid(given, scratch);
        if (text_equal(text_of(valid), given) && is_free(valid, names, count))
            names[i] = valid;
    }
    for (size_t i = 0; i < count; i++) {
        if (names[i])
            continue;
        const char *valid = make_valid(value_as_text(labels.items[2 * i]), scratch);
        const char *name = valid;
        for (size_t number = 2; !is_free(name, names, count); number++)
            name = arena_printf(scratch, "%s_%zu", valid, number);
        names[i] = name;
    }
    return names;
}

static void write_member(buffer_t *body, const char *joint, const char *name, text_t value) {
    buffer_printf(body, "%s\"%s\":", joint, name);
    render_json_string(value, body);
}

static void write_times(const delivery_spec_t *spec, const letter_t *letter, int64_t now, buffer_t *body) {
    // Event time may be anywhere, but Alertmanager goes by its clock, and refuses a start that is after the end.
    int64_t starts_at = time_min(letter->alert[ALERT_STARTS_AT].integer, time_min(letter->queued_at, now));
    starts_at = time_max(starts_at, SECOND);
    int64_t ends_at = letter_is_firing(letter) ? now + REMINDERS_PER_LIFE * spec->keys.resend : now - CLOCK_SLACK;
    buffer_append_string(body, ",\"startsAt\":\"");
    timestamp_write_rfc3339(starts_at, body);
    buffer_append_string(body, "\",\"endsAt\":\"");
    timestamp_write_rfc3339(time_max(ends_at, starts_at), body);
    buffer_append_char(body, '"');
}

static void write_alerts(const delivery_spec_t *spec, const bundle_t *bundle, buffer_t *body) {
    for (size_t i = 0; i < bundle->count; i++) {
        const letter_t *letter = &bundle->letters[i];
        value_t labels = letter->alert[ALERT_LABELS];
        const char **names = name_labels(labels, bundle->scratch);
        buffer_append_char(body, i ? ',' : '[');
        write_member(body, "{\"labels\":{", "alertname", letter_text(letter, ALERT_NAME));
        write_member(body, ",", "severity", letter_text(letter, ALERT_SEVERITY));
        for (size_t label = 0; label < labels.size / 2; label++)
            write_member(body, ",", names[label], value_as_text(labels.items[2 * label + 1]));
        write_member(body, "},\"annotations\":{", "summary", letter_text(letter, ALERT_SUMMARY));
        write_member(body, ",", "id", letter_text(letter, ALERT_ID));
        buffer_append_char(body, '}');
        write_times(spec, letter, bundle->now, body);
        buffer_append_char(body, '}');
    }
    buffer_append_char(body, ']');
}

static plan_node_t *plan_alertmanager(plan_t *plan, const sink_request_t *request, problems_t *problems) {
    static const recipient_t recipient = {
        .name = "alertmanager", .needs_alerts = true, .open = http_transport_open, .write = write_alerts};
    return http_sink_plan(plan, request, &recipient, "/api/v2/alerts", problems);
}

static const option_t options[] = {
    {.name = "url",
     .type = OPTION_STRINGS,
     .offset = offsetof(delivery_keys_t, urls),
     .required = true,
     .secret = true,
     .help = "The base URL, or a list with that of each instance."},
    {DELIVERY_KEY(resend, OPTION_DURATION), .fallback = "1m", .min = "10ms", .max = "1d",
     .help = "How often a firing alert is sent again. Alertmanager keeps it for four times this."},
    {DELIVERY_KEY(batch, OPTION_INTEGER), .fallback = "64", .min = "1", .max = "10000",
     .help = "The most alerts in one request."},
    DELIVERY_HTTP_OPTIONS,
    {0},
};

const sink_type_t alertmanager_sink = {
    .name = "alertmanager",
    .help = "Keeps Prometheus Alertmanager up to date. It takes only alerts.",
    .options = options,
    .config_size = sizeof(delivery_keys_t),
    .plan = plan_alertmanager,
};
