#include "lifecycle.h"
#include "incident_log.h"
#include "modules.h"
#include "resize.h"
#include "sizing.h"
#include "support/device_memory.h"
#include "support/driver.h"
#include "support/environment.h"
#include "support/process.h"
#include "workspace.h"

/* Sets *id to the id of the allocation at `address`, or to 0 if there is none. */
static dm_status get_buffer_id(const void *address, dm_u64 *id) {
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_BUFFER_ID;
    void *value = id;
    *id = 0;
    return DM_CALL_DRIVER(cuPointerGetAttributes(1, &attribute, &value, (CUdeviceptr)address));
}

/* A context takes its streams, allocations and pinning with it, but not its mappings. */
static void release_pool(dm_heap *heap, bool is_context_alive) {
    dm_print_unreported_incidents(heap, 0);
    dm_remove_all_attachments(heap);
    dm_stop_growth_service(&heap->growth_service);
    dm_destroy_storage(&heap->storage, is_context_alive);
    if (is_context_alive) {
        dm_free_device_memory(heap->checks);
        dm_free_device_memory(heap->workspace);
        if (heap->is_host_page_pinned)
            dm_driver.cuMemHostUnregister(heap->host_page);
        if (heap->stream)
            dm_driver.cuStreamDestroy(heap->stream);
    }
    *heap = (dm_heap){.context = heap->context,
                      .host_page = heap->host_page,
                      .limit = heap->limit,
                      .stack_limit = heap->stack_limit,
                      .has_printed_launch_failure = heap->has_printed_launch_failure};
}

/* For a limit that does not fit, this takes CUDA's value if CUDA has clamped it. It then lowers
 * CUDA's limit, in case CUDA is holding memory for its own heap, and at last takes what is free. */
static dm_status choose_size_for_limit(dm_heap *heap, size_t free_bytes, size_t *pool_bytes) {
    size_t limit_bytes = heap->limit.requested_bytes;
    size_t device_bytes = 0;
    if (limit_bytes > free_bytes && heap->limit.cuda_bytes < limit_bytes)
        limit_bytes = heap->limit.cuda_bytes;
    if (limit_bytes > free_bytes) {
        dm_write_cuda_heap_limit(heap, DM_DEFAULT_HEAP_LIMIT_BYTES);
        DM_TRY_DRIVER(cuMemGetInfo(&free_bytes, &device_bytes));
    }
    if (free_bytes > DM_DRIVER_MARGIN_BYTES && limit_bytes > free_bytes - DM_DRIVER_MARGIN_BYTES)
        limit_bytes = free_bytes - DM_DRIVER_MARGIN_BYTES;
    *pool_bytes = dm_get_pool_bytes_for_limit(heap, limit_bytes, free_bytes);
    return DM_OK;
}

/* Replaces *pool_bytes by the size that the pool is to have at first. */
static dm_status choose_size(dm_heap *heap, size_t *pool_bytes, bool *is_self_sizing) {
    size_t free_bytes = 0;
    size_t device_bytes = 0;
    bool has_limit_changed = false;
    DM_TRY_DRIVER(cuMemGetInfo(&free_bytes, &device_bytes));
    DM_TRY(dm_apply_pool_size_variable(device_bytes, pool_bytes));
    if (dm_process.is_drop_in)
        DM_TRY(dm_read_heap_limit(heap, &has_limit_changed));
    if (*pool_bytes != 0)
        return *pool_bytes < DM_MIN_POOL_BYTES ? DM_ERROR_POOL_TOO_SMALL : DM_OK;
    if (heap->limit.requested_bytes != 0 && !dm_get_pool_size_variable())
        return choose_size_for_limit(heap, free_bytes, pool_bytes);
    if (!dm_is_kernel_tool_attached())
        DM_TRY(dm_query_virtual_memory(heap->context.device, is_self_sizing));
    *pool_bytes = dm_get_default_pool_bytes(heap, free_bytes, *is_self_sizing);
    return DM_OK;
}

static dm_status build_pool(dm_heap *heap, size_t pool_bytes) {
    bool is_self_sizing = false;
    DM_TRY(dm_count_resident_warps(heap->context.device, &heap->resident_warps));
    DM_TRY(choose_size(heap, &pool_bytes, &is_self_sizing));
    DM_TRY_DRIVER(cuStreamCreate(&heap->stream, CU_STREAM_NON_BLOCKING));
    DM_TRY(dm_allocate_device_memory((void **)&heap->workspace, sizeof *heap->workspace));
    DM_TRY(get_buffer_id(heap->workspace, &heap->workspace_id));
    DM_TRY(dm_open_incident_log(heap));
    if (is_self_sizing)
        DM_TRY(dm_process.start_growth_service(&heap->growth_service, &heap->storage,
                                               &heap->host_page->growth_channel));
    return dm_set_pool_size(heap, pool_bytes, is_self_sizing);
}

dm_status dm_create_pool(dm_heap *heap, size_t pool_bytes) {
    const dm_status status = build_pool(heap, pool_bytes);
    if (status != DM_OK) {
        release_pool(heap, true);
        return dm_report_pool_size_error(status);
    }
    heap->limit.is_pending = false;
    dm_process.generation++;
    dm_process.watch_exit();
    return DM_OK;
}

dm_status dm_destroy_pool(dm_heap *heap) {
    const dm_pool previous = heap->descriptor;
    DM_TRY(dm_remove_unloaded_attachments(heap));
    const dm_status status = dm_upload_descriptor(heap, &(dm_pool){});
    if (status == DM_OK)
        release_pool(heap, true);
    else
        dm_upload_descriptor(heap, &previous);
    return status;
}

/* The handle of a destroyed context must not be used, even to ask for its id. Its allocations are
 * gone, though, and CUDA never reuses a buffer id. */
dm_status dm_query_context_loss(const dm_heap *heap, bool *is_lost) {
    dm_u64 id = 0;
    *is_lost = false;
    if (heap->pool_bytes == 0)
        return DM_OK;
    DM_TRY(get_buffer_id(heap->workspace, &id));
    *is_lost = id != heap->workspace_id;
    return DM_OK;
}

void dm_release_lost_heap(dm_heap *heap) {
    release_pool(heap, false);
    *heap = (dm_heap){.host_page = heap->host_page};
}
