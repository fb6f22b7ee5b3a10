/* The stages that serve a group from one chunk. */
#ifndef DEVMALLOC_DETAIL_SLOW_PATH_CHUNK_STAGE_H
#define DEVMALLOC_DETAIL_SLOW_PATH_CHUNK_STAGE_H

#include "empty_chunks.h"
#include "hole_fit.h"

/* Estimates how many granules a chunk with `state` and `summary` can give in `stage`. Returns 0 if
 * neither its longest known hole nor all that was freed since would hold the `smallest` request at
 * `align`. */
DM_INLINE dm_u32 dm_score_chunk(dm_u64 state, dm_u64 summary, dm_stage stage, bool is_own,
                                dm_u32 smallest, dm_u32 align) {
    if (!dm_is_chunk_available(state, DM_CHUNK_PENDING))
        return 0;
    const dm_u32 hole_granules = dm_get_hole_granules(state);
    if (stage == DM_STAGE_RECYCLE_CHUNK)
        return dm_is_mostly_free(state, is_own) && hole_granules >= smallest ? hole_granules : 0;
    if (dm_get_free_granules(state) < smallest)
        return 0;
    if (dm_is_chunk_summarized(state) &&
        dm_max(dm_get_longest_hole(summary), dm_get_freed_since_summary(state, summary, align)) <
            smallest)
        return 0;
    const dm_u32 score = dm_get_free_granules(state);
    if (stage != DM_STAGE_PACK_CHUNK)
        return score;
    /* Packing prefers chunks with many blocks. The holes of the others are the long runs. */
    enum { DM_MIN_PACKED_BOUNDARIES = 16, DM_PACKING_WEIGHT = 4 };
    const dm_u32 boundary_count = dm_get_boundary_count(state);
    return boundary_count >= DM_MIN_PACKED_BOUNDARIES
               ? dm_min(score, 2 * boundary_count) * DM_PACKING_WEIGHT
               : 0;
}

/* Chooses a chunk of a random region, or the slot's `active_chunk`, for a `step` that fills holes.
 * `packs` is true for DM_STAGE_PACK_CHUNK. A probe prefers an empty chunk, which it reserves. */
DM_INLINE dm_chunk_choice dm_choose_chunk_with_holes(dm_u32 lanes, dm_u32 active_chunk,
                                                     dm_u32 request_granules, dm_u32 align,
                                                     dm_step step, bool packs, dm_u32 chunk_count) {
    enum { DM_LOW_PROBE_ATTEMPTS = 4, DM_SCORE_NOISE = DM_CHUNK_GRANULES / 16 };
    const bool recycles = dm_get_stage(step) == DM_STAGE_RECYCLE_CHUNK;
    dm_chunk_choice choice = {DM_INVALID_INDEX, false, dm_get_next_step(step, false)};
    if (recycles && active_chunk == DM_INVALID_INDEX)
        return choice;
    const dm_u32 region_count = recycles ? dm_get_region_index(active_chunk) + 1
                                : dm_get_attempt(step) < DM_LOW_PROBE_ATTEMPTS
                                    ? dm_count_active_chunk_regions(chunk_count)
                                    : DM_COUNT_REGIONS(chunk_count);
    const dm_u32 region = dm_broadcast(lanes, packs ? dm_choose_low_region(region_count)
                                                    : dm_get_random_below(region_count));
    const dm_u32 smallest = dm_reduce_min_nonzero(lanes, request_granules);
    const dm_u32 rotation = dm_broadcast(lanes, dm_get_random_below(DM_REGION_CHUNKS));
    dm_u32 chunk =
        (region * DM_REGION_CHUNKS) + ((rotation + dm_get_rank(lanes)) % DM_REGION_CHUNKS);
    if (active_chunk != DM_INVALID_INDEX && dm_is_leader(lanes) &&
        (dm_get_rank(lanes) != 0 || rotation % 2 == 0))
        chunk = active_chunk;
    dm_pair words = {0, 0}; /* the state, and the summary unless the step recycles */
    if (chunk < dm_the_pool.max_chunk_count && recycles)
        words.first = dm_load_relaxed(dm_get_state_word(chunk));
    else if (chunk < dm_the_pool.max_chunk_count)
        words = dm_load_pair(dm_get_state_word(chunk));
    if (!recycles && !packs) {
        if (dm_is_leader(lanes))
            choice.chunk = dm_acquire_adjacent_chunks(
                region, ~dm_get_busy_bits(dm_read_region_bitmap(region)), rotation, 1);
        choice.chunk = dm_broadcast(lanes, choice.chunk);
        choice.is_reserved = choice.chunk != DM_INVALID_INDEX;
        if (choice.is_reserved)
            return choice;
    }
    /* A lane samples one chunk, so a small group makes more attempts. */
    if (packs && rotation >= dm_popcount(lanes))
        choice.next_step = step;
    const dm_u32 score = dm_score_chunk(words.first, words.second,
                                        packs      ? DM_STAGE_PACK_CHUNK
                                        : recycles ? DM_STAGE_RECYCLE_CHUNK
                                                   : DM_STAGE_PROBE_CHUNK,
                                        chunk == active_chunk, smallest, align);
    /* Without noise, all concurrent groups would choose the same chunk. */
    const dm_u32 noise = (chunk * (rotation + 1)) % DM_SCORE_NOISE;
    const dm_u32 best_lane = dm_find_best_lane(lanes, score != 0 ? score + noise : 0);
    if (best_lane != DM_INVALID_INDEX)
        choice.chunk = dm_shuffle(lanes, chunk, best_lane);
    return choice;
}

