/* The drop-in's wrappers of the host's allocation calls. A call that fails for lack of memory is
 * repeated after a self-sizing pool has released its unused end. */
#include "call_scope.h"
#include "pool/resize.h"
#include "pool/sizing.h"
#include "support/driver.h"
#include "support/pool_size.h"
#include "wrap.h"

/* Returns whether the pool is self-sizing and every launch that may use it passes its gate. */
static bool can_trim_automatically(dm_heap_entry *entry) {
    for (const dm_module *module = dm_process.modules; module; module = module->next)
        if (module->mode != DM_MODE_EITHER && !module->has_wrapped_launches)
            entry->gate.has_untracked_launches = true;
    return dm_is_heap_self_sizing(&entry->heap) && !entry->gate.has_untracked_launches;
}

/* Returns the free memory of the current context's device, or 0. */
static size_t get_free_bytes(void) {
    size_t free_bytes = 0;
    size_t device_bytes = 0;
    if (dm_load_driver() == DM_OK)
        dm_driver.cuMemGetInfo(&free_bytes, &device_bytes);
    return free_bytes;
}

/* Releases the pools of lost contexts, which any call does, and trims the current one unless that
 * cannot help a request of `bytes`. Returns whether the free memory has risen. */
static bool release_unused_memory(size_t bytes) {
    const size_t free_bytes = get_free_bytes();
    DM_DECLARE_CALL(call);
    if (dm_begin_call(&call, DM_ACCESS_HEAP) != DM_OK)
        return false;
    dm_heap *const heap = call.heap;
    const size_t mapped_bytes = dm_get_current_pool_bytes(heap);
    /* The pool keeps what CUDA's default heap would have. */
    const size_t min_bytes =
        dm_get_pool_bytes_for_limit(heap, DM_DEFAULT_HEAP_LIMIT_BYTES, DM_MAX_DEVICE_BYTES);
    if (can_trim_automatically(call.entry) && mapped_bytes > min_bytes &&
        bytes <= free_bytes + mapped_bytes && dm_quiesce_pool(&call) == DM_OK &&
        can_trim_automatically(call.entry))
        dm_resize_pool(heap, min_bytes, true);
    return get_free_bytes() > free_bytes;
}

/* A failed attempt would replace an error that is pending, so then the pool is trimmed first. */
/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses) */
#define WRAP_ALLOCATION(name, parameters, arguments, bytes)                                        \
    DM_WRAP(name, parameters) {                                                                    \
        if (!dm_process.entries)                                                                   \
            return __real_##name arguments;                                                        \
        const bool has_pending_error = cudaPeekAtLastError() != cudaSuccess;                       \
        if (has_pending_error && (bytes) > get_free_bytes())                                       \
            release_unused_memory(bytes);                                                          \
        const cudaError_t error = __real_##name arguments;                                         \
        if (error != cudaErrorMemoryAllocation || !release_unused_memory(bytes))                   \
            return error;                                                                          \
        if (!has_pending_error)                                                                    \
            (void)cudaGetLastError();                                                              \
        return __real_##name arguments;                                                            \
    }

WRAP_ALLOCATION(cudaMalloc, (void **memory, size_t bytes), (memory, bytes), bytes)
WRAP_ALLOCATION(cudaMallocPitch, (void **memory, size_t *pitch, size_t width, size_t height),
                (memory, pitch, width, height), (width * height))
WRAP_ALLOCATION(cudaMalloc3D, (struct cudaPitchedPtr * memory, struct cudaExtent extent),
                (memory, extent), (extent.width * extent.height * extent.depth))
WRAP_ALLOCATION(cudaMallocAsync, (void **memory, size_t bytes, cudaStream_t stream),
                (memory, bytes, stream), bytes)
WRAP_ALLOCATION(cudaMallocAsync_ptsz, (void **memory, size_t bytes, cudaStream_t stream),
                (memory, bytes, stream), bytes)
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */
