// Has a running job read its topology again, and waits until that has taken effect or been refused.
#include "runtime/text/render.h"
#include "runtime/text/units.h"
#include "runtime/text/utf8.h"
#include "tools/cli/client.h"
#include "tools/cli/command.h"
#include "tools/lib/reload_desk.h"

#include <inttypes.h>
#include <stdio.h>

static void send_request(client_t *client, strings_t reset) {
    buffer_t packed = {0};
    pack_array(&packed, reset.count);
    for (size_t i = 0; i < reset.count; i++)
        pack_string(&packed, text_of(reset.items[i]));
    client_send(client, "reload", buffer_text(&packed));
    buffer_free(&packed);
}

static bool await_outcome(client_t *client, int64_t timeout, int64_t *pause_p, tocsin_error_t *err) {
    int64_t deadline = time_add(clock_read(CLOCK_MONOTONIC), timeout);
    for (int64_t now; (now = clock_read(CLOCK_MONOTONIC)) < deadline;) {
        text_t item;
        client_status_t status = client_next(client, deadline - now, &item, err);
        if (status == CLIENT_DONE || status == CLIENT_FAILED)
            return status == CLIENT_DONE;
        if (status == CLIENT_ITEM && item.size && item.data[0] == RELOAD_FINDINGS)
            fprintf(stderr, "%.*s", TEXT_ARGS(text_after(item, 1)));
        if (status == CLIENT_ITEM && item.size && item.data[0] == RELOAD_PAUSE)
            *pause_p = unpack_integer(&(unpacker_t){.rest = text_after(item, 1)});
    }
    return tocsin_error_set(err, TOCSIN_ERROR_RUN, "job '%s' did not reload within %s; its log will say if it does",
                            client_job(client), duration_label(timeout).text);
}

static void write_outcome(const client_t *client, int64_t pause, bool is_json, buffer_t *out) {
    if (is_json) {
        buffer_append_string(out, "{\"job\":");
        render_json_string(text_of(client_job(client)), out);
        buffer_printf(out, ",\"pid\":%" PRId64 ",\"pause_seconds\":%.6f}\n", client_pid(client),
                      (double)pause / SECOND);
    } else {
        utf8_write_printable(text_of(client_job(client)), out);
        buffer_printf(out, ": reloaded, with a pause of %s\n", elapsed_label(pause).text);
    }
}

static int run(const arguments_t *arguments) {
    const char *given = arguments_value(arguments, "timeout");
    int64_t timeout = 5 * MINUTE, pause = 0;
    if (given && (!duration_parse(text_of(given), &timeout) || timeout == 0))
        return command_fail(STATUS_USAGE, "--timeout takes a duration above zero, such as 30s, and not '%s'", given);
    tocsin_error_t err;
    buffer_t out = {0};
    client_t *client = client_open(arguments->operands.items[0], &err);
    if (client)
        send_request(client, arguments_values(arguments, "reset-state"));
    bool ok = client && await_outcome(client, timeout, &pause, &err);
    if (ok)
        write_outcome(client, pause, arguments_value(arguments, "json") != NULL, &out);
    client_destroy(&client);
    return ok ? command_print(&out, STATUS_OK) : command_fail_with(&err);
}

static const flag_t flags[] = {
    {.name = "reset-state", .value = "NODE", .help = "Discard that node's state as it reloads. May be repeated."},
    {.name = "timeout",
     .value = "DURATION",
     .help = "Give up waiting after this long: 5m by default. The order stands."},
    {.name = "json", .help = "Print the outcome as a JSON object."},
    {0},
};

const command_t reload_command = {
    .name = "reload",
    .operands = "JOB",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Have a running job take up the edits to its topology",
    .details = "JOB is a running job's name or pid. It keeps its state and its sockets, and loses no record.\n"
               "An edit that cannot be applied changes nothing: the exit status is 2 if the file or its fit with the\n"
               "state is at fault, and 1 if something cannot be opened or a sink is stuck.",
    .flags = flags,
    .run = run,
};
