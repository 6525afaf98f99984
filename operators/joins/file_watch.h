// Tells when some files have been written or replaced, by inotify on their folders.
#pragma once

#include "runtime/option.h"

typedef struct file_watch file_watch_t;

// A path is a file, a folder or a glob.
file_watch_t *file_watch_new(strings_t paths, tocsin_error_t *err);
void file_watch_destroy(file_watch_t **self_p);
int file_watch_descriptor(const file_watch_t *self);
// Whether any has changed since the last call. A file that is written in place counts once it is closed.
bool file_watch_take_change(file_watch_t *self);
