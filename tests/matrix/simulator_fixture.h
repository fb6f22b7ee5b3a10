/* The fixture of the matrix tests on simulated warps. */
#ifndef DEVMALLOC_TESTS_MATRIX_SIMULATOR_FIXTURE_H
#define DEVMALLOC_TESTS_MATRIX_SIMULATOR_FIXTURE_H

#include "../support/matrix_pattern.h"

#include <criterion/criterion.h>
#include <devmalloc/detail/maintenance/stats.h>

enum { RESIDENT_WARPS = 4 };

static inline void create_small_pool(void) {
    cr_assert(dm_sim_init(1 << 20, RESIDENT_WARPS));
}

static inline void create_large_pool(void) {
    cr_assert(dm_sim_init(16 << 20, RESIDENT_WARPS));
}

static inline void add_chunk_stats(void *argument, dm_u32 chunk) {
    dm_chunk_stats *const total = argument;
    const dm_chunk_stats chunk_stats = dm_get_chunk_stats(chunk);
    total->blocks += chunk_stats.blocks;
    total->used += chunk_stats.used;
}

/* Runs `kernel` without perturbation, so that warps stay converged. */
static inline void run_kernel(dm_sim_kernel *kernel, void *argument, dm_u32 threads) {
    const dm_sim_launch launch = {
        .kernel = kernel, .argument = argument, .threads = threads, .allow_any_address = true};
    const char *const error = dm_sim_run(&launch);
    cr_assert_null(error, "%s", error);
}

static inline dm_chunk_stats count_pool_usage(void) {
    dm_chunk_stats total = {};
    run_kernel(add_chunk_stats, &total, dm_the_pool.max_chunk_count);
    return total;
}

static inline dm_u64 get_incident_count(dm_incident_kind kind) {
    return dm_the_pool.incidents->counts[kind];
}

/* Runs `kernel` with perturbation rates drawn from `seed`. The kernel receives the seed, and must
 * free all that it allocates. Returns NULL or an error message. */
static inline const char *run_seeded(dm_sim_kernel *kernel, dm_u64 seed) {
    dm_u64 random = seed;
    dm_sim_launch launch = make_random_launch(&random, RESIDENT_WARPS);
    launch.kernel = kernel;
    launch.argument = &seed;
    launch.allow_any_address = true;
    dm_sim_reset_pool();
    const char *const error = dm_sim_run(&launch);
    if (error)
        return error;
    if (get_incident_count(DM_INCIDENT_BAD_FREE) != 0)
        return "a free was rejected";
    return count_pool_usage().blocks != 0 ? "blocks are still live" : NULL;
}

#endif
