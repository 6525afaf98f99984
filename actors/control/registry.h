// The runtime folder, where each running job has a control socket and a lock file. The kernel drops the lock however
// the job dies, so a file that is not locked is stale, and whoever finds it removes it.
#pragma once

#include "runtime/arena.h"

#include <stdint.h>

// The runtime folder of tocsin@.service.
#define REGISTRY_SERVICES "/run/tocsin"

typedef struct {
    arena_t arena;
    const char *path;
    int folder;       // -1 if there is none yet.
    int lock;         // Of this process's own entry, or -1.
    const char *stem; // Of that entry's files.
    bool lists_services;
} registry_t;

typedef struct {
    const char *job;
    int64_t pid;
    const char *stem; // A whole path, if it is not in the registry's own folder.
} registry_entry_t;

// Fails unless the folder is this user's alone. Without `create`, a missing one has no jobs. Close it after a failure
// too.
bool registry_open(registry_t *self, bool create, tocsin_error_t *err);
// Withdraws its own entry, if it has one.
void registry_close(registry_t *self);
// The ZeroMQ endpoint of an entry. It is good while the registry is open.
const char *registry_endpoint(registry_t *self, const char *stem);
// The running jobs, by name and then pid, in the registry's arena. Without `create`, and unless $TOCSIN_RUNTIME_DIR
// names the folder, they include the services that this user may see.
size_t registry_list(registry_t *self, registry_entry_t **entries_p);
// Whether services would be listed, were this user allowed to see them.
bool registry_hides_services(const registry_t *self);

// Makes an entry of its own, which is not listed until it is published.
bool registry_claim(registry_t *self, tocsin_error_t *err);
bool registry_publish(registry_t *self, const char *job, tocsin_error_t *err);
void registry_withdraw(registry_t *self);
