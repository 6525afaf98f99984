#include "runtime/text/ddl.h"

#include "runtime/memory.h"
#include "runtime/text/scan.h"
#include "runtime/text/suggest.h"
#include "runtime/text/utf8.h"

enum { MAX_FIELDS = 4096, QUOTED_BYTES = 64 };

typedef struct {
    text_t rest;
    arena_t *arena;
    tocsin_error_t *err;
} parser_t;

static const struct {
    const char *name;
    const type_t *type;
    int parameters; // How many numbers may follow in brackets. They change nothing.
} simple_types[] = {
    {"STRING", &type_string, 0},
    {"BOOLEAN", &type_boolean, 0},
    {"INT", &type_int, 0},
    {"BIGINT", &type_bigint, 0},
    {"DOUBLE", &type_double, 0},
    {"TIMESTAMP", &type_timestamp, 0},
    {"DATE", &type_date, 0},
    {"BINARY", &type_binary, 0},
    {"INTEGER", &type_int, 0},
    {"SMALLINT", &type_int, 0},
    {"SHORT", &type_int, 0},
    {"TINYINT", &type_int, 0},
    {"BYTE", &type_int, 0},
    {"LONG", &type_bigint, 0},
    {"FLOAT", &type_double, 0},
    {"REAL", &type_double, 0},
    {"DECIMAL", &type_double, 2},
    {"DEC", &type_double, 2},
    {"NUMERIC", &type_double, 2},
    {"VARCHAR", &type_string, 1},
    {"CHAR", &type_string, 1},
    {"CHARACTER", &type_string, 1},
    {"TIMESTAMP_LTZ", &type_timestamp, 0},
    {"TIMESTAMP_NTZ", &type_timestamp, 0},
    {"VOID", &type_null, 0},
};

static const type_t *parse_type(parser_t *self, size_t depth);

