// One followed file, and how far it has been read. It outlives the file's name, and even its inode: when the text turns
// up in a copy or a compressed file, the tail moves there.
#pragma once

#include "operators/sources/content/content.h"
#include "operators/sources/follow/survey.h"
#include "operators/sources/stream.h"

// How long a rotated file is quiet before it counts as finished.
#define TAIL_QUIET (5 * SECOND)

typedef enum {
    TAIL_FOLLOWED, // The source's path matches it.
    TAIL_LEAVING,  // It was rotated away or deleted, and is read until it is quiet.
    TAIL_GONE,     // Only remembered, so that it is not read again under another name.
} tail_state_t;

typedef struct {
    track_t track;
    bool is_joined;
    tail_state_t state;
    char *name;         // The whole path at which it was written.
    char *label;        // For `_file`.
    char *path;         // Where it was last seen.
    file_facts_t facts; // As last seen with its text intact.
    uint64_t family;    // Shared by the generations of one log.

    // Where it stood when it was last closed or saved.
    stream_position_t position;
    fingerprint_t print; // Of the text before the position.
    buffer_t decoder;
    int64_t lines_from; // The offset from which lines are counted.

    bool is_settled;  // Every byte that `facts` tell of is in a record that has been taken.
    bool is_finished; // And no more is expected.
    bool is_rotated;
    bool is_in_copy; // Which may lack the last bytes that were read from the original.
    bool is_lost;    // Its text is not where it was, so it waits for a survey.
    bool is_placed;  // This survey has found it.
    bool has_news;
    bool keeps_turn;
    bool has_told_of_holding;
    int64_t finish_at;
    uint64_t served; // The number of its last turn.

    stream_t *stream; // NULL while it is closed.
    content_t content;
    trail_t trail; // Of the text that the stream has taken.
    bool is_seeking, has_yielded;
    char *place; // What positions call it.
} tail_t;

// tail.c

tail_t *tail_new(const char *name, const char *label);
void tail_destroy(tail_t **self_p);
void tail_set_string(char **string_p, const char *value);
// Takes the descriptor, and reads on from the position. False if the job has failed.
bool tail_open(tail_t *self, source_t *source, int descriptor);
void tail_close(tail_t *self);
// Brings the position up to date.
void tail_note(tail_t *self);
void tail_save(tail_t *self, buffer_t *out);
tail_t *tail_load(unpacker_t *in);

static inline bool tail_holds_bytes(const tail_t *self) {
    return self->stream && (self->stream->start < self->stream->end || self->stream->is_skipping);
}

typedef enum {
    TURN_BUSY,
    TURN_YIELDED, // It may hold whole records, which are to be taken before anything else is done.
    TURN_DRY,
    TURN_CHANGED,  // The file no longer has what was read.
    TURN_DIFFERS,  // An encoded file began like the tail's text, but is another.
    TURN_UNUSABLE, // See the stream's error.
    TURN_DAMAGED,  // It has been reported.
    TURN_FAILED,   // See errno.
} turn_t;

// At most one read, and the records that it completes.
turn_t tail_take_turn(tail_t *self);
// No more is coming: an unfinished last line is taken as it is.
void tail_flush(tail_t *self);
// Forgets the position of a closed tail.
void tail_rewind(tail_t *self);

// likeness.c

// Opens the file, if it is still the one with these facts. Otherwise -1, with errno ENOENT if it has moved.
int tail_open_file(const char *path, const file_facts_t *facts);

typedef enum {
    LIKENESS_NONE,
    LIKENESS_HEAD,  // It is encoded, so only its start has been compared.
    LIKENESS_SHORT, // It starts the same, but ends before the position.
    LIKENESS_FULL,
} likeness_t;

// Whether the file has the text that the tail had read when it was last noted.
likeness_t tail_compare(const tail_t *self, int descriptor);
// Whether all that one file has, so far, is at the start of the other.
bool tail_is_copy(int copy, int original);

// latest.c

// Moves a new tail past the file's whole lines, having learnt from its header.
void tail_skip_to_end(tail_t *self, source_t *source, int descriptor);
