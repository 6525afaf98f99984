// A source's time, on a virtual clock, with a connector that the test plays.
#include "operators/sources/define.h"
#include "runtime/memory.h"
#include "runtime/solo.h"
#include "runtime/text/units.h"
#include "tests/support/suite.h"

SUITE(source_time);

enum { INPUTS = 3 };
#define START (1000 * SECOND)

static struct {
    arena_t arena;
    plan_t *plan;
    const plan_node_t *node, *waiter;
    store_t *store;
    solo_t *solo;
    int64_t now;
    uint64_t epoch;
    buffer_t seen;

    source_t *source;
    track_t tracks[INPUTS];
    size_t input_count;
    bool has_backlog[INPUTS];
} rig;

static void *open_played(const void *config, source_t *source, unpacker_t *restored, tocsin_error_t *err) {
    (void)config, (void)restored, (void)err;
    rig.source = source;
    for (size_t input = 0; input < rig.input_count; input++)
        timeline_join(&source->timeline, &rig.tracks[input], TIME_MIN);
    return &rig;
}

static void close_nothing(void *self) {
    (void)self;
}

static bool poll_played(void *self) {
    (void)self;
    bool is_caught_up = true;
    for (size_t input = 0; input < rig.input_count; input++) {
        if (!rig.has_backlog[input])
            timeline_caught_up(&rig.source->timeline, &rig.tracks[input], rig.source->now);
        is_caught_up &= !rig.has_backlog[input];
    }
    return is_caught_up;
}

static const connector_t played = {.open = open_played, .close = close_nothing, .poll = poll_played};
static const source_type_t played_source = {.name = "played", .connector = &played};

static void *open_waiter(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    (void)node, (void)ctx, (void)err;
    return &rig;
}

static void ignore_record(void *self, size_t port, const record_t *record) {
    (void)self, (void)port, (void)record;
}

static const operator_t waiter = {
    .name = "waiter", .traits = OPERATOR_KEYED, .open = open_waiter, .close = close_nothing, .record = ignore_record};

static void see_record(void *self, const record_t *record) {
    buffer_printf(self, "row %s, ", duration_label(record->time).text);
}

static void see_watermark(void *self, int64_t watermark) {
    bool is_just_before = (watermark + 1) % MILLISECOND == 0;
    buffer_printf(self, "%s %s, ", is_just_before ? "before" : "at", duration_label(watermark + is_just_before).text);
}

static void see_notice(void *self, const notice_t *notice) {
    if (notice->kind == NOTICE_OUTAGE)
        buffer_printf(self, "outage %s, ", duration_label(notice->until - notice->time).text);
    else if (notice->kind == NOTICE_ORIGIN || notice->kind == NOTICE_END)
        buffer_printf(self, "%s %s, ", notice->kind == NOTICE_END ? "end" : "origin",
                      duration_label(notice->time).text);
    else
        buffer_append_string(self, notice->kind == NOTICE_IDLE ? "idle, " : "active, ");
}

static const char *seen(void) {
    const char *text =
        arena_string(&rig.arena, (text_t){buffer_string(&rig.seen), rig.seen.size ? rig.seen.size - 2 : 0});
    rig.seen.size = 0;
    return text;
}

static void expect(const char *events) {
    const char *got = seen();
    cr_assert_str_eq(got, events, "got \"%s\", not \"%s\"", got, events);
}

static void wait_for(int64_t duration) {
    int64_t until = rig.now + duration;
    for (int64_t wake; (wake = chain_next_wake(rig.solo->chain)) <= until;) {
        rig.now = time_max(rig.now, wake);
        chain_dispatch(rig.solo->chain, NULL);
    }
    rig.now = until;
}

static void poll_now(void) {
    context_wake_at(rig.source->ctx, TIME_MIN);
    wait_for(0);
}

static void open_rig(void) {
    rig.solo = solo_new(rig.plan);
    rig.solo->host.store = rig.store;
    rig.solo->host.virtual_time = &rig.now;
    chain_outlet(rig.solo->chain, rig.node, false, (receiver_t){&rig.seen, see_record, see_watermark, see_notice});
    tocsin_error_t err;
    cr_assert(solo_open(rig.solo, &err), "%s", err.message);
    wait_for(0);
}

typedef struct {
    size_t inputs;
    bool is_bounded, replays, has_no_event_time;
    int64_t watermark, outage_after;
} setup_t;

