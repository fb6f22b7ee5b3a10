/* new and delete, replaced by devmalloc::replace. */
#include "pool.h"

static __device__ __forceinline__ void *bench_alloc(size_t bytes) {
    return new char[bytes];
}

static __device__ __forceinline__ void bench_free(void *block) {
    delete[] (char *)block;
}
