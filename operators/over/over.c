// The operator: it finds a row's key, emits the answers, and decides how long the key lives.
#include "operators/over/partition.h"

#include "operators/over/recast.h"
#include "runtime/exhibit.h"
#include "runtime/memory.h"

#include <stdlib.h>

typedef struct {
    const over_layout_t *layout;
    context_t *ctx;
    state_table_t *partitions;
    shelf_t shelf;
    over_answers_t answers;
    buffer_t key;
    bool has_stray_pages;
} over_t;

// False if the job has failed.
static bool take_in_hand(over_t *self, partition_t *partition, text_t key) {
    self->shelf.key = key;
    self->shelf.turn++;
    if (partition_open(partition, &self->shelf))
        return true;
    context_fail(self->ctx, "the stored rows of an OVER frame are damaged; to discard them, run with --reset-state %s",
                 context_node(self->ctx)->owner);
    return false;
}

// Times are counted from `heard`, so that a key whose clock lags the watermark lives for as long as it keeps sending.
static int64_t frames_end_at(const over_layout_t *layout, const partition_t *partition) {
    return time_add(time_add(partition->heard, layout->reach), 1);
}

static int64_t forgotten_at(const over_layout_t *layout, const partition_t *partition) {
    int64_t time = time_add(partition->heard, layout->spec.ttl);
    return layout->range_only ? time_min(time, frames_end_at(layout, partition)) : time;
}

// A key that outlives its frames is also visited to give back their pages.
static int64_t next_visit(const over_layout_t *layout, const partition_t *partition) {
    int64_t time = forgotten_at(layout, partition);
    if (layout->range_only || !partition_has_pages(partition, layout))
        return time;
    return time_min(time, frames_end_at(layout, partition));
}

// A row with no time counts as the latest. Far times are drawn in, to leave room for arithmetic.
static int64_t time_of(const over_t *self, const record_t *record, int64_t latest) {
    int column = self->layout->spec.time;
    int64_t time = record->time;
    if (column >= 0 && !record->values[column].null)
        time = record->values[column].integer;
    else if (column >= 0 && latest != TIME_MIN)
        time = latest;
    return time_max(TIME_MIN / 2, time_min(time, TIME_NEVER / 2));
}

static void start_afresh(over_t *self, partition_t *partition) {
    partition_remove_pages(partition, &self->shelf);
    partition_free(partition, self->layout);
    memset(partition, 0, self->layout->entry_size);
    partition->newest = TIME_MIN;
}

static void answer(over_t *self, partition_t *partition, const record_t *record, const over_row_t *row) {
    over_answers_t *answers = &self->answers;
    const schema_t *input = self->layout->input;
    for (size_t i = 0; i < input->field_count; i++)
        answers->values[i] = record->values[i];
    eval_begin(&answers->eval, record->values, record->arrival);
    partition_take(partition, &self->shelf, row, answers);
    if (answers->eval.failed)
        context_reject_row(self->ctx, REJECT_EVALUATE, answers->eval.error, input, record->values);
    else
        context_emit(self->ctx, &(record_t){answers->values, record->time, record->arrival});
}

static void on_record(void *object, size_t port, const record_t *record) {
    (void)port;
    over_t *self = object;
    const over_layout_t *layout = self->layout;
    key_of_row(&self->key, layout->input, record->values, layout->spec.keys);
    bool is_new = false;
    partition_t *partition = state_touch(self->partitions, state_key(buffer_text(&self->key)), &is_new);
    if (!take_in_hand(self, partition, buffer_text(&self->key)))
        return;
    if (is_new)
        partition->newest = TIME_MIN;

    int64_t watermark = context_watermark(self->ctx);
    int64_t time = time_of(self, record, time_max(partition->newest, watermark));
    if (!is_new && time >= time_add(partition->newest, layout->spec.ttl))
        start_afresh(self, partition);
    partition->newest = time_max(partition->newest, time);
    partition->heard = time_max(partition->newest, watermark);
    const over_row_t row = {.values = record->values,
                            .time = time,
                            .horizon = time_min(watermark, partition->newest),
                            .is_straggler = time < partition->newest};
    answer(self, partition, record, &row);
    partition_trim(partition, &self->shelf, row.horizon);

    // A deadline that comes too early is put off when it fires, which spares most rows the heap.
    int64_t visit = next_visit(layout, partition);
    if (visit < state_deadline_of(self->partitions, partition))
        state_schedule(self->partitions, partition, visit);
}

static void on_deadline(void *owner, void *entry, int64_t deadline) {
    over_t *self = owner;
    partition_t *partition = entry;
    if (!take_in_hand(self, partition, state_key_of(self->partitions, entry).bytes))
        return;
    if (deadline >= forgotten_at(self->layout, partition)) {
        partition_remove_pages(partition, &self->shelf);
        state_remove(self->partitions, entry);
    } else if (deadline >= frames_end_at(self->layout, partition)) {
        partition_trim(partition, &self->shelf, deadline);
        state_schedule(self->partitions, entry, forgotten_at(self->layout, partition));
    } else {
        state_schedule(self->partitions, entry, next_visit(self->layout, partition));
    }
}

static void retime(void *object, const void *entry) {
    over_t *self = object;
    int64_t time = forgotten_at(self->layout, entry);
    if (time < state_deadline_of(self->partitions, entry))
        state_schedule(self->partitions, state_change(self->partitions, entry), time);
}

// An edit may have shortened the frames or the ttl, or set one.
static void on_start(void *object) {
    over_t *self = object;
    if (self->has_stray_pages)
        history_sweep(&self->shelf);
    self->has_stray_pages = false;
    const over_layout_t *layout = self->layout;
    const int64_t terms[] = {layout->spec.ttl, layout->range_only ? layout->reach : TIME_NEVER};
    state_retime(self->partitions, terms, COUNT_OF(terms), time_min(terms[0], terms[1]) == TIME_NEVER ? NULL : retime,
                 self);
}

