/* The incident that each kind of fault records, on simulated warps. */
#include "simulator_fixture.h"

#include <criterion/criterion.h>

enum { THREAD_COUNT = 70, FAULTING_THREAD = 37 };

static dm_u32 allocation_line, detection_line;

#define MARK_ALLOCATION(call) (allocation_line = __LINE__, call)
#define MARK_DETECTION(call) (detection_line = __LINE__, call)

static void create_pool(void) {
    create_checked_pool(4 << 20);
}

TestSuite(faults, .init = create_pool, .fini = dm_sim_shutdown);

static void assert_no_error(const char *error) {
    cr_assert_null(error, "%s", error);
}

static void run_kernel(dm_sim_kernel *kernel, void *argument) {
    empty_checked_pool();
    assert_no_error(run_unperturbed(kernel, argument, THREAD_COUNT));
}

static const dm_incident *get_first_incident(dm_incident_kind kind) {
    cr_assert(dm_the_pool.incidents->records[kind].complete, "no record of kind %d", kind);
    return &dm_the_pool.incidents->records[kind].incident;
}

static const dm_incident *get_only_incident(dm_incident_kind kind) {
    cr_assert(get_incident_count(kind) == 1 && count_checked_incidents() == 1,
              "%llu of kind %d among %llu", get_incident_count(kind), kind,
              count_checked_incidents());
    return get_first_incident(kind);
}

static void assert_faulting_thread(dm_thread_id thread_id, const dm_site *site, dm_u32 line) {
    cr_assert_eq((thread_id.block[0] * DM_WARP_LANES) + thread_id.thread[0], FAULTING_THREAD);
    cr_assert(strstr(site->file, "faults_test.c") && site->line == line, "%s:%u is not line %u",
              site->file, site->line, line);
}

static void assert_incident_block(const dm_incident *incident, size_t bytes, ptrdiff_t offset) {
    cr_assert(incident->origin.known);
    cr_assert_eq(incident->bytes, bytes);
    cr_assert_eq((const char *)incident->address - (const char *)incident->origin.block, offset);
    assert_faulting_thread(incident->origin.place, &incident->origin.site, allocation_line);
}

/* FAULTING_THREAD writes bytes [from, to) of its block. */
typedef struct invalid_write {
    size_t bytes, alignment;
    ptrdiff_t from, to;
    enum { THEN_FREE, THEN_KEEP, AFTER_FREE } when;
} invalid_write;

static void write_out_of_bounds(void *argument, dm_u32 thread) {
    const invalid_write *const parameters = argument;
    char *const block = MARK_ALLOCATION(dm_aligned_alloc(parameters->alignment, parameters->bytes));
    EXPECT(block != NULL);
    memset(block, 1, parameters->bytes);
    if (parameters->when == AFTER_FREE)
        dm_free(block);
    dm_sync_lanes(dm_sim_get_warp_lanes());
    if (thread == FAULTING_THREAD)
        memset(block + parameters->from, 0, (size_t)(parameters->to - parameters->from));
    dm_sync_lanes(dm_sim_get_warp_lanes());
    if (parameters->when == THEN_FREE)
        MARK_DETECTION(dm_free(block));
}

static void assert_corrupt_byte_reported(dm_incident_kind kind, size_t bytes, size_t alignment,
                                         ptrdiff_t offset) {
    run_kernel(write_out_of_bounds,
               &(invalid_write){bytes, alignment, offset, offset + 1, THEN_FREE});
    assert_no_error(audit_pool(false));
    assert_incident_block(get_only_incident(kind), bytes, offset);
    assert_faulting_thread(get_first_incident(kind)->place, &get_first_incident(kind)->call,
                           detection_line);
}

Test(faults, one_byte_overrun_is_reported_at_every_size) {
    for (size_t bytes = 0; bytes < 40000; bytes += bytes < 34 ? 1 : bytes - 1)
        assert_corrupt_byte_reported(DM_INCIDENT_OVERRUN, bytes, (size_t)1 << (bytes % 12),
                                     (ptrdiff_t)bytes);
}

Test(faults, write_to_any_guard_byte_is_reported) {
    for (ptrdiff_t offset = -DM_GRANULE_BYTES; offset < 0; offset++) {
        assert_corrupt_byte_reported(DM_INCIDENT_UNDERRUN, 20, 16, offset);
        assert_corrupt_byte_reported(DM_INCIDENT_UNDERRUN, 20, 256, offset);
        assert_corrupt_byte_reported(DM_INCIDENT_UNDERRUN, 20, 32, (offset - 1) / 2);
    }
    for (ptrdiff_t offset = 20; offset < 32 + DM_REAR_GUARD_BYTES; offset++)
        assert_corrupt_byte_reported(DM_INCIDENT_OVERRUN, 20, 16, offset);
}

