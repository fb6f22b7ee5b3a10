/* A pool whose size nobody chose. Its service is a real thread, and the fake makes every call with
 * a context wait for the running kernel. */
#include "program.h"

#include <support/process.h>

#include <stdlib.h>
#include <string.h>

static dm_growth_service *get_service(void) {
    return &dm_process.entries->heap.growth_service;
}

static void check_growth_to_the_device_size(void) {
    enum { BLOCK_COUNT = 100 };
    void *blocks[BLOCK_COUNT];
    for (size_t i = 0; i < BLOCK_COUNT; ++i)
        blocks[i] = allocate_block(2 * MIB);
    for (size_t i = 0; i < BLOCK_COUNT; ++i)
        cr_assert(is_block_intact(blocks[i], 2 * MIB), "block %zu", i);
    cr_assert(fake_count_calls("cuCtxSynchronize") == 0);
    const dm_stats stats = get_pool_stats();
    cr_assert(stats.live_bytes == 200 * MIB && stats.usable_bytes >= stats.live_bytes &&
              stats.pool_bytes > stats.usable_bytes && stats.failed_requests == 0);
    while (allocate_block(MIB)) {
    }
    const size_t free_bytes = FAKE_DEVICE_BYTES - get_used_device_bytes();
    cr_assert(free_bytes >= DM_DRIVER_MARGIN_BYTES &&
              free_bytes < DM_DRIVER_MARGIN_BYTES + (4 * MIB));
    ASSERT_DM(dm_check_heap());
    begin_stderr_capture();
    ASSERT_DM(dm_shutdown());
    cr_assert(strstr(end_stderr_capture(), "the device has too little free memory"));
    cr_assert(are_resources_equal(fake_count_resources(), (fake_resources){}));
}

Test(growth, drop_in_pool_grows_until_the_device_is_full) {
    start_drop_in_program();
    check_growth_to_the_device_size();
}

Test(growth, pool_of_size_0_grows_until_the_device_is_full) {
    start_program();
    ASSERT_DM(dm_init(0));
    check_growth_to_the_device_size();
}

Test(growth, request_that_cannot_fit_takes_no_memory) {
    start_drop_in_program();
    cr_assert(allocate_block(48));
    const fake_resources before = fake_count_resources();
    cr_assert(!allocate_block(FAKE_DEVICE_BYTES - (8 * MIB)) &&
              !allocate_block(2UL * FAKE_DEVICE_BYTES));
    cr_assert(are_resources_equal(fake_count_resources(), before));
    cr_assert(fake_count_calls("cuMemUnmap") == 0, "unmapping may wait for the kernel");
    cr_assert(get_pool_stats().usable_bytes == INITIAL_USABLE_BYTES);
}

static void allocate_matrix(void *argument, dm_u32) {
    allocation_request *const request = argument;
    request->block = (void *)dm_rows_alloc(request->bytes / MIB, MIB, 1);
}

Test(growth, matrix_that_cannot_fit_takes_no_memory) {
    start_drop_in_program();
    const fake_kernel *const kernel = fake_create_kernel(
        (fake_kernel){&program_file, allocate_matrix, allocating_kernel->register_count});
    allocation_request request = {.bytes = FAKE_DEVICE_BYTES - (8 * MIB)};
    launch_kernel(kernel, &request, NULL);
    cr_assert(!request.block && get_pool_stats().usable_bytes == INITIAL_USABLE_BYTES);
    request.bytes = 150 * MIB;
    launch_kernel(kernel, &request, NULL);
    cr_assert(request.block);
}

Test(growth, churn_of_few_blocks_grows_nothing) {
    start_drop_in_program();
    for (int i = 0; i < 500; ++i)
        free_block(allocate_block(400 * KIB));
    cr_assert(get_pool_stats().usable_bytes == INITIAL_USABLE_BYTES);
}

Test(growth, leaves_another_stream_s_capture_valid) {
    start_drop_in_program();
    cr_assert(allocate_block(48));
    fake_begin_capture(create_stream());
    allocation_request request = {.bytes = 100 * MIB};
    launch_kernel(allocating_kernel, &request, NULL);
    cr_assert(request.block && fake_end_capture() == 0);
}

