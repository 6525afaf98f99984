// Records that are POSTed. A body is taken whole or not at all, so a sender that is refused can send it again.
#include "operators/sources/http/server.h"
#include "operators/sources/intake.h"
#include "runtime/memory.h"
#include "runtime/text/render.h"
#include "runtime/text/units.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

enum { BODIES_HELD = 8, LEAST_HELD = 64 << 20 };

// As Retry-After says.
#define RETRY_AFTER SECOND

typedef struct {
    const char *listen;
    const char *token;
    int64_t max_connections;
    int64_t max_body;
    int64_t timeout;
    intake_keys_t intake;
} http_keys_t;

typedef struct {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
} digest_t;

typedef struct {
    intake_t intake;
    source_t *source;
    const http_keys_t *keys;
    http_server_t server;
    digest_t token;
    syncer_t *syncer; // If it is durable.
    size_t held;      // Answers that wait for a sync.
    bool is_taking;   // In a poll that may emit.
    bool is_closing;
    int64_t deferred_at; // When a sender was last told to come back.
    log_limit_t refusal_limit, deferral_limit;
} http_t;

static bool is_visible_ascii(const char *text) {
    while (*text > ' ' && *text < 0x7f)
        text++;
    return !*text;
}

static bool define_http(const void *config, arena_t *arena, connector_facts_t *facts, problems_t *problems) {
    const http_keys_t *keys = config;
    intake_define(facts);
    facts->detail = arena_printf(arena, "http listen %s", keys->listen);
    bool ok = address_check(keys->listen, "listen", problems);
    if (keys->token && (!*keys->token || !is_visible_ascii(keys->token)))
        return problems_error(problems, "token", PROBLEM_WHOLE,
                              "a token is one or more ASCII letters, digits or marks, with no spaces");
    return ok;
}

// Digests have one length, so comparing them does not give away the token's.
static digest_t digest_of(text_t text) {
    digest_t digest = {{0}};
    SHA256((const unsigned char *)text.data, text.size, digest.bytes);
    return digest;
}

static bool is_authorised(const http_t *self, const http_client_t *client) {
    const char *header = http_client_header(client, MHD_HTTP_HEADER_AUTHORIZATION);
    text_t scheme = TEXT("Bearer ");
    if (!header || strncasecmp(header, scheme.data, scheme.size) != 0)
        return false;
    digest_t given = digest_of(text_trim(text_of(header + scheme.size)));
    return CRYPTO_memcmp(&given, &self->token, sizeof given) == 0;
}

static void answer(http_client_t *client, unsigned status, int64_t accepted, int64_t refused, const char *error) {
    client->status = status;
    client->answer.size = 0;
    buffer_printf(&client->answer, "{\"accepted\":%" PRId64 ",\"refused\":%" PRId64, accepted, refused);
    if (error) {
        buffer_append_string(&client->answer, ",\"error\":");
        render_json_string(text_of(error), &client->answer);
    }
    buffer_append_string(&client->answer, "}\n");
}

// The same request would be refused again, so its records are lost.
static void refuse(http_t *self, http_client_t *client, unsigned status, const char *why) {
    answer(client, status, 0, 0, why);
    http_server_discard_body(&self->server, client);
    vitals_add(self->source->vitals, VITAL_DROPPED, 1);
    log_limited(&self->refusal_limit, LOG_LEVEL_WARNING, self->source->name, "answered %s with %u: %s",
                client->peer.label.text, status, why);
}

static void refuse_size(http_t *self, http_client_t *client) {
    char why[96];
    snprintf(why, sizeof why, "the body is longer than max_body (%s)", size_label(self->keys->max_body).text);
    refuse(self, client, MHD_HTTP_CONTENT_TOO_LARGE, why);
}

static void defer(http_t *self, http_client_t *client, const char *why) {
    answer(client, self->is_closing ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_TOO_MANY_REQUESTS, 0, 0, why);
    http_server_discard_body(&self->server, client);
    self->deferred_at = context_now(self->source->ctx);
    log_limited(&self->deferral_limit, LOG_LEVEL_WARNING, self->source->name, "asked %s to try again: %s",
                client->peer.label.text, why);
}

