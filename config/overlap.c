#include "config/overlap.h"

#include "config/expand.h"
#include "operators/lake/source/lake.h"
#include "operators/sources/listing.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

typedef struct {
    node_t *node;
    const char *path;
    const char *real; // Without links, `.` or `..`, though it need not exist yet.
    bool exists;
    struct stat status;
    listing_t listing; // What a source would read now.
} place_t;

// Adds one name to a path that has no links. The root is "".
static const char *descend(arena_t *arena, const char *real, text_t name) {
    if (name.size == 0 || text_equal(name, TEXT(".")))
        return real;
    if (!text_equal(name, TEXT("..")))
        return arena_printf(arena, "%s/%.*s", real, TEXT_ARGS(name));
    const char *slash = strrchr(real, '/');
    return slash ? arena_string(arena, (text_t){real, (size_t)(slash - real)}) : real;
}

// As realpath, but a sink makes the folders and the file that are missing.
static const char *resolve(arena_t *arena, const char *rest) {
    const char *real = "";
    for (int links = 0; *rest;) {
        size_t size = strcspn(rest, "/");
        const char *next = descend(arena, real, (text_t){rest, size});
        rest += size + (rest[size] == '/');
        char target[PATH_MAX];
        ssize_t target_size = links < MAX_LINKS ? readlink(next, target, sizeof target) : -1;
        if (target_size <= 0) {
            real = next;
            continue;
        }
        links++;
        real = target[0] == '/' ? "" : real;
        rest = arena_printf(arena, "%.*s/%s", (int)target_size, target, rest);
    }
    return real;
}

// What such a name leads to depends on how the job is started, and not on the topology.
static bool names_a_descriptor(const char *path) {
    return fnmatch("/dev/std*", path, 0) == 0 || fnmatch("/dev/fd/*", path, 0) == 0 ||
           fnmatch("/proc/self/fd/*", path, 0) == 0;
}

// False unless the node is a file source or sink.
static bool locate(place_t *self, node_t *node, arena_t *arena) {
    if (node->state != NODE_DEFINED || !node->type || strcmp(node->type, "file") != 0)
        return false;
    const document_t *document = &node->topology->document;
    const toml_t *value = section_find(&node->section, "path");
    size_t at = 0;
    tocsin_error_t ignored; // A path that is bad has been reported, and one that is missing will be at the start.
    const char *path =
        value && value->kind == TOML_STRING ? expand_string(document, value->string.data, &at, &ignored) : NULL;
    if (!path)
        return false;
    path = document_path(document, path);
    *self = (place_t){.node = node, .path = path, .real = path};
    if (names_a_descriptor(path))
        return true;
    self->real = resolve(arena, path);
    self->exists = stat(path, &self->status) == 0;
    if (node->kind == &source_kind && !listing_find(&self->listing, path, arena, &ignored))
        self->listing.count = 0;
    return true;
}

static bool is_file(const place_t *self, uint64_t device, uint64_t inode) {
    return self->exists && self->status.st_dev == device && self->status.st_ino == inode;
}

static bool is_in_folder(const char *path, const char *folder) {
    size_t size = strlen(folder);
    return strncmp(path, folder, size) == 0 && path[size] == '/' && path[size + 1] != '.' &&
           !strchr(path + size + 1, '/');
}

static bool is_in_parquet_tree(const char *path, const place_t *source) {
    const reading_t *reading = ((const source_spec_t *)source->node->relation->node->config)->config->reading;
    size_t size = strlen(source->real);
    return reading && reading->format == &parquet_format && strncmp(path, source->real, size) == 0 &&
           path[size] == '/' && !strstr(path + size, "/.") && !strstr(path + size, "/_");
}

static bool would_read(const place_t *source, const place_t *sink) {
    // What is written to a terminal or /dev/null does not come back.
    if (sink->exists && S_ISCHR(sink->status.st_mode))
        return false;
    for (size_t i = 0; i < source->listing.count; i++)
        if (is_file(sink, source->listing.files[i].device, source->listing.files[i].inode))
            return true;
    if (strcmp(source->real, sink->real) == 0 || is_in_parquet_tree(sink->real, source))
        return true;
    // A folder or a glob gives only regular files.
    if (sink->exists && !S_ISREG(sink->status.st_mode))
        return false;
    return is_in_folder(sink->real, source->real) ||
           (!source->exists && (fnmatch(source->real, sink->real, FNM_PATHNAME | FNM_PERIOD) == 0 ||
                                fnmatch(source->path, sink->path, FNM_PATHNAME | FNM_PERIOD) == 0));
}

static bool is_shared(const place_t *first, const place_t *second) {
    return strcmp(first->real, "/dev/null") != 0 &&
           (strcmp(first->real, second->real) == 0 ||
            (second->exists && is_file(first, second->status.st_dev, second->status.st_ino)));
}

static void check_sink(const place_t *sink, const place_t *places, size_t count) {
    problems_t *problems = &sink->node->section.problems;
    for (const place_t *other = places; other < places + count; other++) {
        if (other->node->kind == &source_kind && would_read(other, sink)) {
            problems_error(problems, "path", PROBLEM_WHOLE,
                           "source '%s' reads this file, so the job would feed on its own output; write it elsewhere",
                           other->node->name);
            return;
        }
        // Each would repair the file after a crash by its own idea of a row, and a pipe takes rows in parts.
        if (other->node->kind == &sink_kind && other < sink && is_shared(other, sink)) {
            problems_error(problems, "path", PROBLEM_WHOLE,
                           "sink '%s' writes this file too, and two writers can tear each other's rows; use another "
                           "file, or one sink with a list in `from`",
                           other->node->name);
            return;
        }
    }
}

void overlap_check(topology_t *topology) {
    arena_t arena = {0};
    place_t *places = ARENA_NEW(&arena, place_t, topology->node_count + 1);
    size_t count = 0;
    for (size_t i = 0; i < topology->node_count; i++)
        count += topology->nodes[i]->kind == &sink_kind && locate(&places[count], topology->nodes[i], &arena);
    size_t sink_count = count;
    for (size_t i = 0; sink_count && i < topology->node_count; i++)
        count += topology->nodes[i]->kind == &source_kind && locate(&places[count], topology->nodes[i], &arena);
    for (size_t i = 0; i < sink_count; i++)
        check_sink(&places[i], places, count);
    arena_free(&arena);
}
