#include "actors/frame.h"
#include "actors/merge.h"
#include "runtime/memory.h"
#include "tests/support/suite.h"

SUITE(actor_frames);

Test(actor_frames, every_kind_of_value_crosses_and_an_unread_column_does_not) {
    arena_t arena = {0};
    const type_t *list = type_array(&arena, &type_double);
    const type_t *map = type_map(&arena, &type_string, list);
    const type_t *types[] = {&type_string, &type_bigint, map,  &type_string,
                             &type_int,    &type_binary, list, &type_string};
    value_t reals[] = {value_real(1.5), VALUE_NULL};
    value_t entries[] = {value_text(TEXT("a")), value_items(reals, 2), value_text(TEXT("")), value_items(NULL, 0)};
    value_t row[] = {value_text(TEXT("x\0y")),
                     value_integer(INT64_MIN),
                     value_items(entries, 4),
                     VALUE_NULL,
                     VALUE_NULL,
                     value_text(TEXT("")),
                     VALUE_NULL,
                     value_text(TEXT("unread"))};
    enum { COUNT = COUNT_OF(row) };
    field_t fields[COUNT];
    bool sent[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        fields[i] = (field_t){.name = "c", .type = types[i]};
        sent[i] = i != COUNT - 1;
    }
    frame_shape_t shape = frame_shape(&arena, type_struct(&arena, fields, COUNT), sent);
    buffer_t frame = {0};
    frame_put_record(&frame, 70000, &shape, &(record_t){row, -5, 9});
    cr_assert_null(memmem(frame.data, frame.size, "unread", 6));

    const char *at = frame.data;
    size_t channel = 0;
    cr_assert_eq(frame_take_head(&at, &channel), FRAME_RECORD);
    cr_assert_eq(channel, 70000);
    value_t got[COUNT];
    record_t record = frame_take_record(&at, &shape, got, &arena);
    cr_assert_eq(at, frame.data + frame.size);
    cr_assert(record.time == -5 && record.arrival == 9);
    for (size_t i = 0; i < COUNT - 1; i++)
        cr_assert_eq(value_compare(types[i], got[i], row[i]), 0, "column %zu", i);
    cr_assert(got[0].text > frame.data && got[0].text < at, "text is borrowed from the frame");
    buffer_free(&frame);
    arena_free(&arena);
}

static arena_t merge_arena;
static buffer_t heard;
static merge_t merge;

static void hear_watermark(void *self, int64_t watermark) {
    buffer_printf(self, "%d ", (int)watermark);
}

static void hear_notice(void *self, const notice_t *notice) {
    static const char *const names[] = {"end", "idle", "active", "origin", "outage", "table"};
    buffer_printf(self, "%s@%d ", names[notice->kind], (int)notice->time);
}

static void merge_two_lanes(void) {
    static const receiver_t receiver = {&heard, NULL, hear_watermark, hear_notice};
    merge = merge_make(&merge_arena, 2, &receiver, 1);
}

static void notify(size_t lane, notice_kind_t kind, int64_t time) {
    merge_notice(&merge, lane, &(notice_t){.kind = kind, .time = time});
}

static void expect_heard(const char *expected) {
    cr_assert_str_eq(buffer_string(&heard), expected);
    buffer_free(&heard);
    arena_free(&merge_arena);
}

Test(actor_frames, lanes_merge_to_the_least_watermark_and_an_ended_lane_holds_nothing_back) {
    merge_two_lanes();
    merge_watermark(&merge, 0, 10);
    merge_watermark(&merge, 1, 5);
    merge_watermark(&merge, 1, 20);
    notify(0, NOTICE_END, 40);
    merge_watermark(&merge, 1, 30);
    notify(1, NOTICE_END, 35);
    expect_heard("5 10 20 30 end@40 ");
}

Test(actor_frames, the_last_watermark_is_the_same_whichever_lane_ends_last) {
    merge_two_lanes();
    merge_watermark(&merge, 0, 10);
    merge_watermark(&merge, 1, 5);
    notify(0, NOTICE_END, 10);
    notify(1, NOTICE_END, 5);
    expect_heard("5 10 end@10 ");
}

Test(actor_frames, lanes_are_idle_only_when_all_that_are_open_are) {
    merge_two_lanes();
    notify(0, NOTICE_IDLE, 1);
    notify(0, NOTICE_OUTAGE, 2);
    notify(1, NOTICE_IDLE, 3);
    notify(1, NOTICE_ACTIVE, 4);
    notify(1, NOTICE_END, 5);
    expect_heard("outage@2 idle@3 active@4 idle@5 ");
}
