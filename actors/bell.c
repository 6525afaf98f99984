#include "actors/bell.h"

#include "runtime/time/clock.h"

#include <errno.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { BELL_AWAKE, BELL_SPINNING, BELL_ASLEEP, BELL_RUNG };

bool bell_open(bell_t *self, tocsin_error_t *err) {
    self->descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    self->is_open = self->descriptor >= 0;
    return self->is_open || tocsin_error_system(err, "cannot make an actor's eventfd");
}

void bell_close(bell_t *self) {
    if (self->is_open)
        close(self->descriptor);
    self->is_open = false;
}

void bell_ring(bell_t *self) {
    if (atomic_exchange(&self->state, BELL_RUNG) == BELL_ASLEEP)
        eventfd_write(self->descriptor, 1);
}

// The coarse clock is a load from memory, and no read of a timer.
void bell_mark_turn(bell_t *self, bool is_in_turn) {
    atomic_store_explicit(&self->woke_at, is_in_turn ? clock_read(CLOCK_MONOTONIC_COARSE) : 0, memory_order_relaxed);
}

bool bell_is_asleep(const bell_t *self) {
    int state = atomic_load(&self->state);
    return state == BELL_ASLEEP || state == BELL_SPINNING;
}

int64_t bell_time_awake(const bell_t *self) {
    int64_t now = clock_read(CLOCK_MONOTONIC_COARSE);
    int64_t woke_at = atomic_load(&self->woke_at);
    return woke_at ? time_max(now - woke_at, 0) : 0;
}

bool bell_spin(bell_t *self, struct pollfd *watches, size_t count, int64_t duration) {
    bell_mark_turn(self, false);
    atomic_compare_exchange_strong(&self->state, &(int){BELL_AWAKE}, BELL_SPINNING);
    int64_t until = clock_read(CLOCK_MONOTONIC) + duration;
    // The watches come first, so that their `revents` are fresh whichever has the news.
    while ((count == 0 || poll(watches, count, 0) <= 0) && atomic_load(&self->state) != BELL_RUNG) {
        if (clock_read(CLOCK_MONOTONIC) >= until &&
            atomic_compare_exchange_strong(&self->state, &(int){BELL_SPINNING}, BELL_AWAKE))
            return false;
        // The thread that would bring the news may be waiting for this processor.
        sched_yield();
    }
    bell_mark_turn(self, true);
    atomic_exchange(&self->state, BELL_AWAKE);
    return true;
}

bool bell_wait(bell_t *self, struct pollfd *watches, size_t count, int64_t timeout, tocsin_error_t *err) {
    // The last ring is cleared only now, when the record that it announced has been dealt with.
    if (timeout > 0 && self->is_sounding) {
        eventfd_t rings = 0;
        eventfd_read(self->descriptor, &rings);
        self->is_sounding = false;
    }
    int awake = BELL_AWAKE;
    bool sleeps = timeout > 0 && atomic_compare_exchange_strong(&self->state, &awake, BELL_ASLEEP);
    for (size_t i = 0; i < count; i++)
        watches[i].revents = 0;
    int ready = 0;
    if (sleeps) {
        bell_mark_turn(self, false);
        watches[count] = (struct pollfd){.fd = self->descriptor, .events = POLLIN};
        struct timespec limit = {timeout / SECOND, timeout % SECOND * 1000};
        ready = ppoll(watches, count + 1, timeout == TIME_NEVER ? NULL : &limit, NULL);
        self->is_sounding = watches[count].revents != 0;
    } else if (count > 0) {
        ready = poll(watches, count, 0);
    }
    bell_mark_turn(self, true);
    // An exchange and not a store, so that it sees what every ringer so far has written.
    atomic_exchange(&self->state, BELL_AWAKE);
    return ready >= 0 || errno == EINTR || tocsin_error_system(err, "cannot wait for input");
}
