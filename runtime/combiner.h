// Lets the sender of an exchange fold a backlog's rows into a few summaries, which have the same effect on the
// receiver.
//
// The sender drains it before anything else goes down that edge, and at the end of each turn. So it holds nothing at a
// checkpoint, and its rows pass only watermarks that they are not behind.
#pragma once

#include "runtime/record.h"

typedef struct {
    text_t key;      // Of the edge's key columns.
    text_t body;     // For `absorb`, in this process.
    int64_t rows;    // That it stands for.
    int64_t arrival; // Of the last of them.
} summary_t;

typedef void summary_taker_t(void *self, const summary_t *summary);

typedef struct combiner {
    // `config` is the receiving node's. Any thread may call this.
    void *(*open)(const void *config);
    void (*close)(void *self);
    // False if the row must travel as it is, or there is no room. The receiver's watermark is not above this one.
    bool (*add)(void *self, const record_t *record, int64_t watermark);
    // Hands over the summaries in the order of their first rows, and is then empty.
    void (*drain)(void *self, summary_taker_t *take, void *taker);
    // The receiving operator's part.
    void (*absorb)(void *instance, const summary_t *summary);
} combiner_t;
