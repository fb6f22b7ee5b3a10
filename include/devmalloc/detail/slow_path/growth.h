/* Growth of a self-sizing pool while kernels run. One group at a time owns the growth word. It asks
 * the host to map memory, zeroes the new metadata, and publishes the new size.
 *
 *        63        62      61      32 31        0
 *   | OWNED | AT_LIMIT | attempt count | refused |
 *
 * A demand is the number of free regions that a request needs at the end of the pool. It is 0 for
 * early growth, which keeps requests from waiting. `refused` is the demand of the last attempt if
 * that failed. AT_LIMIT stops early growth from a refusal until the next success. */
#ifndef DEVMALLOC_DETAIL_SLOW_PATH_GROWTH_H
#define DEVMALLOC_DETAIL_SLOW_PATH_GROWTH_H

#include "../abi/growth_channel.h"
#include "next_fit.h"
#include "pool_search.h"

#define DM_GROWTH_OWNED (1ULL << 63)
#define DM_GROWTH_AT_LIMIT (1ULL << 62)
#define DM_GROWTH_ATTEMPT_UNIT (1ULL << 32)
#define DM_GROWTH_ATTEMPTS (DM_GROWTH_AT_LIMIT - DM_GROWTH_ATTEMPT_UNIT)

DM_INLINE dm_u64 *dm_get_growth_word(void) {
    return &dm_the_pool.control->growth.word;
}

/* Returns the demand of a request for `granules` at a multiple of `align`. */
DM_INLINE dm_u32 dm_get_growth_demand(dm_u64 granules, dm_u32 align) {
    return 1 + (dm_u32)((granules + align - 2) / DM_REGION_GRANULES);
}

/* Returns the launch id in the high half, and the time in units of about a millisecond. */
DM_INLINE dm_u64 dm_get_launch_time(void) {
    return dm_pack_u64(dm_shift_right(dm_read_timer_ns(), 20), dm_get_launch_id());
}

/* Returns whether the last refusal is from this launch, and too recent to ask the host again. */
DM_INLINE bool dm_is_refusal_recent(void) {
    enum { DM_REFUSAL_LIFETIME_MS = 10 };
    const dm_u64 refusal_time = dm_load_relaxed(&dm_the_pool.control->refusal_time.word);
    return dm_get_launch_time() - refusal_time < DM_REFUSAL_LIFETIME_MS;
}

/* Takes ownership of the growth word for `demand`, on one lane. Returns false if the pool no longer
 * has `chunk_count` chunks, if a recent result applies to the demand, or if another group is the
 * owner and `waits` is false. */
DM_INLINE bool dm_try_begin_growth(dm_u32 chunk_count, dm_u32 demand, bool waits) {
    /* Thousands of groups may poll, which must not slow the owner's stores. */
    enum { DM_MIN_POLL_NS = 8000, DM_MAX_POLL_NS = 128000 };
    dm_u64 *const word = dm_get_growth_word();
    /* These acquire from dm_end_growth the size, and the previous owner's use of the channel. */
    const dm_u64 first_state = dm_load_acquire(word);
    dm_u32 poll_ns = DM_MIN_POLL_NS;
    DM_NO_UNROLL
    for (dm_u64 state = first_state;; state = dm_load_acquire(word)) {
        const bool has_attempt_ended = ((state ^ first_state) & DM_GROWTH_ATTEMPTS) != 0;
        const bool has_result = demand == 0 ? has_attempt_ended
                                            : dm_get_low32(state) - 1 < demand &&
                                                  (has_attempt_ended || dm_is_refusal_recent());
        if (has_result || dm_read_chunk_count() != chunk_count)
            return false;
        if (state < DM_GROWTH_OWNED) {
            if (demand == 0 && state >= DM_GROWTH_AT_LIMIT)
                return false;
            if (dm_cas_acquire(word, state, state | DM_GROWTH_OWNED) == state)
                return true;
        }
        if (!waits)
            return false;
        dm_sleep(poll_ns);
        poll_ns = dm_min(2 * poll_ns, DM_MAX_POLL_NS);
    }
}

/* Gives up the growth word after an attempt for `demand`, which the host `is_refused` or not. */
DM_INLINE void dm_end_growth(dm_u32 demand, bool is_refused) {
    dm_u64 *const word = dm_get_growth_word();
    const dm_u64 attempts = (dm_load_relaxed(word) + DM_GROWTH_ATTEMPT_UNIT) & DM_GROWTH_ATTEMPTS;
    dm_store_relaxed(&dm_the_pool.control->refusal_time.word, dm_get_launch_time());
    dm_store_release(word, attempts + (is_refused ? DM_GROWTH_AT_LIMIT + demand : 0));
}

