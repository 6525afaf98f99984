#include "operators/lake/sink/partition.h"

#include "operators/lake/delta/table.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <xxhash.h>

#define NULL_FOLDER "__HIVE_DEFAULT_PARTITION__"

// The first two keep a path within PATH_MAX, and leave room for a value beside a name that is escaped throughout.
enum { MOST_COLUMNS = 8, LONGEST_COLUMN = 64, HASH_SUFFIX_SIZE = 17, FILL_SIZE = 256 << 10 };

static bool can_name_folder(const type_t *type) {
    return type->kind == TYPE_STRING || (type->kind >= TYPE_BOOLEAN && type->kind <= TYPE_DATE);
}

bool partition_choose(lake_target_t *target, strings_t names, arena_t *arena, tocsin_error_t *err) {
    const schema_t *schema = target->schema;
    if (names.count > MOST_COLUMNS)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "'partition_by' takes at most %d columns", MOST_COLUMNS);
    const char **chosen = ARENA_NEW(arena, const char *, names.count + 1);
    for (size_t i = 0; i < names.count; i++) {
        int column = type_find_field(schema, text_of(names.items[i]));
        if (column < 0)
            return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "there is no column '%s' to partition by; the rows are %s",
                                    names.items[i], schema_describe(arena, schema));
        const field_t *field = &schema->fields[column];
        if (!can_name_folder(field->type))
            return tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                                    "column '%s' is %s, which cannot name a folder; partition by a STRING, INT, "
                                    "BIGINT, BOOLEAN, DATE or TIMESTAMP",
                                    field->name, type_name(field->type, arena));
        if (strlen(field->name) > LONGEST_COLUMN)
            return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "a partition column's name has at most %d bytes: '%s'",
                                    LONGEST_COLUMN, field->name);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (chosen[earlier] == field->name)
                return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "'partition_by' has '%s' twice", field->name);
        chosen[i] = field->name;
    }
    target->partition_by = (strings_t){chosen, names.count};
    return names.count < schema->field_count ||
           tocsin_error_set(err, TOCSIN_ERROR_USAGE, "'partition_by' must leave a column for the files to hold");
}

// Names

// As Hive does it. Readers pass over a name that starts with a dot or an underscore, hence `escapes_first`.
static void escape(text_t text, bool escapes_first, buffer_t *out) {
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte < ' ' || strchr("\"#%'*/:=?\\{}[]^<>|\x7f", byte) || (i == 0 && escapes_first))
            buffer_printf(out, "%%%02X", byte);
        else
            buffer_append_char(out, (char)byte);
    }
}

// Returns whether it had to be shortened, in which case a hash keeps it apart from others.
static bool name_folder(const char *column, const text_t *value, buffer_t *out) {
    size_t start = out->size;
    escape(text_of(column), *column == '_' || *column == '.', out);
    buffer_append_char(out, '=');
    if (value)
        escape(*value, text_equal(*value, TEXT(NULL_FOLDER)), out);
    else
        buffer_append_string(out, NULL_FOLDER);
    bool is_long = value && out->size - start > NAME_MAX;
    if (is_long) {
        size_t end = start + NAME_MAX - HASH_SUFFIX_SIZE;
        while ((out->data[end] & 0xC0) == 0x80 || out->data[end - 1] == '%' || out->data[end - 2] == '%')
            end--;
        out->size = end;
        buffer_printf(out, "~%016" PRIx64, (uint64_t)XXH3_64bits(value->data, value->size));
    }
    buffer_append_char(out, '/');
    return is_long;
}

// The log's values are C strings here, so a NUL becomes the replacement character.
static const char *spell_string(arena_t *arena, text_t text) {
    buffer_t out = {0};
    for (size_t i = 0; i < text.size; i++)
        buffer_append_text(&out, text.data[i] ? (text_t){text.data + i, 1} : TEXT("\xEF\xBF\xBD"));
    return arena_take_string(arena, &out);
}

static bool name_partition(partition_t *self, const lake_target_t *target, arena_t *arena) {
    unpacker_t key = {.rest = self->key};
    const char **values = ARENA_NEW(arena, const char *, target->partition_by.count + 1);
    buffer_t folder = {0};
    for (size_t i = 0; i < target->partition_by.count; i++) {
        const char *column = target->partition_by.items[i];
        const type_t *type = target->schema->fields[type_find_field(target->schema, text_of(column))].type;
        value_t value = unpack_value(&key, type, arena);
        text_t text = {0};
        if (!value.null && type->kind == TYPE_STRING)
            values[i] = spell_string(arena, text = value_as_text(value));
        else if (!value.null && (values[i] = delta_spell_partition(arena, type, value)))
            text = text_of(values[i]);
        self->is_shortened |= name_folder(column, values[i] ? &text : NULL, &folder);
    }
    self->values = values;
    self->folder = arena_take_string(arena, &folder);
    return !key.failed;
}

// Sorting

