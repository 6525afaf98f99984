// A thread of its own looks at the job, since the one that starts and reloads it may be busy for minutes.
// sd_notify would need $NOTIFY_SOCKET to stay in the environment, and could wait for the manager for ever.
#include "tools/cli/service.h"

#include "actors/control/stats.h"
#include "runtime/log.h"
#include "runtime/text/units.h"
#include "runtime/text/utf8.h"
#include "runtime/thread.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define LONGEST_PAUSE (2 * SECOND)
#define SHORTEST_PAUSE (10 * MILLISECOND)
// What a start or a reload is given after its last sign of work.
#define EXTENSION MINUTE

enum {
    SEND_TIMEOUT_SECONDS = 5,
    WORKING_SHARE = 100, // Under one part in this many of a processor is idle threads ticking over.
};

typedef enum { SERVICE_STARTING, SERVICE_RUNNING, SERVICE_RELOADING, SERVICE_STOPPING, SERVICE_ENDED } phase_t;

typedef struct {
    int64_t at;
    int64_t processor; // Of the other threads.
    int64_t blocks;    // Read from and written to disks.
} effort_t;

static struct {
    bool is_active;
    int socket;
    struct sockaddr_un address;
    socklen_t address_size;
    int64_t watchdog; // 0 if there is none.
    pthread_t thread;

    pthread_mutex_t lock; // For all below.
    pthread_cond_t ended;
    phase_t phase;
    observed_t observed;
    int64_t worked_at;
    const stats_t *stats; // The last, which is in the arena.
    arena_t arena;
    bool is_unreachable;
} service = {.lock = PTHREAD_MUTEX_INITIALIZER, .ended = PTHREAD_COND_INITIALIZER};

// Frees the message.
static void send_message(buffer_t *message) {
    if (message->size) {
        bool is_sent = sendto(service.socket, message->data, message->size, MSG_NOSIGNAL,
                              (const struct sockaddr *)&service.address, service.address_size) >= 0;
        if (!is_sent && !service.is_unreachable)
            log_write(LOG_LEVEL_WARNING, NULL, "cannot notify the service manager: %s", strerror(errno));
        service.is_unreachable = !is_sent;
    }
    buffer_free(message);
}

// Looking at the job

static void write_status(const stats_t *stats, const stats_t *before, buffer_t *out) {
    int64_t read = 0, firing = 0;
    for (size_t i = 0; i < stats->node_count; i++) {
        read += strcmp(stats->nodes[i].kind, "source") == 0 ? stats->nodes[i].vitals[VITAL_IN] : 0;
        firing += stats->nodes[i].vitals[VITAL_FIRING];
    }
    buffer_printf(out, "STATUS=%s: %s read, %s firing", stats_state_name(stats), count_label(read).text,
                  count_label(firing).text);
    if (stats->cluster) {
        buffer_append_string(out, "; ");
        stats_cluster_summarize(stats->cluster, out);
    }
    stats_diagnosis_t diagnosis = stats_diagnose(stats, before);
    if (diagnosis.text[0]) {
        buffer_append_string(out, "; ");
        utf8_write_printable(text_of(diagnosis.text), out);
    }
    buffer_append_string(out, stats->is_outdated ? "; the last reload was refused\n" : "\n");
}

// An actor that waits for a sink, a pipe or a resume sleeps between turns, and so is alive however long it waits.
static bool are_actors_alive(const stats_t *stats) {
    int64_t patience = service.watchdog ? service.watchdog / 2 : STATS_STUCK_AFTER;
    for (size_t i = 0; i < stats->actor_count; i++)
        if (stats->actors[i].turn >= patience)
            return false;
    return true;
}

// False if an actor is stuck.
static bool look_at_job(buffer_t *message) {
    if (!service.observed.job && !service.observed.lineup)
        return true;
    arena_t arena = {0};
    const stats_t *stats = observed_take_stats(service.observed, &arena);
    if (service.phase == SERVICE_RUNNING)
        write_status(stats, service.stats, message);
    arena_free(&service.arena);
    service.arena = arena;
    service.stats = stats;
    // As when `tocsin stop` has asked.
    if (service.phase == SERVICE_RUNNING && stats->is_stopping) {
        service.phase = SERVICE_STOPPING;
        buffer_append_string(message, "STOPPING=1\n");
    }
    return are_actors_alive(stats);
}

static effort_t measure_effort(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return (effort_t){.at = clock_read(CLOCK_MONOTONIC),
                      .processor = clock_read(CLOCK_PROCESS_CPUTIME_ID) - clock_read(CLOCK_THREAD_CPUTIME_ID),
                      .blocks = usage.ru_inblock + usage.ru_oublock};
}

static void report(effort_t before, effort_t now) {
    buffer_t message = {0};
    bool has_worked =
        now.blocks > before.blocks || (now.processor - before.processor) * WORKING_SHARE > now.at - before.at;
    if (has_worked)
        service.worked_at = now.at;
    // The actors of a job whose reload has hung are asleep, like those of a sound one.
    bool has_hung = service.phase == SERVICE_RELOADING && now.at - service.worked_at > EXTENSION;
    bool is_alive = look_at_job(&message) && !has_hung;
    if (is_alive && service.watchdog && service.phase != SERVICE_STARTING)
        buffer_append_string(&message, "WATCHDOG=1\n");
    // It puts the watchdog off too, so an actor that is stuck in a loop must not earn it.
    if (is_alive && has_worked && (service.phase == SERVICE_STARTING || service.phase == SERVICE_RELOADING))
        buffer_printf(&message, "EXTEND_TIMEOUT_USEC=%" PRId64 "\n", EXTENSION);
    send_message(&message);
}

