#include "operators/formats/input.h"
#include "operators/formats/syslog/line.h"
#include "operators/formats/words.h"
#include "runtime/memory.h"

#include <stdlib.h>

typedef enum { TS, HOST, APP, PID, FACILITY, SEVERITY, MESSAGE, REPEATS, DATA, MSGID, PART_COUNT } part_t;

static const type_t data_type = {.kind = TYPE_MAP, .key = &type_string, .element = &type_string};

// All but the last are the built-in schema.
static const field_t parts[PART_COUNT] = {
    {"ts", &type_timestamp, false},   {"host", &type_string, false},     {"app", &type_string, false},
    {"pid", &type_int, false},        {"facility", &type_string, false}, {"severity", &type_string, false},
    {"message", &type_string, false}, {"repeats", &type_int, false},     {"data", &data_type, false},
    {"msgid", &type_string, false},
};
static const schema_t all_parts = {.kind = TYPE_STRUCT, .fields = parts, .field_count = PART_COUNT};
static const schema_t own_schema = {.kind = TYPE_STRUCT, .fields = parts, .field_count = MSGID};

static const char *const facilities[] = {"kern",   "user",   "mail",   "daemon", "auth",     "syslog",
                                         "lpr",    "news",   "uucp",   "cron",   "authpriv", "ftp",
                                         "ntp",    "audit",  "alert",  "clock",  "local0",   "local1",
                                         "local2", "local3", "local4", "local5", "local6",   "local7"};
static const char *const severities[] = {"emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"};

typedef struct {
    int index; // Or -1 if it is not wanted.
    bool is_text;
} column_t;

typedef struct {
    syslog_parser_t parser;
    bool is_open;
    bool has_frames;     // A record has had a length, or ended with NUL.
    bool is_skipping;    // Inside a record that is too large,
    size_t skipped_left; // of which this much is left if it has a length.
    bool ends_at_nul;    // Or else, whether NUL ends it.
    column_t columns[PART_COUNT];
} syslog_decoder_t;

static bool check_column(const field_t *field, arena_t *arena, problems_t *problems) {
    int part = type_find_field(&all_parts, text_of(field->name));
    if (part < 0)
        return problems_error(problems, "schema", PROBLEM_WHOLE,
                              "syslog has no column '%s'; it has ts, host, app, pid, facility, severity, message, "
                              "repeats, data and msgid",
                              field->name);
    type_kind_t kind = field->type->kind;
    bool is_either = part == PID || part == FACILITY || part == SEVERITY;
    if (type_equal(field->type, parts[part].type) || (is_either && kind == TYPE_STRING) ||
        ((is_either || part == REPEATS) && (kind == TYPE_INT || kind == TYPE_BIGINT)))
        return true;
    return problems_error(problems, "schema", PROBLEM_WHOLE, "syslog's column '%s' is %s", field->name,
                          is_either ? "INT or STRING" : type_name(parts[part].type, arena));
}

static bool prepare(reading_t *reading, const format_keys_t *keys, const schema_t *declared, arena_t *arena,
                    problems_t *problems) {
    reading->schema = declared ? declared : &own_schema;
    reading->config = stamp_rules_new(keys, keys->timezone ? NULL : zone_local(arena), arena, problems);
    bool ok = reading->config;
    for (size_t i = 0; declared && i < declared->field_count; i++)
        ok = check_column(&declared->fields[i], arena, problems) && ok;
    return ok;
}

static void *decoder_new(const reading_t *reading, const bool *wanted) {
    const schema_t *schema = reading->schema;
    syslog_decoder_t *self = memory_zalloc(1, sizeof *self);
    self->parser.stamps.rules = reading->config;
    for (size_t part = 0; part < PART_COUNT; part++)
        self->columns[part].index = -1;
    for (size_t i = 0; i < schema->field_count; i++) {
        part_t part = (part_t)type_find_field(&all_parts, text_of(schema->fields[i].name));
        if (wanted[i])
            self->columns[part] = (column_t){(int)i, schema->fields[i].type->kind == TYPE_STRING};
    }
    return self;
}

// `scratch` is NULL where the whole record is ASCII.
static inline value_t text_value(text_t text, arena_t *scratch) {
    if (!text.data)
        return VALUE_NULL;
    return value_text(scratch ? input_as_utf8(text, scratch) : text);
}