/* Chooses the slot's `active_chunk` if another group has just installed one that fits the lanes'
 * `request_granules`, and else installs an empty chunk. */
DM_INLINE dm_chunk_choice dm_choose_active_chunk(dm_u32 lanes, dm_u32 active_chunk,
                                                 dm_u32 request_granules, dm_u32 align,
                                                 dm_u32 chunk_count) {
    const dm_u32 total = dm_reduce_sum(lanes, request_granules);
    const dm_u64 state =
        active_chunk != DM_INVALID_INDEX ? dm_load_relaxed(dm_get_state_word(active_chunk)) : 0;
    if (dm_vote_any(lanes, align == 1 && total <= dm_get_bump_granules(state) &&
                               dm_is_chunk_available(state, 0) &&
                               dm_has_any_flag(state, DM_CHUNK_ACTIVE)))
        return dm_make_chunk_choice(active_chunk, DM_STAGE_EMPTY_CHUNK);
    if (dm_has_large_blocks(total, dm_popcount(dm_ballot(lanes, request_granules != 0))))
        return dm_make_chunk_choice(DM_INVALID_INDEX, DM_STAGE_RECYCLE_RANGE);
    return dm_acquire_active_chunk(
        lanes,
        dm_begin_next_stripe(lanes, active_chunk, dm_count_active_chunk_regions(chunk_count)),
        active_chunk, 0, 0);
}

/* Allocates as many of the lanes' `request_granules` as it can from the chunk of `choice`, adjacent
 * if they fit its bump range, and makes it the active chunk. Returns this lane's offset, or
 * DM_INVALID_INDEX. If `is_leaf`, the group is a full warp and no function is called. */
DM_INLINE dm_u32 dm_allocate_from_chunk(dm_u32 lanes, dm_chunk_choice choice,
                                        dm_u32 request_granules, dm_u32 align, dm_stage stage,
                                        bool is_leaf) {
    enum { DM_MAX_HOLES_PER_GROUP = 8 };
    const dm_u32 chunk = choice.chunk;
    dm_u64 state = dm_is_leader(lanes) ? dm_load_relaxed(dm_get_state_word(chunk)) : 0;
    const dm_prefix prefix = is_leaf ? dm_scan_full_warp(request_granules)
                                     : dm_scan_partial_warp(lanes, request_granules, true);
    const dm_u32 granules =
        choice.is_reserved && prefix.below + request_granules > DM_CHUNK_GRANULES
            ? 0
            : request_granules;
    const dm_u32 total = dm_reduce_sum(lanes, granules);
    const dm_u32 block_count = dm_popcount(dm_ballot(lanes, granules != 0));
    dm_u32 offset = 0;
    if (dm_is_leader(lanes)) {
        if (choice.is_reserved)
            dm_open_chunk(chunk, dm_make_active_state(total, block_count));
        else
            offset = dm_bump_chunk(chunk, &state, total, block_count, align, DM_CHUNK_ACTIVE);
    }
    dm_sync_lanes(lanes); /* every lane writes after the leader's acquire */
    offset = dm_broadcast(lanes, offset);
    if (offset != DM_INVALID_INDEX) {
        if (granules != 0)
            dm_set_group_boundaries(chunk, offset, prefix, granules,
                                    prefix.below + granules == total);
        dm_sync_lanes(lanes); /* a lane may immediately free a block whose bits another lane set */
        offset = granules != 0 ? offset + prefix.below : DM_INVALID_INDEX;
    } else {
        const dm_u32 options =
            dm_make_fit_options(stage == DM_STAGE_PROBE_CHUNK || stage == DM_STAGE_PACK_CHUNK
                                    ? 1
                                    : 1 + (total / DM_MAX_HOLES_PER_GROUP),
                                align);
        offset = dm_get_low32(
            is_leaf
                ? dm_allocate_from_holes(lanes, chunk, state, request_granules, options)
                : dm_allocate_from_holes_noinline(lanes, chunk, state, request_granules, options));
    }
    if (dm_vote_any(lanes, offset != DM_INVALID_INDEX) && dm_is_leader(lanes))
        dm_switch_active_chunk(chunk);
    return offset;
}

