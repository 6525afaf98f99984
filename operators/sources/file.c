// Files that are read to their end. The next row always comes from the file whose time is furthest behind, so the
// files are merged by event time, and none makes another's rows late. With no event time they are read in turn.
#include "operators/sources/file.h"

#include "operators/net/ready.h"
#include "operators/sources/follow/follow.h"
#include "operators/sources/reader.h"
#include "runtime/log.h"
#include "runtime/state/savepoint.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    OPEN_LIMIT = 64,
    STEPS_PER_POLL = 2048,
    READ_STEPS = 64, // What a read counts as, so that passing over a huge record is bounded work too.
    // When more files overlap in time than can be open, each gives this many rows for the cost of opening it.
    ROWS_PER_REOPENING = 512,
    AHEAD_ROWS_PER_STEP = 4,
    AHEAD_LIMIT = 4,          // Files that are decoded ahead at once.
    AHEAD_WARM_UP = 32 << 10, // Read in turn after each opening, since many files are opened only for a look.
    AHEAD_REST = 8 << 20,     // Read in turn after a part that did not suit.
};

typedef struct {
    source_t *source;
    arena_t arena;
    reader_t *readers;
    size_t count;
    reader_t *open[OPEN_LIMIT];
    size_t open_count;
    reader_t *favoured; // It goes on whatever its time, for `favour` more rows.
    int64_t favour;
    int64_t bytes_left; // In the files that are closed.
} files_t;

static bool define_files(const void *config, arena_t *arena, connector_facts_t *facts, problems_t *problems) {
    const file_source_keys_t *keys = config;
    struct stat status;
    facts->replays = stat(keys->path, &status) != 0 || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode);
    facts->decodes_ahead = facts->replays;
    facts->hidden[HIDDEN_FILE] = facts->hidden[HIDDEN_OFFSET] = true;
    facts->path = keys->path;
    facts->detail = arena_printf(arena, "file %s", keys->path);
    if (keys->start == FILE_START_LATEST)
        return problems_error(problems, "start", PROBLEM_WHOLE, "start = \"latest\" reads nothing without follow");
    return true;
}

static void publish_bytes_left(const files_t *self) {
    int64_t left = self->bytes_left;
    for (size_t index = 0; index < self->open_count; index++)
        left += reader_bytes_left(self->open[index]);
    vitals_set(self->source->vitals, VITAL_BYTES_LEFT, left);
}

static void close_reader(files_t *self, reader_t *reader) {
    reader_close(reader);
    self->bytes_left += reader_bytes_left(reader);
    for (size_t index = 0; index < self->open_count; index++)
        if (self->open[index] == reader)
            self->open[index] = self->open[--self->open_count];
}

static bool open_reader(files_t *self, reader_t *reader, tocsin_error_t *err) {
    if (self->open_count == OPEN_LIMIT) {
        reader_t *needed_last = self->open[0];
        for (size_t index = 1; index < OPEN_LIMIT; index++)
            if (self->open[index]->track.watermark > needed_last->track.watermark)
                needed_last = self->open[index];
        close_reader(self, needed_last);
    }
    int64_t left = reader_bytes_left(reader);
    if (!reader_open(reader, self->source, err))
        return false;
    self->open[self->open_count++] = reader;
    self->bytes_left -= left;
    reader->ahead_from = reader->position.offset + AHEAD_WARM_UP;
    // Once to see its first time and once to read it is the usual course.
    self->favoured = reader;
    self->favour = reader->openings > 2 ? ROWS_PER_REOPENING : 0;
    // An encoded file is decoded from its start at each opening, so it goes as far again.
    if (self->favour && reader->is_encoded)
        self->favour += reader->position.lines;
    return true;
}

static int compare_inodes(const void *left_p, const void *right_p) {
    const stored_reader_t *left = left_p, *right = right_p;
    return (left->bookmark.inode > right->bookmark.inode) - (left->bookmark.inode < right->bookmark.inode);
}

// Files on different devices can share an inode, so each stored position that has it is tried.
static const stored_reader_t *find_position(reader_t *reader, const stored_reader_t *stored, size_t count) {
    stored_reader_t sought = {.bookmark.inode = reader->file.inode};
    const stored_reader_t *found = bsearch(&sought, stored, count, sizeof *stored, compare_inodes);
    while (found && found > stored && compare_inodes(found - 1, &sought) == 0)
        found--;
    for (; found && found < stored + count && compare_inodes(found, &sought) == 0; found++)
        if (reader_adopt(reader, found))
            return found;
    return NULL;
}

