// The functions that take a regular expression or a LIKE pattern.
#include "operators/expr/groups.h"
#include "operators/expr/items.h"
#include "operators/expr/strings/like.h"
#include "operators/expr/strings/regex.h"
#include "runtime/text/scan.h"
#include "runtime/text/utf8.h"

#include <inttypes.h>

#define NO_SUCH_GROUP "%s: there is no group %" PRId64 ", as the pattern has %zu; group 0 is the whole match"

static bool bind_regex(expr_t *call, arena_t *arena, expr_error_t *err) {
    return prepared_bind(call, 1, regex_prepare, arena, err);
}

// Of the first argument for the second. False if the row has failed.
static bool start_search(const expr_t *call, const value_t *args, eval_t *eval, regex_search_t *search_p) {
    const regexp_t *regex = prepared_get(call, args[1], regex_prepare, eval);
    if (regex)
        *search_p = regex_search(regex, value_as_text(args[0]), eval);
    return regex;
}

static value_t apply_rlike(const expr_t *call, const value_t *args, eval_t *eval) {
    regex_search_t search;
    bool found = start_search(call, args, eval, &search) && regex_next(&search);
    return eval->failed ? VALUE_NULL : value_integer(found);
}

static value_t apply_count(const expr_t *call, const value_t *args, eval_t *eval) {
    regex_search_t search;
    if (!start_search(call, args, eval, &search))
        return VALUE_NULL;
    int64_t count = 0;
    while (regex_next(&search))
        count++;
    return value_integer(count);
}

static value_t apply_instr(const expr_t *call, const value_t *args, eval_t *eval) {
    regex_search_t search;
    if (!start_search(call, args, eval, &search) || !regex_next(&search))
        return value_integer(0);
    return value_integer((int64_t)utf8_length(text_between(search.subject, 0, search.start)) + 1);
}

static value_t apply_substr(const expr_t *call, const value_t *args, eval_t *eval) {
    regex_search_t search;
    if (!start_search(call, args, eval, &search) || !regex_next(&search) || search.start == search.end)
        return VALUE_NULL;
    return value_text(regex_group(&search, 0));
}

// A missing group would fail just the rows that match, so it is refused before any has.
static bool bind_extract(expr_t *call, arena_t *arena, expr_error_t *err) {
    if (!bind_regex(call, arena, err))
        return false;
    bool given = call->arg_count > 2;
    if (!call->data || (given && (call->args[2]->kind != EXPR_LITERAL || call->args[2]->literal.null)))
        return true;
    int64_t group = given ? call->args[2]->literal.integer : 1;
    size_t count = regex_group_count(call->data);
    return (uint64_t)group <= count ||
           expr_refuse(err, given ? 2 : 1, NO_SUCH_GROUP, call->function->name, group, count);
}

static value_t extract(const expr_t *call, const value_t *args, const regex_search_t *search) {
    int64_t group = call_integer(call, args, 2, 1);
    size_t count = regex_group_count(search->regex);
    if ((uint64_t)group > count)
        return eval_fail(search->eval, NO_SUCH_GROUP, call->function->name, group, count);
    return value_text(regex_group(search, (size_t)group));
}

static value_t apply_extract(const expr_t *call, const value_t *args, eval_t *eval) {
    regex_search_t search;
    if (!start_search(call, args, eval, &search) || !regex_next(&search))
        return value_text(TEXT(""));
    return extract(call, args, &search);
}

static value_t apply_extract_all(const expr_t *call, const value_t *args, eval_t *eval) {
    regex_search_t search;
    if (!start_search(call, args, eval, &search))
        return VALUE_NULL;
    buffer_t *out = eval_buffer(eval);
    while (result_fits(out) && !eval->failed && regex_next(&search))
        result_add(out, extract(call, args, &search));
    return result_items(out, eval);
}

