// Decoding ahead on several threads gives what decoding in turn does, on messy files and across restarts.
#include "operators/registry.h"
#include "operators/relational/select.h"
#include "operators/sources/define.h"
#include "operators/sources/file.h"
#include "runtime/memory.h"
#include "runtime/solo.h"
#include "runtime/text/ddl.h"
#include "runtime/text/render.h"
#include "tests/support/scratch.h"
#include "tests/support/suite.h"

#include <inttypes.h>
#include <pthread.h>

SUITE(decoding_ahead);

enum { HANDS = 2, MAX_RECORD = 4000, FILE_SIZE = 700 << 10 };

static unsigned draw(uint64_t *seed_p, unsigned below) {
    *seed_p = *seed_p * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)(*seed_p >> 33) % below;
}

// Files

typedef enum { MESS_NONE, MESS_LINES, MESS_LONGER_FORM } mess_t;

static void write_odd_json(buffer_t *out, uint64_t *seed_p, int64_t time) {
    static const char *const lines[] = {
        "\n",
        "\r\n",
        "[INFO] started\n",
        "{\"ts\":1,\"n\":\n",
        "{\"ts\":1,\"s\":\"cut\n",
        "{\"n\":1,\"s\":\"no time\"}\n",
        "{\"ts\":1,\"n\":\"word\"}\n",
        "  {\"ts\":1,\"n\":1,\"s\":\"indented\"}\n",
        "{\"ts\":1,\"n\":1}{\"ts\":2,\"n\":2}\n",
        "{\"ts\":1,\"n\":1,\"s\":\"trailing\"} \n",
        "{\"s\":\"\\u00e9\\n\xc3\xa9\",\"n\":1,\"ts\":3}\r\n",
        "{\"ts\":1,\"n\":1,\"s\":\"\xff\"}\n",
        "{\"ts\":1,\"n\":0}\n", // The condition fails on it.
        "{\"ts\":1}\n",
    };
    unsigned choice = draw(seed_p, COUNT_OF(lines) + 1);
    if (choice < COUNT_OF(lines))
        buffer_append_string(out, lines[choice]);
    else
        buffer_printf(out, "{\"ts\":%" PRId64 ",\"n\":1,\"s\":\"%*s\"}\n", time, (int)draw(seed_p, 2 * MAX_RECORD), "");
}

static void write_json_file(const char *name, uint64_t seed, mess_t mess) {
    buffer_t out = {0};
    bool owes_longer_form = mess == MESS_LONGER_FORM;
    for (int64_t time = 1000; out.size < FILE_SIZE; time += draw(&seed, 3)) {
        if (mess != MESS_NONE && draw(&seed, 25) == 0)
            write_odd_json(&out, &seed, time);
        if (owes_longer_form && out.size > FILE_SIZE / 2) {
            buffer_append_string(&out, "{\n\"ts\":1,\"n\":1,\"inner\":\n{\"ts\":2,\"n\":1}\n}\n");
            owes_longer_form = false;
        }
        int64_t stamp = time - draw(&seed, 5);
        unsigned n = 1 + draw(&seed, 9), width = draw(&seed, 150);
        buffer_printf(&out, "{\"ts\":%" PRId64 ",\"n\":%u,\"s\":\"%zu\",\"tags\":[\"a\\tb\",\"%u\"],\"x\":\"%*s\"}\n",
                      stamp, n, out.size, width, (int)width, "");
    }
    buffer_append_string(&out, "{\"ts\":5,\"n\":1,\"s\":\"no newline\"}");
    scratch_write(name, buffer_text(&out));
    buffer_free(&out);
}

static void write_line_file(const char *name, uint64_t seed, const char *prefix) {
    static const char *const endings[] = {"\r\n", "\n\n", "\xe9\n", "\nnoise\n"};
    buffer_t out = {0};
    while (out.size < FILE_SIZE) {
        unsigned width = draw(&seed, 300) ? draw(&seed, 150) : draw(&seed, 2 * MAX_RECORD);
        unsigned ending = draw(&seed, 100);
        buffer_printf(&out, "%s%zu %*s%s", prefix, out.size, (int)width, ".",
                      ending < COUNT_OF(endings) ? endings[ending] : "\n");
    }
    scratch_write(name, buffer_text(&out));
    buffer_free(&out);
}

// Runs

