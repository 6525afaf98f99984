#include "tools/lib/served/coverage.h"

#include "tools/lib/served/phrases.h"

bool coverage_has(coverage_t self, size_t partition) {
    for (size_t i = 0; i < self.count; i++)
        if (self.items[i] == partition)
            return true;
    return false;
}

void coverage_add(coverage_t *self, size_t partition, arena_t *arena) {
    if (coverage_has(*self, partition))
        return;
    self->items = arena_grow(arena, self->items, self->count, sizeof *self->items);
    size_t at = self->count++;
    for (; at > 0 && self->items[at - 1] > partition; at--)
        self->items[at] = self->items[at - 1];
    self->items[at] = partition;
}

coverage_t coverage_of(request_t *request) {
    coverage_t self = {0};
    for (size_t i = 0; request_plan(request)->cluster && i < request_job_count(request); i++)
        coverage_add(&self, job_host(request_job(request, i))->shard->index, request_arena(request));
    return self;
}

bool coverage_is_partial(request_t *request) {
    return request_job_count(request) == 0 || request_job_count(request) < request_partitions_in_all(request);
}

const char *coverage_list(coverage_t self, arena_t *arena) {
    buffer_t list = {0};
    for (size_t i = 0; i < self.count; i++)
        buffer_printf(&list, "%s%zu", i ? ", " : "", self.items[i]);
    return arena_take_string(arena, &list);
}

const char *coverage_phrase(request_t *request) {
    coverage_t self = coverage_of(request);
    arena_t *arena = request_arena(request);
    return self.count ? arena_printf(arena, "partition%s %s (%zu of %zu)", self.count == 1 ? "" : "s",
                                     coverage_list(self, arena), self.count, request_partitions_in_all(request))
                      : "no partition";
}

const char *coverage_caveat(request_t *request) {
    if (!coverage_is_partial(request))
        return NULL;
    return arena_printf(request_arena(request), "this member runs %s, so this says nothing of %s",
                        coverage_phrase(request), request_job_count(request) ? "the others" : "the job");
}

void coverage_write_array(request_t *request, const char *name, coverage_t self, buffer_t *out) {
    if (!request_plan(request)->cluster)
        return;
    member_open(out, name, '[');
    for (size_t i = 0; i < self.count; i++)
        member_integer(out, NULL, (int64_t)self.items[i]);
    buffer_append_char(out, ']');
}

void coverage_write_json(request_t *request, buffer_t *out) {
    coverage_write_array(request, "partitions", coverage_of(request), out);
    if (request_plan(request)->cluster)
        member_integer(out, "partitions_in_all", (int64_t)request_partitions_in_all(request));
}
