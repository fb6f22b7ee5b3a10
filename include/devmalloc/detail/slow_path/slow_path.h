/* The allocation slow path: runs the stages of stage.h until every lane has a block or has failed.
 */
#ifndef DEVMALLOC_DETAIL_SLOW_PATH_SLOW_PATH_H
#define DEVMALLOC_DETAIL_SLOW_PATH_SLOW_PATH_H

#include "chunk_stage.h"
#include "growth.h"
#include "range_stage.h"

/* A lane's request is the granules that it needs; once served, DM_REQUEST_SERVED plus its first
 * granule; and once failed, DM_INVALID_GRANULE. */
#define DM_REQUEST_SERVED (1ULL << 63)

DM_INLINE dm_u64 dm_update_request(dm_u64 request, dm_stage_result result) {
    return dm_get_result_granule(result) != DM_INVALID_GRANULE
               ? DM_REQUEST_SERVED + dm_get_result_granule(result)
               : request;
}

/* A group's progress through the stages. */
typedef struct dm_slow_path {
    dm_u64 request; /* of this lane */
    dm_step step;
    dm_u32 wait_index;  /* see pool_search.h */
    dm_u32 chunk_count; /* of the pool, when the group last read it */
} dm_slow_path;

/* Returns the longest request at `align` that is not known to be unsatisfiable. Before the steps
 * that need it, reads the pool summary; dm_try_refill has just done so for those it continues at.
 */
DM_INLINE dm_u64 dm_read_request_bound(dm_u32 lanes, dm_slow_path *path, dm_u32 align) {
    const dm_step probe_step = dm_make_step(DM_STAGE_PROBE_CHUNK, 0);
    const dm_step wait_step = dm_make_step(DM_STAGE_PROBE_CHUNK, DM_PROBE_CHUNK_ATTEMPTS - 1);
    const dm_u64 pool_granules = dm_get_chunk_start(path->chunk_count);
    if (path->step != dm_make_step(DM_STAGE_RECYCLE_RANGE, 0) &&
        (path->step <= probe_step || dm_get_stage(path->step) == DM_STAGE_PROBE_REGION))
        return pool_granules;
    const bool begins_waiting = path->wait_index == DM_INVALID_INDEX && path->step >= wait_step;
    const dm_u64 summary = dm_read_pool_summary(lanes, begins_waiting);
    if (begins_waiting)
        path->wait_index = dm_get_search_index(summary);
    /* While another group searches, more probes are unlikely to succeed. */
    if (summary >= DM_SUMMARY_SCANNING && path->step > probe_step)
        path->step = wait_step;
    const dm_u64 bound = dm_get_search_bound(summary, align, path->wait_index);
    return bound < pool_granules ? bound : pool_granules;
}

/* Fails the lanes of `path` whose request at `align` is unsatisfiable, even by growth. Two stages
 * also grow the pool early. If it grows, `path` restarts. */
DM_INLINE void dm_fail_unsatisfiable_requests(dm_u32 lanes, dm_slow_path *path, dm_u32 align) {
    const dm_u64 bound = dm_read_request_bound(lanes, path, align);
    const bool is_unsatisfiable = path->request < DM_REQUEST_SERVED && path->request > bound;
    const dm_stage stage = dm_get_stage(path->step);
    dm_u32 chunk_count = is_unsatisfiable ? 0 : path->chunk_count;
    if (dm_vote_any(lanes, dm_is_self_sizing() & (is_unsatisfiable | (stage == DM_STAGE_GROW) |
                                                  (stage == DM_STAGE_PROBE_REGION))))
        chunk_count =
            dm_grow_pool(lanes, path->chunk_count,
                         is_unsatisfiable ? dm_get_growth_demand(path->request, align) : 0,
                         stage != DM_STAGE_GROW);
    DM_PREVENT_HOISTING(path->step);
    if (chunk_count == 0)
        path->request = DM_INVALID_GRANULE;
    if (dm_get_stage(path->step) == DM_STAGE_GROW)
        path->step = dm_get_next_step(path->step, false);
    if (chunk_count > path->chunk_count) {
        path->chunk_count = chunk_count;
        path->step = dm_make_step(DM_STAGE_EMPTY_CHUNK, 0);
        path->wait_index = DM_INVALID_INDEX;
    }
}

/* Returns the step for a group that has found no adjacent chunks for its `request`s. In a sparse
 * pool, holes serve small blocks much faster than a range does. */
DM_INLINE dm_step dm_choose_range_or_holes(dm_u32 lanes, dm_u64 request, dm_u32 chunk_count) {
    const dm_u32 total = dm_reduce_sum(lanes, dm_clamp_u32(request, DM_MAX_ADJACENT_GRANULES));
    if (dm_has_large_blocks(total, dm_popcount(lanes)))
        return dm_make_step(DM_STAGE_RECYCLE_RANGE, 0);
    const dm_u32 distance = dm_get_rank(lanes) * (chunk_count / DM_WARP_LANES);
    const dm_u32 chunk = (dm_get_random_below(chunk_count) + distance) % chunk_count;
    const bool is_sparse =
        dm_is_sample_sparse(dm_sum_samples(lanes, dm_load_relaxed(dm_get_state_word(chunk))));
    return dm_make_step(is_sparse ? DM_STAGE_GROW : DM_STAGE_RECYCLE_RANGE, 0);
}

