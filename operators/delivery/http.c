// libcurl's sockets are gathered in one epoll descriptor, which is the operator's watch.
//
// libcurl's own error messages name hosts and URLs, and a response may echo the request, so neither is ever read.
#include "operators/delivery/http.h"

#include "operators/delivery/retry.h"
#include "runtime/memory.h"

#include <curl/curl.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

// A longer response is cut off, with its connection.
enum { RESPONSE_BYTES = 64 << 10 };
enum { EVENTS_PER_TURN = 2 * DELIVERY_MAX_ADDRESSES };

typedef struct {
    CURL *handle;
    size_t response_size;
    bool is_over;
    CURLcode result;
} exchange_t;

typedef struct {
    transport_t transport;
    context_t *ctx;
    CURLM *multi;
    int epoll;
    struct curl_slist *headers;
    exchange_t exchanges[DELIVERY_MAX_ADDRESSES];
    size_t count;
} http_t;

static int watch_socket(CURL *handle, curl_socket_t socket, int wanted, void *object, void *socket_data) {
    (void)handle;
    (void)socket_data;
    const http_t *self = object;
    struct epoll_event event = {
        .events = (wanted & CURL_POLL_IN ? EPOLLIN : 0) | (wanted & CURL_POLL_OUT ? EPOLLOUT : 0), .data.fd = socket};
    // A socket that cannot be watched runs into its timeout, and is retried.
    if (wanted == CURL_POLL_REMOVE)
        epoll_ctl(self->epoll, EPOLL_CTL_DEL, socket, NULL);
    else if (epoll_ctl(self->epoll, EPOLL_CTL_ADD, socket, &event) != 0 && errno == EEXIST)
        epoll_ctl(self->epoll, EPOLL_CTL_MOD, socket, &event);
    return 0;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the type is libcurl's.
static size_t discard_response(char *data, size_t size, size_t count, void *object) {
    (void)data;
    exchange_t *exchange = object;
    exchange->response_size += size * count;
    return exchange->response_size > RESPONSE_BYTES ? 0 : size * count;
}

static void start(transport_t *transport, size_t address, text_t body) {
    http_t *self = (http_t *)transport;
    exchange_t *exchange = &self->exchanges[address];
    exchange->response_size = 0;
    curl_easy_setopt(exchange->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
    curl_easy_setopt(exchange->handle, CURLOPT_POSTFIELDS, body.data);
    CURLMcode code = curl_multi_add_handle(self->multi, exchange->handle);
    if (code != CURLM_OK)
        context_fail(self->ctx, "cannot start a request: %s", curl_multi_strerror(code));
}

static void note_endings(http_t *self) {
    int left = 0;
    for (const CURLMsg *message; (message = curl_multi_info_read(self->multi, &left));) {
        for (size_t i = 0; i < self->count; i++) {
            if (message->msg == CURLMSG_DONE && message->easy_handle == self->exchanges[i].handle) {
                self->exchanges[i].is_over = true;
                self->exchanges[i].result = message->data.result;
            }
        }
    }
}

static int64_t work(transport_t *transport) {
    http_t *self = (http_t *)transport;
    struct epoll_event events[EVENTS_PER_TURN];
    int running = 0;
    int count = epoll_wait(self->epoll, events, EVENTS_PER_TURN, 0);
    for (int i = 0; i < count; i++)
        curl_multi_socket_action(self->multi, events[i].data.fd, 0, &running);
    curl_multi_socket_action(self->multi, CURL_SOCKET_TIMEOUT, 0, &running);
    note_endings(self);
    long milliseconds = -1;
    curl_multi_timeout(self->multi, &milliseconds);
    return milliseconds < 0 ? TIME_NEVER : milliseconds * MILLISECOND;
}

static long read_info(CURL *handle, CURLINFO info) {
    long number = 0;
    curl_easy_getinfo(handle, info, &number);
    return number;
}

static verdict_t verdict_of_status(long status) {
    enum { PROXY_AUTHENTICATION = 407, REQUEST_TIMEOUT = 408, TOO_EARLY = 425, TOO_MANY_REQUESTS = 429 };
    if (status / 100 == 2)
        return ATTEMPT_DELIVERED;
    if (status == TOO_MANY_REQUESTS)
        return ATTEMPT_THROTTLED;
    bool may_pass =
        status / 100 > 4 || status == PROXY_AUTHENTICATION || status == REQUEST_TIMEOUT || status == TOO_EARLY;
    return may_pass ? ATTEMPT_FAILED : ATTEMPT_REFUSED;
}

static void judge_answer(const http_t *self, CURL *handle, long status, attempt_t *attempt) {
    attempt->verdict = verdict_of_status(status);
    snprintf(attempt->why, sizeof attempt->why, "HTTP %ld%s", status,
             status / 100 == 3 ? ", and redirects are not followed" : "");
    struct curl_header *header = NULL;
    if (curl_easy_header(handle, "Retry-After", 0, CURLH_HEADER, -1, &header) == CURLHE_OK)
        attempt->retry_after = retry_after_parse(header->value, context_now(self->ctx));
}

static void judge_silence(const exchange_t *exchange, attempt_t *attempt) {
    attempt->verdict = read_info(exchange->handle, CURLINFO_REQUEST_SIZE) ? ATTEMPT_FAILED : ATTEMPT_UNSENT;
    long cause = exchange->result == CURLE_COULDNT_CONNECT ? read_info(exchange->handle, CURLINFO_OS_ERRNO) : 0;
    const char *advice = exchange->result == CURLE_PEER_FAILED_VERIFICATION ? "; see `ca_file`" : "";
    snprintf(attempt->why, sizeof attempt->why, "%s%s",
             cause ? strerror((int)cause) : curl_easy_strerror(exchange->result), advice);
}

static bool collect(transport_t *transport, size_t address, attempt_t *attempt) {
    http_t *self = (http_t *)transport;
    exchange_t *exchange = &self->exchanges[address];
    if (!exchange->is_over)
        return false;
    exchange->is_over = false;
    *attempt = (attempt_t){0};
    // The status is the answer, whatever became of the body after it.
    long status = read_info(exchange->handle, CURLINFO_RESPONSE_CODE);
    if (status / 100 > 1)
        judge_answer(self, exchange->handle, status, attempt);
    else
        judge_silence(exchange, attempt);
    curl_multi_remove_handle(self->multi, exchange->handle);
    return true;
}

static void close_http(transport_t *transport) {
    http_t *self = (http_t *)transport;
    for (size_t i = 0; i < self->count; i++) {
        curl_multi_remove_handle(self->multi, self->exchanges[i].handle);
        curl_easy_cleanup(self->exchanges[i].handle);
    }
    curl_multi_cleanup(self->multi);
    curl_slist_free_all(self->headers);
    if (self->epoll >= 0)
        close(self->epoll);
    free(self);
    curl_global_cleanup();
}

static bool add_header(http_t *self, const char *name, const char *value) {
    buffer_t line = {0};
    // To libcurl, "Name:" takes a header away and "Name;" sends it empty.
    if (value && value[strspn(value, " ")])
        buffer_printf(&line, "%s: %s", name, value);
    else
        buffer_printf(&line, "%s%c", name, value ? ';' : ':');
    struct curl_slist *longer = curl_slist_append(self->headers, buffer_string(&line));
    self->headers = longer ? longer : self->headers;
    buffer_free(&line);
    return longer != NULL;
}

static bool add_headers(http_t *self, pairs_t headers) {
    bool ok = add_header(self, "Expect", NULL);
    bool has_type = false;
    for (size_t i = 0; i < headers.count; i++) {
        ok &= add_header(self, headers.names[i], headers.values[i]);
        has_type |= strcasecmp(headers.names[i], "Content-Type") == 0;
    }
    return ok && (has_type || add_header(self, "Content-Type", "application/json"));
}

static bool add_exchange(http_t *self, const char *url, const delivery_keys_t *keys) {
    CURL *handle = curl_easy_init();
    if (!handle)
        return false;
    exchange_t *exchange = &self->exchanges[self->count++];
    exchange->handle = handle;
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    // Or giving up on a request would wait for its name lookup.
    curl_easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)(keys->timeout / MILLISECOND));
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "tocsin/" TOCSIN_VERSION);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, self->headers);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, discard_response);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, exchange);
    // A proxy's loopback is not ours.
    if (!getenv("no_proxy") && !getenv("NO_PROXY"))
        curl_easy_setopt(handle, CURLOPT_NOPROXY, "localhost,127.0.0.0/8,::1");
    if (keys->ca_file && (curl_easy_setopt(handle, CURLOPT_CAINFO, keys->ca_file) != CURLE_OK ||
                          curl_easy_setopt(handle, CURLOPT_CAPATH, NULL) != CURLE_OK))
        return false;
    return curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https") == CURLE_OK &&
           curl_easy_setopt(handle, CURLOPT_URL, url) == CURLE_OK;
}

