/* The fast path of malloc: one CAS on the warp slot's active chunk, shared by the lanes that
 * call together. dm_allocate_slow is the only fallback. */
#ifndef DEVMALLOC_DETAIL_ALLOC_MALLOC_H
#define DEVMALLOC_DETAIL_ALLOC_MALLOC_H

#include "../slow_path/refill.h"
#include "../slow_path/slow_path.h"
#include "free.h"

DM_INLINE bool dm_can_bump(dm_u64 slot, dm_u32 granules) {
    return (dm_get_active_chunk(slot) < dm_the_pool.max_chunk_count) &
           (granules <= DM_CHUNK_GRANULES);
}

/* Makes one attempt to allocate `granules` for `block_count` blocks from the active chunk of
 * `slot`, whose expected state is `state`. Returns the offset, DM_BUMP_NO_SPACE or
 * DM_BUMP_CONTENDED. */
DM_INLINE dm_u32 dm_try_bump_from_state(dm_u64 slot, dm_u64 state, dm_u32 granules,
                                        dm_u32 block_count, dm_u32 align) {
    const dm_bump_plan plan = dm_plan_bump(state, granules, block_count, align);
    if (!plan.fits | dm_is_active_chunk_stale(slot, state))
        return DM_BUMP_NO_SPACE;
    /* Acquires from dm_release_granules and dm_open_chunk, as dm_bump_chunk does. */
    const dm_u64 old =
        dm_cas_acquire(dm_get_state_word(dm_get_active_chunk(slot)), state, plan.after);
    return old == state ? plan.from : (dm_u32)DM_BUMP_CONTENDED;
}

/* The fast path of a group's leader: loads the state word and calls dm_try_bump_from_state. */
DM_INLINE dm_u32 dm_try_bump_for_group(dm_u64 slot, dm_u32 granules, dm_u32 block_count,
                                       dm_u32 align) {
    const dm_u64 state = dm_can_bump(slot, granules)
                             ? dm_load_relaxed(dm_get_state_word(dm_get_active_chunk(slot)))
                             : 0;
    return dm_try_bump_from_state(slot, state, granules, block_count, align);
}

/* The fast path of a single lane, which is bound by memory latency. It skips the load of the
 * state word: the CAS expects the state left by freeing one block of `granules` at offset 0. If
 * the CAS fails, its result is the current state for one more attempt. Returns the offset,
 * DM_BUMP_NO_SPACE or DM_BUMP_CONTENDED. */
DM_INLINE dm_u32 dm_try_bump_for_lane(dm_u64 slot, dm_u32 granules, dm_u32 align) {
    if (!dm_can_bump(slot, granules))
        return DM_BUMP_NO_SPACE;
    const dm_u64 predicted_state = dm_make_active_state(granules, 0) + (granules * DM_HOLE_UNIT);
    const bool is_current = !dm_is_active_chunk_stale(slot, predicted_state);
    /* Acquires from dm_release_granules and dm_open_chunk, as dm_bump_chunk does. */
    const dm_u64 state =
        dm_cas_acquire(dm_get_state_word(dm_get_active_chunk(slot)), predicted_state,
                       is_current ? dm_make_active_state(granules, 1) : predicted_state);
    return is_current && state == predicted_state
               ? 0
               : dm_try_bump_from_state(slot, state, granules, 1, align);
}

/* Converts `bytes` to granules. A request for 0 bytes takes one, so that its pointer is unique. */
DM_INLINE dm_u64 dm_bytes_to_granules(size_t bytes) {
    return ((bytes - (bytes != 0 ? 1 : 0)) / DM_GRANULE_BYTES) + 1;
}

/* An `attempt` holds the active chunk, and this lane's offset in it or a failure code. */
DM_INLINE bool dm_is_bump_successful(dm_chunk_offset attempt) {
    return attempt.offset < DM_BUMP_NO_SPACE;
}

DM_INLINE dm_chunk_offset dm_try_allocate_for_lane(dm_u32 request_granules, dm_u32 align) {
    const dm_u64 slot = dm_read_slot(true);
    const dm_chunk_offset position = {dm_get_active_chunk(slot),
                                      dm_try_bump_for_lane(slot, request_granules, align)};
    if (dm_is_bump_successful(position))
        dm_set_block_boundaries(position.chunk, position.offset,
                                position.offset + request_granules - 1);
    return position;
}

/* Bumps for the group of `lanes` and returns the attempt to all of them. `slot` and
 * `total_granules` are the leader's; the other lanes pass a zero `slot`, and so access no memory.
 */
DM_INLINE dm_chunk_offset dm_try_bump_as_leader(dm_u32 lanes, dm_u64 slot, dm_u32 total_granules,
                                                dm_u32 align) {
    const dm_u32 offset = dm_try_bump_for_group(slot, total_granules, dm_popcount(lanes), align);
    dm_sync_lanes(lanes); /* every lane writes after the leader's acquire */
    const dm_u32 chunk = dm_broadcast(lanes, dm_get_active_chunk(slot));
    return dm_make_chunk_offset(chunk, dm_broadcast(lanes, offset));
}