static void start(setup_t setup) {
    static const field_t field = {"ts", &type_timestamp, false};
    rig.now = START;
    rig.input_count = setup.inputs;
    rig.plan = plan_new(&rig.arena, "test");
    rig.store = store_memory_new();
    source_config_t config = {
        .type = &played_source,
        .facts = {!setup.is_bounded, setup.replays, .schema = type_struct(&rig.arena, &field, 1), .detail = "played"},
        .keys = {.watermark = setup.watermark,
                 .idle = 3 * SECOND,
                 .outage_after = setup.outage_after,
                 .max_future = MINUTE},
    };
    source_spec_t *spec = source_spec_new(&rig.arena, &config);
    spec->event_time = setup.has_no_event_time ? -1 : 0;
    rig.node = source_plan(rig.plan, "in", spec);
    plan_node_t *node = plan_add(rig.plan, "waiter", &waiter, NULL, spec->schema);
    plan_connect(rig.plan, node, rig.node);
    rig.waiter = node;
    plan_finish(rig.plan);
    open_rig();
}

static void finish(void) {
    solo_destroy(&rig.solo);
    store_destroy(&rig.store);
    buffer_free(&rig.seen);
    arena_free(&rig.arena);
}

static void await(int64_t deadline) {
    atomic_store(&board_vitals(rig.solo->host.board, rig.waiter, 0)->awaited, deadline);
}

static bool offer(size_t input, value_t time, refusal_t *refusal) {
    bool is_admitted = source_admit(rig.source, &rig.tracks[input], &time, rig.now, refusal);
    poll_now();
    return is_admitted;
}

static void push(size_t input, int64_t time) {
    refusal_t refusal;
    cr_assert(offer(input, value_integer(time), &refusal));
}

static void checkpoint(void) {
    tocsin_error_t err;
    cr_assert(solo_checkpoint(rig.solo, ++rig.epoch, &err), "%s", err.message);
}

static void restart_after(int64_t downtime) {
    checkpoint();
    solo_destroy(&rig.solo);
    rig.now += downtime;
    seen();
    open_rig();
}

static void stall(chain_brake_t brake, int64_t duration) {
    chain_set_brake(rig.solo->chain, brake, true);
    wait_for(duration);
    chain_set_brake(rig.solo->chain, brake, false);
    wait_for(0);
}

static void reconnect_after(int64_t downtime) {
    timeline_set_connected(&rig.source->timeline, false);
    wait_for(downtime);
    timeline_set_connected(&rig.source->timeline, true);
    poll_now();
}

static void block_for(int64_t duration) {
    stall(CHAIN_BLOCKED, duration);
}

static void pause_for(int64_t duration) {
    stall(CHAIN_PAUSED, duration);
}

Test(source_time, a_row_comes_between_the_deadlines_before_its_watermark_and_those_at_it, .fini = finish) {
    start((setup_t){1, .is_bounded = true, .watermark = 2 * SECOND});
    push(0, 10 * SECOND);
    push(0, 9 * SECOND);
    source_end(rig.source);
    expect("origin 10s, before 8s, row 10s, at 8s, row 9s, end 10s");
}

Test(source_time, the_slowest_input_holds_the_watermark_until_it_is_idle, .fini = finish) {
    start((setup_t){.inputs = 3});
    push(0, 30 * SECOND);
    push(1, 10 * SECOND);
    push(2, 20 * SECOND);
    expect("origin 30s, row 30s, row 10s, before 10s, row 20s, at 10s");
    wait_for(2 * SECOND);
    push(0, 31 * SECOND);
    push(2, 21 * SECOND);
    wait_for(SECOND - 1);
    expect("row 31s, row 21s");
    wait_for(1);
    expect("at 21s");
    push(1, 11 * SECOND);
    push(2, 25 * SECOND);
    expect("row 11s, row 25s");
}

Test(source_time, a_fast_clock_counts_as_its_arrival_and_a_far_one_is_refused, .fini = finish) {
    start((setup_t){.inputs = 1});
    push(0, START + MINUTE);
    expect("origin 16m40s, before 16m40s, row 17m40s, at 16m40s");
    refusal_t refusal;
    cr_assert_not(offer(0, value_integer(START + MINUTE + 1), &refusal));
    cr_assert_eq(refusal.reason, REJECT_FUTURE);
    cr_assert_not(offer(0, VALUE_NULL, &refusal));
    cr_assert_eq(refusal.reason, REJECT_DECODE);
    expect("");
}

