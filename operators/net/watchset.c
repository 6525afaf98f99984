#include "operators/net/watchset.h"

#include "runtime/time/clock.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

bool watchset_open(watchset_t *self, tocsin_error_t *err) {
    *self = (watchset_t){.descriptor = epoll_create1(EPOLL_CLOEXEC), .rings_at = TIME_NEVER, .is_open = true};
    self->alarm = self->descriptor < 0 ? -1 : timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    return self->alarm >= 0 ? watchset_add(self, self->alarm, err) : tocsin_error_system(err, "cannot make a timer");
}

void watchset_close(watchset_t *self) {
    if (self->is_open && self->alarm >= 0)
        close(self->alarm);
    if (self->is_open && self->descriptor >= 0)
        close(self->descriptor);
    self->is_open = false;
}

bool watchset_add(watchset_t *self, int descriptor, tocsin_error_t *err) {
    return epoll_ctl(self->descriptor, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){.events = EPOLLIN}) == 0 ||
           tocsin_error_system(err, "cannot watch a descriptor");
}

void watchset_ring_at(watchset_t *self, int64_t time) {
    if (time == self->rings_at)
        return;
    self->rings_at = time;
    // Zero turns a timer off.
    int64_t at = time == TIME_NEVER ? 0 : time_max(time, 1);
    struct itimerspec setting = {.it_value = {.tv_sec = at / SECOND, .tv_nsec = at % SECOND * 1000}};
    timerfd_settime(self->alarm, TFD_TIMER_ABSTIME, &setting, NULL);
}
