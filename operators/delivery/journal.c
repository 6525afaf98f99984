// The file is an array of entries, and a row's slot is its number modulo their count. A seal follows them. It is never
// synced.
#include "operators/delivery/journal.h"

#include "runtime/log.h"
#include "runtime/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

static void warn(journal_t *self) {
    if (!self->has_warned)
        log_write(LOG_LEVEL_WARNING, self->sink,
                  "cannot keep its journal in the checkpoint folder (%s); after a crash, more rows will be sent twice",
                  strerror(errno));
    self->has_warned = true;
}

void journal_open(journal_t *self, const char *folder, const char *sink, uint64_t generation) {
    *self = (journal_t){.descriptor = -1, .sink = sink, .generation = generation};
    if (!folder)
        return;
    buffer_t path = {0};
    buffer_printf(&path, "%s/tocsin.sent.%016" PRIx64, folder, (uint64_t)XXH3_64bits(sink, strlen(sink)));
    self->descriptor = open(buffer_string(&path), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);
    if (self->descriptor < 0)
        warn(self);
    buffer_free(&path);
}

bool journal_seal(journal_t *self, uint64_t trusted, uint64_t fresh) {
    const off_t at = JOURNAL_SLOTS * sizeof(journal_entry_t);
    if (trusted && pread(self->descriptor, &self->seal, sizeof self->seal, at) > 0 && self->seal == trusted)
        return false;
    self->seal = fresh;
    if (self->descriptor >= 0 &&
        (ftruncate(self->descriptor, 0) != 0 || pwrite(self->descriptor, &fresh, sizeof fresh, at) < 0)) {
        warn(self);
        close(self->descriptor);
        self->descriptor = -1;
    }
    return true;
}

void journal_close(journal_t *self) {
    if (self->descriptor >= 0)
        close(self->descriptor);
    free(self->recalled);
}

static int compare_prints(const void *left, const void *right) {
    uint64_t first = *(const uint64_t *)left;
    uint64_t second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

void journal_recall(journal_t *self, int64_t head) {
    if (self->descriptor < 0)
        return;
    journal_entry_t *entries = memory_alloc(JOURNAL_SLOTS * sizeof *entries);
    ssize_t size = pread(self->descriptor, entries, JOURNAL_SLOTS * sizeof *entries, 0);
    if (size < 0)
        warn(self);
    size_t count = size > 0 ? (size_t)size / sizeof *entries : 0;
    self->recalled = memory_zalloc(count + 1, sizeof *self->recalled);
    for (size_t i = 0; i < count; i++)
        if (entries[i].print && entries[i].number >= head)
            self->recalled[self->recalled_count++] = entries[i].print;
    qsort(self->recalled, self->recalled_count, sizeof *self->recalled, compare_prints);
    free(entries);
}

static uint64_t print_alert(const journal_t *self, const letter_t *letter, bool is_firing) {
    text_t id = letter_text(letter, ALERT_ID);
    return XXH3_64bits_withSeed(id.data, id.size, self->generation + is_firing);
}

uint64_t journal_print(const journal_t *self, const letter_t *letter, int64_t number, uint64_t run) {
    if (letter->alert)
        return print_alert(self, letter, letter_is_firing(letter));
    const uint64_t parts[] = {XXH3_64bits(letter->json.data, letter->json.size), (uint64_t)number, run};
    return XXH3_64bits_withSeed(parts, sizeof parts, self->generation);
}

static bool recalls(const journal_t *self, uint64_t print) {
    return bsearch(&print, self->recalled, self->recalled_count, sizeof print, compare_prints) != NULL;
}

bool journal_knows(const journal_t *self, const parcel_t *parcel, arena_t *scratch) {
    if (self->recalled_count == 0)
        return false;
    letter_t letter = parcel_read(parcel, scratch);
    // Were the firing sent again and its resolution not, the page would stay open for ever.
    return recalls(self, parcel->print) || (letter.alert && recalls(self, print_alert(self, &letter, false)));
}

void journal_note(journal_t *self, journal_entry_t entry) {
    off_t offset = (off_t)(entry.number % JOURNAL_SLOTS * (int64_t)sizeof entry);
    if (self->descriptor >= 0 && pwrite(self->descriptor, &entry, sizeof entry, offset) < 0)
        warn(self);
}
