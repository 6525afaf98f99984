// Slack's incoming webhooks: a message for each row.
#include "operators/delivery/http.h"

#include "operators/formats/json.h"
#include "runtime/text/render.h"
#include "runtime/text/utf8.h"

// Slack splits a message at 4,000 characters, and no character is less than a byte.
enum { MESSAGE_BYTES = 3900, SUMMARY_BYTES = 3000 };

#define ELLIPSIS "\xe2\x80\xa6"

// Adds what fits within `limit`, cut between characters and entities. False if some was left out.
static bool add_escaped(buffer_t *message, text_t text, size_t limit) {
    for (size_t at = 0; at < text.size;) {
        size_t begin = at;
        uint32_t character = utf8_next(text, &at);
        text_t piece = {text.data + begin, at - begin};
        if (character == '&')
            piece = TEXT("&amp;");
        else if (character == '<')
            piece = TEXT("&lt;");
        else if (character == '>')
            piece = TEXT("&gt;");
        if (message->size + piece.size > limit) {
            buffer_append_string(message, ELLIPSIS);
            return false;
        }
        buffer_append_text(message, piece);
    }
    return true;
}

static bool add_pair(buffer_t *message, const char *joint, text_t name, text_t value) {
    return add_escaped(message, text_of(joint), MESSAGE_BYTES) && add_escaped(message, name, MESSAGE_BYTES) &&
           add_escaped(message, TEXT("="), MESSAGE_BYTES) && add_escaped(message, value, MESSAGE_BYTES);
}

static void add_alert(buffer_t *message, const letter_t *letter, arena_t *scratch) {
    const char *status = letter_is_firing(letter) ? "FIRING" : "RESOLVED";
    text_t summary = letter_text(letter, ALERT_SUMMARY);
    const char *title =
        letter->is_digest
            ? "[DIGEST] "
            : arena_printf(scratch, "[%s] %.*s (%.*s)%s", status, TEXT_ARGS(letter_text(letter, ALERT_NAME)),
                           TEXT_ARGS(letter_text(letter, ALERT_SEVERITY)), summary.size ? ": " : "");
    if (add_escaped(message, text_of(title), SUMMARY_BYTES))
        add_escaped(message, summary, SUMMARY_BYTES);
    value_t labels = letter->alert[ALERT_LABELS];
    bool fits = !letter->is_digest;
    for (size_t i = 0; fits && i < labels.size; i += 2)
        fits = add_pair(message, i ? " " : "\n", value_as_text(labels.items[i]), value_as_text(labels.items[i + 1]));
}

// A row whose only column is `text` is the message itself.
static void add_row(buffer_t *message, text_t json, arena_t *scratch) {
    json_t row;
    if (!json_parse(json, &row)) {
        add_escaped(message, json, MESSAGE_BYTES);
        return;
    }
    json_cursor_t cursor = json_enter(row);
    json_t key;
    json_t value;
    for (bool fits = true; fits && json_next_member(&cursor, &key, &value);) {
        json_cursor_t ahead = cursor;
        json_t other[2];
        text_t name = json_text(key, scratch);
        text_t text = json_text(value, scratch);
        if (!message->size && text_is(name, "text") && text.size && !json_next_member(&ahead, &other[0], &other[1]))
            fits = add_escaped(message, text, MESSAGE_BYTES);
        else
            fits = add_pair(message, message->size ? " " : "", name, text);
    }
}

static void write_message(const delivery_spec_t *spec, const bundle_t *bundle, buffer_t *body) {
    (void)spec;
    const letter_t *letter = &bundle->letters[0];
    buffer_t message = {0};
    if (letter->alert)
        add_alert(&message, letter, bundle->scratch);
    else
        add_row(&message, letter->json, bundle->scratch);
    buffer_append_string(body, "{\"text\":");
    render_json_string(buffer_text(&message), body);
    // Event text is not markup, and a link in it is not to be fetched.
    buffer_append_string(body, ",\"mrkdwn\":false,\"unfurl_links\":false,\"unfurl_media\":false}");
    buffer_free(&message);
}

static plan_node_t *plan_slack(plan_t *plan, const sink_request_t *request, problems_t *problems) {
    static const recipient_t recipient = {.name = "slack", .open = http_transport_open, .write = write_message};
    return http_sink_plan(plan, request, &recipient, NULL, problems);
}

static const option_t options[] = {
    {DELIVERY_KEY(url, OPTION_STRING), .required = true, .secret = true, .help = "The incoming webhook's URL."},
    DELIVERY_STALE_OPTION("15m"),
    DELIVERY_PACE_OPTION("1s"),
    DELIVERY_HTTP_OPTIONS,
    {0},
};

const sink_type_t slack_sink = {
    .name = "slack",
    .help = "Posts a Slack message for each alert or row.",
    .options = options,
    .config_size = sizeof(delivery_keys_t),
    .plan = plan_slack,
};
