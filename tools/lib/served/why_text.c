#include "tools/lib/served/why.h"

#include "runtime/text/render.h"
#include "runtime/text/units.h"
#include "tools/lib/served/phrases.h"
#include "tools/lib/served/selection.h"

enum { HEADING_WIDTH = 11, ROW_BYTES = 2000, VALUE_BYTES = 200 };

typedef struct {
    const why_t *why;
    const dossier_t *dossier;
    arena_t *arena;
    buffer_t *out;
    const char *heading; // Of the next line.
} page_t;

PRINTF_LIKE(2) static void say(page_t *self, const char *format, ...) {
    buffer_t line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    phrase_line(self->out, "%-*s %s", HEADING_WIDTH - 1, self->heading, buffer_string(&line));
    buffer_free(&line);
    self->heading = "";
}

static const char *show_time(const page_t *self, int64_t time) {
    return phrase_time(self->arena, time);
}

static const char *show_json(const page_t *self, const type_t *type, value_t value, size_t bytes) {
    buffer_t json = {0};
    render_json(type, value, &json);
    const char *shown = value.null ? "NULL" : phrase_cut(self->arena, buffer_text(&json), bytes);
    buffer_free(&json);
    return shown;
}

static void write_title(const page_t *self) {
    const why_t *why = self->why;
    size_t count = why->spec->by.count;
    value_t *labels = ARENA_NEW(self->arena, value_t, 2 * count + 1);
    for (size_t i = 0; i < count; i++) {
        buffer_t text = {0};
        render_plain(selection_by_field(why->node, i)->type, why->key[i], &text);
        labels[2 * i] = value_text(text_of(selection_by_field(why->node, i)->name));
        labels[2 * i + 1] = value_text(text_of(arena_take_string(self->arena, &text)));
    }
    int64_t since = why_since(why);
    phrase_line(self->out, "%s%s%s is %s%s%s", why->node->owner, count ? " " : "",
                phrase_labels(self->arena, value_items(labels, 2 * count), count), why_phase(why),
                since == TIME_MIN ? "" : " since ", since == TIME_MIN ? "" : show_time(self, since));
    buffer_append_char(self->out, '\n');
}

static void write_row(page_t *self) {
    const dossier_t *dossier = self->dossier;
    const schema_t *input = self->why->node->inputs[0].from->schema;
    self->heading = "last row";
    if (dossier->row)
        say(self, "%s", show_json(self, input, value_items(dossier->row, input->field_count), ROW_BYTES));
    if (!dossier->row && dossier->life.newest != TIME_MIN)
        say(self, "at %s; its values are not remembered", show_time(self, dossier->life.newest));
    else if (dossier->row_time != TIME_MIN && dossier->row_time < dossier->life.newest)
        say(self, "the key has a newer one, of %s, so this cannot cancel or resolve it",
            show_time(self, dossier->life.newest));
    if (dossier->row && dossier->may_lack_rows)
        say(self, "there may be a later one: under load, only some healthy rows are remembered");
}

static void write_condition(page_t *self, const condition_t *condition) {
    self->heading = condition->name;
    for (const term_t *term = condition->terms; term < condition->terms + condition->count; term++) {
        int indent = 2 * (int)term->depth;
        if (!self->dossier->row)
            say(self, "%s", term->expression);
        else if (term->error)
            say(self, "%*s%s  ->  fails: %s", indent, "", term->expression, term->error);
        else
            say(self, "%*s%s  ->  %s", indent, "", term->expression,
                show_json(self, term->type, term->value, VALUE_BYTES));
    }
}

static void write_future(page_t *self) {
    const dossier_t *dossier = self->dossier;
    int64_t cooldown = life_quiet_until(&dossier->life, &self->why->spec->timing);
    self->heading = "next";
    if (dossier->deadline != TIME_NEVER) {
        bool is_ahead = dossier->watermark != TIME_MIN && dossier->deadline > dossier->watermark;
        say(self, "it %s when the watermark reaches %s%s", why_prospect(self->why), show_time(self, dossier->deadline),
            is_ahead ? arena_printf(self->arena, ", %s further on",
                                    elapsed_label(dossier->deadline - dossier->watermark).text)
                     : "");
    } else {
        say(self, "no deadline: it waits for a row");
    }
    if (dossier->life.phase == PHASE_QUIET && cooldown > dossier->watermark)
        say(self, "its cooldown lasts until %s", show_time(self, cooldown));
    self->heading = "watermark";
    const char *source = why_held_by(self->why);
    const char *pace = self->why->stats->is_paused ? "; the job is paused"
                       : dossier->follows_clock    ? ", moving with the clock"
                       : *source                   ? arena_printf(self->arena, ", as far as source %s has come", source)
                                                   : "";
    if (dossier->watermark == TIME_MIN)
        say(self, "none yet");
    else
        say(self, "%s%s", show_time(self, dossier->watermark), pace);
}

