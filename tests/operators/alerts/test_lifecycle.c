// Each story is played straight through, and again with a restart after every line: the rows, ids too, must be equal.
#include "operators/alerts/alert.h"
#include "runtime/text/units.h"
#include "tests/support/harness.h"
#include "tests/support/suite.h"

SUITE(alert_lifecycle);

typedef struct {
    int64_t hold, clear_hold, cooldown;
    int64_t expire, absent; // Zero is never.
    int64_t max_firings;    // In ten seconds.
    bool has_clear, has_no_by;
} rule_t;

typedef struct {
    harness_t *harness;
    const plan_node_t *input;
    plan_node_t *alert;
    buffer_t whole; // Every row so far.
} story_t;

static alert_timing_t timing_of(rule_t rule) {
    return (alert_timing_t){rule.hold, rule.clear_hold, rule.expire ? rule.expire : TIME_NEVER, rule.cooldown,
                            rule.absent ? rule.absent : TIME_NEVER};
}

static story_t begin(rule_t rule, bool restarts_always) {
    static const int host[] = {1};
    harness_t *h = harness_new();
    h->restarts_always = restarts_always;
    story_t self = {.harness = h, .input = harness_input(h, "ts TIMESTAMP, host STRING, bad BOOLEAN, well BOOLEAN")};
    const expr_t **summary = ARENA_NEW(&h->arena, const expr_t *, 1);
    summary[0] = expr_column(&h->arena, 1, &type_string, "host");
    alert_spec_t spec = {.by = {host, !rule.has_no_by},
                         .when = rule.absent ? NULL : expr_column(&h->arena, 2, &type_boolean, "bad"),
                         .clear = rule.has_clear ? expr_column(&h->arena, 3, &type_boolean, "well") : NULL,
                         .timing = timing_of(rule),
                         .max_firings = rule.max_firings,
                         .per = 10 * SECOND,
                         .severity = "warning",
                         .summary = {summary, 1}};
    self.alert = alert_plan(h->plan, "rule", self.input, &spec);
    harness_start(h, self.alert);
    return self;
}

static void finish(story_t *self) {
    buffer_free(&self->whole);
    harness_destroy(&self->harness);
}

static int64_t time_in(const char *text) {
    int64_t time = 0;
    cr_assert(duration_parse(text_of(text), &time), "bad time: %s", text);
    return time;
}

static text_t cell_of(const char *row, alert_column_t column) {
    for (alert_column_t i = 0; i < column; i++)
        row = strchr(row, '|') + 1;
    return text_trim((text_t){row, strcspn(row, "|\n")});
}

// "+a 5s" fires at 5s, and "-a 5s 9s" resolves that at 9s.
static const char *take_briefly(story_t *self) {
    const char *rows = harness_take(self->harness);
    buffer_append_string(&self->whole, rows);
    buffer_t brief = {0};
    for (const char *row = rows; *row; row = strchr(row, '\n') + 1) {
        bool is_firing = text_is(cell_of(row, ALERT_STATUS), "firing");
        buffer_printf(&brief, "%s%c%.*s %.*s", brief.size ? ", " : "", is_firing ? '+' : '-',
                      TEXT_ARGS(cell_of(row, ALERT_SUMMARY)), TEXT_ARGS(cell_of(row, ALERT_STARTS_AT)));
        if (!is_firing)
            buffer_printf(&brief, " %.*s", TEXT_ARGS(cell_of(row, ALERT_ENDS_AT)));
    }
    return arena_take_string(&self->harness->arena, &brief);
}

