#include "config/cpu_list.h"

#include <ctype.h>
#include <sched.h>
#include <stdlib.h>

#define KEY "cpus"
#define SHAPE "'" KEY "' is CPU numbers and ranges with commas between them, such as \"2,4-7\""

static bool read_number(const char *list, size_t *at, int *number, problems_t *problems) {
    *at += strspn(list + *at, " ");
    if (!isdigit((unsigned char)list[*at]))
        return problems_error(problems, KEY, *at, SHAPE);
    char *end = NULL;
    long value = strtol(list + *at, &end, 10);
    if (value >= CPU_SETSIZE)
        return problems_error(problems, KEY, *at, "a CPU's number is at most %d", CPU_SETSIZE - 1);
    *number = (int)value;
    *at = (size_t)(end - list) + strspn(end, " ");
    return true;
}

static bool read_range(const char *list, size_t *at, int *first, int *last, problems_t *problems) {
    size_t begin = *at;
    if (!read_number(list, at, first, problems))
        return false;
    *last = *first;
    if (list[*at] != '-')
        return true;
    ++*at;
    if (!read_number(list, at, last, problems))
        return false;
    return *last >= *first ||
           problems_error(problems, KEY, begin, "a range of CPUs goes upwards: %d-%d", *last, *first);
}

bool cpu_list_read(plan_t *plan, const char *list, problems_t *problems) {
    int cpus[CPU_SETSIZE];
    bool is_listed[CPU_SETSIZE] = {0};
    size_t count = 0, at = 0;
    do {
        size_t begin = at;
        int first = 0, last = 0;
        if (!read_range(list, &at, &first, &last, problems))
            return false;
        if (list[at] && list[at] != ',')
            return problems_error(problems, KEY, at, SHAPE);
        for (int cpu = first; cpu <= last; cpu++) {
            if (is_listed[cpu])
                return problems_error(problems, KEY, begin, "CPU %d is listed twice", cpu);
            is_listed[cpu] = true;
            cpus[count++] = cpu;
        }
    } while (list[at++]);
    plan->cpus = arena_copy(plan->arena, cpus, count * sizeof(*cpus));
    plan->cpu_count = count;
    return true;
}
