/* The platform layer on simulated warps: the functions of platform/cuda.h, with the same
 * semantics. */
#ifndef DM_PLATFORM_SIM_H
#define DM_PLATFORM_SIM_H

#include <devmalloc/detail/abi/incident_record.h>
#include <devmalloc/detail/abi/pool.h>

#define DM_INLINE static inline
#define DM_NOINLINE static __attribute__((noinline, unused))
#define DM_NO_UNROLL
#define DM_PREVENT_HOISTING(variable) ((void)0)
#define DM_PREVENT_HOISTING64(variable) ((void)0)
#define DM_ASSERT(condition)                                                                       \
    ((condition) ? (void)0 : dm_sim_fail_assertion(DM_SIM_SITE, #condition))
#define DM_ABI_CALL(function) (function)
#define DM_CAPPED_CALL(function) (function)

extern dm_pool dm_the_pool;

[[noreturn]] void dm_sim_fail_assertion(const char *site, const char *condition);

/* ---- Atomics. Each is a host atomic of the same order, for ThreadSanitizer. ---- */

void dm_sim_before_atomic(const dm_u64 *word);
void dm_sim_before_store(dm_u64 *word);
dm_u64 dm_sim_after_load(const dm_u64 *word, dm_u64 newest, int order);
void dm_sim_after_write(const dm_u64 *word, dm_u64 old, int order, bool is_read_modify_write);
void dm_sim_after_failed_cas(const dm_u64 *word, dm_u64 found, int order);

#define DM_SIM_DEFINE_LOAD(suffix, order)                                                          \
    DM_INLINE dm_u64 dm_load_##suffix(const dm_u64 *word) {                                        \
        dm_sim_before_atomic(word);                                                                \
        return dm_sim_after_load(word, __atomic_load_n(word, order), order);                       \
    }

#define DM_SIM_DEFINE_STORE(suffix, order)                                                         \
    DM_INLINE void dm_store_##suffix(dm_u64 *word, dm_u64 value) {                                 \
        dm_sim_before_store(word);                                                                 \
        const dm_u64 old = __atomic_load_n(word, __ATOMIC_RELAXED);                                \
        __atomic_store_n(word, value, order);                                                      \
        dm_sim_after_write(word, old, order, false);                                               \
    }

#define DM_SIM_DEFINE_UPDATE(name, builtin, order)                                                 \
    DM_INLINE dm_u64 name(dm_u64 *word, dm_u64 operand) {                                          \
        dm_sim_before_atomic(word);                                                                \
        const dm_u64 old = builtin(word, operand, order);                                          \
        dm_sim_after_write(word, old, order, true);                                                \
        return old;                                                                                \
    }

#define DM_SIM_DEFINE_EXTREME(name, comparison, order)                                             \
    DM_INLINE dm_u64 name(dm_u64 *word, dm_u64 operand) {                                          \
        dm_sim_before_atomic(word);                                                                \
        dm_u64 old = __atomic_load_n(word, __ATOMIC_RELAXED);                                      \
        while (!__atomic_compare_exchange_n(word, &old, operand comparison old ? operand : old,    \
                                            false, order, __ATOMIC_RELAXED)) {                     \
        }                                                                                          \
        dm_sim_after_write(word, old, order, true);                                                \
        return old;                                                                                \
    }

#define DM_SIM_DEFINE_CAS(suffix, order, read_order)                                               \
    DM_INLINE dm_u64 dm_cas_##suffix(dm_u64 *word, dm_u64 expected, dm_u64 desired) {              \
        dm_sim_before_atomic(word);                                                                \
        if (__atomic_compare_exchange_n(word, &expected, desired, false, order, read_order))       \
            dm_sim_after_write(word, expected, order, true);                                       \
        else                                                                                       \
            dm_sim_after_failed_cas(word, expected, read_order);                                   \
        return expected;                                                                           \
    }

