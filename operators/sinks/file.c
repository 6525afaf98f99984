// Appends rows to a file. Each write to a regular file is of whole rows.
//
// In a cluster the file is shared: other partitions append to it, and this one's last owner may have had another
// file. So it keeps no position, and never cuts the file.
#include "operators/sinks/file.h"

#include "operators/formats/msgpack/msgpack.h"
#include "operators/sinks/claim.h"
#include "operators/sinks/outbox.h"
#include "operators/sinks/tenure.h"
#include "operators/sinks/turn.h"
#include "operators/sinks/undo/undo.h"
#include "runtime/crash_point.h"
#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/text/render.h"
#include "runtime/text/units.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

// How often, at most, a write first checks whether the file has been rotated away.
#define ROTATION_CHECK_INTERVAL SECOND

// Of what follows the bookmark in an exactly-once sink's stored state.
enum { POSITION_FORMAT = 1 };

typedef struct {
    outbox_t outbox;
    arena_t arena;
    const destination_t *to;
    const char *claim; // Its path, or NULL where there are no checkpoints or the file is shared.
    buffer_t header;
    bool is_shared;
    turn_t turn;

    int descriptor;
    struct stat status; // As it was opened.
    int64_t checked_at;
    bookmark_t bookmark; // The end of the file at the last snapshot.
    bool is_dirty;       // Written since then.
    bool is_name_synced;
    bool has_failed;
    int rotated; // The file that was rotated away with rows that are not yet synced, or -1.

    undo_t *undo;     // NULL unless it is exactly-once.
    int64_t snapshot; // The undo log's position at the last snapshot.
} appender_t;

static bool is_regular(const appender_t *self) {
    return S_ISREG(self->status.st_mode);
}

static void make_folders(const char *path) {
    char *prefix = memory_strdup(path);
    for (char *slash = prefix; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(prefix, 0777); // Opening the file reports any failure that matters.
        *slash = '/';
    }
    free(prefix);
}

// Reading is for recovery, and would make the sink a reader of its own FIFO.
static bool open_descriptor(appender_t *self, tocsin_error_t *err) {
    const char *path = self->to->path;
    bool exists = stat(path, &self->status) == 0;
    if (!exists)
        make_folders(path);
    int flags = O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC | O_NOCTTY;
    self->descriptor = !exists || is_regular(self) ? open(path, O_RDWR | flags, 0666) : -1;
    if (self->descriptor < 0)
        self->descriptor = open(path, O_WRONLY | flags, 0666);
    self->is_name_synced = false;
    return (self->descriptor >= 0 && fstat(self->descriptor, &self->status) == 0) ||
           tocsin_error_system(err, "cannot write to %s", path);
}

// Where a row is known to start, if a crash may have torn one after it; otherwise -1.
static int64_t find_claimed_start(const appender_t *self) {
    bookmark_t start;
    uint64_t inode = self->status.st_ino;
    if (!self->claim || !claim_read(self->claim, &start) || !bookmark_matches(&start, self->descriptor, inode))
        return -1;
    if (self->bookmark.inode == inode && self->bookmark.offset > start.offset) {
        if (!bookmark_matches(&self->bookmark, self->descriptor, inode))
            return -1;
        start = self->bookmark;
    }
    return start.offset;
}

static bool cut_torn_row(appender_t *self, int64_t end, tocsin_error_t *err) {
    if (end == self->status.st_size)
        return true;
    log_write(LOG_LEVEL_INFO, self->outbox.name, "removing a row that a crash left unfinished in %s (%s)",
              self->to->path, size_label(self->status.st_size - end).text);
    self->status.st_size = end;
    return ftruncate(self->descriptor, end) == 0 || tocsin_error_system(err, "cannot repair %s", self->to->path);
}

