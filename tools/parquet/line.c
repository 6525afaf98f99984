#include "tools/parquet/line.h"

#include "runtime/thread.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zmq.h>

static struct {
    const char *folder;
    pthread_mutex_t folder_lock;
    void *socket;
    zmq_msg_t request;
    buffer_t reply;
} line = {.folder_lock = PTHREAD_MUTEX_INITIALIZER};

static void remove_folder(void) {
    pthread_mutex_lock(&line.folder_lock);
    if (line.folder)
        wire_remove_folder(line.folder);
    line.folder = NULL;
    pthread_mutex_unlock(&line.folder_lock);
}

static void *watch_lifeline(void *unused) {
    (void)unused;
    char byte = 0;
    while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR)
        continue;
    remove_folder();
    _exit(0);
}

void line_abandon(const char *why) {
    fprintf(stderr, "%s\n", why);
    remove_folder();
    _exit(1);
}

bool line_open(const char *folder, tocsin_error_t *err) {
    if (mkdir(folder, 0700) != 0)
        return tocsin_error_system(err, "cannot make %s", folder);
    line.folder = folder;
    char endpoint[PATH_MAX];
    snprintf(endpoint, sizeof endpoint, "ipc://%s/" WIRE_SOCKET_NAME, folder);
    void *context = zmq_ctx_new();
    line.socket = context ? zmq_socket(context, ZMQ_DEALER) : NULL;
    const int no_limit = 0;
    pthread_t watcher;
    if (!line.socket || zmq_setsockopt(line.socket, ZMQ_HANDSHAKE_IVL, &no_limit, sizeof no_limit) != 0 ||
        zmq_bind(line.socket, endpoint) != 0 || !thread_start(&watcher, watch_lifeline, NULL)) {
        tocsin_error_system(err, "cannot listen in %s", folder);
        remove_folder();
        return false;
    }
    zmq_msg_init(&line.request);
    fputs(WIRE_GREETING, stdout);
    fflush(stdout);
    return true;
}

wire_kind_t line_receive(unpacker_t *request) {
    while (zmq_msg_recv(&line.request, line.socket, 0) < 0)
        if (errno != EINTR)
            line_abandon(zmq_strerror(errno));
    remove_folder();
    *request = (unpacker_t){.rest = {zmq_msg_data(&line.request), zmq_msg_size(&line.request)}};
    return (wire_kind_t)unpack_integer(request);
}

buffer_t *line_begin(wire_kind_t kind) {
    line.reply.size = 0;
    pack_integer(&line.reply, kind);
    return &line.reply;
}

void line_send(void) {
    while (zmq_send(line.socket, line.reply.data, line.reply.size, 0) < 0)
        if (errno != EINTR)
            line_abandon(zmq_strerror(errno));
}