DM_INLINE dm_chunk_offset dm_try_allocate_for_group(dm_u32 lanes, dm_u32 request_granules,
                                                    dm_u32 align) {
    const dm_u64 slot = dm_read_slot(dm_is_leader(lanes)); /* overlaps the prefix scan */
    const dm_prefix prefix = dm_scan_lane_sizes(lanes, request_granules);
    const dm_chunk_offset position =
        dm_try_bump_as_leader(lanes, slot, prefix.below + request_granules, align);
    return dm_is_bump_successful(position)
               ? dm_assign_lane_blocks(lanes, position, prefix, request_granules)
               : position;
}

/* As dm_bytes_to_granules, but clamped to DM_MAX_ADJACENT_GRANULES + 1. */
DM_INLINE dm_u32 dm_bytes_to_clamped_granules(size_t bytes) {
    const dm_u32 clamped_bytes =
        dm_clamp_u32(bytes, (DM_MAX_ADJACENT_GRANULES + 1) * DM_GRANULE_BYTES);
    return dm_max(clamped_bytes + DM_GRANULE_BYTES - 1, DM_GRANULE_BYTES) / DM_GRANULE_BYTES;
}

/* Tries the fast path for `bytes` per lane, aligned to `align` granules. A full warp has its own
 * copy of the code, because collectives are much faster with a constant mask. */
DM_INLINE dm_chunk_offset dm_try_bump_active_chunk(dm_u32 lanes, size_t bytes, dm_u32 align) {
    const dm_u32 request_granules = dm_bytes_to_clamped_granules(bytes);
    if (lanes == DM_ALL_LANES)
        return dm_try_allocate_for_group(DM_ALL_LANES, request_granules, align);
    return dm_is_single_lane(lanes) ? dm_try_allocate_for_lane(request_granules, align)
                                    : dm_try_allocate_for_group(lanes, request_granules, align);
}

/* The fallback after a failed fast-path `attempt`. Returns this lane's first granule, or
 * DM_INVALID_GRANULE. */
DM_INLINE dm_u64 dm_allocate_slow(dm_u32 lanes, dm_chunk_offset attempt, size_t bytes,
                                  dm_u32 align) {
    /* The addresses are taken here and not at the calls in free.h. Otherwise a kernel that only
     * frees would count the registers of every DM_ABI_CALL function. */
    (void)DM_ABI_CALL(dm_finish_free);
    (void)DM_ABI_CALL(dm_free_long_block);
    (void)DM_ABI_CALL(dm_record_bad_frees);
    (void)DM_ABI_CALL(dm_record_bad_free);
    const dm_stage_result result =
        DM_CAPPED_CALL(dm_try_refill)(lanes, attempt, dm_bytes_to_clamped_granules(bytes), align);
    if (dm_get_result_granule(result) != DM_INVALID_GRANULE)
        return dm_get_result_granule(result);
    DM_PREVENT_HOISTING64(bytes);
    return dm_run_slow_path(lanes, dm_bytes_to_granules(bytes), align, dm_get_result_step(result));
}

/* Allocates `bytes` per lane. Returns this lane's first granule, or DM_INVALID_GRANULE. All
 * `lanes` pass the same `align`, a power of two of granules, and a size that is a multiple of
 * it. */
DM_INLINE dm_u64 dm_allocate_granules(dm_u32 lanes, size_t bytes, dm_u32 align) {
    const dm_chunk_offset attempt = dm_try_bump_active_chunk(lanes, bytes, align);
    return dm_is_bump_successful(attempt) ? dm_chunk_offset_to_granule(attempt)
                                          : dm_allocate_slow(lanes, attempt, bytes, align);
}

/* Returns the pointer to granule `first`. For DM_INVALID_GRANULE, records a failed request of
 * `bytes` and returns NULL. */
DM_INLINE void *dm_finish_allocation(dm_u64 first, size_t bytes) {
    if (first != DM_INVALID_GRANULE)
        return dm_granule_to_pointer(first);
    DM_ABI_CALL(dm_record_allocation_failure)(bytes);
    return (void *)0;
}

DM_INLINE void *dm_core_malloc(size_t bytes) {
    const dm_u32 lanes = dm_get_active_lanes();
    const dm_chunk_offset attempt = dm_try_bump_active_chunk(lanes, bytes, 1);
    if (dm_is_bump_successful(attempt))
        return dm_granule_to_pointer(dm_chunk_offset_to_granule(attempt));
    return dm_finish_allocation(dm_allocate_slow(lanes, attempt, bytes, 1), bytes);
}

#endif
