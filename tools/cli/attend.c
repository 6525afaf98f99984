#include "tools/cli/attend.h"

#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/time/clock.h"
#include "tools/cli/command.h"
#include "tools/cli/service.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

// `timeout` and some shells send one signal twice: to the process, and to its group.
#define SIGNAL_ECHO (200 * MILLISECOND)
// How long an aborted job has to end before the process leaves without it.
#define ABORT_GRACE (2 * SECOND)
// A SIGHUP this close to the loss of the terminal, before or after, is that terminal's.
#define HANG_UP_SPAN (10 * SECOND)

typedef struct {
    tocsin_job_t *job;
    int signals;
    int terminal;       // -1 if there is none.
    int64_t stopped_at; // These are TIME_NEVER until then.
    int64_t aborted_at;
    int64_t sighup_at;
    int64_t hung_up_at;
} attendant_t;

// On the job's keeper

static void watch_job(program_t *program, observed_t observed, const topology_t *topology) {
    attendance_t *self = (attendance_t *)program;
    int64_t elapsed = clock_read(CLOCK_MONOTONIC) - self->started_at;
    if (self->running.job)
        self->tally = tally_read(job_board(self->running.job), elapsed);
    else if (self->running.lineup)
        self->tally = tally_read_member(self->running.lineup, elapsed);
    progress_destroy(&self->progress);
    self->running = observed;
    service_watch(observed);
    self->progress = observed.job ? progress_new(topology) : NULL;
    self->show_at = self->started_at;
}

static void note_phase(program_t *program, program_phase_t phase) {
    (void)program;
    if (phase == PROGRAM_RUNNING)
        service_note_running();
    else if (phase == PROGRAM_RELOADING)
        service_note_reloading();
    else
        service_note_stopping();
}

static int64_t show_progress(program_t *program) {
    attendance_t *self = (attendance_t *)program;
    int64_t now = clock_read(CLOCK_MONOTONIC);
    if (self->progress && now >= self->show_at) {
        tally_t tally = tally_read(job_board(self->running.job), now - self->started_at);
        self->show_at = now + progress_show(self->progress, &tally);
    }
    return self->progress ? self->show_at : TIME_NEVER;
}

// On the main thread

static int fail_as_library(tocsin_code_t code) {
    tocsin_error_t err;
    tocsin_error_set(&err, code, "%s", tocsin_message());
    return command_fail_with(&err);
}

int attend_load(attendance_t *self, const char *path) {
    self->program.show_findings = command_show_findings;
    self->program.watch = watch_job;
    self->program.note = note_phase;
    self->program.look = show_progress;
    tocsin_setup_t *setup = tocsin_setup_new();
    setup->program = &self->program;
    tocsin_setup_control(setup, !self->program.hooks);
    tocsin_code_t code = tocsin_load_file(setup, path, &self->job);
    tocsin_setup_destroy(setup);
    if (code == TOCSIN_ERROR_USAGE)
        return STATUS_USAGE;
    return code == TOCSIN_OK ? STATUS_OK : fail_as_library(code);
}

// Before any thread starts, so that each inherits the mask.
static int open_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    // A blocked signal is queued even if it is ignored, which would undo `nohup`.
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) != 0 || hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

// The first standard descriptor that is a terminal, or -1.
static int find_terminal(void) {
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (isatty(descriptor))
            return descriptor;
    return -1;
}

// A shell passes a hang-up on with a plain kill, and a terminal may send one before it closes. Either alone is no
// reason to stop: the signal may ask for a reload, and a job that was disowned outlives its terminal.
static bool stop_if_hung_up(attendant_t *self, int64_t now) {
    if (self->sighup_at == TIME_NEVER || self->hung_up_at == TIME_NEVER ||
        llabs(self->sighup_at - self->hung_up_at) > HANG_UP_SPAN)
        return false;
    if (self->stopped_at == TIME_NEVER) {
        self->stopped_at = now;
        tocsin_stop(self->job);
        log_write(LOG_LEVEL_INFO, NULL, "stopping, because the terminal has hung up");
    }
    return true;
}