static void *keep_watch(void *unused) {
    int64_t pause = service.watchdog ? time_min(service.watchdog / 4, LONGEST_PAUSE) : LONGEST_PAUSE;
    effort_t before = measure_effort();
    pthread_mutex_lock(&service.lock);
    while (service.phase != SERVICE_ENDED) {
        int64_t due = clock_read(CLOCK_MONOTONIC) + time_max(pause, SHORTEST_PAUSE);
        struct timespec deadline = {.tv_sec = due / SECOND, .tv_nsec = due % SECOND * 1000};
        if (pthread_cond_clockwait(&service.ended, &service.lock, CLOCK_MONOTONIC, &deadline) != ETIMEDOUT ||
            service.phase == SERVICE_ENDED)
            continue;
        effort_t now = measure_effort();
        report(before, now);
        before = now;
    }
    pthread_mutex_unlock(&service.lock);
    return unused;
}

// Beginning and ending

// 0 unless it is a positive number.
static int64_t take_number(const char *name) {
    const char *value = getenv(name);
    char *end = NULL;
    int64_t number = value ? strtoll(value, &end, 10) : 0;
    number = number > 0 && !*end ? number : 0;
    unsetenv(name);
    return number;
}

// Returns what is wrong, or NULL.
static const char *open_socket(const char *name) {
    size_t size = strlen(name);
    if ((name[0] != '/' && name[0] != '@') || size >= sizeof(service.address.sun_path))
        return "$NOTIFY_SOCKET is not the address of a Unix socket";
    service.address.sun_family = AF_UNIX;
    memcpy(service.address.sun_path, name, size);
    if (name[0] == '@')
        service.address.sun_path[0] = '\0';
    service.address_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size);
    service.socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (service.socket < 0)
        return strerror(errno);
    struct timeval timeout = {.tv_sec = SEND_TIMEOUT_SECONDS};
    setsockopt(service.socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
    return NULL;
}

static void announce(const char *text) {
    buffer_t message = {0};
    buffer_append_string(&message, text);
    send_message(&message);
}

static const char *start_watch(void) {
    announce("STATUS=starting\n");
    int cause = thread_start(&service.thread, keep_watch, NULL) ? 0 : errno;
    if (cause)
        close(service.socket);
    return cause ? strerror(cause) : NULL;
}

void service_begin(void) {
    const char *name = getenv("NOTIFY_SOCKET");
    if (!name || !*name)
        return;
    const char *fault = open_socket(name);
    unsetenv("NOTIFY_SOCKET");
    int64_t period = take_number("WATCHDOG_USEC"), watched = take_number("WATCHDOG_PID");
    service.watchdog = !watched || watched == getpid() ? period : 0;
    fault = fault ? fault : start_watch();
    service.is_active = !fault;
    if (fault)
        log_write(LOG_LEVEL_WARNING, NULL, "cannot notify the service manager: %s", fault);
}

void service_end(int status) {
    if (!service.is_active)
        return;
    pthread_mutex_lock(&service.lock);
    bool has_run = service.phase != SERVICE_STARTING;
    service.phase = SERVICE_ENDED;
    pthread_cond_signal(&service.ended);
    pthread_mutex_unlock(&service.lock);
    pthread_join(service.thread, NULL);
    announce(!status ? "STATUS=stopped\n" : has_run ? "STATUS=failed\n" : "STATUS=failed to start\n");
    arena_free(&service.arena);
    close(service.socket);
    service.is_active = false;
}

// What the job does

void service_watch(observed_t observed) {
    pthread_mutex_lock(&service.lock);
    service.observed = observed;
    pthread_mutex_unlock(&service.lock);
}

// Nothing follows a stop, not even the end of a reload that it cut short.
static void enter(phase_t phase, const char *news) {
    if (!service.is_active)
        return;
    pthread_mutex_lock(&service.lock);
    if (service.phase != phase && service.phase < SERVICE_STOPPING) {
        service.phase = phase;
        service.worked_at = clock_read(CLOCK_MONOTONIC);
        buffer_t message = {0};
        buffer_printf(&message, "%sMONOTONIC_USEC=%" PRId64 "\n", news, service.worked_at);
        if (phase == SERVICE_RUNNING)
            look_at_job(&message);
        send_message(&message);
    }
    pthread_mutex_unlock(&service.lock);
}

void service_note_running(void) {
    enter(SERVICE_RUNNING, "READY=1\n");
}

void service_note_reloading(void) {
    enter(SERVICE_RELOADING, "RELOADING=1\nSTATUS=reloading\n");
}

void service_note_stopping(void) {
    enter(SERVICE_STOPPING, "STOPPING=1\nSTATUS=stopping\n");
}
