// Adding a version. A commit reads no rows, so one that loses a race is only checked and spelt again.
#include "operators/lake/delta/checkpoint.h"
#include "operators/lake/delta/columns.h"
#include "operators/lake/delta/head.h"
#include "runtime/log.h"
#include "runtime/state/tree.h"
#include "runtime/text/number.h"
#include "runtime/text/render.h"
#include "runtime/text/scan.h"
#include "runtime/time/clock.h"
#include "runtime/time/timestamp.h"

#include <inttypes.h>

enum { USUAL_CHECKPOINT_INTERVAL = 100 };

static void write_names(strings_t names, buffer_t *out) {
    buffer_append_char(out, '[');
    for (size_t i = 0; i < names.count; i++) {
        buffer_append_string(out, i ? "," : "");
        render_json_string(text_of(names.items[i]), out);
    }
    buffer_append_char(out, ']');
}

static bool check_same_partitioning(strings_t table, strings_t ours, tocsin_error_t *err) {
    bool is_same = table.count == ours.count;
    for (size_t i = 0; is_same && i < ours.count; i++)
        is_same = text_is(text_of(table.items[i]), ours.items[i]);
    if (is_same)
        return true;
    buffer_t both = {0};
    write_names(table, &both);
    buffer_append_string(&both, ", not by ");
    write_names(ours, &both);
    tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                     "the table is partitioned by %s; match it in partition_by, or use a new table",
                     buffer_string(&both));
    buffer_free(&both);
    return false;
}

// `*names_p` gets the partition columns as the schema spells them.
static bool check_partition_columns(const delta_commit_t *commit, arena_t *arena, strings_t *names_p,
                                    tocsin_error_t *err) {
    const char **names = ARENA_NEW(arena, const char *, commit->partition_columns.count);
    *names_p = (strings_t){names, commit->partition_columns.count};
    for (size_t i = 0; i < names_p->count; i++) {
        const char *name = commit->partition_columns.items[i];
        int index = type_find_field(commit->schema, text_of(name));
        if (index < 0 || commit->schema->fields[index].hidden)
            return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "there is no column `%s` to partition by", name);
        const field_t *field = &commit->schema->fields[index];
        // Readers disagree on how a BINARY partition value is spelt.
        if (type_is_nested(field->type) || field->type->kind == TYPE_BINARY)
            return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "column `%s` is %s, which cannot partition a table", name,
                                    type_name(field->type, arena));
        names[i] = field->name;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (names[earlier] == field->name)
                return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "column `%s` partitions the table twice", name);
    }
    size_t shown = 0;
    for (size_t i = 0; i < commit->schema->field_count; i++)
        shown += !commit->schema->fields[i].hidden;
    return shown > names_p->count ||
           tocsin_error_set(err, TOCSIN_ERROR_USAGE, "a table needs a column that it is not partitioned by");
}

// One try at the version after the head.
typedef struct {
    const delta_table_t *table;
    const delta_commit_t *commit;
    arena_t arena;
    strings_t partition_columns;
    buffer_t columns; // The table's schema afterwards.
    bool adds_columns;
    int64_t now;
    buffer_t out;
} draft_t;

static void draft_free(draft_t *self) {
    arena_free(&self->arena);
    buffer_free(&self->columns);
    buffer_free(&self->out);
}

static bool draft_check(draft_t *self, tocsin_error_t *err) {
    const delta_terms_t *terms = &self->table->terms;
    return (delta_terms_allow_writing(terms, self->commit->replaces, err) &&
            check_partition_columns(self->commit, &self->arena, &self->partition_columns, err) &&
            (!terms->id || check_same_partitioning(terms->partition_columns, self->partition_columns, err)) &&
            delta_columns_merge(terms->columns, self->commit->schema, &self->columns, &self->adds_columns, err)) ||
           tocsin_error_wrap(err, "%s", self->table->folder);
}

