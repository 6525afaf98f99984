#include "operators/lake/sink/spools.h"

#include "operators/lake/sink/sink.h"
#include "runtime/log.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>
#include <xxhash.h>

#define PREFIX "spool-"

// A node's name need not be a valid file name.
const char *spools_name(const host_t *host, const char *sink, arena_t *arena) {
    if (!host->store || !host_folder(host))
        return NULL;
    return arena_printf(arena, "%s/" PREFIX "%016" PRIx64, host_folder(host),
                        (uint64_t)XXH3_64bits(sink, strlen(sink)));
}

int spools_hold(const char *spool) {
    int descriptor = open(spool, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor >= 0)
        flock(descriptor, LOCK_SH | LOCK_NB);
    return descriptor;
}

static bool has_sink(const host_t *host, const char *spool, arena_t *arena) {
    for (size_t i = 0; i < host->plan->node_count; i++) {
        const plan_node_t *node = host->plan->nodes[i];
        const char *own = node->op == &lake_sink_operator ? spools_name(host, node->owner, arena) : NULL;
        if (own && strcmp(own, spool) == 0)
            return true;
    }
    return false;
}

// One that is held belongs to a sink that a reload has yet to close.
static bool has_idle_rows(const char *spool) {
    DIR *names = opendir(spool);
    if (!names)
        return false;
    bool has_rows = false;
    for (const struct dirent *entry; !has_rows && (entry = readdir(names));)
        has_rows = entry->d_name[0] != '.';
    has_rows = has_rows && flock(dirfd(names), LOCK_EX | LOCK_NB) == 0;
    closedir(names);
    return has_rows;
}

void spools_report_strays(const host_t *host, const char *sink) {
    DIR *names = opendir(host_folder(host));
    if (!names)
        return;
    arena_t arena = {0};
    for (const struct dirent *entry; (entry = readdir(names));) {
        const char *path = arena_printf(&arena, "%s/%s", host_folder(host), entry->d_name);
        if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) == 0 && !has_sink(host, path, &arena) && has_idle_rows(path))
            log_write(LOG_LEVEL_WARNING, sink,
                      "%s holds rows of a sink that was renamed or removed; to publish them, run once with a sink of "
                      "the old name",
                      path);
    }
    closedir(names);
    arena_free(&arena);
}
