#include "config/setting.h"

#include "config/expand.h"
#include "config/secrecy.h"
#include "runtime/text/number.h"
#include "runtime/text/suggest.h"
#include "runtime/text/units.h"
#include "runtime/time/clock.h"

#include <assert.h>
#include <inttypes.h>

static const char *const kind_words[] = {
    [TOML_TABLE] = "a table",       [TOML_ARRAY] = "a list",           [TOML_STRING] = "a string",
    [TOML_INTEGER] = "an integer",  [TOML_FLOAT] = "a decimal number", [TOML_BOOLEAN] = "a boolean",
    [TOML_TIME] = "a date or time",
};

static const char *const expected_words[] = {
    [OPTION_STRING] = "a string",
    [OPTION_SQL] = "a string of SQL",
    [OPTION_PATH] = "a path in quotes",
    [OPTION_BOOL] = "true or false",
    [OPTION_INTEGER] = "an integer",
    [OPTION_DURATION] = "a duration such as \"250ms\", \"5s\" or \"1h30m\"",
    [OPTION_SIZE] = "a size such as \"64KiB\" or \"10MB\"",
    [OPTION_CHOICE] = "a string",
    [OPTION_STRINGS] = "a string or a list of strings",
    [OPTION_PAIRS] = "a table of strings",
};

typedef struct {
    section_t *section;
    const option_t *option;
    arena_t *arena;
} reader_t;

const char *setting_list_choices(arena_t *arena, const char *const *choices) {
    const char *list = "";
    for (size_t i = 0; choices[i]; i++) {
        const char *joint = choices[i + 1] ? ", " : " or ";
        list = arena_printf(arena, "%s%s'%s'", list, i ? joint : "", choices[i]);
    }
    return list;
}

static bool parse_number(const option_t *option, const char *text, int64_t *number_p) {
    if (option->allows_never && strcmp(text, "never") == 0) {
        *number_p = TIME_NEVER;
        return true;
    }
    if (option->type == OPTION_DURATION)
        return duration_parse(text_of(text), number_p);
    return (option->type == OPTION_SIZE ? size_parse : integer_parse)(text_of(text), number_p);
}

// A number that an option table spells out.
static int64_t own_number(const option_t *option, const char *text) {
    int64_t number = 0;
    bool is_valid = parse_number(option, text, &number);
    assert(is_valid);
    return is_valid ? number : 0;
}

static int find_choice(const option_t *option, const char *text) {
    for (int i = 0; text && option->choices[i]; i++)
        if (strcmp(option->choices[i], text) == 0)
            return i;
    return OPTION_UNSET;
}

void setting_default(const document_t *document, const option_t *option, void *field) {
    const char *fallback = option->fallback;
    switch (option->type) {
    case OPTION_STRING:
    case OPTION_SQL:
        *(const char **)field = fallback;
        break;
    case OPTION_PATH:
        *(const char **)field = fallback ? document_path(document, fallback) : NULL;
        break;
    case OPTION_BOOL:
        *(bool *)field = fallback && strcmp(fallback, "true") == 0;
        break;
    case OPTION_INTEGER:
    case OPTION_DURATION:
    case OPTION_SIZE:
        *(int64_t *)field = fallback ? own_number(option, fallback) : OPTION_UNSET;
        break;
    case OPTION_CHOICE:
        *(int *)field = find_choice(option, fallback);
        break;
    case OPTION_STRINGS:
        if (fallback && strcmp(fallback, "[]") != 0)
            *(strings_t *)field = (strings_t){&option->fallback, 1};
        break;
    case OPTION_PAIRS:
        break;
    }
}

static bool refuse_kind(const reader_t *self, toml_t *value) {
    const option_t *option = self->option;
    const char *expected = option->choices ? setting_list_choices(self->arena, option->choices) : NULL;
    return section_refuse(self->section, value, PROBLEM_WHOLE, "'%s' must be %s, not %s", option->name,
                          expected ? expected : expected_words[option->type], kind_words[value->kind]);
}

// NULL after an error.
static const char *read_string(const reader_t *self, toml_t *value) {
    if (value->kind != TOML_STRING) {
        refuse_kind(self, value);
        return NULL;
    }
    const char *written = value->string.data;
    if (strlen(written) < value->string.size) {
        section_refuse(self->section, value, strlen(written), "'%s' cannot hold a NUL character", self->option->name);
        return NULL;
    }
    if (self->option->type == OPTION_SQL || !strstr(written, "${"))
        return written;
    size_t at = 0;
    tocsin_error_t err;
    value->is_expanded = true;
    const char *expanded = expand_string(self->section->document, written, &at, &err);
    if (!expanded)
        section_refuse(self->section, value, at, "%s", err.message);
    return expanded;
}

// The value as it was written, never as it expanded, for a message.
static const char *mention(const reader_t *self, const toml_t *value) {
    return value->is_public ? arena_printf(self->arena, "'%.80s'", value->string.data) : "this value";
}

// TOML has no way to put ${...} in a number or a boolean, so a string that has one may stand for them.
static bool is_expansion(const toml_t *value) {
    return value->kind == TOML_STRING && strstr(value->string.data, "${");
}

static void read_bool(const reader_t *self, toml_t *value, bool *field) {
    if (value->kind == TOML_BOOLEAN) {
        *field = value->integer;
        return;
    }
    const char *text = is_expansion(value) ? read_string(self, value) : NULL;
    if (text && (strcmp(text, "true") == 0 || strcmp(text, "false") == 0))
        *field = text[0] == 't';
    else
        refuse_kind(self, value);
}

