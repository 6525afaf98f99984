#include "operators/app/inlet.h"

#include "runtime/foreign.h"
#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/time/clock.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

// Values point into their block, so it is replaced only while it is empty.
typedef struct {
    char *data;
    size_t size, capacity;
} block_t;

struct tocsin_inlet {
    const log_t *job_log; // It tells the threads of the job, which would wait for themselves, from others.
    int descriptor;

    // Set as it is first attached.
    arena_t arena;
    const format_t *format;
    const schema_t *schema;
    const tocsin_column_t *columns;
    size_t column_count;

    pthread_mutex_t lock; // Guards this group.
    pthread_cond_t has_room, is_read, is_durable;
    block_t filling;
    size_t block_limit;
    int64_t accepted, emitted, durable;
    tocsin_code_t refusal; // What every push is told from now on, unless it is TOCSIN_OK.
    size_t attached;
    bool is_awaited; // The source has found nothing, and must be woken.
    value_t *row;    // The push that is being checked.
    arena_t scratch;

    // The source's alone.
    _Alignas(64) block_t reading;
    size_t read;
    int64_t position;
};

inlet_t *inlet_new(tocsin_error_t *err) {
    int descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (descriptor < 0) {
        tocsin_error_system(err, "cannot make its eventfd");
        return NULL;
    }
    inlet_t *self = memory_alloc_aligned(_Alignof(inlet_t), sizeof *self);
    // The lock is held for one copy, so spinning for it spares a system call.
    *self = (inlet_t){.job_log = log_current(),
                      .descriptor = descriptor,
                      .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                      .has_room = PTHREAD_COND_INITIALIZER,
                      .is_read = PTHREAD_COND_INITIALIZER,
                      .is_durable = PTHREAD_COND_INITIALIZER};
    return self;
}

void inlet_destroy(inlet_t **self_p) {
    inlet_t *self = *self_p;
    if (!self)
        return;
    close(self->descriptor);
    free(self->filling.data);
    free(self->reading.data);
    arena_free(&self->scratch);
    arena_free(&self->arena);
    free(self);
    *self_p = NULL;
}

// The program's side

typedef struct {
    int64_t timeout;
    int64_t deadline; // 0 until the first wait, so that a call which need not wait reads no clock.
    bool is_over;
} patience_t;

// False, without waiting, once the time is up.
static bool await(inlet_t *self, pthread_cond_t *condition, patience_t *patience) {
    if (patience->timeout == 0 || patience->is_over || log_current() == self->job_log)
        return false;
    if (patience->timeout < 0)
        return pthread_cond_wait(condition, &self->lock) == 0;
    if (!patience->deadline)
        patience->deadline = time_add(clock_read(CLOCK_MONOTONIC), patience->timeout);
    struct timespec until = {patience->deadline / SECOND, patience->deadline % SECOND * 1000};
    patience->is_over = pthread_cond_clockwait(condition, &self->lock, CLOCK_MONOTONIC, &until) != 0;
    return true;
}

static void unlock_and_wake(inlet_t *self) {
    bool is_awaited = self->is_awaited;
    self->is_awaited = false;
    pthread_mutex_unlock(&self->lock);
    if (is_awaited)
        eventfd_write(self->descriptor, 1);
}

static bool check_turn(const inlet_t *self, int64_t position, tocsin_error_t *err) {
    if (self->refusal != TOCSIN_OK)
        return tocsin_error_set(err, self->refusal, "%s",
                                self->refusal == TOCSIN_ERROR_CLOSED    ? "the input has been ended"
                                : self->refusal == TOCSIN_ERROR_STOPPED ? "the job is stopping, or has stopped"
                                                                        : "the job has failed, or was aborted");
    return (position ? position > self->accepted : self->accepted < INT64_MAX) ||
           tocsin_error_set(err, TOCSIN_ERROR_USAGE, "its position must be greater than %" PRId64, self->accepted);
}

