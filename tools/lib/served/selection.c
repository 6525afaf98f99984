#include "tools/lib/served/selection.h"

#include "operators/alerts/alert.h"
#include "runtime/text/render.h"
#include "runtime/text/suggest.h"
#include "runtime/text/utf8.h"
#include "tools/lib/served/phrases.h"

enum { MAX_WORDS = 64, QUOTED_BYTES = 200 };

words_t words_unpack(unpacker_t *in, arena_t *arena) {
    words_t words = {.count = unpack_array(in)};
    words.items = ARENA_NEW(arena, text_t, words.count + 1);
    for (size_t i = 0; i < words.count; i++)
        words.items[i] = unpack_bytes(in);
    return words;
}

static const char *quote(request_t *request, text_t word) {
    return phrase_cut(request_arena(request), word, QUOTED_BYTES);
}

static suggestion_t suggestion_for(text_t typed) {
    return (suggestion_t){.typed = utf8_prefix(typed, QUOTED_BYTES)};
}

static const char *hint(request_t *request, const suggestion_t *suggestion, const char *otherwise) {
    return suggestion->nearest ? arena_printf(request_arena(request), "did you mean '%s'?", suggestion->nearest)
                               : otherwise;
}

const field_t *selection_by_field(const plan_node_t *alert, size_t index) {
    const alert_spec_t *spec = alert->config;
    return &alert->inputs[0].from->schema->fields[spec->by.indexes[index]];
}

const plan_node_t *selection_find_alert(request_t *request, text_t name) {
    const plan_t *plan = request_plan(request);
    suggestion_t suggestion = suggestion_for(name);
    buffer_t names = {0};
    const plan_node_t *found = NULL;
    for (size_t i = 0; i < plan->node_count; i++) {
        const plan_node_t *node = plan->nodes[i];
        if (node->op != &alert_operator)
            continue;
        found = text_is(name, node->owner) ? node : found;
        suggestion_offer(&suggestion, node->owner);
        buffer_printf(&names, "%s%s", names.size ? ", " : "it has ", node->owner);
    }
    const char *listed = names.size ? arena_take_string(request_arena(request), &names) : "it has none";
    if (!found)
        request_fail(request, TOCSIN_ERROR_USAGE, "job '%s' has no alert named '%s'; %s", plan->name,
                     quote(request, name), hint(request, &suggestion, listed));
    return found;
}

// Values

// The inverse of render_plain.
static const expr_t *reader_of(const type_t *type, const expr_t *word, arena_t *arena) {
    expr_error_t ignored;
    const expr_t *args[] = {word, expr_literal(arena, &type_string, value_text(text_of(type_name(type, arena))))};
    if (type_is_nested(type))
        return expr_call(arena, "from_json", args, 2, &ignored);
    return type->kind == TYPE_BINARY ? expr_call(arena, "unbase64", args, 1, &ignored)
                                     : expr_cast(arena, word, type, &ignored);
}

static bool read_value(request_t *request, const field_t *field, text_t word, value_t *value) {
    arena_t *arena = request_arena(request);
    *value = VALUE_NULL;
    if (field->type->kind != TYPE_STRING && text_is(word, "null"))
        return true;
    const expr_t *reader = reader_of(field->type, expr_column(arena, 0, &type_string, "word"), arena);
    if (reader && utf8_is_valid(word)) {
        const value_t row = value_text(word);
        eval_t eval = {0};
        eval_begin(&eval, &row, 0);
        value_t read = expr_run(reader, &eval);
        *value = eval.failed ? VALUE_NULL : value_copy(field->type, read, arena);
        eval_free(&eval);
    }
    return !value->null || request_fail(request, TOCSIN_ERROR_USAGE, "%s is of type %s, and '%s' is not", field->name,
                                        type_name(field->type, arena), quote(request, word));
}

// Keys

// Of the `by` columns, and then of the configured labels.
static const char *label_name(const plan_node_t *alert, size_t index) {
    const alert_spec_t *spec = alert->config;
    return index < spec->by.count ? selection_by_field(alert, index)->name : spec->label_names[index - spec->by.count];
}

// Among the first `count`. It gives that count if there is none.
static size_t find_label(const plan_node_t *alert, size_t count, text_t name, suggestion_t *suggestion) {
    for (size_t i = 0; i < count; i++)
        if (text_equal(name, text_of(label_name(alert, i))))
            return i;
    for (size_t i = 0; i < count; i++) {
        if (text_is(name, label_name(alert, i)))
            return i;
        suggestion_offer(suggestion, label_name(alert, i));
    }
    return count;
}

