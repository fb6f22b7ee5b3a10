/* The platform layer on a GPU: atomics, warp collectives, bit operations and thread identifiers. */
#ifndef DEVMALLOC_DETAIL_PLATFORM_CUDA_H
#define DEVMALLOC_DETAIL_PLATFORM_CUDA_H

#include "../abi/incident_record.h"
#include "../abi/pool.h"
#include "cuda_calls.h"
#include "descriptor.h"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 750
#error "devmalloc needs sm_75 or newer"
#endif

/* ---- Atomics on global memory, at device scope. dm_fetch_* and dm_exchange_* return the previous
 * value. dm_atomic_* return nothing, and so do not wait. ---- */

#define DM_DEFINE_LOAD(order)                                                                      \
    DM_INLINE dm_u64 dm_load_##order(const dm_u64 *word) {                                         \
        dm_u64 value;                                                                              \
        asm volatile("ld." #order ".gpu.global.u64 %0, [%1];"                                      \
                     : "=l"(value)                                                                 \
                     : "l"(__cvta_generic_to_global(word))                                         \
                     : "memory");                                                                  \
        return value;                                                                              \
    }

#define DM_DEFINE_STORE(order)                                                                     \
    DM_INLINE void dm_store_##order(dm_u64 *word, dm_u64 value) {                                  \
        asm volatile("st." #order ".gpu.global.u64 [%0], %1;"                                      \
                     :                                                                             \
                     : "l"(__cvta_generic_to_global(word)), "l"(value)                             \
                     : "memory");                                                                  \
    }

#define DM_DEFINE_UPDATE(name, order, instruction)                                                 \
    DM_INLINE dm_u64 dm_##name##_##order(dm_u64 *word, dm_u64 operand) {                           \
        dm_u64 old;                                                                                \
        asm volatile("atom." #order ".gpu.global." instruction " %0, [%1], %2;"                    \
                     : "=l"(old)                                                                   \
                     : "l"(__cvta_generic_to_global(word)), "l"(operand)                           \
                     : "memory");                                                                  \
        return old;                                                                                \
    }

#define DM_DEFINE_REDUCTION(name, order, instruction)                                              \
    DM_INLINE void dm_##name##_##order(dm_u64 *word, dm_u64 operand) {                             \
        asm volatile("red." #order ".gpu.global." instruction " [%0], %1;"                         \
                     :                                                                             \
                     : "l"(__cvta_generic_to_global(word)), "l"(operand)                           \
                     : "memory");                                                                  \
    }

#define DM_DEFINE_CAS(order)                                                                       \
    DM_INLINE dm_u64 dm_cas_##order(dm_u64 *word, dm_u64 expected, dm_u64 desired) {               \
        dm_u64 old;                                                                                \
        asm volatile("atom." #order ".gpu.global.cas.b64 %0, [%1], %2, %3;"                        \
                     : "=l"(old)                                                                   \
                     : "l"(__cvta_generic_to_global(word)), "l"(expected), "l"(desired)            \
                     : "memory");                                                                  \
        return old;                                                                                \
    }

DM_DEFINE_LOAD(relaxed)
DM_DEFINE_LOAD(acquire)
DM_DEFINE_STORE(relaxed)
DM_DEFINE_STORE(release)
DM_DEFINE_UPDATE(fetch_add, relaxed, "add.u64")
DM_DEFINE_UPDATE(fetch_add, release, "add.u64")
DM_DEFINE_UPDATE(fetch_or, acquire, "or.b64")
DM_DEFINE_UPDATE(fetch_and, relaxed, "and.b64")
DM_DEFINE_UPDATE(fetch_and, release, "and.b64") /* for matrix/interleaved.h */
DM_DEFINE_UPDATE(fetch_max, relaxed, "max.u64")
DM_DEFINE_UPDATE(exchange, relaxed, "exch.b64")
DM_DEFINE_UPDATE(exchange, release, "exch.b64")
DM_DEFINE_REDUCTION(atomic_add, relaxed, "add.u64")
DM_DEFINE_REDUCTION(atomic_or, relaxed, "or.b64")
DM_DEFINE_REDUCTION(atomic_and, relaxed, "and.b64")
DM_DEFINE_REDUCTION(atomic_and, release, "and.b64")
DM_DEFINE_CAS(relaxed)
DM_DEFINE_CAS(acquire)
DM_DEFINE_CAS(release)

/* Loads two words with one relaxed instruction. `words` is aligned to 16 bytes. */
DM_INLINE dm_pair dm_load_pair(const dm_u64 *words) {
    dm_pair pair;
    asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
                 : "=l"(pair.first), "=l"(pair.second)
                 : "l"(__cvta_generic_to_global(words))
                 : "memory");
    return pair;
}

