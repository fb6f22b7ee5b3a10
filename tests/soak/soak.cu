/* A long run of mixed allocations on four streams, with every block's contents verified.
 *
 *   dm_soak [ALLOCATIONS [SEED]]
 *   dm_soak self-sizing             on a pool that its kernels grow until the device is full
 *   dm_soak steady                  identical launches, whose high-water mark must stay bounded */
#include "workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MIB ((size_t)1 << 20)

enum {
    STREAMS = 4,
    GRID = 256 / SCALE_DIVISOR,
    FULL_GRID = GRID / SCALE_DIVISOR,
    TABLE_ENTRIES = GRID * BLOCK_THREADS * LIVE_BLOCK_COUNT,
    LIVE_ENTRIES = (STREAMS * TABLE_ENTRIES) + EXCHANGE_SLOTS,
    PREFILL_ENTRIES = (1 << 18) / SCALE_DIVISOR, /* together, more than the largest pool */
    MAX_EPOCHS = 8,
    MIN_EPOCH_ALLOCATIONS = 100000000,
    MAX_ROUNDS = 256,
    FIRST_POOL_MIB = 1024 / SCALE_DIVISOR,
    GROWTH_MIB = 64 / SCALE_DIVISOR,
    FILLING_GRID = 4096,
    STEADY_LAUNCHES = 50,
    STEADY_BITS = 17 /* filling a larger block would set the time of its launch */
};

typedef struct soak {
    cudaStream_t streams[STREAMS];
    handle *live_blocks, *prefill;
    block_counters *counters;
    dm_u64 random, allocations, failures;
    dm_u32 largest_bits;
    bool is_self_sizing;
} soak;

static void require(bool condition, const char *message) {
    if (condition)
        return;
    (void)fprintf(stderr, "soak failed: %s\n", message);
    exit(EXIT_FAILURE);
}

static void check_cuda(cudaError_t error) {
    require(error == cudaSuccess, cudaGetErrorString(error));
}

static void check_status(dm_status status) {
    require(status == DM_OK, dm_status_string(status));
}

static double get_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + ((double)now.tv_nsec * 1e-9);
}

static void *allocate_zeroed(size_t bytes) {
    void *memory = NULL;
    check_cuda(cudaMalloc(&memory, bytes));
    check_cuda(cudaMemset(memory, 0, bytes));
    return memory;
}

static dm_stats get_verified_stats(void) {
    dm_stats actual;
    check_status(dm_check_heap());
    check_status(dm_get_stats(&actual));
    return actual;
}

/* Waits for the kernels. A request must have failed if and only if the pool was `full`, except
 * that the small pool of a -G build may be too fragmented for a large block. */
static void read_counters(soak *run, bool full) {
    block_counters actual;
    check_cuda(cudaGetLastError());
    check_cuda(cudaMemcpy(&actual, run->counters, sizeof actual, cudaMemcpyDeviceToHost));
    check_cuda(cudaMemset(run->counters, 0, sizeof actual));
    require(actual.corrupt == 0, "a block's contents changed");
    require(actual.misaligned == 0, "a block was not aligned");
    require(!full || actual.nulls != 0, "the pool never filled");
    if (!full && actual.nulls != 0 && SCALE_DIVISOR == 1)
        printf("%llu NULLs; the largest free block now has %zu bytes\n", actual.nulls,
               get_verified_stats().largest_free_block);
    require(full || actual.nulls == 0 || SCALE_DIVISOR != 1,
            "an allocation failed although the pool had free space");
    run->allocations += actual.blocks;
    run->failures += actual.nulls;
}

static void launch_churn(soak *run, dm_u32 streams, dm_u32 grid, dm_u32 rounds) {
    const dim3 shapes[STREAMS] = {{BLOCK_THREADS}, {17, 15}, {7, 5, 7}, {1, 3, 43}};
    for (size_t i = 0; i < streams; i++)
        churn_blocks<<<grid, shapes[i], 0, run->streams[i]>>>(
            run->live_blocks + (i * TABLE_ENTRIES),
            run->live_blocks + LIVE_ENTRIES - EXCHANGE_SLOTS, random_next(&run->random), rounds,
            run->largest_bits, run->counters);
}

static void churn_until(soak *run, dm_u64 allocations) {
    while (run->allocations < allocations) {
        const dm_u64 rounds =
            1 + ((allocations - run->allocations) * LIVE_BLOCK_COUNT / LIVE_ENTRIES);
        launch_churn(run, STREAMS, GRID, rounds < MAX_ROUNDS ? (dm_u32)rounds : (dm_u32)MAX_ROUNDS);
        read_counters(run, false);
    }
}

/* The last stream fills the pool and empties it again while the others churn. */
static void fill_and_drain_pool(soak *run) {
    cudaStream_t stream = run->streams[STREAMS - 1];
    fill_table<<<FULL_GRID, BLOCK_THREADS, 0, stream>>>(run->prefill, PREFILL_ENTRIES,
                                                        random_next(&run->random), run->counters);
    launch_churn(run, STREAMS - 1, FULL_GRID, 2);
    check_status(dm_check_heap());
    launch_churn(run, STREAMS - 1, FULL_GRID, 2);
    drain_table<<<GRID, BLOCK_THREADS, 0, stream>>>(run->prefill, PREFILL_ENTRIES, run->counters);
    read_counters(run, true);
}

