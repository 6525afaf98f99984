// Each page names the one before it, and the key's entry names the last. So the entry stays small however many pages
// there are, and a split or a drop rewrites no neighbour. The list of slots is built from those links on first use.
#include "operators/over/history.h"

#include "operators/over/recast.h"
#include "runtime/memory.h"

#include <stdlib.h>

typedef struct {
    const track_t *track;
    int64_t previous; // An id. The first page's is of no use.
    chunk_t chunk;
} page_t;

typedef struct {
    int64_t end; // The position after its last cell.
    int64_t last_time;
    int64_t id;
    uint64_t turn; // In which `page` was found.
    const page_t *page;
} slot_t;

typedef struct spine {
    int64_t first_number;
    int64_t start; // The position of the first page's first cell, which may have been dropped.
    int64_t last_id, next_id;
    size_t count;
    slot_t *slots; // Within `block`. NULL until the history is opened.
    slot_t *block;
    size_t capacity;
    int64_t fingers[]; // Chunk numbers.
} spine_t;

static spine_t *spine_new(const track_t *track) {
    return memory_zalloc(1, sizeof(spine_t) + (FINGER_MEASURES + 2 * track->measure_count) * sizeof(int64_t));
}

static void spine_destroy(spine_t **self_p) {
    if (*self_p)
        free((*self_p)->block);
    free(*self_p);
    *self_p = NULL;
}

static slot_t *spine_insert(spine_t *self, size_t index) {
    if (!self->slots || self->slots + self->count == self->block + self->capacity) {
        if (self->slots)
            memmove(self->block, self->slots, self->count * sizeof(slot_t));
        if (self->capacity <= 2 * self->count || self->capacity > 8 * self->count) {
            self->capacity = 3 * self->count + 2;
            self->block = memory_resize(self->block, self->capacity, sizeof(slot_t));
        }
        self->slots = self->block;
    }
    memmove(&self->slots[index + 1], &self->slots[index], (self->count - index) * sizeof(slot_t));
    self->count++;
    return &self->slots[index];
}

static int64_t spine_start_of(const spine_t *self, size_t index) {
    return index ? self->slots[index - 1].end : self->start;
}

static inline bool slot_is_before(const slot_t *self, bool by_time, int64_t target) {
    return by_time ? self->last_time < target : self->end <= target;
}

// The index of the first slot that is not wholly before a time or position; `count` stands for the tail.
static inline size_t spine_find(spine_t *self, bool by_time, int64_t target, size_t finger) {
    size_t from = 0;
    size_t to = self->count;
    size_t guess = (size_t)(self->fingers[finger] - self->first_number);
    guess = guess <= to ? guess : 0;
    if (guess && !slot_is_before(&self->slots[guess - 1], by_time, target))
        to = guess - 1;
    else
        from = guess;
    for (size_t step = 0; from < to; step++) {
        size_t probe = step < 2 ? from : (from + to) / 2;
        if (slot_is_before(&self->slots[probe], by_time, target))
            from = probe + 1;
        else
            to = probe;
    }
    self->fingers[finger] = self->first_number + (int64_t)from;
    return from;
}

static state_key_t page_key(const trail_t *self, int64_t id) {
    buffer_t *key = &self->shelf->page_key;
    key->size = 0;
    buffer_append_text(key, self->shelf->key);
    pack_integer(key, recast_track_id(&self->shelf->editions, self->track));
    pack_integer(key, id);
    return (state_key_t){buffer_text(key), self->shelf->key.size};
}

// A page that was there when the history was opened cannot be read back. That has stopped the job and silenced the
// operator, so NULLs will do for the rest of this row.
static const page_t *stand_in(const trail_t *self, const slot_t *slot) {
    const spine_t *spine = self->history->spine;
    size_t width = self->shelf->layout->input->field_count;
    value_t *row = memory_resize(NULL, width, sizeof *row);
    for (size_t i = 0; i < width; i++)
        row[i] = VALUE_NULL;
    page_t *page = state_touch(self->shelf->pages, page_key(self, slot->id), NULL);
    page->track = self->track;
    while (page->chunk.count < slot->end - spine_start_of(spine, (size_t)(slot - spine->slots)))
        chunk_insert(&page->chunk, self->track, page->chunk.count, slot->last_time, row, &self->shelf->spare);
    free(row);
    return page;
}

static const page_t *page_of(const trail_t *self, slot_t *slot) {
    if (slot->turn != self->shelf->turn) {
        slot->page = state_find(self->shelf->pages, page_key(self, slot->id));
        slot->turn = self->shelf->turn;
        if (!slot->page)
            slot->page = stand_in(self, slot);
    }
    return slot->page;
}

static int64_t last_time_of(const chunk_t *chunk, const track_t *track) {
    return chunk_cell(chunk, track, chunk->count - 1)->time;
}

