// The next row always comes from the file whose next is earliest, so no file makes another's rows late. A file is not
// opened until time reaches its earliest row. When many overlap, each holds fewer rows and is opened more often, and
// the order stays exact.
#include "operators/lake/delta/table.h"
#include "operators/lake/source/fetcher.h"
#include "runtime/memory.h"
#include "runtime/text/utf8.h"

#include <stdlib.h>

// Shared among the files that are being read, each of which holds one row at least.
enum { HELD_BYTES = 32 << 20 };

typedef struct {
    const lake_file_t *file;
    int64_t time; // None of its rows is due before this.
    int64_t next_row;

    bool is_begun;
    arena_t arena;
    text_t label;   // Its path, as UTF-8.
    bool *wanted;   // From the file.
    value_t *given; // By its folders or the log: a value for each column.
    const char *crated_label;
    uint64_t crate; // That holds `crated_label`.

    parquet_cursor_t *cursor;
    buffer_t held;
    unpacker_t rest;
    bool has_head; // The next row's time is known.
} strand_t;

typedef struct {
    fetcher_t *fetcher;
    const schema_t *schema; // Without the hidden columns.
    int time_column;
    strand_t **heap;
    size_t count, begun;
    strand_t *open[PARQUET_MOST_CURSORS];
    size_t open_count;
    buffer_t chunk;
    arena_t scratch;
    value_t *row;
} merge_t;

static bool comes_before(const strand_t *left, const strand_t *right) {
    return left->time != right->time ? left->time < right->time : left->file < right->file;
}

static void sink(merge_t *self, size_t slot) {
    for (size_t child; (child = 2 * slot + 1) < self->count; slot = child) {
        child += child + 1 < self->count && comes_before(self->heap[child + 1], self->heap[child]);
        strand_t *parent = self->heap[slot];
        if (!comes_before(self->heap[child], parent))
            return;
        self->heap[slot] = self->heap[child];
        self->heap[child] = parent;
    }
}

static void close_cursor(merge_t *self, strand_t *strand) {
    parquet_close(&strand->cursor);
    for (size_t i = 0; i < self->open_count; i++)
        if (self->open[i] == strand)
            self->open[i] = self->open[--self->open_count];
}

static void open_cursor(merge_t *self, strand_t *strand) {
    if (self->open_count == PARQUET_MOST_CURSORS)
        close_cursor(self, self->open[self->open_count - 1]);
    strand->cursor = parquet_open(self->fetcher->companion, strand->file->listed.path, self->schema, strand->wanted,
                                  strand->next_row);
    self->open[self->open_count++] = strand;
}

static void drop_first(merge_t *self) {
    strand_t *strand = self->heap[0];
    close_cursor(self, strand);
    buffer_free(&strand->held);
    arena_free(&strand->arena);
    self->begun -= strand->is_begun;
    self->heap[0] = self->heap[--self->count];
    sink(self, 0);
}

static bool begin(merge_t *self, strand_t *strand, tocsin_error_t *err) {
    const lake_file_t *file = strand->file;
    size_t width = self->schema->field_count;
    strand->is_begun = true;
    self->begun++;
    buffer_t label = {0};
    utf8_write_repaired(text_of(file->listed.path), &label);
    strand->label = text_of(arena_take_string(&strand->arena, &label));
    strand->wanted = arena_copy(&strand->arena, self->fetcher->wanted, width * sizeof(bool));
    strand->given = ARENA_NEW(&strand->arena, value_t, width);
    for (size_t column = 0; column < width; column++)
        strand->given[column] = VALUE_NULL;
    for (size_t i = 0; i < file->columns.count; i++) {
        int column = type_find_field(self->schema, text_of(file->columns.names[i]));
        if (column < 0 || !self->fetcher->wanted[column])
            continue;
        strand->wanted[column] = false;
        const type_t *type = self->schema->fields[column].type;
        const char *spelt = file->columns.values[i];
        if (spelt && (!utf8_is_valid(text_of(spelt)) ||
                      !delta_read_partition(&strand->arena, type, spelt, &strand->given[column])))
            return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%s: the partition column '%s' is '%s', which is not %s",
                                    file->listed.path, file->columns.names[i], spelt, type_name(type, &strand->arena));
    }
    return true;
}