/* Estimates from a sample whether the pool has few empty chunks and is at least half used. That
 * bounds early growth by a multiple of the live blocks and active chunks. A pool with under four
 * chunks per warp need not be half used, because sharing chunks is slow. */
DM_INLINE bool dm_is_utilization_high(dm_u32 lanes, dm_u32 chunk_count) {
    /* The limit is just above the eighth that dm_count_active_chunk_regions keeps in reserve. */
    enum { DM_SAMPLES = 64, DM_MAX_EMPTY_SAMPLES = 10 };
    dm_u32 empty_count = 0;
    dm_u32 free_granules = 0;
    DM_NO_UNROLL
    for (dm_u32 i = dm_get_rank(lanes); i < DM_SAMPLES; i += dm_popcount(lanes)) {
        const dm_u32 chunk = (dm_u32)((dm_u64)chunk_count * ((2 * i) + 1) / DM_SAMPLES / 2);
        const dm_u64 state = dm_load_relaxed(dm_get_state_word(chunk));
        const bool is_busy =
            dm_has_busy_bit(dm_read_region_bitmap(dm_get_region_index(chunk)), chunk);
        empty_count += is_busy ? 0 : 1;
        free_granules += dm_has_any_flag(state, DM_CHUNK_ACTIVE) ? 0 : dm_get_free_granules(state);
    }
    empty_count = dm_reduce_sum(lanes, empty_count);
    free_granules = dm_reduce_sum(lanes, free_granules) + (empty_count * DM_CHUNK_GRANULES);
    if (chunk_count < 4 * dm_the_pool.resident_warps)
        return empty_count <= DM_SAMPLES / 4;
    return empty_count <= DM_MAX_EMPTY_SAMPLES &&
           free_granules <= (dm_u32)DM_SAMPLES / 2 * DM_CHUNK_GRANULES;
}

DM_INLINE bool dm_is_region_unused(dm_u32 region) {
    DM_NO_UNROLL
    for (dm_u32 busy_bits = dm_get_busy_bits(dm_read_region_bitmap(region)); busy_bits != 0;
         busy_bits &= busy_bits - 1) {
        const dm_u32 chunk = (region * DM_REGION_CHUNKS) + dm_find_lsb(busy_bits);
        if (!dm_is_chunk_empty(dm_load_relaxed(dm_get_state_word(chunk))))
            return false;
    }
    return true;
}

/* Returns the first of the unused regions at the end of a pool of `region_count`. They count
 * towards a nonzero `demand`, so it looks at fewer than that many. */
DM_INLINE dm_u32 dm_find_unused_end(dm_u32 region_count, dm_u32 demand) {
    dm_u32 first = region_count;
    DM_NO_UNROLL
    while (first != 0 && first + demand > region_count + 1 && dm_is_region_unused(first - 1))
        first--;
    return first;
}

/* Asks the host to raise the pool from `region_count` to at least `required_count` regions, and
 * returns how many it has mapped. After a timeout no request waits until the host has replied. */
DM_INLINE dm_u32 dm_request_regions(dm_u32 region_count, dm_u32 required_count) {
    dm_growth_channel *const channel = dm_the_pool.growth_channel;
    const dm_u32 sequence = dm_get_high32(dm_load_acquire_system(&channel->request));
    /* The loads of the reply acquire the host's mappings. */
    dm_u64 reply = dm_load_acquire_system(&channel->reply);
    if (dm_get_high32(reply) != sequence || dm_get_low32(reply) != region_count)
        return dm_max(dm_get_low32(reply), region_count);
    dm_store_release_system(&channel->request, dm_pack_u64(required_count, sequence + 1));
    const dm_u64 deadline_ns = dm_read_timer_ns() + dm_load_acquire_system(&channel->timeout_ns);
    DM_NO_UNROLL
    for (bool has_timed_out = false; !has_timed_out;) {
        dm_wait_for_host();
        has_timed_out = dm_read_timer_ns() > deadline_ns;
        reply = dm_load_acquire_system(&channel->reply);
        if (dm_get_high32(reply) != sequence)
            return dm_get_low32(reply);
    }
    dm_store_release_system(&channel->failure, DM_GROWTH_TIMED_OUT);
    return region_count;
}

/* Zeroes the elements [from, to) of `array`, each of which has `element_bytes`. */
DM_NOINLINE void dm_zero_elements(dm_u32 lanes, void *array, size_t element_bytes, dm_u32 from,
                                  dm_u32 to) {
    dm_pair *const pairs = (dm_pair *)(void *)((char *)array + (from * element_bytes));
    const dm_u32 pair_count = (dm_u32)((to - from) * element_bytes / sizeof(dm_pair));
    const dm_u32 stride = dm_popcount(lanes);
    enum { DM_BATCH_STORES = 8 }; /* one store per iteration would leave the warp mostly stalled */
    DM_NO_UNROLL
    for (dm_u32 i = dm_get_rank(lanes); i < pair_count;)
        for (dm_u32 store = 0; store < DM_BATCH_STORES; store++, i += stride)
            if (i < pair_count)
                dm_zero_pair(&pairs[i].first);
}

