// The keys that say how to reach Kafka, and the librdkafka configuration that they make.
#pragma once

#include "runtime/arena.h"
#include "runtime/buffer.h"
#include "runtime/option.h"

#include <librdkafka/rdkafka.h>

typedef struct {
    strings_t brokers;
    pairs_t properties;
} kafka_keys_t;

// For a struct with a member `kafka_keys_t kafka`.
#define KAFKA_OPTIONS(keys_type)                                                                                       \
    {.name = "brokers",                                                                                                \
     .type = OPTION_STRINGS,                                                                                           \
     .offset = offsetof(keys_type, kafka.brokers),                                                                     \
     .required = true,                                                                                                 \
     .help = "The brokers to ask first, as \"host:port\": a list, or one string with commas."},                        \
        {.name = "properties",                                                                                         \
         .type = OPTION_PAIRS,                                                                                         \
         .offset = offsetof(keys_type, kafka.properties),                                                              \
         .secret = true,                                                                                               \
         .help = "A table of librdkafka settings, such as those for TLS and SASL."}

// A property that Tocsin sets. A list of them ends with a zeroed entry.
typedef struct {
    const char *name;
    const char *value; // NULL where it is only reserved.
    // Why `properties` may not set it, to follow "cannot be set: ". NULL makes the value a mere default.
    const char *reason;
} kafka_setting_t;

// Opens nothing. False after reporting problems.
bool kafka_keys_check(const kafka_keys_t *keys, const kafka_setting_t *settings, problems_t *problems);
// The brokers, with commas between them.
const char *kafka_keys_brokers(const kafka_keys_t *keys, arena_t *arena);
// What `properties` gives a name, or NULL.
const char *kafka_keys_property(const kafka_keys_t *keys, const char *name);
// Applies what every client has, then `settings`, then `properties`. The caller owns the result.
rd_kafka_conf_t *kafka_keys_configure(const kafka_keys_t *keys, const kafka_setting_t *settings, tocsin_error_t *err);
// Appends words of librdkafka's, without any secret of `properties` that they quote.
void kafka_keys_redact(const kafka_keys_t *keys, const char *message, buffer_t *out);
