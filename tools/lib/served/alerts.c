// Each instance counts its keys in slices and keeps a shortlist, and the control actor merges those.
#include "operators/alerts/inquiry.h"
#include "runtime/text/units.h"
#include "runtime/text/utf8.h"
#include "tools/lib/listing.h"
#include "tools/lib/requests.h"
#include "tools/lib/served/coverage.h"
#include "tools/lib/served/phrases.h"
#include "tools/lib/served/selection.h"
#include "tools/lib/served/shortlist.h"

enum { JSON_TEXT_BYTES = 1024, SUMMARY_BYTES = 200 };

typedef enum { RANK_SENT, RANK_FOLDED, RANK_MUTED, RANK_PENDING, RANKS } rank_t;

typedef struct {
    int64_t of[RANKS];
} counts_t;

typedef struct {
    bool wants_json;
    size_t limit;
    selection_t selection;
    // For the control actor alone.
    counts_t *counts; // For each choice.
    shortlist_t shortlist;
} roll_t;

typedef struct {
    roll_t *roll;
    size_t index;
} call_t;

// One instance's part.
typedef struct {
    const call_t *call;
    census_t census;
    counts_t counts;
    shortlist_t shortlist;
    eval_t eval;
    arena_t scratch;
} count_t;

static rank_t rank_of(const standing_t *standing) {
    if (standing->phase == PHASE_PENDING)
        return RANK_PENDING;
    return standing->is_muted ? RANK_MUTED : standing->is_folded ? RANK_FOLDED : RANK_SENT;
}

static void write_object(count_t *self, const plan_node_t *alert, const standing_t *standing, buffer_t *out) {
    value_t labels = census_labels(&self->census);
    const silence_t *silence = census_silence(&self->census, labels);
    member_open(out, NULL, '{');
    member_text(out, "alert", text_of(alert->owner));
    member_text(out, "id", census_id(&self->census));
    member_text(out, "status", standing->phase == PHASE_FIRING ? TEXT("firing") : TEXT("pending"));
    member_text(out, "severity", text_of(((const alert_spec_t *)alert->config)->severity));
    member_text(out, "summary", utf8_prefix(census_summary(&self->census), JSON_TEXT_BYTES));
    member_open(out, "labels", '{');
    for (size_t i = 0; i < labels.size; i += 2)
        member_value(out, arena_string(&self->scratch, value_as_text(labels.items[i])), &type_string,
                     value_text(utf8_prefix(value_as_text(labels.items[i + 1]), JSON_TEXT_BYTES)));
    buffer_append_char(out, '}');
    member_time(out, "since", standing->since);
    member_time(out, "deadline", standing->deadline);
    member_bool(out, "muted", standing->is_muted);
    member_bool(out, "folded", standing->is_folded);
    member_text(out, "silence", silence ? silence->id : TEXT(""));
    buffer_append_char(out, '}');
}

// Each ends with a NUL.
static void write_cells(count_t *self, const plan_node_t *alert, const standing_t *standing, buffer_t *out) {
    value_t labels = census_labels(&self->census);
    const silence_t *silence = census_silence(&self->census, labels);
    static const char *const states[RANKS] = {"firing", "firing, folded", "firing", "pending"};
    const alert_spec_t *spec = alert->config;
    arena_t *arena = &self->scratch;
    const char *state = states[rank_of(standing)];
    if (silence)
        state = arena_printf(arena, "%s, muted by %.*s", state, TEXT_ARGS(silence->id));
    const char *cells[] = {alert->owner,   spec->by.count ? phrase_labels(arena, labels, spec->by.count) : "-",
                           state,          phrase_time(arena, floor_divide(standing->since, SECOND) * SECOND),
                           spec->severity, phrase_cut(arena, census_summary(&self->census), SUMMARY_BYTES)};
    for (size_t i = 0; i < sizeof cells / sizeof *cells; i++)
        buffer_append(out, cells[i], strlen(cells[i]) + 1);
}

static void count_key(void *object, const standing_t *standing) {
    count_t *self = object;
    const roll_t *roll = self->call->roll;
    const choice_t *choice = &roll->selection.items[self->call->index];
    if (choice->matchers.count && !matchers_accept(choice->matchers, census_labels(&self->census), &self->eval))
        return;
    self->counts.of[rank_of(standing)]++;
    place_t place = {(int)rank_of(standing), standing->since, self->call->index, standing->key};
    if (!shortlist_wants(&self->shortlist, place))
        return;
    buffer_t content = {0};
    arena_reset(&self->scratch);
    (roll->wants_json ? write_object : write_cells)(self, choice->node, standing, &content);
    shortlist_add(&self->shortlist, place, buffer_text(&content));
    buffer_free(&content);
}

static void free_count(void *object) {
    count_t *self = object;
    census_free(&self->census);
    shortlist_free(&self->shortlist);
    eval_free(&self->eval);
    arena_free(&self->scratch);
}

static visit_status_t step(visit_t *visit) {
    count_t *self = visit->own;
    if (!self->call) {
        self->call = visit->shared;
        self->census = (census_t){.alert = visit->instance, .visit = count_key, .self = self};
        self->shortlist.limit = self->call->roll->limit;
        arena_defer(&visit->arena, free_count, self);
    }
    return census_work(&self->census) ? VISIT_MORE : VISIT_DONE;
}