Test(source_time, an_idle_source_moves_on_at_the_pace_of_the_clock, .fini = finish) {
    start((setup_t){.inputs = 1});
    push(0, 10 * SECOND);
    seen();
    await(15 * SECOND);
    wait_for(8 * SECOND - 1);
    expect("idle");
    wait_for(1);
    expect("at 15s");
    push(0, 16 * SECOND);
    wait_for(2 * SECOND);
    expect("active, before 16s, row 16s, at 16s");
}

Test(source_time, an_idle_source_that_nothing_waits_for_sleeps, .fini = finish) {
    start((setup_t){.inputs = 1});
    wait_for(3 * SECOND);
    expect("origin 16m40s, idle");
    cr_assert_eq(chain_next_wake(rig.solo->chain), TIME_NEVER);
}

Test(source_time, a_backlog_a_pause_and_a_lost_connection_are_not_idleness, .fini = finish) {
    start((setup_t){.inputs = 1});
    push(0, 10 * SECOND);
    seen();
    await(15 * SECOND);
    rig.has_backlog[0] = true;
    wait_for(MINUTE);
    rig.has_backlog[0] = false;
    stall(CHAIN_PAUSED, MINUTE);
    timeline_set_connected(&rig.source->timeline, false);
    rig.has_backlog[0] = true;
    wait_for(MINUTE);
    expect("outage 1m");
    timeline_set_connected(&rig.source->timeline, true);
    push(0, 200 * SECOND);
    expect("outage 1m, before 3m20s, row 3m20s, at 3m20s");
}

Test(source_time, a_restart_gives_the_newest_time_as_origin_before_it_tells_of_the_outage, .fini = finish) {
    start((setup_t){.inputs = 1});
    push(0, START - 20 * SECOND);
    push(0, START - 10 * SECOND);
    restart_after(HOUR);
    expect("origin 16m30s, at 16m30s, outage 1h");
    // Deadlines have moved by the hour, so time must too, though no row says so.
    await(START + 2 * HOUR);
    wait_for(3 * SECOND);
    expect("idle, at 1h16m30s");
}

Test(source_time, a_source_that_replays_has_no_outage, .fini = finish) {
    start((setup_t){1, .replays = true});
    push(0, 10 * SECOND);
    restart_after(HOUR);
    expect("origin 10s, at 10s");
}

Test(source_time, the_time_of_a_checkpoint_is_stored_only_when_it_matters, .fini = finish) {
    start((setup_t){.inputs = 1});
    push(0, 10 * SECOND);
    checkpoint();
    wait_for(2 * SECOND);
    restart_after(MINUTE);
    expect("origin 10s, at 10s, outage 1m2s");
    await(HOUR);
    wait_for(2 * SECOND);
    restart_after(MINUTE);
    expect("origin 10s, at 10s, outage 1m");
}

Test(source_time, with_no_event_time_the_watermark_is_the_wall_clock, .fini = finish) {
    start((setup_t){1, .replays = true, .has_no_event_time = true});
    wait_for(SECOND);
    push(0, 0);
    await(START + 5 * SECOND);
    wait_for(4 * SECOND);
    expect("origin 16m40s, at 16m40s, before 16m41s, row 16m41s, at 16m41s, at 16m45s");
    restart_after(MINUTE);
    expect("origin 16m41s, at 16m45s, outage 1m, at 17m45s");
}

// A deadline 30 s away comes after 33 s of listening, or at the end of the fresh wait that this falls in.
static void listen_in_spells(void (*interrupt)(int64_t), int64_t spell) {
    start((setup_t){1, .replays = true});
    push(0, 10 * SECOND);
    int64_t listened = 0;
    for (;;) {
        await(40 * SECOND);
        for (int64_t end = listened + spell; listened < end && rig.source->timeline.watermark < 40 * SECOND;) {
            wait_for(100 * MILLISECOND);
            listened += 100 * MILLISECOND;
        }
        if (rig.source->timeline.watermark >= 40 * SECOND || listened > MINUTE)
            break;
        interrupt(MINUTE);
    }
    cr_assert(listened >= 33 * SECOND && listened <= 36 * SECOND, "spells of %s: it took %s",
              duration_label(spell).text, duration_label(listened).text);
    finish();
    memset(&rig, 0, sizeof rig);
}

Test(source_time, quiet_time_adds_up_however_often_it_is_interrupted) {
    void (*const interruptions[])(int64_t) = {restart_after, reconnect_after, pause_for, block_for};
    const int64_t spells[] = {1100 * MILLISECOND, 2 * SECOND, 3 * SECOND, 4 * SECOND, 20 * SECOND};
    for (size_t kind = 0; kind < COUNT_OF(interruptions); kind++)
        for (size_t index = 0; index < COUNT_OF(spells); index++)
            listen_in_spells(interruptions[kind], spells[index]);
}

