#include "simulator_fixture.h"

#include <stdint.h>

TestSuite(rows, .init = create_small_pool, .fini = dm_sim_shutdown);

static void use_random_tables(void *seed, dm_u32 thread) {
    dm_u64 random = random_stream(*(dm_u64 *)seed, thread);
    const size_t planes = random_below(&random, 4);
    const size_t rows = random_below(&random, 6);
    const size_t cols = random_below(&random, 20);
    unsigned char **const table_2d = (unsigned char **)dm_rows_alloc(rows, cols, 1);
    unsigned char ***const table_3d = (unsigned char ***)dm_rows3_alloc(planes, rows, cols, 1);
    EXPECT(table_2d && table_3d);
    for (size_t i = 0; i < rows * cols; i++) {
        table_2d[i / cols][i % cols] = get_pattern_byte(thread, planes, i, 0);
        for (size_t plane = 0; plane < planes; plane++)
            table_3d[plane][i / cols][i % cols] = get_pattern_byte(thread, plane, i, 0);
    }
    dm_sim_yield();
    for (size_t i = 0; i < rows * cols; i++) {
        EXPECT(table_2d[i / cols][i % cols] == get_pattern_byte(thread, planes, i, 0));
        for (size_t plane = 0; plane < planes; plane++)
            EXPECT(table_3d[plane][i / cols][i % cols] == get_pattern_byte(thread, plane, i, 0));
    }
    dm_rows_free((void **)table_2d);
    dm_rows3_free((void ***)table_3d);
}

static const char *run_random_tables_scenario(dm_u64 seed) {
    return run_seeded(use_random_tables, seed);
}

Test(rows, random_shapes_keep_contents_and_are_freed) {
    cr_assert(run_seeds(60, run_random_tables_scenario));
}

static void allocate_table(void *tables, dm_u32 thread) {
    ((void ***)tables)[thread] = dm_rows_alloc(6, 6, sizeof(double));
}

Test(rows, rows_of_a_warp_are_adjacent_without_padding) {
    char **tables[DM_WARP_LANES];
    run_kernel(allocate_table, (void *)tables, DM_WARP_LANES);
    for (int lane = 1; lane < DM_WARP_LANES; lane++)
        for (int i = 0; i < 6; i++)
            cr_assert_eq(tables[lane][i] - tables[lane - 1][i], 48);
    cr_assert_eq(count_pool_usage().used * DM_GRANULE_BYTES, DM_WARP_LANES * 7 * 48);
}

static void check_table_lengths(void *, dm_u32 thread) {
    for (size_t rows = thread; rows < 30000; rows = (2 * rows) + 1) {
        void **const table = dm_allocate_table(rows);
        EXPECT(table &&
               dm_count_table_entries((const void *)table) == (rows ? rows + (rows % 2) : 2));
        dm_free((void *)table);
    }
}

/* dm_rows_free would treat any further entries as rows. */
Test(rows, table_has_exactly_the_requested_entries) {
    run_kernel(check_table_lengths, NULL, 3);
}

static void modify_rows(void *, dm_u32 thread) {
    void **const table = dm_rows_alloc(5, 3 + thread, sizeof(int));
    void *const first = table[0];
    table[0] = table[4];
    table[4] = first;
    table[1] = dm_realloc(table[1], 1000);
    dm_free(table[2]);
    table[2] = NULL;
    dm_rows_free(table);
    dm_rows_free(NULL);
    dm_rows3_free(NULL);
}

Test(rows, rows_can_be_swapped_resized_and_freed) {
    run_kernel(modify_rows, NULL, 40);
    cr_assert_eq(count_pool_usage().blocks, 0);
    cr_assert_eq(get_incident_count(DM_INCIDENT_BAD_FREE), 0);
}

static void request_oversized_tables(void *, dm_u32) {
    const size_t half = (size_t)1 << 32;
    EXPECT(!dm_rows_alloc(SIZE_MAX, 0, 1));
    EXPECT(!dm_rows_alloc((SIZE_MAX / sizeof(void *)) + 2, 0, 1));
    EXPECT(!dm_rows_alloc(1, half, half));
    EXPECT(!dm_rows_alloc(half, half, 1));
    EXPECT(!dm_rows3_alloc(half, half, 1, 1));
    /* These pass the size check and exhaust the pool midway, since a 1-byte row takes 16. */
    EXPECT(!dm_rows_alloc(dm_the_pool.max_data_bytes / 20, 1, 1));
    EXPECT(!dm_rows3_alloc(10, dm_the_pool.max_data_bytes / 200, 1, 1));
}

Test(rows, allocation_failure_is_recorded_once_without_leak) {
    run_kernel(request_oversized_tables, NULL, 1);
    cr_assert_eq(count_pool_usage().blocks, 0);
    cr_assert_eq(get_incident_count(DM_INCIDENT_OUT_OF_MEMORY), 7);
}

static void free_twice(void *, dm_u32) {
    void **const live_table = dm_rows_alloc(3, 3, 4);
    void **const table = dm_rows_alloc(3, 3, 4);
    EXPECT(live_table && table);
    dm_rows_free(table);
    dm_rows_free(table);
}

Test(rows, double_free_is_rejected) {
    run_kernel(free_twice, NULL, 1);
    cr_assert_eq(count_pool_usage().blocks, 4);
    cr_assert_eq(get_incident_count(DM_INCIDENT_BAD_FREE), 1);
}
