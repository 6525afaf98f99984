// Flags, operands and --help, the same for every command.
#include "runtime/text/suggest.h"
#include "tools/cli/command.h"

#include "config/setting.h"

#include <assert.h>

const flag_t help_flag = {.name = "help", .help = "Show this help."};

static int find_flag(const command_t *command, text_t name) {
    for (int i = 0; command->flags[i].name; i++)
        if (text_equal(name, text_of(command->flags[i].name)))
            return i;
    return -1;
}

static int find_choice(const flag_t *flag, const char *value) {
    for (int i = 0; flag->choices[i]; i++)
        if (strcmp(flag->choices[i], value) == 0)
            return i;
    return -1;
}

strings_t arguments_values(const arguments_t *self, const char *flag) {
    int index = find_flag(self->command, text_of(flag));
    assert(index >= 0);
    return self->values[index];
}

const char *arguments_value(const arguments_t *self, const char *flag) {
    strings_t values = arguments_values(self, flag);
    return values.count ? values.items[values.count - 1] : NULL;
}

int arguments_choice(const arguments_t *self, const char *flag, int fallback) {
    const char *value = arguments_value(self, flag);
    return value ? find_choice(&self->command->flags[find_flag(self->command, text_of(flag))], value) : fallback;
}

static void append(arena_t *arena, strings_t *list, const char *item) {
    const char **items = arena_grow(arena, (void *)list->items, list->count, sizeof *items);
    items[list->count] = item;
    *list = (strings_t){items, list->count + 1};
}

static int refuse_flag(const arguments_t *self, const char *written) {
    const command_t *command = self->command;
    suggestion_t suggestion = {.typed = text_of(written + strspn(written, "-"))};
    suggestion_offer(&suggestion, help_flag.name);
    for (const flag_t *flag = command->flags; flag->name; flag++)
        suggestion_offer(&suggestion, flag->name);
    if (suggestion.nearest)
        return command_fail(STATUS_USAGE, "%s has no flag %s; did you mean --%s?", command->name, written,
                            suggestion.nearest);
    return command_fail(STATUS_USAGE, "%s has no flag %s; see 'tocsin %s --help'", command->name, written,
                        command->name);
}

// Advances past the flag's value, if that is a word of its own.
static int read_flag(arguments_t *self, char *const **word_p) {
    const char *word = **word_p;
    text_t written = {word, strcspn(word, "=")};
    int index = word[1] == '-' ? find_flag(self->command, text_after(written, 2)) : -1;
    if (index < 0)
        return refuse_flag(self, arena_string(self->arena, written));
    const flag_t *flag = &self->command->flags[index];
    const char *value = word[written.size] ? word + written.size + 1 : NULL;
    if (value && !flag->value)
        return command_fail(STATUS_USAGE, "--%s takes no value", flag->name);
    if (!value && flag->value && !(value = *++*word_p))
        return command_fail(STATUS_USAGE, "--%s needs a value: --%s %s", flag->name, flag->name, flag->value);
    if (value && flag->choices && find_choice(flag, value) < 0)
        return command_fail(STATUS_USAGE, "--%s must be %s, not '%s'", flag->name,
                            setting_list_choices(self->arena, flag->choices), value);
    append(self->arena, &self->values[index], value ? value : "");
    return STATUS_OK;
}

// A query may start with a "-- comment" line.
static bool is_flag(const char *word) {
    return word[0] == '-' && word[1] && strncmp(word, "-- ", 3) != 0;
}

static int read_words(arguments_t *self, char *const *word) {
    for (bool takes_flags = true; *word; word++) {
        if (takes_flags && strcmp(*word, "--") == 0)
            takes_flags = false;
        else if (!takes_flags || !is_flag(*word))
            append(self->arena, &self->operands, *word);
        else if (read_flag(self, &word) != STATUS_OK)
            return STATUS_USAGE;
    }
    const command_t *command = self->command;
    if (self->operands.count < command->min_operands)
        return command_fail(STATUS_USAGE, "%s needs %s; see 'tocsin %s --help'", command->name, command->operands,
                            command->name);
    if (self->operands.count > command->max_operands)
        return command_fail(STATUS_USAGE, "unexpected argument '%s'; see 'tocsin %s --help'",
                            self->operands.items[command->max_operands], command->name);
    return STATUS_OK;
}

static void write_flag(const flag_t *flag, buffer_t *out) {
    enum { WIDTH = 22 };
    int padding = WIDTH - (int)strlen(flag->name);
    buffer_printf(out, "  --%s %-*s %s\n", flag->name, padding > 0 ? padding : 0, flag->value ? flag->value : "",
                  flag->help);
}

static int show_help(const command_t *self) {
    buffer_t out = {0};
    buffer_printf(&out, "Usage: tocsin %s [FLAGS]%s%s\n\n%s.\n%s\n\nFlags:\n", self->name, *self->operands ? " " : "",
                  self->operands, self->summary, self->details);
    for (const flag_t *flag = self->flags; flag->name; flag++)
        write_flag(flag, &out);
    write_flag(&help_flag, &out);
    return command_print(&out, STATUS_OK);
}

int command_invoke(const command_t *self, char *const *words) {
    for (char *const *word = words; *word && strcmp(*word, "--") != 0; word++)
        if (strcmp(*word, "--help") == 0 || strcmp(*word, "-h") == 0)
            return show_help(self);
    if (self->foresee)
        self->foresee(words);
    size_t flag_count = 0;
    while (self->flags[flag_count].name)
        flag_count++;
    arena_t arena = {0};
    arguments_t arguments = {.command = self, .arena = &arena, .values = ARENA_NEW(&arena, strings_t, flag_count + 1)};
    int status = read_words(&arguments, words);
    if (status == STATUS_OK)
        status = self->run(&arguments);
    arena_free(&arena);
    return status;
}
