#include "operators/formats/syslog/line.h"

#include "operators/formats/convert.h"
#include "operators/formats/input.h"
#include "operators/formats/spelling.h"
#include "operators/formats/stops.h"

enum { MAX_PRIORITY = 191, MAX_STAMP_WORDS = 7 };
// Far more than is read between two askings of whether lines are independent, so that no change of hour is missed.
enum { SETTLING_BYTES = 1 << 20 };

typedef struct {
    const char *at, *end;
} cursor_t;

static text_t between(const char *start, const char *end) {
    return (text_t){start, (size_t)(end - start)};
}

static bool accept(cursor_t *self, char byte) {
    if (self->at >= self->end || *self->at != byte)
        return false;
    self->at++;
    return true;
}

static void skip_spaces(cursor_t *self) {
    while (accept(self, ' ')) {
    }
}

// The first space or either of two other bytes, or the end.
static inline const char *find_stop(cursor_t self, char one, char other) {
    return stops_find(self.at, self.end, ' ', one, other);
}

static inline text_t read_word(cursor_t *self) {
    text_t word = between(self->at, find_stop(*self, ' ', ' '));
    self->at += word.size;
    skip_spaces(self);
    return word;
}

// Up to `max_width` digits, or -1 if there are none.
static int read_number(cursor_t *self, int max_width) {
    int number = -1;
    for (; max_width && self->at < self->end && scan_is_digit(*self->at); max_width--)
        number = (number < 0 ? 0 : number * 10) + (*self->at++ - '0');
    return number;
}

// "Mmm dd hh:mm:ss" in the hour of the last stamp.
static inline bool read_known_hour(const syslog_parser_t *self, cursor_t *cursor, int64_t *time_p) {
    if (cursor->end - cursor->at < 16 || !self->has_hour || word_load(cursor->at) != word_load(self->hour_text))
        return false;
    // Of "h:mm:ss ", this leaves the digits of the minute and the second, each of which has a limit.
    uint64_t digits = word_load(cursor->at + 8) ^ word_load(self->hour_text + 8);
    uint64_t limits = word_load("\0\0\5\11\0\5\11");
    if ((digits | (digits + WORD_OF(0x7f) - limits)) & WORD_OF(0x80))
        return false;
    uint64_t pairs = digits * 10 + (digits >> 8);
    *time_p = self->hour_start + (int64_t)((pairs >> 16 & 0xff) * 60 + (pairs >> 40 & 0xff)) * SECOND;
    cursor->at += 16;
    return true;
}

static void remember_hour(syslog_parser_t *self, text_t stamp, const civil_t *civil, int64_t time) {
    const zone_t *zone = self->stamps.rules->zone;
    int64_t start = time - civil->minute * MINUTE - civil->second * SECOND;
    bool is_steady = zone_to_local(zone, start + 2 * HOUR) - zone_to_local(zone, start - 2 * HOUR) == 4 * HOUR;
    self->has_hour =
        is_steady && stamp.size == strlen("Mmm dd hh:mm:ss") && stamp.data[9] == ':' && !civil->microsecond;
    if (self->has_hour) {
        memcpy(mempcpy(self->hour_text, stamp.data, 9), ":00:00 ", 8);
        self->hour_start = start;
    }
}

static bool read_stamp_text(syslog_parser_t *self, text_t stamp, int64_t now, int64_t *time_p) {
    return stamp_read(&self->stamps, stamp, now, false, time_p) == STAMP_READ;
}

// With `time_format` a stamp is the most words that match it.
static bool read_patterned_stamp(syslog_parser_t *self, cursor_t *cursor, int64_t now, int64_t *time_p) {
    cursor_t rest = *cursor;
    const char *ends[MAX_STAMP_WORDS];
    int count = 0;
    while (count < MAX_STAMP_WORDS && rest.at < rest.end) {
        text_t word = read_word(&rest);
        ends[count++] = word.data + word.size;
    }
    while (count--) {
        if (memchr(cursor->at, ':', (size_t)(ends[count] - cursor->at)) &&
            stamp_read_pattern(&self->stamps, between(cursor->at, ends[count]), now, time_p)) {
            cursor->at = ends[count];
            return true;
        }
    }
    return false;
}

