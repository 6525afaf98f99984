// The rows that an alert emits.
#include "operators/alerts/instance.h"

#include "runtime/text/render.h"
#include "runtime/text/utf8.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

enum { BRIEF_BYTES = 200 };

// Receivers drop duplicates by this, so it must never change between releases.
alert_id_t announce_id_of(text_t job, text_t name, text_t key, int64_t starts_at, int64_t ordinal) {
    buffer_t identity = {0};
    pack_string(&identity, job);
    pack_string(&identity, name);
    pack_bytes(&identity, key);
    pack_integer(&identity, starts_at);
    pack_integer(&identity, ordinal);
    alert_id_t id;
    snprintf(id.text, sizeof id.text, "%016" PRIx64, (uint64_t)XXH3_64bits(identity.data, identity.size));
    buffer_free(&identity);
    return id;
}

alert_id_t announce_id(const alert_t *self, text_t key, int64_t starts_at, int64_t ordinal) {
    return announce_id_of(text_of(context_host(self->ctx)->plan->name), text_of(self->name), key, starts_at, ordinal);
}

void announce(alert_t *self, const announcement_t *announcement, int64_t arrival) {
    alert_id_t id = announce_id(self, announcement->key, announcement->starts_at, announcement->ordinal);
    bool is_firing = announcement->ends_at == TIME_NEVER;
    const value_t values[ALERT_COLUMNS] = {
        [ALERT_NAME] = value_text(text_of(self->name)),
        [ALERT_ID] = value_text(text_of(id.text)),
        [ALERT_STATUS] = value_text(is_firing ? TEXT("firing") : TEXT("resolved")),
        [ALERT_SEVERITY] = value_text(text_of(self->spec->severity)),
        [ALERT_SUMMARY] = value_text(announcement->summary),
        [ALERT_LABELS] = announcement->labels,
        [ALERT_STARTS_AT] = value_integer(announcement->starts_at),
        [ALERT_ENDS_AT] = is_firing ? VALUE_NULL : value_integer(announcement->ends_at),
        [ALERT_ROW] = announcement->row,
    };
    int64_t time = is_firing ? announcement->starts_at : announcement->ends_at;
    // The watermark has promised downstream that no older row will come.
    if (announcement->is_overdue)
        time = time_max(time, context_watermark(self->ctx));
    context_emit(self->ctx, &(record_t){values, time, arrival});
}

static value_t keep(alert_t *self, buffer_t *text) {
    value_t kept = value_text((text_t){arena_copy(&self->eval.scratch, text->data, text->size), text->size});
    buffer_free(text);
    return kept;
}

// A part that fails shows as "?": a page with a gap in it is better than none.
static value_t fill(alert_t *self, const template_t *template) {
    buffer_t text = {0};
    for (size_t i = 0; i < template->count; i++) {
        value_t value = expr_run(template->parts[i], &self->eval);
        if (self->eval.failed)
            buffer_append_char(&text, '?');
        else
            render_plain(template->parts[i]->type, value, &text);
        self->eval.failed = false;
    }
    return keep(self, &text);
}

value_t announce_labels(alert_t *self) {
    const value_t *row = self->eval.row;
    const alert_spec_t *spec = self->spec;
    value_t *items = ARENA_NEW(&self->eval.scratch, value_t, 2 * (spec->by.count + spec->label_count));
    size_t count = 0;
    for (size_t i = 0; i < spec->by.count; i++) {
        const field_t *field = &self->input->fields[spec->by.indexes[i]];
        buffer_t text = {0};
        render_plain(field->type, row[spec->by.indexes[i]], &text);
        items[count++] = value_text(text_of(field->name));
        items[count++] = keep(self, &text);
    }
    for (size_t i = 0; i < spec->label_count; i++) {
        items[count++] = value_text(text_of(spec->label_names[i]));
        items[count++] = fill(self, &spec->labels[i]);
    }
    return value_items(items, count);
}

// Of a key that has sent nothing, only the key is known.
static const value_t *row_of_key(alert_t *self, text_t key) {
    value_t *row = ARENA_NEW(&self->eval.scratch, value_t, self->input->field_count);
    for (size_t i = 0; i < self->input->field_count; i++)
        row[i] = VALUE_NULL;
    unpacker_t in = {.rest = key};
    for (size_t i = 0; i < self->spec->by.count; i++) {
        int column = self->spec->by.indexes[i];
        row[column] = unpack_value(&in, self->input->fields[column].type, &self->eval.scratch);
    }
    return row;
}

void announce_focus(alert_t *self, text_t key, const value_t *row, int64_t now) {
    eval_begin(&self->eval, NULL, now);
    self->eval.row = row ? row : row_of_key(self, key);
}

text_t announce_summary(alert_t *self) {
    return value_as_text(fill(self, &self->spec->summary));
}

void subject_focus(alert_t *self, const subject_t *subject, int64_t now) {
    announce_focus(self, state_key_of(self->subjects, subject).bytes, subject->row, now);
}

value_t subject_settle_labels(alert_t *self, subject_t *subject, int64_t now) {
    subject_focus(self, subject, now);
    if (!subject->labels)
        subject->labels = value_clone(&alert_labels_type, announce_labels(self));
    return *subject->labels;
}

text_t subject_brief(alert_t *self, const subject_t *subject, int64_t now) {
    subject_focus(self, subject, now);
    return utf8_prefix(announce_summary(self), BRIEF_BYTES);
}

void announce_subject(alert_t *self, subject_t *subject, int64_t arrival, bool is_overdue) {
    const life_t *life = &subject->life;
    if (subject->is_folded || life->is_unannounced)
        return;
    value_t labels = subject_settle_labels(self, subject, arrival);
    announce(self,
             &(announcement_t){.key = state_key_of(self->subjects, subject).bytes,
                               .starts_at = life->starts_at,
                               .ends_at = life->phase == PHASE_FIRING ? TIME_NEVER : life->ends_at,
                               .ordinal = life->ordinal,
                               .summary = announce_summary(self),
                               .labels = labels,
                               .row = value_items(self->eval.row, self->input->field_count),
                               .is_overdue = is_overdue},
             arrival);
}