static void write_provenance(draft_t *self) {
    const delta_commit_t *commit = self->commit;
    buffer_printf(&self->out,
                  "{\"commitInfo\":{\"timestamp\":%" PRId64 ",\"operation\":\"STREAMING UPDATE\","
                  "\"operationParameters\":{\"outputMode\":\"%s\"},\"isBlindAppend\":%s,\"engineInfo\":\"Tocsin\"}}\n",
                  self->now, commit->replaces ? "Complete" : "Append", commit->replaces ? "false" : "true");
    if (!commit->writer)
        return;
    buffer_append_string(&self->out, "{\"txn\":{\"appId\":");
    render_json_string(text_of(commit->writer), &self->out);
    buffer_printf(&self->out, ",\"version\":%" PRId64 ",\"lastUpdated\":%" PRId64 "}}\n", commit->number, self->now);
}

static bool write_new_table(draft_t *self, tocsin_error_t *err) {
    const char *id = delta_uuid(&self->arena, err);
    if (!id)
        return false;
    buffer_printf(&self->out,
                  "{\"protocol\":{\"minReaderVersion\":1,\"minWriterVersion\":2}}\n"
                  "{\"metaData\":{\"id\":\"%s\",\"format\":{\"provider\":\"parquet\",\"options\":{}},\"schemaString\":",
                  id);
    render_json_string(buffer_text(&self->columns), &self->out);
    buffer_append_string(&self->out, ",\"partitionColumns\":");
    write_names(self->partition_columns, &self->out);
    buffer_printf(&self->out, ",\"configuration\":{},\"createdTime\":%" PRId64 "}}\n", self->now);
    return true;
}

static void write_new_columns(draft_t *self) {
    buffer_t quoted = {0};
    render_json_string(buffer_text(&self->columns), &quoted);
    buffer_append_string(&self->out, "{\"metaData\":");
    delta_write_replacing(self->table->terms.metadata, "schemaString", buffer_text(&quoted), &self->out);
    buffer_append_string(&self->out, "}\n");
    buffer_free(&quoted);
}

static bool is_added(const delta_commit_t *commit, const char *path) {
    for (size_t i = 0; i < commit->files.count; i++)
        if (strcmp(commit->files.items[i].path, path) == 0)
            return true;
    return false;
}

static void write_removals(draft_t *self) {
    const delta_set_t *live = &self->table->snapshot.files;
    const delta_item_t **items = delta_set_list(live, &self->arena);
    for (size_t i = 0; i < live->count; i++) {
        if (is_added(self->commit, items[i]->name))
            continue;
        text_t partitions = items[i]->partitions.kind == JSON_OBJECT ? json_source(items[i]->partitions) : TEXT("{}");
        buffer_printf(&self->out,
                      "{\"remove\":{\"path\":\"%s\",\"deletionTimestamp\":%" PRId64 ",\"dataChange\":true,"
                      "\"extendedFileMetadata\":true,\"partitionValues\":%.*s,\"size\":%" PRId64 "}}\n",
                      items[i]->uri, self->now, TEXT_ARGS(partitions), items[i]->number);
    }
}

static void write_addition(draft_t *self, const delta_file_t *file) {
    buffer_t *out = &self->out;
    buffer_append_string(out, "{\"add\":{\"path\":");
    delta_path_write(file->path, out);
    buffer_append_string(out, ",\"partitionValues\":{");
    for (size_t i = 0; i < self->partition_columns.count; i++) {
        const char *value = file->partition_values[i];
        buffer_append_string(out, i ? "," : "");
        render_json_string(text_of(self->partition_columns.items[i]), out);
        buffer_append_char(out, ':');
        if (value && *value)
            render_json_string(text_of(value), out);
        else
            buffer_append_string(out, "null");
    }
    buffer_printf(out, "},\"size\":%" PRId64 ",\"modificationTime\":%" PRId64 ",\"dataChange\":true", file->size,
                  self->now);
    if (file->rows >= 0)
        buffer_printf(out, ",\"stats\":\"{\\\"numRecords\\\":%" PRId64 "}\"", file->rows);
    buffer_append_string(out, "}}\n");
}

