#include "support/blocks.h"

#include <stdint.h>

TestSuite(resize, .init = dm_require_gpu);

Test(resize, grow_keeps_live_blocks_and_adds_capacity) {
    enum { COUNT = 100000, BYTES = 100 };
    ASSERT_DM(dm_init(4 * MIB));
    const block_array early = allocate_blocks(COUNT, BYTES);
    const unsigned allocated_count = count_intact_blocks(early);
    cr_assert(allocated_count > 0 && get_pool_stats().failed_requests == COUNT - allocated_count);

    ASSERT_DM(dm_grow(64 * MIB));
    ASSERT_DM(dm_grow(MIB));
    const dm_stats grown = get_pool_stats();
    cr_assert(grown.pool_bytes == 64 * MIB && grown.live_blocks == allocated_count);
    const block_array late = allocate_blocks(COUNT, BYTES);
    cr_assert(count_intact_blocks(late) == COUNT && count_intact_blocks(early) == allocated_count);
    free_blocks(early);
    free_blocks(late);
    cr_assert(get_pool_stats().largest_free_block == grown.usable_bytes);
}

Test(resize, block_may_span_old_and_new_memory) {
    ASSERT_DM(dm_init((33 * MIB) + 12345));
    const block_array first = allocate_blocks(1, 10 * MIB);
    ASSERT_DM(dm_grow(50 * MIB));
    ASSERT_DM(dm_grow(64 * MIB));
    const block_array spanning = allocate_blocks(1, 50 * MIB);
    cr_assert(count_intact_blocks(spanning) == 1 && count_intact_blocks(first) == 1);
    void *copy = NULL;
    ASSERT_CUDA(cudaMallocHost(&copy, spanning.bytes));
    ASSERT_CUDA(cudaMemcpy(copy, spanning.blocks[0], spanning.bytes, cudaMemcpyDeviceToHost));
    ASSERT_CUDA(cudaMemset(spanning.blocks[0], 0, spanning.bytes));
    cr_assert(count_intact_blocks(spanning) == 0);
    ASSERT_CUDA(cudaMemcpy(spanning.blocks[0], copy, spanning.bytes, cudaMemcpyHostToDevice));
    cr_assert(count_intact_blocks(spanning) == 1);
}

Test(resize, earlier_graph_uses_the_added_capacity) {
    ASSERT_DM(dm_init(MIB));
    const block_array array = create_block_array(1000, 100 * KIB);
    cudaGraph_t graph = NULL;
    cudaGraphExec_t graph_exec = NULL;
    ASSERT_CUDA(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    launch_allocation(array, cudaStreamPerThread);
    ASSERT_CUDA(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    ASSERT_CUDA(cudaGraphInstantiate(&graph_exec, graph, 0));
    ASSERT_CUDA(cudaGraphLaunch(graph_exec, NULL));
    cr_assert(count_intact_blocks(array) < array.count && get_pool_stats().failed_requests > 0);
    ASSERT_DM(dm_grow(256 * MIB));
    ASSERT_CUDA(cudaGraphLaunch(graph_exec, NULL));
    cr_assert(count_intact_blocks(array) == array.count);
}

Test(resize, failed_growth_changes_nothing) {
    ASSERT_DM(dm_init(64 * MIB));
    const block_array live = allocate_blocks(1000, 1000);
    cr_assert(count_intact_blocks(live) == live.count &&
              get_pool_stats().live_blocks == live.count);
    const size_t before = get_free_device_bytes();
    ASSERT_STATUS(dm_grow(SIZE_MAX), DM_ERROR_POOL_TOO_LARGE);
    struct cudaDeviceProp device;
    ASSERT_CUDA(cudaGetDeviceProperties(&device, 0));
    ASSERT_STATUS(dm_grow(device.totalGlobalMem), DM_ERROR_POOL_TOO_LARGE);
    ASSERT_CUDA(cudaGetLastError());
    cr_assert(get_free_device_bytes() == before && get_pool_stats().pool_bytes == 64 * MIB);
    cr_assert(count_intact_blocks(allocate_blocks(1000, 1000)) == 1000 &&
              count_intact_blocks(live) == live.count);
}

Test(resize, trim_releases_memory_beyond_the_last_block) {
    ASSERT_DM(dm_init(2 * GIB));
    const block_array live = allocate_blocks(1, 100 * MIB);
    free_blocks(allocate_blocks(1 << 20, 1000));
    const dm_stats before = get_pool_stats();
    const size_t free_before = get_free_device_bytes();
    ASSERT_DM(dm_trim());
    const dm_stats trimmed = get_pool_stats();
    cr_assert(trimmed.pool_bytes < 104 * MIB && trimmed.live_blocks == 1);
    cr_assert(trimmed.high_water_bytes == before.high_water_bytes);
    cr_assert(get_free_device_bytes() - free_before > (2 * GIB) - (144 * MIB));
    cr_assert(count_intact_blocks(live) == 1);

    free_blocks(live);
    cr_assert(count_intact_blocks(allocate_blocks(1 << 20, 64)) == 1 << 20);
    ASSERT_DM(dm_reset(NULL));
    ASSERT_DM(dm_trim());
    cr_assert(get_pool_stats().pool_bytes == MIB);
    ASSERT_DM(dm_grow(GIB));
    cr_assert(count_intact_blocks(allocate_blocks(1, get_pool_stats().usable_bytes)) == 1);
}