/* Returns the slot's active chunk, or DM_INVALID_INDEX if it has none or `step` is a repeated
 * probe. */
DM_INLINE dm_u32 dm_read_active_chunk(dm_u32 lanes, dm_step step) {
    const dm_u32 chunk = step <= dm_make_step(DM_STAGE_PROBE_CHUNK, 0) && dm_is_leader(lanes)
                             ? dm_get_active_chunk(dm_load_relaxed(dm_get_slot_word()))
                             : DM_INVALID_INDEX;
    return dm_broadcast(lanes, chunk < dm_the_pool.max_chunk_count ? chunk : DM_INVALID_INDEX);
}

/* Calls dm_allocate_from_chunk if `choice` has a chunk, and returns the result of `step`. */
DM_INLINE dm_stage_result dm_allocate_from_choice(dm_u32 lanes, dm_chunk_choice choice,
                                                  dm_u32 request_granules, dm_u32 align,
                                                  dm_step step, bool is_leaf) {
    if (choice.chunk == DM_INVALID_INDEX)
        return dm_make_stage_result(DM_INVALID_GRANULE, choice.next_step);
    const dm_u32 offset = dm_allocate_from_chunk(
        lanes, choice, request_granules <= DM_CHUNK_GRANULES ? request_granules : 0, align,
        dm_get_stage(step), is_leaf);
    const bool is_served = offset != DM_INVALID_INDEX;
    return dm_make_stage_result(is_served ? dm_get_chunk_start(choice.chunk) + offset
                                          : DM_INVALID_GRANULE,
                                dm_get_next_step(step, dm_vote_any(lanes, is_served)));
}

/* Runs `step`, a stage that uses one chunk. `request_granules` is 0 for a lane that only shares the
 * work, and above a chunk for one that these stages cannot serve. */
DM_NOINLINE dm_stage_result dm_run_chunk_stage(dm_u32 lanes, dm_u32 request_granules, dm_u32 align,
                                               dm_step step, dm_u32 chunk_count) {
    const dm_stage stage = dm_get_stage(step);
    const dm_u32 active_chunk = dm_read_active_chunk(lanes, step);
    dm_chunk_choice choice = dm_make_chunk_choice(
        stage == DM_STAGE_FOLLOW_SLOT ? active_chunk : DM_INVALID_INDEX, DM_STAGE_EMPTY_CHUNK);
    if (stage != DM_STAGE_FOLLOW_SLOT && stage != DM_STAGE_EMPTY_CHUNK)
        choice = dm_choose_chunk_with_holes(lanes, active_chunk, request_granules, align, step,
                                            stage == DM_STAGE_PACK_CHUNK, chunk_count);
    if (stage != DM_STAGE_PROBE_CHUNK && stage != DM_STAGE_PACK_CHUNK &&
        choice.chunk == DM_INVALID_INDEX)
        choice = dm_choose_active_chunk(lanes, active_chunk, request_granules, align, chunk_count);
    return dm_allocate_from_choice(lanes, choice, request_granules, align, step, false);
}

/* Runs `step`, a stage that fills holes, for a full warp with no alignment. This is the common case
 * in a fragmented pool, so it has a copy that calls nothing: nested calls would spend more time on
 * saving registers than on the hole fit. */
DM_NOINLINE dm_stage_result dm_run_warp_hole_stage(dm_u32 request_granules, dm_step step) {
    const dm_u32 chunk_count = /* recycling looks only below the active chunk */
        dm_get_stage(step) == DM_STAGE_RECYCLE_CHUNK ? 0 : dm_read_group_chunk_count(DM_ALL_LANES);
    const dm_chunk_choice choice =
        dm_choose_chunk_with_holes(DM_ALL_LANES, dm_read_active_chunk(DM_ALL_LANES, step),
                                   request_granules, 1, step, false, chunk_count);
    return dm_allocate_from_choice(DM_ALL_LANES, choice, request_granules, 1, step, true);
}

#endif
