#include "operators/kafka/cluster/heirs.h"

#include "runtime/memory.h"

#include <stdlib.h>

// The assignor deals each orphan to the member that has fewest, the first by id among equals. It takes orphans from
// the last to the first, unless nobody has a partition.
static int next_heir(const assignment_t *assignment, size_t partition, const bool *is_lost, size_t *counts) {
    size_t kept = 0;
    for (size_t member = 0; member < assignment->members; member++)
        counts[member] = 0;
    for (size_t i = 0; i < assignment->partitions; i++) {
        int owner = assignment->owners[i];
        if (owner != NO_MEMBER && !is_lost[owner]) {
            counts[owner]++;
            kept++;
        }
    }
    for (size_t i = 0; i < assignment->partitions; i++) {
        size_t orphan = kept ? assignment->partitions - 1 - i : i;
        if (assignment->owners[orphan] != NO_MEMBER && !is_lost[assignment->owners[orphan]])
            continue;
        int heir = NO_MEMBER;
        for (int member = 0; member < (int)assignment->members; member++)
            if (!is_lost[member] && (heir == NO_MEMBER || counts[member] < counts[heir]))
                heir = member;
        if (heir == NO_MEMBER || orphan == partition)
            return heir;
        counts[heir]++;
    }
    return NO_MEMBER;
}

bool heirs_include(const assignment_t *assignment, size_t partition, size_t depth, int member) {
    int heir = assignment->owners[partition];
    if (heir == member)
        return false;
    bool *is_lost = memory_zalloc(assignment->members + 1, sizeof *is_lost);
    size_t *counts = memory_zalloc(assignment->members + 1, sizeof *counts);
    for (size_t rank = 0; rank < depth && heir != NO_MEMBER && heir != member; rank++) {
        is_lost[heir] = true;
        heir = next_heir(assignment, partition, is_lost, counts);
    }
    free(counts);
    free(is_lost);
    return heir == member;
}