static void write_silence(page_t *self) {
    const silence_t *silence = self->dossier->silence;
    if (!silence)
        return;
    self->heading = "silence";
    say(self, "%.*s mutes %.*s until %s%s%.*s", TEXT_ARGS(silence->id), TEXT_ARGS(silence->selector),
        show_time(self, floor_divide(silence->ends_at, SECOND) * SECOND), silence->comment.size ? ": " : "",
        TEXT_ARGS(silence->comment));
}

static void write_history(page_t *self) {
    static const char *const remarks[TRANSITION_KINDS] = {[TRANSITION_MUTED] = ": it fired under a silence",
                                                          [TRANSITION_FOLDED] = ": it fired over max_firings",
                                                          [TRANSITION_UNMUTED] =
                                                              ": its silence was over, so it was sent",
                                                          [TRANSITION_RETIRED] = ": it left the table"};
    self->heading = "history";
    for (size_t i = 0; i < self->dossier->transition_count; i++) {
        const transition_t *transition = &self->dossier->transitions[i];
        say(self, "%s  %s%s", show_time(self, transition->time), why_transition_name(transition->kind),
            remarks[transition->kind] ? remarks[transition->kind] : "");
    }
}

static const char *list_troubles(const page_t *self, const stats_node_t *node) {
    static const struct {
        vital_t vital;
        const char *words;
    } troubles[] = {
        {VITAL_QUEUED, "waiting"}, {VITAL_LATE, "late"}, {VITAL_ERRORS, "in error"}, {VITAL_DROPPED, "dropped"}};
    buffer_t text = {0};
    for (size_t i = 0; i < sizeof troubles / sizeof *troubles; i++)
        if (node->vitals[troubles[i].vital])
            buffer_printf(&text, ", %s %s", count_label(node->vitals[troubles[i].vital]).text, troubles[i].words);
    buffer_append_string(&text, node->vitals[VITAL_DISCONNECTED] ? ", disconnected" : "");
    return arena_take_string(self->arena, &text);
}

static void write_counts(page_t *self, const stats_node_t *node, const char *remark) {
    say(self, "%s: %s in, %s out%s%s", node->name, count_label(node->vitals[VITAL_IN]).text,
        count_label(node->vitals[VITAL_OUT]).text, list_troubles(self, node), remark);
}

static void write_receipt(page_t *self, const char *what, const receipt_t *receipt) {
    static const char *const outcomes[RECEIPT_KINDS] = {
        [RECEIPT_UNKNOWN] = "is not known here: it is on its way, or left before a restart or many rows ago",
        [RECEIPT_QUEUED] = "is NOT delivered: it has been queued since ",
        [RECEIPT_DELIVERED] = "was delivered at ",
        [RECEIPT_DELIVERED_BEFORE] = "was delivered before the restart",
        [RECEIPT_DIGESTED] = "was stale, and went out in a digest at ",
        [RECEIPT_REFUSED] = "was REFUSED by the receiver at ",
        [RECEIPT_DROPPED] = "was DROPPED from the full queue at "};
    say(self, "  the %s %s%s", what, outcomes[receipt->kind],
        receipt_is_timed(receipt) ? show_time(self, receipt->at) : "");
}

static void write_route(page_t *self, const route_t *route) {
    write_counts(self, route->sink, route->is_direct ? "" : "; behind a query, which may leave this one out");
    if (!route->is_traced)
        return;
    const tracing_t *tracing = &route->tracing;
    write_receipt(self, "firing", &tracing->firing);
    if (route->has_resolved)
        write_receipt(self, "resolution", &tracing->resolution);
    if (tracing->failures)
        say(self, "  failed attempts: %s (%s); the next is at %s", count_label(tracing->failures).text,
            tracing->last_fault.why, show_time(self, tracing->retry_at));
    else if (tracing->firing.kind == RECEIPT_REFUSED || tracing->resolution.kind == RECEIPT_REFUSED)
        say(self, "  the sink's last error: %s", tracing->last_fault.why);
}

static void write_delivery(page_t *self) {
    const dossier_t *dossier = self->dossier;
    self->heading = "sent";
    if (dossier->sent_id.size)
        say(self, "%sfiring %.*s%s", dossier->sent_has_resolved ? "its earlier " : "", TEXT_ARGS(dossier->sent_id),
            dossier->sent_has_resolved ? ", and the resolution" : "");
    self->heading = "sinks";
    for (size_t i = 0; i < self->why->route_count; i++)
        write_route(self, &self->why->routes[i]);
    if (self->why->route_count == 0)
        say(self, "none: no sink reads this alert, so it pages nobody");
}

void why_write_text(const why_t *why, buffer_t *out) {
    page_t self = {why, &why->dossier, why->arena, out, "because"};
    write_title(&self);
    say(&self, "%s", why_reason(why));
    write_silence(&self);
    write_row(&self);
    for (size_t i = 0; i < why->condition_count; i++)
        write_condition(&self, &why->conditions[i]);
    write_future(&self);
    write_history(&self);
    self.heading = "partition";
    if (why->stats->cluster)
        say(&self, "%zu; the counts below are of all that this member has run", why->partition);
    self.heading = "rows";
    for (size_t i = 0; i < why->input_count; i++)
        write_counts(&self, why->inputs[i], "");
    write_delivery(&self);
}
