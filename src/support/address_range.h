/* The device memory behind one part of a pool: a reserved range of addresses with a mapped prefix.
 * On a device without the virtual memory API it is one allocation, which cannot change its size. */
#ifndef DEVMALLOC_SRC_SUPPORT_ADDRESS_RANGE_H
#define DEVMALLOC_SRC_SUPPORT_ADDRESS_RANGE_H

#include "status.h"

/* The driver unmaps a mapping only as a whole, so a range has many. */
typedef struct dm_mapping {
    size_t bytes;
    CUmemGenericAllocationHandle memory; /* released once it is mapped */
    bool is_mapped;
    struct dm_mapping *previous;
} dm_mapping;

typedef struct dm_address_range {
    CUdeviceptr base; /* aligned to at least DM_CHUNK_BYTES */
    size_t reserved_bytes, backed_bytes;
    size_t page_bytes; /* 0 for a fixed allocation */
    CUdevice device;
    dm_mapping *last_mapping;
    void *fixed_allocation; /* NULL unless the device lacks the virtual memory API */
} dm_address_range;

/* The device memory that a pool leaves to the driver, for its rounding and for loading kernels. */
enum { DM_DRIVER_MARGIN_BYTES = 32 << 20 };

dm_status dm_query_virtual_memory(CUdevice device, bool *is_supported);

/* Allocates `bytes`, a multiple of the page size, that have no address yet. */
dm_status dm_create_memory(CUdevice device, size_t bytes, CUmemGenericAllocationHandle *memory);

/* The caller of these two destroys the range, also after a failure. An `alignment` of 0 is that of
 * a page. */
dm_status dm_reserve_range(dm_address_range *range, CUdevice device, size_t max_bytes,
                           size_t alignment);
dm_status dm_allocate_fixed_range(dm_address_range *range, size_t bytes);

/* Allocates memory for at least the first `bytes`. After a failure, the caller shrinks the range.
 */
dm_status dm_back_range(dm_address_range *range, size_t bytes);

/* Maps what dm_back_range has allocated. After a failure, the caller shrinks the range. */
dm_status dm_map_range(dm_address_range *range);

/* Releases the mappings that lie wholly beyond the first `bytes`. */
void dm_shrink_range(dm_address_range *range, size_t bytes);

/* Mappings outlive their context, and a fixed allocation does not. */
void dm_destroy_range(dm_address_range *range, bool is_context_alive);

#endif