// A stamp ends with the word that holds its time of day: "Mar  4 10:00:00", "Mar 4 2025 10:00:00.123:" or RFC 3339.
static bool read_stamp(syslog_parser_t *self, cursor_t *cursor, int64_t now, int64_t *time_p) {
    if (self->stamps.rules->pattern && read_patterned_stamp(self, cursor, now, time_p))
        return true;
    cursor_t rest = *cursor;
    text_t word = read_word(&rest);
    bool is_iso = word.size >= 10 && word.data[4] == '-' && scan_is_digit(word.data[0]);
    for (int words = 1; !memchr(word.data, ':', word.size); words++) {
        if (words == 4)
            return false;
        word = read_word(&rest);
    }
    text_t stamp = between(cursor->at, word.data + word.size - (word.data[word.size - 1] == ':'));
    // A short number is a counter, not the first days of 1970.
    if (stamp.size < 10)
        return false;
    spelled_t spelled;
    if (!is_iso && spelling_read(stamp, &spelled) == STAMP_READ && !spelled.has_year && !spelled.has_offset) {
        if (!stamp_choose_year(&self->stamps, spelled.civil, self->stamps.rules->zone, now, time_p))
            return false;
        remember_hour(self, stamp, &spelled.civil, *time_p);
    } else if (!read_stamp_text(self, stamp, now, time_p)) {
        return false;
    }
    *cursor = rest;
    return true;
}

// "app[pid]: " or "app: ", where the app's name ends at `stop`.
static bool read_tag_to(cursor_t *cursor, const char *stop, syslog_line_t *line) {
    cursor_t rest = {stop, cursor->end};
    text_t pid = {0};
    if (accept(&rest, '[')) {
        pid = between(rest.at, find_stop(rest, ']', ']'));
        rest.at += pid.size;
        if (!accept(&rest, ']'))
            return false;
    }
    if (stop == cursor->at || (!accept(&rest, ':') && !pid.size))
        return false;
    line->app = between(cursor->at, stop);
    line->pid = pid;
    *cursor = rest;
    return true;
}

static void read_tag(cursor_t *cursor, syslog_line_t *line) {
    const char *stop = find_stop(*cursor, '[', ':');
    if (read_tag_to(cursor, stop, line) || cursor->end - stop < 2 || *stop != ' ')
        return;
    // A name has a second word only where that is plain: "Google Chrome[41]: ", "syslogd 1.4.1: ".
    const char *second = stop + 1;
    stop = find_stop((cursor_t){second, cursor->end}, '[', ':');
    if (cursor->end - stop < 2 || stop == second)
        return;
    const char *pid_end = digits_end(stop + 1, cursor->end);
    bool has_pid = *stop == '[' && cursor->end - pid_end >= 2 && memcmp(pid_end, "]:", 2) == 0;
    if (has_pid || (scan_is_digit(*second) && memcmp(stop, ": ", 2) == 0))
        read_tag_to(cursor, stop, line);
}

static void read_host_and_tag(cursor_t *cursor, syslog_line_t *line) {
    skip_spaces(cursor);
    cursor_t rest = *cursor;
    text_t word = read_word(&rest);
    // What a program sends to the local daemon has no host.
    if (word.size && word.data[word.size - 1] != ':' && word.data[word.size - 1] != ']') {
        line->host = word;
        *cursor = rest;
    }
    read_tag(cursor, line);
}

// Passes a parameter's value, from inside its opening quote to its closing one.
static void skip_value(cursor_t *cursor) {
    while (cursor->at < cursor->end && *cursor->at != '"')
        cursor->at += 1 + (*cursor->at == '\\' && cursor->end - cursor->at > 1);
}

static text_t read_name(cursor_t *cursor) {
    text_t name = between(cursor->at, find_stop(*cursor, '=', ']'));
    cursor->at += name.size;
    return name;
}

