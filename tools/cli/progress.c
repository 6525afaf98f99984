#include "tools/cli/progress.h"

#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"
#include "runtime/text/utf8.h"
#include "runtime/time/clock.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define QUIET_START SECOND
#define REDRAW_INTERVAL (200 * MILLISECOND)
#define LINE_INTERVAL (5 * SECOND)
#define ERASE_LINE "\r\033[K"

struct progress {
    char *job;
    // One line is drawn over and over. Where rows may reach the same screen, it would be left in front of them, so
    // whole lines are added instead.
    bool redraws;
    pthread_mutex_t lock;
    bool is_drawn;
};

static bool rows_may_reach_screen(const topology_t *topology) {
    struct stat output;
    if (fstat(STDOUT_FILENO, &output) == 0 && !isatty(STDOUT_FILENO) &&
        (S_ISREG(output.st_mode) || S_ISCHR(output.st_mode)))
        return false;
    for (size_t i = 0; i < topology->node_count; i++) {
        const node_t *node = topology->nodes[i];
        if (node->kind == &sink_kind && node->type && strcmp(node->type, "stdout") == 0)
            return true;
    }
    return false;
}

static bool is_typed_in(const node_t *node) {
    return node->type && strcmp(node->type, "stdin") == 0 && isatty(STDIN_FILENO);
}

static void log_over_line(void *self_p, log_level_t level, const char *node, const char *message) {
    progress_t *self = self_p;
    pthread_mutex_lock(&self->lock);
    fprintf(stderr, "%s%s: %s%s%s\n", self->is_drawn ? ERASE_LINE : "", log_level_names[level], node ? node : "",
            node ? ": " : "", message);
    self->is_drawn = false;
    pthread_mutex_unlock(&self->lock);
}

progress_t *progress_new(const topology_t *topology) {
    if (!isatty(STDERR_FILENO) || log_is_json() || !log_shows(LOG_LEVEL_INFO))
        return NULL;
    for (size_t i = 0; i < topology->node_count; i++) {
        const node_t *node = topology->nodes[i];
        if (node->kind == &source_kind && (node->relation->is_live || is_typed_in(node)))
            return NULL;
    }
    const char *terminal = getenv("TERM");
    progress_t *self = memory_zalloc(1, sizeof *self);
    self->job = memory_strdup(topology->plan->name);
    self->redraws = !rows_may_reach_screen(topology) && !(terminal && strcmp(terminal, "dumb") == 0);
    pthread_mutex_init(&self->lock, NULL);
    if (self->redraws)
        log_set_handler(log_over_line, self);
    return self;
}

void progress_destroy(progress_t **self_p) {
    progress_t *self = *self_p;
    if (!self)
        return;
    log_set_handler(NULL, NULL);
    if (self->is_drawn)
        fputs(ERASE_LINE, stderr);
    pthread_mutex_destroy(&self->lock);
    free(self->job);
    free(self);
    *self_p = NULL;
}

static void write_line(const progress_t *self, const tally_t *tally, buffer_t *out) {
    double total = (double)tally->bytes_read + (double)tally->bytes_left;
    if (tally->bytes_left > 0)
        buffer_printf(out, "[%2d%%] ", (int)(100 * (double)tally->bytes_read / total));
    else
        buffer_append_string(out, "[...] ");
    tally_write(tally, self->job, out);
}

// A line that wrapped could not be erased.
static int screen_width(void) {
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

int64_t progress_show(progress_t *self, const tally_t *tally) {
    if (tally->elapsed < QUIET_START)
        return QUIET_START - tally->elapsed;
    buffer_t line = {0};
    write_line(self, tally, &line);
    text_t fitted = utf8_prefix(buffer_text(&line), (size_t)screen_width() - 1);
    pthread_mutex_lock(&self->lock);
    if (self->redraws)
        fprintf(stderr, ERASE_LINE "%.*s", TEXT_ARGS(fitted));
    else
        fprintf(stderr, "%s\n", buffer_string(&line));
    self->is_drawn = self->redraws;
    pthread_mutex_unlock(&self->lock);
    buffer_free(&line);
    return self->redraws ? REDRAW_INTERVAL : LINE_INTERVAL;
}
