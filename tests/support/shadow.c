#include "shadow.h"

#include <devmalloc/detail/abi/layout.h>
#include <devmalloc/detail/alloc/entry.h>
#include <devmalloc/detail/maintenance/reset.h>
#include <devmalloc/detail/maintenance/stats.h>
#include <devmalloc/detail/maintenance/verify.h>

#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CHUNKS = 1 << 10, MAX_BLOCKS = 1 << 20, MAX_FAILURES = 32 };
enum { FREE, FIRST, INTERIOR };

#define STILL_LIVE (~0ULL)

typedef struct failure {
    dm_u64 granules, align, start_time, end_time;
    dm_u64 pool_granules; /* at the start of the call */
} failure;

/* Lanes access `granule_states` without synchronization, as they do the blocks. The counters are
 * relaxed, so that the model adds no ordering to the core's. */
static unsigned char granule_states[MAX_CHUNKS * DM_CHUNK_GRANULES];
static shadow_block blocks[MAX_BLOCKS];
static failure failures[MAX_FAILURES];
static atomic_ullong block_count, failure_count, logical_clock;

static bool
    uses_entry_calls; /* selects dm_call_malloc and dm_call_free, for launches with odd seeds */

static dm_u64 fetch_next(atomic_ullong *counter) {
    return atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
}

static dm_u64 get_pool_granules(void) {
    return dm_get_chunk_start(dm_sim_get_chunk_count());
}

/* The state of the model when a request begins. */
typedef struct request_start {
    dm_u64 time, pool_granules;
} request_start;

static request_start begin_request(void) {
    return (request_start){fetch_next(&logical_clock), get_pool_granules()};
}

static bool can_host_add(dm_u64 granules) {
    return dm_is_self_sizing() && dm_sim_host.delay_polls < DM_SIM_HOST_TIMEOUT_POLLS &&
           granules <=
               ((dm_u64)dm_sim_host.available_regions * DM_REGION_GRANULES) - get_pool_granules();
}

static dm_u64 bytes_to_granules(size_t bytes) {
    return bytes ? ((bytes - 1) / DM_GRANULE_BYTES) + 1 : 1;
}

static dm_u64 get_first_granule(const shadow_block *block) {
    return ((uintptr_t)block->data - (uintptr_t)dm_the_pool.data) / DM_GRANULE_BYTES;
}

static bool are_all_equal(const unsigned char *bytes, size_t count, unsigned char value) {
    return count == 0 || (bytes[0] == value && memcmp(bytes, bytes + 1, count - 1) == 0);
}

static void mark_allocated(const shadow_block *block) {
    const dm_u64 first = get_first_granule(block);
    REQUIRE((uintptr_t)block->data % DM_GRANULE_BYTES == 0);
    REQUIRE(first < get_pool_granules() && block->granules <= get_pool_granules() - first);
    REQUIRE(block->granules >= bytes_to_granules(block->bytes));
    if (!are_all_equal(granule_states + first, block->granules, FREE))
        dm_sim_fail("allocated twice: %llu granules at %llu", block->granules, first);
    memset(granule_states + first, INTERIOR, block->granules);
    granule_states[first] = FIRST;
}

static void verify_contents(const shadow_block *block) {
    if (!are_all_equal(block->data, block->bytes, block->fill))
        dm_sim_fail("corrupt: %zu bytes at granule %llu", block->bytes, get_first_granule(block));
}

static void mark_free(const shadow_block *block) {
    verify_contents(block);
    memset(granule_states + get_first_granule(block), FREE, block->granules);
}

/* Records the result `data` of a request that any free run of `required_granules` at a multiple of
 * `align` granules could serve. */
static shadow_block *record_result(void *data, size_t bytes, dm_u64 granules,
                                   dm_u64 required_granules, dm_u64 align, request_start start) {
    if (!data) {
        REQUIRE(!can_host_add(required_granules + align - 1));
        const dm_u64 index =
            required_granules <= get_pool_granules() ? fetch_next(&failure_count) : MAX_FAILURES;
        if (index < MAX_FAILURES)
            failures[index] = (failure){required_granules, align, start.time,
                                        fetch_next(&logical_clock), start.pool_granules};
        return NULL;
    }
    const dm_u64 index = fetch_next(&block_count);
    REQUIRE(index < MAX_BLOCKS);
    shadow_block *const block = &blocks[index];
    *block = (shadow_block){data,       bytes,      granules,
                            start.time, STILL_LIVE, (unsigned char)(1 + (index % UINT8_MAX))};
    mark_allocated(block);
    memset(data, block->fill, bytes);
    return block;
}

