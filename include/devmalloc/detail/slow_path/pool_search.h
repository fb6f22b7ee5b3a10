/* The search of the whole pool, which alone can show that a request is unsatisfiable.
 *
 * One group searches at a time, as the owner of the pool summary. A failed search stores a bound on
 * the runs that stayed free throughout it. Even after frees have invalidated that bound, it answers
 * every group that was waiting before the search began. Two counters in the summary identify these:
 *
 *   index   searches begun, modulo DM_SEARCH_COUNT_LIMIT
 *   age     searches begun after the one that stored the bound, saturating
 *
 * A group that began to wait at `wait_index` may use the bound if index - wait_index > age. If the
 * index wraps, the difference is too small, which only costs another search. */
#ifndef DEVMALLOC_DETAIL_SLOW_PATH_POOL_SEARCH_H
#define DEVMALLOC_DETAIL_SLOW_PATH_POOL_SEARCH_H

#include "pool_walk.h"

enum { DM_SEARCH_COUNT_LIMIT = 1 << (DM_POOL_LONGEST_SHIFT / 2) };

DM_INLINE dm_u32 dm_get_search_index(dm_u64 summary) {
    return dm_get_low32(summary) % DM_SEARCH_COUNT_LIMIT;
}
DM_INLINE dm_u32 dm_get_search_age(dm_u64 summary) {
    return dm_get_low32(summary) / DM_SEARCH_COUNT_LIMIT % DM_SEARCH_COUNT_LIMIT;
}

/* Returns the pool `summary` without its flags, and with one more search counted. */
DM_INLINE dm_u64 dm_count_search(dm_u64 summary) {
    const dm_u32 age = dm_min(dm_get_search_age(summary) + 1, DM_SEARCH_COUNT_LIMIT - 1);
    return (summary & (DM_SUMMARY_CLEAN - (1ULL << DM_POOL_LONGEST_SHIFT))) +
           (age * DM_SEARCH_COUNT_LIMIT) + dm_get_search_index(summary + 1);
}

/* Returns the longest request aligned to `align` that the pool `summary` does not rule out, or
 * DM_INVALID_GRANULE. `wait_index` is DM_INVALID_INDEX for a group that is not waiting. */
DM_INLINE dm_u64 dm_get_search_bound(dm_u64 summary, dm_u32 align, dm_u32 wait_index) {
    if (wait_index != DM_INVALID_INDEX &&
        dm_get_search_index(summary - wait_index) > dm_get_search_age(summary))
        summary = (summary & ~DM_SUMMARY_SCANNING) | DM_SUMMARY_CLEAN;
    return dm_is_summary_valid(summary, align)
               ? summary % (1ULL << DM_SUMMARY_ALIGN_SHIFT) >> DM_POOL_LONGEST_SHIFT
               : DM_INVALID_GRANULE;
}

/* Returns the pool summary. If the group `begins_waiting`, the fence pairs with the one in
 * dm_try_begin_search: every search with a later index sees the frees that the group knows of. */
DM_INLINE dm_u64 dm_read_pool_summary(dm_u32 lanes, bool begins_waiting) {
    dm_u64 summary = 0;
    dm_sync_lanes(lanes); /* the leader's load follows every lane's frees */
    if (dm_is_leader(lanes)) {
        if (begins_waiting)
            dm_fence_seq_cst();
        summary = dm_load_relaxed(dm_get_pool_summary());
    }
    return dm_broadcast64(lanes, summary);
}

/* Takes ownership of the pool summary for `lanes`. Returns false if another group has it, or if the
 * pool has grown beyond `chunk_count`. The size cannot change until the ownership ends. */
DM_INLINE bool dm_try_begin_search(dm_u32 lanes, dm_u32 chunk_count) {
    bool is_owner = false;
    if (dm_is_leader(lanes)) {
        const dm_u64 summary = dm_load_relaxed(dm_get_pool_summary());
        is_owner = dm_try_begin_scan(dm_get_pool_summary(), summary, dm_count_search(summary));
    }
    if (is_owner && dm_read_chunk_count() != chunk_count) {
        dm_abort_scan(dm_get_pool_summary());
        is_owner = false;
    }
    if (is_owner) {
        dm_store_relaxed(dm_get_freed_size_word(), 0);
        dm_fence_seq_cst(); /* pairs with dm_invalidate_pool_summary and dm_read_pool_summary */
    }
    dm_sync_lanes(lanes); /* every lane reads after the leader's fence */
    return dm_vote_any(lanes, is_owner);
}

/* Ends a search at `align` whose walk returned `result`. If blocks were freed during a failed
 * search, the bound covers the size of one of them. So among requests of one size, none fails while
 * the only free run moves from ahead of the walk to behind it. */
DM_INLINE void dm_end_search(dm_u64 result, dm_u32 align) {
    dm_u64 *const word = dm_get_pool_summary();
    if (result < DM_SCAN_SKIPPED) {
        const dm_u64 payload = dm_load_relaxed(word);
        const dm_u64 header = dm_make_summary_header(align) + dm_get_search_index(payload);
        if (dm_try_publish_summary(word, payload, header + (result << DM_POOL_LONGEST_SHIFT)))
            return;
        const dm_u64 freed_granules = dm_load_relaxed(dm_get_freed_size_word());
        if (freed_granules != 0) {
            const dm_u64 bound = freed_granules > result ? freed_granules : result;
            dm_exchange_relaxed(word, header - DM_SUMMARY_CLEAN + (bound << DM_POOL_LONGEST_SHIFT));
            return;
        }
    }
    dm_abort_scan(word);
}

/* Sleeps for a random time, and returns its limit. That is four times `previous_ns`, but short
 * enough for the waiting groups to probe each chunk once in the time of a few hole fits. A warp may
 * have as many groups as `lanes` fit in it. */
DM_INLINE dm_u32 dm_back_off(dm_u32 lanes, dm_u32 previous_ns, dm_u32 chunk_count) {
    enum { DM_MIN_SLEEP_NS = 2000, DM_HOLE_FITS_NS = 50000, DM_MAX_SLEEP_NS = 1000000 };
    const dm_u32 probes_per_chunk =
        (1 + (dm_get_concurrent_warp_count() / chunk_count))
        << (dm_find_msb(DM_WARP_LANES) - dm_find_msb(dm_popcount(lanes)));
    const dm_u32 limit_ns =
        dm_min(DM_MIN_SLEEP_NS + (4 * previous_ns),
               dm_min(probes_per_chunk, DM_MAX_SLEEP_NS / DM_HOLE_FITS_NS) * DM_HOLE_FITS_NS);
    dm_sleep(dm_broadcast(lanes, dm_get_random_below(limit_ns)));
    return limit_ns;
}

#endif