/* Runs the stages from `step` on, for `request` granules per lane. All `lanes` pass the same
 * `align` and `step`, and share the work until the last is done. Returns this lane's first granule,
 * or DM_INVALID_GRANULE. */
DM_NOINLINE dm_u64 dm_run_stages(dm_u32 lanes, dm_u64 request, dm_u32 align, dm_step step) {
    if (dm_the_pool.max_chunk_count == 0)
        return DM_INVALID_GRANULE;
    const bool exceeds_pool = request < DM_REQUEST_SERVED && request > dm_get_max_pool_granules();
    dm_slow_path path = {exceeds_pool ? DM_INVALID_GRANULE : request, step, DM_INVALID_INDEX,
                         dm_read_group_chunk_count(lanes)};
    if (step == dm_make_step(DM_STAGE_RECYCLE_RANGE, 0))
        path.step = dm_choose_range_or_holes(lanes, request, path.chunk_count);
    dm_u32 sleep_ns = 0;
    dm_u32 scan_options = dm_find_msb(align) * DM_SCAN_ALIGN_UNIT;
    do {
        DM_PREVENT_HOISTING(lanes);
        DM_PREVENT_HOISTING(align);
        DM_PREVENT_HOISTING(path.chunk_count);
        dm_fail_unsatisfiable_requests(lanes, &path, align);
        const dm_u64 granules = path.request < DM_REQUEST_SERVED ? path.request : 0;
        const dm_u32 clamped_granules = dm_clamp_u32(granules, DM_CHUNK_GRANULES + 1);
        const dm_u32 smallest = dm_reduce_min_nonzero(lanes, clamped_granules);
        if (smallest == 0)
            break;
        const dm_stage stage = dm_get_stage(path.step);
        if (stage == DM_STAGE_PROBE_REGION)
            sleep_ns = dm_back_off(lanes, sleep_ns, path.chunk_count);
        /* Large blocks skip chunk probes. While they wait they retry the cursor instead, in case an
         * extent has become empty. */
        dm_stage_result result = dm_skip_to_stage(
            dm_get_attempt(path.step) == 0 ? DM_STAGE_PROBE_REGION : DM_STAGE_NEXT_FIT);
        if (stage > DM_STAGE_EMPTY_CHUNK && stage != DM_STAGE_PROBE_CHUNK)
            result = dm_run_range_stage(lanes, granules, path.step, scan_options, path.chunk_count);
        else if (stage != DM_STAGE_PROBE_CHUNK || smallest <= DM_MAX_SMALL_GRANULES)
            result =
                dm_run_chunk_stage(lanes, clamped_granules, align, path.step, path.chunk_count);
        if (dm_vote_any(lanes, dm_get_result_granule(result) != DM_INVALID_GRANULE))
            sleep_ns = 0;
        if (dm_get_result_step(result) >= DM_STEP_NEEDS_EXACT_SCAN)
            scan_options |= DM_SCAN_EXACT;
        path.step = dm_get_result_step(result) % DM_STEP_NEEDS_EXACT_SCAN;
        path.request = dm_update_request(path.request, result);
    } while (dm_vote_any(lanes, path.request < DM_REQUEST_SERVED));
    return path.request != DM_INVALID_GRANULE ? path.request - DM_REQUEST_SERVED
                                              : DM_INVALID_GRANULE;
}

/* The entry of the slow path, with the parameters and result of dm_run_stages. A full warp first
 * runs the stages that fill holes, each with a single call. */
DM_INLINE dm_u64 dm_run_slow_path(dm_u32 lanes, dm_u64 request, dm_u32 align, dm_step step) {
    if (lanes == DM_ALL_LANES && align == 1 &&
        (step == dm_make_step(DM_STAGE_RECYCLE_CHUNK, 0) ||
         step == dm_make_step(DM_STAGE_PROBE_CHUNK, 0))) {
        do {
            const dm_stage_result result = DM_ABI_CALL(dm_run_warp_hole_stage)(
                request < DM_REQUEST_SERVED ? (dm_u32)request : 0, step);
            request = dm_update_request(request, result);
            if (!dm_vote_any(DM_ALL_LANES, request < DM_REQUEST_SERVED))
                return request - DM_REQUEST_SERVED;
            step = dm_get_result_step(result);
        } while (dm_get_stage(step) == DM_STAGE_PROBE_CHUNK);
        lanes = DM_ALL_LANES; /* so that the loop's calls need not preserve it */
        DM_PREVENT_HOISTING(lanes);
    }
    return DM_ABI_CALL(dm_run_stages)(lanes, request, align, step);
}

#endif
