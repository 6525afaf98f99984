#include "operators/app/app.h"

#include "runtime/time/clock.h"
#include "tools/lib/call.h"
#include "tools/lib/embedded.h"

tocsin_code_t tocsin_input(tocsin_job_t *job, const char *source, tocsin_input_t **input) {
    if (input)
        *input = NULL;
    if (!job || !source || !input)
        return call_fail_for_null(__func__);
    if ((*input = app_find_inlet(&job->extensions, source)))
        return TOCSIN_OK;
    if (!atomic_load(&job->is_started))
        return call_fail(TOCSIN_ERROR_USAGE, "tocsin_input needs a job that has been started");
    return call_fail(TOCSIN_ERROR_USAGE, "the job has opened no app source named '%s'", source);
}

const tocsin_column_t *tocsin_input_columns(const tocsin_input_t *input, size_t *count) {
    size_t found = 0;
    const tocsin_column_t *columns = input ? inlet_columns(input, &found) : NULL;
    if (count)
        *count = found;
    return columns;
}

static tocsin_code_t push(tocsin_input_t *input, inlet_offer_t offer, int timeout_ms, int64_t *position) {
    tocsin_error_t err;
    offer.position = position ? *position : 0;
    if (!inlet_push(input, &offer, timeout_ms * MILLISECOND, &err))
        return call_fail(err.code, "the push was refused: %s", err.message);
    if (position)
        *position = offer.position;
    return TOCSIN_OK;
}

tocsin_code_t tocsin_push(tocsin_input_t *input, const tocsin_value_t *values, size_t count, int timeout_ms,
                          int64_t *position) {
    if (!input)
        return call_fail_for_null(__func__);
    return push(input, (inlet_offer_t){.values = values, .size = count}, timeout_ms, position);
}

tocsin_code_t tocsin_push_text(tocsin_input_t *input, const char *text, size_t size, int timeout_ms,
                               int64_t *position) {
    if (!input)
        return call_fail_for_null(__func__);
    return push(input, (inlet_offer_t){.is_text = true, .text = text, .size = size}, timeout_ms, position);
}

tocsin_code_t tocsin_input_end(tocsin_input_t *input) {
    if (!input)
        return call_fail_for_null(__func__);
    inlet_end(input);
    return TOCSIN_OK;
}

int64_t tocsin_input_durable(tocsin_input_t *input, int64_t wanted, int timeout_ms) {
    return input ? inlet_await_durable(input, wanted, timeout_ms * MILLISECOND) : 0;
}

tocsin_code_t tocsin_setup_sink(tocsin_setup_t *setup, const char *sink, tocsin_row_fn *on_row,
                                tocsin_epoch_fn *on_epoch, void *context) {
    tocsin_code_t code = setup_check_open(setup, __func__);
    if (code != TOCSIN_OK)
        return code;
    if (!sink || !on_row)
        return call_fail_for_null(__func__);
    app_callbacks_t callbacks = {on_row, on_epoch, context};
    extensions_t *extensions = &setup->extensions;
    if (!extensions_add(extensions, EXTENSION_SINK, sink, arena_copy(&extensions->arena, &callbacks, sizeof callbacks)))
        return call_fail(TOCSIN_ERROR_USAGE, "the sink '%s' has callbacks already", sink);
    return TOCSIN_OK;
}
