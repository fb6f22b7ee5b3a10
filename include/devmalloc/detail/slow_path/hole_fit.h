/* Best fit in the holes of one chunk. The group locks the chunk, each lane reads a segment of the
 * boundary bitmap and contributes the holes that end there, and the requests are fitted to these
 * candidates, largest first. */
#ifndef DEVMALLOC_DETAIL_SLOW_PATH_HOLE_FIT_H
#define DEVMALLOC_DETAIL_SLOW_PATH_HOLE_FIT_H

#include "../metadata/chunk.h"

enum { DM_MIN_HOLE_UNIT = 2 * DM_CHUNK_GRANULES };

/* Packs the parameters of a hole fit into one register. It uses holes of at least `min_hole`
 * granules, from multiples of `align`. Unless `min_hole` is 0, a chunk that serves a lane becomes
 * active. */
DM_INLINE dm_u32 dm_make_fit_options(dm_u32 min_hole, dm_u32 align) {
    DM_ASSERT(align <= DM_CHUNK_GRANULES);
    return (min_hole * DM_MIN_HOLE_UNIT) | align;
}
DM_INLINE dm_u32 dm_get_min_hole(dm_u32 options) {
    return options / DM_MIN_HOLE_UNIT;
}
DM_INLINE dm_u32 dm_get_fit_align(dm_u32 options) {
    return options % DM_MIN_HOLE_UNIT;
}

/* One lane's progress. */
typedef struct dm_hole_fit {
    dm_u32 request_granules; /* 0 once allocated */
    dm_u32 offset;           /* of the lane's block, or DM_INVALID_INDEX */
    dm_u32 longest_unused;   /* the longest hole that the lane has found and no request took */
} dm_hole_fit;

/* Takes `granules` from the start of the shortest of the lanes' `hole`s that fits them. Returns
 * their offset, or DM_INVALID_INDEX. */
DM_INLINE dm_u32 dm_allocate_best_fit(dm_u32 lanes, dm_u32 *hole, dm_u32 granules) {
    const dm_u32 best = ~dm_reduce_max(lanes, *hole >= dm_make_hole(0, granules) ? ~*hole : 0);
    if (*hole == best)
        *hole += granules - dm_make_hole(0, granules);
    return best != DM_INVALID_INDEX ? dm_get_hole_start(best) : DM_INVALID_INDEX;
}

/* Fits the pending requests to one `hole` per lane, and returns the remainder of this lane's. */
DM_INLINE dm_u32 dm_fit_requests(dm_u32 lanes, dm_hole_fit *fit, dm_u32 hole) {
    const dm_u32 total = dm_reduce_sum(lanes, fit->request_granules);
    const dm_u32 group_offset =
        total != 0 ? dm_allocate_best_fit(lanes, &hole, total) : DM_INVALID_INDEX;
    if (group_offset != DM_INVALID_INDEX) {
        const dm_u32 prefix_granules = dm_scan_sum(lanes, fit->request_granules);
        fit->offset = fit->request_granules != 0 ? group_offset + prefix_granules : fit->offset;
        fit->request_granules = 0;
        return hole;
    }
    /* The priority orders the lanes by request, and equal requests by lane. */
    const dm_u32 longest = dm_get_hole_length(dm_reduce_max(lanes, hole));
    dm_u32 priority = fit->request_granules <= longest ? (fit->request_granules * DM_WARP_LANES) +
                                                             (~dm_get_lane_index() % DM_WARP_LANES)
                                                       : 0;
    for (dm_u32 highest = dm_reduce_max(lanes, priority); highest >= DM_WARP_LANES;) {
        const bool is_own = highest == priority;
        const dm_u32 granules = highest / DM_WARP_LANES;
        priority = is_own ? 0 : priority;
        highest = dm_reduce_max(lanes, priority);
        const dm_u32 offset = dm_allocate_best_fit(lanes, &hole, granules);
        if (is_own && offset != DM_INVALID_INDEX) {
            fit->offset = offset;
            fit->request_granules = 0;
        }
    }
    return hole;
}

/* Removes from each run of a segment's `free_bits` the granules before its first multiple of
 * `align`. Adding the aligned bits to a run carries from the first of them to its end. */
DM_INLINE dm_u64 dm_align_free_bits(dm_u64 free_bits, dm_u32 align) {
    dm_u64 aligned_bits = 1;
    DM_NO_UNROLL
    for (dm_u32 period = align; period < DM_SEGMENT_GRANULES; period *= 2)
        aligned_bits |= aligned_bits << period;
    aligned_bits &= free_bits;
    return (free_bits & ~(free_bits + aligned_bits)) | aligned_bits;
}

/* Returns where to start allocating in the hole [0, to), whose run may begin in an earlier chunk.
 * Blocks of the `smallest` request then end at `to`, and leave no gap in the middle of that run.
 * For short blocks the gap is too small to be worth the division. */
