/* The stages that find a free range anywhere in the pool, and claim it. */
#ifndef DEVMALLOC_DETAIL_SLOW_PATH_RANGE_STAGE_H
#define DEVMALLOC_DETAIL_SLOW_PATH_RANGE_STAGE_H

#include "next_fit.h"
#include "pool_search.h"
#include "stage.h"

enum { DM_MAX_GROUPED_GRANULES = 1 << 20 }; /* a longer block always has a range of its own */

/* Returns whether this lane's `request_granules` are part of the next range. If `is_grouped`, the
 * range holds every request that can be grouped; if not, or if none can, only the smallest. */
DM_INLINE bool dm_is_range_member(dm_u32 lanes, dm_u64 request_granules, bool is_grouped) {
    enum { DM_MAX_SCORE = 1 << 26 };
    const bool can_group = request_granules - 1 < DM_MAX_GROUPED_GRANULES;
    if (dm_vote_any(lanes, is_grouped && can_group))
        return can_group;
    const dm_u32 score =
        request_granules != 0 ? DM_MAX_SCORE + 1 - dm_clamp_u32(request_granules, DM_MAX_SCORE) : 0;
    return dm_get_lane_index() == dm_find_best_lane(lanes, score);
}

/* So few ranges of this `length` fit that each takes the lowest position, without the cursor. */
DM_INLINE bool dm_is_huge_range(dm_u64 length, dm_u32 chunk_count) {
    return length > dm_get_chunk_start(chunk_count) / 16;
}

/* Where a step looks for its range: in the regions [region, end), with the scan `options`. */
typedef struct dm_range_plan {
    dm_u32 region, end; /* `end` is 0 if the rest of the stage is pointless */
    dm_u32 options;
} dm_range_plan;

/* Returns how many regions a range of `length` granules needs at least. */
DM_INLINE dm_u32 dm_get_region_span(dm_u32 length) {
    return 1 + (length / DM_REGION_GRANULES);
}

/* Plans `attempt` to recycle the pool below chunk `frontier`, for a range of `length` granules.
 * Scans are slow and make later frees slower, so the effort rises with the frontier. */
DM_INLINE dm_range_plan dm_plan_recycling(dm_u32 frontier, dm_u32 attempt, dm_u32 length,
                                          dm_u32 options, dm_u32 chunk_count) {
    enum { DM_EMPTY_CHUNK_ATTEMPTS = 2, DM_FIRST_FIT_REGIONS = 255, DM_MAX_EXTRA_REGIONS = 1024 };
    const bool has_space = frontier <= chunk_count / 2;
    const dm_u32 span = dm_get_region_span(length);
    const dm_u32 walk_length =
        (dm_is_frontier_near_end(frontier, chunk_count)
             ? dm_min(DM_FIRST_FIT_REGIONS * span, DM_MAX_EXTRA_REGIONS + span)
             : span) +
        span;
    const dm_u32 region_count =
        dm_get_region_index(frontier + (has_space ? 0 : DM_REGION_CHUNKS - 1));
    const dm_u32 region =
        dm_choose_low_region(region_count + 1 - dm_min(walk_length, region_count));
    /* Concurrent warps would only collide in an area with less than a range for each. */
    const dm_u64 wave_chunks =
        (dm_u64)dm_get_concurrent_warp_count() * (1 + dm_get_chunk_index(length));
    const bool is_pointless =
        has_space && (frontier < wave_chunks || attempt == DM_EMPTY_CHUNK_ATTEMPTS);
    const dm_range_plan plan = {region,
                                is_pointless ? 0 : dm_min(region + walk_length, region_count),
                                options | (has_space ? (dm_u32)DM_SCAN_EMPTY_CHUNKS : 0)};
    return plan;
}

/* Plans `*step` for the lanes' `request_granules`, or advances it from recycling to next fit and
 * plans that. Moves the next-fit cursor if needed.
 */
