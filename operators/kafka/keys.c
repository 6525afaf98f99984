#include "operators/kafka/keys.h"

#include "runtime/memory.h"
#include "runtime/text/suggest.h"

#include <stdio.h>
#include <stdlib.h>

static const kafka_setting_t common_settings[] = {
    {"bootstrap.servers", NULL, "use the key 'brokers'"},
    {"metadata.broker.list", NULL, "use the key 'brokers'"},
    {"log.queue", NULL, "librdkafka's messages go to the job's log"},
    {"statistics.interval.ms", NULL, "see `tocsin stats` instead"},
    {"plugin.library.paths", NULL, "plugins are not supported"},
    {"client.id", "tocsin", NULL},
    {"socket.nagle.disable", "true", NULL},
    {"socket.keepalive.enable", "true", NULL},
    {"reconnect.backoff.max.ms", "1000", NULL},
    {"log.thread.name", "false", NULL},
    {0},
};

static bool is_secret(const char *name) {
    static const char *const signs[] = {"password", "secret", "username", ".pem", "jaas", "oauthbearer", "token"};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strcasestr(name, signs[i]))
            return true;
    return false;
}

static size_t secret_at(const kafka_keys_t *keys, const char *text) {
    size_t longest = 0;
    for (size_t i = 0; i < keys->properties.count; i++) {
        size_t size = strlen(keys->properties.values[i]);
        if (size > longest && strncmp(text, keys->properties.values[i], size) == 0 &&
            is_secret(keys->properties.names[i]))
            longest = size;
    }
    return longest;
}

void kafka_keys_redact(const kafka_keys_t *keys, const char *message, buffer_t *out) {
    while (*message) {
        size_t size = secret_at(keys, message);
        if (size)
            buffer_append_string(out, "***");
        else
            buffer_append(out, message, 1);
        message += size ? size : 1;
    }
}

const char *kafka_keys_brokers(const kafka_keys_t *keys, arena_t *arena) {
    const char *list = "";
    for (size_t i = 0; i < keys->brokers.count; i++)
        list = arena_printf(arena, "%s%s%s", list, i ? "," : "", keys->brokers.items[i]);
    return list;
}

const char *kafka_keys_property(const kafka_keys_t *keys, const char *name) {
    for (size_t i = 0; i < keys->properties.count; i++)
        if (strcmp(keys->properties.names[i], name) == 0)
            return keys->properties.values[i];
    return NULL;
}

// NULL if there is none.
static const char *fault_of_broker(const char *address) {
    if (strstr(address, "://") || strchr(address, '@'))
        return "write only \"host:port\", and put security.protocol and any login in 'properties'";
    const char *bracket = address[0] == '[' ? strchr(address, ']') : NULL;
    const char *colon = strchr(bracket ? bracket : address, ':');
    if (colon == address)
        return "it has no host";
    if (!colon)
        return NULL;
    long port = strtol(colon + 1, NULL, 10);
    bool is_number = !colon[1 + strspn(colon + 1, "0123456789")];
    return is_number && port >= 1 && port <= UINT16_MAX ? NULL : "its port must be a number from 1 to 65535";
}

static bool check_brokers(const kafka_keys_t *keys, problems_t *problems) {
    arena_t arena = {0};
    char *list = memory_strdup(kafka_keys_brokers(keys, &arena));
    char *rest = NULL;
    size_t count = 0;
    bool ok = true;
    for (char *address = strtok_r(list, ", ", &rest); address; address = strtok_r(NULL, ", ", &rest)) {
        const char *fault = fault_of_broker(address);
        count++;
        if (fault)
            ok = problems_error(problems, "brokers", PROBLEM_WHOLE, "address %zu of 'brokers' is not valid: %s", count,
                                fault);
    }
    free(list);
    arena_free(&arena);
    return count ? ok
                 : problems_error(problems, "brokers", PROBLEM_WHOLE, "'brokers' needs at least one \"host:port\"");
}

