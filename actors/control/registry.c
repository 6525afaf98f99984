#include "actors/control/registry.h"

#include "runtime/time/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

// An entry's files are job-PID-TIME.lock and .sock. No name is used twice, so a sweep cannot remove a new job's.
#define PREFIX "job-"
#define LOCK_SUFFIX ".lock"
#define SOCKET_SUFFIX ".sock"

enum { CLAIM_ATTEMPTS = 8, JOB_NAME_MAX = 4096 };

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static char *choose_path(arena_t *arena) {
    const char *own = variable("TOCSIN_RUNTIME_DIR");
    const char *session = variable("XDG_RUNTIME_DIR");
    const char *temporary = variable("TMPDIR");
    char *path = own       ? arena_string(arena, text_of(own))
                 : session ? arena_printf(arena, "%s/tocsin", session)
                           : arena_printf(arena, "%s/tocsin-%u", temporary ? temporary : "/tmp", (unsigned)geteuid());
    // With a slash or a dot at its end, O_NOFOLLOW would follow a link.
    for (size_t size = strlen(path); size > 1 && (path[size - 1] == '/' || strcmp(path + size - 2, "/.") == 0);)
        path[--size] = '\0';
    return path;
}

// Whatever goes wrong here shows when the folder is opened.
static int make_folders(registry_t *self) {
    if (mkdir(self->path, S_IRWXU) == 0 || errno != ENOENT)
        return errno;
    for (const char *slash = self->path; (slash = strchr(slash + 1, '/'));)
        mkdir(arena_string(&self->arena, (text_t){self->path, (size_t)(slash - self->path)}), S_IRWXU);
    return mkdir(self->path, S_IRWXU) == 0 ? 0 : errno;
}

// `path` is "." or a whole one.
static DIR *read_folder(const registry_t *self, const char *path) {
    int descriptor = openat(self->folder, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder && descriptor >= 0)
        close(descriptor);
    return folder;
}

static bool is_empty(const registry_t *self) {
    DIR *folder = read_folder(self, ".");
    if (!folder)
        return false;
    size_t count = 0;
    for (const struct dirent *file; (file = readdir(folder));)
        count += strcmp(file->d_name, ".") != 0 && strcmp(file->d_name, "..") != 0;
    closedir(folder);
    return count == 0;
}

static bool check_privacy(registry_t *self, bool create, tocsin_error_t *err) {
    struct stat status;
    if (fstat(self->folder, &status) != 0)
        return tocsin_error_system(err, "cannot examine it");
    if (status.st_uid != geteuid())
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "it belongs to another user (uid %u)", (unsigned)status.st_uid);
    if (!(status.st_mode & (S_IRWXG | S_IRWXO)))
        return true;
    // An empty one was made for this. Closing any other could lock its other users out.
    if (!(status.st_mode & S_ISVTX) && is_empty(self) && (!create || fchmod(self->folder, S_IRWXU) == 0))
        return true;
    return tocsin_error_set(err, TOCSIN_ERROR_RUN, "other users have access to it (its mode is %04o, and must be 0700)",
                            (unsigned)status.st_mode & ALLPERMS);
}

static bool open_folder(registry_t *self, bool create, tocsin_error_t *err) {
    int why_missing = create ? make_folders(self) : 0;
    self->folder = open(self->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (self->folder >= 0)
        return check_privacy(self, create, err);
    int cause = errno == ENOENT ? why_missing : errno;
    if (cause == 0 && !create)
        return true;
    struct stat status;
    bool is_link = lstat(self->path, &status) == 0 && S_ISLNK(status.st_mode);
    return tocsin_error_set(err, TOCSIN_ERROR_RUN, "%s", is_link ? "it is a symbolic link" : strerror(cause));
}

bool registry_open(registry_t *self, bool create, tocsin_error_t *err) {
    *self = (registry_t){.folder = -1, .lock = -1};
    self->path = choose_path(&self->arena);
    self->lists_services = !create && !variable("TOCSIN_RUNTIME_DIR") && strcmp(self->path, REGISTRY_SERVICES) != 0;
    return open_folder(self, create, err) || tocsin_error_wrap(err, "cannot use the runtime folder %s", self->path);
}

void registry_close(registry_t *self) {
    registry_withdraw(self);
    if (self->folder >= 0)
        close(self->folder);
    self->folder = -1;
    arena_free(&self->arena);
}

static const char *file_name(registry_t *self, const char *stem, const char *suffix) {
    return arena_printf(&self->arena, "%s%s", stem, suffix);
}

const char *registry_endpoint(registry_t *self, const char *stem) {
    const char *name = file_name(self, stem, SOCKET_SUFFIX);
    if (name[0] == '/')
        return arena_printf(&self->arena, "ipc://%s", name);
    // A socket's path has about a hundred bytes, and libzmq gives '@' and '*' meanings at the start of one.
    if (self->path[0] == '/' && strlen(self->path) + 1 + strlen(name) < sizeof(((struct sockaddr_un *)0)->sun_path))
        return arena_printf(&self->arena, "ipc://%s/%s", self->path, name);
    return arena_printf(&self->arena, "ipc:///proc/self/fd/%d/%s", self->folder, name);
}

static void remove_entry(registry_t *self, const char *stem) {
    unlinkat(self->folder, file_name(self, stem, SOCKET_SUFFIX), 0);
    unlinkat(self->folder, file_name(self, stem, LOCK_SUFFIX), 0);
}

// A job holds a write lock. Readers ask for a read lock, so that one of them cannot be taken for a job by another.
static bool try_lock(int descriptor, short type) {
    return fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = type, .l_whence = SEEK_SET}) == 0;
}

