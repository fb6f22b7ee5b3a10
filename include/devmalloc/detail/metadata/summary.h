/* Summaries: cached upper bounds on free runs, so that a search need not read the whole bitmap.
 *
 * A chunk summary is valid until the chunk's hole count changes, so frees never access it. Each
 * region and the pool have a summary word that frees must invalidate:
 *
 *         63        62    61   57 56                                  0
 *   | SCANNING | CLEAN | align | longest (17) | suffix (17) | prefix (17) |   region
 *   | SCANNING | CLEAN | align |  longest (37)  |  age (10)  | index (10) |   pool
 *
 * One group at a time sets SCANNING and CLEAN, sets DM_CHUNK_TRACKED on the chunks, reads them,
 * stores the result and clears SCANNING. A free in a tracked chunk clears CLEAN in both words. A
 * word is valid if it is CLEAN and not SCANNING. Frees in untracked chunks pay nothing.
 *
 * `longest` is measured from the first multiple of 2^align granules in each run, so it bounds the
 * requests of that alignment or a stricter one. slow_path/pool_search.h defines age and index. */
#ifndef DEVMALLOC_DETAIL_METADATA_SUMMARY_H
#define DEVMALLOC_DETAIL_METADATA_SUMMARY_H

#include "free_runs.h"
#include "region_bitmap.h"

#define DM_SUMMARY_SCANNING (1ULL << 63)
#define DM_SUMMARY_CLEAN (1ULL << 62)

enum { DM_SUMMARY_ALIGN_SHIFT = 57, DM_POOL_LONGEST_SHIFT = 20, DM_RUN_BITS = 17 };

/* ---- Chunk summaries: hole count in the low half, then longest hole and alignment ---- */

enum { DM_CHUNK_ALIGN_SHIFT = 12 };

/* Records that, with `hole_granules` in the state word, no hole holds more than `longest` granules
 * at a multiple of `align`. The hole at offset 0 is exempt. The caller holds the chunk's lock, and
 * passes DM_CHUNK_SUMMARIZED to dm_unlock_chunk. */
DM_INLINE void dm_store_chunk_summary(dm_u32 chunk, dm_u32 hole_granules, dm_u32 longest,
                                      dm_u32 align) {
    dm_store_relaxed(&dm_the_pool.chunks[chunk].summary,
                     dm_pack_u64(hole_granules, (align << DM_CHUNK_ALIGN_SHIFT) + longest));
}

DM_INLINE dm_u64 dm_read_chunk_summary(dm_u32 chunk) {
    return dm_load_relaxed(&dm_the_pool.chunks[chunk].summary);
}

/* Returns how many granules were freed in a summarized chunk, now in `state`, since its `summary`
 * was stored; or DM_INVALID_INDEX if that does not apply to requests aligned to `align`. Between
 * unlocks the hole count only rises, so if the result is 0, the summary is valid. */
DM_INLINE dm_u32 dm_get_freed_since_summary(dm_u64 state, dm_u64 summary, dm_u32 align) {
    return dm_get_high32(summary) >> DM_CHUNK_ALIGN_SHIFT <= align
               ? dm_get_hole_granules(state) - dm_get_low32(summary)
               : DM_INVALID_INDEX;
}

DM_INLINE dm_u32 dm_get_longest_hole(dm_u64 summary) {
    return dm_get_high32(summary) & DM_OFFSET_MASK;
}

/* ---- Region and pool summaries ---- */

DM_INLINE dm_u64 *dm_get_pool_summary(void) {
    return &dm_the_pool.control->pool_summary;
}
DM_INLINE dm_u64 *dm_get_region_summary(dm_u32 region) {
    return &dm_the_pool.summaries[region].word;
}

DM_INLINE dm_u64 dm_pack_free_runs(dm_free_runs runs) {
    return ((((dm_u64)runs.longest << DM_RUN_BITS) | runs.suffix) << DM_RUN_BITS) | runs.prefix;
}

DM_INLINE dm_free_runs dm_unpack_free_runs(dm_u64 packed) {
    const dm_u32 mask = (1U << DM_RUN_BITS) - 1;
    const dm_free_runs runs = {(dm_u32)packed & mask, (dm_u32)(packed >> DM_RUN_BITS) & mask,
                               (dm_u32)(packed >> (2 * DM_RUN_BITS)) & mask};
    return runs;
}

