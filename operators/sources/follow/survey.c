#include "operators/sources/follow/survey.h"

#include "runtime/time/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { LINK_LIMIT = 40 };

static int64_t time_of(struct statx_timestamp stamp) {
    int64_t seconds = time_max(0, time_min(stamp.tv_sec, INT64_MAX / SECOND - 1));
    return seconds * SECOND + stamp.tv_nsec / 1000;
}

bool file_facts_read(file_facts_t *self, int descriptor, const char *path) {
    struct statx status;
    if (statx(descriptor, path, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &status) != 0 ||
        !S_ISREG(status.stx_mode))
        return false;
    *self = (file_facts_t){.device = makedev(status.stx_dev_major, status.stx_dev_minor),
                           .inode = status.stx_ino,
                           .size = (int64_t)status.stx_size,
                           .modified_at = time_of(status.stx_mtime),
                           .changed_at = time_of(status.stx_ctime),
                           .born_at = status.stx_mask & STATX_BTIME ? time_of(status.stx_btime) : 0};
    return true;
}

// A place that the walk has reached.
typedef struct {
    const char *path; // With no symbolic link in it. NULL if there is nothing there.
    bool is_folder;
} place_t;

static const char *join(survey_t *self, const char *folder, const char *name) {
    bool needs_slash = *folder && folder[strlen(folder) - 1] != '/';
    return arena_printf(&self->arena, "%s%s%s", folder, needs_slash ? "/" : "", name);
}

static void note_problem(survey_t *self, const char *path) {
    if (errno != ENOENT && errno != ENOTDIR)
        tocsin_error_system(&self->problem, "cannot read %s", path);
}

// Takes the first name off a path. NULL at its end.
static const char *next_name(survey_t *self, const char **rest_p) {
    const char *start = *rest_p + strspn(*rest_p, "/");
    size_t size = strcspn(start, "/");
    *rest_p = start + size + strspn(start + size, "/");
    return size ? arena_string(&self->arena, (text_t){start, size}) : NULL;
}

static place_t enter(survey_t *self, const char *folder, const char *name, int *links_p);

static place_t follow_link(survey_t *self, const char *folder, const char *link, int *links_p) {
    char *target = arena_alloc(&self->arena, PATH_MAX);
    ssize_t size = ++*links_p > LINK_LIMIT ? -1 : readlink(link, target, PATH_MAX - 1);
    if (size <= 0)
        return (place_t){0};
    target[size] = '\0';
    place_t place = {target[0] == '/' ? "/" : folder, true};
    const char *rest = target;
    for (const char *name; place.path && (name = next_name(self, &rest));)
        place = enter(self, place.path, name, links_p);
    return place;
}

static place_t enter(survey_t *self, const char *folder, const char *name, int *links_p) {
    if (strcmp(name, ".") == 0)
        return (place_t){folder, true};
    const char *path = join(self, folder, name);
    struct stat status;
    watcher_add(self->watcher, path, WATCH_PLACE, NULL);
    // A folder says itself when it goes, so that the traffic in one such as /tmp wakes nobody.
    if (!self->is_wary && lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return (place_t){path, true};
    watcher_add(self->watcher, folder, WATCH_ENTRIES, NULL);
    if (lstat(path, &status) != 0) {
        note_problem(self, path);
        return (place_t){0};
    }
    return S_ISLNK(status.st_mode) ? follow_link(self, folder, path, links_p)
                                   : (place_t){path, S_ISDIR(status.st_mode)};
}

static void add(survey_t *self, const char *path, const char *label) {
    sighting_t file = {.path = path, .label = label};
    if (!file_facts_read(&file.facts, AT_FDCWD, path))
        return;
    self->files = arena_grow(&self->arena, self->files, self->count, sizeof *self->files);
    self->files[self->count++] = file;
}

static DIR *open_folder(survey_t *self, const char *path) {
    watcher_add(self->watcher, path, WATCH_ENTRIES, NULL);
    DIR *folder = opendir(path);
    if (!folder)
        note_problem(self, path);
    return folder;
}

// `rest` is what remains of the source's path. If that had no pattern and leads to a folder, it means the files there.
static void walk(survey_t *self, place_t place, const char *label, const char *rest, bool has_matched) {
    if (!place.path)
        return;
    const char *name = next_name(self, &rest);
    if (!place.is_folder && !name)
        add(self, place.path, label);
    if (!place.is_folder || (!name && has_matched))
        return;
    struct stat status;
    if (name && (!strpbrk(name, "*?[") || lstat(join(self, place.path, name), &status) == 0)) {
        walk(self, enter(self, place.path, name, &(int){0}), join(self, label, name), rest, has_matched);
        return;
    }
    DIR *folder = open_folder(self, place.path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *found = entry->d_name;
        if (fnmatch(name ? name : "*", found, FNM_PERIOD) != 0 || !strcmp(found, ".") || !strcmp(found, ".."))
            continue;
        place_t next = entry->d_type == DT_REG ? (place_t){join(self, place.path, found), false}
                                               : enter(self, place.path, found, &(int){0});
        walk(self, next, join(self, label, found), rest, true);
    }
    closedir(folder);
}

static int compare_files(const void *left_p, const void *right_p) {
    const sighting_t *left = left_p, *right = right_p;
    if (left->facts.inode != right->facts.inode)
        return left->facts.inode < right->facts.inode ? -1 : 1;
    if (left->facts.device != right->facts.device)
        return left->facts.device < right->facts.device ? -1 : 1;
    return left->label && right->label ? strcmp(left->label, right->label) : !left->label - !right->label;
}

// The array keeps its room, which is enough for what arena_grow expects of a smaller count.
static void drop_other_names(survey_t *self) {
    if (self->count < 2)
        return;
    qsort(self->files, self->count, sizeof *self->files, compare_files);
    size_t kept = 1;
    for (size_t index = 1; index < self->count; index++) {
        const file_facts_t *file = &self->files[index].facts, *last = &self->files[kept - 1].facts;
        if (file->inode != last->inode || file->device != last->device)
            self->files[kept++] = self->files[index];
    }
    self->count = kept;
}

void survey_find(survey_t *self, const char *path) {
    // Whole paths are stored, so that the next run may start in another folder.
    char here[PATH_MAX];
    bool is_whole = path[0] == '/';
    if (is_whole || getcwd(here, sizeof here))
        walk(self, (place_t){is_whole ? "/" : here, true}, is_whole ? "/" : "", path, false);
    else
        tocsin_error_system(&self->problem, "cannot find the current folder");
    drop_other_names(self);
}

static int compare_strings(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void survey_add_neighbours(survey_t *self, const char **folders, size_t count) {
    qsort(folders, count, sizeof *folders, compare_strings);
    for (size_t index = 0; index < count; index++) {
        DIR *folder =
            index && strcmp(folders[index], folders[index - 1]) == 0 ? NULL : open_folder(self, folders[index]);
        if (!folder)
            continue;
        for (const struct dirent *entry; (entry = readdir(folder));)
            add(self, join(self, folders[index], entry->d_name), NULL);
        closedir(folder);
    }
    drop_other_names(self);
}

sighting_t *survey_lookup(const survey_t *self, uint64_t inode) {
    size_t low = 0, high = self->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (self->files[middle].facts.inode < inode)
            low = middle + 1;
        else
            high = middle;
    }
    return low < self->count && self->files[low].facts.inode == inode ? &self->files[low] : NULL;
}
