#include "runtime/crash_point.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static const char *wanted;

void crash_point_arm(void) {
    wanted = getenv("TOCSIN_CRASH_AT");
}

void crash_point(const char *name) {
    static atomic_long visits;
    size_t size = strlen(name);
    if (wanted && strncmp(wanted, name, size) == 0 && wanted[size] == ':' &&
        atomic_fetch_add(&visits, 1) + 1 == strtol(wanted + size + 1, NULL, 10))
        raise(SIGKILL);
}
