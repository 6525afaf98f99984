#include "tools/lib/served/phrases.h"

#include "runtime/text/render.h"
#include "runtime/text/utf8.h"
#include "runtime/time/timestamp.h"

#include <ctype.h>

enum { LABEL_BYTES = 200 };

void phrase_send(request_t *request, buffer_t *answer) {
    request_send(request, buffer_text(answer));
    buffer_free(answer);
}

void phrase_line(buffer_t *out, const char *format, ...) {
    buffer_t line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    utf8_write_printable(buffer_text(&line), out);
    buffer_append_char(out, '\n');
    buffer_free(&line);
}

const char *phrase_time(arena_t *arena, int64_t time) {
    buffer_t text = {0};
    if (time == TIME_MIN || time == TIME_NEVER)
        return "an unknown time";
    timestamp_write_rfc3339(time, &text);
    return arena_take_string(arena, &text);
}

const char *phrase_cut(arena_t *arena, text_t text, size_t bytes) {
    buffer_t cut = {0};
    utf8_write_printable(utf8_prefix(text, bytes), &cut);
    buffer_append_string(&cut, text.size > bytes ? "..." : "");
    return arena_take_string(arena, &cut);
}

void phrase_word(text_t word, buffer_t *out) {
    bool is_plain = word.size > 0;
    for (size_t i = 0; i < word.size; i++)
        is_plain &= isalnum((unsigned char)word.data[i]) || (word.data[i] && strchr("_./:@+,=-", word.data[i]));
    buffer_append_string(out, is_plain ? "" : "'");
    for (size_t i = 0; i < word.size; i++)
        buffer_append_text(out, word.data[i] == '\'' ? TEXT("'\\''") : (text_t){word.data + i, 1});
    buffer_append_string(out, is_plain ? "" : "'");
}

const char *phrase_labels(arena_t *arena, value_t labels, size_t count) {
    buffer_t text = {0};
    for (size_t i = 0; i < count && 2 * i < labels.size; i++) {
        buffer_printf(&text, "%s%.*s=", i ? " " : "", TEXT_ARGS(value_as_text(labels.items[2 * i])));
        phrase_word(text_of(phrase_cut(arena, value_as_text(labels.items[2 * i + 1]), LABEL_BYTES)), &text);
    }
    return arena_take_string(arena, &text);
}

static void begin_member(buffer_t *out, const char *name) {
    if (out->size && !strchr("{[", out->data[out->size - 1]))
        buffer_append_char(out, ',');
    if (name) {
        render_json_string(text_of(name), out);
        buffer_append_char(out, ':');
    }
}

void member_value(buffer_t *out, const char *name, const type_t *type, value_t value) {
    begin_member(out, name);
    render_json(type, value, out);
}

void member_open(buffer_t *out, const char *name, char bracket) {
    begin_member(out, name);
    buffer_append_char(out, bracket);
}

void member_integer(buffer_t *out, const char *name, int64_t integer) {
    member_value(out, name, &type_bigint, value_integer(integer));
}

void member_bool(buffer_t *out, const char *name, bool truth) {
    member_value(out, name, &type_boolean, value_integer(truth));
}

void member_text(buffer_t *out, const char *name, text_t text) {
    member_value(out, name, &type_string, text.size ? value_text(text) : VALUE_NULL);
}

void member_time(buffer_t *out, const char *name, int64_t time) {
    member_value(out, name, &type_timestamp, time == TIME_MIN || time == TIME_NEVER ? VALUE_NULL : value_integer(time));
}
