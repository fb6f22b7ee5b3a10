/* The next-fit cursor, which places large blocks in an empty extent of the pool.
 *
 * Each group takes the next range from the cursor with one addition and tries to claim it, so that
 * concurrent groups pack end to end without contending for a chunk. A range is not checked for
 * adjacency to a block, so the cursor is only ever moved to the start of a long empty extent.
 *
 *   cursor == launch id * DM_LAUNCH_UNIT + granule
 *
 * It is a hint. Together with the frontier it returns to the lowest empty extent with each launch,
 * at the end of the pool, and when it has left such an extent far behind. */
#ifndef DEVMALLOC_DETAIL_SLOW_PATH_NEXT_FIT_H
#define DEVMALLOC_DETAIL_SLOW_PATH_NEXT_FIT_H

#include "frontier.h"
#include "range_claim.h"

DM_INLINE dm_u64 *dm_get_next_fit_cursor(void) {
    return &dm_the_pool.control->next_fit_cursor.word;
}

/* Returns the start of the free run that reaches the chunk boundary `granule`, as far back as the
 * start of the previous chunk. An active chunk is left to its warp slot. */
DM_INLINE dm_u64 dm_extend_range_backward(dm_u64 granule) {
    const dm_u32 chunk = dm_get_chunk_index(granule) - 1;
    const dm_u64 state = granule != 0 ? dm_load_acquire(dm_get_state_word(chunk)) : 0;
    return dm_is_chunk_available(state, DM_CHUNK_ACTIVE)
               ? granule - dm_read_free_suffix(chunk, state)
               : granule;
}

/* Returns whether `region` and several others at intervals of over `length` granules are empty.
 * Regions past `chunk_count` chunks count as empty. */
DM_INLINE bool dm_is_extent_empty(dm_u32 region, dm_u64 length, dm_u32 chunk_count) {
    const dm_u32 stride = 1 + (dm_u32)(length / DM_REGION_GRANULES);
    enum { DM_SAMPLE_BATCHES = 2, DM_BATCH_SAMPLES = 4 }; /* the loads of a batch overlap */
    dm_u32 busy_bits = 0;
    DM_NO_UNROLL
    for (dm_u32 batch = 0; batch < DM_SAMPLE_BATCHES && busy_bits == 0; batch++)
        for (dm_u32 i = 0; i < DM_BATCH_SAMPLES; i++, region += stride)
            busy_bits |= region < DM_COUNT_REGIONS(chunk_count)
                             ? dm_get_busy_bits(dm_load_relaxed(dm_get_region_word(region)))
                             : 0;
    return busy_bits == 0;
}

/* Returns the start of an extent at or after `first_region` that seems empty for several ranges of
 * `length` granules, or the end of the pool. The search gallops and then bisects, so it may pass
 * some extents. */
DM_NOINLINE dm_u64 dm_find_empty_extent(dm_u32 first_region, dm_u32 length) {
    dm_u32 chunk_count = dm_read_chunk_count();
    dm_u32 low = first_region;
    dm_u32 high = DM_COUNT_REGIONS(chunk_count);
    DM_NO_UNROLL
    for (dm_u32 distance = 0; low < high; distance = dm_min((2 * distance) + 1, high)) {
        const dm_u32 region = low + dm_min(distance, (high - low) / 2);
        if (dm_is_extent_empty(region, length, chunk_count))
            high = region;
        else
            low = region + 1;
    }
    DM_PREVENT_HOISTING(chunk_count);
    const dm_u64 pool_end = dm_get_chunk_start(chunk_count);
    if (high == DM_COUNT_REGIONS(chunk_count))
        return pool_end;
    dm_u32 busy_bits = ~0U; /* of the region before `high` */
    DM_NO_UNROLL
    for (; high != 0; high--) {
        busy_bits = dm_get_busy_bits(dm_load_relaxed(dm_get_region_word(high - 1)));
        if (busy_bits != 0 || high == first_region)
            break;
    }
    const dm_u64 boundary =
        high != 0 ? dm_get_chunk_start(((high - 1) * DM_REGION_CHUNKS) + dm_find_msb(busy_bits) + 1)
                  : 0;
    const dm_u64 start = dm_extend_range_backward(boundary);
    return start + length <= pool_end ? start : pool_end;
}

/* Sets the cursor or frontier `word` to `granule` in this launch, if its `current` value is older.
 * The maximum makes concurrent calls idempotent, except when the launch id wraps. */
DM_INLINE void dm_move_to_current_launch(dm_u64 *word, dm_u64 current, dm_u64 granule) {
    const dm_u64 moved = (dm_get_launch_id() * DM_LAUNCH_UNIT) + granule;
    if (dm_is_from_current_launch(current))
        return;
    if (current < moved)
        dm_fetch_max_relaxed(word, moved);
    else
        dm_exchange_relaxed(word, moved);
}

/* Sets the cursor to `granule` and the frontier to `frontier_granule`, in the launch of the current
 * value `cursor`. */
