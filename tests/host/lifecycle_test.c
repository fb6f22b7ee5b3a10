#include "support/blocks.h"

#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

TestSuite(lifecycle, .init = dm_require_gpu);

Test(lifecycle, kernels_allocate_from_init_to_shutdown) {
    cr_assert(count_intact_blocks(allocate_blocks(100, 48)) == 0);
    ASSERT_STATUS(dm_shutdown(), DM_ERROR_NOT_INITIALIZED);
    ASSERT_STATUS(dm_trim(), DM_ERROR_NOT_INITIALIZED);
    ASSERT_DM(dm_init(MIB));
    const block_array live = allocate_blocks(100, 48);
    ASSERT_STATUS(dm_init(GIB), DM_ERROR_ALREADY_INITIALIZED);
    cr_assert(count_intact_blocks(live) == 100);
    ASSERT_DM(dm_shutdown());
    cr_assert(count_intact_blocks(allocate_blocks(100, 48)) == 0);
    free_blocks(live);
}

Test(lifecycle, size_is_the_default_the_argument_or_the_variable) {
    struct cudaDeviceProp device;
    ASSERT_CUDA(cudaGetDeviceProperties(&device, 0));
    void *filler = NULL;
    ASSERT_CUDA(cudaMalloc(&filler, get_free_device_bytes() - (128 * MIB)));
    ASSERT_DM(dm_init(0));
    cr_assert(get_pool_stats().usable_bytes <= 32 * MIB);
    ASSERT_DM(dm_shutdown());
    ASSERT_CUDA(cudaFree(filler));

    const size_t before = get_free_device_bytes();
    ASSERT_DM(dm_init(0));
    cr_assert(get_pool_stats().usable_bytes == 48 * MIB);
    cr_assert(before - get_free_device_bytes() <= 64 * MIB);
    ASSERT_DM(dm_shutdown());

    setenv("DM_POOL_SIZE", "1%", 1);
    ASSERT_DM(dm_init(MIB));
    cr_assert(get_pool_stats().pool_bytes == device.totalGlobalMem / 100);
}

Test(lifecycle, oversized_pool_leaves_nothing_allocated) {
    ASSERT_DM(dm_init(MIB));
    ASSERT_DM(dm_shutdown());
    const size_t before = get_free_device_bytes();
    ASSERT_STATUS(dm_init(SIZE_MAX), DM_ERROR_POOL_TOO_LARGE);
    ASSERT_STATUS(dm_init(before + (64 * MIB)), DM_ERROR_POOL_TOO_LARGE);
    cr_assert(get_free_device_bytes() == before);
    ASSERT_CUDA(cudaGetLastError());
    ASSERT_DM(dm_init(before - (64 * MIB)));
}

static void run_pool_cycle(void) {
    ASSERT_DM(dm_init(4 * MIB));
    ASSERT_CUDA(run_unchecked_kernel(1000, 48));
    ASSERT_DM(dm_shutdown());
}

Test(lifecycle, repeated_init_and_shutdown_leak_nothing) {
    enum { WARM_UP_CYCLES = 50, CYCLES = 1000, MIN_HOST_BLOCK_BYTES = 32 };
    for (int i = 0; i < WARM_UP_CYCLES; ++i)
        run_pool_cycle();
    const size_t device_before = get_free_device_bytes();
    const size_t host_before = mallinfo2().uordblks;
    for (int i = 0; i < CYCLES; ++i)
        run_pool_cycle();
    const size_t host_after = mallinfo2().uordblks;
    cr_assert(get_free_device_bytes() == device_before);
    cr_assert(host_after < host_before + ((size_t)CYCLES * MIN_HOST_BLOCK_BYTES),
              "the host's heap went from %zu to %zu bytes", host_before, host_after);
}

Test(lifecycle, device_reset_destroys_the_pool) {
    ASSERT_DM(dm_init(GIB));
    const size_t before = get_free_device_bytes();
    ASSERT_CUDA(cudaDeviceReset());
    ASSERT_STATUS(dm_trim(), DM_ERROR_NOT_INITIALIZED);
    ASSERT_DM(dm_init(GIB));
    cr_assert(get_free_device_bytes() + (64 * MIB) > before);
    cr_assert(count_intact_blocks(allocate_blocks(1000, 48)) == 1000);
}

typedef struct thread_state {
    pthread_t thread;
    size_t pool_bytes;
    dm_status init, grow, stats;
} thread_state;

static void *init_and_grow(void *argument) {
    thread_state *const self = argument;
    dm_stats stats;
    self->init = dm_init(MIB);
    self->grow = dm_grow(self->pool_bytes);
    self->stats = dm_get_stats(&stats);
    return NULL;
}

Test(lifecycle, concurrent_init_and_grow_succeed) {
    enum { THREAD_COUNT = 8 };
    thread_state states[THREAD_COUNT];
    for (size_t i = 0; i < THREAD_COUNT; ++i) {
        states[i].pool_bytes = (i + 1) * 8 * MIB;
        cr_assert(pthread_create(&states[i].thread, NULL, init_and_grow, &states[i]) == 0);
    }
    int success_count = 0;
    for (size_t i = 0; i < THREAD_COUNT; ++i) {
        cr_assert(pthread_join(states[i].thread, NULL) == 0);
        success_count += states[i].init == DM_OK;
        cr_assert(states[i].init == DM_OK || states[i].init == DM_ERROR_ALREADY_INITIALIZED);
        ASSERT_DM(states[i].grow);
        ASSERT_DM(states[i].stats);
    }
    cr_assert(success_count == 1);
    cr_assert(get_pool_stats().pool_bytes == 8 * MIB * THREAD_COUNT);
}
