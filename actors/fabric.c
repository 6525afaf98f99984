#include "actors/fabric.h"

#include <czmq.h>
#include <stdatomic.h>

enum { ACTOR_PIPE_MESSAGES = 1000 };

static struct {
    bool owns_process;
    pthread_mutex_t lock;
    void *context;
    size_t sockets;
} fabric = {.lock = PTHREAD_MUTEX_INITIALIZER};

void fabric_claim_process(void) {
    fabric.owns_process = true;
}

bool fabric_owns_process(void) {
    return fabric.owns_process;
}

static void *ready_czmq(void) {
    zsys_handler_set(NULL);
    void *context = zsys_init();
    zsys_set_logstream(stderr);
    zsys_set_pipehwm(ACTOR_PIPE_MESSAGES);
    return context;
}

static void *hold_context(void) {
    pthread_mutex_lock(&fabric.lock);
    if (!fabric.context && (fabric.context = fabric.owns_process ? ready_czmq() : zmq_ctx_new()))
        zmq_ctx_set(fabric.context, ZMQ_MAX_SOCKETS, FABRIC_SOCKET_SLOTS);
    void *context = fabric.context;
    fabric.sockets += context != NULL;
    pthread_mutex_unlock(&fabric.lock);
    return context;
}

// It ends under the lock: libzmq sets up and tears down OpenPGM's globals with the first and last context, unguarded.
static void release_context(void) {
    pthread_mutex_lock(&fabric.lock);
    void *spent = --fabric.sockets == 0 && !fabric.owns_process ? fabric.context : NULL;
    if (spent)
        fabric.context = NULL;
    while (spent && zmq_ctx_term(spent) != 0 && errno == EINTR)
        continue;
    pthread_mutex_unlock(&fabric.lock);
}

void fabric_ready(void) {
    if (fabric.owns_process && hold_context())
        release_context();
}

void fabric_set(void *socket, int option, int value) {
    zmq_setsockopt(socket, option, &value, sizeof value);
}

void *fabric_socket(int type) {
    void *context = hold_context();
    void *socket = context ? zmq_socket(context, type) : NULL;
    int cause = errno;
    if (socket)
        fabric_set(socket, ZMQ_LINGER, 0);
    else if (context)
        release_context();
    errno = cause;
    return socket;
}

void fabric_close(void **socket_p) {
    if (!*socket_p)
        return;
    zmq_close(*socket_p);
    *socket_p = NULL;
    release_context();
}

static bool open_end(void **socket_p) {
    if (!(*socket_p = fabric_socket(ZMQ_PAIR)))
        return false;
    fabric_set(*socket_p, ZMQ_SNDHWM, 0);
    fabric_set(*socket_p, ZMQ_RCVHWM, 0);
    return true;
}

bool fabric_pair(void **first_p, void **second_p) {
    // libzmq frees an endpoint's name some time after its socket is closed, so none is used twice.
    static atomic_size_t serial;
    char endpoint[64];
    snprintf(endpoint, sizeof endpoint, "inproc://tocsin-pipe-%zu", atomic_fetch_add(&serial, 1));
    return open_end(first_p) && open_end(second_p) && zmq_bind(*second_p, endpoint) == 0 &&
           zmq_connect(*first_p, endpoint) == 0;
}
