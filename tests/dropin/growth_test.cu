/* The self-sizing pool of a drop-in program that has set no limit. */
#include "support/gpu.h"
#include "support/pattern.h"

#include <sys/wait.h>
#include <unistd.h>

#include <functional>

typedef struct list_node {
    struct list_node *next;
    size_t owner;
} list_node;

enum { BLOCK_THREADS = 256, MAX_THREADS = 1 << 18 };

static __device__ list_node *lists[MAX_THREADS];
static __device__ unsigned long long null_count, error_count;

/* Adds node_count nodes of `bytes` to each thread's list, and stops at the thread's first NULL. */
static __global__ void extend_lists(size_t bytes, unsigned node_count, unsigned delay_ms) {
    const size_t thread = get_thread_index();
    for (unsigned i = 0; i < delay_ms; ++i)
        __nanosleep(1000000);
    for (unsigned i = 0; i < node_count; ++i) {
        list_node *const node = (list_node *)malloc(bytes);
        if (!node) {
            atomicAdd(&null_count, 1);
            return;
        }
        ((char *)node)[bytes - 1] = 1;
        *node = list_node{lists[thread], thread};
        lists[thread] = node;
    }
}

static __global__ void free_lists(void) {
    const size_t thread = get_thread_index();
    for (list_node *node = lists[thread]; node; node = lists[thread]) {
        if (node->owner != thread) {
            atomicAdd(&error_count, 1);
            return;
        }
        lists[thread] = node->next;
        free(node);
    }
}

static __global__ void do_nothing(void) {}

static void launch_allocation(unsigned thread_count, size_t bytes, unsigned node_count,
                              cudaStream_t stream = NULL, unsigned delay_ms = 0) {
    const unsigned block = thread_count < BLOCK_THREADS ? thread_count : (unsigned)BLOCK_THREADS;
    extend_lists<<<thread_count / block, block, 0, stream>>>(bytes, node_count, delay_ms);
    ASSERT_CUDA(cudaGetLastError());
}

static unsigned long long read_counter(const unsigned long long &counter) {
    unsigned long long value = 0;
    ASSERT_CUDA(cudaDeviceSynchronize());
    ASSERT_CUDA(cudaMemcpyFromSymbol(&value, counter, sizeof value));
    return value;
}

static void verify_and_free_lists(void) {
    ASSERT_DM(dm_check_heap());
    free_lists<<<MAX_THREADS / BLOCK_THREADS, BLOCK_THREADS>>>();
    cr_assert(read_counter(error_count) == 0 && get_pool_stats().live_blocks == 0);
}

TestSuite(growth, .init = dm_require_gpu);

Test(growth, one_kernel_holds_20_gib) {
    const struct {
        unsigned thread_count;
        size_t bytes;
    } cases[] = {
        {MAX_THREADS, 256}, {MAX_THREADS, 5120}, {4096, MIB}, {32, 64 * MIB}, {1, 20 * GIB}};
    if (get_free_device_bytes() < 24 * GIB)
        cr_skip_test("needs 24 GiB of device memory");
    for (const auto &[thread_count, bytes] : cases) {
        launch_allocation(thread_count, bytes, (unsigned)(20 * GIB / thread_count / bytes));
        cr_assert(read_counter(null_count) == 0, "%zu bytes", bytes);
        const dm_stats stats = get_pool_stats();
        cr_assert(stats.live_bytes == 20 * GIB && stats.pool_bytes < 32 * GIB, "%zu bytes: %zu MiB",
                  bytes, stats.pool_bytes / MIB);
        verify_and_free_lists();
        ASSERT_DM(dm_trim());
    }
}

Test(growth, one_megabyte_takes_at_most_64_mib) {
    launch_allocation(1, 16, 0); /* loads the kernel and raises the stack limit */
    for (unsigned thread_count = 1; thread_count <= 1 << 16; thread_count *= 16) {
        ASSERT_DM(dm_shutdown());
        const size_t free_bytes = get_free_device_bytes();
        launch_allocation(thread_count, MIB / thread_count, 1);
        cr_assert(read_counter(null_count) == 0);
        cr_assert(free_bytes - get_free_device_bytes() <= 64 * MIB, "%u threads", thread_count);
        verify_and_free_lists();
    }
}

Test(growth, request_beyond_the_free_memory_gets_null_and_takes_none) {
    launch_allocation(1, 48, 1);
    cr_assert(get_pool_stats().live_blocks == 1);
    const size_t free_bytes = get_free_device_bytes();
    launch_allocation(BLOCK_THREADS, free_bytes + (64 * MIB), 1);
    launch_allocation(BLOCK_THREADS, 4 * free_bytes, 1);
    cr_assert(read_counter(null_count) == 2ULL * BLOCK_THREADS);
    cr_assert(get_free_device_bytes() == free_bytes);
    launch_allocation(1, GIB, 1);
    cr_assert(get_pool_stats().live_blocks == 2);
}

