#include "tools/cli/savepoint_start.h"

#include "runtime/log.h"
#include "runtime/state/savepoint_restore.h"
#include "runtime/text/utf8.h"
#include "runtime/time/clock.h"
#include "runtime/time/timestamp.h"
#include "tools/lib/requests.h"

#include <inttypes.h>

int savepoint_start_check(const plan_t *plan) {
    if (plan->cluster)
        return command_fail(STATUS_USAGE, "--from-savepoint: " SAVEPOINT_REFUSED_IN_CLUSTER);
    if (plan->checkpoint_dir)
        return STATUS_OK;
    return command_fail(STATUS_USAGE, "--from-savepoint needs a folder for the state: set `dir` under [checkpoint]");
}

void savepoint_describe(const savepoint_info_t *info, buffer_t *out) {
    buffer_printf(out, "checkpoint %" PRId64 " of job '", info->epoch);
    utf8_write_printable(text_of(info->job), out);
    buffer_append_string(out, "', saved at ");
    timestamp_write_rfc3339(info->taken_at / SECOND * SECOND, out);
}

int savepoint_start(const char *path, const plan_t *plan, strings_t reset) {
    if (!path)
        return STATUS_OK;
    if (savepoint_start_check(plan) != STATUS_OK)
        return STATUS_USAGE;
    savepoint_info_t info;
    tocsin_error_t err;
    if (!savepoint_restore(path, plan, reset, &info, &err))
        return command_fail_with(&err);
    buffer_t origin = {0};
    savepoint_describe(&info, &origin);
    log_write(LOG_LEVEL_INFO, NULL,
              "the state is now that of %s (%s). Output since then may repeat. Leave --from-savepoint out of later "
              "starts, or they go back to it too",
              path, buffer_string(&origin));
    buffer_free(&origin);
    return STATUS_OK;
}