/* Zeroes two words with one relaxed instruction. `words` is aligned to 16 bytes. */
DM_INLINE void dm_zero_pair(dm_u64 *words) {
    asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {0, 0};"
                 :
                 : "l"(__cvta_generic_to_global(words))
                 : "memory");
}

/* Orders atomics among themselves. Ownership of blocks passes by release and acquire alone. */
DM_INLINE void dm_fence(void) {
    asm volatile("fence.acq_rel.gpu;" ::: "memory");
}

/* As dm_fence, and also orders earlier writes before later loads. */
DM_INLINE void dm_fence_seq_cst(void) {
    asm volatile("fence.sc.gpu;" ::: "memory");
}

/* Orders this thread's writes as observed by the host. */
DM_INLINE void dm_system_fence(void) {
    __threadfence_system();
}

/* A release store to host memory, which pairs with an acquire load on the host. */
DM_INLINE void dm_store_release_system(dm_u64 *word, dm_u64 value) {
    asm volatile("st.release.sys.global.u64 [%0], %1;"
                 :
                 : "l"(__cvta_generic_to_global(word)), "l"(value)
                 : "memory");
}

/* An acquire load from host memory, which pairs with a release store on the host. */
DM_INLINE dm_u64 dm_load_acquire_system(const dm_u64 *word) {
    dm_u64 value;
    asm volatile("ld.acquire.sys.global.u64 %0, [%1];"
                 : "=l"(value)
                 : "l"(__cvta_generic_to_global(word))
                 : "memory");
    return value;
}

/* Pauses between two loads of a word that the host will write. */
DM_INLINE void dm_wait_for_host(void) {
    __nanosleep(2000);
}

/* Returns the time from a clock that all multiprocessors share. */
DM_INLINE dm_u64 dm_read_timer_ns(void) {
    dm_u64 nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds) : : "memory");
    return nanoseconds;
}

/* Yields to other threads. Every loop that waits for another thread calls it. */
DM_INLINE void dm_pause(void) {
    __nanosleep(100);
}

/* Sleeps for about `nanoseconds`, and at most one millisecond. */
DM_INLINE void dm_sleep(dm_u32 nanoseconds) {
    __nanosleep(nanoseconds);
}

/* ---- Warp collectives. Every lane in `lanes` makes the same call; only dm_sync_lanes orders
 * memory. */

/* The lane registers are read with volatile asm, so that each value is read at its use and occupies
 * no register before it. */
DM_INLINE dm_u32 dm_get_lane_index(void) {
    dm_u32 lane;
    asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}

DM_INLINE dm_u32 dm_get_lane_bit(void) {
    dm_u32 lanes;
    asm volatile("mov.u32 %0, %%lanemask_eq;" : "=r"(lanes));
    return lanes;
}

DM_INLINE dm_u32 dm_get_lower_lanes(void) {
    dm_u32 lanes;
    asm volatile("mov.u32 %0, %%lanemask_lt;" : "=r"(lanes));
    return lanes;
}

/* Returns the mask of the lanes that execute this call together. ptxas assumes that a mask straight
 * from activemask is equal in all running lanes. That is false when two groups of one warp reach
 * the same code, and their collectives then mix. The redundant OR hides the mask's origin, which
 * makes ptxas check it. */
DM_INLINE dm_u32 dm_get_active_lanes(void) {
    return __activemask() | dm_get_lane_bit();
}
DM_INLINE void dm_sync_lanes(dm_u32 lanes) {
    __syncwarp(lanes);
}
DM_INLINE dm_u32 dm_ballot(dm_u32 lanes, bool predicate) {
    return __ballot_sync(lanes, predicate);
}

/* Returns `value` of lane `source_lane` modulo 32. A lane outside `lanes` gives an arbitrary value.
 */
DM_INLINE dm_u32 dm_shuffle(dm_u32 lanes, dm_u32 value, dm_u32 source_lane) {
    return __shfl_sync(lanes, value, (int)source_lane);
}

/* Returns `value` of the lane `distance` below the caller, or the caller's own if that lane is
 * below `min_lane`. */
