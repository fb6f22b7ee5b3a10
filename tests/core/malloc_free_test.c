/* The guarantees of malloc and free, one per test. */
#include "../support/kernel_test.h"

#include <devmalloc/detail/alloc/alloc.h>
#include <devmalloc/detail/maintenance/verify.h>

#include <stdint.h>

TestSuite(malloc_free, .fini = shadow_shutdown);

static shadow_block *lane_blocks[DM_WARP_LANES];

static bool is_adjacent(const shadow_block *block, const shadow_block *before) {
    return block->data == before->data + (before->granules * DM_GRANULE_BYTES);
}

KERNEL_TEST(malloc_free, group_blocks_are_adjacent_in_lane_order, 200, 32) {
    static const size_t sizes[] = {0, 16, 48, 100, 500, 1024, 1040, 5000, 40000};
    static const dm_u32 masks[] = {~0U, 0xAAAAAAAAU, 0x80000001U, 0x00FFF0F0U};
    for (dm_u32 round = 0; round < COUNT_OF(sizes) * COUNT_OF(masks) * 2; round++) {
        const dm_u32 lanes = masks[round % COUNT_OF(masks)];
        const size_t bytes = sizes[round / COUNT_OF(masks) / 2];
        const size_t extra = round / COUNT_OF(masks) % 2 ? (size_t)thread * 5 : 0;
        if (lanes >> thread & 1U) {
            lane_blocks[thread] = shadow_malloc_or_fail(bytes + extra);
            dm_sync_lanes(lanes);
            const dm_u32 below = lanes & dm_get_lower_lanes();
            REQUIRE(!below || is_adjacent(lane_blocks[thread], lane_blocks[dm_find_msb(below)]));
            dm_sync_lanes(lanes);
            if (bytes > 100)
                shadow_free(lane_blocks[thread]);
        }
        dm_sync_lanes(~0U);
    }
}

/* Each edge of the layout, with blocks that end just before, on and just after it. */
KERNEL_TEST(malloc_free, sizes_near_layout_boundaries_work_at_every_offset, 100, 1) {
    static const size_t edges[] = {32,    512,       1024,      2048,   2560,          CHUNK / 2,
                                   CHUNK, 2 * CHUNK, 3 * CHUNK, REGION, REGION + CHUNK};
    static const size_t offsets[] = {0, 16, 496, 512, CHUNK - 16, CHUNK, REGION - 16};
    for (size_t offset = 0; offset < COUNT_OF(offsets); offset++) {
        shadow_block *const before = offset ? shadow_malloc_or_fail(offsets[offset]) : NULL;
        for (size_t edge = 0; edge < COUNT_OF(edges); edge++)
            for (size_t bytes = edges[edge] - 17; bytes <= edges[edge] + 17; bytes++) {
                shadow_block *const block = shadow_malloc_or_fail(bytes);
                shadow_verify_block(block);
                shadow_free(block);
            }
        shadow_free(before);
    }
}

KERNEL_TEST(malloc_free, oversized_request_fails_only_its_own_lane, 32, 32) {
    const size_t sizes[] = {
        SIZE_MAX,          SIZE_MAX - 15,     SIZE_MAX - 16, SIZE_MAX / 2 + 1,
        (1ULL << 36) + 16, (1ULL << 32) + 16, 1ULL << 36,    dm_the_pool.max_data_bytes + 1};
    const bool possible = thread % 2 == 0;
    const shadow_block *const block =
        shadow_malloc(possible ? 48 : sizes[thread / 2 % COUNT_OF(sizes)]);
    REQUIRE((block != NULL) == possible);
    dm_sync_lanes(~0U);
    REQUIRE(get_incident_count(DM_INCIDENT_OUT_OF_MEMORY) == 16);
}

KERNEL_TEST(malloc_free, call_without_pool_returns_null, 1, 32) {
    static dm_pool pool;
    if (thread == 0) {
        pool = dm_the_pool;
        dm_the_pool = (dm_pool){};
    }
    dm_sync_lanes(~0U);
    REQUIRE(!dm_core_malloc((size_t)thread * thread * thread * 2) && !dm_core_calloc(1, 1));
    REQUIRE(!dm_core_realloc(NULL, 1) && !dm_core_aligned_alloc(64, 1));
    dm_core_free(thread % 2 ? NULL : &pool);
    dm_sync_lanes(~0U);
    dm_the_pool = pool;
}