static bool is_word_byte(char byte) {
    return scan_is_letter(byte) || scan_is_digit(byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

// As pasted from a web page.
static const char no_break_space[] = "\xc2\xa0";

static text_t scan_word(text_t *rest) {
    text_t ahead = *rest, word = scan_while(&ahead, is_word_byte);
    const char *space = word.size ? memmem(word.data, word.size, no_break_space, strlen(no_break_space)) : NULL;
    return scan_take(rest, space ? (size_t)(space - word.data) : word.size);
}

static bool is_not_newline(char byte) {
    return byte != '\n';
}

static void skip_blanks(text_t *rest) {
    for (;;) {
        scan_while(rest, scan_is_space);
        if (scan_prefix(rest, TEXT("--")))
            scan_while(rest, is_not_newline);
        else if (!scan_prefix(rest, text_of(no_break_space)))
            return;
    }
}

// These take nothing, not even blanks, unless they match.
static bool accept_char(parser_t *self, char wanted) {
    text_t rest = self->rest;
    skip_blanks(&rest);
    if (!scan_char(&rest, wanted))
        return false;
    self->rest = rest;
    return true;
}

static bool accept_word(parser_t *self, const char *wanted) {
    text_t rest = self->rest;
    skip_blanks(&rest);
    if (!text_is(scan_word(&rest), wanted))
        return false;
    self->rest = rest;
    return true;
}

static bool expected(parser_t *self, const char *wanted) {
    skip_blanks(&self->rest);
    if (!self->rest.size)
        return tocsin_error_set(self->err, TOCSIN_ERROR_USAGE, "expected %s, but the text ends", wanted);
    text_t rest = self->rest;
    text_t found = is_word_byte(rest.data[0]) ? scan_word(&rest) : scan_take(&rest, 1);
    found = utf8_prefix(found, QUOTED_BYTES);
    return tocsin_error_set(self->err, TOCSIN_ERROR_USAGE, "expected %s, found '%.*s'", wanted, TEXT_ARGS(found));
}

static bool expect_char(parser_t *self, char wanted) {
    return accept_char(self, wanted) || expected(self, (char[]){'\'', wanted, '\'', '\0'});
}

// Reads from the opening quote to its partner. A doubled quote stands for itself.
static bool parse_quoted(parser_t *self, buffer_t *out) {
    text_t rest = self->rest;
    char quote = *scan_take(&rest, 1).data;
    while (rest.size) {
        if (scan_char(&rest, quote) && !(rest.size && rest.data[0] == quote)) {
            self->rest = rest;
            return true;
        }
        if (quote != '`' && rest.size > 1)
            scan_char(&rest, '\\');
        buffer_append_text(out, scan_take(&rest, 1));
    }
    return tocsin_error_set(self->err, TOCSIN_ERROR_USAGE, "this %c is never closed", quote);
}

static const char *parse_name(parser_t *self) {
    text_t start = self->rest;
    buffer_t name = {0};
    bool ok = true;
    if (start.size && start.data[0] == '`')
        ok = parse_quoted(self, &name);
    else
        buffer_append_text(&name, scan_word(&self->rest));
    if (ok && (!name.size || strlen(buffer_string(&name)) != name.size || !utf8_is_valid(buffer_text(&name)))) {
        self->rest = start;
        ok = expected(self, "a field's name");
    }
    const char *kept = ok ? arena_string(self->arena, buffer_text(&name)) : NULL;
    buffer_free(&name);
    return kept;
}

static bool skip_comment_text(parser_t *self) {
    skip_blanks(&self->rest);
    if (!self->rest.size || (self->rest.data[0] != '\'' && self->rest.data[0] != '"'))
        return expected(self, "a quoted comment");
    buffer_t comment = {0};
    bool ok = parse_quoted(self, &comment);
    buffer_free(&comment);
    return ok;
}

static bool skip_annotations(parser_t *self) {
    for (;;) {
        if (accept_word(self, "NOT")) {
            if (!accept_word(self, "NULL"))
                return expected(self, "NULL after NOT");
        } else if (!accept_word(self, "COMMENT")) {
            return true;
        } else if (!skip_comment_text(self)) {
            return false;
        }
    }
}

static bool parse_field(parser_t *self, const type_t *earlier, size_t depth, field_t *field) {
    skip_blanks(&self->rest);
    text_t start = self->rest;
    if (earlier->field_count == MAX_FIELDS)
        return tocsin_error_set(self->err, TOCSIN_ERROR_USAGE, "there are more than %d fields", MAX_FIELDS);
    *field = (field_t){.name = parse_name(self)};
    if (!field->name)
        return false;
    if (type_find_field(earlier, text_of(field->name)) >= 0) {
        self->rest = start;
        return tocsin_error_set(self->err, TOCSIN_ERROR_USAGE, "duplicate field '%s': it is named twice", field->name);
    }
    if (self->rest.size && (self->rest.data[0] == '.' || self->rest.data[0] == '-'))
        return expected(self, "a type (a name with punctuation goes in `backquotes`)");
    accept_char(self, ':');
    field->type = parse_type(self, depth);
    return field->type && skip_annotations(self);
}

static const type_t *parse_fields(parser_t *self, size_t depth) {
    field_t *fields = NULL;
    size_t count = 0;
    do {
        fields = arena_grow(self->arena, fields, count, sizeof *fields);
        type_t earlier = {.kind = TYPE_STRUCT, .fields = fields, .field_count = count};
        if (!parse_field(self, &earlier, depth, &fields[count++]))
            return NULL;
    } while (accept_char(self, ','));
    return type_struct(self->arena, fields, count);
}

static const type_t *parse_contents(parser_t *self, type_kind_t kind, size_t depth) {
    if (kind == TYPE_STRUCT) {
        parser_t ahead = *self;
        return accept_char(&ahead, '>') ? type_struct(self->arena, &(field_t){0}, 0) : parse_fields(self, depth);
    }
    const type_t *first = parse_type(self, depth);
    if (!first || kind == TYPE_ARRAY)
        return first ? type_array(self->arena, first) : NULL;
    const type_t *element = expect_char(self, ',') ? parse_type(self, depth) : NULL;
    return element ? type_map(self->arena, first, element) : NULL;
}

static const type_t *parse_nested(parser_t *self, type_kind_t kind, size_t depth) {
    if (depth == TYPE_MAX_DEPTH) {
        tocsin_error_set(self->err, TOCSIN_ERROR_USAGE, "types nest more than %d deep", TYPE_MAX_DEPTH);
        return NULL;
    }
    const type_t *type = expect_char(self, '<') ? parse_contents(self, kind, depth + 1) : NULL;
    return type && expect_char(self, '>') ? type : NULL;
}

static const type_t *accept_interval_unit(parser_t *self) {
    if (accept_word(self, "YEAR") || accept_word(self, "MONTH"))
        return &type_months;
    if (accept_word(self, "DAY") || accept_word(self, "HOUR") || accept_word(self, "MINUTE") ||
        accept_word(self, "SECOND"))
        return &type_interval;
    return NULL;
}

static const type_t *parse_interval(parser_t *self) {
    const type_t *type = accept_interval_unit(self);
    if (!type || !accept_word(self, "TO"))
        return type ? type : &type_interval;
    text_t start = self->rest;
    if (accept_interval_unit(self) == type)
        return type;
    self->rest = start;
    expected(self, type == &type_months ? "MONTH" : "HOUR, MINUTE or SECOND");
    return NULL;
}

static bool skip_parameters(parser_t *self, int most) {
    if (!most || !accept_char(self, '('))
        return true;
    do {
        skip_blanks(&self->rest);
        if (!scan_while(&self->rest, scan_is_digit).size)
            return expected(self, "a number");
    } while (--most && accept_char(self, ','));
    return expect_char(self, ')');
}

static void refuse_type_name(parser_t *self) {
    static const char *const other_names[] = {"ARRAY", "MAP", "STRUCT", "INTERVAL"};
    text_t rest = self->rest;
    suggestion_t suggestion = {.typed = utf8_prefix(scan_word(&rest), QUOTED_BYTES)};
    for (size_t i = 0; i < COUNT_OF(simple_types); i++)
        suggestion_offer(&suggestion, simple_types[i].name);
    for (size_t i = 0; i < COUNT_OF(other_names); i++)
        suggestion_offer(&suggestion, other_names[i]);
    if (!suggestion.typed.size)
        expected(self, "a type");
    else if (suggestion.nearest)
        tocsin_error_set(self->err, TOCSIN_ERROR_USAGE, "unknown type '%.*s'; did you mean '%s'?",
                         TEXT_ARGS(suggestion.typed), suggestion.nearest);
    else
        tocsin_error_set(self->err, TOCSIN_ERROR_USAGE,
                         "unknown type '%.*s'; the types are BOOLEAN, INT, BIGINT, DOUBLE, STRING, BINARY, TIMESTAMP, "
                         "DATE, INTERVAL, ARRAY, MAP and STRUCT",
                         TEXT_ARGS(suggestion.typed));
}

// `depth` counts the nested types around this one.
static const type_t *parse_type(parser_t *self, size_t depth) {
    skip_blanks(&self->rest);
    for (size_t i = 0; i < COUNT_OF(simple_types); i++)
        if (accept_word(self, simple_types[i].name))
            return skip_parameters(self, simple_types[i].parameters) ? simple_types[i].type : NULL;
    if (accept_word(self, "ARRAY"))
        return parse_nested(self, TYPE_ARRAY, depth);
    if (accept_word(self, "MAP"))
        return parse_nested(self, TYPE_MAP, depth);
    if (accept_word(self, "STRUCT"))
        return parse_nested(self, TYPE_STRUCT, depth);
    if (accept_word(self, "INTERVAL"))
        return parse_interval(self);
    refuse_type_name(self);
    return NULL;
}

const type_t *ddl_parse_type(text_t text, size_t *at_p, arena_t *arena, tocsin_error_t *err) {
    parser_t parser = {text_after(text, *at_p), arena, err};
    const type_t *type = parse_type(&parser, 0);
    *at_p = text.size - parser.rest.size;
    return type;
}

const schema_t *ddl_parse_schema(text_t text, size_t *at_p, arena_t *arena, tocsin_error_t *err) {
    parser_t parser = {text, arena, err}, ahead = parser;
    bool wrapped = accept_word(&ahead, "STRUCT") && accept_char(&ahead, '<');
    const schema_t *schema = wrapped ? parse_type(&parser, 0) : parse_fields(&parser, 1);
    if (schema)
        skip_blanks(&parser.rest);
    if (schema && parser.rest.size) {
        expected(&parser, wrapped ? "the end of the schema" : "',' or the end of the schema");
        schema = NULL;
    }
    *at_p = text.size - parser.rest.size;
    return schema;
}
