/* The layout of a checked block inside a block of the core:
 *
 *   | header | gap, if aligned | front guard | the caller's bytes | rear guard |
 *
 * The guards hold poison, and so does all of a freed block except its header. A header is trusted
 * only if its checksum is valid, and the core's state never depends on it. */
#ifndef DEVMALLOC_DETAIL_CHECKED_BLOCK_H
#define DEVMALLOC_DETAIL_CHECKED_BLOCK_H

#include "../alloc/copy.h"
#include "../metadata/boundary_bitmap.h"
#include "../metadata/pool_size.h"
#include "call_site.h"

/* ---- Poison. As a pointer it faults, and as a number it is huge and negative. ---- */

#define DM_POISON 0xFBFBFBFBFBFBFBFBULL
enum { DM_MAX_POISON_BYTES = 4 << 20 }; /* of one block, because a single thread writes them */
typedef dm_u64 __attribute__((may_alias)) dm_poison_word;

/* Fills [from, to) with poison. `to` is aligned to a granule. */
DM_INLINE void dm_write_poison(unsigned char *from, const unsigned char *to) {
    const dm_granule poison = {DM_POISON, DM_POISON};
    DM_NO_UNROLL
    for (; (dm_u64)from % sizeof(dm_poison_word) != 0; from++)
        *from = (unsigned char)DM_POISON;
    if ((dm_u64)from % DM_GRANULE_BYTES != 0) {
        *(dm_poison_word *)(void *)from = DM_POISON;
        from += sizeof(dm_poison_word);
    }
    DM_NO_UNROLL
    for (; from < to; from += DM_GRANULE_BYTES)
        *(dm_granule *)(void *)from = poison;
}

/* Returns the first byte of [from, to) that is not poison, or NULL. `to` is aligned to a granule.
 * The loop over granules has no early exit, so that its loads overlap. */
DM_INLINE const unsigned char *dm_find_corrupt_byte(const unsigned char *from,
                                                    const unsigned char *to) {
    const unsigned char *position = from;
    dm_u64 difference = 0;
    DM_NO_UNROLL
    for (; (dm_u64)position % sizeof(dm_poison_word) != 0; position++)
        difference |= *position ^ (unsigned char)DM_POISON;
    if ((dm_u64)position % DM_GRANULE_BYTES != 0) {
        difference |= *(const dm_poison_word *)(const void *)position ^ DM_POISON;
        position += sizeof(dm_poison_word);
    }
    for (; position < to; position += DM_GRANULE_BYTES) {
        const dm_granule granule = *(const dm_granule *)(const void *)position;
        difference |= (granule.low ^ DM_POISON) | (granule.high ^ DM_POISON);
    }
    if (difference == 0)
        return NULL;
    DM_NO_UNROLL
    while (from + 1 < to && *from == (unsigned char)DM_POISON)
        from++;
    return from;
}

/* ---- The header. Only the checksum word changes while a block exists, and it does so atomically.
 *
 *                    63      39   38    37  26 25  20 19  10 9   0
 *   checksum_word   | checksum | freed | site |  z   |  y   |  x  |    of threadIdx
 *   size_word       the low 32 bits of the size, and blockIdx.x
 *   extension_word  the size's high bits, log2 of the alignment in granules, the launch of a
 *                   scratch block, blockIdx.y and blockIdx.z, all XOR DM_POISON
 *
 * For most blocks extension_word therefore equals poison, and extends the front guard. ---- */

typedef struct __attribute__((may_alias)) dm_header {
    dm_u64 checksum_word, size_word, extension_word;
} dm_header;

enum { DM_THREAD_BITS = 10, DM_SITE_SHIFT = 26, DM_FIELD_BITS = 16 };
#define DM_HEADER_FREED (1ULL << ((dm_u32)DM_SITE_SHIFT + DM_SITE_BITS))
#define DM_HEADER_FIELD_MASK ((2 * DM_HEADER_FREED) - 1)

/* A block of the core, with a copy of its header. */
typedef struct dm_guarded_block {
    dm_u64 first;
    dm_header header;
} dm_guarded_block;

DM_INLINE dm_header *dm_get_header(dm_u64 first) {
    return (dm_header *)dm_granule_to_pointer(first);
}

/* Returns the checksum word of `block` with the non-checksum fields of `checksum_word`. */
DM_INLINE dm_u64 dm_make_checksum_word(dm_guarded_block block, dm_u64 checksum_word) {
    dm_u64 sum = ((block.first + 1) * DM_HASH_MULTIPLIER) + (checksum_word & DM_HEADER_FIELD_MASK);
    sum = ((sum ^ dm_get_high32(sum)) * DM_HASH_MULTIPLIER) + block.header.size_word;
    sum = ((sum ^ dm_get_high32(sum)) * DM_HASH_MULTIPLIER) + block.header.extension_word;
    sum = (sum ^ dm_get_high32(sum)) * DM_HASH_MULTIPLIER;
    return (sum & ~DM_HEADER_FIELD_MASK) | (checksum_word & DM_HEADER_FIELD_MASK);
}

