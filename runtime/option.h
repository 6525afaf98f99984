// An option table describes a struct. It alone drives validation of a topology, help and the reference.
#pragma once

#include "runtime/error.h"
#include "runtime/text.h"

#include <stdint.h>

typedef struct {
    const char *const *items;
    size_t count;
} strings_t;

typedef struct {
    const char *const *names;
    const char *const *values;
    size_t count;
} pairs_t;

typedef enum {
    OPTION_STRING,   // const char *
    OPTION_SQL,      // const char *, in which ${...} is left as it is
    OPTION_PATH,     // const char *, made to start at the topology's folder
    OPTION_BOOL,     // bool
    OPTION_INTEGER,  // int64_t
    OPTION_DURATION, // int64_t
    OPTION_SIZE,     // int64_t
    OPTION_CHOICE,   // int: the index in `choices`
    OPTION_STRINGS,  // strings_t, from one string or a list
    OPTION_PAIRS,    // pairs_t, from a table, in the order written
} option_type_t;

// What an integer, duration, size or choice holds when it is absent and has no fallback. The rest are zeroed.
enum { OPTION_UNSET = -1 };

// A table ends with a zeroed entry.
typedef struct {
    const char *name;
    option_type_t type;
    size_t offset;
    const char *fallback;       // The default, as a user would write it.
    const char *min, *max;      // Likewise.
    const char *const *choices; // Ends with NULL.
    bool required;
    bool allows_never; // A duration may be "never", which is TIME_NEVER.
    bool secret;       // The value appears in no message, and neither does its line of the topology.
    const char *help;
} option_t;

// Where a node's definition reports what is wrong with it. The loader knows where each key was written.
typedef struct problems problems_t;

// In place of an offset: the value as a whole.
#define PROBLEM_WHOLE SIZE_MAX

struct problems {
    // `key` is NULL for the node itself, and "key.name" for one of a key's pairs. `offset` is a byte of a string value.
    void (*report)(problems_t *self, bool is_error, const char *key, size_t offset, const char *message);
};

// Returns false.
PRINTF_LIKE(4) bool problems_error(problems_t *self, const char *key, size_t offset, const char *format, ...);
PRINTF_LIKE(4) void problems_warning(problems_t *self, const char *key, size_t offset, const char *format, ...);