Test(growth, stalled_service_gives_null_and_a_line_that_names_the_timeout) {
    start_drop_in_program();
    cr_assert(allocate_block(48));
    get_service()->channel->timeout_ns = 1'000'000;
    pthread_mutex_lock(&get_service()->lock);
    cr_assert(!allocate_block(100 * MIB) && allocate_block(MIB));
    pthread_mutex_unlock(&get_service()->lock);
    begin_stderr_capture();
    ASSERT_DM(dm_shutdown());
    cr_assert(strstr(end_stderr_capture(), "did not map memory before the timeout"));
    cr_assert(are_resources_equal(fake_count_resources(), (fake_resources){}));
}

Test(growth, host_calls_grow_the_pool_and_reject_unmapped_addresses) {
    char *block = NULL;
    start_program();
    ASSERT_DM(dm_init(0));
    ASSERT_DM(dm_malloc_from_host((void **)&block, 100 * MIB, NULL));
    ASSERT_DM(dm_free_from_host(block + (200 * MIB), NULL));
    const dm_stats stats = get_pool_stats();
    cr_assert(stats.live_blocks == 1 && stats.refused_frees == 1);
}

Test(growth, reset_frees_the_blocks_of_the_added_memory) {
    start_drop_in_program();
    cr_assert(allocate_block(100 * MIB));
    ASSERT_DM(dm_reset(NULL));
    const dm_stats stats = get_pool_stats();
    cr_assert(stats.live_blocks == 0 && stats.largest_free_block >= 100 * MIB);
}

static void check_default_pool_is_fixed(void) {
    start_drop_in_program();
    cr_assert(allocate_block(6 * MIB) && !allocate_block(6 * MIB));
    cr_assert(get_pool_stats().pool_bytes == 8 * MIB && !get_service()->is_running);
}

Test(growth, default_pool_without_virtual_memory_is_fixed) {
    fake_config.lacks_virtual_memory = true;
    check_default_pool_is_fixed();
}

Test(growth, default_pool_under_a_profiler_is_fixed) {
    setenv("NV_COMPUTE_PROFILER_PERFWORKS_DIR", ".", 1);
    check_default_pool_is_fixed();
}

Test(growth, heap_limit_makes_a_grown_pool_fixed) {
    start_drop_in_program();
    const void *const block = allocate_block(100 * MIB);
    ASSERT_CUDA(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 120 * MIB));
    cr_assert(is_block_intact(block, 100 * MIB) && !get_service()->is_running);
    cr_assert(allocate_block(15 * MIB) && !allocate_block(15 * MIB));
    ASSERT_DM(dm_check_heap());
    cr_assert(get_pool_stats().failed_requests == 1);
}

Test(growth, chosen_size_stays_fixed) {
    void *buffer = NULL;
    start_drop_in_program();
    ASSERT_CUDA(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 8 * MIB));
    cr_assert(allocate_block(6 * MIB) && !allocate_block(6 * MIB) && !allocate_block(6 * MIB));
    const size_t pool_bytes = get_pool_stats().pool_bytes;
    cr_assert(cudaMalloc(&buffer, FAKE_DEVICE_BYTES - (8 * MIB)) == cudaErrorMemoryAllocation);
    cr_assert(pool_bytes < 9 * MIB && get_pool_stats().pool_bytes == pool_bytes);
}

Test(growth, pool_grows_again_after_a_trim) {
    void *block = NULL;
    start_drop_in_program();
    ASSERT_DM(dm_trim());
    cr_assert(get_pool_stats().usable_bytes == MIB);
    free_block(allocate_block(6 * MIB));
    ASSERT_DM(dm_trim());
    ASSERT_DM(dm_malloc_from_host(&block, 6 * MIB, NULL));
    cr_assert(get_pool_stats().failed_requests == 0);
}

static void grow_pool(void) {
    free_block(allocate_block(64 * MIB));
}

static void check_allocation_retry(cudaError_t pending_error) {
    void *buffer = NULL;
    start_drop_in_program();
    const void *const block = allocate_block(KIB);
    grow_pool();
    cr_assert(cudaSetDevice(pending_error ? FAKE_DEVICE_COUNT : 0) == pending_error);
    ASSERT_CUDA(cudaMalloc(&buffer, FAKE_DEVICE_BYTES - (20 * MIB)));
    cr_assert(cudaGetLastError() == pending_error && is_block_intact(block, KIB));
    cr_assert(allocate_block(7 * MIB), "the pool has less than CUDA's default heap");
}

