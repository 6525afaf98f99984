// The newest row for each key of a topic, kept current by a thread that runs while anything uses it. Every operator
// that reads the table shares one.
#pragma once

#include "operators/formats/format.h"
#include "operators/kafka/source/scout.h"
#include "runtime/shard.h"

typedef struct mirror mirror_t;

typedef struct {
    scout_orders_t orders;
    const reading_t *reading;
    int64_t max_size;
} mirror_spec_t;

// A message that could not be used. Its key keeps the row that it had.
typedef struct {
    bool is_too_large;
    char error[320];
    char position[TOPIC_NAME_LIMIT + 48];
    char raw[256];
} mirror_fault_t;

// It must not move while it is joined.
typedef struct mirror_user {
    mirror_t *mirror;
    int descriptor;           // An eventfd that is written when there is news, or -1.
    uint64_t version, faults; // As far as it has been told.
    struct mirror_user *next;
} mirror_user_t;

typedef struct {
    bool has_changed;
    bool is_connected;
} mirror_news_t;

// Rows as they stood at one moment, in the order of their keys. Each has the format's columns, and then the key.
typedef struct {
    struct mirror_row **rows;
    size_t count;
} mirror_view_t;

// Opens nothing, and lives as long as the arena.
mirror_t *mirror_new(arena_t *arena, const mirror_spec_t *spec);
// Waits until the topic has been read to its end, however long Kafka is away, unless the process is told to stop or
// the shard's lease lapses. `shard` may be NULL.
bool mirror_join(mirror_t *self, mirror_user_t *user, int descriptor, const shard_t *shard, tocsin_error_t *err);
// Does nothing for a zeroed user.
void mirror_leave(mirror_user_t *user);
// Since the last call, or the joining.
mirror_news_t mirror_take_news(mirror_user_t *user);
// False if there is none. `*missed_p` counts the earlier ones that were too many to keep.
bool mirror_take_fault(mirror_user_t *user, mirror_fault_t *fault, int64_t *missed_p);

mirror_view_t mirror_view(const mirror_user_t *user);
const value_t *mirror_view_row(const mirror_view_t *view, size_t index);
void mirror_view_free(mirror_view_t *view);
