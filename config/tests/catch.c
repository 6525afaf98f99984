#include "config/tests/catch.h"

#include "runtime/text/render.h"

enum { MAX_SHOWN = 10 };
#define NONE SIZE_MAX

typedef struct {
    const catch_t *caught;
    const document_t *document;
    moment_t moment;
    const toml_t *expected;
    size_t expected_count;
    size_t *partners; // For each row that was caught: an expected row, or NONE.
    size_t *visits;   // For each: the last search that came by.
    size_t shown;
} pairing_t;

static void keep_row(void *object, const record_t *record) {
    catch_t *self = object;
    const schema_t *schema = self->outlet.schema;
    self->has_overflowed |= self->count == CATCH_MAX_ROWS;
    if (self->has_overflowed)
        return;
    value_t *values = ARENA_NEW(&self->arena, value_t, schema->field_count + 1);
    for (size_t i = 0; i < schema->field_count; i++)
        values[i] =
            schema->fields[i].hidden ? VALUE_NULL : value_copy(schema->fields[i].type, record->values[i], &self->arena);
    self->rows = arena_grow(&self->arena, self->rows, self->count, sizeof *self->rows);
    self->rows[self->count++] = value_items(values, schema->field_count);
}

receiver_t catch_receiver(catch_t *self) {
    return (receiver_t){.self = self, .record = keep_row};
}

void catch_clear(catch_t *self) {
    arena_free(&self->arena);
    *self = (catch_t){.outlet = self->outlet};
}

static size_t differences(const pairing_t *self, size_t expected, size_t row, buffer_t *out) {
    return literal_compare(self->document, &self->expected[expected], self->caught->outlet.schema,
                           self->caught->rows[row], self->moment, out);
}

// An expected row that gives few fields may have taken the only row that fits another, and then has to move.
static bool find_partner(pairing_t *self, size_t expected, size_t search) {
    for (int may_displace = 0; may_displace <= 1; may_displace++) {
        for (size_t row = 0; row < self->caught->count; row++) {
            if ((self->partners[row] != NONE) != may_displace || self->visits[row] == search ||
                differences(self, expected, row, NULL))
                continue;
            self->visits[row] = search;
            if (!may_displace || find_partner(self, self->partners[row], search)) {
                self->partners[row] = expected;
                return true;
            }
        }
    }
    return false;
}

static void write_caught(pairing_t *self, size_t row, buffer_t *out) {
    buffer_append_string(out, "  + ");
    render_json(self->caught->outlet.schema, self->caught->rows[row], out);
    buffer_append_char(out, '\n');
}

// Beside the nearest row that is left over, if there is one.
static void write_missing(pairing_t *self, size_t expected, buffer_t *out) {
    size_t nearest = NONE, fewest = SIZE_MAX;
    for (size_t row = 0; row < self->caught->count; row++) {
        size_t count = self->partners[row] == NONE ? differences(self, expected, row, NULL) : SIZE_MAX;
        if (count < fewest) {
            fewest = count;
            nearest = row;
        }
    }
    buffer_append_string(out, "  - ");
    literal_write_json(self->document, &self->expected[expected], self->caught->outlet.schema, self->moment, out);
    buffer_append_char(out, '\n');
    if (nearest != NONE) {
        self->partners[nearest] = expected;
        write_caught(self, nearest, out);
        differences(self, expected, nearest, out);
    }
}

static void write_difference(pairing_t *self, const bool *is_missing, buffer_t *out) {
    for (size_t i = 0; i < self->expected_count; i++)
        if (is_missing[i] && self->shown++ < MAX_SHOWN)
            write_missing(self, i, out);
    for (size_t row = 0; row < self->caught->count; row++)
        if (self->partners[row] == NONE && self->shown++ < MAX_SHOWN)
            write_caught(self, row, out);
    if (self->shown > MAX_SHOWN)
        buffer_printf(out, "  and %zu more\n", self->shown - MAX_SHOWN);
}

// With `count`, the one expected row stands for all of them.
static bool pair_rows(pairing_t *self, bool is_counted, size_t wanted, bool *is_missing) {
    size_t paired = 0;
    for (size_t row = 0; row < self->caught->count; row++) {
        bool fits = is_counted && paired < wanted && (!self->expected_count || !differences(self, 0, row, NULL));
        self->partners[row] = fits ? 0 : NONE;
        paired += fits;
    }
    for (size_t i = 0; i < self->expected_count; i++) {
        is_missing[i] = is_counted ? paired < wanted : !find_partner(self, i, i + 1);
        paired += !is_counted && !is_missing[i];
    }
    return paired == wanted && self->caught->count == wanted;
}

bool catch_verify(const catch_t *self, const document_t *document, const step_t *step, moment_t moment, buffer_t *out) {
    if (self->has_overflowed) {
        buffer_printf(out, "%s sent more than %d rows, which is all that a test holds\n", self->outlet.name,
                      CATCH_MAX_ROWS);
        return false;
    }
    arena_t arena = {0};
    const toml_t *rows = step && step->rows ? step->rows : &(const toml_t){0};
    pairing_t pairing = {self, document, moment, rows->items, rows->count, .shown = 0};
    pairing.partners = ARENA_NEW(&arena, size_t, self->count + 1);
    pairing.visits = ARENA_NEW(&arena, size_t, self->count + 1);
    bool *is_missing = ARENA_NEW(&arena, bool, rows->count + 1);
    bool is_counted = step && step->count != OPTION_UNSET;
    size_t wanted = is_counted ? (size_t)step->count : rows->count;
    bool ok = pair_rows(&pairing, is_counted, wanted, is_missing);
    if (!ok) {
        buffer_printf(out, "%s sent %zu row%s", self->outlet.name, self->count, self->count == 1 ? "" : "s");
        if (!step)
            buffer_append_string(out, " that no step expects\n");
        else if (self->count == wanted)
            buffer_append_string(out, ", but not as expected (- expected, + sent)\n");
        else
            buffer_printf(out, ", not %zu (- expected, + sent)\n", wanted);
        write_difference(&pairing, is_missing, out);
    }
    arena_free(&arena);
    return ok;
}
