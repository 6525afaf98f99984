#include "operators/sources/ahead/ahead.h"

#include "operators/relational/select.h"
#include "operators/sources/ahead/supply.h"
#include "runtime/chain/sifting.h"
#include "runtime/memory.h"

#include <stdlib.h>

enum {
    LEAST_BLOCKS = 2,
    RUN_LIMIT = 256,
    POOR_BLOCK_LIMIT = 4, // In a row, each with under half its bytes in plain lines.
};

// A place among a block's lines.
typedef struct {
    const block_line_t *line, *end;
    const value_t *values; // Of the next line that is kept.
} cursor_t;

struct ahead {
    stream_t *stream;
    arena_t arena;
    block_rules_t rules;
    supply_t *supply;
    const block_t *block; // Or NULL.
    cursor_t cursor;
    int poor_blocks;
    uint64_t outlet_changes; // When the sieves were made.
};

// Whether a row's own columns decide it.
static bool can_sift_by(const source_t *source, const expr_t *condition, arena_t *arena) {
    if (!condition || expr_is_volatile(condition))
        return false;
    size_t count = source->spec->schema->field_count, own = source->config->reading->schema->field_count;
    bool *used = ARENA_NEW(arena, bool, count);
    expr_mark_columns(condition, used);
    return !memchr(used + own, true, count - own);
}

static const expr_t *condition_of(const plan_node_t *reader) {
    const select_spec_t *select = select_spec_of(reader);
    return select ? select->where : NULL;
}

// One for each of the source's readers and outlets, if all have a condition.
static void find_sieves(block_rules_t *rules, const source_t *source, arena_t *arena) {
    size_t reader_count = context_reader_count(source->ctx), count = reader_count + context_outlet_count(source->ctx);
    if (!reader_count)
        return;
    sieve_t *sieves = ARENA_NEW(arena, sieve_t, count);
    for (size_t i = 0; i < count; i++) {
        const expr_t *condition = i < reader_count ? condition_of(context_reader(source->ctx, i))
                                                   : context_outlet_condition(source->ctx, i - reader_count, arena);
        if (!can_sift_by(source, condition, arena))
            return;
        sieves[i] = sieve_make(arena, condition);
    }
    rules->sieves = sieves;
    rules->sieve_count = count;
}

static columns_t list_wanted(const source_t *source, arena_t *arena) {
    size_t own = source->config->reading->schema->field_count, count = 0;
    int *indexes = ARENA_NEW(arena, int, own);
    for (size_t column = 0; column < own; column++)
        if (source->wanted[column])
            indexes[count++] = (int)column;
    return (columns_t){indexes, count};
}

static bool has_independent_lines(const stream_t *stream) {
    const format_t *format = stream->format;
    return format->has_independent_lines &&
           (!format->lines_are_independent || format->lines_are_independent(stream->decoder));
}

static text_t save_learnt(const stream_t *stream, arena_t *arena) {
    buffer_t saved = {0};
    if (stream->format->decoder_save)
        stream->format->decoder_save(stream->decoder, &saved);
    size_t size = saved.size;
    return (text_t){arena_take_string(arena, &saved), size};
}

ahead_t *ahead_new(stream_t *stream, int descriptor, int64_t size) {
    const source_t *source = stream->source;
    crew_t *crew = context_host(source->ctx)->crew;
    int64_t offset = stream_offset(stream);
    // The origin is the time of the first row, which must not be lost among sifted ones.
    if (!crew || !offset || size - offset < (int64_t)LEAST_BLOCKS * BLOCK_SIZE || source->timeline.origin == TIME_MIN ||
        !has_independent_lines(stream))
        return NULL;
    ahead_t *self = memory_zalloc(1, sizeof *self);
    self->stream = stream;
    self->rules = (block_rules_t){.descriptor = descriptor, .spec = source->spec, .wanted = source->wanted};
    self->rules.columns = list_wanted(source, &self->arena);
    self->rules.learnt = save_learnt(stream, &self->arena);
    self->rules.now = source->now;
    find_sieves(&self->rules, source, &self->arena);
    self->outlet_changes = context_outlet_changes(source->ctx);
    self->supply = supply_new(crew, &self->rules, offset, size);
    return self;
}

void ahead_destroy(ahead_t **self_p) {
    ahead_t *self = *self_p;
    if (!self)
        return;
    supply_destroy(&self->supply);
    arena_free(&self->arena);
    free(self);
    *self_p = NULL;
}

static void change_block(ahead_t *self, int64_t offset) {
    const block_t *block = self->block = supply_block_at(self->supply, offset);
    self->cursor = (cursor_t){0};
    if (!block)
        return;
    self->poor_blocks = block->plain_bytes < BLOCK_SIZE / 2 ? self->poor_blocks + 1 : 0;
    if (block->lines.size)
        self->cursor =
            (cursor_t){(const block_line_t *)block->lines.data,
                       (const block_line_t *)(block->lines.data + block->lines.size), (value_t *)block->values.data};
}

