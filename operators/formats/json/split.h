// Splits a JSON object into the values of wanted columns, validating all of it and converting nothing.
//
// Most producers write a few kinds of record, each always alike, so the splitter learns their layouts (layout.h). A
// record that fits none is read member by member, with a cache from keys to columns. Neither path explains a refusal:
// the scanner does that.
//
// Values go to `slot_count` slots, which are absent beforehand: the unwanted slot, then two for each wanted column, for
// its exact name and for its name in any other case.
#pragma once

#include "operators/formats/format.h"
#include "operators/formats/json/index.h"
#include "operators/formats/json/layout.h"
#include "operators/formats/words.h"

enum { JSON_LONGEST_KEY = 30, JSON_MAX_KEYS = 255, JSON_KEY_BITS = 10, JSON_MAX_LAYOUTS = 4, JSON_MAX_STRANGERS = 8 };

typedef struct {
    char name[JSON_LONGEST_KEY + 2]; // With its closing quote and a colon.
    uint32_t mask;                   // A bit for each of those bytes.
    uint32_t slot;
} json_key_t;

typedef struct json_splitter json_splitter_t;

// The code for one instruction set. Its text is padded.
typedef struct {
    const char *name;
    // Splits an object that is on one line, from its brace. Returns its end, or NULL with every slot absent.
    const char *(*split)(json_splitter_t *splitter, const char *at, const char *end, json_t *slots);
    // Finds the lines, and splits each into its own slots. Sets `count`, `ends`, and as `rows` those that are one
    // object.
    void (*split_lines)(json_splitter_t *splitter, line_batch_t *lines, json_t *slots);
} json_kernel_t;

struct json_splitter {
    const json_kernel_t *kernel;
    json_layout_t layouts[JSON_MAX_LAYOUTS]; // Those that fit most often come first.
    size_t layout_count;
    uint32_t misses;                        // Records since one fitted a layout.
    uint32_t study_debt;                    // Each study adds to it, and each miss pays a little off.
    uint64_t strangers[JSON_MAX_STRANGERS]; // The outlines of the last records that were studied and not learnt.
    size_t stranger_count;
    json_index_t *index; // Once there has been a batch of lines that fit no layout.
    size_t line_size;    // The mean in the last batch.
    const schema_t *schema;
    uint32_t *first_slots; // By column: the slot for its exact name, or JSON_UNWANTED.
    size_t slot_count;
    arena_t scratch;
    size_t key_count;
    uint8_t key_index[1 << JSON_KEY_BITS]; // By hash: a place in `keys`, whose first is never used.
    json_key_t keys[JSON_MAX_KEYS + 1];
};

extern const json_kernel_t json_scalar_kernel, json_sse2_kernel, json_avx2_kernel, json_neon_kernel;

// The kernels that this processor can run, the fastest first and the scalar one last. Ends with NULL.
const json_kernel_t *const *json_kernels(void);

void json_splitter_init(json_splitter_t *self, const json_kernel_t *kernel, const schema_t *schema, const bool *wanted);
void json_splitter_free(json_splitter_t *self);
// Splits a validated object, however it is laid out.
void json_split_valid(json_splitter_t *self, json_t object, json_t *slots);

// The rest is for the kernels.

// The slot of a key, which it enters in the cache if it can.
uint32_t json_splitter_admit(json_splitter_t *self, json_t key);
// Notes that a layout other than the first has fitted.
void json_splitter_promote(json_splitter_t *self, size_t layout);
// Makes `index`, and returns the bytes that it should cover: whole lines, about a batch of them. 0 if there are none.
size_t json_splitter_prepare_index(json_splitter_t *self, text_t input);
// Learns from a valid object that fitted no layout.
void json_splitter_study(json_splitter_t *self, json_t object);

static inline void json_splitter_clear(const json_splitter_t *self, json_t *slots) {
    memset(slots, 0, self->slot_count * sizeof *slots);
}

// A study costs as much as dozens of records, so after the first few only one miss in each period gets one.
enum { JSON_STUDY_PERIOD = 1024, JSON_FREE_STUDIES = 128, JSON_MISSES_TOLERATED = 16 };

static inline bool json_splitter_may_study(const json_splitter_t *self) {
    return self->study_debt < JSON_FREE_STUDIES * JSON_STUDY_PERIOD;
}

// While records keep missing, the layouts are tried only now and then.
static inline bool json_splitter_has_hope(const json_splitter_t *self) {
    return self->misses < JSON_MISSES_TOLERATED || self->misses % JSON_MISSES_TOLERATED == 0 ||
           json_splitter_may_study(self);
}

static inline void json_splitter_note_miss(json_splitter_t *self, json_t object) {
    self->misses++;
    if (json_splitter_may_study(self))
        json_splitter_study(self, object);
    else
        self->study_debt--;
}

// For a key of 1 to JSON_LONGEST_KEY bytes, in its quotes in padded text.
static inline uint32_t json_key_hash(const char *name, size_t size) {
    static const uint64_t ones_then_zeros[5] = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    uint64_t head = word_load(name) & word_load((const char *)ones_then_zeros + 32 - size);
    uint16_t tail;
    memcpy(&tail, name + size - 2, sizeof tail);
    return (uint32_t)((head + ((uint64_t)tail << 20) + size) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - JSON_KEY_BITS));
}

static inline uint32_t json_key_next_place(uint32_t place) {
    return (place + 1) % (1 << JSON_KEY_BITS);
}
