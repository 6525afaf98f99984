// Matches a source's tails with the files on the disk. See roster.h.
#include "operators/sources/file.h"
#include "operators/sources/follow/names.h"
#include "operators/sources/follow/roster.h"
#include "runtime/memory.h"
#include "runtime/state/savepoint.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

// A copy can be this much older than the last write that was seen in the original.
#define COPY_SLACK MINUTE

enum { UNSETTLED_LIMIT = 8 }; // In a folder that never rests, a review has to count some time.

typedef struct {
    roster_t *roster;
    survey_t survey;
    bool is_first;  // Of the first run.
    bool must_wait; // For a copy that may be all there is of a file, so `reviewed_at` stays.
} review_t;

static int open_sighting(review_t *self, const sighting_t *file) {
    int descriptor = tail_open_file(file->path, &file->facts);
    if (descriptor < 0 && errno == ENOENT)
        self->roster->review_at = TIME_MIN;
    else if (descriptor < 0)
        roster_report_trouble(self->roster, "cannot read %s: %s", file->path, strerror(errno));
    return descriptor;
}

static void place(tail_t *tail, sighting_t *file) {
    bool is_unchanged = tail->facts.inode == file->facts.inode && tail->facts.size == file->facts.size &&
                        tail->facts.modified_at == file->facts.modified_at;
    file->is_taken = tail->is_placed = true;
    tail->is_lost = false;
    tail->is_settled &= is_unchanged;
    tail->has_news |= !tail->is_settled;
    tail->facts = file->facts;
    tail_set_string(&tail->path, file->path);
    if (file->label && !name_is_rotated(file->path, tail->name)) {
        tail_set_string(&tail->name, file->path);
        tail_set_string(&tail->label, file->label);
    }
    if (file->label)
        tail->state = TAIL_FOLLOWED;
    else if (tail->state != TAIL_GONE || !tail->is_settled)
        tail->state = TAIL_LEAVING;
}

// An inode cannot be reused while it is open. A stored tail has no device, as that can change when the machine
// restarts.
static bool is_same_file(const tail_t *tail, const file_facts_t *facts) {
    const file_facts_t *own = &tail->facts;
    return (!own->device || own->device == facts->device) &&
           (tail->stream || !own->born_at || !facts->born_at || own->born_at == facts->born_at);
}

// One that cannot be opened gets the benefit of the doubt: it is checked again before it is read.
static bool is_intact(review_t *self, const tail_t *tail, const sighting_t *file) {
    if (file && tail->is_settled && !tail->is_lost && file->facts.size == tail->facts.size &&
        file->facts.modified_at == tail->facts.modified_at)
        return true;
    if (file && !tail->print.length && file->facts.size < tail->facts.size)
        return false;
    int descriptor = tail->stream ? tail->content.raw.descriptor : file ? open_sighting(self, file) : -1;
    if (descriptor < 0)
        return true;
    likeness_t likeness = tail_compare(tail, descriptor);
    if (!tail->stream)
        close(descriptor);
    return likeness != LIKENESS_NONE && (likeness != LIKENESS_SHORT || tail->is_in_copy);
}

static sighting_t *find_inode(const review_t *self, const tail_t *tail) {
    const sighting_t *end = self->survey.files + self->survey.count;
    sighting_t *file = survey_lookup(&self->survey, tail->facts.inode);
    for (; file && file < end && file->facts.inode == tail->facts.inode; file++)
        if (!file->is_taken && is_same_file(tail, &file->facts))
            return file;
    return NULL;
}

static void place_by_inode(review_t *self, tail_t *tail) {
    tail_note(tail);
    tail->is_placed = false;
    sighting_t *file = self->survey.count ? find_inode(self, tail) : NULL;
    if ((!file && !tail->stream) || !is_intact(self, tail, file)) {
        tail->is_lost = tail->state != TAIL_GONE;
        return;
    }
    // Only what came after the last whole record has changed.
    if (tail->is_lost && tail->stream) {
        stream_break_off(tail->stream, "the file was truncated");
        roster_close(self->roster, tail);
    }
    if (file)
        place(tail, file);
    else if (tail->stream)
        tail->state = TAIL_LEAVING;
}

static bool is_kin(const sighting_t *file, const tail_t *tail) {
    return name_is_rotated(file->path, tail->name) || name_is_rotated(file->path, tail->path);
}

