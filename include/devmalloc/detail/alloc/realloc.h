/* realloc. A block is resized in place by splitting it, or by merging it with a newly claimed
 * neighbour. One lane does this, and waits for locks only while its boundary bits agree with the
 * counts. */
#ifndef DEVMALLOC_DETAIL_ALLOC_REALLOC_H
#define DEVMALLOC_DETAIL_ALLOC_REALLOC_H

#include "copy.h"
#include "malloc.h"

/* Waits until `chunk`, which holds part of the caller's block, is unlocked. Then adds `delta` to
 * its state, or closes it if `close` is true. */
DM_INLINE void dm_update_state(dm_u32 chunk, dm_u64 delta, bool close) {
    for (;; dm_pause()) {
        const dm_u64 state = dm_load_relaxed(dm_get_state_word(chunk));
        const dm_u64 after = close ? DM_CHUNK_CLOSED : state + delta;
        if (!dm_has_any_flag(state, DM_CHUNK_LOCKED) &&
            dm_cas_acquire(dm_get_state_word(chunk), state, after) == state)
            return;
    }
}

/* Adds `delta` to the state of the chunk of `granule`, inside the caller's block. Then sets
 * `previous_bit`, if nonzero, for `granule - 1` and `own_bit` for `granule`. */
DM_INLINE void dm_insert_boundaries(dm_u64 granule, dm_u64 previous_bit, dm_u64 own_bit,
                                    dm_u64 delta) {
    const dm_u32 chunk = dm_get_chunk_index(granule);
    if (dm_has_any_flag(dm_load_relaxed(dm_get_state_word(chunk)), DM_CHUNK_OPEN)) {
        dm_update_state(chunk, delta, false);
    } else {
        /* An interior chunk is continued, and counts as tracked. */
        dm_open_chunk(chunk, DM_CHUNK_OPEN + DM_CHUNK_TRACKED + DM_CHUNK_CONTINUED + delta);
        dm_atomic_and_relaxed(dm_get_region_word(dm_get_region_index(chunk)),
                              ~dm_pack_u64(0, dm_get_chunk_bit(chunk)));
    }
    dm_fence(); /* the state counts these bits before they are set */
    if (previous_bit != 0)
        dm_atomic_or_relaxed(dm_get_boundary_word(granule - 1), previous_bit);
    dm_atomic_or_relaxed(dm_get_boundary_word(granule), own_bit);
}

/* Splits the block [first, end) into [first, split) and [split, end). */
DM_INLINE void dm_split_block(dm_u64 first, dm_u64 split, dm_u64 end) {
    if (dm_get_chunk_offset(split) != 0) {
        dm_insert_boundaries(split, dm_get_end_bit(split - 1), dm_get_start_bit(split),
                             2 * DM_BOUNDARY_UNIT);
    } else {
        dm_insert_boundaries(split - 1, 0, dm_get_end_bit(split - 1), DM_BOUNDARY_UNIT);
        dm_insert_boundaries(split, 0, dm_get_start_bit(split),
                             DM_BOUNDARY_UNIT - DM_CHUNK_CONTINUED);
    }
    if (dm_crosses_chunk_end(first, end - first))
        dm_set_spanning_block(first,
                              dm_crosses_chunk_end(first, split - first) ? split - first : 0);
    if (dm_crosses_chunk_end(split, end - split))
        dm_set_spanning_block(split, end - split);
}

/* Clears `previous_bit`, if nonzero, for `granule - 1` and `own_bit` for `granule`, which are
 * now inside the block [first, end). The chunk gains `added_flags`, or becomes interior. */
DM_INLINE void dm_remove_boundaries(dm_u64 first, dm_u64 end, dm_u64 granule, dm_u64 previous_bit,
                                    dm_u64 own_bit, dm_u64 added_flags) {
    const dm_u32 chunk = dm_get_chunk_index(granule);
    const bool interior =
        chunk != dm_get_chunk_index(first) && chunk != dm_get_chunk_index(end - 1);
    if (interior)
        dm_update_state(chunk, 0, true);
    if (previous_bit != 0)
        dm_atomic_and_relaxed(dm_get_boundary_word(granule - 1), ~previous_bit);
    dm_atomic_and_relaxed(dm_get_boundary_word(granule), ~own_bit);
    if (interior)
        dm_set_interior_range(chunk, chunk + 1);
    else
        dm_release_granules(chunk, dm_make_free_delta(0, previous_bit != 0 ? 2 : 1),
                            0 - added_flags);
}