DM_INLINE dm_u32 dm_shuffle_up(dm_u32 lanes, dm_u32 value, dm_u32 distance, dm_u32 min_lane) {
    asm volatile("shfl.sync.up.b32 %0, %0, %1, %2, %3;"
                 : "+r"(value)
                 : "r"(distance), "r"(min_lane), "r"(lanes));
    return value;
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
DM_INLINE dm_u32 dm_reduce_sum(dm_u32 lanes, dm_u32 value) {
    return __reduce_add_sync(lanes, value);
}
DM_INLINE dm_u32 dm_reduce_max(dm_u32 lanes, dm_u32 value) {
    return __reduce_max_sync(lanes, value);
}
#else
DM_INLINE dm_u32 dm_reduce_lanes(dm_u32 lanes, dm_u32 value, bool is_sum) {
    dm_u32 next = lanes & ~dm_get_lower_lanes() & ~dm_get_lane_bit();
    next = (dm_u32)__ffs((int)next) - 1; /* the next higher lane; all ones for the highest */
    for (int step = 1; step < DM_WARP_LANES; step *= 2) {
        const dm_u32 next_value = dm_shuffle(lanes, value, next);
        const dm_u32 next_link = dm_shuffle(lanes, next, next);
        if (next < DM_WARP_LANES) {
            value = is_sum ? value + next_value : max(value, next_value);
            next = next_link;
        }
    }
    return dm_shuffle(lanes, value, (dm_u32)__ffs((int)lanes) - 1);
}
DM_INLINE dm_u32 dm_reduce_sum(dm_u32 lanes, dm_u32 value) {
    return dm_reduce_lanes(lanes, value, true);
}
DM_INLINE dm_u32 dm_reduce_max(dm_u32 lanes, dm_u32 value) {
    return dm_reduce_lanes(lanes, value, false);
}
#endif

/* ---- Bit operations. For 0, find_lsb returns the width and find_msb returns all ones. ---- */

DM_INLINE dm_u32 dm_popcount(dm_u32 bits) {
    return (dm_u32)__popc(bits);
}
DM_INLINE dm_u32 dm_popcount64(dm_u64 bits) {
    return (dm_u32)__popcll(bits);
}
DM_INLINE dm_u32 dm_find_lsb(dm_u32 bits) {
    return (dm_u32)__clz((int)__brev(bits));
}
DM_INLINE dm_u32 dm_find_lsb64(dm_u64 bits) {
    return (dm_u32)__clzll((long long)__brevll(bits));
}
DM_INLINE dm_u32 dm_find_msb(dm_u32 bits) {
    dm_u32 index;
    asm("bfind.u32 %0, %1;" : "=r"(index) : "r"(bits));
    return index;
}
DM_INLINE dm_u32 dm_find_msb64(dm_u64 bits) {
    return 63U - (dm_u32)__clzll((long long)bits);
}

/* dm_get_low32, dm_get_high32 and dm_pack_u64 are opaque to the compiler, which would otherwise
 * widen 32-bit arithmetic on their results to 64 bits. */
DM_INLINE dm_u32 dm_get_low32(dm_u64 word) {
    dm_u32 low;
    asm("mov.b64 {%0, _}, %1;" : "=r"(low) : "l"(word));
    return low;
}
DM_INLINE dm_u32 dm_get_high32(dm_u64 word) {
    dm_u32 high;
    asm("mov.b64 {_, %0}, %1;" : "=r"(high) : "l"(word));
    return high;
}
DM_INLINE dm_u64 dm_pack_u64(dm_u32 low, dm_u32 high) {
    dm_u64 word;
    asm("mov.b64 %0, {%1, %2};" : "=l"(word) : "r"(low), "r"(high));
    return word;
}

/* Returns the low 32 bits of `value >> min(distance, 32)`. */
DM_INLINE dm_u32 dm_shift_right(dm_u64 value, dm_u32 distance) {
    dm_u32 low;
    asm("shf.r.clamp.b32 %0, %1, %2, %3;"
        : "=r"(low)
        : "r"((dm_u32)value), "r"((dm_u32)(value >> 32)), "r"(distance));
    return low;
}

/* ---- Hints. Any value is correct, and each may change between two calls. ---- */

DM_INLINE dm_u32 dm_get_warp_id(void) {
    dm_u32 multiprocessors;
    dm_u32 multiprocessor;
    dm_u32 warp;
    asm("mov.u32 %0, %%nsmid;" : "=r"(multiprocessors));
    asm volatile("mov.u32 %0, %%smid;" : "=r"(multiprocessor));
    asm volatile("mov.u32 %0, %%warpid;" : "=r"(warp));
    return (warp * multiprocessors) + multiprocessor;
}

/* Increases from one launch to the next. */
DM_INLINE dm_u32 dm_get_launch_id(void) {
    dm_u64 grid;
    asm("mov.u64 %0, %%gridid;" : "=l"(grid));
    return (dm_u32)grid;
}

DM_INLINE dm_u64 dm_get_launch_warp_count(void) {
    const dm_u32 threads = blockDim.x * blockDim.y * blockDim.z;
    return (dm_u64)gridDim.x * gridDim.y * gridDim.z *
           ((threads + DM_WARP_LANES - 1) / DM_WARP_LANES);
}

DM_INLINE dm_thread_id dm_get_thread_id(void) {
    const dm_thread_id id = {{blockIdx.x, blockIdx.y, blockIdx.z},
                             {threadIdx.x, threadIdx.y, threadIdx.z}};
    return id;
}

DM_INLINE dm_u32 dm_read_clock(void) {
    dm_u32 cycles;
    asm volatile("mov.u32 %0, %%clock;" : "=r"(cycles));
    return cycles;
}

#endif
