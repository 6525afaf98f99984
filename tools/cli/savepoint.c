#include "runtime/log.h"
#include "runtime/state/savepoint_draft.h"
#include "runtime/state/stored_preview.h"
#include "runtime/text/render.h"
#include "runtime/text/units.h"
#include "runtime/text/utf8.h"
#include "tools/cli/client.h"
#include "tools/cli/command.h"
#include "tools/lib/requests.h"

#include <glob.h>
#include <inttypes.h>

// When the job has sent nothing for this long, the user is told why that may be.
#define SLOW (5 * SECOND)

typedef struct {
    const arguments_t *arguments;
    int64_t timeout;
    savepoint_draft_t draft;
    const plan_t *plan; // Of a job that was named by its topology.
    bool is_read, is_written;
    tocsin_error_t err;
} saving_t;

static client_status_t await_item(saving_t *self, client_t *client, text_t *item) {
    client_status_t status = client_next(client, time_min(self->timeout, SLOW), item, &self->err);
    if (status == CLIENT_WAITING && self->timeout > SLOW) {
        if (self->draft.size == 0)
            log_write(LOG_LEVEL_INFO, NULL, "still waiting for the job to checkpoint; --last does without");
        status = client_next(client, self->timeout - SLOW, item, &self->err);
    }
    if (status == CLIENT_WAITING)
        tocsin_error_set(&self->err, TOCSIN_ERROR_RUN,
                         "job '%s' sent nothing for %s. If its checkpoints are held up, --last saves the last one",
                         client_job(client), duration_label(self->timeout).text);
    return status;
}

static bool save_running(saving_t *self, client_t *client) {
    buffer_t request = {0};
    pack_bool(&request, !arguments_value(self->arguments, "last"));
    client_send(client, "savepoint", buffer_text(&request));
    buffer_free(&request);
    text_t item;
    client_status_t status = CLIENT_WAITING;
    while ((status = await_item(self, client, &item)) == CLIENT_ITEM)
        if (!savepoint_draft_put(&self->draft, item, &self->err))
            return false;
    return status == CLIENT_DONE;
}

static void save_copy(void *saving, store_t *copy) {
    saving_t *self = saving;
    self->is_read = true;
    self->is_written = savepoint_write(copy, self->plan->name, savepoint_draft_put, &self->draft, &self->err);
}

// A job that stopped in good order has left its sources' journals empty.
static void warn_of_journals(const saving_t *self) {
    buffer_t pattern = {0};
    for (const char *at = self->plan->checkpoint_dir; *at; at++)
        buffer_printf(&pattern, "%s%c", strchr("\\*?[", *at) ? "\\" : "", *at);
    buffer_append_string(&pattern, "/*.journal/*.journal");
    glob_t found = {0};
    if (glob(buffer_string(&pattern), 0, NULL, &found) == 0)
        log_write(LOG_LEVEL_WARNING, NULL,
                  "the savepoint lacks input that was acknowledged after the last checkpoint, in %s. To include it, "
                  "run the job and stop it, and then save again",
                  found.gl_pathv[0]);
    globfree(&found);
    buffer_free(&pattern);
}

static bool save_holder(saving_t *self, const stored_preview_t *preview) {
    client_t *client = client_open(arena_printf(self->arguments->arena, "%" PRId64, preview->holder), &self->err);
    bool ok = client && strcmp(client_job(client), self->plan->name) == 0
                  ? save_running(self, client)
                  : tocsin_error_set(&self->err, TOCSIN_ERROR_RUN,
                                     "%s, and cannot be reached through this runtime folder", preview->reason.message);
    client_destroy(&client);
    return ok;
}

