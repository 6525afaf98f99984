#include "runtime/state/editions.h"

#include "runtime/time/clock.h"

enum { NUMBERS_PER_FIELD = 3, WIDEST_FIELD = 1024 };

static int64_t count_items(text_t bytes) {
    int64_t count = 0;
    for (unpacker_t in = {.rest = bytes}; in.rest.size && !in.failed; count++)
        unpack_skip(&in);
    return count;
}

static edition_t edition_new(editions_t *self, size_t count) {
    return (edition_t){ARENA_NEW(&self->arena, edition_field_t, count + 1), count};
}

static void add_edition(editions_t *self, edition_t edition) {
    self->all = arena_grow(&self->arena, self->all, self->count, sizeof edition);
    self->all[self->count++] = edition;
}

// Returns an id that no field has had.
static int64_t read_editions(editions_t *self, unpacker_t *in) {
    int64_t unused = 0;
    for (size_t left = unpack_array(in); left; left--) {
        edition_t edition = edition_new(self, unpack_array(in) / NUMBERS_PER_FIELD);
        for (edition_field_t *field = edition.fields; field < edition.fields + edition.count; field++) {
            field->id = unpack_integer(in);
            field->role = unpack_integer(in);
            field->width = unpack_integer(in);
            in->failed |= field->id < 0 || field->id > INT32_MAX || field->width < 0 || field->width > WIDEST_FIELD;
            unused = in->failed ? 0 : time_max(unused, field->id + 1);
        }
        add_edition(self, edition);
    }
    in->failed |= self->count == 0;
    return unused;
}

static void write_editions(editions_t *self, const edition_wish_t *wishes) {
    buffer_t out = {0};
    pack_array(&out, self->count);
    for (const edition_t *edition = self->all; edition < self->all + self->count; edition++) {
        pack_array(&out, NUMBERS_PER_FIELD * edition->count);
        for (const edition_field_t *field = edition->fields; field < edition->fields + edition->count; field++) {
            pack_integer(&out, field->id);
            pack_integer(&out, field->role);
            pack_integer(&out, field->width);
        }
    }
    for (size_t i = 0; i < editions_current(self).count; i++)
        pack_string(&out, text_of(wishes[i].name));
    self->stored = (text_t){arena_string(&self->arena, buffer_text(&out)), out.size};
    buffer_free(&out);
}

// The count if none has that name.
static size_t find_name(const text_t *names, size_t count, text_t name) {
    size_t index = 0;
    while (index < count && !text_equal(names[index], name))
        index++;
    return index;
}

bool editions_open(editions_t *self, const edition_wish_t *wishes, size_t count, unpacker_t *restored,
                   tocsin_error_t *err) {
    int64_t unused = restored->rest.size ? read_editions(self, restored) : 0;
    edition_t last = self->count ? editions_current(self) : (edition_t){0}, next = edition_new(self, count);
    // The last edition's names, and then the new one's.
    text_t *names = ARENA_NEW(&self->arena, text_t, last.count + count + 1);
    for (size_t i = 0; i < last.count; i++)
        names[i] = unpack_string(restored);
    if (restored->failed) {
        editions_free(self);
        return tocsin_error_set(err, TOCSIN_ERROR_STATE, "its stored state is damaged");
    }
    bool is_same = self->count && last.count == count;
    for (size_t i = 0; i < count; i++) {
        names[last.count + i] = text_of(wishes[i].name);
        size_t known = find_name(names, last.count + i, names[last.count + i]);
        next.fields[i] = (edition_field_t){0, wishes[i].role, count_items(wishes[i].blank), wishes[i].blank};
        if (known < last.count)
            next.fields[i].id = last.fields[known].id;
        else
            next.fields[i].id = known < last.count + i ? next.fields[known - last.count].id : unused++;
        is_same = is_same && next.fields[i].id == last.fields[i].id;
    }
    self->is_edited = self->count && !is_same;
    if (is_same)
        self->all[self->count - 1] = next;
    else
        add_edition(self, next);
    size_t longest = 0;
    for (size_t i = 0; i < self->count; i++)
        longest = self->all[i].count > longest ? self->all[i].count : longest;
    self->slices = ARENA_NEW(&self->arena, text_t, longest + 1);
    write_editions(self, wishes);
    return true;
}

void editions_free(editions_t *self) {
    arena_free(&self->arena);
    buffer_free(&self->recast);
}

const edition_t *editions_read_stamp(editions_t *self, unpacker_t *in) {
    uint64_t number = (uint64_t)unpack_integer(in);
    in->failed |= number >= self->count;
    if (in->failed || number + 1 == self->count)
        return NULL;
    self->recast.size = 0;
    return &self->all[number];
}

static text_t take_items(unpacker_t *in, size_t count) {
    text_t items = in->rest;
    for (size_t i = 0; i < count; i++)
        unpack_skip(in);
    return in->failed ? TEXT("") : (text_t){items.data, items.size - in->rest.size};
}

void editions_copy(editions_t *self, unpacker_t *in, size_t items) {
    buffer_append_text(&self->recast, take_items(in, items));
}

void editions_recast(editions_t *self, edition_t from, edition_t to, unpacker_t *in) {
    for (size_t i = 0; i < from.count; i++)
        self->slices[i] = take_items(in, (size_t)from.fields[i].width);
    for (const edition_field_t *field = to.fields; field < to.fields + to.count; field++) {
        size_t index = 0;
        while (index < from.count && from.fields[index].id != field->id)
            index++;
        buffer_append_text(&self->recast, index < from.count ? self->slices[index] : field->blank);
    }
}

strings_t editions_list_names(arena_t *arena, const edition_wish_t *wishes, size_t count) {
    const char **names = ARENA_NEW(arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        names[i] = wishes[i].name;
    return (strings_t){names, count};
}

const char *editions_name_column(arena_t *arena, const schema_t *schema, int column) {
    const field_t *field = &schema->fields[column];
    int namesakes = 0, ordinal = 0;
    for (int i = 0; i < (int)schema->field_count; i++) {
        namesakes += strcmp(schema->fields[i].name, field->name) == 0;
        ordinal = i == column ? namesakes : ordinal;
    }
    return arena_printf(arena, "%s %s%s", field->name, type_name(field->type, arena),
                        namesakes > 1 ? arena_printf(arena, " (%d of %d)", ordinal, namesakes) : "");
}
