/* Seeded random workloads under seeded random schedules. */
#include "../support/churn.h"
#include "../support/seeds.h"
#include "../support/shadow.h"

#include <criterion/criterion.h>

TestSuite(random, .fini = shadow_shutdown);

static const char *run_mixed(dm_u64 seed) {
    return run_mixed_churn(seed, 1);
}

Test(random, blocks_never_overlap_or_leak) {
    cr_assert(run_seeds(400, run_mixed));
}

static const char *run_growing(dm_u64 seed) {
    return run_growing_churn(seed, 1);
}

Test(random, growth_loses_no_block_and_no_request) {
    cr_assert(run_seeds(150, run_growing));
}

static const char *run_full_pool(dm_u64 seed) {
    return run_full_pool_churn(seed, 1);
}

Test(random, contention_alone_never_returns_null) {
    cr_assert(run_seeds(200, run_full_pool));
}