DM_INLINE dm_u32 dm_get_first_hole_start(dm_u32 to, dm_u32 smallest, dm_u32 align) {
    return smallest > DM_CHUNK_GRANULES / 64 ? (to % smallest) & (0U - align) : 0;
}

/* Fits the requests to the holes of at least `min_hole` granules that end in segment `index`, whose
 * allocated granules are `used_bits`. The hole that reaches the segment starts at `open_from`.
 * A full warp stops when all its requests are served; any other group visits every hole. */
DM_INLINE void dm_fit_segment(dm_u32 lanes, dm_hole_fit *fit, dm_u32 index, dm_u64 used_bits,
                              dm_u32 open_from, dm_u32 min_hole, dm_u32 align) {
    const dm_u32 base = index * DM_SEGMENT_GRANULES;
    const bool is_last = index == DM_CHUNK_SEGMENTS - 1;
    dm_u32 smallest = dm_reduce_min_nonzero(lanes, fit->request_granules);
    const dm_u32 first_end = base + dm_find_lsb64(used_bits);
    /* The free granules above the lowest block, except those that continue in the next segment. */
    dm_u64 free_bits = ~used_bits & (0 - used_bits) &
                       (is_last ? ~0ULL : (1ULL << dm_find_msb64(used_bits | 1)) - 1);
    if (align != 1) {
        DM_PREVENT_HOISTING(align);
        open_from = (open_from + align - 1) & (0U - align);
        free_bits = dm_align_free_bits(free_bits, align);
    }
    if (open_from == 0)
        open_from = dm_get_first_hole_start(first_end, smallest, align);
    dm_u32 hole =
        used_bits != 0 || is_last ? dm_make_hole(dm_min(open_from, first_end), first_end) : 0;
    do {
        const dm_u32 min_length = smallest != 0 ? dm_max(min_hole, smallest) : DM_INVALID_INDEX;
        while (dm_get_hole_length(hole) < min_length && free_bits != 0) {
            const dm_u64 remaining_bits = free_bits & ((free_bits | (free_bits - 1)) + 1);
            const dm_u32 from = base + dm_find_lsb64(free_bits);
            fit->longest_unused = dm_max(fit->longest_unused, hole);
            hole = dm_make_hole(from, from + dm_popcount64(free_bits ^ remaining_bits));
            free_bits = remaining_bits;
        }
        const bool is_candidate = dm_get_hole_length(hole) >= min_length;
        const dm_u32 remainder = dm_fit_requests(lanes, fit, is_candidate ? hole : 0);
        fit->longest_unused = dm_max(fit->longest_unused, is_candidate ? remainder : hole);
        hole = 0;
        smallest = dm_reduce_min_nonzero(lanes, fit->request_granules);
    } while ((smallest != 0 || lanes != DM_ALL_LANES) && dm_vote_any(lanes, free_bits != 0));
}

/* Returns whether later requests are likely to fail in a chunk with `free_granules`. */
DM_INLINE bool dm_is_nearly_full(dm_u32 free_granules) {
    return free_granules < DM_CHUNK_GRANULES / 4;
}

/* Fits the lanes' `request_granules` to a locked `chunk` in `state`. Returns this lane's offset, or
 * DM_INVALID_INDEX, in the low half and its longest unused hole in the high half; or
 * DM_INVALID_GRANULE if the bitmap has fewer boundaries than `state` counts. */
DM_INLINE dm_u64 dm_fit_chunk(dm_u32 lanes, dm_u32 request_granules, dm_u32 chunk, dm_u64 state,
                              dm_u32 options) {
    dm_hole_fit fit = {request_granules, DM_INVALID_INDEX, 0};
    /* The boundaries yet to be seen, above the parity of those seen so far. */
    dm_u32 progress =
        (2 * dm_get_boundary_count(state)) + (dm_has_any_flag(state, DM_CHUNK_CONTINUED) ? 1 : 0);
    dm_u32 previous_end = 0; /* of the last block in the earlier iterations */
    DM_NO_UNROLL
    for (dm_u32 first = 0; first < DM_CHUNK_SEGMENTS; first += dm_popcount(lanes)) {
        DM_PREVENT_HOISTING(chunk);
        if (lanes != DM_ALL_LANES) { /* a full warp keeps its constants */
            DM_PREVENT_HOISTING(lanes);
            DM_PREVENT_HOISTING(options);
        }
        const dm_u32 index = first + dm_get_rank(lanes);
        dm_segment segment = {0, 0};
        if (index < DM_CHUNK_SEGMENTS)
            segment = dm_read_segment(chunk, index);
        const dm_u32 boundary_count = dm_count_segment_boundaries(segment);
        const dm_u32 odd_lanes = dm_ballot(lanes, boundary_count % 2 != 0);
        const dm_u64 used_bits = index < DM_CHUNK_SEGMENTS
                                     ? dm_get_used_bits(segment, progress + dm_get_rank(odd_lanes))
                                     : 0;
        progress =
            (progress ^ (dm_popcount(odd_lanes) % 2)) - (2 * dm_reduce_sum(lanes, boundary_count));
        if (progress > 1 && first + dm_popcount(lanes) >= DM_CHUNK_SEGMENTS)
            return DM_INVALID_GRANULE;

        const dm_u32 used_end =
            used_bits != 0 ? (index * DM_SEGMENT_GRANULES) + dm_find_msb64(used_bits) + 1 : 0;
        const dm_u32 lower_lanes = dm_ballot(lanes, used_bits != 0) & dm_get_lower_lanes();
        const dm_u32 lower_end = dm_shuffle(
            lanes, used_end, lower_lanes != 0 ? dm_find_msb(lower_lanes) : dm_get_lane_index());
        const dm_u32 open_from = lower_lanes != 0 ? lower_end : previous_end;
        previous_end = dm_max(previous_end, dm_reduce_max(lanes, used_end));
        dm_fit_segment(lanes, &fit, index, used_bits, open_from, dm_get_min_hole(options),
                       dm_get_fit_align(options));
    }
    return dm_pack_u64(fit.offset, fit.longest_unused);
}

