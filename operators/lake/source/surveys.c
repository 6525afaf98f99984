// Parquet files, a survey of the tree at a time. A file is known by its folder and its contents, so one that is
// renamed there, touched, or copied elsewhere with its tree is not read again, and one that is rewritten is.
#include "operators/lake/source/fetcher.h"
#include "operators/lake/source/hive.h"
#include "runtime/text/units.h"

#include <errno.h>
#include <stdlib.h>

enum {
    FILE_LIMIT = 200000,
    GONE_LIMIT = 1024, // Files that have gone are remembered, since a survey can miss one that is being renamed.
    SURVEY_REST = 3,   // Surveys take a quarter of the time at most.
};

#define UNFINISHED_PATIENCE (5 * SECOND)
// Files that are published together should be found together, to be merged.
#define GATHERING (20 * MILLISECOND)

typedef struct {
    uint64_t stamp;
    tree_print_t print;
    int64_t since;
    bool is_told_of;
} sighting_t;

typedef struct {
    arena_t arena;
    sighting_t *sightings; // By stamp. They spare the next survey from opening every file.
    size_t sighting_count;
    lake_file_t *files; // Those that can be read.
    size_t count;
    int64_t patience;
    bool is_partial;
} survey_t;

static int compare_stamps(const void *left_p, const void *right_p) {
    const sighting_t *left = left_p, *right = right_p;
    return (left->stamp > right->stamp) - (left->stamp < right->stamp);
}

static int compare_ids(const void *left_p, const void *right_p) {
    const lake_file_t *left = *(lake_file_t *const *)left_p, *right = *(lake_file_t *const *)right_p;
    return left->id != right->id ? (left->id > right->id) - (left->id < right->id) : (left > right) - (left < right);
}

// A follower goes on with the other files.
static bool bear(fetcher_t *self, survey_t *survey) {
    if (!self->keeps_watch)
        return false;
    log_limited(&self->warnings, LOG_LEVEL_WARNING, self->name, "%s; trying again", self->err.message);
    survey->is_partial = true;
    survey->patience = FETCHER_RETRY;
    return true;
}

static void await_footer(fetcher_t *self, survey_t *survey, sighting_t *sighting, const char *path) {
    if (sighting->is_told_of)
        return;
    if (self->keeps_watch && clock_read(CLOCK_MONOTONIC) < sighting->since + UNFINISHED_PATIENCE) {
        survey->patience = FETCHER_RETRY;
        return;
    }
    sighting->is_told_of = true;
    log_limited(&self->warnings, LOG_LEVEL_WARNING, self->name,
                "%s has no Parquet footer, so it is still being written or was cut short; waiting for the rest", path);
}

static bool examine(fetcher_t *self, survey_t *survey, const survey_t *last, const tree_t *tree, const listed_t *file) {
    sighting_t *sighting = &survey->sightings[survey->sighting_count++];
    *sighting = (sighting_t){.stamp = tree_stamp(file), .since = clock_read(CLOCK_MONOTONIC)};
    const sighting_t *known =
        last->sightings ? bsearch(sighting, last->sightings, last->sighting_count, sizeof *known, compare_stamps)
                        : NULL;
    if (known)
        *sighting = *known;
    if (!known || known->print.error)
        sighting->print = tree_print(file->path);
    if (sighting->print.error) {
        errno = sighting->print.error;
        return (errno == ENOENT && self->spec->is_live) ||
               tocsin_error_system(&self->err, "cannot read %s", file->path) || bear(self, survey);
    }
    if (sighting->print.is_unfinished && self->spec->is_live) {
        await_footer(self, survey, sighting, file->path);
        return true;
    }
    const char *within = file->path + tree->base;
    within += strspn(within, "/");
    const char *slash = strrchr(within, '/');
    uint64_t id = tree_hash((text_t){within, slash ? (size_t)(slash - within) : 0}, sighting->print.hash);
    survey->files[survey->count++] = (lake_file_t){*file, id, hive_columns(tree, file, &survey->arena)};
    return true;
}

