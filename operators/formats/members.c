#include "operators/formats/members.h"

#include "operators/formats/input.h"
#include "operators/formats/stamp.h"
#include "runtime/memory.h"

#include <stdlib.h>

void members_init(members_t *self, const schema_t *schema, const bool *wanted) {
    *self = (members_t){.schema = schema, .items = memory_zalloc(schema->field_count, sizeof *self->items)};
    for (size_t i = 0; i < schema->field_count; i++)
        self->items[i] = (member_t){.name = text_of(schema->fields[i].name), .is_wanted = wanted[i]};
}

void members_free(members_t *self) {
    free(self->items);
}

void members_clear(members_t *self) {
    self->expected = 0;
    for (size_t i = 0; i < self->schema->field_count; i++)
        self->items[i].rank = MEMBER_ABSENT;
}

static member_t *find(const members_t *self, text_t key, member_rank_t *rank_p) {
    size_t count = self->schema->field_count;
    member_t *similar = NULL;
    for (size_t i = self->expected; i < self->expected + count; i++) {
        member_t *member = &self->items[i < count ? i : i - count];
        if (member->name.size != key.size)
            continue;
        if (text_equal(member->name, key)) {
            *rank_p = MEMBER_EXACT;
            return member;
        }
        if (text_is(key, member->name.data))
            similar = member;
    }
    *rank_p = MEMBER_IN_OTHER_CASE;
    return similar;
}

void members_offer(members_t *self, text_t key, text_t value, bool is_weak) {
    member_rank_t rank = MEMBER_ABSENT;
    member_t *member = find(self, key, &rank);
    if (!member)
        return;
    self->expected = (size_t)(member - self->items) + 1;
    rank = is_weak ? MEMBER_WEAK : rank;
    if (rank >= member->rank) {
        member->rank = rank;
        member->value = value;
    }
}

bool members_prepare(reading_t *reading, const format_keys_t *keys, const schema_t *declared, arena_t *arena,
                     problems_t *problems) {
    reading->schema = declared;
    reading->config = stamp_rules_new(keys, NULL, arena, problems);
    if (!declared)
        return problems_error(problems, NULL, PROBLEM_WHOLE, "the %s format needs a schema" INPUT_SCHEMA_ADVICE,
                              reading->format->name);
    return reading->config;
}

const schema_t *members_infer(members_guess_t *guess, text_t sample, bool is_whole, const format_keys_t *keys,
                              arena_t *arena, tocsin_error_t *err) {
    arena_t work = {0};
    converter_t converter;
    guess_t row = {.kind = TYPE_STRUCT};
    const schema_t *schema = NULL;
    if (guess_begin(&converter, keys, &work, err) && guess(&row, sample, is_whole, &converter, err))
        schema = guess_type(&row, arena);
    arena_free(&work);
    return schema;
}
