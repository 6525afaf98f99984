// A kernel's matching of objects against a layout. See kernel.h.
#pragma once

#include "operators/formats/json/kernel_values.h"

// Returns what follows the step and its value, or NULL. The last two are the step's, given apart so that a loop can be
// compiled for each.
KERNEL_INLINE const char *take_step(const json_step_t *step, const char *at, const char *end, json_t *slots,
                                    json_step_kind_t kind, bool is_wide) {
    const char *after = at + step->size;
    if (!LIKELY(after <= end && fits_mould(at, step, is_wide)))
        return NULL;
    if (kind == JSON_STEP_MORE || kind == JSON_STEP_LAST)
        return after;
    json_t *slot = &slots[step->slot];
    if (kind == JSON_STEP_SHORT_STRING)
        return read_string(after, end, (uint32_t)mark_specials(after) | UINT32_C(1) << 31, slot);
    if (kind == JSON_STEP_VALUE)
        return read_value(after, end, slot);
    return kind == JSON_STEP_STRING ? read_string(after, end, mark_string(after), slot)
                                    : read_long_string(after, end, slot);
}

KERNEL_INLINE void capture(const json_step_t *step, const char *at, json_t *slots) {
    slots[step->steady_slot] = step->steady;
    slots[step->steady_slot].data = at + step->steady_offset;
}

KERNEL_INLINE const char *follow_layout(const json_layout_t *layout, const char *at, const char *end, json_t *slots) {
    if (!LIKELY(layout->step_count))
        return NULL;
    for (const json_step_t *step = layout->steps;; step++) {
        if (step->steady_slot != JSON_UNWANTED)
            capture(step, at, slots);
        at = take_step(step, at, end, slots, step->kind, step->size > JSON_MOULD_SIZE / 2);
        if (!LIKELY(at) || step->kind == JSON_STEP_LAST)
            return at;
    }
}

// A line on its way through a layout.
typedef struct {
    const char *at, *end;
    json_t *slots;
    size_t number;
} follower_t;

// Drops those that do not fit, and returns the new end of the list.
KERNEL_INLINE follower_t *step_together(const json_step_t *shared, follower_t *line, follower_t *end,
                                        json_step_kind_t kind, bool is_wide) {
    const json_step_t step = *shared; // No store can change a copy, so it stays in registers.
    while (line < end) {
        const char *after = take_step(&step, line->at, line->end, line->slots, kind, is_wide);
        if (LIKELY(after))
            line++->at = after;
        else
            *line = *--end;
    }
    return end;
}

KERNEL_INLINE follower_t *step_by_kind(const json_step_t *step, follower_t *lines, follower_t *end, bool is_wide) {
    switch (step->kind) {
    case JSON_STEP_SHORT_STRING:
        return step_together(step, lines, end, JSON_STEP_SHORT_STRING, is_wide);
    case JSON_STEP_STRING:
        return step_together(step, lines, end, JSON_STEP_STRING, is_wide);
    case JSON_STEP_LONG_STRING:
        return step_together(step, lines, end, JSON_STEP_LONG_STRING, is_wide);
    case JSON_STEP_VALUE:
        return step_together(step, lines, end, JSON_STEP_VALUE, is_wide);
    default:
        return step_together(step, lines, end, JSON_STEP_MORE, is_wide);
    }
}

// Takes all the lines through one step before the next. A step must wait for the one before it, but no line waits for
// another. Returns the end of those that fit, in some order.
KERNEL_APART follower_t *follow_together(const json_layout_t *layout, follower_t *lines, follower_t *end) {
    if (!layout->step_count)
        return lines;
    for (const json_step_t *step = layout->steps; step < layout->steps + layout->step_count; step++) {
        if (step->steady_slot != JSON_UNWANTED)
            for (const follower_t *line = lines; line < end; line++)
                capture(step, line->at, line->slots);
        end = step->size > JSON_MOULD_SIZE / 2 ? step_by_kind(step, lines, end, true)
                                               : step_by_kind(step, lines, end, false);
    }
    return end;
}