// Zero if it cannot be the tail's text. Generations can start alike, so one that is recent enough counts for more.
static int rate_copy(review_t *self, const tail_t *tail, const sighting_t *file) {
    bool is_recent = file->facts.modified_at >= tail->facts.modified_at;
    if (file->is_taken || file->facts.modified_at < time_add(tail->facts.modified_at, -COPY_SLACK) ||
        !is_kin(file, tail))
        return 0;
    int descriptor = open_sighting(self, file);
    if (descriptor < 0)
        return 0;
    likeness_t likeness = tail_compare(tail, descriptor);
    close(descriptor);
    if (likeness == LIKENESS_NONE || (likeness == LIKENESS_SHORT && tail->state == TAIL_GONE))
        return 0;
    // Compression may still be under way, and then the plain file is there too.
    return (int)likeness + (is_recent ? LIKENESS_FULL : 0) + (name_is_gzip(file->path) ? 0 : 2 * LIKENESS_FULL);
}

static bool is_older(const sighting_t *left, const sighting_t *right) {
    return left->facts.modified_at != right->facts.modified_at ? left->facts.modified_at < right->facts.modified_at
                                                               : name_compare_ages(left->path, right->path) < 0;
}

static void place_by_text(review_t *self, tail_t *tail, sighting_t **files, size_t count) {
    sighting_t *best = NULL;
    int best_rating = 0;
    for (size_t index = 0; index < count; index++) {
        int rating = rate_copy(self, tail, files[index]);
        if (rating > best_rating || (best && rating == best_rating && is_older(files[index], best))) {
            best = files[index];
            best_rating = rating;
        }
    }
    if (!best)
        return;
    roster_close(self->roster, tail);
    tail->is_settled = false;
    tail->is_in_copy = true;
    place(tail, best);
    // Rotation may be about to compress it, or to delete it.
    roster_open(self->roster, tail);
}

// A tail that has read nothing cannot tell its text from any other, so whatever may hold it is judged as a new file.
static bool expect_copies(review_t *self, const tail_t *tail) {
    bool has_any = false;
    for (size_t index = 0; index < self->survey.count; index++) {
        sighting_t *file = &self->survey.files[index];
        if (file->facts.modified_at >= tail->facts.modified_at && is_kin(file, tail))
            has_any = file->is_expected = true;
    }
    return has_any;
}

static void give_up(review_t *self, tail_t *tail) {
    roster_t *roster = self->roster;
    bool was_watched = roster->has_reviewed && !tail->stream && !tail->has_news && tail->is_settled;
    bool was_complete = tail->is_finished && tail->is_settled;
    if (!was_watched && !was_complete && (tail->print.length || (tail->facts.size && !expect_copies(self, tail))))
        roster_report_gap(roster, tail,
                          tail->stream           ? "was truncated or rewritten"
                          : roster->has_reviewed ? "was deleted or replaced before it had been read"
                                                 : "was deleted or replaced while the job was stopped");
    tail->state = TAIL_GONE;
    tail->is_lost = false;
    roster_finish(roster, tail);
    tail_rewind(tail);
}

// The original may be truncated at any moment, so it has to be intact after it has been found to differ.
static bool may_be_copy_of(review_t *self, tail_t *tail, int copy) {
    int original = tail->stream ? tail->content.raw.descriptor : tail_open_file(tail->path, &tail->facts);
    if (original < 0)
        return errno == ENOENT;
    bool is_copy = tail_is_copy(copy, original);
    likeness_t likeness = is_copy || tail->is_in_copy ? LIKENESS_FULL : tail_compare(tail, original);
    if (!tail->stream)
        close(original);
    if (likeness == LIKENESS_NONE || likeness == LIKENESS_SHORT) {
        self->roster->review_at = TIME_MIN;
        return true;
    }
    self->must_wait |= is_copy && !tail->print.length && tail->facts.size;
    return is_copy;
}

static bool may_be_copy(review_t *self, const sighting_t *file) {
    roster_t *roster = self->roster;
    int descriptor = -1;
    bool is_copy = false;
    for (size_t index = 0; index < roster->count && !is_copy; index++) {
        tail_t *tail = roster->tails[index];
        if (tail->state == TAIL_GONE || !is_kin(file, tail))
            continue;
        if (descriptor < 0)
            descriptor = open_sighting(self, file);
        is_copy = descriptor < 0 || may_be_copy_of(self, tail, descriptor);
    }
    if (descriptor >= 0)
        close(descriptor);
    return is_copy;
}

