// The layout of a JSON object, learnt from one so that the next can be matched against it a vector at a time.
//
// Keys and punctuation are fixed, and so are the values whose size has never changed, such as ids and epoch times: for
// those a mould says what each byte may be. A layout is such stretches, with a value of any size after each.
#pragma once

#include "operators/formats/json/scan.h"

enum { JSON_MOULD_SIZE = 64, JSON_MAX_STEPS = 512 };

// What follows a step's bytes.
typedef enum {
    JSON_STEP_MORE, // The next step's.
    JSON_STEP_SHORT_STRING,
    JSON_STEP_STRING,
    JSON_STEP_LONG_STRING,
    JSON_STEP_VALUE,
    JSON_STEP_LAST
} json_step_kind_t;

// Up to a mould's worth of a stretch, never empty, and the value after it.
typedef struct {
    // A byte fits if it is not `barred`, and is at least `floor` once the bits of `flip` are flipped.
    _Alignas(JSON_MOULD_SIZE) int8_t flip[JSON_MOULD_SIZE];
    int8_t floor[JSON_MOULD_SIZE];
    int8_t barred[JSON_MOULD_SIZE];
    size_t size;
    json_step_kind_t kind;
    uint32_t slot;
    // A wanted value that starts within these bytes, unless its slot is JSON_UNWANTED.
    size_t steady_slot;
    size_t steady_offset;
    json_t steady;
} json_step_t;

// The slot that takes what no column wants, which spares a branch.
enum { JSON_UNWANTED = 0 };

// A zeroed one has learnt nothing.
typedef struct {
    json_step_t *steps;
    size_t step_count, step_capacity;
    buffer_t steady_sizes; // uint32_t, by member.
    uint64_t outline;
    uint64_t hits; // For its owner to count.
} json_layout_t;

// Gives the slot for a key's value.
typedef uint32_t (*json_placer_t)(void *owner, json_t key);

// A hash of all of a valid object but its values.
uint64_t json_outline(json_t object);
// A layout that would be too large is left with no steps.
void json_layout_learn(json_layout_t *self, json_t object, uint64_t outline, json_placer_t place, void *owner);
void json_layout_free(json_layout_t *self);