// What follows a $ in a replacement: {name}, or as many digits as name a group. -1 if that is no group.
static int take_group(text_t *rest, const regexp_t *regex) {
    if (scan_char(rest, '{')) {
        char name[129] = "";
        size_t size = text_find(*rest, TEXT("}"), 0);
        if (size >= sizeof name)
            return -1;
        memcpy(name, scan_take(rest, size + 1).data, size);
        return regex_find_group(regex, name);
    }
    int group = 0, last = (int)regex_group_count(regex);
    if (!scan_digits(rest, 1, 1, &group) || group > last)
        return -1;
    while (rest->size && scan_is_digit(rest->data[0]) && 10 * group + (rest->data[0] - '0') <= last)
        group = 10 * group + (scan_take(rest, 1).data[0] - '0');
    return group;
}

static bool is_plain(char byte) {
    return byte != '$' && byte != '\\';
}

// NULL, or what is wrong with the replacement. With no search it only checks.
static const char *replace(text_t rest, const regexp_t *regex, const regex_search_t *search, buffer_t *out) {
    while (rest.size && (!search || result_fits(out))) {
        text_t piece = {0};
        if (scan_char(&rest, '$')) {
            int group = take_group(&rest, regex);
            if (group < 0)
                return "a $ in the replacement names no group of the pattern; write \\$ for a dollar sign";
            if (search)
                piece = regex_group(search, (size_t)group);
        } else if (scan_char(&rest, '\\')) {
            if (!rest.size)
                return "the replacement ends with a backslash";
            piece = scan_take(&rest, 1);
        } else {
            piece = scan_while(&rest, is_plain);
        }
        if (search)
            buffer_append_text(out, piece);
    }
    return NULL;
}

static bool bind_replace(expr_t *call, arena_t *arena, expr_error_t *err) {
    if (!bind_regex(call, arena, err))
        return false;
    if (call->arg_count > 3 && call->args[3]->kind == EXPR_LITERAL && !call->args[3]->literal.null &&
        call->args[3]->literal.integer < 1)
        return expr_refuse(err, 3, "regexp_replace: positions count from 1");
    if (!call->data || call->args[2]->kind != EXPR_LITERAL || call->args[2]->literal.null)
        return true;
    const char *problem = replace(value_as_text(call->args[2]->literal), call->data, NULL, NULL);
    return !problem || expr_refuse(err, 2, "regexp_replace: %s", problem);
}

static value_t apply_replace(const expr_t *call, const value_t *args, eval_t *eval) {
    int64_t position = call_integer(call, args, 3, 1);
    if (position < 1)
        return eval_fail(eval, "regexp_replace: positions count from 1");
    regex_search_t search;
    if (!start_search(call, args, eval, &search))
        return VALUE_NULL;
    size_t skipped = utf8_offset(search.subject, (size_t)position - 1), copied = 0;
    if (position > 1 && skipped == search.subject.size)
        return args[0];
    buffer_t *out = eval_buffer(eval);
    buffer_append_text(out, scan_take(&search.subject, skipped));
    while (result_fits(out) && regex_next(&search)) {
        buffer_append_text(out, text_between(search.subject, copied, search.start));
        const char *problem = replace(value_as_text(args[2]), search.regex, &search, out);
        if (problem)
            return eval_fail(eval, "regexp_replace: %s", problem);
        copied = search.end;
    }
    buffer_append_text(out, text_after(search.subject, copied));
    return result_text(out, eval);
}

// As Java splits: an empty match at the very start makes no part. A limit below 1 is none.
static void split(regex_search_t *search, int64_t limit, buffer_t *out) {
    size_t start = 0;
    for (int64_t count = 1; count != limit && result_fits(out) && regex_next(search);) {
        if (search->end == 0)
            continue;
        result_add(out, value_text(text_between(search->subject, start, search->start)));
        start = search->end;
        count++;
    }
    result_add(out, value_text(text_after(search->subject, start)));
}

// Spark makes an exception of the empty pattern: no empty part follows the last character.
static void split_characters(text_t text, int64_t limit, buffer_t *out) {
    for (int64_t count = 1; text.size && result_fits(out); count++)
        result_add(out, value_text(scan_take(&text, count == limit ? text.size : text_next_character(text, 0))));
}

