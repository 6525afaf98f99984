// A table whose keys depend on its type lists every type's keys, because editors complete only what is listed. A
// condition for each type then refuses the others' keys.
//
// Taplo offers a key once for each branch of an `anyOf`, with that branch's description, and offers nothing that is
// beside an `allOf`. It does not look under `if`, so what only checks goes there.
#include "config/json_schema.h"

#include "config/job_keys.h"
#include "config/node.h"
#include "config/tests/suite.h"
#include "operators/registry.h"
#include "runtime/text/render.h"
#include "runtime/text/units.h"

#define REFERENCE(name) "{\"$ref\":\"#/definitions/" name "\"}"
// A string with ${...} may stand for any value but a list or a table. "$${" is a literal "${".
#define EXPANSION "\"(^|[^$])[$][{][^}]+[}]\""

// What is being written: the keys of one section.
typedef struct {
    arena_t *arena;
    keys_t keys;
    const char *section;
    buffer_t *out;
} writer_t;

static void separate(buffer_t *out) {
    if (!strchr("{[:", out->data[out->size - 1]))
        buffer_append_char(out, ',');
}

// Each of these adds an item, or the start of one, to the object or list that is open.
static void add(const char *json, buffer_t *out) {
    separate(out);
    buffer_append_string(out, json);
}

static void add_string(const char *text, buffer_t *out) {
    separate(out);
    render_json_string(text_of(text), out);
}

static void add_name(const char *name, buffer_t *out) {
    add_string(name, out);
    buffer_append_char(out, ':');
}

static void add_member(const char *name, const char *text, buffer_t *out) {
    add_name(name, out);
    add_string(text, out);
}

static bool is_same(const char *left, const char *right) {
    return left && right ? strcmp(left, right) == 0 : left == right;
}

// The section's next group after `group`, or its first after NULL.
static const key_group_t *next_group(const writer_t *self, const key_group_t *group) {
    for (group = group ? group + 1 : self->keys.groups; group < self->keys.groups + self->keys.count; group++)
        if (is_same(group->section, self->section))
            return group;
    return NULL;
}

static const key_group_t *next_with_key(const writer_t *self, const key_group_t *group, const char *key) {
    do
        group = next_group(self, group);
    while (group && !keys_find_option(group->options, key));
    return group;
}

static bool names_type(const option_t *option) {
    return is_same(option->name, "type");
}

// Some choices are not in their option, because they are the entries of a registry.
static void add_choices(const writer_t *self, const option_t *option) {
    add("\"enum\":[", self->out);
    if (option->choices) {
        for (const char *const *choice = option->choices; *choice; choice++)
            add_string(*choice, self->out);
    } else if (names_type(option)) {
        for (const key_group_t *group = NULL; (group = next_group(self, group));)
            if (group->type)
                add_string(group->type, self->out);
    } else {
        for (const format_t *const *format = formats; *format; format++)
            if ((*format)->encode || (*format)->is_columnar || !is_same(self->section, sink_kind.section))
                add_string((*format)->name, self->out);
    }
    buffer_append_char(self->out, ']');
}

static void add_integer(const option_t *option, buffer_t *out) {
    add("\"type\":[\"integer\",\"string\"],\"pattern\":" EXPANSION, out);
    if (option->min)
        buffer_printf(out, ",\"minimum\":%s", option->min);
    if (option->max)
        buffer_printf(out, ",\"maximum\":%s", option->max);
}

static void add_quantity(const option_t *option, buffer_t *out) {
    bool is_size = option->type == OPTION_SIZE;
    add(is_size ? "\"type\":[\"string\",\"integer\"],\"minimum\":0" : "\"type\":\"string\"", out);
    add("\"if\":" REFERENCE("expansion") ",\"else\":{\"anyOf\":[", out);
    add(is_size ? REFERENCE("size") : REFERENCE("duration"), out);
    if (option->allows_never)
        add("{\"const\":\"never\"}", out);
    buffer_append_string(out, "]}");
}

// The members for a test's key that is read by hand, of which its option says nothing. NULL for any other.
static const char *find_test_shape(const writer_t *self, const char *key) {
    if (!is_same(self->section, "tests") && !is_same(self->section, "steps"))
        return NULL;
    if (is_same(key, "steps"))
        return "\"type\":\"array\",\"minItems\":1,\"items\":" REFERENCE("steps");
    return is_same(key, "rows") ? "\"type\":\"array\",\"items\":{\"type\":\"object\"}" : NULL;
}

