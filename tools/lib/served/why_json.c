#include "tools/lib/served/why.h"

#include "tools/lib/served/phrases.h"
#include "tools/lib/served/selection.h"

static void write_term(const term_t *term, buffer_t *out) {
    member_text(out, "expression", text_of(term->expression));
    member_value(out, "value", term->type, term->value);
    member_text(out, "error", text_of(term->error ? term->error : ""));
}

static void write_conditions(const why_t *self, buffer_t *out) {
    member_open(out, "conditions", '{');
    for (const condition_t *each = self->conditions; each < self->conditions + self->condition_count; each++) {
        member_open(out, each->name, '{');
        write_term(each->terms, out);
        member_open(out, "terms", '[');
        for (size_t i = 1; i < each->count; i++) {
            member_open(out, NULL, '{');
            write_term(&each->terms[i], out);
            member_integer(out, "depth", (int64_t)each->terms[i].depth);
            buffer_append_char(out, '}');
        }
        buffer_append_string(out, "]}");
    }
    buffer_append_char(out, '}');
}

static void write_times(const why_t *self, buffer_t *out) {
    const dossier_t *dossier = &self->dossier;
    int64_t cooldown = life_quiet_until(&dossier->life, &self->spec->timing);
    member_time(out, "deadline", dossier->deadline);
    member_text(out, "at_deadline", text_of(dossier->deadline == TIME_NEVER ? "" : why_prospect(self)));
    member_time(out, "cooldown_until", cooldown > dossier->watermark ? cooldown : TIME_MIN);
    member_time(out, "watermark", dossier->watermark);
    member_bool(out, "follows_clock", dossier->follows_clock);
    member_text(out, "held_by_source", text_of(why_held_by(self)));
    member_bool(out, "paused", self->stats->is_paused);
    member_open(out, "transitions", '[');
    for (size_t i = 0; i < dossier->transition_count; i++) {
        member_open(out, NULL, '{');
        member_text(out, "change", text_of(why_transition_name(dossier->transitions[i].kind)));
        member_time(out, "time", dossier->transitions[i].time);
        member_time(out, "at", dossier->transitions[i].at);
        buffer_append_char(out, '}');
    }
    buffer_append_char(out, ']');
}

static void write_silence(const silence_t *silence, buffer_t *out) {
    if (!silence) {
        member_text(out, "silence", TEXT(""));
        return;
    }
    member_open(out, "silence", '{');
    member_text(out, "id", silence->id);
    member_time(out, "ends_at", silence->ends_at);
    member_text(out, "comment", silence->comment);
    buffer_append_char(out, '}');
}

static void open_node(const stats_node_t *node, const vital_t *vitals, buffer_t *out) {
    member_open(out, node->name, '{');
    for (; *vitals != VITAL_COUNT; vitals++)
        member_integer(out, stats_vital_name(*vitals), node->vitals[*vitals]);
    member_bool(out, "disconnected", node->vitals[VITAL_DISCONNECTED]);
}

static void write_receipt(const char *name, const receipt_t *receipt, buffer_t *out) {
    static const char *const names[RECEIPT_KINDS] = {"unknown",  "queued",  "delivered", "delivered",
                                                     "digested", "refused", "dropped"};
    member_open(out, name, '{');
    member_text(out, "status", text_of(names[receipt->kind]));
    member_time(out, "at", receipt_is_timed(receipt) ? receipt->at : TIME_MIN);
    buffer_append_char(out, '}');
}

static void write_route(const route_t *route, buffer_t *out) {
    open_node(route->sink, (const vital_t[]){VITAL_QUEUED, VITAL_DROPPED, VITAL_ERRORS, VITAL_COUNT}, out);
    member_bool(out, "direct", route->is_direct);
    if (route->is_traced) {
        write_receipt("firing", &route->tracing.firing, out);
        if (route->has_resolved)
            write_receipt("resolution", &route->tracing.resolution, out);
        member_integer(out, "failures", route->tracing.failures);
        member_time(out, "retry_at", route->tracing.failures ? route->tracing.retry_at : TIME_MIN);
        member_text(out, "last_error", text_of(route->tracing.last_fault.why));
    }
    buffer_append_char(out, '}');
}

void why_write_json(const why_t *self, buffer_t *out) {
    const dossier_t *dossier = &self->dossier;
    const schema_t *input = self->node->inputs[0].from->schema;
    member_open(out, NULL, '{');
    member_text(out, "job", text_of(self->stats->job));
    member_text(out, "alert", text_of(self->node->owner));
    if (self->stats->cluster)
        member_integer(out, "partition", (int64_t)self->partition);
    member_open(out, "key", '{');
    for (size_t i = 0; i < self->spec->by.count; i++) {
        const field_t *field = selection_by_field(self->node, i);
        member_value(out, field->name, field->type,
                     dossier->row ? dossier->row[self->spec->by.indexes[i]] : self->key[i]);
    }
    buffer_append_char(out, '}');
    member_text(out, "phase", text_of(why_phase(self)));
    member_time(out, "since", why_since(self));
    member_text(out, "reason", text_of(why_reason(self)));
    member_bool(out, "muted", life_is_muted(&dossier->life));
    member_bool(out, "folded", dossier->is_folded);
    write_silence(dossier->silence, out);
    member_value(out, "row", input, dossier->row ? value_items(dossier->row, input->field_count) : VALUE_NULL);
    member_bool(out, "may_lack_rows", dossier->may_lack_rows);
    member_time(out, "newest", dossier->life.newest);
    write_conditions(self, out);
    write_times(self, out);
    member_open(out, "inputs", '{');
    for (size_t i = 0; i < self->input_count; i++) {
        open_node(self->inputs[i], (const vital_t[]){VITAL_IN, VITAL_OUT, VITAL_LATE, VITAL_ERRORS, VITAL_COUNT}, out);
        buffer_append_char(out, '}');
    }
    buffer_append_char(out, '}');
    member_text(out, "sent_id", dossier->sent_id);
    member_open(out, "sinks", '{');
    for (size_t i = 0; i < self->route_count; i++)
        write_route(&self->routes[i], out);
    buffer_append_string(out, "}}\n");
}
