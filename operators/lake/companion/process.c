#include "operators/lake/companion/process.h"

#include "operators/lake/companion/wire.h"
#include "operators/places.h"
#include "runtime/memory.h"
#include "runtime/time/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROGRAM_NAME "tocsin-parquet"

// It hangs if it uses no processor time for one spell, or gives no answer for this many.
enum { SPELL_SECONDS = 60, MOST_SPELLS = 30 };

static bool is_program(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static bool is_in(text_t folder, buffer_t *path) {
    path->size = 0;
    buffer_printf(path, "%.*s/" PROGRAM_NAME, TEXT_ARGS(folder));
    return folder.size && folder.data[0] == '/' && is_program(buffer_string(path));
}

bool process_find(buffer_t *path, tocsin_error_t *err) {
    static const char remedy[] = "to get it, put micromamba on the PATH and run `tools/dev build` in Tocsin's source, "
                                 "or see docs/install.md";
    const char *named = getenv("TOCSIN_PARQUET");
    if (named && *named) {
        buffer_append_string(path, named);
        return is_program(named) || tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                                                     "Parquet and Delta need the program " PROGRAM_NAME
                                                     ", and $TOCSIN_PARQUET names '%s', which is not a program; %s",
                                                     named, remedy);
    }
    char own[PATH_MAX];
    ssize_t size = readlink("/proc/self/exe", own, sizeof own);
    const char *slash = size > 0 ? memrchr(own, '/', (size_t)size) : NULL;
    if ((slash && is_in((text_t){own, (size_t)(slash - own)}, path)) || is_in(TEXT(TOCSIN_BINDIR), path))
        return true;
    for (const char *rest = getenv("PATH"); rest && *rest;) {
        size_t length = strcspn(rest, ":");
        if (is_in((text_t){rest, length}, path))
            return true;
        rest += length + (rest[length] == ':');
    }
    return tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                            "Parquet and Delta need the program " PROGRAM_NAME ", which is not installed; %s", remedy);
}

// A socket's path is short, and a container may have no /tmp that it can write.
static bool name_folder(process_t *self, tocsin_error_t *err) {
    uint64_t token = 0;
    if (getrandom(&token, sizeof token, 0) < 0)
        return tocsin_error_system(err, "cannot name a folder for " PROGRAM_NAME);
    const char *parents[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};
    for (size_t i = 0; i < COUNT_OF(parents); i++)
        if (parents[i] && parents[i][0] == '/' && access(parents[i], W_OK | X_OK) == 0 &&
            snprintf(self->folder, sizeof self->folder, "%s/" PROGRAM_NAME "-%016" PRIx64, parents[i], token) <
                (int)sizeof self->folder)
            return true;
    return tocsin_error_set(err, TOCSIN_ERROR_RUN, PROGRAM_NAME " needs a temporary folder; set $TMPDIR to one");
}

// In a group of its own it gets none of the terminal's signals. Returns an errno, or 0.
static int spawn(process_t *self, const char *path, int lifeline) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int cause = 0;
    for (int standard = STDIN_FILENO; standard <= STDERR_FILENO && !cause; standard++)
        cause = posix_spawn_file_actions_adddup2(&actions, lifeline, standard);
    cause = cause ? cause : posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    char *arguments[] = {(char *)path, self->is_background ? "--background" : "--foreground", self->folder, NULL};
    cause = cause ? cause : posix_spawn(&self->pid, path, &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

// Returns its wait status, or -1 if an embedding program took that.
static int end(process_t *self) {
    int status = -1;
    if (waitpid(self->pid, &status, WNOHANG) == 0) {
        kill(self->pid, SIGKILL);
        while (waitpid(self->pid, &status, 0) < 0 && errno == EINTR)
            continue;
    }
    self->pid = 0;
    close(self->lifeline);
    zmq_msg_close(&self->reply);
    if (self->socket)
        zmq_close(self->socket);
    self->socket = NULL;
    wire_remove_folder(self->folder);
    return status;
}

void process_stop(process_t *self) {
    if (self->pid)
        end(self);
}

// False once the lifeline has closed.
static bool listen_to(process_t *self) {
    char bytes[4096];
    ssize_t size = recv(self->lifeline, bytes, sizeof bytes, MSG_DONTWAIT);
    size_t kept = strlen(self->said);
    if (size > 0)
        snprintf(self->said + kept, sizeof self->said - kept, "%.*s", (int)size, bytes);
    return size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR));
}

static process_status_t bury(process_t *self, tocsin_error_t *err) {
    int status = end(self);
    text_t said = text_trim(text_of(self->said));
    const char *colon = said.size ? ": " : "";
    if (status != -1 && WIFSIGNALED(status))
        tocsin_error_set(err, TOCSIN_ERROR_RUN, PROGRAM_NAME " was ended by signal %d%s%.*s", WTERMSIG(status), colon,
                         TEXT_ARGS(said));
    else
        tocsin_error_set(err, TOCSIN_ERROR_RUN, PROGRAM_NAME " exited%s%.*s", colon, TEXT_ARGS(said));
    return PROCESS_LOST;
}

