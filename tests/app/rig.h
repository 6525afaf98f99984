// A program around one embedded job: it pushes to the source `in`, and notes all that the sink `out` and the log say.
#pragma once

#include "include/tocsin.h"
#include "runtime/buffer.h"
#include "tests/support/suite.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define MUST(call) cr_assert_eq((call), TOCSIN_OK, "%s", tocsin_message())
#define FAILS(call, code, words)                                                                                       \
    do {                                                                                                               \
        tocsin_code_t outcome = (call);                                                                                \
        cr_assert(outcome == (code) && strstr(tocsin_message(), words), "%d: %s", outcome, tocsin_message());          \
    } while (0)

#define CHECKPOINTS "checkpoint = {dir = 'state', interval = '1h'}\n"
#define SOURCE(keys) "sources.in = {type = 'app', " keys "}\n"
#define QUERY(sql) "queries.q.sql = '''" sql "'''\n"
#define SINK(from) "sinks.out = {type = 'app', from = '" from "'}\n"

typedef struct rig rig_t;

struct rig {
    tocsin_setup_t *setup;
    tocsin_job_t *job;
    tocsin_input_t *input;
    const char *(*on_row)(rig_t *self, const tocsin_row_t *row); // Optional, once the row is noted.
    const char *(*on_epoch)(tocsin_epoch_event_t event);         // Likewise.

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_holding; // The sink's callback does not return.
    buffer_t rows;   // "1,a;2,b;"
    buffer_t events; // "resumed 0;row 1;sealed 1;durable 1;"
    buffer_t log;
};

// With a set-up that can still be added to.
rig_t *rig_new(void);
void rig_destroy(rig_t *self);
tocsin_code_t rig_load(rig_t *self, const char *topology);
// Destroys any earlier job.
void rig_start(rig_t *self, const char *topology);
// These check that the job ends well.
void rig_stop(rig_t *self);
void rig_finish(rig_t *self);

void rig_hold(rig_t *self, bool is_holding);
// Waits until one of its buffers has that text.
void rig_await(rig_t *self, buffer_t *buffer, const char *text);
// Once the job has ended.
void rig_expect(buffer_t *buffer, const char *text);

tocsin_code_t rig_push_number(rig_t *self, int64_t number, int timeout_ms);
void rig_push_text(rig_t *self, const char *text);
