// The common and combined logs of Apache and nginx:
//
//     ip ident user [time] "request" status bytes "referer" "agent" extra
//
// A client chooses the user, the request, the referer and the agent, so nothing in those may cost the row or pass for
// another field. What makes that possible is that servers escape every quote in them.
#include "operators/formats/line_reader.h"
#include "operators/formats/quoted.h"
#include "runtime/memory.h"
#include "runtime/text/scan.h"

#include <stdlib.h>

typedef enum { TS, IP, USER, METHOD, PATH, PROTOCOL, STATUS, BYTES, REFERER, AGENT, REQUEST, EXTRA, PART_COUNT } part_t;

// Those before `request` are the built-in schema.
static const field_t fields[PART_COUNT] = {
    {"ts", &type_timestamp, false},  {"ip", &type_string, false},      {"user", &type_string, false},
    {"method", &type_string, false}, {"path", &type_string, false},    {"protocol", &type_string, false},
    {"status", &type_int, false},    {"bytes", &type_bigint, false},   {"referer", &type_string, false},
    {"agent", &type_string, false},  {"request", &type_string, false}, {"extra", &type_string, false},
};
static const schema_t all_fields = {.kind = TYPE_STRUCT, .fields = fields, .field_count = PART_COUNT};
static const schema_t own_schema = {.kind = TYPE_STRUCT, .fields = fields, .field_count = REQUEST};

// Of "17/May/2015:10:05:03 +0000".
enum { STAMP_SIZE = 26, SECONDS_AT = 18, SECONDS_END = 20 };

typedef struct {
    size_t index;
    part_t part;
    const field_t *field;
} wanted_part_t;

typedef struct {
    line_reader_t reader;
    char known_stamp[STAMP_SIZE]; // The last that was read in full, and the start of its minute.
    int64_t known_minute;
    size_t column_count;
    wanted_part_t columns[];
} access_decoder_t;

static bool is_word_byte(char byte) {
    return !scan_is_space(byte);
}

static bool is_address_byte(char byte) {
    return scan_is_digit(byte) || byte == '.' || byte == ':' || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'f');
}

static bool is_method_byte(char byte) {
    return scan_is_letter(byte) || byte == '-' || byte == '_';
}

static bool is_all(text_t text, bool (*belongs)(char)) {
    return scan_while(&text, belongs).size && !text.size;
}

static bool is_dash(text_t text) {
    return text.size == 1 && text.data[0] == '-';
}

static bool is_address(text_t word) {
    return is_all(word, is_address_byte) && (memchr(word.data, '.', word.size) || memchr(word.data, ':', word.size));
}

static text_t take_word(text_t *rest) {
    text_t word = scan_while(rest, is_word_byte);
    scan_while(rest, scan_is_space);
    return word;
}

// Besides "ip ident user", it reads a virtual host in front, and a list of forwarded addresses for the ip.
static bool split_client(text_t rest, text_t *parts) {
    text_t ip = take_word(&rest), last = ip;
    while (last.size && last.data[last.size - 1] == ',')
        last = take_word(&rest);
    ip.size -= last.data != ip.data;
    text_t ident = take_word(&rest);
    if (is_address(ident)) {
        ip = ident;
        ident = take_word(&rest);
    }
    parts[IP] = ip;
    parts[USER] = text_equal(rest, TEXT("\"\"")) ? TEXT("") : rest;
    // A user's name may have spaces, or be nothing else. But many words after an ident are some other layout.
    return ip.size && ident.size && (is_dash(ident) || (rest.size && is_all(rest, is_word_byte)));
}

// `*rest` follows the opening quote. Old servers escaped nothing, so only a quote that ends a word closes the field.
static bool take_quoted(text_t *rest, text_t *field_p) {
    for (size_t size = 0; (size += quoted_size(text_after(*rest, size))) < rest->size; size++) {
        if (size + 1 == rest->size || scan_is_space(rest->data[size + 1])) {
            *field_p = scan_take(rest, size);
            scan_take(rest, 1);
            return true;
        }
    }
    return false;
}

static bool is_protocol(text_t word) {
    return scan_while(&word, scan_is_letter).size && scan_char(&word, '/') && word.size && scan_is_digit(word.data[0]);
}

// What is not a request line, such as a TLS handshake, is all path: a rule on paths should see it.
static void split_request(text_t request, text_t *parts) {
    text_t rest = request, method = scan_while(&rest, is_method_byte);
    parts[PATH] = request.size ? request : TEXT("-");
    if (!method.size || !scan_char(&rest, ' '))
        return;
    rest = text_trim(rest);
    const char *space = memrchr(rest.data, ' ', rest.size);
    text_t last = text_after(rest, space ? (size_t)(space + 1 - rest.data) : 0);
    if (space && is_protocol(last)) {
        parts[PROTOCOL] = last;
        rest = text_trim((text_t){rest.data, rest.size - last.size});
    } else if (!rest.size || rest.data[0] != '/') {
        return;
    }
    parts[METHOD] = method;
    parts[PATH] = rest;
}

static const char *split_response(text_t rest, text_t *parts) {
    scan_while(&rest, scan_is_space);
    parts[STATUS] = take_word(&rest);
    parts[BYTES] = take_word(&rest);
    if (!is_dash(parts[STATUS]) && !is_all(parts[STATUS], scan_is_digit))
        return "no status follows the request";
    if (!is_dash(parts[BYTES]) && !is_all(parts[BYTES], scan_is_digit))
        return "no size follows the status";
    for (int part = REFERER; part <= AGENT && scan_char(&rest, '"'); part++) {
        if (!take_quoted(&rest, &parts[part]))
            return "a quote is not closed";
        scan_while(&rest, scan_is_space);
    }
    if (rest.size)
        parts[EXTRA] = text_trim(rest);
    return NULL;
}

