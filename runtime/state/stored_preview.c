// LevelDB rewrites a database as it opens it, so a private copy is opened instead.
#include "runtime/state/stored_preview.h"

#include "runtime/state/savepoint_restore.h"
#include "runtime/state/tree.h"
#include "runtime/time/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COPY_STEP = 1 << 30, HOLDER_SIZE = 256 };

typedef struct {
    stored_preview_t *preview;
    arena_t *arena;
    const char *folder;
    const char *savepoint; // Optional: judged in place of the folder.
    char *copy;
    void (*read)(void *reader, store_t *copy);
    void *reader;
} survey_t;

static const char *path_in(const survey_t *self, const char *folder, const char *name) {
    return arena_printf(self->arena, "%s/%s", folder, name);
}

static bool is_absent(const survey_t *self, const char *name) {
    struct stat status;
    return lstat(path_in(self, self->folder, name), &status) != 0 && errno == ENOENT;
}

static void name_holder(const survey_t *self) {
    char holder[HOLDER_SIZE] = {0};
    int descriptor = open(path_in(self, self->folder, "tocsin.lock"), O_RDONLY | O_CLOEXEC);
    bool is_read = descriptor >= 0 && read(descriptor, holder, sizeof holder - 1) > 0;
    if (descriptor >= 0)
        close(descriptor);
    char *job = NULL;
    long pid = strtol(holder, &job, 10);
    self->preview->holder = is_read && pid > 0 && *job == ' ' ? pid : 0;
    if (self->preview->holder)
        tocsin_error_set(&self->preview->reason, TOCSIN_ERROR_RUN,
                         "job '%.*s' (pid %ld) is running and holds the folder", (int)strcspn(job + 1, "\n"), job + 1,
                         pid);
    else
        tocsin_error_set(&self->preview->reason, TOCSIN_ERROR_RUN, "a job is running and holds the folder");
}

