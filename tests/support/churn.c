#include "churn.h"

#include "seeds.h"
#include "shadow.h"

#include <devmalloc/detail/platform/platform.h>

#include <stdint.h>

enum {
    MAX_WARPS = 8,
    MAX_THREADS = MAX_WARPS * DM_WARP_LANES,
    BLOCKS_PER_THREAD = 4,
    EXCHANGE_SLOTS = 7
};

typedef struct workload {
    dm_u64 seed;
    dm_u32 rounds, warp_lanes;
    dm_u32 size_bits; /* sizes reach 2 to this power */
    dm_u32 edge_percent;
    bool uses_all_functions, exchanges_blocks;
    size_t bytes; /* block size of the full-pool workload */
    shadow_block *blocks[MAX_THREADS][BLOCKS_PER_THREAD];
    dm_u64 exchange_slots[EXCHANGE_SLOTS];
} workload;

static size_t choose_size(const workload *work, dm_u64 *random) {
    if (!random_chance(random, work->edge_percent))
        return random_magnitude(random, work->size_bits) - 1;
    const size_t edge = CHOOSE_RANDOM(random, 512, 1024, 2048, DM_CHUNK_BYTES / 2, DM_CHUNK_BYTES,
                                      2 * DM_CHUNK_BYTES, 3 * DM_CHUNK_BYTES);
    return edge + CHOOSE_RANDOM(random, 0, 16, 16, 16, 17) - 16;
}

static void exchange_block(workload *work, dm_u64 *random, shadow_block **block) {
    dm_u64 *const slot = &work->exchange_slots[random_below(random, EXCHANGE_SLOTS)];
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the platform's atomics are on integers. */
    *block = (shadow_block *)(uintptr_t)dm_exchange_acq_rel(slot, (uintptr_t)*block);
}

static void run_action(workload *work, dm_u64 *random, shadow_block **block, size_t bytes) {
    const dm_u32 action = random_below(random, 8);
    if (action == 0 && work->exchanges_blocks) {
        exchange_block(work, random, block);
    } else if (action <= 2 && work->uses_all_functions) {
        shadow_block *const resized = shadow_realloc(*block, bytes);
        *block = resized ? resized : *block;
    } else if (*block) {
        if (action == 3)
            shadow_verify_block(*block);
        shadow_free(*block);
        *block = NULL;
    } else if (action == 3 && work->uses_all_functions) {
        *block = shadow_calloc(bytes / 3, 3);
    } else if (action == 4 && work->uses_all_functions) {
        *block =
            shadow_aligned_alloc((size_t)1 << random_below(random, work->size_bits + 1), bytes);
    } else {
        *block = shadow_malloc(bytes);
    }
}

/* In each round, the lanes of a warp agree on what to do, on the size, on both or on neither. */
static void run_mixed_rounds(void *argument, dm_u32 thread) {
    workload *const work = argument;
    dm_u64 lane_random = random_stream(work->seed, thread);
    dm_u64 warp = random_stream(~work->seed, thread / work->warp_lanes);
    for (dm_u32 round = 0; round < work->rounds; round++) {
        dm_u64 round_random = random_next(&warp);
        dm_u64 *const sizes = random_chance(&warp, 40) ? &round_random : &lane_random;
        dm_u64 *const actions = random_chance(&warp, 75) ? &round_random : &lane_random;
        const dm_u32 skip_percent = CHOOSE_RANDOM(&warp, 0, 0, 0, 50, 90);
        if (random_chance(&warp, 80))
            dm_sync_lanes(dm_sim_get_warp_lanes());
        const size_t bytes = choose_size(work, sizes);
        if (!random_chance(&lane_random, skip_percent))
            run_action(work, actions,
                       &work->blocks[thread][random_below(actions, BLOCKS_PER_THREAD)], bytes);
    }
}

static dm_sim_launch make_launch(workload *work, dm_u64 *random, dm_u32 host_threads) {
    dm_sim_launch launch = make_random_launch(random, 2 + random_below(random, MAX_WARPS - 1));
    launch.argument = work;
    launch.host_threads = host_threads;
    launch.allow_any_address = work->exchanges_blocks;
    if (host_threads > 1)
        launch.perturbation.stale = 0;
    work->seed = random_next(random);
    work->warp_lanes = launch.warp_lanes;
    work->rounds = 6 + (60 / launch.warp_lanes);
    return launch;
}

