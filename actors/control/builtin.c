// The requests that every job serves.
#include "actors/control/serving.h"
#include "actors/control/stats.h"

static void send_stats(request_t *request, void *unused) {
    (void)unused;
    buffer_t item = {0};
    stats_pack(request_take_stats(request), &item);
    request_send(request, buffer_text(&item));
    buffer_free(&item);
}

static void handle_stats(request_t *request, unpacker_t *arguments) {
    (void)arguments;
    send_stats(request, NULL);
}

static void handle_pause(request_t *request, unpacker_t *arguments) {
    (void)arguments;
    request_outlive_plan(request);
    request_order(request, ORDER_PAUSE);
    request_then(request, send_stats, NULL);
}

static void handle_resume(request_t *request, unpacker_t *arguments) {
    (void)arguments;
    request_outlive_plan(request);
    request_order(request, ORDER_RESUME);
    request_then(request, send_stats, NULL);
}

static void handle_checkpoint(request_t *request, unpacker_t *arguments) {
    (void)arguments;
    const plan_t *plan = request_plan(request);
    if (!request_is_durable(request))
        request_fail(request, TOCSIN_ERROR_RUN, "job '%s' keeps its state in memory only: set `dir` under [checkpoint]",
                     plan->name);
    request_outlive_plan(request);
    request_order(request, ORDER_CHECKPOINT);
    request_then(request, send_stats, NULL);
}

static void handle_stop(request_t *request, unpacker_t *arguments) {
    (void)arguments;
    request_outlive_plan(request);
    request_order(request, ORDER_STOP);
}

const request_kind_t requests_built_in[] = {
    {"stats", handle_stats},           {"pause", handle_pause}, {"resume", handle_resume},
    {"checkpoint", handle_checkpoint}, {"stop", handle_stop},   {0},
};
