// PagerDuty's Events API v2: a trigger when an alert fires and a resolve when it resolves, joined by its id.
#include "operators/delivery/http.h"

#include "runtime/memory.h"
#include "runtime/text/render.h"
#include "runtime/text/utf8.h"

enum {
    SUMMARY_BYTES = 1024,
    FIELD_BYTES = 255,
    DETAIL_BYTES = 200 * 1000, // Two of these and the rest fit the 512 KB of an event.
    EVENT_BURST = 60,
};

// Past this, the year has five digits.
#define LATEST_TIME (INT64_C(253402300799) * SECOND)

static const char *map_severity(text_t severity) {
    static const struct {
        const char *ours, *theirs;
    } known[] = {
        {"critical", "critical"}, {"crit", "critical"},   {"fatal", "critical"}, {"emergency", "critical"},
        {"page", "critical"},     {"warning", "warning"}, {"warn", "warning"},   {"minor", "warning"},
        {"info", "info"},         {"notice", "info"},     {"low", "info"},       {"debug", "info"},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (text_is(severity, known[i].ours))
            return known[i].theirs;
    // The lowest that PagerDuty takes to be urgent: an unknown word must not mute a page.
    return "error";
}

static text_t source_of(const delivery_spec_t *spec, const letter_t *letter) {
    value_t labels = letter->alert[ALERT_LABELS];
    for (size_t i = 0; i < labels.size; i += 2) {
        text_t name = value_as_text(labels.items[i]);
        text_t value = text_trim(value_as_text(labels.items[i + 1]));
        if (value.size && (text_is(name, "host") || text_is(name, "instance") || text_is(name, "source")))
            return value;
    }
    return text_of(spec->job);
}

static void write_text(buffer_t *body, const char *before, text_t text, size_t limit) {
    buffer_append_string(body, before);
    render_json_string(utf8_prefix(text, limit), body);
}

static void write_detail(buffer_t *body, const char *before, const letter_t *letter, alert_column_t column) {
    buffer_append_string(body, before);
    size_t begin = body->size;
    letter_write_column(letter, column, body);
    if (body->size - begin > DETAIL_BYTES) {
        body->size = begin;
        buffer_append_string(body, "\"too large to send\"");
    }
}

static void write_payload(const delivery_spec_t *spec, const letter_t *letter, buffer_t *body) {
    text_t name = letter_text(letter, ALERT_NAME);
    text_t summary = text_trim(letter_text(letter, ALERT_SUMMARY));
    write_text(body, ",\"payload\":{\"summary\":", summary.size ? summary : name, SUMMARY_BYTES);
    write_text(body, ",\"source\":", source_of(spec, letter), FIELD_BYTES);
    write_text(body, ",\"class\":", name, FIELD_BYTES);
    buffer_printf(body, ",\"severity\":\"%s\"", map_severity(letter_text(letter, ALERT_SEVERITY)));
    int64_t starts_at = letter->alert[ALERT_STARTS_AT].integer;
    if (starts_at >= 0 && starts_at <= LATEST_TIME)
        write_detail(body, ",\"timestamp\":", letter, ALERT_STARTS_AT);
    write_detail(body, ",\"custom_details\":{\"labels\":", letter, ALERT_LABELS);
    write_detail(body, ",\"row\":", letter, ALERT_ROW);
    buffer_append_string(body, "}}");
}

static void write_event(const delivery_spec_t *spec, const bundle_t *bundle, buffer_t *body) {
    const letter_t *letter = &bundle->letters[0];
    // Nobody would see a resolve with no incident.
    bool triggers = letter->is_digest || letter_is_firing(letter);
    buffer_printf(body, "{\"event_action\":\"%s\",\"routing_key\":", triggers ? "trigger" : "resolve");
    render_json_string(text_of(spec->keys.routing_key), body);
    write_text(body, ",\"dedup_key\":", letter_text(letter, ALERT_ID), FIELD_BYTES);
    if (triggers)
        write_payload(spec, letter, body);
    buffer_append_char(body, '}');
}

static plan_node_t *plan_pagerduty(plan_t *plan, const sink_request_t *request, problems_t *problems) {
    static const recipient_t recipient = {.name = "pagerduty",
                                          .needs_alerts = true,
                                          .burst = EVENT_BURST,
                                          .open = http_transport_open,
                                          .write = write_event};
    text_t key = text_of(((const delivery_keys_t *)request->config)->routing_key);
    bool ok = (key.size && text_trim(key).size == key.size) ||
              problems_error(problems, "routing_key", PROBLEM_WHOLE, "'routing_key' is empty, or has space around it");
    plan_node_t *node = http_sink_plan(plan, request, &recipient, NULL, problems);
    return ok ? node : NULL;
}

static const option_t options[] = {
    {DELIVERY_KEY(routing_key, OPTION_STRING), .required = true, .secret = true, .help = "The integration key."},
    {DELIVERY_KEY(url, OPTION_STRING), .fallback = "https://events.pagerduty.com/v2/enqueue", .secret = true,
     .help = "The whole URL of the Events API."},
    DELIVERY_STALE_OPTION("15m"),
    DELIVERY_PACE_OPTION("500ms"),
    DELIVERY_HTTP_OPTIONS,
    {0},
};

const sink_type_t pagerduty_sink = {
    .name = "pagerduty",
    .help = "Triggers and resolves PagerDuty incidents. It takes only alerts.",
    .options = options,
    .config_size = sizeof(delivery_keys_t),
    .plan = plan_pagerduty,
};