typedef struct {
    const char *format, *schema, *path, *event_time;
    bool filters; // By 10 div n > 2.
} setup_t;

typedef struct {
    crew_t *crew;
    size_t number;
    pthread_t thread;
} hand_t;

static struct {
    arena_t arena;
    plan_t *plan;
    const plan_node_t *source, *select;
    const format_t *format;
    atomic_int decoders; // Made so far.
    crew_t *crew;
    hand_t hands[HANDS];

    store_t *store;
    solo_t *solo;
    int64_t now;
    uint64_t epoch;
    buffer_t seen;
    int64_t watermark;
    int64_t advances, tapped;
    int64_t totals[2][VITAL_SUMMED]; // Of the source and the select.
} rig;

static void *count_decoder(const reading_t *reading, const bool *wanted) {
    atomic_fetch_add(&rig.decoders, 1);
    return rig.format->decoder_new(reading, wanted);
}

static const expr_t *call(const char *name, const expr_t *left, int64_t number, bool is_number_first) {
    expr_error_t err;
    const expr_t *literal = expr_literal(&rig.arena, &type_bigint, value_integer(number));
    const expr_t *args[] = {is_number_first ? literal : left, is_number_first ? left : literal};
    const expr_t *made = expr_call(&rig.arena, name, args, 2, &err);
    cr_assert_not_null(made, "%s", err.message);
    return made;
}

static void plan_source(setup_t setup) {
    arena_t *arena = &rig.arena;
    tocsin_error_t err;
    size_t at = 0;
    rig.format = format_find(setup.format);
    format_t *counted = arena_copy(arena, rig.format, sizeof *counted);
    counted->decoder_new = count_decoder;
    file_source_keys_t keys = {.path = arena_string(arena, text_of(scratch_path(setup.path)))};
    source_config_t config = {.type = &file_source, .keys = {.max_record = MAX_RECORD, .watermark = 2 * SECOND}};
    config.connector_config = arena_copy(arena, &keys, sizeof keys);
    cr_assert(file_source.connector->define(&keys, arena, &config.facts, NULL));
    const schema_t *declared = setup.schema ? ddl_parse_schema(text_of(setup.schema), &at, arena, &err) : NULL;
    config.reading = reading_new(arena, counted, &(format_keys_t){.timezone = "UTC"}, declared, NULL);
    source_spec_t *spec = source_spec_new(arena, &config);
    spec->event_time = setup.event_time ? type_find_field(spec->schema, text_of(setup.event_time)) : -1;
    rig.source = source_plan(rig.plan, "in", spec);
}

// It shows every column, the hidden ones too.
static void plan_select(setup_t setup) {
    const schema_t *input = rig.source->schema;
    const expr_t **columns = ARENA_NEW(&rig.arena, const expr_t *, input->field_count);
    field_t *fields = ARENA_NEW(&rig.arena, field_t, input->field_count);
    for (size_t i = 0; i < input->field_count; i++) {
        fields[i] = (field_t){.name = input->fields[i].name, .type = input->fields[i].type};
        columns[i] = expr_column(&rig.arena, (int)i, fields[i].type, fields[i].name);
    }
    select_spec_t spec = {.columns = columns, .schema = type_struct(&rig.arena, fields, input->field_count)};
    if (setup.filters)
        spec.where = call(">", call("div", columns[1], 10, true), 2, false);
    rig.select = select_plan(rig.plan, "out", rig.source, &spec);
}

static void *serve(void *hand_p) {
    const hand_t *hand = hand_p;
    crew_serve(hand->crew, hand->number);
    return NULL;
}

static void start(setup_t setup) {
    rig.plan = plan_new(&rig.arena, "test");
    plan_source(setup);
    plan_select(setup);
    plan_finish(rig.plan);
    rig.now = 1000000 * SECOND;
    rig.crew = crew_new(HANDS);
    for (size_t i = 0; i < HANDS; i++) {
        rig.hands[i] = (hand_t){.crew = rig.crew, .number = i + 1};
        cr_assert_eq(pthread_create(&rig.hands[i].thread, NULL, serve, &rig.hands[i]), 0);
    }
}

static void finish(void) {
    solo_destroy(&rig.solo);
    store_destroy(&rig.store);
    crew_dismiss(rig.crew);
    for (size_t i = 0; i < HANDS; i++)
        pthread_join(rig.hands[i].thread, NULL);
    crew_destroy(&rig.crew);
    buffer_free(&rig.seen);
    arena_free(&rig.arena);
}