shadow_block *shadow_malloc(size_t bytes) {
    const request_start start = begin_request();
    void *const data = uses_entry_calls ? dm_call_malloc(bytes, true) : dm_core_malloc(bytes);
    return record_result(data, bytes, bytes_to_granules(bytes), bytes_to_granules(bytes), 1, start);
}

shadow_block *shadow_malloc_or_fail(size_t bytes) {
    shadow_block *const block = shadow_malloc(bytes);
    if (!block)
        dm_sim_fail("NULL for %zu bytes, with a longest run of %llu granules", bytes,
                    shadow_get_longest_run());
    return block;
}

shadow_block *shadow_calloc(size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes))
        bytes = SIZE_MAX;
    const request_start start = begin_request();
    unsigned char *const data = dm_core_calloc(count, size);
    REQUIRE(!data || (bytes <= dm_the_pool.max_data_bytes && are_all_equal(data, bytes, 0)));
    return record_result(data, bytes, bytes_to_granules(bytes), bytes_to_granules(bytes), 1, start);
}

shadow_block *shadow_aligned_alloc(size_t alignment, size_t bytes) {
    const request_start start = begin_request();
    void *const data = dm_core_aligned_alloc(alignment, bytes);
    REQUIRE((uintptr_t)data % alignment == 0);
    const dm_u64 align = bytes_to_granules(alignment);
    return record_result(data, bytes, dm_core_usable_size(data) / DM_GRANULE_BYTES,
                         (bytes_to_granules(bytes) + align - 1) / align * align, align, start);
}

shadow_block *shadow_realloc(shadow_block *block, size_t bytes) {
    const request_start start = begin_request();
    if (block)
        mark_free(block);
    unsigned char *const data = dm_core_realloc(block ? block->data : NULL, bytes);
    if (block && data) {
        REQUIRE(are_all_equal(data, bytes < block->bytes ? bytes : block->bytes, block->fill));
        block->free_time = fetch_next(&logical_clock);
    } else if (block) {
        REQUIRE(bytes > block->bytes);
        mark_allocated(block);
        shadow_verify_block(block);
    }
    return record_result(data, bytes, dm_core_usable_size(data) / DM_GRANULE_BYTES,
                         bytes_to_granules(bytes), 1, start);
}

void shadow_free(shadow_block *block) {
    if (block)
        mark_free(block);
    (uses_entry_calls ? dm_call_free : dm_core_free)(block ? block->data : NULL);
    if (block)
        block->free_time = fetch_next(&logical_clock);
}

void shadow_verify_block(const shadow_block *block) {
    verify_contents(block);
    REQUIRE(dm_core_usable_size(block->data) == block->granules * DM_GRANULE_BYTES);
}

void shadow_init(dm_u32 chunks, dm_u32 resident_warps) {
    if (!dm_is_self_sizing() && dm_the_pool.max_chunk_count == chunks &&
        dm_the_pool.resident_warps == resident_warps)
        dm_sim_reset_pool();
    else if (chunks > MAX_CHUNKS ||
             !dm_sim_init(dm_get_pool_bytes(chunks, resident_warps), resident_warps))
        abort();
    memset(granule_states, FREE, get_pool_granules());
    block_count = 0;
}

void shadow_init_self_sizing(dm_u32 region_count, dm_u32 max_region_count, dm_u32 resident_warps) {
    if (max_region_count > MAX_CHUNKS / DM_REGION_CHUNKS ||
        !dm_sim_init_self_sizing(region_count, max_region_count, resident_warps))
        abort();
    memset(granule_states, FREE, (size_t)max_region_count * DM_REGION_GRANULES);
    block_count = 0;
}

void shadow_shutdown(void) {
    dm_sim_shutdown();
}

/* Returns the longest free run among `count` granules that begins at a multiple of `align`. */
static dm_u64 find_longest_run(const unsigned char *granules, dm_u64 count, dm_u64 align) {
    const dm_u64 base = (uintptr_t)dm_the_pool.data / DM_GRANULE_BYTES;
    dm_u64 longest = 0;
    for (dm_u64 i = 0, run = 0; i < count; i++) {
        run = granules[i] == FREE && (run != 0 || ((base + i) & (align - 1)) == 0) ? run + 1 : 0;
        longest = run > longest ? run : longest;
    }
    return longest;
}

dm_u64 shadow_get_longest_run(void) {
    return find_longest_run(granule_states, get_pool_granules(), 1);
}

