// A pattern that is plain text, with or without a % at either end, is a comparison or a search, and one with more
// of them is a search for each piece in turn. One with a _ is an automaton whose states all advance at once, one bit
// each, so no pattern makes it read a byte twice.
#include "operators/expr/strings/like.h"

#include "operators/expr/strings/letter_case.h"
#include "operators/expr/strings/prepared.h"
#include "runtime/text/utf8.h"

// The longest pattern bounds the work for each byte of text.
enum { MOST_STEPS = 4095, MOST_WORDS = (MOST_STEPS + 1) / 64 };
// A call's `index` is its escape character, with this bit for ILIKE.
enum { IGNORES_CASE = 1 << 24 };
// A step is one of these or a byte.
enum { ANY_CHARACTER = 256, ANY_TEXT };

typedef struct like like_t;

// In the automaton, bit i stands for having matched i steps other than %.
struct like {
    bool (*matches)(const like_t *self, text_t text);
    text_t plain;
    text_t *pieces; // Between the % signs, so the first and the last may be empty.
    size_t piece_count;
    size_t words, last_state;
    uint64_t *entered_by; // For each byte, the states that it leads into.
    uint64_t *kept[2];    // The states that outlast the first byte of a character, and a later one.
};

static bool is_equal(const like_t *self, text_t text) {
    return bytes_equal(text, self->plain);
}

static bool has_prefix(const like_t *self, text_t text) {
    return text_starts_with(text, self->plain);
}

static bool has_suffix(const like_t *self, text_t text) {
    return text_ends_with(text, self->plain);
}

static bool has_part(const like_t *self, text_t text) {
    return text_find(text, self->plain, 0) != TEXT_NOT_FOUND;
}

static bool has_pieces(const like_t *self, text_t text) {
    const text_t *first = self->pieces, *last = first + self->piece_count - 1;
    if (text.size < first->size + last->size || !text_starts_with(text, *first) || !text_ends_with(text, *last))
        return false;
    text.size -= last->size;
    size_t at = first->size;
    for (const text_t *piece = first + 1; piece < last; piece++) {
        if ((at = text_find(text, *piece, at)) == TEXT_NOT_FOUND)
            return false;
        at += piece->size;
    }
    return true;
}

static bool run_automaton(const like_t *self, text_t text) {
    uint64_t states[MOST_WORDS];
    memset(states, 0, self->words * sizeof *states);
    uint64_t alive = states[0] = 1;
    for (size_t at = 0; alive && at < text.size; at++) {
        const uint64_t *entered = self->entered_by + self->words * (unsigned char)text.data[at];
        const uint64_t *kept = self->kept[byte_continues(text.data[at])];
        uint64_t carry = alive = 0;
        for (size_t i = 0; i < self->words; i++) {
            uint64_t before = states[i];
            alive |= states[i] = ((before << 1 | carry) & entered[i]) | (before & kept[i]);
            carry = before >> 63;
        }
    }
    return states[self->last_state / 64] >> self->last_state % 64 & 1;
}

// The same where the states fit one word.
static bool run_small_automaton(const like_t *self, text_t text) {
    const uint64_t kept[] = {*self->kept[0], *self->kept[1]};
    uint64_t states = 1;
    for (size_t at = 0; states && at < text.size; at++) {
        char byte = text.data[at];
        states = (states << 1 & self->entered_by[(unsigned char)byte]) | (states & kept[byte_continues(byte)]);
    }
    return states >> self->last_state & 1;
}

static void add_state(uint64_t *states, size_t state) {
    states[state / 64] |= UINT64_C(1) << state % 64;
}

static void build_automaton(like_t *self, const uint16_t *steps, size_t count, arena_t *arena) {
    self->words = count / 64 + 1;
    self->matches = self->words == 1 ? run_small_automaton : run_automaton;
    self->entered_by = ARENA_NEW(arena, uint64_t, 256 * self->words);
    self->kept[0] = ARENA_NEW(arena, uint64_t, self->words);
    self->kept[1] = ARENA_NEW(arena, uint64_t, self->words);
    for (size_t i = 0; i < count; i++) {
        self->last_state += steps[i] != ANY_TEXT;
        if (steps[i] < ANY_CHARACTER) {
            add_state(self->entered_by + self->words * steps[i], self->last_state);
            continue;
        }
        add_state(self->kept[1], self->last_state);
        if (steps[i] == ANY_TEXT)
            add_state(self->kept[0], self->last_state);
        for (size_t byte = 0; steps[i] == ANY_CHARACTER && byte < 256; byte++)
            if (!byte_continues((char)byte))
                add_state(self->entered_by + self->words * byte, self->last_state);
    }
}