static void see(const schema_t *schema, const record_t *record) {
    buffer_printf(&rig.seen, "at %" PRId64 ", %" PRId64 ": ", rig.watermark, record->time);
    render_json_row(schema, record->values, &rig.seen);
    buffer_append_char(&rig.seen, '\n');
}

static void see_row(void *self, const record_t *record) {
    (void)self;
    see(rig.select->schema, record);
}

static void see_letter(void *self, const record_t *record) {
    (void)self;
    see(&dead_letter_schema, record);
}

static void see_watermark(void *self, int64_t watermark) {
    (void)self;
    rig.watermark = watermark;
    rig.advances++;
}

static void see_notice(void *self, const notice_t *notice) {
    (void)self;
    if (notice->kind == NOTICE_END)
        buffer_printf(&rig.seen, "at %" PRId64 ", the end at %" PRId64 "\n", rig.watermark, notice->time);
}

static void open_solo(bool has_crew) {
    rig.solo = solo_new(rig.plan);
    host_t *host = &rig.solo->host;
    host->store = rig.store;
    host->virtual_time = &rig.now;
    host->is_quiet = true;
    host->crew = has_crew ? rig.crew : NULL;
    chain_outlet(rig.solo->chain, rig.select, false, (receiver_t){NULL, see_row, see_watermark, see_notice});
    chain_outlet(rig.solo->chain, rig.select, true, (receiver_t){.record = see_letter});
    chain_outlet(rig.solo->chain, rig.source, true, (receiver_t){.record = see_letter});
    tocsin_error_t err;
    cr_assert(solo_open(rig.solo, &err), "%s", err.message);
}

static void close_solo(void) {
    cr_assert_null(chain_failure(rig.solo->chain), "%s", chain_failure(rig.solo->chain)->message);
    for (vital_t vital = 0; vital < VITAL_SUMMED; vital++) {
        rig.totals[0][vital] += board_read_node(rig.solo->host.board, rig.source, vital);
        rig.totals[1][vital] += board_read_node(rig.solo->host.board, rig.select, vital);
    }
    solo_destroy(&rig.solo);
}

static void begin_run(bool has_crew) {
    store_destroy(&rig.store);
    rig.store = store_memory_new();
    rig.watermark = TIME_MIN;
    rig.advances = 0;
    rig.decoders = 0;
    memset(rig.totals, 0, sizeof rig.totals);
    open_solo(has_crew);
}

// With a seed it restarts now and then, mostly with the crew.
static const char *run(bool has_crew, uint64_t seed) {
    begin_run(has_crew);
    while (solo_step(rig.solo, 0)) {
        if (!seed || draw(&seed, 2))
            continue;
        tocsin_error_t err;
        cr_assert(solo_checkpoint(rig.solo, ++rig.epoch, &err), "%s", err.message);
        close_solo();
        open_solo(draw(&seed, 4));
    }
    close_solo();
    for (size_t node = 0; node < 2; node++)
        buffer_printf(&rig.seen, "%" PRId64 " in, %" PRId64 " out, %" PRId64 " errors\n", rig.totals[node][VITAL_IN],
                      rig.totals[node][VITAL_OUT], rig.totals[node][VITAL_ERRORS]);
    return arena_take_string(&rig.arena, &rig.seen);
}

static void assert_same(const char *got, const char *expected) {
    size_t line = 0, at = 0;
    for (; got[at] && got[at] == expected[at]; at++)
        line = got[at] == '\n' ? at + 1 : line;
    cr_assert_eq(got[at], expected[at], "got\n%.400s\nnot\n%.400s", got + line, expected + line);
}

static void compare_runs(setup_t setup) {
    start(setup);
    const char *expected = run(false, 0);
    int decoders = rig.decoders;
    int64_t bytes = rig.totals[0][VITAL_BYTES_READ];
    assert_same(run(true, 0), expected);
    cr_assert_gt(rig.decoders, decoders, "nothing was decoded ahead");
    cr_assert_eq(rig.totals[0][VITAL_BYTES_READ], bytes);
    for (uint64_t seed = 1; seed <= 2; seed++)
        assert_same(run(true, seed), expected);
}