// The parameters of structured data, in turn.
typedef struct {
    cursor_t cursor;
    text_t id, name, value;
    bool in_element;
} parameters_t;

// At the end, `in_element` means that the data is malformed.
static bool next_parameter(parameters_t *self) {
    cursor_t *cursor = &self->cursor;
    for (;; self->in_element = false) {
        if (!self->in_element) {
            if (!(self->in_element = accept(cursor, '[')))
                return false;
            self->id = read_name(cursor);
        }
        skip_spaces(cursor);
        if (!accept(cursor, ']'))
            break;
    }
    self->name = read_name(cursor);
    if (!accept(cursor, '=') || !accept(cursor, '"'))
        return false;
    const char *start = cursor->at;
    skip_value(cursor);
    self->value = between(start, cursor->at);
    return accept(cursor, '"');
}

static text_t unescape_value(text_t value, arena_t *scratch) {
    char *copy = arena_alloc(scratch, value.size);
    size_t size = 0;
    for (size_t i = 0; i < value.size; i++) {
        const char *at = &value.data[i];
        i += *at == '\\' && i + 1 < value.size && (at[1] == '"' || at[1] == '\\' || at[1] == ']');
        copy[size++] = value.data[i];
    }
    return (text_t){copy, size};
}

value_t syslog_read_structured(text_t structured, arena_t *scratch) {
    static const type_t map = {.kind = TYPE_MAP, .key = &type_string, .element = &type_string};
    parameters_t parameters = {.cursor = {structured.data, structured.data + structured.size}};
    value_t *items = NULL;
    size_t count = 0;
    for (; next_parameter(&parameters); count += 2) {
        items = arena_grow(scratch, items, count / 2, 2 * sizeof *items);
        // RFC 5424 allows an id 32 bytes. A longer one is cut, since every key repeats it.
        text_t id = {parameters.id.data, parameters.id.size < 64 ? parameters.id.size : 64};
        const char *key = arena_printf(scratch, "%.*s.%.*s", TEXT_ARGS(id), TEXT_ARGS(parameters.name));
        items[count] = value_text(input_as_utf8(text_of(key), scratch));
        items[count + 1] = value_text(input_as_utf8(unescape_value(parameters.value, scratch), scratch));
    }
    return convert_distinct_map(&map, items, count, scratch);
}

static text_t read_field(cursor_t *cursor) {
    text_t word = read_word(cursor);
    return word.size && !text_equal(word, TEXT("-")) ? word : (text_t){0};
}

static const char *read_rfc5424(syslog_parser_t *self, cursor_t *cursor, int64_t now, syslog_line_t *line) {
    text_t stamp = read_field(cursor);
    if (stamp.data && (stamp.size < 10 || !read_stamp_text(self, stamp, now, &line->time)))
        return "an RFC 5424 message has an invalid stamp";
    line->host = read_field(cursor);
    line->app = read_field(cursor);
    line->pid = read_field(cursor);
    if (cursor->at == cursor->end)
        return "an RFC 5424 message ends inside its header";
    line->msgid = read_field(cursor);
    parameters_t parameters = {.cursor = *cursor};
    while (next_parameter(&parameters)) {
    }
    // Some senders omit the structured data, so what is not that is left to the message.
    if (parameters.cursor.at > cursor->at && !parameters.in_element) {
        line->structured = between(cursor->at, parameters.cursor.at);
        *cursor = parameters.cursor;
    } else if (text_equal(read_word(&parameters.cursor), TEXT("-")) && !parameters.in_element) {
        *cursor = parameters.cursor;
    }
    skip_spaces(cursor);
    cursor->at = input_without_bom(between(cursor->at, cursor->end)).data;
    return NULL;
}

static bool accept_text(cursor_t *self, text_t text) {
    bool found = (size_t)(self->end - self->at) >= text.size && memcmp(self->at, text.data, text.size) == 0;
    self->at += found ? text.size : 0;
    return found;
}

