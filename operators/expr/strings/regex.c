// PCRE2's match limit counts afresh at each starting position, so it does not bound a search of a long subject. So a
// pattern is compiled twice. The plain form takes short subjects under a tight limit. The metered form takes long
// ones, and those that passed the limit; it calls back at every step, which charges the work to one allowance.
#include "operators/expr/strings/regex.h"

#include "operators/expr/strings/kit.h"
#include "operators/expr/strings/regex_syntax.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { LONGEST_UNMETERED = 4096, PLAIN_MATCH_LIMIT = 100000, METERED_MATCH_LIMIT = 100000000 };
// A unit of work is a byte passed over.
enum { WORK_PER_STEP = 16, WORK_PER_SEARCH = 1 << 28, WORK_PER_SUBJECT_BYTE = 256 };
enum { FIRST_STACK = 32 << 10, LARGEST_STACK = 16 << 20, MOST_GROUPS = 255 };

typedef struct {
    pcre2_code *code;
    bool has_jit;
} program_t;

struct regexp {
    program_t plain;
    program_t metered; // It has no code if the pattern is too large to meter.
    uint32_t group_count;
};

typedef struct matcher {
    pcre2_match_data *data;
    pcre2_match_context *plain, *metered;
    pcre2_jit_stack *stack;
    const size_t *offsets;
    size_t last_position;
} matcher_t;

static void free_regex(void *object) {
    regexp_t *self = object;
    pcre2_code_free(self->plain.code);
    pcre2_code_free(self->metered.code);
}

static program_t compile(const regex_translation_t *source, uint32_t options, int *error_p) {
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    *error_p = PCRE2_ERROR_NOMEMORY;
    if (!context)
        return (program_t){0};
    pcre2_set_newline(context, source->unix_lines ? PCRE2_NEWLINE_LF : PCRE2_NEWLINE_ANYCRLF);
    // Not PCRE2_MATCH_INVALID_UTF: with it, the JIT of 10.42 lets \D, \S and \W match no character beyond ASCII.
    options |= PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C | (source->unicode_classes ? PCRE2_UCP : 0);
    size_t offset = 0;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)source->pattern.data, source->pattern.size, options, error_p, &offset, context);
    pcre2_compile_context_free(context);
    return (program_t){code, code && pcre2_jit_compile(code, PCRE2_JIT_COMPLETE) == 0};
}

const void *regex_prepare(text_t source, int option, arena_t *arena, tocsin_error_t *err) {
    (void)option;
    regexp_t *self = ARENA_NEW(arena, regexp_t, 1);
    arena_defer(arena, free_regex, self);
    regex_translation_t translation = {0};
    const char *problem = regex_translate(source, &translation);
    PCRE2_UCHAR message[160];
    int error = 0;
    if (!problem)
        self->plain = compile(&translation, 0, &error);
    if (self->plain.code) {
        self->metered = compile(&translation, PCRE2_AUTO_CALLOUT, &error);
    } else if (!problem) {
        pcre2_get_error_message(error, message, sizeof message);
        problem = (const char *)message;
    }
    buffer_free(&translation.pattern);
    if (problem)
        return prepared_refuse(err, "bad regular expression: %s", problem);
    pcre2_pattern_info(self->plain.code, PCRE2_INFO_CAPTURECOUNT, &self->group_count);
    if (self->group_count > MOST_GROUPS)
        return prepared_refuse(err, "a regular expression may have up to %d capturing groups", MOST_GROUPS);
    return self;
}

size_t regex_group_count(const regexp_t *self) {
    return self->group_count;
}

int regex_find_group(const regexp_t *self, const char *name) {
    int group = pcre2_substring_number_from_name(self->plain.code, (PCRE2_SPTR)name);
    return group < 0 ? -1 : group;
}

