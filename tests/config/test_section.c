#include "config/findings.h"
#include "config/section.h"
#include "runtime/memory.h"
#include "runtime/time/clock.h"
#include "tests/support/suite.h"

#include <stdlib.h>

SUITE(option_section);

typedef struct {
    const char *place, *phrase, *rule;
    bool loud;
    int64_t tries, wait, room;
    int colour;
    strings_t words;
    pairs_t extras;
} sample_t;

static const char *const colours[] = {"crimson", "green", NULL};

#define OPTION(field, kind) .name = #field, .type = (kind), .offset = offsetof(sample_t, field)

static const option_t options[] = {
    {OPTION(place, OPTION_PATH)},
    {OPTION(phrase, OPTION_STRING), .secret = true},
    {OPTION(rule, OPTION_SQL)},
    {OPTION(loud, OPTION_BOOL), .fallback = "true"},
    {OPTION(tries, OPTION_INTEGER), .min = "1", .max = "9"},
    {OPTION(wait, OPTION_DURATION), .fallback = "2s", .max = "1h", .allows_never = true},
    {OPTION(room, OPTION_SIZE), .fallback = "1KiB"},
    {OPTION(colour, OPTION_CHOICE), .choices = colours},
    {OPTION(words, OPTION_STRINGS)},
    {OPTION(extras, OPTION_PAIRS), .secret = true},
    {0},
};

typedef struct {
    arena_t arena;
    sample_t sample;
    size_t error_count;
    const char *findings;
} outcome_t;

static void read_sample(outcome_t *self, const char *text) {
    *self = (outcome_t){0};
    document_t document = {.arena = &self->arena, .name = "t.toml", .folder = "/etc/jobs"};
    document_parse(&document, text_of(text));
    cr_assert_not_null(document.root, "%s", text);
    section_t section = section_of(&document, document.root, "samples", "a sample");
    section_read(&section, &(option_set_t){options, &self->sample}, 1);
    buffer_t out = {0};
    findings_write(&document, &out);
    self->findings = arena_string(&self->arena, buffer_text(&out));
    self->error_count = document.error_count;
    buffer_free(&out);
}

Test(option_section, absent_keys_take_their_defaults) {
    outcome_t got;
    read_sample(&got, "");
    cr_assert(got.sample.loud && !got.sample.place && !got.sample.words.count);
    cr_assert(got.sample.wait == 2 * SECOND && got.sample.room == 1024);
    cr_assert(got.sample.tries == OPTION_UNSET && got.sample.colour == OPTION_UNSET);
    arena_free(&got.arena);
}

Test(option_section, each_type_is_read) {
    setenv("N", "7", 1);
    outcome_t got;
    read_sample(&got, "place = './in/${N}'\nrule = '${N}'\nloud = false\ntries = '${N}'\nwait = 'never'\nroom = 512\n"
                      "colour = 'green'\nwords = ['a', '${N}']\nextras = {z = '${N}', linger.ms = 5, a = true}");
    const sample_t *sample = &got.sample;
    cr_assert_str_empty(got.findings);
    cr_assert_str_eq(sample->place, "/etc/jobs/in/7");
    cr_assert_str_eq(sample->rule, "${N}");
    cr_assert(!sample->loud && sample->tries == 7 && sample->wait == TIME_NEVER && sample->room == 512);
    cr_assert(sample->colour == 1 && sample->words.count == 2 && sample->extras.count == 3);
    cr_assert_str_eq(sample->words.items[1], "7");
    cr_assert_str_eq(sample->extras.values[0], "7");
    cr_assert_str_eq(sample->extras.names[1], "linger.ms");
    cr_assert_str_eq(sample->extras.values[1], "5");
    arena_free(&got.arena);
}

Test(option_section, each_mistake_is_one_error_that_names_the_cause) {
    static const char *const cases[][2] = {
        {"tries = 10", ":1:9: error: 'tries' must be at most 9"},
        {"tries = 0", "at least 1"},
        {"tries = '3'", "an integer, not a string"},
        {"tries = 2.0", "not a decimal number"},
        {"loud = 1", "true or false, not an integer"},
        {"wait = 5", "a duration such as"},
        {"wait = 'soon'", "or \"never\", not 'soon'"},
        {"wait = '2h'", "at most 1h"},
        {"room = -1", "at least 0"},
        {"colour = 'crimsen'", "did you mean 'crimson'?"},
        {"colour = 'x'", "'crimson' or 'green', not 'x'"},
        {"words = ['a', 1]", ":1:15: error: 'words' must be a string or a list"},
        {"place = ''", "is empty"},
        {"place = \"a\\u0000\"", "NUL"},
        {"extras = 'a'", "a table of strings"},
        {"colur = 5", ":1:1: error: unknown key 'colur' in a sample; did you mean 'colour'?"},
        {"zzzzzz = 1", "whose keys are: place, phrase,"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        outcome_t got;
        read_sample(&got, cases[i][0]);
        cr_assert(got.error_count == 1 && strstr(got.findings, cases[i][1]), "%s: %s", cases[i][0], got.findings);
        arena_free(&got.arena);
    }
}

Test(option_section, a_secret_is_in_no_message) {
    static const char *const cases[] = {
        "phrase = ['hunter2']",
        "phrase = 'hunter2${'",
        "phrase = '''\n\nhunter2 ${ABSENT_VARIABLE}'''",
        "phrse = 'hunter2'",
        "mystery = 'hunter2'",
        "extras = {a = 'hunter2', b = 1.5}",
        "[extras]\na = ['hunter2']",
        "wait = 'https://example.com/hunter2'",
        "wait = '${HELD}'",
        "wait = 5 # token = 'hunter2'",
    };
    setenv("HELD", "hunter2", 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        outcome_t got;
        read_sample(&got, cases[i]);
        cr_assert(got.error_count == 1 && !strstr(got.findings, "hunter2"), "%s: %s", cases[i], got.findings);
        arena_free(&got.arena);
    }
}