static const char *reason_against(const kafka_setting_t *settings, const char *name) {
    // librdkafka takes a topic's properties with this prefix too.
    if (strncmp(name, "topic.", strlen("topic.")) == 0)
        name += strlen("topic.");
    for (; settings->name; settings++)
        if (strcmp(settings->name, name) == 0)
            return settings->reason;
    return NULL;
}

// The table of properties has a row for each, which begins with its name.
static bool refuse_unknown(const char *key, const char *name, problems_t *problems) {
    char *table = NULL, *rest = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&table, &size);
    if (stream) {
        rd_kafka_conf_properties_show(stream);
        fclose(stream);
    }
    suggestion_t suggestion = {.typed = text_of(name)};
    for (char *row = table ? strtok_r(table, "\n", &rest) : NULL; row; row = strtok_r(NULL, "\n", &rest)) {
        row[strcspn(row, " ")] = '\0';
        suggestion_offer(&suggestion, row);
    }
    if (suggestion.nearest)
        problems_error(problems, key, PROBLEM_WHOLE, "librdkafka has no property '%s'; did you mean '%s'?", name,
                       suggestion.nearest);
    else
        problems_error(problems, key, PROBLEM_WHOLE, "librdkafka %s has no property '%s'", rd_kafka_version_str(),
                       name);
    free(table);
    return false;
}

static bool check_property(const kafka_keys_t *keys, size_t index, const kafka_setting_t *settings,
                           problems_t *problems) {
    const char *name = keys->properties.names[index];
    char key[256], fault[512];
    snprintf(key, sizeof key, "properties.%s", name);
    const char *reason = reason_against(settings, name);
    reason = reason ? reason : reason_against(common_settings, name);
    if (reason)
        return problems_error(problems, key, PROBLEM_WHOLE, "the property '%s' cannot be set: %s", name, reason);
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_res_t result = rd_kafka_conf_set(conf, name, keys->properties.values[index], fault, sizeof fault);
    rd_kafka_conf_destroy(conf);
    if (result == RD_KAFKA_CONF_UNKNOWN)
        return refuse_unknown(key, name, problems);
    if (result == RD_KAFKA_CONF_OK)
        return true;
    fault[strcspn(fault, "\n")] = '\0';
    buffer_t safe = {0};
    kafka_keys_redact(keys, fault, &safe);
    problems_error(problems, key, PROBLEM_WHOLE, "librdkafka refuses the property '%s': %s", name,
                   buffer_string(&safe));
    buffer_free(&safe);
    return false;
}

bool kafka_keys_check(const kafka_keys_t *keys, const kafka_setting_t *settings, problems_t *problems) {
    bool ok = check_brokers(keys, problems);
    for (size_t i = 0; i < keys->properties.count; i++)
        ok &= check_property(keys, i, settings, problems);
    return ok;
}

static bool set(rd_kafka_conf_t *conf, const char *name, const char *value, tocsin_error_t *err) {
    return !value || rd_kafka_conf_set(conf, name, value, NULL, 0) == RD_KAFKA_CONF_OK ||
           tocsin_error_set(err, TOCSIN_ERROR_USAGE, "librdkafka refuses the value of the property '%s'", name);
}

static bool apply(rd_kafka_conf_t *conf, const kafka_setting_t *settings, tocsin_error_t *err) {
    for (; settings->name; settings++)
        if (!set(conf, settings->name, settings->value, err))
            return false;
    return true;
}

rd_kafka_conf_t *kafka_keys_configure(const kafka_keys_t *keys, const kafka_setting_t *settings, tocsin_error_t *err) {
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    arena_t arena = {0};
    bool ok = set(conf, "bootstrap.servers", kafka_keys_brokers(keys, &arena), err) &&
              apply(conf, common_settings, err) && apply(conf, settings, err);
    arena_free(&arena);
    for (size_t i = 0; ok && i < keys->properties.count; i++)
        ok = set(conf, keys->properties.names[i], keys->properties.values[i], err);
    if (ok)
        return conf;
    rd_kafka_conf_destroy(conf);
    return NULL;
}
