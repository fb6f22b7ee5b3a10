/* Workloads that could be far slower than their neighbours: aligned requests, failing requests and
 * sizes at the boundaries of the layout. Besides printing each figure, this fails if it exceeds a
 * multiple of its neighbour's. */
#include "measure.h"
#include "support/churn_table.h"

#include <stdint.h>

#define MIB ((size_t)1 << 20)

/* Prints `access_count` per call of the table's last launches, and returns that figure. */
static double report_table_accesses(const char *workload, dm_u64 access_count) {
    report_accesses(workload, access_count, table.call_count);
    return (double)access_count / (double)table.call_count;
}

static void require_ratio(const char *workload, double accesses, double baseline, double limit) {
    if (accesses <= baseline * limit)
        return;
    (void)fprintf(stderr, "%s: %.1f accesses per call exceed %.1f x %.1f\n", workload, accesses,
                  limit, baseline);
    exit(EXIT_FAILURE);
}

/* Allocates blocks of `bytes` with `alignment`, or none for 0, in a pool that is half holes. */
static double measure_half_full_pool(const char *workload, dm_u32 bytes, size_t alignment) {
    init_table((size_t)bytes * 4096, DM_WARP_LANES, bytes, bytes);
    fill_table(SIZE_MAX);
    thin_table(50);
    table.alignment = alignment;
    table.call_count = 0;
    return report_table_accesses(workload, fill_table(table.live_bytes * 3 / 2));
}

static void measure_aligned_requests(void) {
    const double small = measure_half_full_pool("holes_128B", 128, 0);
    require_ratio("alignment 32", measure_half_full_pool("holes_128B_aligned_32", 128, 32), small,
                  3);
    const double large = measure_half_full_pool("holes_4KiB", 4096, 0);
    require_ratio("alignment 4096", measure_half_full_pool("holes_4KiB_aligned_4KiB", 4096, 4096),
                  large, 10);
}

/* Leaves one granule live in each chunk. */
static void pin_chunks(void *, dm_u32 thread) {
    for (dm_u32 i = thread; i < table.block_count; i += TABLE_WARPS * table.warp_lanes) {
        if (((char *)table.blocks[i].data - dm_the_pool.data) % DM_CHUNK_BYTES == table.min_bytes)
            dm_core_realloc(table.blocks[i].data, 16);
        else
            dm_core_free(table.blocks[i].data);
    }
}

static void request_64_kib(void *, dm_u32) {
    if (dm_core_malloc(64 << 10))
        dm_sim_fail("64 KiB fit between pinned chunks");
}

static void measure_pinned_pool(void) {
    init_table(16 * MIB, 1, 8192, 8192);
    fill_table(SIZE_MAX);
    run_on_table(pin_chunks);
    const dm_sim_launch launch = {.kernel = request_64_kib, .threads = 1};
    const dm_u64 access_count = count_accesses(launch);
    report_accesses("first_null_64KiB_in_pinned_16MiB", access_count, 1);
    require_ratio("first NULL", (double)access_count, dm_the_pool.max_chunk_count * DM_CHUNK_WORDS,
                  0.05);
    report_accesses("second_null_64KiB_in_pinned_16MiB", count_accesses(launch), 1);
}

enum { BLOCKS_PER_THREAD = 8, CHURN_ROUNDS = 32, MEAN_CHURN_BYTES = 252 };

/* The barriers stand for the reconvergence that a compiler adds after a branch. */
static void replace_random_blocks(void *, dm_u32) {
    void *blocks[BLOCKS_PER_THREAD] = {};
    for (dm_u32 round = 0; round < CHURN_ROUNDS + BLOCKS_PER_THREAD; round++) {
        const bool replaces = round < CHURN_ROUNDS;
        void **const block = &blocks[replaces ? random_below(&table.random, BLOCKS_PER_THREAD)
                                              : round - CHURN_ROUNDS];
        dm_sync_lanes(DM_ALL_LANES);
        dm_core_free(*block);
        dm_sync_lanes(DM_ALL_LANES);
        *block = replaces ? allocate_and_count(choose_block_bytes()) : NULL;
    }
}

