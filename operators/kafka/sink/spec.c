#include "operators/kafka/sink/spec.h"

#include "operators/formats/msgpack/msgpack.h"
#include "operators/kafka/cluster/spec.h"
#include "operators/registry.h"
#include "operators/sinks/exactly_once.h"
#include "operators/sinks/outbox.h"
#include "runtime/text/render.h"
#include "runtime/text/suggest.h"
#include "runtime/text/units.h"

enum { LONGEST_TOPIC = 249 };

static const char *const format_choices[] = {"json", "msgpack", "csv", NULL};
static const char *const lost_marker_choices[] = {"fail", "resend", NULL};

typedef struct {
    kafka_keys_t kafka;
    const char *topic;
    strings_t key;
    int format;
    int delivery;
    int64_t max_pending;
    int on_lost_marker;
} kafka_sink_keys_t;

const kafka_setting_t kafka_producer_settings[] = {
    {"enable.idempotence", "true", "without it a retry could repeat or reorder rows"},
    {"acks", NULL, "a row counts as delivered only once every replica in sync has it"},
    {"request.required.acks", NULL, "a row counts as delivered only once every replica in sync has it"},
    {"delivery.report.only.error", NULL, "a checkpoint waits for each row's acknowledgement"},
    {"linger.ms", "0", NULL},
    {"partitioner", "murmur2_random", NULL},
    // The first row then waits for no connection.
    {"enable.sparse.connections", "false", NULL},
    {"retry.backoff.ms", "20", NULL},
    // A topic that is missing at first is waited for. librdkafka makes microseconds of this in 32 bits.
    {"topic.metadata.propagation.max.ms", "1800000", NULL},
    {"topic.metadata.refresh.interval.ms", "10000", NULL},
    {0},
};

// One column is its plain text or bytes, and is absent if NULL. Several are a JSON array.
static bool write_key(const kafka_sink_spec_t *spec, const value_t *row, buffer_t *out) {
    for (size_t i = 0; i < spec->key_count; i++) {
        const type_t *type = spec->schema->fields[spec->key_columns[i]].type;
        value_t value = row[spec->key_columns[i]];
        if (spec->key_count > 1) {
            buffer_append_char(out, i ? ',' : '[');
            render_json(type, value, out);
        } else if (value.null) {
            return false;
        } else if (type->kind == TYPE_BINARY) {
            buffer_append_text(out, value_as_text(value));
        } else {
            render_plain(type, value, out);
        }
    }
    if (spec->key_count > 1)
        buffer_append_char(out, ']');
    return spec->key_count > 0;
}

void kafka_sink_encode(const kafka_sink_spec_t *spec, const value_t *row, buffer_t *scratch, spool_t *spool) {
    scratch->size = 0;
    bool has_key = write_key(spec, row, scratch);
    size_t key_size = scratch->size;
    spec->format->encode(spec->schema, row, scratch);
    size_t newline = spec->format != &msgpack_format;
    spool_add(spool, (text_t){has_key ? scratch->data : NULL, key_size},
              (text_t){scratch->data + key_size, scratch->size - key_size - newline});
}

