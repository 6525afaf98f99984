// A stretch of a file, decoded out of turn on any thread.
//
// A block is only a guess at what the stream would find. It lists the plain lines: each is one good row, starts where
// a line does, ends with that line's newline and teaches the decoder nothing. The source uses one only when its stream
// stands exactly at its start, and reads everything else in turn. So no block can change a result, and none has to
// deal with a dead letter, a long record or an error.
#pragma once

#include "operators/sources/ahead/sieve.h"
#include "operators/sources/connector.h"

// What is read fits a core's second-level cache several times over.
enum { BLOCK_SIZE = 128 << 10 };

// How to decode one file's blocks. Threads share it, so it does not change.
typedef struct {
    int descriptor;
    const source_spec_t *spec;
    const bool *wanted;
    columns_t columns;     // Those that a kept line has values for.
    text_t learnt;         // What the stream's decoder has saved.
    int64_t now;           // For the decoder.
    const sieve_t *sieves; // If there are any, a row that passes none is not kept.
    size_t sieve_count;
} block_rules_t;

typedef struct {
    int64_t time;   // If the source has event time.
    uint32_t start; // From the block's offset.
    uint32_t size : 31;
    uint32_t is_kept : 1;
} block_line_t;

// A zeroed block is empty. It holds copies, so the bytes that were read never leave their core's cache.
typedef struct {
    int64_t offset;
    buffer_t lines;  // block_line_t, for those that start within BLOCK_SIZE of the offset.
    buffer_t values; // value_t, for each kept line in turn.
    arena_t borrowed;
    size_t plain_bytes;
} block_t;

// One thread's means to decode blocks. A zeroed one is ready.
typedef struct {
    void *decoder;
    char *input;
    value_t *rows;
    decoding_t decoding;
    arena_t scratch;
    eval_t eval;
} block_decoder_t;

// `offset` is above zero.
void block_decode(block_t *self, int64_t offset, const block_rules_t *rules, block_decoder_t *decoder);
void block_free(block_t *self);
void block_decoder_free(block_decoder_t *self, const block_rules_t *rules);
