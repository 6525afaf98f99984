#include "runtime/time/clock.h"
#include "tests/operators/expr/examples.h"
#include "tests/support/suite.h"

SUITE(expr_dates);

Test(expr_dates, fields_are_read_before_1970_and_at_the_ends_of_years) {
    static const example_t examples[] = {
        {"hour(timestamp_micros(-1L))", "INT 23"},
        {"second('1969-12-31 23:59:58.5')", "INT 58"},
        {"date_part(#'second', '1969-12-31 23:59:58.5')", "DOUBLE 58.5"},
        {"weekofyear('2021-01-03')", "INT 53"},
        {"date_part(#'YEAROFWEEK', '2024-12-30')", "INT 2025"},
        {"dayofweek('2025-03-09')", "INT 1"},
        {"date_part(#'DOW_ISO', '2025-03-09')", "INT 7"},
        {"dayofyear('2024-12-31')", "INT 366"},
        {"quarter('2024-04-01')", "INT 2"},
        {"concat(dayname('2025-03-09'), monthname('2025-12-09'))", "STRING 'SunDec'"},
        {"date_part(#'HOUR', make_dt_interval(-1, -2))", "INT -2"},
        {"date_part(#'MONTH', make_ym_interval(1, 14))", "INT 2"},
        {"date_part(#'YEAR', make_dt_interval(1))", "refused: has no field 'YEAR'"},
        {"date_part($'YEAR', '2025-01-01')", "refused: must be a literal"},
        {"year('soon')", "fails: cannot cast"},
        {0},
    };
    examples_check(examples);
}

Test(expr_dates, steps_follow_the_calendar_and_never_wrap) {
    static const example_t examples[] = {
        {"string(add_months('2024-03-31', -1))", "STRING '2024-02-29'"},
        {"string(date_sub('2024-03-01', 1))", "STRING '2024-02-29'"},
        {"date_add('2024-03-01', 2147483647)", "fails: out of range"},
        {"add_months('2024-03-01', 2147483647)", "fails: out of range"},
        {"datediff('2024-03-01 00:00:01', '2024-02-28')", "INT 2"},
        {"string(next_day('2015-01-13', 'tu'))", "STRING '2015-01-20'"},
        {"next_day('2015-01-13', 'x')", "fails: day of the week"},
        {"string(last_day('1900-02-03'))", "STRING '1900-02-28'"},
        {"months_between('1997-02-28 10:30:00', '1996-10-30')", "DOUBLE 3.94959677"},
        {"months_between('2024-02-29 10:00:00', '2024-01-31')", "DOUBLE 1.0"},
        {"string(timestampadd('QUARTER', 1, '2024-11-30 01:00:00'))", "STRING '2025-02-28 01:00:00'"},
        {"timestampadd('WEEK', 9223372036854775807L, '2024-01-01')", "fails: out of range"},
        {"timestampadd(#'EON', 1, '2024-01-01')", "refused: the unit is"},
        {"timestampdiff('MONTH', '2024-01-15 12:00:00', '2024-02-15 11:59:59')", "BIGINT 0"},
        {"timestampdiff('YEAR', '2024-01-15', '2022-01-15')", "BIGINT -2"},
        {"string(date_trunc('week', '1970-01-01 05:00:00'))", "STRING '1969-12-29 00:00:00'"},
        {"string(date_trunc('millisecond', timestamp_micros(-1L)))", "STRING '1969-12-31 23:59:59.999'"},
        {"date_trunc('eon', '2024-01-01')", "TIMESTAMP NULL"},
        {"date_trunc('day', timestamp_micros(-9223372036854775807L))", "fails: out of range"},
        {"string(trunc('2024-06-30', 'quarter'))", "STRING '2024-04-01'"},
        {"trunc('2024-06-30', 'day')", "DATE NULL"},
        {0},
    };
    examples_check(examples);
}

