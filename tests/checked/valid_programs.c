/* Valid programs on perturbed schedules: the checked build must report no incident, leak no block
 * and fail no request. This file is built without a sanitizer and with each one. */
#include "simulator_fixture.h"

enum {
    LIVE_BLOCK_COUNT = 3,
    ROUND_COUNT = 16,
    SHARED_BYTES = 64 << 10,
    THREAD_COUNT = RESIDENT_WARPS * DM_WARP_LANES
};

typedef struct patterned_block {
    unsigned char *data;
    size_t bytes;
    dm_u64 key;
} patterned_block;

static void verify_block(patterned_block block, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        EXPECT(block.data[i] == get_pattern_byte(block.key, i, 0, 0));
}

static patterned_block replace_block(patterned_block old, size_t bytes, dm_u64 *random) {
    patterned_block fresh = {NULL, bytes, random_next(random)};
    const dm_u32 function_index = random_below(random, 6);
    const size_t alignment = random_magnitude(random, 1) << random_below(random, 10);
    verify_block(old, old.bytes);
    if (function_index == 0) {
        fresh.data = old.data = dm_realloc(old.data, bytes);
        EXPECT(fresh.data != NULL);
        verify_block(old, old.bytes < bytes ? old.bytes : bytes);
    } else {
        dm_free(old.data);
        fresh.data = function_index == 1   ? dm_calloc(bytes, 1)
                     : function_index == 2 ? dm_aligned_alloc(alignment, bytes)
                                           : dm_malloc(bytes);
    }
    EXPECT(fresh.data && dm_usable_size(fresh.data) == bytes);
    EXPECT((size_t)fresh.data % DM_GRANULE_BYTES == 0);
    EXPECT(function_index != 2 || (size_t)fresh.data % alignment == 0);
    for (size_t i = 0; i < bytes; i++) {
        EXPECT(function_index != 1 || fresh.data[i] == 0);
        fresh.data[i] = get_pattern_byte(fresh.key, i, 0, 0);
    }
    return fresh;
}

static void call_all_functions(void *seed, dm_u32 thread) {
    dm_u64 random = random_stream(*(dm_u64 *)seed, thread);
    patterned_block blocks[LIVE_BLOCK_COUNT] = {};
    for (int round = 0; round < ROUND_COUNT; round++) {
        patterned_block *const block = &blocks[random_below(&random, LIVE_BLOCK_COUNT)];
        const size_t bytes = random_magnitude(&random, random_chance(&random, 2) ? 16 : 9) - 1;
        *block = replace_block(*block, bytes, &random);
    }
    for (int i = 0; i < LIVE_BLOCK_COUNT; i++) {
        verify_block(blocks[i], blocks[i].bytes);
        dm_free(blocks[i].data);
    }
}

static void use_matrices(void *seed, dm_u32 thread) {
    static char shared_memory[SHARED_BYTES];
    churn_matrices(
        dm_partition_scratch(shared_memory, SHARED_BYTES / 8, sizeof(double), thread, THREAD_COUNT),
        *(dm_u64 *)seed, thread);
    dm_rows3_free(dm_rows3_alloc(thread % 3, thread % 4, thread % 5, 1));
}

/* The pool holds exactly one block per thread, so allocation must drain the quarantine. */
static void use_full_pool(void *, dm_u32) {
    const size_t block_granules =
        dm_read_pool_granules() / RESIDENT_WARPS / dm_popcount(dm_sim_get_warp_lanes());
    for (int round = 0; round < ROUND_COUNT; round++) {
        void *const block = dm_malloc((block_granules * DM_GRANULE_BYTES) - DM_CHECKED_OVERHEAD);
        EXPECT(block != NULL);
        dm_sim_yield();
        dm_free(block);
    }
}

static void fill_quarantine(void *, dm_u32 thread) {
    dm_free(dm_malloc(thread));
}

static void drain_concurrently(void *, dm_u32) {
    dm_drain_quarantine(DM_SITE_UNKNOWN);
    for (dm_u32 word = 0; word < dm_the_pool.max_chunk_count * DM_CHUNK_WORDS; word++)
        EXPECT(dm_load_relaxed(&dm_the_pool.boundary_bitmap[word]) == 0);
}

static const char *run_valid_kernel(dm_sim_kernel *kernel, size_t pool_bytes, dm_u64 seed) {
    dm_u64 random = seed;
    dm_sim_launch launch = make_random_launch(&random, RESIDENT_WARPS);
    launch.kernel = kernel;
    launch.argument = &seed;
    launch.allow_any_address = true;
    if (HOST_THREADS > 1) {
        launch.host_threads = HOST_THREADS;
        launch.perturbation.stale = 0;
    }
    create_checked_pool(pool_bytes);
    const char *error =
        kernel == drain_concurrently ? run_unperturbed(fill_quarantine, NULL, THREAD_COUNT) : NULL;
    if (!error)
        error = dm_sim_run(&launch);
    if (!error)
        error = audit_pool(false);
    if (!error)
        error = run_unperturbed(allocate_whole_pool, NULL, 1);
    return !error && count_checked_incidents() != 0 ? "a fault was reported" : error;
}

static const char *run_scenario(dm_u64 seed) {
    enum { FOUR_CHUNKS = 140 << 10 };
    dm_sim_kernel *const kernels[] = {call_all_functions, use_matrices, use_full_pool,
                                      drain_concurrently};
    const size_t pool_bytes[] = {4 << 20, 16 << 20, FOUR_CHUNKS, FOUR_CHUNKS};
    const size_t i = seed % (sizeof kernels / sizeof *kernels);
    return run_valid_kernel(kernels[i], pool_bytes[i], seed);
}

int main(void) {
    if (!run_seeds(HOST_THREADS > 1 ? 24 : 400, run_scenario))
        return EXIT_FAILURE;
    dm_sim_shutdown();
    return EXIT_SUCCESS;
}
