// The job's side of `tap`. A listener on each instance of the node tests and formats rows, and never waits.
#include "tools/lib/requests.h"

#include "operators/sources/health.h"
#include "operators/sources/whole.h"
#include "tools/lib/served/coverage.h"
#include "tools/lib/view.h"

typedef struct {
    view_request_t request;
    view_t view;
    bool hears_rejects;
    bool completes;           // The rows of a source, with the columns that the job does not decode.
    bool tests_missing;       // Its condition uses one of those.
    atomic_size_t unattached; // Instances.
    atomic_bool is_announced;
    viewer_t viewer; // The control actor's.
} tap_t;

typedef struct {
    viewer_t viewer;
    whole_t *whole;
    int64_t first_missed; // While it dozes, that row's number among the instance's, from 1. Else 0.
} listener_t;

static void send_from_visit(void *visit, text_t item) {
    visit_send(visit, item);
}

static void send_from_request(void *request, text_t item) {
    request_send(request, item);
}

static int64_t count_emitted(const visit_t *visit) {
    return vitals_get(context_vitals(visit->context), VITAL_OUT);
}

// With no condition the node's own counter tells what was missed, so a listener that is behind need not hear it.
static void miss(visit_t *visit) {
    const tap_t *self = visit->shared;
    listener_t *listener = visit->own;
    if (self->view.where || self->hears_rejects) {
        visit_count_missed(visit, 1);
    } else {
        listener->first_missed = count_emitted(visit);
        visit_doze(visit);
    }
}

static void wake(visit_t *visit) {
    listener_t *listener = visit->own;
    if (listener->first_missed)
        visit_count_missed(visit, count_emitted(visit) - listener->first_missed + 1);
    listener->first_missed = 0;
}

static const value_t *complete(tap_t *self, listener_t *listener, const value_t *row) {
    const char *fault = NULL;
    if (listener->whole)
        row = whole_complete(listener->whole, row, &fault);
    if (fault)
        viewer_complain(&listener->viewer, &self->view, VIEW_COLUMN_FAILS, fault);
    return row;
}

static void hear(visit_t *visit, const record_t *record) {
    tap_t *self = visit->shared;
    listener_t *listener = visit->own;
    viewer_t *viewer = &listener->viewer;
    const value_t *row = self->tests_missing ? complete(self, listener, record->values) : record->values;
    if (!viewer_wants(viewer, &self->view, row, record->arrival))
        return;
    if (visit_can_hear(visit))
        viewer_show(viewer, &self->view, self->view.schema, self->tests_missing ? row : complete(self, listener, row));
    else if (!view_is_full(&self->view))
        miss(visit);
    if (view_is_full(&self->view))
        visit_finish(visit);
}

// A source's threads may go on sifting with it after the request has gone, so they get one of their own.
static const expr_t *copy_condition(visit_t *visit, arena_t *arena) {
    const tap_t *self = visit->shared;
    view_t view = {.request = &self->request, .schema = visit->node->schema, .extensions = self->view.extensions};
    tocsin_error_t ignored;
    return view_compile(&view, arena, &ignored) ? view.where : NULL;
}

static void announce(tap_t *self, viewer_t *viewer) {
    if (!atomic_exchange(&self->is_announced, true))
        viewer_note(viewer, "tapping %s", self->request.node);
}

static visit_status_t attach(visit_t *visit) {
    tap_t *self = visit->shared;
    listener_t *listener = visit->own;
    viewer_t *viewer = &listener->viewer;
    wake(visit);
    visit_listen(visit, self->hears_rejects, hear);
    if (!self->hears_rejects && !self->tests_missing)
        visit_narrow(visit, copy_condition);
    if (viewer->send)
        return VISIT_STAY;
    *viewer = (viewer_t){.send = send_from_visit, .owner = visit};
    listener->whole = self->completes ? whole_new(visit->instance) : NULL;
    if (atomic_fetch_sub(&self->unattached, 1) == 1)
        announce(self, viewer);
    return VISIT_STAY;
}

static void detach(visit_t *visit) {
    wake(visit);
    listener_t *listener = visit->own;
    viewer_free(&listener->viewer);
    whole_destroy(&listener->whole);
}

static void listen_to(request_t *request, tap_t *self, const plan_node_t *node) {
    static const visitor_t visitor = {.own_size = sizeof(listener_t), .step = attach, .leave = detach};
    self->unattached += request_visit(request, node, &visitor, self);
}

// `_health` is made here from the counters, so it needs no reader in the job and comes while the job is held up.

