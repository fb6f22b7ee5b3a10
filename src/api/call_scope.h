/* The bracket around every host call: it finds the current context's heap, locks it, and keeps the
 * call from disturbing a graph capture. Only this layer takes locks. */
#ifndef DEVMALLOC_SRC_API_CALL_SCOPE_H
#define DEVMALLOC_SRC_API_CALL_SCOPE_H

#include "heap_table.h"

/* What an exclusive call needs. */
typedef enum dm_access {
    DM_ACCESS_HEAP,     /* there may be no pool */
    DM_ACCESS_POOL,     /* there is a pool, which a drop-in program gets here */
    DM_ACCESS_QUIESCENT /* as DM_ACCESS_POOL, after a synchronization of the context */
} dm_access;

typedef struct dm_call {
    dm_heap_entry *entry;
    dm_heap *heap;
    CUstreamCaptureMode capture_mode; /* to restore */
    bool is_active, is_shared, has_pushed_context, has_module_lock;
} dm_call;

/* Each of these starts a call on a zeroed *call. dm_end_call follows, also after a failure. */
dm_status dm_begin_call(dm_call *call, dm_access access);

/* Starts a shared call, whose work goes to `stream`. The pool exists, and the host does not resize
 * it. */
dm_status dm_begin_stream_call(dm_call *call, CUstream stream);

/* Starts a DM_ACCESS_HEAP call on the pool of `entry`, whatever context is current. Fails if there
 * is no pool, or if another thread's call does not end within timeout_seconds; 0 means no timeout.
 */
dm_status dm_begin_entry_call(dm_call *call, dm_heap_entry *entry, int timeout_seconds);

/* Waits for the context of an exclusive call, and updates the heap's size. Holds no lock but the
 * heap's meanwhile. */
dm_status dm_synchronize_call(dm_call *call);

/* Holds new launches back until the call ends, and then does what dm_synchronize_call does. */
dm_status dm_quiesce_pool(dm_call *call);

/* Makes the context current again that was when the call began. */
void dm_restore_context(dm_call *call);

/* Does nothing to a call that has ended. */
void dm_end_call(dm_call *call);

/* Declares a call that ends with the enclosing block. */
#define DM_DECLARE_CALL(call) [[gnu::cleanup(dm_end_call)]] dm_call call = {}

#endif
