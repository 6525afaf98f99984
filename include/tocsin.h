/* libtocsin runs topologies inside your process. Build with `pkg-config --cflags --libs tocsin`.
 *
 * Errors. A function that can fail returns a tocsin_code_t, and tocsin_message says why. A NULL that is not allowed is
 * TOCSIN_ERROR_USAGE.
 *
 * Ownership. Strings that you give are copied. A `context` is yours, and must outlast the jobs that use it.
 *
 * Threads. One thread at a time changes a set-up, and any number may then load from it. Any thread may call a job's
 * functions, also at once, but for tocsin_destroy. Callbacks come on the library's threads, in the "C" locale and with
 * signals blocked. A function marked "Waits" fails if it is called from a callback, where it could wait for itself.
 * A callback must return: it may not throw, longjmp or end its thread. */
#ifndef TOCSIN_H
#define TOCSIN_H

#include "tocsin/app.h"
#include "tocsin/base.h"
#include "tocsin/function.h"
#include "tocsin/processor.h"
#include "tocsin/value.h"

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The library's release, such as "1.2.3". It is never freed. */
TOCSIN_API const char *tocsin_version(void);
/* Frees text that the library has given you. Does nothing with NULL. */
TOCSIN_API void tocsin_free(char *text);

/* Setting up. A set-up cannot be changed once a job has been loaded from it. */

typedef enum {
    TOCSIN_LOG_DEBUG = 0,
    TOCSIN_LOG_INFO = 1,
    TOCSIN_LOG_WARNING = 2,
    TOCSIN_LOG_ERROR = 3
} tocsin_log_level_t;

/* `node` is NULL for the job as a whole. The strings are lent for the call. One job's calls never overlap. */
typedef void tocsin_log_fn(void *context, tocsin_log_level_t level, const char *node, const char *message);

/* It has no log and no control socket. You own it. */
TOCSIN_API tocsin_setup_t *tocsin_setup_new(void);
/* The jobs loaded from it keep what they need. Does nothing with NULL. */
TOCSIN_API void tocsin_setup_destroy(tocsin_setup_t *setup);
/* Sends the messages of `lowest` and above to `log`, or nowhere if that is NULL. */
TOCSIN_API tocsin_code_t tocsin_setup_log(tocsin_setup_t *setup, tocsin_log_level_t lowest, tocsin_log_fn *log,
                                          void *context);
/* Whether jobs serve a control socket, by which this user's `tocsin top`, `tap` and the like reach them. */
TOCSIN_API tocsin_code_t tocsin_setup_control(tocsin_setup_t *setup, int is_on);

/* Loading. It opens no source, sink or checkpoint. `setup` may be NULL. You own *job, which is NULL after a failure.
 * The message then has every error, each as "file:line:column: error: ...". Warnings go to the log. */

/* Paths in the topology start at the file's folder. Waits. */
TOCSIN_API tocsin_code_t tocsin_load_file(tocsin_setup_t *setup, const char *path, tocsin_job_t **job);
/* `name` stands for the file's name: in errors, and as the job's name if it has no other. Paths start at `folder`, or
 * at the current one if that is NULL. Waits. */
TOCSIN_API tocsin_code_t tocsin_load_string(tocsin_setup_t *setup, const char *name, const char *text,
                                            const char *folder, tocsin_job_t **job);

/* Running. A job runs once: to run it again, load it again. */

/* Has the next start or reload, whether or not that succeeds, leave out that node's stored state. */
TOCSIN_API tocsin_code_t tocsin_reset_state(tocsin_job_t *job, const char *node);
/* Restores its state, opens its sources and sinks, and returns once it runs. A job that fails here has ended. Waits. */
TOCSIN_API tocsin_code_t tocsin_start(tocsin_job_t *job);
/* Asks it to stop reading, take a checkpoint and end, and returns at once. It may be repeated. */
TOCSIN_API tocsin_code_t tocsin_stop(tocsin_job_t *job);
/* Asks it to end without that checkpoint and without waiting for its sinks, and returns at once. */
TOCSIN_API tocsin_code_t tocsin_abort(tocsin_job_t *job);
/* Returns how it ended, once its files and ports are closed, or TOCSIN_ERROR_TIMEOUT. It may be repeated. Waits. */
TOCSIN_API tocsin_code_t tocsin_wait(tocsin_job_t *job, int timeout_ms);
/* For your own event loop: it becomes readable, and stays so, when tocsin_wait need not wait. The job owns it: do not
 * read or close it. -1 for NULL. */
TOCSIN_API int tocsin_descriptor(const tocsin_job_t *job);
/* Stops it if need be, waits for its end and frees it. No callback comes afterwards. No other call on the job or its
 * inputs may be under way or follow. It does not say how the job ended: tocsin_wait does. Does nothing with NULL, and
 * fails only in a callback. Waits. */
TOCSIN_API tocsin_code_t tocsin_destroy(tocsin_job_t *job);

/* While it runs */

/* Returns once all that was pushed or read before the call is durable. `number` may be NULL, or gets the checkpoint's
 * number as in tocsin_stats, which is not a sink's epoch. After a timeout one is still taken, but may miss pushes that
 * were queued. Waits. */
TOCSIN_API tocsin_code_t tocsin_checkpoint(tocsin_job_t *job, int timeout_ms, uint64_t *number);
/* Takes up an edited topology, keeping state and losing no row: `text`, or with NULL the file that it was loaded from.
 * After a failure it runs on as it was, and the message has every error. Waits. */
TOCSIN_API tocsin_code_t tocsin_reload(tocsin_job_t *job, const char *text);
/* What a node remembers, as `tocsin state` gives it: a JSON object on each line, in no order. `where` is a SQL
 * condition or NULL, and `limit` the most rows or 0. Free *rows with tocsin_free; it is NULL after a failure. Waits. */
TOCSIN_API tocsin_code_t tocsin_state(tocsin_job_t *job, const char *node, const char *where, int64_t limit,
                                      char **rows);
/* The object of `tocsin stats --json`, with rates since the start. Once the job has ended, its last figures. Free
 * *json with tocsin_free; it is NULL after a failure. Waits. */
TOCSIN_API tocsin_code_t tocsin_stats(tocsin_job_t *job, char **json);

#ifdef __cplusplus
}
#endif

#endif
