#include "tools/lib/view.h"

#include "operators/sinks/readable.h"
#include "runtime/text/render.h"
#include "runtime/text/suggest.h"
#include "runtime/text/utf8.h"

// A condition is compiled on the control actor, which other commands wait for.
enum { WHERE_MAX = 16 * 1024 };

void view_request_pack(const view_request_t *self, buffer_t *out) {
    pack_string(out, text_of(self->node));
    if (self->where)
        pack_string(out, text_of(self->where));
    else
        pack_nil(out);
    pack_integer(out, self->limit);
    pack_integer(out, self->style);
}

static const char *unpack_name(unpacker_t *in, arena_t *arena) {
    text_t text = unpack_string(in);
    const char *copy = arena_string(arena, text);
    in->failed |= strlen(copy) != text.size;
    return copy;
}

bool view_request_unpack(view_request_t *self, unpacker_t *in, arena_t *arena) {
    self->node = unpack_name(in, arena);
    self->where = unpack_nil(in) ? NULL : unpack_name(in, arena);
    self->limit = unpack_integer(in);
    int64_t style = unpack_integer(in);
    in->failed |= self->limit < 0 || style < VIEW_JSON || style > VIEW_IN_COLOUR;
    self->style = in->failed ? VIEW_JSON : (view_style_t)style;
    return !in->failed;
}

const node_t *view_find_node(const topology_t *topology, const char *name, tocsin_error_t *err) {
    const node_t *node = nodes_find(topology, name);
    if (node)
        return node;
    suggestion_t suggestion = {.typed = utf8_prefix(text_of(name), (size_t)2 * NODE_MAX_NAME)};
    for (size_t i = 0; i < topology->node_count; i++)
        suggestion_offer(&suggestion, topology->nodes[i]->name);
    for (const char *const *builtin = builtin_stream_names; *builtin; builtin++)
        suggestion_offer(&suggestion, *builtin);
    buffer_t hint = {0};
    if (suggestion.nearest)
        buffer_printf(&hint, "; did you mean '%s'?", suggestion.nearest);
    for (size_t i = 0; !suggestion.nearest && i < topology->node_count; i++)
        buffer_printf(&hint, "%s%s", i ? ", " : "; it has: ", topology->nodes[i]->name);
    tocsin_error_set(err, TOCSIN_ERROR_USAGE, "job '%s' has no node named '%.*s'%s", topology->plan->name,
                     TEXT_ARGS(suggestion.typed), buffer_string(&hint));
    buffer_free(&hint);
    return NULL;
}

typedef struct {
    problems_t problems;
    tocsin_error_t *err;
    bool has_error;
} first_problem_t;

static void keep_first(problems_t *problems, bool is_error, const char *key, size_t offset, const char *message) {
    (void)key;
    first_problem_t *self = (first_problem_t *)problems;
    if (!is_error || self->has_error)
        return;
    self->has_error = true;
    tocsin_error_set(self->err, TOCSIN_ERROR_USAGE, "--where:%zu: %s", offset == PROBLEM_WHOLE ? 1 : offset + 1,
                     message);
}

bool view_compile(view_t *self, arena_t *arena, tocsin_error_t *err) {
    const char *where = self->request->where;
    if (!where)
        return true;
    if (strlen(where) > WHERE_MAX || !utf8_is_valid(text_of(where)))
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "--where takes up to 16 KiB of valid UTF-8");
    first_problem_t first = {{keep_first}, err, false};
    self->where = sql_expression(arena, self->extensions, arena_string(arena, text_of(where)), self->schema,
                                 &type_boolean, &first.problems, "--where");
    return self->where != NULL;
}

void viewer_free(viewer_t *self) {
    eval_free(&self->eval);
    buffer_free(&self->line);
}

void viewer_note(viewer_t *self, const char *format, ...) {
    self->line.size = 0;
    buffer_append_char(&self->line, VIEW_NOTE);
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&self->line, format, arguments);
    va_end(arguments);
    self->send(self->owner, buffer_text(&self->line));
}

void viewer_complain(viewer_t *self, view_t *view, view_fault_t fault, const char *why) {
    static const char *const effects[] = {
        [VIEW_WHERE_FAILS] = "rows are left out where --where fails",
        [VIEW_ROW_FAILS] = "rows are left out that cannot be worked out",
        [VIEW_COLUMN_FAILS] = "a column is shown as NULL where it fails",
    };
    if (!atomic_load(&view->has_complained[fault]) && !atomic_exchange(&view->has_complained[fault], true))
        viewer_note(self, "warning: %s: %s", effects[fault], why);
}

void viewer_show(viewer_t *self, view_t *view, const schema_t *schema, const value_t *row) {
    const view_request_t *request = view->request;
    if (request->limit && atomic_fetch_add(&view->taken, 1) >= request->limit)
        return;
    self->line.size = 0;
    if (request->style == VIEW_JSON) {
        render_json_row(schema, row, &self->line);
    } else {
        (view->is_alerts ? readable_alert : readable_row)(schema, row, request->style == VIEW_IN_COLOUR, &self->line);
        self->line.size--;
    }
    self->send(self->owner, buffer_text(&self->line));
}
