// In JSON, the commands that a job runs write to a pipe, and a thread turns each of their lines into an object.
#include "tools/cli/logging.h"

#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/text/utf8.h"
#include "runtime/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

// A longer line is logged in pieces.
enum { LONGEST_LINE = 4096 };

const char *const logging_formats[] = {[LOG_FORMAT_TEXT] = "text", [LOG_FORMAT_JSON] = "json", NULL};

static struct {
    int ends[2];
    int ending; // An eventfd. A command may have left a process behind, so the pipe may never close.
    pthread_t thread;
    bool is_running;
    buffer_t unfinished;
} relay = {.ends = {-1, -1}, .ending = -1};

void logging_foresee(char *const *words) {
    for (char *const *word = words; *word && strcmp(*word, "--") != 0; word++)
        if (strcmp(*word, "--log-format=json") == 0 ||
            (strcmp(*word, "--log-format") == 0 && word[1] && strcmp(word[1], "json") == 0))
            log_set_format(LOG_FORMAT_JSON);
}

static void relay_line(size_t size, size_t consumed) {
    log_write_json(LOG_LEVEL_INFO, (text_t){relay.unfinished.data, size}, TEXT("\"origin\":\"command\""));
    buffer_consume(&relay.unfinished, consumed);
}

// Returns the bytes that it read.
static ssize_t relay_some(void) {
    buffer_t *held = &relay.unfinished;
    ssize_t size = read(relay.ends[0], buffer_reserve(held, LONGEST_LINE), LONGEST_LINE);
    held->size += size > 0 ? (size_t)size : 0;
    for (;;) {
        const char *newline = memchr(held->data, '\n', held->size);
        size_t line = newline ? (size_t)(newline - held->data) : held->size;
        if (line > LONGEST_LINE) {
            // Bytes that are not UTF-8 may have no place to cut.
            size_t piece = utf8_prefix(buffer_text(held), LONGEST_LINE).size;
            relay_line(piece ? piece : LONGEST_LINE, piece ? piece : LONGEST_LINE);
        } else if (newline) {
            relay_line(line, line + 1);
        } else {
            return size;
        }
    }
}

static void *run_relay(void *unused) {
    struct pollfd watched[] = {{.fd = relay.ends[0], .events = POLLIN}, {.fd = relay.ending, .events = POLLIN}};
    while (!watched[1].revents)
        if (poll(watched, COUNT_OF(watched), -1) > 0 && watched[0].revents)
            relay_some();
    int left = 0;
    ioctl(relay.ends[0], FIONREAD, &left);
    for (ssize_t size = 0; left > 0 && (size = relay_some()) > 0;)
        left -= (int)size;
    if (relay.unfinished.size)
        relay_line(relay.unfinished.size, relay.unfinished.size);
    buffer_free(&relay.unfinished);
    return unused;
}

// Returns an errno, or 0.
static int start_relay(void) {
    relay.ending = eventfd(0, EFD_CLOEXEC);
    if (relay.ending < 0 || pipe2(relay.ends, O_CLOEXEC) != 0)
        return errno;
    int cause = thread_start(&relay.thread, run_relay, NULL) ? 0 : errno;
    relay.is_running = !cause;
    if (relay.is_running)
        log_set_command_output(relay.ends[1]);
    return cause;
}

int logging_begin(const arguments_t *arguments) {
    log_set_level((log_level_t)arguments_choice(arguments, "log-level", LOG_LEVEL_INFO));
    log_set_format((log_format_t)arguments_choice(arguments, "log-format", LOG_FORMAT_TEXT));
    int cause = log_is_json() ? start_relay() : 0;
    return cause ? command_fail(STATUS_FAILED, "cannot start the log's thread: %s", strerror(cause)) : STATUS_OK;
}

void logging_end(void) {
    log_set_command_output(STDERR_FILENO);
    if (relay.is_running) {
        eventfd_write(relay.ending, 1);
        pthread_join(relay.thread, NULL);
    }
    int descriptors[] = {relay.ends[0], relay.ends[1], relay.ending};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
}
