/* Searches one region for a free run, one chunk per lane, and computes its summary. */
#ifndef DEVMALLOC_DETAIL_SLOW_PATH_REGION_SCAN_H
#define DEVMALLOC_DETAIL_SLOW_PATH_REGION_SCAN_H

#include "hole_fit.h"

/* The options of a scan are a sum of these. They include the alignment, to save a register. */
enum {
    /* Counts every busy chunk as full, and so reads only the region bitmap. */
    DM_SCAN_EMPTY_CHUNKS = 1,
    /* Reads the boundary bitmap even for a request of DM_MIN_COARSE_GRANULES or more. */
    DM_SCAN_EXACT = 2,
    /* Scans a region even while another group owns its summary. */
    DM_SCAN_EXHAUSTIVE = 4,
    /* Set by dm_scan_region while the group owns the summary. */
    DM_SCAN_OWNS_SUMMARY = 8,
    /* Times the base 2 logarithm of the alignment in granules. */
    DM_SCAN_ALIGN_UNIT = 16
};

DM_INLINE dm_u32 dm_get_scan_align(dm_u32 options) {
    return 1U << (options / DM_SCAN_ALIGN_UNIT);
}

/* A run this long contains an empty chunk, so the state words alone can rule it out. */
enum { DM_MIN_COARSE_GRANULES = (2 * DM_CHUNK_GRANULES) - 1 };

/* The result of a scan is one of these tags plus a value or, if it found no run, untagged bounds.
 */
#define DM_SCAN_FOUND (1ULL << 63)   /* plus the granule at which the request seems to fit */
#define DM_SCAN_SERVED (1ULL << 62)  /* plus 1 + the first granule of this lane's block, or 0 */
#define DM_SCAN_SKIPPED (1ULL << 61) /* another group is scanning the region */

/* The progress of a first fit over consecutive chunks or regions. */
typedef struct dm_first_fit {
    dm_u64 run_start; /* of the free run that reaches the next unit, or DM_UNKNOWN_RUN_START */
    dm_u32 longest;   /* of the runs that were too short; saturates */
} dm_first_fit;

/* A run that begins before a walk or in a skipped region is ignored, because a block placed in the
 * middle of a run would fragment it. */
#define DM_UNKNOWN_RUN_START (1ULL << 48)

/* Advances `fit` over the `unit` granules at `start`, which have the `packed` dm_free_runs or are
 * DM_SCAN_SKIPPED. Returns DM_SCAN_FOUND plus a granule if the run that reaches them holds `length`
 * granules, and else 0. */
DM_INLINE dm_u64 dm_advance_first_fit(dm_first_fit *fit, dm_u64 start, dm_u32 unit, dm_u64 packed,
                                      dm_u64 length, dm_u32 options) {
    const dm_free_runs runs = dm_unpack_free_runs(packed);
    const dm_u64 first = dm_align_granule(fit->run_start, dm_get_scan_align(options));
    const dm_u64 usable = first < start + runs.prefix ? start + runs.prefix - first : 0;
    if (usable >= length)
        return DM_SCAN_FOUND + first;
    fit->longest = dm_max(fit->longest, dm_max(dm_clamp_u32(usable, ~0U), runs.longest));
    if (runs.prefix != unit)
        fit->run_start =
            packed != DM_SCAN_SKIPPED ? start + unit - runs.suffix : DM_UNKNOWN_RUN_START;
    return 0;
}

/* Returns whether `packed` is known, and its longest run is at least `length` granules. */
DM_INLINE bool dm_has_long_run(dm_u64 packed, dm_u64 length) {
    return packed != DM_INVALID_GRANULE && dm_unpack_free_runs(packed).longest >= length;
}

/* Sets DM_CHUNK_TRACKED on `chunk`. Returns packed upper bounds on its free runs, or
 * DM_INVALID_GRANULE if it is locked, pending or reserved. `longest` covers only the holes of a
 * chunk that has blocks. The prefix and suffix come from the bitmap if `options` has DM_SCAN_EXACT,
 * and else from the state. */