Test(faults, audit_reports_overrun_of_live_block) {
    run_kernel(write_out_of_bounds, &(invalid_write){100, 16, 100, 104, THEN_KEEP});
    cr_assert_eq(count_checked_incidents(), 0);
    assert_no_error(audit_pool(false));
    assert_incident_block(get_only_incident(DM_INCIDENT_OVERRUN), 100, 100);
    cr_assert(get_first_incident(DM_INCIDENT_OVERRUN)->call.host);
}

static void free_block(void *block, dm_u32) {
    dm_free(block);
}

static void overrun_neighbours(void *blocks, dm_u32 thread) {
    char *const block = ((char **)blocks)[thread] = MARK_ALLOCATION(dm_malloc(48));
    EXPECT(block != NULL);
    dm_sync_lanes(dm_sim_get_warp_lanes());
    if (thread == FAULTING_THREAD)
        memset(block, 0, 1000);
}

Test(faults, long_overrun_is_attributed_to_its_source_block) {
    char *blocks[THREAD_COUNT];
    run_kernel(overrun_neighbours, (void *)blocks);
    assert_no_error(run_unperturbed(free_block, blocks[FAULTING_THREAD + 3], 1));
    assert_incident_block(get_only_incident(DM_INCIDENT_OVERRUN), 48, 48);
    assert_no_error(audit_pool(false));
    cr_assert_eq(count_checked_incidents(), get_incident_count(DM_INCIDENT_OVERRUN));
}

Test(faults, underrun_through_header_is_reported_without_origin) {
    run_kernel(write_out_of_bounds, &(invalid_write){48, 16, -DM_FRONT_BYTES, 0, THEN_FREE});
    cr_assert_not(get_only_incident(DM_INCIDENT_UNDERRUN)->origin.known);
    assert_no_error(audit_pool(false));
}

static void cycle_quarantine(void *, dm_u32) {
    for (dm_u32 i = 0; i <= dm_get_ring_capacity(0) / THREAD_COUNT; i++)
        dm_free(dm_malloc(48));
}

Test(faults, write_after_free_is_reported_by_audit_eviction_or_drain) {
    for (int detector = 0; detector < 3; detector++) {
        run_kernel(write_out_of_bounds, &(invalid_write){48, 16, 47, 48, AFTER_FREE});
        cr_assert_eq(count_checked_incidents(), 0);
        assert_no_error(detector == 0   ? audit_pool(false)
                        : detector == 1 ? run_unperturbed(cycle_quarantine, NULL, THREAD_COUNT)
                                        : run_unperturbed(allocate_whole_pool, NULL, 1));
        assert_incident_block(get_only_incident(DM_INCIDENT_WRITE_AFTER_FREE), 48, 47);
    }
}

static void write_after_realloc(void *, dm_u32 thread) {
    char *const old = MARK_ALLOCATION(dm_calloc(5, 5));
    EXPECT(old && !dm_realloc(old, ~(size_t)0) && dm_usable_size(old) == 25);
    EXPECT(dm_realloc(old, 26) != NULL);
    if (thread == FAULTING_THREAD)
        old[3] = 0;
}

Test(faults, realloc_leaves_the_old_block_in_quarantine) {
    run_kernel(write_after_realloc, NULL);
    assert_no_error(audit_pool(false));
    assert_incident_block(get_only_incident(DM_INCIDENT_WRITE_AFTER_FREE), 25, 3);
}

typedef struct invalid_free {
    size_t bytes;
    ptrdiff_t offset;
    bool freed_before;
} invalid_free;

static void free_invalid_pointer(void *argument, dm_u32 thread) {
    const invalid_free *const parameters = argument;
    char *const block =
        MARK_ALLOCATION(dm_malloc(thread == FAULTING_THREAD ? parameters->bytes : 48));
    if (parameters->freed_before)
        dm_free(block);
    MARK_DETECTION(dm_free(thread == FAULTING_THREAD ? block + parameters->offset : NULL));
    EXPECT(thread != FAULTING_THREAD ||
           dm_usable_size(block) == (parameters->freed_before ? 0 : parameters->bytes));
}

