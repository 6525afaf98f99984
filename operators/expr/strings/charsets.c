// Between strings and the bytes of a character set.
#include "operators/expr/strings/encodings.h"
#include "operators/expr/strings/prepared.h"
#include "runtime/memory.h"
#include "runtime/text/utf8.h"

enum { BYTE_ORDER_MARK = 0xFEFF, LAST_CHARACTER = 0x10FFFF };
enum { HIGH_SURROGATES = 0xD800, LOW_SURROGATES = 0xDC00, AFTER_SURROGATES = 0xE000, FIRST_PAIRED = 0x10000 };

typedef struct {
    const char *name;
    size_t unit; // Bytes in a code unit, or 0 for UTF-8.
    uint32_t last_character;
    bool little_endian, reads_mark, writes_mark;
} charset_t;

static const charset_t charsets[] = {
    {.name = "UTF-8"},
    {"US-ASCII", 1, .last_character = 0x7F},
    {"ISO-8859-1", 1, .last_character = 0xFF},
    {"UTF-16", 2, LAST_CHARACTER, .reads_mark = true, .writes_mark = true},
    {"UTF-16BE", 2, LAST_CHARACTER, .little_endian = false},
    {"UTF-16LE", 2, LAST_CHARACTER, .little_endian = true},
    {"UTF-32", 4, LAST_CHARACTER, .reads_mark = true},
};

static const void *prepare_charset(text_t source, int option, arena_t *arena, tocsin_error_t *err) {
    (void)option, (void)arena;
    for (size_t i = 0; i < COUNT_OF(charsets); i++)
        if (text_is(source, charsets[i].name))
            return &charsets[i];
    return prepared_refuse(err,
                           "the character set is UTF-8, US-ASCII, ISO-8859-1, UTF-16, UTF-16BE, UTF-16LE or UTF-32");
}

bool charset_bind(expr_t *call, arena_t *arena, expr_error_t *err) {
    return prepared_bind(call, 1, prepare_charset, arena, err);
}

static void write_unit(const charset_t *self, uint32_t unit, buffer_t *out) {
    for (size_t i = 0; i < self->unit; i++)
        buffer_append_char(out, (char)(unit >> 8 * (self->little_endian ? i : self->unit - 1 - i)));
}

value_t charset_encode(const expr_t *call, const value_t *args, eval_t *eval) {
    const charset_t *self = prepared_get(call, args[1], prepare_charset, eval);
    if (!self || !self->unit)
        return self ? args[0] : VALUE_NULL;
    buffer_t *out = eval_buffer(eval);
    if (self->writes_mark && args[0].size)
        write_unit(self, BYTE_ORDER_MARK, out);
    for (size_t at = 0; at < args[0].size && result_fits(out);) {
        uint32_t character = utf8_next(value_as_text(args[0]), &at);
        if (character > self->last_character)
            return eval_fail(eval, "encode: %s has no U+%04X", self->name, (unsigned)character);
        if (self->unit == 2 && character >= FIRST_PAIRED) {
            write_unit(self, HIGH_SURROGATES + ((character - FIRST_PAIRED) >> 10), out);
            character = LOW_SURROGATES + (character & 0x3FF);
        }
        write_unit(self, character, out);
    }
    return result_text(out, eval);
}

// UINT32_MAX if the bytes end too soon.
static uint32_t read_unit(const charset_t *self, text_t bytes, size_t *at_p) {
    if (bytes.size - *at_p < self->unit)
        return UINT32_MAX;
    uint32_t unit = 0;
    for (size_t i = 0; i < self->unit; i++)
        unit |= (uint32_t)(unsigned char)bytes.data[(*at_p)++] << 8 * (self->little_endian ? i : self->unit - 1 - i);
    return unit;
}

// Sets the byte order if the bytes start with a mark, and returns the size of that.
static size_t read_mark(charset_t *self, text_t bytes) {
    for (int little_endian = 1; self->reads_mark && little_endian >= 0; little_endian--) {
        size_t at = 0;
        self->little_endian = little_endian;
        if (read_unit(self, bytes, &at) == BYTE_ORDER_MARK)
            return at;
    }
    return 0;
}

static bool write_decoded(charset_t self, text_t bytes, buffer_t *out) {
    for (size_t at = read_mark(&self, bytes); at < bytes.size && result_fits(out);) {
        uint32_t character = read_unit(&self, bytes, &at);
        if (character >= HIGH_SURROGATES && character < AFTER_SURROGATES) {
            uint32_t low = read_unit(&self, bytes, &at);
            if (self.unit != 2 || character >= LOW_SURROGATES || low < LOW_SURROGATES || low >= AFTER_SURROGATES)
                return false;
            character = FIRST_PAIRED + ((character - HIGH_SURROGATES) << 10 | (low - LOW_SURROGATES));
        }
        if (character > self.last_character)
            return false;
        utf8_write(character, out);
    }
    return true;
}

value_t charset_decode(const expr_t *call, const value_t *args, eval_t *eval) {
    const charset_t *self = prepared_get(call, args[1], prepare_charset, eval);
    if (!self)
        return VALUE_NULL;
    buffer_t *out = eval_buffer(eval);
    if (self->unit ? !write_decoded(*self, value_as_text(args[0]), out) : !utf8_is_valid(value_as_text(args[0])))
        return eval_fail(eval, "decode: %s is not %s", eval_quote(eval, &type_binary, args[0]), self->name);
    return self->unit ? result_text(out, eval) : args[0];
}

value_t charset_is_utf8(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return value_integer(utf8_is_valid(value_as_text(args[0])));
}

value_t charset_make_utf8(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    buffer_t *out = eval_buffer(eval);
    utf8_write_repaired(value_as_text(args[0]), out);
    return result_text(out, eval);
}

value_t charset_validate_utf8(const expr_t *call, const value_t *args, eval_t *eval) {
    if (utf8_is_valid(value_as_text(args[0])))
        return args[0];
    if (call_is_lenient(call))
        return VALUE_NULL;
    return eval_fail(eval, "validate_utf8: %s is not UTF-8", eval_quote(eval, &type_binary, args[0]));
}
