/* A workload with little live data stays at the low end of a large pool, under any schedule. */
#include "../support/seeds.h"

#include <devmalloc/detail/alloc/alloc.h>
#include <devmalloc/detail/maintenance/stats.h>

#include <criterion/criterion.h>

enum {
    WARPS = 16,
    THREADS = WARPS * DM_WARP_LANES,
    BLOCKS_PER_THREAD = 4,
    LAUNCHES = 300,
    POOL_MIB = 32
};

static void *blocks[THREADS][BLOCKS_PER_THREAD];

static void replace_blocks(void *argument, dm_u32 thread) {
    dm_u64 lane_random = random_stream(*(const dm_u64 *)argument, thread);
    dm_u64 warp_random = random_stream(~*(const dm_u64 *)argument, thread / DM_WARP_LANES);
    for (dm_u32 round = 0; round < BLOCKS_PER_THREAD; round++) {
        void **const block = &blocks[thread][random_below(&lane_random, BLOCKS_PER_THREAD)];
        dm_core_free(*block);
        *block = dm_core_malloc(
            random_magnitude(&lane_random, CHOOSE_RANDOM(&warp_random, 7, 7, 7, 10, 10, 13)));
        if (!*block)
            dm_sim_fail("NULL although the pool has free space");
    }
}

static void check_untouched(void *, dm_u32 chunk) {
    if (chunk > dm_the_pool.max_chunk_count / 3 && dm_get_chunk_stats(chunk).touched)
        dm_sim_fail("the workload has reached chunk %u of %u", chunk, dm_the_pool.max_chunk_count);
}

Test(steady_state, launches_stay_in_first_third_of_pool, .fini = dm_sim_shutdown) {
    cr_assert(dm_sim_init((size_t)POOL_MIB << 20, WARPS));
    const char *fault = NULL;
    for (dm_u64 seed = 0; seed < LAUNCHES && !fault; seed++)
        fault = dm_sim_run(
            &(dm_sim_launch){.kernel = replace_blocks,
                             .argument = &seed,
                             .threads = THREADS,
                             .seed = seed,
                             .perturbation = {.preempt = 50, .diverge = 30, .migrate = 5}});
    if (!fault)
        fault = dm_sim_run(
            &(dm_sim_launch){.kernel = check_untouched, .threads = dm_the_pool.max_chunk_count});
    cr_assert_null(fault, "%s", fault);
}
