#include "operators/kafka/hop/marks.h"
#include "runtime/memory.h"
#include "tests/support/suite.h"

SUITE(hop_messages);

static const field_t fields[] = {{.name = "user", .type = &type_string},
                                 {.name = "n", .type = &type_bigint},
                                 {.name = "host", .type = &type_string}};

static manifest_t manifest_of(arena_t *arena, size_t first, size_t count) {
    bool *carried = ARENA_NEW(arena, bool, count);
    memset(carried, true, count);
    return manifest_make(&(hop_t){.schema = type_struct(arena, fields + first, count), .carried = carried}, arena);
}

static envelope_t sample(const manifest_t *manifest) {
    envelope_t envelope = {0};
    const value_t row[] = {value_text(TEXT("ada")), value_integer(-7)};
    envelope_begin(&envelope, manifest, 5);
    envelope_add_time(&envelope, ITEM_PULSE, TIME_MIN, 0);
    envelope_add_row(&envelope, manifest, &(record_t){row, TIME_NEVER - 1, 12}, &(provenance_t){-99, 2, 40, 3});
    envelope_add_time(&envelope, ITEM_OUTAGE, 10, 20);
    return envelope;
}

Test(hop_messages, a_member_with_other_columns_takes_those_that_it_knows) {
    arena_t arena = {0};
    manifest_t sent = manifest_of(&arena, 0, 2), wanted = manifest_of(&arena, 1, 2);
    envelope_t envelope = sample(&sent);
    opener_t opener = {.manifest = &wanted};
    cr_assert(opener_begin(&opener, buffer_text(&envelope.bytes)));
    cr_assert(opener.sender == 5 && opener.lacking == 1);
    const item_t *item = opener_next(&opener);
    cr_assert(item->kind == ITEM_PULSE && item->time == TIME_MIN);
    item = opener_next(&opener);
    cr_assert(item->kind == ITEM_ROW && item->time == TIME_NEVER - 1 && item->arrival == 12);
    cr_assert(item->from.input == -99 && item->from.era == 2 && item->from.offset == 40 && item->from.ordinal == 3);
    cr_assert(item->row[0].integer == -7 && item->row[1].null);
    item = opener_next(&opener);
    cr_assert(item->kind == ITEM_OUTAGE && item->time == 10 && item->until == 20);
    cr_assert(!opener_next(&opener) && !opener.in.failed);
    opener_free(&opener);
    buffer_free(&envelope.bytes);
    arena_free(&arena);
}

Test(hop_messages, one_that_is_cut_short_gives_only_whole_items) {
    arena_t arena = {0};
    manifest_t manifest = manifest_of(&arena, 0, 2);
    envelope_t envelope = sample(&manifest);
    opener_t opener = {.manifest = &manifest};
    size_t sound_cuts = 0;
    for (size_t size = 0; size < envelope.bytes.size; size++) {
        if (!opener_begin(&opener, (text_t){arena_copy(&arena, envelope.bytes.data, size), size}))
            continue;
        for (const item_t *item; (item = opener_next(&opener));)
            cr_assert(item->kind == ITEM_PULSE || item->row[1].integer == -7);
        sound_cuts += !opener.in.failed;
    }
    cr_assert_eq(sound_cuts, 3, "after the heading, the pulse and the row");
    opener_free(&opener);
    buffer_free(&envelope.bytes);
    arena_free(&arena);
}

// Offsets give two rows each. Returns how many the receiver took.
static int relay(marks_t *sender, marks_t *receiver, int32_t partition, int64_t from, int64_t to) {
    int taken = 0;
    for (int64_t row = from; row < to; row++)
        taken += marks_admit(receiver, marks_number(sender, &(shard_feed_t){"in", partition, row / 2, 0}));
    return taken;
}

static marks_t stored_copy(const marks_t *marks) {
    buffer_t stored = {0};
    marks_t copy = {0};
    marks_save(marks, &stored);
    marks_restore(&copy, &(unpacker_t){.rest = buffer_text(&stored)});
    buffer_free(&stored);
    return copy;
}

Test(hop_messages, rows_count_once_though_a_former_owner_and_its_successor_both_send) {
    marks_t former = {0}, receiver = {0};
    cr_assert_eq(relay(&former, &receiver, 0, 0, 10) + relay(&former, &receiver, 3, 0, 4), 14);
    marks_t successor = stored_copy(&former);
    cr_assert_eq(relay(&former, &receiver, 0, 10, 15), 5);
    marks_t moved = stored_copy(&receiver);
    cr_assert_eq(relay(&successor, &moved, 0, 10, 18), 3);
    cr_assert_eq(relay(&former, &moved, 0, 15, 21), 3);
    cr_assert_eq(relay(&successor, &moved, 0, 18, 22), 1);
    cr_assert_eq(relay(&successor, &moved, 3, 4, 6), 2);
    cr_assert_eq(relay(&successor, &moved, 0, 0, 6), 6, "the topic was made anew");
    marks_t *all[] = {&former, &receiver, &successor, &moved};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        marks_free(all[i]);
}
