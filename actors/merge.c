#include "actors/merge.h"

merge_t merge_make(arena_t *arena, size_t lane_count, const receiver_t *receivers, size_t receiver_count) {
    merge_lane_t *lanes = ARENA_NEW(arena, merge_lane_t, lane_count);
    for (size_t i = 0; i < lane_count; i++)
        lanes[i].watermark = TIME_MIN;
    return (merge_t){receivers, receiver_count, lanes, lane_count, .watermark = TIME_MIN, .newest = TIME_MIN};
}

static void pass_watermark(merge_t *self, int64_t watermark) {
    if (watermark <= self->watermark)
        return;
    self->watermark = watermark;
    for (size_t i = 0; i < self->receiver_count; i++)
        if (self->receivers[i].watermark)
            self->receivers[i].watermark(self->receivers[i].self, watermark);
}

static void pass_notice(const merge_t *self, const notice_t *notice) {
    for (size_t i = 0; i < self->receiver_count; i++)
        if (self->receivers[i].notice)
            self->receivers[i].notice(self->receivers[i].self, notice);
}

// The least of the open lanes. Once none is open it is the greatest of all, whichever ended last.
static int64_t merged_watermark(const merge_t *self) {
    int64_t least = TIME_NEVER;
    int64_t greatest = TIME_MIN;
    for (size_t i = 0; i < self->lane_count; i++) {
        greatest = time_max(greatest, self->lanes[i].watermark);
        if (!self->lanes[i].has_ended)
            least = time_min(least, self->lanes[i].watermark);
    }
    return time_min(least, greatest);
}

void merge_watermark(merge_t *self, size_t lane, int64_t watermark) {
    self->lanes[lane].watermark = watermark;
    pass_watermark(self, self->lane_count == 1 ? watermark : merged_watermark(self));
}

// Passes on what a change in one lane makes of the whole.
static void review(merge_t *self, const notice_t *cause) {
    bool has_ended = true;
    bool is_idle = true;
    for (size_t i = 0; i < self->lane_count; i++) {
        has_ended &= self->lanes[i].has_ended;
        is_idle &= self->lanes[i].has_ended || self->lanes[i].is_idle;
    }
    if (has_ended) {
        pass_notice(self, &(notice_t){.kind = NOTICE_END, .time = self->newest});
    } else if (is_idle != self->is_idle) {
        self->is_idle = is_idle;
        pass_notice(self, &(notice_t){is_idle ? NOTICE_IDLE : NOTICE_ACTIVE, cause->time, cause->until});
    }
}

void merge_notice(merge_t *self, size_t lane, const notice_t *notice) {
    if (notice->kind == NOTICE_END) {
        self->lanes[lane].has_ended = true;
        self->newest = time_max(self->newest, notice->time);
        pass_watermark(self, merged_watermark(self));
        review(self, notice);
    } else if (notice->kind == NOTICE_IDLE || notice->kind == NOTICE_ACTIVE) {
        self->lanes[lane].is_idle = notice->kind == NOTICE_IDLE;
        review(self, notice);
    } else {
        pass_notice(self, notice);
    }
}