static void assert_free_rejected(dm_incident_kind kind, invalid_free parameters) {
    run_kernel(free_invalid_pointer, &parameters);
    assert_no_error(audit_pool(false));
    assert_incident_block(get_only_incident(kind), parameters.bytes, parameters.offset);
    assert_faulting_thread(get_first_incident(kind)->place, &get_first_incident(kind)->call,
                           detection_line);
    cr_assert_eq(get_incident_count(DM_INCIDENT_BAD_FREE), 1);
}

Test(faults, double_free_is_rejected_during_and_after_quarantine) {
    assert_free_rejected(DM_INCIDENT_DOUBLE_FREE, (invalid_free){33, 0, true});
    const dm_incident first_incident = *get_first_incident(DM_INCIDENT_DOUBLE_FREE);
    dm_sim_reset_pool();
    dm_the_pool.incidents->checks = &checks;
    assert_no_error(run_unperturbed(free_block, (void *)first_incident.address, 1));
    assert_incident_block(get_only_incident(DM_INCIDENT_DOUBLE_FREE), 33, 0);
}

Test(faults, free_of_interior_pointer_reports_its_block) {
    const ptrdiff_t offsets[] = {-DM_FRONT_BYTES, -16, 1, 16, 48, 4000, 40000, 2999999};
    for (size_t i = 0; i < sizeof offsets / sizeof *offsets; i++)
        assert_free_rejected(DM_INCIDENT_INTERIOR_FREE, (invalid_free){3000000, offsets[i], false});
}

Test(faults, free_of_foreign_pointer_is_rejected) {
    char *const foreign[] = {(char *)&allocation_line, dm_the_pool.data, dm_the_pool.data + 4099,
                             dm_the_pool.data + dm_the_pool.max_data_bytes};
    for (size_t i = 0; i < sizeof foreign / sizeof *foreign; i++) {
        empty_checked_pool();
        assert_no_error(run_unperturbed(free_block, foreign[i], 1));
        cr_assert(get_only_incident(DM_INCIDENT_FOREIGN_FREE)->address == foreign[i]);
        cr_assert_not(get_first_incident(DM_INCIDENT_FOREIGN_FREE)->origin.known);
    }
}

static void allocate_block(void *block, dm_u32) {
    *(void **)block = dm_malloc(48);
}

static const char *race_to_free(dm_u64 seed) {
    dm_sim_launch launch = make_random_launch(&seed, RESIDENT_WARPS);
    launch.kernel = free_block;
    launch.allow_any_address = true;
    empty_checked_pool();
    assert_no_error(run_unperturbed(allocate_block, (void *)&launch.argument, 1));
    const char *const error = dm_sim_run(&launch);
    if (!error && get_incident_count(DM_INCIDENT_DOUBLE_FREE) != launch.threads - 1)
        return "not all frees but one were reported";
    return error ? error : run_unperturbed(allocate_whole_pool, NULL, 1);
}

Test(faults, one_of_concurrent_frees_succeeds) {
    cr_assert(run_seeds(40, race_to_free));
}

static void index_out_of_range(void *index, dm_u32 thread) {
    const int *const indices = index;
    const dm_matrix m =
        fill_with_pattern(MARK_ALLOCATION(dm_matrix_alloc(3, 4, 8)), 8, thread).matrix;
    if (thread == FAULTING_THREAD)
        *MARK_DETECTION(&DM_AT(double, m, indices[0], indices[1])) = 0;
    dm_sync_lanes(dm_sim_get_warp_lanes());
    verify_and_free((patterned_matrix){m, 8, thread});
}

Test(faults, index_out_of_range_is_reported_without_corruption) {
    int indices[][2] = {{3, 0}, {0, 4}, {-1, 2}, {1, 1 << 30}};
    for (size_t i = 0; i < sizeof indices / sizeof *indices; i++) {
        run_kernel(index_out_of_range, indices[i]);
        const dm_incident *const incident = get_only_incident(DM_INCIDENT_BAD_INDEX);
        assert_faulting_thread(incident->place, &incident->call, detection_line);
        cr_assert_arr_eq(incident->index, indices[i], sizeof indices[i]);
        cr_assert(incident->shape[0] == 3 && incident->shape[1] == 4);
        cr_assert_eq(incident->origin.site.line, allocation_line);
    }
}