static void lay_out(partitions_t *self, const lake_target_t *target, arena_t *arena) {
    const schema_t *schema = target->schema;
    int *places = ARENA_NEW(arena, int, schema->field_count + 1);
    field_t *kept = ARENA_NEW(arena, field_t, schema->field_count + 1);
    size_t kept_count = 0;
    for (size_t column = 0; column < schema->field_count; column++) {
        places[column] = -1;
        for (size_t i = 0; i < target->partition_by.count; i++)
            if (strcmp(target->partition_by.items[i], schema->fields[column].name) == 0)
                places[column] = (int)i;
        if (places[column] < 0)
            kept[kept_count++] = schema->fields[column];
    }
    *self =
        (partitions_t){.schema = type_struct(arena, kept, kept_count), .width = schema->field_count, .places = places};
}

// To Hive and to Delta an empty string is NULL.
static void read_key(const partitions_t *self, unpacker_t *in, buffer_t *key) {
    text_t values[MOST_COLUMNS] = {0};
    if (unpack_array(in) != self->width)
        in->failed = true;
    for (size_t column = 0; column < self->width; column++) {
        text_t value = unpack_skip(in);
        if (self->places[column] >= 0)
            values[self->places[column]] = value;
    }
    key->size = 0;
    for (size_t i = 0; i < self->width - self->schema->field_count; i++)
        if (text_equal(values[i], TEXT("\xA0")))
            pack_nil(key);
        else
            buffer_append_text(key, values[i]);
}

typedef struct {
    partition_t *items;
    size_t count;
    size_t *slots; // A hash table of one more than an index, at most half full.
    size_t slot_count;
} sorter_t;

static size_t *find_slot(const sorter_t *self, text_t key) {
    size_t at = XXH3_64bits(key.data, key.size);
    for (;; at++) {
        size_t *slot = &self->slots[at & (self->slot_count - 1)];
        if (!*slot || text_equal(self->items[*slot - 1].key, key))
            return slot;
    }
}

static partition_t *find_or_add(sorter_t *self, text_t key, arena_t *arena) {
    if (self->count * 2 >= self->slot_count) {
        self->slot_count = self->slot_count ? self->slot_count * 2 : 16;
        self->slots = ARENA_NEW(arena, size_t, self->slot_count);
        for (size_t i = 0; i < self->count; i++)
            *find_slot(self, self->items[i].key) = i + 1;
    }
    size_t *slot = find_slot(self, key);
    if (!*slot) {
        self->items = arena_grow(arena, self->items, self->count, sizeof *self->items);
        self->items[self->count] = (partition_t){.key = {arena_string(arena, key), key.size}};
        *slot = ++self->count;
    }
    return &self->items[*slot - 1];
}

static void add_row(partition_t *self, text_t row, arena_t *arena) {
    self->rows++;
    text_t *last = self->stretch_count ? &self->stretches[self->stretch_count - 1] : NULL;
    if (last && last->data + last->size == row.data) {
        last->size += row.size;
        return;
    }
    self->stretches = arena_grow(arena, self->stretches, self->stretch_count, sizeof row);
    self->stretches[self->stretch_count++] = row;
}

bool partitions_sort(partitions_t *self, const lake_target_t *target, text_t rows, arena_t *arena) {
    lay_out(self, target, arena);
    sorter_t sorter = {0};
    if (!target->partition_by.count)
        find_or_add(&sorter, TEXT(""), arena);
    buffer_t key = {0};
    unpacker_t in = {.rest = rows};
    while (in.rest.size && !in.failed) {
        const char *start = in.rest.data;
        read_key(self, &in, &key);
        if (!in.failed)
            add_row(find_or_add(&sorter, buffer_text(&key), arena), (text_t){start, (size_t)(in.rest.data - start)},
                    arena);
    }
    buffer_free(&key);
    self->items = sorter.items;
    self->count = sorter.count;
    bool ok = !in.failed;
    for (size_t i = 0; ok && i < sorter.count; i++)
        ok = name_partition(&sorter.items[i], target, arena);
    return ok;
}

static void copy_row(const partitions_t *self, unpacker_t *in, buffer_t *out) {
    if (self->schema->field_count == self->width) {
        buffer_append_text(out, unpack_skip(in));
        return;
    }
    unpack_array(in);
    pack_array(out, self->schema->field_count);
    for (size_t column = 0; column < self->width; column++) {
        text_t value = unpack_skip(in);
        if (self->places[column] < 0)
            buffer_append_text(out, value);
    }
}

bool partition_fill(void *reader, bool is_restart, buffer_t *rows, tocsin_error_t *err) {
    partition_reader_t *self = reader;
    if (is_restart)
        *self = (partition_reader_t){.all = self->all, .partition = self->partition};
    unpacker_t *in = &self->stretch;
    rows->size = 0;
    while (rows->size < FILL_SIZE && !in->failed && (in->rest.size || self->next < self->partition->stretch_count)) {
        if (!in->rest.size)
            in->rest = self->partition->stretches[self->next++];
        copy_row(self->all, in, rows);
    }
    return !in->failed || tocsin_error_set(err, TOCSIN_ERROR_STATE, "its spool is damaged");
}
