#include "tests/support/scratch.h"

#include "runtime/arena.h"
#include "runtime/buffer.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

static arena_t arena;
static char *folder;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void) {
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    arena_free(&arena);
}

const char *scratch_path(const char *name) {
    if (!folder) {
        const char *parent = getenv("TMPDIR");
        folder = arena_printf(&arena, "%s/tocsin-test-XXXXXX", parent ? parent : "/tmp");
        cr_assert_not_null(mkdtemp(folder));
        atexit(remove_folder);
    }
    return arena_printf(&arena, "%s/%s", folder, name);
}

const char *scratch_write(const char *name, text_t contents) {
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "w");
    bool written = file && fwrite(contents.data, 1, contents.size, file) == contents.size;
    cr_assert(file && fclose(file) == 0 && written, "cannot write %s", path);
    return path;
}

const char *scratch_read(const char *name) {
    FILE *file = fopen(scratch_path(name), "r");
    if (!file) {
        cr_assert_fail("cannot read %s", name);
        return "";
    }
    buffer_t contents = {0};
    while (!feof(file) && !ferror(file))
        contents.size += fread(buffer_reserve(&contents, BUFSIZ), 1, BUFSIZ, file);
    fclose(file);
    const char *copy = arena_string(&arena, buffer_text(&contents));
    buffer_free(&contents);
    return copy;
}
