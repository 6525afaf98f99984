#include "tests/operators/formats/transcript.h"

#include <stdlib.h>

SUITE(format_syslog);

static setup_t columns(const char *schema) {
    return (setup_t){.format = &syslog_format, .schema = schema, .keys.timezone = "UTC"};
}

Test(format_syslog, rfc_3164_fills_the_built_in_schema) {
    CHECK(columns(NULL), "<38>Mar  4 10:00:01 web1 sshd[42]: caf\xe9 [x]: y \r\n",
          "{\"ts\":\"2025-03-04T10:00:01Z\",\"host\":\"web1\",\"app\":\"sshd\",\"pid\":42,\"facility\":\"auth\","
          "\"severity\":\"info\",\"message\":\"café [x]: y\",\"repeats\":1,\"data\":null}\n");
}

Test(format_syslog, rfc_5424_has_structured_data_and_dashes_for_nothing) {
    CHECK(columns("ts TIMESTAMP, host STRING, pid STRING, msgid STRING, severity INT, data MAP<STRING,STRING>, message "
                  "STRING"),
          "<165>1 2025-03-04T11:00:00.5+01:00 h app w1 ID7 [a@1 x=\"1\\]\" y=\"\"][b][c z=\"3\"] \xef\xbb\xbfhi\n"
          "<0>1 - - - - - -\n<0>1 - - - - - [INFO x] up\n<0>1 - h\n",
          "{\"ts\":\"2025-03-04T10:00:00.500Z\",\"host\":\"h\",\"pid\":\"w1\",\"msgid\":\"ID7\",\"severity\":5,"
          "\"data\":{\"a@1.x\":\"1]\",\"a@1.y\":\"\",\"c.z\":\"3\"},\"message\":\"hi\"}\n"
          "{\"ts\":\"2025-06-01T00:00:00Z\",\"host\":null,\"pid\":null,\"msgid\":null,\"severity\":0,\"data\":null,"
          "\"message\":\"\"}\n"
          "*\"data\":null,\"message\":\"[INFO x] up\"}\nbad: *header\n");
}

Test(format_syslog, the_host_the_tag_and_the_stamp_may_each_be_absent) {
    CHECK(
        columns("host STRING, app STRING, message STRING"),
        "<13>Mar  4 10:00:00 cron[1]: a\nMar 4 10:00:00 h no tag: b\n<13>su: c\n2025-03-04T10:00:00.1+00:00 ::1 k:d\n",
        "{\"host\":null,\"app\":\"cron\",\"message\":\"a\"}\n{\"host\":\"h\",\"app\":null,\"message\":\"no tag: b\"}\n"
        "{\"host\":null,\"app\":\"su\",\"message\":\"c\"}\n{\"host\":\"::1\",\"app\":\"k\",\"message\":\"d\"}\n");
}

Test(format_syslog, a_message_counter_is_not_a_stamp) {
    CHECK(columns("ts TIMESTAMP, app STRING, message STRING"), "<189>123: r1: *Mar  1 00:00:09: down\n45: h a: x\n",
          "{\"ts\":\"2025-06-01T00:00:00Z\",\"app\":\"r1\",\"message\":\"*Mar  1 00:00:09: down\"}\nbad: *stamp*\n");
}

Test(format_syslog, what_is_not_syslog_is_a_dead_letter) {
    CHECK(columns("app STRING"),
          "hello\n<192>Mar  4 10:00:00 h a: x\n<1>Feb 30 10:00:00 h a: x\n"
          "Mar  4 10:00:00 h a: x\nMar  4 10:61:00 h a: x\n",
          "bad: *stamp*\nbad: *priority*\nbad: *stamp*\n{\"app\":\"a\"}\nbad: *stamp*\n");
}

Test(format_syslog, a_folded_message_counts_its_repeats) {
    CHECK(columns("message STRING, repeats INT"), "Mar  4 10:00:00 h a: message repeated 5 times: [ x [y]]\n",
          "{\"message\":\"x [y]\",\"repeats\":5}\n");
}

Test(format_syslog, both_tcp_framings_mix) {
    CHECK(columns("message STRING"), "9 <1>a: x\ny8 <1>a: z\n<1>a: nul\0<1>a: lf\n99 <1>a",
          "{\"message\":\"x\\ny\"}\n{\"message\":\"z\"}\n{\"message\":\"nul\"}\n{\"message\":\"lf\"}\nbad: *frame*\n");
    void *decoder = transcript_decoder(transcript_reading(columns(NULL)));
    cr_expect_eq(transcript_skipped(&syslog_format, decoder, TEXT("9 <1>a: x\ny8 <1>a: z\n"), 4), 11);
    cr_expect_eq(transcript_skipped(&syslog_format, decoder, TEXT("<1>a: nul\0<1>a: lf\n"), 4), 10);
}

Test(format_syslog, the_year_is_the_nearest_and_turns_inside_a_file) {
    const char *turn =
        "{\"ts\":\"2024-12-31T23:59:59Z\"}\n{\"ts\":\"2025-01-01T00:00:00Z\"}\n{\"ts\":\"2024-12-31T23:59:58Z\"}\n";
    text_t input = TEXT("Dec 31 23:59:59 h a: x\nJan  1 00:00:00 h a: x\nDec 31 23:59:58 h a: x\n");
    setup_t setup = columns("ts TIMESTAMP");
    setup.now = "2025-01-01 00:00:05";
    transcript_check(setup, input, turn);
    setup.now = "2025-07-02 11:59:59";
    transcript_check(setup, input, turn);
    setup.now = "2030-06-01";
    setup.keys.year = 2024;
    transcript_check(setup, input, turn);
    CHECK(setup, "Jan  5 00:00:00 h a: x\nDec 10 00:00:00 h a: x\n", "{\"ts\":\"2024-01-05*\n{\"ts\":\"2024-12-10*\n");
}

