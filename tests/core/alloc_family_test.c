/* calloc, realloc and aligned allocation. The model checks contents and alignment. */
#include "../support/kernel_test.h"

#include <devmalloc/detail/alloc/alloc.h>

#include <stdint.h>

TestSuite(alloc_family, .fini = shadow_shutdown);

KERNEL_TEST(alloc_family, calloc_zeroes_used_memory, 32, 32) {
    if (thread == 0)
        shadow_free(shadow_malloc_or_fail(dm_the_pool.max_data_bytes));
    dm_sync_lanes(~0U);
    REQUIRE(shadow_calloc(thread, (size_t)thread * thread));
    REQUIRE(shadow_calloc(0, SIZE_MAX) && shadow_calloc(SIZE_MAX, 0));
}

KERNEL_TEST(alloc_family, calloc_rejects_overflowing_product, 32, 1) {
    REQUIRE(!shadow_calloc(1ULL << 32, 1ULL << 32));
    REQUIRE(!shadow_calloc((SIZE_MAX / 2) + 2, 2));
    REQUIRE(!shadow_calloc(16, (1ULL << 60) + 1));
    REQUIRE(!shadow_calloc(SIZE_MAX, SIZE_MAX));
}

KERNEL_TEST(alloc_family, realloc_resizes_in_place_before_free_granules, 70, 1) {
    static const size_t sizes[] = {
        0, 16, 512, CHUNK - 16, CHUNK, CHUNK + 16, 2 * CHUNK, 3 * CHUNK + 48, REGION, 70 * CHUNK};
    shadow_block *block = shadow_realloc(NULL, 70 * CHUNK);
    REQUIRE(block);
    const unsigned char *const data = block->data;
    for (size_t i = 0; i < COUNT_OF(sizes) * COUNT_OF(sizes) * 2; i++) {
        block =
            shadow_realloc(block, sizes[i % 2 ? i / 2 % COUNT_OF(sizes) : i / 2 / COUNT_OF(sizes)]);
        REQUIRE(block && block->data == data);
    }
}

KERNEL_TEST(alloc_family, realloc_frees_truncated_granules, 4, 1) {
    REQUIRE(shadow_realloc(shadow_malloc_or_fail(4 * CHUNK), 1024));
    shadow_malloc_or_fail((4 * CHUNK) - 1024);
}

KERNEL_TEST(alloc_family, realloc_copies_contents_on_every_lane, 100, 32) {
    shadow_block *block = NULL;
    for (size_t bytes = 1 + thread; bytes < 30000; bytes = (2 * bytes) + thread) {
        block = shadow_realloc(block, bytes);
        REQUIRE(block);
    }
}

KERNEL_TEST(alloc_family, failed_realloc_keeps_block, 2, 32) {
    shadow_block *const block = shadow_malloc_or_fail(2 * CHUNK / 32);
    dm_sync_lanes(~0U);
    REQUIRE(!shadow_realloc(block, block->bytes + 1));
    REQUIRE(!shadow_realloc(block, SIZE_MAX - thread));
}

KERNEL_TEST(alloc_family, aligned_alloc_accepts_every_power_of_two, 1000, 32) {
    for (dm_u32 bits = 0; bits <= 21; bits++) {
        const bool participates = bits < 16 || thread < 2;
        shadow_block *const same =
            participates ? shadow_aligned_alloc((size_t)1 << bits, thread) : NULL;
        shadow_block *const mixed = shadow_aligned_alloc((size_t)1 << (thread * bits % 17), 100);
        REQUIRE((same || !participates) && mixed);
        shadow_free(same);
        shadow_free(mixed);
        dm_sync_lanes(~0U);
    }
}

KERNEL_TEST(alloc_family, aligned_alloc_rejects_other_alignments, 32, 1) {
    static const size_t alignments[] = {0, 3, 48, 1ULL << 62, 1ULL << 63, SIZE_MAX};
    for (size_t i = 0; i < COUNT_OF(alignments); i++)
        REQUIRE(!dm_core_aligned_alloc(alignments[i], 16));
    REQUIRE(!shadow_aligned_alloc(4096, SIZE_MAX));
    REQUIRE(dm_core_usable_size(NULL) == 0);
}