// Leaves a row's values in `row`.
static bool measure(inlet_t *self, const inlet_offer_t *offer, inlet_item_t *item, tocsin_error_t *err) {
    *item = (inlet_item_t){.position = offer->position ? offer->position : self->accepted + 1,
                           .span = sizeof *item,
                           .is_text = offer->is_text};
    if (offer->is_text) {
        if (offer->size && !offer->text)
            return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "the pointer to its text is NULL");
        if (offer->size > FOREIGN_MAX_BYTES)
            return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "it holds over %d MiB", FOREIGN_MAX_BYTES >> 20);
        item->size = offer->size;
        item->span += (offer->size + 7) & ~(size_t)7;
        return true;
    }
    arena_reset(&self->scratch);
    if (!foreign_take_row(self->schema, offer->values, offer->size, &self->scratch, self->row, err)) {
        err->code = TOCSIN_ERROR_USAGE;
        return false;
    }
    for (size_t i = 0; i < self->schema->field_count; i++)
        item->size += value_borrowed_size(self->schema->fields[i].type, self->row[i]);
    item->span += self->schema->field_count * sizeof(value_t) + item->size;
    return true;
}

// An empty block takes a push of any size.
static bool make_room(inlet_t *self, size_t span) {
    block_t *block = &self->filling;
    size_t capacity = span > self->block_limit ? span : self->block_limit;
    if (block->size == 0 && block->capacity != capacity) {
        free(block->data);
        *block = (block_t){.data = memory_zalloc(1, capacity + FORMAT_PADDING), .capacity = capacity};
    }
    return span <= block->capacity - block->size;
}

static void append(inlet_t *self, inlet_offer_t *offer, const inlet_item_t *item) {
    inlet_item_t *place = (inlet_item_t *)(self->filling.data + self->filling.size);
    *place = *item;
    if (!offer->is_text) {
        value_t *row = (value_t *)(place + 1);
        char *space = (char *)(row + self->schema->field_count);
        for (size_t i = 0; i < self->schema->field_count; i++)
            row[i] = value_copy_into(self->schema->fields[i].type, self->row[i], &space);
    } else if (offer->size) {
        memcpy(place + 1, offer->text, offer->size);
    }
    self->filling.size += item->span;
    self->accepted = offer->position = item->position;
}

// It is checked again after each wait, in which other pushes take their turn.
static bool push_in_turn(inlet_t *self, inlet_offer_t *offer, patience_t *patience, tocsin_error_t *err) {
    do {
        inlet_item_t item;
        if (!check_turn(self, offer->position, err) || !measure(self, offer, &item, err))
            return false;
        if (make_room(self, item.span)) {
            append(self, offer, &item);
            return true;
        }
    } while (await(self, &self->has_room, patience));
    return tocsin_error_set(err, TOCSIN_ERROR_FULL, "the queue has reached max_queue");
}

bool inlet_push(inlet_t *self, inlet_offer_t *offer, int64_t timeout, tocsin_error_t *err) {
    pthread_mutex_lock(&self->lock);
    bool ok = push_in_turn(self, offer, &(patience_t){.timeout = timeout}, err);
    unlock_and_wake(self);
    return ok;
}

static void turn_away(inlet_t *self, tocsin_code_t refusal) {
    if (self->refusal == TOCSIN_OK)
        self->refusal = refusal;
    pthread_cond_broadcast(&self->has_room);
}

void inlet_end(inlet_t *self) {
    pthread_mutex_lock(&self->lock);
    turn_away(self, TOCSIN_ERROR_CLOSED);
    unlock_and_wake(self);
}

static int64_t follow(inlet_t *self, const int64_t *mark, pthread_cond_t *moves, int64_t wanted, patience_t patience) {
    pthread_mutex_lock(&self->lock);
    while (*mark < wanted && self->attached && await(self, moves, &patience))
        continue;
    int64_t reached = *mark;
    pthread_mutex_unlock(&self->lock);
    return reached;
}

int64_t inlet_await_durable(inlet_t *self, int64_t position, int64_t timeout) {
    return follow(self, &self->durable, &self->is_durable, position, (patience_t){.timeout = timeout});
}

int64_t inlet_accepted(inlet_t *self) {
    pthread_mutex_lock(&self->lock);
    int64_t accepted = self->accepted;
    pthread_mutex_unlock(&self->lock);
    return accepted;
}

bool inlet_await_read(inlet_t *self, int64_t position, int64_t deadline) {
    patience_t patience = {.timeout = deadline == TIME_NEVER ? -1 : 1, .deadline = deadline};
    return follow(self, &self->emitted, &self->is_read, position, patience) >= position;
}

const tocsin_column_t *inlet_columns(const inlet_t *self, size_t *count_p) {
    *count_p = self->column_count;
    return self->columns;
}

// The source's side