/* Merges the blocks [first, split) and [split, end). */
DM_INLINE void dm_merge_blocks(dm_u64 first, dm_u64 split, dm_u64 end) {
    if (dm_crosses_chunk_end(split, end - split))
        dm_set_spanning_block(split, 0);
    if (dm_crosses_chunk_end(first, end - first))
        dm_set_spanning_block(first, end - first);
    if (dm_get_chunk_offset(split) != 0) {
        dm_remove_boundaries(first, end, split, dm_get_end_bit(split - 1), dm_get_start_bit(split),
                             0);
    } else {
        dm_remove_boundaries(first, end, split - 1, 0, dm_get_end_bit(split - 1), 0);
        dm_remove_boundaries(first, end, split, 0, dm_get_start_bit(split), DM_CHUNK_CONTINUED);
    }
}

/* Resizes the block of `length` granules at `first` to `request_granules`. Returns false if the
 * granules after it cannot be claimed. */
DM_NOINLINE bool dm_resize_in_place(dm_u64 first, dm_u64 length, dm_u64 request_granules) {
    if (request_granules < length) {
        dm_split_block(first, first + request_granules, first + length);
        dm_free_for_lane(dm_get_word_index(first + request_granules),
                         dm_get_granule_bit(first + request_granules));
        return true;
    }

    if (!dm_ensure_pool_granules(first + request_granules))
        return false;
    dm_move_bump_ranges(first + length, first + request_granules);
    if (!dm_claim_range(dm_get_lane_bit(), first + length, 0, request_granules - length))
        return false;
    dm_merge_blocks(first, first + length, first + request_granules);
    return true;
}

/* Returns the size in bytes of the live block at `pointer`, or 0 for any other pointer. */
DM_INLINE size_t dm_core_usable_size(const void *pointer) {
    const dm_u64 first = dm_pointer_to_granule(pointer);
    return first != DM_INVALID_GRANULE && dm_is_block_start(first)
               ? dm_get_block_granules(first) * DM_GRANULE_BYTES
               : 0;
}

/* Calls dm_resize_in_place for each `enabled` lane and returns its result. Lanes run one at a
 * time, because a lane that waits for a lock must not delay another's bitmap updates. */
DM_INLINE bool dm_resize_serially(dm_u32 lanes, bool enabled, dm_u64 first, dm_u64 length,
                                  dm_u64 request_granules) {
    bool resized = false;
    for (dm_u32 pending_lanes = dm_ballot(lanes, enabled); pending_lanes != 0;
         pending_lanes &= pending_lanes - 1) {
        if (dm_get_lane_index() == dm_find_lsb(pending_lanes))
            resized = DM_ABI_CALL(dm_resize_in_place)(first, length, request_granules);
        dm_sync_lanes(lanes);
    }
    return resized;
}

DM_INLINE void *dm_core_realloc(void *pointer, size_t bytes) {
    enum { DM_MIN_SHRINK_GRANULES = 16, DM_MIN_IN_PLACE_GRANULES = DM_CHUNK_GRANULES / 4 };
    const dm_u64 length = dm_core_usable_size(pointer) / DM_GRANULE_BYTES;
    if (length == 0 && pointer != (void *)0) {
        dm_record_bad_free(pointer);
        return (void *)0;
    }
    const dm_u64 request_granules = dm_bytes_to_granules(bytes);
    if (request_granules <= length &&
        length - request_granules < DM_MIN_SHRINK_GRANULES + (length / 4))
        return pointer;

    const dm_u32 lanes = dm_get_active_lanes();
    const dm_u64 first = dm_pointer_to_granule(pointer);
    const bool can_resize = length != 0 && first + request_granules <= dm_get_max_pool_granules() &&
                            (request_granules < length || !dm_is_block_start(first + length) ||
                             first + length == dm_read_pool_granules());
    /* For small blocks, a group copy is faster than growing each block serially. */
    const bool prefer_in_place =
        request_granules < length || dm_is_single_lane(lanes) || length >= DM_MIN_IN_PLACE_GRANULES;
    bool in_place =
        dm_resize_serially(lanes, can_resize && prefer_in_place, first, length, request_granules);

    const dm_u32 moving_lanes = dm_ballot(lanes, !in_place);
    const dm_u64 new_first =
        in_place ? DM_INVALID_GRANULE : dm_allocate_granules(moving_lanes, bytes, 1);
    in_place |=
        dm_resize_serially(lanes, can_resize && !in_place && new_first == DM_INVALID_GRANULE, first,
                           length, request_granules);
    dm_copy_blocks(lanes, new_first, first, new_first != DM_INVALID_GRANULE ? length : 0);
    if (new_first != DM_INVALID_GRANULE)
        dm_core_free(pointer);
    return in_place ? pointer : dm_finish_allocation(new_first, bytes);
}

#endif
