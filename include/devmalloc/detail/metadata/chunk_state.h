/* A chunk's state word, and the pure functions on it.
 *
 *         57     56   45 44        32 31   24 23   12 11     0
 *  | SUMMARIZED | holes | boundaries | flags | limit | cursor |
 *
 * [cursor, limit) is the bump range: free granules that one CAS can allocate. While the chunk is
 * open:
 *
 *   holes + limit - cursor == free granules in the chunk
 *   boundaries             == its START and END bits, including those being set or cleared
 *
 * So boundaries == 0 means empty, and a reader that finds that many bits has seen all of them. A
 * closed chunk has an empty bump range, and the region bitmap records its use.
 *
 * SUMMARIZED is set if the chunk summary was written when the bump range last moved. */
#ifndef DEVMALLOC_DETAIL_METADATA_CHUNK_STATE_H
#define DEVMALLOC_DETAIL_METADATA_CHUNK_STATE_H

#include "../platform/warp.h"

#define DM_CHUNK_OPEN (1ULL << 24)
#define DM_CHUNK_ACTIVE (1ULL << 25)      /* a warp slot bumps here; stays open when empty */
#define DM_CHUNK_LOCKED (1ULL << 26)      /* the bitmap is being read; only frees proceed */
#define DM_CHUNK_TRACKED (1ULL << 27)     /* a free here must invalidate the summaries */
#define DM_CHUNK_CONTINUED (1ULL << 28)   /* begins inside a block from an earlier chunk */
#define DM_CHUNK_PENDING (1ULL << 29)     /* a claim that starts here may be rolled back */
#define DM_CHUNK_CLOSED (1ULL << 30)      /* the whole word of a chunk that once was open */
#define DM_CHUNK_WAS_TRACKED (1ULL << 31) /* tracked until dm_unlock_chunk invalidated */
#define DM_CHUNK_FLAGS (0xFFULL << 24)
#define DM_CHUNK_SUMMARIZED (1ULL << 57)

#define DM_LIMIT_UNIT (1ULL << 12)
#define DM_BOUNDARY_UNIT (1ULL << 32)
#define DM_HOLE_UNIT (1ULL << 45)
#define DM_EMPTY_STATE (DM_CHUNK_OPEN + (DM_CHUNK_GRANULES * DM_LIMIT_UNIT))

enum { DM_OFFSET_MASK = 0xFFF, DM_BOUNDARY_COUNT_MASK = 0x1FFF };

DM_INLINE bool dm_has_any_flag(dm_u64 state, dm_u64 flags) {
    return (dm_get_low32(state) & (dm_u32)flags) != 0;
}
DM_INLINE dm_u32 dm_get_cursor(dm_u64 state) {
    return dm_get_low32(state) & DM_OFFSET_MASK;
}
DM_INLINE dm_u32 dm_get_limit(dm_u64 state) {
    return dm_get_low32(state) / (dm_u32)DM_LIMIT_UNIT & DM_OFFSET_MASK;
}
DM_INLINE dm_u32 dm_get_boundary_count(dm_u64 state) {
    return dm_get_high32(state) & DM_BOUNDARY_COUNT_MASK;
}
DM_INLINE dm_u32 dm_get_hole_granules(dm_u64 state) {
    return dm_get_high32(state) / (dm_u32)(DM_HOLE_UNIT >> 32) & DM_OFFSET_MASK;
}
DM_INLINE bool dm_is_chunk_summarized(dm_u64 state) {
    return state >= DM_CHUNK_SUMMARIZED;
}
DM_INLINE dm_u32 dm_get_bump_granules(dm_u64 state) {
    return dm_get_limit(state) - dm_get_cursor(state);
}
DM_INLINE dm_u32 dm_get_free_granules(dm_u64 state) {
    return dm_get_hole_granules(state) + dm_get_bump_granules(state);
}

/* Returns whether `state` is open, unlocked and has none of `excluded_flags`. */
DM_INLINE bool dm_is_chunk_available(dm_u64 state, dm_u64 excluded_flags) {
    return (dm_get_low32(state) & (dm_u32)(DM_CHUNK_OPEN | DM_CHUNK_LOCKED | excluded_flags)) ==
           (dm_u32)DM_CHUNK_OPEN;
}

