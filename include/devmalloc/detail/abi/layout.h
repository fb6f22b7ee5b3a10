/* How a pool's bytes are divided between blocks and metadata. Host code only. */
#ifndef DEVMALLOC_DETAIL_ABI_LAYOUT_H
#define DEVMALLOC_DETAIL_ABI_LAYOUT_H

#include "pool.h"

/* Each part of a pool has its own address range and grows at its end, so nothing ever moves. */
typedef enum dm_part {
    DM_PART_BLOCKS,
    DM_PART_REGIONS, /* the summaries, then the region bitmaps */
    DM_PART_CHUNKS,  /* the control words and warp slots, then the chunks, so that malloc usually
                        stays in one page */
    DM_PART_BOUNDARIES,
    DM_PART_COUNT
} dm_part;

typedef struct dm_layout {
    dm_u32 reserved_chunk_count; /* the most that the address ranges can hold */
    dm_u32 resident_warps;
    size_t chunks, region_bitmaps; /* offsets in their parts */
} dm_layout;

static inline size_t dm_round_up_to_line(size_t bytes) {
    return (bytes + DM_LINE_BYTES - 1) / DM_LINE_BYTES * DM_LINE_BYTES;
}

/* Twice the warps, because multiprocessor and warp numbers have gaps. */
static inline dm_u32 dm_count_slots(dm_u32 chunk_count, dm_u32 resident_warps) {
    dm_u32 slot_count = 1;
    while (slot_count < 2 * resident_warps && slot_count < chunk_count)
        slot_count *= 2;
    return slot_count;
}

static inline dm_layout dm_make_layout(dm_u32 reserved_chunk_count, dm_u32 resident_warps) {
    const size_t slot_count = dm_count_slots(reserved_chunk_count, resident_warps);
    const size_t region_count = DM_COUNT_REGIONS(reserved_chunk_count);
    dm_layout layout;
    layout.reserved_chunk_count = reserved_chunk_count;
    layout.resident_warps = resident_warps;
    layout.chunks = sizeof(dm_control) + dm_round_up_to_line(slot_count * sizeof(dm_u64));
    layout.region_bitmaps = dm_round_up_to_line(region_count * sizeof(dm_summary));
    return layout;
}

/* Returns the size of `part` while the pool has chunk_count chunks. */
static inline size_t dm_get_part_bytes(const dm_layout *layout, int part, size_t chunk_count) {
    const size_t boundary_words = (chunk_count * DM_CHUNK_WORDS) + DM_BITMAP_PADDING_WORDS;
    const size_t bytes[DM_PART_COUNT] = {
        chunk_count * DM_CHUNK_BYTES,
        layout->region_bitmaps + (DM_COUNT_REGIONS(chunk_count) * sizeof(dm_padded_word)),
        layout->chunks + (chunk_count * sizeof(dm_chunk)), boundary_words * sizeof(dm_u64)};
    return bytes[part];
}

/* Returns the size of a pool with chunk_count chunks, metadata included. */
static inline size_t dm_get_pool_bytes(dm_u32 chunk_count, dm_u32 resident_warps) {
    const dm_layout layout = dm_make_layout(chunk_count, resident_warps);
    size_t bytes = 0;
    for (int part = 0; part < DM_PART_COUNT; ++part)
        bytes += dm_round_up_to_line(dm_get_part_bytes(&layout, part, chunk_count));
    return bytes;
}

/* Returns the most chunks whose blocks and metadata together fit in pool_bytes. */
static inline dm_u32 dm_fit_chunks(size_t pool_bytes, dm_u32 resident_warps) {
    dm_u32 chunk_count = 0;
    for (dm_u32 step = 1U << 25; step != 0; step /= 2)
        if (dm_get_pool_bytes(chunk_count + step, resident_warps) <= pool_bytes)
            chunk_count += step;
    return chunk_count;
}

/* Returns the descriptor of a pool of up to max_chunk_count chunks, whose `parts` begin at these
 * addresses. The caller adds `incidents` and any `growth_channel`. */
static inline dm_pool dm_make_descriptor(const dm_layout *layout, char *const parts[DM_PART_COUNT],
                                         dm_u32 max_chunk_count) {
    dm_pool pool;
    pool.data = parts[DM_PART_BLOCKS];
    pool.max_data_bytes = (dm_u64)max_chunk_count * DM_CHUNK_BYTES;
    pool.boundary_bitmap = (dm_u64 *)(void *)parts[DM_PART_BOUNDARIES];
    pool.chunks = (dm_chunk *)(void *)(parts[DM_PART_CHUNKS] + layout->chunks);
    pool.region_bitmaps =
        (dm_padded_word *)(void *)(parts[DM_PART_REGIONS] + layout->region_bitmaps);
    pool.summaries = (dm_summary *)(void *)parts[DM_PART_REGIONS];
    pool.slots = (dm_u64 *)(void *)(parts[DM_PART_CHUNKS] + sizeof(dm_control));
    pool.control = (dm_control *)(void *)parts[DM_PART_CHUNKS];
    pool.incidents = NULL;
    pool.growth_channel = NULL;
    pool.max_chunk_count = max_chunk_count;
    pool.slot_mask = dm_count_slots(max_chunk_count, layout->resident_warps) - 1;
    pool.resident_warps = layout->resident_warps;
    pool.low_chunks = 2 * pool.resident_warps;
    if (pool.low_chunks > max_chunk_count / 3)
        pool.low_chunks = max_chunk_count / 3;
    return pool;
}

#endif
