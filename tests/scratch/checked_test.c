/* The incidents that a checked build records for scratch blocks, on simulated thread blocks. */
#include "simulator_fixture.h"

#include "workload.h"

#include <devmalloc/detail/checked/audit.h>

#include <string.h>

enum {
    BLOCK_THREADS = 40,
    THREAD_COUNT = BLOCK_COUNT * BLOCK_THREADS,
    SHARED_BYTES = BLOCK_THREADS * 256
};

alignas(DM_LINE_BYTES) static dm_checks checks;
static char *blocks[THREAD_COUNT];

static void create_checked_pool(void) {
    cr_assert(dm_sim_init(POOL_BYTES, RESIDENT_WARPS));
    dm_the_pool.incidents->checks = &checks;
}

TestSuite(checked_scratch, .init = create_checked_pool, .fini = dm_sim_shutdown);

static void audit_chunk(void *, dm_u32 chunk) {
    for (dm_u32 i = 0; i < DM_CHUNK_WORDS; i++)
        dm_audit_word(((dm_u64)chunk * DM_CHUNK_WORDS) + i, false);
}

/* Asserts that the pool has `count` incidents of `kind`, and no other checked incident. */
static void assert_only_incidents(dm_incident_kind kind, dm_u64 count) {
    for (int other = DM_FIRST_CHECKED_INCIDENT; other < DM_INCIDENT_KINDS; other++)
        cr_assert_eq(get_incident_count((dm_incident_kind)other), other == (int)kind ? count : 0,
                     "kind %d", other);
    const dm_incident *const incident = &dm_the_pool.incidents->records[kind].incident;
    cr_assert(count == 0 ||
              (incident->bytes == 21 && strstr(incident->origin.site.file, "checked_test.c")));
}

static void audit_pool(void) {
    cr_assert_null(dm_sim_run(&(dm_sim_launch){
        .kernel = audit_chunk, .threads = dm_the_pool.max_chunk_count, .allow_any_address = true}));
}

static void churn(void *, dm_u32 thread) {
    dm_init_scratch();
    churn_scratch(1, thread, 9);
}

Test(checked_scratch, valid_program_has_no_incident) {
    run_kernel(churn, NULL, BLOCK_THREADS, SHARED_BYTES);
    audit_pool();
    assert_only_incidents(DM_INCIDENT_OVERRUN, 0);
}

typedef enum fault { OVERRUN, PLAIN_FREE, NEIGHBOUR_FREE, LEAK, NO_ARENA } fault;

static void allocate_and_misuse(void *argument, dm_u32 thread) {
    const fault kind = *(const fault *)argument;
    if (kind != NO_ARENA)
        dm_init_scratch();
    blocks[thread] = dm_scratch_malloc(21);
    dm_sync_lanes(dm_sim_get_warp_lanes());
    if (kind == OVERRUN)
        blocks[thread][21] = 0;
    if (kind == PLAIN_FREE)
        dm_free(blocks[thread]);
    if (kind == NEIGHBOUR_FREE)
        dm_scratch_free(blocks[thread ^ 1]);
    dm_sync_lanes(dm_sim_get_warp_lanes());
    if (kind < LEAK)
        dm_scratch_free(blocks[thread]);
}

static void free_earlier_block(void *, dm_u32 thread) {
    dm_init_scratch();
    dm_scratch_free(blocks[thread]);
}

static void run_fault(fault kind, size_t shared_bytes) {
    run_kernel(allocate_and_misuse, &kind, BLOCK_THREADS, shared_bytes);
}

Test(checked_scratch, overrun_is_reported) {
    run_fault(OVERRUN, SHARED_BYTES);
    assert_only_incidents(DM_INCIDENT_OVERRUN, THREAD_COUNT);
}

Test(checked_scratch, dm_free_is_refused) {
    run_fault(PLAIN_FREE, SHARED_BYTES);
    audit_pool();
    assert_only_incidents(DM_INCIDENT_SCRATCH_FREE, THREAD_COUNT);
    cr_assert_eq(get_incident_count(DM_INCIDENT_BAD_FREE), THREAD_COUNT);
}

Test(checked_scratch, free_by_another_thread_is_refused_even_without_shared_memory) {
    run_fault(NEIGHBOUR_FREE, 0);
    audit_pool();
    assert_only_incidents(DM_INCIDENT_SCRATCH_FREE, THREAD_COUNT);
}

Test(checked_scratch, free_in_a_later_launch_is_refused) {
    run_fault(LEAK, SHARED_BYTES);
    run_kernel(free_earlier_block, NULL, BLOCK_THREADS, SHARED_BYTES);
    assert_only_incidents(DM_INCIDENT_SCRATCH_FREE, THREAD_COUNT);
}

Test(checked_scratch, block_that_outlives_its_thread_is_reported) {
    run_fault(LEAK, SHARED_BYTES);
    audit_pool();
    assert_only_incidents(DM_INCIDENT_SCRATCH_LEAK, THREAD_COUNT);
}

Test(checked_scratch, kernel_without_init_gets_ordinary_blocks) {
    run_fault(NO_ARENA, SHARED_BYTES);
    audit_pool();
    run_kernel(free_earlier_block, NULL, BLOCK_THREADS, SHARED_BYTES);
    assert_only_incidents(DM_INCIDENT_SCRATCH_FREE, 0);
}
