// The layout of a JSON object, learnt from one so that the next can be matched against it a vector at a time.
//
// Keys and punctuation are fixed, and so are the values whose size has never changed, such as ids and epoch times: for
// those a mould says what each byte may be. A layout is such stretches, with a value of any size after each.
#pragma once

#include "operators/formats/json/scan.h"

enum { JSON_MOULD_SIZE = 32, JSON_MAX_MOULDS = 512 };

// A byte fits if it is not `barred`, and is at least `floor` once the bits of `flip` are flipped.
typedef struct {
    int8_t flip[JSON_MOULD_SIZE];
    int8_t floor[JSON_MOULD_SIZE];
    int8_t barred[JSON_MOULD_SIZE];
} json_mould_t;

// A wanted value within a stretch.
typedef struct {
    json_t *slot;
    uint32_t size;
    json_kind_t kind;
    size_t offset;
} json_capture_t;

typedef enum { JSON_STEP_SHORT_STRING, JSON_STEP_STRING, JSON_STEP_VALUE, JSON_STEP_LAST } json_step_kind_t;

// A stretch, which is never empty, and the value that follows it.
typedef struct {
    size_t size;
    uint32_t capture_count;
    json_step_kind_t kind;
    json_t *slot;
} json_step_t;

// A zeroed one has learnt nothing.
typedef struct {
    buffer_t steps;        // json_step_t
    buffer_t moulds;       // json_mould_t, for each stretch in turn.
    buffer_t captures;     // json_capture_t, likewise.
    buffer_t steady_sizes; // uint32_t, by member.
    uint64_t outline;      // A hash of all but the values.
} json_layout_t;

// Gives the slot for a key's value, and says whether that is wanted.
typedef bool (*json_placer_t)(void *owner, json_t key, json_t **slot_p);

// The objects are valid. A layout that would be too large is left with no steps.
void json_layout_learn(json_layout_t *self, json_t object, json_placer_t place, void *owner);
// Whether only values set the object apart from the one that was learnt.
bool json_layout_has_outline(const json_layout_t *self, json_t object);
void json_layout_free(json_layout_t *self);