static int64_t processor_time(const process_t *self) {
    clockid_t clock = 0;
    struct timespec used = {0};
    if (clock_getcpuclockid(self->pid, &clock) == 0)
        clock_gettime(clock, &used);
    return used.tv_sec * SECOND + used.tv_nsec / 1000;
}

static long spell_ms(void) {
    const char *set = getenv("TOCSIN_PARQUET_TIMEOUT");
    long seconds = set ? strtol(set, NULL, 10) : 0;
    return 1000 * (seconds > 0 && seconds < 1000000 ? seconds : SPELL_SECONDS);
}

// For a reply, or for the greeting while there is no socket.
static process_status_t await(process_t *self, tocsin_error_t *err) {
    zmq_pollitem_t items[] = {
        {.fd = self->cancel, .events = ZMQ_POLLIN},
        {.fd = self->lifeline, .events = ZMQ_POLLIN},
        {.socket = self->socket, .events = ZMQ_POLLIN},
    };
    int64_t used = processor_time(self);
    for (int spells = 0; spells < MOST_SPELLS;) {
        int ready = zmq_poll(items, self->socket ? 3 : 2, spell_ms());
        if (ready < 0 && errno == EINTR)
            continue;
        if (ready < 0 || items[0].revents) {
            end(self);
            tocsin_error_set(err, TOCSIN_ERROR_RUN, "the call to " PROGRAM_NAME " was cancelled");
            return PROCESS_FAILED;
        }
        if (items[2].revents && zmq_msg_recv(&self->reply, self->socket, ZMQ_DONTWAIT) >= 0)
            return PROCESS_OK;
        if (items[1].revents && !listen_to(self))
            return bury(self, err);
        if (!self->socket && strstr(self->said, " (protocol ") && strstr(self->said, ")\n"))
            return PROCESS_OK;
        if (ready == 0) {
            int64_t before = used;
            used = processor_time(self);
            spells = used == before ? MOST_SPELLS : spells + 1;
        }
    }
    end(self);
    tocsin_error_set(err, TOCSIN_ERROR_RUN, PROGRAM_NAME " stopped answering");
    return PROCESS_LOST;
}

static bool connect_to(process_t *self, tocsin_error_t *err) {
    char endpoint[128];
    snprintf(endpoint, sizeof endpoint, "ipc://%s/" WIRE_SOCKET_NAME, self->folder);
    self->context = self->context ? self->context : zmq_ctx_new();
    self->socket = self->context ? zmq_socket(self->context, ZMQ_DEALER) : NULL;
    // Once the folder has gone anyone may take its name, so there is no second attempt.
    const int zero = 0;
    const int never = -1;
    if (self->socket && zmq_setsockopt(self->socket, ZMQ_LINGER, &zero, sizeof zero) == 0 &&
        zmq_setsockopt(self->socket, ZMQ_HANDSHAKE_IVL, &zero, sizeof zero) == 0 &&
        zmq_setsockopt(self->socket, ZMQ_RECONNECT_IVL, &never, sizeof never) == 0 &&
        zmq_connect(self->socket, endpoint) == 0)
        return true;
    return tocsin_error_system(err, "cannot connect to " PROGRAM_NAME);
}

static bool launch(process_t *self, const char *path, tocsin_error_t *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return tocsin_error_system(err, "cannot start %s", path);
    int cause = spawn(self, path, ends[1]);
    close(ends[1]);
    if (cause) {
        close(ends[0]);
        self->pid = 0;
        errno = cause;
        return tocsin_error_system(err, "cannot start %s", path);
    }
    self->lifeline = ends[0];
    self->said[0] = '\0';
    zmq_msg_init(&self->reply);
    return true;
}

static bool check_greeting(const process_t *self, const char *path, tocsin_error_t *err) {
    return strstr(self->said, WIRE_GREETING) ||
           tocsin_error_set(err, TOCSIN_ERROR_RUN, "%s is %.*s, but this Tocsin needs %.*s; install the two together",
                            path, TEXT_ARGS(text_trim(text_of(self->said))), TEXT_ARGS(text_trim(TEXT(WIRE_GREETING))));
}

process_status_t process_start(process_t *self, tocsin_error_t *err) {
    buffer_t path = {0};
    process_status_t status = PROCESS_FAILED;
    if (process_find(&path, err) && name_folder(self, err) && launch(self, buffer_string(&path), err))
        status = await(self, err);
    if (status == PROCESS_OK && !(check_greeting(self, buffer_string(&path), err) && connect_to(self, err))) {
        end(self);
        status = PROCESS_FAILED;
    }
    // No file is at fault.
    if (status != PROCESS_OK)
        err->code = TOCSIN_ERROR_RUN;
    self->said[0] = '\0';
    buffer_free(&path);
    return status;
}

// A send fails only when the process has gone, which the next wait finds.
void process_tell(process_t *self, text_t request) {
    while (zmq_send(self->socket, request.data, request.size, ZMQ_DONTWAIT) < 0 && errno == EINTR)
        continue;
}

process_status_t process_ask(process_t *self, text_t request, text_t *reply_p, tocsin_error_t *err) {
    process_tell(self, request);
    process_status_t status = await(self, err);
    if (status == PROCESS_OK)
        *reply_p = (text_t){zmq_msg_data(&self->reply), zmq_msg_size(&self->reply)};
    return status;
}