static bool list_pages(const trail_t *self, spine_t *spine) {
    int64_t id = spine->last_id;
    int64_t end = self->history->end - self->history->tail.count;
    for (size_t i = spine->count; i-- > 0;) {
        const page_t *page = state_find(self->shelf->pages, page_key(self, id));
        if (!page || page->track != self->track)
            return false;
        spine->block[i] = (slot_t){.end = end, .last_time = last_time_of(&page->chunk, self->track), .id = id};
        end -= page->chunk.count;
        id = page->previous;
    }
    spine->start = end;
    return end <= self->history->begin && self->history->begin < spine->block[0].end;
}

bool history_open(const trail_t *self) {
    spine_t *spine = self->history->spine;
    if (!spine || spine->slots)
        return true;
    if (spine->count > state_count(self->shelf->pages))
        return false;
    spine->capacity = spine->count;
    spine->block = memory_resize(spine->block, spine->capacity, sizeof(slot_t));
    spine->slots = list_pages(self, spine) ? spine->block : NULL;
    return spine->slots != NULL;
}

int64_t history_first_number(const trail_t *self) {
    return self->history->spine ? self->history->spine->first_number : 0;
}

int64_t history_last_number(const trail_t *self) {
    const spine_t *spine = self->history->spine;
    return spine ? spine->first_number + (int64_t)spine->count : 0;
}

const chunk_t *history_chunk(const trail_t *self, int64_t number) {
    spine_t *spine = self->history->spine;
    if (!spine || number == history_last_number(self))
        return &self->history->tail;
    return &page_of(self, &spine->slots[number - spine->first_number])->chunk;
}

int64_t history_search(const trail_t *self, int64_t time, size_t finger) {
    const history_t *history = self->history;
    spine_t *spine = history->spine;
    if (!spine)
        return history->begin + (int64_t)chunk_search(&history->tail, self->track, 0, time);
    size_t index = spine_find(spine, true, time, finger);
    int64_t start = spine_start_of(spine, index);
    const chunk_t *chunk = history_chunk(self, spine->first_number + (int64_t)index);
    return start + (int64_t)chunk_search(chunk, self->track, index ? 0 : (size_t)(history->begin - start), time);
}

place_t history_locate(const trail_t *self, int64_t position, size_t finger) {
    spine_t *spine = self->history->spine;
    if (!spine)
        return (place_t){0, (size_t)(position - self->history->begin)};
    size_t index = spine_find(spine, false, position, finger);
    return (place_t){spine->first_number + (int64_t)index, (size_t)(position - spine_start_of(spine, index))};
}

const cell_t *history_cell(const trail_t *self, int64_t position, size_t finger) {
    place_t place = history_locate(self, position, finger);
    return chunk_cell(history_chunk(self, place.number), self->track, place.offset);
}

// NULL for the tail.
static page_t *change_page(const trail_t *self, int64_t number) {
    spine_t *spine = self->history->spine;
    if (!spine || number == history_last_number(self))
        return NULL;
    return state_change(self->shelf->pages, page_of(self, &spine->slots[number - spine->first_number]));
}

static chunk_t *change_chunk(const trail_t *self, int64_t number) {
    page_t *page = change_page(self, number);
    return page ? &page->chunk : &self->history->tail;
}

cell_t *history_change(const trail_t *self, place_t place) {
    return chunk_cell(change_chunk(self, place.number), self->track, place.offset);
}

// Moves the first `count` cells of a chunk to a new page, which takes its number.
static void split(const trail_t *self, int64_t number, size_t count) {
    history_t *history = self->history;
    page_t *later = change_page(self, number);
    if (!history->spine) {
        history->spine = spine_new(self->track);
        history->spine->start = history->begin;
    }
    spine_t *spine = history->spine;
    int64_t id = spine->next_id++;
    int64_t *link = later ? &later->previous : &spine->last_id;
    page_t *page = state_touch(self->shelf->pages, page_key(self, id), NULL);
    page->track = self->track;
    page->previous = *link;
    *link = id;
    chunk_split(later ? &later->chunk : &history->tail, self->track, count, &page->chunk);
    size_t index = (size_t)(number - spine->first_number);
    int64_t end = spine_start_of(spine, index) + (int64_t)count;
    *spine_insert(spine, index) = (slot_t){.end = end, .last_time = last_time_of(&page->chunk, self->track), .id = id};
}

history_change_t history_insert(const trail_t *self, int64_t position, int64_t time, const value_t *row) {
    history_t *history = self->history;
    place_t place = history_locate(self, position, FINGER_ROW);
    history_change_t change = {.place = place};
    chunk_t *chunk = change_chunk(self, place.number);
    spine_t *spine = history->spine;
    if (spine && place.number == spine->first_number && spine->start < history->begin) {
        size_t dropped = (size_t)(history->begin - spine->start);
        chunk_drop_first(chunk, self->track, dropped);
        spine->start = history->begin;
        place.offset -= dropped;
        change.place.offset = 0;
    }
    if (chunk->count == CHUNK_CELLS) {
        size_t moved = place.offset == CHUNK_CELLS ? CHUNK_CELLS : CHUNK_CELLS / 2;
        split(self, place.number, moved);
        change = (history_change_t){.place.number = place.number, .has_split = true};
        if (place.offset >= moved)
            place = (place_t){place.number + 1, place.offset - moved};
        chunk = change_chunk(self, place.number);
        spine = history->spine;
    }
    // Only the tail grows at its end, so every page keeps its last time.
    chunk_insert(chunk, self->track, place.offset, time, row, &self->shelf->spare);
    history->end++;
    if (spine)
        for (size_t i = (size_t)(place.number - spine->first_number); i < spine->count; i++)
            spine->slots[i].end++;
    return change;
}