DM_INLINE bool dm_is_checksum_valid(dm_guarded_block block) {
    return block.header.checksum_word == dm_make_checksum_word(block, block.header.checksum_word);
}

/* Reads the header of the block at granule `first`. If the checksum is invalid, extension_word is
 * taken to be poison that an underrun overwrote; a later check of the checksum confirms it. */
DM_INLINE dm_guarded_block dm_read_guarded_block(dm_u64 first) {
    const dm_header *const header = dm_get_header(first);
    dm_guarded_block block = {
        first,
        {dm_load_relaxed(&header->checksum_word), header->size_word, header->extension_word}};
    if (block.header.extension_word != DM_POISON && !dm_is_checksum_valid(block))
        block.header.extension_word = DM_POISON;
    return block;
}

enum { DM_EXTENSION_SIZE, DM_EXTENSION_ALIGNMENT, DM_EXTENSION_BLOCK_Y, DM_EXTENSION_BLOCK_Z };

/* DM_EXTENSION_ALIGNMENT == scratch launch * DM_ALIGNMENT_LOG_LIMIT + log2 of the alignment */
enum { DM_ALIGNMENT_LOG_LIMIT = 32 };

DM_INLINE dm_u64 dm_pack_extension_field(dm_u32 field, dm_u64 value) {
    return value << (field * DM_FIELD_BITS);
}
DM_INLINE dm_u32 dm_get_extension_field(dm_guarded_block block, dm_u32 field) {
    return (dm_u32)((block.header.extension_word ^ DM_POISON) >> (field * DM_FIELD_BITS)) %
           (1U << DM_FIELD_BITS);
}

DM_INLINE dm_u64 dm_get_requested_bytes(dm_guarded_block block) {
    return dm_pack_u64(dm_get_low32(block.header.size_word),
                       dm_get_extension_field(block, DM_EXTENSION_SIZE));
}
DM_INLINE bool dm_is_freed(dm_guarded_block block) {
    return (block.header.checksum_word & DM_HEADER_FREED) != 0;
}
DM_INLINE dm_u32 dm_get_site_index(dm_guarded_block block) {
    return (dm_u32)(block.header.checksum_word >> DM_SITE_SHIFT) % DM_SITES;
}

DM_INLINE dm_thread_id dm_get_allocating_thread(dm_guarded_block block) {
    const dm_u32 thread = dm_get_low32(block.header.checksum_word) % (1U << DM_SITE_SHIFT);
    const dm_u32 limit = 1U << DM_THREAD_BITS;
    const dm_thread_id id = {{dm_get_high32(block.header.size_word),
                              dm_get_extension_field(block, DM_EXTENSION_BLOCK_Y),
                              dm_get_extension_field(block, DM_EXTENSION_BLOCK_Z)},
                             {thread % limit, thread / limit % limit, thread / limit / limit}};
    return id;
}

/* A nonzero value that differs between nearby launches. */
DM_INLINE dm_u32 dm_get_scratch_launch(void) {
    return 1 + (dm_get_launch_id() % (((1U << DM_FIELD_BITS) / DM_ALIGNMENT_LOG_LIMIT) - 1));
}

/* Returns the dm_get_scratch_launch of a scratch block, and 0 for any other. */
DM_INLINE dm_u32 dm_get_block_scratch_launch(dm_guarded_block block) {
    return dm_get_extension_field(block, DM_EXTENSION_ALIGNMENT) / DM_ALIGNMENT_LOG_LIMIT;
}

/* Returns whether the calling thread allocated the scratch block `block`. */
DM_INLINE bool dm_owns_scratch_block(dm_guarded_block block) {
    const dm_thread_id owner = dm_get_allocating_thread(block);
    const dm_thread_id caller = dm_get_thread_id();
    bool same = dm_get_block_scratch_launch(block) == dm_get_scratch_launch();
    for (dm_u32 axis = 0; axis < 3; axis++)
        same &=
            owner.block[axis] == caller.block[axis] && owner.thread[axis] == caller.thread[axis];
    return same;
}

/* ---- Addresses of a block's parts ---- */

/* Rounds `value` up to a multiple of `unit`, a power of two. */
DM_INLINE dm_u64 dm_round_up(dm_u64 value, dm_u64 unit) {
    return (value + unit - 1) & (0 - unit);
}

