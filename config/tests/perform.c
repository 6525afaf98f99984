// Takes a test through its steps, up to the first that fails.
#include "config/tests/stage.h"
#include "runtime/log.h"
#include "runtime/text/render.h"
#include "runtime/text/utf8.h"

// 2026-01-01T00:00:00Z, at which a window of any length that divides a day begins.
#define DEFAULT_START (INT64_C(1767225600) * SECOND)

typedef struct {
    stage_t stage;
    const test_case_t *test;
    buffer_t bytes;
    buffer_t verdict; // Lines that say why a step failed, unless `err` does.
    buffer_t log;
    tocsin_error_t err;
} performance_t;

// A row that names no time happens now.
static void write_row(const document_t *document, const feed_t *feed, const toml_t *row, moment_t moment,
                      buffer_t *out) {
    const schema_t *schema = feed->rows->schema;
    literal_write_json(document, row, schema, moment, out);
    int column = feed->spec->event_time;
    for (size_t i = 0; i < row->count && column >= 0; i++)
        if (type_find_field(schema, text_of(row->items[i].key)) == column)
            column = -1;
    if (column >= 0) {
        out->size--;
        buffer_append_string(out, row->count ? "," : "");
        render_json_string(text_of(schema->fields[column].name), out);
        buffer_append_char(out, ':');
        render_json(&type_timestamp, value_integer(moment.now), out);
        buffer_append_char(out, '}');
    }
    buffer_append_char(out, '\n');
}

// One row, or else all of the step's lines.
static text_t write_piece(performance_t *self, const step_t *step, size_t row, moment_t moment) {
    self->bytes.size = 0;
    if (step->rows)
        write_row(self->test->document, step->feed, &step->rows->items[row], moment, &self->bytes);
    else if (!step->is_file)
        literal_fill(step->bytes, moment, &self->bytes);
    return step->is_file ? step->bytes : buffer_text(&self->bytes);
}

// A time that depends on the start comes out differently for two of them.
static bool find_date(performance_t *self, const step_t *step, int64_t *time_p) {
    if (step->time)
        return !literal_is_relative(step->time) &&
               literal_time(self->test->document, step->time, (moment_t){0}, time_p);
    int64_t times[2] = {0};
    for (int64_t i = 0; i < 2; i++) {
        moment_t moment = {DEFAULT_START + i * SECOND, DEFAULT_START + i * SECOND, 1};
        if ((step->rows && !step->rows->count) ||
            !feed_peek_time(step->feed, write_piece(self, step, 0, moment), step->rows, DEFAULT_START, &times[i]))
            return false;
    }
    *time_p = times[0];
    return times[0] == times[1];
}

// So that a first row with a date of its own arrives on time.
static int64_t choose_start(performance_t *self) {
    const test_case_t *test = self->test;
    if (test->start != TIME_MIN)
        return test->start;
    int64_t waited = 0, date = 0;
    for (const step_t *step = test->steps; step < test->steps + test->step_count; step++) {
        if (step->kind == STEP_SEND)
            return find_date(self, step, &date) ? time_add(date, -waited) : DEFAULT_START;
        waited = time_add(waited, step->duration);
    }
    return DEFAULT_START;
}

static bool wait_for(performance_t *self, int64_t duration) {
    return stage_wait_until(&self->stage, time_add(self->stage.moment.now, duration), &self->err);
}

static bool send_rounds(performance_t *self, const step_t *step) {
    stage_t *stage = &self->stage;
    int64_t time = stage->moment.now;
    if (step->time && literal_time(self->test->document, step->time, stage->moment, &time) && time < stage->moment.now)
        return tocsin_error_set(&self->err, TOCSIN_ERROR_RUN,
                                "'at' has passed; to send an old row, give the time in its own column");
    bool ok = stage_wait_until(stage, time, &self->err);
    for (int64_t round = 1; ok && round <= step->repeat; round++) {
        ok = round == 1 || wait_for(self, step->duration);
        for (size_t row = 0; ok && row < (step->rows ? step->rows->count : 1); row++) {
            text_t piece = write_piece(self, step, row, (moment_t){stage->moment.start, stage->moment.now, round});
            ok = feed_offer(step->feed, piece, step->rows, step->time, &self->err) &&
                 stage_drain(stage, step->feed, &self->err);
        }
    }
    return ok;
}

static bool replace_table(performance_t *self, const step_t *step) {
    stage_t *stage = &self->stage;
    self->bytes.size = 0;
    for (size_t row = 0; step->rows && row < step->rows->count; row++)
        write_row(self->test->document, step->feed, &step->rows->items[row], stage->moment, &self->bytes);
    // No rows is a table emptied on purpose, which a file of no bytes is not.
    buffer_append_char(&self->bytes, '\n');
    if (!feed_replace(step->feed, step->rows ? buffer_text(&self->bytes) : step->bytes, step->rows, &self->err))
        return false;
    if (!stage->solo)
        return true;
    int64_t refusals = stage->refusals;
    if (!stage_settle(stage, &self->err))
        return false;
    return (stage->refusals > refusals) == step->is_bad ||
           tocsin_error_set(&self->err, TOCSIN_ERROR_RUN, "this version of %s was %s", step->feed->node->name,
                            step->is_bad ? "not refused" : "refused; say bad = true if it should be");
}

