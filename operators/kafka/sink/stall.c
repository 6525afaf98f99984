#include "operators/kafka/sink/stall.h"

#include "runtime/log.h"
#include "runtime/text/units.h"

#define NOTICED (2 * SECOND)
#define REMINDER MINUTE

int64_t stall_watch(stall_t *self, bool is_waiting, bool has_moved) {
    const kafka_sink_spec_t *spec = self->node->config;
    int64_t now = context_now(self->ctx);
    if (has_moved || !is_waiting) {
        if (self->was_told)
            log_write(LOG_LEVEL_INFO, self->node->owner, "Kafka takes rows again, after %s",
                      elapsed_label(now - self->since).text);
        self->was_told = false;
        self->since = 0;
    }
    if (is_waiting && !self->since) {
        self->since = now;
        self->warn_at = now + NOTICED;
    } else if (is_waiting && now >= self->warn_at) {
        log_write(LOG_LEVEL_WARNING, self->node->owner,
                  "waiting for Kafka at %s, which has taken nothing for %s: it cannot be reached, or topic %s is "
                  "missing or has no leader",
                  spec->brokers, elapsed_label(now - self->since).text, spec->topic);
        self->was_told = true;
        self->warn_at = now + REMINDER;
    }
    vitals_set(context_vitals(self->ctx), VITAL_DISCONNECTED, self->was_told);
    return is_waiting ? self->warn_at : TIME_NEVER;
}
