/* The frontier: the start of the lowest long empty extent, below which the pool is fragmented.
 *
 *   frontier == launch id * DM_LAUNCH_UNIT + granule
 *
 * It is a hint, which next_fit.h updates in each launch that allocates large blocks. */
#ifndef DEVMALLOC_DETAIL_SLOW_PATH_FRONTIER_H
#define DEVMALLOC_DETAIL_SLOW_PATH_FRONTIER_H

#include "../metadata/address.h"

#define DM_LAUNCH_UNIT (1ULL << 40)

DM_INLINE dm_u64 *dm_get_frontier_word(void) {
    return &dm_the_pool.control->frontier;
}

/* Returns whether the frontier or cursor `word` was set in this launch, or in a slightly later one
 * that runs concurrently. The launch id wraps. */
DM_INLINE bool dm_is_from_current_launch(dm_u64 word) {
    enum { DM_MAX_CONCURRENT_LAUNCHES = 1024 };
    return word - (dm_get_launch_id() * DM_LAUNCH_UNIT) <
           DM_MAX_CONCURRENT_LAUNCHES * DM_LAUNCH_UNIT;
}

/* Returns whether a frontier at `chunk` of `chunk_count` leaves so little that long free runs must
 * be conserved. */
DM_INLINE bool dm_is_frontier_near_end(dm_u32 chunk, dm_u32 chunk_count) {
    return chunk > chunk_count - (chunk_count / 8);
}

/* Returns whether the `frontier` word shows that large blocks are short of space in this launch. */
DM_INLINE bool dm_are_long_runs_scarce(dm_u64 frontier, dm_u32 chunk_count) {
    return dm_is_from_current_launch(frontier) &
           dm_is_frontier_near_end(dm_get_chunk_index(frontier % DM_LAUNCH_UNIT), chunk_count);
}

/* Returns a random region below `bound`, or 0, and more often a low one. Filling the pool from the
 * bottom keeps the long runs at the top for the largest requests. */
DM_INLINE dm_u32 dm_choose_low_region(dm_u32 bound) {
    const dm_u32 random = dm_get_random();
    return dm_get_high32((dm_u64)dm_get_high32((dm_u64)random * (random << 16)) * bound);
}

#endif