// A line is a row, "@ watermark", "origin time", "outage length" or "end time"; and after " => ", what it causes.
static void play_line(story_t *self, const char *line) {
    harness_t *h = self->harness;
    const char *arrow = strstr(line, " => ");
    const char *action = arena_string(&h->arena, (text_t){line, arrow ? (size_t)(arrow - line) : strlen(line)});
    const char *operand = strchr(action, ' ') + 1;
    if (action[0] == '@')
        harness_advance(h, self->input, time_in(operand));
    else if (strncmp(action, "origin", 6) == 0)
        harness_notify(h, self->input, (notice_t){.kind = NOTICE_ORIGIN, .time = time_in(operand)});
    else if (strncmp(action, "outage", 6) == 0)
        harness_notify(h, self->input, (notice_t){NOTICE_OUTAGE, DAY, DAY + time_in(operand)});
    else if (strncmp(action, "end", 3) == 0)
        harness_notify(h, self->input, (notice_t){.kind = NOTICE_END, .time = time_in(operand)});
    else
        harness_push(h, self->input, action);
    const char *got = take_briefly(self);
    cr_assert_str_eq(got, arrow ? arrow + 4 : "", "'%s' gave '%s'%s", line, got,
                     h->restarts_always ? " with restarts" : "");
}

static void play(rule_t rule, const char *const *lines) {
    story_t stories[] = {begin(rule, false), begin(rule, true)};
    for (; *lines; lines++) {
        play_line(&stories[0], *lines);
        play_line(&stories[1], *lines);
    }
    cr_assert_str_eq(buffer_string(&stories[0].whole), buffer_string(&stories[1].whole));
    cr_assert_eq(harness_vital(stories[0].harness, stories[0].alert, VITAL_FIRING),
                 harness_vital(stories[1].harness, stories[1].alert, VITAL_FIRING));
    finish(&stories[0]);
    finish(&stories[1]);
}

#define LINES(...) ((const char *const[]){__VA_ARGS__, NULL})

Test(alert_lifecycle, zero_durations_act_on_the_row_and_each_key_fires_once) {
    play((rule_t){0}, LINES("1s|a|false", "2s|a|true => +a 2s", "3s|a|true", "3s|b|true => +b 3s",
                            "4s|a|false => -a 2s 4s", "5s|a|false", "6s|a|true => +a 6s"));
}

Test(alert_lifecycle, a_hold_fires_at_its_deadline_with_no_further_row) {
    play((rule_t){.hold = 10 * SECOND}, LINES("1s|a|true", "5s|a|true", "@ 10s999ms999us", "@ 11s => +a 11s", "@ 1h"));
}

Test(alert_lifecycle, false_cancels_pending_and_the_hold_starts_afresh) {
    play((rule_t){.hold = 10 * SECOND}, LINES("1s|a|true", "5s|a|false", "6s|a|true", "@ 15s", "@ 20s => +a 16s"));
}

Test(alert_lifecycle, null_changes_nothing_in_any_phase) {
    play((rule_t){.hold = 10 * SECOND},
         LINES("1s|a|null", "@ 20s", "21s|a|true", "25s|a|null", "@ 31s => +a 31s", "32s|a|null", "@ 1h"));
}

Test(alert_lifecycle, an_alert_shows_its_last_row_that_said_something) {
    story_t story = begin((rule_t){.hold = 10 * SECOND}, true);
    for (const char *const *line = LINES("1s|a|true", "2s|a|true", "3s|a|null", "@ 11s => +a 11s"); *line; line++)
        play_line(&story, *line);
    cr_assert_not_null(strstr(buffer_string(&story.whole), "{\"ts\":\"1970-01-01T00:00:02Z\""));
    finish(&story);
}

Test(alert_lifecycle, a_row_first_fires_its_own_keys_earlier_deadlines) {
    play((rule_t){.hold = 10 * SECOND}, LINES("1s|a|true", "1s|b|true", "30s|a|false => +a 11s, -a 11s 30s"));
    play((rule_t){.clear_hold = 10 * SECOND},
         LINES("1s|a|true => +a 1s", "2s|a|false", "30s|a|true => -a 1s 12s, +a 30s"));
    play((rule_t){.hold = SECOND, .expire = 10 * SECOND}, LINES("1s|a|true", "30s|a|true => +a 2s, -a 2s 12s"));
}

