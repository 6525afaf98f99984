// A tap of a running job's node, for a command that shows the rows itself.
#pragma once

#include "tools/cli/client.h"

// Starts it in place of the client's earlier request. It lasts until the client's next request or its end. `where` may
// be NULL. After `limit` rows no more come, though the request may stay open; 0 is no limit.
void tapping_start(client_t *client, const char *node, const char *where, int64_t limit);
// As client_next. Each item is one row as a JSON object, with no newline and no control character. A bad node or
// condition is CLIENT_FAILED, and client_missed counts the rows that came faster than they were read.
client_status_t tapping_next(client_t *client, int64_t timeout, text_t *line, tocsin_error_t *err);
