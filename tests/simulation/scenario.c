// Every stream has the same columns, so any step can read any other. Order between inputs is unspecified, so each
// stream carries what is left to chance in it, and a step reads only streams for which its answer is still certain.
#include "tests/simulation/scenario.h"

#include "runtime/memory.h"
#include "runtime/time/clock.h"

#include <stdlib.h>

enum { MOST_STEPS = 6, MOST_STREAMS = SCENARIO_SOURCES + MOST_STEPS, MOST_JOINS = 2 };
#define FIRST_TIME (1700000000 * SECOND)

typedef enum {
    RACES = 1 << 0,     // Its rows come in no set order.
    HAS_LATE = 1 << 1,  // Some are behind the watermark.
    HAS_TIES = 1 << 2,  // Some share a time.
    IS_JOINED = 1 << 3, // A record's time is that of whichever row came second.
    UPDATES = 1 << 4,   // Its rows are not final.
    IS_LAST = 1 << 5,   // Only a sink can read it.
} quirk_t;

typedef struct {
    int number;
    unsigned quirks;
    unsigned sources; // A bit for each that it derives from.
    bool is_read;
} stream_t;

typedef struct {
    dice_t *dice;
    buffer_t *out;
    stream_t streams[MOST_STREAMS];
    int count, joins;
} draft_t;

static int roll(draft_t *self, int least, int most) {
    return dice_between(self->dice, least, most);
}

static const char *pick_key(draft_t *self) {
    return dice_one_in(self->dice, 3) ? "g" : "k";
}

// One with none of those quirks, or NULL. The newest is likeliest, which makes long paths.
static stream_t *pick_stream(draft_t *self, unsigned refused) {
    for (int attempt = 0; attempt < 4; attempt++) {
        stream_t *stream =
            &self->streams[attempt || roll(self, 0, 1) ? roll(self, 0, self->count - 1) : self->count - 1];
        if (!(stream->quirks & (refused | IS_LAST)))
            return stream;
    }
    return NULL;
}

// Opens the node's section. `other` may be NULL.
static void begin_node(draft_t *self, const char *section, stream_t *input, stream_t *other, unsigned quirks) {
    other = other ? other : input;
    input->is_read = other->is_read = true;
    self->streams[self->count] = (stream_t){self->count, quirks, input->sources | other->sources, false};
    buffer_printf(self->out, "\n[%s.n%d]\n", section, self->count++);
}

// The input of a step that minds order, and whether that step must sort it.
static stream_t *pick_sequence(draft_t *self, unsigned refused, bool *sorts_p) {
    stream_t *input = pick_stream(self, refused);
    if (!input || (input->quirks & RACES && input->quirks & (HAS_TIES | HAS_LATE | IS_JOINED)))
        return NULL;
    *sorts_p = input->quirks & RACES || (!(input->quirks & UPDATES) && dice_one_in(self->dice, 4));
    return input;
}

static void put_ordered(draft_t *self, bool sorts) {
    if (sorts)
        buffer_append_string(self->out, "ordered = true\n");
}

static void put_duration(draft_t *self, const char *key, int odds, int longest) {
    if (dice_one_in(self->dice, odds))
        buffer_printf(self->out, "%s = '%ds'\n", key, roll(self, 1, longest));
}

// Which key is evicted depends on the order of rows.
static void put_max_keys(draft_t *self, const stream_t *input) {
    if (!(input->quirks & RACES) && dice_one_in(self->dice, 8))
        buffer_printf(self->out, "max_keys = %d\n", roll(self, 1, 10));
}

static const char *pick_aggregate(draft_t *self, bool is_in_order) {
    static const char *const any_order[] = {"count(*)",
                                            "sum(v)",
                                            "sum(v) + count(*)",
                                            "max(v) - min(v)",
                                            "count(DISTINCT v)",
                                            "bit_xor(v)",
                                            "CAST(median(v) AS BIGINT)",
                                            "percentile_approx(v, 0.7)",
                                            "approx_count_distinct(s)",
                                            "CAST(size(collect_set(s)) AS BIGINT)",
                                            "count(*) FILTER (WHERE v > 40)"};
    static const char *const in_order[] = {"first(v)", "last(v) + count(*)", "max_by(v, g)", "collect_list(v)[0]"};
    return is_in_order && dice_one_in(self->dice, 4) ? DICE_PICK(self->dice, in_order)
                                                     : DICE_PICK(self->dice, any_order);
}

