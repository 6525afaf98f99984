// `tocsin-parquet` reads and writes Parquet for the job that starts it: see operators/lake/companion.h.
#include "runtime/memory.h"
#include "tools/parquet/database.h"
#include "tools/parquet/line.h"
#include "tools/parquet/reader.h"
#include "tools/parquet/writer.h"

#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

typedef struct {
    duckdb_database database;
    reader_t *readers[PARQUET_MOST_CURSORS];
    unpacker_t request;
    const char *path; // Of the file that the request is about.
    arena_t scratch;
    buffer_t rows;
} server_t;

static const char *take_string(server_t *self) {
    return arena_string(&self->scratch, unpack_string(&self->request));
}

static void check_request(const server_t *self) {
    if (self->request.failed)
        line_abandon("a request cannot be read");
}

static reader_t **take_slot(server_t *self) {
    int64_t slot = unpack_integer(&self->request);
    self->request.failed |= slot < 0 || slot >= PARQUET_MOST_CURSORS;
    check_request(self);
    return &self->readers[slot];
}

static bool serve_describe(server_t *self, tocsin_error_t *err) {
    self->path = take_string(self);
    const char *time_column = unpack_nil(&self->request) ? NULL : take_string(self);
    check_request(self);
    reader_t *reader = reader_open(self->database, self->path, err);
    parquet_facts_t facts;
    bool ok = reader && reader_describe(reader, time_column, &facts, err);
    if (ok) {
        buffer_t *reply = line_begin(WIRE_DONE);
        wire_pack_type(reply, facts.schema);
        pack_integer(reply, facts.rows);
        pack_integer(reply, facts.earliest);
    }
    reader_destroy(&reader);
    return ok;
}

static bool serve_open(server_t *self, tocsin_error_t *err) {
    reader_t **reader_p = take_slot(self);
    reader_destroy(reader_p);
    self->path = take_string(self);
    if (!(*reader_p = reader_open(self->database, self->path, err)))
        return false;
    const schema_t *schema = wire_unpack_type(&self->request, reader_arena(*reader_p));
    bool *wanted = ARENA_NEW(&self->scratch, bool, schema->field_count);
    for (size_t i = 0; i < schema->field_count; i++)
        wanted[i] = unpack_bool(&self->request);
    int64_t first_row = unpack_integer(&self->request);
    check_request(self);
    reader_identify(*reader_p, line_begin(WIRE_DONE));
    if (reader_start(*reader_p, schema, wanted, first_row, err))
        return true;
    reader_destroy(reader_p);
    return false;
}

static bool serve_read(server_t *self, tocsin_error_t *err) {
    reader_t **reader_p = take_slot(self);
    if (!*reader_p)
        line_abandon("the job asked for rows of a file that is not open");
    self->path = arena_string(&self->scratch, text_of(reader_path(*reader_p)));
    self->rows.size = 0;
    size_t count = 0;
    bool ok = reader_read(*reader_p, &self->rows, &count, err);
    if (!ok || !count)
        reader_destroy(reader_p);
    buffer_t *reply = line_begin(WIRE_DONE);
    pack_integer(reply, (int64_t)count);
    buffer_append_text(reply, buffer_text(&self->rows));
    return ok;
}

static bool serve_write(server_t *self, tocsin_error_t *err) {
    self->path = take_string(self);
    const schema_t *schema = wire_unpack_type(&self->request, &self->scratch);
    check_request(self);
    int64_t size = 0;
    bool ok = writer_write(self->database, self->path, schema, &size, err);
    pack_integer(line_begin(WIRE_DONE), size);
    // The next file may be minutes away.
    malloc_trim(0);
    return ok;
}

static void serve(server_t *self) {
    static bool (*const handlers[])(server_t *, tocsin_error_t *) = {[WIRE_DESCRIBE] = serve_describe,
                                                                     [WIRE_OPEN] = serve_open,
                                                                     [WIRE_READ] = serve_read,
                                                                     [WIRE_WRITE] = serve_write};
    arena_reset(&self->scratch);
    wire_kind_t kind = line_receive(&self->request);
    if (kind == WIRE_CLOSE) {
        reader_destroy(take_slot(self));
        return;
    }
    if (kind >= COUNT_OF(handlers))
        line_abandon("a request is of an unknown kind");
    tocsin_error_t err;
    if (!handlers[kind](self, &err)) {
        tocsin_error_wrap(&err, "%s", self->path);
        buffer_t *reply = line_begin(WIRE_FAILED);
        pack_integer(reply, err.code);
        pack_string(reply, text_of(err.message));
        pack_bool(reply, !database_is_sound(self->database));
    }
    line_send();
}

// The job decides when it ends, and may need it to finish a file after a signal to its whole service.
static void ignore_signals(void) {
    static const int ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
}

// Only this thread, so that the one that watches the job stays prompt. Not SCHED_IDLE: on a busy machine that would
// starve the archive until it held the alerts back.
static void yield_processor(void) {
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    setpriority(PRIO_PROCESS, 0, 10);
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--version") == 0) {
        printf(WIRE_GREETING "DuckDB %s\n", duckdb_library_version());
        return 0;
    }
    bool is_background = argc == 3 && strcmp(argv[1], "--background") == 0;
    if (!is_background && (argc != 3 || strcmp(argv[1], "--foreground") != 0)) {
        fputs("tocsin-parquet is started by tocsin, to read and write Parquet. By hand it takes only --version.\n",
              stderr);
        return 2;
    }
    ignore_signals();
    static server_t server;
    tocsin_error_t err;
    if (!(server.database = database_open(&err)) || !writer_register(server.database, &err) ||
        !line_open(argv[2], &err))
        line_abandon(err.message);
    if (is_background)
        yield_processor();
    for (;;)
        serve(&server);
}