// Why no body can be taken just now, or NULL.
static const char *obstacle(http_t *self) {
    if (self->is_closing)
        return "the job is stopping";
    if (self->source->is_replaying)
        return "the job is replaying its journal";
    if (!intake_has_room(&self->intake))
        return "the journal is full";
    return self->is_taking && !context_must_yield(self->source->ctx) ? NULL : "the job is busy or paused";
}

static void begin_request(void *state, http_client_t *client, const char *method) {
    http_t *self = state;
    const char *length = http_client_header(client, MHD_HTTP_HEADER_CONTENT_LENGTH);
    const char *encoding = http_client_header(client, MHD_HTTP_HEADER_CONTENT_ENCODING);
    if (strcmp(method, MHD_HTTP_METHOD_POST) != 0)
        answer(client, MHD_HTTP_METHOD_NOT_ALLOWED, 0, 0, "records are sent with POST");
    else if (self->keys->token && !is_authorised(self, client))
        refuse(self, client, MHD_HTTP_UNAUTHORIZED, "the bearer token is missing or wrong");
    else if (!self->keys->token && http_client_header(client, "Origin"))
        refuse(self, client, MHD_HTTP_FORBIDDEN, "a web page may send records only to a source that has a token");
    else if (encoding && !text_is(text_of(encoding), "identity"))
        refuse(self, client, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, "the body must not be compressed");
    else if (length && strtoll(length, NULL, 10) > self->keys->max_body)
        refuse_size(self, client);
}

static void receive_piece(void *state, http_client_t *client, text_t piece) {
    http_t *self = state;
    int64_t max_body = self->keys->max_body;
    if ((int64_t)(client->body.size + piece.size) > max_body)
        refuse_size(self, client);
    else if ((int64_t)(self->server.buffered + piece.size) > time_max(BODIES_HELD * max_body, LEAST_HELD))
        defer(self, client, "too many bodies are on their way");
    else
        http_server_keep(&self->server, client, piece);
}

static void finish_request(void *state, http_client_t *client) {
    http_t *self = state;
    const char *why = obstacle(self);
    if (why) {
        defer(self, client, why);
        return;
    }
    memset(buffer_reserve(&client->body, FORMAT_PADDING), 0, FORMAT_PADDING);
    bundle_t bundle = {.kind = BUNDLE_STREAM,
                       .arrival = self->source->now,
                       .peer = client->peer.name,
                       .bytes = buffer_text(&client->body)};
    const bundle_tally_t *tally = intake_take(&self->intake, &bundle, client->peer.host);
    // After an error a sender might repeat the body, and with it the records that were accepted.
    answer(client, tally->refused && !tally->accepted ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_OK, tally->accepted,
           tally->refused, tally->refused ? tally->error : NULL);
    if (self->syncer) {
        client->is_held = true;
        client->awaited = wal_position(self->intake.journal);
        self->held++;
    }
}

static void release_answers(http_t *self) {
    eventfd_read(syncer_descriptor(self->syncer), &(eventfd_t){0});
    int64_t synced = syncer_position(self->syncer);
    for (size_t slot = 0; self->held && slot < self->server.count; slot++) {
        http_client_t *client = self->server.clients[slot];
        if (!client->is_held || (client->awaited > synced && !self->is_closing))
            continue;
        if (client->awaited > synced)
            answer(client, MHD_HTTP_INTERNAL_SERVER_ERROR, 0, 0, "the journal could not be written");
        http_server_release(&self->server, client);
        self->held--;
    }
}

static bool serve(http_t *self) {
    if (self->syncer)
        release_answers(self);
    bool is_done = http_server_run(&self->server);
    return intake_end(&self->intake) && is_done;
}

static void turn_away_http(void *state) {
    serve(state);
}

