// pause, resume, checkpoint and stop: each gives a job an order, and waits until it has taken effect.
#include "runtime/log.h"
#include "runtime/text/render.h"
#include "runtime/text/units.h"
#include "runtime/text/utf8.h"
#include "tools/cli/client.h"
#include "tools/cli/command.h"

#include <inttypes.h>

// When an order has taken this long, the user is told what the job is waiting for.
#define SLOW (2 * SECOND)

typedef struct {
    const arguments_t *arguments;
    client_t *client;
    buffer_t answer;
    tocsin_error_t err;
} errand_t;

// On a connection of its own, since a second request would end the first.
static const char *find_cause(errand_t *self) {
    arena_t *arena = self->arguments->arena;
    tocsin_error_t ignored; // The order's own connection reports a job that has gone.
    client_t *client = client_open(arena_printf(arena, "%" PRId64, client_pid(self->client)), &ignored);
    const stats_t *stats = client ? client_stats(client, arena, &ignored) : NULL;
    client_destroy(&client);
    if (!stats)
        return "";
    for (size_t i = 0; i < stats->node_count; i++)
        if (stats->nodes[i].is_congested)
            return arena_printf(arena, " (sink %s is full)", stats->nodes[i].name);
    stats_diagnosis_t diagnosis = stats_diagnose(stats, NULL);
    return diagnosis.text[0] ? arena_printf(arena, " (%s)", diagnosis.text) : "";
}

static bool await_effect(errand_t *self, int64_t timeout) {
    const char *order = self->arguments->command->name;
    client_send(self->client, order, TEXT(""));
    client_status_t status = client_gather(self->client, time_min(timeout, SLOW), &self->answer, &self->err);
    if (status == CLIENT_WAITING && timeout > SLOW) {
        log_write(LOG_LEVEL_INFO, NULL, "still waiting for the job to %s%s", order, find_cause(self));
        status = client_gather(self->client, timeout - SLOW, &self->answer, &self->err);
    }
    if (status == CLIENT_WAITING)
        tocsin_error_set(&self->err, TOCSIN_ERROR_RUN, "job '%s' did not %s within %s%s; it will when it can",
                         client_job(self->client), order, duration_label(timeout).text, find_cause(self));
    return status == CLIENT_DONE;
}

// `stats` is NULL once the job has stopped.
static void write_outcome(const errand_t *self, const stats_t *stats, buffer_t *out) {
    text_t job = text_of(client_job(self->client));
    const char *state = stats ? stats_state_name(stats) : "stopped";
    if (arguments_value(self->arguments, "json")) {
        buffer_append_string(out, "{\"job\":");
        render_json_string(job, out);
        buffer_printf(out, ",\"pid\":%" PRId64 ",\"state\":\"%s\"", client_pid(self->client), state);
        if (stats)
            buffer_printf(out, ",\"epoch\":%" PRId64, stats->epoch);
        buffer_append_string(out, "}\n");
        return;
    }
    utf8_write_printable(job, out);
    bool is_checkpoint = strcmp(self->arguments->command->name, "checkpoint") == 0;
    if (stats && stats->cluster) {
        buffer_printf(out, ": %s (this member only: ", is_checkpoint ? "what it runs is durable" : state);
        stats_cluster_summarize(stats->cluster, out);
        buffer_append_string(out, ")\n");
        if (strcmp(self->arguments->command->name, "pause") == 0)
            buffer_append_string(out,
                                 "Behind a repartition topic, windows and deadlines wait for it on every member.\n");
    } else if (stats && is_checkpoint) {
        buffer_printf(out, ": checkpoint %" PRId64 " is durable\n", stats->epoch);
    } else {
        buffer_printf(out, ": %s\n", state);
    }
}

static bool carry_out(errand_t *self, int64_t timeout, buffer_t *out) {
    self->client = client_open(self->arguments->operands.items[0], &self->err);
    if (!self->client || !await_effect(self, timeout))
        return false;
    const stats_t *stats = NULL;
    if (self->answer.size &&
        !(stats = client_read_stats(self->client, buffer_text(&self->answer), self->arguments->arena, &self->err)))
        return false;
    write_outcome(self, stats, out);
    return true;
}

static int give_order(const arguments_t *arguments) {
    const char *given = arguments_value(arguments, "timeout");
    int64_t timeout = MINUTE;
    if (given && (!duration_parse(text_of(given), &timeout) || timeout == 0))
        return command_fail(STATUS_USAGE, "--timeout takes a duration above zero, such as 30s, and not '%s'", given);
    errand_t self = {.arguments = arguments};
    buffer_t out = {0};
    bool ok = carry_out(&self, timeout, &out);
    client_destroy(&self.client);
    buffer_free(&self.answer);
    return ok ? command_print(&out, STATUS_OK) : command_fail_with(&self.err);
}

static const flag_t flags[] = {
    {.name = "timeout",
     .value = "DURATION",
     .help = "Give up waiting after this long: 1m by default. The order stands."},
    {.name = "json", .help = "Print the outcome as a JSON object."},
    {0},
};

#define ORDER_COMMAND(word, what, more)                                                                                \
    {.name = (word),                                                                                                   \
     .operands = "JOB",                                                                                                \
     .min_operands = 1,                                                                                                \
     .max_operands = 1,                                                                                                \
     .summary = (what),                                                                                                \
     .details = "JOB is a running job's name or pid.\n" more,                                                          \
     .flags = flags,                                                                                                   \
     .run = give_order}

const command_t pause_command = ORDER_COMMAND("pause", "Have a running job's sources read nothing",
                                              "Sinks go on delivering, and checkpoints go on. A restart ends a pause.");
const command_t resume_command =
    ORDER_COMMAND("resume", "Have a paused job's sources read again", "A job that is not paused is left as it is.");
const command_t checkpoint_command = ORDER_COMMAND("checkpoint", "Have a running job take a checkpoint now",
                                                   "It returns once all that was read before it is durable.");
const command_t stop_command = ORDER_COMMAND("stop", "Stop a running job with a checkpoint",
                                             "It returns once the job can be started again. Open windows stay open.");
