#include "tests/simulation/life.h"

#include "runtime/state/stored.h"
#include "tests/actors/stepper.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_TURNS = 2000000 };

// What a worker keeps beside its task.
typedef struct {
    int slowness; // It takes one in this many of the turns that it is offered.
    int64_t wake_at;
    uint64_t announced; // The last epoch that it has heard begin,
    uint64_t committed; // and commit.
    snapshot_t snapshot;
} hand_t;

typedef struct {
    world_t *world;
    dice_t *dice;
    host_t host;
    stepper_t job;
    hand_t *hands;
    size_t count;

    int crash_odds, stop_odds, longest_interval;
    uint64_t epoch, committed;
    size_t snapshots_due;
    int64_t supervise_at;
    bool is_stopping, is_last_epoch;
} life_t;

// Snapshots are cut into far smaller slices than a job's, so that records meet them half done. The linker routes the
// tasks' calls here.
static dice_t *slicer;
bool continue_whole_slice(chain_t *chain, size_t bytes) __asm__("__real_chain_continue_snapshot");
bool continue_thin_slice(chain_t *chain, size_t bytes) __asm__("__wrap_chain_continue_snapshot");

bool continue_thin_slice(chain_t *chain, size_t bytes) {
    return continue_whole_slice(chain, slicer ? (size_t)dice_between(slicer, 1, 200) : bytes);
}

