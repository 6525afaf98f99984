#include "operators/over/recast.h"

#include "operators/aggregates/stored_call.h"
#include "operators/over/chunk.h"

#include <inttypes.h>

// These numbers are stored.
enum { ROLE_TRACK, ROLE_CELL, ROLE_BASE };
// As partition_save and history_save write them.
enum { PARTITION_TIMES = 2, SPINE_NUMBERS = 4, EMPTY_HISTORY_ZEROS = 3 };

// Naming

static void add_field(over_layout_t *layout, arena_t *arena, edition_wish_t field) {
    layout->fields = arena_grow(arena, layout->fields, layout->field_count, sizeof field);
    layout->fields[layout->field_count++] = field;
}

// By all that keeps two tracks apart.
static const char *name_track(const over_layout_t *layout, const track_t *track, arena_t *arena) {
    const char *name = track->resolution ? arena_printf(arena, "buckets of %" PRId64, track->resolution) : "rows";
    frame_t frame = track->measures[0].frame;
    if (track->required >= 0)
        name = arena_printf(arena, "%s with %s", name, editions_name_column(arena, layout->input, track->required));
    if (track->is_running)
        name = arena_printf(arena, "%s up to %s %" PRId64, name, frame.is_range ? "time" : "row", frame.end);
    return name;
}

static void add_state(over_layout_t *layout, arena_t *arena, const char *track, const measure_t *measure, int role) {
    const aggregate_call_t *call = &measure->call->call;
    const char *name = arena_printf(arena, "%s: %s %s", track, role == ROLE_BASE ? "base" : "state",
                                    stored_call_name(arena, call, layout->input));
    add_field(layout, arena, (edition_wish_t){name, role, stored_call_blank(arena, call->aggregate)});
}

static void add_track(over_layout_t *layout, track_t *track, arena_t *arena) {
    const char *name = name_track(layout, track, arena);
    track->first_field = layout->field_count;
    add_field(layout, arena, (edition_wish_t){name, ROLE_TRACK, TEXT("")});
    for (size_t i = 0; i < track->column_count; i++) {
        const char *column = editions_name_column(arena, layout->input, track->columns[i]);
        add_field(layout, arena,
                  (edition_wish_t){arena_printf(arena, "%s: column %s", name, column), ROLE_CELL, EDITION_NULL});
    }
    for (size_t i = 0; track->resolution && i < track->measure_count; i++)
        add_state(layout, arena, name, &track->measures[i], ROLE_CELL);
    for (size_t i = 0; i < track->measure_count; i++)
        if (track->measures[i].base_offset)
            add_state(layout, arena, name, &track->measures[i], ROLE_BASE);
}

void recast_plan(over_layout_t *layout, arena_t *arena) {
    for (size_t i = 0; i < layout->track_count; i++)
        add_track(layout, &layout->tracks[i], arena);
}

int64_t recast_track_id(const editions_t *editions, const track_t *track) {
    return editions_current(editions).fields[track->first_field].id;
}

// Recasting

typedef struct {
    bool exists;
    int64_t id, index;
    edition_t cell, bases;
} stored_track_t;

static edition_t take_role(edition_t *rest, int role) {
    edition_t run = {rest->fields, 0};
    while (run.count < rest->count && rest->fields[run.count].role == role)
        run.count++;
    *rest = (edition_t){rest->fields + run.count, rest->count - run.count};
    return run;
}

// Start with a track of index -1.
static bool next_track(edition_t *rest, stored_track_t *track) {
    track->exists = rest->count > 0;
    if (!track->exists)
        return false;
    track->index++;
    track->id = rest->fields->id;
    *rest = (edition_t){rest->fields + 1, rest->count - 1};
    track->cell = take_role(rest, ROLE_CELL);
    track->bases = take_role(rest, ROLE_BASE);
    return true;
}

static stored_track_t track_with_id(edition_t edition, int64_t id) {
    stored_track_t track = {.index = -1};
    while (next_track(&edition, &track) && track.id != id)
        continue;
    return track;
}

bool recast_has_lost_track(const editions_t *editions) {
    edition_t before = editions->all[editions->count > 1 ? editions->count - 2 : 0];
    for (stored_track_t track = {.index = -1}; next_track(&before, &track);)
        if (!track_with_id(editions_current(editions), track.id).exists)
            return true;
    return false;
}

static int64_t copy_count(editions_t *editions, unpacker_t *in) {
    int64_t count = unpack_integer(in);
    pack_integer(&editions->recast, count);
    return count;
}

static void recast_chunk(editions_t *editions, edition_t from, edition_t to, unpacker_t *in) {
    int64_t count = copy_count(editions, in);
    in->failed |= count < 0 || count > CHUNK_CELLS;
    for (int64_t i = 0; i < count && !in->failed; i++) {
        editions_copy(editions, in, 1);
        editions_recast(editions, from, to, in);
    }
}

static void recast_track(editions_t *editions, const stored_track_t *from, const stored_track_t *to, unpacker_t *in) {
    editions_copy(editions, in, 1);
    recast_chunk(editions, from->cell, to->cell, in);
    if (copy_count(editions, in))
        editions_copy(editions, in, SPINE_NUMBERS);
    editions_recast(editions, from->bases, to->bases, in);
}

// Goes through all the stored tracks, and keeps what it makes of the one that is wanted.
static void pick_track(editions_t *editions, edition_t from, const stored_track_t *wanted, unpacker_t *in) {
    bool is_found = false;
    for (stored_track_t track = {.index = -1}; next_track(&from, &track);) {
        size_t size = editions->recast.size;
        recast_track(editions, &track, wanted, in);
        is_found |= track.id == wanted->id;
        editions->recast.size = track.id == wanted->id ? editions->recast.size : size;
    }
    if (is_found)
        return;
    for (int i = 0; i < EMPTY_HISTORY_ZEROS; i++)
        pack_integer(&editions->recast, 0);
    editions_recast(editions, (edition_t){0}, wanted->bases, in);
}

unpacker_t recast_partition(editions_t *editions, const edition_t *from, unpacker_t *in) {
    editions_copy(editions, in, PARTITION_TIMES);
    const unpacker_t tracks = *in;
    edition_t current = editions_current(editions);
    for (stored_track_t track = {.index = -1}; !in->failed && next_track(&current, &track);) {
        *in = tracks;
        pick_track(editions, *from, &track, in);
    }
    return (unpacker_t){buffer_text(&editions->recast), in->failed};
}

unpacker_t recast_page(editions_t *editions, const edition_t *from, unpacker_t *in) {
    int64_t index = unpack_integer(in);
    edition_t rest = *from;
    stored_track_t before = {.index = -1};
    while (next_track(&rest, &before) && before.index != index)
        continue;
    in->failed |= !before.exists;
    stored_track_t after = track_with_id(editions_current(editions), before.id);
    pack_integer(&editions->recast, after.index);
    editions_copy(editions, in, 1);
    recast_chunk(editions, before.cell, after.cell, in);
    return (unpacker_t){after.exists ? buffer_text(&editions->recast) : TEXT(""), in->failed};
}