// The first `] "`, or NULL. It is nearly always the first bracket, which memchr finds far sooner than memmem.
static const char *find_time_end(text_t line) {
    const char *bracket = memchr(line.data, ']', line.size);
    size_t left = bracket ? line.size - (size_t)(bracket - line.data) : 0;
    if (left < 3)
        return NULL;
    return memcmp(bracket, "] \"", 3) == 0 ? bracket : memmem(bracket, left, "] \"", 3);
}

// NULL, or what is wrong. A part that is absent is left with no data.
static const char *split_line(text_t line, text_t *parts) {
    if (memchr(line.data, '\r', line.size))
        return INPUT_CR_FAULT;
    const char *close = find_time_end(line);
    const char *open = close ? memrchr(line.data, '[', (size_t)(close - line.data)) : NULL;
    if (!open)
        return "it has no [time] with a quoted request after it";
    if (memchr(line.data, '\x1b', (size_t)(open - line.data)))
        return "it has a terminal's colour codes";
    if (!split_client(text_trim((text_t){line.data, (size_t)(open - line.data)}), parts))
        return "what precedes the time is not an address, an identity and a user";
    parts[TS] = (text_t){open + 1, (size_t)(close - open - 1)};
    text_t rest = text_after(line, (size_t)(close + 3 - line.data));
    if (!take_quoted(&rest, &parts[REQUEST]))
        return "a quote is not closed";
    split_request(parts[REQUEST], parts);
    return split_response(rest, parts);
}

// Most stamps differ from the one before only in their seconds.
static bool read_stamp(access_decoder_t *self, text_t stamp, value_t *value_p) {
    converter_t *converter = &self->reader.converter;
    int seconds = 0;
    bool is_usual = stamp.size == STAMP_SIZE && !converter->stamps.rules->pattern && stamp.data[2] == '/' &&
                    stamp.data[11] == ':' && stamp.data[SECONDS_AT - 1] == ':' && stamp.data[SECONDS_END] == ' ' &&
                    scan_digits(&(text_t){stamp.data + SECONDS_AT, 2}, 2, 2, &seconds) && seconds < 60;
    if (is_usual && memcmp(stamp.data, self->known_stamp, SECONDS_AT) == 0 &&
        memcmp(stamp.data + SECONDS_END, self->known_stamp + SECONDS_END, STAMP_SIZE - SECONDS_END) == 0) {
        *value_p = value_integer(self->known_minute + seconds * SECOND);
        return true;
    }
    if (!convert_text(converter, &type_timestamp, stamp, value_p))
        return false;
    if (is_usual) {
        memcpy(self->known_stamp, stamp.data, STAMP_SIZE);
        self->known_minute = value_p->integer - seconds * SECOND;
    }
    return true;
}

static bool read_part(access_decoder_t *self, const wanted_part_t *column, text_t text, bool has_escapes,
                      value_t *value_p) {
    converter_t *converter = &self->reader.converter;
    if (!text.data || is_dash(text)) {
        *value_p = VALUE_NULL;
        return true;
    }
    if (column->part == TS && column->field->type->kind == TYPE_TIMESTAMP)
        return read_stamp(self, text, value_p);
    // The extra fields keep their quotes, and so their escapes.
    text = column->part == EXTRA || !has_escapes ? text : quoted_unescape(text, converter->scratch);
    return convert_text(converter, column->field->type, text, value_p);
}

static decode_status_t read_line(void *decoder, text_t line, decoding_t *decoding) {
    access_decoder_t *self = decoder;
    text_t parts[PART_COUNT] = {0};
    const char *fault = split_line(line, parts);
    if (fault)
        return decoding_fail(decoding, DECODE_BAD, "not a common or combined access log: %s", fault);
    bool has_escapes = memchr(line.data, '\\', line.size);
    for (const wanted_part_t *column = self->columns; column < self->columns + self->column_count; column++)
        if (!read_part(self, column, parts[column->part], has_escapes, &decoding->row[column->index]))
            return convert_explain(&self->reader.converter, column->field->name, decoding);
    return DECODE_ROW;
}

static bool prepare(reading_t *reading, const format_keys_t *keys, const schema_t *declared, arena_t *arena,
                    problems_t *problems) {
    reading->schema = declared ? declared : &own_schema;
    reading->config = stamp_rules_new(keys, NULL, arena, problems);
    bool ok = reading->config;
    for (size_t i = 0; i < reading->schema->field_count; i++) {
        const char *name = reading->schema->fields[i].name;
        if (type_find_field(&all_fields, text_of(name)) < 0)
            ok = problems_error(problems, "schema", PROBLEM_WHOLE, "access_log has no column '%s'; it has %s", name,
                                schema_describe(arena, &all_fields));
    }
    return ok;
}

static void *decoder_new(const reading_t *reading, const bool *wanted) {
    size_t count = reading->schema->field_count;
    access_decoder_t *self = memory_zalloc(1, sizeof *self + count * sizeof(wanted_part_t));
    self->reader = (line_reader_t){.read = read_line, .converter.stamps.rules = reading->config};
    for (size_t i = 0; i < count; i++) {
        const field_t *field = &reading->schema->fields[i];
        if (wanted[i])
            self->columns[self->column_count++] =
                (wanted_part_t){i, (part_t)type_find_field(&all_fields, text_of(field->name)), field};
    }
    return self;
}

const format_t access_log_format = {
    .name = "access_log",
    .help = "The common and combined logs of Apache and nginx.",
    .event_time = "ts",
    .prepare = prepare,
    .decoder_new = decoder_new,
    .decoder_destroy = free,
    LINE_READER_MEMBERS,
};
