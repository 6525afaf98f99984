// Private to operators/over: all that is kept for one key, and the answers that it gives a row.
#pragma once

#include "operators/over/history.h"

// The start of a key's entry. Its histories, sliders and bases follow, where the layout says.
typedef struct {
    int64_t newest; // The greatest time among its rows.
    int64_t heard;  // That, or the watermark when its last row came if that is later.
} partition_t;

typedef struct {
    const value_t *values;
    int64_t time;
    int64_t horizon; // Rows are expected at this time or after.
    bool is_straggler;
} over_row_t;

// Where answers go. They borrow from `eval`, from the key and from `states` until the next call here.
typedef struct {
    value_t *values; // The output row.
    eval_t eval;
    char *states; // A state for each measure that has one.
} over_answers_t;

// Readies a key that may just have been loaded. False if its stored rows are damaged.
bool partition_open(partition_t *self, shelf_t *shelf);
// Adds a row and answers every call for it.
void partition_take(partition_t *self, shelf_t *shelf, const over_row_t *row, over_answers_t *answers);
// Answers every call again with no new row: frames end with the newest row, or RANGE frames at `time`, and a lag is
// what the next row would get.
void partition_review(partition_t *self, shelf_t *shelf, int64_t time, over_answers_t *answers);
// Drops what no row at or after `horizon` needs.
void partition_trim(partition_t *self, shelf_t *shelf, int64_t horizon);
bool partition_has_pages(const partition_t *self, const over_layout_t *layout);
void partition_remove_pages(partition_t *self, shelf_t *shelf);

void partition_save(const partition_t *self, const over_layout_t *layout, buffer_t *out);
void partition_load(partition_t *self, shelf_t *shelf, unpacker_t *in);
size_t partition_weigh(partition_t *self, const over_layout_t *layout);
void partition_free(partition_t *self, const over_layout_t *layout);