static bool draft_write(draft_t *self, tocsin_error_t *err) {
    self->now = delta_now();
    write_provenance(self);
    if (self->table->head.version < 0) {
        if (!write_new_table(self, err) || !tree_make(self->table->log, err))
            return false;
    } else if (self->adds_columns) {
        write_new_columns(self);
    }
    if (self->commit->replaces)
        write_removals(self);
    for (size_t i = 0; i < self->commit->files.count; i++)
        write_addition(self, &self->commit->files.items[i]);
    return true;
}

bool delta_table_check(delta_table_t *self, const delta_commit_t *commit, tocsin_error_t *err) {
    draft_t draft = {.table = self, .commit = commit};
    bool ok = delta_catch_up(self, err) && draft_check(&draft, err);
    draft_free(&draft);
    return ok;
}

static bool is_checkpoint_due(const delta_table_t *self) {
    int64_t interval = 0;
    if (!integer_parse(delta_terms_property(&self->terms, "delta.checkpointInterval"), &interval) || interval < 1)
        interval = USUAL_CHECKPOINT_INTERVAL;
    // Ours hold statistics only as JSON.
    return self->companion && self->head.version - self->checkpointed >= interval &&
           !text_is(delta_terms_property(&self->terms, "delta.checkpoint.writeStatsAsJson"), "false") &&
           !text_is(delta_terms_property(&self->terms, "delta.checkpoint.writeStatsAsStruct"), "true");
}

// A vacuum spares the files removed since then only if it finds them in the log.
static int64_t retention_start(const delta_terms_t *terms) {
    text_t spelt = delta_terms_property(terms, "delta.deletedFileRetentionDuration");
    int64_t months = 0, duration = 7 * DAY;
    scan_prefix(&spelt, TEXT("interval "));
    if (spelt.size && (!interval_parse(spelt, &months, &duration) || months))
        return 0;
    return delta_now() - duration / MILLISECOND;
}

// The log is read again, so that between checkpoints no statistics or removed files are held.
static void write_checkpoint(delta_table_t *self) {
    arena_t arena = {0};
    delta_listing_t listing;
    delta_snapshot_t whole = {.is_whole = true, .removed_since = retention_start(&self->terms)};
    tocsin_error_t err;
    self->checkpointed = self->head.version;
    if (!delta_log_list(self->log, &arena, &listing, &err) ||
        !delta_replay(self, &listing, self->head.version, &whole, &err) ||
        !delta_checkpoint_write(self->log, self->head.version, self->companion, &whole, &err))
        log_write(LOG_LEVEL_WARNING, NULL, "%s has no checkpoint of version %" PRId64 ", so it is slower to open: %s",
                  self->folder, self->head.version, err.message);
    delta_log_sweep(self->log);
    delta_snapshot_clear(&whole);
    arena_free(&arena);
}

bool delta_table_commit(delta_table_t *self, const delta_commit_t *commit, tocsin_error_t *err) {
    int64_t version = -1;
    for (bool is_taken = true; is_taken;) {
        if (!delta_catch_up(self, err))
            return false;
        if (self->head.version < version)
            return tocsin_error_set(err, TOCSIN_ERROR_RUN, "%s: version %" PRId64 " is taken, but cannot be read",
                                    self->folder, version);
        const delta_item_t *last = commit->writer ? delta_set_find(&self->snapshot.transactions, commit->writer) : NULL;
        // Whoever made that commit may have died before syncing it.
        if (last && last->number >= commit->number)
            return tree_sync(self->log, err);
        version = self->head.version + 1;
        draft_t draft = {.table = self, .commit = commit};
        bool ok = draft_check(&draft, err) && draft_write(&draft, err) &&
                  delta_log_put(self->log, version, buffer_text(&draft.out), &is_taken, err);
        draft_free(&draft);
        if (!ok)
            return false;
    }
    // The commit stands whatever follows it, and a fault in that is for the next call to report.
    if (delta_catch_up(self, &(tocsin_error_t){0}) && self->head.version == version && is_checkpoint_due(self))
        write_checkpoint(self);
    return true;
}