static value_t pid_value(text_t pid) {
    if (!pid.size || pid.size > 10 || digits_end(pid.data, pid.data + pid.size) != pid.data + pid.size)
        return VALUE_NULL;
    int64_t number = digits_to_number(pid.data, pid.size);
    return number <= INT32_MAX ? value_integer(number) : VALUE_NULL;
}

static value_t priority_value(const column_t *columns, part_t part, int priority) {
    if (priority < 0)
        return VALUE_NULL;
    int code = part == FACILITY ? priority / 8 : priority % 8;
    if (!columns[part].is_text)
        return value_integer(code);
    return value_text(text_of(part == FACILITY ? facilities[code] : severities[code]));
}

// Tests in a row cost far less than a loop that switches on each column's part.
static inline void fill_row(const column_t *columns, const syslog_line_t *line, bool is_ascii, decoding_t *decoding) {
    arena_t *scratch = is_ascii ? NULL : decoding->scratch;
    value_t *row = decoding->row;
    if (columns[TS].index >= 0)
        row[columns[TS].index] = value_integer(line->time);
    if (columns[HOST].index >= 0)
        row[columns[HOST].index] = text_value(line->host, scratch);
    if (columns[APP].index >= 0)
        row[columns[APP].index] = text_value(line->app, scratch);
    if (columns[PID].index >= 0)
        row[columns[PID].index] = columns[PID].is_text ? text_value(line->pid, scratch) : pid_value(line->pid);
    if (columns[FACILITY].index >= 0)
        row[columns[FACILITY].index] = priority_value(columns, FACILITY, line->priority);
    if (columns[SEVERITY].index >= 0)
        row[columns[SEVERITY].index] = priority_value(columns, SEVERITY, line->priority);
    if (columns[MESSAGE].index >= 0)
        row[columns[MESSAGE].index] = text_value(line->message, scratch);
    if (columns[REPEATS].index >= 0)
        row[columns[REPEATS].index] = value_integer(line->repeats);
    if (columns[DATA].index >= 0)
        row[columns[DATA].index] =
            line->structured.data ? syslog_read_structured(line->structured, decoding->scratch) : VALUE_NULL;
    if (columns[MSGID].index >= 0)
        row[columns[MSGID].index] = text_value(line->msgid, scratch);
}

static decode_status_t read_message(syslog_decoder_t *self, text_t record, decoding_t *decoding) {
    record = text_trim(record);
    if (!record.size)
        return DECODE_NOTHING;
    syslog_line_t line;
    const char *fault = syslog_parse(&self->parser, record, decoding->now, &line);
    if (fault)
        return decoding_fail(decoding, DECODE_BAD, "not syslog: %s", fault);
    fill_row(self->columns, &line, input_is_ascii(record), decoding);
    return DECODE_ROW;
}

// The size of a "LENGTH " before a priority, as RFC 6587 counts octets, or 0 if the input does not start with one.
static inline size_t read_length(text_t input, size_t *length_p) {
    size_t digits = (size_t)(digits_end(input.data, input.data + input.size) - input.data);
    if (!digits || digits > 10 || input.size < digits + 2 || memcmp(input.data + digits, " <", 2) != 0)
        return 0;
    *length_p = (size_t)digits_to_number(input.data, digits);
    return digits + 1;
}

static decode_status_t decode(void *decoder, text_t record, decoding_t *decoding) {
    size_t length = 0;
    record = input_without_bom(record);
    return read_message(decoder, text_after(record, read_length(record, &length)), decoding);
}

static decode_status_t take_counted(syslog_decoder_t *self, text_t input, size_t prefix, size_t length, bool at_end,
                                    decoding_t *decoding) {
    size_t present = input.size - prefix;
    if (present < length && !at_end)
        return DECODE_MORE;
    self->has_frames = true;
    decoding->record = (text_t){input.data + prefix, present < length ? present : length};
    decoding->taken = prefix + decoding->record.size;
    if (present < length)
        return decoding_fail(decoding, DECODE_BAD, "the input ends after %zu of a frame's %zu bytes", present, length);
    return read_message(self, decoding->record, decoding);
}