#define JSON .format = "json", .schema = "ts TIMESTAMP, n BIGINT, s STRING, tags ARRAY<STRING>"

Test(decoding_ahead, keeps_rows_positions_dead_letters_and_watermarks, .fini = finish) {
    write_json_file("a.json", 1, MESS_LINES);
    compare_runs((setup_t){JSON, .path = "a.json", .event_time = "ts"});
}

Test(decoding_ahead, sifted_rows_still_count_and_move_time, .fini = finish) {
    write_json_file("a.json", 2, MESS_LINES);
    compare_runs((setup_t){JSON, .path = "a.json", .event_time = "ts", .filters = true});
}

Test(decoding_ahead, sifts_a_source_with_no_event_time, .fini = finish) {
    write_json_file("a.json", 3, MESS_LINES);
    compare_runs((setup_t){JSON, .path = "a.json", .filters = true});
}

Test(decoding_ahead, files_are_merged_in_the_same_order, .fini = finish) {
    write_json_file("a.json", 4, MESS_LINES);
    write_json_file("b.json", 5, MESS_NONE);
    start((setup_t){JSON, .path = "*.json", .event_time = "ts", .filters = true});
    const char *expected = run(false, 0);
    assert_same(run(true, 0), expected);
    cr_assert_gt(rig.decoders, 3, "not both were decoded ahead");
}

Test(decoding_ahead, a_line_inside_a_longer_record_is_no_row, .fini = finish) {
    write_json_file("a.json", 6, MESS_LONGER_FORM);
    compare_runs((setup_t){JSON, .path = "a.json", .event_time = "ts"});
}

Test(decoding_ahead, reads_text, .fini = finish) {
    write_line_file("a.txt", 7, "");
    compare_runs((setup_t){.format = "text", .path = "a.txt"});
}

Test(decoding_ahead, reads_syslog_that_has_years, .fini = finish) {
    write_line_file("a.log", 8, "2026-03-01T10:00:04Z web1 sshd[7]: ");
    compare_runs((setup_t){.format = "syslog", .path = "a.log", .event_time = "ts"});
}

// The hour comes round again a year later, within one block. Wide lines make it long enough to settle.
Test(decoding_ahead, reads_syslog_with_no_years_while_it_stays_in_one_hour, .fini = finish) {
    static const char *const hours[] = {"Mar  1 10", "May  1 00", "Jul  1 00", "Sep  1 00",
                                        "Nov  1 00", "Feb  1 00", "Mar  1 10"};
    buffer_t out = {0};
    uint64_t seed = 10;
    for (size_t i = 0; i < COUNT_OF(hours); i++) {
        size_t end = out.size + (i == 0 ? 3 * FILE_SIZE : i + 1 == COUNT_OF(hours) ? FILE_SIZE : 1);
        while (out.size < end) {
            unsigned second = draw(&seed, 3600), width = draw(&seed, 1000);
            buffer_printf(&out, "%s:%02u:%02u web1 sshd[7]: %zu %*s\n", draw(&seed, 50) || i ? hours[i] : "Mar 01 10",
                          second / 60, second % 60, out.size, (int)width, ".");
        }
    }
    scratch_write("a.log", buffer_text(&out));
    buffer_free(&out);
    compare_runs((setup_t){.format = "syslog", .path = "a.log", .event_time = "ts"});
}

static void see_tapped(void *self, const record_t *record) {
    (void)self, (void)record;
    rig.tapped++;
}

Test(decoding_ahead, an_outlet_that_is_added_midway_sees_every_later_row, .fini = finish) {
    write_json_file("a.json", 9, MESS_NONE);
    start((setup_t){JSON, .path = "a.json", .event_time = "ts", .filters = true});
    run(false, 0);
    int64_t unsifted_advances = rig.advances;
    run(true, 0);
    cr_assert_lt(rig.advances, unsifted_advances, "no row was sifted");

    begin_run(true);
    cr_assert(solo_step(rig.solo, 0));
    int64_t before = board_read_node(rig.solo->host.board, rig.source, VITAL_OUT);
    chain_outlet(rig.solo->chain, rig.source, false, (receiver_t){.record = see_tapped});
    while (solo_step(rig.solo, 0))
        continue;
    close_solo();
    cr_assert_gt(rig.tapped, 0);
    cr_assert_eq(before + rig.tapped, rig.totals[0][VITAL_OUT]);
}
