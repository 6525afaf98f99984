// The rows that one stream has sent since a test last stated them.
#pragma once

#include "config/tests/literal.h"
#include "config/tests/suite.h"

enum { CATCH_MAX_ROWS = 1000000 };

typedef struct {
    outlet_t outlet;
    arena_t arena;
    value_t *rows; // Each a STRUCT.
    size_t count;
    bool has_overflowed;
} catch_t;

receiver_t catch_receiver(catch_t *self);
void catch_clear(catch_t *self);
// Whether the rows are those of an `expect` step, in any order; with no step, whether there are none. Otherwise it
// appends a sentence and the difference.
bool catch_verify(const catch_t *self, const document_t *document, const step_t *step, moment_t moment, buffer_t *out);