// At the file's end it holds nothing.
static bool refill(merge_t *self, strand_t *strand, tocsin_error_t *err) {
    if (!strand->is_begun && !begin(self, strand, err))
        return false;
    if (!strand->cursor)
        open_cursor(self, strand);
    size_t count = 0, share = HELD_BYTES / self->begun;
    if (!parquet_read(strand->cursor, &self->chunk, &count, err))
        return false;
    text_t kept = count ? buffer_text(&self->chunk) : TEXT("");
    unpacker_t in = {.rest = kept};
    // A whole chunk is worth a little more than its share.
    if (kept.size > 2 * share) {
        while (!in.failed && in.rest.size && kept.size - in.rest.size <= share) {
            unpack_nil(&in);
            unpack_skip(&in);
        }
        kept.size -= in.rest.size;
        close_cursor(self, strand);
        buffer_free(&strand->held);
    }
    strand->held.size = 0;
    buffer_append_text(&strand->held, kept);
    strand->rest = (unpacker_t){.rest = buffer_text(&strand->held)};
    return true;
}

// A row that has no time is due at once, to become a dead letter.
static int64_t peek_time(merge_t *self, const strand_t *strand) {
    unpacker_t in = strand->rest;
    if (self->time_column < 0 || self->count == 1 || !unpack_nil(&in))
        return TIME_MIN;
    value_t time = strand->given[self->time_column];
    if (strand->wanted[self->time_column]) {
        arena_reset(&self->scratch);
        time = unpack_row(&in, self->schema, &self->scratch)[self->time_column];
    }
    return time.null ? TIME_MIN : time.integer;
}

static parcel_t address(merge_t *self, strand_t *strand, parcel_kind_t kind, int64_t number) {
    conveyor_t *conveyor = &self->fetcher->conveyor;
    if (!strand->crated_label || strand->crate != conveyor->sent) {
        strand->crated_label = arena_string(&conveyor_crate(conveyor)->arena, strand->label);
        strand->crate = conveyor->sent;
    }
    return (parcel_t){.kind = kind, .file = strand->file->id, .number = number, .path = strand->crated_label};
}

static bool send_row(merge_t *self, strand_t *strand) {
    fetcher_t *fetcher = self->fetcher;
    arena_t *arena = &conveyor_crate(&fetcher->conveyor)->arena;
    bool is_sound = unpack_nil(&strand->rest);
    parcel_t parcel = address(self, strand, is_sound ? PARCEL_ROW : PARCEL_BAD_ROW, strand->next_row++);
    size_t bytes = 0;
    strand->has_head = false;
    if (is_sound) {
        const schema_t *schema = fetcher->spec->schema;
        arena_reset(&self->scratch);
        const value_t *read = unpack_row(&strand->rest, self->schema, &self->scratch);
        for (size_t column = 0; column < self->schema->field_count; column++)
            self->row[column] = strand->wanted[column] ? read[column] : strand->given[column];
        value_t row = value_items(self->row, schema->field_count);
        bytes = value_borrowed_size(schema, row);
        char *space = arena_alloc(arena, bytes);
        parcel.row = (value_t *)value_copy_into(schema, row, &space).items;
    } else {
        parcel.error = arena_string(arena, unpack_string(&strand->rest));
        bytes = strlen(parcel.error);
    }
    if (strand->rest.failed)
        return tocsin_error_set(&fetcher->err, TOCSIN_ERROR_RUN, "%s: tocsin-parquet sent a row that cannot be read",
                                strand->file->listed.path);
    return fetcher_send(fetcher, parcel, bytes);
}