// After a move the files are copies, with other inodes. Those that were read to their end are matched first, by size.
static bool find_copies(files_t *self, const stored_reader_t *stored, bool *is_taken, size_t count, bool by_size) {
    bool has_any = false;
    for (reader_t *reader = self->readers; reader < self->readers + self->count; reader++) {
        for (size_t index = 0; index < count && !reader->position.offset; index++) {
            stored_reader_t copy = stored[index];
            copy.bookmark.inode = reader->file.inode;
            if (!is_taken[index] && (!by_size || copy.bookmark.offset == reader->file.size))
                has_any |= is_taken[index] = reader_adopt(reader, &copy);
        }
    }
    return has_any;
}

void file_source_warn_of_old_time(const source_t *source) {
    if (source->spec->event_time >= 0 && source->timeline.watermark != TIME_MIN)
        log_write(LOG_LEVEL_WARNING, source->name,
                  "none of the files that it read before is there, but its watermark is kept, so older rows will be "
                  "late; to start afresh, run with `--reset-state %s`",
                  source->name);
}

static void restore_positions(files_t *self, unpacker_t *in) {
    arena_t arena = {0};
    size_t count = unpack_array(in);
    stored_reader_t *stored = ARENA_NEW(&arena, stored_reader_t, count + 1);
    bool had_any = false, has_any = false;
    for (size_t index = 0; index < count; index++) {
        stored[index] = reader_load(in);
        had_any |= stored[index].position.offset > 0;
    }
    qsort(stored, count, sizeof *stored, compare_inodes);
    bool *is_taken = ARENA_NEW(&arena, bool, count + 1);
    for (size_t index = 0; index < self->count && !in->failed; index++) {
        const stored_reader_t *found = find_position(&self->readers[index], stored, count);
        if (found)
            has_any = is_taken[found - stored] = true;
    }
    if (!in->failed && savepoint_is_origin_of(context_host(self->source->ctx)->store)) {
        has_any |= find_copies(self, stored, is_taken, count, true);
        has_any |= find_copies(self, stored, is_taken, count, false);
    }
    if (had_any && !has_any && !in->failed)
        file_source_warn_of_old_time(self->source);
    arena_free(&arena);
}

static void close_files(void *state) {
    files_t *self = state;
    for (size_t index = 0; index < self->count; index++)
        reader_free(&self->readers[index]);
    arena_t arena = self->arena;
    arena_free(&arena);
}

static void *open_files(const void *config, source_t *source, unpacker_t *restored, tocsin_error_t *err) {
    const file_source_keys_t *keys = config;
    arena_t arena = {0};
    files_t *self = ARENA_NEW(&arena, files_t, 1);
    self->arena = arena;
    self->source = source;
    listing_t listing;
    if (!listing_find(&listing, keys->path, &self->arena, err)) {
        close_files(self);
        return NULL;
    }
    if (!listing.count)
        log_write(LOG_LEVEL_WARNING, source->name, "there is no file in %s", keys->path);
    self->readers = ARENA_NEW(&self->arena, reader_t, listing.count + 1);
    for (; self->count < listing.count; self->count++)
        reader_init(&self->readers[self->count], &listing.files[self->count], &self->arena);
    if (restored)
        restore_positions(self, restored);
    for (reader_t *reader = self->readers; reader < self->readers + self->count; reader++) {
        self->bytes_left += reader_bytes_left(reader);
        if (!reader->position.offset || reader_bytes_left(reader))
            timeline_join(&source->timeline, &reader->track, reader->track.watermark);
    }
    publish_bytes_left(self);
    return self;
}

// False if the poll is over: the reader has to be waited for, or has failed.
static bool feed(files_t *self, reader_t *reader) {
    // A FIFO that has had no writer yet reads as ended, but does not poll as ready.
    bool is_ready = !reader->file.is_pipe || descriptor_is_ready(reader->descriptor, POLLIN);
    content_status_t status = is_ready ? reader_feed(reader) : CONTENT_WAIT;
    if (status == CONTENT_MORE)
        return true;
    if (status == CONTENT_WAIT)
        context_watch(self->source->ctx, reader->descriptor, POLLIN);
    else
        context_fail(self->source->ctx, "cannot read %s: %s", reader->file.path, strerror(errno));
    return false;
}

// Admits the reader's row, unless its time shows that another file's come first.
static void offer_row(files_t *self, reader_t *reader) {
    timeline_t *timeline = &self->source->timeline;
    int column = self->source->spec->event_time;
    if (self->favour) {
        self->favour--;
    } else if (timeline->count > 1 && column >= 0 && !reader->stream->decoding.row[column].null) {
        if (!timeline_comes_first(timeline, &reader->track, reader->stream->decoding.row[column].integer))
            return;
    }
    stream_admit(reader->stream);
}