Test(growth, kernel_gets_the_free_memory_before_its_first_null) {
    launch_allocation(1, 16, 0);
    const size_t free_bytes = get_free_device_bytes();
    launch_allocation(MAX_THREADS, 4096, ~0U);
    cr_assert(read_counter(null_count) == MAX_THREADS);
    cr_assert(get_pool_stats().live_bytes > free_bytes / 100 * 95);
    verify_and_free_lists();
}

Test(growth, proceeds_whatever_call_the_program_is_in) {
    void *buffer = NULL;
    void *pinned = NULL;
    char byte = 0;
    const std::function<void()> calls[] = {
        [&] { ASSERT_CUDA(cudaMalloc(&buffer, MIB)); },
        [&] { ASSERT_CUDA(cudaMemcpy(&byte, buffer, 1, cudaMemcpyDeviceToHost)); },
        [&] {
            for (int i = 0; i < 3000; ++i) /* fills the stream's queue */
                ASSERT_CUDA(cudaMemsetAsync(buffer, 0, 1));
        },
        [&] { ASSERT_CUDA(cudaFree(buffer)); },
        [&] { ASSERT_CUDA(cudaMallocHost(&pinned, MIB)); },
        [&] { ASSERT_CUDA(cudaFreeHost(pinned)); },
        [] { do_nothing<<<1, 1>>>(); }, /* loads it */
        [] { ASSERT_CUDA(cudaStreamSynchronize(NULL)); },
        [] { ASSERT_CUDA(cudaDeviceSetLimit(cudaLimitStackSize, 1536)); },
        [] { get_pool_stats(); }};
    for (const auto &call : calls) {
        launch_allocation(32, 4 * MIB, 1, NULL, 20);
        call();
        cr_assert(read_counter(null_count) == 0, "call %td", &call - calls);
        verify_and_free_lists();
        ASSERT_DM(dm_trim());
    }
}

Test(growth, proceeds_in_a_graph_and_beside_a_capture) {
    cudaStream_t streams[2];
    cudaGraph_t graph = NULL;
    cudaGraphExec_t graph_exec = NULL;
    for (cudaStream_t &stream : streams)
        ASSERT_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    launch_allocation(BLOCK_THREADS, MIB, 1, streams[0], 20);
    ASSERT_CUDA(cudaStreamBeginCapture(streams[1], cudaStreamCaptureModeGlobal));
    launch_allocation(BLOCK_THREADS, MIB, 1, streams[1]);
    usleep(200000); /* the first kernel grows the pool meanwhile */
    ASSERT_CUDA(cudaStreamEndCapture(streams[1], &graph));
    ASSERT_CUDA(cudaGraphInstantiate(&graph_exec, graph, 0));
    for (int i = 0; i < 3; ++i)
        ASSERT_CUDA(cudaGraphLaunch(graph_exec, streams[0]));
    cr_assert(read_counter(null_count) == 0 && get_pool_stats().live_bytes == GIB);
}

Test(growth, proceeds_after_a_fork_and_a_reset) {
    int status = -1;
    launch_allocation(BLOCK_THREADS, MIB, 1, NULL, 20);
    const pid_t child = fork();
    if (child == 0)
        _exit(EXIT_SUCCESS);
    cr_assert(waitpid(child, &status, 0) == child && status == 0);
    launch_allocation(BLOCK_THREADS, 2 * MIB, 1);
    cr_assert(read_counter(null_count) == 0);
    launch_allocation(BLOCK_THREADS, 4 * MIB, 1, NULL, 20);
    ASSERT_CUDA(cudaDeviceReset());
    launch_allocation(BLOCK_THREADS, MIB, 1);
    cr_assert(read_counter(null_count) == 0 && get_pool_stats().live_blocks == BLOCK_THREADS);
}

Test(growth, cuda_malloc_gets_the_unused_end_and_the_pool_grows_again) {
    void *buffer = NULL;
    launch_allocation(1, GIB, 1);
    verify_and_free_lists();
    ASSERT_CUDA(cudaMalloc(&buffer, get_free_device_bytes() + (GIB / 2)));
    ASSERT_CUDA(cudaGetLastError());
    ASSERT_CUDA(cudaFree(buffer));
    launch_allocation(1, GIB, 1);
    cr_assert(read_counter(null_count) == 0);
}