KERNEL_TEST(malloc_free, holes_between_live_blocks_are_reused, 4, 32) {
    enum { ROUNDS = 4 * CHUNK / 64 / 32 };
    shadow_block *blocks[ROUNDS];
    for (dm_u32 i = 0; i < ROUNDS; i++)
        blocks[i] = shadow_malloc_or_fail(64);
    dm_sync_lanes(~0U);
    REQUIRE(!shadow_malloc(1));
    dm_sync_lanes(~0U);
    for (dm_u32 i = 0; i < ROUNDS; i++)
        shadow_free(thread % 2 ? blocks[i] : NULL);
    dm_sync_lanes(~0U);
    for (dm_u32 i = 0; i < ROUNDS; i++)
        shadow_malloc_or_fail(32);
    dm_sync_lanes(~0U);
    REQUIRE(!shadow_malloc(1));
}

KERNEL_TEST(malloc_free, hole_across_chunks_and_regions_is_found, 64, 1) {
    enum { BLOCK_BYTES = 1024, BLOCK_COUNT = 2 * REGION / BLOCK_BYTES };
    static shadow_block *blocks[BLOCK_COUNT];
    for (dm_u32 i = 0; i < BLOCK_COUNT; i++) {
        shadow_block *const block = shadow_malloc_or_fail(BLOCK_BYTES);
        blocks[(size_t)((char *)block->data - dm_the_pool.data) / BLOCK_BYTES] = block;
    }
    for (size_t edge = CHUNK / BLOCK_BYTES; edge < BLOCK_COUNT; edge += CHUNK / BLOCK_BYTES) {
        shadow_free(blocks[edge - 1]);
        REQUIRE(!shadow_malloc(BLOCK_BYTES + 1));
        shadow_free(blocks[edge]);
        REQUIRE(!shadow_malloc((2 * BLOCK_BYTES) + 1));
        shadow_malloc_or_fail((size_t)2 * BLOCK_BYTES);
    }
}

KERNEL_TEST(malloc_free, invalid_frees_are_rejected_without_effect, 200, 32) {
    static const size_t sizes[] = {32, 48, 600, 5000, 100000};
    dm_u64 rejected_count = 0;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        shadow_block *const block = shadow_malloc_or_fail(sizes[i]);
        unsigned char *const data = block->data;
        void *const bad[] = {&rejected_count,
                             data + 1,
                             data + 16,
                             data + sizes[i] - 16,
                             dm_the_pool.data + dm_the_pool.max_data_bytes,
                             dm_the_pool.boundary_bitmap};
        for (size_t j = 0; j < COUNT_OF(bad); j++) {
            dm_core_free(bad[(j + thread) % COUNT_OF(bad)]);
            REQUIRE(!dm_core_realloc(bad[j], 16) && dm_core_usable_size(bad[j]) == 0);
        }
        dm_core_free(NULL);
        shadow_verify_block(block);
        if (thread % 3 != 0)
            shadow_free(block);
        dm_sync_lanes(~0U);
        if (thread % 3 != 0)
            dm_core_free(data);
        else
            shadow_verify_block(block);
        dm_sync_lanes(~0U);
        rejected_count += (COUNT_OF(bad) * 2 * 32) + 21;
        REQUIRE(get_incident_count(DM_INCIDENT_BAD_FREE) == rejected_count);
        dm_sync_lanes(~0U);
    }
}

static bool is_bit_flip_detected(dm_u64 *word, dm_u32 bit) {
    dm_u32 faults = 0;
    *word ^= 1ULL << bit;
    for (dm_u32 chunk = 0; chunk < dm_the_pool.max_chunk_count; chunk++)
        faults |= dm_verify_chunk(chunk);
    *word ^= 1ULL << bit;
    return faults != 0;
}

/* Every other test relies on dm_verify_chunk. */
KERNEL_TEST(malloc_free, verifier_detects_single_bit_flip, 5, 1) {
    for (size_t bytes = 16; bytes < 3 * CHUNK; bytes *= 4)
        shadow_malloc_or_fail(bytes + (bytes / 4));
    for (dm_u32 word = 0; word < dm_the_pool.max_chunk_count * DM_CHUNK_WORDS; word++)
        for (dm_u32 bit = word % 16; bit < 64; bit += 16)
            REQUIRE(is_bit_flip_detected(&dm_the_pool.boundary_bitmap[word], bit));
    for (dm_u32 chunk = 0; chunk < dm_the_pool.max_chunk_count; chunk++)
        REQUIRE(is_bit_flip_detected(dm_get_region_word(0), chunk) &&
                is_bit_flip_detected(dm_get_region_word(0), 32 + chunk));
}

