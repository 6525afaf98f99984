#include "operators/lake/companion.h"
#include "operators/lake/companion/process.h"
#include "operators/lake/companion/wire.h"
#include "runtime/log.h"
#include "runtime/memory.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { MOST_ATTEMPTS = 5 };

struct companion {
    const char *node;
    process_t process;
    atomic_bool is_cancelled;
    int64_t lives; // How many processes it has started.
    bool is_taken[PARQUET_MOST_CURSORS];
    buffer_t request;
    log_limit_t log_limit;
};

struct parquet_cursor {
    companion_t *companion;
    char *path;
    buffer_t columns; // Their types, and which are wanted.
    int64_t next_row;
    int slot;     // Or -1 while it has none.
    int64_t life; // In which it was opened, or 0.
    buffer_t identity;
    bool has_ended;
};

// One attempt at a call, on a process that runs.
typedef process_status_t attempt_t(companion_t *self, void *call, tocsin_error_t *err);

bool companion_check(tocsin_error_t *err) {
    buffer_t path = {0};
    bool is_found = process_find(&path, err);
    buffer_free(&path);
    return is_found;
}

companion_t *companion_new(const char *node, bool is_background) {
    companion_t *self = memory_zalloc(1, sizeof *self);
    self->node = node;
    self->process = (process_t){.cancel = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .is_background = is_background};
    return self;
}

void companion_destroy(companion_t **self_p) {
    companion_t *self = *self_p;
    if (!self)
        return;
    process_stop(&self->process);
    while (self->process.context && zmq_ctx_term(self->process.context) != 0 && errno == EINTR)
        continue;
    if (self->process.cancel >= 0)
        close(self->process.cancel);
    buffer_free(&self->request);
    free(self);
    *self_p = NULL;
}

void companion_cancel(companion_t *self) {
    self->is_cancelled = true;
    eventfd_write(self->process.cancel, 1);
}

static bool persist(companion_t *self, const char *path, attempt_t *attempt, void *call, tocsin_error_t *err) {
    if (self->process.cancel < 0)
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot start tocsin-parquet: too many files are open");
    for (int attempts = 1; !self->is_cancelled; attempts++) {
        process_status_t status = PROCESS_OK;
        if (!self->process.pid) {
            self->lives++;
            status = process_start(&self->process, err);
        }
        if (status == PROCESS_OK)
            status = attempt(self, call, err);
        if (status != PROCESS_LOST)
            return status == PROCESS_OK;
        if (attempts == MOST_ATTEMPTS)
            return tocsin_error_wrap(err, "%s: %d attempts failed", path, attempts);
        log_limited(&self->log_limit, LOG_LEVEL_WARNING, self->node, "%s; starting it again", err->message);
        // Whatever ended it, such as a want of memory, may take a moment to pass.
        poll(&(struct pollfd){.fd = self->process.cancel, .events = POLLIN}, 1, 100 * (attempts - 1));
    }
    return tocsin_error_set(err, TOCSIN_ERROR_RUN, "the call to tocsin-parquet was cancelled");
}

static buffer_t *begin(companion_t *self, wire_kind_t kind) {
    self->request.size = 0;
    pack_integer(&self->request, kind);
    return &self->request;
}

static process_status_t check_reply(companion_t *self, const unpacker_t *reply, tocsin_error_t *err) {
    if (!reply->failed)
        return PROCESS_OK;
    process_stop(&self->process);
    tocsin_error_set(err, TOCSIN_ERROR_RUN, "tocsin-parquet gave a reply that cannot be read");
    return PROCESS_LOST;
}

static process_status_t ask(companion_t *self, unpacker_t *reply, tocsin_error_t *err) {
    *reply = (unpacker_t){0};
    process_status_t status = process_ask(&self->process, buffer_text(&self->request), &reply->rest, err);
    if (status != PROCESS_OK || unpack_integer(reply) == WIRE_DONE)
        return status;
    tocsin_code_t code = (tocsin_code_t)unpack_integer(reply);
    text_t message = unpack_string(reply);
    bool is_spent = unpack_bool(reply);
    if (reply->failed)
        return check_reply(self, reply, err);
    tocsin_error_set(err, code, "%.*s", TEXT_ARGS(message));
    if (is_spent)
        process_stop(&self->process);
    return PROCESS_FAILED;
}

typedef struct {
    const char *path, *time_column;
    arena_t *arena;
    parquet_facts_t *facts;
} describing_t;

static process_status_t try_describing(companion_t *self, void *call, tocsin_error_t *err) {
    const describing_t *describing = call;
    buffer_t *request = begin(self, WIRE_DESCRIBE);
    pack_string(request, text_of(describing->path));
    if (describing->time_column)
        pack_string(request, text_of(describing->time_column));
    else
        pack_nil(request);
    unpacker_t reply;
    process_status_t status = ask(self, &reply, err);
    if (status != PROCESS_OK)
        return status;
    describing->facts->schema = wire_unpack_type(&reply, describing->arena);
    describing->facts->rows = unpack_integer(&reply);
    describing->facts->earliest = unpack_integer(&reply);
    return check_reply(self, &reply, err);
}

bool parquet_describe(companion_t *self, const char *path, const char *time_column, arena_t *arena,
                      parquet_facts_t *facts, tocsin_error_t *err) {
    return persist(self, path, try_describing, &(describing_t){path, time_column, arena, facts}, err);
}

