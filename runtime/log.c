#include "runtime/log.h"

#include "runtime/text/render.h"
#include "runtime/text/utf8.h"
#include "runtime/time/clock.h"
#include "runtime/time/timestamp.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

enum { BURST = 5, MAX_MESSAGE_BYTES = 8192, ECHOES = 64 };
#define LIMITED_PERIOD (10 * SECOND)

const char *const log_level_names[] = {"debug", "info", "warning", "error", NULL};

static log_t process_log = {.lock = PTHREAD_MUTEX_INITIALIZER, .lowest = LOG_LEVEL_INFO};
static _Atomic log_format_t current_format = LOG_FORMAT_TEXT;
static atomic_int command_output = STDERR_FILENO;
static _Thread_local buffer_t *deferred;
static _Thread_local log_t *current = &process_log;
static _Thread_local bool is_in_handler;

// A message that a partition has written lately.
typedef struct {
    uint64_t hash;
    size_t partition;
    int64_t until;
    int repeats; // By other partitions.
} echo_t;

static echo_t echoes[ECHOES]; // Under the lock of the process's one parent log.

static log_t *outlet(void) {
    return current->parent ? current->parent : current;
}

log_t *log_current(void) {
    return current;
}

log_t *log_use(log_t *log) {
    log_t *before = current;
    current = log;
    return before;
}

bool log_is_in_handler(void) {
    return is_in_handler;
}

void log_set_handler(log_handler_t *handler, void *self) {
    pthread_mutex_lock(&outlet()->lock);
    outlet()->handler = handler;
    outlet()->handler_self = self;
    pthread_mutex_unlock(&outlet()->lock);
}

void log_set_level(log_level_t lowest) {
    outlet()->lowest = lowest;
}

bool log_shows(log_level_t level) {
    return level >= outlet()->lowest;
}

void log_set_format(log_format_t format) {
    current_format = format;
}

bool log_is_json(void) {
    return current_format == LOG_FORMAT_JSON;
}

void log_set_command_output(int descriptor) {
    command_output = descriptor;
}

int log_command_output(void) {
    return command_output;
}

// One call to stdio, whose own lock keeps the line whole.
static void print_json(log_level_t level, const char *node, text_t message, text_t members) {
    buffer_t line = {0};
    buffer_append_string(&line, "{\"time\":\"");
    timestamp_write_rfc3339(clock_read(CLOCK_REALTIME), &line);
    buffer_printf(&line, "\",\"level\":\"%s\"", log_level_names[level]);
    if (node) {
        buffer_append_string(&line, ",\"node\":");
        render_json_string(text_of(node), &line);
    }
    if (current->parent)
        buffer_printf(&line, ",\"partition\":%zu", current->partition);
    buffer_append_string(&line, ",\"message\":");
    render_json_string(message, &line);
    buffer_printf(&line, "%s%.*s}\n", members.size ? "," : "", TEXT_ARGS(members));
    fputs(buffer_string(&line), stderr);
    buffer_free(&line);
}

void log_write_json(log_level_t level, text_t message, text_t members) {
    buffer_t printable = {0};
    utf8_write_printable(message, &printable);
    print_json(level, NULL, buffer_text(&printable), members);
    buffer_free(&printable);
}

static echo_t *find_echo(uint64_t hash) {
    int64_t now = clock_read(CLOCK_MONOTONIC_COARSE);
    echo_t *echo = &echoes[hash % ECHOES];
    if (echo->hash != hash || now >= echo->until)
        *echo = (echo_t){hash, current->partition, now + LIMITED_PERIOD, 0};
    return echo;
}

// How many times other partitions have now repeated it.
static int count_repeats(const char *node, const char *message) {
    echo_t *echo =
        find_echo(XXH3_64bits_withSeed(message, strlen(message), node ? XXH3_64bits(node, strlen(node)) : 0));
    return echo->partition == current->partition ? 0 : ++echo->repeats;
}

