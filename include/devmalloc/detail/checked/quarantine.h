/* Holds freed and poisoned blocks for a while before the core reuses them.
 *
 * There is a ring of slots for each power of two of block size, so that each holds a similar share
 * of the pool. A free fetches an index, exchanges its block into that slot and evicts the previous
 * entry. A request that finds no space closes and drains the rings, so the quarantine never causes
 * a NULL. Only the host reopens it. */
#ifndef DEVMALLOC_DETAIL_CHECKED_QUARANTINE_H
#define DEVMALLOC_DETAIL_CHECKED_QUARANTINE_H

#include "../alloc/free.h"
#include "report.h"

/* A flag in a ring's enqueue_index, and the value of a drained slot. Any other slot holds 0, or a
 * block's first granule plus one. */
#define DM_RING_CLOSED (1ULL << 63)

enum {
    DM_FIRST_RING_BYTES = 128,
    DM_RING_POOL_DIVISOR = 16 /* a ring's largest share of the pool */
};

DM_INLINE dm_u32 dm_get_ring_index(dm_guarded_block block) {
    const dm_u64 bytes =
        dm_get_front_bytes(block) + dm_get_body_bytes(dm_get_requested_bytes(block));
    return dm_min(dm_find_msb64(((bytes - 1) / DM_FIRST_RING_BYTES * 2) + 1), DM_RINGS - 1);
}

/* Returns the number of slots of `ring`, a power of two. */
DM_INLINE dm_u32 dm_get_ring_capacity(dm_u32 ring) {
    const dm_u64 max_slots =
        dm_the_pool.max_data_bytes / DM_RING_POOL_DIVISOR / DM_FIRST_RING_BYTES;
    return 1U << dm_find_msb((dm_clamp_u32(max_slots, DM_RING_SLOTS) >> ring) | 1);
}

DM_INLINE dm_u64 *dm_get_ring_slot(dm_quarantine *quarantine, dm_u32 ring, dm_u64 index_in_ring) {
    const dm_u32 start = (2 * DM_RING_SLOTS) - ((2U * DM_RING_SLOTS) >> ring) + ring;
    return &quarantine
                ->slots[start + (dm_get_low32(index_in_ring) & (dm_get_ring_capacity(ring) - 1))];
}

/* Stores `entry` in `slot` and returns the previous entry. */
DM_INLINE dm_u64 dm_exchange_ring_slot(dm_u64 *slot, dm_u64 entry) {
    const dm_u64 previous_entry =
        dm_exchange_release(slot, entry); /* pairs with the acquire below */
    (void)dm_load_acquire(slot);
    return previous_entry;
}

/* Verifies the block that the slot value `entry` refers to, if any, and frees it in the core. */
DM_INLINE void dm_evict_block(dm_u64 entry, dm_u32 call_site) {
    const dm_u32 lanes = dm_get_active_lanes();
    const bool occupied = entry != 0 && entry != DM_RING_CLOSED;
    if (occupied)
        dm_verify_poison(dm_read_guarded_block(entry - 1), call_site);
    dm_sync_lanes(lanes); /* they free as one group */
    if (occupied)
        dm_core_free(dm_granule_to_pointer(entry - 1));
}

/* Returns each lane's index in `ring`. Lanes with the same ring get consecutive indices, so that
 * their blocks are also evicted together. */
DM_INLINE dm_u64 dm_fetch_enqueue_index(dm_u32 lanes, dm_quarantine *quarantine, dm_u32 ring) {
    dm_u64 *const enqueue_index = &quarantine->rings[ring].enqueue_index.word;
    if (!dm_is_uniform(lanes, ring))
        return dm_fetch_add_relaxed(enqueue_index, 1);
    const dm_u64 index_in_ring =
        dm_is_leader(lanes) ? dm_fetch_add_relaxed(enqueue_index, dm_popcount(lanes)) : 0;
    return dm_broadcast64(lanes, index_in_ring) + dm_get_rank(lanes);
}

/* Enqueues each lane's `block`. Returns the entry that the lane must evict in exchange. */
DM_INLINE dm_u64 dm_enqueue_block(dm_u32 lanes, dm_guarded_block block) {
    dm_checks *const checks = dm_get_checks();
    if (!checks)
        return block.first + 1;
    const dm_u32 ring = dm_get_ring_index(block);
    const dm_u64 index_in_ring = dm_fetch_enqueue_index(lanes, &checks->quarantine, ring);
    if ((index_in_ring & DM_RING_CLOSED) != 0)
        return block.first + 1;
    dm_u64 *const slot = dm_get_ring_slot(&checks->quarantine, ring, index_in_ring);
    const dm_u64 previous_entry = dm_exchange_ring_slot(slot, block.first + 1);
    /* A drain that passed this slot between the fetch and the exchange does not return to it. */
    return previous_entry == DM_RING_CLOSED ? dm_exchange_ring_slot(slot, DM_RING_CLOSED)
                                            : previous_entry;
}

/* Evicts every entry of ring `index`. All callers share the work. Each then waits for the slots
 * that others have claimed, whose eviction never waits for a drain. */
DM_INLINE void dm_drain_ring(dm_quarantine *quarantine, dm_u32 index, dm_u32 call_site) {
    dm_ring *const ring = &quarantine->rings[index];
    dm_u64 enqueue_index = dm_load_relaxed(&ring->enqueue_index.word);
    if ((enqueue_index & DM_RING_CLOSED) == 0)
        enqueue_index = dm_fetch_or_acquire(&ring->enqueue_index.word, DM_RING_CLOSED);
    const dm_u32 used = dm_clamp_u32(enqueue_index & ~DM_RING_CLOSED, dm_get_ring_capacity(index));
    DM_NO_UNROLL
    while (dm_load_relaxed(&ring->claimed) < used) {
        const dm_u64 slot = dm_fetch_add_relaxed(&ring->claimed, 1);
        const dm_u64 entry =
            slot < used
                ? dm_exchange_ring_slot(dm_get_ring_slot(quarantine, index, slot), DM_RING_CLOSED)
                : 0;
        dm_evict_block(entry, call_site);
        dm_fetch_add_release(&ring->drained, 1); /* pairs with the acquire below */
    }
    for (;; dm_pause()) {
        const dm_u64 drained = dm_load_acquire(&ring->drained);
        if (drained == dm_load_relaxed(&ring->claimed))
            return;
    }
}

/* Closes the quarantine, and returns when all of its blocks are free in the core. */
DM_NOINLINE void dm_drain_quarantine(dm_u32 call_site) {
    dm_checks *const checks = dm_get_checks();
    if (!checks || dm_load_acquire(&checks->quarantine.is_drained) != 0)
        return;
    DM_NO_UNROLL
    for (dm_u32 ring = 0; ring < DM_RINGS; ring++)
        dm_drain_ring(&checks->quarantine, ring, call_site);
    dm_store_release(&checks->quarantine.is_drained, 1); /* pairs with the acquire above */
}

#endif
