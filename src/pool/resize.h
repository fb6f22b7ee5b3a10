/* Changes of a quiescent pool's size by the host. Blocks and metadata keep their addresses. */
#ifndef DEVMALLOC_SRC_POOL_RESIZE_H
#define DEVMALLOC_SRC_POOL_RESIZE_H

#include "support/heap.h"

/* Gives the pool pool_bytes, which cover its live blocks, or gives a new pool its first memory. The
 * size of a self-sizing pool is rounded up to whole regions. On failure the pool is unchanged. */
dm_status dm_set_pool_size(dm_heap *heap, size_t pool_bytes, bool is_self_sizing);

/* As dm_set_pool_size, with the least size that covers the live blocks if that is more. A fixed
 * pool cannot become self-sizing. */
dm_status dm_resize_pool(dm_heap *heap, size_t pool_bytes, bool is_self_sizing);

/* Updates the heap's record of the size of a self-sizing pool, which kernels may have raised. */
dm_status dm_read_pool_size(dm_heap *heap);

#endif
