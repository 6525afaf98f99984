#include "tools/lib/setup.h"

#include "runtime/memory.h"
#include "tools/lib/call.h"

#include <stdlib.h>

tocsin_setup_t *tocsin_setup_new(void) {
    tocsin_setup_t *self = memory_zalloc(1, sizeof *self);
    atomic_store(&self->holders, 1);
    return self;
}

void tocsin_setup_destroy(tocsin_setup_t *setup) {
    if (!setup || atomic_fetch_sub(&setup->holders, 1) > 1)
        return;
    extensions_free(&setup->extensions);
    free(setup);
}

tocsin_setup_t *setup_hold(tocsin_setup_t *self) {
    if (!self)
        return tocsin_setup_new();
    atomic_store(&self->is_sealed, true);
    atomic_fetch_add(&self->holders, 1);
    return self;
}

tocsin_code_t setup_check_open(const tocsin_setup_t *self, const char *function) {
    if (!self)
        return call_fail_for_null(function);
    if (atomic_load(&self->is_sealed))
        return call_fail(TOCSIN_ERROR_USAGE, "%s cannot change a set-up that a job has been loaded from", function);
    return TOCSIN_OK;
}

tocsin_code_t tocsin_setup_log(tocsin_setup_t *setup, tocsin_log_level_t lowest, tocsin_log_fn *log, void *context) {
    tocsin_code_t code = setup_check_open(setup, __func__);
    if (code != TOCSIN_OK)
        return code;
    if ((unsigned)lowest > TOCSIN_LOG_ERROR)
        return call_fail(TOCSIN_ERROR_USAGE, "%d is not a log level", (int)lowest);
    setup->log = log;
    setup->log_context = context;
    setup->lowest_level = lowest;
    return TOCSIN_OK;
}

tocsin_code_t tocsin_setup_control(tocsin_setup_t *setup, int is_on) {
    tocsin_code_t code = setup_check_open(setup, __func__);
    if (code == TOCSIN_OK)
        setup->has_control = is_on;
    return code;
}
