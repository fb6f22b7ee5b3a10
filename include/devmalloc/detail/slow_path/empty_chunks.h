/* Serves a group from empty chunks: one new active chunk, or several adjacent ones. */
#ifndef DEVMALLOC_DETAIL_SLOW_PATH_EMPTY_CHUNKS_H
#define DEVMALLOC_DETAIL_SLOW_PATH_EMPTY_CHUNKS_H

#include "../metadata/warp_slot.h"
#include "frontier.h"
#include "range_setup.h"
#include "region_stripes.h"
#include "stage.h"

/* A chunk to allocate from or, if `chunk` is DM_INVALID_INDEX, the step to continue at. */
typedef struct dm_chunk_choice {
    dm_u32 chunk;
    bool is_reserved; /* the chunk is empty and not yet open */
    dm_step next_step;
} dm_chunk_choice;

DM_INLINE dm_chunk_choice dm_make_chunk_choice(dm_u32 chunk, dm_stage next_stage) {
    const dm_chunk_choice choice = {chunk, false, dm_make_step(next_stage, 0)};
    return choice;
}

/* Returns whether a chunk in `state` is worth recycling, which keeps the pool compact: three
 * quarters of it are holes. An active chunk is left to its warp slot unless it `is_own`. */
DM_INLINE bool dm_is_mostly_free(dm_u64 state, bool is_own) {
    return (dm_get_hole_granules(state) >= DM_CHUNK_GRANULES * 3 / 4) &
           (dm_get_boundary_count(state) != 0) &
           (is_own | !dm_has_any_flag(state, DM_CHUNK_ACTIVE));
}

/* The open chunks among a group's samples, and their free granules. */
typedef struct dm_sample_totals {
    dm_u32 open_count;
    dm_u32 free_granules;
} dm_sample_totals;

DM_INLINE dm_sample_totals dm_sum_samples(dm_u32 lanes, dm_u64 state) {
    const dm_sample_totals totals = {
        dm_popcount(dm_ballot(lanes, dm_has_any_flag(state, DM_CHUNK_OPEN))),
        dm_reduce_sum(lanes, dm_get_free_granules(state))};
    return totals;
}

/* Returns whether the sampled open chunks are several, and 3/8 free on average. */
DM_INLINE bool dm_is_sample_sparse(dm_sample_totals totals) {
    return (totals.open_count > 1) &
           (totals.free_granules >= totals.open_count * (DM_CHUNK_GRANULES * 3 / 8));
}

/* Returns whether packing pays, given the lanes' sampled `state`s. It is slow, so a sparse pool
 * omits it, unless the chunks are 3/4 free: there a few scattered blocks can leave no long run. */
DM_INLINE bool dm_is_packing_useful(dm_u32 lanes, dm_u64 state) {
    const dm_sample_totals totals = dm_sum_samples(lanes, state);
    return !dm_is_sample_sparse(totals) |
           (totals.free_granules >= totals.open_count * (DM_CHUNK_GRANULES * 3 / 4));
}

/* Returns whether `block_count` blocks of `granules` in all are large on average. */
DM_INLINE bool dm_has_large_blocks(dm_u32 granules, dm_u32 block_count) {
    return granules > block_count * DM_MAX_SMALL_GRANULES;
}

/* Installs an empty chunk of `stripe` in place of `active_chunk`, with its first `granules`
 * allocated for `block_count` blocks. */
DM_INLINE dm_chunk_choice dm_acquire_active_chunk(dm_u32 lanes, dm_stripe stripe,
                                                  dm_u32 active_chunk, dm_u32 granules,
                                                  dm_u32 block_count) {
    const dm_u32 chunk = dm_acquire_from_stripe(lanes, stripe, 1);
    /* A warp's first request may share a chunk, so that many warps with a few blocks each do not
     * make the pool grow. */
    const bool grows = dm_is_self_sizing() && active_chunk != DM_INVALID_INDEX;
    if (chunk == DM_INVALID_INDEX)
        return dm_make_chunk_choice(DM_INVALID_INDEX, dm_has_large_blocks(granules, block_count)
                                                          ? DM_STAGE_RECYCLE_RANGE
                                                      : grows ? DM_STAGE_GROW
                                                              : DM_STAGE_PROBE_CHUNK);
    const bool is_installed =
        dm_vote_any(lanes, dm_is_leader(lanes) &&
                               dm_activate_chunk(active_chunk, chunk,
                                                 dm_make_active_state(granules, block_count)));
    return dm_make_chunk_choice(is_installed ? chunk : DM_INVALID_INDEX, DM_STAGE_FOLLOW_SLOT);
}

/* Returns how many regions, from the first, may give an active chunk to a large block. That makes
 * short-lived blocks fast, but splits a free run, so it is confined to 1/16 of the pool. */
DM_INLINE dm_u32 dm_count_large_block_regions(dm_u32 chunk_count) {
    return dm_min(DM_COUNT_REGIONS(chunk_count) / 16, 1 + (dm_get_concurrent_warp_count() / 16));
}

/* Replaces an `active_chunk` that cannot fit the group's `granules` by an empty chunk, and
 * allocates them at its start. Returns no chunk if another stage is the better choice. */
