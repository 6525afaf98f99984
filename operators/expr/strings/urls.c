// URLs, as java.net reads them.
#include "operators/expr/strings/network.h"
#include "operators/expr/strings/strings.h"
#include "runtime/text/scan.h"

// A part that is absent has no `data`.
typedef struct {
    text_t protocol, authority, user, host, path, query, file, fragment;
} url_t;

static bool is_alphanumeric(char byte) {
    return byte_digit(byte) < 36;
}

static bool is_among(char byte, const char *bytes) {
    return byte && strchr(bytes, byte);
}

// The byte that the %XX at `at` stands for, or -1.
static int escaped_byte(text_t text, size_t at) {
    if (text.size - at < 3 || byte_digit(text.data[at + 1]) > 15 || byte_digit(text.data[at + 2]) > 15)
        return -1;
    return (int)(byte_digit(text.data[at + 1]) << 4 | byte_digit(text.data[at + 2]));
}

value_t string_url_encode(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    buffer_t *out = eval_buffer(eval);
    for (size_t at = 0; at < args[0].size && result_fits(out); at++) {
        char byte = args[0].text[at];
        if (is_alphanumeric(byte) || is_among(byte, ".-*_ "))
            buffer_append_char(out, byte == ' ' ? '+' : byte);
        else
            buffer_printf(out, "%%%02X", (unsigned char)byte);
    }
    return result_text(out, eval);
}

value_t string_url_decode(const expr_t *call, const value_t *args, eval_t *eval) {
    text_t text = value_as_text(args[0]);
    buffer_t *out = eval_buffer(eval);
    for (size_t at = 0; at < text.size; at += text.data[at] == '%' ? 3 : 1) {
        int byte = text.data[at] == '%' ? escaped_byte(text, at) : (unsigned char)text.data[at];
        if (byte < 0)
            return call_reject(call, args[0], "URL-encoded text", eval);
        buffer_append_char(out, text.data[at] == '+' ? ' ' : (char)byte);
    }
    return result_repaired(out, eval);
}

// Up to the first of the `ends`.
static text_t take_until(text_t *rest, const char *ends) {
    size_t size = 0;
    while (size < rest->size && !is_among(rest->data[size], ends))
        size++;
    return scan_take(rest, size);
}

static bool has_only(text_t text, const char *punctuation) {
    for (size_t at = 0; at < text.size; at++)
        if (!is_alphanumeric(text.data[at]) && !is_among(text.data[at], punctuation))
            return false;
    return true;
}

static bool has_any(text_t text, const char *bytes) {
    take_until(&text, bytes);
    return text.size;
}

static bool has_legal_characters(text_t text) {
    for (size_t at = 0; at < text.size; at++)
        if (scan_is_space(text.data[at]) || (text.data[at] == '%' && escaped_byte(text, at) < 0))
            return false;
    return !has_any(text, "\"<>\\^`{|}\x7f");
}

static bool is_host_name(text_t rest) {
    address_t address;
    if (address_parse(rest, &address))
        return true;
    text_t label;
    size_t count = 0;
    do {
        label = take_until(&rest, ".");
        count++;
        if (!label.size || !has_only(label, "-") || label.data[0] == '-' || label.data[label.size - 1] == '-')
            return false;
    } while (scan_char(&rest, '.') && rest.size);
    return count == 1 || scan_is_letter(label.data[0]);
}

// An authority that names no well-formed host is legal, and has neither host nor user.
static bool read_authority(text_t rest, url_t *url) {
    text_t user = {0}, host;
    if (has_any(rest, "@")) {
        user = take_until(&rest, "@");
        scan_char(&rest, '@');
    }
    bool valid = false;
    if (text_starts_with(rest, TEXT("["))) {
        address_t address;
        host = take_until(&rest, "]");
        valid = address_parse(text_after(host, 1), &address) && has_any(host, ":") && scan_char(&rest, ']');
        host.size++;
    } else {
        host = take_until(&rest, ":");
        valid = is_host_name(host);
    }
    if (scan_char(&rest, ':'))
        scan_while(&rest, scan_is_digit);
    if (!valid || rest.size)
        return !has_any(url->authority, "[]");
    url->user = user;
    url->host = host;
    return true;
}

static bool read_url(text_t rest, url_t *url) {
    if (!has_legal_characters(rest))
        return false;
    text_t after = rest, protocol = take_until(&after, ":/?#");
    if (scan_char(&after, ':')) {
        if (!protocol.size || !scan_is_letter(protocol.data[0]) || !has_only(protocol, "+-."))
            return false;
        url->protocol = protocol;
        rest = after;
    }
    after = rest;
    rest = take_until(&after, "#");
    if (scan_char(&after, '#'))
        url->fragment = after;
    if (has_any(after, "#"))
        return false;
    if (url->protocol.data && !text_starts_with(rest, TEXT("/")))
        return rest.size; // Such as mailto:, which has no further parts.
    if (scan_prefix(&rest, TEXT("//"))) {
        text_t authority = take_until(&rest, "/?");
        if (authority.size)
            url->authority = authority;
        if (authority.size ? !read_authority(authority, url) : !rest.size && !url->fragment.data)
            return false;
    }
    url->file = rest;
    url->path = take_until(&rest, "?");
    if (scan_char(&rest, '?'))
        url->query = rest;
    return !has_any(url->path, "[]");
}

static text_t find_parameter(text_t query, text_t key) {
    do {
        text_t pair = take_until(&query, "&");
        if (pair.size > key.size && text_starts_with(pair, key) && pair.data[key.size] == '=')
            return text_after(pair, key.size + 1);
    } while (scan_char(&query, '&'));
    return (text_t){0};
}

static text_t find_part(const url_t *url, text_t name) {
    const struct {
        text_t name, part;
    } parts[] = {{TEXT("HOST"), url->host},           {TEXT("PATH"), url->path},    {TEXT("QUERY"), url->query},
                 {TEXT("PROTOCOL"), url->protocol},   {TEXT("FILE"), url->file},    {TEXT("REF"), url->fragment},
                 {TEXT("AUTHORITY"), url->authority}, {TEXT("USERINFO"), url->user}};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (text_equal(name, parts[i].name))
            return parts[i].part;
    return (text_t){0};
}

value_t string_parse_url(const expr_t *call, const value_t *args, eval_t *eval) {
    url_t url = {0};
    if (!read_url(value_as_text(args[0]), &url))
        return call_reject(call, args[0], "a URL", eval);
    text_t name = value_as_text(args[1]), part = find_part(&url, name);
    if (call->arg_count > 2)
        part = text_equal(name, TEXT("QUERY")) ? find_parameter(part, value_as_text(args[2])) : (text_t){0};
    return part.data ? value_text(part) : VALUE_NULL;
}
