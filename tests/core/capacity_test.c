/* A pool keeps its capacity under churn, and every hole that fits a request is found. */
#include "../support/churn_table.h"
#include "../support/kernel_test.h"

#include <stdint.h>
#include <string.h>

#define MIB ((size_t)1 << 20)

TestSuite(capacity, .fini = shadow_shutdown);

/* Keeps `live_percent` of the first fill live, and replaces a random half in each round. No request
 * may fail at 90 % or less, and the pool must then hold 95 % of its first fill. DM_ROUNDS sets the
 * number of rounds. */
static void check_equal_blocks(dm_u32 bytes, dm_u32 warp_lanes, dm_u32 live_percent) {
    enum { BLOCK_COUNT = 300 };
    const size_t pool_bytes =
        (size_t)bytes * BLOCK_COUNT > MIB / 4 ? (size_t)bytes * BLOCK_COUNT : MIB / 4;
    init_table(pool_bytes, warp_lanes, bytes, bytes);
    fill_table(SIZE_MAX);
    const dm_u64 first_fill = table.live_bytes;
    init_table(pool_bytes, warp_lanes, bytes, bytes);
    for (dm_u64 round = get_env_integer("DM_ROUNDS", 10); round != 0; round--) {
        fill_table(first_fill / 100 * live_percent);
        thin_table(50);
    }
    cr_expect(live_percent > 90 || table.null_count == 0, "%u B on %u lanes: %llu NULLs", bytes,
              warp_lanes, table.null_count);
    fill_table(SIZE_MAX);
    const dm_u64 percent = table.live_bytes * 100 / first_fill;
    cr_log_info("%u B on %u lanes, %u %% live: %llu %% of the first fill", bytes, warp_lanes,
                live_percent, percent);
    cr_expect_geq(percent, 95, "%u B on %u lanes: %llu %% of the first fill", bytes, warp_lanes,
                  percent);
}

Test(capacity, equal_blocks_keep_their_first_fill) {
    static const dm_u32 sizes[] = {48, 1040, 2000, 3000, 7000, 17000, 40000, 300000, 2500000};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        check_equal_blocks(sizes[i], DM_WARP_LANES, i % 2 ? 70 : 100);
        check_equal_blocks(sizes[i], 1, i % 2 ? 100 : 70);
    }
}

/* Replaces a random quarter of the blocks in each round, while the live bytes rise to 85 %. */
static void check_mixed_blocks(size_t pool_bytes, dm_u32 warp_lanes, dm_u32 min_bytes,
                               dm_u32 max_bytes) {
    init_table(pool_bytes, warp_lanes, min_bytes, max_bytes);
    for (dm_u32 percent = 60; percent <= 85; percent++) {
        thin_table(25);
        fill_table(pool_bytes / 100 * percent);
        cr_assert_eq(table.null_count, 0, "%u B to %u B: NULL at %u %%", min_bytes, max_bytes,
                     percent);
    }
}

Test(capacity, mixed_blocks_hold_85_percent) {
    check_mixed_blocks(2 * MIB, DM_WARP_LANES, 16, 1024);
    check_mixed_blocks(8 * MIB, DM_WARP_LANES, 16, 4096);
    check_mixed_blocks(32 * MIB, DM_WARP_LANES, 16, 65536);
    check_mixed_blocks(32 * MIB, 1, 16, 65536);
    check_mixed_blocks(256 * MIB, 1, 4096, MIB);
}

KERNEL_TEST(capacity, packing_is_omitted_only_from_3_to_6_eighths_free, 1, 4) {
    static const bool expected[] = {true, true, true, false, false, false, true, true};
    for (dm_u32 free_eighths = 0; free_eighths < COUNT_OF(expected); free_eighths++) {
        const dm_u64 state = dm_make_active_state((8 - free_eighths) * DM_CHUNK_GRANULES / 8, 1);
        REQUIRE(dm_is_packing_useful(0xF, state) == expected[free_eighths]);
        REQUIRE(dm_is_packing_useful(0xF, thread == 0 ? state : 0)); /* one sample is too few */
    }
}

enum { MAX_BLOCKS = 4096 };
static shadow_block *blocks[MAX_BLOCKS];

/* Fills the pool with blocks of `bytes`, stores them in address order, and returns their count. */
static size_t fill_in_address_order(size_t bytes) {
    size_t count = 0;
    for (shadow_block *block; (block = shadow_malloc(bytes)); count++) {
        const size_t offset = (size_t)((char *)block->data - dm_the_pool.data);
        REQUIRE(offset % bytes == 0 && offset / bytes < MAX_BLOCKS);
        blocks[offset / bytes] = block;
    }
    return count;
}

KERNEL_TEST(capacity, hole_of_two_large_blocks_takes_two, 128, 1) {
    static const size_t sizes[] = {3008, 12000, 20000, 100000, 300000};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const size_t count = fill_in_address_order(sizes[i]);
        for (size_t index = 1; index + 1 < count; index += 1 + (count / 20)) {
            shadow_free(blocks[index]);
            shadow_free(blocks[index + 1]);
            shadow_block *const first = shadow_malloc_or_fail(sizes[i]);
            shadow_block *const second = shadow_malloc_or_fail(sizes[i]);
            blocks[index] = first->data < second->data ? first : second;
            blocks[index + 1] = first->data < second->data ? second : first;
        }
        for (size_t index = 0; index < count; index++)
            shadow_free(blocks[index]);
    }
}

/* The longer hole has no aligned position, and the aligned one is exactly as long as the request.
 */
KERNEL_TEST(capacity, aligned_request_finds_the_only_aligned_hole, 2, 1) {
    REQUIRE(fill_in_address_order(16) == MAX_BLOCKS);
    for (size_t index = 8208 / 16; index < 8480 / 16; index++)
        shadow_free(blocks[index]);
    REQUIRE(!shadow_aligned_alloc(256, 256));
    for (size_t index = 4096 / 16; index < 4352 / 16; index++)
        shadow_free(blocks[index]);
    const shadow_block *const block = shadow_aligned_alloc(256, 256);
    REQUIRE(block && (char *)block->data == dm_the_pool.data + 4096);
    REQUIRE(!shadow_aligned_alloc(256, 256));
    shadow_malloc_or_fail(272);
}

/* The state words admit a run that the bitmap rules out, next to an empty active chunk. */
KERNEL_TEST(capacity, coarse_bounds_are_refined, 3, 1) {
    REQUIRE(fill_in_address_order(1024) == 96);
    for (size_t index = 0; index < 96; index++)
        if (index != 30 && index != 65)
            shadow_free(blocks[index]);
    shadow_free(shadow_malloc_or_fail(1024));
    REQUIRE(!shadow_malloc(2 * CHUNK));
    shadow_malloc_or_fail(CHUNK + 2048);
}

static void fill_pool(void *, dm_u32) {
    fill_in_address_order(4096);
}

static void free_one_block(void *, dm_u32) {
    shadow_free(blocks[100]);
}

static void allocate_one_block(void *, dm_u32) {
    shadow_malloc_or_fail(4096);
}

Test(capacity, zeroed_control_words_hide_no_run) {
    shadow_init(64, 1);
    dm_sim_kernel *const kernels[] = {fill_pool, free_one_block, allocate_one_block};
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        const char *const fault = shadow_run(&(dm_sim_launch){.kernel = kernels[i], .threads = 1});
        cr_assert_null(fault, "%s", fault);
        memset(dm_the_pool.control, 0, offsetof(dm_control, chunk_count));
    }
}
