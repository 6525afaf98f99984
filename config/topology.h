// A topology's file to a finished plan. Loading opens no source, sink or checkpoint.
#pragma once

#include "config/node.h"
#include "runtime/extensions.h"

typedef struct topology_hooks topology_hooks_t;

// How a command changes what is loaded. Each member is optional.
struct topology_hooks {
    // Sees the parsed document first. A section that it marks as read is passed over.
    void (*prepare)(const topology_hooks_t *self, topology_t *topology);
    // Defines every node in place of `node->kind->define`, which it calls for those that it leaves alone. To replace
    // sources and sinks, see kinds/source.h and kinds/sink.h.
    bool (*define)(const topology_hooks_t *self, node_t *node);
    // What FROM 'path' stands for in `reader`'s SQL. NULL after reporting why.
    const relation_t *(*find_path)(const topology_hooks_t *self, node_t *reader, const char *path, problems_t *problems,
                                   const char *key, size_t offset);
    // The last chance to change a plan that has no errors, before it is finished.
    void (*amend)(const topology_hooks_t *self, topology_t *topology);
    bool is_batch; // See query_t.
};

struct topology {
    arena_t arena; // Holds all the rest.
    document_t document;
    plan_t *plan; // Finished; NULL if the document has errors.
    node_t **nodes;
    size_t node_count;

    const topology_hooks_t *hooks;
    extensions_t *extensions;      // NULL unless a program embeds the job.
    const relation_t *builtins[2]; // Those of `builtin_stream_names` that are read.
    bool lacks_names;              // Some nodes could not be declared, so no name is reported as missing.
};

typedef struct {
    const char *name; // What errors call the file.
    const char *path; // The file to read, or NULL for `text`.
    text_t text;
    const char *folder; // Where paths start. NULL: at the file's folder, or else the current one.
    const topology_hooks_t *hooks;
    extensions_t *extensions;
} topology_origin_t;

// These never return NULL: findings.h tells what is wrong. `hooks` may be NULL.
topology_t *topology_new(const topology_origin_t *origin);
topology_t *topology_load(const char *path, const topology_hooks_t *hooks);
// Paths start at the current folder, and `name` stands for the file's.
topology_t *topology_parse(const char *name, text_t text, const topology_hooks_t *hooks);
void topology_destroy(topology_t **self_p);
