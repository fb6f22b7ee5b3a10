/* The seeded workloads with their warps on real threads, for the sanitizers to watch. This is a
 * plain program because Criterion cannot start under ThreadSanitizer. */
#include "../support/churn.h"
#include "../support/seeds.h"
#include "../support/shadow.h"

enum { HOST_THREADS = 3 };

static const char *run_mixed(dm_u64 seed) {
    return run_mixed_churn(seed, HOST_THREADS);
}

static const char *run_growing(dm_u64 seed) {
    return run_growing_churn(seed, HOST_THREADS);
}

static const char *run_full_pool(dm_u64 seed) {
    return run_full_pool_churn(seed, HOST_THREADS);
}

int main(void) {
    const bool passed =
        run_seeds(40, run_mixed) && run_seeds(15, run_growing) && run_seeds(15, run_full_pool);
    shadow_shutdown();
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
