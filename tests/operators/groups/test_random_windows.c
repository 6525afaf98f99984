// Seeded streams with stragglers, against a model that keeps every row of every window.
#include "runtime/memory.h"
#include "runtime/text/render.h"
#include "tests/operators/groups/grouping.h"
#include "tests/support/suite.h"

#include <stdlib.h>

SUITE(random_windows);

enum { SEEDS = 240, ROWS = 60, MOST_GROUPS = 2048, KEYS = 2 };

typedef struct {
    char key;
    int64_t start, end;
    uint64_t rows; // A bit for each. 0 once a session has joined another.
} model_group_t;

typedef struct {
    window_spec_t window;
    int64_t times[ROWS];
    model_group_t groups[MOST_GROUPS];
    size_t count;
    size_t late;
} model_t;

static int64_t draw(uint64_t *seed_p, int64_t limit) {
    *seed_p = *seed_p * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(*seed_p >> 33) % limit;
}

static void model_store(model_t *self, model_group_t group) {
    cr_assert_lt(self->count, MOST_GROUPS);
    self->groups[self->count++] = group;
}

static void model_add_to(model_t *self, model_group_t added, int64_t closed_until) {
    for (size_t i = 0; i < self->count; i++) {
        model_group_t *group = &self->groups[i];
        bool touches = group->start <= added.end && added.start <= group->end && group->end > closed_until;
        bool joins = self->window.kind == WINDOW_SESSION ? touches : group->start == added.start;
        if (group->rows && group->key == added.key && joins) {
            added = (model_group_t){added.key, time_min(added.start, group->start), time_max(added.end, group->end),
                                    added.rows | group->rows};
            group->rows = 0;
        }
    }
    model_store(self, added);
}

static void model_add(model_t *self, char key, size_t row, int64_t closed_until) {
    const window_spec_t *window = &self->window;
    int64_t time = self->times[row];
    bool is_counted = false;
    for (int64_t start = time - window->size + 1; start <= time; start++) {
        bool is_start = window->kind == WINDOW_SESSION ? start == time : (start - window->offset) % window->slide == 0;
        if (is_start && start + window->size > closed_until) {
            model_add_to(self, (model_group_t){key, start, start + window->size, UINT64_C(1) << row}, closed_until);
            is_counted = true;
        }
    }
    self->late += !is_counted;
}

// A row's value is its number.
static const char *model_line(const model_t *self, const model_group_t *group, arena_t *arena) {
    size_t order[ROWS] = {0};
    size_t count = 0;
    size_t sum = 0;
    for (size_t row = 0; row < ROWS; row++) {
        if (!(group->rows >> row & 1))
            continue;
        size_t at = count++;
        for (; at && self->window.kind == WINDOW_SESSION && self->times[order[at - 1]] > self->times[row]; at--)
            order[at] = order[at - 1];
        order[at] = row;
        sum += row;
    }
    buffer_t line = {0};
    buffer_printf(&line, "%c | ", group->key);
    render_plain(&window_type, value_items((value_t[]){value_integer(group->start), value_integer(group->end)}, 2),
                 &line);
    buffer_printf(&line, " | %zu | %zu | %zu | %zu | ", count, sum, order[0], order[count ? count - 1 : 0]);
    for (size_t i = 0; i < count; i++)
        buffer_printf(&line, "%c%zu", i ? ',' : '[', order[i]);
    const char *text = arena_printf(arena, "%s]\n", buffer_string(&line));
    buffer_free(&line);
    return text;
}

static size_t count_lines(const char *text) {
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

static void play(const grouping_t *g, model_t *model, uint64_t seed, bool closes) {
    int64_t delay = draw(&seed, 6);
    int64_t now = -40;
    int64_t watermark = TIME_MIN;
    for (size_t row = 0; row < ROWS; row++) {
        now += draw(&seed, 20) ? draw(&seed, 3) : 30;
        model->times[row] = now - (draw(&seed, 3) ? 0 : draw(&seed, 20));
        char key = (char)('a' + draw(&seed, KEYS));
        model_add(model, key, row, closes ? watermark : TIME_MIN);
        value_t values[] = {value_integer(model->times[row]), value_text((text_t){&key, 1}),
                            value_integer((int64_t)row)};
        harness_push_values(g->h, g->in, values);
        watermark = now - delay;
        harness_advance(g->h, g->in, watermark);
        harness_wait(g->h, closes ? draw(&seed, 3) : 0);
    }
    grouping_end(g, now);
}

static const char *check(group_spec_t spec, uint64_t seed, bool restarts_always, arena_t *arena) {
    static const char *const names[] = {"count", "sum", "first", "last", "collect_list", NULL};
    grouping_t g = grouping_start(spec, names, restarts_always);
    model_t *model = memory_zalloc(1, sizeof *model);
    model->window = spec.window;
    play(&g, model, seed, spec.window.follows_watermark && spec.mode != OUTPUT_COMPLETE);
    const char *output = arena_string(arena, text_of(harness_take(g.h)));
    size_t expected = 0;
    for (size_t i = 0; i < model->count; i++) {
        if (!model->groups[i].rows)
            continue;
        const char *line = model_line(model, &model->groups[i], arena);
        const char *found = strstr(output, line);
        cr_assert_not_null(found, "seed %d lacks %s", (int)seed, line);
        const char *group = arena_string(arena, (text_t){line, strcspn(line, "}")});
        cr_assert_null(strstr(found + 1, group), "seed %d goes on after %s", (int)seed, line);
        expected++;
    }
    if (spec.mode != OUTPUT_UPDATE)
        cr_assert_eq(count_lines(output), expected, "seed %d", (int)seed);
    cr_assert_eq(count_lines(harness_take_rejects(g.h)), model->late, "seed %d", (int)seed);
    free(model);
    harness_destroy(&g.h);
    return output;
}

Test(random_windows, every_mode_and_kind_agrees_with_the_model_across_restarts) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint64_t shape = seed;
        int64_t size = 1 + draw(&shape, 16);
        int64_t slide = draw(&shape, 4) ? 1 + draw(&shape, size) : size;
        group_spec_t spec = {.keys.count = 1, .mode = (output_mode_t)draw(&shape, 3)};
        spec.window = draw(&shape, 4) ? grouping_window(size, slide) : grouping_session(size);
        spec.window.offset = draw(&shape, 2 * slide) - slide;
        spec.window.follows_watermark = draw(&shape, 6) != 0;
        spec.trigger = spec.mode == OUTPUT_COMPLETE || draw(&shape, 3) ? 5 : 0;
        arena_t arena = {0};
        const char *straight = check(spec, seed, false, &arena);
        cr_assert_str_eq(check(spec, seed, true, &arena), straight, "seed %d", (int)seed);
        arena_free(&arena);
    }
}
