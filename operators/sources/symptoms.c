#include "operators/sources/symptoms.h"

#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <stdlib.h>

// A period is judged this long after it has enough records, by when queries have seen them too.
#define SETTLING SECOND
enum { LEAST_RECORDS = 5, ROWS_AWAITED = 100 };
#define REPEAT_AFTER (10 * MINUTE)

#define LEAST_STRAGGLE MINUTE
// An input that gains more than this between two judgements is working off a backlog.
#define CATCHING_UP (10 * SECOND)

#define ZONE_STEP (30 * MINUTE)
#define ZONE_TOLERANCE (2 * MINUTE)
#define WIDEST_ZONE_GAP (26 * HOUR)

void symptoms_init(symptoms_t *self, const timeline_t *timeline, const plan_node_t *node) {
    const plan_t *plan = context_host(timeline->ctx)->plan;
    *self = (symptoms_t){.timeline = timeline, .name = node->owner, .judge_at = TIME_NEVER, .newest = timeline->newest};
    for (symptom_t symptom = 0; symptom < SYMPTOM_COUNT; symptom++)
        self->warned_at[symptom] = TIME_MIN;
    self->records_before = vitals_get(context_vitals(timeline->ctx), VITAL_IN);
    self->consumers = memory_zalloc(plan->node_count, sizeof *self->consumers);
    bool *reached = memory_zalloc(plan->node_count, sizeof *reached);
    plan_mark_downstream(plan, node, reached);
    for (size_t index = 0; index < plan->node_count && timeline->rules.has_event_time; index++)
        if (reached[index] && plan->nodes[index]->is_result && plan->nodes[index] != node)
            self->consumers[self->consumer_count++].name = plan->nodes[index]->owner;
    free(reached);
}

void symptoms_free(symptoms_t *self) {
    free(self->consumers);
    free(self->unseen);
}

void symptoms_await_columns(symptoms_t *self, const schema_t *schema, const bool *wanted) {
    self->schema = schema;
    self->unseen = memory_zalloc(schema->field_count + 1, sizeof *self->unseen);
    for (size_t column = 0; column < schema->field_count; column++)
        if (wanted[column])
            self->unseen[self->unseen_count++] = column;
}

static void report_unseen(const symptoms_t *self) {
    buffer_t names = {0};
    for (size_t index = 0; index < self->unseen_count; index++)
        buffer_printf(&names, "%s'%s'", index ? ", " : "", self->schema->fields[self->unseen[index]].name);
    log_write(LOG_LEVEL_WARNING, self->name,
              "none of the first %d rows has a value for %s; unless that is expected, check `schema` against the input",
              ROWS_AWAITED, buffer_string(&names));
    buffer_free(&names);
}

void symptoms_note_row(symptoms_t *self, const value_t *row) {
    size_t kept = 0;
    for (size_t index = 0; index < self->unseen_count; index++)
        if (row[self->unseen[index]].null)
            self->unseen[kept++] = self->unseen[index];
    self->unseen_count = kept;
    if (!kept || ++self->rows_seen < ROWS_AWAITED)
        return;
    if (!context_host(self->timeline->ctx)->is_quiet)
        report_unseen(self);
    self->unseen_count = 0;
}

// The difference between two zones that a stamp's distance from the clock looks like, or 0.
static int64_t zone_offset(int64_t distance) {
    if (distance < -WIDEST_ZONE_GAP || distance > WIDEST_ZONE_GAP)
        return 0;
    int64_t nearest = floor_divide(distance + ZONE_STEP / 2, ZONE_STEP) * ZONE_STEP;
    return llabs(nearest) >= HOUR && llabs(distance - nearest) <= ZONE_TOLERANCE ? nearest : 0;
}

void symptoms_note_undecoded(symptoms_t *self) {
    self->undecoded++;
}

void symptoms_note_future(symptoms_t *self, int64_t lead) {
    int64_t offset = zone_offset(lead);
    self->ahead = offset == self->offset_ahead ? self->ahead + 1 : 1;
    self->offset_ahead = offset;
}

static void sample_offset(symptoms_t *self, int64_t now) {
    const timeline_t *timeline = self->timeline;
    if (timeline->newest == self->newest || !timeline->rules.is_live || !timeline->rules.has_event_time)
        return;
    self->newest = timeline->newest;
    int64_t offset = zone_offset(time_add(self->newest, -now));
    self->is_steady = !self->has_offset || (self->is_steady && offset == self->offset);
    self->has_offset = true;
    self->offset = offset;
}

