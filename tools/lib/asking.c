// What a caller asks of a running job.
#include "actors/control/stats.h"
#include "operators/app/app.h"
#include "runtime/memory.h"
#include "tools/lib/call.h"
#include "tools/lib/embedded.h"
#include "tools/lib/view.h"

static char *give_away(buffer_t *text) {
    buffer_append_char(text, '\0');
    return text->data;
}

static void take_epoch(errand_t *errand, text_t item) {
    arena_t arena = {0};
    const stats_t *stats = stats_unpack(&(unpacker_t){.rest = item}, &arena);
    pack_integer(&errand->result, stats ? stats->epoch : 0);
    arena_free(&arena);
}

// A source tells the program of a commit a little later, so this does it for the pushes that it knows to be covered.
static bool checkpoint_pushes(tocsin_job_t *job, int64_t deadline, buffer_t *result, tocsin_error_t *err) {
    arena_t arena = {0};
    size_t count = 0;
    app_mark_t *marks = job->topology->plan->checkpoint_dir ? app_mark_inlets(&job->extensions, &arena, &count) : NULL;
    bool are_read = true;
    for (size_t i = 0; are_read && i < count; i++)
        are_read = inlet_await_read(marks[i].inlet, marks[i].position, deadline);
    bool ok = errand_run(job, (errand_t){.name = "checkpoint", .take = take_epoch}, deadline, result, err) &&
              (are_read || tocsin_error_set(err, TOCSIN_ERROR_TIMEOUT, "the checkpoint does not cover every push"));
    for (size_t i = 0; ok && i < count; i++)
        inlet_set_durable(marks[i].inlet, marks[i].position);
    arena_free(&arena);
    return ok;
}

tocsin_code_t tocsin_checkpoint(tocsin_job_t *job, int timeout_ms, uint64_t *number) {
    tocsin_code_t code = embedded_check_waitable(job, __func__);
    if (code != TOCSIN_OK)
        return code;
    tocsin_error_t err;
    buffer_t result = {0};
    if (!checkpoint_pushes(job, embedded_deadline(timeout_ms), &result, &err))
        code = call_fail_with(&err);
    else if (number)
        *number = (uint64_t)unpack_integer(&(unpacker_t){.rest = buffer_text(&result)});
    buffer_free(&result);
    return code;
}

static void take_line(errand_t *errand, text_t item) {
    if (item.size && item.data[0] == VIEW_NOTE) {
        log_write(LOG_LEVEL_WARNING, NULL, "tocsin_state: %.*s", TEXT_ARGS(text_after(item, 1)));
    } else {
        buffer_append_text(&errand->result, item);
        buffer_append_char(&errand->result, '\n');
    }
}

tocsin_code_t tocsin_state(tocsin_job_t *job, const char *node, const char *where, int64_t limit, char **rows) {
    if (rows)
        *rows = NULL;
    if (!node || !rows)
        return call_fail_for_null(__func__);
    tocsin_code_t code = embedded_check_waitable(job, __func__);
    if (code != TOCSIN_OK)
        return code;
    if (limit < 0)
        return call_fail(TOCSIN_ERROR_USAGE, "the limit is negative; 0 stands for none");
    tocsin_error_t err;
    buffer_t result;
    errand_t wish = {.name = "state", .take = take_line};
    view_request_pack(&(view_request_t){.node = node, .where = where, .limit = limit}, &wish.arguments);
    if (!errand_run(job, wish, TIME_NEVER, &result, &err))
        return call_fail_with(&err);
    *rows = give_away(&result);
    return TOCSIN_OK;
}

tocsin_code_t tocsin_stats(tocsin_job_t *job, char **json) {
    if (!json)
        return call_fail_for_null(__func__);
    *json = NULL;
    tocsin_code_t code = embedded_check_waitable(job, __func__);
    if (code != TOCSIN_OK)
        return code;
    tocsin_error_t err;
    buffer_t result = {0};
    if (!errand_run(job, (errand_t){0}, TIME_NEVER, &result, &err)) {
        if (!job->last_stats.size)
            return call_fail_with(&err);
        buffer_append_text(&result, buffer_text(&job->last_stats));
    }
    *json = give_away(&result);
    return TOCSIN_OK;
}

static tocsin_code_t await_reload(tocsin_job_t *job, const reload_ticket_t *ticket) {
    pthread_mutex_lock(&job->lock);
    while (!reload_ticket_outcome(ticket) && !atomic_load(&job->has_ended))
        embedded_await(job, TIME_NEVER);
    pthread_mutex_unlock(&job->lock);
    const reload_outcome_t *outcome = reload_ticket_outcome(ticket);
    if (!outcome)
        return call_fail(TOCSIN_ERROR_RUN, "not reloaded: the job has ended");
    if (outcome->err.code == TOCSIN_OK)
        return TOCSIN_OK;
    return call_fail(outcome->err.code, "%.*s%s", TEXT_ARGS(buffer_text(&outcome->findings)), outcome->err.message);
}

tocsin_code_t tocsin_reload(tocsin_job_t *job, const char *text) {
    tocsin_code_t code = embedded_check_waitable(job, __func__);
    if (code != TOCSIN_OK)
        return code;
    if (atomic_load(&job->has_ended))
        return call_fail(TOCSIN_ERROR_RUN, "not reloaded: the job has ended");
    reload_ticket_t *ticket = reload_ticket_new();
    ticket->reset = embedded_take_reset(job, &ticket->arena);
    ticket->text = text ? arena_string(&ticket->arena, text_of(text)) : NULL;
    tocsin_error_t err;
    code = reload_desk_bring(job->desk, ticket, &err) ? await_reload(job, ticket) : call_fail_with(&err);
    reload_ticket_release(ticket);
    return code;
}
