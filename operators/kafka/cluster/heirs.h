// Where librdkafka's sticky assignor would send a partition if its owner were lost. A wrong guess costs only time.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { NO_MEMBER = -1 };

// Members are numbered in the order of their ids.
typedef struct {
    int *owners; // For each partition: a member, or NO_MEMBER.
    size_t partitions;
    size_t members;
} assignment_t;

// Whether `member` is among the first `depth` heirs. Each heir is the one if all before it were lost with the owner.
bool heirs_include(const assignment_t *assignment, size_t partition, size_t depth, int member);
