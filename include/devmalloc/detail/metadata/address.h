/* Conversions between pointers, granule indices and chunk indices. */
#ifndef DEVMALLOC_DETAIL_METADATA_ADDRESS_H
#define DEVMALLOC_DETAIL_METADATA_ADDRESS_H

#include "chunk_state.h"

DM_INLINE dm_u64 *dm_get_state_word(dm_u32 chunk) {
    return &dm_the_pool.chunks[chunk].state;
}
DM_INLINE dm_u32 dm_get_chunk_index(dm_u64 granule) {
    return (dm_u32)(granule / DM_CHUNK_GRANULES);
}
DM_INLINE dm_u32 dm_get_chunk_offset(dm_u64 granule) {
    return (dm_u32)(granule % DM_CHUNK_GRANULES);
}
DM_INLINE dm_u64 dm_get_chunk_start(dm_u32 chunk) {
    return (dm_u64)chunk * DM_CHUNK_GRANULES;
}

DM_INLINE void *dm_granule_to_pointer(dm_u64 granule) {
    return dm_the_pool.data + (granule * DM_GRANULE_BYTES);
}

/* Returns the index of the granule that begins at `pointer`, or DM_INVALID_GRANULE if `pointer`
 * is misaligned or outside the largest size that the pool can have. */
DM_INLINE dm_u64 dm_pointer_to_granule(const void *pointer) {
    const dm_u64 offset = (dm_u64)pointer - (dm_u64)dm_the_pool.data;
    const bool is_valid = offset < dm_the_pool.max_data_bytes && offset % DM_GRANULE_BYTES == 0;
    return is_valid ? offset / DM_GRANULE_BYTES : DM_INVALID_GRANULE;
}

/* Rounds `granule` up until its address is a multiple of `align` granules, a power of two. */
DM_INLINE dm_u64 dm_align_granule(dm_u64 granule, dm_u32 align) {
    const dm_u32 address = (dm_u32)((dm_u64)dm_the_pool.data / DM_GRANULE_BYTES) + (dm_u32)granule;
    return granule + ((0U - address) & (align - 1));
}

/* A granule, as a chunk index and an offset in that chunk. */
typedef struct dm_chunk_offset {
    dm_u32 chunk, offset;
} dm_chunk_offset;

DM_INLINE dm_chunk_offset dm_make_chunk_offset(dm_u32 chunk, dm_u32 offset) {
    const dm_chunk_offset position = {chunk, offset};
    return position;
}

DM_INLINE dm_u64 dm_chunk_offset_to_granule(dm_chunk_offset position) {
    return dm_get_chunk_start(position.chunk) + position.offset;
}

#endif
