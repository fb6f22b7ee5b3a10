/* The device memory of a pool: an address range for each part of its layout. */
#ifndef DEVMALLOC_SRC_SUPPORT_STORAGE_H
#define DEVMALLOC_SRC_SUPPORT_STORAGE_H

#include "address_range.h"

#include <devmalloc/detail/abi/layout.h>

typedef struct dm_storage {
    dm_layout layout;
    dm_address_range parts[DM_PART_COUNT];
} dm_storage;

/* Returns whether the storage exists and can change its size. */
static inline bool dm_is_storage_resizable(const dm_storage *storage) {
    return storage->parts[DM_PART_BLOCKS].page_bytes != 0;
}

/* Reserves addresses for device_bytes of blocks. Without the virtual memory API, it allocates
 * chunk_count chunks instead. The caller destroys the storage, also after a failure. */
dm_status dm_create_storage(dm_storage *storage, CUdevice device, dm_u32 resident_warps,
                            dm_u32 chunk_count, size_t device_bytes);

/* Backs at least chunk_count chunks with memory, whose contents are undefined. On failure the
 * storage is unchanged. It needs no context, and may run while kernels use the storage. */
dm_status dm_extend_storage(dm_storage *storage, dm_u32 chunk_count);

/* Releases the mappings that chunk_count chunks do not need. */
void dm_shrink_storage(dm_storage *storage, dm_u32 chunk_count);

void dm_destroy_storage(dm_storage *storage, bool is_context_alive);

/* Returns dm_make_descriptor for the storage's addresses. */
dm_pool dm_describe_storage(const dm_storage *storage, dm_u32 max_chunk_count);

#endif
