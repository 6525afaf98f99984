// A subject's row, and its stored form. Columns are stored under tags, so that a firing alert outlives an edit to
// the query that feeds it.
#include "operators/alerts/instance.h"

#include "runtime/memory.h"

#include <stdlib.h>
#include <xxhash.h>

enum {
    FLAG_EXPECTED = 1,
    FLAG_RETIRED = 2,
    FLAG_EXPIRED = 4,
    FLAG_FOLDED = 8,
    FLAG_AWAITS_CLOCK = 16,
    FLAG_UNANNOUNCED = 32,
    FLAG_POSTPONED = 64, // The alert's `postponed` follows the flags.
    FLAG_LATER_ROW = 128,
};

const type_t alert_labels_type = {.kind = TYPE_MAP, .key = &type_string, .element = &type_string};

static const size_t stored_numbers[] = {
    offsetof(life_t, newest),   offsetof(life_t, starts_at),    offsetof(life_t, ends_at),
    offsetof(life_t, ordinal),  offsetof(life_t, latest_start), offsetof(life_t, repeat_count),
    offsetof(life_t, heard_at), offsetof(life_t, held_since),   offsetof(life_t, resolved_at),
};

uint32_t *subject_column_tags(const schema_t *input) {
    uint32_t *tags = memory_zalloc(input->field_count, sizeof *tags);
    buffer_t text = {0};
    for (size_t i = 0; i < input->field_count; i++) {
        text.size = 0;
        buffer_printf(&text, "%s ", input->fields[i].name);
        type_write(input->fields[i].type, &text);
        tags[i] = XXH32(text.data, text.size, 0);
    }
    buffer_free(&text);
    return tags;
}

void subject_keep_row(alert_t *self, subject_t *subject, const value_t *row) {
    value_t whole = value_items(row, self->input->field_count);
    size_t size = value_borrowed_size(self->input, whole);
    if (!subject->row || size > subject->row_capacity || size < subject->row_capacity / 4) {
        free(subject->row);
        subject->row = memory_alloc(size);
        subject->row_capacity = size;
    }
    char *space = (char *)subject->row;
    value_copy_into(self->input, whole, &space);
}

void subject_save(void *owner, const void *entry, buffer_t *out) {
    const alert_t *self = owner;
    const subject_t *subject = entry;
    const life_t *life = &subject->life;
    pack_integer(out, life->phase);
    pack_integer(out, life->is_expected * FLAG_EXPECTED | life->is_retired * FLAG_RETIRED |
                          life->has_expired * FLAG_EXPIRED | subject->is_folded * FLAG_FOLDED |
                          subject->awaits_clock * FLAG_AWAITS_CLOCK | life->is_unannounced * FLAG_UNANNOUNCED |
                          (self->postponed != 0) * FLAG_POSTPONED | subject->has_later_row * FLAG_LATER_ROW);
    if (self->postponed)
        pack_integer(out, self->postponed);
    for (size_t i = 0; i < COUNT_OF(stored_numbers); i++)
        pack_integer(out, *(const int64_t *)((const char *)life + stored_numbers[i]));
    pack_value(out, &alert_labels_type, subject->labels ? *subject->labels : VALUE_NULL);
    if (!subject->row) {
        pack_nil(out);
        return;
    }
    pack_map(out, self->input->field_count);
    for (size_t i = 0; i < self->input->field_count; i++) {
        pack_integer(out, self->column_tags[i]);
        pack_value(out, self->input->fields[i].type, subject->row[i]);
    }
}

static void load_row(alert_t *self, subject_t *subject, unpacker_t *in, arena_t *arena) {
    size_t width = self->input->field_count;
    value_t *row = ARENA_NEW(arena, value_t, width);
    for (size_t i = 0; i < width; i++)
        row[i] = VALUE_NULL;
    for (size_t left = unpack_map(in); left; left--) {
        int64_t tag = unpack_integer(in);
        size_t column = 0;
        while (column < width && (self->column_tags[column] != tag || !row[column].null))
            column++;
        if (column < width)
            row[column] = unpack_value(in, self->input->fields[column].type, arena);
        else
            unpack_skip(in);
    }
    subject_keep_row(self, subject, row);
}

static void load_life(subject_t *subject, int64_t postponed_by_now, unpacker_t *in) {
    int64_t phase = unpack_integer(in);
    int64_t flags = unpack_integer(in);
    int64_t postponed = flags & FLAG_POSTPONED ? unpack_integer(in) : 0;
    in->failed |= postponed < 0 || phase < PHASE_QUIET || phase > PHASE_FIRING;
    subject->life = (life_t){.phase = in->failed ? PHASE_QUIET : (phase_t)phase,
                             .is_unannounced = flags & FLAG_UNANNOUNCED,
                             .is_expected = flags & FLAG_EXPECTED,
                             .is_retired = flags & FLAG_RETIRED,
                             .has_expired = flags & FLAG_EXPIRED};
    subject->is_folded = flags & FLAG_FOLDED;
    subject->awaits_clock = flags & FLAG_AWAITS_CLOCK;
    subject->has_later_row = flags & FLAG_LATER_ROW;
    for (size_t i = 0; i < COUNT_OF(stored_numbers); i++)
        *(int64_t *)((char *)&subject->life + stored_numbers[i]) = unpack_integer(in);
    if (!in->failed && postponed < postponed_by_now)
        life_postpone(&subject->life, postponed_by_now - postponed);
}

bool subject_read_announced(unpacker_t *in, announcement_t *firing, arena_t *arena) {
    subject_t subject = {0};
    load_life(&subject, 0, in);
    firing->labels = unpack_value(in, &alert_labels_type, arena);
    firing->starts_at = subject.life.starts_at;
    firing->ends_at = subject.life.newest;
    firing->ordinal = subject.life.ordinal;
    return !in->failed && subject.life.phase == PHASE_FIRING && !subject.is_folded && !subject.life.is_unannounced;
}

void subject_load(void *owner, void *entry, unpacker_t *in) {
    alert_t *self = owner;
    subject_t *subject = entry;
    load_life(subject, self->postponed, in);
    arena_t arena = {0};
    value_t labels = unpack_value(in, &alert_labels_type, &arena);
    if (!labels.null)
        subject->labels = value_clone(&alert_labels_type, labels);
    if (!unpack_nil(in))
        load_row(self, subject, in, &arena);
    arena_free(&arena);
}

// To evict a firing would leave it unresolved for ever, and to evict an expected key would leave it unwatched.
unsigned subject_marks(const void *entry) {
    const life_t *life = &((const subject_t *)entry)->life;
    unsigned is_firing = life->phase == PHASE_FIRING;
    return is_firing << MARK_FIRING | (unsigned)life_is_muted(life) << MARK_MUTED |
           (unsigned)life->is_expected << MARK_EXPECTED | (is_firing | life->is_expected) << STATE_MARK_EXEMPT;
}

size_t subject_weigh(void *owner, const void *entry) {
    (void)owner;
    const subject_t *subject = entry;
    return memory_weight(subject->row) + memory_weight(subject->labels);
}

void subject_release(void *owner, void *entry) {
    (void)owner;
    subject_t *subject = entry;
    free(subject->row);
    free(subject->labels);
}
