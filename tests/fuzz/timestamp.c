// The first line is a datetime pattern. Each other line is tried as a stamp (with the pattern and without), a date, an
// interval and a duration. Whatever is read must be written in a form that reads back the same.
#include "tests/fuzz/target.h"

#include "operators/formats/stamp.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"
#include "runtime/text/utf8.h"
#include "runtime/time/timestamp.h"

static text_t written(void (*write)(int64_t, buffer_t *), int64_t value, arena_t *arena) {
    buffer_t out = {0};
    write(value, &out);
    text_t text = target_isolate(buffer_text(&out), arena);
    buffer_free(&out);
    return text;
}

static void check_time(int64_t time, const time_pattern_t *writer, arena_t *arena) {
    const text_t forms[] = {written(timestamp_write_rfc3339, time, arena), written(timestamp_write_sql, time, arena)};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        int64_t again = 0;
        TARGET_REQUIRE(timestamp_parse(forms[i], NULL, &again) && again == time, "%.*s does not read back",
                       TEXT_ARGS(forms[i]));
    }
    if (!writer)
        return;
    buffer_t out = {0};
    time_pattern_write(writer, time, &out);
    TARGET_REQUIRE(utf8_is_valid(buffer_text(&out)), "a pattern writes text that is not UTF-8");
    buffer_free(&out);
}

static void check_date(text_t line, arena_t *arena) {
    int64_t days = 0, again = 0;
    if (date_parse(line, &days))
        TARGET_REQUIRE(date_parse(written(date_write, days, arena), &again) && again == days,
                       "the date %.*s does not read back", TEXT_ARGS(line));
}

static void check_spans(text_t line, arena_t *arena) {
    int64_t months = 0, duration = 0, months_again = 0, again = 0;
    if (interval_parse(line, &months, &duration)) {
        TARGET_REQUIRE(interval_parse(written(interval_write_duration, duration, arena), &months_again, &again) &&
                           again == duration,
                       "the duration of %.*s does not read back", TEXT_ARGS(line));
        TARGET_REQUIRE(interval_parse(written(interval_write_months, months, arena), &months_again, &again) &&
                           months_again == months,
                       "the months of %.*s do not read back", TEXT_ARGS(line));
    }
    if (duration_parse(line, &duration) && duration != TIME_NEVER) {
        label_t label = duration_label(duration);
        TARGET_REQUIRE(duration >= 0 && duration_parse(text_of(label.text), &again) && again == duration,
                       "%s does not read back", label.text);
    }
}

static const time_pattern_t *compile(text_t pattern, bool to_parse, arena_t *arena) {
    tocsin_error_t err = {0};
    const time_pattern_t *compiled = time_pattern_compile(pattern, to_parse, arena, &err);
    TARGET_REQUIRE(compiled || *err.message, "a pattern is refused with no reason");
    return compiled;
}

// As a source does.
static void read_stamp(stamp_reader_t *reader, text_t line, const time_pattern_t *writer, arena_t *arena) {
    int64_t time = 0;
    line = text_trim(line);
    if (line.size && stamp_read(reader, line, TARGET_NOW, false, &time) == STAMP_READ)
        check_time(time, writer, arena);
    if (line.size && stamp_read(reader, line, TARGET_NOW, true, &time) == STAMP_READ)
        TARGET_REQUIRE(time % DAY == 0, "the date of %.*s is not at midnight", TEXT_ARGS(line));
}

void fuzz_timestamp(text_t input, arena_t *arena) {
    static const char *const zones[] = {"UTC", "America/New_York", "Australia/Lord_Howe", "-18:00"};
    uint64_t dice = dice_of(input);
    const zone_t *zone = zone_find(text_of(zones[dice_roll(&dice, COUNT_OF(zones))]), arena);
    text_t pattern = target_isolate(target_cut(&input, '\n'), arena);
    // A pattern comes from TOML or from a STRING.
    bool is_text = utf8_is_valid(pattern);
    const time_pattern_t *parser = is_text ? compile(pattern, true, arena) : NULL;
    const time_pattern_t *writer = is_text ? compile(pattern, false, arena) : NULL;
    stamp_rules_t rules = {.zone = zone, .pattern = dice_roll(&dice, 2) ? parser : NULL, .reads_epochs = true};
    stamp_reader_t reader = {.rules = &rules};
    while (input.size) {
        text_t line = target_isolate(target_cut(&input, '\n'), arena);
        int64_t time = 0;
        if (timestamp_parse(line, zone, &time))
            check_time(time, writer, arena);
        if (parser && time_pattern_parse(parser, line, zone, 2024, &time))
            check_time(time, writer, arena);
        read_stamp(&reader, line, writer, arena);
        check_date(line, arena);
        check_spans(line, arena);
    }
}
