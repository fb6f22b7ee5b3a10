/* The stages of the allocation slow path, and the transitions between them. */
#ifndef DEVMALLOC_DETAIL_SLOW_PATH_STAGE_H
#define DEVMALLOC_DETAIL_SLOW_PATH_STAGE_H

#include "../metadata/address.h"

/* In order of cost. Only the last stage can show that a request is unsatisfiable. */
typedef enum dm_stage {
    DM_STAGE_FOLLOW_SLOT,   /* the active chunk that another group has just installed */
    DM_STAGE_RECYCLE_CHUNK, /* the large holes of a mostly free chunk */
    DM_STAGE_PACK_CHUNK,    /* holes among small blocks, while long runs are scarce */
    DM_STAGE_EMPTY_CHUNK,   /* a new active chunk */
    DM_STAGE_RECYCLE_RANGE, /* a free run below the frontier, for large blocks */
    DM_STAGE_NEXT_FIT,      /* the range at the next-fit cursor, for large blocks */
    DM_STAGE_GROW,          /* more memory for a self-sizing pool with high utilization */
    DM_STAGE_PROBE_CHUNK,   /* any holes of the best chunk in a random region */
    DM_STAGE_PROBE_REGION,  /* any free run in a few adjacent regions */
    DM_STAGE_SEARCH         /* any free run in the pool */
} dm_stage;

enum {
    DM_PACK_CHUNK_ATTEMPTS = 8,
    DM_RECYCLE_RANGE_ATTEMPTS = 4,
    DM_NEXT_FIT_ATTEMPTS = 12,
    DM_PROBE_CHUNK_ATTEMPTS = 9,
    DM_ATTEMPT_LIMIT = 16,
    DM_STEP_LIMIT = 512
};

/* A stage and its number of failed attempts, in one register. */
typedef dm_u32 dm_step;

DM_INLINE dm_step dm_make_step(dm_stage stage, dm_u32 attempt) {
    DM_ASSERT(attempt < DM_ATTEMPT_LIMIT && stage <= DM_STAGE_SEARCH);
    return ((dm_u32)stage * DM_ATTEMPT_LIMIT) + attempt;
}
DM_INLINE dm_stage dm_get_stage(dm_step step) {
    return (dm_stage)(step / DM_ATTEMPT_LIMIT);
}
DM_INLINE dm_u32 dm_get_attempt(dm_step step) {
    return step % DM_ATTEMPT_LIMIT;
}

/* Returns the next attempt of the stage of `step`, or the next stage after `attempt_count`. */
DM_INLINE dm_step dm_retry_or_advance(dm_step step, dm_u32 attempt_count) {
    return dm_get_attempt(step) + 1 < attempt_count ? step + 1
                                                    : (step | (DM_ATTEMPT_LIMIT - 1)) + 1;
}

/* The transition function: returns the step that follows `step`, which `has_served` some lanes or
 * none. A group that waits for a search cycles through the last three stages. */
DM_INLINE dm_step dm_get_next_step(dm_step step, bool has_served) {
    const dm_stage stage = dm_get_stage(step);
    if (stage == DM_STAGE_PACK_CHUNK)
        return has_served ? step : dm_retry_or_advance(step, DM_PACK_CHUNK_ATTEMPTS);
    if (stage <= DM_STAGE_EMPTY_CHUNK)
        return dm_make_step(DM_STAGE_EMPTY_CHUNK, 0);
    if (stage == DM_STAGE_GROW)
        return dm_make_step(DM_STAGE_PROBE_CHUNK, 0);
    /* Attempt 0 of a probe includes the active chunk, and is not repeated. */
    if (stage == DM_STAGE_PROBE_CHUNK)
        return has_served ? dm_max(step, dm_make_step(stage, 1))
                          : dm_retry_or_advance(step, DM_PROBE_CHUNK_ATTEMPTS);
    if (stage == DM_STAGE_PROBE_REGION && !has_served)
        return dm_make_step(DM_STAGE_SEARCH, 0);
    if (stage >= DM_STAGE_PROBE_REGION)
        return dm_make_step(DM_STAGE_PROBE_CHUNK, DM_PROBE_CHUNK_ATTEMPTS - 1);
    if (has_served)
        return dm_make_step(stage, 0);
    return dm_retry_or_advance(step, stage == DM_STAGE_NEXT_FIT ? DM_NEXT_FIT_ATTEMPTS
                                                                : DM_RECYCLE_RANGE_ATTEMPTS);
}

/* The first granule of this lane's block, or DM_INVALID_GRANULE, and the group's next step. It is
 * one integer, because a function that returns a struct loses its DM_REGISTER_CAP. */
typedef dm_u64 dm_stage_result;

DM_INLINE dm_stage_result dm_make_stage_result(dm_u64 granule, dm_step next_step) {
    return ((granule + 1) * DM_STEP_LIMIT) + next_step;
}
DM_INLINE dm_u64 dm_get_result_granule(dm_stage_result result) {
    return (result / DM_STEP_LIMIT) - 1;
}
DM_INLINE dm_step dm_get_result_step(dm_stage_result result) {
    return (dm_step)(result % DM_STEP_LIMIT);
}

/* Returns a result with no block, which continues at the first attempt of `stage`. */
DM_INLINE dm_stage_result dm_skip_to_stage(dm_stage stage) {
    return dm_make_stage_result(DM_INVALID_GRANULE, dm_make_step(stage, 0));
}

/* A longer block is large: packing such blocks chunk by chunk would waste over 1/16 of the pool, so
 * each begins where a free run begins, in whatever chunk that is. */
enum { DM_MAX_SMALL_GRANULES = DM_CHUNK_GRANULES / 16 };

#endif