Test(format_syslog, an_old_backlog_does_not_put_todays_rows_in_another_year) {
    CHECK(columns("ts TIMESTAMP"),
          "Nov  1 00:00:00 h a: x\nJan 15 00:00:00 h a: x\nApr  1 00:00:00 h a: x\nJun  1 00:00:00 h a: x\n",
          "*\n*\n*\n{\"ts\":\"2025-06-01T00:00:00Z\"}\n");
    CHECK(columns("ts TIMESTAMP"), "Feb 29 00:00:00 h a: x\n", "{\"ts\":\"2024-02-29T00:00:00Z\"}\n");
}

Test(format_syslog, the_machines_zone_applies_and_its_repeated_hour_runs_forward) {
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    setup_t setup = {.format = &syslog_format, .schema = "ts TIMESTAMP", .now = "2025-11-20"};
    CHECK(setup, "Oct 26 02:59:00 h a: x\nOct 26 02:00:00 h a: x\nOct 26 02:50:00 h a: x\n",
          "*T00:59:00Z\"}\n*T01:00:00Z\"}\n*T01:50:00Z\"}\n");
}

Test(format_syslog, a_stamp_in_the_hour_of_the_last_reads_as_it_does_alone) {
    setup_t setup = columns("ts TIMESTAMP, host STRING, message STRING");
    const char *first = "Jun  1 10:00:00 h a: x\n";
    size_t first_size = strlen(transcript_of(setup, text_of(first)));
    for (size_t i = 0; i < 3000; i++) {
        char *line = arena_printf(transcript_arena(), "Jun  1 10:%02zu:%02zu h a: x", transcript_random(62),
                                  transcript_random(62));
        if (i % 2)
            line[7 + transcript_random(9)] = (char)(' ' + transcript_random(i % 3 ? 32 : 224));
        const char *both = transcript_of(setup, text_of(arena_printf(transcript_arena(), "%s%s", first, line)));
        cr_assert_str_eq(both + first_size, transcript_of(setup, text_of(line)), "%s", line);
    }
}

static bool is_independent_after(setup_t setup, void *decoder, const char *stamp, size_t megabytes) {
    for (size_t i = 0; i <= 16 * megabytes; i++) {
        const char *line = arena_printf(transcript_arena(), "%s h a: %*s\n", stamp, 64 << 10, "x");
        transcript_feed(setup, decoder, text_of(line), SIZE_MAX / 2);
    }
    return syslog_format.lines_are_independent(decoder);
}

Test(format_syslog, lines_with_no_year_are_independent_only_long_after_the_hour_changed) {
    setup_t setup = columns("ts TIMESTAMP");
    void *decoder = transcript_decoder(transcript_reading(setup));
    cr_expect_not(is_independent_after(setup, decoder, "Mar  4 10:00:00", 0));
    cr_expect(is_independent_after(setup, decoder, "Mar  4 10:00:01", 1));
    cr_expect(is_independent_after(setup, decoder, "Mar 04 10:59:59", 0));
    cr_expect_not(is_independent_after(setup, decoder, "Mar  4 11:00:00", 0));
    cr_expect(is_independent_after(setup, decoder, "Mar  4 11:00:00", 1));
    cr_expect_not(is_independent_after(setup, decoder, "Mar  4 10:59:59", 0));
}

Test(format_syslog, time_format_reads_other_stamps) {
    setup_t setup = columns("ts TIMESTAMP, host STRING");
    setup.keys.time_format = "dd/MM/yyyy HH:mm";
    CHECK(setup, "03/04/2025 10:00 h a: x\n", "{\"ts\":\"2025-04-03T10:00:00Z\",\"host\":\"h\"}\n");
}

// Compares with the values alone, since the two name their columns differently.
static const char *without_keys(const char *rows) {
    char *copy = arena_string(transcript_arena(), text_of(rows)), *out = copy;
    for (; *rows; rows++) {
        if ((rows[0] == '{' || rows[0] == ',') && rows[1] == '"')
            rows = strstr(rows, "\":") + 1;
        *out++ = *rows;
    }
    *out = '\0';
    return copy;
}

Test(format_syslog, real_logs_agree_with_their_published_fields) {
    text_t log = transcript_read_file(transcript_data_path("loghub/Linux_2k.log"));
    text_t fields = transcript_read_file(transcript_data_path("loghub/Linux_2k.log_structured.csv"));
    setup_t published = {.format = &csv_format, .schema = "Level STRING, Component STRING, PID INT, Content STRING"};
    const char *actual = without_keys(transcript_of(columns("host STRING, app STRING, pid INT, message STRING"), log));
    cr_expect(strlen(actual) > 100000);
    cr_expect(strcmp(actual, without_keys(transcript_of(published, fields))) == 0);

    log = transcript_read_file(transcript_data_path("loghub/OpenSSH_2k.log"));
    fields = transcript_read_file(transcript_data_path("loghub/OpenSSH_2k.log_structured.csv"));
    published.schema = "Component STRING, Pid INT";
    actual = without_keys(transcript_of(columns("host STRING, pid INT"), log));
    cr_expect(strcmp(actual, without_keys(transcript_of(published, fields))) == 0);
}