/* Runs churn whose live blocks need `demand` times the pool. */
static double measure_churn(const char *workload, double demand) {
    const double live_bytes = TABLE_WARPS * DM_WARP_LANES * BLOCKS_PER_THREAD * MEAN_CHURN_BYTES;
    init_table((size_t)(live_bytes / demand), DM_WARP_LANES, 16, 1024);
    return report_table_accesses(workload, run_on_table(replace_random_blocks));
}

static void measure_undersized_pools(void) {
    const double baseline = measure_churn("churn_needs_0.125x_pool", 0.125);
    require_ratio("1.05x", measure_churn("churn_needs_1.05x_pool", 1.05), baseline, 10);
    require_ratio("2x", measure_churn("churn_needs_2x_pool", 2), baseline, 10);
    require_ratio("8x", measure_churn("churn_needs_8x_pool", 8), baseline, 10);
}

/* A warp's blocks of 16 B to 4 KiB often exceed a chunk, and a pool that is half used soon has no
 * adjacent empty chunks. */
static void measure_sparse_pool(void) {
    init_table(64 * MIB, DM_WARP_LANES, 16, 4096);
    const double baseline =
        report_table_accesses("churn_to_4KiB_in_64MiB", run_on_table(replace_random_blocks));
    init_table(7 * MIB, DM_WARP_LANES, 16, 4096);
    require_ratio(
        "sparse pool",
        report_table_accesses("churn_to_4KiB_in_7MiB", run_on_table(replace_random_blocks)),
        baseline, 2);
}

static void cycle_blocks(void *, dm_u32) {
    for (dm_u32 round = 0; round < 16; round++)
        dm_core_free(allocate_and_count(table.min_bytes));
}

/* Measures the sizes one granule below, at and one granule above `edge_bytes`. */
static void measure_size_edge(dm_u32 edge_bytes, dm_u32 warp_lanes) {
    /* On one lane, the next granule doubles the chunks that a block opens and closes. */
    const double limit = edge_bytes == DM_CHUNK_BYTES && warp_lanes == 1 ? 1.7 : 1.5;
    double previous = 0;
    for (dm_u32 bytes = edge_bytes - 16; bytes <= edge_bytes + 16; bytes += 16) {
        char workload[64];
        (void)snprintf(workload, sizeof workload, "cycle_%uB_on_%u_lanes", bytes, warp_lanes);
        init_table(1024 * MIB, warp_lanes, bytes, bytes);
        table.preempt_percent = 0;
        const double accesses = report_table_accesses(workload, run_on_table(cycle_blocks));
        if (previous != 0) {
            require_ratio(workload, accesses, previous, limit);
            require_ratio(workload, previous, accesses, limit);
        }
        previous = accesses;
    }
}

/* Frees the blocks of a range in the middle of the pool that a galloping search passes over. */
static void free_middle_extent(void *, dm_u32 thread) {
    for (dm_u32 i = thread; i < table.block_count; i += TABLE_WARPS * table.warp_lanes) {
        const size_t offset = (size_t)((char *)table.blocks[i].data - dm_the_pool.data);
        if (offset >= 130 * MIB && offset < 250 * MIB)
            dm_core_free(table.blocks[i].data);
    }
}

static void measure_middle_extent(void) {
    init_table(512 * MIB, 16, 65536, 65536);
    fill_table(SIZE_MAX);
    run_on_table(free_middle_extent);
    table.call_count = 0;
    report_table_accesses("malloc_64KiB_in_middle_extent",
                          fill_table(table.live_bytes + (100 * MIB)));
}

int main(void) {
    measure_middle_extent();
    measure_aligned_requests();
    measure_pinned_pool();
    measure_undersized_pools();
    measure_sparse_pool();
    static const dm_u32 edges[] = {1024, 2048, 8192, 32768, 65536};
    for (size_t i = 0; i < sizeof edges / sizeof *edges; i++) {
        measure_size_edge(edges[i], DM_WARP_LANES);
        measure_size_edge(edges[i], 1);
    }
    dm_sim_shutdown();
    return EXIT_SUCCESS;
}