static void add_select(draft_t *self) {
    static const char *const forms[] = {
        "ts, k, g, v, s FROM n%d WHERE v %% 4 <> 1",
        "ts, g AS k, k AS g, v, s FROM n%d",
        "ts, v %% 7 AS k, g, v, s FROM n%d",
        "ts, k, g, 100 div (v %% 9) AS v, s FROM n%d",
    };
    stream_t *input = pick_stream(self, 0);
    if (!input)
        return;
    bool is_batched = !(input->quirks & UPDATES) && dice_one_in(self->dice, 5);
    begin_node(self, "queries", input, NULL, input->quirks | (is_batched ? IS_LAST : 0));
    buffer_append_string(self->out, "sql = 'SELECT ");
    buffer_printf(self->out, DICE_PICK(self->dice, forms), input->number);
    buffer_append_string(self->out, is_batched ? "'\ntrigger = '20ms'\n" : "'\n");
}

static void add_window(draft_t *self) {
    stream_t *input = pick_stream(self, UPDATES);
    if (!input || (input->quirks & RACES && input->quirks & HAS_LATE))
        return;
    bool is_in_order = !(input->quirks & RACES);
    int kind = roll(self, 0, 2);
    int size = roll(self, 1, 12);
    bool updates = kind != 2 && is_in_order && dice_one_in(self->dice, 5);
    const char *key = dice_one_in(self->dice, 8) ? NULL : pick_key(self);
    // Spark wants a key beside a session.
    key = kind == 2 && !key ? "k" : key;
    // A row at the watermark joins a session that ends there only if it comes first, so with a race none may touch.
    int spare = kind == 2 && !is_in_order ? 137 : 0;
    const char *column = kind == 2 ? "session_window" : "window";
    begin_node(self, "queries", input, NULL, HAS_TIES | (updates ? UPDATES | IS_LAST : 0));
    buffer_printf(self->out,
                  "sql = '''SELECT window_time(%s) AS ts, %s AS k, count(*) %% 3 AS g, %s AS v, max(s) AS s FROM n%d\n"
                  "GROUP BY %s(ts, '%d milliseconds'",
                  column, key ? key : "0L", pick_aggregate(self, is_in_order), input->number, column,
                  (kind == 1 ? size + 2 : size) * 1000 + spare);
    if (kind == 1)
        buffer_printf(self->out, ", '%d seconds'", roll(self, 1 + size / 4, size + 1));
    buffer_printf(self->out, ")%s '''\n%s", key ? ", 2" : "", updates ? "mode = 'update'\n" : "");
    put_max_keys(self, input);
}

static void add_running(draft_t *self) {
    stream_t *input = pick_stream(self, UPDATES);
    if (!input)
        return;
    const char *key = pick_key(self);
    if (input->quirks & RACES) {
        begin_node(self, "queries", input, NULL, IS_LAST);
        buffer_printf(self->out, "sql = 'SELECT %s, count(*) AS v FROM n%d GROUP BY 1'\n", key, input->number);
    } else {
        begin_node(self, "queries", input, NULL, input->quirks | UPDATES | HAS_TIES);
        buffer_printf(self->out,
                      "sql = 'SELECT max(ts) AS ts, %s AS k, count(*) %% 3 AS g, %s AS v, min(s) AS s FROM n%d "
                      "GROUP BY 2'\n",
                      key, pick_aggregate(self, true), input->number);
        put_duration(self, "ttl", 2, 15);
    }
    buffer_append_string(self->out, "mode = 'update'\n");
    put_max_keys(self, input);
}

static void add_over(draft_t *self) {
    static const char *const functions[] = {"count(*)", "sum(v)", "max(v)", "count(DISTINCT v)", "first(v)"};
    bool sorts = false;
    stream_t *input = pick_sequence(self, UPDATES, &sorts);
    if (!input)
        return;
    int frame = roll(self, 0, 4);
    begin_node(self, "queries", input, NULL, input->quirks & ~(unsigned)RACES);
    const char *function = frame == 0 ? "lag(v, 2)" : DICE_PICK(self->dice, functions);
    buffer_printf(self->out, "sql = 'SELECT ts, k, g, %s OVER (PARTITION BY %s ORDER BY ts", function, pick_key(self));
    if (frame == 1)
        buffer_printf(self->out, " ROWS %d PRECEDING", roll(self, 1, 40));
    else if (frame > 2)
        buffer_printf(self->out, " RANGE INTERVAL %d SECONDS PRECEDING", roll(self, 1, 30));
    buffer_printf(self->out, ") AS v, s FROM n%d'\n", input->number);
    put_duration(self, "ttl", 3, 20);
    put_max_keys(self, input);
    put_ordered(self, sorts);
}

