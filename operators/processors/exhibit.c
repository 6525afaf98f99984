// A processor's state as a row for each key.
#include "operators/processors/instance.h"

#include "runtime/memory.h"

enum { TIMER_FIELDS = 3 };

// Fills two items for each of a map's entries, or one for each timer. Returns how many it filled.
static size_t list_members(processor_t *self, list_kind_t list, value_t *items, arena_t *arena) {
    holdings_t *holdings = &self->holdings;
    member_t member = {.next = holdings->head.lists[list].first};
    size_t count = 0;
    for (size_t left = holdings->head.lists[list].count; left > 0; left--) {
        unpacker_t name = {.rest = member.next};
        if (!holdings_follow(holdings, list, name.rest, &member))
            break;
        unpacker_t payload = {.rest = member.payload};
        if (list == LIST_MAP) {
            items[count++] = unpack_value(&name, self->spec->map_key, arena);
            items[count++] = unpack_value(&payload, self->spec->map_value, arena);
        } else {
            const value_t timer[TIMER_FIELDS] = {value_text(unpack_string(&name)),
                                                 value_text(text_of(list == LIST_WALL_TIMERS ? "wall" : "event")),
                                                 value_integer(unpack_integer(&payload))};
            items[count++] = value_items(arena_copy(arena, timer, sizeof timer), TIMER_FIELDS);
        }
    }
    return count;
}

static bool show(const exhibit_t *exhibit, void *instance, const void *entry, showing_t *showing) {
    processor_t *self = instance;
    const processor_spec_t *spec = self->spec;
    holdings_t *holdings = &self->holdings;
    arena_t *arena = &showing->scratch;
    holdings_take_up(holdings, state_key_of(holdings->shelves[LIST_KINDS].table, entry).bytes);
    const head_t *head = &holdings->head;
    value_t *column = showing_put_key(showing, exhibit, spec->by.count, holdings->key);
    if (spec->value)
        *column++ = unpack_value(&(unpacker_t){.rest = head->value}, spec->value, arena);
    if (spec->map_key) {
        value_t *entries = ARENA_NEW(arena, value_t, 2 * head->lists[LIST_MAP].count);
        *column++ = value_items(entries, list_members(self, LIST_MAP, entries, arena));
    }
    value_t *timers =
        ARENA_NEW(arena, value_t, head->lists[LIST_EVENT_TIMERS].count + head->lists[LIST_WALL_TIMERS].count);
    size_t count = list_members(self, LIST_EVENT_TIMERS, timers, arena);
    count += list_members(self, LIST_WALL_TIMERS, timers + count, arena);
    *column++ = value_items(timers, count);
    *column = exhibit_time(time_add(head->seen, spec->ttl));
    showing->take(showing, exhibit->schema, showing->row);
    context_settle_alarms(self->ctx);
    return false;
}

const exhibit_t *processor_exhibit(const plan_node_t *node, arena_t *arena) {
    static const field_t timer[TIMER_FIELDS] = {
        {"name", &type_string, false}, {"clock", &type_string, false}, {"time", &type_timestamp, false}};
    const processor_spec_t *spec = node->config;
    field_t fields[4];
    size_t count = 0;
    if (spec->value)
        fields[count++] = (field_t){"_value", spec->value, false};
    if (spec->map_key)
        fields[count++] = (field_t){"_map", type_map(arena, spec->map_key, spec->map_value), false};
    fields[count++] = (field_t){"_timers", type_array(arena, type_struct(arena, timer, TIMER_FIELDS)), false};
    fields[count++] = (field_t){"_until", &type_timestamp, false};
    const exhibit_t exhibit = {
        .schema = exhibit_keyed_schema(arena, spec->input, spec->by, fields, count), .is_main = true, .show = show};
    return arena_copy(arena, &exhibit, sizeof exhibit);
}
