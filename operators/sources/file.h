// The keys of the `file` source, which tables are read through too.
#pragma once

#include "operators/sources/source.h"

typedef enum { FILE_START_EARLIEST, FILE_START_LATEST } file_start_t;

typedef struct {
    const char *path;
    bool follow;
    int start;
} file_source_keys_t;

extern const source_type_t file_source;
