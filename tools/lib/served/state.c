// The job's side of `state`: each instance of the step walks its own state, a slice in each turn.
#include "tools/lib/requests.h"

#include "tools/lib/inspection.h"
#include "tools/lib/served/coverage.h"

// The longest that a walk keeps a record waiting, but for the row in hand.
#define SLICE_TIME (MILLISECOND / 4)

static void send_item(void *visit, text_t item) {
    visit_send(visit, item);
}

static visit_status_t walk(visit_t *visit) {
    inspector_t *inspector = visit->own;
    if (!inspector->inspection)
        inspector_init(inspector, visit->shared, visit->context, send_item, visit);
    int64_t deadline = clock_read(CLOCK_MONOTONIC) + SLICE_TIME;
    while (inspector_step(inspector))
        if (!visit_has_room(visit) || clock_read(CLOCK_MONOTONIC) >= deadline)
            return VISIT_MORE;
    return VISIT_DONE;
}

static void leave(visit_t *visit) {
    inspector_free(visit->own);
}

void state_serve(request_t *request, unpacker_t *arguments) {
    static const visitor_t walker = {.own_size = sizeof(inspector_t), .step = walk, .leave = leave};
    arena_t *arena = request_arena(request);
    view_request_t *wanted = ARENA_NEW(arena, view_request_t, 1);
    if (!view_request_unpack(wanted, arguments, arena))
        return;
    tocsin_error_t err;
    inspection_t *inspection = inspection_new(request_owner(request), wanted, arena, &err);
    if (!inspection) {
        request_fail(request, err.code, "%s", err.message);
        return;
    }
    if (coverage_is_partial(request))
        request_send(request, text_of(arena_printf(arena, "%c%s", VIEW_NOTE, coverage_caveat(request))));
    request_visit(request, inspection->step, &walker, inspection);
}