DM_INLINE dm_range_plan dm_plan_range(dm_u32 lanes, dm_u64 request_granules, dm_step *step,
                                      dm_u32 options, dm_u32 chunk_count) {
    enum { DM_MAX_SUMMAND = 1 << 26 };
    const dm_u32 total = dm_reduce_sum(lanes, dm_clamp_u32(request_granules, DM_MAX_SUMMAND));
    const bool recycles = dm_get_stage(*step) == DM_STAGE_RECYCLE_RANGE;
    const bool retries = dm_get_stage(*step) == DM_STAGE_NEXT_FIT && dm_get_attempt(*step) != 0;
    dm_u32 chunk = 0; /* the frontier, or the new position of the cursor */
    if (dm_is_leader(lanes) && (recycles || (retries && !dm_is_huge_range(total, chunk_count))))
        chunk = dm_prepare_next_fit(total, recycles, chunk_count);

    DM_PREVENT_HOISTING(*step);
    DM_PREVENT_HOISTING(chunk_count);
    chunk = dm_min(dm_broadcast(lanes, chunk), chunk_count); /* the pool may have grown since */
    dm_range_plan plan = {0, DM_COUNT_REGIONS(chunk_count), options};
    if (dm_get_stage(*step) == DM_STAGE_RECYCLE_RANGE) {
        plan = dm_plan_recycling(chunk, dm_get_attempt(*step), total, options, chunk_count);
        if (plan.end == 0) { /* saves a call in a pool with space */
            *step = dm_make_step(DM_STAGE_NEXT_FIT, 0);
            plan.region = 0;
            plan.end = DM_COUNT_REGIONS(chunk_count);
        }
    } else if (dm_get_stage(*step) == DM_STAGE_NEXT_FIT) {
        plan.options |= DM_SCAN_EMPTY_CHUNKS;
        plan.end = chunk == chunk_count ? 0 : plan.end;
    } else if (dm_get_stage(*step) == DM_STAGE_PROBE_REGION) {
        plan.region = dm_get_random_below(plan.end);
        plan.end = dm_min(plan.region + (2 * dm_get_region_span(total)), plan.end);
    } else {
        plan.options |= DM_SCAN_EXHAUSTIVE;
    }
    plan.region = dm_broadcast(lanes, plan.region);
    plan.end = dm_broadcast(lanes, plan.end);
    return plan;
}

/* Completes a walk for `length` granules with `options`, which returned `result`. Returns the same
 * kind of result; a range that was found is then ready to claim. */
DM_NOINLINE dm_u64 dm_finish_walk(dm_u32 lanes, dm_u64 result, dm_u64 length, dm_u32 options) {
    dm_sync_lanes(lanes); /* the leader publishes after every lane's reads */
    if (dm_is_leader(lanes) && (options & DM_SCAN_EXHAUSTIVE) != 0)
        dm_end_search(result, dm_get_scan_align(options));
    if (result < DM_SCAN_FOUND)
        return result;
    if (dm_is_leader(lanes)) {
        dm_u64 first = result - DM_SCAN_FOUND;
        if ((options & DM_SCAN_EMPTY_CHUNKS) != 0) {
            first = dm_align_granule(dm_extend_range_backward(first), dm_get_scan_align(options));
        } else {
            /* The summaries that showed the run are about to be too high, or already were. */
            dm_clear_region_summaries(dm_get_chunk_index(first),
                                      dm_get_chunk_index(first + length - 1));
        }
        result = DM_SCAN_FOUND + first;
        dm_move_bump_ranges(first, first + length);
    }
    result = dm_broadcast64(lanes, result);
    if (dm_is_leader(lanes) && (options & DM_SCAN_EMPTY_CHUNKS) == 0)
        dm_restart_next_fit(result - DM_SCAN_FOUND + length, length);
    return result;
}

/* Added to the step in the result of dm_run_range_stage if a scan found a run that was not free.
 * Its bounds may have been coarse, so the group's later scans need DM_SCAN_EXACT. */
