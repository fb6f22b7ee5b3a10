/* The current size of the pool. That of a fixed pool is a constant. That of a self-sizing pool is a
 * whole number of regions, and only rises while kernels run, so an old value is a valid bound. */
#ifndef DEVMALLOC_DETAIL_METADATA_POOL_SIZE_H
#define DEVMALLOC_DETAIL_METADATA_POOL_SIZE_H

#include "address.h"

DM_INLINE bool dm_is_self_sizing(void) {
    return dm_the_pool.growth_channel != NULL;
}

/* Acquires from dm_publish_chunk_count the initial metadata of these chunks. */
DM_INLINE dm_u32 dm_read_chunk_count(void) {
    return dm_is_self_sizing()
               ? dm_get_low32(dm_load_acquire(&dm_the_pool.control->chunk_count.word))
               : dm_the_pool.max_chunk_count;
}

/* As dm_read_chunk_count, with one result for all `lanes`. */
DM_INLINE dm_u32 dm_read_group_chunk_count(dm_u32 lanes) {
    if (!dm_is_self_sizing())
        return dm_the_pool.max_chunk_count;
    const dm_u32 chunk_count = dm_is_leader(lanes) ? dm_read_chunk_count() : 0;
    dm_sync_lanes(lanes); /* every lane reads after the leader's acquire */
    return dm_broadcast(lanes, chunk_count);
}

/* Returns the largest size that the pool can have. */
DM_INLINE dm_u64 dm_get_max_pool_granules(void) {
    return dm_the_pool.max_data_bytes / DM_GRANULE_BYTES;
}

DM_INLINE dm_u64 dm_read_pool_granules(void) {
    return dm_get_chunk_start(dm_read_chunk_count());
}

DM_INLINE dm_u64 dm_read_pool_bytes(void) {
    return dm_read_pool_granules() * DM_GRANULE_BYTES;
}

#endif