PRINTF_LIKE(2) static void trace(const life_t *self, const char *format, ...) {
    if (!self->world->is_traced)
        return;
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

static void ring_all(life_t *self) {
    for (size_t i = 0; i < self->count; i++)
        self->job.is_rung[i] = true;
}

// One command a turn at most, in the order in which they were given. So markers can overtake them.
static bool serve_command(life_t *self, size_t index) {
    hand_t *hand = &self->hands[index];
    task_t *task = self->job.tasks[index];
    bool owes_commit = hand->committed < hand->announced && hand->committed < self->committed;
    if (!owes_commit && hand->announced == self->epoch)
        return false;
    if (dice_one_in(self->dice, 2))
        return true;
    if (owes_commit) {
        task_committed(task, ++hand->committed);
    } else {
        chain_set_brake(task_chain(task), CHAIN_PAUSED, self->is_stopping);
        task_announce_epoch(task, ++hand->announced);
    }
    return true;
}

// A task that says it has no more to do gets no turn until something would wake its actor, so a lost wake-up hangs.
static bool take_turn(life_t *self, size_t index, tocsin_error_t *err) {
    task_t *task = self->job.tasks[index];
    chain_t *chain = task_chain(task);
    self->job.is_rung[index] = false;
    int64_t writes = self->world->disk.writes;
    bool is_busy = task_step(task, NULL);
    self->world->tally->spills += self->world->disk.writes - writes;
    is_busy |= serve_command(self, index);
    if (chain_failure(chain)) {
        *err = *chain_failure(chain);
        return false;
    }
    if (task_take_snapshot(task, &self->hands[index].snapshot)) {
        trace(self, "  %s saved %zu changes", self->job.layout->tasks[index].name,
              self->hands[index].snapshot.batch.count);
        if (--self->snapshots_due == 0)
            self->supervise_at = self->world->now + dice_between(self->dice, 0, 10) * MILLISECOND;
    }
    self->hands[index].wake_at = is_busy ? TIME_MIN : chain_next_wake(chain);
    return true;
}

static void plan_next_epoch(life_t *self) {
    self->supervise_at = self->world->now + dice_between(self->dice, 0, self->longest_interval) * MILLISECOND;
}

static void begin_epoch(life_t *self) {
    self->is_stopping = dice_one_in(self->dice, self->stop_odds);
    self->is_last_epoch = self->is_stopping || stepper_all_are(&self->job, TASK_DRAINED);
    self->epoch++;
    self->snapshots_due = self->count;
    self->supervise_at = TIME_NEVER;
    trace(self, "  epoch %" PRIu64 " begins", self->epoch);
    ring_all(self);
}

static bool commit_epoch(life_t *self, tocsin_error_t *err) {
    batch_t batch = {0};
    for (size_t i = 0; i < self->count; i++) {
        batch_absorb(&batch, &self->hands[i].snapshot.batch);
        snapshot_free(&self->hands[i].snapshot);
    }
    if (batch.count)
        stored_seal(&batch, self->epoch);
    bool ok = !batch.count || self->host.store->write(self->host.store, &batch, err);
    batch_free(&batch);
    if (!ok)
        return false;
    trace(self, "  epoch %" PRIu64 " is durable", self->epoch);
    self->committed = self->epoch;
    self->world->tally->epochs++;
    plan_next_epoch(self);
    ring_all(self);
    return true;
}

// The task to have the next turn. If none wants one, SIZE_MAX, and the clock jumps to when something is due.
static size_t choose_task(life_t *self) {
    size_t chosen = SIZE_MAX;
    int lowest = INT32_MAX;
    int64_t next = self->supervise_at;
    for (size_t i = 0; i < self->count; i++) {
        const hand_t *hand = &self->hands[i];
        next = time_min(next, hand->wake_at);
        if (!self->job.is_rung[i] && hand->wake_at > self->world->now)
            continue;
        int lot = dice_between(self->dice, 0, 1000 * hand->slowness);
        if (lot < lowest) {
            lowest = lot;
            chosen = i;
        }
    }
    self->world->now = chosen == SIZE_MAX ? time_max(next, self->world->now) : self->world->now + MILLISECOND / 4;
    return chosen;
}

static life_end_t failed(const life_t *self) {
    return self->world->disk.has_faulted ? LIFE_DISK_FAILED : LIFE_WENT_WRONG;
}

static life_end_t live(life_t *self, tocsin_error_t *err) {
    for (int turn = 0; turn < MOST_TURNS; turn++) {
        if (dice_one_in(self->dice, self->crash_odds))
            return LIFE_CRASHED;
        size_t index = choose_task(self);
        if (self->world->now == TIME_NEVER)
            break;
        self->world->tally->turns++;
        if (index != SIZE_MAX && !take_turn(self, index, err))
            return failed(self);
        if (self->world->now < self->supervise_at)
            continue;
        if (self->committed == self->epoch)
            begin_epoch(self);
        else if (!commit_epoch(self, err))
            return failed(self);
        else if (self->is_last_epoch)
            return self->is_stopping ? LIFE_STOPPED : LIFE_FINISHED;
    }
    tocsin_error_set(err, TOCSIN_ERROR_RUN, "the job hung in epoch %" PRIu64 ", with %zu snapshots due", self->epoch,
                     self->snapshots_due);
    return LIFE_WENT_WRONG;
}

static void draw_circumstances(life_t *self, plan_t *plan, bool is_spared) {
    static const int bursts[] = {2, 5, 12, 60};
    static const int intervals[] = {1, 10, 40};
    static const int lifespans[] = {30, 100, 300, 1000};
    static const int memories[] = {0, 0, 1024, 1024, 2048, 4096, 16384, 65536};
    world_t *world = self->world;
    plan->state_memory = DICE_PICK(self->dice, memories);
    plan->parallelism = (size_t)dice_between(self->dice, 1, 4);
    plan->chain = dice_one_in(self->dice, 2);
    world->edges.longest_burst = DICE_PICK(self->dice, bursts);
    world->edges.sink_wait_odds = dice_one_in(self->dice, 3) ? 10 : 0;
    self->longest_interval = DICE_PICK(self->dice, intervals);
    self->crash_odds = is_spared ? 0 : DICE_PICK(self->dice, lifespans);
    self->stop_odds = is_spared ? 0 : 20;
    world->disk.read_fault_odds = !is_spared && dice_one_in(self->dice, 5) ? 60 : 0;
    world->disk.write_fault_odds = !is_spared && dice_one_in(self->dice, 4) ? 4 : 0;
    slicer = dice_one_in(self->dice, 4) ? NULL : self->dice;
    trace(self, "start: parallelism = %zu, chain = %s, memory = %" PRId64, plan->parallelism,
          plan->chain ? "true" : "false", plan->state_memory);
}

static bool start(life_t *self, tocsin_error_t *err) {
    static const int slownesses[] = {1, 1, 3, 20};
    if (!stored_adopt(self->host.store, self->host.plan, (strings_t){0}, &self->epoch, err) ||
        !stepper_open(&self->job, &self->host, (size_t)dice_between(self->dice, 1, 4), err))
        return false;
    self->committed = self->epoch;
    self->count = self->job.layout->task_count;
    self->hands = ARENA_NEW(&self->job.layout->arena, hand_t, self->count);
    for (size_t i = 0; i < self->count; i++)
        self->hands[i] =
            (hand_t){.slowness = DICE_PICK(self->dice, slownesses), .announced = self->epoch, .committed = self->epoch};
    plan_next_epoch(self);
    return true;
}

life_end_t life_run(world_t *world, bool is_spared, tocsin_error_t *err) {
    static const char *const end_names[] = {"finished", "stopped", "crashed", "the disk failed", "went wrong"};
    plan_t *plan = world->edges.topology->plan;
    life_t self = {.world = world, .dice = &world->dice};
    disk_remount(&world->disk);
    draw_circumstances(&self, plan, is_spared);
    self.host = (host_t){.plan = plan,
                         .board = board_new(plan),
                         .store = &world->disk.store,
                         .budget = budget_new(plan->state_memory),
                         .virtual_time = &world->now,
                         .is_quiet = true};
    life_end_t end = start(&self, err) ? live(&self, err) : failed(&self);
    trace(&self, "  %s", end_names[end]);
    world->tally->ends[end]++;
    for (size_t i = 0; i < self.count; i++)
        snapshot_free(&self.hands[i].snapshot);
    stepper_close(&self.job);
    budget_destroy(&self.host.budget);
    board_destroy(&self.host.board);
    slicer = NULL;
    return end;
}
