#include "tools/lib/reloader.h"

#include "actors/handover.h"
#include "config/findings.h"
#include "operators/app/app.h"
#include "operators/net/address.h"
#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"
#include "tools/lib/embedded.h"
#include "tools/lib/requests.h"

#include <stdlib.h>
#include <sys/stat.h>

typedef struct {
    reload_ticket_t *ticket; // NULL for a signal.
    topology_t *topology;
    job_options_t options;
    exporter_t *exporter; // NULL unless [metrics] has changed.
    handover_t *handover;
    reload_outcome_t outcome;
} attempt_t;

struct reloader {
    tocsin_job_t *owner;
    job_t *job;
    exporter_t *exporter;
    job_options_t options;
    const topology_t *topology;
    topology_t **loaded; // That one, unless it is the first, and those that operators were opened under.
    size_t loaded_count;

    bool is_asked;
    attempt_t attempt;
};

topology_t *reloader_load(tocsin_job_t *owner, topology_origin_t origin, buffer_t *findings) {
    const program_t *program = owner->setup->program;
    origin.hooks = program ? program->hooks : NULL;
    origin.extensions = program ? NULL : &owner->extensions;
    topology_t *topology = topology_new(&origin);
    findings_write(&topology->document, findings);
    if (program)
        program->show_findings(topology);
    else if (topology->plan || owner->topology)
        findings_log(&topology->document);
    return topology;
}

bool reloader_find_reset(const topology_t *topology, strings_t given, arena_t *arena, strings_t *names_p,
                         tocsin_error_t *err) {
    const char **names = ARENA_NEW(arena, const char *, given.count + 1);
    for (size_t i = 0; i < given.count; i++) {
        const node_t *node = nodes_find(topology, given.items[i]);
        if (!node) {
            const char *nearest = nodes_suggest(topology, given.items[i]);
            return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "--reset-state: there is no node named '%s'%s",
                                    given.items[i],
                                    nearest ? arena_printf(arena, "; did you mean '%s'?", nearest) : "");
        }
        names[i] = node->name;
    }
    *names_p = (strings_t){names, given.count};
    return true;
}

static void lend(const reloader_t *self, const job_t *job, const topology_t *topology) {
    program_t *program = self->owner->setup->program;
    if (program)
        program->watch(program, (observed_t){.job = job}, topology);
}

static void note(const reloader_t *self, program_phase_t phase) {
    program_t *program = self->owner->setup->program;
    if (program)
        program->note(program, phase);
}

bool reloader_open_exporter(const plan_metrics_t *metrics, int listener, exporter_t **exporter_p, tocsin_error_t *err) {
    if (!metrics->listen)
        return true;
    listener = listener >= 0 ? listener : address_listen(metrics->listen, SOCK_STREAM, err);
    *exporter_p = listener < 0 ? NULL : exporter_new(listener, metrics, err);
    return *exporter_p || tocsin_error_wrap(err, "[metrics]");
}

reloader_t *reloader_start(tocsin_job_t *owner, tocsin_error_t *err) {
    topology_t *topology = owner->topology;
    const program_t *program = owner->setup->program;
    reloader_t *self = memory_alloc(sizeof *self);
    *self = (reloader_t){.owner = owner,
                         .topology = topology,
                         .options = {.takes_backlog_only = program && program->takes_backlog_only,
                                     .has_control = owner->setup->has_control,
                                     .requests = requests_of_program,
                                     .request_owner = topology,
                                     .request_desk = owner->desk,
                                     .keeper = &owner->bell}};
    strings_t reset = embedded_take_reset(owner, &topology->arena);
    if (app_check(topology->plan, err) &&
        reloader_find_reset(topology, reset, &topology->arena, &self->options.reset_state, err) &&
        reloader_open_exporter(&topology->plan->metrics, -1, &self->exporter, err))
        self->job = job_start(topology->plan, &self->options, err);
    if (!self->job) {
        reloader_destroy(&self);
        return NULL;
    }
    owner->extensions.is_running = true;
    if (self->exporter)
        exporter_start(self->exporter, (observed_t){.job = self->job});
    lend(self, self->job, topology);
    note(self, PROGRAM_RUNNING);
    return self;
}

void reloader_destroy(reloader_t **self_p) {
    reloader_t *self = *self_p;
    if (!self)
        return;
    if (self->job) {
        note(self, PROGRAM_STOPPING);
        lend(self, NULL, NULL);
    }
    exporter_destroy(&self->exporter);
    job_destroy(&self->job);
    for (size_t i = 0; i < self->loaded_count; i++)
        topology_destroy(&self->loaded[i]);
    free(self->loaded);
    free(self);
    *self_p = NULL;
}

job_t *reloader_job(const reloader_t *self) {
    return self->job;
}

// Beginning

static bool check_reloadable(const reloader_t *self, const char *text, tocsin_error_t *err) {
    if (self->options.takes_backlog_only || self->topology->hooks)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "a job that runs with %s cannot be reloaded",
                                self->topology->hooks ? "--replay" : "--available-now");
    if (text)
        return true;
    if (!self->owner->path)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                                "the job was loaded from a string, so only its program can give it new text");
    struct stat status;
    return stat(self->owner->path, &status) != 0 || S_ISREG(status.st_mode) ||
           tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%s is not a regular file, so it cannot be read again",
                            self->topology->document.name);
}

