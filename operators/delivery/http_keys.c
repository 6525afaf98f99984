// The checks on an HTTP sink's URLs and headers. No message quotes either.
#include "operators/delivery/http.h"

#include <curl/curl.h>

#define TOKEN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~"

static bool has_control(const char *string) {
    for (; *string; string++)
        if ((unsigned char)*string < ' ' || *string == 0x7f)
            return true;
    return false;
}

// Puts `path` at the end of the URL's own, unless it is there already.
static const char *extend(arena_t *arena, const char *url, const char *path) {
    size_t end = strcspn(url, "?#");
    size_t kept = end;
    while (url[kept - 1] == '/')
        kept--;
    if (kept >= strlen(path) && strncmp(url + kept - strlen(path), path, strlen(path)) == 0)
        path = "";
    return arena_printf(arena, "%.*s%s%s", (int)kept, url, path, url + end);
}

// NULL if there is none.
static const char *fault_of_url(const char *url) {
    if (strncasecmp(url, "http://", strlen("http://")) != 0 && strncasecmp(url, "https://", strlen("https://")) != 0)
        return "it must start with http:// or https://";
    if (has_control(url) || strchr(url, ' '))
        return "it has a space or a control character";
    if (strstr(url, "://")[3] == '/')
        return "it has no host";
    CURLU *parsed = curl_url();
    CURLUcode code = parsed ? curl_url_set(parsed, CURLUPART_URL, url, 0) : CURLUE_OUT_OF_MEMORY;
    curl_url_cleanup(parsed);
    return code == CURLUE_OK ? NULL : curl_url_strerror(code);
}

static bool read_urls(arena_t *arena, delivery_keys_t *keys, const char *path, problems_t *problems) {
    strings_t given = keys->url ? (strings_t){&keys->url, 1} : keys->urls;
    if (given.count > DELIVERY_MAX_ADDRESSES)
        return problems_error(problems, "url", PROBLEM_WHOLE, "'url' may list at most %d", DELIVERY_MAX_ADDRESSES);
    const char **urls = ARENA_NEW(arena, const char *, given.count + 1);
    bool ok = true;
    for (size_t i = 0; i < given.count; i++) {
        const char *fault = fault_of_url(given.items[i]);
        if (fault)
            ok = problems_error(problems, "url", PROBLEM_WHOLE, "%s is not a valid URL: %s",
                                given.count > 1 ? arena_printf(arena, "item %zu of 'url'", i + 1) : "'url'", fault);
        else
            urls[i] = path ? extend(arena, given.items[i], path) : given.items[i];
    }
    keys->urls = (strings_t){urls, given.count};
    return ok;
}

static const char *fault_of_header(const char *name, const char *value) {
    if (!*name || name[strspn(name, TOKEN_CHARACTERS)])
        return "has a name that HTTP does not allow";
    if (strcasecmp(name, "Content-Length") == 0 || strcasecmp(name, "Transfer-Encoding") == 0)
        return "sets the length of the body, which is the sink's to set";
    return has_control(value) ? "has a line break or another control character in its value" : NULL;
}

static bool check_headers(pairs_t headers, problems_t *problems) {
    bool ok = true;
    for (size_t i = 0; i < headers.count; i++) {
        const char *fault = fault_of_header(headers.names[i], headers.values[i]);
        if (fault)
            ok = problems_error(problems, "headers", PROBLEM_WHOLE, "header %zu of 'headers' %s", i + 1, fault);
    }
    return ok;
}

plan_node_t *http_sink_plan(plan_t *plan, const sink_request_t *request, const recipient_t *recipient, const char *path,
                            problems_t *problems) {
    delivery_keys_t keys = *(const delivery_keys_t *)request->config;
    bool ok = read_urls(plan->arena, &keys, path, problems);
    ok &= check_headers(keys.headers, problems);
    plan_node_t *node = delivery_plan(plan, request, recipient, &keys, problems);
    return ok ? node : NULL;
}
