#include "operators/alerts/matchers.h"

#include "runtime/text/utf8.h"

#include <ctype.h>
#include <stdio.h>

static const char *const signs[MATCH_KINDS] = {"=", "!=", "=~", "!~"};

static bool is_in_name(unsigned char byte) {
    return isalnum(byte) || byte >= 0x80 || byte == '_' || byte == '-' || byte == '.' || byte == ' ';
}

bool matcher_parse(text_t word, matcher_t *matcher) {
    size_t size = 0;
    while (size < word.size && is_in_name((unsigned char)word.data[size]))
        size++;
    text_t rest = text_after(word, size);
    // Backwards, so that "=~" is tried before "=".
    for (int kind = MATCH_KINDS; size && kind-- > 0;) {
        text_t sign = text_of(signs[kind]);
        if (rest.size >= sign.size && text_equal((text_t){rest.data, sign.size}, sign)) {
            *matcher = (matcher_t){{word.data, size}, (match_kind_t)kind, text_after(rest, sign.size), NULL};
            return true;
        }
    }
    return false;
}

static const expr_t *compile(text_t pattern, arena_t *arena, expr_error_t *err) {
    const expr_t *args[] = {expr_column(arena, 0, &type_string, "label"),
                            expr_literal(arena, &type_string, value_text(pattern))};
    return expr_call(arena, "rlike", args, 2, err);
}

bool matcher_prepare(matcher_t *self, arena_t *arena, expr_error_t *err) {
    if (!utf8_is_valid(self->value)) {
        snprintf(err->message, sizeof err->message, "it is not UTF-8");
        return false;
    }
    if (self->kind < MATCH_PATTERN)
        return true;
    // Alone first, so that a stray bracket cannot pair with those that anchor it.
    if (compile(self->value, arena, err))
        self->pattern = compile(text_of(arena_printf(arena, "\\A(?s:%.*s)\\z", TEXT_ARGS(self->value))), arena, err);
    return self->pattern != NULL;
}

bool matcher_accepts(const matcher_t *self, text_t value, eval_t *eval) {
    if (!self->pattern)
        return text_equal(value, self->value) == (self->kind == MATCH_EQUAL);
    const value_t label = value_text(value);
    eval_begin(eval, &label, 0);
    bool matches = value_is_true(expr_run(self->pattern, eval));
    eval->row = NULL;
    return !eval->failed && matches == (self->kind == MATCH_PATTERN);
}

bool matchers_accept(matchers_t self, value_t labels, eval_t *eval) {
    for (size_t i = 0; i < self.count; i++) {
        size_t at = 0;
        while (at < labels.size && !text_equal(value_as_text(labels.items[at]), self.items[i].name))
            at += 2;
        if (at >= labels.size || !matcher_accepts(&self.items[i], value_as_text(labels.items[at + 1]), eval))
            return false;
    }
    return true;
}

void matchers_pack(matchers_t self, buffer_t *out) {
    pack_array(out, self.count);
    for (size_t i = 0; i < self.count; i++) {
        pack_string(out, self.items[i].name);
        pack_integer(out, self.items[i].kind);
        pack_string(out, self.items[i].value);
    }
}

matchers_t matchers_unpack(unpacker_t *in, arena_t *arena) {
    matchers_t self = {.count = unpack_array(in)};
    self.items = ARENA_NEW(arena, matcher_t, self.count + 1);
    for (size_t i = 0; i < self.count && !in->failed; i++) {
        matcher_t *matcher = &self.items[i];
        expr_error_t ignored;
        matcher->name = unpack_string(in);
        uint64_t kind = (uint64_t)unpack_integer(in);
        matcher->kind = (match_kind_t)(kind % MATCH_KINDS);
        matcher->value = unpack_string(in);
        in->failed |= kind >= MATCH_KINDS || !matcher_prepare(matcher, arena, &ignored);
    }
    return self;
}
