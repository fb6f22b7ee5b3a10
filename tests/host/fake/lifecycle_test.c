/* Creating, resizing and destroying pools, in several contexts and devices. */
#include "program.h"

#include <devmalloc/detail/abi/pool.h>

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

Test(lifecycle, kernels_allocate_from_init_to_shutdown) {
    start_program();
    cr_assert(allocate_block(48) == NULL);
    ASSERT_STATUS(dm_shutdown(), DM_ERROR_NOT_INITIALIZED);
    ASSERT_STATUS(dm_trim(), DM_ERROR_NOT_INITIALIZED);
    ASSERT_DM(dm_init(0));
    ASSERT_STATUS(dm_init(MIB), DM_ERROR_ALREADY_INITIALIZED);
    cr_assert(is_block_intact(allocate_block(48), 48));
    const dm_stats stats = get_pool_stats();
    cr_assert(stats.usable_bytes == INITIAL_USABLE_BYTES && stats.live_blocks == 1 &&
              stats.live_bytes == 48);
    ASSERT_DM(dm_shutdown());
    cr_assert(allocate_block(48) == NULL);
    cr_assert(are_resources_equal(fake_count_resources(), (fake_resources){}));
}

Test(lifecycle, oversized_pool_leaves_nothing_allocated) {
    start_program();
    ASSERT_STATUS(dm_init(SIZE_MAX), DM_ERROR_POOL_TOO_LARGE);
    ASSERT_STATUS(dm_init(FAKE_DEVICE_BYTES), DM_ERROR_POOL_TOO_LARGE);
    cr_assert(are_resources_equal(fake_count_resources(), (fake_resources){}));
    cr_assert(cudaGetLastError() == cudaSuccess);
}

Test(lifecycle, variable_overrides_the_argument) {
    start_program();
    setenv("DM_POOL_SIZE", "'25 %'", 1);
    ASSERT_DM(dm_init(MIB));
    cr_assert(get_pool_stats().pool_bytes == FAKE_DEVICE_BYTES / 4);
}

Test(lifecycle, parse_size_takes_a_percentage_of_the_device) {
    size_t bytes = 0;
    const char *reason = NULL;
    start_program();
    ASSERT_DM(dm_parse_size("2 GiB", &bytes, NULL));
    cr_assert(bytes == 2048 * MIB && fake_count_calls("cudaFree") == 0);
    ASSERT_DM(dm_parse_size("50%", &bytes, &reason));
    ASSERT_STATUS(dm_parse_size("2 furlongs", &bytes, &reason), DM_ERROR_BAD_SIZE);
    cr_assert(bytes == FAKE_DEVICE_BYTES / 2 && strstr(reason, "unit"));
}

Test(resize, grow_and_trim_keep_live_blocks) {
    start_program();
    ASSERT_DM(dm_init(4 * MIB));
    void *const first = allocate_block(3 * MIB);
    cr_assert(allocate_block(20 * MIB) == NULL && get_pool_stats().failed_requests == 1);
    ASSERT_DM(dm_grow(64 * MIB));
    ASSERT_DM(dm_grow(MIB));
    void *const second = allocate_block(20 * MIB);
    cr_assert(is_block_intact(second, 20 * MIB) && get_pool_stats().pool_bytes == 64 * MIB);
    free_block(second);
    ASSERT_DM(dm_trim());
    const dm_stats stats = get_pool_stats();
    cr_assert(stats.usable_bytes == 3 * MIB && stats.high_water_bytes > 23 * MIB);
    cr_assert(is_block_intact(first, 3 * MIB) &&
              get_used_device_bytes() < (5 * MIB) + METADATA_PAGES_BYTES);
    ASSERT_DM(dm_check_heap());
    ASSERT_DM(dm_reset(NULL));
    cr_assert(get_pool_stats().live_blocks == 0);
}