// True if a plain line starts there.
static bool seek(ahead_t *self, int64_t offset) {
    if (!self->block || offset >= self->block->offset + BLOCK_SIZE)
        change_block(self, offset);
    if (!self->block)
        return false;
    cursor_t *cursor = &self->cursor;
    int64_t start = offset - self->block->offset;
    for (; cursor->line != cursor->end && cursor->line->start < start; cursor->line++)
        if (cursor->line->is_kept)
            cursor->values += self->rules.columns.count;
    return cursor->line != cursor->end && cursor->line->start == start;
}

static inline void admit_kept(ahead_t *self, const block_line_t *line) {
    stream_t *stream = self->stream;
    value_t *row = stream->decoding.row;
    const value_t *values = self->cursor.values;
    columns_t columns = self->rules.columns;
    for (size_t i = 0; i < columns.count; i++)
        row[columns.indexes[i]] = values[i];
    self->cursor.values += columns.count;
    origin_t *origin = &stream->source->origin;
    origin->offset = self->block->offset + line->start;
    origin->record.size = line->size;
    source_set_hidden(stream->source, row, HIDDEN_OFFSET, value_integer(origin->offset));
    source_emit(stream->source, stream->track, row, line->time, stream->source->now);
}

// Each of the next two takes lines from the cursor's on, while they follow one another, and returns the first left.

static const block_line_t *admit_merging(ahead_t *self) {
    source_t *source = self->stream->source;
    track_t *track = self->stream->track;
    const block_line_t *line = self->cursor.line;
    for (uint32_t at = line->start; line < self->cursor.end && line->start == at; at += line->size, line++) {
        if (context_must_yield(source->ctx) || !timeline_comes_first(&source->timeline, track, line->time))
            break;
        if (line->is_kept) {
            admit_kept(self, line);
        } else {
            source_pass_time(source, track, line->time);
            source_count_sifted(source, 1);
        }
    }
    return line;
}

// A first pass with no branch on what is kept finds those rows, and the newest time before each.
static const block_line_t *admit_alone(ahead_t *self) {
    source_t *source = self->stream->source;
    track_t *track = self->stream->track;
    const block_line_t *const first = self->cursor.line, *end = first;
    const block_line_t *const limit = self->cursor.end - first > RUN_LIMIT ? first + RUN_LIMIT : self->cursor.end;
    struct {
        const block_line_t *line;
        int64_t newest_before;
    } kept[RUN_LIMIT];
    size_t count = 0;
    int64_t newest = TIME_MIN;
    for (uint32_t at = first->start; end < limit && end->start == at; at += end->size, end++) {
        kept[count].line = end;
        kept[count].newest_before = newest;
        count += end->is_kept;
        newest = time_max(newest, end->time);
    }
    int64_t told = TIME_MIN;
    for (size_t i = 0; i < count; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): `count` grows only past a set item.
        if (kept[i].newest_before > told)
            source_pass_time(source, track, kept[i].newest_before);
        admit_kept(self, kept[i].line);
        told = time_max(kept[i].newest_before, kept[i].line->time);
        if (context_must_yield(source->ctx)) {
            end = kept[i].line + 1;
            count = i + 1;
            newest = told;
        }
    }
    if (newest > told)
        source_pass_time(source, track, newest);
    if (end - first > (int64_t)count)
        source_count_sifted(source, end - first - (int64_t)count);
    return end;
}

static int admit_lines(ahead_t *self) {
    source_t *source = self->stream->source;
    source->origin = (origin_t){.decoder = self->stream->decoder, .descriptor = self->rules.descriptor};
    const block_line_t *first = self->cursor.line;
    bool is_merging = source->timeline.count > 1 && source->spec->event_time >= 0;
    const block_line_t *end = self->cursor.line = is_merging ? admit_merging(self) : admit_alone(self);
    if (end > first)
        stream_jump(self->stream, end[-1].start + end[-1].size - first->start, end - first);
    return (int)(end - first);
}

ahead_status_t ahead_admit(ahead_t *self, int *count_p) {
    stream_t *stream = self->stream;
    *count_p = 0;
    if (self->outlet_changes != context_outlet_changes(stream->source->ctx))
        return AHEAD_STALE;
    if (self->poor_blocks >= POOR_BLOCK_LIMIT || !has_independent_lines(stream))
        return AHEAD_USELESS;
    if (!stream_can_jump(stream) || !seek(self, stream_offset(stream)))
        return AHEAD_MISSED;
    *count_p = admit_lines(self);
    return AHEAD_MOVED;
}
