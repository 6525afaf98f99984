#include "operators/lake/delta/log.h"

#include "runtime/state/tree.h"
#include "runtime/text/number.h"
#include "runtime/text/scan.h"
#include "runtime/time/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#define DRAFT_PREFIX ".tocsin-"

enum { VERSION_DIGITS = 20, PART_DIGITS = 10 };

int64_t delta_now(void) {
    return clock_read(CLOCK_REALTIME) / MILLISECOND;
}

const char *delta_uuid(arena_t *arena, tocsin_error_t *err) {
    uint16_t bits[8];
    if (getrandom(bits, sizeof bits, 0) != sizeof bits) {
        tocsin_error_system(err, "cannot draw a random name");
        return NULL;
    }
    return arena_printf(arena, "%04x%04x-%04x-4%03x-%04x-%04x%04x%04x", bits[0], bits[1], bits[2], bits[3] >> 4,
                        bits[4] >> 2 | 0x8000, bits[5], bits[6], bits[7]);
}

const char *delta_commit_path(const char *log, int64_t version, arena_t *arena) {
    return arena_printf(arena, "%s/%020" PRId64 ".json", log, version);
}

const char *delta_checkpoint_path(const char *log, delta_checkpoint_t checkpoint, int part, arena_t *arena) {
    const char *which = checkpoint.parts ? arena_printf(arena, ".%010d.%010d", part, checkpoint.parts) : "";
    return arena_printf(arena, "%s/%020" PRId64 ".checkpoint%s.parquet", log, checkpoint.version, which);
}

static bool take_number(text_t *rest, size_t width, int64_t *number_p) {
    text_t digits = scan_while(rest, scan_is_digit);
    return digits.size == width && integer_parse(digits, number_p) && *number_p < INT64_MAX && scan_char(rest, '.');
}

static bool has_every_part(const char *log, delta_checkpoint_t checkpoint) {
    arena_t arena = {0};
    int part = checkpoint.parts;
    for (; part > 1 && access(delta_checkpoint_path(log, checkpoint, part, &arena), F_OK) == 0; part--)
        arena_reset(&arena);
    arena_free(&arena);
    return part <= 1;
}

static void note_name(const char *log, text_t name, arena_t *arena, delta_listing_t *listing) {
    int64_t version = 0, part = 1, parts = 0;
    if (!take_number(&name, VERSION_DIGITS, &version))
        return;
    if (!text_equal(name, TEXT("json"))) {
        if (!scan_prefix(&name, TEXT("checkpoint.")))
            return;
        // The second kind is named by a UUID.
        listing->has_v2_checkpoint |= name.size > 36 && name.data[8] == '-' && name.data[36] == '.';
        if (!text_equal(name, TEXT("parquet")) &&
            !(take_number(&name, PART_DIGITS, &part) && take_number(&name, PART_DIGITS, &parts) && parts > 0 &&
              parts <= INT32_MAX && text_equal(name, TEXT("parquet"))))
            return;
        delta_checkpoint_t checkpoint = {version, (int)parts};
        if (part == 1 && has_every_part(log, checkpoint)) {
            listing->checkpoints =
                arena_grow(arena, listing->checkpoints, listing->checkpoint_count, sizeof checkpoint);
            listing->checkpoints[listing->checkpoint_count++] = checkpoint;
        }
    }
    if (version > listing->latest)
        listing->latest = version;
}

static int newest_first(const void *left, const void *right) {
    const delta_checkpoint_t *one = left, *other = right;
    return (one->version < other->version) - (one->version > other->version);
}

bool delta_log_list(const char *log, arena_t *arena, delta_listing_t *listing, tocsin_error_t *err) {
    *listing = (delta_listing_t){.latest = -1};
    DIR *folder = opendir(log);
    if (!folder)
        return errno == ENOENT || tocsin_error_system(err, "cannot list %s", log);
    const struct dirent *item = NULL;
    for (errno = 0; (item = readdir(folder)); errno = 0)
        note_name(log, text_of(item->d_name), arena, listing);
    bool ok = errno == 0 || tocsin_error_system(err, "cannot list %s", log);
    closedir(folder);
    if (listing->checkpoint_count)
        qsort(listing->checkpoints, listing->checkpoint_count, sizeof *listing->checkpoints, newest_first);
    return ok;
}

