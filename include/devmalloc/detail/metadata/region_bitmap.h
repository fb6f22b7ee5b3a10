/* The region bitmap: one word per region that records which of its chunks are in use.
 *
 * The low half has a BUSY bit per chunk and the high half an INTERIOR bit.
 *
 *   not BUSY                empty; the thread that sets the bit owns the chunk
 *   BUSY, state OPEN        shared by blocks, as its state word records
 *   BUSY and INTERIOR       entirely inside one block, with no boundaries of its own
 *   BUSY, neither of those  reserved: its owner is about to make it one of the above */
#ifndef DEVMALLOC_DETAIL_METADATA_REGION_BITMAP_H
#define DEVMALLOC_DETAIL_METADATA_REGION_BITMAP_H

#include "free_runs.h"
#include "pool_size.h"

enum { DM_MAX_ADJACENT_CHUNKS = 8 }; /* limit of dm_acquire_adjacent_chunks */

DM_INLINE dm_u32 dm_get_region_index(dm_u32 chunk) {
    return chunk / DM_REGION_CHUNKS;
}
DM_INLINE dm_u64 *dm_get_region_word(dm_u32 region) {
    return &dm_the_pool.region_bitmaps[region].word;
}
DM_INLINE dm_u32 dm_get_chunk_bit(dm_u32 chunk) {
    return 1U << (chunk % DM_REGION_CHUNKS);
}
DM_INLINE dm_u32 dm_get_busy_bits(dm_u64 bitmap) {
    return dm_get_low32(bitmap);
}
DM_INLINE dm_u32 dm_get_interior_bits(dm_u64 bitmap) {
    return dm_get_high32(bitmap);
}
DM_INLINE bool dm_has_busy_bit(dm_u64 bitmap, dm_u32 chunk) {
    return (dm_get_busy_bits(bitmap) & dm_get_chunk_bit(chunk)) != 0;
}
DM_INLINE bool dm_has_interior_bit(dm_u64 bitmap, dm_u32 chunk) {
    return (dm_get_interior_bits(bitmap) & dm_get_chunk_bit(chunk)) != 0;
}

/* Returns the bitmap word of `region`. Chunks past the end of the pool read as BUSY and
 * INTERIOR. */
DM_INLINE dm_u64 dm_read_region_bitmap(dm_u32 region) {
    const dm_u32 missing = ~dm_mask_below(region, dm_the_pool.max_chunk_count);
    return dm_load_relaxed(dm_get_region_word(region)) | dm_pack_u64(missing, missing);
}

/* Returns the runs of empty chunks in a region's `bitmap`, in granules. */
DM_INLINE dm_free_runs dm_get_empty_chunk_runs(dm_u64 bitmap) {
    dm_free_runs runs = dm_make_free_runs(0);
    dm_append_free_bits(&runs, 0, ~dm_get_busy_bits(bitmap), DM_CHUNK_GRANULES);
    return runs;
}

/* Sets the BUSY bits `chunk_bits` and returns the previous word. Acquires from
 * dm_release_chunks. */
DM_INLINE dm_u64 dm_acquire_chunks(dm_u32 region, dm_u32 chunk_bits) {
    return dm_fetch_or_acquire(dm_get_region_word(region), chunk_bits);
}

/* Clears the BUSY and INTERIOR bits `chunk_bits`. Releases to dm_acquire_chunks all writes to
 * these chunks. */
DM_INLINE void dm_release_chunks(dm_u32 region, dm_u32 chunk_bits) {
    dm_atomic_and_release(dm_get_region_word(region), ~dm_pack_u64(chunk_bits, chunk_bits));
}

DM_INLINE void dm_release_chunk(dm_u32 chunk) {
    dm_release_chunks(dm_get_region_index(chunk), dm_get_chunk_bit(chunk));
}

DM_INLINE void dm_release_chunk_range(dm_u32 from, dm_u32 to) {
    DM_NO_UNROLL
    for (dm_u32 chunk = from; chunk < to;
         chunk = (dm_get_region_index(chunk) + 1) * DM_REGION_CHUNKS)
        dm_release_chunks(dm_get_region_index(chunk),
                          dm_mask_range(dm_get_region_index(chunk), from, to));
}

DM_INLINE void dm_set_interior_range(dm_u32 from, dm_u32 to) {
    DM_NO_UNROLL
    for (dm_u32 chunk = from; chunk < to;
         chunk = (dm_get_region_index(chunk) + 1) * DM_REGION_CHUNKS)
        dm_atomic_or_relaxed(dm_get_region_word(dm_get_region_index(chunk)),
                             dm_pack_u64(0, dm_mask_range(dm_get_region_index(chunk), from, to)));
}

/* Returns how many warps of this launch can run at once. */
DM_INLINE dm_u32 dm_get_concurrent_warp_count(void) {
    return dm_clamp_u32(dm_get_launch_warp_count(), dm_the_pool.resident_warps);
}

/* Returns the first bit of each run of `count` set bits in `empty_bits`. Only positions `count`
 * apart are candidates, so that runs pack without gaps. Adding 1 to a run's lower bits carries
 * into its last bit if all are set. */
DM_INLINE dm_u32 dm_find_run_starts(dm_u32 empty_bits, dm_u32 count) {
    const dm_u32 first_bits = ~0U / ((1U << count) - 1);
    const dm_u32 last_bits = first_bits << (count - 1);
    return (((empty_bits & ~last_bits) + first_bits) & empty_bits & last_bits) >> (count - 1);
}

/* Reserves `count` adjacent chunks of `region` among `empty_bits`, preferring those at or after
 * chunk `start`. Returns the first chunk index, or DM_INVALID_INDEX if other threads reserved
 * all candidates. */
DM_INLINE dm_u32 dm_acquire_adjacent_chunks(dm_u32 region, dm_u32 empty_bits, dm_u32 start,
                                            dm_u32 count) {
    for (dm_u32 starts = dm_find_run_starts(empty_bits, count); starts != 0;
         starts = dm_find_run_starts(empty_bits, count)) {
        const dm_u32 later_starts = starts & (0U - dm_get_chunk_bit(start));
        const dm_u32 index = dm_find_lsb(later_starts != 0 ? later_starts : starts);
        const dm_u32 requested_bits = ((1U << count) - 1) << index;
        const dm_u32 busy = dm_get_busy_bits(dm_acquire_chunks(region, requested_bits));
        if ((busy & requested_bits) == 0)
            return (region * DM_REGION_CHUNKS) + index;
        if (count > 1 && (requested_bits & ~busy) != 0)
            dm_release_chunks(region, requested_bits & ~busy);
        empty_bits &= ~busy;
        start = dm_get_random_below(DM_REGION_CHUNKS);
    }
    return DM_INVALID_INDEX;
}

DM_INLINE bool dm_is_interior_chunk(dm_u32 chunk) {
    return dm_has_interior_bit(dm_read_region_bitmap(dm_get_region_index(chunk)), chunk);
}

/* Returns whether a block extends into `chunk` from the previous chunk. */
DM_INLINE bool dm_begins_inside_block(dm_u32 chunk) {
    return chunk < dm_read_chunk_count() &&
           (dm_is_interior_chunk(chunk) ||
            dm_has_any_flag(dm_load_relaxed(dm_get_state_word(chunk)), DM_CHUNK_CONTINUED));
}

#endif