Test(expr_dates, times_convert_to_and_from_numbers_and_text) {
    static const example_t examples[] = {
        {"unix_millis(timestamp_micros(-1L))", "BIGINT -1"},
        {"unix_timestamp(timestamp_seconds(-1.5))", "BIGINT -1"},
        {"unix_timestamp('1970-01-02 00:00:00')", "BIGINT 86400"},
        {"unix_timestamp('1970-01-02')", "fails: does not fit the pattern 'yyyy-MM-dd HH:mm:ss'"},
        {"unix_date(date_from_unix_date(3))", "INT 3"},
        {"timestamp_seconds(9223372036854775807L)", "fails: out of range"},
        {"timestamp_seconds(sqrt(-1))", "TIMESTAMP NULL"},
        {"from_unixtime(60)", "STRING '1970-01-01 00:01:00'"},
        {"string(to_timestamp(60))", "STRING '1970-01-01 00:01:00'"},
        {"string(to_date('31/12/1969 23', 'dd/MM/yyyy HH'))", "STRING '1969-12-31'"},
        {"string(to_date(timestamp_seconds(-1), 'yyyy'))", "STRING '1969-12-31'"},
        {"to_timestamp('soon')", "fails: cannot cast"},
        {"try_to_timestamp('soon')", "TIMESTAMP NULL"},
        {"try_to_date('30/02', 'dd/MM')", "DATE NULL"},
        {"date_format('2024-01-01', #'yyyy-jj')", "refused: date_format"},
        {0},
    };
    examples_check(examples);
}

Test(expr_dates, zones_shift_the_clock) {
    static const example_t examples[] = {
        {"string(from_utc_timestamp('2025-07-01', 'Europe/Paris'))", "STRING '2025-07-01 02:00:00'"},
        {"string(to_utc_timestamp('2025-07-01', '+05:30'))", "STRING '2025-06-30 18:30:00'"},
        {"string(convert_timezone('+01:00', '-08:00', '2021-12-06'))", "STRING '2021-12-05 15:00:00'"},
        {"string(convert_timezone('+01:00', '2021-12-06'))", "STRING '2021-12-06 01:00:00'"},
        {"from_utc_timestamp('2025-07-01', #'Mars/Olympus')", "refused: unknown time zone"},
        {"from_utc_timestamp('2025-07-01', $'Mars/Olympus')", "fails: 'Mars/Olympus'"},
        {0},
    };
    examples_check(examples);
}

Test(expr_dates, only_times_that_exist_are_made) {
    static const example_t examples[] = {
        {"string(make_date(2024, 2, 29))", "STRING '2024-02-29'"},
        {"make_date(2023, 2, 29)", "fails: no date 2023-02-29"},
        {"string(make_timestamp(2019, 6, 30, 23, 59, 60))", "STRING '2019-07-01 00:00:00'"},
        {"string(make_timestamp(2014, 12, 28, 6, 30, 45.887, '+01:00'))", "STRING '2014-12-28 05:30:45.887'"},
        {"make_timestamp(2019, 6, 30, 24, 0, 0)", "fails: no time"},
        {"try_make_timestamp(2147483647, 1, 1, 0, 0, 0)", "TIMESTAMP NULL"},
        {"=(make_interval(#0, #0, 1, 1, 0, 0, 1.5), make_dt_interval(8, 0, 0, 1.5))", "BOOLEAN true"},
        {"=(make_interval(1, 2), make_ym_interval(0, 14))", "BOOLEAN true"},
        {"make_interval(1, 0, 1)", "refused: cannot hold both"},
        {"make_dt_interval(2147483647)", "fails: out of range"},
        {0},
    };
    examples_check(examples);
}

Test(expr_dates, the_current_time_is_the_records_arrival) {
    static const struct {
        const char *call;
        int64_t expected;
    } clocks[] = {{"now()", 2 * DAY + 1}, {"current_date()", 2}, {"unix_timestamp()", 2 * DAY / SECOND}};
    arena_t arena = {0};
    eval_t eval = {0};
    for (size_t i = 0; i < sizeof clocks / sizeof *clocks; i++) {
        expr_error_t err;
        const expr_t *call = example_read(clocks[i].call, &arena, &err);
        cr_assert(call && expr_is_volatile(call), "%s", clocks[i].call);
        eval_begin(&eval, NULL, 2 * DAY + 1);
        cr_expect_eq(expr_run(call, &eval).integer, clocks[i].expected, "%s", clocks[i].call);
    }
    eval_free(&eval);
    arena_free(&arena);
}
