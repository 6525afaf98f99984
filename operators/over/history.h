// Private to operators/over: the cells that one key has on one track, in time order and then in order of arrival.
//
// The newest chunk lies in the key's own entry. Each earlier one is a page: an entry of a second table, which a
// checkpoint writes only when it changes. A cell's position is the number of cells before it, dropped ones included.
// Chunks are numbered in order too, so a straggler moves later positions up, and a split moves later numbers up.
#pragma once

#include "operators/over/chunk.h"
#include "runtime/state/state.h"

// A zeroed history is empty and ready.
typedef struct {
    int64_t begin, end; // The positions that are kept.
    chunk_t tail;
    struct spine *spine; // NULL unless there are pages.
} history_t;

// What the histories of one operator instance share.
typedef struct {
    const over_layout_t *layout;
    editions_t editions;
    state_table_t *pages;
    text_t key;    // Of the key in hand.
    uint64_t turn; // Counts the operator's callbacks: a pointer to a page is good for one.
    buffer_t page_key, spare;
    arena_t scratch;
} shelf_t;

// A history in hand.
typedef struct {
    history_t *history;
    const track_t *track;
    shelf_t *shelf;
} trail_t;

typedef struct {
    int64_t number; // Of a chunk.
    size_t offset;
} place_t;

// Where cells changed: from `place` to the end of its chunk, and after a split in every later chunk.
typedef struct {
    place_t place;
    bool has_split;
} history_change_t;

// The first thing to do with a history that may just have been loaded. False if its pages are missing or damaged.
bool history_open(const trail_t *self);
// The numbers of the first chunk and the tail.
int64_t history_first_number(const trail_t *self);
int64_t history_last_number(const trail_t *self);
const chunk_t *history_chunk(const trail_t *self, int64_t number);

// These take constant time if the answer is near the last that they gave with the same finger.
// The position of the first cell whose time is at least `time`, or `end`.
int64_t history_search(const trail_t *self, int64_t time, size_t finger);
place_t history_locate(const trail_t *self, int64_t position, size_t finger);
const cell_t *history_cell(const trail_t *self, int64_t position, size_t finger);

// Inserts an input row, or an empty bucket.
history_change_t history_insert(const trail_t *self, int64_t position, int64_t time, const value_t *row);
cell_t *history_change(const trail_t *self, place_t place);
// Drops the cells before that position.
void history_drop(const trail_t *self, int64_t position);

void history_save(const history_t *self, const track_t *track, buffer_t *out);
void history_load(history_t *self, const track_t *track, unpacker_t *in, arena_t *scratch);
// Without the pages.
size_t history_weigh(const history_t *self, const track_t *track);
// Leaves the pages in their table.
void history_free(history_t *self, const track_t *track);

// Removes the pages of tracks that an edit has removed.
void history_sweep(shelf_t *shelf);
// The table of pages, whose owner is the shelf.
extern const state_class_t history_page_class;
extern const size_t history_page_size;