// LevelDB's lock can be asked about. Ours could only be tried, which might turn away a job that is starting.
static bool is_in_use(const survey_t *self) {
    int descriptor = open(path_in(self, self->folder, "tocsin.db/LOCK"), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    bool is_held = fcntl(descriptor, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(descriptor);
    if (is_held)
        name_holder(self);
    return is_held;
}

static bool copy_file(const survey_t *self, const char *name) {
    const char *path = path_in(self, self->folder, name);
    int from = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (from < 0)
        return tocsin_error_system(&self->preview->reason, "cannot read %s", path);
    int to = open(path_in(self, self->copy, name), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t copied = to < 0 ? -1 : 1;
    while (copied > 0)
        copied = sendfile(to, from, NULL, COPY_STEP);
    bool ok = copied == 0 || tocsin_error_system(&self->preview->reason, "cannot copy %s to %s", path, self->copy);
    if (to >= 0)
        close(to);
    close(from);
    return ok;
}

static bool copy_database(const survey_t *self) {
    const char *path = path_in(self, self->folder, "tocsin.db");
    if (mkdir(path_in(self, self->copy, "tocsin.db"), 0700) != 0)
        return tocsin_error_system(&self->preview->reason, "cannot write to %s", self->copy);
    DIR *files = opendir(path);
    if (!files)
        return tocsin_error_system(&self->preview->reason, "cannot read %s", path);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(files));)
        if (entry->d_name[0] != '.' && entry->d_type != DT_DIR)
            ok = copy_file(self, path_in(self, "tocsin.db", entry->d_name));
    closedir(files);
    return ok;
}

// The user has to hear of their own folder.
static void rename_copy_in_reason(const survey_t *self) {
    tocsin_error_t *reason = &self->preview->reason;
    buffer_t message = {0};
    const char *rest = reason->message;
    for (const char *found; (found = strstr(rest, self->copy)); rest = found + strlen(self->copy))
        buffer_printf(&message, "%.*s%s", (int)(found - rest), rest, self->folder);
    buffer_append_string(&message, rest);
    tocsin_error_set(reason, reason->code, "%s", buffer_string(&message));
    buffer_free(&message);
}

static preview_status_t judge_copy(const survey_t *self, const plan_t *plan) {
    stored_preview_t *preview = self->preview;
    bool is_copied = (is_absent(self, "tocsin.commits") || copy_file(self, "tocsin.commits")) &&
                     (is_absent(self, "tocsin.db") || copy_database(self));
    // One that started meanwhile has changed the files under the copy.
    if (is_in_use(self))
        return PREVIEW_IN_USE;
    if (!is_copied)
        return PREVIEW_UNREADABLE;
    store_t *store = store_open(self->copy, plan->name, &preview->reason);
    bool fits = store && stored_judge(store, plan, self->arena, &preview->verdicts, &preview->reason);
    if (self->read && (fits || preview->verdicts.count))
        self->read(self->reader, store);
    store_destroy(&store);
    if (!fits)
        rename_copy_in_reason(self);
    return fits ? PREVIEW_USABLE : PREVIEW_REFUSED;
}

static preview_status_t judge_savepoint(const survey_t *self, const plan_t *plan) {
    stored_preview_t *preview = self->preview;
    store_t *store = savepoint_unpack(self->savepoint, self->copy, &preview->savepoint, &preview->reason);
    if (!store)
        return preview->reason.code == TOCSIN_ERROR_RUN ? PREVIEW_UNREADABLE : PREVIEW_REFUSED;
    bool fits = stored_judge(store, plan, self->arena, &preview->verdicts, &preview->reason) &&
                savepoint_check_kinship(&preview->savepoint, plan, preview->verdicts, &preview->reason);
    store_destroy(&store);
    return fits ? PREVIEW_USABLE : PREVIEW_REFUSED;
}

static preview_status_t judge_in_private(survey_t *self, const plan_t *plan) {
    const char *temporary = getenv("TMPDIR");
    temporary = temporary && *temporary ? temporary : "/tmp";
    const char *pattern = path_in(self, temporary, "tocsin-check-XXXXXX");
    self->copy = arena_copy(self->arena, pattern, strlen(pattern) + 1);
    if (!mkdtemp(self->copy)) {
        tocsin_error_system(&self->preview->reason, "cannot make a folder in %s for a copy of it", temporary);
        return PREVIEW_UNREADABLE;
    }
    preview_status_t status = self->savepoint ? judge_savepoint(self, plan) : judge_copy(self, plan);
    tree_remove(self->copy, TIME_NEVER);
    return status;
}

static preview_status_t survey(survey_t *self, const plan_t *plan) {
    if (is_in_use(self))
        return PREVIEW_IN_USE;
    if (!is_absent(self, SAVEPOINT_DECIDED "/tocsin.db")) {
        tocsin_error_set(&self->preview->reason, TOCSIN_ERROR_RUN,
                         "%s is half way through taking a savepoint's state; the next start finishes that",
                         self->folder);
        return PREVIEW_UNREADABLE;
    }
    if (is_absent(self, "tocsin.db") && is_absent(self, "tocsin.commits"))
        return PREVIEW_EMPTY;
    return judge_in_private(self, plan);
}

void stored_preview_savepoint(stored_preview_t *self, const plan_t *plan, const char *path, arena_t *arena) {
    *self = (stored_preview_t){0};
    self->status = judge_in_private(&(survey_t){self, arena, .savepoint = path}, plan);
}

void stored_preview_reading(stored_preview_t *self, const plan_t *plan, arena_t *arena,
                            void (*read)(void *reader, store_t *copy), void *reader) {
    *self = (stored_preview_t){0};
    self->status = survey(&(survey_t){self, arena, plan->checkpoint_dir, .read = read, .reader = reader}, plan);
}

void stored_preview(stored_preview_t *self, const plan_t *plan, arena_t *arena) {
    stored_preview_reading(self, plan, arena, NULL, NULL);
}