static void add_dedup(draft_t *self) {
    static const char *const columns[] = {"'k'", "'k', 'g'", "'v'", "'s'"};
    bool sorts = false;
    stream_t *input = pick_sequence(self, UPDATES, &sorts);
    if (!input)
        return;
    begin_node(self, "queries", input, NULL, input->quirks & ~(unsigned)RACES);
    buffer_printf(self->out, "sql = 'SELECT * FROM n%d'\ndedup = [%s]\n", input->number,
                  DICE_PICK(self->dice, columns));
    put_duration(self, "dedup_within", roll(self, 1, 2), 15);
    put_max_keys(self, input);
    put_ordered(self, sorts);
}

static void add_processor(draft_t *self) {
    bool sorts = false;
    stream_t *input = pick_sequence(self, UPDATES, &sorts);
    if (!input)
        return;
    begin_node(self, "processors", input, NULL, (input->quirks & HAS_LATE) | HAS_TIES);
    buffer_printf(self->out,
                  "registered = 'tally'\nfrom = 'n%d'\nby = ['%s']\nevent_time = 'ts'\n"
                  "schema = 'ts TIMESTAMP, k BIGINT, g BIGINT, v BIGINT, s STRING'\n",
                  input->number, pick_key(self));
    put_duration(self, "ttl", 2, 15);
    put_max_keys(self, input);
    put_ordered(self, sorts);
}

// Of one stream it makes a diamond, whose branches share no row.
static void add_union(draft_t *self) {
    stream_t *left = pick_stream(self, UPDATES);
    stream_t *right = pick_stream(self, UPDATES);
    if (!left || !right)
        return;
    bool may_tie = left != right && left->sources & right->sources;
    begin_node(self, "queries", left, right, left->quirks | right->quirks | RACES | (may_tie ? HAS_TIES : 0));
    buffer_printf(self->out, "sql = 'SELECT * FROM n%d%s UNION ALL SELECT * FROM n%d%s'\n", left->number,
                  left == right ? " WHERE g = 0" : "", right->number, left == right ? " WHERE g <> 0" : "");
}

static void add_join(draft_t *self) {
    static const struct {
        const char *words, *columns;
        unsigned quirks;
    } kinds[] = {
        {"", "a.ts, a.k, b.g, (a.v + b.v) % 100 AS v, b.s", 0},
        {"LEFT", "a.ts, a.k, a.g, b.v, a.s", 0},
        {"RIGHT", "b.ts, b.k, b.g, a.v, a.s", 0},
        {"FULL", "a.ts, b.ts AS other, a.k, b.v, b.s", IS_LAST},
        {"LEFT SEMI", "a.*", 0},
        {"LEFT ANTI", "a.*", 0},
    };
    stream_t *left = pick_stream(self, UPDATES | HAS_LATE);
    stream_t *right = pick_stream(self, UPDATES | HAS_LATE);
    // Each join multiplies the rows.
    if (!left || !right || self->joins++ >= MOST_JOINS)
        return;
    int kind = roll(self, 0, COUNT_OF(kinds) - 1);
    int before = roll(self, 0, 2);
    begin_node(self, "queries", left, right, RACES | HAS_TIES | IS_JOINED | kinds[kind].quirks);
    buffer_printf(self->out,
                  "sql = '''SELECT %s FROM n%d a %s JOIN n%d b\n"
                  "ON a.k = b.k AND b.ts BETWEEN a.ts - INTERVAL %d SECONDS AND a.ts + INTERVAL %d SECONDS'''\n",
                  kinds[kind].columns, left->number, kinds[kind].words, right->number, before, roll(self, 0, 3));
}

static void put_conditions(draft_t *self) {
    buffer_printf(self->out, "when = 'v %% 5 >= %d'\n", roll(self, 1, 3));
    if (dice_one_in(self->dice, 3))
        buffer_append_string(self->out, "clear = 'v % 5 = 0'\n");
    put_duration(self, "for", 2, 6);
    put_duration(self, "clear_for", 3, 6);
    put_duration(self, "cooldown", 4, 8);
}

