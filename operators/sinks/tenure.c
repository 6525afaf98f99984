#include "operators/sinks/tenure.h"

#include "runtime/log.h"
#include "runtime/text/units.h"

void tenure_report_unwritten(context_t *ctx, const char *sink, int64_t count) {
    if (count <= 0)
        return;
    if (context_host(ctx)->shard) {
        log_write(LOG_LEVEL_INFO, sink, "rows left for the partition's next owner: %s", count_label(count).text);
        return;
    }
    vitals_add(context_vitals(ctx), VITAL_DROPPED, count);
    log_write(LOG_LEVEL_WARNING, sink, "rows left unwritten: %s", count_label(count).text);
}
