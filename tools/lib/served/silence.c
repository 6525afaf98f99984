// Every request first lists the silences of all instances. A change then goes to each, and a checkpoint stores it.
#include "operators/alerts/inquiry.h"
#include "runtime/text/suggest.h"
#include "runtime/text/units.h"
#include "runtime/text/utf8.h"
#include "tools/lib/listing.h"
#include "tools/lib/requests.h"
#include "tools/lib/served/coverage.h"
#include "tools/lib/served/phrases.h"
#include "tools/lib/served/selection.h"

#include <inttypes.h>
#include <sys/random.h>

enum { MAX_SILENCES = 100, MAX_TEXT = 2048, SHOWN_BYTES = 200 };

#define LONGEST_SILENCE (366 * DAY)
// Counting what a new silence matches is a courtesy, and must not hold the answer up.
#define LONGEST_COUNT (100 * MILLISECOND)

// One silence, over all the instances that have it.
typedef struct {
    silence_t silence;
    const char **alerts;
    size_t alert_count;
    coverage_t partitions;
} listed_t;

typedef struct {
    bool wants_json;
    selection_t every, chosen;
    words_t removed;
    silence_t added; // Its id is empty unless one is being added.

    // For the control actor alone.
    listed_t *listed;
    size_t listed_count;
    int64_t sent, pending; // Of the keys that the new one matches.
    bool is_undercounted;
} errand_t;

static const choice_t *choice_of(const visit_t *visit) {
    const choice_t *choice = ((const errand_t *)visit->shared)->chosen.items;
    while (choice->node != visit->node)
        choice++;
    return choice;
}

static void visit_all(request_t *request, errand_t *self, selection_t selection, const visitor_t *visitor) {
    for (size_t i = 0; i < selection.count; i++)
        request_visit(request, selection.items[i].node, visitor, self);
}

// Listing

static listed_t *find_listed(const errand_t *self, text_t id) {
    for (size_t i = 0; i < self->listed_count; i++)
        if (text_equal(self->listed[i].silence.id, id))
            return &self->listed[i];
    return NULL;
}

static listed_t *list(errand_t *self, const silence_t *silence, const char *alert, arena_t *arena) {
    listed_t *listed = find_listed(self, silence->id);
    if (listed) {
        listed->silence.muted += silence->muted;
    } else {
        self->listed = arena_grow(arena, self->listed, self->listed_count, sizeof *listed);
        listed = &self->listed[self->listed_count++];
        *listed = (listed_t){.silence = *silence};
    }
    for (size_t i = 0; i < listed->alert_count; i++)
        if (listed->alerts[i] == alert)
            return listed;
    listed->alerts = arena_grow(arena, listed->alerts, listed->alert_count, sizeof alert);
    listed->alerts[listed->alert_count++] = alert;
    return listed;
}

typedef struct {
    silence_t *items;
    size_t count;
    size_t partition;
} copies_t;

static visit_status_t step_listing(visit_t *visit) {
    copies_t *copies = visit->own;
    const shard_t *shard = context_host(visit->context)->shard;
    copies->partition = shard ? shard->index : 0;
    copies->items = alert_list_silences(visit->instance, &visit->arena, &copies->count);
    return VISIT_DONE;
}

static void collect_listing(request_t *request, visit_t *visit) {
    const copies_t *copies = visit->own;
    arena_t *arena = request_arena(request);
    for (size_t i = 0; i < copies->count; i++)
        coverage_add(&list(visit->shared, &copies->items[i], visit->node->owner, arena)->partitions, copies->partition,
                     arena);
}

static void write_members(const listed_t *listed, buffer_t *out) {
    const silence_t *silence = &listed->silence;
    member_text(out, "id", silence->id);
    member_text(out, "matchers", silence->selector);
    member_open(out, "alerts", '[');
    for (size_t i = 0; i < listed->alert_count; i++)
        member_text(out, NULL, text_of(listed->alerts[i]));
    buffer_append_char(out, ']');
    member_text(out, "comment", silence->comment);
    member_time(out, "starts_at", silence->starts_at);
    member_time(out, "ends_at", silence->ends_at);
    member_integer(out, "muted", silence->muted);
}

