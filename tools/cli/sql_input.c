#include "tools/cli/sql_input.h"

#include "operators/formats/input.h"
#include "operators/lake/source/lake.h"
#include "operators/registry.h"
#include "operators/sources/content/content.h"
#include "operators/sources/define.h"
#include "operators/sources/listing.h"
#include "runtime/log.h"
#include "runtime/text/number.h"
#include "runtime/text/units.h"

enum { DEFAULT_SAMPLE = 64 << 20, LEAST_SAMPLE = 1 << 10 };

static void keep_problem(problems_t *problems, bool is_error, const char *key, size_t offset, const char *message) {
    (void)offset;
    flag_problems_t *self = (flag_problems_t *)problems;
    if (!is_error || self->has_error)
        return;
    self->has_error = true;
    tocsin_error_set(self->err, TOCSIN_ERROR_USAGE, "%s", message);
    if (!key)
        return;
    tocsin_error_wrap(self->err, "--%s", key);
    for (char *at = self->err->message; *at && *at != ':'; at++)
        *at = (char)(*at == '_' ? '-' : *at);
}

flag_problems_t sql_input_problems(tocsin_error_t *err) {
    return (flag_problems_t){.problems = {keep_problem}, .err = err};
}

// DDL has '=' only between backquotes.
static const char *find_equals(const char *value) {
    const char *found = value + strcspn(value, "=`");
    return *found == '=' ? found : NULL;
}

const char *sql_input_flag(const arguments_t *arguments, const char *flag, const char *path) {
    strings_t values = arguments_values(arguments, flag);
    const char *general = NULL;
    const char *own = NULL;
    for (size_t i = 0; i < values.count; i++) {
        const char *value = values.items[i];
        const char *name = strcmp(path, SQL_STDIN) == 0 && value[0] != '-' ? "stdin" : path;
        size_t size = strlen(name);
        if (strncmp(value, name, size) == 0 && value[size] == '=')
            own = value + size + 1;
        else if (!find_equals(value))
            general = value;
    }
    return own ? own : general;
}

bool sql_input_is_stdin(const sql_input_t *self) {
    return strcmp(self->path, SQL_STDIN) == 0;
}

const char *sql_input_label(const sql_input_t *self) {
    return sql_input_is_stdin(self) ? "standard input" : self->path;
}

static bool read_numbers(sql_input_t *self, const arguments_t *arguments, tocsin_error_t *err) {
    const char *year = arguments_value(arguments, "year");
    if (year && (!integer_parse(text_of(year), &self->keys.year) || self->keys.year < 1 || self->keys.year > 9999))
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "--year must be from 1 to 9999, not '%s'", year);
    const char *sample = arguments_value(arguments, "sample");
    int64_t limit = DEFAULT_SAMPLE;
    if (sample && (!size_parse(text_of(sample), &limit) || limit < LEAST_SAMPLE))
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "--sample must be a size of 1KiB or more, not '%s'", sample);
    self->sample_limit = (size_t)limit;
    return true;
}

// A key that only one format has is for the inputs in that format, and chooses it where nothing else does.
static bool choose_format(sql_input_t *self, const char *name, const char *first_file, tocsin_error_t *err) {
    if (!name && !format_for_path(first_file))
        name = self->keys.pattern ? "regex" : self->keys.delimiter || self->keys.decimal ? "csv" : NULL;
    flag_problems_t problems = sql_input_problems(err);
    if (!(self->format = source_choose_format(name, first_file, &problems.problems)))
        return false;
    if (strcmp(self->format->name, "csv") != 0) {
        self->keys.delimiter = NULL;
        self->keys.decimal = 0;
    }
    if (strcmp(self->format->name, "regex") != 0)
        self->keys.pattern = NULL;
    if (self->format->is_columnar)
        self->keys = (format_keys_t){.year = OPTION_UNSET};
    return true;
}

