/* Open-loop latency driver for any stream engine (Linux).
 *
 *   latency_driver [--flows] EVENT_PORT RESULT_PORT RATE WARMUP_S MEASURE_S [COMMAND...]
 *
 * Listens on 127.0.0.1. From the moment the engine connects to EVENT_PORT it is sent
 *   {"id":N,"key":"k<0..9999>","value":<double>,"sent":<intended CLOCK_MONOTONIC ns>}
 * RATE times a second. Every 10th event has value > 0.9, and for each of those the engine
 * writes one line containing "sent":<same number> on any connection to RESULT_PORT.
 * With --flows the events are those of examples/threat-hunt, with "sent", and every 10th is to a new listed address.
 * Latency runs from the intended send time, so a stall is charged to every event it delays.
 *
 * One thread, asleep in ppoll between events: it leaves the cores to the engine, and in return
 * its own wake-up delay is part of latency_us. That delay is reported as send_lag_us, and
 * from_write_us is the latency without it (a diagnostic: it also hides back-pressure).
 *
 * COMMAND, if given, is started once the ports are open and killed at the end; it should exec
 * the engine, whose start-up time, peak RSS and CPU use are then reported too.
 * Prints one JSON object. Exits 0 only if each expected result came back exactly once.
 *
 * With "-" for each of RATE, WARMUP_S and MEASURE_S, each line of standard input gives those three for one round, which
 * prints one object. COMMAND is stopped between rounds, so engines can take turns and each is warmed up only once.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)
enum { CONNECT_LIMIT_S = 60, DRAIN_LIMIT_S = 30, MAX_EVENTS = 100000000 };
enum { EVERY = 10, MAX_LINE = 192, BATCH = 256, MAX_CONNS = 32, BUFFER = 1 << 16 };
enum { EVENT_LISTENER, RESULT_LISTENER, EVENTS, FIRST_CONN, FDS = FIRST_CONN + MAX_CONNS };

static struct pollfd fds[FDS];
static struct {
    size_t used;
    char text[BUFFER];
} input[FDS];
static int64_t rate, start, total, first_measured;
static int64_t *written_at, *answered_at; /* one slot per event with value > 0.9 */
static int64_t received, duplicates, unexpected, first_result;
static int used_fds = FIRST_CONN, events = -1;
static pid_t engine;
static clockid_t engine_clock = CLOCK_PROCESS_CPUTIME_ID;
static int64_t launched;
static int sends_flows;
static int64_t monotonic_to_wall;

static void die(const char *what) {
    perror(what);
    exit(2);
}

static int64_t read_clock(clockid_t id) {
    struct timespec t;
    return clock_gettime(id, &t) ? 0 : t.tv_sec * SECOND + t.tv_nsec;
}
static int64_t now(void) {
    return read_clock(CLOCK_MONOTONIC);
}
static int64_t due(int64_t id) {
    return start + id * SECOND / rate;
}
static int alerts(int64_t id) {
    return id % EVERY == EVERY - 1;
}

static int listen_on(int port) {
    struct sockaddr_in a = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int one = 1, fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        die("socket");
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &one, sizeof one);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &one, sizeof one); /* accepted sockets inherit it */
    if (bind(fd, (struct sockaddr *)&a, sizeof a) || listen(fd, MAX_CONNS))
        die("listen");
    return fd;
}

static int format_flow(char *out, int64_t id, unsigned key, unsigned r) {
    static unsigned listed; /* counts on through rounds, as an address fires only once */
    char dst[40];
    listed += alerts(id);
    if (alerts(id))
        sprintf(dst, "2001:db8:bad::%x:%x", listed >> 16, listed & 0xffff);
    else
        sprintf(dst, "198.51.100.%u", key / 100);
    return sprintf(out,
                   "{\"ts\":%" PRId64
                   ",\"src\":\"192.0.2.%u\",\"dst\":\"%s\",\"port\":443,\"bytes\":%u,\"sent\":%" PRId64 "}\n",
                   (due(id) + monotonic_to_wall) / 1000, key % 100, dst, r % 100000, due(id));
}

static int format_event(char *out, int64_t id) {
    uint64_t h = (uint64_t)(id + 1) * 0x9e3779b97f4a7c15u;
    h = (h ^ h >> 32) * 0xbf58476d1ce4e5b9u;
    unsigned key = (h >> 40) % 10000, r = h >> 8;
    if (sends_flows)
        return format_flow(out, id, key, r);
    unsigned millionths = alerts(id) ? 901000 + r % 99000 : r % 899000;
    return sprintf(out, "{\"id\":%" PRId64 ",\"key\":\"k%u\",\"value\":0.%06u,\"sent\":%" PRId64 "}\n", id, key,
                   millionths, due(id));
}

