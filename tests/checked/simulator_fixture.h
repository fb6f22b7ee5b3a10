/* A checked pool on simulated warps. These functions replace the host runtime. */
#ifndef DEVMALLOC_TESTS_CHECKED_SIMULATOR_FIXTURE_H
#define DEVMALLOC_TESTS_CHECKED_SIMULATOR_FIXTURE_H

#include "../support/matrix_pattern.h"

#include <devmalloc/detail/checked/audit.h>
#include <devmalloc/detail/maintenance/verify.h>

#include <string.h>

enum { RESIDENT_WARPS = 4 };

alignas(DM_LINE_BYTES) static dm_checks checks;

static inline void empty_checked_pool(void) {
    dm_sim_reset_pool();
    memset(&checks, 0, sizeof checks);
    dm_the_pool.incidents->checks = &checks;
}

static inline void create_checked_pool(size_t bytes) {
    if (!dm_sim_init(bytes, RESIDENT_WARPS))
        abort();
    empty_checked_pool();
}

/* Returns NULL or an error message. */
static inline const char *run_unperturbed(dm_sim_kernel *kernel, void *argument, dm_u32 threads) {
    return dm_sim_run(&(dm_sim_launch){
        .kernel = kernel, .argument = argument, .threads = threads, .allow_any_address = true});
}

static inline dm_u64 get_incident_count(dm_incident_kind kind) {
    return dm_the_pool.incidents->counts[kind];
}

static inline dm_u64 count_checked_incidents(void) {
    dm_u64 count = 0;
    for (int kind = DM_FIRST_CHECKED_INCIDENT; kind < DM_INCIDENT_KINDS; kind++)
        count += get_incident_count((dm_incident_kind)kind);
    return count;
}

static inline void audit_chunk(void *count_leaks, dm_u32 chunk) {
    EXPECT(dm_verify_chunk(chunk) == 0);
    for (dm_u32 i = 0; i < DM_CHUNK_WORDS; i++)
        dm_audit_word(((dm_u64)chunk * DM_CHUNK_WORDS) + i, count_leaks != NULL);
}

static inline const char *audit_pool(bool count_leaks) {
    return run_unperturbed(audit_chunk, count_leaks ? &checks : NULL, dm_the_pool.max_chunk_count);
}

/* Succeeds only if every block in the pool is in the quarantine. */
static inline void allocate_whole_pool(void *, dm_u32) {
    void *const block = dm_malloc(dm_the_pool.max_data_bytes - DM_CHECKED_OVERHEAD);
    EXPECT(block != NULL);
}

#endif