static const char *run_mixed_launches(dm_u64 random, dm_u32 host_threads) {
    workload work = {.exchanges_blocks = random_chance(&random, 50)};
    work.uses_all_functions = random_chance(&random, 50);
    const char *fault = NULL;
    for (dm_u32 launches = 3; launches != 0 && !fault; launches--) {
        dm_sim_launch launch = make_launch(&work, &random, host_threads);
        launch.kernel = run_mixed_rounds;
        work.size_bits = CHOOSE_RANDOM(&random, 6, 9, 11, 13, 15, 17, 21);
        work.edge_percent = CHOOSE_RANDOM(&random, 0, 0, 5, 100);
        fault = shadow_run(&launch);
        if (!fault && random_chance(&random, 40))
            fault = shadow_check_longest_run(CHOOSE_RANDOM(&random, 1, 3, 32));
    }
    if (fault)
        return fault;
    return random_chance(&random, 20) ? shadow_reset() : shadow_free_all();
}

const char *run_mixed_churn(dm_u64 seed, dm_u32 host_threads) {
    dm_u64 random = seed;
    /* Only a pool of many regions has empty extents, and active chunks for large blocks. */
    shadow_init(seed % 16 == 15 ? 600 : CHOOSE_RANDOM(&random, 1, 2, 4, 9, 31, 32, 33, 70),
                MAX_WARPS - 2);
    return run_mixed_launches(random, host_threads);
}

const char *run_growing_churn(dm_u64 seed, dm_u32 host_threads) {
    enum { MAX_REGIONS = 24 };
    dm_u64 random = seed;
    shadow_init_self_sizing(1, MAX_REGIONS, MAX_WARPS - 2);
    dm_sim_host.available_regions = CHOOSE_RANDOM(&random, 2, 3, 9, MAX_REGIONS);
    dm_sim_host.step_regions = CHOOSE_RANDOM(&random, 1, 1, 4);
    dm_sim_host.delay_polls = CHOOSE_RANDOM(&random, 0, 3, 300);
    return run_mixed_launches(random, host_threads);
}

/* Allocates until NULL. Each thread keeps one of its blocks, chosen uniformly. */
static void fill_pool(void *argument, dm_u32 thread) {
    workload *const work = argument;
    dm_u64 random = random_stream(work->seed, thread);
    for (dm_u32 count = 1;; count++) {
        shadow_block *const block = shadow_malloc(work->bytes);
        if (!block)
            return;
        if (random_below(&random, count) == 0)
            work->blocks[thread][0] = block;
    }
}

static void replace_block(void *argument, dm_u32 thread) {
    workload *const work = argument;
    shadow_block **const block = &work->blocks[thread][0];
    for (dm_u32 round = 0; round < work->rounds && *block; round++) {
        shadow_free(*block);
        /* With other sizes a race may leave a gap, and the model alone decides if NULL is valid. */
        *block = dm_popcount64(work->bytes) == 1 ? shadow_malloc_or_fail(work->bytes)
                                                 : shadow_malloc(work->bytes);
    }
}

const char *run_full_pool_churn(dm_u64 seed, dm_u32 host_threads) {
    dm_u64 random = seed;
    workload work = {.bytes = CHOOSE_RANDOM(&random, 16, 256, 1024, 4096, 16384, 32768, 3000, 17000,
                                            40000, 100000)};
    const dm_u32 chunks =
        work.bytes < 4096 ? CHOOSE_RANDOM(&random, 1, 3) : CHOOSE_RANDOM(&random, 4, 33, 70);
    shadow_init(chunks, MAX_WARPS);
    dm_sim_launch launch = make_launch(&work, &random, host_threads);
    launch.kernel = fill_pool;
    const char *fault = shadow_run(&launch);
    if (!fault && shadow_get_longest_run() * DM_GRANULE_BYTES >= work.bytes)
        fault = "filling the pool left a run that fits a block";
    launch.kernel = replace_block;
    if (!fault)
        fault = shadow_run(&launch);
    return fault ? fault : shadow_free_all();
}