parquet_cursor_t *parquet_open(companion_t *self, const char *path, const schema_t *schema, const bool *wanted,
                               int64_t first_row) {
    parquet_cursor_t *cursor = memory_alloc(sizeof *cursor);
    *cursor = (parquet_cursor_t){.companion = self, .path = memory_strdup(path), .next_row = first_row, .slot = -1};
    wire_pack_type(&cursor->columns, schema);
    for (size_t i = 0; i < schema->field_count; i++)
        pack_bool(&cursor->columns, !wanted || wanted[i]);
    return cursor;
}

static process_status_t open_cursor(parquet_cursor_t *self, tocsin_error_t *err) {
    companion_t *companion = self->companion;
    for (int slot = 0; slot < PARQUET_MOST_CURSORS && self->slot < 0; slot++)
        if (!companion->is_taken[slot])
            self->slot = slot;
    if (self->slot < 0) {
        tocsin_error_set(err, TOCSIN_ERROR_RUN, "%s: %d Parquet files are open already", self->path,
                         PARQUET_MOST_CURSORS);
        return PROCESS_FAILED;
    }
    companion->is_taken[self->slot] = true;
    buffer_t *request = begin(companion, WIRE_OPEN);
    pack_integer(request, self->slot);
    pack_string(request, text_of(self->path));
    buffer_append_text(request, buffer_text(&self->columns));
    pack_integer(request, self->next_row);
    unpacker_t reply;
    process_status_t status = ask(companion, &reply, err);
    if (status != PROCESS_OK)
        return status;
    if (!self->identity.size)
        buffer_append_text(&self->identity, reply.rest);
    if (!text_equal(buffer_text(&self->identity), reply.rest)) {
        tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%s: the file was replaced while it was being read", self->path);
        return PROCESS_FAILED;
    }
    self->life = companion->lives;
    return PROCESS_OK;
}

typedef struct {
    parquet_cursor_t *cursor;
    buffer_t *rows;
    size_t *count_p;
} reading_t;

static process_status_t try_reading(companion_t *self, void *call, tocsin_error_t *err) {
    const reading_t *reading = call;
    parquet_cursor_t *cursor = reading->cursor;
    process_status_t status = cursor->life == self->lives ? PROCESS_OK : open_cursor(cursor, err);
    if (status != PROCESS_OK)
        return status;
    pack_integer(begin(self, WIRE_READ), cursor->slot);
    unpacker_t reply;
    if ((status = ask(self, &reply, err)) != PROCESS_OK) {
        cursor->life = 0;
        return status;
    }
    int64_t count = unpack_integer(&reply);
    if (reply.failed)
        return check_reply(self, &reply, err);
    buffer_append_text(reading->rows, reply.rest);
    *reading->count_p = (size_t)count;
    cursor->next_row += count;
    cursor->has_ended = count == 0;
    return PROCESS_OK;
}

bool parquet_read(parquet_cursor_t *self, buffer_t *rows, size_t *count_p, tocsin_error_t *err) {
    rows->size = 0;
    *count_p = 0;
    return self->has_ended || persist(self->companion, self->path, try_reading, &(reading_t){self, rows, count_p}, err);
}

void parquet_close(parquet_cursor_t **self_p) {
    parquet_cursor_t *self = *self_p;
    if (!self)
        return;
    companion_t *companion = self->companion;
    if (self->slot >= 0)
        companion->is_taken[self->slot] = false;
    if (self->slot >= 0 && companion->process.pid) {
        pack_integer(begin(companion, WIRE_CLOSE), self->slot);
        process_tell(&companion->process, buffer_text(&companion->request));
    }
    buffer_free(&self->columns);
    buffer_free(&self->identity);
    free(self->path);
    free(self);
    *self_p = NULL;
}

typedef struct {
    const char *path;
    const schema_t *schema;
    parquet_filler_t *fill;
    void *filler;
    buffer_t rows;
    bool has_begun; // To take rows.
    int64_t size;
} writing_t;

static process_status_t try_writing(companion_t *self, void *call, tocsin_error_t *err) {
    writing_t *writing = call;
    buffer_t *request = begin(self, WIRE_WRITE);
    pack_string(request, text_of(writing->path));
    wire_pack_type(request, writing->schema);
    unpacker_t reply;
    process_status_t status = ask(self, &reply, err);
    for (bool is_restart = writing->has_begun; status == PROCESS_OK; is_restart = false) {
        writing->has_begun = true;
        writing->rows.size = 0;
        if (!writing->fill(writing->filler, is_restart, &writing->rows, err)) {
            process_stop(&self->process);
            return PROCESS_FAILED;
        }
        buffer_append_text(begin(self, WIRE_ROWS), buffer_text(&writing->rows));
        status = ask(self, &reply, err);
        if (status == PROCESS_OK && !writing->rows.size) {
            writing->size = unpack_integer(&reply);
            return check_reply(self, &reply, err);
        }
    }
    return status;
}

bool parquet_write(companion_t *self, const char *path, const schema_t *schema, parquet_filler_t *fill, void *filler,
                   int64_t *size_p, tocsin_error_t *err) {
    writing_t writing = {.path = path, .schema = schema, .fill = fill, .filler = filler};
    bool ok = parquet_check_schema(schema, err) && persist(self, path, try_writing, &writing, err);
    if (!ok && writing.has_begun)
        unlink(path);
    buffer_free(&writing.rows);
    *size_p = writing.size;
    return ok;
}