Test(growth, dm_grow_never_shrinks_and_leaves_the_pool_self_sizing) {
    start_drop_in_program();
    grow_pool();
    ASSERT_DM(dm_grow(60 * MIB));
    cr_assert(get_pool_stats().usable_bytes >= 64 * MIB);
    ASSERT_DM(dm_grow(128 * MIB));
    cr_assert(get_pool_stats().pool_bytes >= 128 * MIB && allocate_block(150 * MIB));
}

/* The pool's active chunk lies in the part that the trim unmaps. */
Test(growth, trim_clears_the_slots_of_dropped_chunks) {
    start_drop_in_program();
    void *const block = allocate_block(100 * MIB);
    free_block(allocate_block(48));
    free_block(block);
    ASSERT_DM(dm_trim());
    cr_assert(allocate_block(48) && allocate_block(150 * MIB));
    ASSERT_DM(dm_check_heap());
}

Test(growth, cuda_malloc_gets_the_pool_of_a_destroyed_context) {
    void *buffer = NULL;
    start_drop_in_program();
    CUcontext context = fake_create_context(0);
    cr_assert(allocate_block(200 * MIB));
    fake_destroy_context(context);
    ASSERT_CUDA(cudaSetDevice(0));
    ASSERT_CUDA(cudaMalloc(&buffer, 200 * MIB));
}

Test(growth, failed_cuda_malloc_leaves_a_capture_valid) {
    void *buffer = NULL;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    start_drop_in_program();
    grow_pool();
    ASSERT_CUDA(cudaStreamBeginCapture(create_stream(), cudaStreamCaptureModeRelaxed));
    ASSERT_CUDA(cuThreadExchangeStreamCaptureMode(&mode));
    cr_assert(cudaMalloc(&buffer, FAKE_DEVICE_BYTES - (20 * MIB)) == cudaErrorMemoryAllocation);
    cr_assert(fake_end_capture() == 0);
}

Test(growth, cuda_malloc_gets_the_unused_end_of_the_pool) {
    check_allocation_retry(cudaSuccess);
}

Test(growth, cuda_malloc_retry_keeps_a_pending_error) {
    check_allocation_retry(cudaErrorInvalidDevice);
}

Test(growth, cuda_malloc_that_cannot_succeed_leaves_the_pool_alone) {
    void *buffer = NULL;
    start_drop_in_program();
    cr_assert(allocate_block(48));
    cr_assert(cudaMalloc(&buffer, 2 * (size_t)FAKE_DEVICE_BYTES) == cudaErrorMemoryAllocation);
    cr_assert(cudaGetLastError() == cudaErrorMemoryAllocation);
    cr_assert(get_pool_stats().usable_bytes == INITIAL_USABLE_BYTES);
}

Test(growth, each_failure_in_a_launch_leaves_a_working_pool) {
    const CUresult errors[] = {CUDA_ERROR_UNKNOWN, CUDA_SUCCESS};
    const dim3 one = {1, 1, 1};
    start_drop_in_program();
    begin_stderr_capture();
    for (size_t i = 0; i < sizeof errors / sizeof *errors; ++i) {
        const char *failed_name = "";
        for (unsigned skip_count = 0; failed_name; ++skip_count) {
            const void *const block = allocate_block(6 * MIB);
            allocation_request request = {.bytes = 60 * MIB};
            fake_inject_failure(skip_count, errors[i]);
            const cudaError_t error =
                cudaLaunchKernel(allocating_kernel, one, one, (void *[]){&request}, 0, NULL);
            failed_name = fake_end_injection();
            cr_assert(request.block || failed_name, "%d", error);
            cr_assert(is_block_intact(block, 6 * MIB) && allocate_block(60 * MIB), "%s",
                      failed_name);
            cr_assert(get_pool_stats().live_blocks == (request.block ? 3 : 2), "%s", failed_name);
            ASSERT_DM(dm_check_heap());
            ASSERT_DM(dm_shutdown());
            cr_assert(are_resources_equal(fake_count_resources(), (fake_resources){}), "%s",
                      failed_name);
        }
    }
    end_stderr_capture();
}
