/* Finds the calling thread's arena without a handle, through one directory entry for each warp of
 * the thread block.
 *
 * Shared memory starts with whatever an earlier thread block left in it. An entry therefore counts
 * only if its tag names this launch and this thread block, and only for the lanes that it lists. */
#ifndef DEVMALLOC_DETAIL_SCRATCH_DIRECTORY_H
#define DEVMALLOC_DETAIL_SCRATCH_DIRECTORY_H

#include "../platform/warp.h"
#include "arena.h"

typedef struct __attribute__((aligned(DM_GRANULE_BYTES))) dm_arena_entry {
    dm_u64 tagged_lanes;     /* the lanes that have cleared their arenas, below the tag's hash */
    dm_u32 tag_high;         /* with the hash, it determines the tag */
    short data_offset;       /* granules from the directory to the data of thread 0's arena */
    unsigned short capacity; /* of each arena, in granules */
} dm_arena_entry;

DM_INLINE dm_arena_entry *dm_get_arena_entry(void) {
    return (dm_arena_entry *)dm_get_arena_directory() + (dm_get_thread_index() / DM_WARP_LANES);
}

DM_INLINE dm_u32 dm_get_thread_lane_bit(void) {
    return 1U << (dm_get_thread_index() % DM_WARP_LANES);
}

DM_INLINE dm_u32 dm_get_block_tag_hash(void) {
    const dm_u64 tag = dm_get_block_tag();
    return dm_get_low32(tag) + (dm_get_high32(tag) * 0x9E3779B1U);
}

/* Returns the lanes for which `entry` is valid. */
DM_INLINE dm_u32 dm_get_arena_lanes(dm_arena_entry entry) {
    return dm_get_high32(entry.tagged_lanes) == dm_get_block_tag_hash() &&
                   entry.tag_high == dm_get_high32(dm_get_block_tag())
               ? dm_get_low32(entry.tagged_lanes)
               : 0;
}

/* Makes the warp's entry valid for the lanes of `entry` too. The groups of a diverged warp may do
 * so concurrently, and their entries differ only in the lanes. */
DM_INLINE void dm_publish_arena_entry(dm_arena_entry entry) {
    dm_arena_entry *const shared_entry = dm_get_arena_entry();
    shared_entry->tag_high = entry.tag_high;
    shared_entry->data_offset = entry.data_offset;
    shared_entry->capacity = entry.capacity;
    if (dm_get_low32(entry.tagged_lanes) == DM_ALL_LANES) { /* there is no other group */
        shared_entry->tagged_lanes = entry.tagged_lanes;
        return;
    }
    dm_u64 found = 0;
    dm_u64 expected;
    do {
        expected = found;
        const bool is_current = dm_get_high32(expected) == dm_get_high32(entry.tagged_lanes);
        found = dm_cas_shared(&shared_entry->tagged_lanes, expected,
                              entry.tagged_lanes | (is_current ? expected : 0));
    } while (found != expected);
}

DM_INLINE bool dm_has_arena(void) {
    return (dm_get_arena_lanes(*dm_get_arena_entry()) & dm_get_thread_lane_bit()) != 0;
}

/* Returns the calling thread's arena as `entry` describes it, with capacity 0 if it has none. */
DM_INLINE dm_arena dm_make_thread_arena(dm_arena_entry entry) {
    const dm_u32 capacity = entry.capacity;
    const dm_u32 granule =
        (dm_u32)entry.data_offset + (dm_get_thread_index() * DM_ARENA_STRIDE(capacity));
    const dm_u32 address =
        dm_pointer_to_shared(dm_get_arena_directory()) + (granule * DM_GRANULE_BYTES);
    const bool valid = (dm_get_arena_lanes(entry) & dm_get_thread_lane_bit()) != 0;
    const dm_arena arena = {(char *)dm_shared_to_pointer(address), valid ? capacity : 0};
    return arena;
}

DM_INLINE dm_arena dm_get_thread_arena(void) {
    return dm_make_thread_arena(*dm_get_arena_entry());
}

/* Divides `bytes` of shared memory at `shared` evenly among the threads of the block, and makes the
 * caller's part its empty arena. Any other kind of memory, or NULL, gives capacity 0. */
DM_INLINE void dm_create_thread_arena(void *shared, size_t bytes) {
    const dm_u32 padding = (dm_u32)dm_get_padding(shared, DM_GRANULE_BYTES);
    const bool usable = shared && dm_is_shared(shared) && bytes > padding;
    const dm_u32 capacity = dm_fit_arena_capacity(
        usable ? (dm_u32)(bytes - padding) / DM_GRANULE_BYTES / dm_get_block_thread_count() : 0);
    const int offset = usable ? (int)(dm_pointer_to_shared(shared) + padding -
                                      dm_pointer_to_shared(dm_get_arena_directory()))
                              : 0;
    const dm_u32 lanes = dm_get_active_lanes();
    const dm_arena_entry entry = {
        dm_pack_u64(lanes, dm_get_block_tag_hash()), dm_get_high32(dm_get_block_tag()),
        (short)((offset / DM_GRANULE_BYTES) + (int)DM_ARENA_BITMAP_GRANULES(capacity)),
        (unsigned short)capacity};
    dm_clear_arena(dm_make_thread_arena(entry));
    if (dm_is_leader(lanes))
        dm_publish_arena_entry(entry);
    dm_sync_lanes(lanes); /* every lane reads the entry after the leader's write */
}

#endif
