/* Acquires empty chunks at low addresses. A stripe is the regions at a fixed stride; a launch
 * with more warps has more stripes. A warp slot visits the stripes in turn and takes from the
 * lowest region of each, so warps rarely contend and the pool fills evenly from its start. */
#ifndef DEVMALLOC_DETAIL_SLOW_PATH_REGION_STRIPES_H
#define DEVMALLOC_DETAIL_SLOW_PATH_REGION_STRIPES_H

#include "../metadata/region_bitmap.h"

enum { DM_STRIPE_READERS = 4 }; /* lanes that read two regions each */

typedef struct dm_stripe {
    dm_u32 region;       /* the lowest that is untried */
    dm_u32 stride, end;  /* in regions */
    dm_u32 start;        /* the chunk of a region to try first */
    dm_u32 lower, upper; /* BUSY bits of this lane's two regions */
} dm_stripe;

/* Returns how many regions, from the first, give active chunks. In a small pool the top eighth
 * is a reserve, or a few blocks from each warp would leave no run for a large block. A self-sizing
 * pool serves requests from that reserve while it grows. */
DM_INLINE dm_u32 dm_count_active_chunk_regions(dm_u32 chunk_count) {
    const bool has_reserve = (chunk_count < 2 * dm_the_pool.resident_warps) | dm_is_self_sizing();
    const dm_u32 region_count = DM_COUNT_REGIONS(chunk_count);
    return region_count - (has_reserve ? region_count / 8 : 0);
}

/* Returns `stripe` with the BUSY bits of its next regions loaded. */
DM_INLINE dm_stripe dm_read_stripe(dm_u32 lanes, dm_stripe stripe) {
    const dm_u32 lower = stripe.region + (2 * dm_get_rank(lanes) * stripe.stride);
    const dm_u32 upper = lower + stripe.stride;
    const dm_u32 end = dm_get_rank(lanes) < DM_STRIPE_READERS ? stripe.end : 0;
    stripe.lower = lower < end ? dm_get_busy_bits(dm_load_relaxed(dm_get_region_word(lower))) : ~0U;
    stripe.upper = upper < end ? dm_get_busy_bits(dm_load_relaxed(dm_get_region_word(upper))) : ~0U;
    return stripe;
}

/* Loads the stripe after that of `previous_chunk`, on which `lanes` agree, or the slot's first
 * stripe if that index is out of range. The stripe stops before region `end`. */
DM_INLINE dm_stripe dm_begin_next_stripe(dm_u32 lanes, dm_u32 previous_chunk, dm_u32 end) {
    enum { DM_MAX_STRIPES = 256, DM_MAX_STRIPE_LENGTH = 64 };
    const dm_u32 preferred_count =
        dm_max(dm_get_concurrent_warp_count() / DM_REGION_CHUNKS, end / DM_MAX_STRIPE_LENGTH);
    const dm_u32 shift = dm_find_msb(dm_min(dm_min(preferred_count, DM_MAX_STRIPES), end) | 1);
    dm_stripe stripe = {
        dm_get_region_index(previous_chunk) + 1, 1U << shift, end, previous_chunk, 0, 0};
    if (previous_chunk >= dm_the_pool.max_chunk_count) {
        stripe.region = dm_broadcast(lanes, dm_get_warp_id());
        stripe.start = stripe.region >> shift;
    }
    stripe.region &= stripe.stride - 1;
    return dm_read_stripe(lanes, stripe);
}

/* Reserves `count` adjacent chunks for the group in the lowest region of `stripe` that has them.
 * Returns the first chunk index, or DM_INVALID_INDEX. */
DM_INLINE dm_u32 dm_acquire_from_stripe(dm_u32 lanes, dm_stripe stripe, dm_u32 count) {
    DM_NO_UNROLL
    for (;; stripe = dm_read_stripe(lanes, stripe)) {
        const bool fits_lower = dm_find_run_starts(~stripe.lower, count) != 0;
        const dm_u32 empty_bits = ~(fits_lower ? stripe.lower : stripe.upper);
        const dm_u32 own_distance = (2 * dm_get_rank(lanes)) + (fits_lower ? 1 : 2);
        const dm_u32 distance = dm_reduce_min_nonzero(
            lanes, dm_find_run_starts(empty_bits, count) != 0 ? own_distance : 0);
        stripe.region +=
            stripe.stride *
            (distance != 0 ? distance : 2 * dm_min(dm_popcount(lanes), DM_STRIPE_READERS));
        const dm_u32 region = stripe.region - stripe.stride;
        const dm_u32 chunk =
            distance == own_distance
                ? dm_acquire_adjacent_chunks(
                      region, empty_bits & dm_mask_below(region, dm_the_pool.max_chunk_count),
                      stripe.start, count)
                : DM_INVALID_INDEX;
        const dm_u32 acquired = dm_reduce_max(lanes, chunk + 1) - 1;
        if (acquired != DM_INVALID_INDEX || stripe.region >= stripe.end) {
            dm_sync_lanes(lanes); /* the leader opens the chunks after another lane's acquire */
            return acquired;
        }
    }
}

#endif
