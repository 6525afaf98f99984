#include "runtime/log.h"
#include "runtime/text/units.h"
#include "tools/cli/asking.h"

// By then the user is told that the change is in force, whatever the checkpoint is waiting for.
#define SLOW (150 * MILLISECOND)

static bool read_duration(const arguments_t *arguments, const char *flag, int64_t *duration_p) {
    const char *given = arguments_value(arguments, flag);
    if (!given || (duration_parse(text_of(given), duration_p) && *duration_p > 0))
        return true;
    command_fail(STATUS_USAGE, "--%s takes a duration above zero, such as 2h, and not '%s'", flag, given);
    return false;
}

static const char *find_misuse(const arguments_t *arguments) {
    bool selects = arguments->operands.count > 1;
    bool lasts = arguments_value(arguments, "for") != NULL;
    bool adds = selects || lasts || arguments_value(arguments, "comment");
    if (adds + !!arguments_value(arguments, "remove") + !!arguments_value(arguments, "list") > 1)
        return "give only one of --list, --remove, and what to mute";
    if (adds && !selects)
        return "say what to mute: an alert, matchers such as host=db1, or 'alert=~.*' for all";
    return adds && !lasts ? "say for how long, as in --for 2h; or use --list or --remove ID" : NULL;
}

// A change is answered with an empty item once it is in force, and with the rest once it is durable.
static bool await_answer(client_t *client, int64_t timeout, buffer_t *answer, tocsin_error_t *err) {
    text_t item;
    client_status_t status;
    while ((status = client_next(client, TIME_NEVER, &item, err)) == CLIENT_WAITING)
        continue;
    if (status != CLIENT_ITEM)
        return status == CLIENT_DONE;
    buffer_append_text(answer, item);
    status = client_gather(client, time_min(timeout, SLOW), answer, err);
    if (status == CLIENT_WAITING && timeout > SLOW) {
        log_write(LOG_LEVEL_INFO, NULL, "the change is in force; still waiting for a checkpoint to store it");
        status = client_gather(client, timeout - SLOW, answer, err);
    }
    if (status == CLIENT_WAITING)
        tocsin_error_set(err, TOCSIN_ERROR_RUN,
                         "the change is in force, but job '%s' took no checkpoint within %s, so a crash would undo it; "
                         "'tocsin stats' shows what holds the job up",
                         client_job(client), duration_label(timeout).text);
    return status == CLIENT_DONE;
}

static int run(const arguments_t *arguments) {
    int64_t duration = 0;
    int64_t timeout = MINUTE;
    const char *misuse = find_misuse(arguments);
    if (misuse)
        return command_fail(STATUS_USAGE, "%s", misuse);
    if (!read_duration(arguments, "for", &duration) || !read_duration(arguments, "timeout", &timeout))
        return STATUS_USAGE;
    const char *comment = arguments_value(arguments, "comment");
    strings_t removed = arguments_values(arguments, "remove");
    buffer_t more = {0};
    pack_integer(&more, duration);
    pack_bytes(&more, text_of(comment ? comment : ""));
    pack_array(&more, removed.count);
    for (size_t i = 0; i < removed.count; i++)
        pack_bytes(&more, text_of(removed.items[i]));

    tocsin_error_t err;
    buffer_t answer = {0};
    client_t *client = asking_begin(arguments, &more, &err);
    bool ok = client && await_answer(client, timeout, &answer, &err);
    client_destroy(&client);
    if (ok)
        return command_print(&answer, STATUS_OK);
    buffer_free(&answer);
    return command_fail_with(&err);
}

static const flag_t flags[] = {
    {.name = "for", .value = "DURATION", .help = "How long to mute for."},
    {.name = "comment", .value = "TEXT", .help = "Why, for whoever is on call next."},
    {.name = "list", .help = "List the silences in force. This is also what JOB alone does."},
    {.name = "remove", .value = "ID", .help = "End a silence now. It may be given more than once."},
    {.name = "timeout",
     .value = "DURATION",
     .help = "Give up waiting for the checkpoint after this long: 1m by default."},
    {.name = "json", .help = "Print one JSON object."},
    {0},
};

const command_t silence_command = {
    .name = "silence",
    .operands = "JOB [ALERT] [MATCHER...]",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Mute alerts for a time; list and remove silences",
    .details = "A matcher is label=value, label!=value, label=~pattern or label!~pattern.\n"
               "What is muted pages when the silence ends, if it still fires. What has paged still resolves.\n"
               "  tocsin silence fleet hot host=db1 --for 2h --comment 'replacing a fan'",
    .flags = flags,
    .run = run};
