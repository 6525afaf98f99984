#include "config/unsupported.h"

#include "runtime/memory.h"

#include <string.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define INPUT_FORMATS NAMES("parquet")

static const struct {
    const char *place;
    const char *const *names;
} reserved[] = {
    {"", NAMES("processors", "cluster", "metrics", "state", "spin")},
    {"sources", NAMES("follow", "start", "listen")},
    {"sources.type", NAMES("kafka", "udp", "http", "zmq")},
    {"sources.format", INPUT_FORMATS},
    {"tables", NAMES("reload")},
    {"tables.format", INPUT_FORMATS},
    {"sinks", NAMES("delivery", "max_queue", "stale_after", "bind", "socket")},
    {"sinks.type", NAMES("kafka", "zmq", "webhook", "alertmanager", "slack", "pagerduty", "exec")},
    {"sinks.format", NAMES("parquet", "delta")},
    {"sinks.delivery", NAMES("exactly-once")},
    {"command line", NAMES("ls", "top", "stats", "tap", "state", "alerts", "why", "silence", "pause", "resume",
                           "checkpoint", "reload", "stop", "savepoint", "--available-now", "--from-savepoint")},
};

bool unsupported_lists(const char *place, const char *name) {
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        for (const char *const *listed = reserved[i].names; *listed; listed++)
            if (strcmp(reserved[i].place, place) == 0 && strcmp(*listed, name) == 0)
                return true;
    return false;
}
