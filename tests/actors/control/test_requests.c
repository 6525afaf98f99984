// Requests against a running job. The test's thread stands in for the control actor.
#include "actors/control/serving.h"
#include "actors/control/stats.h"
#include "runtime/log.h"
#include "tests/actors/rig.h"
#include "tests/support/suite.h"

#include <stdio.h>
#include <unistd.h>

SUITE(control_requests);

enum { LANES = 3, ITEMS_PER_LANE = 2000, ITEM_SIZE = 1000 };

static atomic_int steps, leaves;
static bell_t bell;
static tray_t tray;
static plan_t *plan;
static job_t *job;
static lineup_t *lineup; // In place of a job.

static void count_leave(visit_t *visit) {
    (void)visit;
    leaves++;
}

static visit_status_t send_many(visit_t *visit) {
    int64_t *sent = visit->own;
    for (; *sent < ITEMS_PER_LANE && visit_has_room(visit); ++*sent) {
        int64_t item[ITEM_SIZE / sizeof(int64_t)] = {(int64_t)context_lane(visit->context).index, *sent};
        visit_send(visit, (text_t){(const char *)item, sizeof(item)});
    }
    return *sent < ITEMS_PER_LANE ? VISIT_MORE : VISIT_DONE;
}

static void add_to_total(request_t *request, visit_t *visit) {
    (void)request;
    *(int64_t *)visit->shared += *(int64_t *)visit->own;
}

static void hear_row(visit_t *visit, const record_t *record) {
    (void)record;
    visit_send(visit, TEXT("row"));
    if (++*(int64_t *)visit->own == *(const int64_t *)visit->shared)
        visit_finish(visit);
}

static visit_status_t start_listening(visit_t *visit) {
    visit_listen(visit, false, hear_row);
    steps++;
    return VISIT_STAY;
}

static visit_status_t fail_in_one_lane(visit_t *visit) {
    if (context_lane(visit->context).index == 1)
        visit_fail(visit, TOCSIN_ERROR_STATE, "lane %d is unwell", 1);
    return VISIT_STAY;
}

static int64_t shared;

static void visit_named(request_t *request, unpacker_t *arguments, const visitor_t *visitor) {
    const plan_node_t *node = request_find_node(request, unpack_string(arguments));
    shared = unpack_integer(arguments);
    if (node)
        request_visit(request, node, visitor, &shared);
}

static void handle_dump(request_t *request, unpacker_t *arguments) {
    static const visitor_t visitor = {sizeof(int64_t), send_many, count_leave, add_to_total};
    visit_named(request, arguments, &visitor);
}

static void handle_listen(request_t *request, unpacker_t *arguments) {
    static const visitor_t visitor = {sizeof(int64_t), start_listening, count_leave, NULL};
    visit_named(request, arguments, &visitor);
}

static void handle_fail(request_t *request, unpacker_t *arguments) {
    static const visitor_t visitor = {.step = fail_in_one_lane};
    visit_named(request, arguments, &visitor);
}

static void count_change(request_t *request, void *changes) {
    (void)request;
    ++*(int *)changes;
}

static int changes;

static void handle_follow(request_t *request, unpacker_t *arguments) {
    request_follow_partitions(request, count_change, &changes);
    handle_listen(request, arguments);
}

static const request_kind_t kinds[] = {
    {"dump", handle_dump}, {"listen", handle_listen}, {"fail", handle_fail}, {"follow", handle_follow}, {0}};

static void make_plan(bool is_congested) {
    tocsin_error_t err;
    log_set_level(LOG_LEVEL_ERROR);
    tray.is_congested = is_congested;
    plan = rig_plan(LANES, true);
    plan_node_t *source = rig_numbers(plan, "in", (numbers_t){.limit = INT64_MAX / 2, .keys = 50, .pad = 100});
    plan_node_t *tally = rig_tally(plan, "tally", source, RIG_K, 0);
    // The tray keeps what it gets, so a job that runs freely gives it nothing.
    rig_sink(plan, "out", is_congested ? tally : rig_step(plan, "none", tally, (step_t){.reject_every = 1}), &tray);
    source->is_result = tally->is_result = true;
    plan_finish(plan);
    cr_assert(bell_open(&bell, &err));
}

static void start_job(bool is_congested) {
    tocsin_error_t err;
    make_plan(is_congested);
    job = job_start(plan, &(job_options_t){.requests = kinds}, &err);
    cr_assert_not_null(job, "%s", err.message);
}

static void end_job(request_t *request) {
    job_destroy(&job);
    request_destroy(&request);
    bell_close(&bell);
    rig_free(plan);
}

static request_t *call(const char *name, const char *node, int64_t number) {
    buffer_t arguments = {0};
    pack_string(&arguments, text_of(node));
    if (number >= 0)
        pack_integer(&arguments, number);
    protocol_call_t wish = {1, text_of(name), buffer_text(&arguments)};
    request_t *request = job ? request_new(job, &bell, &wish) : request_new_of_member(lineup, &bell, &wish);
    buffer_free(&arguments);
    return request;
}

static void await_ring(void) {
    struct pollfd watch;
    tocsin_error_t err;
    cr_assert(bell_wait(&bell, &watch, 0, TIME_NEVER, &err));
}

static void await_end(request_t *request) {
    while (!request_advance(request))
        await_ring();
}

static void await_backpressure(void) {
    for (bool is_blocked = false; !is_blocked; usleep(200)) {
        arena_t arena = {0};
        const stats_t *stats = stats_take(job, &arena);
        is_blocked = stats->actors[0].blocked > 0 && stats_find_node(stats, "out")->is_congested;
        arena_free(&arena);
    }
}