static bool check_range(const reader_t *self, toml_t *value, int64_t number) {
    const option_t *option = self->option;
    if (option->allows_never && number == TIME_NEVER)
        return true;
    const char *min = option->type == OPTION_SIZE && !option->min ? "0" : option->min;
    if (min && number < own_number(option, min))
        return section_refuse(self->section, value, PROBLEM_WHOLE, "'%s' must be at least %s", option->name, min);
    if (option->max && number > own_number(option, option->max))
        return section_refuse(self->section, value, PROBLEM_WHOLE, "'%s' must be at most %s", option->name,
                              option->max);
    return true;
}

static bool read_number(const reader_t *self, toml_t *value, int64_t *number_p) {
    const option_t *option = self->option;
    if (value->kind == TOML_INTEGER && option->type != OPTION_DURATION) {
        *number_p = value->integer;
        return check_range(self, value, *number_p);
    }
    if (option->type == OPTION_INTEGER && !is_expansion(value))
        return refuse_kind(self, value);
    const char *text = read_string(self, value);
    if (!text)
        return false;
    if (!parse_number(option, text, number_p))
        return section_refuse(self->section, value, PROBLEM_WHOLE, "'%s' must be %s%s, not %s", option->name,
                              expected_words[option->type], option->allows_never ? ", or \"never\"" : "",
                              mention(self, value));
    return check_range(self, value, *number_p);
}

static void read_number_or_guess(const reader_t *self, toml_t *value, int64_t *field) {
    int64_t number = 0;
    if (read_number(self, value, &number))
        *field = number;
    else if (!self->option->fallback)
        *field = self->option->min ? own_number(self->option, self->option->min) : 1;
}

static bool read_choice(const reader_t *self, toml_t *value, int *field) {
    const option_t *option = self->option;
    const char *text = read_string(self, value);
    *field = find_choice(option, text);
    if (*field != OPTION_UNSET)
        return true;
    if (!text)
        return false;
    suggestion_t suggestion = {.typed = text_of(text)};
    for (const char *const *choice = option->choices; *choice; choice++)
        suggestion_offer(&suggestion, *choice);
    if (!suggestion.nearest)
        return section_refuse(self->section, value, PROBLEM_WHOLE, "'%s' must be %s, not %s", option->name,
                              setting_list_choices(self->arena, option->choices), mention(self, value));
    section_refuse(self->section, value, PROBLEM_WHOLE, "%s is not a valid '%s'; did you mean '%s'?",
                   mention(self, value), option->name, suggestion.nearest);
    *field = find_choice(option, suggestion.nearest);
    return true;
}

static bool read_path(const reader_t *self, toml_t *value, const char **field) {
    const char *path = read_string(self, value);
    if (path && !*path)
        return section_refuse(self->section, value, PROBLEM_WHOLE, "'%s' is empty", self->option->name);
    *field = path ? document_path(self->section->document, path) : NULL;
    value->is_expanded |= path != *field;
    return path != NULL;
}

static bool read_strings(const reader_t *self, toml_t *value, strings_t *field) {
    bool is_list = value->kind == TOML_ARRAY;
    size_t count = is_list ? value->count : 1;
    if (!count && self->option->required)
        return section_refuse(self->section, value, PROBLEM_WHOLE, "'%s' is empty", self->option->name);
    const char **items = ARENA_NEW(self->arena, const char *, count + 1);
    bool ok = true;
    for (size_t i = 0; i < count; i++)
        ok &= (items[i] = read_string(self, is_list ? &value->items[i] : value)) != NULL;
    *field = (strings_t){items, ok ? count : 0};
    return ok;
}

static const char *read_pair_value(const reader_t *self, toml_t *value) {
    if (value->kind == TOML_INTEGER)
        return arena_printf(self->arena, "%" PRId64, value->integer);
    if (value->kind == TOML_BOOLEAN)
        return value->integer ? "true" : "false";
    return read_string(self, value);
}

// TOML reads `linger.ms = 0` as a table in a table: its name is put together again.
static bool read_pairs(const reader_t *self, toml_t *table, const char *prefix, pairs_t *field) {
    bool ok = true;
    for (size_t i = 0; i < table->count; i++) {
        toml_t *item = &table->items[i];
        const char *name = prefix ? arena_printf(self->arena, "%s.%s", prefix, item->key) : item->key;
        if (item->kind == TOML_TABLE) {
            ok &= read_pairs(self, item, name, field);
            continue;
        }
        const char **names = arena_grow(self->arena, (void *)field->names, field->count, sizeof *names);
        const char **values = arena_grow(self->arena, (void *)field->values, field->count, sizeof *values);
        names[field->count] = name;
        ok &= (values[field->count] = read_pair_value(self, item)) != NULL;
        *field = (pairs_t){names, values, field->count + 1};
    }
    return ok;
}

bool setting_read(section_t *section, const option_t *option, toml_t *value, void *field) {
    const reader_t self = {section, option, section->document->arena};
    if (!option->secret && !(value->meant && secrecy_suspects_key(value->key))) {
        secrecy_release(value);
        value->is_public |= option->type == OPTION_SQL;
    }
    switch (option->type) {
    case OPTION_STRING:
    case OPTION_SQL:
        return (*(const char **)field = read_string(&self, value)) != NULL;
    case OPTION_PATH:
        return read_path(&self, value, field);
    case OPTION_BOOL:
        read_bool(&self, value, field);
        break;
    case OPTION_INTEGER:
    case OPTION_DURATION:
    case OPTION_SIZE:
        read_number_or_guess(&self, value, field);
        break;
    case OPTION_CHOICE:
        return read_choice(&self, value, field);
    case OPTION_STRINGS:
        return read_strings(&self, value, field);
    case OPTION_PAIRS:
        return value->kind == TOML_TABLE ? read_pairs(&self, value, NULL, field) : refuse_kind(&self, value);
    }
    return true;
}
