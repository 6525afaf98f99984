// One line of a commit, or one row of a checkpoint, which is read as the same JSON.
#pragma once

#include "operators/formats/json.h"

typedef enum {
    DELTA_OTHER, // It does not bear on the table's rows.
    DELTA_PROTOCOL,
    DELTA_METADATA,
    DELTA_ADD,
    DELTA_REMOVE,
    DELTA_TRANSACTION,
} delta_kind_t;

typedef struct {
    delta_kind_t kind;
    json_t line, body;
    const char *name; // A file's path, not escaped, or a transaction's writer.
    int64_t number;   // An added file's size, when one was removed in milliseconds, or a transaction's version.
    bool changes_rows;
} delta_action_t;

// The action borrows from the line and the arena.
bool delta_action_read(text_t line, arena_t *arena, delta_action_t *action, tocsin_error_t *err);
// As a JSON string that holds a URI.
void delta_path_write(const char *path, buffer_t *out);

// JSON_ABSENT if it is missing or null, or this is no object.
json_t delta_member(json_t object, const char *name);
// NULL unless the member is a string with no NUL in it.
const char *delta_string(json_t object, const char *name, arena_t *arena);
int64_t delta_integer(json_t object, const char *name, int64_t fallback);
// Copies the object, with other JSON for the value of one member.
void delta_write_replacing(json_t object, const char *name, text_t value, buffer_t *out);