/* Returns the size of the caller's `bytes` and the rear guard together. */
DM_INLINE dm_u64 dm_get_body_bytes(dm_u64 bytes) {
    return dm_round_up(bytes != 0 ? bytes : 1, DM_GRANULE_BYTES) + DM_REAR_GUARD_BYTES;
}

DM_INLINE dm_u64 dm_get_front_bytes(dm_guarded_block block) {
    return dm_round_up(DM_FRONT_BYTES,
                       (dm_u64)DM_GRANULE_BYTES
                           << (dm_get_extension_field(block, DM_EXTENSION_ALIGNMENT) %
                               DM_ALIGNMENT_LOG_LIMIT));
}
DM_INLINE unsigned char *dm_get_block_data(dm_guarded_block block) {
    return (unsigned char *)dm_granule_to_pointer(block.first) + dm_get_front_bytes(block);
}
DM_INLINE unsigned char *dm_get_front_guard(dm_guarded_block block) {
    const bool has_extension =
        block.header.extension_word != DM_POISON && dm_get_front_bytes(block) == DM_FRONT_BYTES;
    return dm_get_block_data(block) - (has_extension ? sizeof(dm_poison_word) : DM_GRANULE_BYTES);
}
DM_INLINE unsigned char *dm_get_block_end(dm_guarded_block block) {
    return dm_get_block_data(block) + dm_get_body_bytes(dm_get_requested_bytes(block));
}

/* Checks the checksum, and that the block lies inside the pool in case the checksum matches by
 * chance. */
DM_INLINE bool dm_is_header_valid(dm_guarded_block block) {
    return dm_is_checksum_valid(block) &&
           dm_get_front_bytes(block) + dm_get_body_bytes(dm_get_requested_bytes(block)) <=
               dm_read_pool_bytes() - (block.first * DM_GRANULE_BYTES);
}

/* Returns the end of the poison of a freed block. */
DM_INLINE unsigned char *dm_get_poison_end(dm_guarded_block block) {
    return dm_get_block_data(block) +
           dm_clamp_u32(dm_get_body_bytes(dm_get_requested_bytes(block)), DM_MAX_POISON_BYTES);
}

/* Writes the header and guards of a new block, and returns the caller's pointer. */
DM_INLINE void *dm_write_guards(dm_u64 first, dm_u64 bytes, dm_u64 alignment, dm_u32 site) {
    const dm_thread_id id = dm_get_thread_id();
    const dm_u32 thread =
        (((id.thread[2] << DM_THREAD_BITS) | id.thread[1]) << DM_THREAD_BITS) | id.thread[0];
    const dm_u64 extension_word =
        dm_pack_extension_field(DM_EXTENSION_SIZE, dm_get_high32(bytes)) |
        dm_pack_extension_field(DM_EXTENSION_ALIGNMENT,
                                dm_find_lsb64(alignment / DM_GRANULE_BYTES)) |
        dm_pack_extension_field(DM_EXTENSION_BLOCK_Y, id.block[1]) |
        dm_pack_extension_field(DM_EXTENSION_BLOCK_Z, id.block[2]);
    const dm_guarded_block block = {
        first, {0, dm_pack_u64(dm_get_low32(bytes), id.block[0]), extension_word ^ DM_POISON}};
    const dm_granule low = {dm_make_checksum_word(block, thread | ((dm_u64)site << DM_SITE_SHIFT)),
                            block.header.size_word};
    const dm_granule high = {block.header.extension_word, DM_POISON};
    dm_granule *const front = (dm_granule *)dm_granule_to_pointer(first);
    front[0] = low;
    front[1] = high;
    unsigned char *const data = dm_get_block_data(block);
    if (alignment > DM_FRONT_BYTES)
        dm_write_poison(data - DM_GRANULE_BYTES, data);
    dm_write_poison(data + bytes, dm_get_block_end(block));
    return data;
}

/* Returns whether `pointer` is a live block with a valid header, and reads that into `block`. */
DM_INLINE bool dm_find_live_block(const void *pointer, dm_guarded_block *block) {
    const dm_u64 granule = dm_pointer_to_granule(pointer);
    if (granule >= dm_read_pool_granules())
        return false;
    DM_NO_UNROLL
    for (dm_u64 front = DM_FRONT_GRANULES; front <= granule; front *= 2) {
        if (dm_is_block_start(granule - front)) {
            *block = dm_read_guarded_block(granule - front);
            return dm_is_header_valid(*block) && !dm_is_freed(*block) &&
                   dm_get_block_data(*block) == pointer;
        }
        if (((dm_u64)pointer & ((2 * front * DM_GRANULE_BYTES) - 1)) != 0)
            break; /* a larger front needs a larger alignment */
    }
    return false;
}

#endif
