// The http source's connections: libmicrohttpd with no thread of its own, within bounds on their number and time.
#pragma once

#include "operators/net/peer.h"
#include "operators/net/watchset.h"
#include "operators/sources/connector.h"
#include "runtime/log.h"

#include <microhttpd.h>

typedef struct {
    struct MHD_Connection *connection;
    peer_t peer;
    size_t slot;
    int64_t deadline; // By the monotonic clock.

    // Of the request under way.
    buffer_t body;
    unsigned status; // Zero until it is known.
    buffer_t answer; // A JSON object.
    int64_t awaited; // While the answer is held: the journal's position that must be synced first.
    bool is_held;
} http_client_t;

typedef struct {
    // A request's headers have come. Setting a status refuses it, and its body is discarded.
    void (*begin)(void *owner, http_client_t *client, const char *method);
    // A piece of the body. After a status is set, the rest is discarded.
    void (*receive)(void *owner, http_client_t *client, text_t piece);
    // The body is whole and no status is set. It sets one, and may hold the answer back.
    void (*finish)(void *owner, http_client_t *client);
} http_handler_t;

typedef struct {
    source_t *source;
    const http_handler_t *handler;
    void *owner;
    size_t max_connections;
    int64_t timeout;

    // The server's own.
    struct MHD_Daemon *daemon;
    watchset_t watchset;
    http_client_t **clients;
    size_t count;
    size_t buffered;   // The bytes of all bodies.
    int64_t now;       // By the monotonic clock.
    int64_t review_at; // No deadline is before this.
    log_limit_t log_limit;
} http_server_t;

// The caller has filled in the first fields. Close it after a failure too.
bool http_server_open(http_server_t *self, const char *address, tocsin_error_t *err);
// No answer may still be held.
void http_server_close(http_server_t *self);
// Does a bounded amount of work, and says whether that was all. Call it when the watchset is ready.
bool http_server_run(http_server_t *self);

void http_server_keep(http_server_t *self, http_client_t *client, text_t piece);
void http_server_discard_body(http_server_t *self, http_client_t *client);
// The answer goes out in the next run.
void http_server_release(http_server_t *self, http_client_t *client);
// NULL if the request lacks it.
const char *http_client_header(const http_client_t *self, const char *name);
