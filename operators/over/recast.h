// Private to operators/over: reads keys and pages that were stored under other calls.
//
// An edition lists each track, then the fields of its cells, then its bases. A track's id names its pages.
#pragma once

#include "operators/over/layout.h"
#include "runtime/state/editions.h"

// Fills in the layout's `fields`.
void recast_plan(over_layout_t *layout, arena_t *arena);
// In the current edition.
int64_t recast_track_id(const editions_t *editions, const track_t *track);
// Whether the last edit removed a track, whose pages are then of no use.
bool recast_has_lost_track(const editions_t *editions);

// These read a value of an earlier edition, after its stamp, and lend it as the current one has it.
unpacker_t recast_partition(editions_t *editions, const edition_t *from, unpacker_t *in);
// Empty if its track is gone.
unpacker_t recast_page(editions_t *editions, const edition_t *from, unpacker_t *in);
