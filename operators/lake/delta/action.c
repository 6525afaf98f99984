#include "operators/lake/delta/action.h"

#include "operators/formats/json/scan.h"
#include "runtime/memory.h"
#include "runtime/text/number.h"
#include "runtime/text/scan.h"

json_t delta_member(json_t object, const char *name) {
    if (object.kind == JSON_OBJECT) {
        json_t key, value;
        for (json_cursor_t members = json_enter(object); json_next_member(&members, &key, &value);)
            if (value.kind != JSON_NULL && text_equal(json_source(key), text_of(name)))
                return value;
    }
    return (json_t){"", 0, JSON_ABSENT};
}

const char *delta_string(json_t object, const char *name, arena_t *arena) {
    json_t member = delta_member(object, name);
    if (!json_is_string(member))
        return NULL;
    text_t text = json_text(member, arena);
    const char *string = arena_string(arena, text);
    return strlen(string) == text.size ? string : NULL;
}

int64_t delta_integer(json_t object, const char *name, int64_t fallback) {
    json_t member = delta_member(object, name);
    int64_t integer = 0;
    return member.kind == JSON_INTEGER && integer_parse(json_source(member), &integer) ? integer : fallback;
}

void delta_write_replacing(json_t object, const char *name, text_t value, buffer_t *out) {
    json_t key, old;
    const char *separator = "";
    buffer_append_char(out, '{');
    for (json_cursor_t members = json_enter(object); json_next_member(&members, &key, &old); separator = ",") {
        buffer_printf(out, "%s\"%.*s\":", separator, TEXT_ARGS(json_source(key)));
        if (text_equal(json_source(key), text_of(name)))
            buffer_append_text(out, value);
        else
            buffer_printf(out, json_is_string(old) ? "\"%.*s\"" : "%.*s", TEXT_ARGS(json_source(old)));
    }
    buffer_append_char(out, '}');
}

static bool is_in_scheme(char byte) {
    return scan_is_letter(byte) || scan_is_digit(byte) || byte == '+' || byte == '-' || byte == '.';
}

void delta_path_write(const char *path, buffer_t *out) {
    buffer_append_char(out, '"');
    for (; *path; path++) {
        if (scan_is_letter(*path) || scan_is_digit(*path) || strchr("/=-._~", *path))
            buffer_append_char(out, *path);
        else
            buffer_printf(out, "%%%02X", (unsigned char)*path);
    }
    buffer_append_char(out, '"');
}

// Errors leave the URI out, since it may hold a password.
static bool take_local_prefix(text_t *uri, tocsin_error_t *err) {
    text_t rest = *uri;
    text_t scheme = scan_while(&rest, is_in_scheme);
    if (scheme.size && scan_is_letter(scheme.data[0]) && scan_char(&rest, ':')) {
        if (!text_is(scheme, "file"))
            return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "a data file is at a %.*s: address; only local files work",
                                    TEXT_ARGS(scheme));
        *uri = rest;
    }
    if (!scan_prefix(uri, TEXT("//")))
        return true;
    scan_prefix(uri, TEXT("localhost"));
    return (uri->size && uri->data[0] == '/') ||
           tocsin_error_set(err, TOCSIN_ERROR_USAGE, "a data file is on another host; only local files work");
}

static bool read_path(delta_action_t *action, arena_t *arena, tocsin_error_t *err) {
    const char *spelt = delta_string(action->body, "path", arena);
    text_t uri = text_of(spelt ? spelt : "");
    if (!take_local_prefix(&uri, err))
        return false;
    if (!uri.size)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "a file has no path");
    char *path = arena_alloc(arena, uri.size + 1);
    action->name = path;
    for (size_t at = 0; at < uri.size; at++) {
        if (uri.data[at] != '%') {
            *path++ = uri.data[at];
            continue;
        }
        int high = at + 2 < uri.size ? json_hex_digit(uri.data[at + 1]) : -1;
        int low = high < 0 ? -1 : json_hex_digit(uri.data[at + 2]);
        if (low < 0 || high + low == 0)
            return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "the path %.*s has a bad %% escape", TEXT_ARGS(uri));
        *path++ = (char)(16 * high + low);
        at += 2;
    }
    *path = '\0';
    return true;
}

static bool require(bool is_there, const char *action, const char *member, tocsin_error_t *err) {
    return is_there || tocsin_error_set(err, TOCSIN_ERROR_USAGE, "the %s action has no valid %s", action, member);
}

static bool read_body(delta_action_t *action, const char *name, arena_t *arena, tocsin_error_t *err) {
    json_t body = action->body;
    action->changes_rows = delta_member(body, "dataChange").kind != JSON_FALSE;
    switch (action->kind) {
    case DELTA_PROTOCOL:
        return require(delta_integer(body, "minReaderVersion", 0) > 0, name, "minReaderVersion", err) &&
               require(delta_integer(body, "minWriterVersion", 0) > 0, name, "minWriterVersion", err);
    case DELTA_METADATA:
        return require(delta_string(body, "id", arena), name, "id", err);
    case DELTA_ADD:
        action->number = delta_integer(body, "size", -1);
        return read_path(action, arena, err) && require(action->number >= 0, name, "size", err);
    case DELTA_REMOVE:
        action->number = delta_integer(body, "deletionTimestamp", 0);
        return read_path(action, arena, err);
    default:
        action->name = delta_string(body, "appId", arena);
        action->number = delta_integer(body, "version", INT64_MIN);
        return require(action->name, name, "appId", err) && require(action->number != INT64_MIN, name, "version", err);
    }
}

bool delta_action_read(text_t line, arena_t *arena, delta_action_t *action, tocsin_error_t *err) {
    static const char *const names[] = {[DELTA_PROTOCOL] = "protocol",
                                        [DELTA_METADATA] = "metaData",
                                        [DELTA_ADD] = "add",
                                        [DELTA_REMOVE] = "remove",
                                        [DELTA_TRANSACTION] = "txn"};
    *action = (delta_action_t){0};
    if (!json_parse(line, &action->line) || action->line.kind != JSON_OBJECT)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "the log is damaged: this is not a JSON object");
    json_t key, body;
    for (json_cursor_t members = json_enter(action->line); json_next_member(&members, &key, &body);) {
        for (size_t kind = DELTA_PROTOCOL; body.kind != JSON_NULL && kind < COUNT_OF(names); kind++) {
            if (!text_equal(json_source(key), text_of(names[kind])))
                continue;
            if (action->kind != DELTA_OTHER)
                return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "the log is damaged: this holds two actions");
            action->kind = (delta_kind_t)kind;
            action->body = body;
        }
    }
    return action->kind == DELTA_OTHER || read_body(action, names[action->kind], arena, err);
}