bool sql_input_init(sql_input_t *self, const arguments_t *arguments, const char *path, tocsin_error_t *err) {
    *self = (sql_input_t){.arena = arguments->arena,
                          .path = arena_string(arguments->arena, text_of(path)),
                          .keys = {.timezone = arguments_value(arguments, "timezone"),
                                   .time_format = arguments_value(arguments, "time-format"),
                                   .time_unit = arguments_choice(arguments, "time-unit", 0),
                                   .year = OPTION_UNSET,
                                   .delimiter = arguments_value(arguments, "delimiter"),
                                   .decimal = arguments_choice(arguments, "decimal", 0),
                                   .pattern = arguments_value(arguments, "pattern")}};
    listing_t listing = {0};
    if (!*path)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "the path is empty");
    const char *name = sql_input_flag(arguments, "format", path);
    const format_t *format = name ? format_find(name) : sql_input_is_stdin(self) ? NULL : lake_format_at(path);
    if (format && format->is_columnar) {
        if (sql_input_is_stdin(self))
            return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%s is read only from files, not from standard input",
                                    format->name);
        name = format->name;
    } else if (!sql_input_is_stdin(self) && !listing_find(&listing, path, self->arena, err)) {
        return false;
    }
    return read_numbers(self, arguments, err) &&
           choose_format(self, name, listing.count ? listing.files[0].path : path, err);
}

static const schema_t *infer(const sql_input_t *self, buffer_t *sample, bool is_whole, tocsin_error_t *err) {
    memset(buffer_reserve(sample, FORMAT_PADDING), 0, FORMAT_PADDING);
    return self->format->infer(buffer_text(sample), is_whole, &self->keys, self->arena, err);
}

bool sql_input_infer(sql_input_t *self, buffer_t *sample, bool is_whole, tocsin_error_t *err) {
    self->is_partial = !is_whole;
    if ((self->schema = infer(self, sample, is_whole, err)))
        return true;
    if (!sample->size)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%s is empty, so it has no schema to infer",
                                sql_input_label(self));
    return tocsin_error_wrap(err, "cannot infer a schema from %s, read as %s (see --format)", sql_input_label(self),
                             self->format->name);
}

// Replaces `out` with up to `limit` bytes.
static bool read_start(const listed_t *listed, size_t limit, buffer_t *out, bool *is_whole_p, tocsin_error_t *err) {
    if (listed->is_pipe)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                                "%s can be read only once; give --schema, or pipe it to standard input", listed->path);
    return content_sample(listed->path, limit, out, is_whole_p, err);
}

static bool have_same_columns(const schema_t *left, const schema_t *right) {
    for (size_t i = 0; i < left->field_count && i < right->field_count; i++)
        if (strcmp(left->fields[i].name, right->fields[i].name) != 0)
            return false;
    return left->field_count == right->field_count;
}

// CSV files make one sample only if they have one header. The first file's columns are the input's.
static bool shares_header(const sql_input_t *self, const schema_t **first_p, buffer_t *piece, const char *path) {
    tocsin_error_t ignored;
    const schema_t *own = strcmp(self->format->name, "csv") == 0 ? infer(self, piece, true, &ignored) : NULL;
    if (!own)
        return true;
    *first_p = *first_p ? *first_p : own;
    for (size_t i = 0; i < own->field_count; i++)
        if (type_find_field(*first_p, text_of(own->fields[i].name)) < 0)
            log_write(LOG_LEVEL_WARNING, NULL, "the column '%s' of %s is left out, since the first file lacks it",
                      own->fields[i].name, path);
    return have_same_columns(*first_p, own);
}

static void join_piece(buffer_t *sample, buffer_t *piece) {
    if (!sample->size) {
        buffer_t empty = *sample;
        *sample = *piece;
        *piece = empty;
        return;
    }
    buffer_append_char(sample, '\n');
    buffer_append_text(sample, input_without_bom(buffer_text(piece)));
}

bool sql_input_infer_files(sql_input_t *self, tocsin_error_t *err) {
    if (self->format->is_columnar)
        return (self->schema = lake_infer_schema(self->format, self->path, self->arena, err)) != NULL;
    listing_t listing = {0};
    buffer_t sample = {0}, piece = {0};
    const schema_t *first = NULL;
    bool ok = listing_find(&listing, self->path, self->arena, err);
    bool is_whole = true;
    for (size_t i = 0, left = self->sample_limit; ok && is_whole && i < listing.count; i++) {
        ok = read_start(&listing.files[i], left, &piece, &is_whole, err);
        size_t size = piece.size;
        if (ok && (listing.count == 1 || shares_header(self, &first, &piece, listing.files[i].path)))
            join_piece(&sample, &piece);
        left -= size;
    }
    bool has_no_file = ok && !listing.count;
    ok = ok && sql_input_infer(self, &sample, is_whole, err);
    if (!ok && has_no_file)
        tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                         "found no file in %s, so there is no schema to infer; subfolders are not searched",
                         self->path);
    buffer_free(&sample);
    buffer_free(&piece);
    return ok;
}
