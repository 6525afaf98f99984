// Messages for the operator, on standard error unless a handler is set. Any thread may log. Control characters in
// a message are escaped, so event text can be quoted as it is.
#pragma once

#include "runtime/buffer.h"
#include "runtime/error.h"
#include "runtime/text.h"

#include <pthread.h>
#include <stdint.h>

typedef enum { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR } log_level_t;
typedef enum { LOG_FORMAT_TEXT, LOG_FORMAT_JSON } log_format_t;

// Ends with NULL.
extern const char *const log_level_names[];

// `node` may be NULL. Calls are serialised, so a handler must not log.
typedef void log_handler_t(void *self, log_level_t level, const char *node, const char *message);

// Where messages go. The process has one, and an embedded job has its own, which its threads inherit.
typedef struct log {
    pthread_mutex_t lock;
    log_handler_t *handler;
    void *handler_self;
    _Atomic log_level_t lowest;

    // One partition of a [cluster] job has a log with only these two. Its messages go to the parent and name the
    // partition, and those that other partitions have just written are withheld.
    struct log *parent;
    size_t partition;
    _Atomic bool has_partitions; // It is such a parent.
} log_t;

// This thread's, which the functions below act on.
log_t *log_current(void);
// Returns the one that it replaces.
log_t *log_use(log_t *log);
bool log_is_in_handler(void);

// NULL restores the default, which writes "warning: node: message" or a JSON object.
void log_set_handler(log_handler_t *handler, void *self);
// LOG_LEVEL_INFO at first.
void log_set_level(log_level_t lowest);
bool log_shows(log_level_t level);
// LOG_FORMAT_TEXT at first. In JSON nothing else may write to standard error.
void log_set_format(log_format_t format);
bool log_is_json(void);
// The descriptor that a child process is given for its output: standard error at first.
void log_set_command_output(int descriptor);
int log_command_output(void);

PRINTF_LIKE(3) void log_write(log_level_t level, const char *node, const char *format, ...);
// One object on standard error, whatever the lowest level. `members` are more of its JSON, as in `"line":3`, or empty.
void log_write_json(log_level_t level, text_t message, text_t members);

// For a step that may be undone: this thread's messages go to `messages`, until it is called with NULL.
void log_defer(buffer_t *messages);
// Also appends them to `copy`, as lines of text.
void log_write_deferred(const buffer_t *messages, buffer_t *copy);

// For what each of a member's many connections would say alike: whether that has been asked in the last ten seconds.
// Never outside a cluster, or when everything is shown.
bool log_is_echo(text_t gist);

// Holds one kind of message to a burst of five and then one every ten seconds. Zeroed is ready. One thread uses it.
typedef struct {
    int64_t next_at;
    int64_t written;
    int64_t withheld;
} log_limit_t;

// As log_write, within the limit. A message says how many were withheld before it.
PRINTF_LIKE(4) void log_limited(log_limit_t *limit, log_level_t level, const char *node, const char *format, ...);
