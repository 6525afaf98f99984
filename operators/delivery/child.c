// A line is delivered once the command has read it and exited with 0. Both ends of the pipe stay open here, so that
// what it left unread can be measured, and no write raises SIGPIPE.
#include "operators/delivery/child.h"

#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

// Not every kernel has a descriptor for a child's exit, so it is looked for, at steps that grow with the wait.
#define SHORTEST_STEP (MILLISECOND / 2)
#define LONGEST_STEP (100 * MILLISECOND)
enum { STEPS_PER_WAIT = 8 };

typedef struct {
    transport_t transport;
    const delivery_keys_t *keys;
    context_t *ctx;
    pid_t pid; // 0 while none is running.
    int reader, writer;
    text_t body;
    size_t written;
    int64_t started_at; // By the monotonic clock.
    bool has_timed_out;
    bool is_over;
    attempt_t attempt;
} child_t;

static void close_end(int *descriptor_p) {
    if (*descriptor_p >= 0)
        close(*descriptor_p);
    *descriptor_p = -1;
}

PRINTF_LIKE(3) static void conclude(child_t *self, verdict_t verdict, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self->attempt.why, sizeof self->attempt.why, format, arguments);
    va_end(arguments);
    self->attempt.verdict = verdict;
    self->is_over = true;
    self->pid = 0;
    close_end(&self->reader);
    close_end(&self->writer);
}

// The actor's thread blocks every signal and the program ignores some: the command must inherit neither. It leads a
// group of its own, so that a timeout ends what it has started too. Returns an errno, or 0.
static int spawn(child_t *self) {
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_init(&actions);
    int cause = posix_spawn_file_actions_adddup2(&actions, self->reader, STDIN_FILENO);
    // The job's standard output is for rows.
    cause = cause ? cause : posix_spawn_file_actions_adddup2(&actions, log_command_output(), STDOUT_FILENO);
    cause = cause ? cause : posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    cause = cause ? cause : posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    cause = cause ? cause : posix_spawn_file_actions_addchdir_np(&actions, self->keys->dir);

    strings_t command = self->keys->command;
    char **arguments = memory_zalloc(command.count + 1, sizeof *arguments);
    for (size_t i = 0; i < command.count; i++)
        arguments[i] = (char *)command.items[i];
    cause = cause ? cause : posix_spawnp(&self->pid, command.items[0], &actions, &attributes, arguments, environ);
    free(arguments);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

static void start(transport_t *transport, size_t address, text_t body) {
    (void)address;
    child_t *self = (child_t *)transport;
    self->body = body;
    self->written = 0;
    self->has_timed_out = false;
    self->attempt = (attempt_t){0};
    self->started_at = clock_read(CLOCK_MONOTONIC);
    int ends[2] = {-1, -1};
    int cause = pipe2(ends, O_CLOEXEC) == 0 && fcntl(ends[1], F_SETFL, O_NONBLOCK) == 0 ? 0 : errno;
    self->reader = ends[0];
    self->writer = ends[1];
    cause = cause ? cause : spawn(self);
    if (cause)
        conclude(self, ATTEMPT_UNSENT, "cannot run the command: %s", strerror(cause));
}

static void feed(child_t *self) {
    ssize_t size = write(self->writer, self->body.data + self->written, self->body.size - self->written);
    self->written += size > 0 ? (size_t)size : 0;
    if (self->written == self->body.size)
        close_end(&self->writer);
}

static size_t count_lines(text_t text) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '\n';
    return count;
}

// A command that succeeds and reads nothing has done its work, which a retry would repeat without end.
static void judge_success(child_t *self) {
    int unread = 0;
    size_t taken = ioctl(self->reader, FIONREAD, &unread) == 0 ? self->written - (size_t)unread : 0;
    self->attempt.rows_left = count_lines(text_after(self->body, taken));
    if (self->attempt.rows_left < count_lines(self->body))
        conclude(self, ATTEMPT_DELIVERED, "the command succeeded");
    else
        conclude(self, ATTEMPT_REFUSED, "the command exited without reading a row");
}

static void judge_exit(child_t *self, int status) {
    if (WIFEXITED(status) && WEXITSTATUS(status) == 0)
        judge_success(self);
    else if (self->has_timed_out)
        conclude(self, ATTEMPT_FAILED, "the command was killed after %s", duration_label(self->keys->timeout).text);
    else if (WIFEXITED(status))
        conclude(self, ATTEMPT_FAILED, "the command exited with %d", WEXITSTATUS(status));
    else
        conclude(self, ATTEMPT_FAILED, "the command died of signal %d", WTERMSIG(status));
}

// Only before it is reaped, while its id can be no other process's. It may have left its group.
static void kill_child(const child_t *self) {
    kill(-self->pid, SIGKILL);
    kill(self->pid, SIGKILL);
}

static void attend(child_t *self, int64_t waited) {
    if (self->writer >= 0)
        feed(self);
    int status = 0;
    pid_t ended = waitpid(self->pid, &status, WNOHANG);
    if (ended > 0) {
        judge_exit(self, status);
    } else if (ended < 0 && errno != EINTR) {
        conclude(self, ATTEMPT_FAILED, "cannot learn how the command ended: %s", strerror(errno));
    } else if (waited >= self->keys->timeout && !self->has_timed_out) {
        self->has_timed_out = true;
        kill_child(self);
    }
}

static int64_t work(transport_t *transport) {
    child_t *self = (child_t *)transport;
    int64_t waited = clock_read(CLOCK_MONOTONIC) - self->started_at;
    if (self->pid)
        attend(self, waited);
    context_watch(self->ctx, self->writer, POLLOUT);
    return self->pid ? time_min(time_max(waited / STEPS_PER_WAIT, SHORTEST_STEP), LONGEST_STEP) : TIME_NEVER;
}

static bool collect(transport_t *transport, size_t address, attempt_t *attempt) {
    (void)address;
    child_t *self = (child_t *)transport;
    bool was_over = self->is_over;
    *attempt = self->attempt;
    self->is_over = false;
    return was_over;
}

static void close_child(transport_t *transport) {
    child_t *self = (child_t *)transport;
    if (self->pid) {
        kill_child(self);
        while (waitpid(self->pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    close_end(&self->reader);
    close_end(&self->writer);
    free(self);
}

transport_t *child_transport_open(const delivery_spec_t *spec, context_t *ctx, tocsin_error_t *err) {
    struct sigaction action;
    if (sigaction(SIGCHLD, NULL, &action) == 0 && (action.sa_handler == SIG_IGN || action.sa_flags & SA_NOCLDWAIT)) {
        tocsin_error_set(err, TOCSIN_ERROR_RUN, "this process ignores SIGCHLD, so it cannot learn how a command ends");
        return NULL;
    }
    child_t *self = memory_alloc(sizeof *self);
    *self = (child_t){
        .transport = {start, work, collect, close_child}, .keys = &spec->keys, .ctx = ctx, .reader = -1, .writer = -1};
    return &self->transport;
}