bool log_is_echo(text_t gist) {
    if (!outlet()->has_partitions || log_shows(LOG_LEVEL_DEBUG))
        return false;
    pthread_mutex_lock(&outlet()->lock);
    // Seeded, so that it is not taken for a whole message.
    bool is_echo = find_echo(XXH3_64bits_withSeed(gist.data, gist.size, 1))->repeats++ > 0;
    pthread_mutex_unlock(&outlet()->lock);
    return is_echo;
}

static void print(log_level_t level, const char *node, const char *message) {
    if (outlet()->handler)
        outlet()->handler(outlet()->handler_self, level, node, message);
    else if (log_is_json())
        print_json(level, node, text_of(message), TEXT(""));
    else if (current->parent)
        fprintf(stderr, "%s: partition %zu: %s%s%s\n", log_level_names[level], current->partition, node ? node : "",
                node ? ": " : "", message);
    else
        fprintf(stderr, "%s: %s%s%s\n", log_level_names[level], node ? node : "", node ? ": " : "", message);
}

static void print_unless_repeated(log_level_t level, const char *node, const char *message) {
    int repeats = current->parent && !log_shows(LOG_LEVEL_DEBUG) ? count_repeats(node, message) : 0;
    if (repeats == 0)
        print(level, node, message);
    if (repeats != 1)
        return;
    buffer_t last = {0};
    buffer_printf(&last, "%s (the same from more partitions is withheld)", message);
    print(level, node, buffer_string(&last));
    buffer_free(&last);
}

static void deliver(log_level_t level, const char *node, const char *message) {
    if (deferred) {
        buffer_printf(deferred, "%d%s%c%s%c", level, node ? node : "", 0, message, 0);
        return;
    }
    // A handler that makes a call that logs would wait for itself.
    if (is_in_handler)
        return;
    pthread_mutex_lock(&outlet()->lock);
    is_in_handler = true;
    print_unless_repeated(level, node, message);
    is_in_handler = false;
    pthread_mutex_unlock(&outlet()->lock);
}

void log_defer(buffer_t *messages) {
    deferred = messages;
}

void log_write_deferred(const buffer_t *messages, buffer_t *copy) {
    for (size_t at = 0; at < messages->size;) {
        const char *node = messages->data + at + 1, *message = node + strlen(node) + 1;
        log_level_t level = (log_level_t)(messages->data[at] - '0');
        deliver(level, *node ? node : NULL, message);
        buffer_printf(copy, "%s: %s%s%s\n", log_level_names[level], node, *node ? ": " : "", message);
        at = (size_t)(message - messages->data) + strlen(message) + 1;
    }
}

static VPRINTF_LIKE(4) void compose(log_level_t level, const char *node, int64_t withheld, const char *format,
                                    va_list arguments) {
    buffer_t raw = {0}, message = {0}, name = {0};
    buffer_vprintf(&raw, format, arguments);
    utf8_write_printable(utf8_prefix(buffer_text(&raw), MAX_MESSAGE_BYTES), &message);
    if (raw.size > MAX_MESSAGE_BYTES)
        buffer_append_string(&message, "...");
    if (withheld)
        buffer_printf(&message, " (%" PRId64 " more like this withheld)", withheld);
    if (node)
        utf8_write_printable(text_of(node), &name);
    deliver(level, node ? buffer_string(&name) : NULL, buffer_string(&message));
    buffer_free(&raw);
    buffer_free(&message);
    buffer_free(&name);
}

void log_write(log_level_t level, const char *node, const char *format, ...) {
    if (level < outlet()->lowest)
        return;
    va_list arguments;
    va_start(arguments, format);
    compose(level, node, 0, format, arguments);
    va_end(arguments);
}

void log_limited(log_limit_t *limit, log_level_t level, const char *node, const char *format, ...) {
    if (level < outlet()->lowest)
        return;
    int64_t now = clock_read(CLOCK_MONOTONIC_COARSE);
    if (limit->written >= BURST && now < limit->next_at) {
        limit->withheld++;
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    compose(level, node, limit->withheld, format, arguments);
    va_end(arguments);
    *limit = (log_limit_t){.next_at = now + LIMITED_PERIOD, .written = limit->written + 1};
}
