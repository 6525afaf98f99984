#include "operators/delivery/digest.h"

#include "runtime/text/render.h"
#include "runtime/text/units.h"
#include "runtime/text/utf8.h"
#include "runtime/time/timestamp.h"

#include <inttypes.h>

enum { MAX_NAMES = 20, MAX_EXAMPLES = 3, EXAMPLE_BYTES = 150 };

typedef struct {
    int64_t count;
    int64_t from, until;
    uint64_t id;
    text_t names[MAX_NAMES];
    int64_t counts[MAX_NAMES];
    size_t name_count;
    text_t examples[MAX_EXAMPLES];
} census_t;

static void count_alert(census_t *self, const letter_t *letter, arena_t *arena) {
    text_t name = letter_text(letter, ALERT_NAME);
    size_t index = 0;
    while (index < self->name_count && !text_equal(self->names[index], name))
        index++;
    if (index == self->name_count && index < MAX_NAMES)
        self->names[self->name_count++] = text_of(arena_string(arena, name));
    if (index < MAX_NAMES)
        self->counts[index]++;
    if (self->count < MAX_EXAMPLES)
        self->examples[self->count] =
            text_of(arena_string(arena, utf8_prefix(letter_text(letter, ALERT_SUMMARY), EXAMPLE_BYTES)));
    self->count++;
    self->from = time_min(self->from, letter->alert[ALERT_STARTS_AT].integer);
    self->until = time_max(self->until, letter->alert[ALERT_ENDS_AT].integer);
}

static value_t write_summary(const census_t *self, arena_t *arena) {
    buffer_t text = {0};
    buffer_printf(&text, "%s %s fired and resolved between ", count_label(self->count).text,
                  self->count == 1 ? "alert" : "alerts");
    timestamp_write_rfc3339(self->from, &text);
    buffer_append_string(&text, " and ");
    timestamp_write_rfc3339(self->until, &text);
    for (size_t i = 0; i < self->name_count; i++)
        buffer_printf(&text, "%s%.*s (%s)", i ? ", " : ": ", TEXT_ARGS(self->names[i]),
                      count_label(self->counts[i]).text);
    for (int64_t i = 0, shown = 0; i < self->count && i < MAX_EXAMPLES; i++)
        if (self->examples[i].size)
            buffer_printf(&text, "%s%.*s", shown++ ? "; " : ". The first: ", TEXT_ARGS(self->examples[i]));
    return value_text(text_of(arena_take_string(arena, &text)));
}

static value_t write_row(const census_t *self, arena_t *arena) {
    buffer_t json = {0};
    buffer_printf(&json, "{\"count\":%" PRId64 ",\"alerts\":{", self->count);
    for (size_t i = 0; i < self->name_count; i++) {
        buffer_append_string(&json, i ? "," : "");
        render_json_string(self->names[i], &json);
        buffer_printf(&json, ":%" PRId64, self->counts[i]);
    }
    buffer_append_string(&json, "}}");
    return value_text(text_of(arena_take_string(arena, &json)));
}

bool digest_make(const queue_t *queue, const numbers_t *members, arena_t *scratch, letter_t *digest) {
    census_t census = {.from = TIME_NEVER, .until = TIME_MIN};
    arena_t reading = {0};
    for (size_t i = 0; i < members->count; i++) {
        const parcel_t *parcel = queue_find(queue, members->items[i]);
        letter_t letter = parcel ? parcel_read(parcel, &reading) : (letter_t){0};
        if (letter.alert && !letter_is_firing(&letter)) {
            count_alert(&census, &letter, scratch);
            census.id += parcel->print;
        }
        arena_reset(&reading);
    }
    arena_free(&reading);
    if (census.count == 0)
        return false;

    const value_t labels[] = {value_text(TEXT("digest")), value_text(TEXT("true"))};
    const value_t alert[ALERT_COLUMNS] = {
        [ALERT_NAME] = value_text(TEXT("stale_alerts")),
        [ALERT_ID] = value_text(text_of(arena_printf(scratch, "%016" PRIx64, census.id))),
        [ALERT_STATUS] = value_text(TEXT("resolved")),
        [ALERT_SEVERITY] = value_text(TEXT("info")),
        [ALERT_SUMMARY] = write_summary(&census, scratch),
        [ALERT_LABELS] = value_items(arena_copy(scratch, labels, sizeof labels), 2),
        [ALERT_STARTS_AT] = value_integer(census.from),
        [ALERT_ENDS_AT] = value_integer(census.until),
        [ALERT_ROW] = write_row(&census, scratch),
    };
    *digest = (letter_t){.alert = arena_copy(scratch, alert, sizeof alert), .is_digest = true};
    return true;
}