static void offer_health(void *owner, value_t *row) {
    tap_t *self = owner;
    if (!viewer_wants(&self->viewer, &self->view, row, row[0].integer) || view_is_full(&self->view))
        return;
    if (request_has_room(self->viewer.owner))
        viewer_show(&self->viewer, &self->view, self->view.schema, row);
    else
        request_count_missed(self->viewer.owner, 1);
}

static void report_health(request_t *request, void *shared) {
    tap_t *self = shared;
    int64_t now = clock_read(CLOCK_REALTIME);
    for (size_t i = 0; i < request_job_count(request); i++) {
        const job_t *job = request_job(request, i);
        health_report(job_host(job), now - job_uptime(job), now, offer_health, self);
    }
    if (!view_is_full(&self->view))
        request_after(request, SECOND, report_health, self);
}

// A source decodes only the columns that the job reads. The tap decodes the others for the rows that it shows, or for
// every row if its condition needs them.
static void plan_decoding(tap_t *self, const plan_node_t *node, arena_t *arena) {
    const bool *missing = whole_missing_columns(node, arena);
    self->completes = missing && !whole_is_beyond_reach(node);
    if (missing && !self->completes && memchr(missing, true, node->schema->field_count))
        viewer_note(&self->viewer, "the columns that no node uses are not read from the files, and show as NULL");
    if (!self->completes || !self->view.where)
        return;
    bool *tested = ARENA_NEW(arena, bool, node->schema->field_count);
    expr_mark_columns(self->view.where, tested);
    for (size_t i = 0; i < node->schema->field_count && !self->tests_missing; i++)
        if ((self->tests_missing = tested[i] && missing[i]))
            viewer_note(&self->viewer, "no node reads `%s`, so the job decodes every record twice for this --where",
                        node->schema->fields[i].name);
}

static bool tap_node(request_t *request, tap_t *self, tocsin_error_t *err) {
    const node_t *node = view_find_node(request_owner(request), self->request.node, err);
    if (!node)
        return false;
    const plan_node_t *tapped = plan_find_result(request_plan(request), node->name);
    if (!tapped)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "'%s' is a table, not a stream; tap a query that joins it",
                                node->name);
    const node_t *maker = node;
    if (tapped->traits & OPERATOR_SINK) {
        tapped = tapped->inputs[0].from;
        maker = node->input_count == 1 ? node->inputs[0] : node;
    }
    self->view.schema = tapped->schema;
    self->view.is_alerts = maker->relation && maker->relation->is_alerts;
    arena_t *arena = request_arena(request);
    if (!view_compile(&self->view, arena, err))
        return false;
    plan_decoding(self, tapped, arena);
    listen_to(request, self, tapped);
    return true;
}

static bool tap_dead_letters(request_t *request, tap_t *self, tocsin_error_t *err) {
    self->view.schema = &dead_letter_schema;
    self->hears_rejects = true;
    if (!view_compile(&self->view, request_arena(request), err))
        return false;
    const plan_t *plan = request_plan(request);
    for (size_t i = 0; i < plan->node_count; i++)
        listen_to(request, self, plan->nodes[i]);
    return true;
}

static bool tap_health(request_t *request, tap_t *self, tocsin_error_t *err) {
    self->view.schema = &health_schema;
    if (!view_compile(&self->view, request_arena(request), err))
        return false;
    announce(self, &self->viewer);
    report_health(request, self);
    return true;
}

static void tell_of_change(request_t *request, void *shared) {
    tap_t *self = shared;
    announce(self, &self->viewer);
    viewer_note(&self->viewer, "this member now runs %s", coverage_phrase(request));
}

static void free_viewer(void *viewer) {
    viewer_free(viewer);
}

void tap_serve(request_t *request, unpacker_t *arguments) {
    arena_t *arena = request_arena(request);
    tap_t *self = ARENA_NEW(arena, tap_t, 1);
    if (!view_request_unpack(&self->request, arguments, arena))
        return;
    self->view.request = &self->request;
    self->view.extensions = request_plan(request)->extensions;
    self->viewer = (viewer_t){.send = send_from_request, .owner = request};
    arena_defer(arena, free_viewer, &self->viewer);
    request_follow_partitions(request, tell_of_change, self);
    tocsin_error_t err;
    bool ok = strcasecmp(self->request.node, "_dead_letters") == 0 ? tap_dead_letters(request, self, &err)
              : strcasecmp(self->request.node, "_health") == 0     ? tap_health(request, self, &err)
                                                                   : tap_node(request, self, &err);
    if (!ok)
        request_fail(request, err.code, "%s", err.message);
    if (request_job_count(request) == 0)
        announce(self, &self->viewer);
    if (coverage_is_partial(request))
        viewer_note(&self->viewer, "%s", coverage_caveat(request));
}