static const char *describe_key(request_t *request, const plan_node_t *alert) {
    const alert_spec_t *spec = alert->config;
    buffer_t text = {0};
    buffer_printf(&text, "alert '%s' %s", alert->owner, spec->by.count ? "is keyed by " : "has no key");
    for (size_t i = 0; i < spec->by.count; i++)
        buffer_printf(&text, "%s%s", i ? ", " : "", label_name(alert, i));
    return arena_take_string(request_arena(request), &text);
}

static bool fail_as_surplus(request_t *request, const plan_node_t *alert, text_t word) {
    return request_fail(request, TOCSIN_ERROR_USAGE, "unexpected value '%s': %s", quote(request, word),
                        describe_key(request, alert));
}

static bool place_by_name(request_t *request, const plan_node_t *alert, const matcher_t *named, text_t *given) {
    size_t count = ((const alert_spec_t *)alert->config)->by.count;
    suggestion_t suggestion = suggestion_for(named->name);
    size_t at = find_label(alert, count, named->name, &suggestion);
    if (at == count)
        return request_fail(request, TOCSIN_ERROR_USAGE, "%s, and not by '%s'; %s", describe_key(request, alert),
                            quote(request, named->name),
                            hint(request, &suggestion, "a value with '=' in it is written column=value"));
    if (given[at].data)
        return request_fail(request, TOCSIN_ERROR_USAGE, "%s is given twice", label_name(alert, at));
    given[at] = named->value;
    return true;
}

// A key has no patterns, so in host=~a the value is "~a".
static bool is_named(text_t word, matcher_t *named) {
    if (!matcher_parse(word, named) || word.data[named->name.size] != '=')
        return false;
    named->value = text_after(word, named->name.size + 1);
    return true;
}

const value_t *selection_read_key(request_t *request, const plan_node_t *alert, words_t words) {
    size_t count = ((const alert_spec_t *)alert->config)->by.count;
    text_t *given = ARENA_NEW(request_arena(request), text_t, count + 1);
    value_t *values = ARENA_NEW(request_arena(request), value_t, count + 1);
    matcher_t named;
    bool ok = true;
    for (size_t i = 0; ok && i < words.count; i++)
        ok = !is_named(words.items[i], &named) || place_by_name(request, alert, &named, given);
    for (size_t i = 0, at = 0; ok && i < words.count; i++) {
        if (is_named(words.items[i], &named))
            continue;
        while (at < count && given[at].data)
            at++;
        ok = at < count || fail_as_surplus(request, alert, words.items[i]);
        given[at] = words.items[i];
    }
    for (size_t i = 0; ok && i < count; i++)
        ok = given[i].data ? read_value(request, selection_by_field(alert, i), given[i], &values[i])
                           : request_fail(request, TOCSIN_ERROR_USAGE, "%s: give a value for %s",
                                          describe_key(request, alert), label_name(alert, i));
    return ok ? values : NULL;
}

// Matchers

typedef struct {
    request_t *request;
    const plan_node_t *named; // Or NULL.
    matchers_t matchers;
    bool *is_known; // For each matcher: some alert has its label.
    suggestion_t *suggestions;
} reading_t;

static bool read_matchers(reading_t *self, words_t words) {
    request_t *request = self->request;
    size_t value_count = 0;
    for (size_t i = 0; i < words.count; i++) {
        matcher_t *matcher = &self->matchers.items[self->matchers.count];
        expr_error_t err;
        if (!matcher_parse(words.items[i], matcher)) {
            if (!self->named) {
                if (!(self->named = selection_find_alert(request, words.items[i])))
                    return false;
                continue;
            }
            if (value_count == ((const alert_spec_t *)self->named->config)->by.count)
                return fail_as_surplus(request, self->named, words.items[i]);
            *matcher = (matcher_t){.name = text_of(label_name(self->named, value_count++)), .value = words.items[i]};
        }
        if (!matcher_prepare(matcher, request_arena(request), &err))
            return request_fail(request, TOCSIN_ERROR_USAGE, "cannot use '%s': %s", quote(request, words.items[i]),
                                err.message);
        self->suggestions[self->matchers.count++] = suggestion_for(matcher->name);
    }
    return true;
}

// So that 1 matches the label 1.0, and a time matches however it is written.
static bool spell_as_label(request_t *request, const field_t *field, matcher_t *matcher) {
    value_t value;
    if (!read_value(request, field, matcher->value, &value))
        return false;
    buffer_t text = {0};
    render_plain(field->type, value, &text);
    matcher->value.size = text.size;
    matcher->value.data = arena_take_string(request_arena(request), &text);
    return true;
}

