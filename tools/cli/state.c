#include "runtime/chain.h"
#include "runtime/state/stored_preview.h"
#include "tools/cli/view_command.h"
#include "tools/lib/inspection.h"

#include <inttypes.h>

// One step of a plan, alone in a chain that is never run, with what a checkpoint has stored of it.
typedef struct {
    const plan_node_t *step;
    stored_preview_t preview;
    const stored_verdict_t *verdict;
    host_t host;
    chain_t *chain;
    bool is_loaded;
    tocsin_error_t err;
} stored_step_t;

// A step that has replaced another is new, and the refusal is under the other's name.
static const stored_verdict_t *find_verdict(stored_verdicts_t verdicts, const plan_node_t *step) {
    const stored_verdict_t *own = NULL, *refusal = NULL;
    for (const stored_verdict_t *one = verdicts.items; one < verdicts.items + verdicts.count; one++) {
        if (strcmp(one->name, step->name) == 0)
            own = one;
        if (one->fate == FATE_REFUSED && strcmp(one->owner, step->owner) == 0)
            refusal = one;
    }
    return own && own->fate == FATE_NEW && refusal ? refusal : own;
}

static void load_step(void *reader, store_t *copy) {
    stored_step_t *self = reader;
    self->verdict = find_verdict(self->preview.verdicts, self->step);
    if (!self->verdict || self->verdict->fate != FATE_KEPT)
        return;
    self->host.store = copy;
    self->chain = chain_new(&self->host);
    chain_add(self->chain, self->step, (lane_t){0, 1});
    self->is_loaded = chain_open(self->chain, &self->err);
    while (self->is_loaded && chain_tend(self->chain))
        continue;
    if (self->is_loaded && chain_failure(self->chain)) {
        self->err = *chain_failure(self->chain);
        self->is_loaded = false;
    }
    self->host.store = NULL;
}

static void print_item(void *printer, text_t item) {
    view_print(printer, item);
}

static int print_loaded(const stored_step_t *stored, inspection_t *inspection) {
    view_printer_t printer = {.sorts = true};
    inspector_t inspector;
    inspector_init(&inspector, inspection, chain_context(stored->chain, stored->step), print_item, &printer);
    while (!printer.write_errno && inspector_step(&inspector))
        continue;
    inspector_free(&inspector);
    return view_finish(&printer);
}

// Its state is newer than its checkpoint.
static int ask_holder(const stored_preview_t *preview, const plan_t *plan, const view_request_t *request,
                      arena_t *arena) {
    tocsin_error_t err;
    client_t *client = preview->holder ? client_open(arena_printf(arena, "%" PRId64, preview->holder), &err) : NULL;
    if (client && strcmp(client_job(client), plan->name) == 0)
        return view_follow(&client, "state", request, false);
    client_destroy(&client);
    return command_fail(STATUS_FAILED, "%s, and cannot be reached through this runtime folder",
                        preview->reason.message);
}

static int show_stored(const stored_step_t *stored, inspection_t *inspection, arena_t *arena) {
    const stored_preview_t *preview = &stored->preview;
    const stored_verdict_t *verdict = stored->verdict;
    const plan_t *plan = stored->host.plan;
    if (preview->status == PREVIEW_IN_USE)
        return ask_holder(preview, plan, inspection->view.request, arena);
    if (preview->status == PREVIEW_EMPTY)
        return command_fail(STATUS_FAILED, "there is no checkpoint in %s yet", plan->checkpoint_dir);
    if (stored->chain)
        return stored->is_loaded ? print_loaded(stored, inspection) : command_fail_with(&stored->err);
    if (verdict && verdict->fate == FATE_REFUSED)
        return command_fail(STATUS_USAGE,
                            "the stored state of '%s' does not fit this topology: it was [%s] and is now [%s]",
                            verdict->owner, verdict->stored, verdict->planned);
    if (verdict || preview->status == PREVIEW_USABLE)
        return command_fail(STATUS_FAILED, "the checkpoint in %s has nothing of '%s', which is newer",
                            plan->checkpoint_dir, stored->step->name);
    return command_fail_with(&preview->reason);
}

static int inspect_checkpoint(const topology_t *topology, const view_request_t *request, arena_t *arena) {
    const plan_t *plan = topology->plan;
    tocsin_error_t err;
    inspection_t *inspection = inspection_new(topology, request, arena, &err);
    if (!inspection)
        return command_fail_with(&err);
    if (plan->cluster)
        return command_fail(STATUS_USAGE,
                            "a [cluster] job's state is in its changelog topic; to see a running member's part, give "
                            "its pid or name: %s",
                            plan->name);
    if (!plan->checkpoint_dir)
        return command_fail(STATUS_USAGE,
                            "this topology has no [checkpoint], so nothing is stored; while it runs, give its name: %s",
                            plan->name);
    stored_step_t stored = {.step = inspection->step,
                            .host = {.plan = plan, .board = board_new(plan), .is_quiet = true}};
    // The copy is gone before anything is printed, so that a pager that is interrupted leaves none behind.
    stored_preview_reading(&stored.preview, plan, arena, load_step, &stored);
    int status = show_stored(&stored, inspection, arena);
    chain_destroy(&stored.chain);
    board_destroy(&stored.host.board);
    return status;
}

static int run(const arguments_t *arguments) {
    view_request_t request;
    if (!view_read_arguments(arguments, &request))
        return STATUS_USAGE;
    const char *job = arguments->operands.items[0];
    tocsin_error_t err;
    client_t *client = client_open(job, &err);
    if (client)
        return view_follow(&client, "state", &request, false);
    if (!command_names_file(job))
        return command_fail_with(&err);
    topology_t *topology = topology_load(job, NULL);
    if (!topology->plan)
        command_show_findings(topology);
    int status = topology->plan ? inspect_checkpoint(topology, &request, &topology->arena) : STATUS_USAGE;
    topology_destroy(&topology);
    return status;
}

const command_t state_command = {
    .name = "state",
    .operands = "JOB NODE",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Show what a node remembers, as rows",
    .details =
        "JOB is a running job's name or pid, or the topology file of a stopped one, whose checkpoint is read\n"
        "and not altered. NODE is a query, alert or processor, or one step, such as failures/over. Piped output\n"
        "is JSON lines. An aggregate's rows have its SELECT's columns, before any HAVING.",
    .flags = view_flags,
    .takes_stopped_job = true,
    .run = run,
};