static value_t apply_split(const expr_t *call, const value_t *args, eval_t *eval) {
    regex_search_t search;
    if (!start_search(call, args, eval, &search))
        return VALUE_NULL;
    buffer_t *out = eval_buffer(eval);
    if (args[0].size && !args[1].size)
        split_characters(search.subject, call_integer(call, args, 2, -1), out);
    else
        split(&search, call_integer(call, args, 2, -1), out);
    return result_items(out, eval);
}

static bool bind_to_map(expr_t *call, arena_t *arena, expr_error_t *err) {
    bool valid = prepared_bind(call, 1, regex_prepare, arena, err) && prepared_bind(call, 2, regex_prepare, arena, err);
    call->data = NULL;
    return valid;
}

static value_t apply_to_map(const expr_t *call, const value_t *args, eval_t *eval) {
    const regexp_t *regex = prepared_look_up(call, call_text(call, args, 1, TEXT(",")), regex_prepare, eval);
    if (!regex)
        return VALUE_NULL;
    regex_search_t search = regex_search(regex, value_as_text(args[0]), eval);
    buffer_t *out = eval_buffer(eval);
    split(&search, -1, out);
    value_t pairs = result_items(out, eval);
    regex = prepared_look_up(call, call_text(call, args, 2, TEXT(":")), regex_prepare, eval);
    out = eval_buffer(eval);
    for (size_t i = 0; i < pairs.size && !eval->failed; i++) {
        search = regex_search(regex, value_as_text(pairs.items[i]), eval);
        split(&search, 2, out);
        if (out->size / sizeof(value_t) % 2)
            result_add(out, VALUE_NULL);
    }
    value_t items = result_items(out, eval);
    return eval->failed ? VALUE_NULL : items_as_map(call->type, items.items, items.size, eval);
}

const function_t pattern_functions[] = {
    {"like", NULL, "(str STRING, pattern STRING, escape STRING?) BOOLEAN",
     "Whether all of str fits the pattern, in which % is any text and _ any one character.", .apply = like_apply,
     .bind = like_bind},
    {"ilike", NULL, "(str STRING, pattern STRING, escape STRING?) BOOLEAN", "As like, ignoring case.",
     .apply = like_apply, .bind = like_bind},
    {"rlike", "regexp regexp_like", "(str STRING, regexp STRING) BOOLEAN",
     "Whether the regular expression matches anywhere. A search that takes too much work fails the row.",
     .apply = apply_rlike, .bind = bind_regex},
    {"regexp_extract", NULL, "(str STRING, regexp STRING, group INT?) STRING",
     "A group of the first match, by default group 1, or '' if nothing matches.", .apply = apply_extract,
     .bind = bind_extract},
    {"regexp_extract_all", NULL, "(str STRING, regexp STRING, group INT?) ARRAY<STRING>",
     "A group of every match, by default group 1.", .apply = apply_extract_all, .bind = bind_extract},
    {"regexp_replace", NULL, "(str STRING, regexp STRING, replacement STRING, position INT?) STRING",
     "Replaces every match. $1 or ${name} in the replacement stands for a group.", .apply = apply_replace,
     .bind = bind_replace},
    {"regexp_count", NULL, "(str STRING, regexp STRING) INT", "The number of matches.", .apply = apply_count,
     .bind = bind_regex},
    {"regexp_instr", NULL, "(str STRING, regexp STRING, ignored INT?) INT",
     "The position of the first match, from 1, or 0.", .apply = apply_instr, .bind = bind_regex},
    {"regexp_substr", NULL, "(str STRING, regexp STRING) STRING", "The first match, or NULL.", .apply = apply_substr,
     .bind = bind_regex},
    {"split", NULL, "(str STRING, regexp STRING, limit INT?) ARRAY<STRING>",
     "The parts between matches, empty ones too. With a positive limit, the last part holds the rest.",
     .apply = apply_split, .bind = bind_regex},
    {"str_to_map", NULL, "(str STRING, between_pairs STRING?, within_pair STRING?) MAP<STRING, STRING>",
     "Splits 'a:1,b:2' into a map. The separators are regular expressions. A repeated key fails the row.",
     .apply = apply_to_map, .bind = bind_to_map, .uncast = PARAMETER(0)},
    {0},
};
