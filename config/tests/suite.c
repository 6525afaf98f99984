#include "config/tests/suite.h"

#include "config/findings.h"
#include "runtime/memory.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".test.toml"

static size_t stem_size(const char *path, const char *suffix) {
    size_t size = strlen(path), tail = strlen(suffix);
    return size > tail && strcmp(path + size - tail, suffix) == 0 ? size - tail : size;
}

const char *suite_topology_path(arena_t *arena, const char *path) {
    size_t stem = stem_size(path, SUFFIX);
    return path[stem] ? arena_printf(arena, "%.*s.toml", (int)stem, path) : path;
}

// NULL if there is no such file.
static const char *find_beside(const document_t *document) {
    const char *path =
        arena_printf(document->arena, "%.*s" SUFFIX, (int)stem_size(document->name, ".toml"), document->name);
    return access(path, F_OK) == 0 ? path : NULL;
}

static toml_t *find_tests(const document_t *document) {
    return document->root ? section_find(&(section_t){.table = document->root}, "tests") : NULL;
}

static bool define(const topology_hooks_t *hooks, node_t *node) {
    suite_t *self = (suite_t *)hooks;
    if (node->kind == &sink_kind)
        return stand_in_define_sink(node);
    if (node->kind != &source_kind && node->kind != &table_kind)
        return node->kind->define(node);
    feed_t *feed = node->kind == &source_kind ? feed_define_source(node) : feed_define_table(node, self->folder);
    if (feed) {
        self->feeds = arena_grow(node->plan->arena, self->feeds, self->feed_count, sizeof(feed_t *));
        self->feeds[self->feed_count++] = feed;
    }
    return feed != NULL;
}

static void read_beside(suite_t *self) {
    document_t *document = &self->beside;
    document_read(document, document->name);
    if (!document->root)
        return;
    for (size_t i = 0; i < document->root->count; i++) {
        toml_t *item = &document->root->items[i];
        if (strcmp(item->key, "tests") == 0)
            suite_read_tests(self, document, item);
        else
            document_error(document, item->key_at, "a file of tests holds only [[tests]], not '%s'", item->key);
    }
}

static void read_tests(const topology_hooks_t *hooks, topology_t *topology) {
    suite_t *self = (suite_t *)hooks;
    document_t *document = &topology->document;
    self->topology = topology;
    toml_t *own = find_tests(document);
    if (own)
        suite_read_tests(self, document, own);
    self->beside = (document_t){.arena = document->arena, .name = find_beside(document), .folder = document->folder};
    if (self->beside.name)
        read_beside(self);
}

static suite_t *suite_new(const char *folder) {
    suite_t *self = memory_zalloc(1, sizeof *self);
    self->hooks = (topology_hooks_t){.prepare = stand_in_isolate, .define = define, .amend = read_tests};
    self->folder = folder ? memory_strdup(folder) : NULL;
    return self;
}

suite_t *suite_load(const char *path, const char *folder) {
    suite_t *self = suite_new(folder);
    self->topology = topology_load(path, &self->hooks);
    return self;
}

suite_t *suite_find_faults(const topology_t *topology) {
    const document_t *document = &topology->document;
    if (!find_tests(document) && !find_beside(document))
        return NULL;
    suite_t *self = suite_new(NULL);
    // A pipe cannot be read again.
    struct stat status;
    bool is_file = stat(document->name, &status) == 0 && S_ISREG(status.st_mode);
    self->topology = is_file ? topology_load(document->name, &self->hooks)
                             : topology_parse(document->name, document->text, &self->hooks);
    if (suite_is_sound(self))
        suite_destroy(&self);
    return self;
}

void suite_destroy(suite_t **self_p) {
    if (!*self_p)
        return;
    topology_destroy(&(*self_p)->topology);
    free((*self_p)->folder);
    free(*self_p);
    *self_p = NULL;
}

bool suite_is_sound(const suite_t *self) {
    return self->topology->plan && !self->beside.error_count;
}

void suite_write_errors(const suite_t *self, buffer_t *out) {
    if (self->topology->document.error_count)
        findings_write(&self->topology->document, out);
    if (self->beside.error_count)
        findings_write(&self->beside, out);
}