/* The trimmed pool ends at a region boundary, next to one, or in the middle of a region. */
Test(resize, chunks_that_a_trim_dropped_are_free_after_growth) {
    static const size_t chunk_counts[] = {32, 33, 45, 63};
    start_program();
    for (size_t i = 0; i < sizeof chunk_counts / sizeof *chunk_counts; ++i) {
        const size_t live_bytes = chunk_counts[i] * DM_CHUNK_BYTES;
        ASSERT_DM(dm_init(3 * MIB));
        char *const live_block = allocate_block(live_bytes);
        char *const small_block = allocate_block(48);
        cr_assert(live_block && small_block >= live_block + live_bytes);
        free_block(small_block); /* leaves an empty active chunk, which a warp slot names */
        ASSERT_DM(dm_trim());
        cr_assert(get_pool_stats().usable_bytes == live_bytes);
        ASSERT_DM(dm_check_heap());
        cr_assert(allocate_block(48) == NULL);

        ASSERT_DM(dm_grow(4 * MIB));
        ASSERT_DM(dm_check_heap());
        const size_t free_bytes = get_pool_stats().usable_bytes - live_bytes;
        void *const large_block = allocate_block(free_bytes);
        cr_assert(is_block_intact(large_block, free_bytes) && allocate_block(48) == NULL);
        free_block(large_block);
        cr_assert(allocate_block(48) && is_block_intact(live_block, live_bytes));
        ASSERT_DM(dm_check_heap());
        ASSERT_DM(dm_shutdown());
    }
}

Test(resize, pool_without_virtual_memory_is_fixed_while_blocks_are_live) {
    fake_config.lacks_virtual_memory = true;
    start_program();
    ASSERT_DM(dm_init(4 * MIB));
    void *const block = allocate_block(MIB);
    ASSERT_STATUS(dm_grow(16 * MIB), DM_ERROR_FIXED_POOL);
    ASSERT_DM(dm_trim());
    cr_assert(is_block_intact(block, MIB) && get_pool_stats().pool_bytes == 4 * MIB);
    free_block(block);
    ASSERT_DM(dm_grow(16 * MIB));
    cr_assert(is_block_intact(allocate_block(15 * MIB), 15 * MIB));
    ASSERT_DM(dm_shutdown());
    cr_assert(are_resources_equal(fake_count_resources(), (fake_resources){}));
}

Test(resize, peers_can_access_old_and_new_memory) {
    fake_config.has_peer_access = true;
    start_program();
    ASSERT_DM(dm_init(2 * MIB));
    cr_assert(fake_can_device_access(1, allocate_block(48)));
    ASSERT_DM(dm_grow(32 * MIB));
    cr_assert(fake_can_device_access(1, (char *)allocate_block(30 * MIB) + (29 * MIB)));
}

Test(contexts, each_device_and_context_has_its_own_pool) {
    start_program();
    ASSERT_DM(dm_init(2 * MIB));
    ASSERT_CUDA(cudaSetDevice(1));
    cr_assert(allocate_block(48) == NULL);
    ASSERT_DM(dm_init(3 * MIB));
    cr_assert(allocate_block(48) && get_pool_stats().pool_bytes == 3 * MIB);
    fake_create_context(0);
    ASSERT_DM(dm_init(4 * MIB));
    cr_assert(allocate_block(48) && get_pool_stats().pool_bytes == 4 * MIB);
    ASSERT_CUDA(cudaSetDevice(0));
    cr_assert(get_pool_stats().pool_bytes == 2 * MIB && get_pool_stats().live_blocks == 0);
}

Test(contexts, green_context_shares_a_pool_that_outlives_it) {
    start_program();
    CUcontext current = NULL;
    CUcontext green = fake_create_green_context(0);
    ASSERT_DM(dm_init(2 * MIB));
    ASSERT_CUDA(cuCtxGetCurrent(&current));
    void *const block = allocate_block(48);
    cr_assert(current == green);
    fake_destroy_context(green);
    ASSERT_DM(dm_grow(8 * MIB));
    cr_assert(is_block_intact(block, 48) && get_pool_stats().live_blocks == 1);
}

Test(contexts, lost_context_releases_its_memory_at_the_next_call) {
    start_program();
    CUcontext context = fake_create_context(0);
    ASSERT_DM(dm_init(64 * MIB));
    fake_destroy_context(context);
    ASSERT_STATUS(dm_trim(), DM_ERROR_NOT_INITIALIZED);
    cr_assert(get_used_device_bytes() == 0);

    CUcontext primary = NULL;
    ASSERT_DM(dm_init(64 * MIB));
    ASSERT_CUDA(cuCtxGetCurrent(&primary));
    fake_destroy_context(primary);
    ASSERT_DM(dm_init(2 * MIB));
    cr_assert(get_used_device_bytes() < (3 * MIB) + METADATA_PAGES_BYTES && allocate_block(48));
}