void history_drop(const trail_t *self, int64_t position) {
    history_t *history = self->history;
    spine_t *spine = history->spine;
    history->begin = position;
    for (; spine && spine->count && spine->slots->end <= position; spine->slots++, spine->count--) {
        state_remove(self->shelf->pages, page_of(self, spine->slots));
        spine->start = spine->slots->end;
        spine->first_number++;
    }
    if (spine && spine->count)
        return;
    if (spine)
        spine_destroy(&history->spine);
    chunk_drop_first(&history->tail, self->track, history->tail.count - (size_t)(history->end - position));
}

void history_save(const history_t *self, const track_t *track, buffer_t *out) {
    pack_integer(out, self->begin);
    chunk_save(&self->tail, track, out);
    pack_integer(out, self->spine ? (int64_t)self->spine->count : 0);
    if (self->spine) {
        pack_integer(out, self->end);
        pack_integer(out, self->spine->first_number);
        pack_integer(out, self->spine->last_id);
        pack_integer(out, self->spine->next_id);
    }
}

// Small enough that counting on from it cannot overflow.
static int64_t unpack_counter(unpacker_t *in) {
    int64_t counter = unpack_integer(in);
    in->failed |= counter < 0 || counter > INT64_MAX / 4;
    return in->failed ? 0 : counter;
}

void history_load(history_t *self, const track_t *track, unpacker_t *in, arena_t *scratch) {
    self->begin = unpack_counter(in);
    chunk_load(&self->tail, track, in, scratch);
    self->end = self->begin + self->tail.count;
    size_t count = (size_t)unpack_counter(in);
    if (count == 0)
        return;
    self->end = unpack_counter(in);
    self->spine = spine_new(track);
    self->spine->count = count;
    self->spine->first_number = unpack_counter(in);
    self->spine->last_id = unpack_counter(in);
    self->spine->next_id = unpack_counter(in);
}

size_t history_weigh(const history_t *self, const track_t *track) {
    return chunk_weigh(&self->tail, track) +
           (self->spine ? memory_weight(self->spine) + memory_weight(self->spine->block) : 0);
}

void history_free(history_t *self, const track_t *track) {
    chunk_free(&self->tail, track);
    spine_destroy(&self->spine);
}

static void save_page(void *owner, const void *entry, buffer_t *out) {
    const page_t *page = entry;
    editions_stamp(&((const shelf_t *)owner)->editions, out);
    pack_integer(out, (int64_t)page->track->index);
    pack_integer(out, page->previous);
    chunk_save(&page->chunk, page->track, out);
}

static void load_current_page(shelf_t *shelf, page_t *page, unpacker_t *in) {
    size_t index = (size_t)unpack_counter(in);
    page->previous = unpack_counter(in);
    if (index < shelf->layout->track_count) {
        page->track = &shelf->layout->tracks[index];
        chunk_load(&page->chunk, page->track, in, &shelf->scratch);
    }
    in->failed |= page->chunk.count == 0;
}

// A page whose track is gone is left with none.
static void load_page(void *owner, void *entry, unpacker_t *in) {
    shelf_t *shelf = owner;
    const edition_t *earlier = editions_read_stamp(&shelf->editions, in);
    if (!earlier) {
        load_current_page(shelf, entry, in);
        return;
    }
    unpacker_t recast = recast_page(&shelf->editions, earlier, in);
    if (recast.rest.size)
        load_current_page(shelf, entry, &recast);
    in->failed |= recast.failed || recast.rest.size;
}

static void remove_if_stray(void *pages, const void *entry) {
    if (!((const page_t *)entry)->track)
        state_remove(pages, entry);
}

void history_sweep(shelf_t *shelf) {
    state_each(shelf->pages, remove_if_stray, shelf->pages);
}

static void release_page(void *owner, void *entry) {
    (void)owner;
    page_t *page = entry;
    if (page->track)
        chunk_free(&page->chunk, page->track);
}

static size_t weigh_page(void *owner, const void *entry) {
    (void)owner;
    const page_t *page = entry;
    return page->track ? chunk_weigh(&page->chunk, page->track) : 0;
}

const state_class_t history_page_class = {
    .save = save_page, .load = load_page, .release = release_page, .spills = true, .weigh = weigh_page};
const size_t history_page_size = sizeof(page_t);
