/* dm_malloc and dm_free, called by name. */
#include "pool.h"

static __device__ __forceinline__ void *bench_alloc(size_t bytes) {
    return dm_malloc(bytes);
}

static __device__ __forceinline__ void bench_free(void *block) {
    dm_free(block);
}
