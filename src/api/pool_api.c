/* The host functions of devmalloc.h that act on the pool. */
#include "call_scope.h"
#include "kernels/reset.h"
#include "pool/checked.h"
#include "pool/incident_log.h"
#include "pool/lifecycle.h"
#include "pool/report.h"
#include "pool/resize.h"
#include "pool/stats.h"
#include "pool/verify.h"
#include "support/driver.h"
#include "support/environment.h"
#include "support/pool_size.h"

#include <cuda_runtime_api.h>

dm_status dm_init(size_t pool_bytes) {
    /* What is wrong on every machine is reported before the lack of a GPU. */
    size_t effective_bytes = pool_bytes;
    DM_TRY(dm_apply_pool_size_variable(DM_MAX_DEVICE_BYTES, &effective_bytes));
    if (effective_bytes != 0 && effective_bytes < DM_MIN_POOL_BYTES)
        return dm_report_pool_size_error(DM_ERROR_POOL_TOO_SMALL);
    DM_DECLARE_CALL(call);
    DM_TRY(dm_begin_call(&call, DM_ACCESS_HEAP));
    if (call.heap->pool_bytes != 0)
        return DM_ERROR_ALREADY_INITIALIZED;
    return dm_create_pool(call.heap, pool_bytes);
}

dm_status dm_shutdown(void) {
    DM_DECLARE_CALL(call);
    DM_TRY(dm_begin_call(&call, DM_ACCESS_HEAP));
    if (call.heap->pool_bytes == 0)
        return DM_ERROR_NOT_INITIALIZED;
    DM_TRY(dm_quiesce_pool(&call));
    dm_print_final_report(call.heap);
    return dm_destroy_pool(call.heap);
}

dm_status dm_grow(size_t pool_bytes) {
    DM_DECLARE_CALL(call);
    DM_TRY(dm_begin_call(&call, DM_ACCESS_POOL));
    if (pool_bytes > call.heap->pool_bytes)
        DM_TRY(dm_quiesce_pool(&call)); /* this may find that kernels have raised the size */
    if (pool_bytes <= call.heap->pool_bytes)
        return DM_OK;
    return dm_resize_pool(call.heap, pool_bytes, dm_is_heap_self_sizing(call.heap));
}

dm_status dm_trim(void) {
    DM_DECLARE_CALL(call);
    DM_TRY(dm_begin_call(&call, DM_ACCESS_POOL));
    DM_TRY(dm_quiesce_pool(&call));
    return dm_resize_pool(call.heap, DM_MIN_POOL_BYTES, dm_is_heap_self_sizing(call.heap));
}

dm_status dm_reset(CUstream stream) {
    DM_DECLARE_CALL(call);
    DM_TRY(dm_begin_stream_call(&call, stream));
    DM_TRY(dm_prepare_checked_reset(call.heap, stream));
    return dm_launch_reset(call.heap->resident_warps, stream);
}

dm_status dm_get_stats(dm_stats *stats) {
    if (!stats)
        return DM_ERROR_NULL_ARGUMENT;
    DM_DECLARE_CALL(call);
    DM_TRY(dm_begin_call(&call, DM_ACCESS_QUIESCENT));
    return dm_collect_stats(call.heap, stats);
}

dm_status dm_get_spilled_bytes(size_t *bytes) {
    if (!bytes)
        return DM_ERROR_NULL_ARGUMENT;
    DM_DECLARE_CALL(call);
    DM_TRY(dm_begin_call(&call, DM_ACCESS_QUIESCENT));
    return dm_count_spilled_bytes(call.heap, bytes);
}

dm_status dm_check_heap(void) {
    DM_DECLARE_CALL(call);
    DM_TRY(dm_begin_call(&call, DM_ACCESS_QUIESCENT));
    return dm_verify_pool(call.heap);
}

static bool read_incident(dm_heap_entry *entry, int device, dm_incident_kind kind,
                          dm_incident *incident) {
    if (pthread_rwlock_wrlock(&entry->lock) != 0)
        return false;
    const bool is_found = entry->heap.context.device == device &&
                          dm_take_first_incident(&entry->heap, kind, incident);
    pthread_rwlock_unlock(&entry->lock);
    return is_found;
}

/* After a fault or a reset, or in a new thread, the context may have no id. Any pool of the
 * current device then answers. */
bool dm_get_incident(dm_incident_kind kind, dm_incident *first) {
    dm_incident incident;
    int device = 0;
    if ((unsigned)kind >= DM_INCIDENT_KINDS || !dm_process.entries || dm_load_driver() != DM_OK ||
        cudaGetDevice(&device) != cudaSuccess)
        return false;
    const dm_heap_entry *const current = dm_find_current_entry();
    DM_FOR_EACH_ENTRY(entry) {
        if ((current ? entry == current : dm_get_current_context_id() == 0) &&
            read_incident(entry, device, kind, first ? first : &incident))
            return true;
    }
    return false;
}

dm_status dm_parse_size(const char *text, size_t *bytes, const char **reason) {
    if (!text || !bytes)
        return DM_ERROR_NULL_ARGUMENT;
    /* Only a percentage depends on the size of the device. */
    size_t parsed_bytes = 0;
    size_t without_device = 0;
    const char *const error = dm_parse_pool_size(text, DM_MAX_DEVICE_BYTES, &parsed_bytes);
    if (reason)
        *reason = error;
    if (error)
        return DM_ERROR_BAD_SIZE;
    if (dm_parse_pool_size(text, 0, &without_device) || without_device != parsed_bytes) {
        size_t free_bytes = 0;
        size_t device_bytes = 0;
        DM_DECLARE_CALL(call);
        DM_TRY(dm_begin_call(&call, DM_ACCESS_HEAP));
        DM_TRY_DRIVER(cuMemGetInfo(&free_bytes, &device_bytes));
        dm_parse_pool_size(text, device_bytes, &parsed_bytes);
    }
    *bytes = parsed_bytes;
    return DM_OK;
}