// A reload frees the plan that the schema came from.
static const type_t *copy_type(const type_t *type, arena_t *arena) {
    if (!type)
        return NULL;
    type_t *copy = arena_copy(arena, type, sizeof *type);
    field_t *fields = ARENA_NEW(arena, field_t, type->field_count);
    for (size_t i = 0; i < type->field_count; i++)
        fields[i] = (field_t){arena_string(arena, text_of(type->fields[i].name)),
                              copy_type(type->fields[i].type, arena), type->fields[i].hidden};
    copy->fields = fields;
    copy->key = copy_type(type->key, arena);
    copy->element = copy_type(type->element, arena);
    return copy;
}

static void begin(inlet_t *self, const reading_t *reading, size_t limit, int64_t position) {
    self->format = reading->format;
    self->schema = copy_type(reading->schema, &self->arena);
    self->columns = foreign_columns(self->schema, &self->arena, &self->column_count);
    self->row = ARENA_NEW(&self->arena, value_t, self->schema->field_count);
    self->block_limit = limit / 2;
    self->accepted = self->emitted = self->durable = self->position = position;
    self->filling.size = self->reading.size = self->read = 0;
    self->refusal = TOCSIN_OK;
}

bool inlet_attach(inlet_t *self, const reading_t *reading, size_t limit, int64_t position, tocsin_error_t *err) {
    pthread_mutex_lock(&self->lock);
    if (!self->attached)
        begin(self, reading, limit, position);
    bool is_same = self->format == reading->format && type_equal(self->schema, reading->schema);
    self->attached += is_same;
    pthread_mutex_unlock(&self->lock);
    return is_same || tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                                       "the program is pushing to it, so a change to its format or schema takes a "
                                       "restart, not a reload");
}

void inlet_detach(inlet_t *self) {
    pthread_mutex_lock(&self->lock);
    if (--self->attached == 0) {
        turn_away(self, TOCSIN_ERROR_RUN);
        pthread_cond_broadcast(&self->is_read);
        pthread_cond_broadcast(&self->is_durable);
    }
    pthread_mutex_unlock(&self->lock);
}

void inlet_set_limit(inlet_t *self, size_t limit) {
    pthread_mutex_lock(&self->lock);
    self->block_limit = limit / 2;
    pthread_mutex_unlock(&self->lock);
}

int inlet_descriptor(const inlet_t *self) {
    return self->descriptor;
}

bool inlet_has_more(const inlet_t *self) {
    return self->read < self->reading.size;
}

static bool swap_blocks(inlet_t *self, bool then_sleeps, bool *has_ended_p) {
    pthread_mutex_lock(&self->lock);
    block_t filled = self->filling;
    if (filled.size) {
        self->filling = (block_t){.data = self->reading.data, .capacity = self->reading.capacity};
        self->reading = filled;
        self->read = 0;
    }
    self->is_awaited = then_sleeps && !filled.size;
    *has_ended_p = self->refusal == TOCSIN_ERROR_CLOSED;
    pthread_mutex_unlock(&self->lock);
    if (filled.size)
        pthread_cond_broadcast(&self->has_room);
    return filled.size > 0;
}

const inlet_item_t *inlet_next(inlet_t *self, bool *has_ended_p) {
    if (!inlet_has_more(self) && !swap_blocks(self, false, has_ended_p)) {
        // Only now, so that no row waits for this call; and before the last look, so that no ring is lost.
        eventfd_read(self->descriptor, &(eventfd_t){0});
        if (!swap_blocks(self, true, has_ended_p))
            return NULL;
    }
    const inlet_item_t *item = (const inlet_item_t *)(self->reading.data + self->read);
    self->read += item->span;
    self->position = item->position;
    return item;
}

int64_t inlet_position(const inlet_t *self) {
    return self->position;
}

void inlet_note_read(inlet_t *self) {
    pthread_mutex_lock(&self->lock);
    self->emitted = self->position;
    pthread_mutex_unlock(&self->lock);
    pthread_cond_broadcast(&self->is_read);
}

void inlet_close(inlet_t *self) {
    pthread_mutex_lock(&self->lock);
    turn_away(self, TOCSIN_ERROR_STOPPED);
    pthread_mutex_unlock(&self->lock);
}

void inlet_set_durable(inlet_t *self, int64_t position) {
    pthread_mutex_lock(&self->lock);
    self->durable = position > self->durable ? position : self->durable;
    pthread_mutex_unlock(&self->lock);
    pthread_cond_broadcast(&self->is_durable);
}
