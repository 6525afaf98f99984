// A file sink's claim: a note in the checkpoint folder of where it began to append. It is made before the first
// write and removed at a clean close, so finding one means that a crash may have torn the file's last row, even if no
// checkpoint had been taken.
#pragma once

#include "operators/net/bookmark.h"

bool claim_write(const char *path, const bookmark_t *start, tocsin_error_t *err);
// False if there is none, or it is damaged.
bool claim_read(const char *path, bookmark_t *start);

// What tells a sink's rows from another writer's text.
typedef struct {
    text_t lead;    // Every row starts with this. It may be empty.
    bool is_quoted; // A newline between double quotes does not end a row.
} row_shape_t;

// Where the file would end without its last row, if that is unfinished and could be the sink's; otherwise `size`. A
// row is known to start at `from`.
int64_t claim_find_torn_row(int descriptor, int64_t from, int64_t size, row_shape_t shape);
// Likewise for MessagePack, after whose torn row nothing can be read. `*is_ours_p` says whether the rest may go.
int64_t claim_find_torn_map(int descriptor, int64_t from, int64_t size, text_t lead, bool *is_ours_p);
