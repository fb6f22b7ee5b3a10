/* Seeded workloads. Each returns NULL, or a fault. */
#ifndef DM_TEST_CHURN_H
#define DM_TEST_CHURN_H

#include <sim.h>

/* Calls every function of the core with random sizes, over several launches, and passes blocks
 * between threads. Small pools are often full. */
const char *run_mixed_churn(dm_u64 seed, dm_u32 host_threads);

/* As run_mixed_churn, in a self-sizing pool whose host is often slow or short of memory. */
const char *run_growing_churn(dm_u64 seed, dm_u32 host_threads);

/* Fills the pool; then each thread repeatedly frees a block and allocates one of the same size.
 * For powers of two every allocation must succeed, although the pool has no other free space. */
const char *run_full_pool_churn(dm_u64 seed, dm_u32 host_threads);

#endif
