// The queue between a program's threads and an `app` source. It outlives the source's instances, so a reload loses
// nothing. Pushes fill one block while the source reads the other, so the source takes the lock once for a whole block.
#pragma once

#include "include/tocsin/app.h"
#include "operators/formats/format.h"

typedef tocsin_input_t inlet_t;

// One push. A row's values, or the text, follow it.
typedef struct {
    int64_t position;
    size_t size; // Of the text, or of what the values borrow.
    size_t span; // From here to the next.
    bool is_text;
} inlet_item_t;

static inline const value_t *inlet_item_row(const inlet_item_t *self) {
    return (const value_t *)(self + 1);
}

// FORMAT_PADDING more can be read.
static inline text_t inlet_item_text(const inlet_item_t *self) {
    return (text_t){(const char *)(self + 1), self->size};
}

inlet_t *inlet_new(tocsin_error_t *err);
void inlet_destroy(inlet_t **self_p);

// For the program, from any thread: see include/tocsin/app.h.

typedef struct {
    int64_t position; // 0 is the next.
    bool is_text;
    const char *text;
    const tocsin_value_t *values;
    size_t size; // Of either.
} inlet_offer_t;

// Sets the position of one that it accepts. A negative timeout never passes.
bool inlet_push(inlet_t *self, inlet_offer_t *offer, int64_t timeout, tocsin_error_t *err);
void inlet_end(inlet_t *self);
int64_t inlet_await_durable(inlet_t *self, int64_t position, int64_t timeout);
// The position of the last push.
int64_t inlet_accepted(inlet_t *self);
// Until the next epoch is sure to cover it. False if the job ends first, or the monotonic clock reaches the deadline.
bool inlet_await_read(inlet_t *self, int64_t position, int64_t deadline);
const tocsin_column_t *inlet_columns(const inlet_t *self, size_t *count_p);

// For the source. During a reload two instances are attached, of which one runs.

// `position` is the last that a checkpoint covers. False if it is attached already, to be read in another way.
bool inlet_attach(inlet_t *self, const reading_t *reading, size_t limit, int64_t position, tocsin_error_t *err);
// With none left, the program is told that the job has failed, unless it was closed first.
void inlet_detach(inlet_t *self);
void inlet_set_limit(inlet_t *self, size_t limit);
// Readable when a push or the end follows an inlet_next that gave nothing.
int inlet_descriptor(const inlet_t *self);
// Whether inlet_next has an item at hand.
bool inlet_has_more(const inlet_t *self);
// Lends the next item until the next call, or gives NULL and says whether the program has ended the input.
const inlet_item_t *inlet_next(inlet_t *self, bool *has_ended_p);
// Of the last item that was lent.
int64_t inlet_position(const inlet_t *self);
// Tells those who wait that every item that was lent has been dealt with.
void inlet_note_read(inlet_t *self);
// Refuses further pushes, because the job is stopping.
void inlet_close(inlet_t *self);
// From any thread. It never goes back.
void inlet_set_durable(inlet_t *self, int64_t position);
