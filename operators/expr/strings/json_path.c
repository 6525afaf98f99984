// A path is $ and then steps: .name, ['name'], [index] or [*].
#include "operators/expr/strings/json_path.h"

#include "operators/expr/strings/json_loose.h"
#include "operators/expr/strings/prepared.h"
#include "operators/formats/json.h"
#include "runtime/text/number.h"
#include "runtime/text/render.h"
#include "runtime/text/scan.h"

typedef struct {
    enum { STEP_END, STEP_NAME, STEP_INDEX, STEP_ALL, STEP_BAD } kind;
    text_t name;
    int index;
} path_step_t;

// How Spark writes what a path finds: a string bare, as JSON, or as JSON with arrays spliced into their parent.
typedef enum { STYLE_BARE, STYLE_QUOTED, STYLE_FLAT } style_t;

typedef struct {
    buffer_t *out;
    arena_t *scratch;
} finder_t;

static bool is_name(char byte) {
    return byte != '.' && byte != '[';
}

static bool is_quoted_name(char byte) {
    return byte != '\'';
}

static path_step_t read_step(text_t *rest) {
    path_step_t step = {.kind = STEP_NAME};
    if (!rest->size)
        return (path_step_t){.kind = STEP_END};
    if (scan_prefix(rest, TEXT("[*]")))
        return (path_step_t){.kind = STEP_ALL};
    if (scan_char(rest, '.') && (step.name = scan_while(rest, is_name)).size)
        return step;
    if (step.name.data)
        return (path_step_t){.kind = STEP_BAD};
    if (scan_prefix(rest, TEXT("['"))) {
        step.name = scan_while(rest, is_quoted_name);
        step.kind = scan_prefix(rest, TEXT("']")) ? STEP_NAME : STEP_BAD;
        return step;
    }
    step.kind =
        scan_char(rest, '[') && scan_digits(rest, 1, 9, &step.index) && scan_char(rest, ']') ? STEP_INDEX : STEP_BAD;
    return step;
}

// As in Spark, a bad path is no error: it finds nothing.
static const void *prepare_path(text_t rest, int option, arena_t *arena, tocsin_error_t *err) {
    (void)option, (void)err;
    static const path_step_t bad = {.kind = STEP_BAD};
    path_step_t *steps = NULL;
    if (!scan_char(&rest, '$'))
        return &bad;
    for (size_t count = 0; count <= TYPE_MAX_DEPTH; count++) {
        steps = arena_grow(arena, steps, count, sizeof *steps);
        steps[count] = read_step(&rest);
        if (steps[count].kind == STEP_BAD)
            break;
        if (steps[count].kind == STEP_END)
            return steps;
    }
    return &bad;
}

// Without spaces, and with strings and numbers respelled as Spark respells them.
static void write_value(const finder_t *self, json_t json) {
    double real = 0;
    if (json_is_string(json)) {
        render_json_string(json_text(json, self->scratch), self->out);
    } else if (json.kind == JSON_REAL && real_parse(json_source(json), &real)) {
        render_json(&type_double, value_real(real), self->out);
    } else if (json.kind == JSON_ARRAY || json.kind == JSON_OBJECT) {
        bool object = json.kind == JSON_OBJECT;
        json_cursor_t cursor = json_enter(json);
        json_t key, item;
        buffer_append_char(self->out, object ? '{' : '[');
        for (size_t i = 0; object ? json_next_member(&cursor, &key, &item) : json_next_element(&cursor, &item); i++) {
            buffer_append_string(self->out, i ? "," : "");
            if (object) {
                write_value(self, key);
                buffer_append_char(self->out, ':');
            }
            write_value(self, item);
        }
        buffer_append_char(self->out, object ? '}' : ']');
    } else {
        buffer_append_text(self->out, json_source(json));
    }
}

static bool find(const finder_t *self, json_t json, const path_step_t *step, style_t style);

// Writes what is found in each element, with commas between. Returns in how many something was.
static size_t find_in_each(const finder_t *self, json_t array, const path_step_t *step, style_t style) {
    size_t count = 0, start = self->out->size;
    json_t element;
    for (json_cursor_t cursor = json_enter(array); json_next_element(&cursor, &element);) {
        size_t before = self->out->size;
        buffer_append_string(self->out, before > start ? "," : "");
        size_t after_comma = self->out->size;
        count += find(self, element, step, style);
        if (self->out->size == after_comma)
            self->out->size = before;
    }
    return count;
}

// The outermost [*] gives a lone result without brackets, and [*][*] flattens.
static bool find_all(const finder_t *self, json_t array, const path_step_t *step, style_t style) {
    bool flattens = step[1].kind == STEP_ALL;
    buffer_t *out = self->out;
    size_t start = out->size;
    buffer_append_char(out, '[');
    size_t count =
        find_in_each(self, array, step + 1 + flattens, flattens || style == STYLE_FLAT ? STYLE_FLAT : STYLE_QUOTED);
    if (count > 1 || flattens || style == STYLE_QUOTED)
        buffer_append_char(out, ']');
    else if (count)
        memmove(out->data + start, out->data + start + 1, --out->size - start);
    else
        out->size = start;
    return count;
}

static bool find_member(const finder_t *self, json_t object, const path_step_t *step, style_t style) {
    json_t key, value;
    for (json_cursor_t cursor = json_enter(object); json_next_member(&cursor, &key, &value);)
        if (value.kind != JSON_NULL && text_equal(json_text(key, self->scratch), step->name) &&
            find(self, value, step + 1, style))
            return true;
    return false;
}

static bool find_element(const finder_t *self, json_t array, const path_step_t *step, style_t style) {
    json_cursor_t cursor = json_enter(array);
    json_t element;
    for (int i = 0; json_next_element(&cursor, &element); i++)
        if (i == step->index)
            return find(self, element, step + 1, step[1].kind == STEP_ALL ? STYLE_QUOTED : style);
    return false;
}

static bool find(const finder_t *self, json_t json, const path_step_t *step, style_t style) {
    switch (step->kind) {
    case STEP_NAME:
        return json.kind == JSON_OBJECT && find_member(self, json, step, style);
    case STEP_INDEX:
        return json.kind == JSON_ARRAY && find_element(self, json, step, style);
    case STEP_ALL:
        return json.kind == JSON_ARRAY && find_all(self, json, step, style);
    case STEP_BAD:
        return false;
    case STEP_END:
        break;
    }
    if (style == STYLE_FLAT && json.kind == JSON_ARRAY)
        return find_in_each(self, json, step, style);
    if (style == STYLE_BARE && json_is_string(json))
        buffer_append_text(self->out, json_text(json, self->scratch));
    else
        write_value(self, json);
    return true;
}

bool json_path_bind(expr_t *call, arena_t *arena, expr_error_t *err) {
    return prepared_bind(call, 1, prepare_path, arena, err);
}

value_t json_path_apply(const expr_t *call, const value_t *args, eval_t *eval) {
    const path_step_t *steps = prepared_get(call, args[1], prepare_path, eval);
    finder_t finder = {eval_buffer(eval), &eval->scratch};
    json_t json;
    if (!json_read_loosely(value_as_text(args[0]), &json, eval) || !find(&finder, json, steps, STYLE_BARE))
        return VALUE_NULL;
    return result_text(finder.out, eval);
}
