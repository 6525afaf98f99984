// What a [cluster] needs to know of a `kafka` source.
#pragma once

#include "operators/kafka/keys.h"
#include "operators/kafka/source/topics.h"
#include "runtime/plan.h"

typedef struct {
    const kafka_keys_t *kafka;
    const topics_t *topics;
    strings_t key;    // The columns that its topics are partitioned by, if it says.
    int64_t idle_lag; // How far behind the clock its watermark is if it has never had a row.
    bool has_outage_after;
} kafka_source_facts_t;

kafka_source_facts_t kafka_source_facts(const plan_node_t *source);
