// Matches the keys of a record to a schema's columns, as JSON's are: by the exact name, or else one that differs in
// case. Of repeated keys the last counts.
#pragma once

#include "operators/formats/guess.h"

typedef enum { MEMBER_ABSENT, MEMBER_WEAK, MEMBER_IN_OTHER_CASE, MEMBER_EXACT } member_rank_t;

typedef struct {
    text_t name;
    bool is_wanted;
    member_rank_t rank;
    text_t value; // As written, unless it is absent.
} member_t;

typedef struct {
    const schema_t *schema;
    member_t *items; // One for each column.
    size_t expected; // Keys tend to come in the schema's order.
} members_t;

void members_init(members_t *self, const schema_t *schema, const bool *wanted);
void members_free(members_t *self);
// Before each record.
void members_clear(members_t *self);
// A weak member gives way to any other for its column.
void members_offer(members_t *self, text_t key, text_t value, bool is_weak);

// A `prepare` for a format that has no schema of its own. Its config is the stamp rules.
bool members_prepare(reading_t *reading, const format_keys_t *keys, const schema_t *declared, arena_t *arena,
                     problems_t *problems);

// Adds the keys of a sample's records to `row`.
typedef bool members_guess_t(guess_t *row, text_t sample, bool is_whole, converter_t *converter, tocsin_error_t *err);
const schema_t *members_infer(members_guess_t *guess, text_t sample, bool is_whole, const format_keys_t *keys,
                              arena_t *arena, tocsin_error_t *err);