static void try_ahead(const files_t *self, reader_t *reader) {
    if (reader->ahead || !content_is_plain(reader->content) || stream_offset(reader->stream) < reader->ahead_from)
        return;
    size_t count = 0;
    for (size_t index = 0; index < self->open_count; index++)
        count += self->open[index]->ahead != NULL;
    if (count < AHEAD_LIMIT)
        reader->ahead = ahead_new(reader->stream, reader->descriptor, reader->file.size);
}

// Returns the steps that it took, or zero if the stream has to take the next.
static int step_ahead(reader_t *reader) {
    int count = 0;
    ahead_status_t status = ahead_admit(reader->ahead, &count);
    if (status == AHEAD_USELESS)
        reader->ahead_from = stream_offset(reader->stream) + AHEAD_REST;
    if (status == AHEAD_USELESS || status == AHEAD_STALE)
        ahead_destroy(&reader->ahead);
    return status == AHEAD_MOVED ? count / AHEAD_ROWS_PER_STEP + 1 : 0;
}

// Returns the steps that it took, or zero if the poll is over.
static int step(files_t *self, reader_t *reader) {
    tocsin_error_t err;
    if (!reader->stream && !open_reader(self, reader, &err)) {
        context_fail(self->source->ctx, "%s", err.message);
        return 0;
    }
    int taken = reader->ahead && !self->favour ? step_ahead(reader) : 0;
    if (taken)
        return taken;
    switch (stream_next(reader->stream)) {
    case STREAM_ROW:
        offer_row(self, reader);
        return 1;
    case STREAM_HUNGRY:
        try_ahead(self, reader);
        return feed(self, reader) ? READ_STEPS : 0;
    case STREAM_ENDED:
        self->favour = 0;
        close_reader(self, reader);
        timeline_leave(&self->source->timeline, &reader->track);
        return 1;
    case STREAM_UNUSABLE:
        context_fail(self->source->ctx, "%s: %s", reader->file.path, reader->stream->decoding.error);
        return 0;
    default:
        return 1;
    }
}

static bool poll_files(void *state) {
    files_t *self = state;
    source_t *source = self->source;
    int taken = 1;
    for (int steps = 0; taken && source->timeline.count; steps += taken) {
        if (steps >= STEPS_PER_POLL || context_must_yield(source->ctx)) {
            source_wake_at(source, TIME_MIN);
            break;
        }
        taken = step(self, self->favour ? self->favoured : (reader_t *)timeline_slowest(&source->timeline));
    }
    publish_bytes_left(self);
    if (!source->timeline.count)
        source_end(source);
    return false;
}

static void snapshot_files(void *state, buffer_t *out) {
    files_t *self = state;
    pack_array(out, self->count);
    for (size_t index = 0; index < self->count; index++)
        reader_save(&self->readers[index], out);
}

static const char *const start_choices[] = {"earliest", "latest", NULL};

static const option_t options[] = {
    {.name = "path",
     .type = OPTION_PATH,
     .offset = offsetof(file_source_keys_t, path),
     .required = true,
     .help = "A file, a folder or a glob."},
    {.name = "follow",
     .type = OPTION_BOOL,
     .offset = offsetof(file_source_keys_t, follow),
     .fallback = "false",
     .help = "Keep reading as the files grow, appear and rotate."},
    {.name = "start",
     .type = OPTION_CHOICE,
     .offset = offsetof(file_source_keys_t, start),
     .fallback = "earliest",
     .choices = start_choices,
     .help = "Where a followed file is first read from."},
    {.name = "skip_change_commits",
     .type = OPTION_BOOL,
     .offset = offsetof(file_source_keys_t, skip_change_commits),
     .fallback = "false",
     .help = "Pass over a Delta table's versions that delete or rewrite rows, which otherwise fail the job."},
    {0},
};

static const connector_t connector = {
    .define = define_files,
    .open = open_files,
    .close = close_files,
    .poll = poll_files,
    .snapshot = snapshot_files,
};

static const source_type_t *choose_variant(const void *config) {
    return ((const file_source_keys_t *)config)->follow ? &followed_file_source : &file_source;
}

const source_type_t file_source = {
    .name = "file",
    .help = "Reads a file, a folder or a glob to its end, or follows it.",
    .options = options,
    .config_size = sizeof(file_source_keys_t),
    .connector = &connector,
    .variant = choose_variant,
};