static void open_object(request_t *request, buffer_t *out) {
    member_open(out, NULL, '{');
    member_text(out, "job", text_of(request_plan(request)->name));
    member_bool(out, "durable", request_is_durable(request));
    coverage_write_json(request, out);
}

static const char *end_of(const silence_t *silence, arena_t *arena) {
    return phrase_time(arena, floor_divide(silence->ends_at, SECOND) * SECOND);
}

static void write_list(request_t *request, const errand_t *self, buffer_t *out) {
    arena_t *arena = request_arena(request);
    listing_t listing = {.arena = arena, .alignments = "lllrrl"};
    listing_add_header(&listing, "ID MUTES UNTIL LEFT MUTED COMMENT");
    for (size_t i = 0; i < self->listed_count; i++) {
        const silence_t *silence = &self->listed[i].silence;
        listing_add(&listing, "%.*s", TEXT_ARGS(silence->id));
        listing_add(&listing, "%s", phrase_cut(arena, silence->selector, SHOWN_BYTES));
        listing_add(&listing, "%s", end_of(silence, arena));
        listing_add(&listing, "%s", elapsed_label(time_max(silence->ends_at - clock_read(CLOCK_REALTIME), 0)).text);
        listing_add(&listing, "%s", count_label(silence->muted).text);
        listing_add(&listing, "%.*s", TEXT_ARGS(silence->comment));
    }
    if (self->listed_count)
        listing_write(&listing, out);
    else
        phrase_line(out, "%s: no silence is in force", request_plan(request)->name);
    for (const listed_t *each = self->listed; each < self->listed + self->listed_count; each++)
        if (each->partitions.count < request_job_count(request))
            phrase_line(out, "silence %.*s is in only some of this member's partitions: %s",
                        TEXT_ARGS(each->silence.id), coverage_list(each->partitions, arena));
    if (coverage_is_partial(request))
        phrase_line(out, "%s", coverage_caveat(request));
}

static void answer_list(request_t *request, void *shared) {
    const errand_t *self = shared;
    buffer_t out = {0};
    if (self->wants_json) {
        open_object(request, &out);
        member_open(&out, "silences", '[');
        for (size_t i = 0; i < self->listed_count; i++) {
            member_open(&out, NULL, '{');
            write_members(&self->listed[i], &out);
            coverage_write_array(request, "partitions", self->listed[i].partitions, &out);
            buffer_append_char(&out, '}');
        }
        buffer_append_string(&out, "]}\n");
    } else {
        write_list(request, self, &out);
    }
    phrase_send(request, &out);
}

// A partition that has left since the request came may or may not have taken the change with it.
static bool check_covered(request_t *request) {
    return request_job_count(request) > 0 ||
           request_fail(
               request, TOCSIN_ERROR_RUN,
               "this member runs no partition now, and silences are kept in partitions; ask the other members");
}

static void write_coverage(request_t *request, const char *otherwise, buffer_t *out) {
    if (request_plan(request)->cluster)
        phrase_line(out, "that covers %s%s", coverage_phrase(request), coverage_is_partial(request) ? otherwise : "");
}

// The empty item tells the client that the change is in force.
static void store(request_t *request, errand_t *self, void (*answer)(request_t *request, void *shared)) {
    request_send(request, TEXT(""));
    request_order(request, ORDER_CHECKPOINT);
    request_then(request, answer, self);
}

// Removing

static visit_status_t step_removal(visit_t *visit) {
    const errand_t *self = visit->shared;
    for (size_t i = 0; i < self->removed.count; i++)
        alert_remove_silence(visit->instance, self->removed.items[i]);
    return VISIT_DONE;
}

static void answer_removal(request_t *request, void *shared) {
    const errand_t *self = shared;
    if (!check_covered(request))
        return;
    buffer_t out = {0};
    if (self->wants_json) {
        open_object(request, &out);
        member_open(&out, "removed", '[');
    }
    for (size_t i = 0; i < self->removed.count; i++) {
        if (self->wants_json)
            member_text(&out, NULL, self->removed.items[i]);
        else
            phrase_line(&out, "silence %.*s is removed; what it muted is sent, if it still fires",
                        TEXT_ARGS(self->removed.items[i]));
    }
    if (self->wants_json)
        buffer_append_string(&out, "]}\n");
    else
        write_coverage(request, "; remove it on any other member that lists it too", &out);
    phrase_send(request, &out);
}

