/* Warp slots. Each records an active chunk, from which its warps bump-allocate.
 *
 *   slot == launch id in the high half, active chunk + 1 in the low half
 *
 * A slot owns nothing. Warps move between slots and may share one, and the active chunk may have
 * been closed or reused: only the chunk's state word decides. */
#ifndef DEVMALLOC_DETAIL_METADATA_WARP_SLOT_H
#define DEVMALLOC_DETAIL_METADATA_WARP_SLOT_H

#include "chunk.h"

DM_INLINE dm_u64 *dm_get_slot_word(void) {
    return &dm_the_pool.slots[dm_get_warp_id() & dm_the_pool.slot_mask];
}

/* Returns the calling warp's slot, or 0 if `enabled` is false or there is no pool. */
DM_INLINE dm_u64 dm_read_slot(bool enabled) {
    return (enabled & (dm_the_pool.max_chunk_count != 0)) ? dm_load_relaxed(dm_get_slot_word()) : 0;
}

DM_INLINE dm_u64 dm_make_slot(dm_u32 active_chunk) {
    return dm_pack_u64(active_chunk + 1, dm_get_launch_id());
}

/* Returns the active chunk of `slot`; the result is at least chunk_count if it has none. */
DM_INLINE dm_u32 dm_get_active_chunk(dm_u64 slot) {
    return dm_get_low32(slot) - 1;
}

/* Returns whether the active chunk of `slot`, in `state`, dates from an earlier launch, is empty
 * and lies above low_chunks. Replacing such chunks moves small blocks to low addresses and keeps
 * the rest of the pool contiguous. */
DM_INLINE bool dm_is_active_chunk_stale(dm_u64 slot, dm_u64 state) {
    return (dm_get_high32(slot) != dm_get_launch_id()) & (dm_get_boundary_count(state) == 0) &
           (dm_get_active_chunk(slot) > dm_the_pool.low_chunks);
}

/* Clears DM_CHUNK_ACTIVE. Returns the previous state, or 0 if `active_chunk` is out of range. */
DM_INLINE dm_u64 dm_deactivate_chunk(dm_u32 active_chunk) {
    return active_chunk < dm_the_pool.max_chunk_count
               ? dm_fetch_and_relaxed(dm_get_state_word(active_chunk), ~DM_CHUNK_ACTIVE)
               : 0;
}

/* Clears DM_CHUNK_ACTIVE without waiting for the result. Another group of the slot may have set
 * it again after dm_deactivate_chunk. */
DM_INLINE void dm_clear_active_flag(dm_u32 active_chunk) {
    if (active_chunk < dm_the_pool.max_chunk_count)
        dm_atomic_and_relaxed(dm_get_state_word(active_chunk), ~DM_CHUNK_ACTIVE);
}

/* Retires `active_chunk` if the `previous_state` returned by dm_deactivate_chunk is empty. */
DM_INLINE void dm_retire_deactivated_chunk(dm_u32 active_chunk, dm_u64 previous_state) {
    dm_retire_chunk_if_empty(active_chunk, previous_state & ~DM_CHUNK_ACTIVE);
}

/* Points the slot at `chunk`, on which the caller has set DM_CHUNK_ACTIVE, and deactivates the
 * previous active chunk. */
DM_INLINE void dm_switch_active_chunk(dm_u32 chunk) {
    const dm_u32 old =
        dm_get_active_chunk(dm_exchange_relaxed(dm_get_slot_word(), dm_make_slot(chunk)));
    if (old != chunk)
        dm_retire_deactivated_chunk(old, dm_deactivate_chunk(old));
}

/* Opens the reserved `chunk` with `initial_state` and installs it in the slot in place of
 * `active_chunk`. Returns false if the chunk was released again, with no blocks allocated. */
DM_INLINE bool dm_activate_chunk(dm_u32 active_chunk, dm_u32 chunk, dm_u64 initial_state) {
    dm_u64 *const slot = dm_get_slot_word();
    const dm_u64 old_slot = dm_load_relaxed(slot);
    dm_open_chunk(chunk, initial_state);
    const bool installed = (dm_get_active_chunk(old_slot) == active_chunk ||
                            dm_get_active_chunk(old_slot) >= dm_the_pool.max_chunk_count) &&
                           dm_cas_relaxed(slot, old_slot, dm_make_slot(chunk)) == old_slot;
    /* If another group of the slot installed a chunk first, release this one. Otherwise
     * divergent lanes would keep one chunk each. */
    if (!installed && dm_try_close_chunk(chunk, initial_state)) {
        dm_release_chunk(chunk);
        return false;
    }
    dm_clear_active_flag(installed ? active_chunk : chunk);
    return true;
}

#endif
