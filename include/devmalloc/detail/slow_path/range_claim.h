/* Claims a given range of granules, which may span any number of chunks.
 *
 * The range is a partial head chunk, whole chunks and a partial tail chunk. They are acquired in
 * that order, and rolled back if one is unavailable. Until then the head is DM_CHUNK_PENDING and
 * the whole chunks are reserved, so that a scan does not mistake them for blocks. Every wait is
 * bounded. */
#ifndef DEVMALLOC_DETAIL_SLOW_PATH_RANGE_CLAIM_H
#define DEVMALLOC_DETAIL_SLOW_PATH_RANGE_CLAIM_H

#include "range_setup.h"

/* Makes [from, to) the bump range of `chunk`, if those granules are free and the chunk can be
 * locked. */
DM_INLINE void dm_move_bump_range(dm_u32 chunk, dm_u32 from, dm_u32 to) {
    dm_u64 state = dm_load_relaxed(dm_get_state_word(chunk));
    const bool is_in_bump_range = from >= dm_get_cursor(state) && to <= dm_get_limit(state);
    if (is_in_bump_range || dm_get_boundary_count(state) == 0 ||
        dm_get_free_granules(state) < to - from)
        return;
    state = dm_try_lock_chunk(chunk, state);
    if (state == 0)
        return;
    dm_u32 bump_range = DM_INVALID_INDEX;
    DM_NO_UNROLL
    for (dm_u32 read_count = 0; read_count < DM_MAX_BITMAP_READS;
         read_count++, state = dm_pause_and_reload_state(chunk)) {
        const dm_u32 continued = dm_has_any_flag(state, DM_CHUNK_CONTINUED) ? 1 : 0;
        dm_u32 boundary_count = continued;
        dm_u32 conflicts = 0;
        DM_NO_UNROLL
        for (dm_u32 i = 0; i < DM_CHUNK_SEGMENTS; i++) {
            DM_PREVENT_HOISTING(chunk);
            const dm_segment segment = dm_read_segment(chunk, i);
            const dm_u64 used_bits = dm_get_used_bits(segment, boundary_count);
            boundary_count += dm_count_segment_boundaries(segment);
            conflicts |= dm_popcount64(used_bits & dm_mask_segment(i, from, to));
        }
        if (boundary_count - continued == dm_get_boundary_count(state)) {
            bump_range = conflicts == 0 ? dm_make_hole(from, to) : DM_INVALID_INDEX;
            break;
        }
    }
    dm_unlock_chunk(chunk, bump_range, 0, 0);
}

/* Moves the bump ranges of the first and last chunk of the granules [from, to) over those
 * granules, because a claim takes partial chunks only from bump ranges. One lane calls this. */
DM_NOINLINE void dm_move_bump_ranges(dm_u64 from, dm_u64 to) {
    DM_NO_UNROLL
    for (;; from = to - 1 - dm_get_chunk_offset(to - 1)) {
        const bool is_last = dm_get_chunk_index(from) == dm_get_chunk_index(to - 1);
        dm_move_bump_range(dm_get_chunk_index(from), dm_get_chunk_offset(from),
                           is_last ? dm_get_chunk_offset(to - 1) + 1 : (dm_u32)DM_CHUNK_GRANULES);
        if (is_last)
            break;
    }
}

/* Allocates the offsets [from, to) of a `chunk` that is empty or has them in its bump range, and
 * adds `delta`, from dm_make_claim_delta, to its state. Returns whether it succeeded. */
DM_INLINE bool dm_claim_partial_chunk(dm_u32 chunk, dm_u32 from, dm_u32 to, dm_u32 delta) {
    enum { DM_MAX_CLAIM_ATTEMPTS = 24 };
    DM_NO_UNROLL
    for (dm_u32 attempt = 0; attempt < DM_MAX_CLAIM_ATTEMPTS; attempt++) {
        const dm_u64 state = dm_load_relaxed(dm_get_state_word(chunk));
        const dm_u64 before =
            dm_has_any_flag(state, DM_CHUNK_OPEN) ? dm_rewind_if_empty(state) : DM_EMPTY_STATE;
        if (from < dm_get_cursor(before) || to > dm_get_limit(before))
            return false;
        /* Ranges that share a chunk briefly wait for their neighbour, so that its bump range is
         * not split. */
        const bool is_out_of_order = attempt < DM_MAX_CLAIM_ATTEMPTS / 2 &&
                                     from > dm_get_cursor(before) && to < dm_get_limit(before);
        if (is_out_of_order || dm_has_any_flag(state, DM_CHUNK_LOCKED))
            continue;
        const dm_u64 after = dm_split_bump_range(before, from - dm_get_cursor(before), to - from) +
                             dm_unpack_claim_delta(delta);
        if (dm_has_any_flag(state, DM_CHUNK_OPEN)) {
            /* Acquires from dm_release_granules and dm_open_chunk, as dm_bump_chunk does. */
            if (dm_cas_acquire(dm_get_state_word(chunk), state, after) == state)
                return true;
            continue;
        }
        const dm_u64 bitmap =
            dm_acquire_chunks(dm_get_region_index(chunk), dm_get_chunk_bit(chunk));
        if (!dm_has_busy_bit(bitmap, chunk)) {
            dm_open_chunk(chunk, after);
            return true;
        }
        if (dm_has_interior_bit(bitmap, chunk))
            return false;
    }
    return false;
}