// Files that are alike are each read.
static void number_twins(survey_t *survey) {
    lake_file_t **sorted = ARENA_NEW(&survey->arena, lake_file_t *, survey->count + 1);
    for (size_t i = 0; i < survey->count; i++)
        sorted[i] = &survey->files[i];
    qsort(sorted, survey->count, sizeof(lake_file_t *), compare_ids);
    for (size_t first = 0, i = 1; i < survey->count; i++) {
        first = sorted[i]->id == sorted[first]->id ? first : i;
        sorted[i]->id += i - first;
    }
}

static bool forget_the_gone(fetcher_t *self, survey_t *survey) {
    const logbook_t *logbook = &self->logbook;
    bool *is_there = ARENA_NEW(&survey->arena, bool, logbook->count + 1);
    size_t gone = logbook->count;
    for (size_t i = 0; i < survey->count; i++) {
        const logbook_mark_t *mark = logbook_find(logbook, survey->files[i].id);
        if (mark) {
            is_there[mark - logbook->marks] = true;
            gone--;
        }
    }
    bool ok = true;
    for (size_t i = logbook->count; ok && gone > GONE_LIMIT && !survey->is_partial && i--;)
        if (!is_there[i])
            ok = fetcher_send(self, (parcel_t){.kind = PARCEL_FILE_FORGOTTEN, .file = logbook->marks[i].file}, 0);
    return ok;
}

static bool keep_within_limit(fetcher_t *self, survey_t *survey) {
    if (survey->count <= FILE_LIMIT)
        return true;
    tocsin_error_set(&self->err, TOCSIN_ERROR_RUN,
                     "%s has more than %s files, which is all that a source keeps track of; remove some, or use Delta",
                     self->keys->path, count_label(FILE_LIMIT).text);
    size_t kept = 0, marks = self->logbook.count;
    for (size_t i = 0; i < survey->count; i++)
        if (logbook_find(&self->logbook, survey->files[i].id) || marks++ < FILE_LIMIT)
            survey->files[kept++] = survey->files[i];
    survey->count = kept;
    return bear(self, survey);
}

static bool take_survey(fetcher_t *self, survey_t *survey, const survey_t *last) {
    tree_t tree;
    watcher_t *watcher = self->spec->is_live ? &self->watcher : NULL;
    bool ok = tree_list(&tree, self->keys->path, watcher, &survey->arena, &self->err) || bear(self, survey);
    const listing_t *listing = &tree.listing;
    if (ok && !listing->count && !last->sightings)
        log_write(watcher ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING, self->name, "there is no file in %s%s",
                  self->keys->path, watcher ? " yet" : "");
    survey->sightings = ARENA_NEW(&survey->arena, sighting_t, listing->count + 1);
    survey->files = ARENA_NEW(&survey->arena, lake_file_t, listing->count + 1);
    for (size_t i = 0; ok && i < listing->count; i++)
        ok = !self->conveyor.is_stopped && examine(self, survey, last, &tree, &listing->files[i]);
    qsort(survey->sightings, survey->sighting_count, sizeof *survey->sightings, compare_stamps);
    number_twins(survey);
    ok = ok && forget_the_gone(self, survey) && keep_within_limit(self, survey);
    self->is_troubled = survey->is_partial;
    return ok;
}

static bool begin_reading(fetcher_t *self, const survey_t *survey) {
    bool ok = true;
    for (size_t i = 0; ok && self->keys->start == FILE_START_LATEST && i < survey->count; i++)
        ok = fetcher_send(self, (parcel_t){.kind = PARCEL_FILE_PASSED, .file = survey->files[i].id}, 0);
    return ok && fetcher_send(self, (parcel_t){.kind = PARCEL_BEGUN}, 0);
}

bool fetcher_read_parquet(fetcher_t *self) {
    survey_t last = {0};
    bool ok = true;
    do {
        survey_t survey = {.patience = TIME_NEVER};
        int64_t began_at = clock_read(CLOCK_THREAD_CPUTIME_ID);
        ok = take_survey(self, &survey, &last);
        int64_t rest = time_max(GATHERING, SURVEY_REST * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began_at));
        arena_free(&last.arena);
        last = survey;
        ok = ok && (self->logbook.has_begun || begin_reading(self, &last)) &&
             fetcher_merge(self, last.files, last.count);
        if (ok && self->keeps_watch)
            ok = fetcher_wait(self, last.patience) && fetcher_rest(self, rest);
    } while (ok && self->keeps_watch);
    arena_free(&last.arena);
    return ok;
}
