// Creates a cluster's changelog and repartition topics, and checks those that exist.
#pragma once

#include "operators/kafka/cluster/spec.h"

#include <stdatomic.h>

typedef struct {
    size_t partitions;
    int64_t tombstone_life; // How long the changelog is sure to remember a deletion.
} cluster_shape_t;

// Waits, with warnings, while Kafka is away. False with no error once *must_stop is set.
bool internal_topics_prepare(const cluster_spec_t *spec, const atomic_int *must_stop, cluster_shape_t *shape,
                             tocsin_error_t *err);
