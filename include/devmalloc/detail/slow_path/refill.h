/* The first step after a failed fast path, which serves most requests in a pool with free space. */
#ifndef DEVMALLOC_DETAIL_SLOW_PATH_REFILL_H
#define DEVMALLOC_DETAIL_SLOW_PATH_REFILL_H

#include "empty_chunks.h"

/* Failure codes that the fast path returns in place of an offset. */
enum { DM_BUMP_NO_SPACE = DM_CHUNK_GRANULES, DM_BUMP_CONTENDED };

/* Serves a group after a failed fast-path `attempt`, from a contended active chunk or from empty
 * chunks. Returns this lane's block, or the stage at which the slow path continues. It makes no
 * calls and so needs no stack. */
DM_NOINLINE dm_stage_result dm_try_refill(dm_u32 lanes, dm_chunk_offset attempt,
                                          dm_u32 request_granules, dm_u32 align) {
    const dm_u32 total = dm_reduce_sum(lanes, request_granules);
    if (dm_the_pool.max_chunk_count == 0 || align > DM_CHUNK_GRANULES)
        return dm_skip_to_stage(DM_STAGE_RECYCLE_RANGE);
    if (total > DM_CHUNK_GRANULES)
        return dm_make_stage_result(dm_allocate_adjacent_chunks(lanes, request_granules, total),
                                    dm_make_step(DM_STAGE_RECYCLE_RANGE, 0));
    dm_chunk_offset position = {attempt.chunk, DM_INVALID_INDEX};
    if (attempt.offset == DM_BUMP_CONTENDED) {
        if (dm_is_leader(lanes)) {
            dm_u64 state = dm_load_relaxed(dm_get_state_word(position.chunk));
            position.offset =
                dm_bump_chunk(position.chunk, &state, total, dm_popcount(lanes), align, 0);
        }
        position.offset = dm_broadcast(lanes, position.offset);
    }
    if (position.offset == DM_INVALID_INDEX) {
        const dm_chunk_choice choice = dm_replace_active_chunk(lanes, position.chunk, total);
        if (choice.chunk == DM_INVALID_INDEX)
            return dm_make_stage_result(DM_INVALID_GRANULE, choice.next_step);
        position = dm_make_chunk_offset(choice.chunk, 0);
    }
    dm_sync_lanes(lanes); /* every lane writes after the leader's acquire */
    return dm_make_stage_result(
        dm_chunk_offset_to_granule(dm_assign_lane_blocks(
            lanes, position, dm_scan_partial_warp(lanes, request_granules, true),
            request_granules)),
        0);
}

#endif
