#include "config/unsupported.h"

#include "runtime/memory.h"

#include <string.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define INPUT_FORMATS NAMES("parquet")

static const struct {
    const char *place;
    const char *const *names;
} reserved[] = {
    {"sources.format", INPUT_FORMATS},
    {"tables.format", INPUT_FORMATS},
    {"sinks.format", NAMES("parquet", "delta")},
};

bool unsupported_lists(const char *place, const char *name) {
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        for (const char *const *listed = reserved[i].names; *listed; listed++)
            if (strcmp(reserved[i].place, place) == 0 && strcmp(*listed, name) == 0)
                return true;
    return false;
}
