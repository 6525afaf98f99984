// The keys of the job as a whole: those at the top of the file, and the sections that are not nodes.
#pragma once

#include "config/keys.h"
#include "config/topology.h"

typedef struct {
    const char *name;
    const char *help;
    const option_t *options;
    // Optional: a section with none is left for the command that uses it, which finds it in the document's root.
    void (*read)(topology_t *topology, toml_t *value);
} job_section_t;

// Ends with a zeroed entry.
extern const job_section_t job_sections[];

void job_keys_describe(keys_t *keys);
// Sets the plan's own fields from the top-level keys that have not been read as sections.
void job_keys_read(topology_t *topology);
// The file's stem, with '_' for each byte that a name cannot have.
const char *job_name_from_path(arena_t *arena, const char *path);