DM_INLINE void dm_set_next_fit_cursor(dm_u64 cursor, dm_u64 granule, dm_u64 frontier_granule) {
    const dm_u64 launch = cursor - (cursor % DM_LAUNCH_UNIT);
    dm_exchange_relaxed(dm_get_next_fit_cursor(), launch + granule);
    dm_store_relaxed(dm_get_frontier_word(), launch + frontier_granule);
}

/* Moves the cursor to an empty extent for ranges of `length` granules, and returns its start, or
 * the end of the pool if there is none. One lane calls this. `limit` selects the move:
 *
 *   0                          a launch has begun: the cursor and frontier go to the lowest extent
 *   below cursor + length      both go back to the lowest extent, if it begins below `limit`
 *   otherwise                  the cursor goes forward to the next extent */
DM_NOINLINE dm_u64 dm_move_next_fit_cursor(dm_u32 length, dm_u64 limit) {
    dm_u64 *const word = dm_get_next_fit_cursor();
    const dm_u64 position = limit != 0 ? dm_load_relaxed(word) % DM_LAUNCH_UNIT : 0;
    const bool rewinds = position + length > limit;
    const dm_u64 start =
        dm_find_empty_extent(rewinds ? 0 : (dm_u32)(position / DM_REGION_GRANULES), length);
    if (dm_get_chunk_offset(start) != 0)
        dm_move_bump_ranges(start, dm_get_chunk_start(dm_get_chunk_index(start) + 1));
    /* Many groups move the cursor at once, so each checks that no other has done it meanwhile. */
    const dm_u64 cursor = dm_load_relaxed(word);
    const dm_u64 frontier = dm_load_relaxed(dm_get_frontier_word());
    if (!rewinds) {
        dm_fetch_max_relaxed(word, cursor - (cursor % DM_LAUNCH_UNIT) + start);
    } else if (limit == 0) {
        dm_move_to_current_launch(word, cursor, start);
        dm_move_to_current_launch(dm_get_frontier_word(), frontier, start);
    } else if ((cursor % DM_LAUNCH_UNIT) + length > limit &&
               (start < limit || start == dm_read_pool_granules())) {
        dm_set_next_fit_cursor(cursor, start, start);
    }
    return start;
}

/* Moves the cursor for ranges of `length` granules, on one lane. If `reads_frontier`, returns the
 * frontier's chunk index, and moves it if a launch has begun. Otherwise moves the cursor away from
 * whatever made a claim fail, and returns its chunk index, which is chunk_count if no extent is
 * empty. */
DM_INLINE dm_u32 dm_prepare_next_fit(dm_u32 length, bool reads_frontier, dm_u32 chunk_count) {
    enum { DM_FRONTIER_CHECK_PERIOD = 64 };
    dm_u64 limit = dm_get_chunk_start(chunk_count);
    if (reads_frontier) {
        const dm_u64 frontier = dm_load_relaxed(dm_get_frontier_word());
        const dm_u32 chunk = dm_get_chunk_index(frontier % DM_LAUNCH_UNIT);
        /* A long launch may have emptied the pool since, so a high frontier is checked now and
         * then. */
        if (dm_is_from_current_launch(frontier) &&
            (chunk <= chunk_count / 2 || dm_get_random_below(DM_FRONTIER_CHECK_PERIOD) != 0))
            return chunk;
        limit = dm_is_from_current_launch(frontier) ? limit / 2 : 0;
    }
    return dm_get_chunk_index(dm_move_next_fit_cursor(length, limit));
}

/* Moves a cursor that is at the end of the pool, and the frontier, to `granule`, if an extent that
 * is empty for ranges of `length` granules follows. A scan finds the extents that
 * dm_find_empty_extent passes, and without the cursor their blocks would be claimed one at a time.
 * One lane calls this. */
DM_INLINE void dm_restart_next_fit(dm_u64 granule, dm_u64 length) {
    const dm_u32 chunk_count = dm_read_chunk_count();
    const dm_u64 cursor = dm_load_relaxed(dm_get_next_fit_cursor());
    const dm_u32 next_region = (dm_u32)(granule / DM_REGION_GRANULES) + 1;
    if (cursor % DM_LAUNCH_UNIT >= dm_get_chunk_start(chunk_count) &&
        next_region < DM_COUNT_REGIONS(chunk_count) &&
        dm_is_extent_empty(next_region, length, chunk_count))
        dm_set_next_fit_cursor(cursor, granule, granule);
}

/* Advances the cursor by `length` granules at a multiple of `align`, and returns the first of them,
 * which may lie past the pool. One lane calls this. */
DM_INLINE dm_u64 dm_fetch_next_fit_range(dm_u64 length, dm_u32 align) {
    length += align > 1 ? align : 0;
    const dm_u64 first = dm_fetch_add_relaxed(dm_get_next_fit_cursor(), length) % DM_LAUNCH_UNIT;
    /* The one group that passes a power of two looks back. Ranges that are fetched but not yet
     * claimed look empty, so it must be well past those of all concurrent warps. */
    if ((first ^ (first + length)) > first &&
        first >= (2 * length * dm_get_concurrent_warp_count()) + DM_REGION_GRANULES)
        dm_move_next_fit_cursor(dm_clamp_u32(length, ~0U), first / 2);
    return dm_align_granule(first, align);
}

#endif