/* Returns the flag and alignment bits of a valid summary that was measured at `align`. */
DM_INLINE dm_u64 dm_make_summary_header(dm_u32 align) {
    return DM_SUMMARY_CLEAN | ((dm_u64)dm_find_msb(align) << DM_SUMMARY_ALIGN_SHIFT);
}

/* Returns whether `summary` is valid and applies to a request aligned to `align`. */
DM_INLINE bool dm_is_summary_valid(dm_u64 summary, dm_u32 align) {
    return (summary - DM_SUMMARY_CLEAN) >> DM_SUMMARY_ALIGN_SHIFT <= dm_find_msb(align);
}

/* Returns whether the pool `summary` is valid for every alignment and less than `granules`. */
DM_INLINE bool dm_exceeds_pool_summary(dm_u64 summary, dm_u32 granules) {
    return summary - DM_SUMMARY_CLEAN < (dm_u64)granules << DM_POOL_LONGEST_SHIFT;
}

/* Takes ownership of the summary `word`, if it still equals `expected` and has no owner, and stores
 * `payload` in it. Acquires from dm_invalidate_summaries and dm_release_interior_chunks, so that
 * the scan sees every free that invalidated the word earlier. */
DM_INLINE bool dm_try_begin_scan(dm_u64 *word, dm_u64 expected, dm_u64 payload) {
    return (expected & DM_SUMMARY_SCANNING) == 0 &&
           dm_cas_acquire(word, expected, payload | DM_SUMMARY_SCANNING | DM_SUMMARY_CLEAN) ==
               expected;
}

/* Gives up ownership of the summary `word`, and leaves it invalid. */
DM_INLINE void dm_abort_scan(dm_u64 *word) {
    dm_atomic_and_relaxed(word, ~(DM_SUMMARY_SCANNING | DM_SUMMARY_CLEAN));
}

/* Ends the scan that stored `payload` in `word`, by storing the valid `summary`. Returns false, and
 * keeps ownership, if a free has cleared CLEAN. */
DM_INLINE bool dm_try_publish_summary(dm_u64 *word, dm_u64 payload, dm_u64 summary) {
    const dm_u64 expected = payload | DM_SUMMARY_SCANNING | DM_SUMMARY_CLEAN;
    return dm_cas_release(word, expected, summary) == expected;
}

/* Invalidates the summaries of the regions from `first_chunk` to `last_chunk`, with no release. */
DM_INLINE void dm_clear_region_summaries(dm_u32 first_chunk, dm_u32 last_chunk) {
    DM_NO_UNROLL
    for (dm_u32 region = dm_get_region_index(first_chunk);
         region <= dm_get_region_index(last_chunk); region++)
        dm_atomic_and_relaxed(dm_get_region_summary(region), ~DM_SUMMARY_CLEAN);
}

/* Clears CLEAN in the pool summary. Every free shares that word, so it is written only if needed.
 * The fence pairs with the one in dm_try_begin_search: either this load sees the search, or the
 * search sees the caller's free. */
DM_INLINE void dm_invalidate_pool_summary(void) {
    dm_fence_seq_cst();
    if ((dm_load_relaxed(dm_get_pool_summary()) & DM_SUMMARY_CLEAN) != 0)
        dm_atomic_and_relaxed(dm_get_pool_summary(), ~DM_SUMMARY_CLEAN);
}

/* Invalidates the summaries of the region of `chunk` and of the pool. Releases the caller's free to
 * dm_try_begin_scan. */
DM_INLINE void dm_invalidate_summaries(dm_u32 chunk) {
    dm_atomic_and_release(dm_get_region_summary(dm_get_region_index(chunk)), ~DM_SUMMARY_CLEAN);
    dm_invalidate_pool_summary();
}

/* Returns the word that holds the size of some block freed during the current search, or 0. */
DM_INLINE dm_u64 *dm_get_freed_size_word(void) {
    return &dm_the_pool.control->freed_granules.word;
}

DM_INLINE void dm_record_freed_size(dm_u64 granules) {
    if (dm_load_relaxed(dm_get_freed_size_word()) == 0)
        dm_store_relaxed(dm_get_freed_size_word(), granules);
}

#endif
