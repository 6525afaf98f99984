// Datagrams. A sender cannot be slowed, so what the socket's buffer has no room for is lost, and is counted.
#include "operators/net/peer.h"
#include "operators/net/watchset.h"
#include "operators/sources/intake.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <errno.h>
#include <linux/sock_diag.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { BATCH = 32, LARGEST_DATAGRAM = 64 << 10, SLOT_SIZE = LARGEST_DATAGRAM + FORMAT_PADDING, MOST_UNREAD = 1 << 21 };

// The kernel is asked for its drops no more often than this.
#define COUNT_INTERVAL (100 * MILLISECOND)

typedef struct {
    const char *listen;
    int64_t receive_buffer;
    intake_keys_t intake;
} udp_keys_t;

typedef struct {
    struct iovec data;
    struct sockaddr_storage sender;
    _Alignas(struct cmsghdr) char stamp[CMSG_SPACE(sizeof(struct timeval))];
} slot_t;

typedef struct {
    intake_t intake;
    source_t *source;
    int socket, receive_buffer;
    watchset_t timer; // Watched in place of the socket while that may not be read.
    peer_t peer;
    char *space;
    slot_t slots[BATCH];
    struct mmsghdr messages[BATCH];

    uint32_t kernel_drops;
    int64_t counted_at;
    bool is_count_due; // Datagrams have come since the last count.
    log_limit_t log_limit;
} udp_t;

static bool define_udp(const void *config, arena_t *arena, connector_facts_t *facts, problems_t *problems) {
    const udp_keys_t *keys = config;
    intake_define(facts);
    facts->detail = arena_printf(arena, "udp listen %s", keys->listen);
    return address_check(keys->listen, "listen", problems);
}

// SO_RXQ_OVFL would tell only with the next datagram that gets through, which may never come.
static bool count_drops(udp_t *self) {
    uint32_t memory[SK_MEMINFO_VARS] = {0};
    if (getsockopt(self->socket, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){sizeof memory}) != 0)
        return false;
    uint32_t dropped = memory[SK_MEMINFO_DROPS] - self->kernel_drops;
    self->kernel_drops = memory[SK_MEMINFO_DROPS];
    vitals_add(self->source->vitals, VITAL_DROPPED, dropped);
    if (dropped)
        log_limited(&self->log_limit, LOG_LEVEL_WARNING, self->source->name,
                    "datagrams dropped by the kernel: %s, and %s in all; if they come in bursts, raise receive_buffer",
                    count_label(dropped).text, count_label(vitals_get(self->source->vitals, VITAL_DROPPED)).text);
    return true;
}

// A sender that goes on cannot keep it here: the largest buffer holds fewer datagrams than this.
static int64_t discard_unread(const udp_t *self) {
    int64_t count = 0;
    while (count < MOST_UNREAD && recv(self->socket, NULL, 0, MSG_DONTWAIT) >= 0)
        count++;
    return count;
}

static void close_udp(void *state) {
    udp_t *self = state;
    if (self->socket >= 0) {
        count_drops(self);
        // The last warning may have been withheld.
        if (self->log_limit.withheld)
            log_write(LOG_LEVEL_WARNING, self->source->name, "datagrams dropped by the kernel in all: %s",
                      count_label(vitals_get(self->source->vitals, VITAL_DROPPED)).text);
        if (self->space)
            intake_abandon(&self->intake, discard_unread(self), "datagrams");
        close(self->socket);
    }
    watchset_close(&self->timer);
    intake_close(&self->intake);
    free(self->space);
    free(self);
}

static void tune_socket(udp_t *self, int wanted) {
    self->receive_buffer = wanted;
    if (setsockopt(self->socket, SOL_SOCKET, SO_RCVBUFFORCE, &wanted, sizeof wanted) != 0)
        setsockopt(self->socket, SOL_SOCKET, SO_RCVBUF, &wanted, sizeof wanted);
    // The kernel doubles the size, for its own bookkeeping.
    int doubled = 0;
    getsockopt(self->socket, SOL_SOCKET, SO_RCVBUF, &doubled, &(socklen_t){sizeof doubled});
    if (doubled / 2 < wanted)
        log_write(LOG_LEVEL_WARNING, self->source->name,
                  "the receive buffer is %s and not %s; to allow it, run: sysctl -w net.core.rmem_max=%d",
                  size_label(doubled / 2).text, size_label(wanted).text, wanted);
    if (self->source->spec->event_time >= 0)
        setsockopt(self->socket, SOL_SOCKET, SO_TIMESTAMP, &(int){1}, sizeof(int));
    if (!count_drops(self))
        log_write(LOG_LEVEL_WARNING, self->source->name, "this kernel does not say how many datagrams it drops");
}

static void adjust_udp(void *state, const void *config) {
    udp_t *self = state;
    const udp_keys_t *keys = config;
    self->intake.keys = keys->intake;
    if (keys->receive_buffer != self->receive_buffer)
        tune_socket(self, (int)keys->receive_buffer);
}