static bool parse_file_name(registry_t *self, const char *path, registry_entry_t *entry) {
    const char *name = basename(path);
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
        return false;
    char *rest = NULL;
    entry->pid = strtoll(name + strlen(PREFIX), &rest, 10);
    if (entry->pid <= 0 || *rest != '-')
        return false;
    rest += 1 + strspn(rest + 1, "0123456789abcdef");
    entry->stem = arena_string(&self->arena, (text_t){path, (size_t)(rest - path)});
    return strcmp(rest, LOCK_SUFFIX) == 0;
}

// False unless it is a running job's.
static bool read_entry(registry_t *self, const char *name, registry_entry_t *entry) {
    if (!parse_file_name(self, name, entry))
        return false;
    int descriptor = openat(self->folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    char job[JOB_NAME_MAX + 1];
    ssize_t size = 0;
    if (try_lock(descriptor, F_RDLCK))
        remove_entry(self, entry->stem);
    else
        size = read(descriptor, job, sizeof(job));
    close(descriptor);
    if (size <= 0 || job[size - 1] != '\n')
        return false;
    entry->job = arena_string(&self->arena, (text_t){job, (size_t)size - 1});
    return true;
}

static int compare_entries(const void *left_p, const void *right_p) {
    const registry_entry_t *left = left_p;
    const registry_entry_t *right = right_p;
    int order = strcmp(left->job, right->job);
    return order ? order : (left->pid > right->pid) - (left->pid < right->pid);
}

// `prefix` is empty for the registry's own folder. Returns the new count.
static size_t add_entries(registry_t *self, DIR *folder, const char *prefix, registry_entry_t **entries_p,
                          size_t count) {
    if (!folder)
        return count;
    for (const struct dirent *file; (file = readdir(folder));) {
        registry_entry_t entry;
        if (!read_entry(self, file_name(self, prefix, file->d_name), &entry))
            continue;
        *entries_p = arena_grow(&self->arena, *entries_p, count, sizeof(entry));
        (*entries_p)[count++] = entry;
    }
    closedir(folder);
    return count;
}

size_t registry_list(registry_t *self, registry_entry_t **entries_p) {
    *entries_p = NULL;
    size_t count = add_entries(self, read_folder(self, "."), "", entries_p, 0);
    // Only root can have made this folder, so it is trusted whoever owns it.
    if (self->lists_services)
        count = add_entries(self, read_folder(self, REGISTRY_SERVICES), REGISTRY_SERVICES "/", entries_p, count);
    if (count)
        qsort(*entries_p, count, sizeof(**entries_p), compare_entries);
    return count;
}

bool registry_hides_services(const registry_t *self) {
    return self->lists_services && access(REGISTRY_SERVICES, R_OK) != 0 && errno == EACCES;
}

bool registry_claim(registry_t *self, tocsin_error_t *err) {
    registry_entry_t *swept = NULL;
    registry_list(self, &swept);
    // A sweep can come between making the file and locking it.
    for (int attempt = 0; attempt < CLAIM_ATTEMPTS; attempt++) {
        self->stem = arena_printf(&self->arena, PREFIX "%d-%" PRIx64, (int)getpid(),
                                  (uint64_t)(clock_read(CLOCK_REALTIME) + attempt));
        self->lock = openat(self->folder, file_name(self, self->stem, LOCK_SUFFIX),
                            O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
        if (self->lock < 0 && errno != EEXIST)
            break;
        struct stat status;
        if (self->lock >= 0 && try_lock(self->lock, F_WRLCK) && fstat(self->lock, &status) == 0 && status.st_nlink > 0)
            return true;
        registry_withdraw(self);
    }
    return tocsin_error_system(err, "cannot make a lock file in the runtime folder %s", self->path);
}

bool registry_publish(registry_t *self, const char *job, tocsin_error_t *err) {
    text_t line = text_of(arena_printf(&self->arena, "%.*s\n", JOB_NAME_MAX, job));
    errno = ENOSPC; // What a short write means.
    return write(self->lock, line.data, line.size) == (ssize_t)line.size ||
           tocsin_error_system(err, "cannot write a lock file in the runtime folder %s", self->path);
}

void registry_withdraw(registry_t *self) {
    if (self->lock < 0)
        return;
    remove_entry(self, self->stem);
    close(self->lock);
    self->lock = -1;
}