static void on_result(const char *line, int64_t at) {
    const char *field = strstr(line, "\"sent\":");
    int64_t sent = field ? strtoll(field + 7, NULL, 10) : 0;
    if (!start || sent < start || sent >= due(total)) {
        unexpected++;
        return;
    }
    int64_t id = ((sent - start) * rate + SECOND - 1) / SECOND;
    if (due(id) != sent || !alerts(id)) {
        unexpected++;
        return;
    }
    if (answered_at[id / EVERY]) {
        duplicates++;
        return;
    }
    answered_at[id / EVERY] = at;
    if (!first_result)
        first_result = at;
    received += id >= first_measured;
}

static void read_results(int slot) {
    char *text = input[slot].text, *line = text, *end;
    ssize_t n = read(fds[slot].fd, text + input[slot].used, BUFFER - input[slot].used);
    int64_t at = now();
    if (n < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (n <= 0) { /* closed, or a line longer than the buffer */
        close(fds[slot].fd);
        fds[slot].fd = -1;
        input[slot].used = 0;
        return;
    }
    char *limit = text + input[slot].used + n;
    for (; (end = memchr(line, '\n', limit - line)); line = end + 1) {
        *end = 0;
        on_result(line, at);
    }
    memmove(text, line, input[slot].used = limit - line);
}

static int by_value(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

/* Nearest-rank percentiles of to - from over the measured alerts; from == NULL: the intended time. */
static void print_percentiles(const char *name, const int64_t *from, const int64_t *to) {
    static const struct {
        const char *name;
        int permille;
    } ranks[] = {{"p50", 500}, {"p75", 750}, {"p90", 900}, {"p95", 950}, {"p99", 990}, {"p99.9", 999}, {"max", 1000}};
    int64_t n = 0, *v = malloc((total / EVERY + 1) * sizeof *v);
    if (!v)
        die("malloc");
    for (int64_t k = first_measured / EVERY; k < total / EVERY; k++)
        if (to[k])
            v[n++] = to[k] - (from ? from[k] : due(k * EVERY + EVERY - 1));
    qsort(v, n, sizeof *v, by_value);
    printf(",\"%s\":{", name);
    for (size_t i = 0; n && i < sizeof ranks / sizeof *ranks; i++)
        printf("%s\"%s\":%.1f", i ? "," : "", ranks[i].name,
               (double)v[(size_t)((n * ranks[i].permille + 999) / 1000 - 1)] / 1e3);
    putchar('}');
    free(v);
}

static double peak_rss_mib(void) {
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", engine);
    FILE *status = fopen(line, "r");
    double kib = 0;
    while (status && fgets(line, sizeof line, status))
        if (!strncmp(line, "VmHWM:", 6))
            kib = strtod(line + 6, NULL);
    if (status)
        fclose(status);
    return kib / 1024;
}

static void launch(char **command) {
    launched = now();
    if ((engine = fork()) < 0)
        die("fork");
    if (!engine) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        if (!freopen("/dev/null", "r", stdin))
            die("/dev/null");
        execvp(command[0], command);
        die(command[0]);
    }
    clock_getcpuclockid(engine, &engine_clock);
}

static void usage(void) {
    fputs("usage: latency_driver [--flows] EVENT_PORT RESULT_PORT RATE WARMUP_S MEASURE_S [COMMAND...]\n", stderr);
    exit(2);
}

static void prepare_round(int64_t new_rate, int64_t warmup, int64_t measure) {
    rate = new_rate;
    total = rate * (warmup + measure);
    first_measured = rate * warmup;
    if (rate < EVERY || warmup < 0 || measure < 1 || total > MAX_EVENTS)
        usage();
    free(written_at);
    free(answered_at);
    written_at = calloc(total / EVERY + 1, sizeof *written_at);
    answered_at = calloc(total / EVERY + 1, sizeof *answered_at);
    if (!written_at || !answered_at)
        die("calloc");
    received = duplicates = unexpected = 0;
    start = events < 0 ? 0 : now();
}

/* Returns 0 if each expected result came back exactly once. */
static int run_round(void) {
    int64_t expected = total / EVERY - first_measured / EVERY;
    static char out[BATCH * MAX_LINE];
    size_t out_size = 0, out_done = 0;
    int64_t formatted = 0, written = 0,
            deadline = start ? due(total) + DRAIN_LIMIT_S * SECOND : now() + CONNECT_LIMIT_S * SECOND;
    int64_t measure_began = 0, driver_cpu = 0, engine_cpu = 0;
    for (int64_t t; (t = now()) < deadline && received < expected;) {
        if (start && !measure_began && t >= due(first_measured)) {
            measure_began = t;
            driver_cpu = read_clock(CLOCK_PROCESS_CPUTIME_ID);
            engine_cpu = read_clock(engine_clock);
        }
        if (start && !out_size)
            while (formatted < total && formatted - written < BATCH && due(formatted) <= t)
                out_size += format_event(out + out_size, formatted++);
        if (out_size) {
            int64_t at = now();
            ssize_t n = send(events, out + out_done, out_size - out_done, MSG_NOSIGNAL);
            if (n < 0 && errno != EAGAIN && errno != EINTR) {
                perror("send");
                break;
            }
            if (n > 0 && (out_done += n) == out_size) {
                for (; written < formatted; written++)
                    if (alerts(written))
                        written_at[written / EVERY] = at;
                out_size = out_done = 0;
            }
        }

        fds[EVENTS] = (struct pollfd){.fd = out_size ? events : -1, .events = POLLOUT};
        int64_t wait = (start && !out_size && formatted < total ? due(formatted) : deadline) - now();
        if (wait < 0)
            wait = 0;
        if (ppoll(fds, used_fds, &(struct timespec){wait / SECOND, wait % SECOND}, NULL) <= 0)
            continue;

        for (int i = FIRST_CONN; i < used_fds; i++)
            if (fds[i].revents)
                read_results(i);
        if (fds[RESULT_LISTENER].revents) {
            int i = FIRST_CONN, fd = accept4(fds[RESULT_LISTENER].fd, NULL, NULL, SOCK_NONBLOCK);
            while (i < FDS && fds[i].fd >= 0)
                i++;
            if (i == FDS)
                close(fd);
            else
                fds[i].fd = fd, used_fds += i == used_fds;
        }
        if (fds[EVENT_LISTENER].revents && (events = accept4(fds[EVENT_LISTENER].fd, NULL, NULL, SOCK_NONBLOCK)) >= 0) {
            close(fds[EVENT_LISTENER].fd);
            fds[EVENT_LISTENER].fd = -1;
            start = now();
            deadline = due(total) + DRAIN_LIMIT_S * SECOND;
        }
    }
    double span = now() - measure_began;
    driver_cpu = read_clock(CLOCK_PROCESS_CPUTIME_ID) - driver_cpu;
    engine_cpu = read_clock(engine_clock) - engine_cpu;

    printf("{\"rate\":%" PRId64 ",\"expected\":%" PRId64 ",\"received\":%" PRId64 ",\"duplicates\":%" PRId64
           ",\"unexpected\":%" PRId64,
           rate, expected, received, duplicates, unexpected);
    print_percentiles("latency_us", NULL, answered_at);
    print_percentiles("send_lag_us", NULL, written_at);
    print_percentiles("from_write_us", written_at, answered_at);
    if (measure_began)
        printf(",\"driver_cores\":%.2f", driver_cpu / span);
    if (engine && measure_began)
        printf(",\"engine_cores\":%.2f", engine_cpu / span);
    if (engine)
        printf(",\"peak_rss_mib\":%.1f", peak_rss_mib());
    if (engine && first_result)
        printf(",\"first_result_ms\":%.1f", (first_result - launched) / 1e6);
    puts("}");
    return received != expected || duplicates || unexpected;
}

static int run_rounds(void) {
    int status = 0;
    for (char line[128], *at; !status && (at = fgets(line, sizeof line, stdin));) {
        int64_t numbers[3];
        for (int i = 0; i < 3; i++)
            numbers[i] = strtol(at, &at, 10);
        if (engine)
            kill(engine, SIGCONT);
        prepare_round(numbers[0], numbers[1], numbers[2]);
        status = run_round();
        if (engine)
            kill(engine, SIGSTOP);
        fflush(stdout);
    }
    return status;
}

int main(int argc, char **argv) {
    sends_flows = argc > 1 && !strcmp(argv[1], "--flows");
    argc -= sends_flows;
    argv += sends_flows;
    monotonic_to_wall = read_clock(CLOCK_REALTIME) - now();
    if (argc < 6)
        usage();
    int has_rounds = !strcmp(argv[3], "-");
    if (!has_rounds)
        prepare_round(atoi(argv[3]), atoi(argv[4]), atoi(argv[5]));
    for (int i = 0; i < FDS; i++)
        fds[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    fds[EVENT_LISTENER].fd = listen_on(atoi(argv[1]));
    fds[RESULT_LISTENER].fd = listen_on(atoi(argv[2]));
    if (argc > 6)
        launch(argv + 6);
    prctl(PR_SET_TIMERSLACK, 1); /* after the fork: the engine keeps the default */
    int status = has_rounds ? run_rounds() : run_round();
    if (engine) {
        kill(engine, SIGKILL);
        waitpid(engine, NULL, 0);
    }
    return status;
}