#define DM_SIM_DEFINE_UPDATES(suffix, order, read_order)                                           \
    DM_SIM_DEFINE_UPDATE(dm_fetch_add_##suffix, __atomic_fetch_add, order)                         \
    DM_SIM_DEFINE_UPDATE(dm_fetch_or_##suffix, __atomic_fetch_or, order)                           \
    DM_SIM_DEFINE_UPDATE(dm_fetch_and_##suffix, __atomic_fetch_and, order)                         \
    DM_SIM_DEFINE_UPDATE(dm_fetch_xor_##suffix, __atomic_fetch_xor, order)                         \
    DM_SIM_DEFINE_UPDATE(dm_atomic_add_##suffix, __atomic_fetch_add, order)                        \
    DM_SIM_DEFINE_UPDATE(dm_atomic_or_##suffix, __atomic_fetch_or, order)                          \
    DM_SIM_DEFINE_UPDATE(dm_atomic_and_##suffix, __atomic_fetch_and, order)                        \
    DM_SIM_DEFINE_UPDATE(dm_exchange_##suffix, __atomic_exchange_n, order)                         \
    DM_SIM_DEFINE_EXTREME(dm_fetch_max_##suffix, >, order)                                         \
    DM_SIM_DEFINE_EXTREME(dm_fetch_min_##suffix, <, order)                                         \
    DM_SIM_DEFINE_CAS(suffix, order, read_order)

/* NOLINTBEGIN(readability-non-const-parameter): the builtins write through `word`. */
DM_SIM_DEFINE_LOAD(relaxed, __ATOMIC_RELAXED)
DM_SIM_DEFINE_LOAD(acquire, __ATOMIC_ACQUIRE)
DM_SIM_DEFINE_STORE(relaxed, __ATOMIC_RELAXED)
DM_SIM_DEFINE_STORE(release, __ATOMIC_RELEASE)
DM_SIM_DEFINE_UPDATES(relaxed, __ATOMIC_RELAXED, __ATOMIC_RELAXED)
DM_SIM_DEFINE_UPDATES(acquire, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE)
DM_SIM_DEFINE_UPDATES(release, __ATOMIC_RELEASE, __ATOMIC_RELAXED)
DM_SIM_DEFINE_UPDATES(acq_rel, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)
/* NOLINTEND(readability-non-const-parameter) */

DM_INLINE dm_pair dm_load_pair(const dm_u64 *words) {
    const dm_u64 first = dm_load_relaxed(words);
    return (dm_pair){first, dm_load_relaxed(words + 1)};
}

DM_INLINE void dm_zero_pair(dm_u64 *words) {
    dm_store_relaxed(words, 0);
    dm_store_relaxed(words + 1, 0);
}

void dm_fence(void);
void dm_fence_seq_cst(void);

#define dm_store_release_system dm_store_release
#define dm_load_acquire_system dm_load_acquire

void dm_wait_for_host(void);
dm_u64 dm_read_timer_ns(void); /* advances only in dm_wait_for_host */

DM_INLINE void dm_system_fence(void) {
    dm_fence();
}

/* ---- Waiting, and warp collectives. They are macros so that a fault can name the line. ---- */

typedef enum dm_sim_collective {
    DM_SIM_SYNC,
    DM_SIM_BALLOT,
    DM_SIM_SHUFFLE,
    DM_SIM_SUM,
    DM_SIM_MAX
} dm_sim_collective;

void dm_sim_pause(const char *site, dm_u32 nanoseconds);
dm_u32 dm_sim_get_active_lanes(const char *site);
dm_u32 dm_sim_run_collective(const char *site, dm_sim_collective kind, dm_u32 lanes, dm_u32 value,
                             dm_u32 source);

#define DM_SIM_QUOTE(text) #text
#define DM_SIM_SITE_AT(line) __FILE__ ":" DM_SIM_QUOTE(line)
#define DM_SIM_SITE DM_SIM_SITE_AT(__LINE__)
#define DM_SIM_COLLECTIVE(kind, lanes, value, source)                                              \
    dm_sim_run_collective(DM_SIM_SITE, kind, lanes, value, source)

#define dm_pause() dm_sim_pause(DM_SIM_SITE, 0)
#define dm_sleep(nanoseconds) dm_sim_pause(DM_SIM_SITE, nanoseconds)
#define dm_get_active_lanes() dm_sim_get_active_lanes(DM_SIM_SITE)
#define dm_sync_lanes(lanes) ((void)DM_SIM_COLLECTIVE(DM_SIM_SYNC, lanes, 0, 0))
#define dm_ballot(lanes, vote) DM_SIM_COLLECTIVE(DM_SIM_BALLOT, lanes, (bool)(vote), 0)
#define dm_shuffle(lanes, value, from) DM_SIM_COLLECTIVE(DM_SIM_SHUFFLE, lanes, value, from)
#define dm_shuffle_up(lanes, value, distance, floor)                                               \
    dm_shuffle(lanes, value,                                                                       \
               dm_get_lane_index() -                                                               \
                   (dm_get_lane_index() >= (floor) + (distance) ? (distance) : 0))
#define dm_reduce_sum(lanes, value) DM_SIM_COLLECTIVE(DM_SIM_SUM, lanes, value, 0)
#define dm_reduce_max(lanes, value) DM_SIM_COLLECTIVE(DM_SIM_MAX, lanes, value, 0)

dm_u32 dm_get_lane_index(void);

DM_INLINE dm_u32 dm_get_lane_bit(void) {
    return 1U << dm_get_lane_index();
}
DM_INLINE dm_u32 dm_get_lower_lanes(void) {
    return dm_get_lane_bit() - 1;
}

/* ---- Bits. With no bit set, the index functions give what a GPU gives. ---- */

DM_INLINE dm_u32 dm_popcount(dm_u32 bits) {
    return (dm_u32)__builtin_popcount(bits);
}
DM_INLINE dm_u32 dm_popcount64(dm_u64 bits) {
    return (dm_u32)__builtin_popcountll(bits);
}
DM_INLINE dm_u32 dm_find_lsb(dm_u32 bits) {
    return bits ? (dm_u32)__builtin_ctz(bits) : 32U;
}
DM_INLINE dm_u32 dm_find_lsb64(dm_u64 bits) {
    return bits ? (dm_u32)__builtin_ctzll(bits) : 64U;
}
DM_INLINE dm_u32 dm_find_msb(dm_u32 bits) {
    return bits ? 31U - (dm_u32)__builtin_clz(bits) : ~0U;
}
DM_INLINE dm_u32 dm_find_msb64(dm_u64 bits) {
    return bits ? 63U - (dm_u32)__builtin_clzll(bits) : ~0U;
}

DM_INLINE dm_u32 dm_get_low32(dm_u64 word) {
    return (dm_u32)word;
}
DM_INLINE dm_u32 dm_get_high32(dm_u64 word) {
    return (dm_u32)(word >> 32);
}
DM_INLINE dm_u64 dm_pack_u64(dm_u32 low, dm_u32 high) {
    return low | ((dm_u64)high << 32);
}

DM_INLINE dm_u32 dm_shift_right(dm_u64 value, dm_u32 distance) {
    return (dm_u32)(value >> (distance < 32 ? distance : 32));
}

/* ---- Hints ---- */

dm_u32 dm_get_warp_id(void);
dm_u32 dm_get_launch_id(void);
dm_u64 dm_get_launch_warp_count(void);
dm_u32 dm_read_clock(void);

/* ---- Thread blocks and their shared memory ---- */

dm_thread_id dm_get_thread_id(void);
dm_u32 dm_get_thread_index(void);
dm_u32 dm_get_block_thread_count(void);
dm_u64 dm_get_block_tag(void);
dm_u64 dm_cas_shared(dm_u64 *word, dm_u64 expected, dm_u64 desired);
void *dm_get_arena_directory(void);
void *dm_get_dynamic_shared(void);
dm_u32 dm_get_dynamic_shared_bytes(void);
bool dm_is_shared(const void *pointer);
dm_u32 dm_pointer_to_shared(const void *pointer);
void *dm_shared_to_pointer(dm_u32 address);

#endif
