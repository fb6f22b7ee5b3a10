/* Table tests of the slow path's transition function and result encoding. */
#include <devmalloc/detail/slow_path/stage.h>

#include <criterion/criterion.h>

#define STEP(stage, attempt) dm_make_step(DM_STAGE_##stage, attempt)

Test(stage, transitions_match_the_table) {
    const dm_step wait_step = STEP(PROBE_CHUNK, DM_PROBE_CHUNK_ATTEMPTS - 1);
    const struct {
        dm_step step, after_failure, after_success;
    } cases[] = {{STEP(FOLLOW_SLOT, 0), STEP(EMPTY_CHUNK, 0), STEP(EMPTY_CHUNK, 0)},
                 {STEP(RECYCLE_CHUNK, 0), STEP(EMPTY_CHUNK, 0), STEP(EMPTY_CHUNK, 0)},
                 {STEP(PACK_CHUNK, 2), STEP(PACK_CHUNK, 3), STEP(PACK_CHUNK, 2)},
                 {STEP(PACK_CHUNK, DM_PACK_CHUNK_ATTEMPTS - 1), STEP(EMPTY_CHUNK, 0),
                  STEP(PACK_CHUNK, DM_PACK_CHUNK_ATTEMPTS - 1)},
                 {STEP(RECYCLE_RANGE, 1), STEP(RECYCLE_RANGE, 2), STEP(RECYCLE_RANGE, 0)},
                 {STEP(RECYCLE_RANGE, DM_RECYCLE_RANGE_ATTEMPTS - 1), STEP(NEXT_FIT, 0),
                  STEP(RECYCLE_RANGE, 0)},
                 {STEP(NEXT_FIT, DM_NEXT_FIT_ATTEMPTS - 1), STEP(GROW, 0), STEP(NEXT_FIT, 0)},
                 {STEP(GROW, 0), STEP(PROBE_CHUNK, 0), STEP(PROBE_CHUNK, 0)},
                 {STEP(PROBE_CHUNK, 0), STEP(PROBE_CHUNK, 1), STEP(PROBE_CHUNK, 1)},
                 {wait_step, STEP(PROBE_REGION, 0), wait_step},
                 {STEP(PROBE_REGION, 0), STEP(SEARCH, 0), wait_step},
                 {STEP(SEARCH, 0), wait_step, wait_step}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        cr_expect_eq(dm_get_next_step(cases[i].step, false), cases[i].after_failure, "case %zu", i);
        cr_expect_eq(dm_get_next_step(cases[i].step, true), cases[i].after_success, "case %zu", i);
    }
}

Test(stage, failures_lead_from_range_stages_to_the_search) {
    dm_u32 failure_count = 0;
    for (dm_step step = STEP(RECYCLE_RANGE, 0); step != STEP(SEARCH, 0); failure_count++) {
        const dm_step next_step = dm_get_next_step(step, false);
        cr_assert_gt(next_step, step);
        step = next_step;
    }
    cr_expect_eq(failure_count,
                 DM_RECYCLE_RANGE_ATTEMPTS + DM_NEXT_FIT_ATTEMPTS + DM_PROBE_CHUNK_ATTEMPTS + 2);
}

Test(stage, result_holds_granule_and_step) {
    const dm_u64 granules[] = {0, (1ULL << 37) - 1, DM_INVALID_GRANULE};
    for (size_t i = 0; i < sizeof granules / sizeof *granules; i++) {
        const dm_stage_result result = dm_make_stage_result(granules[i], DM_STEP_LIMIT - 1);
        cr_expect_eq(dm_get_result_granule(result), granules[i]);
        cr_expect_eq(dm_get_result_step(result), DM_STEP_LIMIT - 1);
    }
}