/* Reserves the chunks [from, to) for the caller, region by region. Returns the end of those it
 * reserved, which is `to` on success. */
DM_INLINE dm_u32 dm_claim_whole_chunks(dm_u32 from, dm_u32 to) {
    DM_NO_UNROLL
    for (; from < to; from = (dm_get_region_index(from) + 1) * DM_REGION_CHUNKS) {
        const dm_u32 region = dm_get_region_index(from);
        const dm_u32 requested_bits = dm_mask_range(region, from, to);
        DM_NO_UNROLL
        for (dm_u32 missing_bits =
                 dm_get_busy_bits(dm_acquire_chunks(region, requested_bits)) & requested_bits;
             missing_bits != 0; missing_bits &= missing_bits - 1) {
            const dm_u32 chunk = (region * DM_REGION_CHUNKS) + dm_find_lsb(missing_bits);
            if (!dm_try_close_empty_chunk(chunk, dm_load_relaxed(dm_get_state_word(chunk)))) {
                if (missing_bits != requested_bits)
                    dm_release_chunks(region, requested_bits & ~missing_bits);
                return from;
            }
        }
    }
    return to;
}

/* Claims the granules [from, to) on one lane. `head_delta` and `tail_delta` are the claim deltas
 * of the chunks at `from` and at `to`. Returns false after a rollback. */
DM_NOINLINE bool dm_claim_chunks(dm_u64 from, dm_u64 to, dm_u32 head_delta, dm_u32 tail_delta) {
    const dm_u32 whole_from = dm_get_chunk_index(from + DM_CHUNK_GRANULES - 1);
    const bool is_in_one_chunk = whole_from > dm_get_chunk_index(to);
    const bool has_head = dm_get_chunk_offset(from) != 0 && !is_in_one_chunk;
    head_delta += dm_get_low32(DM_CHUNK_PENDING);
    if (has_head && !dm_claim_partial_chunk(whole_from - 1, dm_get_chunk_offset(from),
                                            DM_CHUNK_GRANULES, head_delta))
        return false;
    const dm_u32 whole_to = dm_claim_whole_chunks(whole_from, dm_get_chunk_index(to));
    /* The tail is never rolled back, so it needs no flag. */
    if (whole_to == dm_get_chunk_index(to) &&
        (dm_get_chunk_offset(to) == 0 ||
         dm_claim_partial_chunk(whole_to, is_in_one_chunk ? dm_get_chunk_offset(from) : 0,
                                dm_get_chunk_offset(to), tail_delta))) {
        if (has_head)
            dm_atomic_and_relaxed(dm_get_state_word(whole_from - 1), ~DM_CHUNK_PENDING);
        return true;
    }
    dm_release_chunk_range(whole_from, whole_to);
    if (has_head) {
        const dm_u32 free_delta = dm_make_free_delta(DM_CHUNK_GRANULES - dm_get_chunk_offset(from),
                                                     head_delta & DM_BOUNDARY_COUNT_MASK);
        dm_finish_free(whole_from - 1,
                       dm_release_granules(whole_from - 1, free_delta, head_delta & DM_CHUNK_FLAGS),
                       0);
    }
    return false;
}

/* Allocates each lane's block of `length` granules at `from + offset`, or none of them. The
 * blocks are adjacent in lane order; a lane without one passes length 0. Returns whether it
 * succeeded. */
DM_NOINLINE bool dm_claim_range(dm_u32 lanes, dm_u64 from, dm_u32 offset, dm_u64 length) {
    const dm_u64 to =
        dm_shuffle64(lanes, from + offset + length, dm_find_msb(dm_ballot(lanes, length != 0)));
    const dm_u32 base = dm_get_chunk_index(from);
    offset += dm_get_chunk_offset(from);
    const dm_chunk_span span = dm_make_chunk_span(base, offset, length);
    const dm_u32 head_delta = dm_make_claim_delta(lanes, base, span);
    const dm_u32 tail_delta = dm_make_claim_delta(lanes, dm_get_chunk_index(to), span);
    if (!dm_vote_any(lanes, dm_is_leader(lanes) && to <= dm_read_pool_granules() &&
                                dm_claim_chunks(from, to, head_delta, tail_delta)))
        return false;
    dm_open_boundary_chunks(lanes, span, dm_get_chunk_index(from + DM_CHUNK_GRANULES - 1),
                            dm_get_chunk_index(to), 0);
    dm_set_range_boundaries(base, offset, length);
    return true;
}

#endif