/* Adds the mapped chunks [from, to) to the pool. The group holds the pool summary meanwhile, so no
 * search of the old size stores a bound that a request of the new size would read. */
DM_INLINE void dm_publish_chunk_count(dm_u32 lanes, dm_u32 from, dm_u32 to) {
    /* The host may not write device memory now: a copy could wait for this kernel. */
    dm_zero_elements(lanes, dm_the_pool.region_bitmaps, sizeof(dm_padded_word),
                     dm_get_region_index(from), dm_get_region_index(to));
    dm_zero_elements(lanes, dm_the_pool.chunks, sizeof(dm_chunk), from, to);
    dm_zero_elements(lanes, dm_the_pool.boundary_bitmap, DM_CHUNK_WORDS * sizeof(dm_u64), from, to);
    dm_sync_lanes(lanes); /* the leader releases every lane's stores */
    while (!dm_try_begin_search(lanes, from))
        dm_pause();
    if (dm_is_leader(lanes)) {
        dm_store_release(&dm_the_pool.control->chunk_count.word, to);
        /* Large blocks continue in the new memory, and need not recycle the old. */
        dm_set_next_fit_cursor(dm_load_relaxed(dm_get_next_fit_cursor()), dm_get_chunk_start(from),
                               0);
        dm_fence(); /* releases the size to the next dm_try_begin_search */
        dm_abort_scan(dm_get_pool_summary());
    }
}

/* Tries to grow a pool that the group has found to have `chunk_count` chunks, for `demand`. If
 * another group is doing so, it `waits` for the result or returns at once. Returns the current
 * chunk count, which is `chunk_count` if the pool has not grown. */
DM_INLINE dm_u32 dm_try_grow_pool(dm_u32 lanes, dm_u32 chunk_count, dm_u32 demand, bool waits) {
    if (!dm_vote_any(lanes, dm_is_leader(lanes) && dm_try_begin_growth(chunk_count, demand, waits)))
        return dm_read_group_chunk_count(lanes);
    const bool is_needed = demand != 0 || dm_is_utilization_high(lanes, chunk_count);
    dm_u32 region_count = dm_get_region_index(chunk_count);
    if (is_needed && dm_is_leader(lanes))
        region_count = dm_request_regions(
            region_count, demand != 0 ? dm_find_unused_end(region_count, demand) + demand : 0);
    dm_sync_lanes(lanes); /* every lane writes after the leader's acquire */
    const dm_u32 mapped_count = dm_broadcast(lanes, region_count) * DM_REGION_CHUNKS;
    if (mapped_count != chunk_count)
        dm_publish_chunk_count(lanes, chunk_count, mapped_count);
    if (dm_is_leader(lanes))
        dm_end_growth(demand, is_needed && mapped_count == chunk_count);
    dm_sync_lanes(lanes); /* every lane reads after the leader has published */
    return mapped_count;
}

/* Calls dm_try_grow_pool for the smallest of the lanes' nonzero `demand`s, or for early growth if
 * there is none. Returns the current chunk count, or 0 to a lane with a demand if the pool has not
 * grown. */
DM_NOINLINE dm_u32 dm_grow_pool(dm_u32 lanes, dm_u32 chunk_count, dm_u32 demand, bool waits) {
    const dm_u32 min_demand = dm_reduce_min_nonzero(lanes, demand);
    const dm_u32 current_count =
        dm_try_grow_pool(lanes, chunk_count, min_demand, waits || min_demand != 0);
    return demand != 0 && current_count == chunk_count ? 0 : current_count;
}

/* Returns whether the pool has at least `granules`, after growing it if necessary and possible. The
 * calling lane does so alone. */
DM_NOINLINE bool dm_ensure_pool_granules(dm_u64 granules) {
    if (granules > dm_get_max_pool_granules())
        return false;
    const dm_u32 required_count = dm_get_growth_demand(granules, 1);
    dm_u32 chunk_count = dm_read_chunk_count();
    DM_NO_UNROLL
    while (chunk_count != 0 && dm_get_chunk_start(chunk_count) < granules) {
        const dm_u32 demand =
            required_count - dm_find_unused_end(dm_get_region_index(chunk_count), required_count);
        chunk_count = dm_grow_pool(dm_get_lane_bit(), chunk_count, demand, true);
    }
    return chunk_count != 0;
}

#endif