static void expect_in_order(text_t items, int64_t *next_of_lane) {
    for (unpacker_t in = {.rest = items}; in.rest.size && !in.failed;) {
        int64_t head[2];
        memcpy(head, unpack_bytes(&in).data, sizeof(head));
        cr_assert_eq(head[1], next_of_lane[head[0]]++);
    }
}

Test(control_requests, a_long_answer_comes_in_bounded_parts_from_blocked_actors) {
    start_job(true);
    await_backpressure();
    request_t *request = call("dump", "TALLY", 0);
    buffer_t items = {0};
    int64_t next_of_lane[LANES] = {0};
    for (bool is_over = false; !is_over;) {
        is_over = request_advance(request);
        if (!is_over && atomic_load(&request_answer(request)->size) < ANSWER_CHUNK)
            await_ring();
        request_take_items(request, &items);
        cr_assert_leq(items.size, ANSWER_FULL + LANES * 2 * ITEM_SIZE);
        expect_in_order(buffer_text(&items), next_of_lane);
    }
    for (size_t lane = 0; lane < LANES; lane++)
        cr_assert_eq(next_of_lane[lane], ITEMS_PER_LANE);
    cr_assert_eq(shared, (int64_t)LANES * ITEMS_PER_LANE, "each instance is collected once");
    cr_assert_eq(leaves, LANES);
    buffer_free(&items);
    end_job(request);
}

Test(control_requests, a_listener_hears_rows_until_it_finishes) {
    start_job(false);
    request_t *request = NULL;
    for (int round = 0; round < 3; round++) {
        request_destroy(&request);
        request = call("listen", "in", 5);
        await_end(request);
        cr_assert_eq(atomic_load(&request_answer(request)->size), 5 * strlen("\xc4\x03row"));
    }
    cr_assert_eq(leaves, 3);
    end_job(request);
}

Test(control_requests, visits_leave_when_their_request_is_abandoned) {
    start_job(true);
    await_backpressure();
    request_t *request = call("listen", "tally", 0);
    cr_assert_not(request_advance(request));
    while (steps < LANES)
        usleep(200);
    request_fail(request, TOCSIN_ERROR_RUN, "gone");
    await_end(request);
    cr_assert_eq(leaves, LANES);
    end_job(request);
}

Test(control_requests, visits_leave_when_the_job_ends_and_their_request_does_not_seem_complete) {
    start_job(true);
    await_backpressure();
    request_t *request = call("listen", "tally", 0);
    request_advance(request);
    while (steps < LANES)
        usleep(200);
    job_stop(job);
    job_stop(job);
    tocsin_error_t err;
    job_wait(job, &err);
    cr_assert_eq(leaves, LANES);
    cr_assert_not(request_advance(request));
    request_t *late = call("dump", "tally", 0);
    cr_assert_not(request_advance(late));
    request_destroy(&late);
    end_job(request);
}

static void expect_failure(request_t *request, const char *message) {
    await_end(request);
    cr_assert_str_eq(request_answer(request)->failure.message, message);
    request_destroy(&request);
}

Test(control_requests, one_failure_ends_a_whole_request) {
    start_job(true);
    expect_failure(call("fail", "tally", 0), "lane 1 is unwell");
    expect_failure(call("listen", "tally", -1), "the arguments of 'listen' are malformed");
    cr_assert_eq(steps, 0);
    char message[128];
    snprintf(message, sizeof(message), "job '%s' has no node named 'taly'; did you mean 'tally'?", plan->name);
    expect_failure(call("listen", "taly", 0), message);
    end_job(NULL);
}

typedef struct {
    shard_t shard;
    job_options_t options;
    job_t *job;
} partition_t;

static void start_partition(partition_t *self, size_t index) {
    tocsin_error_t err;
    *self = (partition_t){.shard = {.index = index, .count = 3, .lease_until = TIME_NEVER},
                          .options = {.shard = &self->shard, .store = store_memory_new()}};
    self->job = job_start(plan, &self->options, &err);
    cr_assert_not_null(self->job, "%s", err.message);
    lineup_add(lineup, self->job);
}

static void drop_partition(partition_t *self, request_t **requests) {
    job_stop(self->job);
    job_stop(self->job);
    job_wait(self->job, &(tocsin_error_t){0});
    lineup_remove(lineup, self->job);
    for (; *requests; requests++)
        request_lose_job(*requests, self->job);
    job_destroy(&self->job);
    store_destroy(&self->options.store);
}

Test(control_requests, a_partition_that_goes_fails_a_walk_and_not_a_listener_that_follows) {
    make_plan(false);
    lineup = lineup_new(plan, &(job_options_t){.requests = kinds}, NULL);
    partition_t partitions[3];
    start_partition(&partitions[0], 0);
    start_partition(&partitions[2], 2);
    request_t *walk = call("dump", "tally", 0), *listener = call("follow", "none", 0);
    cr_assert_not(request_advance(walk));
    cr_assert_not(request_advance(listener));
    while (steps < 2 * LANES || request_has_room(walk))
        usleep(200);

    drop_partition(&partitions[2], (request_t *[]){walk, listener, NULL});
    expect_failure(walk, "partition 2 left this member before it had answered; try again");
    start_partition(&partitions[1], 1);
    request_gain_job(listener, partitions[1].job);
    cr_assert_not(request_advance(listener));
    while (steps < 3 * LANES)
        usleep(200);

    for (size_t i = 0; i < 2; i++)
        drop_partition(&partitions[i], (request_t *[]){listener, NULL});
    cr_assert_not(request_advance(listener), "it waits for more partitions");
    cr_assert_eq(changes, 4);
    lineup_destroy(&lineup, &(tocsin_error_t){0});
    end_job(listener);
}
