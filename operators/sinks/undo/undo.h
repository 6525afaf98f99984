// An exactly-once file sink writes rows at once, and first notes in an undo log where they will lie. A checkpoint
// stores how many bytes it covers. After a crash the log tells which bytes to remove: those that this sink wrote and no
// checkpoint covers, in whichever files they are by now.
#pragma once

#include "operators/sinks/undo/record.h"
#include "runtime/buffer.h"

typedef struct {
    const char *path;
    int descriptor;
    undo_stretch_t *stretches; // The last may be empty.
    size_t count;
    int64_t written, committed; // Positions.
    bool is_unsynced;           // A stretch has begun since the caller last had `descriptor` synced.
} undo_t;

// The end of a file, where the next write is expected to land.
typedef struct {
    int descriptor;
    uint64_t inode;
    int64_t offset;
} undo_place_t;

// Removes what the log at `path` lists beyond `committed`, and then the log. It looks for the rows in `output` and in
// the files beside it. A crash on the way is made good by the next call. With no log it does nothing.
bool undo_recover(const char *path, const char *output, int64_t committed, const char *node, tocsin_error_t *err);

// Starts a log, where recovery has left none. Close it after a failure too.
bool undo_open(undo_t *self, const char *path, int64_t committed, tocsin_error_t *err);
// The log stays behind if it lists bytes that no checkpoint covers.
void undo_close(undo_t *self);
// Before the first write to a file. It waits for the disk.
bool undo_begin_file(undo_t *self, undo_place_t place, tocsin_error_t *err);
// Before each write.
bool undo_note(undo_t *self, undo_place_t place, text_t bytes, tocsin_error_t *err);
// The write that was last noted failed, or landed elsewhere.
bool undo_retract(undo_t *self, size_t size, tocsin_error_t *err);
bool undo_commit(undo_t *self, int64_t position, tocsin_error_t *err);

// Makes the name of the file at `path`, or its removal, durable.
bool undo_sync_folder(const char *path, tocsin_error_t *err);