static bool may_warn(symptoms_t *self, symptom_t symptom, int64_t now) {
    if (now < time_add(self->warned_at[symptom], REPEAT_AFTER))
        return false;
    self->warned_at[symptom] = now;
    return true;
}

// One sender in another zone is enough where its rows are refused, since every one of them is lost.
static void judge_offset(symptoms_t *self, int64_t now) {
    int64_t offset = self->has_offset && self->is_steady ? self->offset : 0;
    if (self->offset_ahead && self->ahead >= LEAST_RECORDS) {
        offset = self->offset_ahead;
        self->ahead = 0;
    }
    if (offset && may_warn(self, SYMPTOM_OFFSET, now))
        log_write(LOG_LEVEL_WARNING, self->name,
                  "stamps are steadily %s %s the clock; if they are in another zone's local time, set `timezone`",
                  duration_label(llabs(offset)).text, offset < 0 ? "behind" : "ahead of");
}

// One that has yet to speak is as far behind as it has been silent.
static int64_t measure_straggle(const timeline_t *timeline, const track_t *slowest, int64_t now) {
    if (!slowest || !timeline->rules.is_live || !timeline->rules.has_event_time)
        return 0;
    // One that has just joined may only be quiet, and about to become idle.
    if (timeline->rules.idle != TIME_NEVER && now < time_add(slowest->joined_at + SETTLING, timeline->rules.idle))
        return 0;
    if (slowest->watermark == TIME_MIN)
        return now - slowest->heard_at;
    return time_add(timeline->fastest, -slowest->watermark);
}

static void judge_straggler(symptoms_t *self, int64_t now) {
    const timeline_t *timeline = self->timeline;
    const track_t *slowest = timeline_slowest(timeline);
    // A quiet input is meant to be waited for that long.
    int64_t least = time_add(LEAST_STRAGGLE, timeline->rules.idle == TIME_NEVER ? 0 : timeline->rules.idle);
    int64_t before = self->straggle, straggle = self->straggle = measure_straggle(timeline, slowest, now);
    if (before >= least && straggle >= before - CATCHING_UP && may_warn(self, SYMPTOM_STRAGGLER, now))
        log_write(LOG_LEVEL_WARNING, self->name,
                  "%s is %s behind the other inputs, and holds back every window and deadline; look at its clock "
                  "and zone, and at `idle`",
                  slowest->name ? slowest->name : "one input", elapsed_label(straggle).text);
}

static void judge_lateness(symptoms_t *self, fed_node_t *consumer, int64_t now) {
    const board_t *board = context_host(self->timeline->ctx)->board;
    int64_t late = board_read_owner(board, consumer->name, VITAL_LATE) - consumer->late;
    int64_t in = board_read_owner(board, consumer->name, VITAL_IN) - consumer->in;
    if (in < LEAST_RECORDS)
        return;
    consumer->late += late;
    consumer->in += in;
    if (2 * late > in && may_warn(self, SYMPTOM_LATE, now))
        log_write(LOG_LEVEL_WARNING, self->name,
                  "most rows are late for %s (%s of the last %s); raise `watermark` (%s) above their disorder, and "
                  "`idle` (%s) above the sender's own batching",
                  consumer->name, count_label(time_min(late, in)).text, count_label(in).text,
                  duration_label(self->timeline->rules.delay).text, duration_label(self->timeline->rules.idle).text);
}

static void judge(symptoms_t *self, int64_t records, int64_t now) {
    if (2 * self->undecoded > records && may_warn(self, SYMPTOM_UNDECODED, now))
        log_write(LOG_LEVEL_WARNING, self->name,
                  "most records fail to decode (%s of the last %s), so no rule sees them; check `format`, `schema` and "
                  "`time_format` against the dead letters",
                  count_label(self->undecoded).text, count_label(records).text);
    judge_offset(self, now);
    judge_straggler(self, now);
    for (size_t index = 0; index < self->consumer_count; index++)
        judge_lateness(self, &self->consumers[index], now);
    self->records_before += records;
    self->undecoded = 0;
    self->has_offset = false;
    self->judge_at = TIME_NEVER;
}

int64_t symptoms_review(symptoms_t *self, int64_t now, bool has_ended) {
    const context_t *ctx = self->timeline->ctx;
    if (context_host(ctx)->is_quiet)
        return TIME_NEVER;
    sample_offset(self, now);
    int64_t records = vitals_get(context_vitals(ctx), VITAL_IN) - self->records_before;
    if (records < LEAST_RECORDS)
        return TIME_NEVER;
    self->judge_at = time_min(self->judge_at, now + SETTLING);
    if (has_ended || now >= self->judge_at)
        judge(self, records, now);
    return self->judge_at;
}