Test(source_time, a_source_that_is_restarted_before_it_can_be_idle_still_finds_an_origin, .fini = finish) {
    start((setup_t){.inputs = 1});
    for (int run = 0; run < 3; run++) {
        wait_for(run ? 2 * SECOND : SECOND);
        if (run < 2)
            restart_after(MINUTE);
    }
    expect("origin 18m43s, idle");
}

Test(source_time, senders_get_a_whole_idle_to_come_back_after_an_outage, .fini = finish) {
    start((setup_t){.inputs = 1});
    push(0, START);
    await(START + 30 * SECOND);
    wait_for(10 * SECOND);
    seen();
    reconnect_after(HOUR);
    wait_for(3 * SECOND - 1);
    expect("active, outage 1h");
    wait_for(1);
    expect("idle, at 1h16m50s");
}

Test(source_time, stale_rows_do_not_take_back_quiet_time, .fini = finish) {
    start((setup_t){.inputs = 1});
    push(0, 100 * SECOND);
    await(120 * SECOND);
    for (int round = 0; round < 3; round++) {
        wait_for(10 * SECOND);
        push(0, 50 * SECOND);
    }
    cr_assert_geq(rig.source->timeline.watermark, 120 * SECOND);
}

Test(source_time, a_row_from_before_an_outage_does_not_put_deadlines_off_again, .fini = finish) {
    start((setup_t){.inputs = 1});
    push(0, START);
    pause_for(HOUR);
    push(0, START + SECOND);
    seen();
    await(START + 2 * HOUR);
    wait_for(3 * SECOND);
    expect("idle, at 1h16m40s");
}

Test(source_time, inputs_that_never_speak_cannot_hold_time_back_in_turns, .fini = finish) {
    start((setup_t){.inputs = 2});
    push(0, 10 * SECOND);
    wait_for(2 * SECOND);
    timeline_join(&rig.source->timeline, &rig.tracks[rig.input_count++], TIME_MIN);
    push(0, 12 * SECOND);
    seen();
    wait_for(SECOND);
    expect("at 12s");
}

Test(source_time, a_pause_and_a_long_stall_are_outages_and_brief_backpressure_is_not, .fini = finish) {
    start((setup_t){1, .has_no_event_time = true});
    seen();
    block_for(SECOND - 1);
    expect("");
    block_for(5 * SECOND);
    pause_for(10 * MILLISECOND);
    expect("outage 5s, outage 10ms");
}

Test(source_time, a_job_that_is_always_overloaded_still_reaches_its_deadlines, .fini = finish) {
    start((setup_t){1, .has_no_event_time = true});
    seen();
    for (int round = 0; round < 9; round++)
        block_for(10 * SECOND);
    expect("outage 10s, outage 10s, outage 10s");
    block_for(MINUTE);
    wait_for(SECOND);
    block_for(2 * SECOND);
    expect("outage 1m, outage 2s");
}

Test(source_time, a_stall_moves_no_deadline_of_bounded_input, .fini = finish) {
    start((setup_t){1, .is_bounded = true});
    push(0, 10 * SECOND);
    seen();
    block_for(HOUR);
    pause_for(HOUR);
    expect("");
}

Test(source_time, a_checkpoint_in_a_pause_counts_the_outage_from_the_pause, .fini = finish) {
    start((setup_t){.inputs = 1});
    push(0, 10 * SECOND);
    chain_set_brake(rig.solo->chain, CHAIN_PAUSED, true);
    wait_for(MINUTE);
    restart_after(MINUTE);
    expect("origin 10s, at 10s, outage 2m");
}

Test(source_time, a_long_silence_can_be_an_outage_even_across_a_restart, .fini = finish) {
    start((setup_t){1, .replays = true, .outage_after = 10 * SECOND});
    push(0, START);
    await(START + MINUTE);
    seen();
    wait_for(HOUR);
    expect("idle, outage 10s, active");
    cr_assert_eq(vitals_get(rig.source->vitals, VITAL_DISCONNECTED), 1);
    push(0, rig.now);
    expect("outage 59m50s, before 1h16m40s, row 1h16m40s, at 1h16m40s");
    cr_assert_eq(vitals_get(rig.source->vitals, VITAL_DISCONNECTED), 0);
    await(DAY);
    wait_for(MINUTE);
    restart_after(MINUTE);
    expect("origin 1h16m40s, at 1h16m40s, outage 1m50s");
}