static void store_removal(request_t *request, void *self) {
    store(request, self, answer_removal);
}

static void fail_as_unknown(request_t *request, const errand_t *self, text_t id) {
    arena_t *arena = request_arena(request);
    suggestion_t suggestion = {.typed = utf8_prefix(id, SHOWN_BYTES)};
    for (size_t i = 0; i < self->listed_count; i++)
        suggestion_offer(&suggestion, self->listed[i].silence.id.data);
    request_fail(request, TOCSIN_ERROR_USAGE, "%sjob '%s' has no silence '%s'; %s",
                 coverage_is_partial(request) ? "this member of " : "", request_plan(request)->name,
                 phrase_cut(arena, id, SHOWN_BYTES),
                 suggestion.nearest ? arena_printf(arena, "did you mean '%s'?", suggestion.nearest)
                                    : "it may have ended, and --list shows those in force");
}

static void remove_silences(request_t *request, void *shared) {
    static const visitor_t visitor = {.step = step_removal};
    errand_t *self = shared;
    for (size_t i = 0; i < self->removed.count; i++)
        if (!find_listed(self, self->removed.items[i])) {
            fail_as_unknown(request, self, self->removed.items[i]);
            return;
        }
    visit_all(request, self, self->every, &visitor);
    request_then(request, store_removal, self);
}

// Adding

static visit_status_t step_addition(visit_t *visit) {
    silence_t silence = ((const errand_t *)visit->shared)->added;
    silence.matchers = choice_of(visit)->matchers;
    silence.severity = choice_of(visit)->severity;
    alert_add_silence(visit->instance, &silence);
    return VISIT_DONE;
}

typedef struct {
    census_t census;
    matchers_t matchers;
    eval_t eval;
    int64_t sent, pending;
    int64_t until;
    bool has_more;
} reach_t;

static void count_key(void *object, const standing_t *standing) {
    reach_t *self = object;
    if (!standing->is_muted && matchers_accept(self->matchers, census_labels(&self->census), &self->eval))
        ++*(standing->phase == PHASE_FIRING ? &self->sent : &self->pending);
}

static visit_status_t step_reach(visit_t *visit) {
    reach_t *self = visit->own;
    if (!self->census.alert) {
        self->matchers = choice_of(visit)->matchers;
        self->census = (census_t){.alert = visit->instance, .visit = count_key, .self = self};
        self->until = clock_read(CLOCK_MONOTONIC) + LONGEST_COUNT;
    }
    self->has_more = census_work(&self->census);
    return self->has_more && clock_read(CLOCK_MONOTONIC) < self->until ? VISIT_MORE : VISIT_DONE;
}

static void leave_reach(visit_t *visit) {
    reach_t *self = visit->own;
    census_free(&self->census);
    eval_free(&self->eval);
}

static void collect_reach(request_t *request, visit_t *visit) {
    (void)request;
    errand_t *self = visit->shared;
    const reach_t *reach = visit->own;
    self->sent += reach->sent;
    self->pending += reach->pending;
    self->is_undercounted |= reach->has_more;
}