static void adopt(review_t *self, sighting_t *file, const char *name, const char *label) {
    roster_t *roster = self->roster;
    if (roster->present >= ROSTER_FILE_LIMIT) {
        roster_report_trouble(roster, "%s is not read, as %d files are followed already", file->path,
                              ROSTER_FILE_LIMIT);
        return;
    }
    if (file->label)
        watcher_add(&roster->watcher, file->path, WATCH_WRITES, NULL);
    if (may_be_copy(self, file))
        return;
    tail_t *tail = tail_new(name, label);
    roster_add(roster, tail);
    roster->present++;
    place(tail, file);
    int descriptor = self->is_first && roster->starts_at_end ? open_sighting(self, file) : -1;
    if (descriptor >= 0) {
        tail_skip_to_end(tail, roster->source, descriptor);
        tail->has_news = !tail->is_settled;
        close(descriptor);
    }
    if (tail->has_news && (roster->open_count < ROSTER_OPEN_LIMIT || !file->label))
        roster_open(roster, tail);
}

static bool is_being_compressed(review_t *self, const sighting_t *file) {
    text_t original = {file->path, strlen(file->path) - strlen(".gz")};
    return name_is_gzip(file->path) && access(arena_string(&self->survey.arena, original), F_OK) == 0;
}

static bool is_fresh(const review_t *self, const sighting_t *file) {
    int64_t since = self->roster->reviewed_at;
    if (file->is_expected)
        return true;
    return !self->is_first && file->facts.modified_at >= since &&
           (!file->facts.born_at || file->facts.born_at >= since);
}

// app-2.log may well be another log than app.log, unless this tail has been seen to get such a name.
static bool is_generation_of(const sighting_t *file, const tail_t *tail) {
    return name_is_suffixed(file->path, tail->name) ||
           (name_is_rotated(file->path, tail->name) && name_is_rotated(tail->path, tail->name) &&
            !name_is_suffixed(tail->path, tail->name));
}

static void adopt_if_generation(review_t *self, sighting_t *file) {
    if (!is_fresh(self, file) || is_being_compressed(self, file))
        return;
    for (size_t index = 0; index < self->roster->count; index++) {
        const tail_t *tail = self->roster->tails[index];
        if (is_generation_of(file, tail)) {
            adopt(self, file, tail->name, tail->label);
            return;
        }
    }
}

// Originals have shorter names than their copies, and so come first.
static int compare_unclaimed(const void *left_p, const void *right_p) {
    const sighting_t *left = *(sighting_t *const *)left_p, *right = *(sighting_t *const *)right_p;
    size_t left_size = strlen(left->path), right_size = strlen(right->path);
    if (!left->label != !right->label)
        return left->label ? -1 : 1;
    return left_size != right_size ? (left_size < right_size ? -1 : 1) : strcmp(left->path, right->path);
}

static sighting_t **list_unclaimed(review_t *self, bool only_new, size_t *count_p) {
    survey_t *survey = &self->survey;
    sighting_t **files = ARENA_NEW(&survey->arena, sighting_t *, survey->count + 1);
    size_t count = 0;
    for (size_t index = 0; index < survey->count; index++) {
        sighting_t *file = &survey->files[index];
        if (!file->is_taken && (!only_new || file->label || is_fresh(self, file)))
            files[count++] = file;
    }
    qsort(files, count, sizeof *files, compare_unclaimed);
    *count_p = count;
    return files;
}

static const char *folder_of(survey_t *survey, const char *path) {
    size_t size = (size_t)(strrchr(path, '/') - path);
    return arena_string(&survey->arena, (text_t){path, size ? size : 1});
}

static void take_survey(review_t *self) {
    roster_t *roster = self->roster;
    survey_t *survey = &self->survey;
    for (size_t index = 0; index < roster->present; index++)
        survey->is_wary |= roster->tails[index]->state == TAIL_LEAVING;
    watcher_begin(&roster->watcher);
    survey_find(survey, roster->path);
    if (!survey->count && !roster->has_reviewed && !roster->unsettled)
        log_write(LOG_LEVEL_WARNING, roster->source->name, "there is no file at %s yet; waiting for one", roster->path);
    const char **folders = ARENA_NEW(&survey->arena, const char *, survey->count + roster->count + 1);
    size_t count = 0;
    for (; count < survey->count; count++)
        folders[count] = folder_of(survey, survey->files[count].path);
    for (size_t index = 0; index < roster->count; index++)
        if (roster->tails[index]->state != TAIL_GONE)
            folders[count++] = folder_of(survey, roster->tails[index]->name);
    survey_add_neighbours(survey, folders, count);
}

// Whether names have stood still since the survey began, so that what it lacks is really not there.
static bool is_settled(roster_t *roster) {
    if (watcher_read(&roster->watcher))
        roster->review_at = TIME_MIN;
    return roster->review_at != TIME_MIN || roster->unsettled >= UNSETTLED_LIMIT;
}