// State that the topology would refuse is saved too: that is when a copy is wanted most.
static bool save_stopped(saving_t *self) {
    const plan_t *plan = self->plan;
    if (plan->cluster)
        return tocsin_error_set(&self->err, TOCSIN_ERROR_USAGE, SAVEPOINT_REFUSED_IN_CLUSTER);
    if (!plan->checkpoint_dir)
        return tocsin_error_set(&self->err, TOCSIN_ERROR_USAGE,
                                "this topology has no [checkpoint], so nothing is stored");
    stored_preview_t preview;
    stored_preview_reading(&preview, plan, self->arguments->arena, save_copy, self);
    if (preview.status == PREVIEW_IN_USE)
        return save_holder(self, &preview);
    if (preview.status == PREVIEW_EMPTY)
        return tocsin_error_set(&self->err, TOCSIN_ERROR_RUN, "there is no checkpoint in %s yet", plan->checkpoint_dir);
    if (!self->is_read)
        self->err = preview.reason;
    if (self->is_written)
        warn_of_journals(self);
    return self->is_written;
}

static int report(const saving_t *self, const savepoint_info_t *info) {
    buffer_t out = {0};
    if (arguments_value(self->arguments, "json")) {
        buffer_append_string(&out, "{\"job\":");
        render_json_string(text_of(info->job), &out);
        buffer_append_string(&out, ",\"path\":");
        render_json_string(text_of(self->draft.path), &out);
        buffer_printf(&out, ",\"epoch\":%" PRId64 ",\"keys\":%" PRId64 ",\"bytes\":%" PRId64 "}\n", info->epoch,
                      info->keys, info->bytes);
    } else {
        utf8_write_printable(text_of(info->job), &out);
        buffer_printf(&out, ": saved checkpoint %" PRId64 " (%s keys, %s) to ", info->epoch,
                      count_label(info->keys).text, size_label(info->bytes).text);
        utf8_write_printable(text_of(self->draft.path), &out);
        buffer_append_char(&out, '\n');
    }
    return command_print(&out, STATUS_OK);
}

// With no client, the job is stopped or was named by its topology.
static int save(saving_t *self, client_t *client) {
    savepoint_info_t info;
    bool ok = savepoint_draft_open(&self->draft, self->arguments->operands.items[1], &self->err) &&
              (client ? save_running(self, client) : save_stopped(self)) &&
              savepoint_draft_publish(&self->draft, &info, &self->err);
    int status = ok ? report(self, &info) : command_fail_with(&self->err);
    savepoint_draft_close(&self->draft);
    return status;
}

static int run(const arguments_t *arguments) {
    saving_t self = {.arguments = arguments, .timeout = MINUTE};
    const char *given = arguments_value(arguments, "timeout");
    if (given && (!duration_parse(text_of(given), &self.timeout) || self.timeout == 0))
        return command_fail(STATUS_USAGE, "--timeout takes a duration above zero, such as 30s, and not '%s'", given);
    const char *job = arguments->operands.items[0];
    client_t *client = client_open(job, &self.err);
    if (!client && !command_names_file(job))
        return command_fail_with(&self.err);
    topology_t *topology = client ? NULL : topology_load(job, NULL);
    self.plan = topology ? topology->plan : NULL;
    if (topology && !self.plan)
        command_show_findings(topology);
    int status = client || self.plan ? save(&self, client) : STATUS_USAGE;
    client_destroy(&client);
    topology_destroy(&topology);
    return status;
}

static const flag_t flags[] = {
    {.name = "last", .help = "Save the job's last checkpoint, and do not wait for a new one."},
    {.name = "timeout", .value = "DURATION", .help = "Give up if the job sends nothing for this long: 1m by default."},
    {.name = "json", .help = "Print the outcome as a JSON object."},
    {0},
};

const command_t savepoint_command = {
    .name = "savepoint",
    .operands = "JOB PATH",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Write a portable copy of a job's state",
    .details = "JOB is a running job's name or pid, or the topology file of a stopped one. A running job takes a\n"
               "checkpoint first, and does not pause. PATH appears whole or not at all, and may replace an older\n"
               "savepoint. 'tocsin run FILE --from-savepoint PATH' starts from it.",
    .flags = flags,
    .takes_stopped_job = true,
    .run = run,
};
