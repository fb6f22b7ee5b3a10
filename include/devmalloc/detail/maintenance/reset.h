/* Frees every block of a quiescent pool, one bitmap word per thread. */
#ifndef DEVMALLOC_DETAIL_MAINTENANCE_RESET_H
#define DEVMALLOC_DETAIL_MAINTENANCE_RESET_H

#include "../metadata/chunk.h"

/* Frees all blocks when called for every `index` below the pool's chunk_count * DM_CHUNK_WORDS, in
 * any order. Chunks keep their `touched` statistic. Warp slots own nothing and are left unchanged.
 */
DM_INLINE void dm_reset_word(dm_u64 index, dm_u32 chunk_count) {
    const dm_u32 chunk = (dm_u32)(index / DM_CHUNK_WORDS);
    if (dm_load_relaxed(dm_get_state_word(chunk)) != 0) {
        dm_store_relaxed(&dm_the_pool.boundary_bitmap[index], 0);
        if (index % DM_CHUNK_WORDS == 0) {
            dm_store_relaxed(dm_get_state_word(chunk), DM_CHUNK_CLOSED);
            dm_set_spanning_block(dm_get_chunk_start(chunk), 0);
        }
    }
    if (index < DM_COUNT_REGIONS(chunk_count)) {
        dm_store_relaxed(dm_get_region_word((dm_u32)index), 0);
        dm_store_relaxed(dm_get_region_summary((dm_u32)index), 0);
    }
    if (index == 0) {
        dm_store_relaxed(dm_get_pool_summary(), 0);
        dm_store_relaxed(&dm_the_pool.control->next_fit_cursor.word, 0);
        dm_store_relaxed(&dm_the_pool.control->frontier, 0);
    }
}

#endif