/* Returns whether `state` is open, unlocked, has no boundaries and none of `excluded_flags`. */
DM_INLINE bool dm_is_chunk_empty_without(dm_u64 state, dm_u64 excluded_flags) {
    const dm_u32 flags =
        dm_get_low32(state) & (dm_u32)(DM_CHUNK_OPEN | DM_CHUNK_LOCKED | excluded_flags);
    return (dm_get_boundary_count(state) | flags) == (dm_u32)DM_CHUNK_OPEN;
}

DM_INLINE bool dm_is_chunk_empty(dm_u64 state) {
    return dm_is_chunk_empty_without(state, 0);
}
DM_INLINE bool dm_is_chunk_empty_and_inactive(dm_u64 state) {
    return dm_is_chunk_empty_without(state, DM_CHUNK_ACTIVE);
}

/* Returns whether the fields of an open chunk's `state` are consistent with each other. */
DM_INLINE bool dm_is_open_state_valid(dm_u64 state) {
    const dm_u32 free_granules = dm_get_free_granules(state);
    return dm_has_any_flag(state, DM_CHUNK_OPEN) && dm_get_cursor(state) <= dm_get_limit(state) &&
           dm_get_limit(state) <= DM_CHUNK_GRANULES && free_granules <= DM_CHUNK_GRANULES &&
           dm_get_boundary_count(state) <= 2 * (DM_CHUNK_GRANULES - free_granules) &&
           (dm_get_boundary_count(state) != 0 || free_granules == DM_CHUNK_GRANULES);
}

/* Resets the bump range of an empty `state` to the whole chunk. Returns any other state
 * unchanged. */
DM_INLINE dm_u64 dm_rewind_if_empty(dm_u64 state) {
    return dm_is_chunk_empty(state) ? (state & DM_CHUNK_FLAGS) | DM_EMPTY_STATE : state;
}

/* Makes the free granules [from, to) the bump range; all other free granules count as holes.
 * Clears DM_CHUNK_SUMMARIZED. */
DM_INLINE dm_u64 dm_set_bump_range(dm_u64 state, dm_u32 from, dm_u32 to) {
    DM_ASSERT(from <= to && to <= DM_CHUNK_GRANULES && to - from <= dm_get_free_granules(state));
    const dm_u64 kept = state & (DM_CHUNK_FLAGS | (DM_BOUNDARY_COUNT_MASK * DM_BOUNDARY_UNIT));
    return kept + from + (to * DM_LIMIT_UNIT) +
           ((dm_get_free_granules(state) - (to - from)) * DM_HOLE_UNIT);
}

/* Removes `granules` from the bump range, starting `before` granules after the cursor. The
 * larger remainder stays the bump range and the smaller becomes a hole. */
DM_INLINE dm_u64 dm_split_bump_range(dm_u64 state, dm_u32 before, dm_u32 granules) {
    const dm_u32 after = dm_get_bump_granules(state) - before - granules;
    const dm_u32 change =
        before <= after ? before + granules : (0U - after - granules) * (dm_u32)DM_LIMIT_UNIT;
    return dm_pack_u64(dm_get_low32(state) + change,
                       dm_get_high32(state) +
                           (dm_min(before, after) * (dm_u32)(DM_HOLE_UNIT >> 32)));
}

/* Returns what freeing `granules` with `boundary_count` boundaries adds to the high half of the
 * state word. Deltas can be summed. */
DM_INLINE dm_u32 dm_make_free_delta(dm_u32 granules, dm_u32 boundary_count) {
    return (granules * (dm_u32)(DM_HOLE_UNIT >> 32)) - boundary_count;
}

/* Returns the granules of the blocks summed in `free_delta`. */
DM_INLINE dm_u32 dm_get_delta_granules(dm_u32 free_delta) {
    return (free_delta + DM_BOUNDARY_COUNT_MASK) / (dm_u32)(DM_HOLE_UNIT >> 32);
}

/* Returns the mean length of the blocks summed in a nonzero `free_delta`. */
DM_INLINE dm_u32 dm_get_mean_freed_granules(dm_u32 free_delta) {
    const dm_u32 boundary_count = (0U - free_delta) & DM_BOUNDARY_COUNT_MASK;
    DM_ASSERT(boundary_count != 0);
    return dm_get_delta_granules(free_delta) / ((boundary_count + 1) / 2);
}

/* Returns the state of a new active chunk whose first `granules` hold `block_count` blocks. */
DM_INLINE dm_u64 dm_make_active_state(dm_u32 granules, dm_u32 block_count) {
    return (DM_EMPTY_STATE | DM_CHUNK_ACTIVE) + granules + (2 * DM_BOUNDARY_UNIT * block_count);
}

#endif