static void access_with_larger_type(void *, dm_u32 thread) {
    const dm_matrix m =
        fill_with_pattern(dm_matrix_alloc(3, 4, sizeof(float)), sizeof(float), thread).matrix;
    EXPECT(m.data != NULL);
    if (thread == FAULTING_THREAD)
        *MARK_DETECTION(&DM_AT(double, m, 1, 1)) = 0;
    dm_sync_lanes(dm_sim_get_warp_lanes());
    verify_and_free((patterned_matrix){m, sizeof(float), thread});
}

Test(faults, wrong_element_type_is_reported_without_corruption) {
    run_kernel(access_with_larger_type, NULL);
    const dm_incident *const incident = get_only_incident(DM_INCIDENT_BAD_ELEMENT_SIZE);
    assert_faulting_thread(incident->place, &incident->call, detection_line);
    cr_assert(incident->index[0] == sizeof(double) && incident->index[1] == sizeof(float));
}

static void grow_from_null(void *, dm_u32 thread) {
    unsigned char *block = dm_realloc(NULL, thread);
    for (dm_u32 i = 0; i < thread; i++) {
        EXPECT(block[i] == (unsigned char)DM_POISON);
        block[i] = 1;
    }
    block = dm_realloc(block, thread + 50);
    for (dm_u32 i = 0; i < thread + 50; i++)
        EXPECT(block[i] == (i < thread ? 1 : (unsigned char)DM_POISON));
    dm_free(block);
}

Test(faults, realloc_poisons_the_bytes_that_it_does_not_copy) {
    run_kernel(grow_from_null, NULL);
    cr_assert_eq(count_checked_incidents(), 0);
}

static void misuse_matrices(void *all_lanes_free, dm_u32 thread) {
    char ***const cube = (char ***)MARK_ALLOCATION(dm_rows3_alloc(2, 3, 5, 1));
    const dm_matrix matrix = dm_matrix_alloc(2, 2, 4);
    EXPECT(cube != NULL);
    if (thread == FAULTING_THREAD)
        cube[1][2][5] = 0;
    dm_rows3_free((void ***)cube);
    if (thread == FAULTING_THREAD || *(const bool *)all_lanes_free)
        dm_matrix_free(matrix);
    dm_sync_lanes(dm_sim_get_warp_lanes());
    if (thread == FAULTING_THREAD)
        MARK_DETECTION(dm_matrix_free(matrix));
}

Test(faults, matrix_incidents_report_allocation_line) {
    for (int all_lanes_free = 0; all_lanes_free < 2; all_lanes_free++) {
        run_kernel(misuse_matrices, &(bool){all_lanes_free});
        assert_no_error(audit_pool(false));
        cr_assert_eq(count_checked_incidents(), 2);
        assert_incident_block(get_first_incident(DM_INCIDENT_OVERRUN), 5, 5);
        cr_assert_eq(get_first_incident(DM_INCIDENT_DOUBLE_FREE)->call.line, detection_line);
    }
}

static void leak_blocks(void *, dm_u32 thread) {
    dm_free(dm_malloc(7));
    EXPECT((dm_malloc)(thread) != NULL);
    if (thread == FAULTING_THREAD)
        EXPECT(MARK_ALLOCATION(dm_malloc(99)) != NULL);
}

Test(faults, leaks_are_counted_by_site) {
    run_kernel(leak_blocks, NULL);
    assert_no_error(audit_pool(true));
    cr_assert_eq(checks.sites[DM_SITE_UNKNOWN].leaked_blocks, THREAD_COUNT);
    cr_assert_eq(checks.sites[DM_SITE_UNKNOWN].leaked_bytes, THREAD_COUNT * (THREAD_COUNT - 1) / 2);
    dm_u64 direct_call_bytes = 0;
    for (const dm_site_entry *entry = checks.sites + 1; entry != checks.sites + DM_SITES; entry++) {
        direct_call_bytes += entry->leaked_bytes;
        if (entry->leaked_blocks != 0)
            assert_faulting_thread(entry->example_thread, &entry->site, allocation_line);
    }
    cr_assert_eq(direct_call_bytes, 99);
}

static void call_from_many_sites(void *, dm_u32 thread) {
    for (dm_u32 line = 1 + thread; line < 2 * DM_SITES; line += THREAD_COUNT)
        dm_checked_free(dm_checked_malloc(8, __FILE__, line), __FILE__, line);
}

Test(faults, site_table_overflow_causes_no_incident) {
    run_kernel(call_from_many_sites, NULL);
    assert_no_error(run_unperturbed(allocate_whole_pool, NULL, 1));
    cr_assert_eq(count_checked_incidents(), 0);
}
