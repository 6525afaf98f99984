// Private to runtime/state. A temporary folder for a LevelDB database, which a crash does not leave for good.
#pragma once

#include "runtime/error.h"

typedef struct {
    char *path;
    int lock;
} scratch_folder_t;

// Also removes the user's folders whose process has gone.
bool scratch_folder_make(scratch_folder_t *self, tocsin_error_t *err);
void scratch_folder_remove(scratch_folder_t *self);