static void add_shape(const writer_t *self, const option_t *option) {
    buffer_t *out = self->out;
    const char *shape = find_test_shape(self, option->name);
    if (shape)
        add(shape, out);
    else if (option->type == OPTION_BOOL)
        add("\"type\":[\"boolean\",\"string\"],\"pattern\":" EXPANSION, out);
    else if (option->type == OPTION_INTEGER)
        add_integer(option, out);
    else if (option->type == OPTION_DURATION || option->type == OPTION_SIZE)
        add_quantity(option, out);
    else if (option->type == OPTION_PAIRS && is_same(self->section, "processors")) // Only these take fractions.
        add("\"type\":\"object\",\"additionalProperties\":" REFERENCE("pair_of_number"), out);
    else if (option->type == OPTION_PAIRS)
        add("\"type\":\"object\",\"additionalProperties\":" REFERENCE("pair"), out);
    else if (option->type == OPTION_STRINGS)
        add("\"type\":[\"string\",\"array\"],\"items\":{\"type\":\"string\"}", out);
    else
        add("\"type\":\"string\"", out);
    if (option->type == OPTION_PATH)
        add("\"minLength\":1", out);
    if (option->type == OPTION_STRINGS && option->required)
        add("\"minItems\":1", out);
}

// Leaves the object open.
static void open_option(const writer_t *self, const option_t *option, const char *type) {
    buffer_t *out = self->out;
    add("{", out);
    const char *help = option->help ? option->help : "";
    add_member("description", type ? arena_printf(self->arena, "(%s) %s", type, help) : help, out);
    if (option->fallback) {
        bool is_json = option->type == OPTION_BOOL || option->type == OPTION_INTEGER ||
                       (option->type == OPTION_STRINGS && is_same(option->fallback, "[]"));
        add_name("default", out);
        (is_json ? add : add_string)(option->fallback, out);
    }
}

static void add_option(const writer_t *self, const option_t *option, const char *type) {
    buffer_t *out = self->out;
    open_option(self, option, type);
    if (option->choices || (option->type == OPTION_STRING && (names_type(option) || is_same(option->name, "format")))) {
        add("\"anyOf\":[", out);
        open_option(self, option, type);
        add_choices(self, option);
        buffer_append_string(out, "}," REFERENCE("expansion") "]");
    } else {
        add_shape(self, option);
    }
    buffer_append_char(out, '}');
}

static bool is_alike(const key_group_t *left_group, const key_group_t *right_group, const char *key) {
    const option_t *left = keys_find_option(left_group->options, key),
                   *right = keys_find_option(right_group->options, key);
    return left->type == right->type && left->choices == right->choices && left->required == right->required &&
           left->allows_never == right->allows_never && is_same(left->help, right->help) &&
           is_same(left->fallback, right->fallback) && is_same(left->min, right->min) && is_same(left->max, right->max);
}

// Whether the key means the same in every group that has it.
static bool is_uniform(const writer_t *self, const char *key) {
    const key_group_t *first = next_with_key(self, NULL, key), *group = first;
    while (group && is_alike(first, group, key))
        group = next_with_key(self, group, key);
    return !group;
}

// Adds the key's meaning in `own` for all the types that share it, unless an earlier one has.
static void add_meaning(const writer_t *self, const key_group_t *own, const char *key) {
    const char *types = NULL;
    for (const key_group_t *group = NULL; (group = next_with_key(self, group, key));) {
        if (!is_alike(own, group, key))
            continue;
        if (group < own)
            return;
        if (group->type)
            types = types ? arena_printf(self->arena, "%s, %s", types, group->type) : group->type;
    }
    add_option(self, keys_find_option(own->options, key), types);
}

static void add_key(const writer_t *self, const char *key) {
    bool varies = !is_uniform(self, key);
    add_name(key, self->out);
    buffer_append_string(self->out, varies ? "{\"anyOf\":[" : "");
    for (const key_group_t *group = NULL; (group = next_with_key(self, group, key));)
        add_meaning(self, group, key);
    buffer_append_string(self->out, varies ? "]}" : "");
}

static void add_keys(const writer_t *self) {
    for (const key_group_t *group = NULL; (group = next_group(self, group));)
        for (const option_t *option = group->options; option && option->name; option++)
            if (next_with_key(self, NULL, option->name) == group)
                add_key(self, option->name);
}

static void add_required(const writer_t *self, const char *type) {
    add("\"required\":[", self->out);
    for (const key_group_t *group = NULL; (group = next_group(self, group));)
        for (const option_t *option = group->options; option && option->name; option++)
            if (option->required && is_same(group->type, type))
                add_string(option->name, self->out);
    buffer_append_char(self->out, ']');
}

// A node's type is the value of its key `type`, and a step's is a key of its own.
static void add_condition(const writer_t *self, const char *type) {
    const key_group_t *group = next_with_key(self, NULL, "type");
    if (group)
        buffer_printf(self->out, "{\"properties\":{\"type\":{\"const\":\"%s\"}}%s}", type,
                      is_same(keys_find_option(group->options, "type")->fallback, type) ? ""
                                                                                        : ",\"required\":[\"type\"]");
    else
        buffer_printf(self->out, "{\"required\":[\"%s\"]}", type);
}

