/* The pool descriptor, shared by the host runtime and the device core. docs/design.md defines
 * the terms.
 *
 *   region, 1 MiB    |------------------------------------------------|  a bitmap word, a summary
 *   chunk, 32 KiB    |---------------|---------------|-- 32 in all ---|  a state word
 *   blocks           [aaa][b]  [cc][dddddddddddddddddddddddd][e]
 *   boundary bitmap  S   ES E  S  ES                        ES E         2 bits per 16-byte granule
 *
 * Blocks have no headers and no size classes. A block is the granules from a START bit to the
 * next END bit, and may cross chunks and regions. The region bitmaps, state words and boundary
 * bitmap record which granules are allocated. Warp slots and the next-fit cursor are hints, for
 * which any value is correct. Summaries are not hints: a request larger than a valid summary
 * fails without a search. All metadata lies outside the blocks, and all-zero metadata describes
 * an empty pool. */
#ifndef DEVMALLOC_DETAIL_ABI_POOL_H
#define DEVMALLOC_DETAIL_ABI_POOL_H

#include "types.h"

enum {
    DM_WARP_LANES = 32,
    DM_GRANULE_BYTES = 16,
    DM_WORD_SHIFT = 5,
    DM_WORD_GRANULES = 1 << DM_WORD_SHIFT,
    DM_CHUNK_WORDS = 64,
    DM_CHUNK_GRANULES = DM_CHUNK_WORDS * DM_WORD_GRANULES,
    DM_CHUNK_BYTES = DM_CHUNK_GRANULES * DM_GRANULE_BYTES,
    DM_REGION_CHUNKS = 32,
    DM_REGION_GRANULES = DM_REGION_CHUNKS * DM_CHUNK_GRANULES,
    DM_END_SEARCH_PAIRS = 2, /* word pairs loaded per step of the END search */
    DM_END_SEARCH_STEPS = 3, /* steps before a free checks for a spanning block */
    DM_BITMAP_PADDING_WORDS =
        2 * DM_END_SEARCH_PAIRS * DM_END_SEARCH_STEPS, /* words that may be read past the pool */
    DM_LINE_BYTES = 128
};

/* The last region of a fixed pool may be short. */
#define DM_COUNT_REGIONS(chunk_count) (((chunk_count) + DM_REGION_CHUNKS - 1) / DM_REGION_CHUNKS)

typedef struct dm_chunk {
    dm_u64 state;          /* see metadata/chunk_state.h */
    dm_u64 summary;        /* see metadata/summary.h */
    dm_u64 spanning_block; /* see metadata/boundary_bitmap.h */
    dm_u64 padding;        /* atomics on one 32-byte sector serialize */
} dm_chunk;

typedef struct dm_summary {
    dm_u64 word; /* see metadata/summary.h */
} dm_summary;

/* A word with its own cache line, because atomics on one line serialize. */
typedef struct dm_padded_word {
    dm_u64 word;
    char padding[DM_LINE_BYTES - sizeof(dm_u64)];
} dm_padded_word;

/* Words shared by the whole pool. Zeroing those before chunk_count between launches is safe. */
typedef struct dm_control {
    /* Each refill reads these two with one load. */
    dm_u64 pool_summary; /* see metadata/summary.h */
    dm_u64 frontier;     /* see slow_path/frontier.h */
    char padding[DM_LINE_BYTES - sizeof(dm_pair)];
    dm_padded_word freed_granules;  /* see dm_end_search */
    dm_padded_word next_fit_cursor; /* see slow_path/next_fit.h */
    dm_padded_word growth;          /* see slow_path/growth.h */
    dm_padded_word refusal_time;    /* see slow_path/growth.h */
    dm_padded_word chunk_count;     /* of a self-sizing pool; see metadata/pool_size.h */
} dm_control;

typedef struct dm_pool {
    char *data;                     /* aligned to DM_CHUNK_BYTES */
    dm_u64 max_data_bytes;          /* of max_chunk_count chunks */
    dm_u64 *boundary_bitmap;        /* DM_CHUNK_WORDS words per chunk */
    dm_chunk *chunks;               /* one per chunk */
    dm_padded_word *region_bitmaps; /* one per region; see metadata/region_bitmap.h */
    dm_summary *summaries;          /* one per region */
    dm_u64 *slots;                  /* slot_mask + 1 words; see metadata/warp_slot.h */
    dm_control *control;
    struct dm_incidents *incidents;           /* see metadata/incident.h */
    struct dm_growth_channel *growth_channel; /* NULL unless the pool is self-sizing */
    dm_u32 max_chunk_count; /* 0 until the pool exists; all are mapped unless it is self-sizing */
    dm_u32 slot_mask;
    dm_u32 resident_warps; /* maximum number of concurrent warps on the device */
    dm_u32 low_chunks;     /* see dm_is_active_chunk_stale */
} dm_pool;

#endif
