// The keys of the `file` source, which tables are read through too.
#pragma once

#include "operators/sources/connector.h"

typedef enum { FILE_START_EARLIEST, FILE_START_LATEST } file_start_t;

typedef struct {
    const char *path;
    bool follow;
    int start;
    bool skip_change_commits;
} file_source_keys_t;

extern const source_type_t file_source;

// For a source that had stored positions in files, and has found none of those files.
void file_source_warn_of_old_time(const source_t *source);