// No newline can fence off a torn map, so the file is checked even with no claim, from the last place known.
static bool remove_torn_map(appender_t *self, int64_t start, tocsin_error_t *err) {
    if (start < 0)
        start = bookmark_matches(&self->bookmark, self->descriptor, self->status.st_ino) ? self->bookmark.offset : 0;
    buffer_t lead = {0};
    msgpack_write_lead(self->outbox.schema, &lead);
    bool is_ours = false;
    int64_t end = claim_find_torn_map(self->descriptor, start, self->status.st_size, buffer_text(&lead), &is_ours);
    buffer_free(&lead);
    if (is_ours)
        return cut_torn_row(self, end, err);
    return tocsin_error_set(err, TOCSIN_ERROR_RUN,
                            "%s is damaged or is not MessagePack from byte %" PRId64
                            " on, so rows added to it could not be read; move it away, or cut it there",
                            self->to->path, end);
}

static bool remove_torn_row(appender_t *self, tocsin_error_t *err) {
    int64_t start = find_claimed_start(self);
    if (self->outbox.is_packed && is_regular(self))
        return remove_torn_map(self, start, err);
    if (start < 0)
        return true;
    buffer_t lead = {0};
    const schema_t *schema = self->outbox.schema;
    if (!self->header.size && schema->field_count && !schema->fields[0].hidden) {
        buffer_append_char(&lead, '{');
        render_json_string(text_of(schema->fields[0].name), &lead);
        buffer_append_char(&lead, ':');
    }
    row_shape_t shape = {buffer_text(&lead), .is_quoted = self->header.size > 0};
    int64_t end = claim_find_torn_row(self->descriptor, start, self->status.st_size, shape);
    buffer_free(&lead);
    return cut_torn_row(self, end, err);
}

static bool append(appender_t *self, text_t bytes, tocsin_error_t *err) {
    self->is_dirty = true;
    self->status.st_size += (off_t)bytes.size;
    return write(self->descriptor, bytes.data, bytes.size) == (ssize_t)bytes.size ||
           tocsin_error_system(err, "cannot write to %s", self->to->path);
}

static void check_header(appender_t *self) {
    char *found = memory_zalloc(self->header.size, 1);
    if (pread(self->descriptor, found, self->header.size, 0) >= 0 &&
        memcmp(found, self->header.data, self->header.size) != 0)
        log_write(LOG_LEVEL_WARNING, self->outbox.name,
                  "%s does not start with the header of the rows being added: %.*s", self->to->path,
                  TEXT_ARGS(text_trim(buffer_text(&self->header))));
    free(found);
}

static undo_place_t place_at(const appender_t *self, int64_t offset) {
    return (undo_place_t){self->descriptor, self->status.st_ino, offset};
}

static bool end_last_line(appender_t *self, tocsin_error_t *err) {
    char last = '\n';
    return self->outbox.is_packed || pread(self->descriptor, &last, 1, self->status.st_size - 1) != 1 || last == '\n' ||
           append(self, TEXT("\n"), err);
}

// In its turn at a shared file. Since the last, that may have been emptied, or a member killed as it wrote.
static bool resume_appending(appender_t *self, tocsin_error_t *err) {
    if (!is_regular(self) || fstat(self->descriptor, &self->status) != 0)
        return true;
    if (self->status.st_size)
        return end_last_line(self, err);
    return !self->header.size || append(self, buffer_text(&self->header), err);
}

// Leaves the file ready for a row: after a newline or a header, and claimed. A shared one waits for a turn.
static bool begin_appending(appender_t *self, tocsin_error_t *err) {
    bool is_empty = self->status.st_size == 0;
    if (self->header.size && !is_empty)
        check_header(self);
    if (self->is_shared)
        return true;
    if (!is_empty && !end_last_line(self, err))
        return false;
    if (is_regular(self)) {
        self->bookmark = bookmark_at(self->descriptor, self->status.st_ino, self->status.st_size);
        if (self->claim && !claim_write(self->claim, &self->bookmark, err))
            return false;
    }
    if (self->header.size && is_empty && !append(self, buffer_text(&self->header), err))
        return false;
    if (self->undo && !is_regular(self))
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "exactly-once needs a regular file: %s is not", self->to->path);
    return !self->undo || undo_begin_file(self->undo, place_at(self, self->status.st_size), err);
}