// A message with a priority may end with NUL.
static const char *find_nul(text_t input) {
    // In steps, so that a stream with no newline is not searched to its end for each message.
    const size_t step = 256;
    for (size_t at = 0; at < input.size; at += step) {
        size_t size = input.size - at < step ? input.size - at : step;
        const char *newline = memchr(input.data + at, '\n', size);
        const char *nul = memchr(input.data + at, '\0', newline ? (size_t)(newline - input.data) - at : size);
        if (newline || nul)
            return nul;
    }
    return NULL;
}

static inline decode_status_t take_line(syslog_decoder_t *self, text_t input, bool at_end, decoding_t *decoding) {
    if (!input_take_line(input, at_end, decoding))
        return DECODE_MORE;
    if (input_took_cr_lines(decoding))
        return decoding_fail(decoding, DECODE_BAD, "not syslog: " INPUT_CR_FAULT);
    return read_message(self, decoding->record, decoding);
}

__attribute__((noinline)) static decode_status_t take_any(syslog_decoder_t *self, text_t input, bool at_end,
                                                          decoding_t *decoding) {
    decode_status_t status = self->is_open ? DECODE_ROW : input_open(&self->is_open, input, at_end, decoding);
    if (status != DECODE_ROW)
        return status;
    size_t length = 0, prefix = read_length(input, &length);
    if (prefix)
        return take_counted(self, input, prefix, length, at_end, decoding);
    if (input.data[0] == '\0')
        return decoding_pass(decoding, input, 1);
    const char *nul = input.data[0] == '<' ? find_nul(input) : NULL;
    if (!nul)
        return take_line(self, input, at_end, decoding);
    self->has_frames = true;
    decoding->record = (text_t){input.data, (size_t)(nul - input.data)};
    decoding->taken = decoding->record.size + 1;
    return read_message(self, decoding->record, decoding);
}

// No frame starts with a letter.
__attribute__((flatten)) static decode_status_t take(void *decoder, text_t input, bool at_end, decoding_t *decoding) {
    syslog_decoder_t *self = decoder;
    if (self->is_open && scan_is_letter(input.data[0]))
        return take_line(self, input, at_end, decoding);
    return take_any(self, input, at_end, decoding);
}

static bool skip(void *decoder, text_t piece, size_t *taken_p) {
    syslog_decoder_t *self = decoder;
    if (!self->is_skipping) {
        size_t length = 0, prefix = read_length(piece, &length);
        self->skipped_left = prefix + length;
        self->ends_at_nul = piece.size && piece.data[0] == '<';
    }
    const char *nul = self->ends_at_nul ? find_nul(piece) : NULL;
    if (self->skipped_left) {
        *taken_p = piece.size < self->skipped_left ? piece.size : self->skipped_left;
        self->skipped_left -= *taken_p;
        self->is_skipping = self->skipped_left;
    } else if (nul) {
        *taken_p = (size_t)(nul + 1 - piece.data);
        self->is_skipping = false;
    } else {
        self->is_skipping = !input_skip_line(self, piece, taken_p);
    }
    return !self->is_skipping;
}

static bool lines_are_independent(const void *decoder) {
    const syslog_decoder_t *self = decoder;
    return !self->has_frames && self->parser.unsettled_bytes <= 0;
}

static void decoder_save(const void *decoder, buffer_t *out) {
    const syslog_decoder_t *self = decoder;
    stamp_reader_save(&self->parser.stamps, out);
}

static bool decoder_load(void *decoder, text_t saved) {
    syslog_decoder_t *self = decoder;
    self->is_open = true;
    self->parser.has_hour = false;
    return stamp_reader_load(&self->parser.stamps, &saved) && !saved.size;
}

const format_t syslog_format = {
    .name = "syslog",
    .help = "RFC 3164 and RFC 5424 messages, and the files that rsyslog writes.",
    .extensions = ".syslog",
    .event_time = "ts",
    .has_independent_lines = true,
    .prepare = prepare,
    .decoder_new = decoder_new,
    .decoder_destroy = free,
    .take = take,
    .decode = decode,
    .skip = skip,
    .decoder_save = decoder_save,
    .decoder_load = decoder_load,
    .lines_are_independent = lines_are_independent,
};