static bool check_topic(const char *topic, problems_t *problems) {
    size_t valid = strspn(topic, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    return (!topic[valid] && valid > 0 && valid <= LONGEST_TOPIC && strcmp(topic, ".") != 0 &&
            strcmp(topic, "..") != 0) ||
           problems_error(problems, "topic", PROBLEM_WHOLE,
                          "a topic's name is 1 to %d letters, digits, dots, dashes and underscores", LONGEST_TOPIC);
}

static bool refuse_key(const schema_t *schema, const char *name, problems_t *problems) {
    suggestion_t suggestion = {.typed = text_of(name)};
    for (size_t i = 0; i < schema->field_count; i++)
        suggestion_offer(&suggestion, schema->fields[i].name);
    if (suggestion.nearest)
        return problems_error(problems, "key", PROBLEM_WHOLE, "the rows have no column '%s'; did you mean '%s'?", name,
                              suggestion.nearest);
    return problems_error(problems, "key", PROBLEM_WHOLE,
                          "the rows have no column '%s'; 'key' names columns, so compute it in a query", name);
}

static bool find_key(kafka_sink_spec_t *spec, strings_t names, arena_t *arena, problems_t *problems) {
    int *columns = ARENA_NEW(arena, int, names.count + 1);
    bool ok = true;
    for (size_t i = 0; i < names.count; i++)
        if ((columns[i] = type_find_field(spec->schema, text_of(names.items[i]))) < 0)
            ok = refuse_key(spec->schema, names.items[i], problems);
    spec->key_columns = columns;
    spec->key_count = names.count;
    return ok;
}

static bool check_delivery(kafka_sink_spec_t *spec, plan_t *plan, const sink_request_t *request, problems_t *problems) {
    const kafka_sink_keys_t *keys = request->config;
    const char *id = kafka_keys_property(&keys->kafka, "transactional.id");
    if (keys->delivery != DELIVERY_EXACTLY_ONCE)
        return !id || problems_error(problems, "properties.transactional.id", PROBLEM_WHOLE,
                                     "transactions need delivery = \"exactly-once\"");
    if (id && !*id)
        return problems_error(problems, "properties.transactional.id", PROBLEM_WHOLE, "it cannot be empty");
    spec->transactional_id =
        id ? id : arena_printf(plan->arena, "tocsin.%s.%s.%s", plan->name, request->name, keys->topic);
    // The other half is for what the pipes hold ahead of a checkpoint.
    if (plan->cluster && keys->max_pending > plan->cluster->max_message / 2)
        return problems_error(problems, "max_pending", PROBLEM_WHOLE,
                              "in a cluster the unpublished rows are stored as one message, so 'max_pending' (%s) can "
                              "be at most half of 'max_message' (%s); lower the one, or raise the other",
                              size_label(keys->max_pending).text, size_label(plan->cluster->max_message).text);
    return exactly_once_check(plan, request, problems);
}

// A key may be a hidden column.
static const bool *list_reads(const kafka_sink_spec_t *spec, arena_t *arena) {
    bool *reads = ARENA_NEW(arena, bool, spec->schema->field_count + 1);
    for (size_t i = 0; i < spec->schema->field_count; i++)
        reads[i] = !spec->schema->fields[i].hidden;
    for (size_t i = 0; i < spec->key_count; i++)
        reads[spec->key_columns[i]] = true;
    return reads;
}

static plan_node_t *plan_sink(plan_t *plan, const sink_request_t *request, problems_t *problems) {
    // An alert's firing and its resolution must reach one partition, to stay in order.
    static const char *const alert_key[] = {"id"};
    const kafka_sink_keys_t *keys = request->config;
    arena_t *arena = plan->arena;
    kafka_sink_spec_t *spec = ARENA_NEW(arena, kafka_sink_spec_t, 1);
    *spec = (kafka_sink_spec_t){.kafka = keys->kafka,
                                .brokers = kafka_keys_brokers(&keys->kafka, arena),
                                .topic = keys->topic,
                                .schema = request->input->schema,
                                .format = format_find(format_choices[keys->format]),
                                .max_pending = keys->max_pending,
                                .resends_in_doubt = keys->on_lost_marker == 1};
    bool ok = kafka_keys_check(&keys->kafka, kafka_producer_settings, problems);
    ok &= check_topic(keys->topic, problems);
    ok &= find_key(spec, request->takes_alerts && !keys->key.count ? (strings_t){alert_key, 1} : keys->key, arena,
                   problems);
    ok &= check_delivery(spec, plan, request, problems);
    if (!ok)
        return NULL;
    const operator_t *op = spec->transactional_id ? &kafka_staged_operator : &kafka_eager_operator;
    plan_node_t *node = outbox_plan(plan, request, op, spec, DELIVERY_AT_LEAST_ONCE, problems);
    node->inputs[0].reads = list_reads(spec, arena);
    // One for both operators, since either can send what the other stored.
    node->signature = "unpublished messages";
    node->bound =
        arena_printf(arena, "%s of undelivered rows, then it pushes back", size_label(keys->max_pending).text);
    node->detail = arena_printf(arena, "kafka %s as %s%s", keys->topic, spec->format->name,
                                spec->transactional_id ? ", exactly once, after each checkpoint" : "");
    return node;
}

static const option_t options[] = {
    KAFKA_OPTIONS(kafka_sink_keys_t),
    {.name = "topic",
     .type = OPTION_STRING,
     .offset = offsetof(kafka_sink_keys_t, topic),
     .required = true,
     .help = "The topic to write to."},
    {.name = "key",
     .type = OPTION_STRINGS,
     .offset = offsetof(kafka_sink_keys_t, key),
     .help = "The column, or columns, that make a message's key. By default `id` for alerts, and otherwise none."},
    {.name = "format",
     .type = OPTION_CHOICE,
     .offset = offsetof(kafka_sink_keys_t, format),
     .fallback = "json",
     .choices = format_choices,
     .help = "How a row is written as a message."},
    OUTBOX_DELIVERY_OPTION(kafka_sink_keys_t),
    {.name = "max_pending",
     .type = OPTION_SIZE,
     .offset = offsetof(kafka_sink_keys_t, max_pending),
     .fallback = "16MiB",
     .min = "1KiB",
     .max = "1GiB",
     .help = "With this much undelivered, it pushes back."},
    {.name = "on_lost_marker",
     .type = OPTION_CHOICE,
     .offset = offsetof(kafka_sink_keys_t, on_lost_marker),
     .fallback = "fail",
     .choices = lost_marker_choices,
     .help = "With exactly-once: what to do if Kafka can no longer tell which rows were published."},
    {0},
};

const sink_type_t kafka_sink = {
    .name = "kafka",
    .help = "Writes each row as a message to a Kafka topic.",
    .options = options,
    .config_size = sizeof(kafka_sink_keys_t),
    .plan = plan_sink,
};