static void add_alert(draft_t *self) {
    bool sorts = false;
    stream_t *input = pick_sequence(self, 0, &sorts);
    if (!input)
        return;
    begin_node(self, "alerts", input, NULL, IS_LAST);
    buffer_printf(self->out, sorts ? "sql = 'SELECT * FROM n%d'\n" : "from = 'n%d'\n", input->number);
    put_ordered(self, sorts);
    if (!dice_one_in(self->dice, 8))
        buffer_printf(self->out, "by = ['%s']\n", pick_key(self));
    if (dice_one_in(self->dice, 3))
        put_duration(self, "absent", 1, 8);
    else
        put_conditions(self);
    put_duration(self, "expire", 2, 15);
    put_max_keys(self, input);
    if (dice_one_in(self->dice, 8))
        buffer_printf(self->out, "max_firings = %d\nper = '10s'\n", roll(self, 1, 3));
}

// Times fall on a grid, so that rows meet deadlines and the edges of windows exactly; or else all differ.
static void add_source(draft_t *self, scenario_t *scenario) {
    static const int key_counts[] = {2, 5, 12, 40};
    script_t *script = &scenario->scripts[self->count];
    int keys = DICE_PICK(self->dice, key_counts);
    int delay = roll(self, 0, 4);
    int longest = dice_one_in(self->dice, 12) ? SCENARIO_LONGEST_TEXT : 12;
    unsigned quirks = dice_one_in(self->dice, 2) ? HAS_TIES : 0;
    quirks |= dice_one_in(self->dice, 4) ? HAS_LATE : 0;
    script->count = dice_one_in(self->dice, 20) ? roll(self, 0, 3) : roll(self, 20, SCENARIO_ROWS);
    int64_t newest = FIRST_TIME;
    for (int i = 0; i < script->count; i++) {
        event_t *event = &script->events[i];
        newest += roll(self, 0, dice_one_in(self->dice, 15) ? 40 : 3) * SECOND / 2;
        int lag = dice_one_in(self->dice, 3) ? roll(self, 0, 2 * delay + (quirks & HAS_LATE ? 20 : 0)) : 0;
        event->ts = newest - lag * SECOND / 2 + (quirks & HAS_TIES ? 0 : 1 + i * SCENARIO_SOURCES + self->count);
        event->k = dice_one_in(self->dice, 30) ? -1 : roll(self, 0, keys - 1);
        event->g = roll(self, 0, 2);
        event->v = roll(self, -3, 99);
        event->s.data = scenario->letters + i;
        event->s.size = (size_t)roll(self, 0, longest);
    }
    buffer_printf(self->out,
                  "\n[sources.n%d]\ntype = 'file'\npath = 'n%d.jsonl'\nevent_time = 'ts'\nwatermark = '%ds'\n"
                  "schema = 'ts TIMESTAMP, k BIGINT, g BIGINT, v BIGINT, s STRING'\n",
                  self->count, self->count, delay);
    self->streams[self->count] = (stream_t){self->count, quirks, 1U << self->count, false};
    self->count++;
}

static void add_sinks(draft_t *self) {
    for (const stream_t *stream = self->streams; stream < self->streams + self->count; stream++)
        if (!stream->is_read || dice_one_in(self->dice, 4))
            buffer_printf(self->out, "\n[sinks.out%d]\ntype = 'stdout'\nfrom = 'n%d'\n", stream->number,
                          stream->number);
    if (dice_one_in(self->dice, 4))
        buffer_append_string(self->out, "\n[queries.letters]\nsql = 'SELECT node, reason FROM _dead_letters'\n"
                                        "\n[sinks.rejected]\ntype = 'stdout'\nfrom = 'letters'\n");
}

scenario_t *scenario_new(dice_t *dice) {
    static void (*const steps[])(draft_t *) = {add_select, add_window, add_window, add_running, add_over,  add_dedup,
                                               add_union,  add_union,  add_join,   add_join,    add_alert, add_alert};
    scenario_t *self = memory_zalloc(1, sizeof *self);
    for (size_t i = 0; i < sizeof self->letters; i++)
        self->letters[i] = (char)('a' + i * i % 23);
    draft_t draft = {.dice = dice, .out = &self->topology};
    // A copy of the dice decides, so that the seeds which tests name keep their scenarios.
    dice_t aside = *dice;
    bool has_processors = dice_one_in(&aside, 5);
    for (int count = roll(&draft, 1, SCENARIO_SOURCES); count > 0; count--)
        add_source(&draft, self);
    int wanted = draft.count + roll(&draft, 1, MOST_STEPS);
    while (draft.count < wanted)
        (has_processors && dice_one_in(dice, 2) ? add_processor : DICE_PICK(dice, steps))(&draft);
    add_sinks(&draft);
    return self;
}

void scenario_destroy(scenario_t **self_p) {
    buffer_free(&(*self_p)->topology);
    free(*self_p);
    *self_p = NULL;
}
