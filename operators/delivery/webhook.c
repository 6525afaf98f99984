// One JSON object for each row, in a POST of its own.
#include "operators/delivery/http.h"

static void write_row(const delivery_spec_t *spec, const bundle_t *bundle, buffer_t *body) {
    (void)spec;
    letter_write_json(&bundle->letters[0], body);
}

static plan_node_t *plan_webhook(plan_t *plan, const sink_request_t *request, problems_t *problems) {
    static const recipient_t recipient = {.name = "webhook", .open = http_transport_open, .write = write_row};
    return http_sink_plan(plan, request, &recipient, NULL, problems);
}

static const option_t options[] = {
    {DELIVERY_KEY(url, OPTION_STRING), .required = true, .secret = true, .help = "The http or https URL to POST to."},
    DELIVERY_STALE_OPTION("never"),
    DELIVERY_PACE_OPTION("0s"),
    DELIVERY_HTTP_OPTIONS,
    {0},
};

const sink_type_t webhook_sink = {
    .name = "webhook",
    .help = "POSTs each row as a JSON object.",
    .options = options,
    .config_size = sizeof(delivery_keys_t),
    .plan = plan_webhook,
};
