#include "config/topology.h"

#include "config/cluster_plan.h"
#include "config/identity.h"
#include "config/job_keys.h"
#include "config/overlap.h"
#include "operators/alerts/alert.h"
#include "runtime/memory.h"
#include "runtime/text/suggest.h"
#include "runtime/text/units.h"

#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>

// False if no section has that name.
static bool read_section(topology_t *self, const char *name, toml_t *value) {
    for (const node_kind_t *const *kind = node_kinds; *kind; kind++) {
        if (strcmp((*kind)->section, name) == 0) {
            nodes_declare(self, *kind, value);
            return true;
        }
    }
    for (const job_section_t *section = job_sections; section->name; section++) {
        if (strcmp(section->name, name) == 0) {
            if (section->read)
                section->read(self, value);
            return true;
        }
    }
    return false;
}

static const char *nearest_section(arena_t *arena, const char *typed, const char **list_p) {
    suggestion_t suggestion = {.typed = text_of(typed)};
    for (const node_kind_t *const *kind = node_kinds; *kind; kind++) {
        if (strcasecmp((*kind)->noun, typed) == 0)
            return (*kind)->section;
        suggestion_offer(&suggestion, (*kind)->section);
        *list_p = *list_p ? arena_printf(arena, "%s, %s", *list_p, (*kind)->section) : (*kind)->section;
    }
    for (const job_section_t *section = job_sections; section->name; section++) {
        suggestion_offer(&suggestion, section->name);
        *list_p = arena_printf(arena, "%s, %s", *list_p, section->name);
    }
    return suggestion.nearest;
}

static void refuse_section(topology_t *self, toml_t *value) {
    document_t *document = &self->document;
    const char *list = NULL;
    const char *nearest = nearest_section(&self->arena, value->key, &list);
    if (nearest)
        document_error(document, value->key_at, "unknown section '%s'; did you mean '%s'?", value->key, nearest);
    else
        document_error(document, value->key_at, "unknown section '%s'; the sections are: %s", value->key, list);
    if (nearest)
        read_section(self, nearest, value);
    else
        nodes_declare(self, NULL, value);
}

static bool is_section(const toml_t *value) {
    return value->kind == TOML_TABLE || (value->count && value->items[0].kind == TOML_TABLE);
}

static void build(topology_t *self) {
    document_t *document = &self->document;
    if (!document->root)
        return;
    self->plan = plan_new(&self->arena, "");
    self->plan->executor = &alert_executor;
    self->plan->extensions = self->extensions;
    if (self->hooks && self->hooks->prepare)
        self->hooks->prepare(self->hooks, self);
    for (size_t i = 0; i < document->root->count; i++) {
        toml_t *item = &document->root->items[i];
        item->is_read = item->is_read || read_section(self, item->key, item);
        if (!item->is_read && is_section(item)) {
            refuse_section(self, item);
            item->is_read = item->is_faulty = true;
        }
    }
    job_keys_read(self);
    nodes_define(self);
    overlap_check(self);
    if (!document->error_count && self->hooks && self->hooks->amend)
        self->hooks->amend(self->hooks, self);
    if (!document->error_count && !self->plan->node_count)
        document_error(document, DOCUMENT_NOWHERE, "there is nothing to run: a topology needs a [sources.NAME]");
    if (!document->error_count && self->plan->cluster)
        cluster_plan_cut(self);
    if (document->error_count)
        self->plan = NULL;
    else
        plan_finish(self->plan);
    if (self->plan && !self->hooks && !self->plan->cluster)
        identity_assign(self);
}

// It is made absolute, so that stored positions name the same files from wherever the job is started.
static const char *find_folder(const topology_origin_t *origin, arena_t *arena) {
    const char *folder = origin->folder ? origin->folder : ".";
    // A pipe, such as /dev/stdin, has no folder of its own.
    struct stat status;
    if (!origin->folder && origin->path && stat(origin->path, &status) == 0 && S_ISREG(status.st_mode))
        folder = dirname(arena_string(arena, text_of(origin->path)));
    char *absolute = realpath(folder, NULL);
    folder = arena_string(arena, text_of(absolute ? absolute : folder));
    free(absolute);
    return folder;
}

topology_t *topology_new(const topology_origin_t *origin) {
    topology_t *self = memory_zalloc(1, sizeof *self);
    self->hooks = origin->hooks;
    self->extensions = origin->extensions;
    self->document = (document_t){.arena = &self->arena,
                                  .name = arena_string(&self->arena, text_of(origin->name)),
                                  .folder = find_folder(origin, &self->arena)};
    if (origin->path)
        document_read(&self->document, origin->path);
    else if (origin->text.size > DOCUMENT_MAX_SIZE)
        document_error(&self->document, DOCUMENT_NOWHERE, "the topology is larger than %s",
                       size_label(DOCUMENT_MAX_SIZE).text);
    else
        document_parse(&self->document, origin->text);
    build(self);
    return self;
}

topology_t *topology_load(const char *path, const topology_hooks_t *hooks) {
    return topology_new(&(topology_origin_t){.name = path, .path = path, .hooks = hooks});
}

topology_t *topology_parse(const char *name, text_t text, const topology_hooks_t *hooks) {
    return topology_new(&(topology_origin_t){.name = name, .text = text, .hooks = hooks});
}

void topology_destroy(topology_t **self_p) {
    if (!*self_p)
        return;
    arena_free(&(*self_p)->arena);
    free(*self_p);
    *self_p = NULL;
}