static bool read_contents(int descriptor, size_t size, arena_t *arena, text_t *contents_p) {
    char *data = arena_alloc(arena, size);
    size_t done = 0;
    while (done < size) {
        ssize_t got = read(descriptor, data + done, size - done);
        if (got < 0 && errno != EINTR)
            return false;
        if (got == 0)
            break;
        done += got > 0 ? (size_t)got : 0;
    }
    *contents_p = (text_t){data, done};
    return true;
}

static bool is_in_line(char byte) {
    return byte != '\n';
}

static bool read_actions(const char *path, text_t rest, arena_t *arena, delta_entry_t *entry, tocsin_error_t *err) {
    for (size_t number = 1; rest.size; number++) {
        text_t line = scan_while(&rest, is_in_line);
        scan_char(&rest, '\n');
        // Zeros, which a crash can leave, are not blank.
        if (line.size == 0 || text_equal(line, TEXT("\r")))
            continue;
        entry->actions = arena_grow(arena, entry->actions, entry->count, sizeof *entry->actions);
        if (!delta_action_read(line, arena, &entry->actions[entry->count++], err))
            return tocsin_error_wrap(err, "%s:%zu", path, number);
    }
    return entry->count || tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%s:1: the log is damaged: this is empty", path);
}

bool delta_log_read(const char *log, int64_t version, arena_t *arena, delta_entry_t *entry, tocsin_error_t *err) {
    *entry = (delta_entry_t){0};
    const char *path = delta_commit_path(log, version, arena);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return errno == ENOENT || tocsin_error_system(err, "cannot open %s", path);
    entry->exists = true;
    text_t contents = {0};
    bool ok = (fstat(descriptor, &entry->status) == 0 &&
               read_contents(descriptor, (size_t)entry->status.st_size, arena, &contents)) ||
              tocsin_error_system(err, "cannot read %s", path);
    close(descriptor);
    return ok && read_actions(path, contents, arena, entry, err);
}

const char *delta_log_draft(const char *log, arena_t *arena, tocsin_error_t *err) {
    const char *uuid = delta_uuid(arena, err);
    return uuid ? arena_printf(arena, "%s/" DRAFT_PREFIX "%s.tmp", log, uuid) : NULL;
}

void delta_log_sweep(const char *log) {
    DIR *folder = opendir(log);
    if (!folder)
        return;
    int64_t before = (clock_read(CLOCK_REALTIME) - DAY) / SECOND;
    int descriptor = dirfd(folder);
    struct stat status;
    for (const struct dirent *item = NULL; descriptor >= 0 && (item = readdir(folder));)
        if (strncmp(item->d_name, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) == 0 &&
            fstatat(descriptor, item->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_mtime < before)
            unlinkat(descriptor, item->d_name, 0);
    closedir(folder);
}

static const char *write_draft(const char *log, text_t contents, arena_t *arena, tocsin_error_t *err) {
    const char *path = delta_log_draft(log, arena, err);
    if (!path)
        return NULL;
    FILE *file = fopen(path, "wxe");
    bool ok = (file && fwrite(contents.data, 1, contents.size, file) == contents.size && fflush(file) == 0 &&
               fsync(fileno(file)) == 0) ||
              tocsin_error_system(err, "cannot write in %s", log);
    if (file)
        fclose(file);
    if (!ok)
        unlink(path);
    return ok ? path : NULL;
}

bool delta_log_put(const char *log, int64_t version, text_t contents, bool *is_taken_p, tocsin_error_t *err) {
    arena_t arena = {0};
    const char *path = delta_commit_path(log, version, &arena);
    const char *draft = write_draft(log, contents, &arena, err);
    bool ok = draft != NULL;
    if (draft) {
        // Unlike rename, link never replaces another writer's commit.
        *is_taken_p = link(draft, path) != 0;
        if (*is_taken_p && errno != EEXIST)
            ok = tocsin_error_system(err, "cannot make %s as a hard link", path);
        unlink(draft);
    }
    arena_free(&arena);
    return ok && (*is_taken_p || tree_sync(log, err));
}

bool delta_log_point(const char *log, text_t contents, tocsin_error_t *err) {
    arena_t arena = {0};
    const char *path = arena_printf(&arena, "%s/_last_checkpoint", log);
    const char *draft = write_draft(log, contents, &arena, err);
    bool ok = draft && (rename(draft, path) == 0 || tocsin_error_system(err, "cannot replace %s", path));
    if (draft && !ok)
        unlink(draft);
    arena_free(&arena);
    return ok;
}
