/* Checks the metadata invariants of a quiescent pool, one chunk per thread. */
#ifndef DEVMALLOC_DETAIL_MAINTENANCE_VERIFY_H
#define DEVMALLOC_DETAIL_MAINTENANCE_VERIFY_H

#include "../metadata/chunk.h"

enum {
    DM_FAULT_REGION_BITMAP = 1,   /* the region bitmap and the state word disagree */
    DM_FAULT_TRANSIENT_FLAG = 2,  /* locked or pending in a quiescent pool */
    DM_FAULT_BOUNDARY_BITMAP = 4, /* START and END do not alternate, or differ from their count */
    DM_FAULT_FREE_COUNT = 8,      /* the bump range or hole count disagrees with the bitmap */
    DM_FAULT_SPANNING_BLOCK = 16  /* the spanning block record disagrees with the bitmap */
};

/* Returns whether the `spanning_block` record of `chunk` begins at a START bit and ends at an
 * END bit in a later chunk. */
DM_INLINE bool dm_is_spanning_block_valid(dm_u32 chunk, dm_u64 spanning_block) {
    const dm_u64 first = dm_get_chunk_start(chunk) + dm_get_chunk_offset(spanning_block);
    const dm_u64 last = first + (spanning_block / DM_CHUNK_GRANULES) - 1;
    return last < dm_read_pool_granules() && dm_get_chunk_index(last) > chunk &&
           dm_is_block_start(first) &&
           (dm_load_relaxed(dm_get_boundary_word(last)) & dm_get_end_bit(last)) != 0;
}

/* Returns the DM_FAULT_ bits of the invariants that `chunk` violates. */
DM_INLINE dm_u32 dm_verify_chunk(dm_u32 chunk) {
    const dm_u64 state = dm_load_acquire(dm_get_state_word(chunk));
    const dm_u64 spanning_block = dm_load_relaxed(&dm_the_pool.chunks[chunk].spanning_block);
    const bool open = dm_has_any_flag(state, DM_CHUNK_OPEN);
    const bool interior = dm_is_interior_chunk(chunk);
    const bool busy = dm_has_busy_bit(dm_read_region_bitmap(dm_get_region_index(chunk)), chunk);
    const dm_u32 continued = dm_has_any_flag(state, DM_CHUNK_CONTINUED) ? 1 : 0;
    dm_u32 faults = busy != (open || interior) || (open && interior) ? DM_FAULT_REGION_BITMAP : 0;
    faults |=
        dm_has_any_flag(state, DM_CHUNK_LOCKED | DM_CHUNK_PENDING) ? DM_FAULT_TRANSIENT_FLAG : 0;

    dm_u32 boundary_count = continued;
    dm_u32 free_granules = 0;
    DM_NO_UNROLL
    for (dm_u32 i = 0; i < DM_CHUNK_SEGMENTS; i++) {
        const dm_segment segment = dm_read_segment(chunk, i);
        const dm_u64 used = dm_get_used_bits(segment, boundary_count);
        const dm_u64 continuation_bits = ((used & ~segment.ends) << 1) | (boundary_count % 2);
        if (segment.starts != (used & ~continuation_bits) || (segment.ends & ~used) != 0)
            faults |= DM_FAULT_BOUNDARY_BITMAP;
        if ((used & dm_mask_segment(i, dm_get_cursor(state), dm_get_limit(state))) != 0)
            faults |= DM_FAULT_FREE_COUNT;
        boundary_count += dm_count_segment_boundaries(segment);
        free_granules += dm_popcount64(~used);
    }
    faults |=
        boundary_count - continued != dm_get_boundary_count(state) ? DM_FAULT_BOUNDARY_BITMAP : 0;
    faults |= dm_get_free_granules(state) != (open ? free_granules : 0) ? DM_FAULT_FREE_COUNT : 0;

    const bool ends_inside_block = boundary_count % 2 != 0;
    if (ends_inside_block != (spanning_block != 0) ||
        (ends_inside_block || interior) != dm_begins_inside_block(chunk + 1) ||
        (ends_inside_block && !dm_is_spanning_block_valid(chunk, spanning_block)))
        faults |= DM_FAULT_SPANNING_BLOCK;
    return faults;
}

#endif
