/* CUDA's semantics under the drop-in: contexts and limits. */
#include "built_in.h"
#include "support/driver.h"

#include <thread>

static __device__ void *last_block;

static __global__ void allocate_block(size_t bytes) {
    last_block = malloc(bytes);
}

static __global__ void free_last_block(void) {
    free(last_block);
}

static __global__ void do_nothing(void) {}

static bool can_allocate(size_t bytes) {
    void *block = NULL;
    allocate_block<<<1, 1>>>(bytes);
    ASSERT_CUDA(cudaGetLastError());
    ASSERT_CUDA(cudaMemcpyFromSymbol((void *)&block, last_block, sizeof block));
    return block != NULL;
}

TestSuite(contexts, .init = dm_require_gpu);

Test(contexts, second_recreated_and_reset_contexts_get_a_pool) {
    cr_assert(can_allocate(48));
    for (int i = 0; i < 2; ++i) {
        CUcontext context = create_context();
        cr_assert(can_allocate(48) && get_pool_stats().live_blocks == 1);
        ASSERT_DRIVER(cuCtxDestroy, context);
    }
    ASSERT_DRIVER(cuDevicePrimaryCtxReset, 0);
    cr_assert(can_allocate(48) && get_pool_stats().live_blocks == 1);
}

Test(contexts, green_context_shares_a_pool_that_outlives_it) {
    CUdevResource device, partition;
    CUdevResourceDesc description = NULL;
    CUgreenCtx green_context = NULL;
    CUcontext context = NULL;
    unsigned partition_count = 1;
    skip_under_sanitizer(NULL);
    ASSERT_CUDA(cudaSetDevice(0));
    ASSERT_DRIVER(cuDeviceGetDevResource, 0, &device, CU_DEV_RESOURCE_TYPE_SM);
    ASSERT_DRIVER(cuDevSmResourceSplitByCount, &partition, &partition_count, &device, NULL, 0, 8);
    ASSERT_DRIVER(cuDevResourceGenerateDesc, &description, &partition, 1);
    ASSERT_DRIVER(cuGreenCtxCreate, &green_context, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
    ASSERT_DRIVER(cuCtxFromGreenCtx, &context, green_context);
    ASSERT_DRIVER(cuCtxSetCurrent, context);
    cr_assert(can_allocate(48));
    ASSERT_CUDA(cudaSetDevice(0));
    ASSERT_DRIVER(cuGreenCtxDestroy, green_context);
    cr_assert(can_allocate(48) && get_pool_stats().live_blocks == 2);
    ASSERT_CUDA(cudaDeviceReset());
}

Test(contexts, driver_launch_of_a_runtime_function_gets_a_pool) {
    cudaFunction_t function = NULL;
    size_t bytes = 48;
    void *arguments[] = {&bytes};
    void *block = NULL;
    ASSERT_CUDA(cudaGetFuncBySymbol(&function, (const void *)allocate_block));
    ASSERT_DRIVER(cuLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
    ASSERT_CUDA(cudaMemcpyFromSymbol((void *)&block, last_block, sizeof block));
    cr_assert(block != NULL);
}

Test(contexts, first_launch_keeps_the_last_error_and_another_thread_s_capture) {
    cudaStream_t streams[2];
    cudaGraph_t graph = NULL;
    cudaError_t last_error = cudaSuccess;
    skip_under_sanitizer(NULL);
    for (cudaStream_t &stream : streams)
        ASSERT_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    ASSERT_CUDA(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
    std::thread([&] {
        cudaSetDevice(-1);
        allocate_block<<<1, 1, 0, streams[1]>>>(48);
        last_error = cudaGetLastError();
    }).join();
    ASSERT_CUDA(cudaStreamEndCapture(streams[0], &graph));
    cr_assert(last_error == cudaErrorInvalidDevice && get_pool_stats().live_blocks == 1);
}

TestSuite(limits, .init = dm_require_gpu);

Test(limits, reading_the_limit_and_launching_an_empty_kernel_take_no_pool) {
    size_t limit = 0;
    const size_t free_bytes = get_free_device_bytes();
    ASSERT_CUDA(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize));
    do_nothing<<<1, 1>>>();
    cr_assert(limit <= 8 * MIB && get_free_device_bytes() + (32 * MIB) > free_bytes);
}

/* In the batch's sanitizer passes, this shows that the tool is detected. */
Test(limits, default_pool_holds_200_mib) {
    cr_assert(can_allocate(200 * MIB));
}

Test(limits, free_as_the_first_kernel_gets_a_pool) {
    free_last_block<<<1, 1>>>();
    ASSERT_STATUS(dm_init(MIB), DM_ERROR_ALREADY_INITIALIZED);
}

Test(limits, driver_s_heap_limit_counts_before_and_after_the_first_launch) {
    ASSERT_CUDA(cudaSetDevice(0));
    ASSERT_DRIVER(cuCtxSetLimit, CU_LIMIT_MALLOC_HEAP_SIZE, 64 * MIB);
    cr_assert(can_allocate(60 * MIB) && !can_allocate(60 * MIB));
    ASSERT_DRIVER(cuCtxSetLimit, CU_LIMIT_MALLOC_HEAP_SIZE, 2 * GIB);
    cr_assert(can_allocate(1800 * MIB));
}

Test(limits, prebuilt_library_gets_the_heap_limit) {
    int **block = NULL;
    ASSERT_CUDA(cudaMallocManaged(&block, sizeof *block));
    ASSERT_CUDA(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 256 * MIB));
    allocate_from_built_in_heap(block, 32 * MIB, 1);
    ASSERT_CUDA(cudaDeviceSynchronize());
    cr_assert(*block != NULL && can_allocate(200 * MIB));
}

Test(limits, heap_limit_may_be_near_all_free_memory) {
    const size_t limit = get_free_device_bytes() - (256 * MIB);
    void *buffer = NULL;
    ASSERT_CUDA(cudaDeviceSetLimit(cudaLimitMallocHeapSize, limit));
    cr_assert(can_allocate(limit / 10 * 9));
    ASSERT_CUDA(cudaMalloc(&buffer, 64 * MIB));
}

Test(limits, stack_limit_is_raised_unseen_by_the_program) {
    size_t program_bytes = 0;
    size_t cuda_bytes = 0;
    ASSERT_CUDA(cudaDeviceSetLimit(cudaLimitStackSize, 2048));
    cr_assert(can_allocate(48));
    ASSERT_CUDA(cudaDeviceGetLimit(&program_bytes, cudaLimitStackSize));
    ASSERT_DRIVER(cuCtxGetLimit, &cuda_bytes, CU_LIMIT_STACK_SIZE);
    cr_assert(program_bytes == 2048 && cuda_bytes >= 2048 + DM_ALLOCATOR_STACK_BYTES);
}
