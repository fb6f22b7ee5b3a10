/* Starts with a small pool and doubles it until every thread has its block. */
#include "must.h"

#include <devmalloc/devmalloc.h>

#include <stdio.h>
#include <stdlib.h>

enum { BLOCKS = 1024, THREADS = 256 };

static __device__ int *lists[BLOCKS * THREADS];

/* A thread that was served by an earlier launch keeps its list. */
static __global__ void make_missing_lists(void) {
    const unsigned i = (blockIdx.x * blockDim.x) + threadIdx.x;
    if (!lists[i])
        lists[i] = (int *)dm_calloc(1 + (i % 100), sizeof(int));
}

int main(void) {
    dm_stats stats = {};
    must(dm_init(4 << 20));
    for (;;) {
        const size_t failed_before = stats.failed_requests;
        make_missing_lists<<<BLOCKS, THREADS>>>();
        must(dm_get_stats(&stats));
        printf("%3zu MiB hold %zu lists\n", stats.pool_bytes >> 20, stats.live_blocks);
        if (stats.failed_requests == failed_before)
            break;
        must(dm_grow(2 * stats.pool_bytes));
    }
    must(dm_shutdown());
    return stats.live_blocks == (size_t)BLOCKS * THREADS ? EXIT_SUCCESS : EXIT_FAILURE;
}