DM_NOINLINE dm_u64 dm_track_chunk(dm_u32 chunk, dm_u32 options) {
    const dm_free_runs empty = {DM_CHUNK_GRANULES, DM_CHUNK_GRANULES, 0};
    dm_u64 state =
        chunk < dm_the_pool.max_chunk_count ? dm_load_acquire(dm_get_state_word(chunk)) : 0;
    if (!dm_has_any_flag(state, DM_CHUNK_OPEN)) {
        const dm_u64 bitmap = dm_read_region_bitmap(dm_get_region_index(chunk));
        if (!dm_has_busy_bit(bitmap, chunk))
            return dm_pack_free_runs(empty);
        return dm_has_interior_bit(bitmap, chunk) ? 0 : DM_INVALID_GRANULE;
    }
    if (!dm_has_any_flag(state, DM_CHUNK_TRACKED))
        state = dm_fetch_or_acquire(dm_get_state_word(chunk), DM_CHUNK_TRACKED);
    if (!dm_is_chunk_available(state, DM_CHUNK_PENDING))
        return DM_INVALID_GRANULE;
    if (dm_get_boundary_count(state) == 0)
        return dm_pack_free_runs(empty);
    dm_free_runs runs = dm_make_free_runs(dm_get_free_granules(state));
    if ((options & DM_SCAN_EXACT) != 0 && runs.longest != 0) {
        const dm_u64 summary = dm_is_chunk_summarized(state) ? dm_read_chunk_summary(chunk) : 0;
        if (summary != 0 &&
            dm_get_freed_since_summary(state, summary, dm_get_scan_align(options)) == 0)
            runs.longest = dm_min(runs.longest, dm_get_longest_hole(summary));
        runs.prefix = dm_read_free_prefix(chunk, state);
        runs.suffix = dm_read_free_suffix(chunk, state);
    }
    return dm_pack_free_runs(runs);
}

/* Returns the `packed` dm_free_runs of a chunk with the longest hole that remained after a `fit`
 * from dm_allocate_from_holes, or DM_INVALID_GRANULE if the chunk was busy. */
DM_INLINE dm_u64 dm_update_longest_hole(dm_u64 packed, dm_u64 fit) {
    dm_free_runs runs = dm_unpack_free_runs(packed);
    runs.longest = dm_get_high32(fit);
    return fit != DM_INVALID_GRANULE ? dm_pack_free_runs(runs) : DM_INVALID_GRANULE;
}

/* Returns the scan result for a `fit` from dm_allocate_from_holes in `chunk` that served some lane.
 */
DM_INLINE dm_u64 dm_make_served_result(dm_u32 chunk, dm_u64 fit) {
    const dm_u32 offset = dm_get_low32(fit);
    return DM_SCAN_SERVED +
           (offset != DM_INVALID_INDEX ? 1 + dm_get_chunk_start(chunk) + offset : 0);
}

/* Tracks each lane's `chunk`, or none for DM_INVALID_INDEX, and tries the holes of every one that
 * may fit `length` granules, the smallest of the lanes' `request_granules`. Returns DM_SCAN_SERVED
 * if any lane got a block, and else this lane's packed dm_free_runs, with `longest < length`. */
DM_NOINLINE dm_u64 dm_scan_chunks(dm_u32 lanes, dm_u32 chunk, dm_u32 request_granules,
                                  dm_u32 length, dm_u32 options) {
    dm_u64 packed = chunk != DM_INVALID_INDEX ? DM_INVALID_GRANULE : 0;
    for (;;) {
        DM_PREVENT_HOISTING(lanes);
        if (packed == DM_INVALID_GRANULE)
            packed = dm_track_chunk(chunk, options);
        const dm_u32 candidates = dm_ballot(lanes, dm_has_long_run(packed, length));
        if (candidates == 0) {
            /* The lanes retry together, so none waits while another of them holds a lock. */
            if (!dm_vote_any(lanes, packed == DM_INVALID_GRANULE))
                return packed;
            dm_pause();
            continue;
        }
        const dm_u32 candidate = dm_shuffle(lanes, chunk, dm_find_lsb(candidates));
        const dm_u64 fit = dm_allocate_from_holes_noinline(
            lanes, candidate,
            dm_is_leader(lanes) ? dm_load_relaxed(dm_get_state_word(candidate)) : 0,
            request_granules, dm_make_fit_options(0, dm_get_scan_align(options)));
        if (dm_vote_any(lanes, dm_get_low32(fit) != DM_INVALID_INDEX))
            return dm_make_served_result(candidate, fit);
        if (chunk == candidate)
            packed = dm_update_longest_hole(packed, fit);
    }
}

/* Takes ownership of the summary of `region`. Returns `options`, with DM_SCAN_OWNS_SUMMARY if that
 * succeeded. */
DM_INLINE dm_u32 dm_begin_region_scan(dm_u32 lanes, dm_u32 region, dm_u32 options) {
    dm_u64 *const word = dm_get_region_summary(region);
    const bool is_owner = dm_vote_any(lanes, dm_is_leader(lanes) &&
                                                 dm_try_begin_scan(word, dm_load_relaxed(word), 0));
    dm_sync_lanes(lanes); /* every lane reads after the leader's acquire */
    return options | (is_owner ? (dm_u32)DM_SCAN_OWNS_SUMMARY : 0);
}

/* Gives up any ownership of the summary of `region`, and publishes the scan's `result` if it is
 * untagged. Returns `result`. */