static bool verify(performance_t *self, const step_t *step) {
    stage_t *stage = &self->stage;
    bool ok = true;
    for (catch_t *caught = stage->catches; caught < stage->catches + stage->catch_count; caught++) {
        if (step && strcmp(caught->outlet.name, step->outlet.name) != 0)
            continue;
        ok &= catch_verify(caught, self->test->document, step, stage->moment, &self->verdict);
        catch_clear(caught);
    }
    return ok;
}

static bool perform(performance_t *self, const step_t *step) {
    stage_t *stage = &self->stage;
    if (!stage->solo && step->kind != STEP_TABLE && !stage_start(stage, &self->err))
        return false;
    switch (step->kind) {
    case STEP_SEND:
        return send_rounds(self, step);
    case STEP_WAIT:
        return wait_for(self, step->duration);
    case STEP_EXPECT:
        return verify(self, step);
    case STEP_TABLE:
        return replace_table(self, step);
    case STEP_RESTART:
        if (!stage_stop(stage, &self->err))
            return false;
        stage->moment.now = time_add(stage->moment.now, step->duration);
        return stage_start(stage, &self->err);
    case STEP_DISCONNECT:
    case STEP_CONNECT:
        step->feed->is_disconnected = step->kind == STEP_DISCONNECT;
        break;
    case STEP_END:
        for (size_t i = 0; i < stage->suite->feed_count; i++)
            feed_end(stage->suite->feeds[i]);
        break;
    }
    return wait_for(self, 0);
}

static void keep_warning(void *object, log_level_t level, const char *node, const char *message) {
    enum { MAX_LOG = 4096 };
    buffer_t *log = object;
    if (level >= LOG_LEVEL_WARNING && log->size < MAX_LOG)
        buffer_printf(log, "the job logged: %s%s%s\n", node ? node : "", node ? ": " : "", message);
}

// What often explains a row that is missing.
static void add_clues(performance_t *self, const step_t *failed) {
    const stage_t *stage = &self->stage;
    for (const catch_t *caught = stage->catches; caught < stage->catches + stage->catch_count; caught++)
        if (!caught->outlet.node)
            catch_verify(caught, self->test->document, NULL, stage->moment, &self->verdict);
    const feed_t *bounded = NULL;
    bool has_waited = false;
    for (const step_t *step = self->test->steps; step < failed; step++) {
        if (step->kind == STEP_SEND && !step->feed->spec->is_live && step->feed->spec->event_time >= 0)
            bounded = step->feed;
        has_waited = step->kind == STEP_WAIT || (has_waited && step->kind == STEP_EXPECT);
    }
    if (bounded && has_waited)
        buffer_printf(&self->verdict, "%s is bounded, so waiting does not move its time: only rows and 'end' do\n",
                      bounded->node->name);
}

static void write_failure(performance_t *self, const step_t *failed, buffer_t *out) {
    const document_t *document = self->test->document;
    size_t line = 1;
    for (size_t at = 0; at < (failed ? failed->at : self->test->at); at++)
        line += document->text.data[at] == '\n';
    utf8_write_printable(text_of(document->name), out);
    if (failed)
        buffer_printf(out, ":%zu: step %zu, at ", line, (size_t)(failed - self->test->steps) + 1);
    else
        buffer_printf(out, ":%zu: after the last step, at ", line);
    literal_write_offset(self->stage.moment.now, self->stage.moment, out);
    buffer_append_string(out, ": ");
    if (self->err.code != TOCSIN_OK) {
        utf8_write_printable(text_of(self->err.message), out);
        buffer_append_char(out, '\n');
    } else if (failed) {
        add_clues(self, failed);
    }
    buffer_append_text(out, buffer_text(&self->verdict));
    buffer_append_text(out, buffer_text(&self->log));
}

bool suite_run(suite_t *self, const test_case_t *test, buffer_t *report) {
    performance_t performance = {.test = test};
    stage_init(&performance.stage, self, test, choose_start(&performance));
    log_set_handler(keep_warning, &performance.log);
    const step_t *step = test->steps, *end = step + test->step_count;
    while (step < end && perform(&performance, step))
        step++;
    bool ok = step == end && verify(&performance, NULL);
    if (!ok)
        write_failure(&performance, step < end ? step : NULL, report);
    stage_free(&performance.stage);
    log_set_handler(NULL, NULL);
    buffer_free(&performance.bytes);
    buffer_free(&performance.verdict);
    buffer_free(&performance.log);
    return ok;
}
