// What an exactly-once sink stores in a checkpoint, beside its unpublished messages. Messages are numbered from 0, over
// all the runs that share this state.
#pragma once

#include "operators/kafka/sink/spool.h"
#include "runtime/context.h"

typedef struct {
    int64_t lineage;   // Random. It tells this state's markers from those of an earlier one.
    int64_t published; // All before this number are known to be published. The stored messages start here.
    int64_t cleared;   // None from this number on can have been: see docs/exactly-once.md.
} ledger_t;

// A positive number that no other run draws.
bool ledger_draw(int64_t *number_p, tocsin_error_t *err);
void ledger_save(const ledger_t *self, const spool_t *spool, buffer_t *out);
// Fills an empty spool. Where nothing was stored, a lineage begins.
bool ledger_restore(ledger_t *self, spool_t *spool, const context_t *ctx, tocsin_error_t *err);
// As a sink closes: reports the messages in its spool, of which a checkpoint holds the first `kept`.
void ledger_report_unsent(const spool_t *spool, int64_t kept, context_t *ctx, const char *node);