/* Allocates as many of the lanes' `request_granules` as fit in the holes of `chunk`.
 * `options` is from dm_make_fit_options. Each request is 0 or a multiple of the alignment. The
 * leader passes the `state` that it last read.
 *
 * Returns this lane's offset, or DM_INVALID_INDEX, in the low half, and the length of the longest
 * remaining hole in the high half; or DM_INVALID_GRANULE if the chunk is busy. That hole becomes
 * the bump range. The chunk is summarized if a lane remains unserved or it is nearly full. */
DM_INLINE dm_u64 dm_allocate_from_holes(dm_u32 lanes, dm_u32 chunk, dm_u64 state,
                                        dm_u32 request_granules, dm_u32 options) {
    state = dm_broadcast64(lanes, dm_is_leader(lanes) ? dm_try_lock_chunk(chunk, state) : 0);
    if (state == 0)
        return DM_INVALID_GRANULE;
    dm_u64 fit;
    dm_u32 free_granules;
    DM_NO_UNROLL
    for (dm_u32 read_count = 1;; read_count++) {
        free_granules = dm_get_free_granules(state);
        dm_sync_lanes(lanes); /* every lane reads after the leader's acquire */
        fit = dm_fit_chunk(lanes, request_granules, chunk, state, options);
        if (fit != DM_INVALID_GRANULE || read_count == DM_MAX_BITMAP_READS)
            break;
        DM_PREVENT_HOISTING(chunk);
        state = dm_broadcast64(lanes, dm_is_leader(lanes) ? dm_pause_and_reload_state(chunk) : 0);
        if (read_count > 1 && dm_get_free_granules(state) == free_granules)
            break; /* the thread whose boundaries are missing has stalled */
    }
    DM_PREVENT_HOISTING(chunk);
    const dm_u32 offset = dm_get_low32(fit);
    const dm_u32 allocated_delta = dm_reduce_sum(
        lanes, offset != DM_INVALID_INDEX ? dm_make_free_delta(request_granules, 2) : 0);
    const dm_u32 bump_range = dm_reduce_max(lanes, dm_get_high32(fit));
    const bool is_summarized =
        (dm_vote_any(lanes, request_granules != 0 && offset == DM_INVALID_INDEX) ||
         (lanes != DM_ALL_LANES && dm_is_nearly_full(free_granules))) &&
        bump_range != DM_INVALID_INDEX;
    dm_sync_lanes(lanes); /* the leader's fence follows every lane's reads */
    if (dm_is_leader(lanes)) {
        dm_u64 flags = dm_get_min_hole(options) != 0 && allocated_delta != 0 ? DM_CHUNK_ACTIVE : 0;
        if (is_summarized) {
            const dm_u32 longest = dm_get_hole_length(bump_range);
            free_granules -= dm_get_delta_granules(allocated_delta);
            flags |= DM_CHUNK_SUMMARIZED;
            dm_store_chunk_summary(chunk, free_granules - longest, longest,
                                   dm_get_fit_align(options));
        }
        dm_unlock_chunk(chunk, bump_range, allocated_delta, flags);
    }
    dm_sync_lanes(lanes);
    if (offset != DM_INVALID_INDEX)
        dm_set_block_boundaries(chunk, offset, offset + request_granules - 1);
    return bump_range != DM_INVALID_INDEX ? dm_pack_u64(offset, dm_get_hole_length(bump_range))
                                          : DM_INVALID_GRANULE;
}

DM_NOINLINE dm_u64 dm_allocate_from_holes_noinline(dm_u32 lanes, dm_u32 chunk, dm_u64 state,
                                                   dm_u32 request_granules, dm_u32 options) {
    return dm_allocate_from_holes(lanes, chunk, state, request_granules, options);
}

#endif