Test(alert_lifecycle, a_row_exactly_at_a_deadline_comes_before_it) {
    play((rule_t){.hold = 10 * SECOND}, LINES("1s|a|true", "11s|a|false", "@ 1h"));
}

Test(alert_lifecycle, a_separate_clear_gives_hysteresis) {
    play((rule_t){.has_clear = true},
         LINES("1s|a|true|false => +a 1s", "2s|a|false|false", "3s|a|false|null", "4s|a|null|true => -a 1s 4s"));
}

Test(alert_lifecycle, clear_must_hold_without_a_break) {
    play((rule_t){.clear_hold = 10 * SECOND}, LINES("1s|a|true => +a 1s", "2s|a|false", "5s|a|true", "6s|a|false",
                                                    "7s|a|null", "8s|a|false", "@ 15s", "@ 1m => -a 1s 16s"));
}

Test(alert_lifecycle, any_row_of_the_key_puts_off_expiry) {
    play((rule_t){.expire = 10 * SECOND},
         LINES("1s|a|true => +a 1s", "5s|a|true", "9s|a|null", "15s|b|false", "@ 18s", "@ 19s => -a 1s 19s"));
}

Test(alert_lifecycle, expiry_counts_from_the_firing_and_not_while_pending) {
    play((rule_t){.hold = MINUTE, .expire = 10 * SECOND}, LINES("0s|a|true", "@ 1h => +a 1m, -a 1m 1m10s"));
}

Test(alert_lifecycle, an_older_row_cannot_cancel_or_resolve) {
    play((rule_t){.hold = 10 * SECOND},
         LINES("5s|a|true", "4s|a|false", "@ 15s => +a 15s", "20s|a|true", "19s|a|false", "20s|a|false => -a 15s 20s"));
    play((rule_t){.clear_hold = 10 * SECOND},
         LINES("5s|a|true => +a 5s", "4s|a|false", "@ 20s", "22s|a|false", "21s|a|true", "@ 32s => -a 5s 32s"));
}

Test(alert_lifecycle, an_older_row_starts_an_alert_that_only_a_newer_can_end) {
    play((rule_t){0}, LINES("10s|a|false", "@ 10s", "5s|a|true => +a 5s", "7s|a|false", "11s|a|false => -a 5s 11s"));
    play((rule_t){.hold = MINUTE}, LINES("9s|a|false", "10s|a|false", "5s|a|true", "9s|a|false", "@ 2m => +a 1m5s"));
    play((rule_t){0}, LINES("1s|a|true => +a 1s", "2s|a|false => -a 1s 2s", "1h|a|false", "@ 1h5m",
                            "58m|a|true => +a 58m", "59m|a|false"));
}

Test(alert_lifecycle, cooldown_keeps_a_key_quiet_after_it_resolves) {
    play((rule_t){.cooldown = HOUR}, LINES("1s|a|true => +a 1s", "2s|a|false => -a 1s 2s", "3s|a|true", "@ 1h",
                                           "1h1s|a|true", "1h1s|b|true => +b 1h1s", "1h2s|a|true => +a 1h2s"));
}

Test(alert_lifecycle, silence_fires_and_the_next_row_resolves) {
    play((rule_t){.absent = 10 * SECOND}, LINES("1s|a", "2s|b", "9s|b", "@ 10s", "@ 12s => +a 11s", "0s|a",
                                                "15s|a => -a 11s 15s", "@ 1h => +b 19s, +a 25s", "@ 100h"));
}

Test(alert_lifecycle, silence_is_judged_by_the_watermark_and_not_by_a_row) {
    play((rule_t){.absent = 10 * SECOND}, LINES("1s|a", "30s|a", "@ 39s", "@ 40s => +a 40s"));
}

Test(alert_lifecycle, a_silence_that_expired_does_not_fire_again_until_the_key_is_back) {
    play((rule_t){.absent = 10 * SECOND, .expire = MINUTE},
         LINES("0s|a", "@ 1h => +a 10s, -a 10s 1m10s", "2h|a", "@ 2h10s => +a 2h10s"));
}

