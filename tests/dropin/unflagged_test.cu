/* With -rdc, the replacement reaches a file that was compiled for CUDA's heap. */
#include "support/gpu.h"
#include "unflagged_calls.h"

static __managed__ int failure_count;

static __global__ void call_unflagged_file(size_t bytes) {
    if (!call_heap_functions(bytes + threadIdx.x))
        atomicAdd(&failure_count, 1);
}

TestSuite(unflagged, .init = dm_require_gpu);

Test(unflagged, heap_calls_use_the_pool_and_preserve_registers) {
    for (size_t bytes = 16; bytes <= 64 * KIB; bytes *= 16)
        call_unflagged_file<<<4, 100>>>(bytes);
    const dm_stats stats = get_pool_stats();
    cr_assert(failure_count == 0 && stats.live_blocks == 0 && stats.refused_frees == 0);
    cr_assert(stats.high_water_bytes > MIB);
}
