/* The C allocation family of the checked build, on top of the core. `file` and `line` name the
 * caller, as for dm_find_site. A fault is recorded, and the kernel continues. */
#ifndef DEVMALLOC_DETAIL_CHECKED_ALLOC_H
#define DEVMALLOC_DETAIL_CHECKED_ALLOC_H

#include "../alloc/alloc.h"
#include "quarantine.h"

/* Allocates a block with a header and guards. `alignment` is a power of two, at least a granule. */
DM_NOINLINE void *dm_try_allocate_guarded(size_t bytes, size_t alignment, const char *file,
                                          dm_u32 line) {
    const dm_u32 lanes = dm_get_active_lanes();
    const dm_u32 site = dm_find_site(file, line);
    const bool can_fit =
        bytes < dm_the_pool.max_data_bytes && alignment < dm_the_pool.max_data_bytes;
    const size_t guarded_bytes =
        dm_round_up(DM_FRONT_BYTES, alignment) + dm_round_up(dm_get_body_bytes(bytes), alignment);
    const dm_u32 align = (dm_u32)(alignment / DM_GRANULE_BYTES);
    dm_sync_lanes(lanes); /* they allocate as one group */
    dm_u64 first = DM_INVALID_GRANULE;
    DM_NO_UNROLL
    for (bool drained = false; can_fit; drained = true) {
        first = dm_allocate_granules(dm_match_lanes(dm_get_active_lanes(), align), guarded_bytes,
                                     align);
        if (first != DM_INVALID_GRANULE || drained)
            break;
        DM_ABI_CALL(dm_drain_quarantine)(site);
    }
    return first != DM_INVALID_GRANULE ? dm_write_guards(first, bytes, alignment, site) : NULL;
}

/* As dm_try_allocate_guarded, but records a failure. */
DM_INLINE void *dm_allocate_guarded(size_t bytes, size_t alignment, const char *file, dm_u32 line) {
    void *const block = DM_ABI_CALL(dm_try_allocate_guarded)(bytes, alignment, file, line);
    return block ? block : dm_finish_allocation(DM_INVALID_GRANULE, bytes);
}

/* Poisons a freed block. Corrupt guards are rewritten, so that they are not reported twice. */
DM_INLINE void dm_poison_block(dm_guarded_block block, bool guards_intact) {
    unsigned char *const end = dm_get_poison_end(block);
    const bool ends_in_guard = guards_intact && end == dm_get_block_end(block);
    dm_write_poison(guards_intact ? dm_get_block_data(block) : dm_get_front_guard(block),
                    ends_in_guard ? end - DM_REAR_GUARD_BYTES : end);
}

/* Verifies, poisons and quarantines the block at `pointer`. The thread that changes the checksum
 * word owns the block, so only one of two concurrent frees succeeds. */
DM_NOINLINE void dm_free_guarded(const void *pointer, dm_u32 call_site, bool is_scratch_free) {
    const dm_u32 lanes = dm_get_active_lanes();
    dm_guarded_block block = {0, {0, 0, 0}};
    const bool live = dm_find_live_block(pointer, &block);
    const bool forbidden = live && dm_get_block_scratch_launch(block) != 0 &&
                           !(is_scratch_free && dm_owns_scratch_block(block));
    const bool owned =
        live && !forbidden &&
        dm_cas_relaxed(
            &dm_get_header(block.first)->checksum_word, block.header.checksum_word,
            dm_make_checksum_word(block, block.header.checksum_word | DM_HEADER_FREED)) ==
            block.header.checksum_word;
    if (owned)
        dm_poison_block(block, dm_verify_guards(block, call_site));
    else if (forbidden)
        DM_ABI_CALL(dm_report_bad_scratch_free)(pointer, block.first, call_site);
    else if (pointer)
        DM_ABI_CALL(dm_report_bad_free)(pointer, call_site);
    const dm_u32 owners = dm_ballot(lanes, owned);
    dm_evict_block(owned ? dm_enqueue_block(owners, block) : 0, call_site);
}

DM_INLINE void *dm_checked_malloc(size_t bytes, const char *file, dm_u32 line) {
    return dm_allocate_guarded(bytes, DM_GRANULE_BYTES, file, line);
}

DM_INLINE void dm_checked_free(void *pointer, const char *file, dm_u32 line) {
    DM_ABI_CALL(dm_free_guarded)(pointer, dm_find_site(file, line), false);
}

DM_INLINE void *dm_checked_aligned_alloc(size_t alignment, size_t bytes, const char *file,
                                         dm_u32 line) {
    if (!dm_is_valid_alignment(alignment))
        return NULL;
    return dm_allocate_guarded(bytes, dm_round_up(alignment, DM_GRANULE_BYTES), file, line);
}

/* Returns the requested size of the live block at `pointer`, or 0. */
DM_NOINLINE size_t dm_checked_usable_size(const void *pointer) {
    dm_guarded_block block;
    return dm_find_live_block(pointer, &block) ? dm_get_requested_bytes(block) : 0;
}

/* Copies `bytes` from block `from` to block `to`, and leaves the rear guard intact. If `from` is
 * NULL, it writes zeros. */
DM_NOINLINE void dm_copy_or_zero_bytes(void *to, const void *from, size_t bytes) {
    const dm_u32 lanes = dm_get_active_lanes();
    const dm_u64 granules = bytes / DM_GRANULE_BYTES;
    dm_zero_blocks(lanes, dm_pointer_to_granule(to), from ? 0 : granules);
    dm_copy_blocks(lanes, dm_pointer_to_granule(to), dm_pointer_to_granule(from),
                   from ? granules : 0);
    DM_NO_UNROLL
    for (size_t i = granules * DM_GRANULE_BYTES; i < bytes; i++)
        ((unsigned char *)to)[i] = from ? ((const unsigned char *)from)[i] : 0;
}

DM_INLINE void *dm_checked_calloc(size_t count, size_t size, const char *file, dm_u32 line) {
    const size_t bytes = dm_multiply_saturating(count, size);
    void *const block = dm_checked_malloc(bytes, file, line);
    if (block)
        DM_ABI_CALL(dm_copy_or_zero_bytes)(block, NULL, bytes);
    return block;
}

/* Always moves the block, so that a write through the old pointer is detected. The bytes that are
 * not copied hold poison. */
DM_INLINE void *dm_checked_realloc(void *pointer, size_t bytes, const char *file, dm_u32 line) {
    dm_guarded_block old = {0, {0, 0, 0}};
    if (pointer && !dm_find_live_block(pointer, &old)) {
        DM_ABI_CALL(dm_report_bad_free)(pointer, dm_find_site(file, line));
        return NULL;
    }
    const size_t old_bytes = pointer ? dm_get_requested_bytes(old) : 0;
    const size_t copied_bytes = old_bytes < bytes ? old_bytes : bytes;
    unsigned char *const block = (unsigned char *)dm_checked_malloc(bytes, file, line);
    if (!block)
        return NULL;
    DM_ABI_CALL(dm_copy_or_zero_bytes)(block, pointer, copied_bytes);
    const size_t poison_end =
        copied_bytes + dm_clamp_u32(bytes - copied_bytes, DM_MAX_POISON_BYTES);
    dm_write_poison(block + copied_bytes, block + dm_round_up(poison_end, DM_GRANULE_BYTES));
    dm_checked_free(pointer, file, line);
    return block;
}

#endif