static void evict(void *owner, const void *entry) {
    over_t *self = owner;
    partition_t *partition = state_change(self->partitions, entry);
    if (!take_in_hand(self, partition, state_key_of(self->partitions, entry).bytes))
        return;
    partition_remove_pages(partition, &self->shelf);
    state_remove(self->partitions, entry);
}

static size_t weigh(void *owner, const void *entry) {
    return partition_weigh((partition_t *)entry, ((over_t *)owner)->layout);
}

static void save(void *owner, const void *entry, buffer_t *out) {
    editions_stamp(&((over_t *)owner)->shelf.editions, out);
    partition_save(entry, ((over_t *)owner)->layout, out);
}

static void load(void *owner, void *entry, unpacker_t *in) {
    shelf_t *shelf = &((over_t *)owner)->shelf;
    const edition_t *earlier = editions_read_stamp(&shelf->editions, in);
    unpacker_t recast = earlier ? recast_partition(&shelf->editions, earlier, in) : (unpacker_t){0};
    partition_load(entry, shelf, earlier ? &recast : in);
    in->failed |= recast.failed || recast.rest.size;
}

static void on_snapshot(void *object, buffer_t *out) {
    editions_save(&((const over_t *)object)->shelf.editions, out);
}

static void release(void *owner, void *entry) {
    partition_free(entry, ((over_t *)owner)->layout);
}

static void *open_over(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    static const state_class_t kind = {.save = save,
                                       .load = load,
                                       .release = release,
                                       .fire = on_deadline,
                                       .spills = true,
                                       .weigh = weigh,
                                       .evict = evict};
    const over_layout_t *layout = node->config;
    editions_t editions = {0};
    if (!editions_open(&editions, layout->fields, layout->field_count, &(unpacker_t){.rest = context_restored(ctx)},
                       err))
        return NULL;
    over_t *self = memory_alloc(sizeof *self);
    *self = (over_t){.layout = layout, .ctx = ctx, .shelf = {.layout = layout, .editions = editions}};
    self->has_stray_pages = editions.is_edited && recast_has_lost_track(&editions);
    self->partitions = context_table(ctx, &kind, layout->entry_size, self);
    self->shelf.pages = context_table(ctx, &history_page_class, history_page_size, &self->shelf);
    self->answers.values = memory_zalloc(node->schema->field_count, sizeof(value_t));
    self->answers.states = memory_zalloc(1, layout->scratch_size + 1);
    return self;
}

static void close_over(void *object) {
    over_t *self = object;
    const over_layout_t *layout = self->layout;
    for (const track_t *track = layout->tracks; track < layout->tracks + layout->track_count; track++)
        for (const measure_t *measure = track->measures; measure < track->measures + track->measure_count; measure++)
            if (measure_has_state(measure))
                accumulator_clear(measure->stored.aggregate, self->answers.states + measure->scratch_offset);
    free(self->answers.states);
    free(self->answers.values);
    eval_free(&self->answers.eval);
    buffer_free(&self->shelf.page_key);
    buffer_free(&self->shelf.spare);
    editions_free(&self->shelf.editions);
    arena_free(&self->shelf.scratch);
    buffer_free(&self->key);
    free(self);
}

static bool show(const exhibit_t *exhibit, void *instance, const void *entry, showing_t *showing) {
    over_t *self = instance;
    const over_layout_t *layout = self->layout;
    partition_t *partition = (partition_t *)entry; // Only its caches change, and those are not stored.
    self->shelf.key = state_key_of(self->partitions, entry).bytes;
    self->shelf.turn++;
    if (!partition_open(partition, &self->shelf)) {
        showing->skip(showing, "the stored rows of an OVER frame are damaged");
        return false;
    }
    // A key that has outlived its RANGE frames may have given their rows back.
    int64_t ended_at = frames_end_at(layout, partition);
    eval_begin(&self->answers.eval, NULL, context_now(self->ctx));
    partition_review(partition, &self->shelf, context_watermark(self->ctx) >= ended_at ? ended_at : partition->newest,
                     &self->answers);
    value_t *rest = showing_put_key(showing, exhibit, layout->spec.keys.count, self->shelf.key);
    memcpy(rest, self->answers.values + layout->input->field_count, layout->spec.call_count * sizeof *rest);
    rest[layout->spec.call_count] = exhibit_time(partition->newest);
    if (self->answers.eval.failed)
        showing->skip(showing, self->answers.eval.error);
    else
        showing->take(showing, exhibit->schema, showing->row);
    return false;
}

static const exhibit_t *exhibit_over(const plan_node_t *node, arena_t *arena) {
    const over_layout_t *layout = node->config;
    size_t count = layout->spec.call_count;
    field_t *fields = ARENA_NEW(arena, field_t, count + 1);
    memcpy(fields, node->schema->fields + layout->input->field_count, count * sizeof *fields);
    fields[count] = (field_t){"_time", &type_timestamp, false};
    const schema_t *schema = exhibit_keyed_schema(arena, layout->input, layout->spec.keys, fields, count + 1);
    return arena_copy(arena, &(exhibit_t){.schema = schema, .is_main = true, .show = show}, sizeof(exhibit_t));
}

const operator_t over_operator = {.name = "over",
                                  .traits = OPERATOR_KEYED | OPERATOR_MINDS_ORDER,
                                  .open = open_over,
                                  .close = close_over,
                                  .record = on_record,
                                  .poll = on_start,
                                  .snapshot = on_snapshot,
                                  .exhibit = exhibit_over};
