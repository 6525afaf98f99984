// Messages for the operator, on standard error unless a handler is set. Any thread may log. Control characters in
// a message are escaped, so event text can be quoted as it is.
#pragma once

#include "runtime/error.h"

#include <stdint.h>

typedef enum { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR } log_level_t;

// `node` may be NULL. Calls are serialised, so a handler must not log.
typedef void log_handler_t(void *self, log_level_t level, const char *node, const char *message);

// NULL restores the default, which writes "warning: node: message".
void log_set_handler(log_handler_t *handler, void *self);
// LOG_LEVEL_INFO at first.
void log_set_level(log_level_t lowest);
PRINTF_LIKE(3) void log_write(log_level_t level, const char *node, const char *format, ...);

// Holds one kind of message to a burst of five and then one every ten seconds. Zeroed is ready. One thread uses it.
typedef struct {
    int64_t next_at;
    int64_t written;
    int64_t withheld;
} log_limit_t;

// As log_write, within the limit. A message says how many were withheld before it.
PRINTF_LIKE(4) void log_limited(log_limit_t *limit, log_level_t level, const char *node, const char *format, ...);