static void write_addition(request_t *request, const errand_t *self, const listed_t *listed, buffer_t *out) {
    arena_t *arena = request_arena(request);
    buffer_t names = {0};
    for (size_t i = 0; i < listed->alert_count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", listed->alerts[i]);
    phrase_line(out, "silence %.*s mutes %.*s until %s", TEXT_ARGS(self->added.id), TEXT_ARGS(self->added.selector),
                end_of(&self->added, arena));
    phrase_line(out, "it applies to %s, and now matches %s firing and %s pending", arena_take_string(arena, &names),
                count_label(self->sent).text, count_label(self->pending).text);
    if (self->is_undercounted)
        phrase_line(out, "that is of only some of its keys: 'tocsin alerts' with the same matchers counts all");
    if (self->sent)
        phrase_line(out, "what has been sent already stays open at its receiver, and its resolution will be sent");
    write_coverage(request, ", wherever they move; the others are NOT muted until you run this on their members too",
                   out);
    if (!request_is_durable(request))
        phrase_line(out, "it ends with this run: the job has no [checkpoint] to store it in");
}

static void answer_addition(request_t *request, void *shared) {
    errand_t *self = shared;
    if (!check_covered(request))
        return;
    for (size_t i = 0; i < self->chosen.count; i++)
        list(self, &self->added, self->chosen.items[i].node->owner, request_arena(request));
    const listed_t *listed = find_listed(self, self->added.id);
    buffer_t out = {0};
    if (self->wants_json) {
        open_object(request, &out);
        write_members(listed, &out);
        member_integer(&out, "firing", self->sent);
        member_integer(&out, "pending", self->pending);
        member_bool(&out, "counted_all", !self->is_undercounted);
        buffer_append_string(&out, "}\n");
    } else {
        write_addition(request, self, listed, &out);
    }
    phrase_send(request, &out);
}

static void store_addition(request_t *request, void *shared) {
    static const visitor_t visitor = {sizeof(reach_t), step_reach, leave_reach, collect_reach};
    errand_t *self = shared;
    visit_all(request, self, self->chosen, &visitor);
    store(request, self, answer_addition);
}

static void add_silence(request_t *request, void *shared) {
    static const visitor_t visitor = {.step = step_addition};
    errand_t *self = shared;
    uint32_t random = 0;
    if (self->listed_count >= MAX_SILENCES) {
        request_fail(request, TOCSIN_ERROR_RUN,
                     "job '%s' has %d silences, which is the limit; remove one, or use a pattern",
                     request_plan(request)->name, MAX_SILENCES);
        return;
    }
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) != sizeof random)
        random = (uint32_t)self->added.starts_at;
    do
        self->added.id = text_of(arena_printf(request_arena(request), "%08" PRIx32, random++));
    while (find_listed(self, self->added.id));
    visit_all(request, self, self->chosen, &visitor);
    request_then(request, store_addition, self);
}

static bool draft(request_t *request, errand_t *self, words_t words, int64_t duration, text_t comment) {
    arena_t *arena = request_arena(request);
    buffer_t text = {0};
    for (size_t i = 0; i < words.count; i++) {
        buffer_append_string(&text, i ? " " : "");
        phrase_word(words.items[i], &text);
    }
    text_t selector = text_of(arena_take_string(arena, &text));
    utf8_write_repaired(comment, &text);
    comment = text_of(arena_take_string(arena, &text));
    if (selector.size > MAX_TEXT || comment.size > MAX_TEXT)
        return request_fail(request, TOCSIN_ERROR_USAGE, "a silence's matchers, and its comment, take at most %d bytes",
                            MAX_TEXT);
    if (duration <= 0 || duration > LONGEST_SILENCE)
        return request_fail(request, TOCSIN_ERROR_USAGE, "a silence lasts for at most %s",
                            duration_label(LONGEST_SILENCE).text);
    int64_t now = clock_read(CLOCK_REALTIME);
    self->added = (silence_t){.selector = selector, .comment = comment, .starts_at = now, .ends_at = now + duration};
    return selection_read(request, words, &self->chosen);
}

void silence_serve(request_t *request, unpacker_t *arguments) {
    static const visitor_t visitor = {.own_size = sizeof(copies_t), .step = step_listing, .collect = collect_listing};
    arena_t *arena = request_arena(request);
    errand_t *self = ARENA_NEW(arena, errand_t, 1);
    self->wants_json = unpack_bool(arguments);
    words_t words = words_unpack(arguments, arena);
    int64_t duration = unpack_integer(arguments);
    text_t comment = unpack_bytes(arguments);
    self->removed = words_unpack(arguments, arena);
    arguments->failed |= self->removed.count > MAX_SILENCES;
    if (arguments->failed || !selection_read(request, (words_t){0}, &self->every) ||
        (words.count && !draft(request, self, words, duration, comment)))
        return;
    if ((words.count || self->removed.count) && !check_covered(request))
        return;
    request_outlive_partitions(request);
    visit_all(request, self, self->every, &visitor);
    request_then(request, words.count ? add_silence : self->removed.count ? remove_silences : answer_list, self);
}
