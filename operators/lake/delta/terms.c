#include "operators/lake/delta/terms.h"

#include "operators/lake/delta/columns.h"
#include "runtime/text/scan.h"

#include <inttypes.h>

enum { LAST_READER_VERSION = 3, LAST_WRITER_VERSION = 7 };

static const char *const reader_features[] = {"timestampNtz", "vacuumProtocolCheck", NULL};
// Those that make rules are refused only where the table has such a rule. A change feed needs no files of its own for
// commits that add and remove whole files.
static const char *const writer_features[] = {"appendOnly",       "invariants",          "checkConstraints",
                                              "generatedColumns", "identityColumns",     "changeDataFeed",
                                              "timestampNtz",     "vacuumProtocolCheck", NULL};

text_t delta_terms_property(const delta_terms_t *self, const char *name) {
    return json_source(delta_member(delta_member(self->metadata, "configuration"), name));
}

static bool check_features(json_t list, const char *const *known, const char *role, tocsin_error_t *err) {
    buffer_t lacking = {0};
    size_t count = 0;
    json_t feature;
    for (json_cursor_t items = json_enter(list); list.kind == JSON_ARRAY && json_next_element(&items, &feature);) {
        const char *const *name = known;
        while (*name && !text_is(json_source(feature), *name))
            name++;
        if (!*name)
            buffer_printf(&lacking, "%s%.*s", count++ ? ", " : "", TEXT_ARGS(json_source(feature)));
    }
    if (count)
        tocsin_error_set(err, TOCSIN_ERROR_USAGE, "the table needs the %s feature%s %s, which Tocsin lacks", role,
                         count > 1 ? "s" : "", buffer_string(&lacking));
    buffer_free(&lacking);
    return count == 0;
}

static bool check_version(int64_t needed, int last, const char *role, tocsin_error_t *err) {
    return needed <= last ||
           tocsin_error_set(err, TOCSIN_ERROR_USAGE, "the table needs %s version %" PRId64 ", and Tocsin has up to %d",
                            role, needed, last);
}

static bool allow_reading(const delta_terms_t *self, tocsin_error_t *err) {
    if (!check_version(delta_integer(self->protocol, "minReaderVersion", 0), LAST_READER_VERSION, "reader", err) ||
        !check_features(delta_member(self->protocol, "readerFeatures"), reader_features, "reader", err))
        return false;
    text_t mode = delta_terms_property(self, "delta.columnMapping.mode");
    if (mode.size && !text_is(mode, "none"))
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                                "the table needs the reader feature columnMapping, which Tocsin lacks");
    text_t provider = json_source(delta_member(delta_member(self->metadata, "format"), "provider"));
    return !provider.size || text_is(provider, "parquet") ||
           tocsin_error_set(err, TOCSIN_ERROR_USAGE, "the table's files are %.*s, not parquet", TEXT_ARGS(provider));
}

static bool read_partition_columns(delta_terms_t *self, tocsin_error_t *err) {
    const char **names = NULL;
    size_t count = 0;
    json_t list = delta_member(self->metadata, "partitionColumns"), item;
    for (json_cursor_t items = json_enter(list); list.kind == JSON_ARRAY && json_next_element(&items, &item);) {
        text_t name = json_text(item, &self->arena);
        int index = type_find_field(self->schema, name);
        if (index < 0 || type_is_nested(self->schema->fields[index].type))
            return tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                                    "the table is partitioned by `%.*s`, which is not one of its plain columns",
                                    TEXT_ARGS(name));
        names = arena_grow(&self->arena, names, count, sizeof *names);
        names[count++] = self->schema->fields[index].name;
    }
    self->partition_columns = (strings_t){names, count};
    return true;
}

static bool read_body(delta_terms_t *self, text_t line, const char *name, json_t *body_p, tocsin_error_t *err) {
    json_t action;
    if (!json_parse(text_of(arena_string(&self->arena, line)), &action))
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "the log is damaged: it has no %s action", name);
    *body_p = delta_member(action, name);
    return true;
}

static bool read_columns(delta_terms_t *self, tocsin_error_t *err) {
    const char *spelt = delta_string(self->metadata, "schemaString", &self->arena);
    if (!spelt || !json_parse(text_of(spelt), &self->columns))
        self->columns = (json_t){0};
    self->schema = delta_columns_read(self->columns, &self->arena, err);
    return self->schema && read_partition_columns(self, err);
}

bool delta_terms_read(delta_terms_t *self, text_t protocol, text_t metadata, tocsin_error_t *err) {
    *self = (delta_terms_t){0};
    bool ok = read_body(self, protocol, "protocol", &self->protocol, err) &&
              read_body(self, metadata, "metaData", &self->metadata, err) && allow_reading(self, err) &&
              read_columns(self, err);
    if (ok)
        self->id = delta_string(self->metadata, "id", &self->arena);
    else
        delta_terms_free(self);
    return ok;
}

void delta_terms_free(delta_terms_t *self) {
    arena_free(&self->arena);
    *self = (delta_terms_t){0};
}

static bool check_constraints(json_t properties, tocsin_error_t *err) {
    json_t key, value;
    if (properties.kind != JSON_OBJECT)
        return true;
    for (json_cursor_t members = json_enter(properties); json_next_member(&members, &key, &value);) {
        text_t name = json_source(key);
        if (scan_prefix(&name, TEXT("delta.constraints.")))
            return tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                                    "the table has the constraint %.*s (the writer feature checkConstraints), which "
                                    "Tocsin cannot enforce",
                                    TEXT_ARGS(name));
    }
    return true;
}

bool delta_terms_allow_writing(const delta_terms_t *self, bool removes_rows, tocsin_error_t *err) {
    if (removes_rows && text_is(delta_terms_property(self, "delta.appendOnly"), "true"))
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                                "the table has delta.appendOnly set, so it cannot be replaced");
    return check_version(delta_integer(self->protocol, "minWriterVersion", 0), LAST_WRITER_VERSION, "writer", err) &&
           check_features(delta_member(self->protocol, "writerFeatures"), writer_features, "writer", err) &&
           check_constraints(delta_member(self->metadata, "configuration"), err);
}
