#include "sizing.h"
#include "support/driver.h"

#include <sys/param.h>

enum {
    DEFAULT_BYTES_PER_THREAD = 4096,
    DEFAULT_MEMORY_DIVISOR = 4,
    MIN_HEAP_LIMIT_BYTES = 4 << 20, /* CUDA raises a smaller limit to this */
    METADATA_MEMORY_DIVISOR = 16
};

dm_status dm_count_resident_warps(CUdevice device, dm_u32 *warp_count) {
    int multiprocessor_count = 0;
    int thread_count = 0;
    DM_TRY_DRIVER(cuDeviceGetAttribute(&multiprocessor_count,
                                       CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
    DM_TRY_DRIVER(cuDeviceGetAttribute(&thread_count,
                                       CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, device));
    *warp_count = (dm_u32)(multiprocessor_count * thread_count / DM_WARP_LANES);
    return DM_OK;
}

size_t dm_get_default_pool_bytes(const dm_heap *heap, size_t available_bytes, bool is_self_sizing) {
    const size_t preferred_bytes =
        is_self_sizing
            ? dm_get_pool_bytes(DM_INITIAL_REGION_COUNT * DM_REGION_CHUNKS, heap->resident_warps)
            : (size_t)heap->resident_warps * DM_WARP_LANES * DEFAULT_BYTES_PER_THREAD;
    const size_t max_bytes = available_bytes / DEFAULT_MEMORY_DIVISOR;
    const size_t bytes = MIN(preferred_bytes, max_bytes);
    return MAX(bytes, DM_MIN_POOL_BYTES);
}

dm_status dm_read_heap_limit(dm_heap *heap, bool *has_changed) {
    size_t cuda_bytes = 0;
    DM_TRY_DRIVER(cuCtxGetLimit(&cuda_bytes, CU_LIMIT_MALLOC_HEAP_SIZE));
    /* A limit up to CUDA's default cannot be told from none, and the default pool covers it. */
    *has_changed = cuda_bytes != heap->limit.cuda_bytes && cuda_bytes > DM_DEFAULT_HEAP_LIMIT_BYTES;
    if (cuda_bytes != heap->limit.cuda_bytes)
        heap->limit = (dm_heap_limit){*has_changed ? cuda_bytes : 0, cuda_bytes, false};
    return DM_OK;
}

/* The metadata comes on top of the limit where that takes little of the memory that the program has
 * left for itself. Otherwise the pool takes what CUDA's heap would, and the metadata is inside. */
size_t dm_get_pool_bytes_for_limit(const dm_heap *heap, size_t limit_bytes,
                                   size_t available_bytes) {
    const size_t bytes = MAX(limit_bytes, MIN_HEAP_LIMIT_BYTES);
    if (bytes >= available_bytes)
        return bytes;
    const size_t with_metadata =
        dm_get_pool_bytes((dm_u32)(bytes / DM_CHUNK_BYTES) + 1, heap->resident_warps);
    return with_metadata - bytes <= (available_bytes - bytes) / METADATA_MEMORY_DIVISOR
               ? with_metadata
               : bytes;
}

dm_status dm_write_cuda_heap_limit(dm_heap *heap, size_t limit_bytes) {
    const dm_status status = DM_CALL_DRIVER(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, limit_bytes));
    DM_TRY_DRIVER(cuCtxGetLimit(&heap->limit.cuda_bytes, CU_LIMIT_MALLOC_HEAP_SIZE));
    return status;
}
