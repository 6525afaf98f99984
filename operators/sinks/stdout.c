// Standard output. Its flags are shared with the shell, so it is never made non-blocking: a pipe or a terminal is
// opened again, which gives this sink flags of its own.
#include "operators/net/ready.h"
#include "operators/registry.h"
#include "operators/sinks/outbox.h"
#include "operators/sinks/readable.h"
#include "operators/sinks/tenure.h"
#include "operators/sinks/turn.h"
#include "runtime/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

// How long to leave the output to a sink that is in the middle of a line.
#define TURN_WAIT MILLISECOND

typedef struct {
    int delivery;
} stdout_keys_t;

typedef enum {
    WRITE_PLAIN,  // It does not block: a file, or our own non-blocking descriptor.
    WRITE_SOCKET, // As under systemd.
    WRITE_POLLED, // It could not be opened again, so it gets small writes when it is ready.
} write_way_t;

typedef struct {
    outbox_t outbox;
    int descriptor;
    write_way_t way;
    bool is_shared; // With other members, perhaps: it is a cluster's, and a pipe or a terminal.
    turn_t turn;
} console_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const console_t *mid_line; // The sink that has written part of a line, and alone may write until its end.
static bool is_torn;              // Such a sink has closed, so the next must first end that line.

static ssize_t write_once(const console_t *self, text_t bytes) {
    if (self->is_shared)
        bytes = turn_portion(bytes);
    if (self->way == WRITE_SOCKET)
        return send(self->descriptor, bytes.data, bytes.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (self->way == WRITE_PLAIN)
        return write(self->descriptor, bytes.data, bytes.size);
    if (descriptor_is_ready(self->descriptor, POLLOUT))
        return write(self->descriptor, bytes.data, bytes.size < PIPE_BUF ? bytes.size : PIPE_BUF);
    errno = EAGAIN;
    return -1;
}

static size_t write_in_turn(console_t *self, text_t bytes) {
    context_t *ctx = self->outbox.ctx;
    size_t done = 0;
    while (done < bytes.size && !tenure_is_over(ctx)) {
        ssize_t written = write_once(self, is_torn ? TEXT("\n") : text_after(bytes, done));
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0) {
            if (errno == EAGAIN)
                context_watch(ctx, self->descriptor, POLLOUT);
            else if (errno == EPIPE || errno == ECONNRESET)
                context_fail(ctx, "standard output was closed");
            else
                context_fail(ctx, "cannot write to standard output: %s", strerror(errno));
            break;
        }
        done += is_torn ? 0 : (size_t)written;
        is_torn = false;
    }
    if (done)
        mid_line = bytes.data[done - 1] == '\n' ? NULL : self;
    return done;
}

static size_t write_among_members(console_t *self, text_t bytes) {
    if (!turn_take(&self->turn, self->descriptor, self->outbox.ctx))
        return 0;
    size_t done = write_in_turn(self, bytes);
    if (mid_line != self)
        turn_end(&self->turn, self->descriptor);
    return done;
}

static size_t write_console(outbox_t *outbox, text_t bytes) {
    console_t *self = (console_t *)outbox;
    size_t done = 0;
    pthread_mutex_lock(&lock);
    if (!mid_line || mid_line == self)
        done = self->is_shared ? write_among_members(self, bytes) : write_in_turn(self, bytes);
    else if (descriptor_is_ready(self->descriptor, POLLOUT))
        context_wake_at(outbox->ctx, context_now(outbox->ctx) + TURN_WAIT);
    else
        context_watch(outbox->ctx, self->descriptor, POLLOUT);
    pthread_mutex_unlock(&lock);
    return done;
}

static bool wants_colour(void) {
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return !(refusal && *refusal) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static void encode_row(const schema_t *schema, const value_t *row, buffer_t *out) {
    readable_row(schema, row, wants_colour(), out);
}

static void encode_alert(const schema_t *schema, const value_t *row, buffer_t *out) {
    readable_alert(schema, row, wants_colour(), out);
}

static void *open_console(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) != 0) {
        tocsin_error_system(err, "cannot write to standard output");
        return NULL;
    }
    console_t *self = memory_zalloc(1, sizeof *self);
    outbox_init(&self->outbox, node, ctx);
    const bool *takes_alerts = node->config;
    bool is_terminal = isatty(STDOUT_FILENO);
    self->outbox.write = write_console;
    self->outbox.encode = !is_terminal ? format_find("json")->encode : *takes_alerts ? encode_alert : encode_row;
    self->descriptor = STDOUT_FILENO;
    self->way = S_ISSOCK(status.st_mode) ? WRITE_SOCKET : WRITE_PLAIN;
    if (is_terminal || S_ISFIFO(status.st_mode)) {
        self->is_shared = context_host(ctx)->shard != NULL;
        int own = open("/proc/self/fd/1", O_WRONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
        if (own >= 0)
            self->descriptor = own;
        else
            self->way = WRITE_POLLED;
    }
    return self;
}

static void close_console(void *state) {
    console_t *self = state;
    pthread_mutex_lock(&lock);
    if (mid_line == self) {
        mid_line = NULL;
        is_torn = true;
    }
    turn_end(&self->turn, self->descriptor);
    pthread_mutex_unlock(&lock);
    if (self->descriptor != STDOUT_FILENO)
        close(self->descriptor);
    outbox_free(&self->outbox);
    free(self);
}

static const operator_t console_operator = {
    .name = "stdout",
    .traits = OPERATOR_SINK | OPERATOR_UNHURRIED,
    .open = open_console,
    .close = close_console,
    .record = outbox_record,
    .end = outbox_end,
    .poll = outbox_poll,
    .flush = outbox_flush,
    .snapshot = outbox_snapshot,
};

static plan_node_t *plan_console(plan_t *plan, const sink_request_t *request, problems_t *problems) {
    const stdout_keys_t *keys = request->config;
    const bool *takes_alerts = arena_copy(plan->arena, &request->takes_alerts, sizeof(bool));
    plan_node_t *node = outbox_plan(plan, request, &console_operator, takes_alerts, keys->delivery, problems);
    if (node)
        node->detail = "standard output";
    return node;
}

static const option_t options[] = {OUTBOX_DELIVERY_OPTION(stdout_keys_t), {0}};

const sink_type_t stdout_sink = {
    .name = "stdout",
    .help = "Prints readable lines on a terminal, and JSON lines otherwise.",
    .options = options,
    .config_size = sizeof(stdout_keys_t),
    .plan = plan_console,
};