static void verify_chunk(void *, dm_u32 chunk) {
    const dm_u32 faults = dm_verify_chunk(chunk);
    if (faults)
        dm_sim_fail("chunk %u violates the invariants %#x", chunk, faults);
    const unsigned char *const model = granule_states + ((size_t)chunk * DM_CHUNK_GRANULES);
    dm_u32 starts = 0;
    dm_u32 used = 0;
    for (dm_u32 i = 0; i < DM_CHUNK_GRANULES; i++) {
        starts += model[i] == FIRST;
        used += model[i] != FREE;
    }
    const dm_chunk_stats stats = dm_get_chunk_stats(chunk);
    if (stats.blocks != starts || stats.used != used ||
        stats.runs.longest != find_longest_run(model, DM_CHUNK_GRANULES, 1))
        dm_sim_fail("chunk %u has %u blocks in %u granules, expected %u in %u", chunk, stats.blocks,
                    stats.used, starts, used);
}

static const char *verify_failure(failure request) {
    static unsigned char ever_allocated[sizeof granule_states];
    static char fault[128];
    memset(ever_allocated, FREE, get_pool_granules());
    for (const shadow_block *block = blocks; block != blocks + block_count; block++)
        if (block->request_time < request.end_time && block->free_time > request.start_time)
            memset(ever_allocated + get_first_granule(block), INTERIOR, block->granules);
    const dm_u64 longest = find_longest_run(ever_allocated, request.pool_granules, request.align);
    if (longest < request.granules)
        return NULL;
    (void)snprintf(fault, sizeof fault, "NULL for %llu granules while a run of %llu stayed free",
                   request.granules, longest);
    return fault;
}

const char *shadow_run(const dm_sim_launch *launch) {
    const dm_u64 launch_time = fetch_next(&logical_clock);
    failure_count = 0;
    uses_entry_calls = launch->seed % 2 != 0;
    const char *fault = dm_sim_run(launch);
    if (!fault)
        fault = dm_sim_run(&(dm_sim_launch){
            .kernel = verify_chunk, .threads = dm_sim_get_chunk_count(), .warp_lanes = 1});
    for (dm_u64 i = 0; !fault && i < failure_count && i < MAX_FAILURES; i++) {
        /* With stale loads, a thread need not know of frees that it is not ordered after. */
        if (launch->perturbation.stale || launch->host_threads > 1)
            failures[i].start_time = launch_time;
        fault = verify_failure(failures[i]);
    }
    return fault;
}

static void allocate_longest_run(void *argument, dm_u32 thread) {
    const size_t longest = *(const size_t *)argument;
    REQUIRE(!shadow_malloc(longest + 1));
    shadow_block *const block = thread == 0 && longest ? shadow_malloc_or_fail(longest) : NULL;
    dm_sync_lanes(dm_sim_get_warp_lanes());
    shadow_free(block);
}

const char *shadow_check_longest_run(dm_u32 lanes) {
    size_t longest = shadow_get_longest_run() * DM_GRANULE_BYTES;
    dm_sim_host.available_regions = dm_sim_get_chunk_count() / DM_REGION_CHUNKS;
    return shadow_run(
        &(dm_sim_launch){.kernel = allocate_longest_run, .argument = &longest, .threads = lanes});
}

static void free_strided(void *argument, dm_u32 thread) {
    for (dm_u64 i = thread; i < block_count; i += *(const dm_u32 *)argument)
        if (blocks[i].free_time == STILL_LIVE)
            shadow_free(&blocks[i]);
}

const char *shadow_free_all(void) {
    dm_u32 threads = block_count < DM_WARP_LANES ? 1 : DM_WARP_LANES;
    const char *const fault = shadow_run(
        &(dm_sim_launch){.kernel = free_strided, .argument = &threads, .threads = threads});
    return fault ? fault : shadow_check_longest_run(1);
}

static void reset_chunk(void *, dm_u32 thread) {
    const dm_u64 last = ((dm_u64)dm_sim_get_chunk_count() - thread) * DM_CHUNK_WORDS;
    for (dm_u32 i = 1; i <= DM_CHUNK_WORDS; i++)
        dm_reset_word(thread % 2 ? last - i : last - DM_CHUNK_WORDS + i - 1,
                      dm_sim_get_chunk_count());
}

const char *shadow_reset(void) {
    memset(granule_states, FREE, get_pool_granules());
    block_count = 0;
    const char *const fault = shadow_run(&(dm_sim_launch){
        .kernel = reset_chunk, .threads = dm_sim_get_chunk_count(), .perturbation.preempt = 50});
    return fault ? fault : shadow_check_longest_run(1);
}