static bool load(reloader_t *self, const char *text, tocsin_error_t *err) {
    attempt_t *attempt = &self->attempt;
    const char *name = self->topology->document.name;
    topology_origin_t origin = {.name = name, .path = self->owner->path};
    if (text)
        origin = (topology_origin_t){.name = name, .text = text_of(text), .folder = self->topology->document.folder};
    attempt->topology = reloader_load(self->owner, origin, &attempt->outcome.findings);
    size_t errors = attempt->topology->document.error_count;
    if (!errors && attempt->topology->plan->cluster)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                                "a running job cannot take up [cluster]; stop it, and start it again");
    return !errors || tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%s has %s", name, errors == 1 ? "an error" : "errors");
}

static bool is_same_address(const plan_metrics_t *left, const plan_metrics_t *right) {
    return left->listen && right->listen && strcmp(left->listen, right->listen) == 0;
}

static bool renew_exporter(reloader_t *self, tocsin_error_t *err) {
    const plan_metrics_t *old = &self->topology->plan->metrics, *new = &self->attempt.topology->plan->metrics;
    if (!is_same_address(old, new))
        return reloader_open_exporter(new, -1, &self->attempt.exporter, err);
    return (old->timeout == new->timeout && old->max_connections == new->max_connections) ||
           reloader_open_exporter(new, exporter_copy_listener(self->exporter), &self->attempt.exporter, err);
}

static bool begin(reloader_t *self, tocsin_error_t *err) {
    attempt_t *attempt = &self->attempt;
    const char *text = attempt->ticket ? attempt->ticket->text : NULL;
    if (!check_reloadable(self, text, err) || !load(self, text, err) || !app_check(attempt->topology->plan, err))
        return false;
    attempt->options = self->options;
    attempt->options.request_owner = attempt->topology;
    strings_t reset = attempt->ticket ? attempt->ticket->reset : (strings_t){0};
    if (!reloader_find_reset(attempt->topology, reset, &attempt->topology->arena, &attempt->options.reset_state, err) ||
        !renew_exporter(self, err))
        return false;
    attempt->handover = handover_begin(self->job, attempt->topology->plan, &attempt->options, err);
    return attempt->handover != NULL;
}

// Finishing

static void swap(reloader_t *self) {
    attempt_t *attempt = &self->attempt;
    if (self->exporter)
        exporter_stop(self->exporter);
    lend(self, NULL, NULL);
    const plan_t *plan = attempt->topology->plan;
    for (size_t i = 0; i < plan->node_count; i++)
        app_offer_inlet(plan, plan->nodes[i]);
    job_t *job = handover_commit(attempt->handover);
    lend(self, job, attempt->topology);
    if (attempt->exporter || !plan->metrics.listen) {
        exporter_destroy(&self->exporter);
        self->exporter = attempt->exporter;
        attempt->exporter = NULL;
    }
    if (self->exporter)
        exporter_start(self->exporter, (observed_t){.job = job});
    self->job = job;
    self->topology = attempt->topology;
    self->loaded = memory_resize(self->loaded, self->loaded_count + 1, sizeof *self->loaded);
    self->loaded[self->loaded_count++] = attempt->topology;
    attempt->topology = NULL;
    attempt->outcome.pause = handover_pause(attempt->handover);
    handover_report(attempt->handover, &attempt->outcome.findings);
}

static void forget_unused_topologies(reloader_t *self) {
    for (size_t i = self->loaded_count; i-- > 0;) {
        if (job_needs_plan(self->job, self->loaded[i]->plan))
            continue;
        topology_destroy(&self->loaded[i]);
        self->loaded[i] = self->loaded[--self->loaded_count];
    }
}

// Only once what was removed has been closed, so that its port or file is free when the command returns.
static void conclude(reloader_t *self, const tocsin_error_t *refusal) {
    attempt_t *attempt = &self->attempt;
    handover_destroy(&attempt->handover);
    exporter_destroy(&attempt->exporter);
    topology_destroy(&attempt->topology);
    forget_unused_topologies(self);
    if (refusal) {
        job_note_refused_reload(self->job);
        attempt->outcome.err = *refusal;
        tocsin_error_wrap(&attempt->outcome.err, "not reloaded");
        log_write(LOG_LEVEL_ERROR, NULL, "%s", attempt->outcome.err.message);
    } else {
        log_write(LOG_LEVEL_INFO, NULL, "reloaded %s, with a pause of %s", self->topology->document.name,
                  elapsed_label(attempt->outcome.pause).text);
    }
    note(self, PROGRAM_RUNNING);
    if (attempt->ticket)
        reload_ticket_answer(&attempt->ticket, &attempt->outcome);
    embedded_announce(self->owner);
    buffer_free(&attempt->outcome.findings);
    *attempt = (attempt_t){0};
}

static void begin_next(reloader_t *self) {
    while (!self->attempt.handover &&
           ((self->attempt.ticket = reload_desk_take(self->owner->desk)) || self->is_asked)) {
        tocsin_error_t err;
        self->is_asked = false;
        note(self, PROGRAM_RELOADING);
        if (!begin(self, &err))
            conclude(self, &err);
    }
}

void reloader_ask(reloader_t *self) {
    self->is_asked = true;
    begin_next(self);
}

int reloader_descriptor(const reloader_t *self) {
    return self->attempt.handover ? handover_descriptor(self->attempt.handover)
                                  : reload_desk_descriptor(self->owner->desk);
}

bool reloader_work(reloader_t *self) {
    bool is_swapped = false;
    if (self->attempt.handover) {
        tocsin_error_t err;
        is_swapped = handover_open(self->attempt.handover, &err);
        if (is_swapped)
            swap(self);
        conclude(self, is_swapped ? NULL : &err);
    }
    if (!job_has_ended(self->job))
        begin_next(self);
    return is_swapped;
}
