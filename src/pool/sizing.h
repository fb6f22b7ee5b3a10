/* The size of a pool that the program has not given one: the default, or one from CUDA's heap
 * limit. */
#ifndef DEVMALLOC_SRC_POOL_SIZING_H
#define DEVMALLOC_SRC_POOL_SIZING_H

#include "support/heap.h"

/* Sets *warp_count to the most warps that `device` runs at once. */
dm_status dm_count_resident_warps(CUdevice device, dm_u32 *warp_count);

/* Returns the default size of a pool that can have available_bytes. It is fixed only where it
 * cannot grow during a kernel. */
size_t dm_get_default_pool_bytes(const dm_heap *heap, size_t available_bytes, bool is_self_sizing);

/* Reads the context's heap limit into heap->limit. Sets *has_changed if the program has set it
 * since the last call, by a route that is not wrapped. */
dm_status dm_read_heap_limit(dm_heap *heap, bool *has_changed);

/* Returns the size of a pool for a heap limit of limit_bytes, if it can have available_bytes. */
size_t dm_get_pool_bytes_for_limit(const dm_heap *heap, size_t limit_bytes, size_t available_bytes);

/* Sets CUDA's own heap limit as far as CUDA allows, and records what it then reports. */
dm_status dm_write_cuda_heap_limit(dm_heap *heap, size_t limit_bytes);

enum { DM_DEFAULT_HEAP_LIMIT_BYTES = 8 << 20 };

#endif