static bool poll_http(void *state) {
    http_t *self = state;
    source_t *source = self->source;
    int64_t read = vitals_get(source->vitals, VITAL_BYTES_READ);
    bool may_take = self->is_taking = intake_begin(&self->intake);
    bool is_done = serve(self);
    self->is_taking = false;
    // A sender that was deferred has a backlog, so the quiet that counts starts when it may come back.
    int64_t quiet_from = time_add(self->deferred_at, RETRY_AFTER);
    if (!may_take || !is_done || source->now < time_add(quiet_from, source->config->keys.idle))
        return false;
    intake_caught_up(&self->intake, source->now);
    return read == vitals_get(source->vitals, VITAL_BYTES_READ);
}

static void close_http(void *state) {
    http_t *self = state;
    self->is_closing = true;
    if (self->held) {
        syncer_wait(self->syncer);
        release_answers(self);
    }
    http_server_close(&self->server);
    intake_close(&self->intake);
    free(self);
}

static bool start(http_t *self, unpacker_t *restored, tocsin_error_t *err) {
    if (!intake_open(&self->intake, self->source, &self->keys->intake, restored, err) ||
        !http_server_open(&self->server, self->keys->listen, err))
        return false;
    context_watch(self->source->ctx, self->server.watchset.descriptor, POLLIN);
    self->syncer = self->keys->intake.durable ? wal_syncer(self->intake.journal) : NULL;
    return !self->syncer || watchset_add(&self->server.watchset, syncer_descriptor(self->syncer), err);
}

static void adjust_http(void *state, const void *config) {
    http_t *self = state;
    self->keys = config;
    self->intake.keys = self->keys->intake;
    self->server.timeout = self->keys->timeout;
    if (self->keys->token)
        self->token = digest_of(text_of(self->keys->token));
}

static void *open_http(const void *config, source_t *source, unpacker_t *restored, tocsin_error_t *err) {
    static const http_handler_t handler = {begin_request, receive_piece, finish_request};
    const http_keys_t *keys = config;
    http_t *self = memory_zalloc(1, sizeof *self);
    self->source = source;
    self->deferred_at = TIME_MIN;
    self->server = (http_server_t){
        .source = source, .handler = &handler, .owner = self, .max_connections = (size_t)keys->max_connections};
    adjust_http(self, keys);
    if (start(self, restored, err))
        return self;
    close_http(self);
    return NULL;
}

#define KEY(field, kind) .name = #field, .type = (kind), .offset = offsetof(http_keys_t, field)

static const option_t options[] = {
    {KEY(listen, OPTION_STRING), .required = true,
     .help = "The \"host:port\" that takes POSTs, at any path. With no host it is loopback."},
    {KEY(token, OPTION_STRING), .secret = true, .help = "What senders must give as \"Authorization: Bearer TOKEN\"."},
    {KEY(max_connections, OPTION_INTEGER), .fallback = "512", .min = "1", .max = "65536",
     .help = "Further senders are turned away, and counted."},
    {KEY(max_body, OPTION_SIZE), .fallback = "8MiB", .min = "1", .max = "1GiB",
     .help = "A longer body is refused with 413."},
    {KEY(timeout, OPTION_DURATION), .fallback = "30s", .min = "1ms",
     .help = "How long a connection may take over a request's headers, and then over its body."},
    INTAKE_OPTIONS(http_keys_t),
    {0},
};

static const connector_t connector = {
    .define = define_http,
    .open = open_http,
    .close = close_http,
    .poll = poll_http,
    .turn_away = turn_away_http,
    .snapshot = intake_snapshot,
    .committed = intake_committed,
    .adjust = adjust_http,
};

const source_type_t http_source = {
    .name = "http",
    .help = "Takes records that are POSTed: one object, an array, JSON lines, or the source's format.",
    .options = options,
    .config_size = sizeof(http_keys_t),
    .connector = &connector,
    .adjustable = (const char *const[]){"token", "max_body", "timeout", "max_journal", NULL},
};