static bool follow_rotation(appender_t *self, tocsin_error_t *err) {
    int64_t now = context_now(self->outbox.ctx);
    if (!is_regular(self) || self->rotated >= 0 || llabs(now - self->checked_at) < ROTATION_CHECK_INTERVAL)
        return true;
    self->checked_at = now;
    struct stat named;
    bool exists = stat(self->to->path, &named) == 0;
    if (exists && named.st_ino == self->status.st_ino && named.st_dev == self->status.st_dev) {
        self->status.st_size = named.st_size;
        return named.st_size > 0 || begin_appending(self, err);
    }
    if (self->is_dirty && (self->claim || self->is_shared))
        self->rotated = self->descriptor;
    else
        close(self->descriptor);
    return open_descriptor(self, err) && begin_appending(self, err);
}

// Takes back the bytes of a write that failed part way, unless another writer has added to them.
static void take_back(appender_t *self, size_t size) {
    struct stat status;
    off_t end = lseek(self->descriptor, 0, SEEK_CUR);
    if (size && fstat(self->descriptor, &status) == 0 && status.st_size == end &&
        ftruncate(self->descriptor, end - (off_t)size) != 0)
        log_write(LOG_LEVEL_WARNING, self->outbox.name, "%s ends with an unfinished row", self->to->path);
}

static size_t fail(appender_t *self, const tocsin_error_t *err) {
    self->has_failed = true;
    context_fail(self->outbox.ctx, "%s", err->message);
    return 0;
}

// Another writer, or a rotation that empties the file, moves its end. A crash may come before that is confirmed.
static bool note_place(appender_t *self, text_t bytes, tocsin_error_t *err) {
    self->status.st_size = lseek(self->descriptor, 0, SEEK_END);
    return undo_note(self->undo, place_at(self, self->status.st_size), bytes, err);
}

static bool confirm_place(appender_t *self, text_t bytes, tocsin_error_t *err) {
    crash_point("file-written");
    int64_t expected = self->status.st_size;
    self->status.st_size = lseek(self->descriptor, 0, SEEK_CUR);
    int64_t start = self->status.st_size - (int64_t)bytes.size;
    return start == expected ||
           (undo_retract(self->undo, bytes.size, err) && undo_note(self->undo, place_at(self, start), bytes, err));
}

static size_t write_rows(appender_t *self, text_t bytes) {
    tocsin_error_t err;
    if (self->undo && !note_place(self, bytes, &err))
        return fail(self, &err);
    self->is_dirty = true;
    size_t done = 0;
    while (done < bytes.size && !tenure_is_over(self->outbox.ctx)) {
        text_t rest = text_after(bytes, done);
        rest = self->is_shared && !is_regular(self) ? turn_portion(rest) : rest;
        ssize_t written = write(self->descriptor, rest.data, rest.size);
        if (written >= 0) {
            done += (size_t)written;
        } else if (errno == EAGAIN) {
            context_watch(self->outbox.ctx, self->descriptor, POLLOUT);
            break;
        } else if (errno != EINTR) {
            tocsin_error_system(&err, "cannot write to %s", self->to->path);
            if (is_regular(self) && !self->is_shared)
                take_back(self, done);
            if (self->undo)
                undo_retract(self->undo, bytes.size - done, &(tocsin_error_t){0});
            return fail(self, &err);
        }
    }
    return !self->undo || confirm_place(self, bytes, &err) ? done : fail(self, &err);
}

static size_t write_file(outbox_t *outbox, text_t bytes) {
    appender_t *self = (appender_t *)outbox;
    tocsin_error_t err;
    if (!follow_rotation(self, &err))
        return fail(self, &err);
    if (!self->is_shared)
        return write_rows(self, bytes);
    if (!turn_take(&self->turn, self->descriptor, outbox->ctx))
        return 0;
    size_t done = resume_appending(self, &err) ? write_rows(self, bytes) : fail(self, &err);
    bool is_mid_row = done ? bytes.data[done - 1] != '\n' : outbox->sent > 0;
    if (!is_mid_row)
        turn_end(&self->turn, self->descriptor);
    return done;
}

// A new file's rows are no more durable than its name.
static void sync_name(appender_t *self) {
    char *folder = memory_strdup(self->to->path);
    char *slash = strrchr(folder, '/');
    if (slash)
        slash[1] = '\0';
    int descriptor = open(slash ? folder : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor >= 0) {
        context_sync(self->outbox.ctx, descriptor);
        close(descriptor);
    }
    free(folder);
    self->is_name_synced = true;
}

