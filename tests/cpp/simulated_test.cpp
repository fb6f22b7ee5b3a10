/* devmalloc.hpp on simulated warps, where the standard containers can use dm::allocator. */
#include <cstdint> /* Criterion 2.4 needs it */

#include <criterion/criterion.h>

#include <cstring>
#include <map>
#include <numeric>
#include <vector>

extern "C" {
#include <devmalloc/detail/maintenance/stats.h>
#include <sim.h>
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
#define __device__
#define __host__
#define __trap() dm_sim_fail("trap")
/* NOLINTEND(bugprone-reserved-identifier) */
#define EXPECT(condition) ((condition) ? (void)0 : dm_sim_fail("line %d: %s", __LINE__, #condition))

#include "checks.h"

static void create_pool() {
    cr_assert(dm_sim_init(4 << 20, 4));
}

TestSuite(cpp, .init = create_pool);

static const char *run_kernel(dm_sim_kernel *kernel, dm_u32 thread_count) {
    dm_sim_launch launch{};
    launch.kernel = kernel;
    launch.threads = thread_count;
    launch.allow_any_address = true;
    return dm_sim_run(&launch);
}

static void assert_runs_without_leak(dm_sim_kernel *kernel) {
    const char *const error = run_kernel(kernel, 70);
    cr_assert_null(error, "%s", error);
    cr_assert_eq(dm_the_pool.incidents->counts[DM_INCIDENT_BAD_FREE], 0U);
    const auto check_chunk = [](void *, dm_u32 chunk) {
        EXPECT(dm_get_chunk_stats(chunk).blocks == 0);
    };
    cr_assert_null(run_kernel(check_chunk, dm_the_pool.max_chunk_count), "blocks are still live");
}

Test(cpp, wrappers_free_each_block_once) {
    assert_runs_without_leak([](void *, dm_u32 thread) { run_all_checks(thread); });
}

Test(cpp, standard_containers_accept_the_allocator) {
    static_assert(std::allocator_traits<dm::allocator<int>>::is_always_equal::value);
    assert_runs_without_leak([](void *, dm_u32 thread) {
        std::vector<unsigned, dm::allocator<unsigned>> values;
        std::map<unsigned, int, std::less<>, dm::allocator<std::pair<const unsigned, int>>> counts;
        for (unsigned i = 0; i <= thread; i++)
            counts[values.emplace_back(i) % 7]++;
        EXPECT(std::reduce(values.begin(), values.end()) == thread * (thread + 1) / 2);
        EXPECT(counts[0] == (int)(thread / 7) + 1);
        EXPECT(dm_usable_size(values.data()) >= values.size() * sizeof(unsigned));
    });
}

Test(cpp, allocator_traps_if_the_size_overflows) {
    const auto kernel = [](void *, dm_u32) {
        (void)dm::allocator<double>().allocate((SIZE_MAX / sizeof(double)) + 2);
    };
    const char *const error = run_kernel(kernel, 1);
    cr_assert(error && strstr(error, "trap"));
    cr_assert_eq(dm_the_pool.incidents->counts[DM_INCIDENT_OUT_OF_MEMORY], 1U);
}