DM_INLINE dm_chunk_choice dm_replace_active_chunk(dm_u32 lanes, dm_u32 active_chunk,
                                                  dm_u32 granules) {
    enum { DM_RECYCLE_SAMPLES = 4 };
    const bool has_active_chunk = active_chunk < dm_the_pool.max_chunk_count;
    const bool is_large = dm_has_large_blocks(granules, dm_popcount(lanes));
    if (has_active_chunk && is_large &&
        dm_vote_any(lanes,
                    dm_get_boundary_count(dm_load_relaxed(dm_get_state_word(active_chunk))) != 0))
        return dm_make_chunk_choice(DM_INVALID_INDEX, DM_STAGE_RECYCLE_RANGE);
    const dm_u32 chunk_count = dm_read_group_chunk_count(lanes);
    /* These accesses are independent, so that their latencies overlap. */
    const dm_u32 sampled_chunk = dm_get_random_below(active_chunk) - dm_get_rank(lanes);
    const dm_stripe stripe =
        dm_begin_next_stripe(lanes, active_chunk,
                             is_large ? dm_count_large_block_regions(chunk_count)
                                      : dm_count_active_chunk_regions(chunk_count));
    const bool takes_sample = has_active_chunk & !is_large &
                              (dm_get_rank(lanes) < DM_RECYCLE_SAMPLES) &
                              (sampled_chunk < active_chunk);
    const dm_u64 sample = takes_sample ? dm_load_relaxed(dm_get_state_word(sampled_chunk)) : 0;
    const dm_u64 previous_state =
        dm_deactivate_chunk(dm_is_leader(lanes) ? active_chunk : DM_INVALID_INDEX);
    dm_pair summary_and_frontier = {0, 0};
    if (dm_is_leader(lanes))
        summary_and_frontier = dm_load_pair(dm_get_pool_summary());
    const bool is_unsatisfiable = dm_exceeds_pool_summary(summary_and_frontier.first, granules);
    const bool are_runs_scarce = dm_are_long_runs_scarce(summary_and_frontier.second, chunk_count);

    const bool packs = dm_vote_any(lanes, are_runs_scarce) && dm_is_packing_useful(lanes, sample);
    const bool can_recycle =
        dm_is_mostly_free(previous_state, true) | dm_is_mostly_free(sample, false);
    dm_retire_deactivated_chunk(active_chunk, previous_state);
    if (dm_vote_any(lanes, can_recycle | packs | is_unsatisfiable)) {
        /* Attempt 1 of a probe reads the pool summary first, and fails the lanes that exceed it. */
        const dm_step step =
            is_unsatisfiable ? dm_make_step(DM_STAGE_PROBE_CHUNK, 1)
            : !packs ? dm_make_step(DM_STAGE_RECYCLE_CHUNK, 0)
                     : dm_make_step(is_large ? DM_STAGE_RECYCLE_RANGE : DM_STAGE_PACK_CHUNK, 0);
        const dm_chunk_choice choice = {DM_INVALID_INDEX, false, dm_broadcast(lanes, step)};
        return choice;
    }
    return dm_acquire_active_chunk(lanes, stripe, active_chunk, granules, dm_popcount(lanes));
}

enum { DM_MAX_ADJACENT_GRANULES = (dm_u32)DM_MAX_ADJACENT_CHUNKS * DM_CHUNK_GRANULES };

/* Allocates `request_granules` per lane, `total` in all, from the start of adjacent empty chunks.
 * Returns this lane's first granule, or DM_INVALID_GRANULE. */
DM_INLINE dm_u64 dm_allocate_adjacent_chunks(dm_u32 lanes, dm_u32 request_granules, dm_u32 total) {
    /* Starting at a chunk boundary can waste the space of one block, so the group must have many.
     */
    enum { DM_MIN_ADJACENT_BLOCKS = 16 };
    const dm_u32 unused = (0U - total) % DM_CHUNK_GRANULES;
    const dm_u32 count = (total + unused) / DM_CHUNK_GRANULES;
    if (count > DM_MAX_ADJACENT_CHUNKS || dm_popcount(lanes) < DM_MIN_ADJACENT_BLOCKS)
        return DM_INVALID_GRANULE;
    const dm_u32 chunk_count = dm_read_group_chunk_count(lanes);
    const dm_u32 random_chunk = dm_broadcast(lanes, dm_get_random_below(chunk_count));
    const dm_stripe stripe =
        dm_begin_next_stripe(lanes, random_chunk, DM_COUNT_REGIONS(chunk_count));
    if (dm_vote_any(lanes,
                    dm_is_leader(lanes) &&
                        dm_exceeds_pool_summary(dm_load_relaxed(dm_get_pool_summary()), total)))
        return DM_INVALID_GRANULE;
    const dm_u32 base = dm_acquire_from_stripe(lanes, stripe, count);
    if (base == DM_INVALID_INDEX)
        return DM_INVALID_GRANULE;
    const dm_u32 offset = dm_scan_sum(lanes, request_granules);
    dm_open_boundary_chunks(lanes, dm_make_chunk_span(base, offset, request_granules), base,
                            base + count, unused);
    dm_set_range_boundaries(base, offset, request_granules);
    return dm_get_chunk_start(base) + offset;
}

#endif
