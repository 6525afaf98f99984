#include "runtime/crew/crew.h"

#include "runtime/memory.h"

#include <assert.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

struct crew {
    size_t hand_count;
    pthread_mutex_t lock;
    pthread_cond_t has_news, has_left_chore;
    chore_t *chores;
    uint64_t news; // Grows with each change that a sleeping hand should see.
    bool is_dismissed;
};

crew_t *crew_new(size_t hand_count) {
    crew_t *self = memory_zalloc(1, sizeof *self);
    self->hand_count = hand_count;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->has_news, NULL);
    pthread_cond_init(&self->has_left_chore, NULL);
    return self;
}

void crew_destroy(crew_t **self_p) {
    crew_t *self = *self_p;
    if (!self)
        return;
    assert(!self->chores);
    pthread_cond_destroy(&self->has_left_chore);
    pthread_cond_destroy(&self->has_news);
    pthread_mutex_destroy(&self->lock);
    free(self);
    *self_p = NULL;
}

size_t crew_hand_count(const crew_t *self) {
    return self->hand_count;
}

static chore_t **link_to(crew_t *self, const chore_t *chore) {
    chore_t **link = &self->chores;
    while (*link && *link != chore)
        link = &(*link)->next;
    return link;
}

// A piece of each chore. It holds the lock, except while it works. True if another round may find more.
static bool make_round(crew_t *self, size_t hand) {
    bool has_worked = false;
    for (chore_t *chore = self->chores; chore; chore = chore->next) {
        chore->busy_hands++;
        pthread_mutex_unlock(&self->lock);
        has_worked |= chore->work(chore->owner, hand);
        pthread_mutex_lock(&self->lock);
        chore->busy_hands--;
        if (!*link_to(self, chore)) {
            pthread_cond_broadcast(&self->has_left_chore);
            return true;
        }
    }
    return has_worked;
}

void crew_serve(crew_t *self, size_t hand) {
    assert(hand >= 1 && hand <= self->hand_count);
    pthread_mutex_lock(&self->lock);
    while (!self->is_dismissed) {
        uint64_t news = self->news;
        if (!make_round(self, hand))
            while (news == self->news)
                pthread_cond_wait(&self->has_news, &self->lock);
    }
    pthread_mutex_unlock(&self->lock);
}

// Releases the lock first, or a hand would wake only to wait for it.
static void announce_and_unlock(crew_t *self) {
    self->news++;
    pthread_mutex_unlock(&self->lock);
    pthread_cond_broadcast(&self->has_news);
}

void crew_dismiss(crew_t *self) {
    pthread_mutex_lock(&self->lock);
    self->is_dismissed = true;
    announce_and_unlock(self);
}

void crew_post(crew_t *self, chore_t *chore) {
    pthread_mutex_lock(&self->lock);
    chore->busy_hands = 0;
    chore->next = self->chores;
    self->chores = chore;
    announce_and_unlock(self);
}

void crew_rouse(crew_t *self) {
    pthread_mutex_lock(&self->lock);
    announce_and_unlock(self);
}

void crew_withdraw(crew_t *self, chore_t *chore) {
    pthread_mutex_lock(&self->lock);
    *link_to(self, chore) = chore->next;
    while (chore->busy_hands)
        pthread_cond_wait(&self->has_left_chore, &self->lock);
    pthread_mutex_unlock(&self->lock);
}
