/* devmalloc: malloc and free for CUDA kernels.
 *
 * Each CUDA context has at most one pool, and a green context shares that of its primary context.
 * Host calls act on the current context and are thread-safe. Those marked "quiescent" synchronize
 * the context, and no other thread may launch a kernel that uses the pool until they return. */
#ifndef DEVMALLOC_DEVMALLOC_H
#define DEVMALLOC_DEVMALLOC_H

#include "detail/abi/incident_record.h"

#ifndef __CUDACC_RTC__
#ifdef __cplusplus
extern "C" {
#endif

/* What cudaStream_t, CUmodule and CUlibrary point to; this header needs none of CUDA's. */
struct CUstream_st;
struct CUmod_st;
struct CUlib_st;

typedef enum dm_status {
    DM_OK = 0,
    DM_ERROR_NO_DEVICE,
    DM_ERROR_UNSUPPORTED_DEVICE,
    DM_ERROR_NOT_INITIALIZED,
    DM_ERROR_ALREADY_INITIALIZED,
    DM_ERROR_POOL_TOO_SMALL,
    DM_ERROR_POOL_TOO_LARGE,
    DM_ERROR_BAD_POOL_SIZE_VARIABLE,
    DM_ERROR_NULL_ARGUMENT,
    DM_ERROR_NOT_ATTACHABLE,
    DM_ERROR_HOST_MEMORY,
    DM_ERROR_KERNEL_FAULT,
    DM_ERROR_CUDA,
    DM_ERROR_POOL_FULL,
    DM_ERROR_BAD_SHAPE,
    DM_ERROR_BAD_ROW,
    DM_ERROR_HEAP_DAMAGED,
    DM_ERROR_HEAP_MISUSED,
    DM_ERROR_MIXED_BUILDS,
    DM_ERROR_KERNEL_IMAGE,
    DM_ERROR_FIXED_POOL,
    DM_ERROR_BAD_SIZE,
} dm_status;

#pragma GCC visibility push(default)

/* Returns a sentence that names the cause, never NULL. */
const char *dm_status_string(dm_status status);

/* Creates the pool, metadata included in pool_bytes (1 MiB or more). 0 means a pool that starts
 * small and grows while kernels run, up to the device's free memory. The environment variable
 * DM_POOL_SIZE overrides the argument. */
dm_status dm_init(size_t pool_bytes);

/* Frees the pool, with any blocks still in it. Quiescent. */
dm_status dm_shutdown(void);

/* Enlarges the pool to pool_bytes, unless it is that large already. Live blocks stay where they
 * are, and on failure so does everything else. Quiescent. */
dm_status dm_grow(size_t pool_bytes);

/* Shrinks the pool to its last live block and releases the rest. Quiescent. */
dm_status dm_trim(void);

/* Frees every block, in stream order, and can be captured in a graph. No kernel that uses the pool
 * may run beside it. */
dm_status dm_reset(struct CUstream_st *stream);

typedef struct dm_stats {
    size_t pool_bytes;         /* metadata included */
    size_t usable_bytes;       /* capacity for blocks */
    size_t live_blocks;        /* allocated and not yet freed */
    size_t live_bytes;         /* each block rounded up to 16 bytes */
    size_t largest_free_block; /* the largest request that would succeed */
    size_t high_water_bytes;   /* the pool size that covers all memory used so far */
    size_t failed_requests;    /* since dm_init */
    size_t refused_frees;      /* since dm_init */
} dm_stats;

/* Counts what is in the pool. Quiescent. */
dm_status dm_get_stats(dm_stats *stats);

/* Sets *bytes to the total size of the scratch blocks that did not fit their arena and came from
 * the pool, since dm_init. Quiescent. */
dm_status dm_get_spilled_bytes(size_t *bytes);

/* Verifies the invariants of the pool's metadata, and prints violations on stderr. A checked build
 * also inspects every block, and fails if it has found any fault since dm_init. Quiescent. */
dm_status dm_check_heap(void);

/* Returns whether an incident of `kind` is on record, and if so copies the first to *first, unless
 * that is NULL. A resize removes the incidents that the program has seen, here or through
 * dm_get_stats, and keeps the others. Works after a kernel has faulted. */
bool dm_get_incident(dm_incident_kind kind, dm_incident *first);

/* Lets kernels that were loaded at run time use the pool, until it is shut down. */
dm_status dm_attach_module(struct CUmod_st *module);
dm_status dm_attach_library(struct CUlib_st *library);

/* Parses `text` as DM_POOL_SIZE is parsed: "2 GiB", "512m", "25%". Only a percentage needs a GPU.
 * After DM_ERROR_BAD_SIZE, *reason is a phrase such as "has an unknown unit"; reason may be NULL.
 */
dm_status dm_parse_size(const char *text, size_t *bytes, const char **reason);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#include "detail/abi/per_thread_stream.h"
#ifdef DM_DEFINE_PER_THREAD_CALL
DM_DEFINE_PER_THREAD_CALL(dm_reset, (), ())
#define dm_reset dm_reset_per_thread
#endif
#endif

#if defined(__CUDACC__) || defined(DM_PLATFORM)
#ifdef __clang__ /* the core combines conditions with & and | to avoid branches */
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wbitwise-instead-of-logical"
#endif
#include "detail/checked/dispatch.h"
#include "detail/platform/module.h"
#include "detail/scratch/alloc.h"
#if DM_MODE != DM_MODE_NORMAL
#include "detail/scratch/checked.h"
#endif
#ifdef __clang__
#pragma clang diagnostic pop
#endif

/* A block aligned to 16 bytes, or NULL if the pool has no space. 0 bytes give a unique block. */
DM_INLINE void *dm_malloc(size_t bytes) {
    return DM_SELECT_BY_MODE(dm_checked_malloc(bytes, DM_NO_CALL_SITE), dm_core_malloc(bytes));
}

/* Any thread may free any block. NULL is ignored; other pointers that are not live blocks are
 * refused and recorded, unless they lie in the unmapped end of a self-sizing pool. */
DM_INLINE void dm_free(void *block) {
    DM_SELECT_BY_MODE(dm_checked_free(block, DM_NO_CALL_SITE), dm_core_free(block));
}

/* A zeroed block. NULL also if count * size overflows. */
DM_INLINE void *dm_calloc(size_t count, size_t size) {
    return DM_SELECT_BY_MODE(dm_checked_calloc(count, size, DM_NO_CALL_SITE),
                             dm_core_calloc(count, size));
}

/* Resizes a block, in place where it can. After NULL the old block is still valid. */
DM_INLINE void *dm_realloc(void *block, size_t bytes) {
    return DM_SELECT_BY_MODE(dm_checked_realloc(block, bytes, DM_NO_CALL_SITE),
                             dm_core_realloc(block, bytes));
}

/* NULL also if the alignment is not a power of two. */
DM_INLINE void *dm_aligned_alloc(size_t alignment, size_t bytes) {
    return DM_SELECT_BY_MODE(dm_checked_aligned_alloc(alignment, bytes, DM_NO_CALL_SITE),
                             dm_core_aligned_alloc(alignment, bytes));
}

/* How many bytes of a live block may be used; 0 for NULL. */
DM_INLINE size_t dm_usable_size(const void *block) {
    return DM_SELECT_BY_MODE(dm_checked_usable_size(block), dm_core_usable_size(block));
}

/* ---- Scratch blocks, in shared memory; see docs/scratch.md ---- */

/* Gives the calling thread an arena: an equal part of `bytes` of shared memory at `shared`. Every
 * thread calls it once, with the same arguments, before it allocates. It needs no barrier. */
DM_INLINE void dm_init_scratch_in(void *shared, size_t bytes) {
    dm_create_thread_arena(shared, bytes);
}

/* dm_init_scratch_in for all of the launch's dynamic shared memory. */
DM_INLINE void dm_init_scratch(void) {
    dm_init_scratch_in(dm_get_dynamic_shared(), dm_get_dynamic_shared_bytes());
}

/* A block aligned to 16 bytes, from the thread's arena if it fits and otherwise as from dm_malloc.
 * Only the caller's thread block may access it, and the caller frees it before it ends. */
DM_INLINE void *dm_scratch_malloc(size_t bytes) {
    return DM_SELECT_BY_MODE(dm_checked_scratch_malloc(bytes, DM_NO_CALL_SITE),
                             dm_allocate_scratch(bytes));
}

/* Frees one of the calling thread's scratch blocks, or anything that dm_free takes. */
DM_INLINE void dm_scratch_free(void *block) {
    DM_SELECT_BY_MODE(dm_checked_scratch_free(block, DM_NO_CALL_SITE), dm_free_scratch(block));
}

/* A checked build records the line of each direct call; see docs/debugging.md. */
#if DM_MODE == DM_MODE_CHECKED
#define dm_malloc(...) dm_checked_malloc(__VA_ARGS__, __FILE__, __LINE__)
#define dm_free(...) dm_checked_free(__VA_ARGS__, __FILE__, __LINE__)
#define dm_calloc(...) dm_checked_calloc(__VA_ARGS__, __FILE__, __LINE__)
#define dm_realloc(...) dm_checked_realloc(__VA_ARGS__, __FILE__, __LINE__)
#define dm_aligned_alloc(...) dm_checked_aligned_alloc(__VA_ARGS__, __FILE__, __LINE__)
#define dm_scratch_malloc(...) dm_checked_scratch_malloc(__VA_ARGS__, __FILE__, __LINE__)
#define dm_scratch_free(...) dm_checked_scratch_free(__VA_ARGS__, __FILE__, __LINE__)
#endif
#endif

#if (defined(__CUDACC__) || defined(CUDART_VERSION)) && !defined(__CUDACC_RTC__)
#include "detail/scratch/launch.h"

/* Sets `*shared_bytes` to the dynamic shared memory with which to launch `kernel` in blocks of
 * `block_threads` threads, and allows the kernel that much. `bytes_per_thread` is the most that a
 * thread holds in scratch blocks at one time, each rounded up to 16. What does not fit spills. */
static inline cudaError_t dm_configure_scratch(const void *kernel, unsigned block_threads,
                                               size_t bytes_per_thread, size_t *shared_bytes) {
    return dm_configure_arenas(kernel, block_threads, bytes_per_thread, shared_bytes);
}

/* Sets `*block_threads` to the block size that runs the most threads at once without spilling. */
static inline cudaError_t dm_suggest_scratch_block(const void *kernel, size_t bytes_per_thread,
                                                   unsigned *block_threads) {
    return dm_choose_arena_block(kernel, bytes_per_thread, block_threads);
}
#endif

#endif

/* Outside the include guard: a file may define a macro after the header was pre-included. */
#if defined(DM_REPLACE_MALLOC) || defined(DM_REPLACE_MALLOC_SCRATCH)
#include "detail/replace.h"
#endif
#ifdef DM_REPLACE_MALLOC_SCRATCH
#include "detail/replace_scratch.h"
#endif