static bool build_plain(like_t *self, const uint16_t *steps, size_t count, arena_t *arena) {
    bool open_start = count && steps[0] == ANY_TEXT;
    bool open_end = count > 1 && steps[count - 1] == ANY_TEXT;
    size_t size = count - open_start - open_end;
    char *plain = arena_alloc(arena, size);
    for (size_t i = 0; i < size; i++) {
        if (steps[open_start + i] >= ANY_CHARACTER)
            return false;
        plain[i] = (char)steps[open_start + i];
    }
    self->plain = (text_t){plain, size};
    self->matches = open_start ? (open_end ? has_part : has_suffix) : (open_end ? has_prefix : is_equal);
    return true;
}

// For a pattern that is not plain, which therefore has a % unless it has a _.
static bool build_pieces(like_t *self, const uint16_t *steps, size_t count, arena_t *arena) {
    char *bytes = arena_alloc(arena, count);
    text_t *piece = self->pieces = ARENA_NEW(arena, text_t, count + 1);
    piece->data = bytes;
    for (size_t i = 0; i < count; i++) {
        if (steps[i] == ANY_CHARACTER)
            return false;
        if (steps[i] == ANY_TEXT) {
            (++piece)->data = bytes;
        } else {
            *bytes++ = (char)steps[i];
            piece->size++;
        }
    }
    self->piece_count = (size_t)(piece + 1 - self->pieces);
    self->matches = has_pieces;
    return true;
}

// False if the escape character comes before something that needs none.
static bool read_steps(text_t source, uint32_t escape, uint16_t *steps, size_t *count_p) {
    size_t count = 0;
    for (size_t at = 0; at < source.size;) {
        size_t start = at;
        uint32_t character = utf8_next(source, &at);
        bool escaped = character == escape;
        if (escaped) {
            if ((start = at) == source.size)
                return false;
            character = utf8_next(source, &at);
            if (character != escape && character != '%' && character != '_')
                return false;
        }
        if (escaped || (character != '%' && character != '_'))
            while (start < at)
                steps[count++] = (unsigned char)source.data[start++];
        else if (character == '_' || !count || steps[count - 1] != ANY_TEXT)
            steps[count++] = character == '_' ? ANY_CHARACTER : ANY_TEXT;
    }
    *count_p = count;
    return true;
}

static const void *prepare_like(text_t source, int option, arena_t *arena, tocsin_error_t *err) {
    buffer_t lower = {0};
    if (option & IGNORES_CASE) {
        letter_case_write_lower(source, &lower);
        source = buffer_text(&lower);
    }
    uint16_t *steps = ARENA_NEW(arena, uint16_t, source.size);
    size_t count = 0;
    bool valid = read_steps(source, (uint32_t)(option & ~IGNORES_CASE), steps, &count);
    buffer_free(&lower);
    if (!valid)
        return prepared_refuse(err, "the escape character must come before %%, _ or itself");
    like_t *self = ARENA_NEW(arena, like_t, 1);
    if (build_plain(self, steps, count, arena))
        return self;
    if (count > MOST_STEPS)
        return prepared_refuse(err, "a pattern with wildcards inside it is limited to %d bytes", MOST_STEPS);
    if (!build_pieces(self, steps, count, arena))
        build_automaton(self, steps, count, arena);
    return self;
}

static value_t run_with_literal(const expr_t *call, eval_t *eval) {
    const like_t *self = call->data;
    value_t text = expr_run(call->args[0], eval);
    return text.null ? VALUE_NULL : value_integer(self->matches(self, value_as_text(text)));
}

bool like_bind(expr_t *call, arena_t *arena, expr_error_t *err) {
    call->index = '\\';
    if (call->arg_count > 2) {
        const expr_t *escape = call->args[2];
        if (escape->kind != EXPR_LITERAL || escape->literal.null || utf8_length(value_as_text(escape->literal)) != 1)
            return expr_refuse(err, 2, "the escape of %s must be a literal of one character", call->function->name);
        size_t at = 0;
        call->index = (int)utf8_next(value_as_text(escape->literal), &at);
    }
    if (expr_is_call(call, "ilike"))
        call->index |= IGNORES_CASE;
    if (!prepared_bind(call, 1, prepare_like, arena, err))
        return false;
    call->never_fails = call->data != NULL;
    if (call->data && !(call->index & IGNORES_CASE))
        call->run = run_with_literal;
    return true;
}

value_t like_apply(const expr_t *call, const value_t *args, eval_t *eval) {
    const like_t *self = prepared_get(call, args[1], prepare_like, eval);
    if (!self)
        return VALUE_NULL;
    text_t text = value_as_text(args[0]);
    if (call->index & IGNORES_CASE) {
        buffer_t *lower = eval_buffer(eval);
        letter_case_write_lower(text, lower);
        text = buffer_text(lower);
    }
    return value_integer(self->matches(self, text));
}