static void take_sighup(attendant_t *self, bool is_from_kernel, int64_t now) {
    self->sighup_at = now;
    if (is_from_kernel)
        self->hung_up_at = now;
    if (!stop_if_hung_up(self, now) && self->stopped_at == TIME_NEVER)
        embedded_ask_reload(self->job);
}

static void take_signal(attendant_t *self) {
    struct signalfd_siginfo received;
    if (read(self->signals, &received, sizeof received) != sizeof received)
        return;
    int64_t now = clock_read(CLOCK_MONOTONIC);
    if (received.ssi_signo == SIGHUP) {
        take_sighup(self, received.ssi_code == SI_KERNEL, now);
    } else if (self->stopped_at == TIME_NEVER) {
        self->stopped_at = now;
        tocsin_stop(self->job);
        log_write(LOG_LEVEL_INFO, NULL, "stopping on SIG%s; SIGINT or SIGTERM now aborts",
                  sigabbrev_np((int)received.ssi_signo));
    } else if (self->aborted_at == TIME_NEVER && now - self->stopped_at > SIGNAL_ECHO) {
        self->aborted_at = now;
        tocsin_abort(self->job);
    }
}

static int fail_as_aborted(void) {
    return command_fail(STATUS_FAILED, "aborted by a second signal; what came after the last checkpoint is not saved");
}

static int milliseconds_until(int64_t deadline, int64_t now) {
    return deadline == TIME_NEVER ? -1 : (int)((time_max(deadline - now, 0) + MILLISECOND - 1) / MILLISECOND);
}

static void wait_for_end(attendant_t *self) {
    struct pollfd watched[] = {{.fd = tocsin_descriptor(self->job), .events = POLLIN},
                               {.fd = self->signals, .events = POLLIN},
                               {.fd = self->terminal}};
    while (!watched[0].revents) {
        int64_t now = clock_read(CLOCK_MONOTONIC);
        int64_t leave_at = time_add(self->aborted_at, ABORT_GRACE);
        // Threads are still running, so no exit handler may.
        if (now >= leave_at)
            _exit(fail_as_aborted());
        int ready = poll(watched, COUNT_OF(watched), milliseconds_until(leave_at, now));
        if (ready < 0 && errno != EINTR)
            return;
        if (ready <= 0 || watched[0].revents)
            continue;
        if (watched[2].revents) {
            watched[2].fd = -1;
            self->hung_up_at = clock_read(CLOCK_MONOTONIC);
            stop_if_hung_up(self, self->hung_up_at);
        }
        if (watched[1].revents)
            take_signal(self);
    }
}

static void print_summary(const tally_t *tally, const char *job, summary_style_t style) {
    buffer_t line = {0}, object = {0};
    tally_write(tally, job, &line);
    tally_write_json(tally, job, &object);
    if (log_is_json())
        log_write_json(LOG_LEVEL_INFO, buffer_text(&line), (text_t){object.data + 1, object.size - 2});
    else
        fprintf(stderr, "%s\n", buffer_string(style == SUMMARY_JSON ? &object : &line));
    buffer_free(&line);
    buffer_free(&object);
}

int attend_job(attendance_t *attendance, summary_style_t style) {
    attendant_t self = {.job = attendance->job,
                        .signals = open_signals(),
                        .terminal = find_terminal(),
                        .stopped_at = TIME_NEVER,
                        .aborted_at = TIME_NEVER,
                        .sighup_at = TIME_NEVER,
                        .hung_up_at = TIME_NEVER};
    if (self.signals < 0)
        return command_fail(STATUS_FAILED, "cannot watch for signals: %s", strerror(errno));
    attendance->started_at = clock_read(CLOCK_MONOTONIC);
    tocsin_code_t code = tocsin_start(self.job);
    if (code == TOCSIN_OK) {
        wait_for_end(&self);
        code = tocsin_wait(self.job, TOCSIN_FOREVER);
    }
    close(self.signals);

    if (self.aborted_at != TIME_NEVER)
        return fail_as_aborted();
    if (code != TOCSIN_OK)
        return fail_as_library(code);
    if (style != SUMMARY_NONE)
        print_summary(&attendance->tally, self.job->topology->plan->name, style);
    return STATUS_OK;
}
