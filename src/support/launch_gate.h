/* Holds new launches back while the host resizes a pool.
 * A launch passes with a few atomic operations. docs/host-runtime.md has the argument. */
#ifndef DEVMALLOC_SRC_SUPPORT_LAUNCH_GATE_H
#define DEVMALLOC_SRC_SUPPORT_LAUNCH_GATE_H

#include "status.h"

#include <stdatomic.h>

enum { DM_GATE_KEY_COUNT = 16 };

typedef struct dm_launch_gate {
    /* The gate is open to the launches whose key is here. Green contexts each have a key. */
    _Atomic dm_u64 keys[DM_GATE_KEY_COUNT];
    atomic_uint launch_count;           /* launches that have entered and not yet left */
    atomic_bool has_untracked_launches; /* kernels may start without passing the gate */
} dm_launch_gate;

/* Returns whether `stream` is capturing a graph, or cannot be used because another is. */
bool dm_is_capturing(CUstream stream);

/* Enters if the gate is open to `key`, which is not 0. */
bool dm_try_enter_gate(dm_launch_gate *gate, dm_u64 key);

/* Enters whether or not the gate is open. The caller holds the heap's lock. */
void dm_enter_gate(dm_launch_gate *gate);

/* Sets has_untracked_launches if `stream`, which is about to get work, is capturing. */
void dm_detect_capture(dm_launch_gate *gate, CUstream stream);

void dm_leave_gate(dm_launch_gate *gate);

/* The caller of these two holds the heap's lock exclusively. Closing waits for the launches that
 * have entered. */
void dm_open_gate(dm_launch_gate *gate, dm_u64 key);
void dm_close_gate(dm_launch_gate *gate);

#endif
