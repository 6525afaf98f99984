// Tells when the files of some trees have changed, for tables that reload.
#pragma once

#include "runtime/option.h"

// Among a reference's watched paths, it ends those that are trees.
#define TREE_WATCH_SUFFIX "//**"

typedef struct tree_watch tree_watch_t;

// It borrows the paths.
tree_watch_t *tree_watch_new(strings_t paths, tocsin_error_t *err);
// Does nothing if *self_p is NULL.
void tree_watch_destroy(tree_watch_t **self_p);
int tree_watch_descriptor(const tree_watch_t *self);
// Whether any has changed since the last call. A Parquet file that is being written is waited for a little.
bool tree_watch_take_change(tree_watch_t *self);