Test(alert_lifecycle, with_no_key_silence_counts_from_the_origin) {
    play((rule_t){.absent = 10 * SECOND, .has_no_by = true}, LINES("origin 5s", "@ 14s", "@ 15s => +null 15s"));
}

Test(alert_lifecycle, an_outage_moves_every_deadline) {
    play((rule_t){.absent = 10 * SECOND}, LINES("1s|a", "outage 1h", "2s|a", "@ 1h10s", "@ 1h11s => +a 1h11s"));
    play((rule_t){.hold = 10 * SECOND, .expire = MINUTE},
         LINES("0s|a|true", "@ 10s => +a 10s", "11s|b|true", "outage 1h", "@ 1h20s", "@ 1h21s => +b 1h21s",
               "@ 1h1m10s => -a 10s 1h1m10s"));
}

Test(alert_lifecycle, deadlines_beyond_the_last_event_do_not_fire_at_the_end) {
    play((rule_t){.hold = 10 * SECOND}, LINES("1s|a|true", "2s|b|true", "end 11s => +a 11s"));
}

Test(alert_lifecycle, firings_over_the_cap_become_one_digest_that_resolves_with_the_last) {
    play((rule_t){.max_firings = 1},
         LINES("1s|a|true => +a 1s", "2s|b|true", "3s|c|true",
               "@ 11s => +2 more firings over the cap of 1 in 10s: b, c 11s", "12s|d|true => +d 12s", "13s|b|false",
               "14s|a|false => -a 1s 14s", "15s|c|false => -2 more firings over the cap of 1 in 10s: b, c 11s 15s"));
}

Test(alert_lifecycle, what_is_folded_is_announced_when_the_input_ends) {
    play((rule_t){.max_firings = 1},
         LINES("1s|a|true => +a 1s", "2s|b|true", "end 2s => +1 more firing over the cap of 1 in 10s: b 2s"));
}

Test(alert_lifecycle, a_resolution_has_its_firings_id_and_firings_at_one_time_differ) {
    story_t story = begin((rule_t){0}, true);
    const char *const *lines = LINES("1s|a|true => +a 1s", "1s|a|false => -a 1s 1s", "1s|a|true => +a 1s");
    for (; *lines; lines++)
        play_line(&story, *lines);
    const char *first = buffer_string(&story.whole), *second = strchr(first, '\n') + 1;
    cr_assert(text_equal(cell_of(first, ALERT_ID), cell_of(second, ALERT_ID)));
    cr_assert_not(text_equal(cell_of(first, ALERT_ID), cell_of(strchr(second, '\n') + 1, ALERT_ID)));
    finish(&story);
}

Test(alert_lifecycle, a_key_is_forgotten_some_time_after_it_resolves) {
    story_t story = begin((rule_t){0}, false);
    play_line(&story, "1s|a|true => +a 1s");
    play_line(&story, "2s|a|false => -a 1s 2s");
    cr_assert_eq(harness_vital(story.harness, story.alert, VITAL_STATE_KEYS), 1);
    play_line(&story, "@ 11m");
    cr_assert_eq(harness_vital(story.harness, story.alert, VITAL_STATE_KEYS), 0);
    cr_assert_eq(chain_next_wake(story.harness->solo->chain), TIME_NEVER);
    finish(&story);
}

Test(alert_lifecycle, dropping_the_cap_announces_the_alerts_that_it_had_folded) {
    story_t story = begin((rule_t){.max_firings = 1}, false);
    play_line(&story, "1s|a|true => +a 1s");
    play_line(&story, "2s|b|true");
    ((alert_spec_t *)story.alert->config)->max_firings = 0;
    harness_restart(story.harness);
    play_line(&story, "@ 1m => +b 2s");
    play_line(&story, "1m|b|false => -b 2s 1m");
    finish(&story);
}
