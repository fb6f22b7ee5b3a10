/* The scratch allocator on simulated thread blocks. */
#include "simulator_fixture.h"

#include "workload.h"

#include <stdint.h>
#include <string.h>

static void create_pool(void) {
    cr_assert(dm_sim_init(POOL_BYTES, RESIDENT_WARPS));
}

TestSuite(scratch, .init = create_pool, .fini = dm_sim_shutdown);

static size_t get_spilled_bytes(void) {
    size_t granules = 0;
    for (size_t i = 0; i < (size_t)DM_SPILL_COUNTERS * DM_SPILL_COUNTER_WORDS; i++)
        granules += dm_the_pool.incidents->spilled_granules[i];
    return granules * DM_GRANULE_BYTES;
}

static void allocate_whole_pool(void *, dm_u32) {
    void *const block = dm_malloc(dm_the_pool.max_data_bytes);
    EXPECT(block != NULL);
    dm_free(block);
}

typedef struct churn_parameters {
    dm_u64 seed;
    dm_u32 size_bits;
    dm_u32 offset, bytes; /* the part of the dynamic shared memory that the arenas get */
    size_t spilled_bytes;
} churn_parameters;

static void churn_in_part(void *argument, dm_u32 thread) {
    churn_parameters *const parameters = argument;
    dm_init_scratch_in((char *)dm_get_dynamic_shared() + parameters->offset, parameters->bytes);
    const size_t spilled_bytes = churn_scratch(parameters->seed, thread, parameters->size_bits);
    parameters->spilled_bytes += spilled_bytes;
}

static const char *run_random_launch(dm_u64 seed) {
    static const dm_u32 shapes[][3] = {{1, 1, 1}, {32, 1, 1}, {45, 1, 1},
                                       {7, 9, 1}, {3, 5, 5},  {1, 1, 64}};
    enum { MARGIN_BYTES = 40, MARGIN_FILL = 0x5A };
    dm_u64 random = seed;
    const dm_u32 *const shape = shapes[random_below(&random, sizeof shapes / sizeof *shapes)];
    const dm_u32 block_threads = shape[0] * shape[1] * shape[2];
    churn_parameters parameters = {.seed = seed, .size_bits = CHOOSE_RANDOM(&random, 5, 8, 10, 12)};
    parameters.offset = random_below(&random, MARGIN_BYTES);
    parameters.bytes =
        random_below(&random, 1 + (block_threads * CHOOSE_RANDOM(&random, 0, 48, 1100, 3000)));
    const dm_u32 end = parameters.offset + parameters.bytes;

    dm_sim_launch launch =
        make_launch(churn_in_part, &parameters, block_threads, end + MARGIN_BYTES);
    memcpy(launch.block_shape, shape, sizeof launch.block_shape);
    launch.seed = seed;
    launch.perturbation = make_random_launch(&random, 1).perturbation;
    char *const dynamic = shared_memory + DM_SIM_STATIC_SHARED_BYTES;
    memset(dynamic, MARGIN_FILL, parameters.offset);
    memset(dynamic + end, MARGIN_FILL, MARGIN_BYTES);
    dm_sim_reset_pool();
    const char *const fault = dm_sim_run(&launch);
    if (fault)
        return fault;
    for (dm_u32 i = 0; i < MARGIN_BYTES; i++)
        if (dynamic[end + i] != MARGIN_FILL || (i < parameters.offset && dynamic[i] != MARGIN_FILL))
            return "shared memory outside the arenas was written";
    if (get_spilled_bytes() != parameters.spilled_bytes)
        return "the spill counters differ from the bytes that came from the pool";
    if (get_incident_count(DM_INCIDENT_BAD_FREE) != 0)
        return "a free was refused";
    return dm_sim_run(&(dm_sim_launch){.kernel = allocate_whole_pool, .threads = 1});
}

Test(scratch, random_blocks_take_the_first_fit_or_spill) {
    cr_assert(run_seeds(150, run_random_launch));
}

static void allocate_exact_capacity(void *argument, dm_u32) {
    const size_t bytes = *(const size_t *)argument;
    dm_init_scratch();
    void *const first = dm_scratch_malloc(bytes / 32 * DM_GRANULE_BYTES);
    void *const second = dm_scratch_malloc(bytes - (bytes / 32 * DM_GRANULE_BYTES));
    dm_scratch_free(first);
    dm_scratch_free(second);
    dm_scratch_free(dm_scratch_malloc(bytes));
}

Test(scratch, configured_size_holds_bytes_per_thread_without_spilling) {
    for (size_t bytes = 32; bytes <= 4400; bytes += DM_GRANULE_BYTES) {
        const dm_u32 block_threads = 1 + (bytes % 37);
        run_kernel(allocate_exact_capacity, &bytes, block_threads,
                   dm_get_arena_launch_bytes(block_threads, bytes, MAX_SHARED_BYTES));
        cr_assert_eq(get_spilled_bytes(), 0, "%zu bytes per thread spilled", bytes);
    }
}

