#include "operators/joins/exhibit.h"

#include "operators/joins/pairing.h"

enum { COLUMN_SIDE, COLUMN_TIME, LEADING_COLUMNS };

typedef struct {
    exhibit_t exhibit;
    const schema_t *schemas[2]; // With the other side's columns hidden.
    columns_t places[2];        // Of each column of a side.
} join_exhibit_t;

// The sides share a column of one name and type, so that one condition on the key finds the rows of both.
static int place_of(field_t *fields, size_t *count_p, size_t left_count, field_t field, arena_t *arena) {
    int same = type_find_field(&(schema_t){.fields = fields, .field_count = *count_p}, text_of(field.name));
    if (same >= LEADING_COLUMNS && (size_t)same < left_count && fields[same].hidden &&
        type_equal(fields[same].type, field.type))
        return same;
    if (same >= 0)
        field.name = arena_printf(arena, "%s_%zu", field.name, *count_p);
    fields[*count_p] = field;
    return (int)(*count_p)++;
}

static const schema_t *side_schema(const field_t *all, size_t count, columns_t places, arena_t *arena) {
    field_t *fields = arena_copy(arena, all, count * sizeof *all);
    for (size_t i = LEADING_COLUMNS; i + 1 < count; i++)
        fields[i].hidden = true;
    for (size_t i = 0; i < places.count; i++)
        fields[places.indexes[i]].hidden = false;
    return type_struct(arena, fields, count);
}

exhibit_t *join_exhibit_new(const plan_node_t *node, arena_t *arena) {
    const schema_t *inputs[] = {node->inputs[SIDE_LEFT].from->schema, node->inputs[SIDE_RIGHT].from->schema};
    join_exhibit_t *self = ARENA_NEW(arena, join_exhibit_t, 1);
    field_t *fields = ARENA_NEW(arena, field_t, LEADING_COLUMNS + inputs[0]->field_count + inputs[1]->field_count + 1);
    fields[COLUMN_SIDE] = (field_t){"_side", &type_string, false};
    fields[COLUMN_TIME] = (field_t){"_time", &type_timestamp, false};
    size_t count = LEADING_COLUMNS;
    for (size_t side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        size_t left_count = side == SIDE_LEFT ? 0 : count;
        int *places = ARENA_NEW(arena, int, inputs[side]->field_count);
        for (size_t i = 0; i < inputs[side]->field_count; i++) {
            places[i] = place_of(fields, &count, left_count, inputs[side]->fields[i], arena);
            fields[places[i]].hidden = side == SIDE_LEFT; // For now: the right side has yet to use it.
        }
        self->places[side] = (columns_t){places, inputs[side]->field_count};
    }
    fields[count++] = (field_t){"_matched", &type_boolean, false};
    for (size_t side = SIDE_LEFT; side <= SIDE_RIGHT; side++)
        self->schemas[side] = side_schema(fields, count, self->places[side], arena);
    self->exhibit.schema = type_struct(arena, fields, count);
    return &self->exhibit;
}

// Rows leave by the front between two calls, so the place is a time, and a count of the rows from that time on.
bool join_exhibit_show(const exhibit_t *exhibit, const held_rows_t *sides, bool is_timed, showing_t *showing) {
    const join_exhibit_t *self = (const join_exhibit_t *)exhibit;
    struct showing_place *place = &showing->place;
    size_t side = place->part;
    const held_rows_t *held = &sides[side];
    size_t first = place->time == TIME_MIN ? held->begin : held_rows_after(held, place->time - 1);
    size_t index = first + place->count;
    if (is_timed)
        index = (size_t)time_min((int64_t)index, (int64_t)held_rows_after(held, place->time));
    if (index >= held->end) {
        *place = (struct showing_place){.time = TIME_MIN, .part = SIDE_RIGHT};
        return side == SIDE_LEFT;
    }
    const held_t *row = &held->rows[index];
    if (is_timed && row->time != place->time)
        *place = (struct showing_place){.time = row->time, .part = side};
    place->count++;

    size_t last = exhibit->schema->field_count - 1;
    for (size_t i = 0; i < last; i++)
        showing->row[i] = VALUE_NULL;
    showing->row[COLUMN_SIDE] = value_text(side == SIDE_LEFT ? TEXT("left") : TEXT("right"));
    showing->row[COLUMN_TIME] = exhibit_time(row->time);
    for (size_t i = 0; i < self->places[side].count; i++)
        showing->row[self->places[side].indexes[i]] = row->values[i];
    showing->row[last] = value_integer(row->status == HELD_MATCHED);
    showing->take(showing, self->schemas[side], showing->row);
    return true;
}