DM_INLINE dm_u64 dm_end_region_scan(dm_u32 lanes, dm_u32 region, dm_u64 result, dm_u32 options) {
    dm_u64 *const word = dm_get_region_summary(region);
    dm_sync_lanes(lanes); /* the leader publishes after every lane has tracked its chunks */
    if ((options & DM_SCAN_OWNS_SUMMARY) != 0 && dm_is_leader(lanes) &&
        (result >= DM_SCAN_SKIPPED ||
         !dm_try_publish_summary(word, 0,
                                 dm_make_summary_header(dm_get_scan_align(options)) | result)))
        dm_abort_scan(word);
    return result;
}

/* Returns this lane's chunk if `lanes` take one each from `first_chunk` on, or DM_INVALID_INDEX
 * past the end of its region. */
DM_INLINE dm_u32 dm_get_lane_chunk(dm_u32 lanes, dm_u32 first_chunk) {
    const dm_u32 chunk = first_chunk + dm_popcount(lanes & dm_get_lower_lanes());
    return (chunk ^ first_chunk) < DM_REGION_CHUNKS ? chunk : DM_INVALID_INDEX;
}

/* Returns the packed dm_free_runs of `chunk`, if the `busy_bits` of its region mean full. */
DM_INLINE dm_u64 dm_pack_chunk_bit(dm_u32 busy_bits, dm_u32 chunk) {
    const dm_u32 free_granules = (busy_bits & dm_get_chunk_bit(chunk)) == 0 ? DM_CHUNK_GRANULES : 0;
    const dm_free_runs runs = {free_granules, free_granules, 0};
    return dm_pack_free_runs(runs);
}

/* Returns the packed dm_free_runs of `region`, from its `prefix` and a `fit` over its chunks. */
DM_INLINE dm_u64 dm_pack_region_runs(dm_u32 region, dm_u32 prefix, dm_first_fit fit) {
    const dm_u32 suffix = ((region + 1) * DM_REGION_GRANULES) - dm_get_low32(fit.run_start);
    const dm_free_runs runs = {prefix, prefix == DM_REGION_GRANULES ? prefix : suffix, fit.longest};
    return dm_pack_free_runs(runs);
}

/* Searches `region` for `length` granules, and tries the holes inside its chunks for each lane's
 * `request_granules`, which is 0 or fits in a chunk. Returns a tagged result, or else publishes and
 * returns the packed dm_free_runs of the region. The runs at its two ends may continue in other
 * regions, so they are left to the caller and do not count towards `longest`. */
DM_NOINLINE dm_u64 dm_scan_region(dm_u32 lanes, dm_u32 region, dm_u32 request_granules,
                                  dm_u32 length, dm_u32 options) {
    if ((options & DM_SCAN_EMPTY_CHUNKS) == 0)
        options = dm_begin_region_scan(lanes, region, options);
    if ((options & (DM_SCAN_EMPTY_CHUNKS | DM_SCAN_OWNS_SUMMARY | DM_SCAN_EXHAUSTIVE)) == 0)
        return DM_SCAN_SKIPPED;
    const dm_u32 busy_bits = dm_broadcast(
        lanes, dm_is_leader(lanes) ? dm_get_busy_bits(dm_read_region_bitmap(region)) : 0);
    if (length < DM_MIN_COARSE_GRANULES || busy_bits != ~0U)
        options |= DM_SCAN_EXACT;
    dm_first_fit fit = {DM_UNKNOWN_RUN_START, 0};
    dm_u32 prefix = 0;
    dm_u32 chunk = region * DM_REGION_CHUNKS;
    dm_u64 result = 0;
    do {
        DM_PREVENT_HOISTING(lanes);
        DM_PREVENT_HOISTING(options);
        const dm_u64 own_runs = (options & DM_SCAN_EMPTY_CHUNKS) != 0
                                    ? dm_pack_chunk_bit(busy_bits, dm_get_lane_chunk(lanes, chunk))
                                    : dm_scan_chunks(lanes, dm_get_lane_chunk(lanes, chunk),
                                                     request_granules, length, options);
        result = own_runs >= DM_SCAN_SERVED ? own_runs : 0;
        dm_u32 rest = lanes;
        DM_NO_UNROLL
        do {
            const dm_u64 packed = dm_shuffle64(lanes, own_runs, dm_find_lsb(rest));
            prefix +=
                fit.run_start == DM_UNKNOWN_RUN_START ? dm_unpack_free_runs(packed).prefix : 0;
            if (result == 0)
                result = dm_advance_first_fit(&fit, dm_get_chunk_start(chunk), DM_CHUNK_GRANULES,
                                              packed, length, options);
            rest &= rest - 1;
        } while (++chunk % DM_REGION_CHUNKS != 0 && rest != 0 && result == 0);
    } while (chunk % DM_REGION_CHUNKS != 0 && result == 0);
    if (result == 0)
        result = dm_pack_region_runs(dm_get_region_index(chunk - 1), prefix, fit);
    return dm_end_region_scan(lanes, dm_get_region_index(chunk - 1), result, options);
}

#endif
