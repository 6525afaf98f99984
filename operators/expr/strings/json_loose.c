#include "operators/expr/strings/json_loose.h"

#include "runtime/text/scan.h"

// `*rest` starts with a quote of either kind. Writes the string in double quotes, and returns the end of what it wrote.
static char *copy_string(text_t *rest, char *out) {
    char quote = scan_take(rest, 1).data[0];
    *out++ = '"';
    while (rest->size) {
        char byte = scan_take(rest, 1).data[0];
        if (byte == quote) {
            *out++ = '"';
            break;
        }
        bool is_escaped = byte == '\\' && rest->size;
        if (is_escaped)
            byte = scan_take(rest, 1).data[0];
        if (byte == '"' || (is_escaped && byte != '\''))
            *out++ = '\\';
        *out++ = byte;
    }
    return out;
}

static bool opens(char byte) {
    return byte && strchr("\"'{[", byte);
}

bool json_read_loosely(text_t text, json_t *value_p, eval_t *eval) {
    if (json_parse(text, value_p))
        return true;
    text_t rest = text_trim(text);
    if (!rest.size || !opens(rest.data[0]))
        return false;
    // At worst, each byte gains a backslash.
    char *start = eval_reserve(eval, 2 * rest.size), *out = start;
    if (!start)
        return false;
    int64_t depth = 0;
    do {
        char byte = rest.data[0];
        if (byte == '"' || byte == '\'') {
            out = copy_string(&rest, out);
        } else {
            depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
            *out++ = scan_take(&rest, 1).data[0];
        }
    } while (rest.size && depth > 0);
    return json_parse((text_t){start, (size_t)(out - start)}, value_p);
}
