#include "operators/sources/listing.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>

listed_t listed_of(const char *path, const struct stat *status) {
    uint64_t modified_ns = (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
    return (listed_t){
        path, status->st_dev, status->st_ino, status->st_size, !S_ISREG(status->st_mode), (int64_t)modified_ns};
}

void listing_append(listing_t *self, const char *path, const struct stat *status, arena_t *arena) {
    self->files = arena_grow(arena, self->files, self->count, sizeof *self->files);
    self->files[self->count++] = listed_of(arena_string(arena, text_of(path)), status);
}

static bool add_if_regular(listing_t *self, const char *path, arena_t *arena, tocsin_error_t *err) {
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT || tocsin_error_system(err, "cannot read %s", path);
    if (S_ISREG(status.st_mode))
        listing_append(self, path, &status, arena);
    return true;
}

static bool add_folder(listing_t *self, const char *path, arena_t *arena, tocsin_error_t *err) {
    DIR *folder = opendir(path);
    if (!folder)
        return tocsin_error_system(err, "cannot list %s", path);
    const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            ok = add_if_regular(self, arena_printf(arena, "%s%s%s", path, slash, entry->d_name), arena, err);
    closedir(folder);
    return ok;
}

// A folder that cannot be listed may hold matches, so it is not passed over in silence.
static int stops_glob(const char *path, int error) {
    (void)path;
    return error != ENOENT && error != ENOTDIR;
}

static bool add_matches(listing_t *self, const char *pattern, arena_t *arena, tocsin_error_t *err) {
    glob_t matches = {0};
    int result = glob(pattern, GLOB_NOSORT, stops_glob, &matches);
    bool ok = result == 0 || result == GLOB_NOMATCH || tocsin_error_system(err, "cannot list %s", pattern);
    for (size_t index = 0; ok && index < matches.gl_pathc; index++)
        ok = add_if_regular(self, matches.gl_pathv[index], arena, err);
    globfree(&matches);
    return ok && (self->count || tocsin_error_set(err, TOCSIN_ERROR_RUN, "no file matches %s", pattern));
}

static int compare_paths(const void *left, const void *right) {
    return strcmp(((const listed_t *)left)->path, ((const listed_t *)right)->path);
}

static int compare_identities(const void *left_p, const void *right_p) {
    const listed_t *left = left_p, *right = right_p;
    if (left->device != right->device)
        return left->device < right->device ? -1 : 1;
    if (left->inode != right->inode)
        return left->inode < right->inode ? -1 : 1;
    return compare_paths(left, right);
}

void listing_sort(listing_t *self) {
    if (self->count < 2)
        return;
    qsort(self->files, self->count, sizeof *self->files, compare_identities);
    size_t kept = 1;
    for (size_t index = 1; index < self->count; index++) {
        const listed_t *file = &self->files[index], *last = &self->files[kept - 1];
        if (file->device != last->device || file->inode != last->inode)
            self->files[kept++] = *file;
    }
    self->count = kept;
    qsort(self->files, self->count, sizeof *self->files, compare_paths);
}

bool listing_find(listing_t *self, const char *path, arena_t *arena, tocsin_error_t *err) {
    *self = (listing_t){0};
    struct stat status;
    bool ok = true;
    if (stat(path, &status) != 0)
        ok = strpbrk(path, "*?[") ? add_matches(self, path, arena, err)
                                  : tocsin_error_system(err, "cannot read %s", path);
    else if (S_ISDIR(status.st_mode))
        ok = add_folder(self, path, arena, err);
    else
        listing_append(self, path, &status, arena);
    if (ok)
        listing_sort(self);
    return ok;
}