static void free_everything(soak *run) {
    drain_table<<<GRID, BLOCK_THREADS>>>(run->live_blocks, LIVE_ENTRIES, run->counters);
    read_counters(run, false);
    const dm_stats end = get_verified_stats();
    require(end.live_blocks == 0, "blocks are live at the end");
    require(end.refused_frees == 0, "a free was rejected");
    const dm_u64 failures = run->failures;
    allocate_and_free<<<1, 1>>>(end.usable_bytes, run->counters);
    read_counters(run, false);
    require(run->failures == failures, "the empty pool is not one free run");
}

/* Allocates all of the device's free memory but `bytes`. */
static void limit_free_memory(size_t bytes) {
    size_t free_bytes = 0;
    size_t device_bytes = 0;
    check_cuda(cudaMemGetInfo(&free_bytes, &device_bytes));
    require(free_bytes > bytes, "the device has too little free memory");
    allocate_zeroed(free_bytes - bytes);
}

static void run_epochs(soak *run, dm_u64 allocations) {
    const double start_time = get_seconds();
    const dm_u64 preferred_epochs = 1 + (allocations / MIN_EPOCH_ALLOCATIONS);
    const dm_u64 epochs = preferred_epochs < MAX_EPOCHS ? preferred_epochs : (dm_u64)MAX_EPOCHS;
    if (run->is_self_sizing)
        limit_free_memory((FIRST_POOL_MIB + (MAX_EPOCHS * GROWTH_MIB)) * MIB);
    check_status(dm_init(run->is_self_sizing ? 0 : FIRST_POOL_MIB * MIB));
    for (dm_u64 epoch = 1; epoch <= epochs; epoch++) {
        if (run->is_self_sizing && epoch % 2 == 0) {
            free_everything(run);
            check_status(dm_trim());
        }
        churn_until(run, (allocations + epochs - 1) / epochs * epoch);
        if (!run->is_self_sizing)
            check_status(dm_grow((FIRST_POOL_MIB + (epoch * GROWTH_MIB)) * MIB));
        fill_and_drain_pool(run);
        const dm_stats now = get_verified_stats();
        printf("%7.1f s %14llu allocations %9llu failures %5zu MiB live of %zu\n",
               get_seconds() - start_time, run->allocations, run->failures, now.live_bytes / MIB,
               now.pool_bytes / MIB);
        (void)fflush(stdout);
    }
    free_everything(run);
    check_status(dm_shutdown());
    printf(
        "No block was corrupt, none is live, and the whole pool can be allocated as one block.\n");
}

static size_t time_launches(soak *run, dm_u32 launches) {
    const double start_time = get_seconds();
    for (dm_u32 i = 0; i < launches; i++)
        launch_churn(run, STREAMS, GRID, LIVE_BLOCK_COUNT);
    read_counters(run, false);
    const double seconds_per_launch = (get_seconds() - start_time) / launches;
    const size_t high_water = get_verified_stats().high_water_bytes;
    printf("%4u launches on each stream: %.3f ms each, high-water mark %zu MiB\n", launches,
           seconds_per_launch * 1e3, high_water / MIB);
    return high_water;
}

static void run_steady_launches(soak *run) {
    check_status(dm_init(FIRST_POOL_MIB * MIB));
    allocate_and_free<<<FILLING_GRID, MAX_BLOCK_THREADS>>>(
        1, run->counters); /* gives every warp slot its chunk */
    read_counters(run, false);
    time_launches(run, 10 * STEADY_LAUNCHES); /* warm-up */
    const size_t early = time_launches(run, STEADY_LAUNCHES);
    const size_t late = time_launches(run, 10 * STEADY_LAUNCHES);
    require(late <= early + (early / 8) && late < get_verified_stats().usable_bytes / 4 * 3,
            "the high-water mark of a steady workload keeps rising");
    free_everything(run);
    check_status(dm_shutdown());
}

static dm_u64 parse_count(const char *text) {
    char *end = NULL;
    const double value = strtod(text, &end);
    require(end != text && *end == '\0' && value >= 0 && value < 1e18,
            "usage: dm_soak [ALLOCATIONS [SEED]], such as 1e10; or dm_soak steady; or dm_soak "
            "self-sizing");
    return (dm_u64)value;
}

int main(int argc, char **argv) {
    const bool steady = argc == 2 && strcmp(argv[1], "steady") == 0;
    soak run = {};
    run.is_self_sizing = argc == 2 && strcmp(argv[1], "self-sizing") == 0;
    const dm_u64 allocations =
        parse_count(argc > 1 && !steady && !run.is_self_sizing ? argv[1] : "1e10");
    run.random = parse_count(argc > 2 ? argv[2] : "1");
    for (cudaStream_t &stream : run.streams)
        check_cuda(cudaStreamCreate(&stream));
    run.live_blocks = (handle *)allocate_zeroed(LIVE_ENTRIES * sizeof(handle));
    run.prefill = (handle *)allocate_zeroed(PREFILL_ENTRIES * sizeof(handle));
    run.counters = (block_counters *)allocate_zeroed(sizeof(block_counters));
    run.largest_bits = steady ? (dm_u32)STEADY_BITS : (dm_u32)LARGEST_BITS;
    if (steady)
        run_steady_launches(&run);
    else
        run_epochs(&run, allocations);
    return EXIT_SUCCESS;
}
