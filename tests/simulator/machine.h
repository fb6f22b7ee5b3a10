/* The simulator's state, shared by its source files. */
#ifndef DM_SIM_MACHINE_H
#define DM_SIM_MACHINE_H

#include "fiber.h"
#include "platform_sim.h"
#include "sim.h"

#include <stdatomic.h>

enum { FAULT_BYTES = 512 };

typedef struct sim_lane {
    struct sim_warp *warp;
    dm_u32 index;
    dm_u32 atomics;   /* since its thread began */
    dm_u64 wake_step; /* while paused, the processor step at which it may continue */
    bool has_fenced;  /* since its last dm_get_active_lanes(), with which each call begins */

    /* The arguments and result of the lane's current collective. */
    const char *site;
    dm_sim_collective kind;
    dm_u32 lanes, value, source, result;

    fiber fiber;
} sim_lane;

/* Which writes of other warps a warp is guaranteed to see; see memory.c. */
typedef struct sim_view {
    dm_u64 latest_time; /* its latest write, or the latest that it has read */
    dm_u64 acquired;    /* it sees every write up to this time */
    dm_u64 pending;     /* what its next fence will acquire */
    dm_u64 fenced;      /* latest_time at its last fence */
} sim_view;

/* Each live lane is in exactly one of `runnable`, `paused`, `converging` and `in_collective`. */
typedef struct sim_warp {
    struct sim_processor *processor;
    dm_u32 index, slot, first_thread;
    dm_u32 started, live;
    dm_u32 runnable, paused;
    dm_u32 converging;    /* in dm_get_active_lanes() */
    dm_u32 in_collective; /* in a collective */
    dm_u64 stalled_until;
    sim_view view;
    sim_lane lanes[DM_WARP_LANES];
} sim_warp;

/* A host thread and the warps that it runs. */
typedef struct sim_processor {
    fiber host;
    dm_u64 warps; /* a bit for each that has live lanes */
    dm_u64 random, steps;
    dm_u64 access_count; /* metadata accesses in this launch */
    dm_u32 idle_pauses;  /* since memory last changed */
} sim_processor;

typedef struct sim_machine {
    sim_warp *warps;
    dm_u32 warp_count;
    dm_sim_launch launch; /* with its defaults filled in */
    dm_u32 launches;      /* in this process */
    dm_u32 pool_launches; /* since the pool was made or emptied */
    atomic_uint next_warp;
    atomic_bool failed;
    char fault[FAULT_BYTES];
} sim_machine;

extern sim_machine machine;
extern thread_local sim_lane *running;

#define FOR_EACH_LANE(lane, lanes)                                                                 \
    for (dm_u32 rest = (lanes), lane; (lane) = dm_find_lsb(rest), rest != 0; rest &= rest - 1)

/* scheduler.c */
bool scheduler_create(dm_u32 warp_count);
void scheduler_destroy(void);
void scheduler_block(void); /* returns once the calling lane is runnable and chosen */

/* collectives.c */
void release_converging_lanes(sim_warp *warp);

/* device.c */
bool is_metadata(const dm_u64 *word);

/* explore.c. Returns the option below `options` that `script` selects. Any but option 0 counts
 * `cost` against the preemption bound. */
dm_u32 script_choose(struct dm_sim_script *script, dm_u32 options, dm_u32 cost);

#endif