Test(scratch, configured_size_stays_within_the_limit) {
    cr_assert_eq(dm_get_arena_launch_bytes(64, 672, MAX_SHARED_BYTES), 64 * 688);
    cr_assert_eq(dm_get_arena_launch_bytes(256, 2496, MAX_SHARED_BYTES), MAX_SHARED_BYTES);
    cr_assert_eq(dm_get_arena_launch_bytes(256, 0, MAX_SHARED_BYTES), 0);
    cr_assert_eq(dm_get_arena_launch_bytes(256, 1 << 20, MAX_SHARED_BYTES), 0);
    cr_assert_eq(dm_get_arena_launch_bytes(1, SIZE_MAX, MAX_SHARED_BYTES), 0);
}

/* Threads whose index is a multiple of `*argument` call dm_init_scratch; none if that is 0. */
static void initialize_some_threads(void *argument, dm_u32) {
    const dm_u32 step = *(const dm_u32 *)argument;
    const bool initializes = step != 0 && dm_get_thread_index() % step == 0;
    if (initializes)
        dm_init_scratch();
    void *const block = dm_scratch_malloc(16);
    EXPECT(dm_is_shared(block) == initializes);
    dm_scratch_free(block);
}

Test(scratch, thread_without_init_ignores_an_earlier_launch_and_its_neighbours) {
    static char earlier_contents[sizeof shared_memory];
    run_kernel(initialize_some_threads, &(dm_u32){1}, 96, 96 * 64);
    memcpy(earlier_contents, shared_memory, sizeof shared_memory);
    run_kernel(initialize_some_threads, &(dm_u32){0}, 96, 96 * 64);
    cr_assert(memcmp(earlier_contents, shared_memory, sizeof shared_memory) == 0);
    run_kernel(initialize_some_threads, &(dm_u32){40}, 96, 96 * 64);
    cr_assert_eq(get_spilled_bytes(), 0);
}

static const char *initialize_in_diverged_warps(dm_u64 seed) {
    dm_sim_launch launch = make_launch(initialize_some_threads, &(dm_u32){1}, 64, (size_t)64 * 64);
    launch.seed = seed;
    launch.perturbation.diverge = 70;
    launch.perturbation.preempt = 50;
    return dm_sim_run(&launch);
}

Test(scratch, diverged_groups_of_a_warp_keep_each_other_s_arenas) {
    cr_assert(run_seeds(20, initialize_in_diverged_warps));
}

static void use_memory_that_is_not_shared(void *, dm_u32 thread) {
    alignas(DM_GRANULE_BYTES) static char global_memory[4096];
    dm_init_scratch_in(thread < DM_WARP_LANES ? NULL : global_memory, sizeof global_memory);
    void *const block = dm_scratch_malloc(16);
    EXPECT(dm_usable_size(block) == 16);
    dm_scratch_free(block);
}

Test(scratch, null_or_global_memory_gives_pool_blocks) {
    run_kernel(use_memory_that_is_not_shared, NULL, DM_WARP_LANES, 0);
}

enum { INVALID_FREES_PER_THREAD = 5 };

static void free_invalid_pointers(void *, dm_u32) {
    dm_init_scratch();
    char *const block = dm_scratch_malloc(48);
    dm_sync_lanes(DM_ALL_LANES);
    const ptrdiff_t stride =
        (ptrdiff_t)DM_ARENA_STRIDE(dm_get_thread_arena().capacity) * DM_GRANULE_BYTES;
    dm_free(block);
    dm_scratch_free(block + 1);
    dm_scratch_free(block + DM_GRANULE_BYTES);
    dm_scratch_free(dm_get_thread_index() % 2 == 0 ? block + stride : block - stride);
    EXPECT(dm_scratch_malloc(16) == block + 48);
    dm_scratch_free(block);
    dm_scratch_free(block);
    dm_scratch_free(NULL);
    dm_scratch_free(dm_malloc(48));
    EXPECT(dm_scratch_malloc(48) == block);
    EXPECT(dm_scratch_malloc(SIZE_MAX) == NULL);
}

Test(scratch, invalid_frees_are_refused_and_recorded) {
    run_kernel(free_invalid_pointers, NULL, DM_WARP_LANES, DM_WARP_LANES * 256);
    cr_assert_eq(get_incident_count(DM_INCIDENT_BAD_FREE),
                 (dm_u64)BLOCK_COUNT * DM_WARP_LANES * INVALID_FREES_PER_THREAD);
    cr_assert_eq(get_incident_count(DM_INCIDENT_OUT_OF_MEMORY),
                 (dm_u64)BLOCK_COUNT * DM_WARP_LANES);
}
