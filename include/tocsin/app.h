/* The `app` source, to which your program pushes rows, and the `app` sink, which calls it with rows. */
#ifndef TOCSIN_APP_H
#define TOCSIN_APP_H

#include "base.h"
#include "value.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The way into one `app` source. Its job owns it, and it is good until tocsin_destroy, through reloads and after the
 * job has ended. Any threads may use it at once. */
typedef struct tocsin_inlet tocsin_input_t;

/* Finds a source of a job that has been started. *input is NULL after a failure. */
TOCSIN_API tocsin_code_t tocsin_input(tocsin_job_t *job, const char *source, tocsin_input_t **input);
/* The columns that tocsin_push takes, lent as long as the input. `count` may be NULL. NULL for NULL. */
TOCSIN_API const tocsin_column_t *tocsin_input_columns(const tocsin_input_t *input, size_t *count);

/* Copies a row, with a value for each column, into the source's queue. If that is full it waits for up to `timeout_ms`,
 * but never in a callback of the same job. Unless it returns TOCSIN_OK nothing was taken:
 *
 *   TOCSIN_ERROR_FULL     there was no room in time
 *   TOCSIN_ERROR_CLOSED   tocsin_input_end was called
 *   TOCSIN_ERROR_STOPPED  the job is stopping, or has stopped
 *   TOCSIN_ERROR_RUN      the job has failed or was aborted: tocsin_wait says why
 *   TOCSIN_ERROR_USAGE    the values do not fit the columns, or the position does not rise
 *
 * Each push has a position, greater than the last. `position` may be NULL, or point to 0, for the last plus one, which
 * is then stored there. Or it points to a number of your own, such as an offset in your log. */
TOCSIN_API tocsin_code_t tocsin_push(tocsin_input_t *input, const tocsin_value_t *values, size_t count, int timeout_ms,
                                     int64_t *position);
/* The same for one message in the source's format. It is decoded later, so a bad one is accepted, and is a dead letter.
 */
TOCSIN_API tocsin_code_t tocsin_push_text(tocsin_input_t *input, const char *text, size_t size, int timeout_ms,
                                          int64_t *position);
/* Says that no push follows, and returns at once. The source ends when it has read its queue. It may be repeated. */
TOCSIN_API tocsin_code_t tocsin_input_end(tocsin_input_t *input);

/* The greatest position that a durable checkpoint covers, in this run or an earlier one: 0 if none does, or for NULL.
 * While that is below `wanted` it waits, for up to `timeout_ms` or until the job has ended, but never in a callback of
 * the same job. */
TOCSIN_API int64_t tocsin_input_durable(tocsin_input_t *input, int64_t wanted, int timeout_ms);

/* A sink's rows come in epochs, numbered 1, 2, 3 and so on across restarts. None is empty. Ignore an event that you do
 * not know: later releases may add some. */
typedef enum {
    /* Once, before any row: this epoch is the last that is durable, or 0. Later ones from earlier runs are void. */
    TOCSIN_EPOCH_RESUMED = 0,
    /* It has had its last row. Make its rows safe before you return, since they may never come again. */
    TOCSIN_EPOCH_SEALED = 1,
    /* A checkpoint covers it, so no restart repeats its rows. Rows of the next may have come already. */
    TOCSIN_EPOCH_DURABLE = 2
} tocsin_epoch_event_t;

/* These return NULL, or else a message, which is copied and fails the job. The row is lent for the call. One sink's
 * calls in one job never overlap, though their thread may change. While one lasts, the job is held back. */
typedef const char *tocsin_row_fn(void *context, const tocsin_row_t *row, int64_t epoch);
typedef const char *tocsin_epoch_fn(void *context, tocsin_epoch_event_t event, int64_t epoch);

/* Gives the `app` sink of that name its callbacks, in each job of this set-up. `on_epoch` may be NULL. */
TOCSIN_API tocsin_code_t tocsin_setup_sink(tocsin_setup_t *setup, const char *sink, tocsin_row_fn *on_row,
                                           tocsin_epoch_fn *on_epoch, void *context);

#ifdef __cplusplus
}
#endif

#endif
