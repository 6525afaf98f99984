// Makes one stream of the watermarks and notices that several lanes send to the same inputs.
#pragma once

#include "runtime/record.h"

typedef struct {
    int64_t watermark;
    bool is_idle;
    bool has_ended;
} merge_lane_t;

typedef struct {
    const receiver_t *receivers;
    size_t receiver_count;
    merge_lane_t *lanes;
    size_t lane_count;
    int64_t watermark;
    int64_t newest; // Of the ends so far.
    bool is_idle;
} merge_t;

// Borrows the receivers.
merge_t merge_make(arena_t *arena, size_t lane_count, const receiver_t *receivers, size_t receiver_count);
void merge_watermark(merge_t *self, size_t lane, int64_t watermark);
void merge_notice(merge_t *self, size_t lane, const notice_t *notice);

static inline void merge_record(const merge_t *self, const record_t *record) {
    for (size_t i = 0; i < self->receiver_count; i++)
        if (self->receivers[i].record)
            self->receivers[i].record(self->receivers[i].self, record);
}
