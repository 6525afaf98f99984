#include "config/section.h"

#include "config/keys.h"
#include "config/secrecy.h"
#include "config/setting.h"
#include "runtime/text/suggest.h"

toml_t *section_find(const section_t *self, const char *key) {
    for (size_t i = 0; i < self->table->count; i++) {
        toml_t *item = &self->table->items[i];
        if (strcmp(item->meant ? item->meant : item->key, key) == 0)
            return item;
    }
    return NULL;
}

static size_t locate(const section_t *self, const toml_t *value, size_t offset) {
    if (value->kind != TOML_STRING || offset == PROBLEM_WHOLE)
        return value->begin;
    return document_locate_in_string(self->document, value, offset);
}

// The entry of a table of pairs that is called `name`, whether its dots were quoted or not.
static const toml_t *find_pair(const toml_t *table, const char *name) {
    const toml_t *found = NULL;
    for (size_t i = 0; table->kind == TOML_TABLE && i < table->count && !found; i++) {
        const toml_t *item = &table->items[i];
        size_t size = strlen(item->key);
        if (strcmp(item->key, name) == 0)
            found = item;
        else if (strncmp(item->key, name, size) == 0 && name[size] == '.')
            found = find_pair(item, name + size + 1);
    }
    return found;
}

static void report(problems_t *problems, bool is_error, const char *key, size_t offset, const char *message) {
    section_t *self = (section_t *)problems;
    const toml_t *value = key ? section_find(self, key) : NULL;
    value = key && !value ? find_pair(self->table, key) : value;
    if (value && value->is_faulty)
        return;
    // Past an expansion, an offset in the value is not one in what was written.
    if (value && value->is_expanded)
        offset = PROBLEM_WHOLE;
    size_t at = value ? locate(self, value, offset) : self->table->key_at;
    if (is_error)
        document_error(self->document, at, "%s", message);
    else
        document_warning(self->document, at, "%s", message);
}

section_t section_of(document_t *document, toml_t *table, const char *name, const char *title) {
    return (section_t){.problems = {report}, .document = document, .table = table, .name = name, .title = title};
}

bool section_refuse(section_t *self, toml_t *value, size_t offset, const char *format, ...) {
    if (value->is_faulty)
        return false;
    value->is_faulty = true;
    tocsin_error_t problem;
    va_list arguments;
    va_start(arguments, format);
    tocsin_error_vset(&problem, TOCSIN_ERROR_USAGE, format, arguments);
    va_end(arguments);
    return document_error(self->document, locate(self, value, offset), "%s", problem.message);
}

static const option_t *find_option(const option_set_t *sets, size_t count, const char *key) {
    const option_t *option = NULL;
    for (size_t i = 0; i < count && !option; i++)
        option = keys_find_option(sets[i].options, key);
    return option;
}

static const char *nearest_key(const option_set_t *sets, size_t count, const char *key) {
    suggestion_t suggestion = {.typed = text_of(key)};
    for (size_t i = 0; i < count; i++)
        for (const option_t *option = sets[i].options; option && option->name; option++)
            suggestion_offer(&suggestion, option->name);
    return suggestion.nearest;
}

static const char *list_keys(arena_t *arena, const option_set_t *sets, size_t count) {
    const char *list = NULL;
    for (size_t i = 0; i < count; i++)
        for (const option_t *option = sets[i].options; option && option->name; option++)
            list = list ? arena_printf(arena, "%s, %s", list, option->name) : option->name;
    return list ? list : "none";
}

static void refuse_mistyped(section_t *self, toml_t *item, const char *nearest) {
    document_error(self->document, item->key_at, "unknown key '%s' in %s; did you mean '%s'?", item->key, self->title,
                   nearest);
    if (!section_find(self, nearest))
        item->meant = nearest;
    item->is_faulty = true;
}

static void refuse_unknown(section_t *self, toml_t *item, const option_set_t *sets, size_t count) {
    document_t *document = self->document;
    const char *homes = keys_describe_homes(document->arena, self->name, item->key);
    homes = homes ? homes : keys_describe_homes(document->arena, NULL, item->key);
    const char *nearest = homes ? NULL : nearest_key(sets, count, item->key);
    if (homes)
        document_error(document, item->key_at, "'%s' is not a key of %s; it belongs to %s", item->key, self->title,
                       homes);
    else if (nearest)
        refuse_mistyped(self, item, nearest);
    else
        document_error(document, item->key_at, "unknown key '%s' in %s, whose keys are: %s", item->key, self->title,
                       list_keys(document->arena, sets, count));
    item->is_faulty = true;

    bool is_plain = item->kind == TOML_BOOLEAN || item->kind == TOML_INTEGER ||
                    keys_is_public(document->arena, nearest ? nearest : item->key);
    if (is_plain && !secrecy_suspects_key(item->key))
        secrecy_release(item);
}

static bool read_option(section_t *self, const option_t *option, void *target) {
    toml_t *value = section_find(self, option->name);
    void *field = (char *)target + option->offset;
    setting_default(self->document, option, field);
    if (value && value->is_read)
        return true;
    if (value) {
        value->is_read = true;
        return setting_read(self, option, value, field);
    }
    if (option->required)
        return document_error(self->document, self->table->key_at, "%s needs the key '%s'. %s", self->title,
                              option->name, option->help ? option->help : "");
    return true;
}

bool section_read(section_t *self, const option_set_t *sets, size_t count) {
    for (size_t i = 0; i < self->table->count && !self->is_partial; i++) {
        toml_t *item = &self->table->items[i];
        if (!item->is_read && !find_option(sets, count, item->key))
            refuse_unknown(self, item, sets, count);
    }
    bool is_usable = true;
    for (size_t i = 0; i < count; i++)
        for (const option_t *option = sets[i].options; option && option->name; option++)
            is_usable &= read_option(self, option, sets[i].target);
    return is_usable;
}

int section_read_choice(section_t *self, const char *key, const char *const *choices) {
    arena_t *arena = self->document->arena;
    for (size_t i = 0; i < self->table->count && !section_find(self, key); i++) {
        toml_t *item = &self->table->items[i];
        suggestion_t suggestion = {.typed = text_of(item->key)};
        suggestion_offer(&suggestion, key);
        if (suggestion.nearest && !keys_describe_homes(arena, NULL, item->key))
            refuse_mistyped(self, item, key);
    }
    const option_t option = {.name = key,
                             .type = OPTION_CHOICE,
                             .choices = choices,
                             .required = true,
                             .help = arena_printf(arena, "It is %s.", setting_list_choices(arena, choices))};
    int choice = OPTION_UNSET;
    return read_option(self, &option, &choice) ? choice : OPTION_UNSET;
}
