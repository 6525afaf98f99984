// Making and removing whole folders.
#pragma once

#include "runtime/error.h"

#include <stdint.h>

// With those above it, durably.
bool tree_make(const char *path, tocsin_error_t *err);
// Follows no link. True if it is gone: false with errno set, also once the monotonic clock has passed `until`.
bool tree_remove(const char *path, int64_t until);
// Where large temporary files go.
const char *tree_temporary_parent(void);
// Makes a file's or a folder's contents durable.
bool tree_sync(const char *path, tocsin_error_t *err);