enum { DM_STEP_NEEDS_EXACT_SCAN = DM_STEP_LIMIT / 2 };

/* Returns the result of `step`, whose scan `result` is a range to claim or says what else happened.
 * This lane's block has `granules`, or none, at `offset` in the range. */
DM_INLINE dm_stage_result dm_finish_range_stage(dm_u32 lanes, dm_step step, dm_u64 result,
                                                dm_u32 offset, dm_u64 granules) {
    DM_PREVENT_HOISTING(step);
    if (result < DM_SCAN_SERVED)
        return dm_get_stage(step) == DM_STAGE_NEXT_FIT
                   ? dm_skip_to_stage(DM_STAGE_GROW)
                   : dm_make_stage_result(DM_INVALID_GRANULE, dm_get_next_step(step, false));
    if (result < DM_SCAN_FOUND)
        return dm_make_stage_result(result - DM_SCAN_SERVED - 1, dm_get_next_step(step, true));
    const dm_u64 first = result - DM_SCAN_FOUND;
    const bool is_claimed = dm_claim_range(lanes, first, offset, granules);
    const bool needs_exact_scan = !is_claimed && dm_get_stage(step) >= DM_STAGE_PROBE_REGION;
    return dm_make_stage_result(is_claimed && granules != 0 ? first + offset : DM_INVALID_GRANULE,
                                dm_get_next_step(step, is_claimed) +
                                    (needs_exact_scan ? (dm_u32)DM_STEP_NEEDS_EXACT_SCAN : 0));
}

/* Runs `step` for lanes that need `request_granules`; lanes that pass 0 only share the work.
 * `options` holds the alignment, and may hold DM_SCAN_EXACT. */
DM_NOINLINE dm_stage_result dm_run_range_stage(dm_u32 lanes, dm_u64 request_granules, dm_step step,
                                               dm_u32 options, dm_u32 chunk_count) {
    dm_range_plan plan = dm_plan_range(lanes, request_granules, &step, options, chunk_count);
    DM_PREVENT_HOISTING(step);
    DM_PREVENT_HOISTING(lanes);
    const dm_stage stage = dm_get_stage(step);
    if (plan.end == 0)
        return dm_skip_to_stage(DM_STAGE_GROW);
    const dm_u32 member_granules =
        dm_is_range_member(lanes, request_granules, (plan.options & DM_SCAN_EMPTY_CHUNKS) != 0)
            ? dm_clamp_u32(request_granules, DM_MAX_GROUPED_GRANULES + 1)
            : 0;
    const dm_u32 offset = dm_scan_sum(lanes, member_granules);
    const dm_u64 length = dm_shuffle64(lanes, offset + request_granules,
                                       dm_find_msb(dm_ballot(lanes, member_granules != 0)));
    if (stage == DM_STAGE_RECYCLE_RANGE && dm_is_huge_range(length, chunk_count))
        return dm_skip_to_stage(DM_STAGE_NEXT_FIT);
    dm_u64 result = DM_SCAN_SKIPPED;
    if (stage == DM_STAGE_NEXT_FIT && !dm_is_huge_range(length, chunk_count)) {
        if (dm_is_leader(lanes))
            result =
                DM_SCAN_FOUND + dm_fetch_next_fit_range(length, dm_get_scan_align(plan.options));
        result = dm_broadcast64(lanes, result);
    } else if (stage != DM_STAGE_SEARCH || dm_try_begin_search(lanes, chunk_count)) {
        result = dm_walk_regions(
            lanes, plan.region, plan.end, length,
            request_granules <= DM_CHUNK_GRANULES ? (dm_u32)request_granules : 0, plan.options);
        DM_PREVENT_HOISTING(lanes);
        DM_PREVENT_HOISTING(plan.options);
        result = dm_finish_walk(lanes, result, length, plan.options);
    }
    return dm_finish_range_stage(lanes, step, result, offset,
                                 member_granules > DM_MAX_GROUPED_GRANULES ? length
                                                                           : member_granules);
}

#endif