// A key with one meaning is checked where it is listed, so that a mistake is reported once.
static void add_type(const writer_t *self, const key_group_t *own) {
    buffer_t *out = self->out;
    add("{\"if\":", out);
    add_condition(self, own->type);
    add("\"then\":{\"additionalProperties\":false,\"properties\":{", out);
    for (const key_group_t *group = NULL; (group = next_group(self, group));) {
        for (const option_t *option = group->options; option && option->name; option++) {
            if (group != own && (group->type || keys_find_option(own->options, option->name)))
                continue;
            add_name(option->name, out);
            if (!is_uniform(self, option->name))
                add_option(self, option, NULL);
            else
                add("{}", out);
        }
    }
    buffer_append_char(out, '}');
    add_required(self, own->type);
    buffer_append_string(out, "}}");
}

static const key_group_t *next_type(const writer_t *self, const key_group_t *group) {
    do
        group = next_group(self, group);
    while (group && !group->type);
    return group;
}

static void add_types(const writer_t *self) {
    buffer_t *out = self->out;
    if (!next_type(self, NULL))
        return;
    add("\"if\":{},\"then\":{\"allOf\":[", out);
    for (const key_group_t *group = NULL; (group = next_type(self, group));)
        add_type(self, group);
    if (!next_with_key(self, NULL, "type")) {
        add("{\"anyOf\":[", out);
        for (const key_group_t *group = NULL; (group = next_type(self, group));) {
            separate(out);
            add_condition(self, group->type);
        }
        buffer_append_string(out, "]}");
    }
    buffer_append_string(out, "]}");
}

// Leaves the object open.
static void open_table(writer_t *self, const char *section) {
    buffer_t *out = self->out;
    self->section = section;
    add("{\"type\":\"object\",\"additionalProperties\":false", out);
    const key_group_t *first = next_group(self, NULL);
    if (first && first->help)
        add_member("description", first->help, out);
    add("\"properties\":{", out);
    add_keys(self);
    buffer_append_char(out, '}');
    add_required(self, NULL);
    add_types(self);
}

static void add_sections(writer_t *self) {
    buffer_t *out = self->out;
    for (const job_section_t *section = job_sections; section->name; section++) {
        bool is_list = is_same(section->name, "tests");
        add_name(section->name, out);
        buffer_append_string(out, is_list ? "{\"type\":\"array\",\"items\":" : "");
        open_table(self, section->name);
        buffer_append_string(out, is_list ? "}}" : "}");
    }
    for (const node_kind_t *const *kind = node_kinds; *kind; kind++) {
        add_name((*kind)->section, out);
        add("{\"type\":\"object\"", out);
        add_member("description", arena_printf(self->arena, "Each [%s.NAME] is %s.", (*kind)->section, (*kind)->title),
                   out);
        add("\"propertyNames\":" REFERENCE("name") ",\"additionalProperties\":", out);
        open_table(self, (*kind)->section);
        buffer_append_string(out, "}}");
    }
}

// TOML reads a name with dots as a table in a table.
static void define_pair(const char *name, const char *number, buffer_t *out) {
    add_name(name, out);
    buffer_printf(out,
                  "{\"type\":[\"string\",\"%s\",\"boolean\",\"object\"],\"additionalProperties\":" REFERENCE("%s") "}",
                  number, name);
}

static void add_definitions(writer_t *self) {
    buffer_t *out = self->out;
    add("\"expansion\":{\"description\":\"Text with ${NAME} or "
        "${file:PATH}.\",\"type\":\"string\",\"pattern\":" EXPANSION "}",
        out);
    define_pair("pair", "integer", out);
    define_pair("pair_of_number", "number", out);
    add("\"name\":{", out);
    add_member("pattern", arena_printf(self->arena, "^[A-Za-z0-9][A-Za-z0-9_-]{0,%d}$", NODE_MAX_NAME - 1), out);
    buffer_append_string(out, "},\"size\":{");
    add_member("pattern", size_pattern, out);
    buffer_append_string(out, "},\"duration\":{");
    buffer_t pattern = {0};
    duration_write_pattern(&pattern);
    add_member("pattern", buffer_string(&pattern), out);
    buffer_free(&pattern);
    buffer_append_string(out, "},\"steps\":");
    open_table(self, "steps");
    buffer_append_char(out, '}');
}

void json_schema_write(buffer_t *out) {
    arena_t arena = {0};
    writer_t self = {&arena, keys_list(&arena), "", out};
    suite_describe_test(&self.keys);
    suite_describe_steps(&self.keys);
    buffer_append_string(out, "{\"$schema\":\"http://json-schema.org/draft-07/schema#\","
                              "\"title\":\"A topology of Tocsin " TOCSIN_VERSION "\","
                              "\"type\":\"object\",\"additionalProperties\":false,\"properties\":{");
    add_keys(&self);
    add_sections(&self);
    buffer_append_string(out, "},\"definitions\":{");
    add_definitions(&self);
    buffer_append_string(out, "}}\n");
    arena_free(&arena);
}