static void ready_slot(udp_t *self, size_t index) {
    slot_t *slot = &self->slots[index];
    slot->data = (struct iovec){self->space + index * SLOT_SIZE, LARGEST_DATAGRAM};
    self->messages[index].msg_hdr = (struct msghdr){.msg_name = &slot->sender,
                                                    .msg_namelen = sizeof slot->sender,
                                                    .msg_iov = &slot->data,
                                                    .msg_iovlen = 1,
                                                    .msg_control = slot->stamp,
                                                    .msg_controllen = sizeof slot->stamp};
}

static void *open_udp(const void *config, source_t *source, unpacker_t *restored, tocsin_error_t *err) {
    const udp_keys_t *keys = config;
    udp_t *self = memory_zalloc(1, sizeof *self);
    self->source = source;
    self->socket = address_listen(keys->listen, SOCK_DGRAM, err);
    if (self->socket < 0 || !watchset_open(&self->timer, err) ||
        !intake_open(&self->intake, source, &keys->intake, restored, err)) {
        close_udp(self);
        return NULL;
    }
    tune_socket(self, (int)keys->receive_buffer);
    self->space = memory_zalloc(BATCH, SLOT_SIZE);
    for (size_t index = 0; index < BATCH; index++)
        ready_slot(self, index);
    context_watch(source->ctx, self->socket, POLLIN);
    return self;
}

static void take_datagram(udp_t *self, size_t index) {
    const struct mmsghdr *message = &self->messages[index];
    char *data = self->slots[index].data.iov_base;
    memset(data + message->msg_len, 0, FORMAT_PADDING);
    peer_set(&self->peer, message->msg_hdr.msg_name, message->msg_hdr.msg_namelen);
    bundle_t bundle = {.kind = message->msg_hdr.msg_flags & MSG_TRUNC ? BUNDLE_OVERSIZED : BUNDLE_MESSAGE,
                       .arrival = self->source->now,
                       .peer = self->peer.name,
                       .bytes = {data, message->msg_len}};
    intake_take(&self->intake, &bundle, self->peer.host);
    ready_slot(self, index);
}

// When the kernel received it, or TIME_MIN.
static int64_t time_received(struct msghdr *message) {
    const struct cmsghdr *control = CMSG_FIRSTHDR(message);
    if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_TIMESTAMP)
        return TIME_MIN;
    struct timeval time;
    memcpy(&time, CMSG_DATA(control), sizeof time);
    return time.tv_sec * SECOND + time.tv_usec;
}

static void count_soon(udp_t *self) {
    int64_t now = self->source->now;
    if (now >= self->counted_at && now < self->counted_at + COUNT_INTERVAL) {
        source_wake_at(self->source, self->counted_at + COUNT_INTERVAL);
        return;
    }
    count_drops(self);
    self->counted_at = now;
    self->is_count_due = false;
}

// The socket is left to fill up, and its drops are counted meanwhile.
static void turn_away_udp(void *state) {
    udp_t *self = state;
    count_drops(self);
    watchset_ring_at(&self->timer, clock_read(CLOCK_MONOTONIC) + COUNT_INTERVAL);
    context_watch(self->source->ctx, self->timer.descriptor, POLLIN);
}

static bool poll_udp(void *state) {
    udp_t *self = state;
    source_t *source = self->source;
    if (!intake_begin(&self->intake)) {
        turn_away_udp(self);
        return false;
    }
    context_watch(source->ctx, self->socket, POLLIN);
    int count = recvmmsg(self->socket, self->messages, BATCH, 0, NULL);
    bool is_empty = count < 0 && errno == EAGAIN;
    if (count < 0 && !is_empty && errno != EINTR)
        context_fail(source->ctx, "cannot receive a datagram: %s", strerror(errno));
    // A socket that never runs dry still shows how far it has been read, so a quiet host cannot hold time back.
    int64_t read_until = count == BATCH ? time_received(&self->messages[BATCH - 1].msg_hdr) : source->now;
    for (int index = 0; index < count; index++)
        take_datagram(self, (size_t)index);
    intake_end(&self->intake);
    if (count > 0 || is_empty)
        intake_caught_up(&self->intake, read_until);
    self->is_count_due |= count > 0;
    if (self->is_count_due)
        count_soon(self);
    return is_empty;
}

static const option_t options[] = {
    {.name = "listen",
     .type = OPTION_STRING,
     .offset = offsetof(udp_keys_t, listen),
     .required = true,
     .help = "The \"host:port\" that datagrams are sent to. With no host it is loopback."},
    {.name = "receive_buffer",
     .type = OPTION_SIZE,
     .offset = offsetof(udp_keys_t, receive_buffer),
     .fallback = "8MiB",
     .min = "4KiB",
     .max = "512MiB",
     .help = "What the kernel holds while the job is busy. Beyond that it drops datagrams, which are counted."},
    INTAKE_OPTIONS(udp_keys_t),
    {0},
};

static const connector_t connector = {
    .define = define_udp,
    .open = open_udp,
    .close = close_udp,
    .poll = poll_udp,
    .turn_away = turn_away_udp,
    .snapshot = intake_snapshot,
    .committed = intake_committed,
    .adjust = adjust_udp,
};

const source_type_t udp_source = {
    .name = "udp",
    .help = "Reads records from UDP datagrams.",
    .options = options,
    .config_size = sizeof(udp_keys_t),
    .connector = &connector,
    .adjustable = (const char *const[]){"receive_buffer", "max_journal", NULL},
};
