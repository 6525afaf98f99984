#include "tests/actors/stepper.h"

typedef struct stepper_pipe {
    buffer_t *frames; // A ring.
    size_t depth, first, count;
    buffer_t lent;
    bool wants_room;
    bool *sender_is_rung, *receiver_is_rung;
} pipe_t;

static bool send_frame(void *object, text_t frame) {
    pipe_t *self = object;
    if (self->count == self->depth) {
        self->wants_room = true;
        return false;
    }
    buffer_append_text(&self->frames[(self->first + self->count++) % self->depth], frame);
    *self->receiver_is_rung = true;
    return true;
}

// The last frame is freed, so that a sanitizer sees any string that was kept from it.
static bool receive_frame(void *object, text_t *frame) {
    pipe_t *self = object;
    if (!self->count)
        return false;
    buffer_free(&self->lent);
    self->lent = self->frames[self->first];
    self->frames[self->first] = (buffer_t){0};
    self->first = (self->first + 1) % self->depth;
    self->count--;
    *self->sender_is_rung |= self->wants_room;
    self->wants_room = false;
    *frame = buffer_text(&self->lent);
    return true;
}

bool stepper_open(stepper_t *self, const host_t *host, size_t depth, tocsin_error_t *err) {
    layout_t *layout = layout_new(host->plan);
    arena_t *arena = &layout->arena;
    *self = (stepper_t){.layout = layout,
                        .tasks = ARENA_NEW(arena, task_t *, layout->task_count),
                        .is_rung = ARENA_NEW(arena, bool, layout->task_count),
                        .pipes = ARENA_NEW(arena, pipe_t, layout->pipe_count)};
    conduit_t *conduits = ARENA_NEW(arena, conduit_t, layout->pipe_count);
    for (size_t i = 0; i < layout->pipe_count; i++) {
        self->pipes[i] = (pipe_t){.frames = ARENA_NEW(arena, buffer_t, depth),
                                  .depth = depth,
                                  .sender_is_rung = &self->is_rung[layout->pipes[i].from],
                                  .receiver_is_rung = &self->is_rung[layout->pipes[i].to]};
        conduits[i] = (conduit_t){&self->pipes[i], send_frame, receive_frame};
    }
    for (size_t i = 0; i < layout->task_count; i++) {
        self->tasks[i] = task_new(layout, i, host, conduits);
        self->is_rung[i] = true;
        if (!chain_open(task_chain(self->tasks[i]), err))
            return false;
    }
    return true;
}

void stepper_close(stepper_t *self) {
    if (!self->layout)
        return;
    for (size_t i = 0; i < self->layout->task_count; i++)
        task_destroy(&self->tasks[i]);
    for (pipe_t *pipe = self->pipes; pipe < self->pipes + self->layout->pipe_count; pipe++) {
        for (size_t i = 0; i < pipe->depth; i++)
            buffer_free(&pipe->frames[i]);
        buffer_free(&pipe->lent);
    }
    layout_destroy(&self->layout);
}

bool stepper_all_are(const stepper_t *self, task_status_t status) {
    for (size_t i = 0; i < self->layout->task_count; i++)
        if (!(task_status(self->tasks[i]) & status))
            return false;
    return true;
}