static void collect(request_t *request, visit_t *visit) {
    (void)request;
    const call_t *call = visit->shared;
    count_t *self = visit->own;
    for (rank_t rank = 0; rank < RANKS; rank++)
        call->roll->counts[call->index].of[rank] += self->counts.of[rank];
    shortlist_absorb(&call->roll->shortlist, &self->shortlist);
}

static int64_t firing_in(counts_t counts) {
    return counts.of[RANK_SENT] + counts.of[RANK_FOLDED] + counts.of[RANK_MUTED];
}

static void write_counts_json(counts_t counts, buffer_t *out) {
    member_integer(out, "firing", firing_in(counts));
    member_integer(out, "pending", counts.of[RANK_PENDING]);
    member_integer(out, "muted", counts.of[RANK_MUTED]);
    member_integer(out, "folded", counts.of[RANK_FOLDED]);
}

static int64_t count_omitted(const roll_t *self, counts_t total) {
    return firing_in(total) + total.of[RANK_PENDING] - (int64_t)self->shortlist.count;
}

static void write_json(request_t *request, const roll_t *self, counts_t total, buffer_t *out) {
    member_open(out, NULL, '{');
    member_text(out, "job", text_of(request_plan(request)->name));
    coverage_write_json(request, out);
    write_counts_json(total, out);
    member_integer(out, "omitted", count_omitted(self, total));
    member_open(out, "counts", '{');
    for (size_t i = 0; i < self->selection.count; i++) {
        member_open(out, self->selection.items[i].node->owner, '{');
        write_counts_json(self->counts[i], out);
        buffer_append_char(out, '}');
    }
    buffer_append_char(out, '}');
    member_open(out, "alerts", '[');
    for (size_t i = 0; i < self->shortlist.count; i++)
        member_value(out, NULL, &type_json, value_text(self->shortlist.items[i]->content));
    buffer_append_string(out, "]}\n");
}

static void write_counts_line(const char *indent, const char *name, counts_t counts, arena_t *arena, buffer_t *out) {
    int64_t muted = counts.of[RANK_MUTED];
    int64_t folded = counts.of[RANK_FOLDED];
    phrase_line(out, "%s%s: %s firing%s%s, %s pending", indent, name, count_label(firing_in(counts)).text,
                muted ? arena_printf(arena, " (%s muted)", count_label(muted).text) : "",
                folded ? arena_printf(arena, " (%s folded into a digest)", count_label(folded).text) : "",
                count_label(counts.of[RANK_PENDING]).text);
}

static void write_text(request_t *request, const roll_t *self, counts_t total, buffer_t *out) {
    arena_t *arena = request_arena(request);
    listing_t listing = {.arena = arena, .alignments = "llllll"};
    listing_add_header(&listing, "ALERT KEY STATE SINCE SEVERITY SUMMARY");
    for (size_t i = 0; i < self->shortlist.count; i++)
        for (text_t cells = self->shortlist.items[i]->content; cells.size;
             cells = text_after(cells, strlen(cells.data) + 1))
            listing_add(&listing, "%s", cells.data);
    if (self->shortlist.count) {
        listing_write(&listing, out);
        buffer_append_char(out, '\n');
    }
    write_counts_line("", request_plan(request)->name, total, arena, out);
    int64_t omitted = count_omitted(self, total);
    for (size_t i = 0; omitted && self->selection.count > 1 && i < self->selection.count; i++)
        if (firing_in(self->counts[i]) || self->counts[i].of[RANK_PENDING])
            write_counts_line("  ", self->selection.items[i].node->owner, self->counts[i], arena, out);
    if (omitted)
        phrase_line(out, "%s not listed: name an alert, add matchers, or raise --limit", count_label(omitted).text);
    if (coverage_is_partial(request))
        phrase_line(out, "%s", coverage_caveat(request));
}

static void answer(request_t *request, void *shared) {
    roll_t *self = shared;
    counts_t total = {0};
    for (size_t i = 0; i < self->selection.count; i++)
        for (rank_t rank = 0; rank < RANKS; rank++)
            total.of[rank] += self->counts[i].of[rank];
    shortlist_sort(&self->shortlist);
    buffer_t out = {0};
    (self->wants_json ? write_json : write_text)(request, self, total, &out);
    phrase_send(request, &out);
}

static void free_roll(void *self) {
    shortlist_free(&((roll_t *)self)->shortlist);
}

void alerts_serve(request_t *request, unpacker_t *arguments) {
    static const visitor_t visitor = {.own_size = sizeof(count_t), .step = step, .collect = collect};
    arena_t *arena = request_arena(request);
    roll_t *self = ARENA_NEW(arena, roll_t, 1);
    self->wants_json = unpack_bool(arguments);
    words_t words = words_unpack(arguments, arena);
    self->limit = self->shortlist.limit = (size_t)unpack_integer(arguments);
    arguments->failed |= self->shortlist.limit > SHORTLIST_MAX;
    if (arguments->failed || !selection_read(request, words, &self->selection))
        return;
    arena_defer(arena, free_roll, self);
    self->counts = ARENA_NEW(arena, counts_t, self->selection.count + 1);
    for (size_t i = 0; i < self->selection.count; i++)
        request_visit(request, self->selection.items[i].node, &visitor,
                      arena_copy(arena, &(call_t){self, i}, sizeof(call_t)));
    request_then(request, answer, self);
}
