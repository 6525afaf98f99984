#include "operators/processors/library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define REFUSE(err, ...) tocsin_error_set(err, TOCSIN_ERROR_USAGE, __VA_ARGS__)

enum { LARGEST_LIBRARY = 1 << 30 };

struct library {
    int copy;
    char name[64]; // Of the copy.
    void *handle;
};

static bool copy_file(library_t *self, int file, const char *label, tocsin_error_t *err) {
    struct stat status;
    struct statvfs mount;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode))
        return REFUSE(err, "it is not a file");
    if (status.st_size > LARGEST_LIBRARY)
        return REFUSE(err, "it is larger than 1 GiB");
    if (fstatvfs(file, &mount) == 0 && mount.f_flag & ST_NOEXEC)
        return REFUSE(err, "its file system is mounted noexec");
    ssize_t sent = (self->copy = memfd_create(label, MFD_CLOEXEC)) < 0 ? -1 : 1;
    for (off_t at = 0; sent > 0 && at < status.st_size;)
        sent = sendfile(self->copy, file, &at, (size_t)(status.st_size - at));
    return sent >= 0 || tocsin_error_system(err, "copying it to memory");
}

// The loader maps a file that is cut short, and the process then dies of SIGBUS. A linker writes the sections' table
// last.
static bool check_whole(int copy, tocsin_error_t *err) {
    ElfW(Ehdr) header;
    if (pread(copy, &header, sizeof header, 0) != sizeof header || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return REFUSE(err, "it is not a shared object; build one with cc -shared -fPIC");
    if (header.e_phentsize != sizeof(ElfW(Phdr)))
        return true;
    uint64_t size = (uint64_t)lseek(copy, 0, SEEK_END);
    bool is_whole = header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize <= size;
    for (size_t i = 0; is_whole && i < header.e_phnum; i++) {
        ElfW(Phdr) part;
        is_whole = pread(copy, &part, sizeof part, (off_t)(header.e_phoff + i * sizeof part)) == sizeof part &&
                   (part.p_type != PT_LOAD || part.p_offset + part.p_filesz <= size);
    }
    return is_whole || REFUSE(err, "it is cut short; is it still being written?");
}

// A debugger reads the name too, and to it "self" is another process.
static bool open_copy(library_t *self, tocsin_error_t *err) {
    char process[24] = "";
    if (readlink("/proc/self", process, sizeof process - 1) < 0)
        return tocsin_error_system(err, "it is loaded through /proc/self");
    snprintf(self->name, sizeof self->name, "/proc/%s/fd/%d", process, self->copy);
    if ((self->handle = dlopen(self->name, RTLD_NOW | RTLD_LOCAL)))
        return true;
    const char *why = dlerror();
    size_t size = strlen(self->name);
    return REFUSE(err, "%s", strncmp(why, self->name, size) == 0 && why[size] == ':' ? why + size + 2 : why);
}

// Some libraries, C++'s above all, never unload. The loader would give such a one to whoever next had its name, so its
// descriptor stays taken.
static void unload(void *object) {
    library_t *self = object;
    if (self->handle) {
        dlclose(self->handle);
        self->handle = dlopen(self->name, RTLD_NOW | RTLD_NOLOAD);
    }
    if (!self->handle && self->copy >= 0)
        close(self->copy);
}

library_t *library_load(const char *path, arena_t *arena, tocsin_error_t *err) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) {
        tocsin_error_system(err, "cannot load %s", path);
        return NULL;
    }
    library_t *self = ARENA_NEW(arena, library_t, 1);
    self->copy = -1;
    arena_defer(arena, unload, self);
    bool ok = copy_file(self, file, arena_printf(arena, "%.200s", basename(path)), err) &&
              check_whole(self->copy, err) && open_copy(self, err);
    close(file);
    return ok || tocsin_error_wrap(err, "cannot load %s", path) ? self : NULL;
}

const tocsin_processor_t *library_find(const library_t *self, const char *symbol, tocsin_error_t *err) {
    const void *code = dlsym(self->handle, symbol);
    if (!code) {
        REFUSE(err, "the library exports no '%s'; define `const tocsin_processor_t %s`, and not as static", symbol,
               symbol);
        return NULL;
    }
    const ElfW(Sym) *entry = NULL;
    bool is_data = dladdr1(code, &(Dl_info){0}, (void **)&entry, RTLD_DL_SYMENT) && entry &&
                   ELF64_ST_TYPE(entry->st_info) == STT_OBJECT;
    return processor_check_abi(code, is_data ? entry->st_size : 0, err) ||
                   tocsin_error_wrap(err, "cannot run '%s'", symbol)
               ? code
               : NULL;
}