static const char *last_part(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

// After a move the file is a copy: it has the same name and text, but another inode, and perhaps another folder.
static bool place_moved(review_t *self, tail_t *tail) {
    for (size_t index = 0; index < self->survey.count && tail->print.length && tail->state != TAIL_GONE; index++) {
        sighting_t *file = &self->survey.files[index];
        if (file->is_taken || !file->label || strcmp(last_part(file->path), last_part(tail->path)) != 0)
            continue;
        int descriptor = open_sighting(self, file);
        if (descriptor < 0)
            continue;
        bool is_copy = tail_compare(tail, descriptor) == LIKENESS_FULL;
        close(descriptor);
        if (is_copy) {
            place(tail, file);
            return true;
        }
    }
    return false;
}

// False if a tail is still lost, and may yet be found.
static bool place_tails(review_t *self) {
    roster_t *roster = self->roster;
    bool has_lost = false;
    bool may_have_moved = !roster->has_reviewed && savepoint_is_origin_of(context_host(roster->source->ctx)->store);
    for (size_t index = 0; index < roster->count; index++) {
        tail_t *tail = roster->tails[index];
        const sighting_t *same = may_have_moved && self->survey.count ? find_inode(self, tail) : NULL;
        if (!may_have_moved || (same && same->label) || !place_moved(self, tail))
            place_by_inode(self, tail);
        has_lost |= roster->tails[index]->is_lost;
    }
    size_t count = 0, placed = 0;
    sighting_t **files = has_lost ? list_unclaimed(self, false, &count) : NULL;
    for (size_t index = 0; has_lost && index < roster->count; index++) {
        tail_t *tail = roster->tails[index];
        if (tail->is_lost && tail->print.length)
            place_by_text(self, tail, files, count);
        if (tail->is_lost && !is_settled(roster))
            return false;
        if (tail->is_lost)
            give_up(self, tail);
        placed += tail->is_placed;
    }
    if (has_lost && !placed && !roster->has_reviewed)
        file_source_warn_of_old_time(roster->source);
    return true;
}

static void adopt_files(review_t *self) {
    roster_t *roster = self->roster;
    size_t count = 0;
    sighting_t **files = list_unclaimed(self, true, &count);
    roster->present = 0;
    for (size_t index = 0; index < roster->count; index++) {
        tail_t *tail = roster->tails[index];
        if (tail->state == TAIL_GONE && !tail->is_placed && tail->print.length)
            place_by_text(self, tail, files, count);
        roster->present += tail->state != TAIL_GONE;
    }
    for (size_t index = 0; index < count; index++) {
        sighting_t *file = files[index];
        if (!file->is_taken && file->label)
            adopt(self, file, file->path, file->label);
        else if (!file->is_taken)
            adopt_if_generation(self, file);
    }
}

void roster_review(roster_t *self) {
    review_t review = {.roster = self, .survey.watcher = &self->watcher, .is_first = self->reviewed_at == TIME_MIN};
    // Files are stamped by the coarse clock. On a first run, what was written a moment ago is still history.
    int64_t began_at = clock_read(review.is_first ? CLOCK_REALTIME : CLOCK_REALTIME_COARSE);
    self->review_at = TIME_NEVER;
    vitals_set(self->source->vitals, VITAL_DISCONNECTED, 0);
    take_survey(&review);
    bool is_whole = place_tails(&review);
    if (is_whole)
        adopt_files(&review);
    roster_arrange(self);
    if (review.survey.problem.code != TOCSIN_OK)
        roster_report_trouble(self, "%s", review.survey.problem.message);
    if (self->watcher.refusal)
        roster_report_trouble(self, "cannot watch all of %s: %s", self->path,
                              self->watcher.refusal == ENOSPC
                                  ? "too many watches (see the sysctl fs.inotify.max_user_watches)"
                                  : strerror(self->watcher.refusal));
    if (review.must_wait)
        self->review_at = time_min(self->review_at, self->source->now + SECOND);
    bool has_settled = is_whole && is_settled(self);
    self->unsettled = has_settled ? 0 : self->unsettled + 1;
    // After trouble, a generation that could not be opened has to count as new next time too.
    if (review.is_first || (has_settled && (self->review_at == TIME_NEVER || self->review_at == TIME_MIN)))
        self->reviewed_at = time_max(self->reviewed_at, began_at);
    self->has_reviewed |= is_whole;
    arena_free(&review.survey.arena);
}
