/* Simulated warps: the device core, compiled as C, runs here with no GPU.
 *
 * Every lane is a fiber. The scheduler can switch at every atomic, and it takes each decision from
 * a seed or a script, so a run repeats exactly. There is one simulated device per process. */
#ifndef DM_SIM_H
#define DM_SIM_H

#include <devmalloc/detail/abi/pool.h>

enum { DM_SIM_MAX_WARPS = 64, DM_SIM_STATIC_SHARED_BYTES = DM_WARP_LANES * DM_GRANULE_BYTES };

typedef void dm_sim_kernel(void *argument, dm_u32 thread);

/* Probabilities of scheduling and memory perturbations, in percent. If all are zero, each warp
 * runs converged until it waits or ends. */
typedef struct dm_sim_perturbation {
    dm_u32 preempt; /* an atomic switches to another lane, at times for thousands of steps */
    dm_u32 diverge; /* dm_get_active_lanes() splits the group; at 100, into single lanes */
    dm_u32 migrate; /* dm_get_warp_id() changes */
    dm_u32 stale;   /* a load returns an old value that no release and acquire rules out */
} dm_sim_perturbation;

/* Any field after `threads` may be left zero. */
typedef struct dm_sim_launch {
    dm_sim_kernel *kernel;
    void *argument;
    dm_u32 threads;
    dm_u32 warp_lanes; /* threads in a warp, if fewer than 32 */
    dm_u64 seed;
    dm_sim_perturbation perturbation;
    struct dm_sim_script *script; /* replaces the random decisions; see explore.h */
    dm_u32 host_threads;          /* above 1, warps run in parallel, nondeterministically */
    dm_u32 id;                    /* result of dm_get_launch_id(); default: the launch count */
    dm_u64 reported_warp_count;   /* result of dm_get_launch_warp_count(); default: actual */
    bool allow_any_address;       /* allows atomics outside the pool's metadata */
    /* Threads of a block in x, y and z; `threads` is a multiple of their product. By default each
     * warp is a block. */
    dm_u32 block_shape[3];
    /* The shared memory of all blocks, aligned to 16 bytes. Each block has
     * DM_SIM_STATIC_SHARED_BYTES, then `dynamic_shared_bytes`; dm_sim_get_shared_stride gives the
     * distance between blocks. */
    char *shared;
    dm_u32 dynamic_shared_bytes;
} dm_sim_launch;

static inline size_t dm_sim_get_shared_stride(dm_u32 dynamic_shared_bytes) {
    return DM_SIM_STATIC_SHARED_BYTES + (((size_t)dynamic_shared_bytes + 15) / 16 * 16);
}

/* Replaces the device with one that runs up to `resident_warps` at once and has an empty pool of
 * `pool_bytes`, metadata included. Returns false if an argument is out of range or mmap fails. */
bool dm_sim_init(size_t pool_bytes, dm_u32 resident_warps);
void dm_sim_shutdown(void);

/* The host of a self-sizing pool. It runs whenever a lane polls for its reply. */
typedef struct dm_sim_host_model {
    dm_u32 available_regions; /* the most that it maps */
    dm_u32 step_regions;      /* what it adds, unless more is required */
    dm_u32 delay_polls;       /* before each reply */
    dm_u32 reply_count;
} dm_sim_host_model;

enum { DM_SIM_HOST_TIMEOUT_POLLS = 1000 };

extern dm_sim_host_model dm_sim_host;

/* As dm_sim_init, with a self-sizing pool whose host replies at once and can map all of it. */
bool dm_sim_init_self_sizing(dm_u32 region_count, dm_u32 max_region_count, dm_u32 resident_warps);

/* Has the host reply to the pending request now. */
void dm_sim_reply_to_request(void);

/* Returns the pool's current size. It orders no memory. */
dm_u32 dm_sim_get_chunk_count(void);

/* Restores the metadata to its state after dm_sim_init. */
void dm_sim_reset_pool(void);

/* Runs the kernel once per thread. Returns NULL, or the first fault: a wrong mask, a deadlock,
 * endless waiting, an atomic out of bounds, or a call of dm_sim_fail. */
const char *dm_sim_run(const dm_sim_launch *launch);

/* Returns the number of loads, stores and atomics that the last launch made on the pool's metadata.
 * dm_load_pair counts as two. With one host thread, the count is a function of the seed. */
dm_u64 dm_sim_get_access_count(void);

/* ---- For kernels ---- */

/* Ends the launch with this fault. */
[[noreturn, gnu::format(printf, 1, 2)]] void dm_sim_fail(const char *format, ...);

/* A point at which the scheduler may switch, as it may at an atomic. */
void dm_sim_yield(void);

/* Returns the mask of the lanes that the calling warp started with. */
dm_u32 dm_sim_get_warp_lanes(void);

/* Sets the result of dm_get_warp_id() for the calling warp. */
void dm_sim_set_warp_id(dm_u32 slot);

#endif