static void snapshot_file(void *state, buffer_t *out) {
    appender_t *self = state;
    outbox_snapshot(&self->outbox, out);
    if (self->rotated >= 0) {
        context_sync(self->outbox.ctx, self->rotated);
        close(self->rotated);
        self->rotated = -1;
    }
    if (self->is_dirty && is_regular(self) && !self->has_failed) {
        context_sync(self->outbox.ctx, self->descriptor);
        if (!self->is_name_synced)
            sync_name(self);
        // With O_APPEND the offset is the end of this sink's last write.
        self->bookmark = bookmark_at(self->descriptor, self->status.st_ino, lseek(self->descriptor, 0, SEEK_CUR));
    }
    self->is_dirty = false;
    if (self->is_shared)
        return;
    bookmark_save(&self->bookmark, out);
    if (!self->undo)
        return;
    if (self->undo->is_unsynced)
        context_sync(self->outbox.ctx, self->undo->descriptor);
    self->undo->is_unsynced = false;
    pack_integer(out, POSITION_FORMAT);
    pack_integer(out, self->snapshot = self->undo->written);
}

static void commit_file(void *state) {
    appender_t *self = state;
    tocsin_error_t err;
    if (self->undo && !undo_commit(self->undo, self->snapshot, &err))
        fail(self, &err);
}

static void close_file(void *state) {
    appender_t *self = state;
    if (self->claim && !self->has_failed)
        unlink(self->claim);
    if (self->descriptor >= 0)
        close(self->descriptor);
    if (self->rotated >= 0)
        close(self->rotated);
    if (self->undo)
        undo_close(self->undo);
    outbox_free(&self->outbox);
    buffer_free(&self->header);
    arena_free(&self->arena);
    free(self);
}

// What an exactly-once run left is removed even if this run is not one.
static bool recover(appender_t *self, const char *log, unpacker_t *stored, tocsin_error_t *err) {
    int64_t committed = 0;
    if (stored->rest.size &&
        (unpack_integer(stored) != POSITION_FORMAT || (committed = unpack_integer(stored)) < 0 || stored->failed))
        return tocsin_error_set(err, TOCSIN_ERROR_STATE, "its stored position is damaged, or from a newer release");
    if (!undo_recover(log, self->to->path, committed, self->outbox.name, err))
        return false;
    self->undo = self->to->is_exactly_once ? ARENA_NEW(&self->arena, undo_t, 1) : NULL;
    return !self->undo || undo_open(self->undo, log, committed, err);
}

static void *open_file(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    appender_t *self = memory_zalloc(1, sizeof *self);
    *self = (appender_t){.to = node->config, .descriptor = -1, .rotated = -1, .checked_at = context_now(ctx)};
    outbox_init(&self->outbox, node, ctx);
    outbox_set_format(&self->outbox, self->to->format);
    self->outbox.write = write_file;
    if (self->to->format->encode_header)
        self->to->format->encode_header(self->outbox.schema, &self->header);
    const char *folder = host_folder(context_host(ctx));
    self->is_shared = context_host(ctx)->shard != NULL;
    // A node's name need not be a valid file name.
    if (folder && context_host(ctx)->store && !self->is_shared)
        self->claim = arena_printf(&self->arena, "%s/appending-%016" PRIx64, folder,
                                   (uint64_t)XXH3_64bits(node->name, strlen(node->name)));
    unpacker_t stored = {.rest = context_restored(ctx)};
    self->bookmark = bookmark_load(&stored);
    bool ok = !self->claim || recover(self, arena_printf(&self->arena, "%s.undo", self->claim), &stored, err);
    if (ok && open_descriptor(self, err) && remove_torn_row(self, err) && begin_appending(self, err))
        return self;
    self->has_failed = true;
    close_file(self);
    return NULL;
}

const operator_t appender_operator = {
    .name = "file",
    .traits = OPERATOR_SINK,
    .open = open_file,
    .close = close_file,
    .record = outbox_record,
    .end = outbox_end,
    .poll = outbox_poll,
    .flush = outbox_flush,
    .snapshot = snapshot_file,
    .committed = commit_file,
};