static void unfold_repeats(syslog_line_t *line) {
    cursor_t cursor = {line->message.data, line->message.data + line->message.size};
    if (!accept_text(&cursor, TEXT("message repeated ")))
        return;
    int repeats = read_number(&cursor, 9);
    if (repeats < 1 || !accept_text(&cursor, TEXT(" times: [")))
        return;
    line->repeats = repeats;
    line->message = text_trim(between(cursor.at, cursor.end - (cursor.end[-1] == ']')));
}

// Whether what follows a priority was meant as a stamp: a month's name or a year, then a digit.
static bool starts_like_stamp(cursor_t cursor) {
    text_t word = read_word(&cursor);
    if (word.size == 3 && spelling_month(word))
        return read_number(&cursor, 1) >= 0;
    return word.size >= 10 && digits_end(word.data, cursor.end) == word.data + 4 && word.data[4] == '-';
}

// Cisco's devices number their messages: "123: ".
static void skip_counter(cursor_t *cursor) {
    cursor_t rest = {digits_end(cursor->at, cursor->end), cursor->end};
    if (rest.at > cursor->at && accept_text(&rest, TEXT(": ")))
        *cursor = rest;
}

static void read_message(cursor_t cursor, syslog_line_t *line) {
    line->message = text_trim(between(cursor.at, cursor.end));
    unfold_repeats(line);
}

static const char *read_other(syslog_parser_t *self, cursor_t cursor, bool is_rfc5424, int64_t now,
                              syslog_line_t *line) {
    if (is_rfc5424) {
        const char *fault = read_rfc5424(self, &cursor, now, line);
        if (fault)
            return fault;
    } else if (read_stamp(self, &cursor, now, &line->time)) {
        read_host_and_tag(&cursor, line);
    } else if (line->priority >= 0 && !starts_like_stamp(cursor)) {
        line->time = now;
        skip_counter(&cursor);
        read_tag(&cursor, line);
    } else {
        return "expected a valid stamp, such as 'Mar  4 10:00:00' or '2025-03-04T10:00:00Z'; for another kind, set "
               "time_format";
    }
    read_message(cursor, line);
    return NULL;
}

static bool is_in_known_hour(const syslog_parser_t *self, const stamp_reader_t *stamps) {
    return self->has_hour && stamps->has_previous && stamps->previous >= self->hour_start &&
           stamps->previous < self->hour_start + HOUR;
}

// Apart, so that the common line's cursor stays in registers.
__attribute__((noinline)) static const char *read_and_learn(syslog_parser_t *self, cursor_t cursor, bool is_rfc5424,
                                                            int64_t now, syslog_line_t *line) {
    const stamp_reader_t before = self->stamps;
    const char *fault = read_other(self, cursor, is_rfc5424, now, line);
    bool has_moved = self->stamps.has_previous != before.has_previous || self->stamps.previous != before.previous;
    if (has_moved && !(is_in_known_hour(self, &before) && is_in_known_hour(self, &self->stamps)))
        self->unsettled_bytes = SETTLING_BYTES;
    return fault;
}

__attribute__((flatten)) const char *syslog_parse(syslog_parser_t *self, text_t text, int64_t now,
                                                  syslog_line_t *line_p) {
    cursor_t cursor = {text.data, text.data + text.size};
    line_p->host = line_p->app = line_p->pid = line_p->msgid = line_p->structured = (text_t){0};
    line_p->priority = -1;
    line_p->time = now;
    line_p->repeats = 1;
    self->unsettled_bytes -= (int64_t)text.size;
    if (accept(&cursor, '<')) {
        line_p->priority = read_number(&cursor, 3);
        if (line_p->priority < 0 || line_p->priority > MAX_PRIORITY || !accept(&cursor, '>'))
            return "the priority is not a number from 0 to 191 between < and >";
    }
    skip_spaces(&cursor);
    bool is_rfc5424 = line_p->priority >= 0 && accept_text(&cursor, TEXT("1 "));
    if (is_rfc5424 || !read_known_hour(self, &cursor, &line_p->time))
        return read_and_learn(self, cursor, is_rfc5424, now, line_p);
    read_host_and_tag(&cursor, line_p);
    read_message(cursor, line_p);
    return NULL;
}