// Unless it has labels of those names, `alert` and `severity` are settled here, for all of an alert's keys.
static bool accepts_alert(reading_t *self, size_t index, const plan_node_t *alert) {
    const matcher_t *matcher = &self->matchers.items[index];
    const char *value = text_is(matcher->name, "alert")      ? alert->owner
                        : text_is(matcher->name, "severity") ? ((const alert_spec_t *)alert->config)->severity
                                                             : NULL;
    suggestion_offer(&self->suggestions[index], "alert");
    suggestion_offer(&self->suggestions[index], "severity");
    self->is_known[index] |= value != NULL;
    eval_t eval = {0};
    bool accepts = value && matcher_accepts(matcher, text_of(value), &eval);
    eval_free(&eval);
    return accepts;
}

// Leaves the choice with no node if the alert cannot match.
static bool choose(reading_t *self, const plan_node_t *alert, choice_t *choice) {
    const alert_spec_t *spec = alert->config;
    size_t label_count = spec->by.count + spec->label_count;
    arena_t *arena = request_arena(self->request);
    *choice = (choice_t){.node = alert,
                         .matchers.items = ARENA_NEW(arena, matcher_t, self->matchers.count + 1),
                         .severity.items = ARENA_NEW(arena, matcher_t, self->matchers.count + 1)};
    for (size_t i = 0; i < self->matchers.count; i++) {
        matcher_t matcher = self->matchers.items[i];
        size_t at = find_label(alert, label_count, matcher.name, &self->suggestions[i]);
        if (at == label_count) {
            choice->node = accepts_alert(self, i, alert) ? choice->node : NULL;
            if (text_is(matcher.name, "severity"))
                choice->severity.items[choice->severity.count++] = matcher;
            continue;
        }
        self->is_known[i] = true;
        matcher.name = text_of(label_name(alert, at));
        choice->matchers.items[choice->matchers.count++] = matcher;
    }
    for (size_t i = 0; choice->node && i < choice->matchers.count; i++) {
        matcher_t *matcher = &choice->matchers.items[i];
        size_t at = find_label(alert, spec->by.count, matcher->name, &(suggestion_t){.typed = TEXT("")});
        if (at < spec->by.count && !matcher->pattern &&
            !spell_as_label(self->request, selection_by_field(alert, at), matcher))
            return false;
    }
    return true;
}

static bool fail_as_empty(const reading_t *self) {
    request_t *request = self->request;
    const char *job = request_plan(request)->name;
    for (size_t i = 0; i < self->matchers.count; i++) {
        const matcher_t *matcher = &self->matchers.items[i];
        if (!self->is_known[i])
            return request_fail(
                request, TOCSIN_ERROR_USAGE, "%s '%s' has no label '%s'; %s", self->named ? "alert" : "job",
                self->named ? self->named->owner : job, quote(request, matcher->name),
                hint(request, &self->suggestions[i], "there are the `by` columns, `labels`, alert and severity"));
        if (matcher->kind == MATCH_EQUAL && text_is(matcher->name, "alert") &&
            !selection_find_alert(request, matcher->value))
            return false;
    }
    return request_fail(request, TOCSIN_ERROR_USAGE, "no alert of job '%s' can match all of those", job);
}

bool selection_read(request_t *request, words_t words, selection_t *selection) {
    if (words.count > MAX_WORDS)
        return request_fail(request, TOCSIN_ERROR_USAGE, "give at most %d matchers", MAX_WORDS);
    arena_t *arena = request_arena(request);
    const plan_t *plan = request_plan(request);
    reading_t self = {.request = request,
                      .matchers.items = ARENA_NEW(arena, matcher_t, words.count + 1),
                      .is_known = ARENA_NEW(arena, bool, words.count + 1),
                      .suggestions = ARENA_NEW(arena, suggestion_t, words.count + 1)};
    if (!read_matchers(&self, words))
        return false;
    *selection = (selection_t){ARENA_NEW(arena, choice_t, plan->node_count), 0};
    for (size_t i = 0; i < plan->node_count; i++) {
        const plan_node_t *node = plan->nodes[i];
        if (node->op != &alert_operator || (self.named && node != self.named))
            continue;
        if (!choose(&self, node, &selection->items[selection->count]))
            return false;
        selection->count += selection->items[selection->count].node != NULL;
    }
    return selection->count || !words.count || fail_as_empty(&self);
}
