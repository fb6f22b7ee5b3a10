/* A self-sizing pool, whose host is the simulator's model. */
#include "../support/seeds.h"
#include "../support/shadow.h"

#include <criterion/criterion.h>

#include <devmalloc/detail/abi/growth_channel.h>
#include <devmalloc/detail/platform/warp.h>

#define MIB ((size_t)1 << 20)

enum { WARPS = 8, THREADS = WARPS * DM_WARP_LANES };

TestSuite(growth, .fini = shadow_shutdown);

/* Each thread allocates `block_count` blocks of `bytes`. */
typedef struct allocations {
    size_t bytes;
    dm_u32 block_count;
    dm_u32 null_count; /* the result */
} allocations;

static void allocate_blocks(void *argument, dm_u32) {
    allocations *const work = argument;
    for (dm_u32 i = 0; i < work->block_count; i++) {
        const bool is_null = !shadow_malloc(work->bytes);
        work->null_count += is_null;
    }
}

static void run_kernel(dm_sim_kernel *kernel, void *argument, dm_u32 threads) {
    const char *const fault = shadow_run(&(dm_sim_launch){
        .kernel = kernel, .argument = argument, .threads = threads, .perturbation.preempt = 20});
    cr_assert_null(fault, "%s", fault);
}

static dm_u32 count_nulls(dm_u32 threads, size_t bytes, dm_u32 block_count) {
    allocations work = {bytes, block_count, 0};
    run_kernel(allocate_blocks, &work, threads);
    return work.null_count;
}

static dm_u32 get_region_count(void) {
    return dm_sim_get_chunk_count() / DM_REGION_CHUNKS;
}

Test(growth, one_kernel_gets_all_available_memory) {
    const size_t sizes[] = {256, 2048, 16384, 65536, MIB};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        const dm_u32 threads = sizes[i] < MIB ? 64 : 4;
        shadow_init_self_sizing(1, 16, WARPS);
        dm_sim_host.available_regions = 12;
        cr_expect_eq(count_nulls(threads, sizes[i], (dm_u32)(12 * MIB / sizes[i] / threads)), 0,
                     "%zu bytes", sizes[i]);
        cr_expect_eq(count_nulls(threads, sizes[i], 1), threads);
        cr_expect_eq(get_region_count(), 12);
    }
}

Test(growth, refusal_leaves_the_size_and_does_not_stop_smaller_requests) {
    shadow_init_self_sizing(1, 16, WARPS);
    dm_sim_host.available_regions = 8;
    cr_expect_eq(count_nulls(1, 9 * MIB, 1), 1);
    cr_expect_eq(get_region_count(), 1);
    cr_expect_eq(count_nulls(1, 7 * MIB, 1), 0);
}

Test(growth, request_beyond_the_capacity_fails_without_the_host) {
    shadow_init_self_sizing(1, 16, WARPS);
    cr_expect_eq(count_nulls(THREADS, (16 * MIB) + 1, 1), THREADS);
    cr_expect_eq(dm_sim_host.reply_count, 0);
}

Test(growth, waiting_groups_share_a_refusal) {
    shadow_init_self_sizing(1, 16, WARPS);
    dm_sim_host = (dm_sim_host_model){.available_regions = 1, .delay_polls = 50};
    cr_expect_eq(count_nulls(THREADS, 2 * MIB, 1), THREADS);
    cr_expect_lt(dm_sim_host.reply_count, WARPS / 2);
}

Test(growth, one_launch_reuses_a_recent_refusal) {
    shadow_init_self_sizing(1, 16, WARPS);
    dm_sim_host.available_regions = 1;
    cr_expect_eq(count_nulls(1, 2 * MIB, 100), 100);
    cr_expect_eq(dm_sim_host.reply_count, 1);
}

static void enlarge_block(void *, dm_u32) {
    shadow_block *block = NULL;
    for (size_t bytes = MIB; bytes <= 11 * MIB; bytes += MIB) {
        block = shadow_realloc(block, bytes);
        REQUIRE(block);
    }
}

