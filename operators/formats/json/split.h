// Splits a JSON object into the values of wanted columns, validating all of it and converting nothing.
//
// Most producers write every record alike, so the splitter learns one's layout (layout.h). A record that does not fit
// is read member by member, with a cache from keys to columns. Neither path explains a refusal: the scanner does that.
#pragma once

#include "operators/formats/json/layout.h"
#include "operators/formats/words.h"

enum {
    JSON_LITERAL_SIZE = 32,
    JSON_MAX_KEYS = 255,
    JSON_KEY_BITS = 10,
    JSON_UNWANTED = 0, // The slot that takes what no column wants, which spares a branch.
};

typedef struct {
    char name[JSON_LITERAL_SIZE];
    uint32_t size;
    uint32_t slot;
} json_key_t;

typedef struct json_splitter json_splitter_t;

// The two paths for one instruction set. Each starts at an object's brace in padded text, and returns its end or NULL.
typedef struct {
    const char *name;
    const char *(*follow_layout)(json_splitter_t *splitter, const char *at, const char *end);
    const char *(*read_members)(json_splitter_t *splitter, const char *at, const char *end);
} json_kernel_t;

struct json_splitter {
    const json_kernel_t *kernel;
    json_layout_t layout;
    uint32_t misses;  // Records since one fitted the layout.
    uint32_t studies; // Misses that were due a study, since it was learnt afresh.
    const schema_t *schema;
    uint32_t *first_slots; // By column: the slot for its exact name, or JSON_UNWANTED. The next is for any other case.
    json_t *slots;         // The unwanted slot, then two for each wanted column. All are absent between records.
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
void json_splitter_clear(json_splitter_t *self);
// Splits an object that is on one line and did not fit the layout, and learns from it.
const char *json_split_unexpected(json_splitter_t *self, const char *at, const char *end);
// Splits a validated object, however it is laid out.
void json_split_valid(json_splitter_t *self, json_t object);
// The slot of a key that is not in the cache. It enters it if it can.
uint32_t json_splitter_admit(json_splitter_t *self, json_t key);

// While records keep missing, the layout is learnt afresh and tried only now and then.
enum { JSON_RETRY_PERIOD = 256, JSON_MISSES_BEFORE_LEARNING = 4 };
// A miss may show that a value's size is not steady. After this many, only one in each period is studied for that.
enum { JSON_FREE_STUDIES = 64 };

// Splits an object that is on one line. Returns its end, or NULL with every slot absent.
static inline const char *json_split(json_splitter_t *self, const char *at, const char *end) {
    if (self->layout.steps.size && self->misses % JSON_RETRY_PERIOD <= JSON_MISSES_BEFORE_LEARNING) {
        const char *after = self->kernel->follow_layout(self, at, end);
        if (after) {
            self->misses = 0;
            return after;
        }
        json_splitter_clear(self);
    }
    return json_split_unexpected(self, at, end);
}

// For a key of 1 to JSON_LITERAL_SIZE bytes in padded text.
static inline uint32_t json_key_hash(const char *name, size_t size) {
    size_t taken = size < 8 ? size : 8;
    uint64_t head = word_load(name) << (64 - 8 * taken), tail = word_load(name + size - taken) << (64 - 8 * taken);
    return (uint32_t)((head + (tail >> 7) + size) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - JSON_KEY_BITS));
}

static inline uint32_t json_key_next_place(uint32_t place) {
    return (place + 1) % (1 << JSON_KEY_BITS);
}