static bool give_up_on_first(merge_t *self, const tocsin_error_t *fault) {
    fetcher_t *fetcher = self->fetcher;
    strand_t *strand = self->heap[0];
    const listed_t *listed = &strand->file->listed;
    // If it was only renamed, the next survey finds it, and the logbook has its place.
    bool has_gone = fetcher->keeps_watch && listed->inode && !tree_is_unchanged(listed);
    // A Delta table's file that cannot be opened may yet be, and its rows are still owed.
    bool is_damaged = fault->code == TOCSIN_ERROR_USAGE && (listed->inode || !tree_print(listed->path).error);
    if (fetcher->conveyor.is_stopped || !fetcher->spec->is_live || !(has_gone || is_damaged)) {
        fetcher->err = *fault;
        return false;
    }
    parcel_t parcel = address(self, strand, PARCEL_BAD_FILE, listed->size);
    parcel.error = arena_string(&conveyor_crate(&fetcher->conveyor)->arena, text_of(fault->message));
    drop_first(self);
    if (!has_gone)
        return fetcher_send(fetcher, parcel, strlen(parcel.error));
    fetcher->bytes_found -= listed->size;
    log_limited(&fetcher->warnings, LOG_LEVEL_WARNING, fetcher->name,
                "possible gap: %s was removed, renamed or rewritten before it had been read", listed->path);
    return true;
}

static bool step(merge_t *self) {
    strand_t *strand = self->heap[0];
    if (strand->has_head)
        return send_row(self, strand);
    tocsin_error_t fault;
    if (!strand->rest.rest.size) {
        if (!conveyor_flush(&self->fetcher->conveyor))
            return false;
        if (!refill(self, strand, &fault))
            return give_up_on_first(self, &fault);
    }
    if (!strand->rest.rest.size) {
        parcel_t parcel = {.kind = PARCEL_FILE_READ, .file = strand->file->id, .number = strand->file->listed.size};
        drop_first(self);
        return fetcher_send(self->fetcher, parcel, 0);
    }
    strand->has_head = true;
    strand->time = peek_time(self, strand);
    sink(self, 0);
    return true;
}

// Where it cannot be told, the file is opened at once, and that reports any damage.
static int64_t find_earliest(merge_t *self, const lake_file_t *file) {
    const char *name = self->schema->fields[self->time_column].name;
    for (size_t i = 0; i < file->columns.count; i++)
        if (text_is(text_of(file->columns.names[i]), name))
            return TIME_MIN;
    parquet_facts_t facts;
    tocsin_error_t ignored;
    arena_reset(&self->scratch);
    if (!parquet_describe(self->fetcher->companion, file->listed.path, name, &self->scratch, &facts, &ignored))
        return TIME_MIN;
    int column = type_find_field(facts.schema, text_of(name));
    bool is_known = column >= 0 && facts.schema->fields[column].type->kind == TYPE_TIMESTAMP;
    return is_known && facts.earliest != TIME_NEVER ? facts.earliest : TIME_MIN;
}

bool fetcher_merge(fetcher_t *self, const lake_file_t *files, size_t count) {
    arena_t arena = {0};
    const schema_t *schema = self->spec->config->reading->schema;
    merge_t merge = {.fetcher = self,
                     .schema = schema,
                     .time_column = self->spec->event_time < (int)schema->field_count ? self->spec->event_time : -1,
                     .heap = ARENA_NEW(&arena, strand_t *, count + 1),
                     .row = ARENA_NEW(&arena, value_t, self->spec->schema->field_count)};
    for (size_t column = 0; column < self->spec->schema->field_count; column++)
        merge.row[column] = VALUE_NULL;
    for (size_t i = 0; i < count; i++) {
        const logbook_mark_t *mark = logbook_find(&self->logbook, files[i].id);
        if (mark && mark->next_row == LOGBOOK_READ)
            continue;
        strand_t strand = {.file = &files[i], .time = TIME_MIN, .next_row = mark ? mark->next_row : 0};
        merge.heap[merge.count++] = arena_copy(&arena, &strand, sizeof strand);
        self->bytes_found += files[i].listed.size;
    }
    bool ok = conveyor_flush(&self->conveyor);
    // A few files are sooner opened than asked about.
    bool is_many = merge.count > PARQUET_MOST_CURSORS / 4;
    for (size_t slot = merge.count; is_many && merge.time_column >= 0 && slot-- && !self->conveyor.is_stopped;) {
        merge.heap[slot]->time = find_earliest(&merge, merge.heap[slot]->file);
        sink(&merge, slot);
    }
    while (ok && merge.count)
        ok = step(&merge);
    while (merge.count) {
        self->bytes_found -= merge.heap[0]->file->listed.size;
        drop_first(&merge);
    }
    buffer_free(&merge.chunk);
    arena_free(&merge.scratch);
    arena_free(&arena);
    return ok;
}