Test(growth, realloc_extends_a_block_into_added_memory) {
    shadow_init_self_sizing(1, 16, WARPS);
    dm_sim_host.available_regions = 12;
    run_kernel(enlarge_block, NULL, 1);
}

Test(growth, unused_end_counts_towards_a_request) {
    shadow_init_self_sizing(8, 16, WARPS);
    dm_sim_host.available_regions = 12;
    cr_expect_eq(count_nulls(1, 48, 1) + count_nulls(1, 11 * MIB, 1), 0);
}

Test(growth, memory_that_becomes_available_is_used) {
    shadow_init_self_sizing(1, 16, WARPS);
    dm_sim_host.available_regions = 1;
    cr_expect_eq(count_nulls(1, MIB / 2, 3), 1);
    dm_sim_host.available_regions = 2;
    cr_expect_eq(count_nulls(1, MIB / 2, 2), 0);
}

Test(growth, one_request_waits_for_the_timeout_and_a_late_reply_is_used) {
    shadow_init_self_sizing(1, 16, WARPS);
    dm_sim_host.delay_polls = ~0U;
    const dm_u64 start_ns = dm_read_timer_ns();
    cr_expect_eq(count_nulls(THREADS, 2 * MIB, 3), 3 * THREADS);
    cr_expect_lt(dm_read_timer_ns() - start_ns, 2 * dm_the_pool.growth_channel->timeout_ns);
    cr_expect_eq(dm_the_pool.growth_channel->failure, DM_GROWTH_TIMED_OUT);
    dm_sim_reply_to_request();
    cr_expect_eq(count_nulls(1, 2 * MIB, 1), 0);
    cr_expect_eq(dm_sim_host.reply_count, 1);
}

Test(growth, begins_before_the_pool_is_full) {
    shadow_init_self_sizing(16, 32, WARPS);
    dm_sim_host.step_regions = 16;
    cr_expect_eq(count_nulls(DM_WARP_LANES, 1024, 13 * DM_REGION_CHUNKS), 0);
    cr_expect_eq(get_region_count(), 16);
    cr_expect_eq(count_nulls(DM_WARP_LANES, 1024, 2 * DM_REGION_CHUNKS), 0);
    cr_expect_eq(get_region_count(), 32);
}

Test(growth, more_warps_than_chunks_share_them) {
    shadow_init_self_sizing(1, 16, DM_SIM_MAX_WARPS);
    cr_expect_eq(count_nulls(DM_SIM_MAX_WARPS * DM_WARP_LANES, 16, 1), 0);
    cr_expect_eq(get_region_count(), 1);
}

static void cycle_blocks(void *, dm_u32) {
    for (dm_u32 round = 0; round < 8; round++) {
        dm_sync_lanes(DM_ALL_LANES);
        shadow_free(shadow_malloc_or_fail(1040));
    }
}

/* Each warp needs two chunks, and uses half of them. */
Test(growth, small_pool_grows_until_its_warps_have_their_own_chunks) {
    shadow_init_self_sizing(1, 16, 32);
    run_kernel(cycle_blocks, NULL, 32 * DM_WARP_LANES);
    cr_expect(get_region_count() >= 2 && get_region_count() <= 4, "%u", get_region_count());
}

static void replace_blocks(void *argument, dm_u32 thread) {
    const dm_u32 max_bytes = *(const dm_u32 *)argument;
    dm_u64 random = random_stream(max_bytes, thread);
    shadow_block *block = NULL;
    for (dm_u32 round = 0; round < 200; round++) {
        dm_sync_lanes(dm_sim_get_warp_lanes());
        shadow_free(block);
        block = shadow_malloc_or_fail(1 + random_below(&random, max_bytes));
    }
    shadow_free(block);
}

/* The live blocks take about 1 MiB, and 200 MiB pass through the pool. */
Test(growth, steady_churn_stops_growing) {
    for (dm_u32 threads = THREADS; threads >= 16; threads /= 4) {
        dm_u32 max_bytes = 2 * MIB / threads;
        shadow_init_self_sizing(1, 32, WARPS);
        run_kernel(replace_blocks, &max_bytes, threads);
        cr_expect_leq(get_region_count(), 4, "%u threads", threads);
    }
}
