#include "call_scope.h"
#include "pool/lifecycle.h"
#include "pool/modules.h"
#include "pool/resize.h"
#include "support/driver.h"

#include <cuda_runtime_api.h>

static void lock_modules(dm_call *call) {
    pthread_rwlock_rdlock(&dm_process.module_lock);
    call->has_module_lock = true;
}

static void unlock_modules(dm_call *call) {
    if (call->has_module_lock)
        pthread_rwlock_unlock(&dm_process.module_lock);
    call->has_module_lock = false;
}

static dm_status push_context(dm_call *call, CUcontext context) {
    DM_TRY_DRIVER(cuCtxPushCurrent(context));
    call->has_pushed_context = true;
    return DM_OK;
}

void dm_restore_context(dm_call *call) {
    CUcontext popped = NULL;
    if (call->has_pushed_context)
        dm_driver.cuCtxPopCurrent(&popped);
    call->has_pushed_context = false;
}

static void unlock_entry(dm_call *call) {
    dm_heap_entry *const entry = call->entry;
    unlock_modules(call);
    dm_restore_context(call);
    if (!entry)
        return;
    if (call->is_shared)
        dm_leave_gate(&entry->gate);
    else
        dm_release_entry_if_unused(entry);
    pthread_rwlock_unlock(&entry->lock);
    call->entry = NULL;
    call->heap = NULL;
    call->is_shared = false;
}

/* Locks the entry of `context` exclusively, and makes that context current in place of a green one,
 * which the program may destroy while the pool lives. */
static dm_status lock_entry(dm_call *call, const dm_context *context) {
    dm_heap_entry *const entry = dm_lock_entry(context);
    if (!entry)
        return DM_ERROR_HOST_MEMORY;
    call->entry = entry;
    call->heap = &entry->heap;
    lock_modules(call);
    if (!context->is_green_current)
        return DM_OK;
    /* An automatic trim relies on one synchronization, which need not cover a green context. */
    entry->gate.has_untracked_launches = true;
    return push_context(call, context->handle);
}

static dm_status require_pool(dm_heap *heap) {
    if (heap->pool_bytes != 0)
        return dm_update_stale_modules(heap);
    return dm_process.is_drop_in ? dm_create_pool(heap, 0) : DM_ERROR_NOT_INITIALIZED;
}

/* Marks the thread as inside a call, and keeps the call from invalidating a capture. */
static dm_status activate_call(dm_call *call) {
    bool *const is_in_call = dm_process.get_in_call_flag();
    if (*is_in_call)
        return DM_ERROR_CUDA; /* CUDA has loaded a library, or a signal handler runs */
    DM_TRY(dm_load_driver());
    DM_TRY(dm_relax_capture_mode(&call->capture_mode));
    call->is_active = *is_in_call = true;
    return DM_OK;
}

static dm_status activate_current_context(dm_call *call, dm_context *context) {
    DM_TRY(activate_call(call));
    /* Has the runtime make a context current, before any lock: CUDA may load libraries here. */
    DM_TRY(dm_convert_runtime_error(cudaFree(NULL)));
    return dm_get_owning_context(context);
}

dm_status dm_synchronize_call(dm_call *call) {
    unlock_modules(call);
    const dm_status status = DM_CALL_DRIVER(cuCtxSynchronize());
    lock_modules(call);
    return status == DM_OK ? dm_read_pool_size(call->heap) : status;
}

dm_status dm_quiesce_pool(dm_call *call) {
    unlock_modules(call);
    dm_close_gate(&call->entry->gate);
    return dm_synchronize_call(call);
}

dm_status dm_begin_call(dm_call *call, dm_access access) {
    dm_context context;
    DM_TRY(activate_current_context(call, &context));
    DM_TRY(lock_entry(call, &context));
    if (access == DM_ACCESS_HEAP)
        return DM_OK;
    DM_TRY(require_pool(call->heap));
    return access == DM_ACCESS_QUIESCENT ? dm_synchronize_call(call) : DM_OK;
}

/* Takes the shared lock if the context has a pool that needs no preparation. A file can stay
 * stale, so is_prepared overrides that condition. */
static bool try_share_entry(dm_call *call, dm_u64 context_id, bool is_prepared) {
    dm_heap_entry *const entry = dm_find_entry(context_id);
    if (!entry)
        return false;
    pthread_rwlock_rdlock(&entry->lock);
    dm_heap *const heap = &entry->heap;
    if (entry->context_id != context_id || heap->mode == DM_MODE_EITHER ||
        (!is_prepared && dm_has_stale_modules(heap))) {
        pthread_rwlock_unlock(&entry->lock);
        return false;
    }
    dm_enter_gate(&entry->gate);
    call->entry = entry;
    call->heap = heap;
    call->is_shared = true;
    return true;
}

dm_status dm_begin_stream_call(dm_call *call, CUstream stream) {
    dm_context context;
    DM_TRY(activate_current_context(call, &context));
    for (bool is_prepared = false; !try_share_entry(call, context.id, is_prepared);
         is_prepared = true) {
        DM_TRY(lock_entry(call, &context));
        DM_TRY(require_pool(call->heap));
        /* A block that is allocated before any of the program's code has the pool has no guards. */
        if (call->heap->mode == DM_MODE_EITHER)
            call->heap->mode = DM_MODE_NORMAL;
        unlock_entry(call);
    }
    dm_detect_capture(&call->entry->gate, stream);
    return DM_OK;
}

static struct timespec get_deadline(int timeout_seconds) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += timeout_seconds;
    return deadline;
}

dm_status dm_begin_entry_call(dm_call *call, dm_heap_entry *entry, int timeout_seconds) {
    if (entry->context_id == 0)
        return DM_ERROR_NOT_INITIALIZED;
    DM_TRY(activate_call(call));
    const struct timespec deadline = get_deadline(timeout_seconds);
    if (timeout_seconds != 0 ? pthread_rwlock_timedwrlock(&entry->lock, &deadline)
                             : pthread_rwlock_wrlock(&entry->lock))
        return DM_ERROR_CUDA;
    bool is_lost = false;
    const dm_status status = dm_query_context_loss(&entry->heap, &is_lost);
    if (is_lost)
        dm_release_entry(entry);
    if (entry->heap.pool_bytes == 0) {
        pthread_rwlock_unlock(&entry->lock);
        return DM_ERROR_NOT_INITIALIZED;
    }
    call->entry = entry;
    call->heap = &entry->heap;
    lock_modules(call);
    return status == DM_OK ? push_context(call, call->heap->context.handle) : status;
}

void dm_end_call(dm_call *call) {
    if (!call->is_active)
        return;
    unlock_entry(call);
    dm_restore_capture_mode(call->capture_mode);
    call->is_active = *dm_process.get_in_call_flag() = false;
}