enum { CONTESTED = 8 };
static void *contested[CONTESTED];

static void allocate_contested(void *argument, dm_u32 thread) {
    contested[thread] = dm_core_malloc(*(const size_t *)argument);
    REQUIRE(contested[thread]);
}

static void free_contested(void *argument, dm_u32 thread) {
    dm_core_free(contested[thread / *(const dm_u32 *)argument % CONTESTED]);
}

static const char *run_racing_frees(dm_u64 seed) {
    size_t bytes = CHOOSE_RANDOM(&seed, 16, 48, 400, 3000, 70000);
    dm_u32 neighbours = CHOOSE_RANDOM(&seed, 1, 2);
    shadow_init(32, DM_SIM_MAX_WARPS);
    const char *fault = dm_sim_run(
        &(dm_sim_launch){.kernel = allocate_contested, .argument = &bytes, .threads = CONTESTED});
    dm_sim_launch launch = make_random_launch(&seed, 1);
    launch.kernel = free_contested;
    launch.argument = &neighbours;
    launch.threads = 4 * CONTESTED;
    if (!fault)
        fault = shadow_run(&launch);
    if (!fault && get_incident_count(DM_INCIDENT_BAD_FREE) != launch.threads - CONTESTED)
        fault = "all frees of a block but one should have been rejected";
    return fault ? fault : shadow_check_longest_run(1);
}

Test(malloc_free, exactly_one_racing_free_succeeds) {
    cr_assert(run_seeds(200, run_racing_frees));
}

static void allocate_past_32_bits(void *, dm_u32) {
    const size_t bytes = ((size_t)65 << 30) + 48; /* over 2^32 granules */
    char *const huge = dm_core_malloc(bytes);
    char *const small = dm_core_malloc(48);
    char *const large = dm_core_malloc(REGION);
    REQUIRE(huge == dm_the_pool.data && dm_core_usable_size(huge) == bytes);
    REQUIRE(small >= huge + bytes && dm_core_usable_size(small) == 48);
    REQUIRE(large >= huge + bytes && dm_core_usable_size(large) == REGION);
    dm_core_free(huge);
    dm_core_free(small);
    dm_core_free(large);
    REQUIRE(dm_core_malloc(dm_the_pool.max_data_bytes) == dm_the_pool.data);
}

Test(malloc_free, offsets_do_not_wrap_in_70_gib_pool) {
    if (!dm_sim_init((size_t)70 << 30, 1))
        cr_skip_test("cannot reserve 70 GiB of addresses");
    const char *const fault =
        dm_sim_run(&(dm_sim_launch){.kernel = allocate_past_32_bits, .threads = 1});
    cr_assert_null(fault, "%s", fault);
}

enum { DIVERGENT_WARPS = 4, DIVERGENT_ROUNDS = 40 };

static void allocate_and_keep(void *, dm_u32) {
    for (dm_u32 round = 0; round < DIVERGENT_ROUNDS; round++)
        shadow_malloc_or_fail(48);
}

static void allocate_three_quarters(void *, dm_u32) {
    shadow_malloc_or_fail(dm_the_pool.max_data_bytes / 4 * 3);
}

/* The blocks need 8 chunks of 128. In -G code, the lanes of a warp often call one by one. */
static const char *run_divergent_lanes(dm_u64 seed) {
    shadow_init(128, DIVERGENT_WARPS);
    const char *const fault =
        shadow_run(&(dm_sim_launch){.kernel = allocate_and_keep,
                                    .threads = DIVERGENT_WARPS * DM_WARP_LANES,
                                    .seed = seed,
                                    .perturbation = {.preempt = 100, .diverge = 100}});
    return fault ? fault
                 : shadow_run(&(dm_sim_launch){.kernel = allocate_three_quarters, .threads = 1});
}

Test(malloc_free, divergent_lanes_share_active_chunks) {
    cr_assert(run_seeds(10, run_divergent_lanes));
}
