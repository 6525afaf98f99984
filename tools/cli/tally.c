#include "tools/cli/tally.h"

#include "runtime/text/render.h"
#include "runtime/text/units.h"
#include "runtime/time/clock.h"

#include <inttypes.h>

tally_t tally_read(const board_t *board, int64_t elapsed) {
    return (tally_t){
        .elapsed = time_max(elapsed, 1),
        .records = board_total(board, OPERATOR_SOURCE, VITAL_IN) -
                   board_total(board, OPERATOR_SOURCE | OPERATOR_ATTENDANT, VITAL_IN),
        .alerts = board_total(board, 0, VITAL_RAISED),
        .muted = board_total(board, 0, VITAL_MUTED),
        .dead_letters = board_total(board, 0, VITAL_LATE) + board_total(board, 0, VITAL_ERRORS),
        .dropped = board_total(board, 0, VITAL_DROPPED),
        .evicted = board_total(board, 0, VITAL_EVICTED),
        .bytes_read = board_total(board, OPERATOR_SOURCE, VITAL_BYTES_READ),
        .bytes_left = board_total(board, OPERATOR_SOURCE, VITAL_BYTES_LEFT),
    };
}

tally_t tally_read_member(lineup_t *lineup, int64_t elapsed) {
    arena_t arena = {0};
    const stats_t *stats = lineup_take_stats(lineup, &arena);
    tally_t self = {.elapsed = time_max(elapsed, 1)};
    for (const stats_node_t *node = stats->nodes; node < stats->nodes + stats->node_count; node++) {
        bool is_built_in = node->name[0] == '_';
        self.records += strcmp(node->kind, "source") == 0 && !is_built_in ? node->vitals[VITAL_IN] : 0;
        self.alerts += node->vitals[VITAL_RAISED];
        self.muted += node->vitals[VITAL_MUTED];
        self.dead_letters += node->vitals[VITAL_LATE] + node->vitals[VITAL_ERRORS];
        self.dropped += node->vitals[VITAL_DROPPED];
        self.evicted += node->vitals[VITAL_EVICTED];
    }
    arena_free(&arena);
    return self;
}

static int64_t rate(const tally_t *self) {
    return (int64_t)((double)self->records * SECOND / (double)self->elapsed);
}

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

void tally_write(const tally_t *self, const char *job, buffer_t *out) {
    buffer_printf(out, "%s: %s record%s in %s (%s/s), %s alert%s raised, %s dead letter%s", job,
                  count_label(self->records).text, plural(self->records), elapsed_label(self->elapsed).text,
                  count_label(rate(self)).text, count_label(self->alerts).text, plural(self->alerts),
                  count_label(self->dead_letters).text, plural(self->dead_letters));
    if (self->muted)
        buffer_printf(out, ", %s muted", count_label(self->muted).text);
    if (self->dropped)
        buffer_printf(out, ", %s dropped", count_label(self->dropped).text);
    if (self->evicted)
        buffer_printf(out, ", %s key%s evicted", count_label(self->evicted).text, plural(self->evicted));
}

void tally_write_json(const tally_t *self, const char *job, buffer_t *out) {
    buffer_append_string(out, "{\"job\":");
    render_json_string(text_of(job), out);
    buffer_printf(out,
                  ",\"records\":%" PRId64 ",\"seconds\":%.6f,\"records_per_second\":%" PRId64 ",\"alerts\":%" PRId64
                  ",\"dead_letters\":%" PRId64 ",\"dropped\":%" PRId64 ",\"evicted\":%" PRId64 "}",
                  self->records, (double)self->elapsed / SECOND, rate(self), self->alerts, self->dead_letters,
                  self->dropped, self->evicted);
}
