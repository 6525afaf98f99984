// Whether a file has a tail's text. Nothing here decodes more than the start of a file.
#include "operators/sources/follow/tail.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    DEEPEST_LOOK = 256 << 10, // Into an encoded file: well past any header that generations share.
    STEP_LIMIT = 1024,        // For compressed data that gives little text or none.
};

int tail_open_file(const char *path, const file_facts_t *facts) {
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
    file_facts_t found;
    if (descriptor < 0 || (file_facts_read(&found, descriptor, "") && found.inode == facts->inode))
        return descriptor;
    close(descriptor);
    errno = ENOENT;
    return -1;
}

typedef struct {
    content_t content;
    trail_t trail;
} glance_t;

static bool glance_until(glance_t *self, int64_t length) {
    for (int steps = 0; steps < STEP_LIMIT; steps++) {
        if (content_seek(&self->content, length, &self->trail))
            return true;
        if (self->content.status != CONTENT_MORE)
            break;
    }
    return false;
}

static bool glance_at(glance_t *self, int descriptor, int64_t length) {
    *self = (glance_t){.content.raw = {.descriptor = descriptor, .is_followed = true, .limit = RAW_UNLIMITED}};
    return glance_until(self, length);
}

static likeness_t compare(const tail_t *self, glance_t *glance, int descriptor) {
    if (!glance_at(glance, descriptor, (int64_t)trail_sample_size(self->print.length)))
        return glance->trail.length && trail_begins(&glance->trail, &self->trail) ? LIKENESS_SHORT : LIKENESS_NONE;
    if (trail_fingerprint(&glance->trail).head != self->print.head)
        return LIKENESS_NONE;
    if (!content_is_plain(&glance->content) && self->print.length > DEEPEST_LOOK)
        return LIKENESS_HEAD;
    if (!glance_until(glance, self->print.length))
        return LIKENESS_SHORT;
    return trail_matches(&glance->trail, self->print) ? LIKENESS_FULL : LIKENESS_NONE;
}

likeness_t tail_compare(const tail_t *self, int descriptor) {
    if (!self->print.length)
        return LIKENESS_FULL;
    glance_t glance;
    likeness_t likeness = compare(self, &glance, descriptor);
    content_free(&glance.content);
    return likeness;
}

bool tail_is_copy(int copy, int original) {
    glance_t own, other;
    glance_at(&own, copy, TRAIL_SAMPLE);
    glance_at(&other, original, TRAIL_SAMPLE);
    bool is_copy = trail_begins(&own.trail, &other.trail);
    if (is_copy && own.trail.length == TRAIL_SAMPLE) {
        bool are_plain = content_is_plain(&own.content) && content_is_plain(&other.content);
        glance_until(&own, are_plain ? RAW_UNLIMITED : DEEPEST_LOOK);
        glance_until(&other, own.trail.length);
        is_copy = trail_matches(&own.trail, trail_fingerprint(&other.trail));
    }
    content_free(&own.content);
    content_free(&other.content);
    return is_copy;
}