static void free_matcher(void *block) {
    matcher_t *self = block;
    pcre2_match_data_free(self->data);
    pcre2_match_context_free(self->plain);
    pcre2_match_context_free(self->metered);
    pcre2_jit_stack_free(self->stack);
    *self = (matcher_t){0};
}

static bool fill_matcher(matcher_t *self) {
    self->data = pcre2_match_data_create(MOST_GROUPS + 1, NULL);
    self->plain = pcre2_match_context_create(NULL);
    self->metered = pcre2_match_context_create(NULL);
    if (!self->data || !self->plain || !self->metered) {
        free_matcher(self);
        return false;
    }
    self->offsets = pcre2_get_ovector_pointer(self->data);
    self->stack = pcre2_jit_stack_create(FIRST_STACK, LARGEST_STACK, NULL);
    pcre2_match_context *contexts[] = {self->plain, self->metered};
    for (size_t i = 0; i < 2; i++) {
        pcre2_jit_stack_assign(contexts[i], NULL, self->stack);
        pcre2_set_heap_limit(contexts[i], LARGEST_STACK >> 10);
        pcre2_set_match_limit(contexts[i], i ? METERED_MATCH_LIMIT : PLAIN_MATCH_LIMIT);
    }
    return true;
}

regex_search_t regex_search(const regexp_t *regex, text_t subject, eval_t *eval) {
    static const char key;
    return (regex_search_t){.regex = regex,
                            .subject = subject,
                            .eval = eval,
                            .matcher = eval_cache(eval, &key, sizeof(matcher_t), free_matcher),
                            .work_left = WORK_PER_SEARCH + (uint64_t)WORK_PER_SUBJECT_BYTE * subject.size};
}

static int charge_step(pcre2_callout_block *step, void *context) {
    regex_search_t *self = context;
    size_t here = step->current_position, last = self->matcher->last_position;
    uint64_t work = WORK_PER_STEP + (here > last ? here - last : 0);
    self->matcher->last_position = here;
    if (work > self->work_left)
        return PCRE2_ERROR_MATCHLIMIT;
    self->work_left -= work;
    return 0;
}

static int run(const regex_search_t *self, program_t program, pcre2_match_context *context) {
    return (program.has_jit ? pcre2_jit_match : pcre2_match)(program.code, (PCRE2_SPTR)self->subject.data,
                                                             self->subject.size, self->from, PCRE2_NO_UTF_CHECK,
                                                             self->matcher->data, context);
}

static int find(regex_search_t *self) {
    matcher_t *matcher = self->matcher;
    if (!matcher->data && !fill_matcher(matcher))
        return PCRE2_ERROR_NOMEMORY;
    bool can_meter = self->regex->metered.code;
    if (self->subject.size <= LONGEST_UNMETERED || !can_meter) {
        int found = run(self, self->regex->plain, matcher->plain);
        if (found != PCRE2_ERROR_MATCHLIMIT || !can_meter)
            return found;
    }
    matcher->last_position = self->from;
    pcre2_set_callout(matcher->metered, charge_step, self);
    return run(self, self->regex->metered, matcher->metered);
}

bool regex_next(regex_search_t *self) {
    if (self->from > self->subject.size)
        return false;
    int found = find(self);
    if (found == PCRE2_ERROR_NOMATCH)
        return false;
    if (found < 0) {
        PCRE2_UCHAR message[160];
        pcre2_get_error_message(found, message, sizeof message);
        eval_fail(self->eval, "a regular expression gave up on a text of %zu bytes: %s", self->subject.size,
                  (const char *)message);
        return false;
    }
    self->offsets = self->matcher->offsets;
    self->start = self->offsets[0];
    self->end = self->offsets[1];
    self->from = self->end > self->start ? self->end : text_next_character(self->subject, self->end);
    return true;
}

text_t regex_group(const regex_search_t *self, size_t group) {
    size_t start = self->offsets[2 * group];
    return start == PCRE2_UNSET ? TEXT("") : text_between(self->subject, start, self->offsets[2 * group + 1]);
}
