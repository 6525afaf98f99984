// What the network sources share: bundles become rows, and with `durable` they are also journalled.
//
// A bundle is processed at once and written at the end of the same poll. A checkpoint, which falls between polls,
// stores the journal's position beside the state, so a replay from there counts every record once.
//
// A connector's state starts with its intake, so the functions that take `void *` serve as its connector's.
#pragma once

#include "operators/sources/journal/replay.h"
#include "operators/sources/senders.h"

typedef struct {
    bool durable;
    int64_t max_journal;
} intake_keys_t;

// Their entries in the option table of `keys`, which has them as its field `intake`.
#define INTAKE_OPTIONS(keys)                                                                                           \
    {.name = "durable",                                                                                                \
     .type = OPTION_BOOL,                                                                                              \
     .offset = offsetof(keys, intake.durable),                                                                         \
     .fallback = "false",                                                                                              \
     .help = "Journal the input in the checkpoint folder, and replay it after a crash."},                              \
        {.name = "max_journal",                                                                                        \
         .type = OPTION_SIZE,                                                                                          \
         .offset = offsetof(keys, intake.max_journal),                                                                 \
         .fallback = "1GiB",                                                                                           \
         .min = "1KiB",                                                                                                \
         .help = "With this much journalled, no input is taken until the next checkpoint."}

typedef struct {
    source_t *source;
    intake_keys_t keys;
    bundle_reader_t reader;
    senders_t senders;

    wal_t *journal; // Or NULL. Without `durable` it is only what an earlier run left.
    replay_t replay;
    int64_t listening_since;
    int64_t checkpointed; // The journal's position in the last snapshot.
    bool is_full;
    log_limit_t log_limit;
} intake_t;

// Fills in what holds for every network source.
void intake_define(connector_facts_t *facts);
// It must not move in memory. Close it after a failure too.
bool intake_open(intake_t *self, source_t *source, const intake_keys_t *keys, unpacker_t *restored,
                 tocsin_error_t *err);
void intake_close(intake_t *self);

// Starts a poll, and goes on with a replay. If it returns false the connector takes no input, and stops watching for
// any: it is polled again when it may.
bool intake_begin(intake_t *self);
// Whether the journal is within its bound.
bool intake_has_room(intake_t *self);
// Admits the bundle's records, under the watermark of `host`. Lends what became of them.
const bundle_tally_t *intake_take(intake_t *self, const bundle_t *bundle, text_t host);
// Journals a bundle whose records the caller has admitted itself. `watermark` is the source's before it did.
void intake_note(intake_t *self, const bundle_t *bundle, int64_t watermark);
// All that was sent before `time` has been taken.
void intake_caught_up(intake_t *self, int64_t time);
// Ends a poll in which anything may have been taken. False if it has failed the job.
bool intake_end(intake_t *self);
// As the job stops: counts and logs input that had arrived and was never read. `what` is a plural, such as "datagrams".
void intake_abandon(intake_t *self, int64_t count, const char *what);

void intake_snapshot(void *state, buffer_t *out);
void intake_committed(void *state);
