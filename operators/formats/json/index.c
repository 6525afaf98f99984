#include "operators/formats/json/index.h"

#include "operators/formats/json/scan.h"

// Takes the next suspect's offset from the list, with no branch.
static inline size_t next_suspect(json_suspects_t **list_p) {
    json_suspects_t *word = *list_p;
    size_t offset = word->offset + (size_t)__builtin_ctzll(word->bits);
    word->bits &= word->bits - 1;
    *list_p += !word->bits;
    return offset;
}

static void add_stop(json_index_t *self, size_t offset) {
    ((unsigned char *)self->stops)[offset / 8] |= (unsigned char)(1U << offset % 8);
}

static void check_escapes(json_index_t *self) {
    size_t escaped = SIZE_MAX;
    for (json_suspects_t *list = self->escapes, *end = list + self->escape_count; list < end;) {
        size_t offset = next_suspect(&list);
        unsigned begins = offset != escaped;
        if (begins & !json_escape_size(self->start + offset))
            add_stop(self, offset);
        escaped = offset + begins;
        ((unsigned char *)self->stops)[escaped / 8] &= (unsigned char)~(begins << escaped % 8);
    }
}

static void check_characters(json_index_t *self) {
    for (json_suspects_t *list = self->characters, *end = list + self->character_count; list < end;) {
        size_t offset = next_suspect(&list), size;
        do {
            offset += size = character_size(self->start + offset);
        } while (size && (signed char)self->start[offset] < 0);
        if (!size)
            add_stop(self, offset);
    }
}

// What follows the text may be padding, and a run that began there could lead out of it.
static void forget_beyond(json_suspects_t *list, size_t *count_p, size_t size) {
    json_suspects_t *last = *count_p ? &list[*count_p - 1] : NULL;
    if (!last || size - last->offset >= 64)
        return;
    last->bits &= (UINT64_C(1) << (size - last->offset)) - 1;
    *count_p -= !last->bits;
}

void json_index_check(json_index_t *self, size_t size) {
    forget_beyond(self->escapes, &self->escape_count, size);
    forget_beyond(self->characters, &self->character_count, size);
    check_escapes(self);
    check_characters(self);
}
