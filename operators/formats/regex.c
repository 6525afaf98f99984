// Each line is searched with a pattern, whose named groups are the columns.
#include "operators/expr/strings/regex.h"
#include "operators/formats/line_reader.h"
#include "runtime/memory.h"
#include "runtime/text/scan.h"

#include <stdlib.h>

typedef struct {
    const stamp_rules_t *stamps;
    const regexp_t *regex;
    size_t *groups; // For each column.
} regex_config_t;

typedef struct {
    line_reader_t reader;
    const regex_config_t *config;
    const schema_t *schema;
    eval_t eval;
    size_t column_count;
    size_t columns[]; // The wanted ones.
} regex_decoder_t;

static bool is_name_byte(char byte) {
    return scan_is_letter(byte) || scan_is_digit(byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

// A STRING for each named group, in order. The compiled pattern says which words of its source name one.
static const schema_t *list_groups(const regexp_t *regex, text_t source, arena_t *arena) {
    size_t slots = regex_group_count(regex) + 1, count = 0;
    field_t *fields = ARENA_NEW(arena, field_t, slots);
    while (source.size) {
        char opening = scan_take(&source, 1).data[0];
        if (opening != '<' && opening != '\'')
            continue;
        const char *name = arena_string(arena, scan_while(&source, is_name_byte));
        int group = regex_find_group(regex, name);
        if (group > 0)
            fields[group] = (field_t){.name = name, .type = &type_string};
    }
    for (size_t i = 0; i < slots; i++)
        if (fields[i].name)
            fields[count++] = fields[i];
    return type_struct(arena, fields, count);
}

static bool check_groups(const schema_t *groups, problems_t *problems) {
    for (size_t i = 0; i < groups->field_count; i++)
        if (type_find_field(groups, text_of(groups->fields[i].name)) != (int)i)
            return problems_error(problems, "pattern", PROBLEM_WHOLE,
                                  "two groups are named '%s': names of columns ignore case", groups->fields[i].name);
    return groups->field_count ||
           problems_error(problems, "pattern", PROBLEM_WHOLE, "the pattern has no named group, such as (?<level>\\w+)");
}

static bool refuse_column(const char *name, const schema_t *groups, problems_t *problems) {
    buffer_t names = {0};
    for (size_t i = 0; i < groups->field_count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", groups->fields[i].name);
    problems_error(problems, "schema", PROBLEM_WHOLE, "the pattern has no group for the column '%s'; it has %s", name,
                   buffer_string(&names));
    buffer_free(&names);
    return false;
}

static bool prepare(reading_t *reading, const format_keys_t *keys, const schema_t *declared, arena_t *arena,
                    problems_t *problems) {
    regex_config_t *config = ARENA_NEW(arena, regex_config_t, 1);
    reading->config = config;
    config->stamps = stamp_rules_new(keys, NULL, arena, problems);
    if (!keys->pattern)
        return problems_error(problems, NULL, PROBLEM_WHOLE,
                              "the regex format needs a pattern, such as pattern = '(?<level>\\w+): (?<message>.*)'");
    // A dot that stopped at a stray carriage return would hide the rest of the line.
    text_t source = text_of(arena_printf(arena, "(?s)%s", keys->pattern));
    tocsin_error_t err;
    if (!(config->regex = regex_prepare(source, 0, arena, &err)))
        return problems_error(problems, "pattern", PROBLEM_WHOLE, "%s", err.message);
    const schema_t *groups = list_groups(config->regex, source, arena);
    if (!check_groups(groups, problems))
        return false;
    const schema_t *schema = reading->schema = declared ? declared : groups;
    config->groups = ARENA_NEW(arena, size_t, schema->field_count);
    bool ok = config->stamps;
    for (size_t i = 0; i < schema->field_count; i++) {
        int found = type_find_field(groups, text_of(schema->fields[i].name));
        if (found < 0)
            ok = refuse_column(schema->fields[i].name, groups, problems);
        else
            config->groups[i] = (size_t)regex_find_group(config->regex, groups->fields[found].name);
    }
    return ok;
}

static bool matches(regex_decoder_t *self, text_t text) {
    regex_search_t search = regex_search(self->config->regex, text, &self->eval);
    return regex_next(&search);
}

// A carriage return with a match on each side of it is a line's end, not a stray one.
static bool is_several_lines(regex_decoder_t *self, text_t line) {
    const char *carriage = memchr(line.data, '\r', line.size);
    if (!carriage)
        return false;
    size_t size = (size_t)(carriage - line.data);
    text_t rest = text_trim(text_after(line, size));
    return rest.size && matches(self, (text_t){line.data, size}) && matches(self, rest);
}

// Two lines that each match are a batch of records, of which one search would find only the first.
static bool spans_lines(void *decoder, text_t message) {
    regex_decoder_t *self = decoder;
    eval_begin(&self->eval, NULL, self->reader.converter.now);
    int matching = 0;
    decoding_t line;
    for (; message.size && matching < 2 && !self->eval.failed; message = text_after(message, line.taken)) {
        input_take_line(message, true, &line);
        matching += line.record.size && matches(self, line.record);
    }
    return matching < 2;
}

static decode_status_t read_line(void *decoder, text_t line, decoding_t *decoding) {
    regex_decoder_t *self = decoder;
    eval_begin(&self->eval, NULL, decoding->now);
    if (is_several_lines(self, line))
        return decoding_fail(decoding, DECODE_BAD, "not one line: " INPUT_CR_FAULT);
    regex_search_t search = regex_search(self->config->regex, line, &self->eval);
    if (!regex_next(&search))
        return decoding_fail(decoding, DECODE_BAD, "%s",
                             self->eval.failed ? self->eval.error : "the line does not match the pattern");
    for (size_t i = 0; i < self->column_count; i++) {
        size_t column = self->columns[i], group = self->config->groups[column];
        const field_t *field = &self->schema->fields[column];
        bool took_part = search.offsets[2 * group] <= line.size;
        if (!took_part)
            decoding->row[column] = VALUE_NULL;
        else if (!convert_text(&self->reader.converter, field->type, regex_group(&search, group),
                               &decoding->row[column]))
            return convert_explain(&self->reader.converter, field->name, decoding);
    }
    return DECODE_ROW;
}

static void *decoder_new(const reading_t *reading, const bool *wanted) {
    regex_decoder_t *self = memory_zalloc(1, sizeof *self + reading->schema->field_count * sizeof(size_t));
    self->config = reading->config;
    self->schema = reading->schema;
    self->reader =
        (line_reader_t){.read = read_line, .spans_lines = spans_lines, .converter.stamps.rules = self->config->stamps};
    for (size_t i = 0; i < self->schema->field_count; i++)
        if (wanted[i])
            self->columns[self->column_count++] = i;
    return self;
}

static void decoder_destroy(void *decoder) {
    regex_decoder_t *self = decoder;
    eval_free(&self->eval);
    free(self);
}

const format_t regex_format = {
    .name = "regex",
    .help = "Lines that match `pattern`, whose named groups are the columns.",
    .prepare = prepare,
    .decoder_new = decoder_new,
    .decoder_destroy = decoder_destroy,
    LINE_READER_MEMBERS,
};
