/* Wrappers of the core's calls that check each result against a model of granule ownership.
 *
 * Every block is filled when it is allocated and verified when it is freed. A fault ends the
 * launch through dm_sim_fail. */
#ifndef DM_TEST_SHADOW_H
#define DM_TEST_SHADOW_H

#include <sim.h>

typedef struct shadow_block {
    unsigned char *data;
    size_t bytes;
    dm_u64 granules;
    dm_u64 request_time, free_time; /* start of the allocation, end of the free */
    unsigned char fill;
} shadow_block;

/* ---- In kernels. A failed allocation returns NULL, which shadow_free accepts. ---- */

shadow_block *shadow_malloc(size_t bytes);
shadow_block *shadow_calloc(size_t count, size_t size);
shadow_block *shadow_aligned_alloc(size_t alignment, size_t bytes);
shadow_block *shadow_realloc(shadow_block *block, size_t bytes);
void shadow_free(shadow_block *block);

/* Calls shadow_malloc, and ends the launch if it returns NULL. */
shadow_block *shadow_malloc_or_fail(size_t bytes);

/* Checks the block's contents and its usable size. */
void shadow_verify_block(const shadow_block *block);

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : dm_sim_fail("line %d: %s", __LINE__, #condition))

/* ---- Between launches. A string result is a fault, or NULL. ---- */

/* Creates an empty pool of `chunks` chunks and an empty model. */
void shadow_init(dm_u32 chunks, dm_u32 resident_warps);
void shadow_init_self_sizing(dm_u32 region_count, dm_u32 max_region_count, dm_u32 resident_warps);
void shadow_shutdown(void);

/* Runs `launch`, then checks that
 *   - every chunk satisfies the invariants, and its statistics match the model,
 *   - no request failed while a run that fitted it stayed free throughout the call, and
 *   - none failed that a host which replies in time could have served. */
const char *shadow_run(const dm_sim_launch *launch);

/* Checks on `lanes` lanes that the longest free run can be allocated, and one more byte cannot.
 * It takes any remaining memory from the host of a self-sizing pool. */
const char *shadow_check_longest_run(dm_u32 lanes);

/* Frees every live block, and checks that the whole pool can be allocated as one block. */
const char *shadow_free_all(void);

/* Calls dm_reset_word on the pool, and checks that all of it can be allocated as one block. */
const char *shadow_reset(void);

/* Returns the length of the model's longest free run, in granules. */
dm_u64 shadow_get_longest_run(void);

#endif