static bool prepare(http_t *self, const delivery_keys_t *keys, tocsin_error_t *err) {
    self->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (self->epoll < 0)
        return tocsin_error_system(err, "cannot make an epoll descriptor");
    if (keys->ca_file && access(keys->ca_file, R_OK) != 0)
        return tocsin_error_system(err, "cannot read ca_file %s", keys->ca_file);
    self->multi = curl_multi_init();
    bool ok = self->multi && add_headers(self, keys->headers);
    for (size_t i = 0; ok && i < keys->urls.count; i++)
        ok = add_exchange(self, keys->urls.items[i], keys);
    if (!ok)
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot set up libcurl");
    curl_multi_setopt(self->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(self->multi, CURLMOPT_SOCKETDATA, self);
    curl_multi_setopt(self->multi, CURLMOPT_MAXCONNECTS, (long)self->count);
    context_watch(self->ctx, self->epoll, POLLIN);
    return true;
}

transport_t *http_transport_open(const delivery_spec_t *spec, context_t *ctx, tocsin_error_t *err) {
    // It counts its callers, and takes a lock.
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (code != CURLE_OK) {
        tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot start libcurl: %s", curl_easy_strerror(code));
        return NULL;
    }
    http_t *self = memory_alloc(sizeof *self);
    *self = (http_t){.transport = {start, work, collect, close_http}, .ctx = ctx};
    if (prepare(self, &spec->keys, err))
        return &self->transport;
    close_http(&self->transport);
    return NULL;
}
